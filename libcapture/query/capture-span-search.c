#include "capture-span-search.h"

#include "capture-span-cursor.h"
#include "capture-tasks.h"
#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

/* Locates a span in its stream, and then its ancestors. A stream lists spans by end, so a zone's parent is
 * the next span of lower depth. */
typedef struct
{
  const CaptureSpan *span;
  GPtrArray *parents; /* null to stop at the span itself */
  CaptureSpan *found; /* the current state of @span */
  guint depth;        /* of the span, and then of the last parent found */
} Locator;

/* A span that was open when it was selected may have ended since. */
static bool
is_same_span (const CaptureSpan *span, const CaptureSpans *spans, uint32_t index, uint64_t serial)
{
  const CaptureDecodedSpan *decoded = &spans->spans[index];

  if (span->serial != 0)
    return serial == span->serial;

  return decoded->start_ns == span->start_ns && decoded->thread == span->thread &&
         spans->call_paths[decoded->call_path].site == span->site &&
         (!capture_span_is_in_task (span) || capture_spans_get_task_id (spans, index) == span->task_id) &&
         ((span->flags & CAPTURE_SPAN_OPEN) != 0 ||
          (index < spans->n_finished && decoded->end_ns == span->end_ns &&
           capture_spans_get_metrics (spans, index)->paused_ns == span->paused_ns));
}

static inline void
check_span (Locator *self, const CaptureSpans *spans, uint32_t index, uint64_t serial, int64_t open_end_ns)
{
  guint depth = capture_spans_get_call_path (spans, index)->depth;

  if (self->found == nullptr ? !is_same_span (self->span, spans, index, serial)
                             : self->parents == nullptr || depth >= self->depth)
    return;

  CaptureSpan *span = capture_span_new ();
  capture_spans_get_span (spans, index, open_end_ns, span);
  span->serial = serial;
  self->depth = depth;
  if (self->found == nullptr)
    self->found = span;
  else
    g_ptr_array_add (self->parents, span);
}

static CaptureStreamView
get_stream_view (CaptureTrace *trace, const CaptureSpan *span)
{
  CaptureStreamKind kind = (span->flags & CAPTURE_SPAN_DETACHED)
                               ? CAPTURE_STREAM_ASYNC_SPANS
                               : capture_event_get_class (span->site->event)->stream_kind;
  CaptureThread thread = {};

  if (capture_stream_get_class (kind)->owner_kind == CAPTURE_OWNER_THREAD)
    return capture_index_get_view (trace->index, (CaptureStreamId){ kind, span->thread });

  capture_catalog_get_thread (trace->catalog, span->thread, &thread);
  return capture_index_get_view (trace->index, (CaptureStreamId){ kind, thread.process });
}

/* Returns the current state of @span, and appends its ancestors to @parents unless that is null. */
static CaptureSpan *
locate_span (CaptureTrace *trace, const CaptureSpan *span, GPtrArray *parents, GCancellable *cancellable)
{
  g_auto (CaptureStreamView) stream = get_stream_view (trace, span);
  g_auto (CaptureIndexWalk) walk =
      capture_stream_view_walk (&stream, capture_span_bounds_overlapping (span->end_ns, span->start_ns),
                                cancellable); /* those that contain it */
  Locator self = { span, parents };

  while ((self.found == nullptr || (parents != nullptr && self.depth > 0)) &&
         capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      check_span (&self, walk.content.spans, i, capture_block_get_span_serial (walk.node, i), 0);

  /* Open zones are listed outermost first. */
  for (uint32_t i = stream.open != nullptr ? stream.open->n_spans : 0; i > 0; i--)
    check_span (&self, stream.open, i - 1, 0, stream.end_ns);

  return self.found;
}

CaptureSpan *
capture_trace_refresh_span (CaptureTrace *self, const CaptureSpan *span)
{
  return locate_span (self, span, nullptr, nullptr);
}

GPtrArray *
capture_trace_list_parents (CaptureTrace *self,
                            const CaptureSpan *span,
                            GCancellable *cancellable,
                            GError **error)
{
  g_autoptr (GPtrArray) parents = capture_span_is_in_task (span)
                                      ? capture_trace_list_task_parents (self, span, cancellable)
                                      : capture_span_array_new ();
  g_autoptr (CaptureSpan) found =
      capture_span_is_nested (span) ? locate_span (self, span, parents, cancellable) : nullptr;

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&parents);
}

/* Returns the key of @span in order of duration. Looks up its serial if it has none. */
static CaptureSpanKey
get_duration_key (CaptureTrace *trace, const CaptureSpan *span)
{
  g_autoptr (CaptureSpan) found = span->serial == 0 ? capture_trace_refresh_span (trace, span) : nullptr;
  uint64_t serial = found != nullptr ? found->serial : span->serial;

  return (CaptureSpanKey){
    .start_ns = span->start_ns,
    .block = (int64_t) (serial >> CAPTURE_SERIAL_INDEX_BITS),
    .index = (int64_t) (serial % (1U << CAPTURE_SERIAL_INDEX_BITS)),
    .duration_ns = capture_span_get_duration_ns (span),
    .end_ns = span->end_ns,
  };
}

GPtrArray *
capture_stats_list_spans (CaptureStats *scope,
                          const CaptureEvent *event,
                          const CaptureSpan *after,
                          CaptureDirection direction,
                          guint n_spans,
                          GCancellable *cancellable,
                          GError **error)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_event (scope, event->id, nullptr);
  CaptureSpanFilter filter = capture_span_filter_for_stats (scope, events);
  CaptureSeekDirection step =
      direction == CAPTURE_TOWARDS_FASTER ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD;
  CaptureSpanKey key = after != nullptr ? get_duration_key (events->trace, after) : (CaptureSpanKey){};

  key = capture_span_key_past (&key, step);
  g_autoptr (GPtrArray) spans = capture_span_filter_list_first (
      &filter, CAPTURE_CURSOR_BY_DURATION, step, after != nullptr ? &key : nullptr, n_spans, cancellable);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&spans);
}

CaptureSpan *
capture_stats_find_span (CaptureStats *scope,
                         const CaptureEvent *event,
                         int64_t min_ns,
                         int64_t max_ns,
                         GCancellable *cancellable,
                         GError **error)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_event (scope, event->id, nullptr);
  CaptureSpanFilter filter = capture_span_filter_for_stats (scope, events);

  filter.bounds.duration = (CaptureInterval){ MAX (min_ns, 0), max_ns };
  g_autoptr (GPtrArray) spans = capture_span_filter_list_first (
      &filter, CAPTURE_CURSOR_UNORDERED, CAPTURE_SEEK_FORWARD, nullptr, 1, cancellable);

  return g_cancellable_set_error_if_cancelled (cancellable, error) || spans->len == 0
             ? nullptr
             : g_ptr_array_steal_index (spans, 0);
}
