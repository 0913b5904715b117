#include "capture-span-cluster.h"

/* The bit above the CaptureSpanFlags in a stored cluster. */
#define HAS_VALUES 16U
#define N_FLAG_BITS 5

/* Widths are rounded up to one of eight buckets for each power of two. */
#define N_WIDTH_BUCKETS (59 * 8)

static guint
get_width_bucket (int64_t width_ns)
{
  uint64_t width = (uint64_t) CLAMP (width_ns, 0, CAPTURE_MAX_TIME_NS);
  guint shift = 60 - (guint) __builtin_clzll (width | 8);

  return shift * 8 + (guint) (width >> shift);
}

static int64_t
get_bucket_max_width (guint bucket)
{
  guint shift = bucket < 16 ? 0 : bucket / 8 - 1;

  return ((int64_t) (bucket - shift * 8 + 1) << shift) - 1;
}

/* Async spans can overlap or be out of order. */
static int64_t
get_gap (const CaptureSpanCluster *a, const CaptureSpanCluster *b)
{
  return MAX (b->bar.start_ns - a->bar.end_ns, a->bar.start_ns - b->bar.end_ns);
}

/* The widest pixel that distinguishes two clusters: by their gap, or by a span that is two pixels wide. */
static int64_t
get_detail (const CaptureSpanCluster *a, const CaptureSpanCluster *b)
{
  return MAX (get_gap (a, b), MAX (a->bar.longest_ns, b->bar.longest_ns) / 2);
}

bool
capture_span_cluster_try_merge (CaptureSpanCluster *self,
                                const CaptureSpanCluster *next,
                                const CaptureResolution *resolution)
{
  bool value_changes =
      next->bar.min_value != self->bar.max_value || next->bar.max_value != self->bar.min_value;
  int64_t max_ns = value_changes ? resolution->max_value_cluster_ns : resolution->max_cluster_ns;

  /* Overlapping spans may all be long. Only elapsed time counts, which bounds the number of clusters. */
  if (get_detail (self, next) > resolution->detail_ns ||
      (next->bar.end_ns - self->bar.start_ns > max_ns && get_gap (self, next) >= 0))
    return false;

  self->widest_gap_ns = MAX (MAX (self->widest_gap_ns, next->widest_gap_ns), get_gap (self, next));
  capture_bar_merge (&self->bar, &next->bar);

  return true;
}

guint
capture_span_clusters_reduce (CaptureSpanCluster *clusters,
                              guint n_clusters,
                              guint n_details,
                              CaptureResolution *resolution)
{
  guint counts[N_WIDTH_BUCKETS];
  guint n_wider = 0;
  guint n_kept = 1;
  guint bucket = 0;

  if (n_clusters <= n_details + 1)
    return n_clusters;

  memset (counts, 0, sizeof counts);
  for (guint i = 1; i < n_clusters; i++)
    {
      guint gap_bucket = get_width_bucket (get_detail (&clusters[i - 1], &clusters[i]));

      counts[gap_bucket]++;
      bucket = MAX (bucket, gap_bucket);
    }

  while ((n_wider += counts[bucket]) <= n_details)
    bucket--;
  resolution->detail_ns = MAX (resolution->detail_ns, get_bucket_max_width (bucket));

  for (guint i = 1; i < n_clusters; i++)
    if (!capture_span_cluster_try_merge (&clusters[n_kept - 1], &clusters[i], resolution))
      clusters[n_kept++] = clusters[i];

  return n_kept;
}

static bool
is_single_plain_span (const CaptureBar *bar)
{
  return bar->n_spans == 1 && (bar->flags & CAPTURE_SPAN_PAUSED) == 0;
}

void
capture_put_span_clusters (CaptureBuffer *out,
                           uint32_t row_key,
                           const CaptureSpanCluster *clusters,
                           guint n_clusters,
                           int64_t base_ns)
{
  for (const CaptureSpanCluster *cluster = clusters; cluster < clusters + n_clusters; cluster++)
    {
      const CaptureBar *bar = &cluster->bar;
      bool has_values = bar->min_value != 0 || bar->max_value != 0;

      capture_put_uint (out, bar->n_spans << N_FLAG_BITS | (has_values ? HAS_VALUES : 0) | bar->flags);
      capture_put_int (out, bar->start_ns - base_ns);
      capture_put_uint (out, (uint64_t) (bar->end_ns - bar->start_ns));
      base_ns = bar->end_ns;

      if (row_key >= CAPTURE_FIRST_DEPTH_ROW_KEY)
        capture_put_uint (out, bar->event);
      if (has_values)
        {
          capture_put_double (out, bar->min_value);
          capture_put_double (out, bar->max_value);
        }
      if (is_single_plain_span (bar))
        continue;

      capture_put_uint (out, (uint64_t) bar->busy_ns);
      capture_put_uint (out, (uint64_t) bar->longest_ns);
      capture_put_uint (out, (uint64_t) (bar->longest_start_ns - bar->start_ns));
      capture_put_uint (out, get_width_bucket (cluster->widest_gap_ns));
    }
}

bool
capture_get_span_clusters (CaptureCursor in, uint32_t row_key, GArray *clusters, int64_t base_ns)
{
  /* A stored cluster takes at least three bytes. */
  guint n_clusters = clusters->len;
  gsize max_clusters = capture_cursor_get_remaining (&in) / 3;

  g_array_set_size (clusters, n_clusters + (guint) max_clusters + 1);
  while (capture_cursor_get_remaining (&in) > 0)
    {
      CaptureSpanCluster *cluster = &g_array_index (clusters, CaptureSpanCluster, n_clusters++);
      uint64_t head = capture_get_uint (&in);
      int64_t start_ns = capture_get_time_from (&in, base_ns);
      int64_t length_ns = capture_get_time (&in);

      base_ns = capture_check_time (&in, (uint64_t) (start_ns + length_ns));
      *cluster = (CaptureSpanCluster){ .bar = {
                                           .start_ns = start_ns,
                                           .end_ns = base_ns,
                                           .busy_ns = length_ns,
                                           .longest_ns = length_ns,
                                           .n_spans = head >> N_FLAG_BITS,
                                           .flags = head & (HAS_VALUES - 1),
                                           .event = row_key / CAPTURE_LANE_MAX_ROWS,
                                           .longest_start_ns = start_ns,
                                       } };

      if (row_key >= CAPTURE_FIRST_DEPTH_ROW_KEY)
        cluster->bar.event = capture_get_at_most (&in, G_MAXUINT);
      if ((head & HAS_VALUES) != 0)
        {
          cluster->bar.min_value = capture_get_double (&in);
          cluster->bar.max_value = capture_get_double (&in);
        }
      if (is_single_plain_span (&cluster->bar))
        continue;

      cluster->bar.busy_ns = capture_get_time (&in);
      cluster->bar.longest_ns = capture_get_time (&in);
      cluster->bar.longest_start_ns += capture_get_time (&in);
      cluster->widest_gap_ns = get_bucket_max_width (capture_get_at_most (&in, N_WIDTH_BUCKETS - 1));
      if (cluster->bar.longest_start_ns + cluster->bar.longest_ns > cluster->bar.end_ns)
        capture_cursor_fail (&in);
    }

  g_array_set_size (clusters, n_clusters);
  return !in.bad;
}
