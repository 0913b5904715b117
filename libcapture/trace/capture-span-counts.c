#include "capture-span-counts.h"

#include "capture-trace-internal.h"
#include "capture-trace-warnings.h"

static bool
has_blocks (CaptureTrace *self, CaptureStreamId id)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (self->index, id);

  return stream.index_nodes->len > 0;
}

static CaptureAggregate
aggregate_finished_spans (CaptureTrace *self, const CaptureStreamView *stream)
{
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (stream, CAPTURE_SPAN_BOUNDS_ALL, nullptr);
  CaptureAggregate aggregate;

  capture_aggregate_init (&aggregate);
  while (capture_index_walk_next_node (&walk))
    {
      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        capture_aggregate_add_finished_spans (&aggregate, walk.content.spans, CAPTURE_TIME_MIN,
                                              CAPTURE_TIME_MAX);
      if (walk.content.summary != nullptr)
        capture_store_add_to_aggregate (self->store, stream->id.kind, walk.content.summary, &aggregate);
      capture_index_walk_skip_children (&walk);
    }

  return aggregate;
}

static bool
is_task_run (CaptureTrace *self, guint event)
{
  return capture_catalog_get_event (self->catalog, event)->kind == CAPTURE_EVENT_TASK_RUN;
}

/* The index counts the runs of tasks like the zones in their streams, but they are not spans. */
static void
subtract_task_runs (CaptureTrace *self, const CaptureTotals *totals, CaptureSpanCounts *counts)
{
  bool has_runs = false;

  for (guint event = 0; event < totals->n_events && !has_runs; event++)
    has_runs = is_task_run (self, event);

  for (guint thread = 0; has_runs && thread < totals->n_threads; thread++)
    {
      g_auto (CaptureStreamView) stream =
          capture_index_get_view (self->index, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread });
      g_auto (CaptureAggregate) aggregate = aggregate_finished_spans (self, &stream);

      for (uint32_t i = 1; i < aggregate.n_nodes; i++)
        if (is_task_run (self, aggregate.nodes[i].event))
          counts->n_spans -= MIN (aggregate.nodes[i].durations.count, counts->n_spans);
      for (uint32_t i = 0; stream.open != nullptr && i < stream.open->n_spans; i++)
        if (is_task_run (self, capture_spans_get_call_path (stream.open, i)->event))
          counts->n_unfinished -= counts->n_unfinished > 0;
    }
}

CaptureSpanCounts
capture_trace_get_span_counts (CaptureTrace *self)
{
  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  CaptureSpanCounts counts = {
    .n_spans = capture_trace_get_info (self).n_spans,
    .n_unfinished = totals.n_aggregated_unfinished,
    .n_lost = totals.n_lost,
    .n_unmatched_ends = totals.progress.n_unmatched_ends,
    .lost_records = totals.lost_records,
    .is_incomplete = capture_trace_is_incomplete (self),
  };

  for (guint i = 0; i < totals.n_processes; i++)
    {
      CaptureProcess process;

      counts.has_probes |=
          capture_catalog_get_process (self->catalog, i, &process) && process.probe_order != 0;

      g_autoptr (GBytes) signals = capture_catalog_ref_statistics (self->catalog, CAPTURE_BLOCK_SIGNALS, i);
      counts.has_other_data |= signals != nullptr;
    }

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      const CaptureStreamClass *stream_class = capture_stream_get_class (kind);

      for (guint owner = 0; owner < capture_totals_count_owners (&totals, stream_class->owner_kind); owner++)
        if (stream_class->is_counted)
          counts.n_unfinished += capture_index_count_open (self->index, (CaptureStreamId){ kind, owner });
        else if (kind != CAPTURE_STREAM_THREAD_STATES && kind != CAPTURE_STREAM_SAMPLES)
          counts.has_other_data |= has_blocks (self, (CaptureStreamId){ kind, owner });
    }

  subtract_task_runs (self, &totals, &counts);
  return counts;
}

static uint64_t
count_outermost_spans (CaptureTrace *self, CaptureStreamId id)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (self->index, id);
  g_auto (CaptureAggregate) aggregate = aggregate_finished_spans (self, &stream);
  uint64_t count = stream.open != nullptr && stream.open->n_spans > 0;

  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    count += aggregate.nodes[i].parent == 0 ? aggregate.nodes[i].durations.count : 0;

  return count;
}

uint64_t
capture_trace_count_state_intervals (CaptureTrace *self)
{
  guint n_threads = capture_catalog_get_totals (self->catalog).n_threads;
  uint64_t count = 0;

  for (guint thread = 0; thread < n_threads; thread++)
    count += count_outermost_spans (self, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, thread });

  return count;
}
