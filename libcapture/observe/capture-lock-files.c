/* Reads /proc/locks on a worker thread, and matches its waiters to their locks. */
#include "config.h"

#include "capture-lock-files-private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct _CaptureFileLocks
{
  GThread *worker; /* returns the file's text, or nullptr */
  int64_t worker_start_us;
  int is_worker_done; /* atomic */

  char *text;
  int64_t text_start_us;
};

CaptureFileLocks *
capture_file_locks_new (void)
{
  return g_new0 (CaptureFileLocks, 1);
}

void
capture_file_locks_free (CaptureFileLocks *self)
{
  if (self->worker != nullptr)
    g_free (g_thread_join (self->worker));
  g_free (self->text);
  g_free (self);
}

static gpointer
read_locks (gpointer data)
{
  CaptureFileLocks *self = data;
  char *text = nullptr;

  g_file_get_contents ("/proc/locks", &text, nullptr, nullptr);
  g_atomic_int_set (&self->is_worker_done, true);
  return text;
}

/* A lock's line is "1: POSIX  ADVISORY  WRITE 412 fe:00:77 0 EOF". Those of its waiters follow it, with "->"
 * after the number. */
static int
parse_owner (const char *text, int waiter_pid)
{
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  int holder_pid = 0;
  int owner_pid = 0;

  for (char **line = lines; *line != nullptr; line++)
    {
      const char *arrow = strstr (*line, "->");
      char pid_field[16];

      if (sscanf (arrow != nullptr ? arrow : *line, "%*s %*s %*s %*s %15s", pid_field) != 1)
        continue;

      int pid = (int) strtol (pid_field, nullptr, 10);

      if (arrow == nullptr)
        holder_pid = pid;
      else if (pid == waiter_pid && owner_pid != 0 && owner_pid != holder_pid)
        return 0;
      else if (pid == waiter_pid)
        owner_pid = holder_pid;
    }

  return MAX (owner_pid, 0);
}

int
capture_file_locks_find_owner (CaptureFileLocks *self, int pid, int64_t since_us)
{
  if (self->worker != nullptr && g_atomic_int_get (&self->is_worker_done))
    {
      g_free (self->text);
      self->text = g_thread_join (g_steal_pointer (&self->worker));
      self->text_start_us = self->worker_start_us;
    }

  if (self->worker == nullptr)
    {
      g_atomic_int_set (&self->is_worker_done, false);
      self->worker_start_us = g_get_monotonic_time ();
      self->worker = g_thread_try_new ("capture-locks", read_locks, self, nullptr);
    }

  return self->text != nullptr && self->text_start_us >= since_us ? parse_owner (self->text, pid) : 0;
}
