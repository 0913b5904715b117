#include "capture-overview.h"

#include "capture-stats.h"
#include "format/capture-event-class.h"

/* A trace of up to this many spans is decoded entirely, and so are the small streams of a larger one. */
#define MAX_SPANS_TO_DECODE 2000000

/* Each cluster records its longest span, and a summary has enough clusters for this many columns. */
#define MAX_CLUSTER_COLUMNS 128

/* The spans of a node up to this wide are assumed to be uniformly distributed. */
#define MAX_UNIFORM_COLUMNS 2

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  CaptureColumn *columns;
  guint n_columns;
  double columns_per_ns;
  double *baseline_ns; /* by event id; 0 if its spans are not scored */
  guint n_events;
  GArray *clusters;
  bool is_counted; /* of the current stream's class */
} Overview;

static CaptureColumn *
get_column (const Overview *self, int64_t time_ns)
{
  return &self->columns[(guint) MIN ((double) time_ns * self->columns_per_ns, self->n_columns - 1)];
}

static void
score_span (const Overview *self, guint event, int64_t start_ns, int64_t end_ns, int64_t duration_ns)
{
  double baseline_ns = event < self->n_events ? self->baseline_ns[event] : 0;
  CaptureColumn *column = get_column (self, end_ns);
  double excess_ns = (double) duration_ns - baseline_ns;

  if (baseline_ns == 0 || (column->slowness != 0 && excess_ns <= column->excess_ns))
    return;

  column->slowness = (double) MAX (duration_ns, 1) / baseline_ns;
  column->event = event;
  column->start_ns = start_ns;
  column->end_ns = end_ns;
  column->excess_ns = excess_ns;
}

static void
add_spans (const Overview *self, const CaptureSpans *spans, bool should_score)
{
  for (uint32_t i = 0; i < spans->n_finished; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];

      if (self->is_counted)
        {
          CaptureColumn *last = get_column (self, span->end_ns);

          /* Differences, which a prefix sum turns into counts at the end. */
          get_column (self, CLAMP (span->start_ns, 0, span->end_ns))->n_passing++;
          last->n_passing--;
          last->n_spans++;
        }

      if (should_score && (span->flags & CAPTURE_SPAN_END_LOST) == 0)
        score_span (self, spans->call_paths[span->call_path].event, span->start_ns, span->end_ns,
                    span->end_ns - span->start_ns - capture_spans_get_metrics (spans, i)->paused_ns);
    }
}

/* Returns false if the cluster table is corrupt. */
static bool
score_clusters (const Overview *self, const CaptureSummary *summary)
{
  g_autoptr (CaptureClusterTable) cluster_table =
      capture_store_load_cluster_table (self->trace->store, summary, true);
  uint32_t n_rows =
      cluster_table != nullptr ? capture_cluster_table_seek (cluster_table, CAPTURE_FIRST_DEPTH_ROW_KEY) : 0;

  for (uint32_t i = 0; i < n_rows; i++)
    {
      g_array_set_size (self->clusters, 0);
      if (!capture_cluster_table_read (cluster_table, i, self->clusters))
        return false;

      for (guint j = 0; j < self->clusters->len; j++)
        {
          const CaptureBar *bar = &g_array_index (self->clusters, CaptureSpanCluster, j).bar;

          if (bar->n_spans > 1 || (bar->flags & CAPTURE_SPAN_END_LOST) == 0)
            score_span (self, bar->event, bar->longest_start_ns, bar->longest_start_ns + bar->longest_ns,
                        MIN (bar->longest_ns, bar->busy_ns));
        }
    }

  return cluster_table != nullptr;
}

static void
distribute_spans (const Overview *self, const CaptureExtent *extent)
{
  double from = (double) extent->from_ns * self->columns_per_ns;
  double to = (double) extent->to_ns * self->columns_per_ns;
  CaptureColumn *first = get_column (self, extent->from_ns);
  CaptureColumn *last = get_column (self, extent->to_ns);

  if (!self->is_counted)
    return;

  for (CaptureColumn *column = first; column <= last; column++)
    {
      double left = column == first ? from : (double) (column - self->columns);
      double right = column == last ? to : (double) (column - self->columns + 1);

      column->n_spans += (double) extent->n_spans * (first == last ? 1 : (right - left) / (to - from));
    }
}

static void
add_stream (Overview *self, CaptureStreamId id, uint64_t max_small_spans)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (self->trace->index, id);
  g_auto (CaptureIndexWalk) walk =
      capture_stream_view_walk (&stream, CAPTURE_SPAN_BOUNDS_ALL, self->cancellable);
  guint scored_depth = G_MAXUINT; /* of the ancestor whose clusters were scored in place of its spans */
  uint64_t n_spans = 0;

  for (guint i = 0; i < stream.index_nodes->len; i++)
    n_spans += g_array_index (stream.index_nodes, CaptureIndexNode, i).extent.n_spans;

  self->is_counted = capture_stream_get_class (id.kind)->is_counted;
  walk.caches_blocks = false;
  while (capture_index_walk_next_node (&walk))
    {
      const CaptureIndexNode *node = walk.node;
      double width = (double) (node->extent.to_ns - node->extent.from_ns) * self->columns_per_ns;
      bool should_score = walk.depth <= scored_depth;

      /* A wide block is decoded, because it may hold a burst followed by idle time. */
      if (!should_score && width <= (node->height == 0 ? 16 * MAX_UNIFORM_COLUMNS : MAX_UNIFORM_COLUMNS))
        {
          distribute_spans (self, &node->extent);
          continue;
        }

      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        add_spans (self, walk.content.spans, should_score);
      if (should_score)
        scored_depth = walk.content.summary != nullptr && n_spans > max_small_spans &&
                               (node->height == 1 || width <= MAX_CLUSTER_COLUMNS) &&
                               score_clusters (self, walk.content.summary)
                           ? walk.depth
                           : G_MAXUINT;
    }
}

static double
get_baseline_ns (const CaptureEventStats *stats)
{
  if (stats == nullptr || !capture_event_get_class (stats->event)->has_duration)
    return 0;

  return stats->figures.count > 0
             ? MAX (MIN ((double) stats->figures.p99_ns, 2 * (double) stats->figures.p50_ns), 1)
             : 0;
}

GArray *
capture_stats_query_overview (CaptureStats *whole, guint n_columns, GCancellable *cancellable, GError **error)
{
  const CaptureStatsPrivate *stats = (const CaptureStatsPrivate *) whole;
  g_autoptr (GArray) columns = g_array_new (false, true, sizeof (CaptureColumn));
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  g_autofree double *baseline_ns = g_new (double, stats->event_stats->len + 1);
  uint64_t max_small_spans =
      MAX_SPANS_TO_DECODE /
      (whole->n_spans <= MAX_SPANS_TO_DECODE ? 1 : whole->n_threads + whole->n_processes);
  Overview overview = {
    .trace = stats->trace,
    .cancellable = cancellable,
    .columns = (CaptureColumn *) (void *) g_array_set_size (columns, n_columns)->data,
    .n_columns = n_columns,
    .columns_per_ns = n_columns / (double) MAX (whole->duration_ns, 1),
    .baseline_ns = baseline_ns,
    .n_events = stats->event_stats->len,
    .clusters = clusters,
  };

  for (guint id = 0; id < overview.n_events; id++)
    baseline_ns[id] = get_baseline_ns (capture_stats_find_event (whole, id));

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS && n_columns > 0; kind++)
    {
      CaptureOwnerKind owner_kind = capture_stream_get_class (kind)->owner_kind;
      guint n_owners = owner_kind == CAPTURE_OWNER_THREAD ? whole->n_threads : whole->n_processes;

      /* These repeat the zones that were open, with other durations. */
      if (kind == CAPTURE_STREAM_THREAD_STATES || kind == CAPTURE_STREAM_SAMPLES)
        continue;

      if (kind == CAPTURE_STREAM_FLOWS)
        continue;

      /* The statistics, and so the views, have only threads and processes. */
      for (guint owner = 0; owner_kind != CAPTURE_OWNER_TRACK && owner < n_owners; owner++)
        add_stream (&overview, (CaptureStreamId){ kind, owner }, max_small_spans);
    }

  for (guint i = 1; i < n_columns; i++)
    overview.columns[i].n_passing += overview.columns[i - 1].n_passing;

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&columns);
}
