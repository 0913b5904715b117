#include "capture-lane-traversal-private.h"

#include <stdlib.h>

typedef struct
{
  CaptureLaneTraversal *traversal;
  CaptureStore *store;
  GCancellable *cancellable;
  guint n_events;
  GArray *clusters;
  GPtrArray *pending; /* for each depth of the walk, the sources that its ancestors' clusters did not cover */
} Walker;

static int
compare_key_to_source (const void *row_key, const void *source)
{
  return CAPTURE_COMPARE (*(const uint32_t *) row_key, ((const CaptureLaneSource *) source)->row_key);
}

guint *
capture_lane_sources_map_rows (const CaptureLaneSource *sources, guint n_sources, const CaptureSpans *spans)
{
  g_autofree guint *rows = g_new0 (guint, spans->n_call_paths);
  bool is_by_depth = sources->row_key >= CAPTURE_FIRST_DEPTH_ROW_KEY;
  bool has_any = false;

  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    {
      const CaptureCallPath *call_path = &spans->call_paths[i];
      uint32_t row_key = is_by_depth ? capture_call_path_get_depth_row_key (call_path)
                                     : capture_get_event_row_key (call_path->event, call_path->level);
      const CaptureLaneSource *source =
          row_key >= sources->row_key && row_key <= sources[n_sources - 1].row_key
              ? bsearch (&row_key, sources, n_sources, sizeof *sources, compare_key_to_source)
              : nullptr;

      rows[i] = source != nullptr ? source->row + 1 : 0;
      has_any |= source != nullptr;
    }

  return has_any ? g_steal_pointer (&rows) : nullptr;
}

/* Passes on the first @n_spans spans. Open ones end at @open_end_ns. */
static void
add_spans (CaptureLaneTraversal *traversal,
           const CaptureSpans *spans,
           uint32_t n_spans,
           int64_t open_end_ns,
           const CaptureLaneSource *sources,
           guint n_sources)
{
  g_autofree guint *rows = capture_lane_sources_map_rows (sources, n_sources, spans);

  for (uint32_t i = 0; rows != nullptr && i < n_spans; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];

      if (rows[span->call_path] != 0 &&
          capture_lane_traversal_overlaps (traversal, span->start_ns,
                                           capture_spans_get_end (spans, i, open_end_ns)))
        {
          CaptureBar bar = capture_spans_get_bar (spans, i, open_end_ns);

          traversal->add_single_span (traversal, rows[span->call_path] - 1, &bar, spans, i);
        }
    }
}

typedef enum
{
  CLUSTERS_ACCEPTED,
  CLUSTERS_TOO_COARSE,
  CLUSTERS_CORRUPT,
} ClusterStatus;

/* Loads the clusters of @row_key into self->clusters. */
static ClusterStatus
check_clusters (const Walker *self, const CaptureClusterTable *cluster_table, uint32_t row_key, guint height)
{
  ClusterStatus status = CLUSTERS_ACCEPTED;

  g_array_set_size (self->clusters, 0);
  if (cluster_table == nullptr || !capture_cluster_table_find (cluster_table, row_key, self->clusters))
    return CLUSTERS_CORRUPT;

  for (guint i = 0; i < self->clusters->len; i++)
    {
      const CaptureSpanCluster *cluster = &g_array_index (self->clusters, CaptureSpanCluster, i);

      if (cluster->bar.event >= self->n_events)
        return CLUSTERS_CORRUPT;
      if (status == CLUSTERS_ACCEPTED &&
          capture_lane_traversal_overlaps (self->traversal, cluster->bar.start_ns, cluster->bar.end_ns) &&
          !self->traversal->accepts_cluster (self->traversal, cluster, height))
        status = CLUSTERS_TOO_COARSE;
    }

  return status;
}

/* Passes on the clusters that are accepted, and appends the other sources to @deeper. Returns whether it has
 * any. */
static bool
add_clusters (const Walker *self,
              const CaptureIndexNode *index_node,
              const CaptureSummary *summary,
              const CaptureLaneSource *sources,
              guint n_sources,
              GArray *deeper)
{
  g_autoptr (CaptureClusterTable) cluster_table =
      capture_store_load_cluster_table (self->store, summary, true);
  CaptureLaneTraversal *traversal = self->traversal;
  bool is_decided = traversal->should_descend == nullptr;
  bool should_descend = true;

  for (const CaptureLaneSource *source = sources; source < sources + n_sources; source++)
    {
      ClusterStatus status = check_clusters (self, cluster_table, source->row_key, summary->height);

      if (status == CLUSTERS_TOO_COARSE && !is_decided)
        {
          should_descend = traversal->should_descend (traversal, index_node, summary);
          is_decided = true;
        }

      if (status == CLUSTERS_CORRUPT || (status == CLUSTERS_TOO_COARSE && should_descend))
        {
          g_array_append_vals (deeper, source, 1);
          continue;
        }

      for (guint i = 0; i < self->clusters->len; i++)
        {
          const CaptureSpanCluster *cluster = &g_array_index (self->clusters, CaptureSpanCluster, i);

          if (capture_lane_traversal_overlaps (traversal, cluster->bar.start_ns, cluster->bar.end_ns))
            traversal->add_cluster (traversal, source->row, cluster);
        }
    }

  return deeper->len > 0;
}

static GArray *
reset_pending (Walker *self, guint depth)
{
  if (depth == self->pending->len)
    g_ptr_array_add (self->pending, g_array_new (false, false, sizeof (CaptureLaneSource)));

  return g_array_set_size (self->pending->pdata[depth], 0);
}

static void
traverse_stream (Walker *self, CaptureTrace *trace, const CaptureLaneSource *sources, guint n_sources)
{
  CaptureLaneTraversal *traversal = self->traversal;
  g_auto (CaptureStreamView) stream = capture_index_get_view (trace->index, sources->stream);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &stream, capture_span_bounds_overlapping (traversal->from_ns, traversal->to_ns), self->cancellable);

  /* After the view, so that it includes every event that the view's nodes reference. */
  self->n_events = capture_catalog_get_totals (trace->catalog).n_events;
  g_array_append_vals (reset_pending (self, 0), sources, n_sources);

  while (capture_index_walk_next_node (&walk))
    {
      const GArray *pending = self->pending->pdata[walk.depth];
      const CaptureLaneSource *first = &g_array_index (pending, CaptureLaneSource, 0);

      if (walk.node->height == 0 && traversal->defer_block != nullptr)
        {
          traversal->defer_block (traversal, walk.node, first, pending->len);
          continue;
        }

      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        add_spans (traversal, walk.content.spans, walk.content.spans->n_finished, 0, first, pending->len);
      else if (walk.content.summary != nullptr &&
               !add_clusters (self, walk.node, walk.content.summary, first, pending->len,
                              reset_pending (self, walk.depth + 1)))
        capture_index_walk_skip_children (&walk);

      /* A callback may have narrowed the range. */
      walk.bounds = capture_span_bounds_overlapping (traversal->from_ns, traversal->to_ns);
    }

  if (stream.open != nullptr && stream.open->n_spans > 0)
    add_spans (traversal, stream.open, stream.open->n_spans, stream.end_ns, sources, n_sources);
}

/* A span is in one row by event and one by depth, so those kinds of row need separate passes. */
static bool
is_in_same_pass (const CaptureLaneSource *a, const CaptureLaneSource *b)
{
  return a->stream.kind == b->stream.kind && a->stream.owner == b->stream.owner &&
         (a->row_key >= CAPTURE_FIRST_DEPTH_ROW_KEY) == (b->row_key >= CAPTURE_FIRST_DEPTH_ROW_KEY);
}

static int
compare_sources (gconstpointer a, gconstpointer b)
{
  const CaptureLaneSource *x = a;
  const CaptureLaneSource *y = b;

  if (x->stream.kind != y->stream.kind)
    return x->stream.kind < y->stream.kind ? -1 : 1;
  if (x->stream.owner != y->stream.owner)
    return x->stream.owner < y->stream.owner ? -1 : 1;

  return compare_key_to_source (&x->row_key, y);
}

/* Returns the sources of @rows, sorted by stream and then by row key. */
static GArray *
list_sources (CaptureLanes *self, const CaptureRow *rows, guint n_rows)
{
  GArray *sources = g_array_new (false, false, sizeof (CaptureLaneSource));

  for (guint i = 0; i < n_rows; i++)
    {
      CaptureLane lane = rows[i].lane < self->lanes->len
                             ? g_array_index (self->lanes, CaptureLane, rows[i].lane)
                             : (CaptureLane){ 0 };
      CaptureLaneSource source = { { self->stream_kind, rows[i].lane },
                                   capture_get_depth_row_key (rows[i].row),
                                   i };

      if (self->sources == nullptr && rows[i].row < lane.n_rows)
        g_array_append_val (sources, source);

      for (guint j = 0; self->sources != nullptr && j < lane.n_sources; j++)
        {
          source = g_array_index (self->sources, CaptureLaneSource, lane.first_source + j);
          if (source.row != rows[i].row)
            continue;
          source.row = i;
          g_array_append_val (sources, source);
        }
    }

  g_array_sort (sources, compare_sources);
  return sources;
}

bool
capture_lanes_traverse (CaptureLanes *self,
                        const CaptureRow *rows,
                        guint n_rows,
                        CaptureLaneTraversal *traversal,
                        GCancellable *cancellable,
                        GError **error)
{
  g_autoptr (GArray) all = list_sources (self, rows, n_rows);
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  const CaptureLaneSource *sources = (const CaptureLaneSource *) (void *) all->data;
  g_autoptr (GPtrArray) pending = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  Walker walker = { traversal, self->trace->store, cancellable, .clusters = clusters, .pending = pending };
  guint n_same;

  traversal->n_streams = 0;
  for (guint i = 0; i < all->len; i++)
    traversal->n_streams += i == 0 || !is_in_same_pass (&sources[i - 1], &sources[i]);

  for (guint first = 0; first < all->len && !g_cancellable_is_cancelled (cancellable); first += n_same)
    {
      n_same = 1;
      while (first + n_same < all->len && is_in_same_pass (&sources[first], &sources[first + n_same]))
        n_same++;
      traverse_stream (&walker, self->trace, &sources[first], n_same);
    }

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}
