#include "config.h"

#include "capture-discovery-private.h"

#include <errno.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "linux/capture-segment-fd-private.h"

#define MIN_WAIT_INTERVAL_US 5000
#define START_UP_US 200000
#define MAX_ANCESTORS 1000

char *
capture_discovery_get_process_name (int pid)
{
  return capture_procfs_read_name (pid);
}

static int
parse_pid (const char *text)
{
  guint64 pid = 0;

  g_ascii_string_to_unsigned (text, 10, 1, G_MAXINT, &pid, nullptr);
  return (int) pid;
}

bool
capture_discovery_has_loaded_probes (int pid)
{
  return capture_segment_fd_is_mapped_in_process (pid) || capture_procfs_has_mapping (pid, "/libcapture.so");
}

/* Whether libcapture has disabled itself because a launcher installed a seccomp filter just before exec. */
static bool
is_disabled_by_filter (int pid)
{
  CaptureProcStatus status;
  CaptureProcStatus parent = {};

  if (!capture_proc_read_status (pid, &status) || status.n_seccomp_filters == 0)
    return false;

  capture_proc_read_status (status.parent_pid, &parent);
  return status.n_seccomp_filters != parent.n_seccomp_filters &&
         capture_procfs_has_mapping (pid, "/libcapture.so") &&
         !capture_segment_fd_is_mapped_in_process (pid) &&
         !capture_procfs_has_environment_entry (pid, "CAPTURE_DISABLE=1");
}

static void
set_not_instrumented_error (int pid, GError **error)
{
  g_autofree char *comm = capture_procfs_read_name (pid);
  g_autofree char *name = g_utf8_make_valid (comm != nullptr ? comm : "?", -1);

  if (capture_segment_fd_is_mapped_in_process (pid))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED,
                 _ ("Process %d (%s) has closed libcapture’s shared memory descriptor, or has not reached a "
                    "probe since it was forked. Launch it instead."),
                 pid, name);
  else if (is_disabled_by_filter (pid))
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED,
        _ ("The probes of process %d (%s) are disabled, since it inherited a seccomp filter that may "
           "kill it for recording. If the filter is harmless, start it with CAPTURE_TRUST_SECCOMP=1."),
        pid, name);
  else if (capture_procfs_has_mapping (pid, "/libcapture.so"))
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED,
        _ ("Process %d (%s) has loaded libcapture, but CAPTURE_DISABLE or a file limit has disabled it."),
        pid, name);
  else
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED,
                 _ ("Process %d (%s) is not instrumented. Add probes from capture.h to it, and link it with "
                    "libcapture."),
                 pid, name);
}

GArray *
capture_discovery_open_segments (int pid, GError **error)
{
  g_autoptr (GArray) fds = nullptr;
  GArray *mapped_fds;
  CaptureSegmentHeader header;
  CaptureProcStatus status;

  if (!capture_proc_read_status (pid, &status))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_MISSING,
                 _ ("There is no process %d. It may have exited."), pid);
  else if (status.pid != pid)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_MISSING,
                 _ ("%d is a thread, not a process. Attach to its process, %d."), pid, status.pid);
  else if (status.has_exited ||
           ((fds = capture_segment_fd_open_all (pid, &status, &header)) == nullptr && errno == ENOENT))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_MISSING, _ ("Process %d has exited."), pid);
  else if (fds == nullptr && status.uid != geteuid ())
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_FORBIDDEN,
                 _ ("Process %d belongs to another user. Attach to it as that user."), pid);
  else if (fds == nullptr)
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_FORBIDDEN,
        _ ("Process %d cannot be inspected: it has elevated privileges, or has disabled PR_SET_DUMPABLE."),
        pid);
  else if (fds->len > 0)
    return g_steal_pointer (&fds);
  else if ((mapped_fds = capture_segment_fd_open_mapped (pid, &status, &header)) != nullptr)
    return mapped_fds;
  else
    set_not_instrumented_error (pid, error);

  return nullptr;
}

void
capture_process_info_free (gpointer data)
{
  CaptureProcessInfo *process = data;

  g_free (process->name);
  g_free (process->command);
  g_free (process);
}

static int
compare_processes (gconstpointer a, gconstpointer b)
{
  const CaptureProcessInfo *x = *(const CaptureProcessInfo *const *) a;
  const CaptureProcessInfo *y = *(const CaptureProcessInfo *const *) b;

  return x->is_instrumented != y->is_instrumented ? y->is_instrumented - x->is_instrumented : x->pid - y->pid;
}

/* Returns nullptr for a kernel thread, or a process that has exited or that this user may not inspect. */
static char *
read_uninstrumented_name (int pid)
{
  g_autofree char *name = pid != getpid () && capture_procfs_has_readable_executable (pid)
                              ? capture_procfs_read_name (pid)
                              : nullptr;

  return name != nullptr ? g_utf8_make_valid (name, -1) : nullptr;
}

GPtrArray *
capture_discovery_list_processes (bool includes_uninstrumented)
{
  GPtrArray *processes = g_ptr_array_new_with_free_func (capture_process_info_free);
  g_autoptr (GArray) pids = capture_proc_list_ids (0);

  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      CaptureSegmentHeader header = {};
      g_autoptr (GArray) fds = capture_segment_fd_try_open_all (pid, &header);
      CaptureProcessInfo process = { .pid = pid, .is_instrumented = fds != nullptr };

      if (process.is_instrumented)
        {
          process.name = g_utf8_make_valid (header.name, -1);
          process.is_recorded =
              header.output_fd != 0 ||
              capture_platform_is_byte_locked (g_array_index (fds, int, 0), CAPTURE_LOCK_COLLECTOR);
        }
      else if (!includes_uninstrumented || (process.name = read_uninstrumented_name (pid)) == nullptr)
        continue;

      process.command = capture_procfs_read_command_line (pid);
      capture_procfs_read_cpu_use (pid, &process.cpu_time_ns, &process.cpu_percent);
      g_ptr_array_add (processes, g_memdup2 (&process, sizeof process));
    }

  g_ptr_array_sort (processes, compare_processes);
  return processes;
}

GStrv
capture_discovery_describe_sandboxed_processes (void)
{
  g_autoptr (GStrvBuilder) messages = g_strv_builder_new ();
  g_autoptr (GArray) pids = capture_proc_list_ids (0);

  for (guint i = 0; i < pids->len; i++)
    if (is_disabled_by_filter (g_array_index (pids, int, i)))
      {
        g_autoptr (GError) cause = nullptr;

        set_not_instrumented_error (g_array_index (pids, int, i), &cause);
        g_strv_builder_add (messages, cause->message);
      }

  return g_strv_builder_end (messages);
}

/* Compares @name with the program's name, and with the name that ps shows, which is truncated. */
static bool
matches_name (const CaptureProcessInfo *process, const char *name)
{
  g_autofree char *comm = capture_procfs_read_name (process->pid);
  g_autofree char *first_word = g_strndup (process->command, strcspn (process->command, " "));
  g_autofree char *basename = g_path_get_basename (first_word);

  return g_str_equal (process->name, name) || (comm != nullptr && g_str_equal (comm, name)) ||
         (!process->is_instrumented && g_str_has_prefix (name, process->name) &&
          g_str_equal (basename, name));
}

static bool
has_ancestor_among (int pid, GHashTable *pids)
{
  for (guint n = 0; n < MAX_ANCESTORS && (pid = capture_procfs_get_parent_pid (pid)) != 0; n++)
    if (g_hash_table_contains (pids, GINT_TO_POINTER (pid)))
      return true;

  return false;
}

static int
resolve_pid (const char *pid_or_name, bool *is_uninstrumented, GError **error)
{
  g_autofree char *name = g_utf8_make_valid (pid_or_name, -1);
  g_autoptr (GPtrArray) processes = nullptr;
  g_autoptr (GHashTable) named = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GString) pids = g_string_new (nullptr);
  int pid = parse_pid (name);
  guint n_found = 0;

  if (pid != 0)
    return pid;

  processes = capture_discovery_list_processes (true);
  for (guint i = 0; i < processes->len; i++)
    {
      const CaptureProcessInfo *process = g_ptr_array_index (processes, i);

      /* The instrumented processes come first. */
      if (!process->is_instrumented && !*is_uninstrumented && g_hash_table_size (named) > 0)
        break;
      *is_uninstrumented = !process->is_instrumented;
      if (matches_name (process, name))
        g_hash_table_add (named, GINT_TO_POINTER (process->pid));
    }

  for (guint i = 0; i < processes->len; i++)
    {
      int process = ((const CaptureProcessInfo *) g_ptr_array_index (processes, i))->pid;

      if (g_hash_table_contains (named, GINT_TO_POINTER (process)) && !has_ancestor_among (process, named))
        {
          pid = process;
          g_string_append_printf (pids, "%s%d", n_found++ > 0 ? ", " : "", pid);
        }
    }

  if (n_found == 0)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_MISSING,
                 _ ("No process of yours is named “%s”."), name);
  else if (n_found > 1)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_AMBIGUOUS,
                 _ ("More than one process is named “%s”: %s. Choose one by its pid."), name, pids->str);

  return n_found == 1 ? pid : 0;
}

int
capture_discovery_resolve_pid (const char *pid_or_name, GError **error)
{
  return resolve_pid (pid_or_name, &(bool){ false }, error);
}

static int
wait_for_process (const char *pid_or_name,
                  void (*on_wait) (const char *name),
                  GCancellable *cancellable,
                  GError **error)
{
  int64_t deadline_us = 0;

  for (bool is_first = true; !g_cancellable_set_error_if_cancelled (cancellable, error); is_first = false)
    {
      g_autoptr (GError) cause = nullptr;
      int64_t start_us = g_get_monotonic_time ();
      bool is_uninstrumented = false;
      int pid = resolve_pid (pid_or_name, &is_uninstrumented, &cause);

      /* A program that has just been executed may still be loading libcapture. */
      if (pid != 0 && is_uninstrumented && deadline_us == 0)
        deadline_us = start_us + START_UP_US;
      if (pid != 0 && is_uninstrumented && start_us < deadline_us)
        {
          g_usleep (MIN_WAIT_INTERVAL_US);
          continue;
        }

      /* Among several interpreters or shells, the one that is meant may be about to load libcapture. */
      if (pid != 0 ||
          !(is_uninstrumented || g_error_matches (cause, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_MISSING)))
        {
          if (cause != nullptr)
            g_propagate_error (error, g_steal_pointer (&cause));
          return pid;
        }

      if (is_first && on_wait != nullptr)
        on_wait (pid_or_name);

      /* A scan of /proc is slow on a machine with many processes, so the interval follows its cost. */
      g_usleep ((gulong) CLAMP (10 * (g_get_monotonic_time () - start_us), MIN_WAIT_INTERVAL_US,
                                G_USEC_PER_SEC / 4));
    }

  return 0;
}

GArray *
capture_discovery_resolve_pids (const char *const *pids_or_names,
                                bool waits,
                                void (*on_wait) (const char *name),
                                GCancellable *cancellable,
                                GError **error)
{
  g_autoptr (GArray) pids = g_array_new (false, false, sizeof (int));
  g_autoptr (GHashTable) seen = g_hash_table_new (nullptr, nullptr);

  for (const char *const *target = pids_or_names; *target != nullptr; target++)
    {
      int pid = waits ? wait_for_process (*target, on_wait, cancellable, error)
                      : capture_discovery_resolve_pid (*target, error);

      if (pid == 0)
        return nullptr;
      if (g_hash_table_add (seen, GINT_TO_POINTER (pid)))
        g_array_append_val (pids, pid);
    }

  return g_steal_pointer (&pids);
}
