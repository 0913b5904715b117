#include "capture-procfs-private.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/capture-session.h"

int
capture_procfs_get_parent_pid (int pid)
{
  CaptureProcStatus status;

  return capture_proc_read_status (pid, &status) ? status.parent_pid : 0;
}

int
capture_procfs_get_last_pid (void)
{
  g_autofree char *text = nullptr;
  const char *field =
      g_file_get_contents ("/proc/loadavg", &text, nullptr, nullptr) ? strrchr (text, ' ') : nullptr;

  return field != nullptr ? (int) g_ascii_strtoll (field, nullptr, 10) : 0;
}

char *
capture_procfs_read_name (int pid)
{
  char *name = capture_proc_read_file (pid, "comm", nullptr);

  return name != nullptr ? g_strchomp (name) : nullptr;
}

char *
capture_procfs_read_thread_name (int pid, int tid)
{
  g_autofree char *path = g_strdup_printf ("task/%d/comm", tid);
  char *name = capture_proc_read_file (pid, path, nullptr);

  return name != nullptr ? g_strchomp (name) : nullptr;
}

bool
capture_procfs_has_readable_executable (int pid)
{
  g_autofree char *link = g_strdup_printf ("/proc/%d/exe", pid);
  g_autofree char *path = g_file_read_link (link, nullptr);

  return path != nullptr;
}

void
capture_procfs_read_cpu_use (int pid, int64_t *cpu_time_ns, double *cpu_percent)
{
  CaptureProcStat stat;
  struct timespec now;

  *cpu_time_ns = 0;
  *cpu_percent = 0;
  if (!capture_proc_read_stat (pid, &stat))
    return;

  clock_gettime (CLOCK_BOOTTIME, &now);
  double age_ns = (double) now.tv_sec * 1e9 + (double) (now.tv_nsec - stat.start_ns);

  *cpu_time_ns = stat.cpu_ns;
  *cpu_percent = 100 * (double) stat.cpu_ns / MAX (age_ns, 1e9 / (double) sysconf (_SC_CLK_TCK));
}

uint64_t
capture_process_set_marker (int pid, uint64_t marker)
{
  struct rlimit limit = { RLIM_INFINITY };

  if (prlimit (pid, RLIMIT_LOCKS, nullptr, &limit) == 0 &&
      (limit.rlim_cur == RLIM_INFINITY || capture_session_is_marker (limit.rlim_cur) ||
       capture_is_run_marker (limit.rlim_cur)))
    prlimit (pid, RLIMIT_LOCKS, &(struct rlimit){ marker, limit.rlim_max }, nullptr);

  return limit.rlim_cur;
}

bool
capture_process_has_marker (int pid, uint64_t marker)
{
  struct rlimit limit;

  return prlimit (pid, RLIMIT_LOCKS, nullptr, &limit) == 0 && limit.rlim_cur == marker;
}

void
capture_process_reset_marker (int pid, uint64_t marker, uint64_t previous)
{
  struct rlimit limit;

  if (prlimit (pid, RLIMIT_LOCKS, nullptr, &limit) == 0 && limit.rlim_cur == marker)
    prlimit (pid, RLIMIT_LOCKS, &(struct rlimit){ MIN (previous, limit.rlim_max), limit.rlim_max }, nullptr);
}

char *
capture_procfs_read_command_line (int pid)
{
  gsize size = 0;
  g_autofree char *arguments = capture_proc_read_file (pid, "cmdline", &size);

  for (gsize i = 0; i < size; i++)
    if (arguments[i] == '\0')
      arguments[i] = ' ';

  return g_utf8_make_valid (arguments != nullptr ? g_strchomp (arguments) : "", -1);
}

bool
capture_procfs_has_mapping (int pid, const char *substring)
{
  g_autofree char *maps = capture_proc_read_file (pid, "maps", nullptr);

  return maps != nullptr && strstr (maps, substring) != nullptr;
}

bool
capture_procfs_has_environment_entry (int pid, const char *entry)
{
  gsize size = 0;
  g_autofree char *environment = capture_proc_read_file (pid, "environ", &size);

  return environment != nullptr && memmem (environment, size, entry, strlen (entry) + 1) != nullptr;
}

/* After the main thread has exited, only the other threads list the descriptors. */
DIR *
capture_procfs_open_descriptors (int pid, const CaptureProcStatus *status)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GArray) tids = nullptr;

  if (!status->main_thread_has_exited)
    return opendir (path);

  tids = capture_proc_list_ids (pid);
  for (guint i = 0; i < tids->len; i++)
    if (g_array_index (tids, int, i) != pid)
      {
        g_autofree char *fd_path = g_strdup_printf ("/proc/%d/task/%d/fd", pid, g_array_index (tids, int, i));

        return opendir (fd_path);
      }

  errno = ENOENT;
  return nullptr;
}

char *
capture_procfs_get_descriptor_link (int pid, int fd)
{
  return g_strdup_printf ("/proc/%d/fd/%d", pid, fd);
}

char *
capture_procfs_get_own_descriptor_link (int fd)
{
  return g_strdup_printf ("/proc/thread-self/fd/%d", fd);
}

GStrv
capture_procfs_list_module_paths (int pid, const char *path, bool has_build_id)
{
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();
  g_autofree char *executable_link = g_strdup_printf ("/proc/%d/exe", pid);
  g_autofree char *executable = g_file_read_link (executable_link, nullptr);
  g_autofree char *deleted_path = g_strconcat (path, " (deleted)", nullptr);
  g_autofree char *container_path = g_strdup_printf ("/proc/%d/root/%s", pid, path);

  /* If the executable was deleted, any file that is now at @path is a different one. */
  if (g_strcmp0 (executable, deleted_path) == 0)
    g_strv_builder_add (paths, executable_link);
  g_strv_builder_add (paths, path);

  /* The pid may have been reused, so without a build id nothing verifies what is found through it. */
  if (has_build_id)
    g_strv_builder_add_many (paths, executable_link, container_path, nullptr);

  return g_strv_builder_end (paths);
}

int
capture_pidfd_open (int pid)
{
  return (int) syscall (SYS_pidfd_open, pid, 0);
}

bool
capture_pidfd_has_exited (int pidfd)
{
  return poll (&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}
