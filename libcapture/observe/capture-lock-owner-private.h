/* Identifies the thread whose tid is stored in a lock. That tid is in the pid namespace of the lock's
 * process, and may be stale. One thread at a time. */
#pragma once

#include "capture-proc-thread-private.h"

typedef struct _CaptureOwnerMap CaptureOwnerMap;

/* Serves the threads of process @pid. */
CaptureOwnerMap *capture_owner_map_new (int pid);
void capture_owner_map_free (CaptureOwnerMap *self);

/* Stores the pid and tid that the collector's namespace has for @namespace_tid. The thread is in the map's
 * process, or with @is_process_shared in any. Returns false if there is none; it may also have exited. */
bool
capture_owner_map_find (CaptureOwnerMap *self, int namespace_tid, bool is_process_shared, int *pid, int *tid);
