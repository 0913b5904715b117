/* The zones that each thread had open when its process ended. */
#pragma once

#include "query/capture-lanes.h"

typedef struct
{
  char *thread;           /* its name and tid, and its process if the trace has several */
  char *zones;            /* "main › parse › token", or "in no zone" */
  char *detail;           /* the innermost zone's elapsed time and source location; or "" */
  CaptureSpan *innermost; /* nullptr if no zone was open */
} PvFinalStack;

/* Returns PvFinalStack entries for the threads of processes that ended with an open zone, with non-empty
 * stacks first. A process that outlived the recording has none. @whole_stats are of the whole trace.
 * Thread-safe; may block on disk I/O. */
GPtrArray *pv_final_stacks_find (CaptureStats *whole_stats, GCancellable *cancellable);
