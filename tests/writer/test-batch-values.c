/* Tests that DATA, WORK and attributes added in batches give the same trace as when added one at a time. */
#include "support.h"
#include "query/capture-span-iterator.h"

static constexpr guint N_SITES = 3;
static constexpr guint N_WORDS = 120000;
static constexpr double NS_PER_TICK = 0.4;

/* As in the probe's format, a key is 4 times a site plus the kind of record. */
enum
{
  RECORD_BEGIN = 1,
  RECORD_END = 2,
  RECORD_VALUE = 3,
};

/* The sites of values follow those of zones. DATA is for the zone at site 0. */
static const CapturePackedValueKind value_kinds[] = { CAPTURE_PACKED_DATA, CAPTURE_PACKED_REAL_DATA,
                                                      CAPTURE_PACKED_WORK, CAPTURE_PACKED_INTEGER,
                                                      CAPTURE_PACKED_REAL, CAPTURE_PACKED_TEXT };
static const char *const attribute_keys[] = { "size", "state" };

static void
append_word (GArray *words, uint64_t word)
{
  g_array_append_val (words, word);
}

static GArray *
generate_words (guint max_depth)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  GArray *words = g_array_new (false, false, sizeof (uint64_t));
  g_autofree uint64_t *begins = g_new (uint64_t, max_depth);
  uint64_t ticks = 1000;
  guint depth = 0;

  while (words->len < N_WORDS)
    {
      int choice = g_rand_int_range (random, 0, 3);
      uint64_t time_bits = (ticks += (uint64_t) g_rand_int_range (random, 1, 200)) << CAPTURE_ZONE_KEY_BITS;
      guint index = (guint) g_rand_int_range (random, 0, G_N_ELEMENTS (value_kinds));

      if (choice == 0 && depth < max_depth)
        append_word (words, (begins[depth++] = time_bits | 4 * (index % N_SITES)) | RECORD_BEGIN);
      else if (choice == 1 && depth > 0)
        append_word (words, time_bits | (begins[--depth] & 0xff) | RECORD_END);
      else if (depth > 0)
        {
          bool has_scope = value_kinds[index] >= CAPTURE_PACKED_INTEGER && g_rand_boolean (random);
          bool is_work = value_kinds[index] == CAPTURE_PACKED_WORK;
          uint64_t scope = begins[g_rand_int_range (random, 0, 50) == 0 ? 0 : depth - 1];

          append_word (words,
                       (g_rand_boolean (random) ? time_bits : 0) | (4 * (N_SITES + index) + RECORD_VALUE));
          append_word (words, has_scope ? CAPTURE_PACKED_HAS_SCOPE | 3 : is_work ? 2 : 1);
          if (has_scope)
            append_word (words, scope >> CAPTURE_ZONE_KEY_BITS);
          if (has_scope || is_work)
            append_word (words, scope & 0xff);
          append_word (words, GUINT64_TO_LE (g_rand_int (random) & 0xffff));
        }
    }

  return words;
}

/* Returns the number of words of the record. */
static guint
add_single_record (CaptureWriter *writer, const uint64_t *words, int64_t *time_ns)
{
  uint64_t ticks = words[0] >> CAPTURE_ZONE_KEY_BITS;
  guint site = (words[0] & 0xff) / 4;

  *time_ns = MAX (*time_ns, (int64_t) ((double) ticks * NS_PER_TICK));
  if (words[0] % 4 == RECORD_BEGIN)
    capture_writer_begin_scope (writer, 0, site, *time_ns, ticks);
  if (words[0] % 4 == RECORD_END)
    capture_writer_end_zone (writer, 0, site, *time_ns);
  if (words[0] % 4 != RECORD_VALUE)
    return 1;

  CapturePackedValueKind kind = value_kinds[site - N_SITES];
  guint n_words = 2 + (guint) words[1];
  const uint64_t *last = &words[n_words - 1];
  bool is_real = kind == CAPTURE_PACKED_REAL || kind == CAPTURE_PACKED_REAL_DATA;
  CaptureAttribute attribute = { attribute_keys[kind != CAPTURE_PACKED_INTEGER],
                                 { is_real ? CAPTURE_VALUE_REAL : CAPTURE_VALUE_INTEGER,
                                   .integer = (int64_t) *last } };

  if (kind == CAPTURE_PACKED_TEXT)
    attribute.value = capture_value_from_string ((const char *) last);
  if (kind == CAPTURE_PACKED_WORK)
    capture_writer_add_work (writer, 0, 0, *time_ns, words[2], words[3]);
  else if (kind < CAPTURE_PACKED_WORK)
    capture_writer_add_datum (writer, 0, 0, *time_ns, attribute.value);
  else if (words[1] & CAPTURE_PACKED_HAS_SCOPE)
    capture_writer_set_scope_attribute (writer, 0, 0, *time_ns, (guint) words[3] / 4,
                                        (CaptureScopeId){ 1, words[2] }, &attribute);
  else
    capture_writer_set_zone_attribute (writer, 0, 0, *time_ns, &attribute);

  return n_words;
}

static void
format_span (const CaptureSpan *span, GString *out)
{
  g_autofree char *attributes = capture_attributes_to_json (span->attributes);

  g_string_append_printf (
      out, "\n%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %s",
      span->site->event->name, span->start_ns, span->end_ns, span->flops, span->bytes,
      attributes != nullptr ? attributes : "");
  for (guint i = 0; i < span->data->len; i++)
    {
      const CaptureDatum *datum = &g_array_index (span->data, CaptureDatum, i);

      g_string_append_printf (out, " %u:%" G_GINT64_FORMAT "@%" G_GINT64_FORMAT, datum->value.type,
                              datum->value.integer, datum->time_ns);
    }
}

/* Also asserts that the index has the sum of the spans' work. */
static char **
format_spans (CaptureWriter *writer)
{
  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 0);
  g_autoptr (GString) out = g_string_new (nullptr);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (0, stats->duration_ns),
                               CAPTURE_KIND_BIT (CAPTURE_EVENT_ZONE) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (capture_writer_get_trace (writer), &filter, CAPTURE_ORDER_BY_END, nullptr);
  uint64_t expected_bytes = 0;

  while (capture_span_iterator_next (&iterator))
    {
      format_span (iterator.span, out);
      expected_bytes += g_str_equal (iterator.span->site->event->name, "b") ? iterator.span->bytes : 0;
    }
  g_assert_cmpuint (support_get_metrics (stats, "b")->bytes, ==, expected_bytes);

  return g_strsplit (out->str, "\n", -1);
}

static char **
write_and_format (const GArray *array, bool in_batches)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  const uint64_t *words = &g_array_index (array, uint64_t, 0);
  CaptureZoneKey keys[4 * (N_SITES + G_N_ELEMENTS (value_kinds))] = {};
  const CaptureZonePacking packing = { keys,
                                       G_N_ELEMENTS (keys),
                                       .ns_per_tick = NS_PER_TICK,
                                       .end_ticks = UINT64_MAX,
                                       .max_ns = INT64_MAX,
                                       .attribute_keys = attribute_keys };
  int64_t time_ns = 0;
  guint n_in_batches = 0;

  capture_writer_enable_scope_ids (writer, 0, 1);
  for (guint i = 0; i < N_SITES; i++)
    {
      guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, (const char *[]){ "a", "b", "c" }[i]);

      keys[4 * i + RECORD_BEGIN] = capture_writer_get_zone_key (writer, site, false);
      keys[4 * i + RECORD_END] = capture_writer_get_zone_key (writer, site, true);
    }
  for (guint i = 0; i < G_N_ELEMENTS (value_kinds); i++)
    keys[4 * (N_SITES + i) + RECORD_VALUE] =
        (CaptureZoneKey){ value_kinds[i], value_kinds[i] > CAPTURE_PACKED_INTEGER };

  for (guint i = 0; i < array->len;)
    {
      guint n_words = in_batches ? MIN (array->len - i, 1 + i % 4000) : 0;
      guint n_added = capture_writer_add_packed_zones (writer, 0, &packing, words + i, n_words, &time_ns);

      i += n_added > 0 ? n_added : add_single_record (writer, words + i, &time_ns);
      n_in_batches += n_added;
    }

  g_assert_true (!in_batches || n_in_batches > N_WORDS / 4);
  return format_spans (writer);
}

static void
test_same_trace (gconstpointer max_depth)
{
  g_autoptr (GArray) words = generate_words (GPOINTER_TO_UINT (max_depth));
  g_auto (GStrv) expected = write_and_format (words, false);
  g_auto (GStrv) actual = write_and_format (words, true);

  g_assert_cmpstrv (actual, expected);
}

/* The index digests the blocks of a tight loop without decoding their spans. */
static void
test_work_in_tight_loop (void)
{
  constexpr uint64_t n_zones = 150000;
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint outer = support_add_site (writer, CAPTURE_EVENT_ZONE, "outer");
  guint inner = support_add_site (writer, CAPTURE_EVENT_ZONE, "inner");

  for (uint64_t i = 0; i < n_zones; i++)
    {
      int64_t time_ns = 10 * (int64_t) i;

      capture_writer_begin_zone (writer, 0, outer, time_ns);
      capture_writer_add_work (writer, 0, outer, time_ns, i, 0);
      capture_writer_begin_zone (writer, 0, inner, time_ns + 1);
      capture_writer_add_data (writer, 0, inner, time_ns + 2, (int64_t) i);
      if (i % 2 == 0)
        capture_writer_add_work (writer, 0, inner, time_ns + 2, 0, 8);
      capture_writer_end_zone (writer, 0, inner, time_ns + 5);
      capture_writer_end_zone (writer, 0, outer, time_ns + 9);
    }

  g_autoptr (CaptureStats) stats = support_finish_and_query (writer, 0);
  g_assert_cmpuint (support_get_metrics (stats, "outer")->flops, ==, n_zones * (n_zones - 1) / 2);
  g_assert_cmpuint (support_get_metrics (stats, "inner")->flops, ==, 0);
  g_assert_cmpuint (support_get_metrics (stats, "inner")->bytes, ==, 4 * n_zones);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_data_func ("/batch-values/flat-zones-match-slow-path", GUINT_TO_POINTER (1), test_same_trace);
  g_test_add_data_func ("/batch-values/nested-zones-match-slow-path", GUINT_TO_POINTER (20), test_same_trace);
  g_test_add_func ("/batch-values/index-sums-work-of-tight-loop", test_work_in_tight_loop);

  return g_test_run ();
}
