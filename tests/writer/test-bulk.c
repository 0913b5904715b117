/* Tests that zones added in batches give the same trace as zones added one at a time. */
#include "support.h"
#include "query/capture-span-iterator.h"

#define N_SITES 200 /* enough for two-byte opcodes */
#define N_WORDS 150000
#define OFFSET_TICKS 123456789
#define PIVOT_NS 1000

typedef struct
{
  double ns_per_tick;
  int max_step_ticks;
  int anomaly_interval; /* one record in this many needs the slow path */
  int begin_percent;
} Workload;

/* A word's key is twice its site, plus 1 for an end. This one is for work on the innermost zone. */
#define KEY_WORK (2 * N_SITES)

static uint64_t *
make_words (const Workload *workload)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autofree guint *stack = g_new (guint, N_WORDS);
  uint64_t *words = g_new (uint64_t, N_WORDS);
  uint64_t ticks = 100000;
  guint depth = 0;

  for (guint i = 0; i < N_WORDS; i++)
    {
      int anomaly = g_rand_int_range (random, 0, 5 * workload->anomaly_interval);
      guint site = (guint) g_rand_int_range (random, 0, N_SITES);
      guint key = 2 * site;

      ticks += (uint64_t) g_rand_int_range (random, 0, workload->max_step_ticks);
      ticks += anomaly == 0 ? (uint64_t) g_rand_int (random) >> g_rand_int_range (random, 0, 32) : 0;
      if (anomaly == 1)
        key = 2 * site + 1;
      else if (anomaly == 2)
        key = KEY_WORK;
      else if (depth > 0 && g_rand_int_range (random, 0, 100) >= workload->begin_percent)
        key = 2 * stack[--depth] + 1;
      else
        stack[depth++] = site;

      words[i] = (ticks - (anomaly == 3 ? 5000 : 0)) << CAPTURE_ZONE_KEY_BITS | key;
    }

  return words;
}

static void
add_single_record (CaptureWriter *writer, const Workload *workload, uint64_t word)
{
  guint key = word & ((1U << CAPTURE_ZONE_KEY_BITS) - 1);
  int64_t ticks = OFFSET_TICKS + (int64_t) (word >> CAPTURE_ZONE_KEY_BITS);
  int64_t time_ns = PIVOT_NS + (int64_t) ((double) ticks * workload->ns_per_tick);

  if (key == KEY_WORK)
    capture_writer_add_work (writer, 0, 0, time_ns, 3, 5);
  else
    (key % 2 == 1 ? capture_writer_end_zone : capture_writer_begin_zone) (writer, 0, key / 2, time_ns);
}

static CaptureTrace *
write_trace (const Workload *workload, const uint64_t *words, bool in_bulk)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureZoneKey keys[2 * N_SITES];
  const CaptureZonePacking packing = { keys,     G_N_ELEMENTS (keys), OFFSET_TICKS, workload->ns_per_tick,
                                       PIVOT_NS, UINT64_MAX,          INT64_MAX };
  int64_t latest_ns = 0;
  guint n_in_bulk = 0;

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      g_autofree char *name = g_strdup_printf ("zone %u", i / 2);
      guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, name);

      capture_writer_mark_site_manual (writer, site);
      keys[i] = capture_writer_get_zone_key (writer, site, i % 2 == 1);
    }

  for (guint i = 0; i < N_WORDS;)
    {
      guint n_words = in_bulk ? MIN (N_WORDS - i, 1 + i % 1000) : 0;
      guint n_added = capture_writer_add_packed_zones (writer, 0, &packing, words + i, n_words, &latest_ns);

      if (n_added == 0)
        add_single_record (writer, workload, words[i]);
      i += MAX (n_added, 1);
      n_in_bulk += n_added;
    }

  g_assert_true (!in_bulk || n_in_bulk > N_WORDS / 10);
  g_assert_true (capture_writer_finish (writer, 0, nullptr));

  return capture_trace_ref (capture_writer_get_trace (writer));
}

static void
format_span (const CaptureSpan *span, guint depth, GString *out)
{
  g_string_append_printf (out, "%u %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %x %" G_GUINT64_FORMAT "\n",
                          depth, span->site->event->name, span->start_ns, span->end_ns, span->flags,
                          span->flops);
}

static char *
format_trace (CaptureTrace *trace)
{
  CaptureInfo info = capture_trace_get_info (trace);
  GString *out = g_string_new (nullptr);

  g_string_append_printf (out, "%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", info.n_spans, info.n_lost);

  /* Query several ranges, so that the block extents, by which blocks are skipped, are compared too. */
  for (int64_t part = 0; part < 7; part++)
    {
      CaptureSpanFilter filter = { capture_span_bounds_overlapping (info.duration_ns * part / 7,
                                                                    info.duration_ns * (part + 1) / 7),
                                   CAPTURE_KIND_BIT (CAPTURE_EVENT_ZONE) };
      g_auto (CaptureSpanIterator) iterator =
          capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, nullptr);

      while (capture_span_iterator_next (&iterator))
        format_span (iterator.span, iterator.depth, out);
    }

  g_assert_cmpuint (out->len, >, N_WORDS);
  return g_string_free (out, false);
}

static void
test_same_trace (gconstpointer workload)
{
  g_autofree uint64_t *words = make_words (workload);
  g_autoptr (CaptureTrace) unbatched = write_trace (workload, words, false);
  g_autoptr (CaptureTrace) in_bulk = write_trace (workload, words, true);
  g_autofree char *expected = format_trace (unbatched);
  g_autofree char *actual = format_trace (in_bulk);

  g_assert_true (g_str_equal (actual, expected));
}

static void
test_stops_at_packing_limits (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "zone");
  const CaptureZoneKey keys[] = { capture_writer_get_zone_key (writer, site, false) };
  CaptureZonePacking packing = { keys, 1, .ns_per_tick = 2, .end_ticks = 300, .max_ns = 900 };
  int64_t latest_ns = 0;
  uint64_t words[9];

  for (uint64_t i = 0; i < G_N_ELEMENTS (words); i++)
    words[i] = 100 * i << CAPTURE_ZONE_KEY_BITS;
  capture_writer_begin_zone (writer, 0, site, 0);

  g_assert_cmpuint (capture_writer_add_packed_zones (writer, 0, &packing, words, 9, &latest_ns), ==, 3);
  g_assert_cmpint (latest_ns, ==, 400);

  packing.end_ticks = UINT64_MAX;
  g_assert_cmpuint (capture_writer_add_packed_zones (writer, 0, &packing, words + 3, 6, &latest_ns), ==, 2);
  g_assert_cmpint (latest_ns, ==, 800);
}

int
main (int argc, char **argv)
{
  static const Workload short_steps = { 0.385, 300, 100000, 48 };
  static const Workload mixed_steps = { 0.4167, 39000, 5000, 48 };
  static const Workload slow_clock = { 41.6667, 1000, 5000, 48 };
  static const Workload many_anomalies = { 1, 500, 300, 45 };
  static const Workload too_deep = { 0.385, 500, 100000, 95 };

  g_test_init (&argc, &argv, nullptr);
  g_test_add_data_func ("/bulk/same-trace/short-steps", &short_steps, test_same_trace);
  g_test_add_data_func ("/bulk/same-trace/mixed-steps", &mixed_steps, test_same_trace);
  g_test_add_data_func ("/bulk/same-trace/slow-clock", &slow_clock, test_same_trace);
  g_test_add_data_func ("/bulk/same-trace/many-anomalies", &many_anomalies, test_same_trace);
  g_test_add_data_func ("/bulk/same-trace/too-deep", &too_deep, test_same_trace);
  g_test_add_func ("/bulk/stops-at-end-ticks-and-max-ns", test_stops_at_packing_limits);

  return g_test_run ();
}
