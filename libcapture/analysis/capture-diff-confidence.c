/* Computes the metrics of one run, and their sampling errors. It works on the logarithms of the metrics,
 * where the errors of two runs add to give that of their ratio. */
#include "capture-diff-private.h"

#include "query/capture-stats.h"

#define MAX_BATCHES 16
#define MIN_BATCHES 4

/* So few batches give only a rough autocorrelation, and the correction is unbounded as it approaches 1. */
#define MAX_CORRELATION 0.6

/* A span is an outlier if it exceeds p90 by this many times the distance from p10 to p90. */
#define OUTLIER_DISTANCE 3

/* Half of a normal distribution lies within this many standard deviations. */
#define QUARTILE 0.6745

typedef struct
{
  double variance; /* of the logarithm */
  guint freedom;   /* 0 if nothing is known */
} Uncertainty;

double
capture_figures_get_running_share (const CaptureFigures *self)
{
  double observed_ns = (double) self->running_ns + (double) self->runnable_ns + (double) self->blocked_ns;

  return observed_ns > (double) self->time_ns / 2 ? (double) self->running_ns / observed_ns : NAN;
}

/* The probability that Student's t lies within ±√freedom·tan(angle), from the finite series in the cosine. */
static double
get_t_probability (double angle, guint freedom)
{
  bool is_odd = freedom % 2 == 1;
  double cosine = cos (angle);
  double term = is_odd ? cosine : 1;
  double sum = 0;

  for (guint power = is_odd; power + 2 <= freedom; power += 2)
    {
      sum += term;
      term *= cosine * cosine * (power + 1) / (power + 2);
    }

  return is_odd ? (angle + sin (angle) * sum) / G_PI_2 : sin (angle) * sum;
}

/* Bonferroni's correction, for a mean and a median in each row. */
CaptureCriticalValues
capture_critical_values_compute (guint n_rows)
{
  double share = 1 - (1 - CAPTURE_DIFF_CONFIDENCE) / (2.0 * MAX (n_rows, 1));
  CaptureCriticalValues critical = { { INFINITY } };

  for (guint freedom = 1; freedom <= CAPTURE_MAX_FREEDOM; freedom++)
    {
      double angle = 0;

      for (int bit = 2; bit < 50; bit++)
        if (get_t_probability (angle + ldexp (G_PI, -bit), freedom) < share)
          angle += ldexp (G_PI, -bit);

      critical.factors[freedom] = sqrt (freedom) * tan (angle);
    }

  return critical;
}

/* Merges adjacent samples into batches of about equal count. Returns the number of batches. */
static guint
make_batches (const CaptureSeries *series, CaptureSample batches[MAX_BATCHES])
{
  double count = (double) series->figures.count;
  double cumulative_count = 0;
  guint last_batch = 0;
  guint n = 0;

  for (guint i = 0; series->samples != nullptr && i < series->samples->len; i++)
    {
      const CaptureSample *sample = &g_array_index (series->samples, CaptureSample, i);
      guint batch =
          (guint) MIN ((cumulative_count + sample->count / 2) / count * MAX_BATCHES, MAX_BATCHES - 1);

      if (n == 0 || (batch > last_batch && sample->count > 0 && batches[n - 1].count > 0))
        batches[n++] = (CaptureSample){ 0 };
      if (sample->count > 0)
        last_batch = batch;

      cumulative_count += sample->count;
      batches[n - 1].count += sample->count;
      batches[n - 1].total_ns += sample->total_ns;
      batches[n - 1].self_ns += sample->self_ns;
      batches[n - 1].cpu_ns += sample->cpu_ns;
      batches[n - 1].capped_ns += sample->capped_ns;
      for (guint q = 0; q < CAPTURE_N_QUANTILES; q++)
        batches[n - 1].n_below[q] += sample->n_below[q];
    }

  return n;
}

/* Returns the batch-means variance of a field's sum divided by the count. Sets @ratio to that quotient. */
static double
estimate_ratio_variance (const CaptureSample *batches, guint n, size_t field, double *ratio)
{
  double sum = 0;
  double count = 0;
  double squares = 0;
  double products = 0;
  double last = 0;

  for (guint i = 0; i < n; i++)
    {
      sum += G_STRUCT_MEMBER (double, &batches[i], field);
      count += batches[i].count;
    }

  *ratio = sum / count;
  for (guint i = 0; i < n; i++)
    {
      /* The divisor corrects for the leverage of a large batch. */
      double residual = (G_STRUCT_MEMBER (double, &batches[i], field) - *ratio * batches[i].count) /
                        sqrt (1 - batches[i].count / count);

      squares += residual * residual;
      products += residual * last;
      last = residual;
    }

  /* Drift correlates adjacent batches, which reduces the effective sample size. */
  double correlation = squares > 0 ? CLAMP (products / squares, 0, MAX_CORRELATION) : 0;
  return squares / (count * count) * (1 + correlation) / (1 - correlation);
}

/* Uses the median difference between adjacent subranges, which is robust to a program's phases. */
static double
estimate_count_variance (const CaptureSeries *series)
{
  double counts[CAPTURE_N_SUBRANGES + 1] = { 0 };
  double count = (double) series->figures.count;
  double deviation = 0;

  for (guint i = 0; series->samples != nullptr && i < series->samples->len; i++)
    {
      const CaptureSample *sample = &g_array_index (series->samples, CaptureSample, i);

      counts[MIN (sample->subrange, CAPTURE_N_SUBRANGES)] += sample->count;
    }

  for (guint i = 1; i < CAPTURE_N_SUBRANGES; i++)
    {
      double step = fabs (counts[i] - counts[i - 1]);
      guint n_smaller = 0;

      for (guint j = 1; j < CAPTURE_N_SUBRANGES; j++)
        n_smaller += fabs (counts[j] - counts[j - 1]) < step;
      if (n_smaller < CAPTURE_N_SUBRANGES / 2)
        deviation = MAX (deviation, step / (QUARTILE * G_SQRT2));
    }

  return MAX (count, CAPTURE_N_SUBRANGES * deviation * deviation) / (count * count);
}

static double
count_body_spans (const CaptureSeries *series)
{
  return ceil (CAPTURE_BODY_SHARE * (double) series->figures.count);
}

/* A quantile's variance is given as 1 over the effective sample size. */
static void
estimate_uncertainty (const CaptureSeries *series,
                      bool has_children,
                      Uncertainty uncertainty[CAPTURE_N_MEASURES])
{
  const CaptureFigures *figures = &series->figures;
  CaptureSample batches[MAX_BATCHES];
  guint n = make_batches (series, batches);
  bool has_batches = n >= MIN_BATCHES;
  guint freedom = (has_batches ? n : (guint) MIN (figures->count, MAX_BATCHES)) - 1;
  double count = (double) figures->count;
  double rounding = 1 / (12 * count);
  double variance = figures->count > 1 ? figures->stddev_ns * figures->stddev_ns / count : 0;
  double ratio;

  if (has_batches)
    variance =
        fmax (variance, estimate_ratio_variance (batches, n, offsetof (CaptureSample, total_ns), &ratio));
  uncertainty[CAPTURE_MEASURE_MEAN] =
      (Uncertainty){ (variance + rounding) / pow (MAX (figures->mean_ns, 1), 2), freedom };

  /* The variance of a trimmed mean is that of the capped durations, scaled by the share that it includes. */
  variance = series->capped_variance / count;
  if (has_batches)
    variance =
        fmax (variance, estimate_ratio_variance (batches, n, offsetof (CaptureSample, capped_ns), &ratio));
  uncertainty[CAPTURE_MEASURE_TRIMMED] =
      count_body_spans (series) == count
          ? uncertainty[CAPTURE_MEASURE_MEAN]
          : (Uncertainty){ (variance + rounding) / pow (CAPTURE_BODY_SHARE * MAX (series->trimmed_ns, 1), 2),
                           freedom };
  uncertainty[CAPTURE_MEASURE_MAX] = (Uncertainty){ 0 };

  uncertainty[CAPTURE_MEASURE_SELF] = has_children ? (Uncertainty){ 0 } : uncertainty[CAPTURE_MEASURE_MEAN];
  if (has_children && has_batches)
    {
      variance = estimate_ratio_variance (batches, n, offsetof (CaptureSample, self_ns), &ratio);
      uncertainty[CAPTURE_MEASURE_SELF] =
          (Uncertainty){ (variance + rounding) / pow (MAX (ratio, 1), 2), freedom };
    }

  /* The CPU time of single spans is not stored, so only batches reveal its variance. */
  uncertainty[CAPTURE_MEASURE_CPU] = (Uncertainty){ 0 };
  if (has_batches && !isnan (capture_figures_get_running_share (figures)))
    {
      variance = estimate_ratio_variance (batches, n, offsetof (CaptureSample, cpu_ns), &ratio);
      uncertainty[CAPTURE_MEASURE_CPU] =
          (Uncertainty){ (variance + rounding) / pow (MAX (ratio, 1), 2), freedom };
    }

  for (guint q = 0; q < CAPTURE_N_QUANTILES; q++)
    {
      Uncertainty *quantile = &uncertainty[CAPTURE_MEASURE_MEDIAN + q];

      *quantile = (Uncertainty){ 1 / count, freedom };
      if (!has_batches)
        continue;

      variance = estimate_ratio_variance (batches, n, offsetof (CaptureSample, n_below) + q * sizeof (double),
                                          &ratio);
      if (ratio > 0 && ratio < 1)
        quantile->variance = MAX (quantile->variance, variance / (ratio * (1 - ratio)));
    }

  uncertainty[CAPTURE_MEASURE_COUNT] = (Uncertainty){ estimate_count_variance (series), MAX_BATCHES - 1 };
}

/* By Welch's rule for the degrees of freedom. */
static double
get_critical_value (const CaptureCriticalValues *critical, Uncertainty a, Uncertainty b)
{
  if (a.freedom == 0 || b.freedom == 0)
    return INFINITY;

  double freedom = pow (a.variance + b.variance, 2) /
                   (a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);
  return critical->factors[(guint) fmin (fmax (freedom + 0.5, 1), CAPTURE_MAX_FREEDOM)];
}

/* Returns 0 for a bucket whose count is the mean of its two neighbours', up to 1 for an isolated one. */
static double
get_discontinuity (const GArray *buckets, guint index)
{
  const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, index);

  if (index == 0 || index + 1 == buckets->len || bucket[-1].to_ns + 1 != bucket->from_ns ||
      bucket->to_ns + 1 != bucket[1].from_ns)
    return 1;

  return fmin (fabs (1 - (double) (bucket[-1].count + bucket[1].count) / 2 / (double) bucket->count), 1);
}

/* Returns the logarithm of the duration with this rank, counted from 1, and sets @bucket_error to its
 * quantisation error. Where the histogram is smooth, interpolates within the bucket. */
static double
find_rank (const GArray *buckets, const CaptureFigures *figures, double rank, double *bucket_error)
{
  for (guint i = 0; i < buckets->len && rank >= 1; i++)
    {
      const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, i);
      double count = (double) bucket->count;

      if (rank <= count)
        {
          double low = capture_diff_get_log ((double) MAX (bucket->from_ns, figures->min_ns));
          double width = capture_diff_get_log ((double) MIN (bucket->to_ns, figures->max_ns)) - low;
          double discontinuity = get_discontinuity (buckets, i);

          *bucket_error = discontinuity * width / 2;
          return low + *bucket_error + (1 - discontinuity) * width * (rank - 0.5) / count;
        }

      rank -= count;
    }

  return rank < 1 ? -INFINITY : INFINITY;
}

static double
find_quantile (const GArray *buckets, const CaptureFigures *figures, guint quantile, double *bucket_error)
{
  return find_rank (buckets, figures, ceil (CAPTURE_QUANTILE_SHARE (quantile) * (double) figures->count),
                    bucket_error);
}

/* Wilson's interval for the share of spans below the quantile, mapped back through the histogram. The
 * returned log_ratio bounds the error of the stated quantile. */
static CaptureLogInterval
estimate_quantile_interval (const CaptureDiffRowPrivate *row,
                            CaptureSide side,
                            guint quantile,
                            double variance,
                            double factor)
{
  const CaptureFigures *figures = &row->series[side].figures;
  g_autoptr (GArray) buckets = capture_diff_row_list_buckets (&row->public, side);
  double share = CAPTURE_QUANTILE_SHARE (quantile);
  double count = (double) figures->count;
  double shrinkage = factor * factor * variance;
  double middle = (share + shrinkage / 2) / (1 + shrinkage);
  double half = sqrt (shrinkage * share * (1 - share) + shrinkage * shrinkage / 4) / (1 + shrinkage);
  double bucket_error = 0;
  double low = find_rank (buckets, figures, floor ((middle - half) * count), &bucket_error);
  double high = find_rank (buckets, figures, ceil ((middle + half) * count) + 1, &bucket_error);
  double value = find_quantile (buckets, figures, quantile, &bucket_error);
  double stated = capture_diff_get_log (row->public.changes[CAPTURE_MEASURE_MEDIAN + quantile].values[side]);

  return (CaptureLogInterval){ bucket_error + fabs (stated - value), value - low, high - value };
}

/* A mean dominated by one outlier has a relative @error of about 1, however large the outlier is. On a
 * logarithmic scale that interval would be too narrow, so the lower limit subtracts the error from the mean
 * itself, down to the shortest span. */
static double
get_lower_mean_error (const CaptureDiffRowPrivate *row,
                      CaptureSide side,
                      CaptureMeasure measure,
                      double error)
{
  double mean = row->public.changes[measure].values[side];
  double min_mean = measure == CAPTURE_MEASURE_CPU || (measure == CAPTURE_MEASURE_SELF && row->has_children)
                        ? 0
                        : (double) row->series[side].figures.min_ns;

  return fmax (error,
               capture_diff_get_log (mean) - capture_diff_get_log (fmax (mean * (1 - error), min_mean)));
}

void
capture_change_set_interval (CaptureChange *self, CaptureLogInterval interval)
{
  self->change = expm1 (interval.log_ratio);
  self->low = expm1 (interval.log_ratio - interval.down);
  self->high = expm1 (interval.log_ratio + interval.up);

  if (self->low > 0 || self->high < 0)
    self->trend = self->low > 0 ? CAPTURE_TREND_UP : CAPTURE_TREND_DOWN;
  else
    self->trend = isfinite (interval.down + interval.up) ? CAPTURE_TREND_NOISE : CAPTURE_TREND_UNKNOWN;
}

CaptureLogInterval
capture_change_get_interval (const CaptureChange *self)
{
  double log_ratio = log1p (self->change);

  return (CaptureLogInterval){ log_ratio, log_ratio - log1p (self->low), log1p (self->high) - log_ratio };
}

GArray *
capture_series_list_buckets (const CaptureSeries *self)
{
  return capture_node_list_buckets (&(CaptureNodePrivate){ .durations = self->durations }.public);
}

static double
get_midpoint (const CaptureFigures *figures, int64_t from_ns, int64_t to_ns)
{
  return ((double) MAX (from_ns, figures->min_ns) + (double) MIN (to_ns, figures->max_ns)) / 2;
}

static uint64_t
count_below (const CaptureDurations *durations, guint threshold)
{
  uint64_t count = 0;

  for (guint i = 0; i < durations->n_samples; i++)
    count += durations->samples[i] < threshold;
  for (guint i = 0; i < durations->n_buckets && durations->first_bucket + i < threshold; i++)
    count += durations->counts[i];

  return count;
}

static double
get_capped_ns (const CaptureSeries *series, guint bucket)
{
  return fmin (series->cap_ns, get_midpoint (&series->figures, capture_durations_get_bucket_start (bucket),
                                             capture_durations_get_bucket_start (bucket + 1) - 1));
}

void
capture_sample_add_durations (CaptureSample *self, const CaptureSeries *series, const CaptureDurations *part)
{
  self->count += (double) part->count;
  self->total_ns += (double) part->total_ns;
  for (guint i = 0; i < CAPTURE_N_QUANTILES; i++)
    self->n_below[i] += (double) count_below (part, series->thresholds[i]);

  for (guint i = 0; i < part->n_samples; i++)
    self->capped_ns += get_capped_ns (series, part->samples[i]);
  for (guint i = 0; i < part->n_buckets; i++)
    if (part->counts[i] > 0)
      self->capped_ns += (double) part->counts[i] * get_capped_ns (series, part->first_bucket + i);
}

/* Returns the bucket that holds the span at this share of the ranks. */
static const CaptureBucket *
find_bucket (const GArray *buckets, const CaptureFigures *figures, double share)
{
  double rank = ceil (share * (double) figures->count);
  guint i = 0;

  while (i + 1 < buckets->len && (rank -= (double) g_array_index (buckets, CaptureBucket, i).count) > 0)
    i++;

  return &g_array_index (buckets, CaptureBucket, i);
}

static void
summarize_body (CaptureSeries *self, const GArray *buckets)
{
  double count = (double) self->figures.count;
  double n_body = count_body_spans (self);
  double n_remaining = n_body;
  double sum = 0;
  double squares = 0;
  double error = 0;

  for (guint i = 0; i < buckets->len && n_remaining > 0; i++)
    {
      const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, i);
      double n_included = fmin ((double) bucket->count, n_remaining);

      self->cap_ns = get_midpoint (&self->figures, bucket->from_ns, bucket->to_ns);
      sum += n_included * self->cap_ns;
      squares += n_included * self->cap_ns * self->cap_ns;
      error += pow (n_included * (self->cap_ns - (double) MAX (bucket->from_ns, self->figures.min_ns)), 2);
      n_remaining -= n_included;
    }

  self->trimmed_ns = n_body == count ? self->figures.mean_ns : sum / n_body;
  self->trimmed_error = n_body == count ? 0 : sqrt (error) / fmax (sum - sqrt (error), 1);
  sum += (count - n_body) * self->cap_ns;
  squares += (count - n_body) * self->cap_ns * self->cap_ns;
  self->capped_variance = fmax (squares - sum * sum / count, 0) / fmax (count - 1, 1);
}

void
capture_series_summarize (CaptureSeries *self)
{
  const CaptureFigures *figures = &self->figures;

  capture_durations_compute_metrics (&self->durations, &self->figures);
  g_autoptr (GArray) buckets = capture_series_list_buckets (self);
  if (buckets->len == 0)
    return;

  /* A bucket may hold a large part of the spans, so the threshold is whichever of its limits is nearer to the
   * quantile. */
  for (guint i = 0; i < CAPTURE_N_QUANTILES; i++)
    {
      guint bucket = capture_durations_get_bucket (
          (uint64_t) find_bucket (buckets, figures, CAPTURE_QUANTILE_SHARE (i))->from_ns);
      double rank = CAPTURE_QUANTILE_SHARE (i) * (double) figures->count;

      self->thresholds[i] = bucket + (fabs ((double) count_below (&self->durations, bucket + 1) - rank) <
                                      fabs ((double) count_below (&self->durations, bucket) - rank));
    }

  const CaptureBucket *low = find_bucket (buckets, figures, 0.1);
  const CaptureBucket *high = find_bucket (buckets, figures, 0.9);
  summarize_body (self, buckets);
  self->spread = fmax (
      capture_diff_get_log ((double) high->from_ns) - capture_diff_get_log ((double) low->to_ns + 1), 0);
  self->has_outlier =
      (double) (figures->max_ns - high->to_ns) > OUTLIER_DISTANCE * (double) (high->to_ns - low->from_ns);
}

void
capture_series_get_values (const CaptureSeries *self,
                           const CaptureDiffSetup *setup,
                           double scale,
                           CaptureMeasureValues values)
{
  const CaptureFigures *figures = &self->figures;
  double count = (double) figures->count;

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    values[i] = NAN;

  /* A short range may hold no end of the span that fills it, so it needs the clipped time. */
  values[CAPTURE_MEASURE_TOTAL] =
      scale *
      (double) (setup->is_weighted || setup->is_for_equal_time ? figures->time_ns : figures->total_ns);
  values[CAPTURE_MEASURE_COUNT] = setup->is_weighted ? 1 : scale * count;
  if (setup->is_weighted)
    {
      values[CAPTURE_MEASURE_MEAN] = values[CAPTURE_MEASURE_TOTAL];
      values[CAPTURE_MEASURE_SELF] = scale * (double) figures->self_ns;
    }
  if (setup->is_weighted || count == 0)
    return;

  g_autoptr (GArray) buckets = capture_series_list_buckets (self);
  for (guint i = 0; i < CAPTURE_N_QUANTILES; i++)
    {
      double bucket_error;
      bool is_zero =
          buckets->len == 0 || find_bucket (buckets, figures, CAPTURE_QUANTILE_SHARE (i))->to_ns == 0;

      values[CAPTURE_MEASURE_MEDIAN + i] =
          is_zero ? 0 : round (exp (find_quantile (buckets, figures, i, &bucket_error)));
    }

  values[CAPTURE_MEASURE_P10] =
      buckets->len == 0 || find_bucket (buckets, figures, 0.1)->to_ns == 0
          ? 0
          : round (exp (find_rank (buckets, figures, ceil (0.1 * count), &(double){})));
  values[CAPTURE_MEASURE_MEAN] = figures->mean_ns;
  values[CAPTURE_MEASURE_MAX] = (double) figures->max_ns;
  values[CAPTURE_MEASURE_SELF] = (double) figures->self_ns / count;
  values[CAPTURE_MEASURE_TRIMMED] = self->trimmed_ns;
  values[CAPTURE_MEASURE_CPU] = figures->mean_ns * capture_figures_get_running_share (figures);
}

static bool
is_quantile (CaptureMeasure measure)
{
  return measure >= CAPTURE_MEASURE_MEDIAN && measure < CAPTURE_MEASURE_MEDIAN + CAPTURE_N_QUANTILES;
}

double
capture_series_get_bucket_error (const CaptureSeries *self, CaptureMeasure measure)
{
  double bucket_error = measure == CAPTURE_MEASURE_TRIMMED ? self->trimmed_error : 0;

  if (is_quantile (measure) || measure == CAPTURE_MEASURE_P10)
    {
      g_autoptr (GArray) buckets = capture_series_list_buckets (self);
      double share =
          measure == CAPTURE_MEASURE_P10 ? 0.1 : CAPTURE_QUANTILE_SHARE (measure - CAPTURE_MEASURE_MEDIAN);

      find_rank (buckets, &self->figures, ceil (share * (double) self->figures.count), &bucket_error);
    }

  return bucket_error;
}

/* Counts of samples are Poisson-distributed. Other weights have an unknown error. */
static CaptureLogInterval
estimate_weight_interval (const CaptureChange *change,
                          const CaptureDiffSetup *setup,
                          const CaptureCriticalValues *critical)
{
  const double *values = change->values;
  double error = critical->factors[CAPTURE_MAX_FREEDOM] *
                 sqrt (setup->sample_ns / values[CAPTURE_BEFORE] + setup->sample_ns / values[CAPTURE_AFTER]);

  error = error > 0 ? error : INFINITY;
  return (CaptureLogInterval){
    capture_diff_get_log (values[CAPTURE_AFTER]) - capture_diff_get_log (values[CAPTURE_BEFORE]), error, error
  };
}

static CaptureLogInterval
estimate_interval (const CaptureDiffRowPrivate *row,
                   CaptureMeasure measure,
                   Uncertainty before,
                   Uncertainty after,
                   double factor)
{
  const double *values = row->public.changes[measure].values;
  CaptureLogInterval interval = { capture_diff_get_log (values[CAPTURE_AFTER]) -
                                      capture_diff_get_log (values[CAPTURE_BEFORE]),
                                  INFINITY, INFINITY };

  if (measure == CAPTURE_MEASURE_COUNT)
    {
      /* Exactly equal counts are deterministic, and have no error. */
      interval.log_ratio = log (values[CAPTURE_AFTER] / values[CAPTURE_BEFORE]);
      interval.down = interval.up =
          interval.log_ratio == 0 ? 0 : factor * sqrt (before.variance + after.variance);
    }
  else if (isfinite (factor) && is_quantile (measure))
    {
      CaptureLogInterval a = estimate_quantile_interval (
          row, CAPTURE_BEFORE, measure - CAPTURE_MEASURE_MEDIAN, before.variance, factor);
      CaptureLogInterval b = estimate_quantile_interval (row, CAPTURE_AFTER, measure - CAPTURE_MEASURE_MEDIAN,
                                                         after.variance, factor);

      interval.down = hypot (a.up, b.down) + a.log_ratio + b.log_ratio;
      interval.up = hypot (a.down, b.up) + a.log_ratio + b.log_ratio;
    }
  else if (isfinite (factor))
    {
      double a = factor * sqrt (before.variance);
      double b = factor * sqrt (after.variance);
      double bucket_error = capture_series_get_bucket_error (&row->series[CAPTURE_BEFORE], measure) +
                            capture_series_get_bucket_error (&row->series[CAPTURE_AFTER], measure);

      interval.down = hypot (a, get_lower_mean_error (row, CAPTURE_AFTER, measure, b)) + bucket_error;
      interval.up = hypot (get_lower_mean_error (row, CAPTURE_BEFORE, measure, a), b) + bucket_error;
    }

  return interval;
}

void
capture_diff_estimate_sampling_errors (CaptureDiffRowPrivate *row,
                                       const CaptureDiffSetup *setup,
                                       const CaptureCriticalValues *critical)
{
  Uncertainty uncertainty[CAPTURE_N_SIDES][CAPTURE_N_MEASURES];

  for (guint side = 0; side < CAPTURE_N_SIDES && capture_diff_is_on_both_sides (row); side++)
    estimate_uncertainty (&row->series[side], row->has_children, uncertainty[side]);

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    {
      CaptureChange *change = &row->public.changes[i];

      if (!capture_diff_is_on_both_sides (row) || i == CAPTURE_MEASURE_TOTAL || i == CAPTURE_MEASURE_P10)
        capture_change_set_interval (change, (CaptureLogInterval){ NAN, INFINITY, INFINITY });
      else if (setup->is_weighted && i != CAPTURE_MEASURE_COUNT)
        capture_change_set_interval (change, estimate_weight_interval (change, setup, critical));
      else
        capture_change_set_interval (
            change, estimate_interval (row, i, uncertainty[CAPTURE_BEFORE][i], uncertainty[CAPTURE_AFTER][i],
                                       get_critical_value (critical, uncertainty[CAPTURE_BEFORE][i],
                                                           uncertainty[CAPTURE_AFTER][i])));
    }
}
