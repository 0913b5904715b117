/* Per-process lookups in the statistics of a trace with several processes. Thread-safe. */
#pragma once

#include "query/capture-processes.h"

/* Returns nullptr for PV_ANY_THREAD, and for a thread that is newer than @stats. */
const CaptureProcess *pv_process_get_for_thread (const CaptureStats *stats, guint thread);

/* Returns the thread that represents @process in a selection: the one with the most time in @event, or else
 * its first, or PV_ANY_THREAD. @process and @event may be nullptr. */
guint pv_process_choose_thread (const CaptureStats *stats,
                                const CaptureProcess *process,
                                const CaptureEvent *event);

/* Returns the statistics of @event in @process, or in all processes for nullptr. Returns nullptr if the event
 * does not occur in the range. */
const CaptureEventStats *
pv_process_find_event (const CaptureStats *stats, const CaptureProcess *process, const CaptureEvent *event);

/* Return printable names: a full one that distinguishes @process from the others, and "rank 3" or "pid
 * 100". */
char *pv_process_describe (const CaptureStats *stats, const CaptureProcess *process);
char *pv_process_describe_briefly (const CaptureProcess *process);
