/* Tests PvSource with a real program: launching, attaching, following a file and saving. */
#include <libglib-testing/signal-logger.h>
#include <signal.h>

#include "session/source/pv-process-list.h"
#include "session/source/pv-source.h"

#include "sample.h"

static const char *
get_subject (void)
{
  return g_test_get_filename (G_TEST_BUILT, "subject", nullptr);
}

/* Takes ownership of @request. */
static PvSource *
start_source (PvRequest *request)
{
  g_autoptr (GAsyncResult) result = nullptr;
  g_autoptr (GError) error = nullptr;
  PvSource *source;

  pv_source_new_async (request, nullptr, support_store_result, (gpointer) &result);
  pv_request_unref (request);
  WAIT_UNTIL (result != nullptr);
  source = pv_source_new_finish (result, &error);
  g_assert_no_error (error);

  return source;
}

static void
wait_until_finished (PvSource *source)
{
  WAIT_UNTIL (!pv_session_is_live (pv_source_get_session (source)));
}

static bool
save_source (PvSource *source, const char *path)
{
  g_autoptr (GAsyncResult) result = nullptr;

  pv_source_save_async (source, path, nullptr, support_store_result, (gpointer) &result);
  WAIT_UNTIL (result != nullptr);

  return pv_source_save_finish (source, result, nullptr);
}

static bool
has_cached_files (void)
{
  g_autofree char *path = g_build_filename (g_get_user_cache_dir (), "prof-viewer", nullptr);
  g_autoptr (GDir) directory = g_dir_open (path, 0, nullptr);

  return directory != nullptr && g_dir_read_name (directory) != nullptr;
}

static void
assert_status (PvProgram *program, const char *expected)
{
  WAIT_UNTIL (!pv_program_is_running (program));
  assert_owned_string (pv_program_describe_status (program), expected);
}

static void
test_launch_records_and_saves (void)
{
  g_autofree char *command = g_strdup_printf ("'%s' once 3", get_subject ());
  g_autofree char *path = g_build_filename (g_get_user_cache_dir (), "saved.pvtrace", nullptr);
  g_autoptr (PvSource) source =
      start_source (pv_request_parse_launch (command, "/", "GREETING='a b=c'", nullptr));
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();
  g_autoptr (PvSource) reopened = nullptr;
  g_autoptr (PvRequest) repeat = nullptr;
  PvProgram *program = pv_source_get_program (source);
  const char *output;

  wait_until_finished (source);
  assert_status (program, "Exited with status 3");
  output = pv_output_get_text (pv_program_get_output (program));
  g_assert_nonnull (strstr (output, "folder=/\nGREETING=a b=c\n"));
  g_assert_true (g_str_has_prefix (output, "<b>on stderr</b>\n"));

  repeat = pv_source_create_repeat_request (source);
  g_assert_cmpstr (repeat->directory, ==, "/");

  gt_signal_logger_connect (logger, source, "changed");
  g_assert_false (save_source (source, "/no/such/directory/saved.pvtrace"));
  g_assert_true (pv_source_is_unsaved (source) && has_cached_files ());
  gt_signal_logger_assert_no_emissions (logger);

  g_assert_true (save_source (source, path));
  gt_signal_logger_assert_emission_pop (logger, source, "changed", nullptr);
  g_assert_false (pv_source_is_unsaved (source) || has_cached_files ());

  reopened = start_source (pv_request_new_open (path));
  WAIT_UNTIL (pv_session_get_stats (pv_source_get_session (reopened)) != nullptr);
  g_assert_cmpuint (pv_session_get_stats (pv_source_get_session (reopened))->n_spans, ==, 9);
  g_assert_false (pv_source_is_unsaved (reopened));
}

static bool
is_listed (PvProcessList *list, int pid)
{
  GListModel *model = pv_process_list_get_model (list);

  for (guint i = 0; i < g_list_model_get_n_items (model); i++)
    {
      g_autoptr (PvProcess) process = g_list_model_get_item (model, i);

      if (pv_process_get_info (process)->pid == pid)
        return true;
    }

  return false;
}

static void
test_stopped_program_can_be_reattached (void)
{
  g_autoptr (PvProcessList) list = pv_process_list_new ();
  g_autoptr (PvSource) first =
      start_source (pv_request_new_launch ((const char *[]){ get_subject (), "serve", nullptr }));
  g_autoptr (PvSource) second = nullptr;
  PvProgram *program = pv_source_get_program (first);
  int pid = pv_program_get_pid (program);

  WAIT_UNTIL (pv_source_is_unsaved (first));
  pv_source_stop (first);
  wait_until_finished (first);
  g_assert_cmpint (pv_source_get_state (first), ==, PV_SOURCE_STATE_STOPPED);

  pv_process_list_set_polling (list, true);
  WAIT_UNTIL (is_listed (list, pid));

  second = start_source (pv_source_create_repeat_request (first));
  pv_source_adopt_program (second, first);
  pv_source_close (first);
  g_assert_true (pv_source_get_program (second) == program);
  WAIT_UNTIL (pv_source_is_unsaved (second));

  kill (pid, SIGKILL);
  wait_until_finished (second);
  g_assert_cmpint (pv_source_get_state (second), ==, PV_SOURCE_STATE_ENDED);
  assert_status (program, "Killed by signal 9 (Killed)");
  WAIT_UNTIL (!is_listed (list, pid));

  pv_source_close (second);
  g_assert_false (has_cached_files ());
}

static void
test_process_list_filters_uninstrumented_programs (void)
{
  g_autoptr (PvProcessList) list = pv_process_list_new ();
  g_autofree char *word = g_uuid_string_random ();
  g_autoptr (GPtrArray) shells = g_ptr_array_new_with_free_func (g_object_unref);
  GListModel *model = pv_process_list_get_model (list);

  for (int i = 0; i < 7; i++)
    g_ptr_array_add (shells, g_subprocess_new (G_SUBPROCESS_FLAGS_STDIN_PIPE, nullptr, "sh", "-c",
                                               "read line", word, nullptr));

  pv_process_list_set_filter (list, word);
  pv_process_list_set_polling (list, true);
  WAIT_UNTIL (pv_process_list_count_omitted (list) == 2);
  g_assert_cmpuint (g_list_model_get_n_items (model), ==, 5);

  g_autoptr (PvProcess) checked = g_list_model_get_item (model, 3);
  g_assert_false (pv_process_get_info (checked)->is_instrumented);
  pv_process_set_checked (checked, true);
  pv_process_list_set_filter (list, "no program has this in its command line");
  g_assert_cmpuint (g_list_model_get_n_items (model), ==, 1);
  g_assert_true (is_listed (list, pv_process_get_info (checked)->pid));

  for (guint i = 0; i < shells->len; i++)
    g_subprocess_communicate_utf8 (shells->pdata[i], "", nullptr, nullptr, nullptr, nullptr);
  WAIT_UNTIL (g_list_model_get_n_items (model) == 0);
}

static void
test_output_is_bounded_and_valid (void)
{
  const char *argv[] = { "sh", "-c", "seq 200000; printf 'a\\r\\nb\\377\\0c\\rlast\\n'", nullptr };
  g_autoptr (PvSource) source = start_source (pv_request_new_launch (argv));
  const char *output;

  wait_until_finished (source);
  assert_status (pv_source_get_program (source), "Exited with status 0");
  output = pv_output_get_text (pv_program_get_output (pv_source_get_program (source)));

  g_assert_cmpuint (strlen (output), <=, PV_OUTPUT_MAX_BYTES);
  g_assert_true (g_str_has_prefix (output, "198004\n")); /* 2,000 lines from the end */
  g_assert_true (g_str_has_suffix (output, "\n200000\na\nb\xef\xbf\xbd"
                                           "c\nlast\n"));

  /* It has thread states, although no spans. */
  g_assert_true (pv_source_is_unsaved (source));
  pv_source_close (source);
}

static void
test_invalid_launch_reports_the_cause (void)
{
  static const char *const cases[][4] = {
    { " ", "", "", "Type the command to launch." },
    { "app 'a", "", "", "The command has an unmatched quote." },
    { "app", "/no/such/directory", "", "The folder “/no/such/directory” does not exist." },
    { "app", "", "A=\"", "The environment has an unmatched quote." },
    { "app", "", "A=1 B", "“B” in the environment is not of the form NAME=VALUE." },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = nullptr;

      g_assert_null (pv_request_parse_launch (cases[i][0], cases[i][1], cases[i][2], &error));
      g_assert_cmpstr (error->message, ==, cases[i][3]);
    }
}

static void
test_growing_file_is_followed (void)
{
  g_autofree char *path = g_build_filename (g_get_home_dir (), "own.pvtrace", nullptr);
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE);
  g_autoptr (GSubprocess) program = nullptr;
  g_autoptr (PvSource) source = nullptr;
  g_autoptr (CaptureTrace) reopened_trace = nullptr;
  g_autoptr (CaptureStats) stats = nullptr;
  PvSession *session;
  uint64_t n_spans;
  char ready;

  g_assert_cmpint (g_mkdir_with_parents (g_get_home_dir (), 0700), ==, 0);
  g_subprocess_launcher_setenv (launcher, "CAPTURE_OUTPUT", path, true);
  program = g_subprocess_launcher_spawn (launcher, nullptr, get_subject (), "serve", nullptr);
  g_assert_cmpint (g_input_stream_read (g_subprocess_get_stdout_pipe (program), &ready, 1, nullptr, nullptr),
                   ==, 1);

  source = start_source (pv_request_new_open (path));
  session = pv_source_get_session (source);
  g_assert_cmpint (pv_source_get_state (source), ==, PV_SOURCE_STATE_RECORDING);
  WAIT_UNTIL (pv_session_get_stats (session) != nullptr && pv_session_get_stats (session)->n_spans > 0);
  n_spans = pv_session_get_stats (session)->n_spans;
  WAIT_UNTIL (pv_session_get_stats (session)->n_spans > n_spans);
  g_assert_false (pv_source_is_unsaved (source));

  g_subprocess_force_exit (program);
  wait_until_finished (source);
  g_assert_cmpint (pv_source_get_state (source), ==, PV_SOURCE_STATE_ENDED);
  g_assert_false (has_cached_files ());

  reopened_trace = capture_trace_open (path, nullptr, nullptr);
  stats = support_query_all (reopened_trace);
  g_assert_cmpuint (pv_session_get_stats (session)->n_spans, ==, stats->n_spans);
  pv_source_close (source);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/source/launch-records-and-saves", test_launch_records_and_saves);
  g_test_add_func ("/source/stopped-program-can-be-reattached", test_stopped_program_can_be_reattached);
  g_test_add_func ("/source/growing-file-is-followed", test_growing_file_is_followed);
  g_test_add_func ("/source/process-list-filters-uninstrumented-programs",
                   test_process_list_filters_uninstrumented_programs);
  g_test_add_func ("/source/output-is-bounded-and-valid", test_output_is_bounded_and_valid);
  g_test_add_func ("/source/invalid-launch-reports-the-cause", test_invalid_launch_reports_the_cause);

  return g_test_run ();
}
