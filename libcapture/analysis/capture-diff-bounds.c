/* Computes the interval of each change, and the bounds that a regression check needs, in logarithms.
 *
 * A duration is bounded twice, and the tighter limits apply. The absolute bounds allow for all that the
 * machine could have done. The relative bounds compare the event with the others in the same runs. The error
 * is the variance between runs or, with one run a side, the sampling error within them. */
#include "capture-diff-private.h"

/* Events differ in their sensitivity to the machine's speed: the mean is 1, with this standard deviation. */
#define SENSITIVITY_DEVIATION 0.3

/* A change common to all events is the machine's if it is within this many standard deviations of a run. */
#define COMMON_DEVIATIONS 1.5
#define MAX_COMMON_NOISE 0.1

/* Interruptions reach the trimmed mean and the median of spans that are this long. */
#define TRIMMED_REACH_NS 3e5
#define MEDIAN_REACH_NS 1e6

/* The scale of one interruption: a time slice for each competing thread, and at least the minimum. */
#define COMPETITOR_SLICE_NS 4e6
#define MIN_INTERRUPTION_NS 2e7

/* Fractions of an interval that holds for all rows: about 95 % for one row, and one standard error. */
#define SINGLE_ROW_SHARE 0.45
#define SUSPICION_SHARE 0.6
#define STANDARD_ERROR_SHARE 0.3

/* With few runs an interval is too wide for those fractions, so a suspicion uses at most this critical value.
 */
#define MAX_SUSPICION_FACTOR 4

/* The standard deviations at which long spans are a suspicion. */
#define TAIL_SUSPICION_Z 2

/* A mean that is suspected to have risen by this much gives its row an inconclusive verdict. */
#define NOTABLE_SUSPICION 0.25

/* A mean that rose by more than this factor is never called noise, even if an interruption could explain it.
 */
#define MAX_NOISE_FACTOR 10

typedef struct
{
  double estimate;
  double low;
  double high;
  double shown; /* these three are as in CaptureChange */
  double suspected;
  double possible;
  bool is_adjusted;
} Bounds;

/* The logarithms of one measure in each run. */
typedef struct
{
  double means[CAPTURE_N_SIDES];
  double minima[CAPTURE_N_SIDES];
  double maxima[CAPTURE_N_SIDES];
  guint counts[CAPTURE_N_SIDES];
} RunSummary;

typedef struct
{
  const CaptureDiffSetup *setup;
  const CaptureMachine *machine;
  const CaptureCriticalValues *critical;
  double *logs; /* scratch space, one element for each run */
  double *speeds;
  CaptureBestSpeeds best_speeds; /* for the current row */
} Context;

static Bounds
make_bounds (CaptureLogInterval interval)
{
  double estimate = interval.log_ratio;

  return (Bounds){ estimate,
                   estimate - interval.down,
                   estimate + interval.up,
                   estimate - SINGLE_ROW_SHARE * interval.down,
                   -INFINITY,
                   INFINITY };
}

/* For a systematic error, which no confidence level reduces. */
static Bounds
widen_bounds (Bounds bounds, double down, double up)
{
  bounds.low -= down;
  bounds.shown -= down;
  bounds.high += up;
  return bounds;
}

/* Keeps the estimate of @a. */
static Bounds
intersect_bounds (Bounds a, Bounds b)
{
  a.low = fmin (fmax (a.low, b.low), a.estimate);
  a.high = fmax (fmin (a.high, b.high), a.estimate);
  a.shown = fmin (fmax (a.shown, b.shown), a.estimate);
  return a;
}

/* @interval has the change that the runs indicate, whether its cause is the code or the machine. One
 * interruption can multiply a mean, so that needs stronger evidence. */
static Bounds
set_suspicion (Bounds bounds, CaptureMeasure measure, CaptureLogInterval interval)
{
  bool is_suspect =
      interval.log_ratio > (measure == CAPTURE_MEASURE_MEAN ? 1 : SUSPICION_SHARE) * interval.down;

  bounds.suspected = is_suspect ? interval.log_ratio - STANDARD_ERROR_SHARE * interval.down : -INFINITY;
  bounds.possible = interval.log_ratio + SUSPICION_SHARE * interval.up;
  return bounds;
}

static double
get_raw_change (const CaptureDiffRowPrivate *row, CaptureMeasure measure)
{
  const double *values = row->public.changes[measure].values;

  if (measure == CAPTURE_MEASURE_COUNT)
    return log (values[CAPTURE_AFTER] / values[CAPTURE_BEFORE]);

  return capture_diff_get_log (values[CAPTURE_AFTER]) - capture_diff_get_log (values[CAPTURE_BEFORE]);
}

static Bounds
bound_one_run (const Context *self, const CaptureDiffRowPrivate *row, CaptureMeasure measure)
{
  CaptureLogInterval interval = capture_change_get_interval (&row->public.changes[measure]);
  double factor = self->critical->factors[CAPTURE_MAX_FREEDOM];

  if (measure == CAPTURE_MEASURE_COUNT)
    return set_suspicion (make_bounds (interval), measure, interval);

  interval.down = hypot (interval.down, factor * self->machine->run_deviations[measure]);
  interval.up = hypot (interval.up, factor * self->machine->run_deviations[measure]);

  double allowance = capture_machine_get_allowance (self->machine, row);
  Bounds bounds =
      set_suspicion (widen_bounds (make_bounds (interval), allowance, allowance), measure, interval);
  guint n_controls =
      allowance > 0 ? capture_machine_get_speeds (self->machine, row, measure, self->speeds) : 0;
  if (n_controls == 0)
    return bounds;

  /* One run cannot tell whether the common change is the machine's or the code's, so the bounds cover both.
   */
  double common = self->speeds[CAPTURE_AFTER] - self->speeds[CAPTURE_BEFORE];
  double error = factor * SENSITIVITY_DEVIATION * fabs (common);
  Bounds relative = make_bounds ((CaptureLogInterval){
      interval.log_ratio - common, hypot (interval.down, error), hypot (interval.up, error) });

  relative.low += fmin (common, 0);
  relative.high += fmax (common, 0);

  /* A few controls may all be insensitive to what slowed this event. */
  double own_allowance = self->setup->is_weighted ? 0 : allowance / (1 + n_controls * (n_controls / 2.0));
  return intersect_bounds (bounds, widen_bounds (relative, own_allowance, own_allowance));
}

static CaptureSide
get_run_side (const Context *self, guint run)
{
  return run < self->setup->sides[CAPTURE_BEFORE].n_runs ? CAPTURE_BEFORE : CAPTURE_AFTER;
}

/* Skips the runs in which the row has no value. */
static RunSummary
summarize_runs (const Context *self, const double *values)
{
  RunSummary summary = { .minima = { INFINITY, INFINITY }, .maxima = { -INFINITY, -INFINITY } };

  for (guint run = 0; run < self->setup->n_runs; run++)
    if (!isnan (self->logs[run]))
      {
        CaptureSide side = get_run_side (self, run);

        summary.means[side] += (values[run] - summary.means[side]) / ++summary.counts[side];
        summary.minima[side] = fmin (summary.minima[side], values[run]);
        summary.maxima[side] = fmax (summary.maxima[side], values[run]);
      }

  return summary;
}

/* Returns the sum of the products of two measures' deviations from their sides' means. */
static double
sum_products (const Context *self,
              const double *x,
              const RunSummary *x_runs,
              const double *y,
              const RunSummary *y_runs)
{
  double sum = 0;

  for (guint run = 0; run < self->setup->n_runs; run++)
    if (!isnan (self->logs[run]))
      sum += (x[run] - x_runs->means[get_run_side (self, run)]) *
             (y[run] - y_runs->means[get_run_side (self, run)]);

  return sum;
}

static double
subtract_sides (const double values[CAPTURE_N_SIDES])
{
  return values[CAPTURE_AFTER] - values[CAPTURE_BEFORE];
}

/* A machine often alternates between two speeds. The difference of the means then depends on how many runs
 * had each, but that of the fastest runs, or of the slowest, does not. Returns the median of the three. */
static double
estimate_shift (const RunSummary *runs)
{
  double fastest = subtract_sides (runs->minima);
  double slowest = subtract_sides (runs->maxima);

  return CLAMP (subtract_sides (runs->means), fmin (fastest, slowest), fmax (fastest, slowest));
}

/* Returns the shift that both the fastest and the slowest runs show, if it exceeds @noise; otherwise 0. */
static double
estimate_consistent_shift (const RunSummary *runs, double noise)
{
  double fastest = subtract_sides (runs->minima);
  double slowest = subtract_sides (runs->maxima);
  double shift = fastest > 0 ? fmax (fmin (fastest, slowest), 0) : fmin (fmax (fastest, slowest), 0);

  return fabs (shift) > noise ? shift : 0;
}

/* Analysis of covariance: regresses the row on the common speed of each run, which leaves its change at equal
 * speed. The slope is shrunk towards 1, so that it is defined where the speed did not vary. */
static Bounds
bound_by_covariance (const Context *self, CaptureMeasure measure, const RunSummary *runs, double bucket_error)
{
  RunSummary speeds = summarize_runs (self, self->speeds);
  guint n_runs = runs->counts[CAPTURE_BEFORE] + runs->counts[CAPTURE_AFTER];
  guint freedom = MAX (n_runs - 3, 1);
  double xx = sum_products (self, self->speeds, &speeds, self->speeds, &speeds);
  double xy = sum_products (self, self->speeds, &speeds, self->logs, runs);
  double yy = sum_products (self, self->logs, runs, self->logs, runs);
  double prior = fmax ((yy - 2 * xy + xx) / (n_runs - 2), 1e-12) / pow (SENSITIVITY_DEVIATION, 2);
  double slope = fmax ((xy + prior) / (xx + prior), 0);
  double variance = fmax (yy - 2 * slope * xy + slope * slope * xx, 1e-12) / freedom;
  double slope_variance = variance / (xx + fmin (prior, variance / pow (SENSITIVITY_DEVIATION, 2)));
  double mean_variance = variance * (1.0 / runs->counts[CAPTURE_BEFORE] + 1.0 / runs->counts[CAPTURE_AFTER]);
  double factor = self->critical->factors[MIN (freedom, CAPTURE_MAX_FREEDOM)];

  double common = subtract_sides (speeds.means);
  double own = subtract_sides (runs->means) - slope * common;
  double error = factor * sqrt (mean_variance + slope_variance * common * common) + bucket_error;
  Bounds bounds = make_bounds ((CaptureLogInterval){ own, error, error });

  /* If the sides have no speed in common, the slope is an extrapolation, so the bounds cover a slope of 1. */
  if (speeds.minima[CAPTURE_AFTER] > speeds.maxima[CAPTURE_BEFORE] ||
      speeds.minima[CAPTURE_BEFORE] > speeds.maxima[CAPTURE_AFTER])
    bounds = widen_bounds (bounds, fmax ((1 - slope) * common, 0), fmax ((slope - 1) * common, 0));

  /* The part of the common change that the runs' variation does not explain may be the code's. */
  CaptureBestSpeeds best = self->best_speeds;
  double shift = best.is_confirmed
                     ? best.shift
                     : estimate_consistent_shift (
                           &speeds, fmin (COMMON_DEVIATIONS * sqrt (xx / (n_runs - 2)), MAX_COMMON_NOISE));
  bounds.estimate += slope * shift;
  bounds.low += slope * (best.is_confirmed ? shift : fmin (shift, 0));
  bounds.high += slope * (best.is_confirmed ? shift : fmax (shift, 0));
  bounds.shown += slope * (best.is_confirmed ? shift : 0);
  bounds.is_adjusted = fabs (slope * (common - shift)) > 1e-3;

  /* If the other events became faster, this one is slower only relatively. Its own runs must show a rise. */
  bounds.shown =
      fmin (bounds.shown, fmax (subtract_sides (runs->means),
                                fmax (subtract_sides (runs->minima), subtract_sides (runs->maxima))));

  double suspected_shift =
      fmax (fmax (estimate_shift (&speeds), fmin (shift, 0)), best.shift > 0 ? best.shift : -INFINITY);
  error = fmin (factor, MAX_SUSPICION_FACTOR) *
              sqrt (mean_variance + slope_variance * pow (common - suspected_shift, 2)) +
          bucket_error;
  return set_suspicion (bounds, measure, (CaptureLogInterval){ own + slope * suspected_shift, error, error });
}

static Bounds
bound_several_runs (const Context *self, const CaptureDiffRowPrivate *row, CaptureMeasure measure)
{
  for (guint run = 0; run < self->setup->n_runs; run++)
    self->logs[run] = capture_diff_get_log (row->run_values[run][measure]);

  RunSummary runs = summarize_runs (self, self->logs);
  guint freedom = runs.counts[CAPTURE_BEFORE] + runs.counts[CAPTURE_AFTER] - 2;
  if (runs.counts[CAPTURE_BEFORE] == 0 || runs.counts[CAPTURE_AFTER] == 0 || freedom == 0)
    return make_bounds ((CaptureLogInterval){ get_raw_change (row, measure), INFINITY, INFINITY });

  double factor = self->critical->factors[MIN (freedom, CAPTURE_MAX_FREEDOM)];
  double deviation = sqrt (sum_products (self, self->logs, &runs, self->logs, &runs) / freedom *
                           (1.0 / runs.counts[CAPTURE_BEFORE] + 1.0 / runs.counts[CAPTURE_AFTER]));
  double bucket_error = self->setup->is_weighted
                            ? 0
                            : hypot (capture_series_get_bucket_error (&row->series[CAPTURE_BEFORE], measure),
                                     capture_series_get_bucket_error (&row->series[CAPTURE_AFTER], measure));
  double error = factor * deviation + bucket_error;
  double suspicion_error = fmin (factor, MAX_SUSPICION_FACTOR) * deviation + bucket_error;
  Bounds bounds = set_suspicion (
      make_bounds ((CaptureLogInterval){ get_raw_change (row, measure), error, error }), measure,
      (CaptureLogInterval){ estimate_shift (&runs), suspicion_error, suspicion_error });
  if (measure == CAPTURE_MEASURE_COUNT)
    return bounds;

  /* Unless the sides alternated, the machine may have changed between them. */
  double allowance = self->setup->is_interleaved ? 0 : capture_machine_get_allowance (self->machine, row);
  bounds = widen_bounds (bounds, allowance, allowance);
  if (capture_machine_get_speeds (self->machine, row, measure, self->speeds) == 0)
    return bounds;

  Bounds relative = bound_by_covariance (self, measure, &runs, bucket_error);
  if (relative.high - relative.low < 2 * error)
    return intersect_bounds (relative, bounds);

  relative.shown = fmin (relative.shown, bounds.estimate);
  return intersect_bounds (bounds, relative);
}

static bool
is_tail_measure (CaptureMeasure measure)
{
  return measure >= CAPTURE_MEASURE_P99 && measure <= CAPTURE_MEASURE_MAX;
}

/* A busier machine lengthens every long span, and the tail of short ones. It can also move a median from one
 * mode of a distribution to another. So a change counts only as far as the trimmed mean shares it. */
static Bounds
allow_for_load (const Context *self, const CaptureDiffRowPrivate *row, CaptureMeasure measure, Bounds bounds)
{
  if (!self->machine->is_shared || self->setup->is_weighted)
    return bounds;

  double shorter_ns = fmin (row->series[CAPTURE_BEFORE].trimmed_ns, row->series[CAPTURE_AFTER].trimmed_ns);
  double load =
      (capture_machine_get_load (self->machine, CAPTURE_AFTER) -
       capture_machine_get_load (self->machine, CAPTURE_BEFORE)) *
      fmin (shorter_ns / (measure == CAPTURE_MEASURE_MEDIAN ? MEDIAN_REACH_NS : TRIMMED_REACH_NS), 1);
  double tail = measure == CAPTURE_MEASURE_P10
                    ? 0
                    : get_raw_change (row, measure == CAPTURE_MEASURE_SELF ? CAPTURE_MEASURE_MEAN : measure) -
                          get_raw_change (row, CAPTURE_MEASURE_TRIMMED);

  /* Interleaving cancels the load. But a few interruptions dominate a mean, and may all fall on one side. */
  if (self->setup->is_interleaved)
    return measure == CAPTURE_MEASURE_MEAN || measure == CAPTURE_MEASURE_SELF
               ? widen_bounds (bounds,
                               CLAMP (tail, 0, capture_machine_get_load (self->machine, CAPTURE_AFTER)),
                               CLAMP (-tail, 0, capture_machine_get_load (self->machine, CAPTURE_BEFORE)))
               : bounds;

  return widen_bounds (bounds, fmax (load, 0) + fmax (tail, 0), fmax (-load, 0) + fmax (-tail, 0));
}

/* Returns a lower bound of the logarithm of @side's value over the other side's, or -INFINITY. @body is such
 * a bound for the trimmed mean. */
static double
bound_by_tail (const CaptureDiffRowPrivate *row,
               CaptureMeasure measure,
               const CaptureTail *tail,
               CaptureSide side,
               double body)
{
  const CaptureSeries *control = &row->series[!side];

  if (measure == CAPTURE_MEASURE_MEAN && tail->added_ns > 0)
    {
      double lowest_ns =
          fmin (exp (body) * control->trimmed_ns, row->series[side].trimmed_ns) + tail->added_ns;

      /* Without the control's own tail, this is a lower bound of the tested mean. */
      return log (lowest_ns) - capture_diff_get_log (control->figures.mean_ns);
    }

  if (!is_tail_measure (measure))
    return -INFINITY;

  return log (tail->quantiles_ns[measure - CAPTURE_MEASURE_MEDIAN]) -
         capture_diff_get_log (row->public.changes[measure].values[!side]);
}

/* With one run a side, a few very long spans have no interval, but must not pass. Returns the rise of the
 * mean that interruptions do not explain. Their number is Poisson-distributed, and the earlier run may have
 * had fewer than its share. */
static double
bound_unexplained_time (const Context *self, const CaptureDiffRowPrivate *row)
{
  const CaptureChange *mean = &row->public.changes[CAPTURE_MEASURE_MEAN];

  if (!self->machine->is_shared || self->setup->is_weighted)
    return mean->trend == CAPTURE_TREND_UNKNOWN ? get_raw_change (row, CAPTURE_MEASURE_MEAN) : -INFINITY;

  const CaptureSeries *before = &row->series[CAPTURE_BEFORE];
  double count = (double) row->series[CAPTURE_AFTER].figures.count;
  double before_load =
      fmin (exp (capture_machine_get_load (self->machine, CAPTURE_BEFORE)), CAPTURE_MAX_LOAD);
  double load =
      CLAMP (exp (capture_machine_get_load (self->machine, CAPTURE_AFTER)), before_load, CAPTURE_MAX_LOAD);

  /* The trimmed mean of long spans already includes their interruptions. */
  double run_ns = before->trimmed_ns / pow (before_load, fmin (before->trimmed_ns / MEDIAN_REACH_NS, 1));
  double interruption_ns = fmax (COMPETITOR_SLICE_NS * load, MIN_INTERRUPTION_NS);
  double noise_ns = 3 * sqrt (interruption_ns * fmax (run_ns * count * (load - 1), MIN_INTERRUPTION_NS));

  return capture_diff_get_log (mean->values[CAPTURE_AFTER] - noise_ns / count) -
         capture_diff_get_log (fmax (mean->values[CAPTURE_BEFORE], run_ns * before_load));
}

/* Any lost span may be of this row, so a count has exact limits. Durations are biased only to the extent that
 * the recorded spans are an incomplete sample. */
static Bounds
allow_for_loss (const Context *self, const CaptureDiffRowPrivate *row, CaptureMeasure measure, Bounds bounds)
{
  const CaptureSideSetup *sides = self->setup->sides;
  double errors[CAPTURE_N_SIDES];

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    errors[side] = measure == CAPTURE_MEASURE_COUNT && sides[side].is_incomplete
                       ? INFINITY
                       : log1p (measure == CAPTURE_MEASURE_COUNT
                                    ? sides[side].n_lost / (double) row->series[side].figures.count
                                    : fmax (2 * sides[side].n_lost / fmax (sides[side].n_spans, 1),
                                            sides[side].lost_ns / sides[side].length_ns));

  double down = measure == CAPTURE_MEASURE_COUNT ? errors[CAPTURE_BEFORE]
                                                 : errors[CAPTURE_BEFORE] + errors[CAPTURE_AFTER];
  double up = measure == CAPTURE_MEASURE_COUNT ? errors[CAPTURE_AFTER] : down;
  if (up > 0)
    bounds.suspected = fmax (bounds.suspected, fmin (bounds.estimate, 0)) + up;
  bounds.possible += up;
  return widen_bounds (bounds, down, up);
}

static Bounds
multiply_bounds (Bounds a, Bounds b, double raw_change)
{
  double estimate = a.is_adjusted ? a.estimate + b.estimate : raw_change;

  return (Bounds){
    estimate,
    estimate - hypot (a.estimate - a.low, b.estimate - b.low),
    estimate + hypot (a.high - a.estimate, b.high - b.estimate),
    estimate - hypot (a.estimate - a.shown, b.estimate - b.shown),
    fmax (a.suspected + fmax (b.suspected, fmin (b.estimate, 0)), b.suspected + fmin (a.estimate, 0)),
    a.possible + b.possible,
    a.is_adjusted,
  };
}

/* The shortest spans are the least disturbed, but a change in them alone does not matter. */
static Bounds
limit_by_trimmed_mean (Bounds p10, Bounds trimmed)
{
  if (trimmed.shown <= 0)
    p10.low = fmin (p10.low, trimmed.shown);
  p10.suspected = fmin (p10.suspected, trimmed.suspected);
  p10.possible = fmax (p10.possible, trimmed.possible);
  return widen_bounds (p10, fmax (p10.estimate - trimmed.estimate, 0),
                       fmax (trimmed.estimate - p10.estimate, 0));
}

static void
set_change (CaptureChange *change, Bounds bounds)
{
  capture_change_set_interval (change, (CaptureLogInterval){ bounds.estimate, bounds.estimate - bounds.low,
                                                             bounds.high - bounds.estimate });
  change->shown = change->trend == CAPTURE_TREND_UP ? expm1 (bounds.shown) : -1;
  change->suspected = expm1 (bounds.suspected);
  change->possible = expm1 (bounds.possible);
  change->is_adjusted = bounds.is_adjusted;
}

/* Keeps only the values, for a measure that a side lacks. */
static void
clear_change (CaptureChange *change)
{
  *change = (CaptureChange){
    { change->values[CAPTURE_BEFORE], change->values[CAPTURE_AFTER] }, NAN, NAN, NAN, -1, -1, INFINITY
  };
}

/* Tightens @bounds where one side gained long spans. */
static void
apply_tail_tests (const Context *self, CaptureDiffRowPrivate *row, Bounds *bounds)
{
  /* The test is one-sided and of one measure, which a normal deviate slightly below the table's t matches. */
  double z = self->critical->factors[CAPTURE_MAX_FREEDOM] - 0.6;
  CaptureTail before = capture_diff_test_tail (row, self->machine, CAPTURE_BEFORE, z);
  CaptureTail after = capture_diff_test_tail (row, self->machine, CAPTURE_AFTER, z);
  CaptureTail suspected =
      capture_diff_test_tail (row, self->machine, CAPTURE_AFTER, fmin (z, TAIL_SUSPICION_Z));
  Bounds body = bounds[CAPTURE_MEASURE_TRIMMED];
  double body_ns = fmax (row->series[CAPTURE_BEFORE].trimmed_ns, 1);
  Bounds complete =
      allow_for_loss (self, row, CAPTURE_MEASURE_MEAN, (Bounds){ .shown = log1p (after.added_ns / body_ns) });

  row->public.tail_shown = fmax (expm1 (complete.shown), 0);
  row->public.tail_suspected = suspected.added_ns / body_ns;
  for (guint i = 0; i <= CAPTURE_MEASURE_MAX; i++)
    {
      double low = bound_by_tail (row, i, &after, CAPTURE_AFTER, body.low);
      double high = -bound_by_tail (row, i, &before, CAPTURE_BEFORE, -body.high);

      bounds[i] = intersect_bounds (bounds[i], (Bounds){ .low = low, .high = high, .shown = low });
    }
}

static void
measure_row (const Context *self, CaptureDiffRowPrivate *row)
{
  CaptureChange *changes = row->public.changes;
  bool has_one_run = row->run_values == nullptr;
  Bounds bounds[CAPTURE_N_MEASURES];

  if (!capture_diff_is_on_both_sides (row))
    {
      const double *totals = changes[CAPTURE_MEASURE_TOTAL].values;

      for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
        clear_change (&changes[i]);
      if (totals[CAPTURE_BEFORE] > 0 && totals[CAPTURE_AFTER] > 0)
        changes[CAPTURE_MEASURE_TOTAL].change = totals[CAPTURE_AFTER] / totals[CAPTURE_BEFORE] - 1;
      return;
    }

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    {
      if (i == CAPTURE_MEASURE_TOTAL)
        continue;

      bounds[i] = has_one_run ? bound_one_run (self, row, i) : bound_several_runs (self, row, i);
      if (i != CAPTURE_MEASURE_COUNT && i != CAPTURE_MEASURE_CPU)
        bounds[i] = allow_for_load (self, row, i, bounds[i]);
      if (has_one_run ? changes[i].trend >= CAPTURE_TREND_UP
                      : bounds[i].suspected > log1p (NOTABLE_SUSPICION))
        row->unconfirmed_measures |= 1U << i;
    }

  bounds[CAPTURE_MEASURE_P10] =
      limit_by_trimmed_mean (bounds[CAPTURE_MEASURE_P10], bounds[CAPTURE_MEASURE_TRIMMED]);
  apply_tail_tests (self, row, bounds);
  if (has_one_run)
    {
      double unexplained = bound_unexplained_time (self, row);

      bounds[CAPTURE_MEASURE_MEAN].suspected = fmax (bounds[CAPTURE_MEASURE_MEAN].suspected, unexplained);
      if (unexplained > log1p (NOTABLE_SUSPICION) ||
          get_raw_change (row, CAPTURE_MEASURE_MEAN) > log (MAX_NOISE_FACTOR))
        row->unconfirmed_measures |= 1U << CAPTURE_MEASURE_MEAN;
    }

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    if (i != CAPTURE_MEASURE_TOTAL)
      set_change (&changes[i], bounds[i] = allow_for_loss (self, row, i, bounds[i]));
  set_change (&changes[CAPTURE_MEASURE_TOTAL],
              multiply_bounds (bounds[CAPTURE_MEASURE_MEAN], bounds[CAPTURE_MEASURE_COUNT],
                               get_raw_change (row, CAPTURE_MEASURE_TOTAL)));
  if (bounds[CAPTURE_MEASURE_COUNT].estimate != 0 &&
      bounds[CAPTURE_MEASURE_COUNT].suspected > log1p (NOTABLE_SUSPICION))
    row->unconfirmed_measures |= 1U << CAPTURE_MEASURE_COUNT;

  if (isnan (get_raw_change (row, CAPTURE_MEASURE_CPU)))
    clear_change (&changes[CAPTURE_MEASURE_CPU]);
  row->unconfirmed_measures &= self->setup->is_by_cpu_time
                                   ? 1U << CAPTURE_MEASURE_CPU | 1U << CAPTURE_MEASURE_COUNT
                                   : ~(1U << CAPTURE_MEASURE_CPU);
}

/* A weighted row's mean has stood for its total, and neither it nor the count has a meaning of its own. */
static void
keep_only_weights (CaptureDiffRowPrivate *row)
{
  if ((row->unconfirmed_measures & 1U << CAPTURE_MEASURE_MEAN) != 0)
    row->unconfirmed_measures |= 1U << CAPTURE_MEASURE_TOTAL;

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    if (!capture_measure_is_weight (i))
      {
        row->public.changes[i] = (CaptureChange){ { NAN, NAN }, NAN, NAN, NAN, -1, -1, INFINITY };
        row->unconfirmed_measures &= ~(1U << i);
      }
}

double
capture_diff_measure (GPtrArray *events, GPtrArray *nodes, const CaptureDiffSetup *setup)
{
  GPtrArray *lists[] = { events, nodes };
  CaptureCriticalValues criticals[] = { capture_critical_values_compute (events->len),
                                        capture_critical_values_compute (nodes->len) };
  g_autofree double *logs = g_new (double, setup->n_runs);
  g_autofree double *speeds = g_new (double, setup->n_runs);
  g_auto (CaptureMachine) machine = { nullptr };

  for (guint i = 0; i < G_N_ELEMENTS (lists) && setup->n_runs == CAPTURE_N_SIDES; i++)
    for (guint j = 0; j < lists[i]->len; j++)
      capture_diff_estimate_sampling_errors (lists[i]->pdata[j], setup, &criticals[i]);

  capture_machine_init (&machine, setup, events, &criticals[0]);
  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    for (guint j = 0; j < lists[i]->len; j++)
      {
        CaptureDiffRowPrivate *row = lists[i]->pdata[j];

        measure_row (&(Context){ setup, &machine, &criticals[i], logs, speeds,
                                 capture_machine_compare_best_speeds (&machine, row) },
                     row);
      }

  for (guint i = 0; i < G_N_ELEMENTS (lists) && setup->is_weighted; i++)
    for (guint j = 0; j < lists[i]->len; j++)
      keep_only_weights (lists[i]->pdata[j]);

  return machine.common_change;
}
