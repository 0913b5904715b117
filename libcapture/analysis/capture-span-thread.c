/* Decides for which part of a span the states of its thread are also those of the span. */
#include "capture-causes-private.h"

#include "format/capture-observed-event.h"
#include "query/capture-span-iterator.h"

/* Whether a span of @stream begins or ends strictly within @span. */
static bool
has_boundary_within (CaptureTrace *trace,
                     CaptureStreamId stream,
                     const CaptureSpan *span,
                     GCancellable *cancellable)
{
  CaptureInterval inside = { span->start_ns + 1, span->end_ns - 1 };
  const CaptureSpanBounds bounds[] = { { inside, CAPTURE_INTERVAL_ALL, CAPTURE_INTERVAL_ALL },
                                       capture_span_bounds_ending_in (inside.min_ns, inside.max_ns) };

  for (guint i = 0; i < G_N_ELEMENTS (bounds); i++)
    {
      g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
          trace, &(CaptureSpanFilter){ bounds[i], .stream = &stream }, CAPTURE_ORDER_BY_END, cancellable);

      if (capture_span_iterator_next (&iterator))
        return true;
    }

  return false;
}

/* Whether the async @span ended on the thread that started it, which did nothing else meanwhile. A copy of a
 * trace does not keep the thread on which a span ended, so no other thread may have probes. */
static bool
is_alone_on_thread (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable)
{
  CaptureThread thread, other;

  if (!capture_catalog_get_thread (trace->catalog, span->thread, &thread))
    return false;

  for (guint id = 0; capture_catalog_get_thread (trace->catalog, id, &other); id++)
    if (id != thread.id && other.process == thread.process && other.probe_order != 0 &&
        other.start_ns <= span->end_ns && other.end_ns >= span->end_ns)
      return false;

  return thread.end_ns >= span->end_ns &&
         !has_boundary_within (trace, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread.id }, span,
                               cancellable) &&
         !has_boundary_within (trace, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, thread.process }, span,
                               cancellable);
}

/* A thread runs when it begins or ends a span, so another state at @time_ns has an inaccurate boundary, as a
 * polled one may. Returns the part of @span that such a state covers, if most of the state is outside @span.
 * Otherwise returns the empty interval at @time_ns. */
static CaptureInterval
find_misplaced_state (CaptureTrace *trace,
                      const CaptureSpan *span,
                      int64_t time_ns,
                      GCancellable *cancellable)
{
  CaptureStreamId stream = { CAPTURE_STREAM_THREAD_STATES, span->thread };
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (time_ns + 1, time_ns - 1),
                               CAPTURE_KIND_BIT (CAPTURE_EVENT_THREAD_STATE), .stream = &stream };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, cancellable);

  if (capture_span_iterator_next (&iterator) &&
      capture_event_get_thread_state (iterator.span->site->event) != CAPTURE_THREAD_RUNNING)
    {
      const CaptureSpan *state = iterator.span;
      CaptureInterval overlap = { MAX (state->start_ns, span->start_ns), MIN (state->end_ns, span->end_ns) };

      if (overlap.max_ns - overlap.min_ns < (state->end_ns - state->start_ns) / 2)
        return overlap;
    }

  return (CaptureInterval){ time_ns, time_ns };
}

bool
capture_trace_find_thread_interval (CaptureTrace *self,
                                    const CaptureSpan *span,
                                    CaptureInterval *interval,
                                    GCancellable *cancellable)
{
  if (span->thread == CAPTURE_NO_THREAD || span->paused_ns != 0 || (span->flags & CAPTURE_SPAN_DETACHED) ||
      (capture_event_get_class (span->site->event)->is_async &&
       !is_alone_on_thread (self, span, cancellable)))
    return false;

  interval->min_ns = find_misplaced_state (self, span, span->start_ns, cancellable).max_ns;
  interval->max_ns = span->end_ns;
  if (!(span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_CUT | CAPTURE_SPAN_END_LOST)))
    interval->max_ns =
        MAX (find_misplaced_state (self, span, span->end_ns, cancellable).min_ns, interval->min_ns);

  return true;
}
