/* Finds single spans: by duration, as a sample, or as the ancestors of another.
 *
 * The candidates are the spans that @scope counts for @event: finished, ending in its range, and on its
 * threads. They are totally ordered from slowest to fastest, with ties broken by time.
 *
 * Thread-safe. These may block on disk I/O, and fail only if cancelled. A returned array owns its CaptureSpan
 * entries. */
#pragma once

#include "capture-lanes.h"

typedef enum
{
  CAPTURE_TOWARDS_FASTER,
  CAPTURE_TOWARDS_SLOWER,
} CaptureDirection;

/* Returns up to @n_spans spans that follow @after, which need not be in @scope. With a null @after, starts at
 * the slowest or the fastest. */
GPtrArray *capture_stats_list_spans (CaptureStats *scope,
                                     const CaptureEvent *event,
                                     const CaptureSpan *after,
                                     CaptureDirection direction,
                                     guint n_spans,
                                     GCancellable *cancellable,
                                     GError **error);

/* Returns any one span with @min_ns <= duration <= @max_ns. Returns null without setting @error if there is
 * none. */
CaptureSpan *capture_stats_find_span (CaptureStats *scope,
                                      const CaptureEvent *event,
                                      int64_t min_ns,
                                      int64_t max_ns,
                                      GCancellable *cancellable,
                                      GError **error);

/* Returns the union of a uniform sample of at most @n_uniform spans and the @n_slowest, sorted by end. If
 * there are at most @n_uniform spans, returns them all. */
GPtrArray *capture_stats_sample_spans (CaptureStats *stats,
                                       const CaptureEvent *event,
                                       guint n_uniform,
                                       guint n_slowest,
                                       GCancellable *cancellable,
                                       GError **error);

/* Returns the zones that enclose @span, innermost first. Empty unless @span is a zone. */
GPtrArray *capture_trace_list_parents (CaptureTrace *self,
                                       const CaptureSpan *span,
                                       GCancellable *cancellable,
                                       GError **error);

/* Returns the current state of a span that was open: longer, or finished. Returns null if the program has
 * since cancelled it. */
CaptureSpan *capture_trace_refresh_span (CaptureTrace *self, const CaptureSpan *span);

static inline int64_t
capture_span_get_duration_ns (const CaptureSpan *self)
{
  return self->end_ns - self->start_ns - self->paused_ns;
}
