/* What the files that compute causes share with each other and with the baseline. */
#pragma once

#include "capture-causes.h"
#include "query/capture-observed-tree.h"

/* The sum of the causes and of the samples of an event's typical spans. */
typedef struct
{
  guint n_spans;
  GArray *causes; /* CaptureCause, without stacks; a cause may occur once for each span */
  CaptureAggregate samples;
} CaptureTypicalCauses;

CaptureTypicalCauses *capture_typical_causes_new (void);
void capture_typical_causes_free (CaptureTypicalCauses *self);
void capture_typical_causes_add_span (CaptureTypicalCauses *self,
                                      CaptureTrace *trace,
                                      const CaptureSpan *span,
                                      GCancellable *cancellable);

/* As capture_trace_list_causes(), but incomplete if cancelled. @typical may be nullptr. */
GArray *capture_trace_list_span_causes (CaptureTrace *self,
                                        const CaptureSpan *span,
                                        const CaptureTypicalCauses *typical,
                                        GCancellable *cancellable);

/* capture-span-thread.c: sets @interval to the part of @span in which its thread's states are its own.
 * Returns false if @span may have moved between threads, or shared one with other spans. */
bool capture_trace_find_thread_interval (CaptureTrace *self,
                                         const CaptureSpan *span,
                                         CaptureInterval *interval,
                                         GCancellable *cancellable);

/* capture-hot-stack.c: sets the stacks, the zone and the sample counts of @self from a tree of samples.
 * @typical may be nullptr. */
void capture_cause_set_samples (CaptureCause *self,
                                const CaptureObservedTree *samples,
                                const CaptureTypicalCauses *typical);

/* Returns an empty array of CaptureCause. */
GArray *capture_causes_new (void);

/* Moves the content of @cause into @causes, which stay sorted. It is added to an equal cause, if there is
 * one. */
void capture_causes_take_cause (GArray *causes, CaptureCause *cause);

/* As capture_trace_list_causes(), for disjoint @intervals. @typical may be nullptr. */
GArray *capture_trace_list_interval_causes (CaptureTrace *self,
                                            guint thread,
                                            const CaptureInterval *intervals,
                                            guint n_intervals,
                                            const CaptureTypicalCauses *typical,
                                            GCancellable *cancellable);

/* Adds a part of a span, with @unknown_ns outside @intervals, and does not count the span. */
void capture_typical_causes_add_intervals (CaptureTypicalCauses *self,
                                           CaptureTrace *trace,
                                           guint thread,
                                           const CaptureInterval *intervals,
                                           guint n_intervals,
                                           int64_t unknown_ns,
                                           GCancellable *cancellable);
