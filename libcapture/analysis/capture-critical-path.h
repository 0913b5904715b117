/* The critical path of a span: the chain of work and waits that determined when it ended.
 *
 * It is found by walking back from the span's end along flows and task runs, and then dividing each part by
 * zone and by thread state. docs/analysis.md has the rules. Thread-safe; may block on disk I/O. The events
 * and stalls in a result belong to the trace. */
#pragma once

#include "capture-causes.h"
#include "query/capture-flow.h"

typedef enum
{
  CAPTURE_SEGMENT_UNKNOWN, /* on no known thread, or blocked with no observed cause */
  CAPTURE_SEGMENT_ACTIVE,  /* on a thread whose state was not observed */
  CAPTURE_SEGMENT_RUNNING,
  CAPTURE_SEGMENT_PREEMPTED,
  CAPTURE_SEGMENT_QUEUEING, /* from the outgoing end of a flow to its incoming end */
  CAPTURE_SEGMENT_LOCK,
  CAPTURE_SEGMENT_WAIT,
  CAPTURE_SEGMENT_IO,
  CAPTURE_SEGMENT_SLEEP,
  CAPTURE_SEGMENT_SUSPENDED, /* a task that no thread was running */
  CAPTURE_N_SEGMENT_KINDS,
} CaptureSegmentKind;

/* What a thread or task was doing. */
typedef struct
{
  CaptureSegmentKind kind;
  guint thread;             /* CaptureThread.id, or CAPTURE_NO_THREAD */
  const CaptureEvent *zone; /* the innermost one, or nullptr */
  int64_t zone_start_ns;
  const CaptureStall *stall; /* or nullptr */
} CapturePathStep;

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  CapturePathStep step; /* for queueing, at the incoming end */
  bool is_in_task;
  uint64_t task_id;

  /* For queueing, the outgoing end. For a lock, its owner, and for a wait, its waker; if that thread was
   * waiting too, the last in the chain. Its thread is CAPTURE_NO_THREAD if there is none. */
  CapturePathStep source;
} CapturePathSegment;

/* Returns the CapturePathSegment entries of @span in time order. They are not empty, and cover it exactly.
 * Returns null if there is nothing to follow, or if cancelled. A path that has no flow and no suspension is
 * returned only if @causes, which may be null, name a lock owner or a waker. */
GArray *capture_trace_find_critical_path (CaptureTrace *self,
                                          const CaptureSpan *span,
                                          const GArray *causes,
                                          GCancellable *cancellable);

/* Returns the segment that represents the largest total of equal steps, and sets @time_ns to that total. */
const CapturePathSegment *capture_critical_path_find_main (const GArray *path, int64_t *time_ns);

/* The segments of a path that have the same description, thread and task. */
typedef struct
{
  const CapturePathSegment *longest;
  int64_t first_ns; /* the start of the first */
  int64_t time_ns;  /* their total */
} CapturePathRow;

/* Returns the CapturePathRow entries of @path, in no order. With @splits_at_flows, a row has only segments
 * between the same two flows. */
GArray *capture_critical_path_group_segments (const GArray *path, bool splits_at_flows);

/* Returns the zone of @step at the end of @segment, or null if it has none. */
CaptureSpan *capture_trace_find_step_span (CaptureTrace *self,
                                           const CapturePathSegment *segment,
                                           const CapturePathStep *step,
                                           GCancellable *cancellable);

/* Returns a stable, untranslated name, such as "queueing". */
const char *capture_segment_kind_get_name (CaptureSegmentKind kind);
