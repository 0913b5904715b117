/* What the inspector shows for a selection that has no durations of its own: a thread, a state, a stall or a
 * sampled function. Immutable and thread-safe. */
#pragma once

#include "analysis/capture-causes.h"
#include "query/capture-samples.h"

typedef struct
{
  const CaptureEvent *event; /* a sampled function or a zone */
  uint64_t count;
} PvCallCount;

typedef struct
{
  /* For a thread or a span: CaptureCause entries. Otherwise nullptr. */
  GArray *causes;

  /* For a sampled function, over all threads. The arrays are by descending count, or otherwise nullptr. */
  CaptureSampledFunction function;
  uint64_t n_samples; /* of all functions */
  GArray *callers;    /* PvCallCount */
  GArray *callees;    /* PvCallCount */
  GArray *lines;      /* CaptureLineCount */

  /* The source line that represents the selection. Its file is nullptr if there is none. */
  CaptureSite source;
} PvObservedDetails;

/* Describes @event and @span within @scope, or @thread if @event is nullptr. @span may be nullptr. May block
 * on disk I/O. Incomplete if cancelled. */
PvObservedDetails *pv_observed_details_new (CaptureStats *scope,
                                            const CaptureEvent *event,
                                            guint thread,
                                            const CaptureSpan *span,
                                            GCancellable *cancellable);
void pv_observed_details_free (PvObservedDetails *self);

/* Returns the line at which the function of @event is defined. Its file is "" if that is unknown. */
CaptureSite pv_trace_get_function_site (CaptureTrace *trace, const CaptureEvent *event);
