/* Reads the zones and thread states along a critical path. */
#include "capture-critical-path-private.h"

#include "format/capture-observed-event.h"
#include "query/capture-span-iterator.h"
#include "trace/capture-trace-internal.h"

constexpr int64_t MIN_SUCCESSOR_RANGE_NS = 1'000'000;
constexpr guint MAX_SPANS = 1U << 17;

static int
compare_spans (gconstpointer a, gconstpointer b)
{
  const CapturePathSpan *x = a;
  const CapturePathSpan *y = b;

  return x->start_ns != y->start_ns ? CAPTURE_COMPARE (x->start_ns, y->start_ns)
                                    : CAPTURE_COMPARE (x->depth, y->depth);
}

static GArray *
list_spans (CaptureTrace *trace,
            const CaptureSpanFilter *filter,
            CaptureZoneOwner owner,
            GCancellable *cancellable)
{
  GArray *spans = g_array_new (false, false, sizeof (CapturePathSpan));
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, filter, CAPTURE_ORDER_BY_END, cancellable);

  while (spans->len < MAX_SPANS && capture_span_iterator_next (&iterator))
    {
      const CaptureSpan *span = iterator.span;

      if (!owner.is_task || (capture_span_is_in_task (span) && span->task_id == owner.task_id))
        g_array_append_vals (spans,
                             &(CapturePathSpan){ span->start_ns, span->end_ns,
                                                 owner.is_task ? span->site->depth : iterator.depth,
                                                 span->site->event },
                             1);
    }

  g_array_sort (spans, compare_spans);
  return spans;
}

GArray *
capture_trace_list_path_zones (CaptureTrace *self,
                               CaptureZoneOwner owner,
                               CaptureSpanBounds bounds,
                               GCancellable *cancellable)
{
  CaptureThread thread = { .process = CAPTURE_NO_PROCESS };
  CaptureStreamId stream = { CAPTURE_STREAM_ZONES, owner.thread };

  capture_catalog_get_thread (self->catalog, owner.thread, &thread);
  if (owner.is_task)
    stream = (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, thread.process };

  return list_spans (
      self, &(CaptureSpanFilter){ bounds, .stream = &stream, .excluded_flags = CAPTURE_SPAN_PLACEHOLDER },
      owner, cancellable);
}

GArray *
capture_trace_list_path_states (CaptureTrace *self,
                                guint thread,
                                int64_t from_ns,
                                int64_t to_ns,
                                GCancellable *cancellable)
{
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (from_ns + 1, to_ns - 1),
                               CAPTURE_KIND_BIT (CAPTURE_EVENT_THREAD_STATE) |
                                   CAPTURE_KIND_BIT (CAPTURE_EVENT_STALL),
                               .stream = &(CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, thread } };

  return list_spans (self, &filter, (CaptureZoneOwner){ thread }, cancellable);
}

CapturePathStep
capture_trace_classify_path_state (CaptureTrace *self, guint thread, const CaptureEvent *event)
{
  static const CaptureSegmentKind state_kinds[CAPTURE_N_THREAD_STATES] = {
    [CAPTURE_THREAD_UNKNOWN] = CAPTURE_SEGMENT_ACTIVE,
    [CAPTURE_THREAD_RUNNING] = CAPTURE_SEGMENT_RUNNING,
    [CAPTURE_THREAD_RUNNABLE] = CAPTURE_SEGMENT_PREEMPTED,
    [CAPTURE_THREAD_BLOCKED] = CAPTURE_SEGMENT_UNKNOWN,
  };
  static const CaptureSegmentKind stall_kinds[CAPTURE_N_CAUSE_KINDS] = {
    [CAPTURE_CAUSE_CPU] = CAPTURE_SEGMENT_RUNNING,
    [CAPTURE_CAUSE_PAGE_FAULTS] = CAPTURE_SEGMENT_RUNNING,
    [CAPTURE_CAUSE_PREEMPTED] = CAPTURE_SEGMENT_PREEMPTED,
    [CAPTURE_CAUSE_LOCK] = CAPTURE_SEGMENT_LOCK,
    [CAPTURE_CAUSE_WAIT] = CAPTURE_SEGMENT_WAIT,
    [CAPTURE_CAUSE_IO] = CAPTURE_SEGMENT_IO,
    [CAPTURE_CAUSE_SLEEP] = CAPTURE_SEGMENT_SLEEP,
    [CAPTURE_CAUSE_GIL] = CAPTURE_SEGMENT_LOCK,
    [CAPTURE_CAUSE_GC] = CAPTURE_SEGMENT_RUNNING,
  };

  if (event == nullptr)
    return (CapturePathStep){ CAPTURE_SEGMENT_ACTIVE, thread };
  if (event->kind == CAPTURE_EVENT_THREAD_STATE)
    return (CapturePathStep){ state_kinds[capture_event_get_thread_state (event)], thread };

  const CaptureStall *stall = capture_catalog_get_stall (self->catalog, event->id);
  CaptureSegmentKind kind = stall != nullptr ? stall_kinds[stall->kind] : CAPTURE_SEGMENT_UNKNOWN;

  return (CapturePathStep){ kind, thread, .stall = kind != CAPTURE_SEGMENT_RUNNING ? stall : nullptr };
}

static bool
find_outgoing_end (const CaptureFlowEnd *end, gpointer user_data)
{
  if (end->direction == CAPTURE_FLOW_OUT)
    *(int64_t *) user_data = end->time_ns;

  return end->direction != CAPTURE_FLOW_OUT;
}

int64_t
capture_trace_find_successor_start (CaptureTrace *self, const CaptureSpan *span, GCancellable *cancellable)
{
  int64_t sent_ns = span->end_ns;
  int64_t start_ns = CAPTURE_TIME_MAX;
  CaptureThread thread;

  capture_trace_foreach_flow_end (self, span->thread, (CaptureInterval){ span->start_ns, span->end_ns },
                                  find_outgoing_end, &sent_ns, cancellable);
  if (!capture_catalog_get_thread (self->catalog, span->thread, &thread))
    return start_ns;

  /* The range grows, since the successor is usually among the next few of very many spans. */
  for (int64_t from_ns = sent_ns + 1; from_ns <= span->end_ns && start_ns == CAPTURE_TIME_MAX;)
    {
      int64_t to_ns = MIN (from_ns + MAX (from_ns - sent_ns, MIN_SUCCESSOR_RANGE_NS), span->end_ns);
      CaptureSpanFilter filter = { { { from_ns, to_ns }, CAPTURE_INTERVAL_ALL, CAPTURE_INTERVAL_ALL },
                                   .stream =
                                       &(CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, thread.process } };
      g_auto (CaptureSpanIterator) iterator =
          capture_span_iterator_start (self, &filter, CAPTURE_ORDER_BY_END, cancellable);

      while (capture_span_iterator_next (&iterator))
        if (iterator.span->site->event == span->site->event && iterator.span->thread == span->thread)
          start_ns = MIN (start_ns, iterator.span->start_ns);
      from_ns = to_ns + 1;
    }

  return start_ns;
}
