/* The self time of a span, by the rules of the call tree: its net time, which excludes pauses and the time in
 * which its thread dropped spans, less the net time of its children. A placeholder's net time is that of its
 * children.
 *
 * The children of a long zone are in many blocks. The depth rows of summaries have their total, so the cost
 * is that of the blocks at the zone's two ends. */
#include "capture-sql-relations-private.h"

#include "base/capture-interval-set.h"
#include "trace/capture-gaps.h"

/* A backward traversal of the blocks that a zone was open at the end of. */
typedef struct
{
  CaptureSqlStream *stream;
  uint32_t begin_ordinal;
  uint32_t end_ordinal;
  guint depth;
  guint placeholder_depth; /* the open zones below the zone, down to this depth, are placeholders */
  int64_t child_ns;
} ChildSum;

static void
load_losses (CaptureSqlSnapshot *snapshot)
{
  const GPtrArray *streams = capture_sql_snapshot_get_streams (snapshot, CAPTURE_STREAM_ZONES);
  g_autoptr (GArray) losses =
      capture_catalog_list_losses (snapshot->catalog, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);

  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);

      if (loss->thread < streams->len && capture_loss_has_spans (loss))
        capture_interval_set_add (&((CaptureSqlStream *) streams->pdata[loss->thread])->losses, loss->from_ns,
                                  loss->to_ns);
    }

  for (guint i = 0; i < streams->len; i++)
    if (((CaptureSqlStream *) streams->pdata[i])->losses != nullptr)
      capture_interval_set_normalize (((CaptureSqlStream *) streams->pdata[i])->losses);

  snapshot->has_losses = true;
}

static int64_t
measure_lost_time (const CaptureSqlStream *stream, int64_t from_ns, int64_t to_ns)
{
  return stream->losses != nullptr ? capture_interval_set_measure_overlap (stream->losses, from_ns, to_ns)
                                   : 0;
}

static int64_t
get_net_time (CaptureSqlSpan span)
{
  int64_t start_ns = capture_sql_span_get_decoded (span)->start_ns;
  int64_t end_ns = capture_sql_span_get_end (span);
  int64_t net_ns = end_ns - start_ns - capture_spans_get_metrics (span.block->spans, span.index)->paused_ns -
                   measure_lost_time (span.block->location.stream, start_ns, end_ns);

  return MAX (net_ns, 0);
}

/* Returns, for each zone of @block, the net time of the children whose rows are in @block. */
static const int64_t *
get_child_times (CaptureSqlBlock *block)
{
  if (block->child_ns != nullptr)
    return block->child_ns;

  const uint32_t *parents = capture_sql_block_get_parents (block);
  block->child_ns = g_new0 (int64_t, MAX (block->spans->n_spans, 1));
  for (CaptureSqlSpan span = { block, 0 }; span.index < block->n_rows; span.index++)
    if (capture_sql_span_get_call_path (span)->depth > 0)
      block->child_ns[parents[span.index]] +=
          capture_sql_span_get_decoded (span)->flags & CAPTURE_SPAN_PLACEHOLDER ? block->child_ns[span.index]
                                                                                : get_net_time (span);

  return block->child_ns;
}

/* Moves placeholder_depth from the end of @block to its start. */
static void
rewind_placeholders (ChildSum *self, CaptureSqlBlock *block)
{
  guint depth = self->depth;

  for (const CaptureSqlDepth *below; (below = capture_sql_block_get_depth (block, depth + 1)) != nullptr;
       depth++)
    if (below->first_end == CAPTURE_SQL_NO_INDEX
            ? depth >= self->placeholder_depth
            : !(block->spans->spans[below->first_end].flags & CAPTURE_SPAN_PLACEHOLDER))
      break;

  self->placeholder_depth = depth;
}

static void
add_block (ChildSum *self, const CaptureSqlNode *location)
{
  g_autoptr (CaptureSqlBlock) block = capture_sql_node_load_block (location);

  if (block == nullptr)
    return;

  const CaptureSpans *spans = block->spans;
  for (guint depth = self->depth;
       depth <= self->placeholder_depth && spans->n_finished + depth < spans->n_spans; depth++)
    self->child_ns += get_child_times (block)[spans->n_finished + depth];
  rewind_placeholders (self, block);
}

/* Returns false if the cluster table cannot replace the summary's children. */
static bool
add_summary (ChildSum *self, const CaptureSqlNode *location, const CaptureSummary *summary)
{
  const CaptureIndexNode *node = &location->node;

  if (location->ordinal <= self->begin_ordinal || location->ordinal + node->n_blocks > self->end_ordinal ||
      self->placeholder_depth > self->depth ||
      measure_lost_time (self->stream, node->extent.first_ns, node->extent.to_ns) > 0)
    return false;

  g_autoptr (CaptureClusterTable) table =
      capture_store_load_cluster_table (self->stream->view.store, summary, true);
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  int64_t busy_ns = 0;

  if (table == nullptr ||
      !capture_cluster_table_find (table, capture_get_depth_row_key (self->depth + 1), clusters))
    return false;

  for (guint i = 0; i < clusters->len; i++)
    {
      const CaptureBar *bar = &g_array_index (clusters, CaptureSpanCluster, i).bar;

      /* It may be a placeholder. */
      if (bar->flags & CAPTURE_SPAN_END_LOST)
        return false;
      busy_ns = capture_add_saturated (busy_ns, bar->busy_ns);
    }

  self->child_ns = capture_add_saturated (self->child_ns, busy_ns);
  return true;
}

/* @next_ordinal follows the last block of @nodes. */
static void
add_nodes (ChildSum *self, const GArray *nodes, uint32_t next_ordinal)
{
  CaptureSqlNode child = { self->stream, .ordinal = next_ordinal };

  for (guint i = nodes->len; i > 0 && child.ordinal > self->begin_ordinal; i--)
    {
      child.node = g_array_index (nodes, CaptureIndexNode, i - 1);
      child.ordinal -= child.node.n_blocks;
      if (child.ordinal >= self->end_ordinal ||
          g_cancellable_is_cancelled (self->stream->snapshot->cancellable))
        continue;
      if (child.node.height == 0)
        {
          add_block (self, &child);
          continue;
        }

      g_autoptr (CaptureSummary) summary = capture_sql_node_load_summary (&child);
      if (summary != nullptr && !add_summary (self, &child, summary))
        add_nodes (self, summary->index_nodes, child.ordinal + child.node.n_blocks);
    }
}

/* Returns the net time of the children of @zone that are in earlier blocks. */
static int64_t
sum_earlier_children (CaptureSqlSpan zone)
{
  guint depth = capture_sql_span_get_call_path (zone)->depth;
  int64_t *cached_ns = &capture_sql_block_get_depth (zone.block, depth)->inherited_child_ns;

  if (*cached_ns == 0)
    {
      g_auto (CaptureSqlSpan) begin = capture_sql_span_find_begin (zone);
      const CaptureSqlNode *end = &zone.block->location;
      ChildSum sum = { end->stream, begin.block->location.ordinal, end->ordinal, depth, depth };

      rewind_placeholders (&sum, zone.block);
      add_nodes (&sum, end->stream->view.index_nodes, end->stream->n_blocks);
      *cached_ns = MIN (sum.child_ns, CAPTURE_MAX_TIME_NS) + 1;
    }

  return *cached_ns - 1;
}

int64_t
capture_sql_span_get_self_ns (CaptureSqlSpan self)
{
  const CaptureSqlStream *stream = self.block->location.stream;

  if (!stream->is_nested)
    return MAX (get_net_time (self) -
                    (capture_sql_span_is_in_task (self) ? capture_sql_task_span_sum_children (self) : 0),
                0);
  if (!stream->snapshot->has_losses)
    load_losses (stream->snapshot);

  int64_t self_ns = get_net_time (self) - get_child_times (self.block)[self.index];
  if (capture_sql_span_may_be_inherited (self))
    self_ns -= sum_earlier_children (self);

  return MAX (self_ns, 0);
}
