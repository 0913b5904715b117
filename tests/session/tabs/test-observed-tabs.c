/* Tests sampled functions in the tables and the flame graph, and the ranking of locks. See
 * sample_write_observed(). */
#include "observed.h"
#include "sample.h"
#include "session/tabs/pv-flame.h"
#include "session/tabs/pv-lock-table.h"
#include "session/tabs/pv-table.h"

static PvTable *
create_table (PvSession *session, bool is_flat)
{
  PvTable *table = pv_table_new (is_flat, pv_session_get_selection (session));

  pv_table_set_stats (table, pv_session_get_stats (session), false);
  pv_table_set_with_samples (table, true);
  return table;
}

static const PvRows *
wait_for_rows (PvTable *table)
{
  WAIT_UNTIL (!pv_table_is_busy (table));
  return pv_table_get_rows (table);
}

/* Returns the position of the first row of an event with this @name, or PV_NO_ROW. */
static guint
find_row (PvTable *table, const char *name)
{
  const PvRows *rows = wait_for_rows (table);

  for (guint i = 0; i < rows->rows->len; i++)
    if (pv_rows_get (rows, i)->event != nullptr && g_str_equal (pv_rows_get (rows, i)->event->name, name))
      return i;

  return PV_NO_ROW;
}

static void
assert_cell (PvTable *table, guint position, PvColumn column, const char *expected)
{
  const PvRows *rows = wait_for_rows (table);

  g_assert_cmpuint (position, <, rows->rows->len);
  g_autofree char *text = pv_rows_format (rows, pv_rows_get (rows, position), column);
  g_assert_cmpstr (text, ==, expected);
}

static void
test_tree_marks_estimates (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvTable) table = create_table (session, false);
  guint function = find_row (table, "inflate");

  assert_cell (table, find_row (table, "request"), PV_COLUMN_TIME, "80.0 ms");
  assert_cell (table, find_row (table, "request"), PV_COLUMN_SAMPLES, "30");
  assert_cell (table, function, PV_COLUMN_TIME, "~15.0 ms");
  assert_cell (table, function, PV_COLUMN_SAMPLES, "15");
  assert_cell (table, function, PV_COLUMN_COUNT, "");
  assert_cell (table, function, PV_COLUMN_MAX, "");

  /* Bottom-up, the zone above a function has that function's estimate. */
  pv_table_set_shape (table, true, true);
  function = find_row (table, "handle");
  pv_table_set_open (table, function, true);
  assert_cell (table, function + 1, PV_COLUMN_NAME, "request");
  assert_cell (table, function + 1, PV_COLUMN_SELF, "~5.00 ms");

  pv_table_set_with_samples (table, false);
  g_assert_cmpuint (find_row (table, "inflate"), ==, PV_NO_ROW);
  g_assert_cmpuint (wait_for_rows (table)->empty_columns & PV_SAMPLE_COLUMNS, ==, PV_SAMPLE_COLUMNS);
}

static void
test_filter_and_focus_apply_to_functions (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvTable) table = create_table (session, false);

  pv_table_set_filter (table, "libz");
  g_assert_cmpuint (find_row (table, "inflate"), ==, 3);
  g_assert_cmpuint (wait_for_rows (table)->rows->len, ==, 4);

  pv_table_select (table, 3);
  g_assert_true (pv_table_focus (table, false));
  assert_cell (table, find_row (table, "inflate"), PV_COLUMN_SHARE, "100 %");
}

static void
write_two_threads (CaptureWriter *writer)
{
  guint idle = capture_writer_add_observed_thread (writer, 0, 43, "idle", 0);
  guint worker = capture_writer_add_observed_thread (writer, 0, 44, "worker", 0);

  support_add_samples (writer, idle, 0, 2, "start poll");
  support_add_samples (writer, worker, 0, 6, "start work hash");
  support_add_samples (writer, worker, 6 * MS, 2, "start work");
  g_assert_true (capture_writer_finish (writer, 10 * MS, nullptr));
}

static void
test_trace_without_spans_lists_functions (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_two_threads);
  g_autoptr (PvTable) tree = create_table (session, false);
  g_autoptr (PvTable) statistics = create_table (session, true);

  assert_cell (tree, 0, PV_COLUMN_NAME, "worker");
  pv_table_open_hot_path (tree);
  wait_for_rows (tree);
  assert_cell (tree, pv_table_get_selected (tree), PV_COLUMN_NAME, "hash");
  assert_cell (tree, pv_table_get_selected (tree), PV_COLUMN_SHARE, "75 %");

  assert_cell (statistics, 0, PV_COLUMN_NAME, "hash");
  assert_cell (statistics, 0, PV_COLUMN_SHARE, "60 %");
  assert_cell (statistics, find_row (statistics, "work"), PV_COLUMN_TIME, "~8.00 ms");
  assert_cell (statistics, find_row (statistics, "work"), PV_COLUMN_SELF_SAMPLES, "2");
  g_assert_cmpuint (wait_for_rows (statistics)->empty_columns & PV_SPAN_COLUMNS, ==, PV_SPAN_COLUMNS);
}

static void
test_flame_describes_estimates (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_two_threads);
  g_autoptr (CaptureTree) tree =
      capture_tree_new (pv_session_get_stats (session),
                        &(CaptureTreeShape){ .merge_threads = true, .with_samples = true }, nullptr);
  g_autoptr (PvFlame) flame = pv_flame_new (tree, nullptr);
  g_autofree char *text = pv_flame_describe_frame (flame, pv_flame_find_at (flame, 2, 5 * MS));

  g_assert_cmpstr (text, ==,
                   "app\n80 % · time ~8.00 ms · self ~2.00 ms\nEstimated from samples: 8 in total, 2 self");
}

static void
test_lock_leads_to_longest_wait (void)
{
  static const char *const expected[PV_N_LOCK_COLUMNS] = {
    "journal_lock · mutex", "40.0 ms", "1", "40.0 ms", "journal (tid 44)", "handle (handle.c:31)",
  };
  g_autoptr (PvSession) session = sample_open_session (sample_write_observed);
  g_autoptr (PvLockTable) table = pv_lock_table_new (session);
  PvSelection *selection = pv_session_get_selection (session);

  g_assert_true (pv_lock_table_has_waits (table));
  pv_lock_table_update (table);
  WAIT_UNTIL (pv_lock_table_get_row_count (table) == 1);
  for (PvLockColumn column = 0; column < PV_N_LOCK_COLUMNS; column++)
    {
      g_autofree char *text = pv_lock_table_format (table, 0, column);

      g_assert_cmpstr (text, ==, expected[column]);
    }

  pv_lock_table_reveal_longest_wait (table, 0);
  WAIT_UNTIL (pv_selection_get_span (selection) != nullptr);
  g_assert_cmpint (pv_selection_get_event (selection)->kind, ==, CAPTURE_EVENT_STALL);
  g_assert_cmpint (pv_selection_get_span (selection)->start_ns, ==, 30 * MS);

  pv_selection_set_range (selection, 75 * MS, 90 * MS);
  WAIT_UNTIL (pv_session_get_scoped_stats (session) != pv_session_get_stats (session));
  pv_lock_table_update (table);
  WAIT_UNTIL (pv_lock_table_get_row_count (table) == 0);
}

static void
test_other_stalls_are_not_lock_waits (void)
{
  g_autoptr (PvSession) session = sample_open_session (sample_write_stock_program);
  g_autoptr (PvLockTable) table = pv_lock_table_new (session);

  g_assert_false (pv_lock_table_has_waits (table));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/observed-tabs/tree-marks-estimates", test_tree_marks_estimates);
  g_test_add_func ("/observed-tabs/filter-and-focus-apply-to-functions",
                   test_filter_and_focus_apply_to_functions);
  g_test_add_func ("/observed-tabs/trace-without-spans-lists-functions",
                   test_trace_without_spans_lists_functions);
  g_test_add_func ("/observed-tabs/flame-describes-estimates", test_flame_describes_estimates);
  g_test_add_func ("/observed-tabs/lock-leads-to-longest-wait", test_lock_leads_to_longest_wait);
  g_test_add_func ("/observed-tabs/other-stalls-are-not-lock-waits", test_other_stalls_are_not_lock_waits);

  return g_test_run ();
}
