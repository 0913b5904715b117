/* Classifies events as waits, in which a process is blocked on the others, or as work. */
#pragma once

#include "capture-trace.h"

/* Returns the set of the CaptureEvent values that are waits. May block on disk I/O. Incomplete if cancelled.
 */
GHashTable *capture_stats_find_wait_events (CaptureStats *stats, GCancellable *cancellable);
