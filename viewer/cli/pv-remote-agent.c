#include "config.h"

#include "pv-remote-agent.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pv-cli.h"
#include "remote/capture-remote-protocol.h"
#include "base/capture-io.h"

#define POLL_MS 50
#define READ_SIZE 65536

/* Program output beyond this backlog is dropped, so that the program never blocks on the network. */
#define MAX_UNSENT_TEXT_SIZE (4 * 1024 * 1024)

/* Buffers one output of the child for the connection. */
typedef struct
{
  int from_fd; /* -1 after its end */
  int to_fd;
  bool is_text;
  GByteArray *unsent;
} Relay;

typedef struct
{
  pid_t child; /* 0 once it has been reaped */
  int status;
  Relay trace;
  Relay text;
  int64_t last_input_us;
  int64_t next_heartbeat_us;
} Agent;

static const struct
{
  int number;
  char command;
} forwarded_signals[] = {
  { SIGHUP, CAPTURE_REMOTE_SIGHUP },   { SIGINT, CAPTURE_REMOTE_SIGINT },
  { SIGTERM, CAPTURE_REMOTE_SIGTERM }, { SIGQUIT, CAPTURE_REMOTE_SIGQUIT },
  { SIGUSR1, CAPTURE_REMOTE_SIGUSR1 }, { SIGUSR2, CAPTURE_REMOTE_SIGUSR2 },
};

static bool is_child;

char
pv_remote_agent_get_signal_command (int number)
{
  for (guint i = 0; i < G_N_ELEMENTS (forwarded_signals); i++)
    if (forwarded_signals[i].number == number)
      return forwarded_signals[i].command;

  return 0;
}

bool
pv_remote_agent_is_child (void)
{
  return is_child;
}

/* Unbuffered, so that the commands after the arguments stay unread. */
static int
read_byte (void)
{
  guchar byte;

  if (poll (&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, CAPTURE_REMOTE_TIMEOUT_MS) <= 0)
    return EOF;

  return read (STDIN_FILENO, &byte, 1) == 1 ? byte : EOF;
}

static GStrv
read_arguments (void)
{
  g_autoptr (GStrvBuilder) arguments = g_strv_builder_new ();
  int byte;

  while ((byte = read_byte ()) == CAPTURE_REMOTE_ARGUMENT)
    {
      g_autoptr (GString) argument = g_string_new (nullptr);

      while ((byte = read_byte ()) > 0)
        g_string_append_c (argument, (char) byte);
      if (byte == EOF)
        return nullptr;
      g_strv_builder_add (arguments, argument->str);
    }

  return byte == CAPTURE_REMOTE_START ? g_strv_builder_end (arguments) : nullptr;
}

static void
signal_child (Agent *self, int number)
{
  if (self->child != 0)
    kill (self->child, number);
}

/* Returns false if the client has disconnected. Unknown commands, from a later release, are ignored. */
static bool
handle_commands (Agent *self)
{
  char commands[256];
  gssize n = read (STDIN_FILENO, commands, sizeof commands);

  for (gssize i = 0; i < n; i++)
    {
      if (commands[i] == CAPTURE_REMOTE_STOP)
        signal_child (self, PV_REMOTE_AGENT_STOP_SIGNAL);
      for (guint j = 0; j < G_N_ELEMENTS (forwarded_signals); j++)
        if (commands[i] == forwarded_signals[j].command)
          signal_child (self, forwarded_signals[j].number);
    }

  self->last_input_us = g_get_monotonic_time ();
  return n > 0 || (n < 0 && (errno == EINTR || errno == EAGAIN));
}

static gssize
remove_status_prefixes (guint8 *bytes, gssize size)
{
  gssize n_kept = 0;

  for (gssize i = 0; i < size; i++)
    if (bytes[i] != CAPTURE_REMOTE_STATUS_PREFIX)
      bytes[n_kept++] = bytes[i];

  return n_kept;
}

static void
queue_status (Agent *self, CaptureRemoteStatus status)
{
  g_byte_array_append (self->text.unsent, (const guint8[]){ CAPTURE_REMOTE_STATUS_PREFIX, (guint8) status },
                       2);
}

/* Returns whether any bytes were read. */
static bool
read_relay (Relay *relay)
{
  guint8 bytes[READ_SIZE];
  gssize n = relay->from_fd >= 0 ? read (relay->from_fd, bytes, sizeof bytes) : -1;

  if (n == 0)
    close (g_steal_fd (&relay->from_fd));
  if (n > 0 && (!relay->is_text || relay->unsent->len < MAX_UNSENT_TEXT_SIZE))
    g_byte_array_append (relay->unsent, bytes,
                         (guint) (relay->is_text ? remove_status_prefixes (bytes, n) : n));

  return n > 0;
}

/* Returns false if the connection is gone. */
static bool
write_relay (Relay *relay)
{
  gssize n = write (relay->to_fd, relay->unsent->data, relay->unsent->len);

  if (n > 0)
    g_byte_array_remove_range (relay->unsent, 0, (guint) n);

  return n >= 0 || errno == EINTR || errno == EAGAIN;
}

static void
reap_child (Agent *self)
{
  if (self->child == 0 || waitpid (self->child, &self->status, WNOHANG) != self->child)
    return;

  self->child = 0;

  /* Read what remains in the pipes, without waiting for output from its descendants. */
  while (read_relay (&self->trace))
    ;
  read_relay (&self->text);
  queue_status (self, CAPTURE_REMOTE_STATUS_EXITED);
}

static void
send_heartbeat (Agent *self)
{
  if (self->child == 0 || g_get_monotonic_time () < self->next_heartbeat_us)
    return;

  queue_status (self, CAPTURE_REMOTE_STATUS_HEARTBEAT);
  self->next_heartbeat_us = g_get_monotonic_time () + CAPTURE_REMOTE_HEARTBEAT_MS * G_TIME_SPAN_MILLISECOND;
}

/* Returns false if the connection was lost before the end. */
static bool
relay_all (Agent *self)
{
  while (self->child != 0 || self->trace.unsent->len > 0 || self->text.unsent->len > 0)
    {
      bool is_running = self->child != 0;
      struct pollfd fds[] = {
        { STDIN_FILENO, POLLIN },
        { is_running && self->trace.unsent->len < READ_SIZE ? self->trace.from_fd : -1, POLLIN },
        { is_running ? self->text.from_fd : -1, POLLIN },
        { self->trace.unsent->len > 0 ? self->trace.to_fd : -1, POLLOUT },
        { self->text.unsent->len > 0 ? self->text.to_fd : -1, POLLOUT },
      };

      poll (fds, G_N_ELEMENTS (fds), self->trace.from_fd >= 0 ? POLL_MS : POLL_MS / 10);
      if (fds[1].revents != 0)
        read_relay (&self->trace);
      if (fds[2].revents != 0)
        read_relay (&self->text);

      if ((fds[0].revents != 0 && !handle_commands (self)) ||
          (fds[3].revents != 0 && !write_relay (&self->trace)) ||
          (fds[4].revents != 0 && !write_relay (&self->text)) ||
          g_get_monotonic_time () - self->last_input_us > CAPTURE_REMOTE_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND)
        return false;

      reap_child (self);
      send_heartbeat (self);
    }

  return true;
}

/* Forks a process that drains @fd. A program that keeps running would otherwise get SIGPIPE on its next
 * write. */
static void
drain_in_background (int fd)
{
  char bytes[READ_SIZE];

  if (fd < 0 || fork () != 0)
    return;

  setsid ();
  for (int standard_fd = STDIN_FILENO; standard_fd <= STDERR_FILENO; standard_fd++)
    pv_cli_redirect_to_null (standard_fd);

  fcntl (fd, F_SETFL, 0);
  while (read (fd, bytes, sizeof bytes) > 0)
    ;
  _exit (PV_EXIT_SUCCESS);
}

static int
supervise_child (pid_t child, int trace_fd, int text_fd)
{
  g_autoptr (GByteArray) trace = g_byte_array_new ();
  g_autoptr (GByteArray) text = g_byte_array_new ();
  Agent self = { .child = child,
                 .trace = { trace_fd, STDOUT_FILENO, false, trace },
                 .text = { text_fd, STDERR_FILENO, true, text },
                 .last_input_us = g_get_monotonic_time () };
  const int fds[] = { trace_fd, text_fd, STDOUT_FILENO, STDERR_FILENO };

  signal (SIGPIPE, SIG_IGN);
  for (guint i = 0; i < G_N_ELEMENTS (fds); i++)
    fcntl (fds[i], F_SETFL, fcntl (fds[i], F_GETFL) | O_NONBLOCK);

  bool is_complete = relay_all (&self);

  /* The signal ends a --wait, and closing the pipe ends a blocked write. */
  signal_child (&self, PV_REMOTE_AGENT_STOP_SIGNAL);
  if (self.trace.from_fd >= 0)
    close (self.trace.from_fd);

  read_relay (&self.text);
  drain_in_background (self.text.from_fd);

  if (!is_complete)
    return PV_EXIT_FAILURE;

  return WIFEXITED (self.status) ? WEXITSTATUS (self.status) : 128 + WTERMSIG (self.status);
}

int
pv_remote_agent_run (int (*run) (char **argv))
{
  int trace[2];
  int text[2];
  pid_t child;

  if (isatty (STDIN_FILENO))
    pv_cli_exit_with_usage_error (_ ("%s is internal: --ssh runs it on the remote host."),
                                  CAPTURE_REMOTE_AGENT_OPTION);

  capture_write_all (STDERR_FILENO, CAPTURE_REMOTE_GREETING, strlen (CAPTURE_REMOTE_GREETING));
  capture_write_all (STDOUT_FILENO, CAPTURE_REMOTE_GREETING, strlen (CAPTURE_REMOTE_GREETING));

  g_auto (GStrv) arguments = read_arguments ();
  if (arguments == nullptr)
    {
      pv_cli_print_diagnostic (_ ("The remote prof-trace received no arguments. A start-up file of the login "
                                  "shell may have consumed standard input."));
      return PV_EXIT_FAILURE;
    }

  signal (SIGCHLD, SIG_DFL);
  if (pipe2 (trace, O_CLOEXEC) != 0 || pipe2 (text, O_CLOEXEC) != 0 || (child = fork ()) < 0)
    {
      pv_cli_print_diagnostic (_ ("Cannot create a child process: %s"), g_strerror (errno));
      return PV_EXIT_FAILURE;
    }

  if (child == 0)
    {
      /* A signal that the command sends to its process group must not terminate the agent. */
      setpgid (0, 0);
      pv_cli_redirect_to_null (STDIN_FILENO);
      dup2 (trace[1], STDOUT_FILENO);
      dup2 (text[1], STDERR_FILENO);
      close (trace[0]);
      close (text[0]);
    }

  close (trace[1]);
  close (text[1]);
  is_child = child == 0;

  return is_child ? run (arguments) : supervise_child (child, trace[0], text[0]);
}
