#include "capture-process-tree-private.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "format/capture-diagnostic.h"
#include "linux/capture-segment-fd-private.h"
#include "probe/capture-session.h"

#define MIN_INTERVAL_US (25 * G_TIME_SPAN_MILLISECOND)

/* Also how long the collector may sleep once the members have not changed for RECHECK_INTERVAL_US. */
#define MAX_INTERVAL_US (250 * G_TIME_SPAN_MILLISECOND)

/* Scans take at most 1/SCAN_INTERVAL_FACTOR of the collector's time. */
#define SCAN_INTERVAL_FACTOR 100

/* A member that has been uninstrumented for this long is checked only at this interval. */
#define RECHECK_INTERVAL_US G_TIME_SPAN_SECOND

static constexpr guint MAX_ANCESTORS = 1024;

typedef struct
{
  int pid;
  guint last_scan; /* the last scan that found it */
  bool is_member;
  bool is_script;
  bool is_excluded;
  bool predates_launch;
  int n_segments;
  uint64_t inode; /* of its latest segment */
  int fd_number;  /* that segment's last known descriptor in the process */
  int64_t since_us;
  int64_t listed_us;
} Process;

struct _CaptureProcessTree
{
  GHashTable *processes; /* a set of Process, keyed by its first member; non-members too */
  GArray *scripts;       /* the pidfds of the running roots that are not instrumented */
  int root_pidfd;        /* of the last root that is not a script, or -1 */
  guint scan_count;
  int64_t changed_us; /* when a member was last added, or its segments changed */
  int last_pid;       /* of the system */
  guint n_idle_scans; /* since that changed */
  int64_t listed_us;  /* when the process table was last read */
  int64_t scanned_us;
  int64_t interval_us;
};

static void
close_pidfd (gpointer pidfd)
{
  if (*(const int *) pidfd >= 0)
    close (*(const int *) pidfd);
}

CaptureProcessTree *
capture_process_tree_new (void)
{
  CaptureProcessTree *self = g_new0 (CaptureProcessTree, 1);

  self->processes = g_hash_table_new_full (g_int_hash, g_int_equal, g_free, nullptr);
  self->scripts = g_array_new (false, false, sizeof (int));
  g_array_set_clear_func (self->scripts, close_pidfd);
  self->root_pidfd = -1;
  return self;
}

void
capture_process_tree_free (CaptureProcessTree *self)
{
  g_hash_table_unref (self->processes);
  g_array_unref (self->scripts);
  close_pidfd (&self->root_pidfd);
  g_free (self);
}

static Process *
ensure_process (CaptureProcessTree *self, int pid)
{
  Process *process = g_hash_table_lookup (self->processes, &pid);

  if (process == nullptr)
    {
      process = g_new0 (Process, 1);
      *process = (Process){ .pid = pid, .since_us = g_get_monotonic_time () };
      g_hash_table_add (self->processes, process);
    }

  return process;
}

void
capture_process_tree_exclude_existing (CaptureProcessTree *self)
{
  g_autoptr (GArray) pids = capture_proc_list_ids (0);

  self->scan_count++;
  for (guint i = 0; i < pids->len; i++)
    {
      Process *process = ensure_process (self, g_array_index (pids, int, i));

      process->last_scan = self->scan_count;
      process->predates_launch = true;
    }
}

void
capture_process_tree_add_root (CaptureProcessTree *self, int pid, bool is_script)
{
  Process *process = ensure_process (self, pid);

  process->is_member = true;
  process->is_script = is_script;
  self->changed_us = process->since_us;

  int pidfd = capture_pidfd_open (pid);
  if (!is_script)
    {
      close_pidfd (&self->root_pidfd);
      self->root_pidfd = pidfd;
    }
  else if (pidfd >= 0)
    g_array_append_val (self->scripts, pidfd);
}

int64_t
capture_process_tree_prepare_wait (CaptureProcessTree *self, GArray *poll_fds)
{
  int pidfd = self->scripts->len > 0 ? g_array_index (self->scripts, int, 0) : self->root_pidfd;
  int64_t now_us = g_get_monotonic_time ();
  int64_t interval_us =
      now_us - self->changed_us >= RECHECK_INTERVAL_US ? MAX_INTERVAL_US : self->interval_us;

  if (pidfd < 0)
    return 0;

  g_array_append_vals (poll_fds, &(GPollFD){ pidfd, G_IO_IN }, 1);
  return MAX (self->scanned_us + interval_us - now_us, 0) * 1000;
}

bool
capture_process_tree_has_running_script (CaptureProcessTree *self)
{
  while (self->scripts->len > 0 && capture_pidfd_has_exited (g_array_index (self->scripts, int, 0)))
    g_array_remove_index_fast (self->scripts, 0);

  return self->scripts->len > 0;
}

static Process *
update_segment_count (CaptureProcessTree *self, int pid, int change)
{
  Process *process = ensure_process (self, pid);

  process->is_member = true;
  process->n_segments = MAX (process->n_segments + change, 0);
  self->changed_us = process->since_us = g_get_monotonic_time ();

  return process;
}

void
capture_process_tree_add_segment (CaptureProcessTree *self, const CaptureSegmentView *segment)
{
  struct stat file;

  update_segment_count (self, segment->pid, 1)->inode = fstat (segment->fd, &file) == 0 ? file.st_ino : 0;
}

void
capture_process_tree_remove_segment (CaptureProcessTree *self, int pid)
{
  update_segment_count (self, pid, -1);
}

/* Pids wrap around, so a parent may be listed after its child. The collector's subtree is never included. */
static void
resolve_membership (CaptureProcessTree *self, GArray *pids)
{
  g_autofree int *parents = g_new0 (int, pids->len + 1);
  bool has_grown = true;

  for (guint i = 0; i < pids->len; i++)
    parents[i] = capture_procfs_get_parent_pid (g_array_index (pids, int, i));

  while (has_grown)
    {
      has_grown = false;
      for (guint i = 0; i < pids->len; i++)
        {
          Process *process = ensure_process (self, g_array_index (pids, int, i));
          const Process *parent = g_hash_table_lookup (self->processes, &parents[i]);

          if (!process->is_member && parent != nullptr && parent->is_member && process->pid != getpid ())
            {
              process->is_member = has_grown = true;
              self->changed_us = process->since_us;
            }
        }
    }
}

static gboolean
has_exited (gpointer key, gpointer value, gpointer user_data)
{
  return ((const Process *) key)->last_scan != ((const CaptureProcessTree *) user_data)->scan_count;
}

static void
scan_processes (CaptureProcessTree *self)
{
  g_autoptr (GArray) pids = capture_proc_list_ids (0);
  g_autoptr (GArray) new_pids = g_array_new (false, false, sizeof (int));

  self->scan_count++;
  for (guint i = 0; i < pids->len; i++)
    {
      Process *process = ensure_process (self, g_array_index (pids, int, i));

      if (process->last_scan == 0)
        g_array_append_val (new_pids, process->pid);
      process->last_scan = self->scan_count;
    }

  resolve_membership (self, new_pids);
  g_hash_table_foreach_remove (self->processes, has_exited, self);
}

static bool
is_member (CaptureProcessTree *self, int pid)
{
  const Process *process = g_hash_table_lookup (self->processes, &pid);

  return process != nullptr && process->is_member;
}

bool
capture_process_tree_contains (CaptureProcessTree *self, int pid)
{
  /* Bounded, because the reuse of a pid can form a cycle. */
  for (guint depth = 0; pid > 0 && pid != getpid () && depth < MAX_ANCESTORS; depth++)
    if (is_member (self, pid))
      return true;
    else
      pid = capture_procfs_get_parent_pid (pid);

  return false;
}

void
capture_process_tree_mark_members (CaptureProcessTree *self, uint64_t marker)
{
  GHashTableIter iter;
  Process *process;

  /* The second scan finds the children that were forked before their parents were marked. */
  for (int i = 0; i < 2; i++)
    {
      scan_processes (self);
      g_hash_table_iter_init (&iter, self->processes);
      while (g_hash_table_iter_next (&iter, (gpointer *) &process, nullptr))
        if (process->is_member && !process->is_excluded)
          capture_process_set_marker (process->pid, marker);
    }
}

void
capture_process_tree_unmark_members (CaptureProcessTree *self, uint64_t marker)
{
  GHashTableIter iter;
  Process *process;

  scan_processes (self);
  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, (gpointer *) &process, nullptr))
    if (process->is_member)
      capture_process_reset_marker (process->pid, marker, UINT64_MAX);
}

static bool
is_same_session (const char *session, const char *own_path)
{
  char id_text[CAPTURE_SESSION_ID_TEXT_SIZE];

  if (own_path == nullptr)
    return false;

  capture_session_format_id (capture_session_get_id (own_path), id_text);
  return g_str_equal (session, own_path) || g_str_equal (session, id_text);
}

static int
compare_pids (gconstpointer a, gconstpointer b)
{
  return *(const int *) a - *(const int *) b;
}

GArray *
capture_process_tree_list_members (CaptureProcessTree *self)
{
  GArray *pids = g_array_new (false, false, sizeof (int));
  GHashTableIter iter;
  const Process *process;

  scan_processes (self);
  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, (gpointer *) &process, nullptr))
    if (process->is_member)
      g_array_append_val (pids, process->pid);

  g_array_sort (pids, compare_pids);
  return pids;
}

/* A segment outlives an exec() for as long as any child that was forked before it maps its header. */
static bool
needs_check (Process *process, int64_t now_us)
{
  if (!process->is_member || process->is_excluded)
    return false;
  if (now_us - process->listed_us <= RECHECK_INTERVAL_US &&
      (process->n_segments > 0 || now_us - process->since_us >= RECHECK_INTERVAL_US))
    return false;

  process->listed_us = now_us;
  return process->n_segments == 0 ||
         !capture_segment_fd_is_open_in_process (process->pid, process->inode, &process->fd_number);
}

/* Whether the process table may have a new entry. A pid is allocated before its process is listed, so each
 * change causes two scans. A container may report a constant, hence the timeout. */
static bool
needs_scan (CaptureProcessTree *self, int64_t now_us)
{
  int last_pid = capture_procfs_get_last_pid ();

  self->n_idle_scans = last_pid != 0 && last_pid == self->last_pid ? MIN (self->n_idle_scans + 1, 2) : 0;
  self->last_pid = last_pid;
  return self->n_idle_scans < 2 || now_us - self->listed_us >= RECHECK_INTERVAL_US;
}

/* Returns the sorted pids of the members that may have an unrecorded segment. */
static GArray *
list_unrecorded (CaptureProcessTree *self)
{
  GArray *pids = g_array_new (false, false, sizeof (int));
  int64_t now_us = g_get_monotonic_time ();
  GHashTableIter iter;
  Process *process;

  if (now_us < self->scanned_us + self->interval_us)
    return pids;

  if (needs_scan (self, now_us))
    {
      scan_processes (self);
      self->listed_us = now_us;
    }

  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, (gpointer *) &process, nullptr))
    if (needs_check (process, now_us))
      g_array_append_val (pids, process->pid);

  /* The first scan reads the status of every process, so its duration is not typical. On a busy machine a
   * scan may be preempted for a long time, hence the upper bound. */
  self->scanned_us = g_get_monotonic_time ();
  self->interval_us = CLAMP (self->scan_count > 1 ? SCAN_INTERVAL_FACTOR * (self->scanned_us - now_us) : 0,
                             MIN_INTERVAL_US, MAX_INTERVAL_US);

  g_array_sort (pids, compare_pids);
  return pids;
}

static bool
has_view (const GPtrArray *segments, int pid)
{
  for (guint i = 0; i < segments->len; i++)
    if (((const CaptureSegmentView *) g_ptr_array_index (segments, i))->pid == pid)
      return true;

  return false;
}

void
capture_process_tree_open_new_segments (CaptureProcessTree *self,
                                        const char *session,
                                        GPtrArray *segments,
                                        GPtrArray *failures)
{
  g_autoptr (GArray) pids = list_unrecorded (self);

  for (guint i = 0; i < pids->len; i++)
    {
      int pid = g_array_index (pids, int, i);
      g_autoptr (GArray) fds = nullptr;
      g_autoptr (GError) error = nullptr;
      CaptureSegmentHeader header;

      if (!capture_platform_ensure_descriptor_capacity ())
        {
          g_ptr_array_add (failures, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_DESCRIPTOR_LIMIT));
          return;
        }

      fds = has_view (segments, pid) ? nullptr : capture_segment_fd_try_open_all (pid, &header);
      if (fds == nullptr || is_same_session (header.session, session))
        continue;

      /* The process is about to register with another collector, if that is still running. */
      if (header.session[0] != '\0' && header.last_epoch == 0)
        continue;

      if (!capture_segment_view_append_all (segments, fds, pid, &error))
        {
          ensure_process (self, pid)->is_excluded = true;
          g_ptr_array_add (failures, capture_diagnostic_new_from_error (error));
        }
    }
}

static CaptureDescendants
classify_process (const Process *process)
{
  CaptureProcStatus status;

  if (!capture_proc_read_status (process->pid, &status) || status.has_exited)
    return CAPTURE_DESCENDANTS_NONE;

  return process->is_script || capture_segment_fd_is_mapped_in_process (process->pid)
             ? CAPTURE_DESCENDANTS_INSTRUMENTED
             : CAPTURE_DESCENDANTS_UNINSTRUMENTED;
}

CaptureDescendants
capture_process_tree_classify_members (CaptureProcessTree *self, const char *session, uint64_t marker)
{
  g_autofree char *entry = session != nullptr ? g_strconcat ("CAPTURE_SESSION=", session, nullptr) : nullptr;
  CaptureDescendants result = CAPTURE_DESCENDANTS_NONE;
  GHashTableIter iter;
  Process *process;

  scan_processes (self);
  g_hash_table_iter_init (&iter, self->processes);
  while (result != CAPTURE_DESCENDANTS_INSTRUMENTED &&
         g_hash_table_iter_next (&iter, (gpointer *) &process, nullptr))
    if ((process->is_member && !process->is_excluded) ||
        (entry != nullptr && !process->predates_launch &&
         (capture_process_has_marker (process->pid, marker) ||
          capture_procfs_has_environment_entry (process->pid, entry))))
      {
        CaptureDescendants kind = classify_process (process);

        result = MAX (result, kind);
      }

  return result;
}

bool
capture_process_tree_has_instrumented_descendant (int pid)
{
  g_autoptr (CaptureProcessTree) tree = capture_process_tree_new ();
  g_autoptr (GArray) members = nullptr;

  capture_process_tree_add_root (tree, pid, true);
  members = list_unrecorded (tree);
  for (guint i = 0; i < members->len; i++)
    {
      CaptureSegmentHeader header;
      g_autoptr (GArray) fds = capture_segment_fd_try_open_all (g_array_index (members, int, i), &header);

      if (fds != nullptr)
        return true;
    }

  return false;
}
