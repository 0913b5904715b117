#include "capture-durations.h"

#include <math.h>

#define N_BUCKETS (58 * 64)
#define MIN_SAMPLE_CAPACITY 12 /* fills the smallest heap allocation */
#define MAX_SAMPLES 64

void
capture_durations_clear (CaptureDurations *self)
{
  g_free (self->samples);
  g_free (self->counts);
  *self = (CaptureDurations){ 0 };
}

/* Extends the counts to cover the buckets from @low to @high, with a margin of one power of two. */
static void
extend_buckets (CaptureDurations *self, guint low, guint high)
{
  guint old_end = (guint) self->first_bucket + self->n_buckets;
  guint first = low > 64 ? low - 64 : 0;
  guint end = MIN (high + 64, N_BUCKETS);

  if (self->counts != nullptr)
    {
      if (low >= self->first_bucket && high < old_end)
        return;
      first = low < self->first_bucket ? first : self->first_bucket;
      end = high >= old_end ? end : old_end;
    }

  uint64_t *counts = g_new0 (uint64_t, end - first);
  if (self->counts != nullptr)
    memcpy (counts + (self->first_bucket - first), self->counts, self->n_buckets * sizeof *counts);

  g_free (self->counts);
  self->counts = counts;
  self->first_bucket = (uint16_t) first;
  self->n_buckets = (uint16_t) (end - first);
}

/* Replaces the sample list with counts that cover the minimum to the maximum. */
static void
convert_to_counts (CaptureDurations *self)
{
  extend_buckets (self, capture_durations_get_bucket ((uint64_t) self->min_ns),
                  capture_durations_get_bucket ((uint64_t) self->max_ns));
  while (self->n_samples > 0)
    self->counts[self->samples[--self->n_samples] - self->first_bucket]++;
  g_clear_pointer (&self->samples, g_free);
}

/* Call this after updating the moments and before adding to the buckets. */
static void
reserve_buckets (CaptureDurations *self)
{
  if (self->counts != nullptr || self->count > MAX_SAMPLES)
    convert_to_counts (self);
  else if (self->samples == nullptr ||
           (self->n_samples <= MIN_SAMPLE_CAPACITY && self->count > MIN_SAMPLE_CAPACITY))
    self->samples = g_renew (uint16_t, self->samples,
                             self->count <= MIN_SAMPLE_CAPACITY ? MIN_SAMPLE_CAPACITY : MAX_SAMPLES);
}

static inline void
add_to_bucket (CaptureDurations *self, guint bucket, uint64_t count)
{
  if (self->counts != nullptr)
    self->counts[bucket - self->first_bucket] += count;
  else
    for (; count > 0; count--)
      self->samples[self->n_samples++] = (uint16_t) bucket;
}

void
capture_durations_add (CaptureDurations *self, int64_t duration_ns)
{
  if (self->count++ == 0)
    self->min_ns = self->max_ns = self->pivot_ns = duration_ns;

  double offset = (double) (duration_ns - self->pivot_ns);
  self->total_ns += (uint64_t) duration_ns;
  self->min_ns = MIN (self->min_ns, duration_ns);
  self->max_ns = MAX (self->max_ns, duration_ns);
  self->sum_of_squares += offset * offset;

  reserve_buckets (self);
  add_to_bucket (self, capture_durations_get_bucket ((uint64_t) duration_ns), 1);
}

/* The sum of (duration - pivot). Exact, since it is computed in integers. */
static double
sum_offsets (const CaptureDurations *self)
{
  return (double) (int64_t) (self->total_ns - self->count * (uint64_t) self->pivot_ns);
}

static void
merge_moments (CaptureDurations *self, const CaptureDurations *other)
{
  if (self->count == 0)
    {
      self->min_ns = other->min_ns;
      self->max_ns = other->max_ns;
      self->pivot_ns = other->pivot_ns;
    }

  double shift = (double) (other->pivot_ns - self->pivot_ns);
  self->sum_of_squares +=
      other->sum_of_squares + shift * (2 * sum_offsets (other) + (double) other->count * shift);
  self->count += other->count;
  self->total_ns += other->total_ns;
  self->min_ns = MIN (self->min_ns, other->min_ns);
  self->max_ns = MAX (self->max_ns, other->max_ns);
}

void
capture_durations_merge (CaptureDurations *self, const CaptureDurations *other)
{
  if (other->count == 0)
    return;

  merge_moments (self, other);
  /* Test the representation rather than the count, which a crafted file can overflow. */
  if (other->counts != nullptr)
    convert_to_counts (self);
  else
    reserve_buckets (self);

  for (guint i = 0; i < other->n_samples; i++)
    add_to_bucket (self, other->samples[i], 1);

  if (other->counts != nullptr)
    {
      guint low = capture_durations_get_bucket ((uint64_t) other->min_ns);
      guint high = capture_durations_get_bucket ((uint64_t) other->max_ns);
      const uint64_t *from = other->counts + (low - other->first_bucket);
      uint64_t *to = self->counts + (low - self->first_bucket);

      for (guint i = 0; i <= high - low; i++)
        to[i] += from[i];
    }
}

void
capture_durations_add_counts (CaptureDurations *self, const uint32_t *counts, guint n_counts)
{
  CaptureDurations other = { 0 };

  for (guint ns = 0; ns < n_counts; ns++)
    if (counts[ns] > 0)
      {
        if (other.count == 0)
          other.min_ns = other.pivot_ns = ns;
        other.max_ns = ns;
        other.count += counts[ns];
        other.total_ns += (uint64_t) counts[ns] * ns;
        other.sum_of_squares +=
            (double) counts[ns] * (double) ((ns - other.pivot_ns) * (ns - other.pivot_ns));
      }

  if (other.count == 0)
    return;

  merge_moments (self, &other);
  reserve_buckets (self);
  for (int64_t ns = other.min_ns; ns <= other.max_ns; ns++)
    add_to_bucket (self, capture_durations_get_bucket ((uint64_t) ns), counts[ns]);
}

/* Iterates over the non-empty buckets in ascending order. */
typedef struct
{
  const CaptureDurations *durations;
  guint next;
  guint bucket;
  uint64_t count;
} BucketIterator;

static BucketIterator
start_iteration (CaptureDurations *self)
{
  for (guint i = 1; i < self->n_samples; i++)
    {
      uint16_t sample = self->samples[i];
      guint j = i;

      for (; j > 0 && self->samples[j - 1] > sample; j--)
        self->samples[j] = self->samples[j - 1];
      self->samples[j] = sample;
    }

  if (self->counts == nullptr)
    return (BucketIterator){ .durations = self };

  return (BucketIterator){ self,
                           capture_durations_get_bucket ((uint64_t) self->min_ns) - self->first_bucket };
}

static inline bool
next_bucket (BucketIterator *iterator)
{
  const CaptureDurations *self = iterator->durations;
  guint next = iterator->next;

  iterator->count = 0;
  if (self->counts != nullptr)
    {
      while (next < self->n_buckets && self->counts[next] == 0)
        next++;
      iterator->bucket = self->first_bucket + next;
      iterator->count = next < self->n_buckets ? self->counts[next++] : 0;
    }
  else if (next < self->n_samples)
    for (iterator->bucket = self->samples[next];
         next < self->n_samples && self->samples[next] == iterator->bucket; next++)
      iterator->count++;

  iterator->next = next;
  return iterator->count > 0;
}

static int64_t
get_bucket_midpoint (guint bucket)
{
  int64_t start_ns = capture_durations_get_bucket_start (bucket);

  return start_ns + (capture_durations_get_bucket_start (bucket + 1) - start_ns) / 2;
}

void
capture_durations_compute_metrics (CaptureDurations *self, CaptureFigures *metrics)
{
  static const guint percents[] = { 50, 90, 99 };
  int64_t *percentiles[] = { &metrics->p50_ns, &metrics->p90_ns, &metrics->p99_ns };
  double count = (double) self->count;
  double offsets = sum_offsets (self);
  BucketIterator iterator = start_iteration (self);
  uint64_t n_counted = 0;

  metrics->count = self->count;
  metrics->total_ns = (int64_t) MIN (self->total_ns, INT64_MAX);
  if (self->count == 0)
    return;

  metrics->min_ns = self->min_ns;
  metrics->max_ns = self->max_ns;
  metrics->mean_ns = (double) self->total_ns / count;
  if (self->count > 1)
    metrics->stddev_ns = sqrt (fmax (self->sum_of_squares - offsets * offsets / count, 0) / (count - 1));

  for (guint i = 0; i < G_N_ELEMENTS (percents); i++)
    {
      uint64_t rank = (self->count * percents[i] + 99) / 100;

      while (n_counted < rank && next_bucket (&iterator))
        n_counted += iterator.count;

      if (rank == 1 || rank == self->count)
        *percentiles[i] = rank == 1 ? self->min_ns : self->max_ns;
      else
        *percentiles[i] = CLAMP (get_bucket_midpoint (iterator.bucket), self->min_ns, self->max_ns);
    }
}

/* The histogram is written from the minimum's bucket on, as pairs of the distance to the next non-empty
 * bucket and its count. Most pairs fit in one byte. */
void
capture_put_durations (CaptureBuffer *out, CaptureBuffer *histograms, CaptureDurations *self)
{
  guint last_bucket = capture_durations_get_bucket ((uint64_t) self->min_ns);
  BucketIterator iterator = start_iteration (self);

  capture_put_uint (out, self->count);
  if (self->count == 0)
    return;

  capture_put_uint (out, (uint64_t) self->min_ns);
  if (self->count == 1)
    return;

  capture_put_uint (out, (uint64_t) (self->max_ns - self->min_ns));
  capture_put_uint (out, (uint64_t) (self->pivot_ns - self->min_ns));
  capture_put_uint (out, self->total_ns);
  capture_put_double (out, self->sum_of_squares);

  while (next_bucket (&iterator))
    {
      guint gap = iterator.bucket - last_bucket;

      capture_put_uint (histograms, iterator.count << 2 | MIN (gap, 3));
      if (gap >= 3)
        capture_put_uint (histograms, gap - 3);
      last_bucket = iterator.bucket;
    }
}

/* Pairs take one byte or two at random, so a branch would often be mispredicted. */
static inline uint64_t
get_pair (CaptureCursor *in)
{
  if (G_UNLIKELY (capture_cursor_get_remaining (in) < 2 || (in->at[0] & in->at[1]) >= 0x80))
    return capture_get_uint (in);

  uint32_t is_long = in->at[0] >> 7;
  uint32_t pair = (in->at[0] & 0x7fU) | ((uint32_t) in->at[1] << 7 & (0 - is_long));
  in->at += 1 + is_long;

  return pair;
}

void
capture_get_durations (CaptureCursor *in, CaptureCursor *histograms, CaptureDurations *self)
{
  CaptureDurations other = { .count = capture_get_uint (in) };
  CaptureCursor pairs = *histograms;

  if (other.count == 0)
    return;

  other.min_ns = capture_get_time (in);
  if (other.count == 1)
    {
      capture_durations_add (self, other.min_ns);
      return;
    }

  other.max_ns = other.min_ns + capture_get_time (in);
  other.pivot_ns = other.min_ns + capture_get_time (in);
  other.total_ns = capture_get_uint (in);
  other.sum_of_squares = capture_get_double (in);
  guint bucket = capture_durations_get_bucket ((uint64_t) other.min_ns);
  guint last_bucket = capture_durations_get_bucket ((uint64_t) other.max_ns);
  if (other.count > CAPTURE_MAX_TIME_NS - MIN (self->count, CAPTURE_MAX_TIME_NS))
    capture_cursor_fail (in);
  if (in->bad)
    return;

  merge_moments (self, &other);
  reserve_buckets (self);
  for (uint64_t n_left = other.count; n_left > 0;)
    {
      uint64_t pair = get_pair (&pairs);
      uint64_t count = pair >> 2;

      bucket += (pair & 3) < 3 ? (guint) (pair & 3) : 3 + capture_get_at_most (&pairs, N_BUCKETS);
      if (G_UNLIKELY (count - 1 >= n_left || bucket > last_bucket))
        {
          /* The histogram must still add up to the count. */
          add_to_bucket (self, last_bucket, n_left);
          capture_cursor_fail (in);
          return;
        }

      add_to_bucket (self, bucket, count);
      n_left -= count;
    }

  *histograms = pairs;
}

void
capture_put_duration_totals (CaptureBuffer *out, const CaptureDurations *self)
{
  capture_put_uint (out, self->count);
  if (self->count > 0)
    capture_put_uint (out, (uint64_t) self->min_ns);
  if (self->count > 1)
    {
      capture_put_uint (out, (uint64_t) (self->max_ns - self->min_ns));
      capture_put_uint (out, self->total_ns - self->count * (uint64_t) self->min_ns);
    }
}

void
capture_get_duration_totals (CaptureCursor *in, CaptureDurations *self)
{
  CaptureDurations other = { .count = capture_get_uint (in) };

  if (other.count == 0)
    return;

  other.min_ns = other.max_ns = capture_get_time (in);
  other.total_ns = other.count * (uint64_t) other.min_ns;
  if (other.count > 1)
    {
      other.max_ns += capture_get_time (in);
      other.total_ns += capture_get_uint (in);
    }
  if (other.count > CAPTURE_MAX_TIME_NS - MIN (self->count, CAPTURE_MAX_TIME_NS))
    capture_cursor_fail (in);
  if (in->bad)
    return;

  self->min_ns = self->count == 0 ? other.min_ns : MIN (self->min_ns, other.min_ns);
  self->max_ns = MAX (self->max_ns, other.max_ns);
  self->count += other.count;
  self->total_ns += other.total_ns;
}
