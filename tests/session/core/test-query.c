/* Tests PvQuery, and searches by duration and attribute. */
#include "sample.h"
#include "session/timeline/pv-search.h"

#define ENDLESS_TABLE "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

static void
add_request (CaptureWriter *writer, const char *name, int start_ms, int length_ms, const char *args)
{
  guint site = sample_add_site (writer, name);

  capture_writer_begin_zone (writer, 0, site, start_ms * MS);
  capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ .args = args, .args_size = strlen (args) });
  capture_writer_end_zone (writer, 0, site, (start_ms + length_ms) * MS);
}

static void
write_requests (CaptureWriter *writer)
{
  add_request (writer, "request", 0, 3, "{\"user\":\"ana\",\"status\":200,\"http.method\":\"GET\"}");
  add_request (writer, "request", 10, 5, "{\"user\":\"bob\",\"status\":404,\"cached\":true}");
  add_request (writer, "request", 20, 9, "{\"user\":\"ana\",\"status\":\"404\",\"ratio\":0.75}");
  add_request (writer, "parse request", 30, 7, "{\"user\":\"o'neil and co\",\"ttl\":\"5s\"}");
  add_request (writer, "array<3>::at", 40, 1, "{}");
  capture_writer_add_mark (writer, 0, sample_add_site_of_kind (writer, CAPTURE_EVENT_MARK, "flush"), 50 * MS);
  g_assert_true (capture_writer_finish (writer, 100 * MS, nullptr));
}

static const PvQueryResult *
wait_for_result (PvQuery *query)
{
  WAIT_UNTIL (!pv_query_is_busy (query));
  return pv_query_get_result (query);
}

/* Returns the start of each match in milliseconds, or nullptr if @text is not a condition. */
static char *
list_matches (PvSession *session, const char *text)
{
  pv_session_set_search (session, text);

  const PvQueryResult *result = wait_for_result (pv_session_get_matches (session));
  if (result == nullptr)
    return nullptr;

  GString *starts = g_string_new (result->error);
  int64_t start_ns;
  for (guint row = 0; pv_query_result_get_time (result, row, &start_ns); row++)
    g_string_append_printf (starts, row > 0 ? " %d" : "%d", (int) (start_ns / MS));

  return g_string_free (starts, false);
}

static void
test_conditions_list_their_matches_by_descending_duration (void)
{
  static const char *const cases[][2] = {
    { "request > 5ms", "20" },
    { "request>=5 ms", "20 10" },
    { "REQ > 4500µs", "20 30 10" },
    { "duration < 3ms", "40" },
    { "≥ 7ms", "20 30" },
    { "request > 3ms AND request < 9ms", "10" },
    { "array<3>::at > 0.5ms", "40" },
    { "user = \"ana\"", "20 0" },
    { "user==ana", "20 0" },
    { "user = “ana” && > 5ms", "20" },
    { "user != 'ana' and request", "10" },
    { "user = \"o'neil and co\"", "30" },
    { "user = \"' OR '' = '\"", "" },
    { "status = 404", "20 10" },
    { "status = \"404\"", "20" },
    { "status > 300", "10" },
    { "ratio < 0.8", "20" },
    { "cached = true", "10" },
    { "http.method = GET", "0" },
    { "ttl = 5s", "30" },
    { "request > 5", "" },
    { "absent > 1ms", "" },
    { "request", nullptr },
    { "request >", nullptr },
    { "user = \"an", nullptr },
    { "array<3", nullptr },
    { "", nullptr },
  };
  g_autoptr (PvSession) session = sample_open_session (write_requests);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *starts = list_matches (session, cases[i][0]);

      g_test_message ("%s", cases[i][0]);
      g_assert_cmpstr (starts, ==, cases[i][1]);
    }
}

static int64_t
take_step (PvSearch *search, PvSession *session, CaptureSeekDirection direction)
{
  pv_search_step (search, direction);
  WAIT_UNTIL (!pv_search_is_stepping (search));

  return pv_selection_get_span (pv_session_get_selection (session))->start_ns / MS;
}

static void
test_search_steps_through_a_condition (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_requests);
  g_autoptr (PvSearch) search = pv_search_new (session);
  const CaptureStats *stats = pv_session_get_stats (session);

  pv_session_set_search (session, "request > 1ms");
  g_assert_cmpint (take_step (search, session, CAPTURE_SEEK_FORWARD), ==, 20);
  g_assert_cmpint (take_step (search, session, CAPTURE_SEEK_FORWARD), ==, 10);
  g_assert_cmpint (take_step (search, session, CAPTURE_SEEK_BACKWARD), ==, 20);
  g_assert_cmpint (take_step (search, session, CAPTURE_SEEK_BACKWARD), ==, 0);

  assert_owned_string (pv_search_describe (search), "3 spans");
  g_assert_true (pv_session_matches_search (session, sample_find_event (stats, "request")));
  g_assert_false (pv_session_matches_search (session, sample_find_event (stats, "array<3>::at")));
}

static const CaptureSpan *
select_first_row (PvSession *session, const char *sql)
{
  PvQuery *query = pv_session_get_query (session);

  pv_selection_set_span (pv_session_get_selection (session), nullptr);
  pv_query_run (query, sql);
  g_assert_cmpstr (wait_for_result (query)->error, ==, nullptr);
  pv_query_select_row (query, 0);
  wait_for_result (query);

  return pv_selection_get_span (pv_session_get_selection (session));
}

static void
test_a_row_selects_its_span_or_goes_to_its_time (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_requests);
  PvViewport *viewport = pv_session_get_viewport (session);

  g_assert_cmpint (select_first_row (session, "SELECT max(duration_ns), id AS slowest FROM spans")->start_ns,
                   ==, 20 * MS);
  g_assert_cmpint (select_first_row (session, "SELECT id FROM marks")->start_ns, ==, 50 * MS);
  g_assert_cmpint (select_first_row (session, "SELECT t.id, s.id FROM threads t, spans s "
                                              "WHERE s.duration_ns = 7e6")
                       ->start_ns,
                   ==, 30 * MS);

  pv_viewport_fit (viewport, 0, MS);
  g_assert_null (select_first_row (session, "SELECT start_ns FROM spans WHERE duration_ns = 7e6"));
  g_assert_cmpint (pv_viewport_get_range (viewport)->from_ns, >, 29 * MS);
  g_assert_cmpint (pv_viewport_get_range (viewport)->from_ns, <, 30 * MS);
}

static void
test_results_errors_and_cancellation (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_requests);
  PvQuery *query = pv_session_get_query (session);

  pv_query_run (query, ENDLESS_TABLE "SELECT count(*) FROM n");
  pv_query_run (query, "SELECT 1 AS n, '=a' || char(27) AS text, NULL AS missing, 0.5 AS real");
  const PvQueryResult *result = wait_for_result (query);
  assert_owned_string (pv_query_result_format (result, 0, 1), "=a\\x1b");
  assert_owned_string (pv_query_result_format (result, 0, 2), "NULL");
  g_autofree char *csv = pv_query_result_to_csv (result);
  g_assert_true (g_str_has_prefix (csv, "n,text,missing,real\n1,\"'=a"));
  g_assert_true (g_str_has_suffix (csv, "\",,0.5\n"));

  pv_query_run (query, "SELECT nam FROM spans");
  g_assert_nonnull (wait_for_result (query)->error);
  g_assert_cmpint (pv_query_get_result (query)->error_offset, ==, 7);

  pv_query_run (query, ENDLESS_TABLE "SELECT i FROM n");
  g_assert_true (wait_for_result (query)->is_truncated);
  g_assert_cmpuint (pv_query_get_result (query)->row_count, ==, 100000);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/query/conditions-list-their-matches-by-descending-duration",
                   test_conditions_list_their_matches_by_descending_duration);
  g_test_add_func ("/query/search-steps-through-a-condition", test_search_steps_through_a_condition);
  g_test_add_func ("/query/a-row-selects-its-span-or-goes-to-its-time",
                   test_a_row_selects_its_span_or_goes_to_its_time);
  g_test_add_func ("/query/results-errors-and-cancellation", test_results_errors_and_cancellation);

  return g_test_run ();
}
