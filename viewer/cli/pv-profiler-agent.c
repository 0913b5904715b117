/* Implements pv-profiler-agent.h. */
#include "pv-profiler-agent.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "edit/capture-slice.h"
#include "pv-cli.h"
#include "record/capture-recorder.h"

static constexpr size_t MAX_REQUEST_SIZE = 8192;

static void
send_reply (const char *number, int64_t time_ns, const GError *error)
{
  g_autofree char *reply = error != nullptr ? g_strdup_printf ("%s - %s", number, error->message)
                                            : g_strdup_printf ("%s + %" PRId64, number, time_ns);

  send (STDIN_FILENO, reply, strlen (reply), MSG_NOSIGNAL);
}

static void
handle_request (CaptureRecorder *recorder, const char *request)
{
  g_auto (GStrv) fields = g_strsplit (request, " ", 4);
  CaptureTrace *trace = capture_recorder_get_trace (recorder);
  g_autoptr (GError) error = nullptr;

  g_return_if_fail (g_strv_length (fields) == 4);

  if (g_str_equal (fields[1], "finish"))
    {
      capture_recorder_stop (recorder);
      capture_recorder_wait (recorder, &error);
    }
  else
    capture_recorder_sync (recorder, &error);

  int64_t from_ns = g_ascii_strtoll (fields[2], nullptr, 10);
  int64_t to_ns = capture_trace_get_duration_ns (trace);
  bool must_save = error == nullptr && !g_str_equal (fields[1], "sync");

  if (must_save && from_ns < 0)
    capture_trace_save (trace, fields[3], nullptr, &error);
  else if (must_save)
    capture_trace_save_range (trace, from_ns, to_ns, fields[3], nullptr, &error);

  send_reply (fields[0], to_ns, error);
}

/* A child of the program may still have the socket, so @pidfd detects the exit. */
static void
serve_requests (CaptureRecorder *recorder, int pidfd)
{
  struct pollfd poll_fds[] = { { STDIN_FILENO, POLLIN }, { pidfd, POLLIN } };
  char request[MAX_REQUEST_SIZE];

  for (;;)
    {
      if (poll (poll_fds, G_N_ELEMENTS (poll_fds), -1) < 0 && errno == EINTR)
        continue;

      ssize_t size = recv (STDIN_FILENO, request, sizeof request - 1, MSG_DONTWAIT);
      if (size <= 0)
        return;

      request[size] = '\0';
      handle_request (recorder, request);
    }
}

int
pv_profiler_agent_run (const char *pid_text)
{
  int pid = (int) g_ascii_strtoll (pid_text, nullptr, 10);
  g_autoptr (CaptureRecorder) recorder = nullptr;
  g_autoptr (GError) error = nullptr;

  /* A program that waits for all its children must not wait for this process. */
  pid_t child = fork ();
  if (child != 0)
    return child > 0 ? PV_EXIT_SUCCESS : PV_EXIT_FAILURE;

  recorder = capture_recorder_attach_for_profiler (pid, &error);
  send_reply ("0", -1, error);
  if (recorder == nullptr)
    return PV_EXIT_FAILURE;

  int pidfd = (int) syscall (SYS_pidfd_open, pid, 0);
  serve_requests (recorder, pidfd);
  if (pidfd >= 0)
    close (pidfd);

  return PV_EXIT_SUCCESS;
}
