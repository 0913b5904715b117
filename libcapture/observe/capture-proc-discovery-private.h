/* Finds new threads and processes without being notified of them. The kernel allocates ids in sequence, and
 * /proc/loadavg shows the latest, so while none is created a poll costs one read. One thread at a time. */
#pragma once

#include "capture-proc-thread-private.h"

typedef struct _CaptureProcDiscovery CaptureProcDiscovery;

/* Receives a new thread that may belong to the observed processes or to a child of theirs, possibly more than
 * once, and parents before children. */
typedef void CaptureDiscoveryFunc (int tid, const CaptureProcStatus *status, gpointer user_data);

/* Finds what is created from now on, and if @first_pid is not 0, what was created just after that process.
 * The keys of @processes, which it does not copy, are the observed pids. */
CaptureProcDiscovery *capture_proc_discovery_new (GHashTable *processes,
                                                  int first_pid,
                                                  CaptureDiscoveryFunc *func,
                                                  gpointer user_data);
void capture_proc_discovery_free (CaptureProcDiscovery *self);

/* Examines a limited number of new ids. It skips them if they are created faster than that. */
void capture_proc_discovery_poll (CaptureProcDiscovery *self);

/* Lists /proc, and reports the main thread of each process that the previous list lacked. O(processes). */
void capture_proc_discovery_scan (CaptureProcDiscovery *self);
