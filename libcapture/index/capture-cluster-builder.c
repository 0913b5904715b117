#include "capture-cluster-builder-private.h"

/* The number of clusters that a summary of height 1 divides among its rows, and a row's minimum and maximum
 * quota. All three double with each height, while the number of summaries falls eightfold. More would gain
 * little: the widest remaining gap shrinks only logarithmically. */
#define MAX_CLUSTERS 4096
#define MIN_ROW_QUOTA 4
#define MAX_ROW_QUOTA 256

/* The limits for a summary with fewer spans. */
#define SPANS_PER_CLUSTER 64
#define MIN_CLUSTERS 512

/* The interval at which clusters are checked against their maximum length. */
#define SPANS_PER_LENGTH_CHECK 1024

/* With fewer clusters, a counter's chart would lose its shape. */
#define N_VALUE_CLUSTERS 256

static guint
get_row_quota (const CaptureIndexNode *index_node, guint n_rows)
{
  guint doublings = MIN (index_node->height - 1, 4);
  uint64_t n_clusters = CLAMP (index_node->extent.n_spans / SPANS_PER_CLUSTER, MIN_CLUSTERS,
                               (uint64_t) MAX_CLUSTERS << doublings);

  return (guint) CLAMP (n_clusters / MAX (n_rows, 1), (uint64_t) MIN_ROW_QUOTA << doublings,
                        (uint64_t) MAX_ROW_QUOTA << doublings);
}

static CaptureResolution
get_resolution (const CaptureIndexNode *index_node, guint row_quota)
{
  int64_t length_ns = index_node->extent.to_ns - index_node->extent.from_ns;

  /* At a finer pixel than this, a screen holds few enough spans to decode them. */
  return (CaptureResolution){
    .detail_ns =
        length_ns / (int64_t) CLAMP (index_node->extent.n_spans / SPANS_PER_CLUSTER, 1024, INT32_MAX),
    .max_cluster_ns = length_ns / (row_quota / MIN_ROW_QUOTA) + 1,
    .max_value_cluster_ns = length_ns / N_VALUE_CLUSTERS + 1,
  };
}

typedef struct
{
  uint64_t plain_gap_ns; /* the fast path extends the cluster by a span after a smaller gap, unless it is the
                            longest */
  CaptureSpanCluster cluster; /* the current one; empty at first */
  CaptureResolution resolution;
  CaptureSpanCluster *finished;
  guint n_finished_clusters;
  guint n_allocated;
  guint n_after_reducing;
  uint32_t key;
} Row;

struct _CaptureClusterBuilder
{
  const CaptureStreamClass *stream_class;
  CaptureIndexNode index_node;
  GArray *rows;           /* Row. The first receives the spans that have no row key */
  GArray *event_rows;     /* uint32_t by event: the index of its row at level 0, or 0 */
  CaptureMap row_indexes; /* of the other rows, by key */
  guint row_quota;
};

static void
clear_row (gpointer data)
{
  g_free (((Row *) data)->finished);
}

CaptureClusterBuilder *
capture_cluster_builder_new (CaptureStreamKind kind, const CaptureIndexNode *index_node)
{
  CaptureClusterBuilder *self = g_new0 (CaptureClusterBuilder, 1);

  self->stream_class = capture_stream_get_class (kind);
  self->index_node = *index_node;
  self->rows = g_array_new (false, true, sizeof (Row));
  g_array_set_clear_func (self->rows, clear_row);
  g_array_set_size (self->rows, 1);
  self->event_rows = g_array_new (false, true, sizeof (uint32_t));

  return self;
}

void
capture_cluster_builder_free (CaptureClusterBuilder *self)
{
  g_array_unref (self->rows);
  g_array_unref (self->event_rows);
  capture_map_clear (&self->row_indexes);
  g_free (self);
}

/* With 100,000 events, a lookup in the map is a cache miss. The limit keeps the array's size proportional to
 * the number of spans. */
static inline bool
is_in_event_rows (const CaptureClusterBuilder *self, uint32_t key)
{
  return key < CAPTURE_FIRST_DEPTH_ROW_KEY && key % CAPTURE_LANE_MAX_ROWS == 0 &&
         key / CAPTURE_LANE_MAX_ROWS / 4 < self->index_node.extent.n_spans;
}

static uint32_t
add_row (CaptureClusterBuilder *self, uint32_t key)
{
  uint32_t row_index = self->rows->len;
  uint32_t event = key / CAPTURE_LANE_MAX_ROWS;

  g_array_append_vals (self->rows, &(Row){ .key = key }, 1);
  if (!is_in_event_rows (self, key))
    {
      capture_map_add (&self->row_indexes, 0, key, row_index);
      return row_index;
    }

  if (event >= self->event_rows->len)
    g_array_set_size (self->event_rows, 2 * event + 1);
  g_array_index (self->event_rows, uint32_t, event) = row_index;
  return row_index;
}

static inline uint32_t
get_row_index (CaptureClusterBuilder *self, uint32_t key)
{
  uint32_t event = key / CAPTURE_LANE_MAX_ROWS;
  uint32_t row_index = 0;

  if (key == CAPTURE_NO_ROW_KEY)
    return 0;

  if (!is_in_event_rows (self, key))
    row_index = capture_map_find (&self->row_indexes, 0, key);
  else if (event < self->event_rows->len)
    row_index = g_array_index (self->event_rows, uint32_t, event);

  return row_index != 0 ? row_index : add_row (self, key);
}

/* Sampled functions are too many to have a row each, and are drawn only by depth. */
static uint32_t
get_event_row_index (CaptureClusterBuilder *self, const CaptureCallPath *call_path)
{
  CaptureEventKind kind = call_path->site->event->kind;

  if (self->stream_class->is_observed && kind != CAPTURE_EVENT_THREAD_STATE && kind != CAPTURE_EVENT_STALL)
    return get_row_index (self, CAPTURE_NO_ROW_KEY);

  return get_row_index (self, capture_get_event_row_key (call_path->event, call_path->level));
}

static void
finish_cluster (Row *row)
{
  if (row->cluster.bar.n_spans == 0)
    return;

  if (row->n_finished_clusters == row->n_allocated)
    {
      row->n_allocated = MAX (2 * row->n_allocated, MIN_ROW_QUOTA);
      row->finished = g_renew (CaptureSpanCluster, row->finished, row->n_allocated);
    }

  row->finished[row->n_finished_clusters++] = row->cluster;
}

/* Keeps a number of clusters proportional to the elapsed time, so that few are created only to be merged. */
static void
reduce_clusters (const CaptureClusterBuilder *self, Row *row)
{
  const CaptureExtent *extent = &self->index_node.extent;
  double elapsed_fraction = (double) (row->cluster.bar.end_ns - extent->from_ns + 1) /
                            (double) (extent->to_ns - extent->from_ns + 1);

  row->n_finished_clusters = row->n_after_reducing = capture_span_clusters_reduce (
      row->finished, row->n_finished_clusters,
      (guint) (CLAMP (2 * elapsed_fraction, 0.25, 1) * self->row_quota), &row->resolution);
}

static void
add_cluster (const CaptureClusterBuilder *self, Row *row, const CaptureSpanCluster *next)
{
  CaptureBar *bar = &row->cluster.bar;

  if (row == &g_array_index (self->rows, Row, 0))
    return;

  if (bar->n_spans == 0)
    row->resolution = get_resolution (&self->index_node, self->row_quota);

  if (bar->n_spans == 0 || !capture_span_cluster_try_merge (&row->cluster, next, &row->resolution))
    {
      finish_cluster (row);
      if (row->n_finished_clusters > row->n_after_reducing + self->row_quota)
        reduce_clusters (self, row);
      row->cluster = *next;
    }

  /* Gaps up to detail_ns are not measured. */
  row->cluster.widest_gap_ns = MAX (row->cluster.widest_gap_ns, row->resolution.detail_ns);
  row->plain_gap_ns =
      bar->longest_ns / 2 > row->resolution.detail_ns ? 0 : (uint64_t) row->resolution.detail_ns + 1;
}

G_GNUC_NO_INLINE static void
add_bar (const CaptureClusterBuilder *self,
         Row *row,
         const CaptureSpans *spans,
         const CaptureDecodedSpan *span)
{
  add_cluster (self, row,
               &(CaptureSpanCluster){ capture_spans_get_bar (spans, (uint32_t) (span - spans->spans), 0) });
}

static inline void
add_plain_span (const CaptureClusterBuilder *self,
                Row *row,
                const CaptureSpans *spans,
                const CaptureDecodedSpan *span)
{
  CaptureBar *bar = &row->cluster.bar;
  int64_t length_ns = span->end_ns - span->start_ns;

  if (G_UNLIKELY ((uint64_t) (span->start_ns - bar->end_ns) >= row->plain_gap_ns ||
                  length_ns > bar->longest_ns))
    {
      add_bar (self, row, spans, span);
      return;
    }

  bar->end_ns = span->end_ns;
  bar->busy_ns += length_ns;
  bar->n_spans++;
}

/* The fast path of add_bar() for spans that may overlap or have values. Returns false, with no effect, where
 * it does not apply. */
static inline bool
try_add_async_span (Row *row, const CaptureDecodedSpan *span, double value)
{
  CaptureBar *bar = &row->cluster.bar;
  int64_t gap_ns = span->start_ns - bar->end_ns;
  int64_t length_ns = span->end_ns - span->start_ns;
  int64_t cluster_ns = span->end_ns - bar->start_ns;

  if ((span->flags & ~CAPTURE_SPAN_DETACHED) != 0 || row->plain_gap_ns == 0 ||
      gap_ns >= (int64_t) row->plain_gap_ns || length_ns > bar->longest_ns || span->end_ns < bar->end_ns ||
      cluster_ns <= 0)
    return false;

  if (gap_ns >= 0 &&
      cluster_ns > (value != bar->min_value || value != bar->max_value ? row->resolution.max_value_cluster_ns
                                                                       : row->resolution.max_cluster_ns))
    return false;

  bar->start_ns = MIN (bar->start_ns, span->start_ns);
  bar->end_ns = span->end_ns;
  bar->busy_ns = MIN (bar->busy_ns + length_ns, CAPTURE_MAX_TIME_NS);
  bar->n_spans++;
  bar->min_value = MIN (bar->min_value, value);
  bar->max_value = MAX (bar->max_value, value);
  return true;
}

/* The two rows of a call path. */
typedef struct
{
  Row *event_row;
  Row *depth_row;
} RowPair;

static RowPair *
find_rows (CaptureClusterBuilder *self, const CaptureSpans *spans)
{
  g_autofree uint32_t *row_indexes = g_new0 (uint32_t, 2 * (gsize) spans->n_call_paths);
  RowPair *pairs = g_new (RowPair, spans->n_call_paths);

  for (gsize i = 1; i < spans->n_call_paths; i++)
    {
      const CaptureCallPath *call_path = &spans->call_paths[i];

      row_indexes[2 * i] = get_event_row_index (self, call_path);
      if (self->stream_class->is_nested || capture_site_is_in_task (call_path->site))
        row_indexes[2 * i + 1] = get_row_index (self, capture_call_path_get_depth_row_key (call_path));
    }

  for (gsize i = 0; i < spans->n_call_paths; i++)
    pairs[i] = (RowPair){ &g_array_index (self->rows, Row, row_indexes[2 * i]),
                          &g_array_index (self->rows, Row, row_indexes[2 * i + 1]) };

  return pairs;
}

/* The fast path does not check a cluster's length. This sends the next span down the slow path where the
 * cluster may be too long. */
static void
close_long_clusters (const RowPair *pairs, uint32_t n_pairs, int64_t now_ns)
{
  for (const RowPair *pair = pairs; pair < pairs + n_pairs; pair++)
    {
      if (now_ns - pair->event_row->cluster.bar.start_ns > pair->event_row->resolution.max_cluster_ns)
        pair->event_row->plain_gap_ns = 0;
      if (now_ns - pair->depth_row->cluster.bar.start_ns > pair->depth_row->resolution.max_cluster_ns)
        pair->depth_row->plain_gap_ns = 0;
    }
}

/* The analyser cannot see that every span's call path has a pair. NOLINTBEGIN(clang-analyzer-core.*) */
void
capture_cluster_builder_add (CaptureClusterBuilder *self, const CaptureSpans *spans)
{
  g_autofree RowPair *pairs = find_rows (self, spans);
  const CaptureDecodedSpan *const last = spans->spans + spans->n_finished;
  const CaptureDecodedSpan *span = spans->spans;
  ptrdiff_t stride = MAX (SPANS_PER_LENGTH_CHECK, 64 * (ptrdiff_t) spans->n_call_paths);

  self->row_quota = get_row_quota (&self->index_node, self->rows->len - 1);

  while (span < last && self->stream_class->is_nested)
    {
      close_long_clusters (pairs, spans->n_call_paths, span->end_ns);
      for (const CaptureDecodedSpan *end = span + MIN (stride, last - span); span < end; span++)
        {
          RowPair pair = pairs[span->call_path];

          if (G_UNLIKELY (span->flags != 0))
            pair.event_row->plain_gap_ns = pair.depth_row->plain_gap_ns = 0;
          add_plain_span (self, pair.event_row, spans, span);
          add_plain_span (self, pair.depth_row, spans, span);
        }
    }

  for (; span < last; span++)
    {
      RowPair pair = pairs[span->call_path];
      double value = capture_spans_get_metrics (spans, (uint32_t) (span - spans->spans))->value;

      if (G_UNLIKELY (!try_add_async_span (pair.event_row, span, value)))
        add_bar (self, pair.event_row, spans, span);

      /* Only the spans of tasks have a depth row. */
      if (pair.depth_row != pairs[0].depth_row && !try_add_async_span (pair.depth_row, span, value))
        add_bar (self, pair.depth_row, spans, span);
    }
}
/* NOLINTEND(clang-analyzer-core.*) */

int64_t
capture_cluster_builder_get_detail_ns (const CaptureClusterBuilder *self)
{
  return get_resolution (&self->index_node, MIN_ROW_QUOTA).detail_ns;
}

void
capture_cluster_builder_add_digest (CaptureClusterBuilder *self, const CaptureZoneDigest *digest)
{
  for (guint i = 0; i < digest->clusters->len; i++)
    {
      const CaptureCallPathCluster *entry = &g_array_index (digest->clusters, CaptureCallPathCluster, i);
      const CaptureCallPath *call_path = &digest->call_paths->call_paths[entry->call_path];
      uint32_t event_row = get_event_row_index (self, call_path);
      uint32_t depth_row = get_row_index (self, capture_get_depth_row_key (call_path->depth));

      self->row_quota = get_row_quota (&self->index_node, self->rows->len - 1);
      add_cluster (self, &g_array_index (self->rows, Row, event_row), &entry->cluster);
      add_cluster (self, &g_array_index (self->rows, Row, depth_row), &entry->cluster);
    }
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE ((*(Row *const *) a)->key, (*(Row *const *) b)->key);
}

/* Returns the rows that are not in event_rows, by key. */
static GPtrArray *
list_mapped_rows (CaptureClusterBuilder *self)
{
  GPtrArray *rows = g_ptr_array_sized_new (self->row_indexes.n_entries);

  for (guint i = 1; i < self->rows->len && rows->len < self->row_indexes.n_entries; i++)
    if (!is_in_event_rows (self, g_array_index (self->rows, Row, i).key))
      g_ptr_array_add (rows, &g_array_index (self->rows, Row, i));

  g_ptr_array_sort (rows, compare_rows);
  return rows;
}

static void
encode_row (const CaptureClusterBuilder *self, Row *row, CaptureClusterTableEncoder *encoder)
{
  if (row->n_finished_clusters == 0)
    {
      capture_cluster_table_encoder_add (encoder, row->key, &row->cluster, row->cluster.bar.n_spans > 0);
      return;
    }

  finish_cluster (row);
  row->resolution.max_cluster_ns = get_resolution (&self->index_node, self->row_quota).max_cluster_ns;
  capture_cluster_table_encoder_add (encoder, row->key, row->finished,
                                     capture_span_clusters_reduce (row->finished, row->n_finished_clusters,
                                                                   self->row_quota, &row->resolution));
  g_clear_pointer (&row->finished, g_free);
}

void
capture_cluster_builder_finish (CaptureClusterBuilder *self, CaptureBuffer *block)
{
  CaptureClusterTableEncoder encoder = { .base_ns = self->index_node.extent.from_ns };
  g_autoptr (GPtrArray) mapped_rows = list_mapped_rows (self);
  guint next_mapped = 0;

  for (guint event = 0; event < self->event_rows->len; event++)
    {
      Row *row = &g_array_index (self->rows, Row, g_array_index (self->event_rows, uint32_t, event));

      if (row == &g_array_index (self->rows, Row, 0))
        continue;

      while (next_mapped < mapped_rows->len && ((Row *) mapped_rows->pdata[next_mapped])->key < row->key)
        encode_row (self, mapped_rows->pdata[next_mapped++], &encoder);
      encode_row (self, row, &encoder);
    }

  while (next_mapped < mapped_rows->len)
    encode_row (self, mapped_rows->pdata[next_mapped++], &encoder);
  capture_cluster_table_encoder_finish (&encoder, block);
}

/* Appends the clusters of the lowest unread key in @children, and advances @next past it. */
static bool
read_next_row (const GPtrArray *children, uint32_t *next, uint32_t *key, GArray *clusters)
{
  *key = CAPTURE_NO_ROW_KEY;
  for (guint i = 0; i < children->len; i++)
    if (next[i] < ((const CaptureClusterTable *) children->pdata[i])->n_rows)
      *key = MIN (*key, capture_cluster_table_get_key (children->pdata[i], next[i]));

  for (guint i = 0; i < children->len; i++)
    if (next[i] < ((const CaptureClusterTable *) children->pdata[i])->n_rows &&
        capture_cluster_table_get_key (children->pdata[i], next[i]) == *key &&
        !capture_cluster_table_read (children->pdata[i], next[i]++, clusters))
      return false;

  return true;
}

bool
capture_cluster_table_merge (const CaptureIndexNode *index_node,
                             const GPtrArray *children,
                             CaptureBuffer *block)
{
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  g_autofree uint32_t *next = g_new0 (uint32_t, children->len);
  CaptureClusterTableEncoder encoder = { .base_ns = index_node->extent.from_ns };
  bool is_valid;
  guint n_rows = 0;
  uint32_t key;

  for (guint i = 0; i < children->len; i++)
    n_rows = MAX (n_rows, ((const CaptureClusterTable *) children->pdata[i])->n_rows);
  guint row_quota = get_row_quota (index_node, n_rows);

  while ((is_valid = read_next_row (children, next, &key, clusters)) && key != CAPTURE_NO_ROW_KEY)
    {
      CaptureSpanCluster *first = (CaptureSpanCluster *) (void *) clusters->data;
      CaptureResolution resolution = get_resolution (index_node, row_quota);

      capture_cluster_table_encoder_add (
          &encoder, key, first, capture_span_clusters_reduce (first, clusters->len, row_quota, &resolution));
      g_array_set_size (clusters, 0);
    }

  capture_cluster_table_encoder_finish (&encoder, block);
  return is_valid;
}
