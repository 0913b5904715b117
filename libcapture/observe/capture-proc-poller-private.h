/* Observes processes by polling /proc, where perf events are unavailable. It reports their threads, their
 * descendants, thread states and stalls to a thread table. Use it only on that table's thread. Times are on
 * CLOCK_MONOTONIC. */
#pragma once

#include "capture-thread-table-private.h"

typedef struct _CaptureProcPoller CaptureProcPoller;

CaptureProcPoller *capture_proc_poller_new (CaptureThreadTable *table);
void capture_proc_poller_free (CaptureProcPoller *self);

/* Polls @pid from now on. Its threads may be in the table already. Does nothing if it is polled already, or
 * has exited. */
void capture_proc_poller_attach (CaptureProcPoller *self, int pid);

/* Returns the time for the next call, or INT64_MAX if no process is left. An earlier call does nothing. */
int64_t capture_proc_poller_poll (CaptureProcPoller *self);

/* Returns a time before which nothing more will be reported, even after a later attach. It lags by a quarter
 * of a second or more, because the kernel accounts for a wait for a CPU only when it ends. It does not lag
 * while no process is polled. */
int64_t capture_proc_poller_get_watermark (CaptureProcPoller *self);

/* Reports what is pending, before the observer stops. */
void capture_proc_poller_finish (CaptureProcPoller *self);
