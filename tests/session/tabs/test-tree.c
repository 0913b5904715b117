/* Tests PvTable: the call tree and the flat statistics. */
#include "session/tabs/pv-rows-text.h"
#include "session/tabs/pv-table.h"

#include "sample.h"

#define PLAIN_TREE "<b>worker</b>(compress <i>a&b</i>) main(frame(parse) blink) Async spans(net(request))"

typedef struct
{
  PvSelection *selection;
  PvTable *table;
  CaptureStats *stats;
} TableFixture;

static void
fixture_clear (TableFixture *self)
{
  g_object_unref (self->table);
  g_object_unref (self->selection);
  g_clear_pointer (&self->stats, capture_stats_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TableFixture, fixture_clear)

static TableFixture
fixture_new (bool is_flat)
{
  PvSelection *selection = pv_selection_new ();

  return (TableFixture){ selection, pv_table_new (is_flat, selection) };
}

static void
fixture_set_stats (TableFixture *self, CaptureStats *stats, bool is_live)
{
  g_clear_pointer (&self->stats, capture_stats_unref);
  self->stats = stats;
  pv_table_set_stats (self->table, stats, is_live);
}

static TableFixture
fixture_open (bool is_flat, void (*write) (CaptureWriter *writer))
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  TableFixture self = fixture_new (is_flat);

  write (writer);
  fixture_set_stats (&self, support_query_writer (writer), false);
  return self;
}

static void
fixture_update (TableFixture *self, CaptureWriter *writer, int64_t now_ns, bool is_live)
{
  g_assert_true (capture_writer_flush (writer, now_ns, nullptr));
  fixture_set_stats (self, support_query_writer (writer), is_live);
}

static const PvRows *
wait_for_rows (TableFixture *self)
{
  WAIT_UNTIL (!pv_table_is_busy (self->table));
  return pv_table_get_rows (self->table);
}

/* Formats the rows as in "a(b+ [c])", where b is collapsed and c is selected. */
static char *
format_rows (TableFixture *self)
{
  const PvRows *rows = wait_for_rows (self);
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < rows->rows->len; i++)
    {
      const PvRow *row = pv_rows_get (rows, i);
      const PvRow *next = pv_rows_get (rows, i + 1);
      g_autofree char *name = pv_rows_format (rows, row, PV_COLUMN_NAME);

      g_string_append_printf (text, i == pv_table_get_selected (self->table) ? "[%s]" : "%s", name);
      g_string_append (text, row->is_open ? "(" : row->has_children ? "+" : "");
      for (guint depth = next != nullptr ? next->depth : 0; depth < row->depth; depth++)
        g_string_append_c (text, ')');
      g_string_append (text, next != nullptr && !row->is_open ? " " : "");
    }

  return g_string_free (text, false);
}

#define assert_rows(fixture, expected) assert_owned_string (format_rows (fixture), expected)

static guint
find_row (TableFixture *self, const char *name)
{
  const PvRows *rows = wait_for_rows (self);

  for (guint i = 0; i < rows->rows->len; i++)
    {
      g_autofree char *text = pv_rows_format (rows, pv_rows_get (rows, i), PV_COLUMN_NAME);

      if (g_str_equal (text, name))
        return i;
    }

  g_error ("No row is called %s", name);
}

static void
assert_cells (TableFixture *self, const char *name, const char *expected)
{
  const PvRows *rows = wait_for_rows (self);
  g_autoptr (GString) cells = g_string_new (nullptr);

  for (PvColumn column = PV_COLUMN_SHARE; column <= PV_COLUMN_BYTE_RATE; column++)
    {
      g_autofree char *text = pv_rows_format (rows, pv_rows_get (rows, find_row (self, name)), column);

      g_string_append_printf (cells, "%s|", text);
    }

  g_assert_cmpstr (cells->str, ==, expected);
}

static void
select_event (TableFixture *self, const char *name, guint thread)
{
  pv_selection_set (self->selection, sample_find_event (self->stats, name), thread);
  pv_table_follow_selection (self->table);
}

static void
test_shows_threads_and_async_spans (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, sample_write_plain);

  /* The client thread has no zones, and so no row. */
  assert_rows (&fixture, PLAIN_TREE);
  assert_cells (&fixture, "main", "|100 ms||||||||||||||");
  assert_cells (
      &fixture, "frame",
      "50 %|50.0 ms|41.0 ms|3|50.0 ms|10.0 ms|16.7 ms|30.0 ms|11.5 ms|10.0 ms|30.0 ms|30.0 ms|30|||");
  assert_cells (&fixture, "net", "|||||||||||||||");
  assert_cells (&fixture, "request",
                "60 %|60.0 ms|–|2|60.0 ms|30.0 ms|30.0 ms|30.0 ms|0 ns|30.0 ms|30.0 ms|30.0 ms|20|||");
  g_assert_true (wait_for_rows (&fixture)->empty_columns & PV_COLUMN_BIT (PV_COLUMN_FLOP_RATE));
}

static void
test_rates_are_over_self_time (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, sample_write_work);

  assert_cells (&fixture, "multiply",
                "40 %|40.0 ms|20.0 ms|1|40.0 ms|40.0 ms|40.0 ms|40.0 ms|–|40.0 ms|40.0 ms|40.0 ms|10|"
                "10.0 GFLOP/s|200 MB/s|");
  g_assert_cmpuint (wait_for_rows (&fixture)->empty_columns, ==,
                    PV_COLUMN_BIT (PV_COLUMN_PROCESS) | PV_COLUMN_BIT (PV_COLUMN_CPU) |
                        PV_COLUMN_BIT (PV_COLUMN_RUNNABLE) | PV_COLUMN_BIT (PV_COLUMN_BLOCKED) |
                        PV_COLUMN_BIT (PV_COLUMN_TASK_RUNNING) | PV_SAMPLE_COLUMNS);
}

static void
test_rows_keep_folds_and_selection (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_auto (TableFixture) fixture = fixture_new (false);

  sample_add_zone (writer, 0, "first", 0, 10);
  fixture_update (&fixture, writer, 10, true);
  pv_table_select (fixture.table, find_row (&fixture, "first"));
  g_assert_cmpstr (pv_selection_get_event (fixture.selection)->name, ==, "first");

  sample_add_zone (writer, 0, "second", 10, 90);
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "first"), 100);
  sample_add_zone (writer, 0, "inner", 101, 102);
  fixture_update (&fixture, writer, 110, true);
  assert_rows (&fixture, "main(second [first]+)");

  pv_table_set_open (fixture.table, find_row (&fixture, "first"), true);
  fixture_update (&fixture, writer, 500, true);
  assert_rows (&fixture, "main([first](inner) second)");
}

static void
test_rows_leave_with_their_range_and_return (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, sample_write_plain);
  CaptureStats *whole_stats = capture_stats_ref (fixture.stats);

  pv_table_select (fixture.table, find_row (&fixture, "parse"));
  fixture_set_stats (&fixture, support_query_range (capture_stats_get_trace (whole_stats), 75 * MS, 100 * MS),
                     false);
  assert_rows (&fixture, "main(blink)");

  fixture_set_stats (&fixture, whole_stats, false);
  assert_rows (&fixture,
               "<b>worker</b>(compress <i>a&b</i>) main(frame([parse]) blink) Async spans(net(request))");
}

static void
test_similar_rows_keep_order_while_live (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_auto (TableFixture) fixture = fixture_new (true);

  sample_add_zone (writer, 0, "worker 10", 0, 1000);
  sample_add_zone (writer, 0, "worker 2", 1000, 1990);
  fixture_update (&fixture, writer, 2000, true);
  assert_rows (&fixture, "worker 10 worker 2");

  sample_add_zone (writer, 0, "worker 2", 2000, 2020);
  fixture_update (&fixture, writer, 2100, true);
  assert_rows (&fixture, "worker 10 worker 2");
  fixture_update (&fixture, writer, 2100, false);
  assert_rows (&fixture, "worker 2 worker 10");

  sample_add_zone (writer, 0, "worker 10", 2100, 2600);
  fixture_update (&fixture, writer, 2600, true);
  assert_rows (&fixture, "worker 10 worker 2");
  pv_table_sort (fixture.table, PV_COLUMN_NAME, false);
  assert_rows (&fixture, "worker 2 worker 10");
}

/* main: a 0-60 { c 0-10, b 10-55 { c 10-50 } }. other: c 0-70. */
static void
write_shared_callee (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "a"), 0);
  sample_add_zone (writer, 0, "c", 0, 10);
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "b"), 10);
  sample_add_zone (writer, 0, "c", 10, 50);
  capture_writer_end_zone (writer, 0, sample_add_site (writer, "b"), 55);
  capture_writer_end_zone (writer, 0, sample_add_site (writer, "a"), 60);
  sample_add_zone (writer, capture_writer_add_thread (writer, 0, 43, "other", 0), "c", 0, 70);
  g_assert_true (capture_writer_finish (writer, 100, nullptr));
}

static void
test_selection_expands_ancestors (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, write_shared_callee);

  wait_for_rows (&fixture);
  pv_table_set_all_open (fixture.table, false);
  select_event (&fixture, "c", PV_ANY_THREAD);
  assert_rows (&fixture, "main(a+) other([c])");
  select_event (&fixture, "c", 0);
  assert_rows (&fixture, "main(a(b([c]) c)) other(c)");

  pv_selection_set (fixture.selection, nullptr, PV_ANY_THREAD);
  pv_table_follow_selection (fixture.table);
  assert_rows (&fixture, "main(a(b(c) c)) other(c)");
}

static void
test_shapes_and_hot_path (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, write_shared_callee);

  pv_table_set_shape (fixture.table, true, true);
  assert_rows (&fixture, "All threads(c+ a b+)");
  g_assert_cmpfloat (pv_rows_get (wait_for_rows (&fixture), 1)->share, ==, 120 / 200.0);
  pv_table_open_hot_path (fixture.table);
  assert_rows (&fixture, "All threads(c(b([a]) a) a b+)");
  pv_table_set_all_open (fixture.table, true);
  assert_rows (&fixture, "All threads(c(b([a]) a) a b(a))");

  pv_table_set_shape (fixture.table, true, false);
  assert_rows (&fixture, "All threads(c [a](b(c) c))");
  pv_table_set_all_open (fixture.table, false);
  assert_rows (&fixture, "All threads(c [a]+)");
  pv_table_open_hot_path (fixture.table);
  assert_rows (&fixture, "All threads(c a(b([c]) c))");
  g_assert_cmpstr (pv_selection_get_event (fixture.selection)->name, ==, "c");
}

static void
test_focus_narrows_step_by_step (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, write_shared_callee);
  g_autofree char *description = nullptr;

  pv_table_select (fixture.table, find_row (&fixture, "main"));
  g_assert_false (pv_table_focus (fixture.table, false));

  pv_table_select (fixture.table, find_row (&fixture, "b"));
  g_assert_true (pv_table_focus (fixture.table, false));
  assert_rows (&fixture, "main([b](c))");
  g_assert_cmpfloat (pv_rows_get (wait_for_rows (&fixture), 1)->share, ==, 1);

  pv_table_select (fixture.table, find_row (&fixture, "c"));
  pv_table_focus (fixture.table, false);
  assert_rows (&fixture, "main([c])");
  description = pv_table_describe_focus (fixture.table);
  g_assert_cmpstr (description, ==, "Focused on a › b › c");

  pv_table_focus (fixture.table, true);
  assert_rows (&fixture, "main([c]) other(c)");
  g_assert_cmpint (pv_rows_get (wait_for_rows (&fixture), 1)->figures->time_ns, ==, 50);

  pv_table_unfocus (fixture.table);
  assert_rows (&fixture, "main(a(b([c]) c)) other(c)");
}

static void
test_filter_keeps_ancestors (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, sample_write_plain);

  wait_for_rows (&fixture);
  pv_table_set_all_open (fixture.table, false);
  pv_table_set_filter (fixture.table, "PARS");
  assert_rows (&fixture, "main(frame(parse))");
  pv_table_set_filter (fixture.table, "net");
  assert_rows (&fixture, "Async spans(net(request))");
  pv_table_set_filter (fixture.table, "no such");
  assert_rows (&fixture, "");

  /* A match can still be expanded, and clearing the filter restores the previous expansion state. */
  pv_table_set_filter (fixture.table, "frame");
  assert_rows (&fixture, "main(frame+)");
  pv_table_set_open (fixture.table, 1, true);
  assert_rows (&fixture, "main(frame(parse))");
  pv_table_set_filter (fixture.table, "");
  assert_rows (&fixture, "<b>worker</b>(compress <i>a&b</i>) main(frame+ blink) Async spans(net(request))");
}

static void
test_statistics_sort_and_copy (void)
{
  g_auto (TableFixture) fixture = fixture_open (true, sample_write_plain);
  guint columns = PV_COLUMN_BIT (PV_COLUMN_COUNT) | PV_COLUMN_BIT (PV_COLUMN_SELF);
  g_autofree char *text = nullptr;
  g_autofree char *csv = nullptr;

  /* An async span has no self time, so it sorts last in both directions. */
  assert_rows (&fixture, "frame compress parse <i>a&b</i> blink request");
  pv_table_sort (fixture.table, PV_COLUMN_SELF, false);
  assert_rows (&fixture, "blink <i>a&b</i> parse compress frame request");

  pv_table_set_filter (fixture.table, "re");
  select_event (&fixture, "request", 0);
  assert_rows (&fixture, "compress [request]");
  text = pv_rows_to_text (wait_for_rows (&fixture), columns);
  csv = pv_rows_to_csv (wait_for_rows (&fixture), columns);
  g_assert_cmpstr (text, ==,
                   "Name         Self  Count\ncompress  30.0 ms      1\nrequest         –      2\n");
  g_assert_cmpstr (csv, ==, "name,self_ns,count\n\"compress\",30000000,1\n\"request\",,2\n");
}

static void
write_formula (CaptureWriter *writer)
{
  sample_add_zone (writer, 0, "=1+\"2\"\n", 0, 10);
  g_assert_true (capture_writer_finish (writer, 10, nullptr));
}

static void
test_copied_names_stay_text (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, write_formula);
  g_autofree char *csv = pv_rows_to_csv (wait_for_rows (&fixture), 0);

  g_assert_cmpstr (csv, ==, "depth,name\n0,\"main\"\n1,\"'=1+\"\"2\"\"\\n\"\n");
}

static void
write_deep (CaptureWriter *writer)
{
  guint site = sample_add_site (writer, "again");

  for (int i = 0; i < 10000; i++)
    capture_writer_begin_zone (writer, 0, site, i);
  sample_add_zone (writer, 0, "leaf", 10000, 20000);
  g_assert_true (capture_writer_finish (writer, 20000, nullptr));
}

static void
test_deep_tree_opens (void)
{
  g_auto (TableFixture) fixture = fixture_open (false, write_deep);

  g_assert_cmpuint (wait_for_rows (&fixture)->rows->len, ==, 40);
  pv_table_open_hot_path (fixture.table);
  g_assert_cmpuint (wait_for_rows (&fixture)->max_depth, ==, 10001);
  g_assert_cmpuint (pv_table_get_selected (fixture.table), ==, 10001);
}

static void
test_lost_time_has_a_row (void)
{
  for (guint is_flat = 0; is_flat < 2; is_flat++)
    {
      g_auto (TableFixture) fixture = fixture_open (is_flat, sample_write_anomalies);
      const PvRow *row = pv_rows_get (wait_for_rows (&fixture), find_row (&fixture, "Lost time"));

      assert_rows (&fixture,
                   is_flat ? "endless inner outer Lost time" : "main(outer(inner) endless Lost time)");
      g_assert_cmpfloat (pv_rows_get_value (wait_for_rows (&fixture), row, PV_COLUMN_TIME), ==, 10 * MS);
      g_assert_cmpfloat (pv_rows_get_value (wait_for_rows (&fixture), row, PV_COLUMN_SHARE), ==, 0.1);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/tree/shows-threads-and-async-spans", test_shows_threads_and_async_spans);
  g_test_add_func ("/tree/rates-are-over-self-time", test_rates_are_over_self_time);
  g_test_add_func ("/tree/rows-keep-folds-and-selection", test_rows_keep_folds_and_selection);
  g_test_add_func ("/tree/rows-leave-with-their-range-and-return",
                   test_rows_leave_with_their_range_and_return);
  g_test_add_func ("/tree/similar-rows-keep-order-while-live", test_similar_rows_keep_order_while_live);
  g_test_add_func ("/tree/selection-expands-ancestors", test_selection_expands_ancestors);
  g_test_add_func ("/tree/shapes-and-hot-path", test_shapes_and_hot_path);
  g_test_add_func ("/tree/focus-narrows-step-by-step", test_focus_narrows_step_by_step);
  g_test_add_func ("/tree/filter-keeps-ancestors", test_filter_keeps_ancestors);
  g_test_add_func ("/tree/statistics-sort-and-copy", test_statistics_sort_and_copy);
  g_test_add_func ("/tree/copied-names-stay-text", test_copied_names_stay_text);
  g_test_add_func ("/tree/lost-time-has-a-row", test_lost_time_has_a_row);
  g_test_add_func ("/tree/deep-tree-opens", test_deep_tree_opens);

  return g_test_run ();
}
