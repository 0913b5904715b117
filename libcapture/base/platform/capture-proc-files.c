/* Implements capture-proc-files.h. */
#include "config.h"

#include "capture-proc-files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* PF_EXITING, in the flags field of stat. */
static constexpr uint64_t FLAG_EXITING = 4;

bool
capture_proc_is_of_own_namespace (void)
{
  static gsize result;

  if (g_once_init_enter (&result))
    {
      g_autofree char *pid = g_file_read_link ("/proc/self", nullptr);

      g_once_init_leave (&result, pid != nullptr && strtol (pid, nullptr, 10) == getpid () ? 1 : 2);
    }

  return result == 1;
}

char *
capture_proc_read_file (int pid, const char *name, gsize *size)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/%s", pid, name);
  char *contents = nullptr;

  return capture_proc_is_of_own_namespace () && g_file_get_contents (path, &contents, size, nullptr)
             ? contents
             : nullptr;
}

bool
capture_proc_parse_stat (const char *text, CaptureProcStat *stat)
{
  /* The name may contain parentheses and spaces. */
  const char *name = strchr (text, '(');
  const char *cursor = strrchr (text, ')');
  uint64_t fields[29] = {}; /* indexed as in proc_pid_stat(5) */
  int64_t tick_ns = 1'000'000'000 / sysconf (_SC_CLK_TCK);

  if (name == nullptr || cursor == nullptr || cursor < name || strlen (cursor) < 4)
    {
      errno = EINVAL;
      return false;
    }

  *stat = (CaptureProcStat){ .state = cursor[2] };
  memcpy (stat->name, name + 1, MIN ((size_t) (cursor - name - 1), sizeof stat->name - 1));
  cursor += 3;
  for (guint i = 4; i < G_N_ELEMENTS (fields); i++)
    {
      char *end;

      fields[i] = strtoull (cursor, &end, 10);
      cursor = end;
    }

  stat->parent_pid = (int) fields[4];
  stat->is_exiting = (fields[9] & FLAG_EXITING) != 0 || stat->state == 'Z' || stat->state == 'X';
  stat->n_page_faults = fields[10] + fields[12];
  stat->cpu_ns = (int64_t) (fields[14] + fields[15]) * tick_ns;
  stat->n_threads = (int) fields[20];
  stat->start_ns = (int64_t) fields[22] * tick_ns;
  stat->stack_start = fields[28];
  return true;
}

bool
capture_proc_read_stat (int pid, CaptureProcStat *stat)
{
  g_autofree char *text = capture_proc_read_file (pid, "stat", nullptr);

  return text != nullptr && capture_proc_parse_stat (text, stat);
}

/* The numbers on one line of "status". */
typedef struct
{
  int64_t first;
  int64_t second;
  int64_t last;
  guint count;
} Numbers;

/* Each number is @fallback if the line that starts with @key lacks it. */
static Numbers
find_numbers (const char *text, const char *key, int64_t fallback)
{
  const char *cursor = strstr (text, key);
  Numbers numbers = { fallback, fallback, fallback };

  for (cursor = cursor != nullptr ? cursor + strlen (key) : ""; *cursor == '\t'; numbers.count++)
    {
      char *end;

      numbers.last = strtoll (cursor + 1, &end, 10);
      cursor = end;
      if (numbers.count < 2)
        *(numbers.count == 0 ? &numbers.first : &numbers.second) = numbers.last;
    }

  return numbers;
}

bool
capture_proc_read_status (int pid, CaptureProcStatus *status)
{
  g_autofree char *text = capture_proc_read_file (pid, "status", nullptr);

  if (text == nullptr)
    return false;

  Numbers tids = find_numbers (text, "\nNSpid:", pid);
  Numbers uids = find_numbers (text, "\nUid:", -1);

  status->pid = (int) find_numbers (text, "\nTgid:", pid).first;
  status->parent_pid = (int) find_numbers (text, "\nPPid:", 0).first;
  status->namespace_pid = (int) find_numbers (text, "\nNStgid:", status->pid).last;
  status->namespace_tid = (int) tids.last;
  status->is_in_child_namespace = tids.count > 1;
  status->n_seccomp_filters =
      (int) find_numbers (text, "\nSeccomp_filters:", find_numbers (text, "\nSeccomp:", 0).first != 0).first;
  status->uid = (uid_t) uids.first;
  status->effective_uid = (uid_t) uids.second;
  status->main_thread_has_exited =
      strstr (text, "\nState:\tZ") != nullptr || strstr (text, "\nState:\tX") != nullptr;
  status->has_exited = status->main_thread_has_exited && find_numbers (text, "\nThreads:", 1).first <= 1;

  /* The ids are 0 while the process is being reaped. */
  return status->pid > 0;
}

GArray *
capture_proc_list_ids (int pid)
{
  GArray *ids = g_array_new (false, false, sizeof (int));
  g_autofree char *path = pid != 0 ? g_strdup_printf ("/proc/%d/task", pid) : g_strdup ("/proc");
  DIR *directory = capture_proc_is_of_own_namespace () ? opendir (path) : nullptr;

  if (directory == nullptr)
    return ids;

  for (const struct dirent *entry; (entry = readdir (directory)) != nullptr;)
    {
      int id = (int) strtol (entry->d_name, nullptr, 10);

      if (id > 0)
        g_array_append_val (ids, id);
    }

  closedir (directory);
  return ids;
}

char *
capture_proc_read_descriptor_path (int pid, int fd)
{
  g_autofree char *link =
      fd == AT_FDCWD ? g_strdup_printf ("/proc/%d/cwd", pid) : g_strdup_printf ("/proc/%d/fd/%d", pid, fd);

  return capture_proc_is_of_own_namespace () ? g_file_read_link (link, nullptr) : nullptr;
}
