/* What explain needs to know of a span that is in a task: its call tree and its causes. The functions may
 * block on disk I/O, and give a partial result if cancelled. */
#pragma once

#include "capture-baseline-private.h"
#include "query/capture-tasks.h"

/* Adds the descendants of @span below the root of @self, and returns the time of its children. */
double capture_profile_add_task_spans (CaptureProfile *self,
                                       CaptureTrace *trace,
                                       const CaptureSpan *span,
                                       GCancellable *cancellable);

/* As capture_trace_list_span_causes(): the suspended time, and the causes of each thread while it ran @span.
 */
GArray *capture_trace_list_task_causes (CaptureTrace *self,
                                        const CaptureSpan *span,
                                        const CaptureTypicalCauses *typical,
                                        GCancellable *cancellable);

/* As capture_typical_causes_add_span(). */
void capture_typical_causes_add_task_span (CaptureTypicalCauses *self,
                                           CaptureTrace *trace,
                                           const CaptureSpan *span,
                                           GCancellable *cancellable);
