/* Tests what remains after a crash: unsaved recordings, and the final stacks of a terminated program. */
#include <glib/gstdio.h>
#include <utime.h>

#include "session/inspector/pv-final-stacks.h"
#include "session/source/pv-recording-file.h"

#include "sample.h"

/* Writes three finished zones to a file with no trailer. */
static void
write_recording (const char *path)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (path);
  guint site = support_add_site (writer, CAPTURE_EVENT_ZONE, "zone");

  for (int64_t time_ns = 0; time_ns < 6; time_ns += 2)
    support_add_zone (writer, 0, site, time_ns, time_ns + 1);
  g_assert_true (capture_writer_flush (writer, 6, nullptr));
}

static guint
count_unsaved (void)
{
  g_autoptr (GPtrArray) unsaved = pv_recording_file_list_unsaved ();

  return unsaved->len;
}

static void
test_listed_only_when_unlocked (void)
{
  g_autoptr (PvRecordingFile) file = pv_recording_file_new ("/usr/bin/my \xff app", nullptr);
  g_autofree char *path = g_strdup (pv_recording_file_get_path (file));
  g_autoptr (GPtrArray) unsaved = nullptr;
  g_autoptr (GError) error = nullptr;

  write_recording (path);
  g_assert_cmpuint (count_unsaved (), ==, 0);
  g_assert_null (pv_recording_file_claim (path, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_BUSY);

  g_clear_pointer (&file, pv_recording_file_free);
  unsaved = pv_recording_file_list_unsaved ();
  g_assert_cmpuint (unsaved->len, ==, 1);
  g_assert_cmpstr (((PvUnsavedRecording *) unsaved->pdata[0])->program, ==, "my \357\277\275 app");

  file = pv_recording_file_claim (((PvUnsavedRecording *) unsaved->pdata[0])->path, nullptr);
  g_assert_cmpuint (count_unsaved (), ==, 0);
  pv_recording_file_discard (file);
  g_assert_false (g_file_test (path, G_FILE_TEST_EXISTS));
}

static bool
save_recording (const char *path, const char *to_path)
{
  g_autoptr (GAsyncResult) result = nullptr;

  pv_recording_file_save_async (path, to_path, support_store_result, (gpointer) &result);
  WAIT_UNTIL (result != nullptr);

  return pv_recording_file_save_finish (result, nullptr);
}

static void
test_kept_until_saved (void)
{
  PvRecordingFile *file = pv_recording_file_new ("app", nullptr);
  g_autofree char *path = g_strdup (pv_recording_file_get_path (file));
  g_autofree char *valid_path = g_build_filename (g_get_user_cache_dir (), "kept.pvtrace", nullptr);
  g_autoptr (CaptureTrace) trace = nullptr;

  write_recording (path);
  pv_recording_file_free (file);
  g_assert_false (save_recording (path, "/no/such/directory/kept.pvtrace"));
  g_assert_false (save_recording (path, path));
  g_assert_cmpuint (count_unsaved (), ==, 1);

  g_assert_true (save_recording (path, valid_path));
  g_assert_cmpuint (count_unsaved (), ==, 0);
  trace = capture_trace_open (valid_path, nullptr, nullptr);
  g_assert_cmpuint (capture_trace_get_info (trace).n_spans, ==, 3);
  g_assert_null (pv_recording_file_claim (valid_path, nullptr));
}

static void
test_empty_directory_is_removed (void)
{
  g_autoptr (PvRecordingFile) file = pv_recording_file_new ("app", nullptr);
  g_autofree char *directory = g_path_get_dirname (pv_recording_file_get_path (file));

  g_assert_no_errno (g_utime (directory, &(struct utimbuf){ 1, 1 }));
  g_assert_true (count_unsaved () == 0 && g_file_test (directory, G_FILE_TEST_EXISTS));

  g_clear_pointer (&file, pv_recording_file_free);
  g_assert_true (count_unsaved () == 0 && !g_file_test (directory, G_FILE_TEST_EXISTS));
}

static void
test_final_stacks (void)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
  guint dead = capture_writer_add_process (writer, 1, "dead", "");
  guint alive = capture_writer_add_process (writer, 2, "alive", "");
  guint site = capture_writer_add_site (writer, CAPTURE_EVENT_ZONE, "", "f", "src/app.c", 12, "f");
  guint gone = capture_writer_add_thread (writer, dead, 11, "gone", 0);
  guint deep;
  g_autoptr (CaptureStats) stats = nullptr;
  g_autoptr (GPtrArray) stacks = nullptr;
  const PvFinalStack *stack;

  capture_writer_add_thread (writer, dead, 12, "", 0);
  deep = capture_writer_add_thread (writer, dead, 13, "deep", 0);
  capture_writer_begin_zone (writer, capture_writer_add_thread (writer, alive, 21, "on", 0), site, 0);
  capture_writer_begin_zone (writer, gone, site, 0);
  capture_writer_end_thread (writer, gone, 50);
  for (int64_t time_ns = 1; time_ns <= 100; time_ns++)
    capture_writer_begin_zone (writer, deep, site, time_ns);
  capture_writer_end_process (writer, dead, 400);

  stats = support_finish_and_query (writer, 900);
  stacks = pv_final_stacks_find (stats, nullptr);
  g_assert_cmpuint (stacks->len, ==, 2);

  stack = stacks->pdata[0];
  g_assert_cmpstr (stack->thread, ==, "dead · deep (13)");
  g_assert_cmpstr (stack->zones, ==,
                   "f › f › f › f › f › f › f › f › (84 more) › f › f › f › f › f › f › f › f");
  g_assert_cmpstr (stack->detail, ==, "for at least 300 ns · app.c:12");
  g_assert_cmpint (stack->innermost->start_ns, ==, 100);

  stack = stacks->pdata[1];
  g_assert_cmpstr (stack->thread, ==, "dead · Thread (12)");
  g_assert_cmpstr (stack->zones, ==, "in no zone");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  g_test_add_func ("/unsaved-recordings/listed-only-when-unlocked", test_listed_only_when_unlocked);
  g_test_add_func ("/unsaved-recordings/kept-until-saved", test_kept_until_saved);
  g_test_add_func ("/unsaved-recordings/old-empty-directory-is-removed-once-unlocked",
                   test_empty_directory_is_removed);
  g_test_add_func ("/final-stacks/only-threads-of-ended-processes-are-listed", test_final_stacks);

  return g_test_run ();
}
