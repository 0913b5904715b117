/* Implements capture-flow-ends.h. */
#include "capture-flow-ends.h"

#include "capture-span-filter.h"
#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

/* A search around a time starts with this radius, and multiplies it until it has enough ends. */
constexpr int64_t FIRST_RADIUS_NS = 1'000'000;
constexpr int64_t RADIUS_FACTOR = 8;

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  CaptureFlowEndFunc func;
  gpointer user_data;
  const CaptureFlowEnd *same_id; /* if not null, only the ends with its id match */
  bool caches_blocks;
} Scan;

/* Keeps the @max_count ends that are nearest to one side of the scanned ranges. */
typedef struct
{
  GArray *ends;
  guint max_count;
  bool keeps_last;
} Collector;

static bool
has_flows_in_spans (CaptureTrace *trace)
{
  return trace->format_version == 1 && !capture_index_has_stream_kind (trace->index, CAPTURE_STREAM_FLOWS);
}

bool
capture_trace_may_have_flows (CaptureTrace *self)
{
  return capture_index_has_stream_kind (self->index, CAPTURE_STREAM_FLOWS) || has_flows_in_spans (self);
}

int
capture_flow_end_compare (gconstpointer a, gconstpointer b)
{
  const CaptureFlowEnd *x = a;
  const CaptureFlowEnd *y = b;

  if (x->time_ns != y->time_ns)
    return CAPTURE_COMPARE (x->time_ns, y->time_ns);

  return x->direction != y->direction ? CAPTURE_COMPARE (x->direction, y->direction)
                                      : CAPTURE_COMPARE (x->thread, y->thread);
}

static bool
visit_end (const Scan *scan, const CaptureFlowEnd *end, CaptureInterval range)
{
  return (scan->same_id != nullptr &&
          (end->id != scan->same_id->id || end->is_imported != scan->same_id->is_imported)) ||
         !capture_interval_contains (range, end->time_ns) || scan->func (end, scan->user_data);
}

static bool
scan_span_stream (const Scan *scan, CaptureStreamId stream, guint thread, CaptureInterval range)
{
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (range.min_ns, range.max_ns),
                               .stream = &stream };
  g_auto (CaptureStreamView) view = capture_index_get_view (scan->trace->index, stream);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&view, filter.bounds, scan->cancellable);
  g_autoptr (CaptureSpan) span = capture_span_new ();

  walk.caches_blocks = scan->caches_blocks;
  for (bool is_in_blocks = true; is_in_blocks;)
    {
      is_in_blocks = capture_index_walk_next_block (&walk);

      const CaptureSpans *spans = is_in_blocks ? walk.content.spans : view.open;
      uint32_t n_spans = spans == nullptr ? 0 : is_in_blocks ? spans->n_finished : spans->n_spans;

      for (uint32_t i = 0; i < n_spans; i++)
        {
          if (spans->spans[i].thread != thread ||
              capture_spans_get_metrics (spans, i)->attributes_size == 0 ||
              !capture_span_filter_matches (&filter, spans, i, view.end_ns))
            continue;

          capture_spans_get_span (spans, i, view.end_ns, span);
          for (guint j = 0; j < span->flows->len; j++)
            {
              const CaptureSpanFlow *flow = &g_array_index (span->flows, CaptureSpanFlow, j);
              CaptureFlowEnd end = { flow->time_ns,   capture_flow_compute_imported_id (thread, flow),
                                     span->site,      span->start_ns,
                                     flow->other_ns,  thread,
                                     flow->direction, true };

              if (!visit_end (scan, &end, range))
                return false;
            }
        }
    }

  return true;
}

static bool
scan_spans (const Scan *scan, guint thread_id, CaptureInterval range)
{
  CaptureThread thread;

  return !capture_catalog_get_thread (scan->trace->catalog, thread_id, &thread) ||
         (scan_span_stream (scan, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread_id }, thread_id, range) &&
          scan_span_stream (scan, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, thread.process }, thread_id,
                            range));
}

static bool
scan_thread (const Scan *scan, guint thread, CaptureInterval range)
{
  if (!capture_trace_may_have_flows (scan->trace))
    return true;
  if (has_flows_in_spans (scan->trace))
    return scan_spans (scan, thread, range);

  g_auto (CaptureStreamView) view =
      capture_index_get_view (scan->trace->index, (CaptureStreamId){ CAPTURE_STREAM_FLOWS, thread });
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &view, capture_span_bounds_ending_in (range.min_ns, range.max_ns), scan->cancellable);

  while (capture_index_walk_next_node (&walk))
    {
      if (walk.node->height == 0 && scan->same_id != nullptr &&
          !capture_flow_block_may_contain (view.store->fd, walk.node->offset, scan->same_id->id))
        continue;

      walk.caches_blocks = scan->caches_blocks || walk.node->height > 0;
      capture_index_walk_load (&walk);
      if (walk.content.spans == nullptr)
        continue;

      size_t n_ends;
      const CaptureFlowEnd *ends = capture_spans_get_flow_ends (walk.content.spans, &n_ends);
      for (size_t i = 0; i < n_ends; i++)
        if (!visit_end (scan, &ends[i], range))
          return false;
    }

  return true;
}

bool
capture_trace_scan_flow_ends (CaptureTrace *self,
                              guint thread,
                              CaptureInterval range,
                              CaptureFlowEndFunc func,
                              gpointer user_data,
                              GCancellable *cancellable)
{
  return scan_thread (&(Scan){ self, cancellable, func, user_data }, thread, range);
}

bool
capture_trace_foreach_flow_end (CaptureTrace *self,
                                guint thread,
                                CaptureInterval range,
                                CaptureFlowEndFunc func,
                                gpointer user_data,
                                GCancellable *cancellable)
{
  return scan_thread (&(Scan){ self, cancellable, func, user_data, .caches_blocks = true }, thread, range);
}

static void
trim_ends (Collector *collector)
{
  GArray *ends = collector->ends;

  g_array_sort (ends, capture_flow_end_compare);
  if (ends->len > collector->max_count)
    g_array_remove_range (ends, collector->keeps_last ? 0 : collector->max_count,
                          ends->len - collector->max_count);
}

static bool
collect_end (const CaptureFlowEnd *end, gpointer user_data)
{
  Collector *collector = user_data;

  g_array_append_vals (collector->ends, end, 1);
  if (collector->ends->len > 4 * collector->max_count)
    trim_ends (collector);

  return true;
}

/* Returns the first or last @max_count ends in @range, of @thread or, with CAPTURE_NO_THREAD, of all. */
static GArray *
collect_nearest (Scan scan, guint thread, CaptureInterval range, guint max_count, bool keeps_last)
{
  Collector collector = { g_array_new (false, false, sizeof (CaptureFlowEnd)), max_count, keeps_last };
  guint first_thread = thread != CAPTURE_NO_THREAD ? thread : 0;
  guint n_threads =
      thread != CAPTURE_NO_THREAD ? 1 : capture_catalog_get_totals (scan.trace->catalog).n_threads;

  scan.func = collect_end;
  scan.user_data = &collector;
  scan.caches_blocks = true;
  range.min_ns = MAX (range.min_ns, 0);
  range.max_ns = MIN (range.max_ns, capture_index_get_extent (scan.trace->index).to_ns);

  for (int64_t radius_ns = FIRST_RADIUS_NS; range.min_ns <= range.max_ns && collector.ends->len < max_count;
       radius_ns = MIN (radius_ns, CAPTURE_MAX_TIME_NS / RADIUS_FACTOR) * RADIUS_FACTOR)
    {
      CaptureInterval part = range;

      if (keeps_last)
        range.max_ns = (part.min_ns = MAX (range.min_ns, range.max_ns - radius_ns)) - 1;
      else
        range.min_ns = (part.max_ns = MIN (range.max_ns, range.min_ns + radius_ns)) + 1;

      for (guint i = 0; i < n_threads; i++)
        scan_thread (&scan, first_thread + i, part);
    }

  trim_ends (&collector);
  return collector.ends;
}

GArray *
capture_trace_list_last_flow_ends (CaptureTrace *self,
                                   guint thread,
                                   CaptureInterval range,
                                   guint max_count,
                                   GCancellable *cancellable)
{
  return collect_nearest ((Scan){ self, cancellable }, thread, range, max_count, true);
}

GArray *
capture_trace_list_same_flow_ends (CaptureTrace *self,
                                   const CaptureFlowEnd *end,
                                   guint min_count,
                                   GCancellable *cancellable)
{
  Scan scan = { self, cancellable, .same_id = end };
  CaptureInterval before = { 0, end->time_ns };
  CaptureInterval after = { end->time_ns + 1, CAPTURE_MAX_TIME_NS };

  if (has_flows_in_spans (self))
    {
      before.min_ns = before.max_ns = MIN (end->time_ns, end->other_ns);
      after.max_ns = MAX (end->time_ns, end->other_ns);
      after.min_ns = MAX (after.max_ns, before.max_ns + 1);
    }

  GArray *ends = collect_nearest (scan, CAPTURE_NO_THREAD, before, min_count + 1, true);
  g_autoptr (GArray) later = collect_nearest (scan, CAPTURE_NO_THREAD, after, min_count, false);

  return g_array_append_vals (ends, later->data, later->len);
}
