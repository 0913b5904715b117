/* Reads and parses the files of a thread in /proc. */
#include "config.h"

#include "capture-proc-thread-private.h"

#include "base/platform/capture-platform.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each one costs the kernel a page of buffer. */
static constexpr rlim_t MAX_CACHED_DESCRIPTORS = 8192;

static const char *const file_names[CAPTURE_N_PROC_FILES] = { "schedstat", "stat", "syscall", "wchan" };

static int n_cached_descriptors;

static bool
can_cache_descriptor (void)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_NOFILE, &limit) == 0 &&
         (rlim_t) g_atomic_int_get (&n_cached_descriptors) <
             MIN (MAX_CACHED_DESCRIPTORS, limit.rlim_max / 4) &&
         capture_platform_ensure_descriptor_capacity ();
}

static int
open_thread_file (int pid, int tid, const char *name)
{
  char path[64];

  if (!capture_proc_is_of_own_namespace ())
    {
      errno = ENOENT;
      return -1;
    }

  snprintf (path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
  return open (path, O_RDONLY | O_CLOEXEC);
}

static bool
read_text (int fd, char *text, size_t size)
{
  ssize_t length = pread (fd, text, size - 1, 0);

  if (length < 0)
    return false;

  text[length] = '\0';
  return true;
}

/* Closes @fd, which may be -1. */
static bool
read_text_once (int fd, char *text, size_t size)
{
  if (fd < 0)
    return false;

  bool is_read = read_text (fd, text, size);
  int saved_errno = errno;

  close (fd);
  errno = saved_errno;
  return is_read;
}

void
capture_proc_thread_init (CaptureProcThread *self, int pid, int tid)
{
  *self = (CaptureProcThread){ pid, tid, { -1, -1, -1, -1 } };
}

void
capture_proc_thread_clear (CaptureProcThread *self)
{
  for (guint i = 0; i < CAPTURE_N_PROC_FILES; i++)
    if (self->fds[i] >= 0)
      {
        close (self->fds[i]);
        self->fds[i] = -1;
        g_atomic_int_add (&n_cached_descriptors, -1);
      }
}

bool
capture_proc_thread_read (CaptureProcThread *self, CaptureProcFile file, char *text, size_t size)
{
  if (self->fds[file] < 0)
    {
      int fd = open_thread_file (self->pid, self->tid, file_names[file]);

      if (fd < 0 || !can_cache_descriptor ())
        return read_text_once (fd, text, size);

      self->fds[file] = fd;
      g_atomic_int_inc (&n_cached_descriptors);
    }

  return read_text (self->fds[file], text, size);
}

bool
capture_proc_thread_read_schedstat (CaptureProcThread *self, CaptureSchedstat *schedstat)
{
  char text[72];
  char *end;

  if (!capture_proc_thread_read (self, CAPTURE_PROC_FILE_SCHEDSTAT, text, sizeof text))
    return false;

  schedstat->run_ns = strtoll (text, &end, 10);
  schedstat->wait_ns = strtoll (end, &end, 10);
  schedstat->n_runs = strtoll (end, nullptr, 10);
  return true;
}

bool
capture_proc_thread_read_stat (CaptureProcThread *self, CaptureProcStat *stat)
{
  char text[1024];

  return capture_proc_thread_read (self, CAPTURE_PROC_FILE_STAT, text, sizeof text) &&
         capture_proc_parse_stat (text, stat);
}

bool
capture_proc_read_thread_stat (int pid, int tid, CaptureProcStat *stat)
{
  char text[1024];

  return read_text_once (open_thread_file (pid, tid, "stat"), text, sizeof text) &&
         capture_proc_parse_stat (text, stat);
}
