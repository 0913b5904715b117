/* Queries of what was observed about a thread: its time in each state, and its single stalls.
 * format/capture-thread-state.h has the layout. Thread-safe. */
#pragma once

#include "capture-span-filter.h"
#include "format/capture-thread-state.h"

typedef struct
{
  int64_t time_ns[CAPTURE_N_THREAD_STATES]; /* adds up to the thread's lifetime in the range */
  uint64_t n_page_faults;
} CaptureStateTotals;

/* @root is that of a thread's call tree, or of a tree of merged threads. */
CaptureStateTotals capture_node_get_state_totals (const CaptureNode *root);

/* Whether any of the time of a zone or a thread was observed. */
static inline bool
capture_figures_has_states (const CaptureFigures *self)
{
  return self->running_ns > 0 || self->runnable_ns > 0 || self->blocked_ns > 0;
}

/* Adds the running, runnable and blocked time of @other to @self. */
void capture_figures_add_states (CaptureFigures *self, const CaptureFigures *other);

/* Returns the id of the thread that @ref named at @time_ns on the host of @observer_thread, or
 * CAPTURE_NO_THREAD if the trace does not have it. O(threads). */
guint capture_trace_find_thread (CaptureTrace *self,
                                 const CaptureThreadRef *ref,
                                 guint observer_thread,
                                 int64_t time_ns);

/* Returns the CaptureInterval entries of the @max_count longest spans of @thread's state stream that overlap
 * @range and have one of the event ids in @events, an array of guint. They are clipped to @range, and sorted
 * by descending length. May block on disk I/O. Incomplete if cancelled. */
GArray *capture_trace_list_longest_stalls (CaptureTrace *self,
                                           guint thread,
                                           const GArray *events,
                                           CaptureInterval range,
                                           guint max_count,
                                           GCancellable *cancellable);
