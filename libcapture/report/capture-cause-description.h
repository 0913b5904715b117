/* Formats causes and locks as translated text, for both the window and the command line.
 *
 * The caller frees the results. They are plain text that contains the program's names and paths: escape them
 * for a terminal or for markup. */
#pragma once

#include "analysis/capture-causes.h"
#include "analysis/capture-locks.h"

/* The sentence about the main cause: "38.0 ms in store (items.c:88), waiting for a mutex held by journal (tid
 * 412), which was in fsync on /data/journal". Returns nullptr if @causes is nullptr, or if nothing was
 * observed. */
char *capture_describe_causes (const GArray *causes);

/* The same sentence about one cause. */
char *capture_describe_cause (const CaptureCause *cause);

/* What the thread was doing, without the duration and without the activity of a lock's owner: "in fsync on
 * /data/journal, called from flush (journal.c:30)". */
char *capture_describe_activity (const CaptureCause *cause);

/* "CPU", "Page faults", "Lock" */
const char *capture_cause_get_title (const CaptureCause *cause);

/* "store (items.c:88)", or "deflate (libz.so.1)" if it has no source line. */
char *capture_describe_stack_frame (const CaptureStackFrame *frame);

/* "journal (tid 412)" */
char *capture_describe_thread_ref (const CaptureThreadRef *ref);

/* Its name, or else its path, or else its address. */
char *capture_describe_lock (const CaptureLock *lock);

/* "worker (tid 7), worker (tid 8) and 3 more", of an array of CaptureLockThread. */
char *capture_describe_lock_threads (const GArray *threads);
