/* Tests the statistics table when it is grouped by an attribute, and the list of keys, on a growing trace. */
#include "session/tabs/pv-attribute-keys.h"
#include "session/tabs/pv-table.h"

#include "sample.h"

static void
add_request (CaptureWriter *writer, int64_t start_ns, int64_t duration_ns, const char *args)
{
  guint site = sample_add_site (writer, "request");

  capture_writer_begin_zone (writer, 0, site, start_ns);
  capture_writer_annotate_zone (writer, 0, &(CaptureAnnotation){ args, strlen (args) });
  capture_writer_end_zone (writer, 0, site, start_ns + duration_ns);
  g_assert_true (capture_writer_flush (writer, start_ns + duration_ns, nullptr));
}

static void
update_stats (PvTable *table, CaptureWriter *writer)
{
  g_autoptr (CaptureStats) stats = support_query_writer (writer);

  pv_table_set_stats (table, stats, true);
}

/* @expected has each row's name and count. */
static bool
has_rows (PvTable *table, const char *expected)
{
  const PvRows *rows = pv_table_get_rows (table);
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; rows != nullptr && i < rows->rows->len; i++)
    {
      g_autofree char *name = pv_rows_format (rows, pv_rows_get (rows, i), PV_COLUMN_NAME);

      g_string_append_printf (text, "%s×%.0f ", name,
                              pv_rows_get_value (rows, pv_rows_get (rows, i), PV_COLUMN_COUNT));
    }

  return g_str_equal (g_strchomp (text->str), expected);
}

static void
store_start (int64_t *start_ns, const CaptureSpan *span)
{
  *start_ns = span->start_ns;
}

static void
test_growing_table (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSelection) selection = pv_selection_new ();
  g_autoptr (PvTable) table = pv_table_new (true, selection);
  int64_t slowest_start_ns = -1;

  g_signal_connect_swapped (table, "span-found", G_CALLBACK (store_start), &slowest_start_ns);
  sample_add_zone (writer, 0, "idle", 0, 900);
  add_request (writer, 1000, 50, "{\"user\":1}");
  add_request (writer, 2000, 10, "{}");
  pv_table_set_group_key (table, "user");
  update_stats (table, writer);

  /* These arrive while the table is busy. */
  add_request (writer, 3000, 20, "{\"user\":\"1\"}");
  update_stats (table, writer);
  add_request (writer, 4000, 25, "{\"user\":\"1\"}");
  update_stats (table, writer);
  WAIT_UNTIL (has_rows (table, "request×4 1×1 \"1\"×2 (not set)×1 idle×1"));

  pv_table_sort (table, PV_COLUMN_COUNT, true);
  WAIT_UNTIL (has_rows (table, "request×4 \"1\"×2 1×1 (not set)×1 idle×1"));
  pv_table_activate (table, 1);
  WAIT_UNTIL (slowest_start_ns >= 0);
  g_assert_cmpint (slowest_start_ns, ==, 4000);

  pv_table_activate (table, 0);
  WAIT_UNTIL (has_rows (table, "request×4 idle×1"));
}

static void
test_growing_keys (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (PvSession) session = pv_session_new (capture_writer_get_trace (writer), true);
  g_autoptr (PvAttributeKeys) keys = pv_attribute_keys_new (session);

  g_signal_connect_object (session, "notify::stats", G_CALLBACK (pv_attribute_keys_update), keys,
                           G_CONNECT_SWAPPED);
  add_request (writer, 1000, 50, "{\"user\":1}");
  WAIT_UNTIL (pv_attribute_keys_get (keys, 0) != nullptr);
  add_request (writer, 2000, 50, "{\"size\":1,\"user\":2}");
  WAIT_UNTIL (pv_attribute_keys_get (keys, 1) != nullptr);

  g_assert_cmpstr (pv_attribute_keys_get (keys, 0), ==, "user");
  g_assert_cmpstr (pv_attribute_keys_get (keys, 1), ==, "size");
  g_assert_null (pv_attribute_keys_get (keys, 2));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/attribute-groups/table-follows-a-growing-trace", test_growing_table);
  g_test_add_func ("/attribute-groups/new-keys-are-appended", test_growing_keys);

  return g_test_run ();
}
