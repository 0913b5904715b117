/* Tests PvJob, PvSelection and PvSession, and the text of tooltips and labels. */
#include <libglib-testing/signal-logger.h>

#include "session/core/pv-describe.h"
#include "session/core/pv-job.h"
#include "session/timeline/pv-bar-cache.h"
#include "session/timeline/pv-picker.h"

#include "sample.h"

static void
log_work (gpointer log, gpointer work)
{
  g_string_append (log, work);
  g_free (work);
}

static void
do_nothing (gpointer work, GCancellable *cancellable)
{
}

static void
test_job_runs_only_the_newest_request (void)
{
  g_autoptr (GString) log = g_string_new (nullptr);
  PvJob *job = pv_job_new (do_nothing, log_work, g_free, log);

  pv_job_submit (job, g_strdup ("running "));
  pv_job_submit (job, g_strdup ("overtaken "));
  pv_job_submit (job, g_strdup ("newest "));
  WAIT_UNTIL (!pv_job_is_busy (job));

  pv_job_submit (job, g_strdup ("cancelled "));
  pv_job_cancel (job);
  pv_job_submit (job, g_strdup ("last"));
  WAIT_UNTIL (!pv_job_is_busy (job));

  g_assert_cmpstr (log->str, ==, "running newest last");
  pv_job_free (job);
}

static void
test_selection_notifies_only_changes (void)
{
  static const CaptureEvent event = { .group = "", .name = "work" };
  g_autoptr (PvSelection) selection = pv_selection_new ();
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();

  gt_signal_logger_connect (logger, selection, "notify::event");

  pv_selection_set (selection, nullptr, PV_ANY_THREAD);
  pv_selection_set (selection, &event, 1);
  pv_selection_set (selection, &event, 1);

  gt_signal_logger_assert_notify_emission_pop (logger, selection, "event");
  gt_signal_logger_assert_no_emissions (logger);
}

static guint
count_bars (PvBarCache *cache, CaptureRow row)
{
  const GArray *bars = pv_bar_cache_lookup (cache, row);

  return bars != nullptr ? bars->len : 0;
}

static void
test_updates_with_a_growing_trace (void)
{
  static const PvRange range = { 0, 0, 100 * MS };
  static const CaptureRow row = { 0, 0 };
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = pv_session_new (capture_writer_get_trace (writer), true);
  g_autoptr (PvBarCache) cache = pv_bar_cache_new (session);
  g_autoptr (GArray) rows = g_array_append_vals (g_array_new (false, false, sizeof row), &row, 1);
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();

  sample_add_zone (writer, 0, "work", 0, 10 * MS);
  capture_writer_flush (writer, 20 * MS, nullptr);
  WAIT_UNTIL (pv_session_get_stats (session) != nullptr && pv_session_get_stats (session)->n_spans == 1);
  pv_bar_cache_request (cache, rows, &range, 100);
  WAIT_UNTIL (count_bars (cache, row) == 1);

  sample_add_zone (writer, 0, "work", 30 * MS, 40 * MS);
  capture_writer_flush (writer, 50 * MS, nullptr);
  WAIT_UNTIL (count_bars (cache, row) == 2 && pv_session_get_stats (session)->n_spans == 2);

  gt_signal_logger_connect (logger, session, "grown");
  sample_add_zone (writer, 0, "work", 60 * MS, 70 * MS);
  capture_writer_finish (writer, 80 * MS, nullptr);
  pv_session_finish (session);
  gt_signal_logger_assert_emission_pop (logger, session, "grown", nullptr);

  WAIT_UNTIL (!pv_session_is_live (session));
  g_assert_cmpuint (pv_session_get_stats (session)->n_spans, ==, 3);
  WAIT_UNTIL (count_bars (cache, row) == 3);
  gt_signal_logger_assert_no_emissions (logger);
}

static void
assert_tooltip (PvSession *session, const char *name, const PvRange *range, int x, const char *expected)
{
  CaptureStats *stats = pv_session_get_stats (session);
  g_autoptr (PvPicker) picker = pv_picker_new (session);
  g_autofree char *title = nullptr;
  g_autofree char *details = nullptr;
  g_autofree char *text = nullptr;

  pv_picker_request (picker, (CaptureRow){ sample_find_event (stats, name)->id }, range, (x + 0.5) / 1000,
                     1000);
  WAIT_UNTIL (pv_picker_get_pick (picker) != nullptr);

  title = pv_pick_describe_title (pv_picker_get_pick (picker));
  details = pv_pick_describe_details (pv_picker_get_pick (picker), stats);
  text = g_strjoin ("\n", title, details, nullptr);
  g_assert_cmpstr (text, ==, expected);
}

static void
test_tooltip_describes_spans_and_gaps (void)
{
  static const PvRange range = { 0, 0, 100 * MS };
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);

  assert_tooltip (session, "parse", &range, 220,
                  "parse   3.00 ms\nat 0.021000 s · main · DATA 4096\nsample.c:7");
  assert_tooltip (session, "frame", &range, 500,
                  "frame   30.0 ms\nat 0.040 s · main\nslowest of 3 · 3.0 × the median\nsample.c:7");
  assert_tooltip (session, "frame", &range, 150, "Idle for 10.0 ms\nframe · from 0.010 s to 0.020 s");
  assert_tooltip (session, "frame", &range, 900, "Idle\nframe · since 0.070000 s");
  assert_tooltip (session, "blink", &range, 802, "blink   5 ns\nat 0.080000000 s · main\nsample.c:7");
}

static void
write_late_spans (CaptureWriter *writer)
{
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 2, TEN_DAYS_NS + 7);
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 7, TEN_DAYS_NS + 8);
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 9, TEN_DAYS_NS + 14);
  capture_writer_finish (writer, TEN_DAYS_NS + 20, nullptr);
}

static void
test_pick_is_precise_after_ten_days (void)
{
  static const PvRange range = { TEN_DAYS_NS, 0, 20 };
  g_autoptr (PvSession) session = sample_open_session (write_late_spans);

  assert_tooltip (session, "late", &range, 360,
                  "late   1 ns\nat 240:00:00.000000007 · main\n0.2 × the median\nsample.c:7");
  assert_tooltip (session, "late", &range, 425,
                  "Idle for 1 ns\nlate · from 240:00:00.000000008 to 240:00:00.000000009");
}

static void
test_anomalies_are_reported (void)
{
  static const PvRange range = { 0, 0, 100 * MS };
  g_autoptr (PvSession) session = sample_open_session (sample_write_anomalies);
  g_autofree char *summary = pv_describe_trace (pv_session_get_stats (session), false);

  g_assert_cmpstr (summary, ==, "100 ms · 2 spans · 7 lost · 1 unmatched end · 1 unfinished");
  assert_tooltip (session, "endless", &range, 900,
                  "endless   30.0 ms so far\nat 0.070 s · main\nUnfinished: no end was recorded\nsample.c:7");
  assert_tooltip (session, "inner", &range, 200,
                  "inner   20.0 ms\nat 0.010 s · main\nTruncated: an outer zone ended first\nsample.c:7");
  assert_tooltip (session, "outer", &range, 550, "Idle\nouter · since 0.030000 s\n7 spans were lost nearby");
}

static void
test_tooltip_describes_signals (void)
{
  static const PvRange range = { 0, 0, 100 * MS };
  g_autoptr (PvSession) session = sample_open_session (sample_write_signals);

  assert_tooltip (session, "depth", &range, 100,
                  "depth   2\nat 0.000 s · main\nHeld for 20.0 ms\nsample.c:7");
  assert_tooltip (session, "depth", &range, 555,
                  "depth   8\nat 0.020 s · main\nHeld for 35.5 ms\n3 values nearby: 8 … 14\nsample.c:7");
  assert_tooltip (session, "depth", &range, 950,
                  "depth   3\nat 0.090 s · main\nThe last value, held for 10.0 ms\nsample.c:7");
  assert_tooltip (
      session, "tick", &range, 50,
      "tick   10.0 ms\nat 0.001 s · main\nWithin its budget of 16.0 ms\n1.0 × the median\nsample.c:7");
  assert_tooltip (session, "tick", &range, 300,
                  "tick   30.0 ms\nat 0.021 s · main\n14.0 ms over its budget of 16.0 ms\n"
                  "slowest of 4 · 3.0 × the median\nsample.c:7");
  assert_tooltip (session, "flush", &range, 257, "flush\nat 0.025550 s · main\nsample.c:7");
  assert_tooltip (session, "flush", &range, 655, "flush\nat 0.065550 s · main\n1 more nearby\nsample.c:7");
  assert_tooltip (session, "flush", &range, 400, "Nothing for 40.0 ms\nflush · from 0.025 s to 0.065 s");
  assert_tooltip (session, "notes", &range, 455,
                  "notes\n<b>slow</b>\\npath\nat 0.045550 s · main\nsample.c:7");
}

static void
test_tooltip_describes_work_and_pauses (void)
{
  static const PvRange range = { 0, 0, 100 * MS };
  g_autoptr (PvSession) session = sample_open_session (sample_write_work);

  assert_tooltip (session, "multiply", &range, 50,
                  "multiply   40.0 ms\nat 0.000 s · main\nWork: 200 MFLOP, 4.00 MB\nsample.c:7");
  assert_tooltip (session, "load", &range, 200,
                  "load   20.0 ms\nat 0.010 s · main\nWork: 30.0 MB\nsample.c:7");
  assert_tooltip (session, "watch", &range, 450,
                  "watch   45.0 ms\nat 0.015 s · main\n1 pause of 30.0 ms, not counted\nsample.c:7");
}

static void
test_counter_label_suits_its_values (void)
{
  static const struct
  {
    CaptureFigures figures;
    const char *label;
  } cases[] = {
    { { .min_value = 0, .max_value = 14, .last_value = 3 }, "0 … 14, now 3" },
    { { .min_value = -0.25, .max_value = 1234.56, .last_value = 2.0 / 3 }, "-0.25 … 1235, now 0.667" },
    { { .min_value = 1e-9, .max_value = 1e300, .last_value = -123456789 }, "1e-09 … 1e+300, now -123 M" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *label = pv_describe_counter (&cases[i].figures);

      g_assert_cmpstr (label, ==, cases[i].label);
    }
}

static void
write_two_ranks (CaptureWriter *writer)
{
  guint process = capture_writer_add_process (writer, 50, "solver", "host");

  capture_writer_label_process (writer, process, 1, 3);
  sample_add_zone (writer, capture_writer_add_thread (writer, process, 50, "main", 0), "step", 0, MS);
  capture_writer_finish (writer, MS, nullptr);
}

static void
test_process_is_named_with_rank_and_device (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_two_ranks);
  g_autofree char *plain = pv_describe_thread (pv_session_get_stats (session), 0);
  g_autofree char *labelled = pv_describe_thread (pv_session_get_stats (session), 1);

  g_assert_cmpstr (plain, ==, "main (sample, pid 42)");
  g_assert_cmpstr (labelled, ==, "main (rank 1, solver, pid 50, device 3)");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/session/job-runs-only-the-newest-request", test_job_runs_only_the_newest_request);
  g_test_add_func ("/session/selection-notifies-only-changes", test_selection_notifies_only_changes);
  g_test_add_func ("/session/updates-with-a-growing-trace", test_updates_with_a_growing_trace);
  g_test_add_func ("/session/tooltip-describes-spans-and-gaps", test_tooltip_describes_spans_and_gaps);
  g_test_add_func ("/session/pick-is-precise-after-ten-days", test_pick_is_precise_after_ten_days);
  g_test_add_func ("/session/anomalies-are-reported", test_anomalies_are_reported);
  g_test_add_func ("/session/tooltip-describes-signals", test_tooltip_describes_signals);
  g_test_add_func ("/session/tooltip-describes-work-and-pauses", test_tooltip_describes_work_and_pauses);
  g_test_add_func ("/session/counter-label-suits-its-values", test_counter_label_suits_its_values);
  g_test_add_func ("/session/process-is-named-with-rank-and-device",
                   test_process_is_named_with_rank_and_device);

  return g_test_run ();
}
