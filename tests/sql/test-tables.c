/* The SQL tables, against a model of the spans, the statistics, and the same rows in a plain SQLite table. */
#include "support.h"

#include "sql/capture-query.h"
#include "writer/capture-writer-tasks.h"

#include <inttypes.h>
#include <sqlite3.h>

constexpr guint N_THREADS = 3;
constexpr guint MAX_DEPTH = 24;
static const char *const names[] = { "parse", "Parse", "request", "5", "05", "é" };

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

/* Takes ownership of @lines. */
static char *
join_lines (GPtrArray *lines, bool sorts)
{
  if (sorts)
    g_ptr_array_sort (lines, compare_lines);
  g_ptr_array_add (lines, nullptr);

  char *text = g_strjoinv ("\n", (char **) lines->pdata);
  g_ptr_array_unref (lines);
  return text;
}

/* Returns a line for each row, with a space between values. */
static char *
run_query (CaptureTrace *trace, const char *sql, bool sorts)
{
  g_autoptr (GError) error = nullptr;
  g_autoptr (CaptureQuery) query = capture_query_new (trace, sql, nullptr, &error);
  GPtrArray *lines = g_ptr_array_new_with_free_func (g_free);

  g_assert_no_error (error);
  while (capture_query_step (query, nullptr, &error))
    {
      GString *line = g_string_new (nullptr);

      for (guint i = 0; i < capture_query_get_column_count (query); i++)
        {
          const char *text = capture_query_get_text (query, i, nullptr);

          g_string_append_printf (line, "%s%s", i > 0 ? " " : "", text != nullptr ? text : "-");
        }
      g_ptr_array_add (lines, g_string_free (line, false));
    }

  g_assert_no_error (error);
  return join_lines (lines, sorts);
}

#define assert_rows(trace, sql, expected) assert_owned_string (run_query (trace, sql, false), expected)

typedef struct
{
  guint name;
  int64_t start_ns;
  int64_t child_ns;
} OpenZone;

typedef struct
{
  OpenZone zones[MAX_DEPTH];
  guint depth;
} Stack;

static void
pop_zone (Stack *stack, guint thread, int64_t time_ns, bool is_finished, GPtrArray *expected)
{
  OpenZone zone = stack->zones[--stack->depth];
  OpenZone *parent = stack->depth > 0 ? &stack->zones[stack->depth - 1] : &(OpenZone){ 0, -1 };

  parent->child_ns += time_ns - zone.start_ns;
  g_ptr_array_add (expected, g_strdup_printf ("%u %s %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s",
                                              thread, names[zone.name], stack->depth, zone.start_ns,
                                              is_finished ? time_ns - zone.start_ns : -1,
                                              time_ns - zone.start_ns - zone.child_ns, parent->start_ns,
                                              names[parent->name]));
}

/* Writes random zones, most of whose times are equal to others, in many small blocks. Some stay open. */
static CaptureWriter *
write_random_zones (guint seed, guint n_records, GPtrArray *expected)
{
  CaptureWriter *writer = support_new_writer (nullptr);
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  Stack stacks[N_THREADS] = {};
  guint sites[G_N_ELEMENTS (names)];
  int64_t time_ns = 0;

  for (guint i = 1; i < N_THREADS; i++)
    capture_writer_add_thread (writer, 0, 200 + i, "worker", 0);
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    sites[i] = support_add_site (writer, CAPTURE_EVENT_ZONE, names[i]);

  for (guint i = 0; i < n_records; i++)
    {
      guint thread = (guint) g_rand_int_range (random, 0, N_THREADS);
      Stack *stack = &stacks[thread];

      time_ns += g_rand_int_range (random, 0, 4) == 0 ? g_rand_int_range (random, 1, 30) : 0;
      if (stack->depth == 0 || (stack->depth < MAX_DEPTH && g_rand_boolean (random)))
        {
          /* The first thread recurses beyond the levels that have cluster rows. */
          guint name = thread == 0 ? 0 : (guint) g_rand_int_range (random, 0, G_N_ELEMENTS (names));

          stack->zones[stack->depth++] = (OpenZone){ name, time_ns };
          capture_writer_begin_zone (writer, thread, sites[name], time_ns);
        }
      else
        {
          capture_writer_end_zone (writer, thread, sites[stack->zones[stack->depth - 1].name], time_ns);
          pop_zone (stack, thread, time_ns, true, expected);
        }

      if (g_rand_int_range (random, 0, 8) == 0)
        g_assert_true (capture_writer_flush (writer, time_ns, nullptr));
    }

  g_assert_true (capture_writer_finish (writer, ++time_ns, nullptr));
  for (guint thread = 0; thread < N_THREADS; thread++)
    while (stacks[thread].depth > 0)
      pop_zone (&stacks[thread], thread, time_ns, false, expected);

  return writer;
}

static void
test_relations_across_blocks (void)
{
  for (guint seed = 0; seed < support_get_repeat_count (2, 30); seed++)
    {
      GPtrArray *lines = g_ptr_array_new_with_free_func (g_free);
      g_autoptr (CaptureWriter) writer = write_random_zones (seed, 3000, lines);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      g_autofree char *expected = join_lines (lines, true);

      assert_owned_string (
          run_query (trace,
                     "SELECT c.thread_id, c.name, c.depth, c.start_ns, ifnull (c.duration_ns, -1), "
                     "c.self_ns, ifnull (p.start_ns, -1), ifnull (p.name, 'parse') "
                     "FROM spans c LEFT JOIN spans p ON p.id = c.parent_id",
                     true),
          expected);
      assert_rows (trace, "SELECT count (*) - count (DISTINCT id) FROM spans", "0");
    }
}

static int
append_plain_row (void *lines, int n_columns, char **values, char **column_names)
{
  GString *line = g_string_new (nullptr);

  for (int i = 0; i < n_columns; i++)
    g_string_append_printf (line, "%s%s", i > 0 ? " " : "", values[i] != nullptr ? values[i] : "-");
  g_ptr_array_add (lines, g_string_free (line, false));

  return 0;
}

static sqlite3 *
copy_to_plain_table (CaptureTrace *trace)
{
  g_autofree char *inserts = run_query (trace,
                                        "SELECT format ('INSERT INTO spans VALUES (%d, %s, %Q, %Q, %d, %d, "
                                        "%d, %s, %d, %s, %s, %d);', id, quote (parent_id), "
                                        "name, kind, pid, tid, thread_id, quote (depth), start_ns, quote "
                                        "(end_ns), quote (duration_ns), self_ns) FROM spans",
                                        false);
  sqlite3 *database;

  g_assert_cmpint (sqlite3_open (":memory:", &database), ==, SQLITE_OK);
  g_assert_cmpint (
      sqlite3_exec (database,
                    "CREATE TABLE spans (id INTEGER PRIMARY KEY, parent_id INTEGER, name TEXT, kind TEXT, "
                    "pid INTEGER, tid INTEGER, thread_id INTEGER, depth INTEGER, start_ns INTEGER, "
                    "end_ns INTEGER, duration_ns INTEGER, self_ns INTEGER);"
                    "CREATE INDEX parents ON spans (parent_id)",
                    nullptr, nullptr, nullptr),
      ==, SQLITE_OK);
  g_assert_cmpint (sqlite3_exec (database, inserts, nullptr, nullptr, nullptr), ==, SQLITE_OK);

  return database;
}

static void
assert_same_rows (CaptureTrace *trace, sqlite3 *plain, const char *sql)
{
  GPtrArray *lines = g_ptr_array_new_with_free_func (g_free);
  bool sorts = strstr (sql, "ORDER BY") == nullptr;

  g_assert_cmpint (sqlite3_exec (plain, sql, append_plain_row, lines, nullptr), ==, SQLITE_OK);

  g_autofree char *expected = join_lines (lines, sorts);
  g_autofree char *actual = run_query (trace, sql, sorts);
  if (!g_str_equal (actual, expected))
    g_error ("%s\nreturned\n%.300s\ninstead of\n%.300s", sql, actual, expected);
}

static void
assert_same_plans (CaptureTrace *trace, sqlite3 *plain)
{
  static const char *const queries[] = {
    "SELECT name, count (*), sum (duration_ns), sum (self_ns) FROM spans GROUP BY name",
    "SELECT name, tid, count (*), min (id) FROM spans GROUP BY name, tid ORDER BY name DESC, tid",
    "SELECT depth, count (*) FROM spans WHERE tid IN (100, 201) GROUP BY depth ORDER BY depth",
    "SELECT DISTINCT kind, name FROM spans",
    "SELECT name FROM spans ORDER BY name COLLATE NOCASE DESC, name LIMIT 500",
    "SELECT duration_ns FROM spans ORDER BY duration_ns DESC LIMIT 10",
    "SELECT duration_ns FROM spans ORDER BY duration_ns DESC LIMIT 9999 OFFSET 7",
    "SELECT duration_ns FROM spans ORDER BY duration_ns LIMIT 90",
    "SELECT duration_ns FROM spans WHERE name = 5 ORDER BY duration_ns DESC LIMIT 30",
    "SELECT duration_ns FROM spans WHERE self_ns > 3 AND name != 'parse' ORDER BY duration_ns DESC LIMIT 5",
    "SELECT duration_ns FROM spans WHERE tid IN (201, 202) ORDER BY duration_ns DESC LIMIT 5 OFFSET 2",
    "SELECT start_ns FROM spans WHERE name = 'request' ORDER BY start_ns LIMIT 20",
    "SELECT start_ns FROM spans WHERE start_ns < 900 ORDER BY start_ns DESC LIMIT 20",
    "SELECT id FROM spans WHERE start_ns = 0 OR end_ns BETWEEN 500 AND 600 OR id=(SELECT max(id) FROM spans)",
    "SELECT id FROM spans WHERE start_ns BETWEEN 500 AND 600 OR end_ns BETWEEN 500 AND 600",
    "SELECT id FROM spans WHERE (name, depth) IN (VALUES ('request', 2), ('5', 3))",
    "SELECT id FROM spans WHERE name IN (SELECT depth FROM spans)",
    "SELECT id FROM spans WHERE name = CAST (5 AS INTEGER)",
    ("SELECT p.id, (SELECT sum (id) FROM spans c WHERE c.parent_id = p.id) FROM spans p WHERE p.start_ns < "
     "1500"),
    ("SELECT a.id, b.id FROM spans a JOIN spans b ON b.start_ns <= a.end_ns AND b.end_ns >= a.end_ns "
     "WHERE a.start_ns BETWEEN 700 AND 760"),
  };

  for (guint i = 0; i < G_N_ELEMENTS (queries); i++)
    assert_same_rows (trace, plain, queries[i]);
}

static void
test_pushdown_matches_plain_table (void)
{
  static const char *const columns[] = { "name",      "start_ns", "end_ns", "duration_ns", "tid",
                                         "thread_id", "depth",    "id",     "parent_id" };
  static const char *const operators[] = { "= %",
                                           "< %",
                                           "<= %",
                                           "> %",
                                           ">= %",
                                           "IN (%, 7)",
                                           "IS %",
                                           "LIKE %",
                                           "GLOB %",
                                           "= % COLLATE NOCASE",
                                           "BETWEEN % AND 900" };
  static const char *const operands[] = { "0",
                                          "-1",
                                          "2",
                                          "5",
                                          "201",
                                          "17.0",
                                          "16.5",
                                          "'17'",
                                          "' 2 '",
                                          "'1e2'",
                                          "'05'",
                                          "'parse'",
                                          "'P%'",
                                          "'*e*'",
                                          "''",
                                          "NULL",
                                          "x'35'",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "1e19",
                                          "-1e999",
                                          "(SELECT max (parent_id) FROM spans)" };
  g_autoptr (GPtrArray) lines = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (CaptureWriter) writer = write_random_zones (7, 1500, lines);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  sqlite3 *plain = copy_to_plain_table (trace);
  guint stride = support_get_repeat_count (5, 1);

  for (guint i = 0; i < G_N_ELEMENTS (columns) * G_N_ELEMENTS (operators) * G_N_ELEMENTS (operands);
       i += stride)
    {
      g_auto (GStrv) parts =
          g_strsplit (operators[i / G_N_ELEMENTS (columns) % G_N_ELEMENTS (operators)], "%", 2);
      g_autofree char *sql = g_strdup_printf (
          "SELECT count (*), sum (id) FROM spans WHERE %s %s%s%s", columns[i % G_N_ELEMENTS (columns)],
          parts[0], operands[i / G_N_ELEMENTS (columns) / G_N_ELEMENTS (operators)], parts[1]);

      assert_same_rows (trace, plain, sql);
    }

  assert_same_plans (trace, plain);
  sqlite3_close (plain);
}

static void
assert_totals_match_stats (CaptureTrace *trace)
{
  g_autoptr (CaptureStats) stats = support_query_all (trace);
  GPtrArray *lines = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < stats->n_events; i++)
    {
      const CaptureFigures *figures = &stats->events[i]->figures;

      g_ptr_array_add (lines,
                       g_strdup_printf ("%s %" PRIu64 " %" PRId64 " %" PRId64, stats->events[i]->event->name,
                                        figures->count, figures->total_ns, figures->self_ns));
    }

  g_autofree char *expected = join_lines (lines, true);
  assert_owned_string (
      run_query (trace,
                 "SELECT name, count (duration_ns), ifnull (sum (duration_ns), 0), sum (self_ns) "
                 "FROM spans GROUP BY name",
                 true),
      expected);
}

#define RELATIONS                                                                                            \
  "SELECT c.name, c.state, c.duration_ns, c.self_ns, p.name "                                                \
  "FROM spans c LEFT JOIN spans p ON p.id = c.parent_id ORDER BY c.start_ns, c.name"

static void
test_irregular_spans (void)
{
  for (guint flushes = 0; flushes < 2; flushes++)
    {
      g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      guint outer = support_add_site (writer, CAPTURE_EVENT_ZONE, "outer");
      guint cut = support_add_site (writer, CAPTURE_EVENT_ZONE, "cut");
      guint lost = support_add_site (writer, CAPTURE_EVENT_ZONE, "lost");
      guint open = support_add_site (writer, CAPTURE_EVENT_ZONE, "open");
      guint timer = support_add_site (writer, CAPTURE_EVENT_FREE, "timer");
      guint pending = support_add_site (writer, CAPTURE_EVENT_FREE, "pending");

      capture_writer_begin_zone (writer, 0, open, 0);
      capture_writer_begin_zone (writer, 0, outer, 10);
      capture_writer_begin_zone (writer, 0, cut, 20);
      g_assert_true (flushes == 0 || capture_writer_flush (writer, 25, nullptr));
      capture_writer_end_zone (writer, 0, outer, 50);
      capture_writer_begin_zone (writer, 0, lost, 60);
      g_assert_true (flushes == 0 || capture_writer_flush (writer, 65, nullptr));
      capture_writer_add_lost_end (writer, 0, 70);
      capture_writer_add_loss (writer, 0, 70, 80, 3);
      capture_writer_start_span_id (writer, 0, timer, 100, 1);
      capture_writer_pause_span_id (writer, 0, timer, 110, 1);
      capture_writer_resume_span_id (writer, 0, timer, 140, 1);
      capture_writer_stop_span_id (writer, 0, timer, 150, 1);
      capture_writer_start_span (writer, 0, pending, 160);
      g_assert_true (capture_writer_finish (writer, 200, nullptr));

      assert_rows (
          trace, RELATIONS,
          "open unfinished - 140 -\nouter finished 40 10 open\ncut cut 30 30 outer\nlost untimed - 10 open\n"
          "timer finished 20 20 -\npending unfinished - 40 -");
      assert_rows (trace, "SELECT b.name FROM spans a CROSS JOIN spans b ON b.id = a.id WHERE a.id < 0",
                   "pending");
      assert_totals_match_stats (trace);
    }
}

static void
test_detached_zone (void)
{
  for (guint flushes = 0; flushes < 2; flushes++)
    {
      g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
      CaptureTrace *trace = capture_writer_get_trace (writer);
      guint outer = support_add_site (writer, CAPTURE_EVENT_ZONE, "outer");
      guint coroutine = support_add_site (writer, CAPTURE_EVENT_ZONE, "coroutine");
      guint step = support_add_site (writer, CAPTURE_EVENT_ZONE, "step");

      capture_writer_enable_scope_ids (writer, 0, 1);
      capture_writer_begin_scope (writer, 0, outer, 0, 0);
      capture_writer_begin_scope (writer, 0, coroutine, 10, 10);
      capture_writer_begin_scope (writer, 0, step, 20, 20);
      capture_writer_end_scope (writer, 0, step, 30, (CaptureScopeId){ 1, 20 });
      g_assert_true (flushes == 0 || capture_writer_flush (writer, 35, nullptr));
      capture_writer_end_scope (writer, 0, outer, 40, (CaptureScopeId){ 1, 0 });
      capture_writer_end_scope (writer, 0, coroutine, 90, (CaptureScopeId){ 1, 10 });
      g_assert_true (capture_writer_finish (writer, 100, nullptr));

      assert_rows (trace, RELATIONS,
                   "outer finished 40 30 -\ncoroutine finished 80 80 outer\nstep finished 10 10 coroutine");
      assert_rows (
          trace,
          "SELECT p.name, (SELECT name FROM spans WHERE parent_id = p.id) FROM spans p ORDER BY p.start_ns",
          "outer coroutine\ncoroutine step\nstep -");
      assert_totals_match_stats (trace);
    }
}

static void
test_tasks (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  guint worker = capture_writer_add_thread (writer, 0, 201, "worker", 0);
  guint task = support_add_site (writer, CAPTURE_EVENT_TASK, "connection");
  guint handle = support_add_site (writer, CAPTURE_EVENT_ZONE, "handle");
  guint parse = support_add_site (writer, CAPTURE_EVENT_ZONE, "parse");

  for (guint id = 1; id <= 2; id++)
    {
      capture_writer_begin_task (writer, 0, task, 100 * id, id);
      capture_writer_enter_task (writer, 0, task, 100 * id, id);
      capture_writer_begin_zone (writer, 0, handle, 100 * id + 10);
      support_add_zone (writer, 0, parse, 100 * id + 20, 100 * id + 20 + id);
      capture_writer_leave_task (writer, 0, 100 * id + 30);
    }

  g_assert_true (capture_writer_flush (writer, 290, nullptr));
  capture_writer_enter_task (writer, worker, task, 300, 1);
  capture_writer_end_zone (writer, worker, handle, 310);
  capture_writer_end_task (writer, worker, 320, 1);
  g_assert_true (capture_writer_finish (writer, 400, nullptr));

  assert_rows (trace, RELATIONS,
               "connection finished 220 20 -\nhandle finished 200 199 connection\nparse finished 1 1 handle\n"
               "connection unfinished - 10 -\nhandle unfinished - 188 connection\nparse finished 2 2 handle");
  assert_rows (
      trace,
      "SELECT c.task_id, c.depth, c.suspended_ns FROM spans p CROSS JOIN spans c ON c.parent_id = p.id "
      "WHERE p.kind = 'task' ORDER BY 1",
      "1 1 170\n2 1 170");
  assert_rows (trace, "SELECT thread_id, duration_ns FROM task_runs WHERE task_id = 1", "0 30\n1 20");
  assert_totals_match_stats (trace);
}

/* Large enough for several summaries, and for the groups to spill. */
static void
test_many_spans (void)
{
  constexpr int64_t n_requests = 400000;
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  guint root = support_add_site (writer, CAPTURE_EVENT_ZONE, "main");
  guint request = support_add_site (writer, CAPTURE_EVENT_ZONE, "request");
  guint parse = support_add_site (writer, CAPTURE_EVENT_ZONE, "parse");
  guint rare = support_add_site (writer, CAPTURE_EVENT_ZONE, "rare");

  capture_writer_begin_zone (writer, 0, root, 0);
  for (int64_t i = 0; i < n_requests; i++)
    {
      capture_writer_begin_zone (writer, 0, request, 1000 * i);
      support_add_zone (writer, 0, i == 222222 ? rare : parse, 1000 * i + 10,
                        1000 * i + (i % 150000 == 7 ? 500 : 20));
      capture_writer_end_zone (writer, 0, request, 1000 * i + 600);
    }
  capture_writer_end_zone (writer, 0, root, 1000 * n_requests);
  g_assert_true (capture_writer_finish (writer, 1000 * n_requests, nullptr));

  assert_rows (trace, "SELECT name, self_ns FROM spans ORDER BY duration_ns DESC LIMIT 1", "main 160000000");
  assert_rows (trace, "SELECT start_ns FROM spans WHERE name = 'parse' AND duration_ns > 10",
               "7010\n150007010\n300007010");
  assert_rows (trace,
               "SELECT p.start_ns FROM spans c JOIN spans p ON p.id = c.parent_id WHERE c.name = 'rare'",
               "222222000");
  assert_rows (trace, "SELECT name, count (id), max (start_ns), max (end_ns) FROM spans GROUP BY name",
               "main 1 0 400000000\nparse 399999 399999010 399999020\nrare 1 222222010 222222020\n"
               "request 400000 399999000 399999600");
}

static void
test_growing_trace (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  CaptureTrace *trace = capture_writer_get_trace (writer);
  guint outer = support_add_site (writer, CAPTURE_EVENT_ZONE, "outer");
  guint inner = support_add_site (writer, CAPTURE_EVENT_ZONE, "inner");
  const char *ids = "SELECT id, parent_id FROM spans WHERE start_ns < 30";

  capture_writer_begin_zone (writer, 0, outer, 0);
  support_add_zone (writer, 0, inner, 10, 20);
  g_assert_true (capture_writer_flush (writer, 30, nullptr));

  g_autofree char *early_ids = run_query (trace, ids, true);
  g_autoptr (CaptureQuery) query = capture_query_new (trace, "SELECT id FROM spans", nullptr, nullptr);
  g_assert_true (capture_query_step (query, nullptr, nullptr));

  support_add_zone (writer, 0, inner, 40, 50);
  capture_writer_end_zone (writer, 0, outer, 60);
  g_assert_true (capture_writer_flush (writer, 70, nullptr));
  assert_owned_string (run_query (trace, ids, true), early_ids);

  /* The running query keeps its snapshot. */
  g_assert_true (capture_query_step (query, nullptr, nullptr));
  int64_t id = capture_query_get_integer (query, 0);
  g_assert_false (capture_query_step (query, nullptr, nullptr));

  g_autoptr (CaptureSpan) span = capture_query_find_span (query, id);
  g_assert_cmpstr (span->site->event->name, ==, "outer");
  g_assert_cmpint (span->flags, ==, CAPTURE_SPAN_OPEN);
  g_assert_null (capture_query_find_span (query, id + 1000));
  g_assert_null (capture_query_find_span (query, INT64_MIN));
}

static gpointer
cancel_in_thread (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
  return nullptr;
}

static void
test_cancellation (void)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = nullptr;
  g_autoptr (CaptureQuery) query = capture_query_new (capture_writer_get_trace (writer),
                                                      "WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL "
                                                      "SELECT n FROM endless) SELECT count (*) FROM endless",
                                                      nullptr, nullptr);
  GThread *thread = g_thread_new ("cancel", cancel_in_thread, cancellable);

  g_assert_false (capture_query_step (query, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_false (capture_query_step (query, nullptr, nullptr));
  g_thread_join (thread);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/sql/parents-and-self-time-span-blocks", test_relations_across_blocks);
  g_test_add_func ("/sql/pushdown-matches-a-plain-table", test_pushdown_matches_plain_table);
  g_test_add_func ("/sql/open-cut-lost-and-paused-spans-match-the-statistics", test_irregular_spans);
  g_test_add_func ("/sql/detached-zone-keeps-its-relatives", test_detached_zone);
  g_test_add_func ("/sql/zones-nest-in-their-task", test_tasks);
  g_test_add_func ("/sql/summaries-prune-and-groups-spill", test_many_spans);
  g_test_add_func ("/sql/ids-survive-growth", test_growing_trace);
  g_test_add_func ("/sql/endless-query-is-cancelled", test_cancellation);

  return g_test_run ();
}
