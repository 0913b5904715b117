#include "config.h"

#include "capture-ssh-private.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n-lib.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/capture-io.h"

#define POLL_MS 50
#define MAX_STDERR_SIZE ((size_t) 256 * 1024)

/* The time that ssh gets to restore the terminal and exit after it is signalled. */
#define DISCONNECT_TIMEOUT_US G_USEC_PER_SEC

/* If ssh prints something and is then idle for this long, it is assumed to be prompting the user. */
#define PROMPT_DELAY_MS 500

struct _CaptureSsh
{
  char *prof_trace;
  GSubprocess *subprocess;
  CaptureInput input; /* its name is the host */
  int command_fd;     /* a socket, so that sending raises no SIGPIPE */
  int stderr_fd;
  bool may_use_terminal;
  GThread *stderr_thread;
  GThread *heartbeat_thread; /* separate, because forwarding standard error may block */

  /* Accessed only by stderr_thread. */
  bool expects_status;
  size_t n_shown; /* bytes printed of the text before the greeting */

  GMutex mutex;
  GCond ended;
  GString *commands;    /* yet to be sent */
  GString *stderr_text; /* the tail of the text after the greeting, or until then before it */
  int forward_fd;
  int64_t disconnected_us;
  guint idle_ms; /* counts poll timeouts: the clock runs on during a suspend */
  bool is_connected;
  bool has_remote_exited;
  bool has_failed;
  gboolean has_ended;
};

/* Runs between fork and exec. */
static void
set_up_child (gpointer may_use_terminal)
{
  sigset_t signals;

  sigemptyset (&signals);
  if (may_use_terminal != nullptr)
    {
      static const int forwarded_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2 };

      /* The job's signals are forwarded as commands, and the connection must last until the rest of the trace
       * has arrived. They are blocked because ssh catches them while it prompts, and ignored because the
       * shell that runs a proxy may unblock them. */
      for (guint i = 0; i < G_N_ELEMENTS (forwarded_signals); i++)
        {
          sigaddset (&signals, forwarded_signals[i]);
          signal (forwarded_signals[i], SIG_IGN);
        }
    }
  else
    {
      /* No prompt would be visible, not even a jump host's. This also isolates ssh from the job's signals. */
      setsid ();
    }
  sigprocmask (SIG_SETMASK, &signals, nullptr);
}

static void
send_commands (CaptureSsh *self)
{
  gssize n = send (self->command_fd, self->commands->str, self->commands->len, MSG_DONTWAIT | MSG_NOSIGNAL);

  if (n > 0)
    g_string_erase (self->commands, 0, n);
}

static void
append_stderr (CaptureSsh *self, const char *bytes, size_t size)
{
  if (self->stderr_text->len > MAX_STDERR_SIZE)
    g_string_erase (self->stderr_text, 0, MAX_STDERR_SIZE / 2);
  g_string_append_len (self->stderr_text, bytes, (gssize) size);
}

/* Returns how many of the last of @bytes come after the greeting. */
static size_t
find_greeting (CaptureSsh *self, const char *bytes, size_t size)
{
  append_stderr (self, bytes, size);
  const char *greeting = memmem (self->stderr_text->str, self->stderr_text->len, CAPTURE_REMOTE_GREETING,
                                 strlen (CAPTURE_REMOTE_GREETING));
  if (greeting == nullptr)
    return 0;

  size_t n_after = self->stderr_text->len - (size_t) (greeting - self->stderr_text->str) -
                   strlen (CAPTURE_REMOTE_GREETING);
  g_string_truncate (self->stderr_text, 0);
  self->is_connected = true;

  return n_after;
}

/* Removes the status messages from @bytes, moves the remaining text to the start, and returns its size.
 * Unknown status messages, from a later release, are ignored. */
static size_t
demultiplex_stderr (CaptureSsh *self, char *bytes, size_t size)
{
  size_t start = self->is_connected ? 0 : size - find_greeting (self, bytes, size);
  size_t n_kept = 0;

  for (size_t i = start; i < size; i++)
    {
      bool is_status = self->expects_status;

      self->expects_status = !is_status && bytes[i] == CAPTURE_REMOTE_STATUS_PREFIX;
      if (is_status && bytes[i] == CAPTURE_REMOTE_STATUS_EXITED)
        self->has_remote_exited = true;
      if (!is_status && !self->expects_status)
        bytes[n_kept++] = bytes[i];
    }

  append_stderr (self, bytes, n_kept);
  return n_kept;
}

/* Returns whether any data was read. */
static bool
read_stderr (CaptureSsh *self, int timeout_ms)
{
  char bytes[16384];

  if (poll (&(struct pollfd){ .fd = self->stderr_fd, .events = POLLIN }, 1, timeout_ms) <= 0)
    return false;

  gssize n = read (self->stderr_fd, bytes, sizeof bytes);
  if (n == 0)
    close (g_steal_fd (&self->stderr_fd));
  if (n <= 0)
    return false;

  g_mutex_lock (&self->mutex);
  size_t size = demultiplex_stderr (self, bytes, (size_t) n);
  int forward_fd = self->forward_fd;
  g_mutex_unlock (&self->mutex);

  if (forward_fd >= 0)
    capture_write_all (forward_fd, bytes, size);

  return true;
}

/* It may be a link to open, or a second factor's instructions. */
static void
show_prompt (CaptureSsh *self)
{
  if (self->may_use_terminal && self->n_shown < self->stderr_text->len && isatty (STDERR_FILENO))
    capture_write_all (STDERR_FILENO, self->stderr_text->str + self->n_shown,
                       self->stderr_text->len - self->n_shown);
  self->n_shown = self->stderr_text->len;
}

/* ssh's own timeout is hours. There is none before it connects, because the user may be typing a password. */
static void
handle_idle_time (CaptureSsh *self, guint more_ms)
{
  guint idle_ms = (guint) g_atomic_int_add (&self->idle_ms, (int) more_ms);

  if (!self->is_connected && idle_ms > PROMPT_DELAY_MS)
    show_prompt (self);
  if (self->is_connected && idle_ms > CAPTURE_REMOTE_TIMEOUT_MS)
    capture_ssh_disconnect (self);
}

static gpointer
run_heartbeat (gpointer data)
{
  CaptureSsh *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  int64_t next_heartbeat_us = 0;

  while (!g_atomic_int_get (&self->has_ended))
    {
      int64_t now_us = g_get_monotonic_time ();

      if (now_us >= next_heartbeat_us && self->commands->len == 0)
        {
          g_string_append_c (self->commands, CAPTURE_REMOTE_HEARTBEAT);
          next_heartbeat_us = now_us + CAPTURE_REMOTE_HEARTBEAT_MS * G_TIME_SPAN_MILLISECOND;
        }

      if (self->commands->len > 0)
        send_commands (self);
      if (self->disconnected_us != 0 && now_us > self->disconnected_us + DISCONNECT_TIMEOUT_US)
        g_subprocess_force_exit (self->subprocess);

      g_cond_wait_until (&self->ended, &self->mutex, now_us + POLL_MS * G_TIME_SPAN_MILLISECOND);
    }

  return nullptr;
}

static void
on_exited (GObject *subprocess, GAsyncResult *result, gpointer has_exited)
{
  *(bool *) has_exited = true;
}

static gpointer
run_stderr_reader (gpointer data)
{
  CaptureSsh *self = data;
  g_autoptr (GMainContext) context = g_main_context_new ();
  bool has_exited = false;
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGPIPE);
  pthread_sigmask (SIG_BLOCK, &signals, nullptr);

  g_main_context_push_thread_default (context);
  g_subprocess_wait_async (self->subprocess, nullptr, on_exited, &has_exited);

  /* Does not wait for end of file: a shared connection's master, or a proxy, may hold the pipe open for
   * hours. */
  while (!has_exited)
    {
      int timeout_ms = self->stderr_fd >= 0 ? POLL_MS : POLL_MS / 10;

      if (read_stderr (self, timeout_ms))
        g_atomic_int_set (&self->idle_ms, 0);
      else
        handle_idle_time (self, (guint) timeout_ms);
      g_main_context_iteration (context, false);
    }
  while (read_stderr (self, 0))
    ;
  g_main_context_pop_thread_default (context);

  g_mutex_lock (&self->mutex);
  g_atomic_int_set (&self->has_ended, true);
  g_cond_signal (&self->ended);
  g_mutex_unlock (&self->mutex);

  return nullptr;
}

static bool
spawn_ssh (CaptureSsh *self, const CaptureSshOptions *options, const char *const *argv, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  g_autoptr (GError) cause = nullptr;
  int fds[2];

  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) != 0)
    return capture_set_errno_error (error, errno, _ ("Cannot run ssh"));
  self->command_fd = fds[0];
  g_subprocess_launcher_take_stdin_fd (launcher, fds[1]);

  if (!g_unix_open_pipe (fds, FD_CLOEXEC, error))
    return false;
  self->input.fd = fds[0];
  g_subprocess_launcher_take_stdout_fd (launcher, fds[1]);

  if (!g_unix_open_pipe (fds, FD_CLOEXEC, error))
    return false;
  self->stderr_fd = fds[0];
  g_subprocess_launcher_take_stderr_fd (launcher, fds[1]);

  /* By itself, an older ssh knows no display but X11's. */
  if (capture_ssh_uses_askpass (options))
    g_subprocess_launcher_setenv (launcher, "SSH_ASKPASS_REQUIRE", "force", true);

  g_subprocess_launcher_set_child_setup (launcher, set_up_child, options->may_use_terminal ? self : nullptr,
                                         nullptr);
  self->subprocess = g_subprocess_launcher_spawnv (launcher, argv, &cause);
  if (g_error_matches (cause, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT))
    g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING,
                         _ ("There is no ssh on this machine’s PATH. Install the OpenSSH client."));
  else if (cause != nullptr)
    g_propagate_error (error, g_steal_pointer (&cause));

  return self->subprocess != nullptr;
}

CaptureSsh *
capture_ssh_start (const CaptureSshOptions *options, const char *const *arguments, GError **error)
{
  g_auto (GStrv) argv = capture_ssh_build_command (options);

  if (!capture_ssh_validate_options (options, error))
    return nullptr;

  g_autoptr (CaptureSsh) self = g_atomic_rc_box_new0 (CaptureSsh);
  self->prof_trace = g_strdup (options->prof_trace);
  self->input = (CaptureInput){ .fd = -1, .name = g_utf8_make_valid (options->host, -1), .is_stream = true };
  self->command_fd = self->stderr_fd = self->forward_fd = -1;
  self->commands = g_string_new (nullptr);
  self->stderr_text = g_string_new (nullptr);
  self->may_use_terminal = options->may_use_terminal;
  g_mutex_init (&self->mutex);
  g_cond_init (&self->ended);

  for (guint i = 0; arguments[i] != nullptr; i++)
    {
      g_string_append_c (self->commands, CAPTURE_REMOTE_ARGUMENT);
      g_string_append_len (self->commands, arguments[i], (gssize) strlen (arguments[i]) + 1);
    }
  g_string_append_c (self->commands, CAPTURE_REMOTE_START);

  if (!spawn_ssh (self, options, (const char *const *) argv, error))
    return nullptr;

  self->stderr_thread = g_thread_new ("ssh", run_stderr_reader, self);
  self->heartbeat_thread = g_thread_new ("ssh-heartbeat", run_heartbeat, self);
  return g_steal_pointer (&self);
}

CaptureSsh *
capture_ssh_ref (CaptureSsh *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_ssh (gpointer data)
{
  CaptureSsh *self = data;

  if (self->stderr_thread != nullptr)
    {
      capture_ssh_disconnect (self);
      g_thread_join (self->stderr_thread);
      g_thread_join (self->heartbeat_thread);
    }

  for (guint i = 0; i < 3; i++)
    {
      int fd = (const int[]){ self->command_fd, self->stderr_fd, self->forward_fd }[i];

      if (fd >= 0)
        close (fd);
    }

  capture_input_clear (&self->input);
  g_clear_object (&self->subprocess);
  g_string_free (self->commands, true);
  g_string_free (self->stderr_text, true);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->ended);
  g_free (self->prof_trace);
}

void
capture_ssh_unref (CaptureSsh *self)
{
  g_atomic_rc_box_release_full (self, clear_ssh);
}

GSubprocess *
capture_ssh_get_subprocess (CaptureSsh *self)
{
  return self->subprocess;
}

CaptureInput *
capture_ssh_get_input (CaptureSsh *self)
{
  return &self->input;
}

void
capture_ssh_forward_stderr (CaptureSsh *self, int fd)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  g_return_if_fail (self->forward_fd < 0);

  self->forward_fd = fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (self->is_connected)
    capture_write_all (self->forward_fd, self->stderr_text->str, self->stderr_text->len);
}

bool
capture_ssh_is_connected (CaptureSsh *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->is_connected;
}

bool
capture_ssh_check_alive (CaptureSsh *self, bool has_data)
{
  if (has_data)
    g_atomic_int_set (&self->idle_ms, 0);

  return !g_atomic_int_get (&self->has_ended);
}

void
capture_ssh_send_command (CaptureSsh *self, CaptureRemoteCommand command)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  g_string_append_c (self->commands, (char) command);
  send_commands (self);
}

void
capture_ssh_disconnect (CaptureSsh *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  const char *pid = g_subprocess_get_identifier (self->subprocess);

  if (self->disconnected_us != 0)
    return;

  /* ssh would leave the window that asks for a passphrase on the screen. */
  if (pid != nullptr && !self->is_connected && !self->may_use_terminal)
    killpg ((pid_t) g_ascii_strtoll (pid, nullptr, 10), SIGTERM);

  /* A shared connection's master has these descriptors too, and outlives this ssh. */
  shutdown (self->command_fd, SHUT_RDWR);
  self->disconnected_us = g_get_monotonic_time ();

  /* On a terminal ssh ignores SIGTERM. It restores the terminal for SIGALRM too, if it is prompting. */
  g_subprocess_send_signal (self->subprocess, self->may_use_terminal ? SIGALRM : SIGTERM);
}

int
capture_ssh_wait (CaptureSsh *self, GCancellable *cancellable)
{
  while (!g_atomic_int_get (&self->has_ended))
    {
      if (g_cancellable_is_cancelled (cancellable))
        capture_ssh_disconnect (self);
      g_usleep (POLL_MS * G_TIME_SPAN_MILLISECOND / 10);
    }

  return g_subprocess_get_if_exited (self->subprocess) ? g_subprocess_get_exit_status (self->subprocess)
                                                       : CAPTURE_SSH_FAILED;
}

bool
capture_ssh_is_remote_status_unknown (CaptureSsh *self)
{
  int status = capture_ssh_wait (self, nullptr);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  bool is_remote_status = self->has_remote_exited && g_subprocess_get_if_exited (self->subprocess);

  return self->has_failed || (status == CAPTURE_SSH_FAILED && !is_remote_status);
}

void
capture_ssh_diagnose_failure (CaptureSsh *self, GCancellable *cancellable, GError **error)
{
  int status = capture_ssh_wait (self, cancellable);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  g_autofree char *text =
      self->is_connected
          ? capture_ssh_describe_remote_failure (self->input.name, status, self->stderr_text->str)
          : capture_ssh_describe_start_failure (self->input.name, self->prof_trace, status,
                                                self->stderr_text->str);

  self->has_failed = true;
  if (!g_cancellable_set_error_if_cancelled (cancellable, error))
    g_set_error_literal (error, G_IO_ERROR,
                         self->is_connected && status != CAPTURE_SSH_FAILED ? G_IO_ERROR_FAILED
                                                                            : G_IO_ERROR_NOT_CONNECTED,
                         text);
}
