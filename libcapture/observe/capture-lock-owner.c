/* Maps tids from a process's pid namespace to the collector's. */
#include "config.h"

#include "capture-lock-owner-private.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* From <linux/nsfs.h> of Linux 6.11. */
#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR (0xb7, 0x6, int)
#endif

/* Scanning a process's threads may take one part in this many of the time. */
static constexpr int64_t SCAN_TIME_DIVISOR = 100;

struct _CaptureOwnerMap
{
  int pid;
  bool is_in_child_namespace;
  GHashTable *tids; /* by namespace tid */
  int64_t next_scan_us;
};

CaptureOwnerMap *
capture_owner_map_new (int pid)
{
  CaptureOwnerMap *self = g_new0 (CaptureOwnerMap, 1);
  CaptureProcStatus status;

  self->pid = pid;
  self->is_in_child_namespace = !capture_proc_read_status (pid, &status) || status.is_in_child_namespace;
  self->tids = g_hash_table_new (nullptr, nullptr);
  return self;
}

void
capture_owner_map_free (CaptureOwnerMap *self)
{
  g_hash_table_unref (self->tids);
  g_free (self);
}

/* Returns 0 if there is no such thread, and -1 if the kernel cannot translate tids. */
static int
translate_with_ioctl (CaptureOwnerMap *self, int namespace_tid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/ns/pid", self->pid);
  int fd = open (path, O_RDONLY | O_CLOEXEC);

  if (fd < 0)
    return -1;

  int tid = ioctl (fd, NS_GET_PID_FROM_PIDNS, namespace_tid);

  if (tid < 0 && errno == ESRCH)
    tid = 0;
  close (fd);
  return tid;
}

/* Finds only the threads of the process itself. */
static int
translate_with_scan (CaptureOwnerMap *self, int namespace_tid)
{
  int tid = GPOINTER_TO_INT (g_hash_table_lookup (self->tids, GINT_TO_POINTER (namespace_tid)));
  int64_t start_us = g_get_monotonic_time ();
  CaptureProcStatus status;

  if (tid != 0 && capture_proc_read_status (tid, &status) && status.namespace_tid == namespace_tid)
    return tid;
  if (start_us < self->next_scan_us)
    return 0;

  g_autoptr (GArray) tids = capture_proc_list_ids (self->pid);

  g_hash_table_remove_all (self->tids);
  for (guint i = 0; i < tids->len; i++)
    if (capture_proc_read_status (g_array_index (tids, int, i), &status))
      g_hash_table_insert (self->tids, GINT_TO_POINTER (status.namespace_tid),
                           GINT_TO_POINTER (g_array_index (tids, int, i)));

  self->next_scan_us = start_us + (g_get_monotonic_time () - start_us) * SCAN_TIME_DIVISOR;
  return GPOINTER_TO_INT (g_hash_table_lookup (self->tids, GINT_TO_POINTER (namespace_tid)));
}

bool
capture_owner_map_find (CaptureOwnerMap *self, int namespace_tid, bool is_process_shared, int *pid, int *tid)
{
  CaptureProcStatus status;

  *pid = self->pid;
  *tid = self->is_in_child_namespace ? translate_with_ioctl (self, namespace_tid) : namespace_tid;
  if (*tid < 0)
    *tid = translate_with_scan (self, namespace_tid);
  if (*tid == 0 || !is_process_shared)
    return *tid != 0;
  if (!capture_proc_read_status (*tid, &status))
    return false;

  *pid = status.pid;
  return true;
}
