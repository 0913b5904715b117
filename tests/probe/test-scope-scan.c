/* Compares the flight recorder's scope scan and mirror with the record-by-record computation of open zones.
 */
#include "probe/probe-scope-mirror.h"
#include "probe/probe-scope-scan.h"

#include <glib.h>

#define N_WORDS 20000
#define N_SCOPES 6
#define BASE_TICKS 1000

/* After the scopes, whose ids are their keys. */
enum
{
  SITE_BEGIN = N_SCOPES + 1,
  SITE_END,
  SITE_MARK,
  N_SITES
};

static CaptureSegmentSite entries[N_SITES] = {
  [SITE_BEGIN] = { .kind = CAPTURE_IMPL_SITE_BEGIN, .key = 100 },
  [SITE_END] = { .kind = CAPTURE_IMPL_SITE_END, .key = 100 },
  [SITE_MARK] = { .kind = CAPTURE_IMPL_SITE_MARK, .key = 101 },
};

static const CaptureSiteTable sites = { (const char *) entries, sizeof entries };

/* Its time is its index. */
static void
add_record (GArray *words, int site, int kind)
{
  uint64_t record = (uint64_t) words->len << CAPTURE_IMPL_TIME_SHIFT | (uint64_t) site << 2 | (uint64_t) kind;

  g_array_append_val (words, record);
}

static void
add_irregular_record (GArray *words, GRand *random)
{
  int choice = g_rand_int_range (random, 0, 4);

  if (choice == 0)
    add_record (words, g_rand_int_range (random, 0, N_SCOPES + 1), CAPTURE_IMPL_RECORD_LEAVE);
  else if (choice == 1)
    {
      /* Its one word looks like the start of a scope. */
      add_record (words, SITE_MARK, CAPTURE_RECORD_PAYLOAD);
      g_array_append_vals (words, &(uint64_t){ 1 }, 1);
      add_record (words, 1, CAPTURE_IMPL_RECORD_HIT);
    }
  else
    add_record (words, g_rand_int_range (random, SITE_BEGIN, N_SITES), CAPTURE_IMPL_RECORD_HIT);
}

static GArray *
make_words (GRand *random, double begin_probability, double irregular_probability)
{
  GArray *words = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autoptr (GArray) stack = g_array_new (FALSE, FALSE, sizeof (int));

  while (words->len < N_WORDS)
    if (g_rand_double (random) < irregular_probability)
      add_irregular_record (words, random);
    else if (stack->len == 0 || g_rand_double (random) < begin_probability)
      {
        int site = g_rand_int_range (random, 0, N_SCOPES + 1);

        g_array_append_val (stack, site);
        add_record (words, site, CAPTURE_IMPL_RECORD_HIT);
      }
    else
      {
        add_record (words, g_array_index (stack, int, stack->len - 1), CAPTURE_IMPL_RECORD_LEAVE);
        g_array_set_size (stack, stack->len - 1);
      }

  return words;
}

static void
test_leaves_the_zones_that_are_open (void)
{
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autofree CaptureOpenZones *open = g_new0 (CaptureOpenZones, 1);

  add_record (words, 1, CAPTURE_IMPL_RECORD_HIT);
  for (int i = 0; i < 4000; i++)
    add_record (words, i % 4 == 0 || i % 4 == 3 ? 2 : 3,
                i % 4 < 2 ? CAPTURE_IMPL_RECORD_HIT : CAPTURE_IMPL_RECORD_LEAVE);
  add_record (words, SITE_MARK, CAPTURE_IMPL_RECORD_HIT);
  add_record (words, SITE_BEGIN, CAPTURE_IMPL_RECORD_HIT);
  probe_scope_scan_apply_records (open, sites,
                                  (CaptureRecordSlice){ (void *) words->data, words->len, BASE_TICKS }, 0);

  g_assert_cmpuint (open->depth, ==, 2);
  g_assert_cmpuint (open->zones[0].site, ==, 1);
  g_assert_cmpuint (open->zones[0].ticks, ==, BASE_TICKS);
  g_assert_cmpuint (open->zones[1].site, ==, SITE_BEGIN);
  g_assert_cmpuint (open->zones[1].ticks, ==, BASE_TICKS + 4002);
}

static void
test_matches_record_by_record_result (void)
{
  static const double begin_probability[] = { 0.02, 0.4, 0.5, 0.6, 0.98 };
  static const double irregular_probability[] = { 0, 0.001, 0.02, 0.5 };

  for (guint seed = 0; seed < 200; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (GArray) words =
          make_words (random, begin_probability[seed % 5], irregular_probability[seed % 4]);
      g_autofree CaptureOpenZones *plain = g_new0 (CaptureOpenZones, 1);
      g_autofree CaptureOpenZones *scanned = g_new0 (CaptureOpenZones, 1);
      CaptureRecordSlice run = { (void *) words->data, words->len, BASE_TICKS };

      for (uint32_t i = 0, next; i < words->len; i = next)
        {
          uint32_t end = i + (uint32_t) g_rand_int_range (random, 1, 3000);

          next = capture_open_zones_apply_records (plain, sites, run, i, MIN (end, words->len), UINT64_MAX);
          probe_scope_scan_apply_records (scanned, sites, (CaptureRecordSlice){ run.words, next, BASE_TICKS },
                                          i);
          g_assert_cmpmem (scanned, capture_open_zones_get_size (scanned), plain,
                           capture_open_zones_get_size (plain));
        }
    }
}

/* Does what the inline path does for one random probe. Returns the new depth of the scope stack. */
static uint32_t
add_inline_record (GArray *words, GRand *random, CaptureImplOpenScope *scopes, uint32_t depth)
{
  int site = g_rand_int_range (random, 1, N_SCOPES + 1);

  if (g_rand_int_range (random, 0, 200) == 0)
    add_record (words, g_rand_boolean (random) ? SITE_BEGIN : SITE_MARK, CAPTURE_IMPL_RECORD_HIT);
  else if (depth > 0 && g_rand_boolean (random))
    add_record (words, (int) capture_record_get_site (scopes[depth--].tag), CAPTURE_IMPL_RECORD_LEAVE);
  else
    {
      scopes[++depth] = (CaptureImplOpenScope){ BASE_TICKS + words->len, 0, (uint32_t) site << 2 };
      add_record (words, site, CAPTURE_IMPL_RECORD_HIT);
    }

  return depth;
}

static void
test_mirror_matches_record_by_record_result (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autofree CaptureImplOpenScope *scopes = g_new0 (CaptureImplOpenScope, 2 * N_WORDS);
  g_autofree CaptureOpenZones *expected = g_new0 (CaptureOpenZones, 1);
  g_autofree CaptureOpenZones *mirrored = g_new0 (CaptureOpenZones, 1);
  uint32_t n_applied_runs = 0;
  uint32_t depth = 0;

  while (words->len < N_WORDS)
    {
      ProbeScopeMirror mirror = probe_scope_mirror_create (expected, scopes, depth);
      uint32_t first = words->len;

      for (int n_records = g_rand_int_range (random, 1, 100); n_records > 0; n_records--)
        depth = add_inline_record (words, random, scopes, depth);

      CaptureRecordSlice run = { (void *) words->data, words->len, BASE_TICKS };
      *mirrored = *expected;
      capture_open_zones_apply_records (expected, sites, run, first, run.n_words, UINT64_MAX);
      if (!probe_scope_mirror_apply (&mirror, mirrored, sites, scopes, depth, run.words + first,
                                     run.n_words - first))
        continue;

      n_applied_runs++;
      g_assert_cmpmem (mirrored, capture_open_zones_get_size (mirrored), expected,
                       capture_open_zones_get_size (expected));
    }

  g_assert_cmpuint (n_applied_runs, >, 100);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (uint32_t id = 1; id <= N_SCOPES; id++)
    entries[id] = (CaptureSegmentSite){ .kind = CAPTURE_IMPL_SITE_SCOPE, .key = id };

  g_test_add_func ("/skim/leaves-the-zones-that-are-open", test_leaves_the_zones_that_are_open);
  g_test_add_func ("/skim/agrees-with-the-plain-fold", test_matches_record_by_record_result);
  g_test_add_func ("/mirror/matches-record-by-record-result", test_mirror_matches_record_by_record_result);
  return g_test_run ();
}
