/* A mergeable summary of a set of durations.
 *
 * Count, total, minimum and maximum are exact. The histogram has 64 buckets for each power of two, so a
 * bucket's midpoint is within 0.8 % of any value in it. A zeroed set is empty. */
#pragma once

#include "base/capture-bytes.h"
#include "capture-trace.h"

typedef struct
{
  uint64_t count;
  uint64_t total_ns;
  int64_t min_ns;
  int64_t max_ns;

  /* Squares are summed relative to one of the values, so that a small variance of large values is not lost to
   * rounding. */
  int64_t pivot_ns;
  double sum_of_squares;

  /* A histogram for each of a million tree nodes would be too large, so a small set is a list of bucket
   * indexes. */
  uint16_t *samples;
  uint64_t *counts; /* for a larger set: a count for each bucket from first_bucket on */
  uint16_t n_samples;
  uint16_t first_bucket;
  uint16_t n_buckets;
} CaptureDurations;

void capture_durations_clear (CaptureDurations *self);

void capture_durations_add (CaptureDurations *self, int64_t duration_ns);

/* @counts[n] is the number of durations of n nanoseconds. */
void capture_durations_add_counts (CaptureDurations *self, const uint32_t *counts, guint n_counts);
void capture_durations_merge (CaptureDurations *self, const CaptureDurations *other);

/* Both may reorder the samples. The first sets the metrics from count to p99_ns. Statistics-only traces store
 * the encoding of the second, so it cannot change. */
void capture_durations_compute_metrics (CaptureDurations *self, CaptureFigures *metrics);
void capture_put_durations (CaptureBuffer *out, CaptureBuffer *histograms, CaptureDurations *self);

/* Reads a set, and merges it into @self. */
void capture_get_durations (CaptureCursor *in, CaptureCursor *histograms, CaptureDurations *self);

/* These maintain only the count, total, minimum and maximum, which costs no allocation. Such a set has no
 * histogram, and must not be passed to the functions above, except capture_durations_clear(). */
void capture_put_duration_totals (CaptureBuffer *out, const CaptureDurations *self);
void capture_get_duration_totals (CaptureCursor *in, CaptureDurations *self);

static inline void
capture_durations_add_to_totals (CaptureDurations *self, int64_t duration_ns)
{
  self->min_ns = self->count++ == 0 ? duration_ns : MIN (self->min_ns, duration_ns);
  self->max_ns = MAX (self->max_ns, duration_ns);
  self->total_ns += (uint64_t) duration_ns;
}

static inline guint
capture_durations_get_bucket (uint64_t duration_ns)
{
  guint shift = 57 - (guint) __builtin_clzll (duration_ns | 64);

  return shift * 64 + (guint) (duration_ns >> shift);
}

static inline int64_t
capture_durations_get_bucket_start (guint bucket)
{
  guint shift = bucket < 128 ? 0 : MIN (bucket / 64 - 1, 57);

  return (int64_t) MIN ((uint64_t) (bucket - shift * 64) << shift, INT64_MAX);
}

/* The inline fast path of capture_durations_add(). Returns false, with no effect, where it does not apply. */
static inline bool
capture_durations_try_add (CaptureDurations *self, int64_t duration_ns)
{
  double offset = (double) (duration_ns - self->pivot_ns);

  if (G_UNLIKELY (duration_ns < self->min_ns || duration_ns > self->max_ns || self->counts == nullptr))
    return false;

  self->count++;
  self->total_ns += (uint64_t) duration_ns;
  self->sum_of_squares += offset * offset;
  self->counts[capture_durations_get_bucket ((uint64_t) duration_ns) - self->first_bucket]++;

  return true;
}
