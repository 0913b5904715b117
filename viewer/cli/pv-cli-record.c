/* prof-trace record: attaches to processes or launches a command, and records a trace.
 *
 * It exits once the trace is closed and a launched command has ended, in either order. */
#include "config.h"

#include "report/capture-python-hint.h"
#include "report/capture-report.h"
#include "pv-cli-remote.h"
#include "pv-output-argument.h"
#include "pv-signals.h"
#include "pv-remote-agent.h"
#include "pv-time-argument.h"
#include "pv-trigger-argument.h"
#include "record/capture-discovery.h"
#include "record/capture-path-pattern.h"
#include "record/capture-recorder.h"
#include "trace/capture-info.h"
#include "base/capture-text.h"
#include "trace/capture-trace-warnings.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long descendants that received no signal are still recorded after a signalled command has exited. */
#define GRACE_PERIOD_MS 1000

/* Above this, the interrupts alone take a large part of the program's time. */
#define MAX_SAMPLE_RATE_HZ 20000U

/* The reader of a pipe may be displaying the trace live. */
#define PIPE_FLUSH_MS 50

/* This many stop requests end the recording of a command that is still running, and abort the wait for a
 * stalled reader. */
#define N_REQUESTS_TO_STOP 2
#define N_REQUESTS_TO_ABORT 3

/* After Ctrl+Z, how often and for how long to check whether the command has been suspended. */
#define SUSPEND_POLL_MS 10
#define SUSPEND_TIMEOUT_US (5 * G_TIME_SPAN_SECOND)

typedef struct
{
  CaptureRecorderOptions options;
  CaptureRecorder *recorder;
  GSubprocess *command; /* nullptr after an attach */
  guint grace_period_source;
  guint hint_source;
  guint suspend_source;
  int64_t suspend_deadline_us;
  guint reader_watch;
  bool is_recording;
  bool command_is_running;
  guint n_stop_requests;
  bool was_signalled;       /* with a termination signal */
  bool was_group_signalled; /* the latest of those went to the process group */
  bool duration_expired;    /* and so the command was sent SIGTERM */
  bool has_failed;
} Recording;

static bool
is_stdout (const char *path)
{
  struct stat file;
  struct stat out;

  return g_str_equal (path, "-") ||
         (stat (path, &file) == 0 && fstat (STDOUT_FILENO, &out) == 0 && file.st_dev == out.st_dev &&
          file.st_ino == out.st_ino && !S_ISCHR (out.st_mode));
}

static bool
is_pipe (const char *path)
{
  struct stat file;

  return (g_str_equal (path, "-") ? fstat (STDOUT_FILENO, &file) : stat (path, &file)) == 0 &&
         (S_ISFIFO (file.st_mode) || S_ISSOCK (file.st_mode));
}

static void
print_python_hint (CaptureTrace *trace)
{
  g_autoptr (CaptureStats) stats =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  const char *hint = capture_stats_get_python_hint (stats);

  if (hint != nullptr)
    pv_cli_print_diagnostic ("%s", hint);
}

static void
print_summary (CaptureTrace *trace, const CaptureRecorderOptions *options)
{
  CaptureSpanCounts counts = capture_trace_get_span_counts (trace);
  bool is_unfiltered = options->keeping.n_triggers == 0;

  pv_cli_print_warnings (trace, nullptr);
  if (is_unfiltered && !counts.has_probes && !capture_observer_options_request_any (&options->observing))
    pv_cli_print_warning (_ ("The command ran nothing that is instrumented. Add probes from capture.h, "
                             "and link with “pkg-config --libs capture”."));
  else if (is_unfiltered && counts.has_probes && counts.n_spans + counts.n_unfinished + counts.n_lost == 0 &&
           capture_lost_records_sum (&counts.lost_records) == 0 && !counts.has_other_data)
    pv_cli_print_warning (_ ("The program began no span while it was being recorded."));

  pv_cli_print_recording_summary (trace, options->path);
  if (is_unfiltered && counts.n_spans + counts.n_unfinished == 0)
    print_python_hint (trace);
}

static void
print_state_after_failure (Recording *self, const GError *error)
{
  CaptureInfo info = capture_trace_get_info (capture_recorder_get_trace (self->recorder));
  g_autofree char *duration = capture_text_format_duration ((double) info.duration_ns);

  if (info.duration_ns > 0 && g_error_matches (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE))
    pv_cli_print_diagnostic (_ ("The recording has stopped. What was written of its first %s can be opened."),
                             duration);
  if (self->command_is_running)
    pv_cli_print_diagnostic (_ ("The command continues without recording."));
}

/* With triggers there may be no write for days, so a failed write cannot be relied on to detect a closed
 * pipe. */
static gboolean
on_reader_closed (int fd, GIOCondition condition, gpointer user_data)
{
  Recording *self = user_data;

  capture_recorder_stop (self->recorder);
  self->reader_watch = 0;
  return G_SOURCE_REMOVE;
}

static void
on_recording_ended (GObject *source, GAsyncResult *result, gpointer user_data)
{
  Recording *self = user_data;
  g_autoptr (GError) error = nullptr;

  self->is_recording = false;
  g_clear_handle_id (&self->reader_watch, g_source_remove);
  if (!capture_recorder_wait_finish (self->recorder, result, &error))
    {
      self->has_failed = true;
      pv_cli_report_error (error);
      if (!pv_remote_agent_is_child ())
        print_state_after_failure (self, error);
      /* Sends EOF. The reader of an incomplete trace would otherwise block until the command exits. */
      if (g_str_equal (self->options.path, "-"))
        pv_cli_redirect_to_null (STDOUT_FILENO);
      return;
    }

  if (!pv_remote_agent_is_child ())
    print_summary (capture_recorder_get_trace (self->recorder), &self->options);

  /* Events are known only once they have run, so this cannot be checked before the recording. */
  self->has_failed |= capture_trace_has_warning (capture_recorder_get_trace (self->recorder),
                                                 CAPTURE_DIAGNOSTIC_TRIGGER_NAME_AMBIGUOUS);

  if (self->command_is_running && self->options.duration_ns > 0 &&
      capture_trace_get_duration_ns (capture_recorder_get_trace (self->recorder)) >=
          self->options.duration_ns)
    {
      pv_cli_print_diagnostic (_ ("The duration has elapsed; sending SIGTERM to the command."));
      self->duration_expired = true;
      g_subprocess_send_signal (self->command, SIGTERM);
    }
}

/* Whether some recorded processes are running, and none of them is in this process group. */
static bool
has_only_detached_processes (Recording *self)
{
  CaptureTrace *trace = capture_recorder_get_trace (self->recorder);
  g_autoptr (CaptureStats) stats = capture_trace_query_stats (trace, 0, 0, nullptr, nullptr);
  bool has_detached = false;

  for (guint i = 0; stats != nullptr && i < stats->n_processes; i++)
    if (!capture_trace_process_has_ended (trace, i))
      {
        pid_t group = getpgid ((pid_t) stats->processes[i]->pid);

        if (group == getpgrp ())
          return false;
        has_detached |= group > 0;
      }

  return has_detached;
}

/* Once the command has exited, its descendants are recorded on only if they received the signal too. */
static gboolean
stop_unless_descendants_were_signalled (gpointer user_data)
{
  Recording *self = user_data;

  if (!self->was_group_signalled || has_only_detached_processes (self))
    capture_recorder_stop (self->recorder);

  return G_SOURCE_CONTINUE;
}

static void
start_grace_period (Recording *self)
{
  if (self->grace_period_source == 0)
    self->grace_period_source = g_timeout_add (GRACE_PERIOD_MS, stop_unless_descendants_were_signalled, self);
}

static void
on_command_ended (GObject *source, GAsyncResult *result, gpointer user_data)
{
  Recording *self = user_data;

  self->command_is_running = false;
  if (self->was_signalled)
    start_grace_period (self);
}

/* Returns 0 if no command is running. */
static pid_t
get_command_pid (const Recording *self)
{
  const char *pid = self->command_is_running ? g_subprocess_get_identifier (self->command) : nullptr;

  return pid != nullptr ? (pid_t) g_ascii_strtoll (pid, nullptr, 10) : 0;
}

/* The shell must see the job stop. But a command that handles SIGTSTP may continue, and needs the collector.
 */
static gboolean
suspend_with_command (gpointer user_data)
{
  Recording *self = user_data;
  pid_t pid = get_command_pid (self);
  siginfo_t info = { 0 };

  if (pid != 0 && waitid (P_PID, (id_t) pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid)
    pv_signals_suspend_process ();
  else if (pid != 0 && g_get_monotonic_time () < self->suspend_deadline_us)
    return G_SOURCE_CONTINUE;

  self->suspend_source = 0;
  return G_SOURCE_REMOVE;
}

static void
handle_suspend_signal (Recording *self, bool has_reached_command)
{
  self->suspend_deadline_us = g_get_monotonic_time () + SUSPEND_TIMEOUT_US;
  if (!has_reached_command)
    pv_signals_suspend_process ();
  else if (self->suspend_source == 0)
    self->suspend_source = g_timeout_add (SUSPEND_POLL_MS, suspend_with_command, self);
}

static void
print_stop_hint (gpointer user_data)
{
  Recording *self = user_data;

  self->hint_source = 0;
  if (self->is_recording && self->n_stop_requests < N_REQUESTS_TO_STOP)
    pv_cli_print_diagnostic (_ ("Recording until the command exits. Press Ctrl+C again to stop now."));
}

static void
handle_termination_signal (Recording *self, int number, bool is_group_signal)
{
  /* A running command may take any number of SIGHUP, or of SIGTERM to its job, without ending the recording.
   */
  if (self->command == nullptr || number == SIGINT ||
      (!is_group_signal && (number == SIGTERM || !self->command_is_running)))
    self->n_stop_requests++;

  if (self->n_stop_requests >= N_REQUESTS_TO_ABORT && self->is_recording && !self->command_is_running &&
      is_pipe (self->options.path))
    _exit (128 + number);

  self->was_signalled = true;
  self->was_group_signalled = is_group_signal;
  if (self->command == nullptr || self->n_stop_requests >= N_REQUESTS_TO_STOP)
    {
      capture_recorder_stop (self->recorder);
      return;
    }

  if (number == SIGINT && isatty (STDERR_FILENO))
    self->hint_source = g_timeout_add_once (GRACE_PERIOD_MS, print_stop_hint, self);
  if (!self->command_is_running)
    {
      stop_unless_descendants_were_signalled (self);
      start_grace_period (self);
    }
}

static void
on_signal (int number, bool is_group_signal, gpointer user_data)
{
  Recording *self = user_data;
  pid_t pid = get_command_pid (self);
  bool has_reached_command = is_group_signal && pid != 0 && getpgid (pid) == getpgrp ();

  if (number == PV_REMOTE_AGENT_STOP_SIGNAL && pv_remote_agent_is_child ())
    capture_recorder_stop (self->recorder);
  else if (number == SIGTSTP)
    handle_suspend_signal (self, has_reached_command);
  else if (pid != 0 && !has_reached_command)
    g_subprocess_send_signal (self->command, number);

  if (pv_signal_is_termination (number))
    handle_termination_signal (self, number, is_group_signal);
}

static void
print_waiting (const char *name)
{
  pv_cli_print_diagnostic (_ ("Waiting for “%s” to start."), name);
}

static CaptureRecorder *
attach_processes (const GArray *pids, const CaptureRecorderOptions *options, GError **error)
{
  CaptureRecorder *recorder =
      capture_recorder_attach_pids ((const int *) (void *) pids->data, pids->len, options, error);
  g_autoptr (GString) list = g_string_new (nullptr);

  for (guint i = 0; i < pids->len; i++)
    g_string_append_printf (list, "%s%d", i > 0 ? ", " : "", g_array_index (pids, int, i));

  if (recorder != nullptr)
    pv_cli_print_diagnostic (
        ngettext ("Recording process %s. Ctrl+C stops the recording and leaves it running.",
                  "Recording processes %s. Ctrl+C stops the recording and leaves them running.", pids->len),
        list->str);

  return recorder;
}

static CaptureRecorder *
launch_command (GStrv argv, PvSignals *signals, const CaptureRecorderOptions *options, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDIN_INHERIT | G_SUBPROCESS_FLAGS_INHERIT_FDS);

  pv_signals_restore_in_child (signals, launcher);
  if (is_stdout (options->path))
    g_subprocess_launcher_take_stdout_fd (launcher,
                                          fcntl (STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));

  return capture_recorder_launch (launcher, (const char *const *) argv, options, error);
}

static int
get_command_status (const Recording *self)
{
  if (g_subprocess_get_if_exited (self->command))
    return g_subprocess_get_exit_status (self->command);

  int number = g_subprocess_get_term_sig (self->command);
  return self->duration_expired && number == SIGTERM ? PV_EXIT_SUCCESS : 128 + number;
}

static int
run_recording (const GArray *pids, GStrv argv, const CaptureRecorderOptions *options)
{
  Recording self = { .options = *options };
  g_autoptr (GError) error = nullptr;
  g_autoptr (PvSignals) signals = pv_signals_new (
      pids != nullptr ? PV_SIGNAL_SET_TERMINATION : PV_SIGNAL_SET_JOB, on_signal, &self, &error);
  g_autoptr (CaptureRecorder) recorder = nullptr;

  if (signals != nullptr)
    recorder = pids != nullptr ? attach_processes (pids, options, &error)
                               : launch_command (argv, signals, options, &error);
  if (recorder == nullptr)
    return pv_cli_report_error (error);

  self.recorder = recorder;
  self.is_recording = true;
  capture_recorder_wait_async (recorder, on_recording_ended, &self);

  self.command = capture_recorder_get_subprocess (recorder);
  self.command_is_running = self.command != nullptr;
  if (self.command != nullptr)
    g_subprocess_wait_async (self.command, nullptr, on_command_ended, &self);

  if (g_str_equal (options->path, "-"))
    self.reader_watch = g_unix_fd_add (STDOUT_FILENO, G_IO_ERR | G_IO_HUP, on_reader_closed, &self);

  /* ssh forwards EOF only when this process exits, so a remote failure must not wait for the command. */
  while (self.is_recording || (self.command_is_running && !(self.has_failed && pv_remote_agent_is_child ())))
    g_main_context_iteration (nullptr, true);
  g_clear_handle_id (&self.grace_period_source, g_source_remove);
  g_clear_handle_id (&self.hint_source, g_source_remove);
  g_clear_handle_id (&self.suspend_source, g_source_remove);

  int status =
      self.command != nullptr && !self.command_is_running ? get_command_status (&self) : PV_EXIT_SUCCESS;
  return status == PV_EXIT_SUCCESS && self.has_failed ? PV_EXIT_FAILURE : status;
}

/* --force concerns the local file, and the remote prof-trace may be of a release that rejects it. @argv ends
 * with @command. */
static GStrv
remove_force_option (char **argv, GStrv command)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  guint command_index = g_strv_length (argv) - g_strv_length (command);

  for (guint i = 0; argv[i] != nullptr; i++)
    if (i >= command_index || !g_str_equal (argv[i], "--force"))
      g_strv_builder_add (words, argv[i]);

  return g_strv_builder_end (words);
}

static guint
parse_sample_rate (const char *text)
{
  guint64 rate_hz;

  if (!g_ascii_string_to_unsigned (text, 10, 0, MAX_SAMPLE_RATE_HZ, &rate_hz, nullptr))
    pv_cli_exit_with_usage_error (_ ("--sample-rate must be an integer from 0 to %u, not “%s”."),
                                  MAX_SAMPLE_RATE_HZ, text);

  return (guint) rate_hz;
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *pattern = nullptr;
  GStrv targets = nullptr;
  g_autoptr (GArray) pids = nullptr;
  gboolean waits = false;
  gboolean force = false;
  GStrv triggers = nullptr;
  const char *keep = nullptr;
  const char *duration = nullptr;
  const char *functions = nullptr;
  const char *sample_rate = nullptr;
  gboolean omits_thread_states = false;
  gboolean is_statistics_only = false;
  PvRemote remote = { 0 };
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &pattern, N_ ("The trace to write, or - for standard output"),
      N_ ("FILE") },
    PV_FORCE_OPTION (&force),
    { "attach", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &targets,
      N_ ("Record a running process and its descendants; may be repeated"), N_ ("PID|NAME") },
    { "wait", 0, 0, G_OPTION_ARG_NONE, &waits, N_ ("With --attach NAME, wait for the program to start") },
    { "trigger", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &triggers,
      N_ ("Keep only the time around spans that exceed a duration; may be repeated"), N_ ("EVENT>TIME") },
    { "keep", 0, 0, G_OPTION_ARG_FILENAME, &keep,
      N_ ("Time to keep before and after each triggering span; by default 1s"), N_ ("TIME") },
    { "statistics-only", 0, 0, G_OPTION_ARG_NONE, &is_statistics_only,
      N_ ("Keep only the statistics and no timeline, in constant memory") },
    { "duration", 0, 0, G_OPTION_ARG_FILENAME, &duration,
      N_ ("Stop after this duration, such as 5s, and terminate a launched command"), N_ ("TIME") },
    { "functions", 0, 0, G_OPTION_ARG_FILENAME, &functions,
      N_ ("With -finstrument-functions, the functions to record, such as parse*,-std::*"), N_ ("PATTERNS") },
    { "sample-rate", 0, 0, G_OPTION_ARG_FILENAME, &sample_rate,
      N_ ("Stack samples for each second of CPU time; by default 1000, and 0 for none"), N_ ("HZ") },
    { "no-thread-states", 0, 0, G_OPTION_ARG_NONE, &omits_thread_states,
      N_ ("Do not record thread states and the causes of stalls") },
    { "ssh", 0, 0, G_OPTION_ARG_FILENAME, &remote.host, N_ ("Record on a remote host"), N_ ("HOST") },
    { "remote-prof-trace", 0, 0, G_OPTION_ARG_FILENAME, &remote.prof_trace,
      N_ ("Path of prof-trace on the remote host"), N_ ("PATH") },
    { nullptr },
  };
  GStrv command = pv_cli_parse_options (self, entries, argv);
  g_autoptr (GError) error = nullptr;
  g_autofree char *path = pattern != nullptr ? capture_path_pattern_expand (pattern) : nullptr;
  CaptureRecorderOptions options = { .path = pv_remote_agent_is_child () ? "-" : path,
                                     .observing = CAPTURE_DEFAULT_OBSERVER_OPTIONS };
  G_GNUC_UNUSED g_autofree const CaptureTrigger *parsed_triggers = nullptr;

  pv_output_argument_check_trace_name (options.path, force);
  pv_remote_validate_options (&remote);
  options.keeping = pv_trigger_argument_parse (triggers, keep);
  parsed_triggers = options.keeping.triggers;
  if (waits && targets == nullptr)
    pv_cli_exit_with_usage_error (_ ("--wait requires --attach NAME."));
  if ((targets == nullptr) == (command[0] == nullptr))
    pv_cli_exit_with_usage_error (_ ("Pass either --attach PID|NAME or -- COMMAND."));
  pv_time_argument_parse ("--duration", duration, &options.duration_ns);
  if (duration != nullptr && options.duration_ns == 0)
    pv_cli_exit_with_usage_error (_ ("--duration must be greater than 0."));
  if (sample_rate != nullptr)
    options.observing.sample_rate_hz = parse_sample_rate (sample_rate);
  options.observing.has_thread_states = !omits_thread_states;
  if (is_statistics_only &&
      (triggers != nullptr || (sample_rate != nullptr && options.observing.sample_rate_hz > 0)))
    pv_cli_exit_with_usage_error (
        _ ("--statistics-only cannot be combined with --trigger or --sample-rate."));
  if (is_statistics_only)
    options.observing = (CaptureObserverOptions){};
  options.is_statistics_only = is_statistics_only;
  pv_output_argument_protect_file (options.path, force, nullptr);
  if (remote.host != nullptr)
    {
      g_auto (GStrv) remote_argv = remove_force_option (argv, command);

      return pv_remote_record (&remote, remote_argv, targets == nullptr, &options, print_summary);
    }

  /* Before the signal handlers are installed: a signal during --wait ends this process, which has nothing to
   * save. */
  if (targets != nullptr &&
      (pids = capture_discovery_resolve_pids ((const char *const *) targets, waits, print_waiting, nullptr,
                                              &error)) == nullptr)
    return pv_cli_report_error (error);

  if (is_pipe (options.path))
    options.flush_ms = PIPE_FLUSH_MS;
  if (functions != nullptr)
    g_setenv ("CAPTURE_FUNCTIONS", functions, true);

  return run_recording (pids, command, &options);
}

const PvCommand pv_command_record = {
  .name = "record",
  .arguments = N_ ("-o FILE (--attach PID|NAME | -- COMMAND [ARG…])"),
  .summary = N_ ("Record a running process or a command into a trace"),
  .runs_command = true,
  .run = run_command,
};
