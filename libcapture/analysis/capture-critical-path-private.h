/* The first stage of a critical path, which the causes of a span share: the threads that it passes through.
 */
#pragma once

#include "capture-causes-private.h"
#include "capture-critical-path.h"
#include "query/capture-tasks.h"

/* What has zones: a thread, or else a task of the process of @thread. */
typedef struct
{
  guint thread;
  bool is_task;
  uint64_t task_id;
} CaptureZoneOwner;

/* A part of a path. Its kind is active, queueing, suspended or unknown. */
typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  CaptureSegmentKind kind;
  CaptureZoneOwner owner;
  CaptureFlow flow; /* for queueing */
} CapturePathPart;

/* capture-critical-path-walk.c. Returns the CapturePathPart entries of @span in time order, which cover it
 * exactly. Returns null if it cannot be attributed to any thread. */
GArray *
capture_trace_list_path_parts (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable);

/* capture-critical-path-causes.c. As capture_trace_list_span_causes() and capture_typical_causes_add_span().
 * If
 * @span has no parts, the first returns null and the second does nothing. */
GArray *capture_trace_list_path_causes (CaptureTrace *self,
                                        const CaptureSpan *span,
                                        const CaptureTypicalCauses *typical,
                                        GCancellable *cancellable);
void capture_typical_causes_add_path (CaptureTypicalCauses *self,
                                      CaptureTrace *trace,
                                      const CaptureSpan *span,
                                      GCancellable *cancellable);

/* A span of a zone, a state or a stall. */
typedef struct
{
  int64_t start_ns;
  int64_t end_ns;
  guint depth;
  const CaptureEvent *event;
} CapturePathSpan;

/* capture-critical-path-spans.c. These return CapturePathSpan entries by start, and outermost first. The
 * first lists the zones of @owner within @bounds; the second the states and stalls that overlap a range. Both
 * stop at a limit, which omits those that end last. */
GArray *capture_trace_list_path_zones (CaptureTrace *self,
                                       CaptureZoneOwner owner,
                                       CaptureSpanBounds bounds,
                                       GCancellable *cancellable);
GArray *capture_trace_list_path_states (CaptureTrace *self,
                                        guint thread,
                                        int64_t from_ns,
                                        int64_t to_ns,
                                        GCancellable *cancellable);

/* Returns when the thread that started the async @span, having sent a flow since, started the next span of
 * the same event. Returns CAPTURE_TIME_MAX if it did not before the end of @span. */
int64_t
capture_trace_find_successor_start (CaptureTrace *self, const CaptureSpan *span, GCancellable *cancellable);

/* Returns the step, without a zone, of a state or stall @event on @thread. @event may be null. */
CapturePathStep
capture_trace_classify_path_state (CaptureTrace *self, guint thread, const CaptureEvent *event);
