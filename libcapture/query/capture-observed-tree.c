/* Implements capture-observed-tree.h. An aggregate has events but no sites, so the source lines of a stack
 * are read from the first block that contains it. */
#include "capture-observed-tree.h"

#include "format/capture-observed-event.h"

static void
count_unfinished_spans (CaptureAggregate *aggregate, const CaptureSpans *spans, int64_t time_ns)
{
  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (aggregate, spans);

  for (const CaptureDecodedSpan *span = capture_spans_seek_end (spans, time_ns);
       span < spans->spans + spans->n_finished; span++)
    aggregate->nodes[nodes[span->call_path]].n_unfinished += span->start_ns < time_ns;
}

static void
add_interval (CaptureObservedTree *self, CaptureInterval interval)
{
  CaptureRangeQuery range = { self->trace, self->cancellable, interval.min_ns, interval.max_ns };
  const CaptureSpans *open = self->view.open;
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &self->view, capture_span_bounds_overlapping (range.to_ns + 1, range.to_ns - 1), self->cancellable);

  if (range.from_ns >= range.to_ns)
    return;

  capture_range_query_aggregate (&range, &self->view, self->view.end_ns, &self->aggregate);
  while (capture_index_walk_next_block (&walk))
    count_unfinished_spans (&self->aggregate, walk.content.spans, range.to_ns);
  if (open == nullptr)
    return;

  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (&self->aggregate, open);
  for (uint32_t i = 0; i < open->n_spans; i++)
    self->aggregate.nodes[nodes[open->spans[i].call_path]].n_unfinished +=
        open->spans[i].start_ns < range.to_ns && self->view.end_ns > range.from_ns;
}

CaptureObservedTree
capture_observed_tree_make (CaptureTrace *trace,
                            CaptureStreamId stream,
                            const CaptureInterval *intervals,
                            guint n_intervals,
                            GCancellable *cancellable)
{
  CaptureObservedTree self = { .trace = trace,
                               .view = capture_index_get_view (trace->index, stream),
                               .intervals = intervals,
                               .n_intervals = n_intervals,
                               .cancellable = cancellable };

  capture_aggregate_init (&self.aggregate);
  for (guint i = 0; i < n_intervals; i++)
    add_interval (&self, intervals[i]);

  return self;
}

void
capture_observed_tree_clear (CaptureObservedTree *self)
{
  capture_aggregate_clear (&self->aggregate);
  capture_stream_view_clear (&self->view);
}

const CaptureEvent *
capture_observed_tree_get_event (const CaptureObservedTree *self, uint32_t node)
{
  return capture_catalog_get_event (self->trace->catalog, self->aggregate.nodes[node].event);
}

/* Whether @summary has a span whose call path is that of @leaf. */
static bool
has_call_path (const CaptureObservedTree *self, const CaptureSummary *summary, uint32_t leaf)
{
  g_autoptr (GArray) events = g_array_new (false, false, sizeof (uint32_t));
  g_auto (CaptureAggregate) aggregate = {};
  uint32_t node = 0;

  for (uint32_t i = leaf; i != 0; i = self->aggregate.nodes[i].parent)
    g_array_append_val (events, self->aggregate.nodes[i].event);

  capture_aggregate_init (&aggregate);
  capture_store_add_to_aggregate (self->view.store, self->view.id.kind, summary, &aggregate);
  for (guint i = events->len; i-- > 0;)
    if ((node = capture_map_find (&aggregate.children, node, g_array_index (events, uint32_t, i))) == 0)
      return false;

  return aggregate.nodes[node].first_ns != INT64_MAX;
}

/* Returns the call path of @leaf that has the most time in @interval among the first @n_spans, or 0. */
static uint32_t
find_call_path (const CaptureObservedTree *self,
                const CaptureSpans *spans,
                uint32_t n_spans,
                CaptureInterval interval,
                uint32_t leaf)
{
  g_autofree uint32_t *nodes = g_new0 (uint32_t, spans->n_call_paths);
  g_autofree uint64_t *times_ns = g_new0 (uint64_t, spans->n_call_paths);
  uint32_t best = 0;

  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    {
      const CaptureCallPath *call_path = &spans->call_paths[i];

      if (call_path->parent == 0 || nodes[call_path->parent] != 0)
        nodes[i] = capture_map_find (&self->aggregate.children, nodes[call_path->parent], call_path->event);
    }

  for (uint32_t i = 0; i < n_spans; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];
      int64_t end_ns = capture_spans_get_end (spans, i, self->view.end_ns);

      if (nodes[span->call_path] != leaf || end_ns <= interval.min_ns || span->start_ns > interval.max_ns)
        continue;

      times_ns[span->call_path] +=
          (uint64_t) (MIN (end_ns, interval.max_ns) - MAX (span->start_ns, interval.min_ns) + 1);
      if (times_ns[span->call_path] > times_ns[best])
        best = span->call_path;
    }

  return best;
}

/* Returns false if @call_path is 0. */
static bool
append_frames (const CaptureObservedTree *self, const CaptureSpans *spans, uint32_t call_path, GArray *stack)
{
  const CaptureCallPath *inner = &spans->call_paths[call_path];

  while (call_path != 0 && inner->parent != 0 &&
         spans->call_paths[inner->parent].site->event->kind == CAPTURE_EVENT_STACK_FRAME)
    {
      const CaptureCallPath *outer = &spans->call_paths[inner->parent];
      CaptureStackFrame frame =
          capture_catalog_get_stack_frame (self->trace->catalog, outer->site->event, inner->site);

      g_array_append_val (stack, frame);
      inner = outer;
    }

  return call_path != 0;
}

static bool
read_stack_in_interval (const CaptureObservedTree *self,
                        CaptureInterval interval,
                        uint32_t leaf,
                        GArray *stack)
{
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &self->view, capture_span_bounds_overlapping (interval.min_ns, interval.max_ns), self->cancellable);
  const CaptureSpans *spans;

  while (capture_index_walk_next_node (&walk))
    {
      capture_index_walk_load (&walk);
      spans = walk.content.spans;
      if (spans != nullptr &&
          append_frames (self, spans, find_call_path (self, spans, spans->n_finished, interval, leaf), stack))
        return true;
      if (walk.content.summary != nullptr && !has_call_path (self, walk.content.summary, leaf))
        capture_index_walk_skip_children (&walk);
    }

  spans = self->view.open;
  return spans != nullptr &&
         append_frames (self, spans, find_call_path (self, spans, spans->n_spans, interval, leaf), stack);
}

void
capture_observed_tree_read_stack (const CaptureObservedTree *self, uint32_t leaf, GArray *stack)
{
  for (guint i = 0; leaf != 0 && i < self->n_intervals; i++)
    if (read_stack_in_interval (self, self->intervals[i], leaf, stack))
      return;
}
