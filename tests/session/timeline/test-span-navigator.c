/* Tests PvSpanNavigator: keyboard navigation between spans. */
#include "session/timeline/pv-span-navigator.h"
#include "sample.h"

#define MAIN_LANE (PV_THREAD_LANE | 0)

typedef struct
{
  PvSession *session;
  PvSpanNavigator *navigator;
  guint lane;
  bool is_found;
} Fixture;

static void
on_stepped (Fixture *fixture, PvStep step, gboolean is_found)
{
  fixture->is_found = is_found;
}

static void
set_up (Fixture *fixture, gconstpointer write)
{
  fixture->session = sample_open_session (write);
  fixture->navigator = pv_span_navigator_new (fixture->session);
  fixture->lane = MAIN_LANE;
  g_signal_connect_swapped (fixture->navigator, "stepped", G_CALLBACK (on_stepped), fixture);
}

static void
tear_down (Fixture *fixture, gconstpointer unused)
{
  g_object_unref (fixture->navigator);
  g_object_unref (fixture->session);
}

static const CaptureSpan *
get_selected (Fixture *fixture)
{
  return pv_selection_get_span (pv_session_get_selection (fixture->session));
}

static void
enter_lane (Fixture *fixture, const char *name)
{
  const CaptureEvent *event = sample_find_event (pv_session_get_stats (fixture->session), name);

  pv_selection_set (pv_session_get_selection (fixture->session), nullptr, PV_ANY_THREAD);
  pv_selection_set (pv_session_get_selection (fixture->session), event, PV_ANY_THREAD);
  fixture->lane = event->id;
}

static void
show_threads (Fixture *fixture)
{
  g_object_set (pv_session_get_lane_order (fixture->session), "view", "threads", nullptr);
}

/* Takes @step and returns the resulting span as "NAME START", or "none". */
static char *
take_step (Fixture *fixture, PvStep step, int64_t unit_ns)
{
  pv_span_navigator_step (fixture->navigator, fixture->lane, step);
  WAIT_UNTIL (!pv_span_navigator_is_busy (fixture->navigator));

  return fixture->is_found ? g_strdup_printf ("%s %d", get_selected (fixture)->site->event->name,
                                              (int) (get_selected (fixture)->start_ns / unit_ns))
                           : g_strdup ("none");
}

#define ASSERT_STEP(fixture, step, unit_ns, expected)                                                        \
  assert_owned_string (take_step (fixture, PV_STEP_##step, unit_ns), expected)

static void
test_event_lane_goes_by_start (Fixture *fixture, gconstpointer unused)
{
  enter_lane (fixture, "parse");
  ASSERT_STEP (fixture, NEXT, MS, "parse 1");
  ASSERT_STEP (fixture, PREVIOUS, MS, "none");
  ASSERT_STEP (fixture, NEXT, MS, "parse 21");
  g_assert_cmpint (pv_span_navigator_get_gap_ns (fixture->navigator), ==, 17 * MS);

  /* The lane changes with the event. */
  ASSERT_STEP (fixture, PARENT, MS, "frame 20");
  g_assert_cmpint (pv_span_navigator_get_gap_ns (fixture->navigator), ==, 0);
  ASSERT_STEP (fixture, NEXT, MS, "frame 40");
  ASSERT_STEP (fixture, NEXT, MS, "none");
  ASSERT_STEP (fixture, PARENT, MS, "none");
  ASSERT_STEP (fixture, FIRST_CHILD, MS, "parse 41");
  ASSERT_STEP (fixture, FIRST_CHILD, MS, "none");

  enter_lane (fixture, "request");
  ASSERT_STEP (fixture, PREVIOUS, MS, "request 30");
  ASSERT_STEP (fixture, PREVIOUS, MS, "request 10");
  ASSERT_STEP (fixture, FIRST_CHILD, MS, "none");
  ASSERT_STEP (fixture, PARENT, MS, "none");
}

static void
test_starts_from_the_view_or_the_range (Fixture *fixture, gconstpointer unused)
{
  PvViewport *viewport = pv_session_get_viewport (fixture->session);

  enter_lane (fixture, "frame");
  ASSERT_STEP (fixture, LONGEST, MS, "frame 40");
  pv_selection_set_range (pv_session_get_selection (fixture->session), 22 * MS, 35 * MS);
  ASSERT_STEP (fixture, LONGEST, MS, "frame 20");

  pv_viewport_fit (viewport, 50 * MS, 55 * MS);
  ASSERT_STEP (fixture, NEXT, MS, "frame 40");
  pv_viewport_fit (viewport, 12 * MS, 15 * MS);
  ASSERT_STEP (fixture, NEXT, MS, "frame 20");
  g_assert_cmpint (pv_range_get_to_ns (pv_viewport_get_range (viewport)), >=, 30 * MS);
}

/* In nanoseconds: a 0-100 holds b 10-20, c and d at 20, e 20-21, f 21-90 (which holds g 21-90) and h at 99.
 * Then i 100-200 holds j 100-150. */
static void
write_touching (CaptureWriter *writer)
{
  static const struct
  {
    const char *begun;
    const char *ended;
    int at_ns;
  } records[] = {
    { "a", nullptr, 0 },   { "b", nullptr, 10 },  { "c", "b", 20 },      { "d", "c", 20 },
    { "e", "d", 20 },      { "f", "e", 21 },      { "g", nullptr, 21 },  { nullptr, "g", 90 },
    { nullptr, "f", 90 },  { "h", nullptr, 99 },  { nullptr, "h", 99 },  { "i", "a", 100 },
    { "j", nullptr, 100 }, { nullptr, "j", 150 }, { nullptr, "i", 200 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (records); i++)
    {
      if (records[i].ended != nullptr)
        capture_writer_end_zone (writer, 0, sample_add_site (writer, records[i].ended), records[i].at_ns);
      if (records[i].begun != nullptr)
        capture_writer_begin_zone (writer, 0, sample_add_site (writer, records[i].begun), records[i].at_ns);
    }

  g_assert_true (capture_writer_finish (writer, 200, nullptr));
}

static void
test_thread_lane_visits_every_span_of_a_depth (Fixture *fixture, gconstpointer unused)
{
  static const char *const row[] = { "b 10", "c 20", "d 20", "e 20", "f 21", "h 99", "j 100" };

  show_threads (fixture);
  ASSERT_STEP (fixture, NEXT, 1, "a 0");
  ASSERT_STEP (fixture, FIRST_CHILD, 1, row[0]);
  for (guint i = 1; i < G_N_ELEMENTS (row); i++)
    ASSERT_STEP (fixture, NEXT, 1, row[i]);
  ASSERT_STEP (fixture, NEXT, 1, "none");
  for (guint i = G_N_ELEMENTS (row) - 1; i-- > 0;)
    ASSERT_STEP (fixture, PREVIOUS, 1, row[i]);
  ASSERT_STEP (fixture, PREVIOUS, 1, "none");

  ASSERT_STEP (fixture, FIRST_CHILD, 1, "none");
  ASSERT_STEP (fixture, PARENT, 1, "a 0");
  ASSERT_STEP (fixture, LONGEST_CHILD, 1, "f 21");
  ASSERT_STEP (fixture, LONGEST_CHILD, 1, "g 21");
  ASSERT_STEP (fixture, PARENT, 1, "f 21");
}

static void
test_signals_are_stepped_through (Fixture *fixture, gconstpointer unused)
{
  enter_lane (fixture, "flush");
  ASSERT_STEP (fixture, NEXT, MS, "flush 25");
  ASSERT_STEP (fixture, NEXT, MS, "flush 65");
  ASSERT_STEP (fixture, NEXT, MS, "flush 65");
  ASSERT_STEP (fixture, NEXT, MS, "none");

  enter_lane (fixture, "tick");
  ASSERT_STEP (fixture, LONGEST, MS, "tick 21");
  ASSERT_STEP (fixture, NEXT, MS, "tick 51");
}

static void
test_deep_stack_is_descended (Fixture *fixture, gconstpointer unused)
{
  show_threads (fixture);
  ASSERT_STEP (fixture, NEXT, 1000, "even 0");
  for (int i = 0; i < 40; i++)
    g_free (take_step (fixture, i % 2 == 0 ? PV_STEP_FIRST_CHILD : PV_STEP_LONGEST_CHILD, 1));

  ASSERT_STEP (fixture, PARENT, 1000, "odd 39");
  ASSERT_STEP (fixture, NEXT, 1000, "none");
}

static void
write_spiky (CaptureWriter *writer)
{
  sample_write_spiky (writer, 400000);
}

static void
test_summarised_trace_is_walked_both_ways (Fixture *fixture, gconstpointer unused)
{
  show_threads (fixture);
  ASSERT_STEP (fixture, LONGEST, 1000, "step 615300");

  for (int i = 0; i < 10; i++)
    pv_span_navigator_step (fixture->navigator, fixture->lane, i < 5 ? PV_STEP_NEXT : PV_STEP_PREVIOUS);
  g_assert_cmpint (get_selected (fixture)->start_ns, ==, SAMPLE_SLOW_NS);
  ASSERT_STEP (fixture, PREVIOUS, 1000, "step 615297");
}

static void
test_process_lane_keeps_to_its_process (Fixture *fixture, gconstpointer unused)
{
  const CaptureStats *stats = pv_session_get_stats (fixture->session);

  fixture->lane = pv_lanes_find_process_lane (pv_session_get_all_lanes (fixture->session),
                                              stats->processes[1], sample_find_event (stats, "job"));
  ASSERT_STEP (fixture, NEXT, MS, "job 1");
  ASSERT_STEP (fixture, NEXT, MS, "job 3");

  enter_lane (fixture, "job");
  ASSERT_STEP (fixture, NEXT, MS, "job 0");
  ASSERT_STEP (fixture, NEXT, MS, "job 1");
}

static void
test_other_selection_cancels_steps (Fixture *fixture, gconstpointer unused)
{
  enter_lane (fixture, "parse");
  pv_span_navigator_step (fixture->navigator, fixture->lane, PV_STEP_NEXT);
  pv_span_navigator_step (fixture->navigator, fixture->lane, PV_STEP_NEXT);

  enter_lane (fixture, "frame");
  g_assert_false (pv_span_navigator_is_busy (fixture->navigator));
  ASSERT_STEP (fixture, NEXT, MS, "frame 0");
}

static void
add_test (const char *path, void (*write) (CaptureWriter *), void (*test) (Fixture *, gconstpointer))
{
  g_test_add (path, Fixture, write, set_up, test, tear_down);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  add_test ("/span-navigator/event-lane-goes-by-start", sample_write_plain, test_event_lane_goes_by_start);
  add_test ("/span-navigator/starts-from-the-view-or-the-range", sample_write_plain,
            test_starts_from_the_view_or_the_range);
  add_test ("/span-navigator/thread-lane-visits-every-span-of-a-depth", write_touching,
            test_thread_lane_visits_every_span_of_a_depth);
  add_test ("/span-navigator/signals-are-stepped-through", sample_write_signals,
            test_signals_are_stepped_through);
  add_test ("/span-navigator/deep-stack-is-descended", sample_write_deep, test_deep_stack_is_descended);
  add_test ("/span-navigator/summarised-trace-is-walked-both-ways", write_spiky,
            test_summarised_trace_is_walked_both_ways);
  add_test ("/span-navigator/process-lane-keeps-to-its-process", sample_write_threads,
            test_process_lane_keeps_to_its_process);
  add_test ("/span-navigator/other-selection-cancels-steps", sample_write_plain,
            test_other_selection_cancels_steps);

  return g_test_run ();
}
