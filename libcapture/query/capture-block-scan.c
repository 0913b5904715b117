/* Lists the blocks from the summaries alone, and then distributes them over the workers. */
#include "capture-block-scan.h"

#include "base/capture-parallel.h"
#include "base/capture-progress-monitor.h"
#include "trace/capture-trace-internal.h"

typedef struct
{
  CaptureStreamId stream;
  CaptureIndexNode node;
} Block;

typedef struct
{
  const CaptureSpanFilter *filter;
  CaptureStore *store;
  CaptureBlockFunc func;
  gpointer user_data;
  GCancellable *cancellable;
  GArray *blocks;
} Scan;

/* @nodes are the children of @summary, or the top level of @stream if that is null. */
static void
list_blocks (Scan *self,
             const CaptureEventSetStream *stream,
             const CaptureSummary *summary,
             const GArray *nodes)
{
  g_autoptr (GArray) clusters = capture_event_set_load_clusters (self->filter->events, stream, summary);

  for (guint i = 0; i < nodes->len && !g_cancellable_is_cancelled (self->cancellable); i++)
    {
      Block block = { stream->id, g_array_index (nodes, CaptureIndexNode, i) };

      if (capture_span_filter_estimate_bounds (self->filter, clusters, &block.node.extent).n_spans <= 0)
        continue;

      if (block.node.height == 0)
        {
          g_array_append_val (self->blocks, block);
          continue;
        }

      g_auto (CaptureNodeContent) content =
          capture_store_load (self->store, stream->id.kind, &block.node, true);
      if (content.summary != nullptr)
        list_blocks (self, stream, content.summary, content.summary->index_nodes);
    }
}

static void
sample_blocks (GArray *blocks, uint64_t max_spans)
{
  uint64_t n_spans = 0;
  guint n_kept = 0;

  for (guint i = 0; i < blocks->len; i++)
    n_spans += g_array_index (blocks, Block, i).node.extent.n_spans;
  if (n_spans <= max_spans)
    return;

  for (uint64_t i = 0; i < blocks->len; i += n_spans / max_spans + 1)
    g_array_index (blocks, Block, n_kept++) = g_array_index (blocks, Block, i);
  g_array_set_size (blocks, n_kept);
}

static void
scan_block (guint item, guint worker, gpointer user_data)
{
  const Scan *self = user_data;
  const Block *block = &g_array_index (self->blocks, Block, item);

  if (g_cancellable_is_cancelled (self->cancellable))
    return;

  g_auto (CaptureNodeContent) content =
      capture_store_load (self->store, block->stream.kind, &block->node, false);
  if (content.spans != nullptr)
    self->func (content.spans, block->stream, worker, self->user_data);
  capture_progress_monitor_add_done (self->cancellable, 1);
}

static bool
is_span_event (const CaptureEvent *event, gpointer unused)
{
  return capture_event_get_class (event)->is_span;
}

CaptureEventSet *
capture_event_set_new_for_spans (CaptureStats *stats)
{
  return capture_event_set_new (stats, is_span_event, nullptr);
}

void
capture_span_filter_scan_blocks (const CaptureSpanFilter *filter,
                                 uint64_t max_spans,
                                 CaptureBlockFunc func,
                                 gpointer user_data,
                                 GCancellable *cancellable)
{
  const CaptureEventSet *events = filter->events;
  g_autoptr (GArray) blocks = g_array_new (false, false, sizeof (Block));
  Scan self = { filter, events->trace->store, func, user_data, cancellable, blocks };

  for (guint i = 0; i < events->streams->len; i++)
    {
      const CaptureEventSetStream *stream = &g_array_index (events->streams, CaptureEventSetStream, i);
      g_auto (CaptureStreamView) view = capture_index_get_view (events->trace->index, stream->id);

      list_blocks (&self, stream, nullptr, view.index_nodes);
    }

  sample_blocks (blocks, max_spans);
  capture_progress_monitor_begin_stage (cancellable, nullptr, blocks->len);
  capture_parallel_for (blocks->len, CAPTURE_MAX_WORKERS, scan_block, &self);
}
