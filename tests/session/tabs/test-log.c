/* Tests PvLog, the model of the Log tab. */
#include "session/tabs/pv-log.h"
#include "sample.h"

#define N_LINES 100000

/* Line N is "Line N", at N / 2 ms: on the thread "main" and the channel "even", or else on "odd" in another
 * process. */
static void
add_lines (CaptureWriter *writer, guint from, guint to)
{
  guint sites[] = { sample_add_site_of_kind (writer, CAPTURE_EVENT_LOG, "even"),
                    sample_add_site_of_kind (writer, CAPTURE_EVENT_LOG, "odd") };

  if (from == 0)
    capture_writer_add_thread (writer, capture_writer_add_process (writer, 43, "other", ""), 43, "other", 0);

  for (guint i = from; i < to; i++)
    {
      g_autofree char *text = g_strdup_printf ("Line %u", i);

      capture_writer_add_log (writer, i % 2, sites[i % 2], i / 2 * MS, text);
    }
}

static void
write_many (CaptureWriter *writer)
{
  add_lines (writer, 0, N_LINES);
  g_assert_true (capture_writer_finish (writer, N_LINES * MS, nullptr));
}

static PvLog *
open_log (PvSession *session)
{
  PvLog *log = pv_log_new (session);

  pv_log_set_active (log, true);
  return log;
}

static guint
wait_for_row_count (PvLog *log)
{
  WAIT_UNTIL (pv_log_is_complete (log));

  return g_list_model_get_n_items (G_LIST_MODEL (log));
}

static PvLogItem *
read_row (PvLog *log, guint position)
{
  PvLogItem *item = g_list_model_get_item (G_LIST_MODEL (log), position);

  WAIT_UNTIL (pv_log_item_get_entry (item) != nullptr);
  return item;
}

static void
assert_row (PvLog *log, guint position, guint line)
{
  g_autoptr (PvLogItem) item = read_row (log, position);
  g_autofree char *text = g_strdup_printf ("Line %u", line);

  g_assert_cmpstr (pv_log_item_get_entry (item)->text, ==, text);
}

static void
test_every_row_has_its_entry (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_many);
  g_autoptr (PvLog) log = open_log (session);

  g_assert_cmpuint (wait_for_row_count (log), ==, N_LINES);
  for (guint i = 0; i < N_LINES; i += i < 600 || i > N_LINES - 5000 ? 1 : 997)
    assert_row (log, i, i);
  g_assert_null (g_list_model_get_item (G_LIST_MODEL (log), N_LINES));
}

static void
test_filters_and_scope_apply (void)
{
  g_autoptr (PvSession) session = sample_open_session (write_many);
  g_autoptr (PvLog) log = open_log (session);
  g_autoptr (PvLogItem) held = nullptr;

  wait_for_row_count (log);
  held = read_row (log, 3);
  pv_log_set_filter (log, CAPTURE_LOG_LINE, "odd", PV_ANY_THREAD, nullptr);
  g_assert_cmpuint (wait_for_row_count (log), ==, N_LINES / 2);
  WAIT_UNTIL (g_str_equal (pv_log_item_get_entry (held)->text, "Line 7"));

  pv_log_set_filter (log, CAPTURE_LOG_ALL, nullptr, 0, "LINE 777");
  g_assert_cmpuint (wait_for_row_count (log), ==, 5 + 50);
  assert_row (log, 0, 7770);
  assert_row (log, 54, 77798);

  pv_log_set_filter (log, CAPTURE_LOG_MARK, nullptr, PV_ANY_THREAD, nullptr);
  g_assert_cmpuint (wait_for_row_count (log), ==, 0);

  pv_log_set_filter (log, CAPTURE_LOG_ALL, nullptr, PV_ANY_THREAD, "");
  pv_selection_set_range (pv_session_get_selection (session), 1000 * MS, 1010 * MS);
  WAIT_UNTIL (wait_for_row_count (log) == 20);
  assert_row (log, 0, 2002);
  assert_row (log, 19, 2021);
}

static void
on_located (PvLog *log, guint position, gboolean is_exact, gint64 *result)
{
  *result = is_exact ? position : -(gint64) position;
}

/* Returns the row of @span, negated if it is only the nearest row. */
static gint64
locate_row (PvLog *log, const CaptureSpan *span)
{
  gint64 result = G_MAXINT64;
  gulong handler = g_signal_connect (log, "located", G_CALLBACK (on_located), &result);

  pv_log_locate (log, span);
  WAIT_UNTIL (result != G_MAXINT64);
  g_signal_handler_disconnect (log, handler);

  return result;
}

static void
test_rows_and_spans_map_to_each_other (void)
{
  static const guint rows[] = { 1, 255, 256, 257, 54321, N_LINES - 1 };
  g_autoptr (PvSession) session = sample_open_session (write_many);
  g_autoptr (PvLog) log = open_log (session);
  PvSelection *selection = pv_session_get_selection (session);

  wait_for_row_count (log);
  pv_viewport_fit (pv_session_get_viewport (session), 0, MS);

  for (guint i = 0; i < G_N_ELEMENTS (rows); i++)
    {
      g_autoptr (PvLogItem) item = read_row (log, rows[i]);
      CaptureSpan later;

      pv_log_reveal (log, pv_log_item_get_entry (item));
      later = *pv_selection_get_span (selection);
      g_assert_cmpint (later.start_ns, ==, rows[i] / 2 * MS);
      g_assert_cmpfloat_with_epsilon (
          pv_range_time_to_fraction (pv_viewport_get_range (pv_session_get_viewport (session)),
                                     later.start_ns),
          0.5, 0.51);
      g_assert_cmpint (locate_row (log, &later), ==, rows[i]);

      later.start_ns++;
      g_assert_cmpint (-locate_row (log, &later), ==, MIN (rows[i] / 2 * 2 + 2, N_LINES - 1));
    }
}

static void
test_live_log_grows_and_inserts_warnings (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = pv_session_new (capture_writer_get_trace (writer), true);
  g_autoptr (PvLog) log = open_log (session);
  g_autoptr (PvLogItem) warning = nullptr;
  guint stray = sample_add_site (writer, "stray");

  add_lines (writer, 0, 300);
  capture_writer_flush (writer, 149 * MS, nullptr);
  WAIT_UNTIL (wait_for_row_count (log) == 300);
  assert_row (log, 299, 299);

  add_lines (writer, 300, 600);
  capture_writer_flush (writer, 299 * MS, nullptr);
  WAIT_UNTIL (wait_for_row_count (log) == 600);
  assert_row (log, 300, 300);
  assert_row (log, 599, 599);

  /* The warning is on a thread that is read late, so it sorts among lines that are already indexed. */
  capture_writer_end_zone (writer, capture_writer_add_thread (writer, 0, 44, "late", 0), stray, 10 * MS);
  capture_writer_flush (writer, 300 * MS, nullptr);
  WAIT_UNTIL (wait_for_row_count (log) == 601);
  warning = read_row (log, 22);
  g_assert_cmpint (pv_log_item_get_entry (warning)->kind, ==, CAPTURE_LOG_WARNING);
  assert_row (log, 600, 599);

  capture_writer_end_zone (writer, 2, stray, 300 * MS);
  capture_writer_flush (writer, 301 * MS, nullptr);
  WAIT_UNTIL (pv_log_item_get_entry (warning)->count == 2);
  g_assert_true (g_str_has_suffix (pv_log_item_get_entry (warning)->text, "(2 times)"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/log/every-row-has-its-entry", test_every_row_has_its_entry);
  g_test_add_func ("/log/filters-and-scope-apply", test_filters_and_scope_apply);
  g_test_add_func ("/log/rows-and-spans-map-to-each-other", test_rows_and_spans_map_to_each_other);
  g_test_add_func ("/log/live-log-grows-and-inserts-warnings", test_live_log_grows_and_inserts_warnings);

  return g_test_run ();
}
