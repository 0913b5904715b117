/* Tests picking, describing, navigating and searching thread states and sampled frames. */
#include "session/timeline/pv-overview.h"
#include "session/timeline/pv-picker.h"
#include "session/timeline/pv-search.h"
#include "session/timeline/pv-span-navigator.h"
#include "observed.h"
#include "sample.h"

/* Returns the tooltip at @at_ms. */
static char *
format_tooltip (PvSession *session, CaptureRow row, double at_ms)
{
  g_autoptr (PvPicker) picker = pv_picker_new (session);

  pv_picker_request (picker, row, &(PvRange){ 0, 0, 100 * MS }, at_ms / 100, 1000);
  WAIT_UNTIL (pv_picker_get_pick (picker) != nullptr);

  g_autofree char *title = pv_pick_describe_title (pv_picker_get_pick (picker));
  g_autofree char *details =
      pv_pick_describe_details (pv_picker_get_pick (picker), pv_session_get_stats (session));
  return g_strjoin ("\n", title, details, nullptr);
}

static void
assert_tooltip_matches (PvSession *session, CaptureRow row, double at_ms, const char *pattern)
{
  g_autofree char *tooltip = format_tooltip (session, row, at_ms);

  if (!g_pattern_match_simple (pattern, tooltip))
    g_assert_cmpstr (tooltip, ==, pattern);
}

static void
test_tooltips (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);

  assert_tooltip_matches (
      session, (CaptureRow){ PV_STATE_LANE | 0 }, 50,
      "Blocked on a lock   40.0 ms\nat 0.030 s · main*\nfutex · mutex · journal_lock\nHeld by journal (tid "
      "44)*\n"
      "    pthread_mutex_lock · pthread_mutex_lock.c:7\n    handle · handle.c:31\n    main · main.c:10\n*G "
      "goes to the owner");
  assert_tooltip_matches (session, (CaptureRow){ PV_STATE_LANE | 2 }, 50,
                          "Blocked on I/O   40.0 ms\n*\nfsync · /data/journal\n    fsync*");
  assert_tooltip_matches (session, (CaptureRow){ PV_STATE_LANE | 0 }, 75,
                          "Runnable, waiting for a CPU   10.0 ms\n*");
  assert_tooltip_matches (session, (CaptureRow){ PV_STATE_LANE | 0 }, 95, "Not observed\n*since 0.090*");

  /* Row 0 has the zone, and row 4 the samples in inflate. */
  for (guint row = 3; row <= 4; row++)
    assert_tooltip_matches (
        session, (CaptureRow){ PV_SAMPLE_LANE | 0, row }, 15.5,
        "inflate   ≈ 15.0 ms\n*\nlibz.so · inflate.c:1\nCalled from handle.c:20\nEstimate: 15 samples");
  assert_tooltip_matches (session, (CaptureRow){ PV_SAMPLE_LANE | 0, 0 }, 15.5, "request   80.0 ms\n*");
}

/* Returns the selected span as "THREAD NAME START_MS", with its kind for the name of a stall. */
static char *
format_selection (PvSession *session)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (session));

  g_assert_nonnull (span);
  return g_strdup_printf ("%u %s %d", span->thread,
                          span->site->event->kind == CAPTURE_EVENT_STALL ? "stall" : span->site->event->name,
                          (int) (span->start_ns / MS));
}

static char *
take_step (PvSpanNavigator *navigator, PvSession *session, guint lane, PvStep step)
{
  pv_span_navigator_step (navigator, lane, step);
  WAIT_UNTIL (!pv_span_navigator_is_busy (navigator));

  return format_selection (session);
}

#define ASSERT_STEP(lane, step, expected)                                                                    \
  assert_owned_string (take_step (navigator, session, lane, PV_STEP_##step), expected)

static void
test_steps_through_states_and_to_the_owner (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvSpanNavigator) navigator = pv_span_navigator_new (session);

  ASSERT_STEP (PV_STATE_LANE, NEXT, "0 running 0");
  ASSERT_STEP (PV_STATE_LANE, OWNER, "0 running 0");
  ASSERT_STEP (PV_STATE_LANE, NEXT, "0 stall 30");
  g_assert_nonnull (strstr (pv_span_navigator_get_stack_details (navigator), "pthread_mutex_lock"));
  ASSERT_STEP (PV_STATE_LANE, NEXT, "0 runnable 70");
  ASSERT_STEP (PV_STATE_LANE, PREVIOUS, "0 stall 30");
  ASSERT_STEP (PV_STATE_LANE, OWNER, "2 stall 30");
  ASSERT_STEP (PV_STATE_LANE | 2, PREVIOUS, "2 running 0");

  pv_selection_set (pv_session_get_selection (session), nullptr, 0);
  ASSERT_STEP (PV_THREAD_LANE, LONGEST, "0 request 10");
  ASSERT_STEP (PV_THREAD_LANE, OWNER, "2 stall 30");
}

static void
test_steps_through_frames (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvSpanNavigator) navigator = pv_span_navigator_new (session);

  g_object_set (pv_session_get_lane_order (session), "view", "threads", nullptr);
  ASSERT_STEP (PV_SAMPLE_LANE, NEXT, "0 main 0");
  ASSERT_STEP (PV_SAMPLE_LANE, FIRST_CHILD, "0 setup 0");
  ASSERT_STEP (PV_SAMPLE_LANE, FIRST_CHILD, "0 setup 0");
  ASSERT_STEP (PV_SAMPLE_LANE, NEXT, "0 main 10");
  ASSERT_STEP (PV_SAMPLE_LANE, LONGEST_CHILD, "0 handle 10");
  ASSERT_STEP (PV_SAMPLE_LANE, LONGEST_CHILD, "0 inflate 10");
  ASSERT_STEP (PV_SAMPLE_LANE, NEXT, "0 reply 80");
  ASSERT_STEP (PV_SAMPLE_LANE, PREVIOUS, "0 inflate 10");
  ASSERT_STEP (PV_SAMPLE_LANE, PARENT, "0 handle 10");
  ASSERT_STEP (PV_SAMPLE_LANE, PARENT, "0 main 10");
  ASSERT_STEP (PV_SAMPLE_LANE, PARENT, "0 request 10");
  g_assert_cmpint (pv_selection_get_span (pv_session_get_selection (session))->end_ns, ==, 90 * MS);
}

static void
test_parent_step_leaves_a_recursion (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_stock_program);
  g_autoptr (PvSpanNavigator) navigator = pv_span_navigator_new (session);

  ASSERT_STEP (PV_SAMPLE_LANE | 1, LONGEST, "1 main 50");
  ASSERT_STEP (PV_SAMPLE_LANE | 1, FIRST_CHILD, "1 descend 50");
  ASSERT_STEP (PV_SAMPLE_LANE | 1, PARENT, "1 main 50");
}

static char *
find_next_match (PvSearch *search, PvSession *session)
{
  pv_search_step (search, CAPTURE_SEEK_FORWARD);
  WAIT_UNTIL (!pv_search_is_stepping (search));

  return format_selection (session);
}

static void
test_search_finds_sampled_functions (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvSearch) search = pv_search_new (session);

  pv_session_set_search (session, "inflate");
  assert_owned_string (pv_search_describe (search), "1 sampled function");

  /* The sample lane's copies of the zone are not matches. */
  pv_session_set_search (session, "re");
  assert_owned_string (pv_search_describe (search), "1 event, 1 sampled function");
  assert_owned_string (find_next_match (search, session), "0 request 10");
  assert_owned_string (find_next_match (search, session), "0 reply 80");
  assert_owned_string (find_next_match (search, session), "0 request 10");
}

static void
test_minimap_shows_running_time (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_stock_program);
  g_autoptr (PvOverview) overview = pv_overview_new (session);
  int64_t duration_ns;

  pv_overview_set_n_columns (overview, 10);
  WAIT_UNTIL (pv_overview_get_columns (overview, &duration_ns) != nullptr);

  const GArray *columns = pv_overview_get_columns (overview, &duration_ns);
  g_assert_cmpfloat_with_epsilon (g_array_index (columns, PvOverviewColumn, 2).activity, 0.25, 0.05);
  g_assert_cmpfloat_with_epsilon (g_array_index (columns, PvOverviewColumn, 8).activity, 1, 0.05);
}

static void
test_live_view_follows_the_first_span (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = pv_session_new (capture_writer_get_trace (writer), true);

  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  capture_writer_flush (writer, 10 * MS, nullptr);
  WAIT_UNTIL (pv_lane_order_is_by_thread (pv_session_get_lane_order (session)));

  sample_add_zone (writer, 0, "request", 10 * MS, 20 * MS);
  capture_writer_flush (writer, 20 * MS, nullptr);
  WAIT_UNTIL (!pv_lane_order_is_by_thread (pv_session_get_lane_order (session)));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/observed-spans/tooltips", test_tooltips);
  g_test_add_func ("/observed-spans/steps-through-states-and-to-the-owner",
                   test_steps_through_states_and_to_the_owner);
  g_test_add_func ("/observed-spans/steps-through-frames", test_steps_through_frames);
  g_test_add_func ("/observed-spans/parent-step-leaves-a-recursion", test_parent_step_leaves_a_recursion);
  g_test_add_func ("/observed-spans/search-finds-sampled-functions", test_search_finds_sampled_functions);
  g_test_add_func ("/observed-spans/minimap-shows-running-time", test_minimap_shows_running_time);
  g_test_add_func ("/observed-spans/live-view-follows-the-first-span", test_live_view_follows_the_first_span);

  return g_test_run ();
}
