/* Tests where bookmarks are stored, and that storing them never corrupts the trace. */
#include "support.h"
#include "trace/capture-bookmarks.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* A trace with one span of 100 ns, which began at @wall_ns. */
static CaptureWriter *
start_trace (const char *path, int64_t wall_ns)
{
  CaptureWriter *writer = support_new_writer (path);
  guint site = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "io", "read", "app.c", 1, "main");

  capture_writer_set_origin (writer, wall_ns, 0);
  support_add_zone (writer, 0, site, 0, 100);
  g_assert_true (capture_writer_flush (writer, 100, nullptr));

  return writer;
}

static char *
write_trace (const char *name, int64_t wall_ns)
{
  char *path = support_make_path (name);
  g_autoptr (CaptureWriter) writer = start_trace (path, wall_ns);

  g_assert_true (capture_writer_finish (writer, 100, nullptr));
  return path;
}

static uint64_t
add_bookmark (CaptureTrace *trace, int64_t at_ns, const char *text)
{
  CaptureBookmark bookmark = { 0, at_ns, at_ns, text };
  g_autoptr (GError) error = nullptr;

  capture_trace_put_bookmark (trace, &bookmark, &error);
  g_assert_no_error (error);
  return bookmark.id;
}

static void
assert_notes (CaptureTrace *trace, const char *expected)
{
  g_autoptr (GArray) bookmarks = capture_trace_list_bookmarks (trace);
  g_autoptr (GString) notes = g_string_new (nullptr);

  for (guint i = 0; i < bookmarks->len; i++)
    g_string_append_printf (notes, "%s%s", i > 0 ? " " : "",
                            g_array_index (bookmarks, CaptureBookmark, i).text);
  g_assert_cmpstr (notes->str, ==, expected);
}

static void
assert_intact_with_notes (const char *path, const char *expected)
{
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (CaptureStats) stats = support_query_all (trace);

  assert_no_warning (stats);
  g_assert_cmpuint (stats->n_spans, ==, 1);
  g_assert_false (capture_trace_get_info (trace).index_rebuilt);
  assert_notes (trace, expected);
}

static GBytes *
read_file (const char *path)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);

  return g_file_load_bytes (file, nullptr, nullptr, nullptr);
}

static void
test_appended_bookmarks_survive_truncation (void)
{
  g_autofree char *path = write_trace ("run.pvtrace", 1);
  g_autofree char *copy = support_make_path ("copy.pvtrace");
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (GBytes) bare = read_file (path);
  g_autoptr (GBytes) one = (add_bookmark (trace, 10, "first"), read_file (path));
  g_autoptr (GBytes) two = (add_bookmark (trace, 20, "second"), read_file (path));
  const char *bytes = g_bytes_get_data (two, nullptr);

  g_assert_cmpmem (bytes, g_bytes_get_size (bare), g_bytes_get_data (bare, nullptr), g_bytes_get_size (bare));

  for (gsize size = g_bytes_get_size (bare); size < g_bytes_get_size (two); size++)
    {
      g_assert_true (
          g_file_set_contents_full (copy, bytes, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0644, nullptr));
      assert_intact_with_notes (copy, size < g_bytes_get_size (one) ? "" : "first");
    }

  g_clear_pointer (&trace, capture_trace_unref);
  trace = support_open_trace (copy);
  add_bookmark (trace, 30, "third");
  assert_intact_with_notes (copy, "first third");
}

static void
test_failed_write_changes_nothing (void)
{
  g_autofree char *path = write_trace ("run.pvtrace", 1);
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (GBytes) before = (add_bookmark (trace, 10, "kept"), read_file (path));
  g_autoptr (GBytes) after = nullptr;
  g_autoptr (GError) error = nullptr;
  struct rlimit original_limit;

  signal (SIGXFSZ, SIG_IGN);
  getrlimit (RLIMIT_FSIZE, &original_limit);
  setrlimit (RLIMIT_FSIZE, &(struct rlimit){ g_bytes_get_size (before) + 25, original_limit.rlim_max });
  capture_trace_put_bookmark (trace, &(CaptureBookmark){ .text = "over the limit" }, &error);
  setrlimit (RLIMIT_FSIZE, &original_limit);

  g_assert_nonnull (error);
  g_assert_nonnull (strstr (error->message, "run.pvtrace"));
  after = read_file (path);
  g_assert_true (g_bytes_equal (before, after));
  assert_notes (trace, "kept");
}

static void
test_two_readers_see_each_others_changes (void)
{
  g_autofree char *path = write_trace ("run.pvtrace", 1);
  g_autoptr (CaptureTrace) left = support_open_trace (path);
  g_autoptr (CaptureTrace) right = support_open_trace (path);
  uint64_t first = add_bookmark (left, 10, "a");
  uint64_t second = add_bookmark (right, 20, "b");

  assert_notes (left, "a b");
  g_assert_true (capture_trace_put_bookmark (right, &(CaptureBookmark){ first, 10, 10, "edited" }, nullptr));
  g_assert_true (capture_trace_remove_bookmark (left, second, nullptr));
  assert_notes (left, "edited");
  assert_notes (right, "edited");
}

static void
test_read_only_trace_is_not_modified (void)
{
  g_autofree char *path = write_trace ("run.pvtrace", 1);
  g_autofree char *sidecar = g_strconcat (path, ".bookmarks", nullptr);
  g_autofree char *copy = support_make_path ("copy.pvtrace");
  g_autoptr (CaptureTrace) trace = support_open_trace (path);
  g_autoptr (GBytes) before = read_file (path);
  g_autoptr (GBytes) after = nullptr;

  g_chmod (path, 0444);
  add_bookmark (trace, 10, "beside");
  g_assert_cmpint (g_chmod (sidecar, 0444), ==, 0);
  add_bookmark (trace, 20, "at-home");

  after = read_file (path);
  g_assert_true (g_bytes_equal (before, after));
  assert_intact_with_notes (path, "beside at-home");

  g_assert_true (capture_trace_save (trace, copy, nullptr, nullptr));
  g_unlink (sidecar);
  assert_intact_with_notes (path, "at-home");
  assert_intact_with_notes (copy, "beside at-home");
}

static void
test_later_run_does_not_inherit_bookmarks (void)
{
  g_autofree char *path = write_trace ("run.pvtrace", 1);
  g_autoptr (CaptureTrace) earlier = support_open_trace (path);

  g_free (write_trace ("run.pvtrace", 2));
  add_bookmark (earlier, 10, "old");
  assert_notes (earlier, "old");
  assert_intact_with_notes (path, "");
}

static void
test_file_in_use_is_not_modified (void)
{
  g_autofree char *path = support_make_path ("run.pvtrace");
  g_autoptr (CaptureWriter) writer = start_trace (path, 1);
  g_autoptr (CaptureTrace) reader = support_open_trace (path);
  uint64_t early = add_bookmark (reader, 10, "early");

  g_assert_true (capture_writer_finish (writer, 500, nullptr));
  assert_intact_with_notes (path, "early");
  g_assert_true (capture_trace_remove_bookmark (reader, early, nullptr));
  assert_intact_with_notes (path, "");
}

static void
test_save_keeps_live_bookmarks (void)
{
  g_autofree char *path = support_make_path ("saved.pvtrace");
  g_autoptr (CaptureWriter) writer = start_trace (nullptr, 1);
  CaptureTrace *live = capture_writer_get_trace (writer);
  g_autoptr (CaptureStats) stats = support_query_all (live);
  g_autoptr (CaptureTrace) saved = nullptr;
  g_autoptr (GArray) bookmarks = nullptr;

  g_assert_true (capture_trace_put_bookmark (
      live, &(CaptureBookmark){ 0, 0, 100, "live", stats->events[0]->event }, nullptr));
  g_assert_true (capture_writer_finish (writer, 100, nullptr));
  g_assert_true (capture_trace_save (live, path, nullptr, nullptr));
  add_bookmark (live, 50, "later");
  assert_intact_with_notes (path, "live later");

  saved = support_open_trace (path);
  bookmarks = capture_trace_list_bookmarks (saved);
  g_assert_cmpstr (g_array_index (bookmarks, CaptureBookmark, 0).event->name, ==, "read");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/bookmarks/are-appended-and-survive-truncation",
                   test_appended_bookmarks_survive_truncation);
  g_test_add_func ("/bookmarks/failed-write-changes-nothing", test_failed_write_changes_nothing);
  g_test_add_func ("/bookmarks/two-readers-see-each-others-changes",
                   test_two_readers_see_each_others_changes);
  g_test_add_func ("/bookmarks/read-only-trace-is-not-modified", test_read_only_trace_is_not_modified);
  g_test_add_func ("/bookmarks/later-run-does-not-inherit-them", test_later_run_does_not_inherit_bookmarks);
  g_test_add_func ("/bookmarks/file-being-written-is-not-modified", test_file_in_use_is_not_modified);
  g_test_add_func ("/bookmarks/save-keeps-live-bookmarks", test_save_keeps_live_bookmarks);

  return g_test_run ();
}
