/* Tests that thread states and stack samples survive range saves, merges and triggers. */
#include "observed.h"

#include "edit/capture-merge.h"
#include "edit/capture-slice.h"
#include "edit/capture-trigger-filter.h"
#include "query/capture-samples.h"
#include "trace/capture-trace-internal.h"

constexpr int64_t MS = 1'000'000;

static uint64_t
count_samples (CaptureTrace *trace)
{
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  return capture_stats_get_samples (stats, nullptr)->n_samples;
}

static CaptureTrace *
save_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns, const char *name)
{
  g_autofree char *path = support_make_path (name);

  g_assert_true (capture_trace_save_range (trace, from_ns, to_ns, path, nullptr, nullptr));
  return support_open_trace (path);
}

static CaptureTrace *
merge_traces (CaptureTrace *first, CaptureTrace *second, int64_t shift_ns)
{
  g_autoptr (CaptureMerger) merger = capture_merger_new (nullptr, 0, 0, nullptr);
  const CaptureMergeSelection whole = { { -1, CAPTURE_TIME_MAX }, .has_metadata = true };

  g_assert_true (capture_merger_add (merger, first, &whole, "first", (CaptureTimeMap){}, nullptr, nullptr));
  g_assert_true (
      capture_merger_add (merger, second, &whole, "second", (CaptureTimeMap){ shift_ns }, nullptr, nullptr));
  return capture_merger_finish (merger, nullptr);
}

static void
assert_same_observations (CaptureTrace *actual, CaptureTrace *expected)
{
  for (CaptureStreamKind kind = CAPTURE_STREAM_THREAD_STATES; kind <= CAPTURE_STREAM_SAMPLES; kind++)
    {
      g_autofree char *expected_text = support_format_stream (expected, kind, 0);

      assert_owned_string (support_format_stream (actual, kind, 0), expected_text);
    }
}

static void
test_range (void)
{
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureTrace) range = save_range (trace, 28 * MS + MS / 2, 72 * MS, "range.pvtrace");
  g_autoptr (CaptureStats) stats = support_query_all (range);

  g_assert_cmpuint (count_samples (range), ==, 4);
  g_assert_true (support_has_warning (stats, "1 span began before*"));
  g_assert_cmpuint (stats->threads[0]->thread->probe_order, ==, 1);
  g_assert_cmpuint (stats->threads[1]->thread->probe_order, ==, 0);
  assert_owned_string (support_format_stream (range, CAPTURE_STREAM_THREAD_STATES, 1),
                       "running 0..1500000 blocked 1500000..open(io 1500000..41500000("
                       "journal_main 1500000..41500000(fsync 1500000..41500000(@10 1500000..41500000))) "
                       "wait 41500000..open)");
}

static void
test_merge_order (void)
{
  static const guint expected_orders[] = { 1, 0, 2, 0 };
  g_autoptr (CaptureTrace) trace = support_create_observed_trace (nullptr);
  g_autoptr (CaptureTrace) merged = merge_traces (trace, trace, 200 * MS);
  g_autoptr (CaptureStats) stats = support_query_range (merged, 200 * MS, 210 * MS);

  assert_same_observations (merged, trace);
  g_assert_cmpuint (count_samples (merged), ==, 90);
  g_assert_cmpuint (capture_stats_get_samples (stats, nullptr)->roots[2]->figures.n_samples, ==, 10);
  g_assert_cmpuint (capture_catalog_get_totals (merged->catalog).n_events, ==,
                    capture_catalog_get_totals (trace->catalog).n_events);
  for (guint i = 0; i < G_N_ELEMENTS (expected_orders); i++)
    g_assert_cmpuint (stats->threads[i]->thread->probe_order, ==, expected_orders[i]);
}

/* Writes a round of 10 ms for each @from_round <= round < @to_round. */
static void
write_rounds (CaptureWriter *writer, int64_t from_round, int64_t to_round, bool has_zones, bool is_observed)
{
  for (int64_t round = from_round; round < to_round; round++)
    {
      int64_t start_ns = round * 10 * MS;
      int64_t end_ns = start_ns + (round == 5 ? 9 : 6) * MS;

      if (has_zones)
        support_add_zone (writer, 0, support_add_site (writer, CAPTURE_EVENT_ZONE, "round"), start_ns,
                          end_ns);
      if (!is_observed)
        continue;

      support_add_samples (writer, 0, start_ns, 3, round % 2 == 0 ? "main even" : "main odd");
      support_add_stall (writer, 0, start_ns + 3 * MS, end_ns, &(CaptureStall){ CAPTURE_CAUSE_IO },
                         "main read");
    }
}

static CaptureTrace *
create_dated_trace (bool has_zones, bool is_observed)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  capture_writer_set_origin (writer, 1'700'000'000 * MS, 5 * MS);
  write_rounds (writer, 0, 10, has_zones, is_observed);
  support_set_state (writer, 0, 100 * MS, CAPTURE_THREAD_UNKNOWN);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));

  return capture_trace_ref (capture_writer_get_trace (writer));
}

static void
test_overlapping_ranges (void)
{
  static const int64_t overlaps_ns[] = { 0, 2 * MS, 31 * MS };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (overlaps_ns); i++)
    {
      int64_t from_ns = 41 * MS + MS / 2;
      g_autoptr (CaptureTrace) trace = create_dated_trace (i % 2 == 0, true);
      g_autoptr (CaptureTrace) early = save_range (trace, -1, from_ns + overlaps_ns[i / 2], "early.pvtrace");
      g_autoptr (CaptureTrace) late = save_range (trace, from_ns, 100 * MS, "late.pvtrace");
      g_autoptr (CaptureTrace) merged = merge_traces (early, late, from_ns);

      assert_same_observations (merged, trace);
    }
}

static void
test_duplicates (void)
{
  g_autoptr (CaptureTrace) observed = create_dated_trace (true, true);
  g_autoptr (CaptureTrace) snapshot = create_dated_trace (true, false);
  CaptureTrace *const pairs[][2] = { { observed, observed }, { snapshot, observed }, { observed, snapshot } };

  for (guint i = 0; i < G_N_ELEMENTS (pairs); i++)
    {
      g_autoptr (CaptureTrace) merged = merge_traces (pairs[i][0], pairs[i][1], 0);

      g_assert_cmpuint (capture_trace_get_info (merged).n_spans, ==, 10);
      g_assert_cmpuint (count_samples (merged), ==, 30);
      assert_same_observations (merged, observed);
    }
}

/* Returns 100 ms of a process without spans. It runs for @run_ms of each 10 ms, from @phase_ms on. */
static CaptureTrace *
create_unprobed_trace (int64_t phase_ms, guint run_ms)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);

  capture_writer_set_origin (writer, 1'700'000'000 * MS, 5 * MS);
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  for (int64_t start_ns = phase_ms * MS; start_ns < 100 * MS; start_ns += 10 * MS)
    {
      support_add_samples (writer, 0, start_ns, run_ms, "main work");
      support_add_stall (writer, 0, start_ns + run_ms * MS, start_ns + 9 * MS,
                         &(CaptureStall){ CAPTURE_CAUSE_IO }, "main read");
    }
  support_set_state (writer, 0, 100 * MS, CAPTURE_THREAD_UNKNOWN);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));

  return capture_trace_ref (capture_writer_get_trace (writer));
}

static void
test_two_collectors (void)
{
  g_autoptr (CaptureTrace) first = create_unprobed_trace (0, 3);
  g_autoptr (CaptureTrace) second = create_unprobed_trace (1, 2);
  g_autoptr (CaptureTrace) merged = merge_traces (first, second, 55 * MS);
  g_autoptr (CaptureStats) stats = support_query_all (merged);
  const CaptureFigures *figures = &stats->threads[0]->root->figures;

  /* The second trace is in the middle of a stall when the first ends. */
  g_assert_cmpuint (stats->n_threads, ==, 1);
  g_assert_cmpuint (count_samples (merged), ==, 10 * 3 + 6 * 2);
  g_assert_cmpint (figures->blocked_ns, ==, (10 * 6 + 5 + 5 * 7) * MS);
  g_assert_cmpint (figures->running_ns + figures->blocked_ns, ==, 155 * MS);
}

static void
test_unselected_process (void)
{
  const CaptureMergeSelection none = { { -1, CAPTURE_TIME_MAX }, (const bool[]){ false } };
  g_autoptr (CaptureTrace) trace = create_dated_trace (true, true);
  g_autoptr (CaptureMerger) merger = capture_merger_new (nullptr, 0, 0, nullptr);

  g_assert_true (capture_merger_add (merger, trace, &none, "source", (CaptureTimeMap){}, nullptr, nullptr));

  g_autoptr (CaptureTrace) merged = capture_merger_finish (merger, nullptr);
  g_assert_cmpuint (count_samples (merged), ==, 0);
}

static void
test_trigger (void)
{
  const CaptureTrigger trigger = { "round", 6 * MS };
  g_autoptr (CaptureWriter) scratch = support_new_writer (nullptr);
  CaptureTriggerFilter *filter = capture_trigger_filter_new (
      scratch, nullptr, &(CaptureTriggerOptions){ &trigger, 1, 10 * MS }, nullptr);

  for (int64_t round = 0; round < 12; round++)
    {
      write_rounds (scratch, round, round + 1, true, true);
      g_assert_true (capture_writer_flush (scratch, (round + 1) * 10 * MS, nullptr));
      g_assert_true (capture_trigger_filter_advance (filter, (round + 1) * 10 * MS));
    }
  g_assert_true (capture_writer_finish (scratch, 120 * MS, nullptr));
  g_assert_true (capture_trigger_filter_finish (filter, nullptr));

  /* The range is from 40 ms to 69 ms. */
  CaptureTrace *trace = capture_trigger_filter_get_trace (filter);
  g_autofree char *states = support_format_stream (trace, CAPTURE_STREAM_THREAD_STATES, 0);
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  g_assert_cmpuint (count_samples (trace), ==, 9);
  g_assert_nonnull (
      strstr (states, "blocked 53000000..59000000(io 53000000..59000000(round 53000000..59000000("));
  g_assert_true (support_has_warning (stats, "*1 slow span*"));
  capture_trigger_filter_free (filter);
}

static void
test_trigger_ignores_copies (void)
{
  const CaptureTrigger trigger = { "short", MS / 2 };
  g_autoptr (CaptureWriter) scratch = support_new_writer (nullptr);
  CaptureTriggerFilter *filter =
      capture_trigger_filter_new (scratch, nullptr, &(CaptureTriggerOptions){ &trigger, 1, MS }, nullptr);

  support_add_zone (scratch, 0, support_add_site (scratch, CAPTURE_EVENT_ZONE, "short"), MS - 10, MS + 10);
  support_add_samples (scratch, 0, 0, 1, "main");
  g_assert_true (capture_writer_finish (scratch, 2 * MS, nullptr));
  g_assert_true (capture_trigger_filter_finish (filter, nullptr));

  g_assert_cmpuint (capture_trace_get_info (capture_trigger_filter_get_trace (filter)).n_spans, ==, 0);
  capture_trigger_filter_free (filter);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/observed/range-save-keeps-clipped-samples-and-states", test_range);
  g_test_add_func ("/observed/merge-shifts-times-and-keeps-probe-order", test_merge_order);
  g_test_add_func ("/observed/overlapping-ranges-merge-to-the-original", test_overlapping_ranges);
  g_test_add_func ("/observed/duplicates-count-once", test_duplicates);
  g_test_add_func ("/observed/two-collectors-count-once", test_two_collectors);
  g_test_add_func ("/observed/merge-omits-unselected-process", test_unselected_process);
  g_test_add_func ("/observed/trigger-copies-both-streams", test_trigger);
  g_test_add_func ("/observed/trigger-ignores-copies-of-zones", test_trigger_ignores_copies);

  return g_test_run ();
}
