/* Computes the bars of a view: from clusters where they are fine enough, and otherwise from blocks, which
 * are decoded in parallel. */
#include "capture-pixel-columns-private.h"
#include "base/capture-parallel.h"
#include "capture-lane-traversal-private.h"

/* Above height 1, a cluster longer than this is replaced by finer ones, so that shading follows the load. */
#define MAX_CLUSTER_PX 16

/* The budget of a quick query, in decoded spans: about 3 ms on two cores. */
#define QUICK_COST 500000
#define COST_PER_NODE 1000
#define BYTES_PER_SPAN 32

#define COST_PER_WORKER 100000

/* A larger scan is not cached, since it would only evict what the next view needs. */
#define MAX_CACHED_SPANS 2000000

typedef struct
{
  CaptureIndexNode index_node;
  guint first_source;
  guint n_sources;
} Block;

typedef struct
{
  CaptureLaneTraversal traversal;
  CaptureLanes *lanes;
  GCancellable *cancellable;
  CapturePixelGrid grid;
  guint n_rows;
  CapturePixelColumns *rows[CAPTURE_MAX_WORKERS];

  GArray *blocks; /* Block: those to decode */
  GArray *sources;
  uint64_t cost;         /* of decoding the blocks */
  uint64_t cost_skipped; /* the additional cost of an exact result, at most */
} Query;

/* These are drawn at their exact position, so a long cluster must not hide one. */
static bool
has_value_change_or_late_frame (const Query *self, const CaptureBar *bar)
{
  const GArray *budgets_ns = self->lanes->budgets_ns;
  int64_t budget_ns = budgets_ns != nullptr ? g_array_index (budgets_ns, int64_t, bar->event) : 0;

  return bar->min_value != bar->max_value ||
         (budget_ns > 0 &&
          (double) bar->longest_ns > (bar->max_value > 0 ? bar->max_value : (double) budget_ns));
}

static bool
accepts_cluster (CaptureLaneTraversal *traversal, const CaptureSpanCluster *cluster, guint height)
{
  const Query *self = (const Query *) traversal;
  double length_px = (double) (cluster->bar.end_ns - cluster->bar.start_ns) * self->grid.pixels_per_ns;

  /* Only the block has the positions of the pauses. */
  if (cluster->bar.n_spans == 1)
    return (cluster->bar.flags & CAPTURE_SPAN_PAUSED) == 0 || length_px < 1;

  /* A gap narrower than a pixel cannot hold an empty column. */
  if ((double) cluster->widest_gap_ns >= self->grid.pixel_ns ||
      cluster->bar.longest_ns > self->grid.max_narrow_ns)
    return false;

  return has_value_change_or_late_frame (self, &cluster->bar) ? length_px <= CAPTURE_MAX_NARROW_PX
                                                              : height == 1 || length_px <= MAX_CLUSTER_PX;
}

/* Each stream has the same budget, spread evenly across the view, so that the coarseness of a quick result
 * does not depend on the order of traversal. */
static bool
is_within_budget (CaptureLaneTraversal *traversal,
                  const CaptureIndexNode *index_node,
                  const CaptureSummary *summary)
{
  Query *self = (Query *) traversal;
  int64_t visible_ns =
      MIN (index_node->extent.to_ns, traversal->to_ns) - MAX (index_node->extent.from_ns, traversal->from_ns);
  double share = MAX ((double) visible_ns * self->grid.pixels_per_ns / self->grid.width_px, 0);
  uint64_t cost = 0;
  uint64_t n_spans = 0;

  for (guint i = 0; i < summary->index_nodes->len; i++)
    {
      const CaptureExtent *extent = &g_array_index (summary->index_nodes, CaptureIndexNode, i).extent;

      if (!capture_lane_traversal_overlaps (traversal, extent->first_ns, extent->to_ns))
        continue;

      n_spans += COST_PER_NODE + extent->n_spans;
      cost += COST_PER_NODE + summary->cluster_table.size / 2 / BYTES_PER_SPAN;
    }

  if ((double) (summary->height == 1 ? n_spans : cost) <= QUICK_COST * share / traversal->n_streams)
    return true;

  self->cost_skipped += n_spans;
  return false;
}

static void
add_cluster (CaptureLaneTraversal *traversal, guint row, const CaptureSpanCluster *cluster)
{
  Query *self = (Query *) traversal;

  capture_pixel_columns_add (&self->rows[0][row], &self->grid, &cluster->bar);
}

G_GNUC_NO_INLINE static void
add_span (CapturePixelColumns *row,
          const CapturePixelGrid *grid,
          const CaptureSpans *spans,
          uint32_t index,
          int64_t open_end_ns)
{
  CaptureBar bar = capture_spans_get_bar (spans, index, open_end_ns);

  capture_pixel_columns_add (row, grid, &bar);
  if (G_UNLIKELY (bar.flags & CAPTURE_SPAN_PAUSED))
    capture_pixel_columns_add_pauses (row, grid, spans, index);
}

/* @row_numbers maps each call path to its row plus 1, or to 0. */
static void
add_spans (CapturePixelColumns *rows,
           const CapturePixelGrid *grid,
           const CaptureSpans *spans,
           const guint *row_numbers)
{
  const CaptureDecodedSpan *span =
      spans->is_plain ? capture_spans_seek_end (spans, grid->from_ns - 1) : spans->spans;
  const CaptureDecodedSpan *const end = spans->spans + spans->n_finished;
  const int64_t from_ns = grid->from_ns;
  const int64_t to_ns = grid->to_ns;

  for (; span < end; span++)
    {
      if (span->start_ns > to_ns || row_numbers[span->call_path] == 0 || span->end_ns < from_ns)
        continue;

      if (!spans->is_plain || !capture_pixel_columns_try_add (&rows[row_numbers[span->call_path] - 1],
                                                              span->start_ns, span->end_ns))
        add_span (&rows[row_numbers[span->call_path] - 1], grid, spans, (uint32_t) (span - spans->spans), 0);
    }
}

static void
add_single_span (CaptureLaneTraversal *traversal,
                 guint row,
                 const CaptureBar *bar,
                 const CaptureSpans *spans,
                 uint32_t index)
{
  Query *self = (Query *) traversal;

  add_span (&self->rows[0][row], &self->grid, spans, index, bar->end_ns);
}

static void
defer_block (CaptureLaneTraversal *traversal,
             const CaptureIndexNode *index_node,
             const CaptureLaneSource *sources,
             guint n_sources)
{
  Query *self = (Query *) traversal;
  Block block = { *index_node, self->sources->len, n_sources };

  g_array_append_val (self->blocks, block);
  g_array_append_vals (self->sources, sources, n_sources);
  self->cost += COST_PER_NODE + index_node->extent.n_spans;
}

static void
decode_block (guint item, guint worker, gpointer user_data)
{
  Query *self = user_data;
  const Block *block = &g_array_index (self->blocks, Block, item);
  const CaptureLaneSource *sources = &g_array_index (self->sources, CaptureLaneSource, block->first_source);

  g_auto (CaptureNodeContent) content = { 0 };
  g_autofree guint *rows = nullptr;

  if (g_cancellable_is_cancelled (self->cancellable))
    return;

  content = capture_store_load (self->lanes->trace->store, sources->stream.kind, &block->index_node,
                                self->cost <= MAX_CACHED_SPANS);
  if (content.spans == nullptr ||
      (rows = capture_lane_sources_map_rows (sources, block->n_sources, content.spans)) == nullptr)
    return;

  if (self->rows[worker] == nullptr)
    self->rows[worker] = g_new0 (CapturePixelColumns, self->n_rows);

  add_spans (self->rows[worker], &self->grid, content.spans, rows);
}

static bool
plan_query (Query *self, const CaptureRow *rows, CaptureDetail detail)
{
  for (guint i = 0; i < self->n_rows; i++)
    capture_pixel_columns_clear (&self->rows[0][i]);
  g_array_set_size (self->blocks, 0);
  g_array_set_size (self->sources, 0);
  self->cost = self->cost_skipped = 0;
  self->traversal.should_descend = detail == CAPTURE_DETAIL_QUICK ? is_within_budget : nullptr;

  return capture_lanes_traverse (self->lanes, rows, self->n_rows, &self->traversal, self->cancellable,
                                 nullptr);
}

static CaptureBars *
collect_bars (Query *self)
{
  CaptureBars *bars = g_new (CaptureBars, 1);

  *bars = (CaptureBars){ self->cost_skipped == 0, self->n_rows, g_new (GArray *, self->n_rows),
                         g_new (GArray *, self->n_rows) };
  for (guint i = 0; i < self->n_rows; i++)
    {
      for (guint worker = 1; worker < CAPTURE_MAX_WORKERS; worker++)
        if (self->rows[worker] != nullptr)
          capture_pixel_columns_merge (&self->rows[0][i], &self->grid, &self->rows[worker][i]);

      capture_pixel_columns_finish (&self->rows[0][i], &self->grid, &bars->rows[i], &bars->pauses[i]);
    }

  for (guint worker = 0; worker < CAPTURE_MAX_WORKERS; worker++)
    g_free (self->rows[worker]);

  return bars;
}

CaptureBars *
capture_lanes_query_bars (CaptureLanes *self,
                          const CaptureRow *rows,
                          guint n_rows,
                          int64_t from_ns,
                          int64_t to_ns,
                          guint width_px,
                          CaptureDetail detail,
                          GCancellable *cancellable,
                          GError **error)
{
  g_autoptr (GArray) blocks = g_array_new (false, false, sizeof (Block));
  g_autoptr (GArray) sources = g_array_new (false, false, sizeof (CaptureLaneSource));
  CapturePixelGrid grid = capture_pixel_grid_make (from_ns, to_ns, width_px);
  Query query = {
    .traversal = { grid.from_ns, grid.to_ns, accepts_cluster, add_cluster, add_single_span,
                   .defer_block = defer_block },
    .lanes = self,
    .cancellable = cancellable,
    .grid = grid,
    .n_rows = n_rows,
    .rows = { g_new0 (CapturePixelColumns, n_rows) },
    .blocks = blocks,
    .sources = sources,
  };

  /* The quick plan also estimates the exact one, which may fit the budget after all. */
  if (plan_query (&query, rows, detail) && query.cost_skipped > 0 &&
      query.cost + query.cost_skipped <= QUICK_COST)
    plan_query (&query, rows, CAPTURE_DETAIL_EXACT);

  capture_parallel_for (blocks->len, (guint) MIN (query.cost / COST_PER_WORKER, CAPTURE_MAX_WORKERS),
                        decode_block, &query);
  g_autoptr (CaptureBars) bars = collect_bars (&query);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&bars);
}

void
capture_bars_free (CaptureBars *self)
{
  for (guint i = 0; i < self->n_rows; i++)
    {
      g_array_unref (self->rows[i]);
      g_array_unref (self->pauses[i]);
    }

  g_free (self->rows);
  g_free (self->pauses);
  g_free (self);
}
