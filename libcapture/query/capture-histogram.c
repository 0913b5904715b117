#include "capture-histogram.h"

#include "capture-stats.h"

static void
add_bucket (GArray *buckets, guint number, uint64_t count)
{
  CaptureBucket bucket = { capture_durations_get_bucket_start (number),
                           capture_durations_get_bucket_start (number + 1) - 1, count };

  if (buckets->len > 0 && g_array_index (buckets, CaptureBucket, buckets->len - 1).from_ns == bucket.from_ns)
    g_array_index (buckets, CaptureBucket, buckets->len - 1).count += count;
  else if (count > 0)
    g_array_append_val (buckets, bucket);
}

/* capture_durations_compute_metrics() has sorted the samples. */
static GArray *
list_buckets (const CaptureDurations *durations)
{
  GArray *buckets = g_array_new (false, false, sizeof (CaptureBucket));

  for (guint i = 0; i < durations->n_samples; i++)
    add_bucket (buckets, durations->samples[i], 1);
  for (guint i = 0; i < durations->n_buckets; i++)
    add_bucket (buckets, durations->first_bucket + i, durations->counts[i]);

  return buckets;
}

GArray *
capture_event_stats_list_buckets (const CaptureEventStats *self)
{
  return list_buckets (&((const CaptureEventStatsPrivate *) self)->durations);
}

GArray *
capture_node_list_buckets (const CaptureNode *self)
{
  return list_buckets (&((const CaptureNodePrivate *) self)->durations);
}
