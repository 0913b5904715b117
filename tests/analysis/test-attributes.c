/* Tests grouping by an attribute, and the findings about attributes, on traces with planted causes. */
#include "analysis/capture-attribute-findings.h"
#include "query/capture-block-scan.h"
#include "support.h"

#include <math.h>

/* Adds the attributes of span @index to @args as JSON members, and returns its duration. */
typedef int64_t (*SpanFunc) (guint index, GRand *random, GString *args);

constexpr int64_t PERIOD_NS = 10'000'000;

static CaptureStats *
write_requests (guint n_spans, guint32 seed, SpanFunc make_span)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GString) args = g_string_new (nullptr);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");

  for (guint i = 0; i < n_spans; i++)
    {
      int64_t duration_ns = make_span (i, random, g_string_assign (args, "{"));

      g_string_append_c (args, '}');
      capture_writer_begin_zone (writer, 0, site, i * PERIOD_NS);
      capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ args->str, args->len });
      capture_writer_end_zone (writer, 0, site, i * PERIOD_NS + MIN (duration_ns, PERIOD_NS));
    }

  return support_finish_and_query (writer, n_spans * PERIOD_NS);
}

static GArray *
list_findings (guint n_spans, guint32 seed, SpanFunc make_span)
{
  g_autoptr (CaptureStats) stats = write_requests (n_spans, seed, make_span);

  return capture_stats_list_attribute_findings (stats, support_get_event (stats, "request")->event, nullptr,
                                                nullptr);
}

/* Exponentially distributed above 1 µs. */
static int64_t
draw_duration (GRand *random)
{
  return (int64_t) (1000 * (1 - log (1 - g_rand_double (random))));
}

/* A constant, a unique id, and values of several cardinalities and skews. */
static void
add_unrelated_attributes (guint index, GRand *random, GString *args)
{
  g_string_append_printf (args,
                          "\"region\":\"eu\",\"id\":%u,\"flag\":%d,\"tenant\":\"t%d\",\"key\":%d,\"load\":%u",
                          index, g_rand_int_range (random, 0, 2), (int) (1 / (g_rand_double (random) + 0.01)),
                          g_rand_int_range (random, 0, 50), g_rand_int (random));
}

static int64_t
make_unrelated_span (guint index, GRand *random, GString *args)
{
  add_unrelated_attributes (index, random, args);
  return draw_duration (random);
}

static int64_t
make_drifting_span (guint index, GRand *random, GString *args)
{
  add_unrelated_attributes (index, random, args);
  return draw_duration (random) + 100 * (int64_t) index;
}

static int64_t
make_constant_span (guint index, GRand *random, GString *args)
{
  g_string_append_printf (args, "\"phase\":%u", index / 100);
  return 1000;
}

static int64_t
make_span_with_slow_shard (guint index, GRand *random, GString *args)
{
  int shard = g_rand_int_range (random, 0, 5);

  add_unrelated_attributes (index, random, args);
  g_string_append_printf (args, ",\"shard\":%d", shard);
  return draw_duration (random) * (shard == 4 ? 10 : 1);
}

static int64_t
make_span_with_rare_error (guint index, GRand *random, GString *args)
{
  bool has_error = index % 5000 == 77;

  g_string_append (args, has_error ? "\"error\":\"timeout\"" : "");
  return draw_duration (random) * (has_error ? 1000 : 1);
}

static int64_t
make_span_with_size (guint index, GRand *random, GString *args)
{
  int size = g_rand_int_range (random, 1, 100000);

  add_unrelated_attributes (index, random, args);
  g_string_append_printf (args, ",\"size\":%d,\"hit_rate\":%de-5", size, 100000 - size);
  return draw_duration (random) + size / 10;
}

static void
test_shared_value (void)
{
  g_autoptr (GArray) findings = list_findings (5000, 1, make_span_with_slow_shard);

  g_assert_cmpuint (findings->len, ==, 1);
  const CaptureAttributeFinding *finding = &g_array_index (findings, CaptureAttributeFinding, 0);
  g_assert_cmpint (finding->kind, ==, CAPTURE_FINDING_SHARED_VALUE);
  g_assert_cmpstr (finding->key, ==, "shard");
  g_assert_cmpint (finding->value.integer, ==, 4);
  g_assert_cmpuint (finding->n_sharing, ==, finding->n_slowest);
  g_assert_cmpfloat_with_epsilon (finding->share, 0.2, 0.03);
}

static void
test_rare_value (void)
{
  g_autoptr (GArray) findings = list_findings (15000, 1, make_span_with_rare_error);

  g_assert_cmpuint (findings->len, ==, 1);
  g_assert_cmpstr (g_array_index (findings, CaptureAttributeFinding, 0).value.text, ==, "timeout");
  g_assert_cmpuint (g_array_index (findings, CaptureAttributeFinding, 0).n_sharing, ==, 3);
}

static void
test_correlation (void)
{
  g_autoptr (GArray) findings = list_findings (300, 1, make_span_with_size);

  g_assert_cmpuint (findings->len, ==, 2);
  for (guint i = 0; i < findings->len; i++)
    {
      const CaptureAttributeFinding *finding = &g_array_index (findings, CaptureAttributeFinding, i);
      bool is_size = g_str_equal (finding->key, "size");

      g_assert_cmpint (finding->kind, ==, CAPTURE_FINDING_CORRELATION);
      g_assert_cmpfloat (is_size ? finding->correlation : -finding->correlation, >, 0.9);
      g_assert_cmpint (finding->high_duration_ns > finding->low_duration_ns, ==, is_size);
    }
}

static void
test_coincidences (void)
{
  g_autoptr (GArray) drifting = list_findings (500, 1, make_drifting_span);
  g_autoptr (GArray) constant = list_findings (500, 1, make_constant_span);

  g_assert_cmpuint (drifting->len, ==, 0);
  g_assert_cmpuint (constant->len, ==, 0);
}

static void
test_false_alarm_rate (void)
{
  static const guint span_counts[] = { 8, 20, 50, 200, 600 };
  guint n_traces = support_get_repeat_count (150, 5000);
  guint n_alarms = 0;

  for (guint i = 0; i < n_traces; i++)
    {
      g_autoptr (GArray) findings =
          list_findings (span_counts[i % G_N_ELEMENTS (span_counts)], i, make_unrelated_span);

      n_alarms += findings->len > 0;
    }

  g_test_message ("%u false alarms in %u traces", n_alarms, n_traces);
  g_assert_cmpuint (n_alarms, <=, n_traces / 1000);
}

/* Each id occurs twice, in blocks that are far apart, and its second span is the slower one. */
constexpr guint N_IDS = 40'000;

static int64_t
make_span_with_id (guint index, GRand *random, GString *args)
{
  g_string_append_printf (args, "\"id\":%u", index % N_IDS);
  return index + 1;
}

static bool
append_row (const CaptureValueRow *row, gpointer rows)
{
  g_array_append_vals (rows, row, 1);
  return true;
}

static void
test_many_values (void)
{
  g_autoptr (CaptureStats) stats = write_requests (2 * N_IDS, 1, make_span_with_id);
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_spans (stats);
  g_autoptr (CaptureAttributeGroups) groups =
      capture_attribute_groups_new (stats, events, "id", false, nullptr);
  g_autoptr (GArray) rows = g_array_new (false, false, sizeof (CaptureValueRow));
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();

  capture_attribute_groups_foreach_row (groups, support_get_event (stats, "request")->event, nullptr,
                                        &(CaptureValueOrder){ .is_by_value = true, .max_values = N_IDS - 10 },
                                        append_row, rows);
  g_assert_cmpuint (rows->len, ==, N_IDS - 9);
  for (guint id = 0; id < N_IDS - 10; id++)
    {
      const CaptureValueRow *row = &g_array_index (rows, CaptureValueRow, id);

      g_assert_cmpint (row->value.integer, ==, id);
      g_assert_cmpint (row->figures.total_ns, ==, 2 * (id + 1) + N_IDS);
    }

  const CaptureValueRow *others = &g_array_index (rows, CaptureValueRow, rows->len - 1);
  g_assert_cmpuint (others->n_values, ==, 10);
  g_assert_cmpuint (others->figures.count, ==, 20);

  g_autoptr (CaptureSpan) slowest =
      capture_attribute_groups_find_slowest (groups, &g_array_index (rows, CaptureValueRow, 7), nullptr);
  g_assert_cmpint (slowest->start_ns, ==, (N_IDS + 7) * PERIOD_NS);

  g_cancellable_cancel (cancellable);
  g_assert_null (capture_attribute_groups_new (stats, events, "id", false, cancellable));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/attributes/groups-merge-across-blocks", test_many_values);
  g_test_add_func ("/attributes/slowest-spans-share-a-value", test_shared_value);
  g_test_add_func ("/attributes/three-outliers-share-a-value", test_rare_value);
  g_test_add_func ("/attributes/duration-follows-a-number", test_correlation);
  g_test_add_func ("/attributes/ids-and-ties-are-not-findings", test_coincidences);
  g_test_add_func ("/attributes/unrelated-values-raise-no-alarm", test_false_alarm_rate);

  return g_test_run ();
}
