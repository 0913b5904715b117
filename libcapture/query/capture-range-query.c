/* A call-tree node's time in a range is the duration of its spans that end there, minus their part before
 * the range, plus the part in the range of the spans that end later or never. Summaries store the first
 * term. The others involve only the few spans that cross a boundary. */
#include "capture-range-query.h"

#include "format/capture-span-attributes.h"
#include "format/capture-task-attributes.h"

void
capture_range_query_aggregate_finished (const CaptureRangeQuery *range,
                                        const CaptureStreamView *stream,
                                        CaptureAggregate *aggregate)
{
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      stream, capture_span_bounds_ending_in (range->from_ns + 1, range->to_ns), range->cancellable);

  capture_aggregate_set_stream_kind (aggregate, stream->id.kind);
  while (capture_index_walk_next_node (&walk))
    {
      const CaptureExtent *extent = &walk.node->extent;

      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        {
          capture_aggregate_add_finished_spans (aggregate, walk.content.spans, range->from_ns, range->to_ns);
        }
      else if (walk.content.summary != nullptr && extent->from_ns > range->from_ns &&
               extent->to_ns <= range->to_ns)
        {
          capture_store_add_to_aggregate (stream->store, stream->id.kind, walk.content.summary, aggregate);
          capture_index_walk_skip_children (&walk);
        }
    }
}

static bool
crosses_boundary (const CaptureRangeQuery *range, int64_t start_ns, int64_t end_ns)
{
  return (start_ns < range->from_ns && end_ns > range->from_ns) ||
         (start_ns < range->to_ns && end_ns > range->to_ns);
}

/* What a span has accrued by some time. */
typedef struct
{
  uint64_t time_ns;
  uint64_t flops;
  uint64_t bytes;
  uint64_t suspended_ns;
} Accrued;

static uint64_t
prorate_amount (uint64_t whole, int64_t part_ns, int64_t whole_ns)
{
  return part_ns >= whole_ns
             ? whole
             : (uint64_t) ((long double) whole * ((long double) part_ns / (long double) whole_ns));
}

static Accrued
get_accrued (const CaptureSpans *spans, uint32_t index, int64_t end_ns, int64_t until_ns)
{
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (spans, index);
  int64_t start_ns = spans->spans[index].start_ns;
  int64_t length_ns = MIN (until_ns, end_ns) - start_ns;

  if (length_ns < 0)
    return (Accrued){ 0 };

  return (Accrued){
    .time_ns = (uint64_t) (length_ns - capture_spans_get_paused_before (spans, index, start_ns + length_ns)),
    .flops = prorate_amount (span_metrics->flops, length_ns, end_ns - start_ns),
    .bytes = prorate_amount (span_metrics->bytes, length_ns, end_ns - start_ns),
    .suspended_ns =
        (uint64_t) capture_spans_get_suspended_before (spans, index, end_ns, start_ns + length_ns),
  };
}

/* Subtracts the part before the range. Unless the span @is_counted already, because it ends in the range,
 * also adds the part before the range's end. */
static void
clip_span (const CaptureRangeQuery *range,
           CaptureAggregateNode *node,
           const CaptureSpans *spans,
           uint32_t index,
           int64_t end_ns,
           bool is_counted)
{
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (spans, index);
  int64_t start_ns = spans->spans[index].start_ns;
  Accrued before = get_accrued (spans, index, end_ns, range->from_ns);
  Accrued until = is_counted ? (Accrued){ 0 } : get_accrued (spans, index, end_ns, range->to_ns);

  node->first_ns = MIN (node->first_ns, start_ns);
  node->extra_ns += until.time_ns - before.time_ns;
  node->flops += until.flops - before.flops;
  node->bytes += until.bytes - before.bytes;
  node->suspended_ns += until.suspended_ns - before.suspended_ns;

  node->has_final_value |= span_metrics->has_value && !is_counted;
  if (span_metrics->has_value && !is_counted)
    capture_aggregate_node_add_value (node, span_metrics->value, start_ns,
                                      (int64_t) (until.time_ns - before.time_ns));
  else if (span_metrics->has_value && node->values != nullptr)
    node->values->area -= span_metrics->value * (double) before.time_ns;
}

static void
clip_spans (const CaptureRangeQuery *range, const CaptureSpans *spans, CaptureAggregate *aggregate)
{
  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (aggregate, spans);

  for (uint32_t i = 0; i < spans->n_finished; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];

      if (crosses_boundary (range, span->start_ns, span->end_ns) && !(span->flags & CAPTURE_SPAN_PLACEHOLDER))
        clip_span (range, &aggregate->nodes[nodes[span->call_path]], spans, i, span->end_ns,
                   span->end_ns <= range->to_ns);
    }
}

static void
clip_boundaries (const CaptureRangeQuery *range, const CaptureStreamView *stream, CaptureAggregate *aggregate)
{
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      stream, capture_span_bounds_overlapping (range->from_ns, range->to_ns), range->cancellable);

  while (capture_index_walk_next_node (&walk))
    {
      if (crosses_boundary (range, walk.node->extent.first_ns, walk.node->extent.to_ns))
        capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        clip_spans (range, walk.content.spans, aggregate);
    }
}

static void
add_open_spans (const CaptureRangeQuery *range,
                const CaptureStreamView *stream,
                int64_t end_ns,
                CaptureAggregate *aggregate)
{
  const CaptureSpans *open = stream->open;
  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (aggregate, open);

  for (uint32_t i = 0; i < open->n_spans; i++)
    {
      CaptureAggregateNode *node = &aggregate->nodes[nodes[open->spans[i].call_path]];

      if (!capture_range_query_includes_open (range, &open->spans[i], end_ns))
        continue;

      clip_span (range, node, open, i, capture_spans_get_end (open, i, end_ns), false);
      node->n_unfinished += capture_stream_get_class (stream->id.kind)->is_counted;
    }
}

void
capture_range_query_aggregate (const CaptureRangeQuery *self,
                               const CaptureStreamView *stream,
                               int64_t end_ns,
                               CaptureAggregate *aggregate)
{
  if (self->from_ns >= self->to_ns)
    return;

  capture_range_query_aggregate_finished (self, stream, aggregate);
  clip_boundaries (self, stream, aggregate);
  if (stream->open != nullptr)
    add_open_spans (self, stream, end_ns, aggregate);
}
