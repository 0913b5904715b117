/* Assigns unique pids and tids, for export formats that identify processes and threads by those alone.
 *
 * An id that is a duplicate or out of range is replaced by a synthetic one, and the original is appended
 * to the name. Threads and processes with probes get their ids first. */
#pragma once

#include "capture-export-iterator.h"

typedef struct
{
  int64_t number;
  char *name;
} CaptureMappedId;

typedef struct
{
  CaptureMappedId *processes; /* by id */
  guint n_processes;
  CaptureMappedId *threads;
  guint n_threads;
} CapturePidTidMap;

/* With @use_linux_rules, ids are positive and tids are unique across processes. */
CapturePidTidMap capture_pid_tid_map_build (const CaptureExportIterator *iterator, bool use_linux_rules);
void capture_pid_tid_map_clear (CapturePidTidMap *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CapturePidTidMap, capture_pid_tid_map_clear)
