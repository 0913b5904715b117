#include "capture-lost-time-private.h"

#include "base/capture-interval-set.h"
#include "base/capture-math.h"

void
capture_stream_losses_clear (CaptureStreamLosses *self)
{
  g_clear_pointer (&self->intervals, g_array_unref);
}

void
capture_lost_time_add_spans (const GArray *intervals,
                             const CaptureSpans *spans,
                             uint32_t n_spans,
                             int64_t end_ns,
                             CaptureAggregate *aggregate)
{
  g_autofree uint32_t *nodes = capture_aggregate_map_call_paths (aggregate, spans);

  for (uint32_t i = 0; i < n_spans; i++)
    {
      CaptureAggregateNode *node = &aggregate->nodes[nodes[spans->spans[i].call_path]];

      node->lost_ns = capture_add_saturated (
          node->lost_ns, capture_interval_set_measure_overlap (intervals, spans->spans[i].start_ns,
                                                               capture_spans_get_end (spans, i, end_ns)));
    }
}

static void
add_lost_time (GArray *intervals,
               const CaptureRangeQuery *range,
               const CaptureStreamView *stream,
               int64_t end_ns,
               CaptureAggregate *aggregate)
{
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      stream, capture_span_bounds_overlapping (range->from_ns, range->to_ns), range->cancellable);

  aggregate->nodes[0].lost_ns = capture_interval_set_normalize (intervals);
  while (capture_index_walk_next_node (&walk))
    {
      if (capture_interval_set_measure_overlap (intervals, walk.node->extent.first_ns,
                                                walk.node->extent.to_ns) > 0)
        capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        capture_lost_time_add_spans (intervals, walk.content.spans, walk.content.spans->n_finished, end_ns,
                                     aggregate);
    }

  if (stream->open != nullptr)
    capture_lost_time_add_spans (intervals, stream->open, stream->open->n_spans, end_ns, aggregate);
}

void
capture_stream_losses_apply (CaptureStreamLosses *self,
                             const CaptureRangeQuery *range,
                             const CaptureStreamView *stream,
                             int64_t end_ns,
                             CaptureAggregate *aggregate)
{
  if (self->intervals != nullptr)
    add_lost_time (self->intervals, range, stream, end_ns, aggregate);

  /* The writer ends a counter's value where later ones were dropped. */
  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    {
      CaptureValues *values = aggregate->nodes[i].values;

      if (values != nullptr &&
          (self->unlisted_until_ns > values->last_ns ||
           (self->values_until_ns > values->last_ns && !aggregate->nodes[i].has_final_value)))
        values->last = NAN;
    }
}
