/* Observes processes with perf events, and reports their threads, mappings, states and stack samples to a
 * thread table. One thread at a time. */
#pragma once

#include "capture-observer.h"
#include "capture-thread-table-private.h"

typedef struct _CapturePerfSource CapturePerfSource;

/* Nothing is reported about a time more than this long before the last poll, except the start of a longer
 * wait for a CPU. */
constexpr int64_t CAPTURE_PERF_SOURCE_LAG_NS = 250'000'000;

/* The calling thread must outlive the result. Returns nullptr and sets errno if perf events are unavailable.
 */
CapturePerfSource *capture_perf_source_new (CaptureThreadTable *table,
                                            CaptureBinaryCache *binaries,
                                            const CaptureObserverOptions *options);
void capture_perf_source_free (CapturePerfSource *self);

/* These return 0 or an errno value: ESRCH if the process has exited. The second observes each future child of
 * the calling thread, from its exec() on. */
int capture_perf_source_attach (CapturePerfSource *self, int pid);
int capture_perf_source_prepare_launch (CapturePerfSource *self);

/* Processes the available records. Returns the time for the next call, or INT64_MAX. Call it earlier if the
 * descriptor is readable. That is -1 while the calls are frequent enough without it. */
int64_t capture_perf_source_poll (CapturePerfSource *self);
int capture_perf_source_get_fd (CapturePerfSource *self);

/* The kernel removes the events of a process that gains privileges in exec(). Returns such a process, whose
 * main thread remains in the table, or 0. */
int capture_perf_source_take_detached_process (CapturePerfSource *self);

/* Reports everything up to @time_ns, before the observer stops. */
void capture_perf_source_finish (CapturePerfSource *self, int64_t time_ns);
