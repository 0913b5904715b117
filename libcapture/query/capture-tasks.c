/* Implements capture-tasks.h. Each query reads the blocks of one async stream that its time bounds admit, and
 * compares task ids before it materializes a span. */
#include "capture-tasks.h"

#include "capture-span-iterator.h"
#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

GArray *
capture_span_list_runs (const CaptureSpan *span)
{
  GArray *runs = g_array_new (false, false, sizeof (CaptureRun));
  guint n_suspensions = span->suspensions != nullptr ? span->suspensions->len : 0;
  CaptureRun run = { span->start_ns, span->end_ns, span->thread };
  int64_t unlisted_ns = span->suspended_ns;

  for (guint i = 0; i < n_suspensions; i++)
    unlisted_ns -= g_array_index (span->suspensions, CaptureSuspension, i).to_ns -
                   g_array_index (span->suspensions, CaptureSuspension, i).from_ns;
  if (unlisted_ns > 0)
    run.thread = CAPTURE_NO_THREAD;

  for (guint i = 0; i <= n_suspensions; i++)
    {
      CaptureSuspension next = i < n_suspensions ? g_array_index (span->suspensions, CaptureSuspension, i)
                                                 : (CaptureSuspension){ span->end_ns, span->end_ns };

      run.to_ns = next.from_ns;
      if (run.to_ns > run.from_ns && run.thread != CAPTURE_NO_THREAD)
        g_array_append_val (runs, run);
      run = (CaptureRun){ .from_ns = next.to_ns, .thread = next.thread };
    }

  return runs;
}

/* Selects spans of one task, and collects them or passes them to a function. */
typedef struct
{
  uint64_t task_id;
  CaptureSpanBounds bounds;
  const CaptureSite *ancestor;   /* if not nullptr, only sites below it match */
  const CaptureSite *descendant; /* if not nullptr, only sites above it match */

  const CaptureEvent *longest_of; /* if not nullptr, only the longest span of this event is collected */

  GPtrArray *spans;
  CaptureTaskSpanFunc func;
  gpointer user_data;
} Scan;

static bool
is_below (const CaptureSite *site, const CaptureSite *ancestor)
{
  while (site->depth > ancestor->depth + 1)
    site = site->parent;

  return site->parent == ancestor;
}

static bool
matches_site (const Scan *self, const CaptureSite *site)
{
  return site != nullptr && capture_site_is_in_task (site) &&
         (self->longest_of == nullptr || site->event == self->longest_of) &&
         (self->ancestor == nullptr || is_below (site, self->ancestor)) &&
         (self->descendant == nullptr || is_below (self->descendant, site));
}

static void
scan_block (const Scan *self, const CaptureSpans *spans, int64_t open_end_ns)
{
  g_autofree bool *is_match = g_new0 (bool, spans->n_call_paths);

  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    is_match[i] = matches_site (self, spans->call_paths[i].site);

  for (uint32_t i = 0; i < spans->n_spans; i++)
    {
      const CaptureDecodedSpan *decoded = &spans->spans[i];
      int64_t end_ns = capture_spans_get_end (spans, i, open_end_ns);

      if (!is_match[decoded->call_path] ||
          !capture_interval_contains (self->bounds.start, decoded->start_ns) ||
          !capture_interval_contains (self->bounds.end, end_ns) ||
          capture_spans_get_task_id (spans, i) != self->task_id)
        continue;

      if (self->func != nullptr)
        {
          self->func (spans->call_paths[decoded->call_path].site, end_ns - decoded->start_ns,
                      capture_spans_get_suspended_before (spans, i, end_ns, end_ns), self->user_data);
          continue;
        }

      const CaptureSpan *longest =
          self->longest_of != nullptr && self->spans->len > 0 ? self->spans->pdata[0] : nullptr;
      if (longest != nullptr && end_ns - decoded->start_ns <= longest->end_ns - longest->start_ns)
        continue;

      if (longest == nullptr)
        g_ptr_array_add (self->spans, capture_span_new ());
      capture_spans_get_span (spans, i, open_end_ns, self->spans->pdata[self->spans->len - 1]);
    }
}

static void
scan_process (const Scan *self, CaptureTrace *trace, guint thread_id, GCancellable *cancellable)
{
  CaptureThread thread;

  if (!capture_catalog_get_thread (trace->catalog, thread_id, &thread))
    return;

  g_auto (CaptureStreamView) stream =
      capture_index_get_view (trace->index, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, thread.process });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&stream, self->bounds, cancellable);

  while (capture_index_walk_next_block (&walk))
    scan_block (self, walk.content.spans, 0);
  if (stream.open != nullptr)
    scan_block (self, stream.open, stream.end_ns);
}

static Scan
make_descendant_scan (const CaptureSpan *span)
{
  CaptureInterval within = { span->start_ns, span->end_ns };

  /* An open span of a growing trace has grown since it was read. */
  return (Scan){ span->task_id,
                 { within,
                   { span->start_ns, (span->flags & CAPTURE_SPAN_OPEN) ? CAPTURE_TIME_MAX : span->end_ns },
                   CAPTURE_INTERVAL_ALL },
                 .ancestor = span->site };
}

void
capture_trace_foreach_task_span (CaptureTrace *self,
                                 const CaptureSpan *span,
                                 CaptureTaskSpanFunc func,
                                 gpointer user_data,
                                 GCancellable *cancellable)
{
  Scan scan = make_descendant_scan (span);

  scan.func = func;
  scan.user_data = user_data;
  scan_process (&scan, self, span->thread, cancellable);
}

CaptureSpan *
capture_trace_find_longest_task_span (CaptureTrace *self,
                                      const CaptureSpan *span,
                                      const CaptureEvent *event,
                                      GCancellable *cancellable)
{
  g_autoptr (GPtrArray) spans = capture_span_array_new ();
  Scan scan = make_descendant_scan (span);

  scan.longest_of = event;
  scan.spans = spans;
  scan_process (&scan, self, span->thread, cancellable);
  return spans->len > 0 ? g_ptr_array_steal_index (spans, 0) : nullptr;
}

static int
compare_depths (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE ((*(CaptureSpan *const *) b)->site->depth, (*(CaptureSpan *const *) a)->site->depth);
}

/* Returns the spans of the task of @span that contain an interval, innermost first. */
static GPtrArray *
list_containing (CaptureTrace *trace,
                 const CaptureSpan *span,
                 CaptureInterval interval,
                 const CaptureSite *descendant,
                 GCancellable *cancellable)
{
  Scan scan = { span->task_id, capture_span_bounds_overlapping (interval.max_ns, interval.min_ns),
                .descendant = descendant, .spans = capture_span_array_new () };

  scan_process (&scan, trace, span->thread, cancellable);
  g_ptr_array_sort (scan.spans, compare_depths);
  return scan.spans;
}

GPtrArray *
capture_trace_list_task_parents (CaptureTrace *self, const CaptureSpan *span, GCancellable *cancellable)
{
  if (span->site->parent == nullptr)
    return capture_span_array_new ();

  return list_containing (self, span, (CaptureInterval){ span->start_ns, span->end_ns }, span->site,
                          cancellable);
}

CaptureSpan *
capture_trace_find_task_span (CaptureTrace *self, guint thread, int64_t time_ns, GCancellable *cancellable)
{
  CaptureStreamId stream = { CAPTURE_STREAM_ZONES, thread };
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (time_ns, time_ns),
                               CAPTURE_KIND_BIT (CAPTURE_EVENT_TASK_RUN), .stream = &stream };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (self, &filter, CAPTURE_ORDER_BY_END, cancellable);

  if (!capture_span_iterator_next (&iterator))
    return nullptr;

  g_autoptr (GPtrArray) spans =
      list_containing (self, iterator.span, (CaptureInterval){ time_ns, time_ns }, nullptr, cancellable);
  return spans->len > 0 ? g_ptr_array_steal_index (spans, 0) : nullptr;
}

char *
capture_describe_task_id (const CaptureSpan *span)
{
  return span->task_id > UINT32_MAX ? g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", span->task_id)
                                    : g_strdup_printf ("%" G_GUINT64_FORMAT, span->task_id);
}
