#include "config.h"

#include "pv-cli-remote.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <unistd.h>

#include "record/capture-process-list-json.h"
#include "pv-signals.h"
#include "pv-remote-agent.h"
#include "remote/capture-receiver.h"

/* The first two stop requests are forwarded to the remote recorder, which handles them as a local one would.
 */
#define N_SIGNALS_TO_DISCONNECT 3

typedef struct RemoteJob
{
  CaptureSshOptions options;
  CaptureSsh *ssh; /* of a recording */
  GCancellable *cancellable;
  guint n_signals;
  guint reader_watch;

  char **argv;
  bool launches_command;
  const CaptureRecorderOptions *recording;
  PvSummaryFunc print_summary;
  bool lists_all;
  GPtrArray *processes;
  int (*run) (struct RemoteJob *self); /* returns the exit status */
  int status;
} RemoteJob;

static bool
is_in_foreground (void)
{
  int fd = open ("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool result = fd >= 0 && tcgetpgrp (fd) == getpgrp ();

  if (fd >= 0)
    close (fd);

  return result;
}

static CaptureSshOptions
get_options (const PvRemote *self)
{
  return (CaptureSshOptions){ self->host, self->prof_trace, .may_use_terminal = is_in_foreground () };
}

void
pv_remote_validate_options (PvRemote *self)
{
  CaptureSshOptions options = get_options (self);
  g_autoptr (GError) error = nullptr;

  if (pv_remote_agent_is_child ())
    *self = (PvRemote){ nullptr };

  if (self->host == nullptr && self->prof_trace != nullptr)
    pv_cli_exit_with_usage_error (_ ("--remote-prof-trace requires --ssh."));
  if (self->host != nullptr && !capture_ssh_validate_options (&options, &error))
    pv_cli_exit_with_usage_error ("%s", error->message);
}

static void
on_signal (int number, bool is_group_signal, gpointer user_data)
{
  RemoteJob *self = user_data;
  CaptureSsh *ssh = g_atomic_pointer_get (&self->ssh);
  bool is_connected = ssh != nullptr && capture_ssh_is_connected (ssh);
  char command = pv_remote_agent_get_signal_command (number);

  /* Any other signal is meant for the launched command, which may handle it any number of times. */
  bool is_stop_request = number == SIGINT || number == SIGTERM || !self->launches_command || !is_connected;

  /* After the disconnect, only a write to a stalled reader can still block. */
  if (is_stop_request && ++self->n_signals > N_SIGNALS_TO_DISCONNECT)
    _exit (128 + number);

  if (is_connected && self->n_signals < N_SIGNALS_TO_DISCONNECT)
    {
      if (command != 0)
        capture_ssh_send_command (ssh, command);
      return;
    }

  g_cancellable_cancel (self->cancellable);
  if (ssh != nullptr)
    capture_ssh_disconnect (ssh);
}

/* With triggers there may be no write for days, so a failed write cannot be relied on to detect a closed
 * pipe. */
static gboolean
on_reader_closed (int fd, GIOCondition condition, gpointer user_data)
{
  RemoteJob *self = user_data;
  CaptureSsh *ssh = g_atomic_pointer_get (&self->ssh);

  if (ssh != nullptr)
    capture_ssh_send_command (ssh, CAPTURE_REMOTE_STOP);
  else
    g_cancellable_cancel (self->cancellable);

  self->reader_watch = 0;
  return G_SOURCE_REMOVE;
}

static int
report_error (RemoteJob *self, const GError *error)
{
  if (!g_cancellable_is_cancelled (self->cancellable))
    return pv_cli_report_error (error);

  pv_cli_print_diagnostic (_ ("Disconnected from “%s”."), self->options.host);
  return PV_EXIT_FAILURE;
}

static void
on_done (GObject *unused, GAsyncResult *result, gpointer is_done)
{
  *(bool *) is_done = true;
}

static void
run_in_thread (GTask *task, gpointer unused, gpointer data, GCancellable *cancellable)
{
  RemoteJob *self = data;

  self->status = self->run (self);
  g_task_return_boolean (task, true);
}

/* The job blocks, so it runs on a worker thread while this one handles signals. */
static int
run_job (RemoteJob *self)
{
  g_autoptr (GError) error = nullptr;
  g_autoptr (PvSignals) signals = pv_signals_new (
      self->launches_command ? PV_SIGNAL_SET_FATAL : PV_SIGNAL_SET_TERMINATION, on_signal, self, &error);
  g_autoptr (GCancellable) cancellable = self->cancellable = g_cancellable_new ();
  bool is_done = false;
  g_autoptr (GTask) task = g_task_new (nullptr, nullptr, on_done, &is_done);

  if (signals == nullptr)
    return pv_cli_report_error (error);

  g_task_set_task_data (task, self, nullptr);
  g_task_run_in_thread (task, run_in_thread);
  while (!is_done)
    g_main_context_iteration (nullptr, true);

  g_clear_pointer (&self->ssh, capture_ssh_unref);
  return self->status;
}

static int
fetch_processes (RemoteJob *self)
{
  g_autoptr (GError) error = nullptr;

  self->processes =
      capture_process_list_json_fetch (&self->options, self->lists_all, self->cancellable, &error);
  return self->processes != nullptr ? PV_EXIT_SUCCESS : report_error (self, error);
}

GPtrArray *
pv_remote_list_processes (const PvRemote *self, bool lists_all)
{
  RemoteJob job = { get_options (self), .lists_all = lists_all, .run = fetch_processes };

  run_job (&job);
  return job.processes;
}

static int
receive_trace (RemoteJob *self)
{
  g_autoptr (CapturePipeReader) reader = capture_pipe_reader_new ();
  g_autoptr (CaptureReceiver) receiver = nullptr;
  g_autoptr (GError) error = nullptr;
  CaptureSsh *ssh;
  int status;

  if (!capture_pipe_reader_open_output (reader, self->recording->path, &error) ||
      (ssh = capture_ssh_start (&self->options, (const char *const *) self->argv, &error)) == nullptr)
    return report_error (self, error);

  g_atomic_pointer_set (&self->ssh, ssh);
  capture_ssh_forward_stderr (ssh, STDERR_FILENO);

  receiver = capture_receiver_new_for_ssh (g_steal_pointer (&reader), ssh, self->cancellable, &error);
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_FAILED) &&
      (status = capture_ssh_wait (ssh, nullptr)) != PV_EXIT_SUCCESS)
    return status;
  if (receiver == nullptr)
    return report_error (self, error);

  if (capture_receiver_wait (receiver, &error) ||
      g_error_matches (error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT))
    self->print_summary (capture_receiver_get_trace (receiver), self->recording);

  /* A launched command may outlive its trace, and the connection may time out meanwhile. */
  if (error == nullptr && capture_ssh_is_remote_status_unknown (ssh))
    capture_ssh_diagnose_failure (ssh, nullptr, &error);

  return error != nullptr ? report_error (self, error) : capture_ssh_wait (ssh, nullptr);
}

int
pv_remote_record (const PvRemote *self,
                  char **argv,
                  bool launches_command,
                  const CaptureRecorderOptions *options,
                  PvSummaryFunc print_summary)
{
  RemoteJob job = { get_options (self),
                    .argv = argv,
                    .launches_command = launches_command,
                    .recording = options,
                    .print_summary = print_summary,
                    .run = receive_trace };

  if (g_str_equal (options->path, "-"))
    job.reader_watch = g_unix_fd_add (STDOUT_FILENO, G_IO_ERR | G_IO_HUP, on_reader_closed, &job);
  int status = run_job (&job);
  g_clear_handle_id (&job.reader_watch, g_source_remove);

  return status;
}
