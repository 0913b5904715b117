/* Ranks the locks on which threads were observed to wait, for `report --locks` and the Locks view. */
#pragma once

#include "query/capture-thread-states.h"

/* A thread's part in the waits for one lock. */
typedef struct
{
  CaptureThreadRef ref;
  guint thread; /* CaptureThread.id, or CAPTURE_NO_THREAD for an owner that is not in the trace */
  int64_t time_ns;
  uint64_t count;
} CaptureLockThread;

/* Times are clipped to the range. Strings belong to the trace, and are nullptr if they were not observed. */
typedef struct
{
  guint process;
  uint64_t address; /* 0 for a file lock */
  const char *type;
  const char *name;
  const char *path;

  int64_t total_ns;
  uint64_t count;
  int64_t max_ns;
  guint longest_thread; /* the wait that took max_ns */
  int64_t longest_start_ns;

  GArray *waiters; /* CaptureLockThread, by descending time_ns */
  GArray *owners;  /* likewise, with the time that others waited for them */
  GArray *stack;   /* the stack that waited longest in total: CaptureStackFrame, innermost first */
} CaptureLock;

/* Returns the CaptureLock entries in the range of @stats, by descending total_ns. Only the waits of the
 * threads whose states @stats has are counted. Thread-safe, may block on disk I/O, and fails only if
 * cancelled. Free the result with g_array_unref(). */
GArray *capture_stats_list_locks (const CaptureStats *stats, GCancellable *cancellable, GError **error);
