#include "capture-bins.h"

#include "index/capture-durations.h"

#include <math.h>

/* The minimum ratio between the ends of the scale, so that nearly equal durations appear close together. */
#define MIN_RATIO 2.0

GArray *
capture_event_stats_list_bins (const CaptureEventStats *self, guint n_bins)
{
  g_autoptr (GArray) buckets = capture_event_stats_list_buckets (self);
  GArray *bins = g_array_new (false, false, sizeof (CaptureBucket));
  double low = log1p ((double) self->figures.min_ns);
  double high = log1p ((double) self->figures.max_ns);
  double margin = fmax (log (MIN_RATIO) - (high - low), 0) / 2;
  guint first_bucket = capture_durations_get_bucket ((uint64_t) fmax (expm1 (low - margin) - 0.5, 0));
  guint next = 0;

  for (guint i = 1; i <= n_bins && buckets->len > 0; i++)
    {
      double edge_ns = expm1 (low - margin + (high - low + 2 * margin) * i / n_bins);
      guint last_bucket =
          capture_durations_get_bucket ((uint64_t) fmin (edge_ns + 0.5, (double) CAPTURE_MAX_TIME_NS));
      CaptureBucket bin = { capture_durations_get_bucket_start (first_bucket) };

      if (i == n_bins)
        last_bucket = MAX (last_bucket, capture_durations_get_bucket ((uint64_t) self->figures.max_ns));
      if (last_bucket < first_bucket)
        continue;

      first_bucket = last_bucket + 1;
      bin.to_ns = capture_durations_get_bucket_start (first_bucket) - 1;
      for (; next < buckets->len && g_array_index (buckets, CaptureBucket, next).to_ns <= bin.to_ns; next++)
        bin.count += g_array_index (buckets, CaptureBucket, next).count;
      g_array_append_val (bins, bin);
    }

  return bins;
}

double
capture_bin_get_density (const CaptureBucket *self)
{
  return (double) self->count / (log1p ((double) self->to_ns + 1) - log1p ((double) self->from_ns));
}
