/* Implements capture_platform_inspect_sandbox(), for a seccomp filter that precedes the library.
 *
 * A process cannot read its own filter, and any call may be fatal under it. This file therefore starts with
 * only the calls that the dynamic linker has made too, and decides by the filter's origin. */
#include "probe-linux-private.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/status. Each is 0 if it is absent. */
typedef struct
{
  unsigned long pid;
  unsigned long parent_pid;
  unsigned long has_no_new_privileges;
  unsigned long seccomp_mode;
  unsigned long n_filters;
  bool is_general_launcher; /* one whose filters are written for arbitrary programs */
} ProcessStatus;

static void
parse_field (const char *line, const char *label, unsigned long *value)
{
  if (strncmp (line, label, strlen (label)) == 0)
    *value = strtoul (line + strlen (label), NULL, 10);
}

static void
parse_line (const char *line, ProcessStatus *status)
{
  status->is_general_launcher |= strcmp (line, "Name:\tsystemd") == 0 || strcmp (line, "Name:\tbwrap") == 0 ||
                                 strcmp (line, "Name:\tfirejail") == 0;
  parse_field (line, "Pid:", &status->pid);
  parse_field (line, "PPid:", &status->parent_pid);
  parse_field (line, "NoNewPrivs:", &status->has_no_new_privileges);
  parse_field (line, "Seccomp:", &status->seccomp_mode);
  parse_field (line, "Seccomp_filters:", &status->n_filters);
}

/* A @pid of 0 means this process. */
static ProcessStatus
read_status (unsigned long pid)
{
  int fd = capture_linux_open_process_file ((uint32_t) pid, "/status");
  ProcessStatus status = { 0 };
  size_t line_length = 0;
  char buffer[1024];
  char line[32]; /* a longer line is truncated, and is none of the fields */
  ssize_t n_read;

  if (fd < 0)
    return status;

  while ((n_read = read (fd, buffer, sizeof buffer)) > 0)
    for (ssize_t i = 0; i < n_read; i++)
      if (buffer[i] == '\n')
        {
          line[line_length] = '\0';
          line_length = 0;
          parse_line (line, &status);
        }
      else if (line_length < sizeof line - 1)
        line[line_length++] = buffer[i];

  close (fd);
  return status;
}

/* Filters are only ever added, so an ancestor that has as many has the same ones. */
static bool
has_same_filters (const ProcessStatus *self, const ProcessStatus *ancestor)
{
  return self->seccomp_mode == ancestor->seccomp_mode && self->n_filters == ancestor->n_filters;
}

static bool
is_file_readable (const char *path)
{
  int fd = open (path, O_RDONLY | O_CLOEXEC);

  if (fd >= 0)
    close (fd);
  return fd >= 0;
}

/* A container's filter is written for arbitrary programs. A sandbox for one program may have a PID namespace
 * too, but sets no_new_privs and leaves none of these traces. */
static bool
is_container_filter (const ProcessStatus *self)
{
  ProcessStatus init = read_status (1);

  return has_same_filters (self, &init) && (!init.has_no_new_privileges || is_file_readable ("/.dockerenv") ||
                                            is_file_readable ("/run/.containerenv") ||
                                            capture_platform_getenv ("KUBERNETES_SERVICE_HOST") != NULL);
}

/* The parent has created a process under its filters. systemd's groups for services allow that, as do
 * firejail's profiles and the deny lists that are passed to bubblewrap. */
static bool
permits_child_process (const ProcessStatus *self)
{
  const char *service_pid = capture_platform_getenv ("SYSTEMD_EXEC_PID");
  ProcessStatus parent = self->parent_pid != 0 ? read_status (self->parent_pid) : (ProcessStatus){ 0 };

  return has_same_filters (self, &parent) || parent.is_general_launcher ||
         (service_pid != NULL && strtoul (service_pid, NULL, 10) == self->pid);
}

ProbeSandboxKind
capture_platform_inspect_sandbox (void)
{
  ProcessStatus self = read_status (0);

  if (self.seccomp_mode == 0 || is_container_filter (&self))
    return PROBE_SANDBOX_PERMISSIVE;

  return permits_child_process (&self) ? PROBE_SANDBOX_TESTABLE : PROBE_SANDBOX_UNKNOWN;
}
