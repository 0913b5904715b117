/* Tests the state that views share: the selection, the scope, the viewport history and the overview. */
#include <libglib-testing/signal-logger.h>

#include "session/timeline/pv-overview.h"

#include "sample.h"

static uint64_t
wait_for_frame_count (PvSession *session, int64_t to_ns)
{
  CaptureStats *stats;

  WAIT_UNTIL ((stats = pv_session_get_scoped_stats (session)) != nullptr && stats->to_ns == to_ns);

  return capture_stats_find_event (stats, sample_find_event (stats, "frame")->id)->figures.count;
}

static void
test_metrics_follow_the_scope (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  PvSelection *selection = pv_session_get_selection (session);

  g_assert_true (pv_session_get_scoped_stats (session) == pv_session_get_stats (session));

  pv_selection_set_range (selection, 35 * MS, 15 * MS);
  g_assert_cmpint (pv_session_get_scope (session), ==, PV_SCOPE_SELECTION);
  g_assert_cmpuint (wait_for_frame_count (session, 35 * MS), ==, 1);

  pv_selection_clear_range (selection);
  g_assert_cmpint (pv_session_get_scope (session), ==, PV_SCOPE_WHOLE);
  g_assert_true (pv_session_get_scoped_stats (session) == pv_session_get_stats (session));

  pv_session_set_scope (session, PV_SCOPE_VISIBLE);
  pv_viewport_zoom (pv_session_get_viewport (session), 2, 0);
  g_assert_cmpuint (wait_for_frame_count (session, 50 * MS), ==, 2);

  pv_selection_set_range (selection, 0, 75 * MS);
  g_assert_cmpuint (wait_for_frame_count (session, 75 * MS), ==, 3);
  pv_selection_clear_range (selection);
  g_assert_cmpint (pv_session_get_scope (session), ==, PV_SCOPE_VISIBLE);
  g_assert_cmpuint (wait_for_frame_count (session, 50 * MS), ==, 2);
}

static void
test_queries_never_queue_up (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();

  gt_signal_logger_connect (logger, session, "notify::scoped-stats");
  for (int64_t to_ns = 15 * MS; to_ns <= 35 * MS; to_ns += 1000)
    pv_selection_set_range (pv_session_get_selection (session), 5 * MS, to_ns);

  /* The query that was running, and the last one requested. */
  g_assert_cmpuint (wait_for_frame_count (session, 35 * MS), ==, 2);
  g_assert_cmpuint (gt_signal_logger_get_n_emissions (logger), ==, 2);
}

static void
test_revealed_span_is_selected_and_in_view (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  PvSelection *selection = pv_session_get_selection (session);
  const PvRange *range = pv_viewport_get_range (pv_session_get_viewport (session));
  const CaptureEvent *compress = sample_find_event (pv_session_get_stats (session), "compress");
  const CaptureEvent *blink = sample_find_event (pv_session_get_stats (session), "blink");
  PvLanes *lanes = pv_session_get_all_lanes (session);
  g_autoptr (CaptureSpan) wide = pv_lanes_find_span (lanes, compress->id, 5 * MS, 35 * MS, nullptr);
  g_autoptr (CaptureSpan) narrow = pv_lanes_find_span (lanes, blink->id, 80 * MS, 80 * MS + 5, nullptr);

  pv_session_reveal_span (session, wide);
  g_assert_true (pv_selection_get_event (selection) == compress);
  g_assert_cmpuint (pv_selection_get_thread (selection), ==, 1);
  g_assert_cmpfloat (range->span_ns, ==, 100 * MS);

  pv_session_reveal_span (session, narrow);
  g_assert_cmpfloat (pv_range_time_to_fraction (range, narrow->start_ns), ==, 0.375);
  g_assert_cmpfloat (pv_range_time_to_fraction (range, narrow->end_ns), ==, 0.625);

  pv_selection_set (selection, blink, PV_ANY_THREAD);
  g_assert_cmpint (pv_selection_get_span (selection)->start_ns, ==, 80 * MS);
  pv_selection_set (selection, compress, PV_ANY_THREAD);
  g_assert_null (pv_selection_get_span (selection));
}

static void
test_history_goes_back_and_forward (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (1000, false);
  const PvRange *range = pv_viewport_get_range (viewport);

  pv_viewport_show_all (viewport);
  g_assert_false (pv_viewport_step_history (viewport, -1));

  pv_viewport_zoom (viewport, 2, 0);
  pv_viewport_zoom (viewport, 2, 0);
  pv_viewport_pan (viewport, 1);
  pv_viewport_fit (viewport, 810, 890);

  g_assert_true (pv_viewport_step_history (viewport, -1));
  g_assert_cmpint (range->from_ns, ==, 250);
  g_assert_true (pv_viewport_step_history (viewport, -1));
  g_assert_cmpfloat (range->span_ns, ==, 1000);
  g_assert_false (pv_viewport_step_history (viewport, -1));

  g_assert_true (pv_viewport_step_history (viewport, 1));
  g_assert_true (pv_viewport_step_history (viewport, 1));
  g_assert_cmpint (range->from_ns, ==, 800);

  pv_viewport_step_history (viewport, -1);
  pv_viewport_center (viewport, 600);
  g_assert_cmpint (range->from_ns, ==, 475);
  g_assert_false (pv_viewport_step_history (viewport, 1));
}

static void
test_history_restores_following (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (5000 * MS, true);

  pv_viewport_fit (viewport, MS, 2 * MS);
  g_assert_false (pv_viewport_get_following (viewport));
  pv_viewport_step_history (viewport, -1);
  g_assert_true (pv_viewport_get_following (viewport));
}

static void
test_overview_and_range_update_while_live (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = pv_session_new (capture_writer_get_trace (writer), true);
  g_autoptr (PvOverview) overview = pv_overview_new (session);
  const CaptureColumn *spike;

  pv_overview_set_n_columns (overview, 100);
  pv_selection_set_range (pv_session_get_selection (session), 100 * MS, 2000 * MS);

  for (int64_t i = 0; i < 1000; i++)
    sample_add_zone (writer, 0, "frame", i * MS, i * MS + (i == 700 ? 900000 : 10000));
  g_assert_true (capture_writer_flush (writer, 1000 * MS, nullptr));

  WAIT_UNTIL ((spike = pv_overview_step_spike (overview, 0, 1)) != nullptr);
  g_assert_cmpint (spike->start_ns, ==, 700 * MS);
  g_assert_cmpuint (wait_for_frame_count (session, 1000 * MS), ==, 900);
}

/* "tick" has outliers of 100 times its median; the one slow "frame" has a smaller ratio but loses more
 * time. */
static void
write_short_outliers (CaptureWriter *writer)
{
  for (int64_t i = 0; i < 1000; i++)
    {
      sample_add_zone (writer, 0, "tick", i * MS, i * MS + (i % 200 == 50 ? 2000 : 20));
      sample_add_zone (writer, 0, "frame", i * MS + 10000, i * MS + (i == 700 ? 910000 : 210000));
    }

  g_assert_true (capture_writer_finish (writer, 1000 * MS, nullptr));
}

static void
test_short_outliers_are_not_spikes (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_short_outliers);
  g_autoptr (PvOverview) overview = pv_overview_new (session);
  const CaptureColumn *spike;

  pv_overview_set_n_columns (overview, 100);
  WAIT_UNTIL ((spike = pv_overview_step_spike (overview, 0, 1)) != nullptr);
  g_assert_cmpint (spike->start_ns, ==, 700 * MS + 10000);
  g_assert_null (pv_overview_step_spike (overview, spike->end_ns, 1));
}

static void
test_long_spans_count_as_activity (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvOverview) overview = pv_overview_new (session);
  const GArray *columns;
  int64_t duration_ns;

  pv_overview_set_n_columns (overview, 100);
  WAIT_UNTIL ((columns = pv_overview_get_columns (overview, &duration_ns)) != nullptr);

  /* At 15 ms compress and a request run, at 65 ms a frame, and at 75 ms nothing. */
  g_assert_cmpfloat (g_array_index (columns, PvOverviewColumn, 15).column.n_passing, ==, 2);
  g_assert_cmpfloat (g_array_index (columns, PvOverviewColumn, 65).activity, ==, 0.5);
  g_assert_cmpfloat (g_array_index (columns, PvOverviewColumn, 75).activity, ==, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/scope/metrics-follow-the-scope", test_metrics_follow_the_scope);
  g_test_add_func ("/scope/queries-never-queue-up", test_queries_never_queue_up);
  g_test_add_func ("/scope/revealed-span-is-selected-and-in-view",
                   test_revealed_span_is_selected_and_in_view);
  g_test_add_func ("/scope/history-goes-back-and-forward", test_history_goes_back_and_forward);
  g_test_add_func ("/scope/history-restores-following", test_history_restores_following);
  g_test_add_func ("/scope/overview-and-range-update-while-live", test_overview_and_range_update_while_live);
  g_test_add_func ("/scope/short-outliers-are-not-spikes", test_short_outliers_are_not_spikes);
  g_test_add_func ("/scope/long-spans-count-as-activity", test_long_spans_count_as_activity);

  return g_test_run ();
}
