/* Queries of flows: arrows from a point on one thread to a later point on any thread. The ends are stored
 * separately, and paired here by id. Thread-safe; may block on disk I/O; incomplete if cancelled. */
#pragma once

#include "capture-flow-ends.h"

typedef struct
{
  CaptureFlowEnd out;
  CaptureFlowEnd in;
} CaptureFlow;

/* Returns false to stop. */
typedef bool (*CaptureFlowFunc) (const CaptureFlow *flow, gpointer user_data);

/* Passes every flow with both ends from @from_ns to @to_ns, in no particular order. Unless the range has few
 * ends, it sorts all those of the trace in a temporary file. Fails if cancelled, or if that file fails. */
bool capture_trace_foreach_flow (CaptureTrace *self,
                                 int64_t from_ns,
                                 int64_t to_ns,
                                 CaptureFlowFunc func,
                                 gpointer user_data,
                                 GCancellable *cancellable,
                                 GError **error);

/* Returns the CaptureFlowEnd entries at the other ends of the flows of @end, by time. Reads the id filter of
 * every flow block, unless the id is reused often. */
GArray *
capture_trace_list_other_flow_ends (CaptureTrace *self, const CaptureFlowEnd *end, GCancellable *cancellable);

/* A flow as seen from one of its spans. */
typedef struct
{
  CaptureFlowEnd own;
  CaptureFlowEnd other;
  CaptureSpan *other_span; /* nullptr if that end is outside any span */
} CaptureFlowLink;

/* Returns the CaptureFlowLink entries of the first @max_count flows that have an end directly in @span, by
 * the time of that end. Sets @is_truncated, unless it is null, to whether the span has further ends. */
GArray *capture_trace_list_flow_links (CaptureTrace *self,
                                       const CaptureSpan *span,
                                       guint max_count,
                                       bool *is_truncated,
                                       GCancellable *cancellable);

/* Returns the span of @event that began at @start_ns, on @thread or in its process, and overlaps @time_ns.
 * Returns null if there is none. */
CaptureSpan *capture_trace_find_span_at (CaptureTrace *self,
                                         guint thread,
                                         const CaptureEvent *event,
                                         int64_t start_ns,
                                         int64_t time_ns,
                                         GCancellable *cancellable);
