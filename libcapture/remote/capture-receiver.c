#include "config.h"

#include "capture-receiver.h"

#include <glib/gi18n-lib.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

struct _CaptureReceiver
{
  CaptureTrace *trace;
  CaptureSsh *ssh; /* or nullptr */
  GCancellable *read_cancellable;
  GThread *thread;

  /* Accessed only by the thread. */
  CapturePipeReader *pipe_reader;
  CaptureInput pipe;

  GMutex mutex;
  GCond ended;
  bool has_ended;
  GError *error;
  GTask *waiting_task;
};

static bool
check_ssh_alive (gpointer ssh, bool has_data)
{
  return capture_ssh_check_alive (ssh, has_data);
}

static bool
has_reached_end (CaptureSsh *ssh)
{
  struct pollfd state = { .fd = capture_ssh_get_input (ssh)->fd, .events = POLLIN };

  return !capture_ssh_check_alive (ssh, false) || (poll (&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0);
}

static void
set_truncation_error (CaptureReceiver *self, GError **error)
{
  g_autoptr (GError) cause = nullptr;

  capture_ssh_diagnose_failure (self->ssh, self->read_cancellable, &cause);

  g_clear_error (error);
  if (!g_cancellable_is_cancelled (self->read_cancellable))
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT, _ ("%s The data received so far is kept."),
                 cause->message);
}

static void
complete_task (GTask *task, const GError *error)
{
  if (error != nullptr)
    g_task_return_error (task, g_error_copy (error));
  else
    g_task_return_boolean (task, true);

  g_object_unref (task);
}

static gpointer
run_receiver (gpointer data)
{
  CaptureReceiver *self = data;
  GError *error = nullptr;
  sigset_t signals;

  /* A closed pipe or a limit on file size must be an error from write(). */
  sigemptyset (&signals);
  sigaddset (&signals, SIGPIPE);
  sigaddset (&signals, SIGXFSZ);
  pthread_sigmask (SIG_BLOCK, &signals, nullptr);

  capture_pipe_reader_run (self->pipe_reader, self->read_cancellable, &error);
  g_clear_pointer (&self->pipe_reader, capture_pipe_reader_free);
  capture_input_clear (&self->pipe);

  if (self->ssh != nullptr && g_error_matches (error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT))
    set_truncation_error (self, &error);
  else if (self->ssh != nullptr && (error != nullptr || g_cancellable_is_cancelled (self->read_cancellable)))
    capture_ssh_disconnect (self->ssh);

  g_mutex_lock (&self->mutex);
  self->error = error;
  self->has_ended = true;
  GTask *task = g_steal_pointer (&self->waiting_task);
  g_cond_broadcast (&self->ended);
  g_mutex_unlock (&self->mutex);

  if (task != nullptr)
    complete_task (task, error);

  return nullptr;
}

static CaptureReceiver *
create_receiver (CapturePipeReader *pipe_reader)
{
  CaptureReceiver *self = g_atomic_rc_box_new0 (CaptureReceiver);

  self->pipe_reader = pipe_reader;
  self->trace = capture_trace_ref (capture_pipe_reader_get_trace (pipe_reader));
  self->pipe.fd = -1;
  self->read_cancellable = g_cancellable_new ();
  g_mutex_init (&self->mutex);
  g_cond_init (&self->ended);

  return self;
}

CaptureReceiver *
capture_receiver_new_for_pipe (CapturePipeReader *pipe_reader, CaptureInput *input)
{
  CaptureReceiver *self = create_receiver (pipe_reader);

  self->pipe = *input;
  *input = (CaptureInput){ .fd = -1 };
  self->thread = g_thread_new ("receiver", run_receiver, self);

  return self;
}

CaptureReceiver *
capture_receiver_new_for_ssh (CapturePipeReader *pipe_reader,
                              CaptureSsh *ssh,
                              GCancellable *cancellable,
                              GError **error)
{
  g_autoptr (CaptureReceiver) self = create_receiver (pipe_reader);
  CaptureInput *input = capture_ssh_get_input (ssh);

  capture_pipe_reader_set_liveness_func (pipe_reader, check_ssh_alive, ssh);
  CapturePipeHeaderResult start = capture_pipe_reader_read_header (pipe_reader, input, cancellable, error);
  if (start == CAPTURE_PIPE_HEADER_FOUND)
    {
      self->ssh = capture_ssh_ref (ssh);
      self->thread = g_thread_new ("receiver", run_receiver, self);
      return g_steal_pointer (&self);
    }

  if (start == CAPTURE_PIPE_HEADER_UNRECOGNIZED && has_reached_end (ssh))
    capture_ssh_diagnose_failure (ssh, cancellable, error);
  else if (start == CAPTURE_PIPE_HEADER_UNRECOGNIZED)
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
        _ ("The output from “%s” is not a trace that this version can read. Either its prof-trace is "
           "much newer, or the login shell’s start-up files print something other than text."),
        input->name);

  capture_ssh_disconnect (ssh);
  return nullptr;
}

CaptureReceiver *
capture_receiver_ref (CaptureReceiver *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_receiver (gpointer data)
{
  CaptureReceiver *self = data;

  capture_receiver_cancel (self);
  g_clear_pointer (&self->thread, g_thread_join);

  g_clear_pointer (&self->pipe_reader, capture_pipe_reader_free);
  g_clear_pointer (&self->ssh, capture_ssh_unref);
  capture_trace_unref (self->trace);
  g_object_unref (self->read_cancellable);
  g_clear_error (&self->error);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->ended);
}

void
capture_receiver_unref (CaptureReceiver *self)
{
  g_atomic_rc_box_release_full (self, clear_receiver);
}

CaptureTrace *
capture_receiver_get_trace (CaptureReceiver *self)
{
  return self->trace;
}

void
capture_receiver_stop (CaptureReceiver *self)
{
  if (self->ssh != nullptr)
    capture_ssh_send_command (self->ssh, CAPTURE_REMOTE_STOP);
  else
    capture_receiver_cancel (self);
}

void
capture_receiver_cancel (CaptureReceiver *self)
{
  g_cancellable_cancel (self->read_cancellable);
}

bool
capture_receiver_wait (CaptureReceiver *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  while (!self->has_ended)
    g_cond_wait (&self->ended, &self->mutex);

  if (self->error != nullptr)
    g_propagate_error (error, g_error_copy (self->error));

  return self->error == nullptr;
}

void
capture_receiver_wait_async (CaptureReceiver *self, GAsyncReadyCallback callback, gpointer user_data)
{
  GTask *task = g_task_new (nullptr, nullptr, callback, user_data);

  g_mutex_lock (&self->mutex);
  bool has_ended = self->has_ended;
  if (!has_ended)
    self->waiting_task = task;
  g_mutex_unlock (&self->mutex);

  if (has_ended)
    complete_task (task, self->error);
}
