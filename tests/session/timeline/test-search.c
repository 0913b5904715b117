/* Tests PvSearch: counting matches and stepping through them. */
#include "session/timeline/pv-search.h"
#include "sample.h"

/* Requests @n_steps at once, backward if negative, and returns the span that is then selected. */
static const CaptureSpan *
take_steps (PvSearch *search, PvSession *session, int n_steps)
{
  for (int i = 0; i < ABS (n_steps); i++)
    pv_search_step (search, n_steps > 0 ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD);
  WAIT_UNTIL (!pv_search_is_stepping (search));

  return pv_selection_get_span (pv_session_get_selection (session));
}

static void
test_counts_events_and_spans (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvSearch) search = pv_search_new (session);

  assert_owned_string (pv_search_describe (search), "");
  pv_session_set_search (session, "PARSE");
  assert_owned_string (pv_search_describe (search), "1 event, 3 spans");
  pv_session_set_search (session, "es");
  assert_owned_string (pv_search_describe (search), "2 events, 3 spans");
  pv_session_set_search (session, "nothing");
  assert_owned_string (pv_search_describe (search), "No match");
  g_assert_null (take_steps (search, session, 1));
}

static void
test_steps_from_the_view_and_wraps_round (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_plain);
  g_autoptr (PvSearch) search = pv_search_new (session);
  PvViewport *viewport = pv_session_get_viewport (session);

  pv_session_set_search (session, "parse");
  pv_viewport_fit (viewport, 10 * MS, 15 * MS);
  g_assert_cmpint (take_steps (search, session, 1)->start_ns, ==, 21 * MS);
  g_assert_cmpint (pv_viewport_get_range (viewport)->from_ns, <=, 21 * MS);
  g_assert_cmpint (pv_range_get_to_ns (pv_viewport_get_range (viewport)), >=, 24 * MS);

  g_assert_cmpint (take_steps (search, session, 1)->start_ns, ==, 41 * MS);
  g_assert_cmpint (take_steps (search, session, 1)->start_ns, ==, 1 * MS);
  g_assert_cmpint (take_steps (search, session, -1)->start_ns, ==, 41 * MS);
  g_assert_cmpint (take_steps (search, session, -2)->start_ns, ==, 1 * MS);

  /* The last match is not visible, so the search restarts from the viewport. */
  pv_viewport_fit (viewport, 30 * MS, 35 * MS);
  g_assert_cmpint (take_steps (search, session, -1)->start_ns, ==, 21 * MS);

  /* A span that the user selected is also a starting point, and is itself skipped. */
  pv_session_set_search (session, "frame");
  g_assert_cmpint (take_steps (search, session, 1)->start_ns, ==, 40 * MS);
  g_clear_object (&search);
  search = pv_search_new (session);
  g_assert_cmpint (take_steps (search, session, -1)->start_ns, ==, 20 * MS);
}

static void
count_reveal (guint *n_reveals)
{
  (*n_reveals)++;
}

static void
write_identical_spans (CaptureWriter *writer)
{
  for (guint i = 0; i < 3; i++)
    sample_add_zone (writer, 0, "twin", MIN (i, 1) * MS, MIN (i, 1) * MS);

  g_assert_true (capture_writer_finish (writer, 2 * MS, nullptr));
}

static void
test_identical_spans_are_each_visited_once (void)
{
  static const int64_t starts_ns[] = { 0, MS, MS, 0 };
  g_autoptr (PvSession) session = sample_open_session (write_identical_spans);
  g_autoptr (PvSearch) search = pv_search_new (session);
  guint n_reveals = 0;

  g_signal_connect_swapped (session, "revealed", G_CALLBACK (count_reveal), &n_reveals);
  pv_session_set_search (session, "twin");
  assert_owned_string (pv_search_describe (search), "1 event, 3 spans");

  for (guint i = 0; i < G_N_ELEMENTS (starts_ns); i++)
    g_assert_cmpint (take_steps (search, session, 1)->start_ns, ==, starts_ns[i]);
  for (guint i = 1; i < G_N_ELEMENTS (starts_ns); i++)
    g_assert_cmpint (take_steps (search, session, -1)->start_ns, ==, starts_ns[i]);
  g_assert_cmpuint (n_reveals, ==, 7);
}

static void
test_count_equals_steps_in_a_cycle (void)
{
  void (*const samples[]) (CaptureWriter *) = { sample_write_plain, sample_write_anomalies,
                                                sample_write_signals };

  for (guint i = 0; i < G_N_ELEMENTS (samples); i++)
    {
      g_autoptr (PvSession) session = sample_open_session (samples[i]);
      g_autoptr (PvSearch) search = pv_search_new (session);
      g_autoptr (CaptureSpan) first = nullptr;
      uint64_t n_steps = 1;

      pv_session_set_search (session, "e");
      first = pv_span_copy (take_steps (search, session, 1));
      while (!pv_span_is_same (first, take_steps (search, session, 1)))
        n_steps++;

      g_assert_cmpuint (n_steps, >, 2);
      g_assert_cmpuint (n_steps, ==, pv_search_get_n_spans (search));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/search/counts-events-and-spans", test_counts_events_and_spans);
  g_test_add_func ("/search/steps-from-the-view-and-wraps-round", test_steps_from_the_view_and_wraps_round);
  g_test_add_func ("/search/identical-spans-are-each-visited-once",
                   test_identical_spans_are_each_visited_once);
  g_test_add_func ("/search/count-equals-steps-in-a-cycle", test_count_equals_steps_in_a_cycle);

  return g_test_run ();
}
