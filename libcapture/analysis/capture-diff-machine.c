/* Estimates what the machine contributed to each run. A busy sibling hardware thread, a lower clock frequency
 * or a competing process slows many events at once, so the other events are the control for each one. */
#include "capture-diff-private.h"

#include "base/capture-math.h"

/* An event with fewer spans in a run is too noisy to be a control. */
#define MIN_REFERENCE_SPANS 8

/* With more references than this, one event's own share in their common speed is negligible. */
#define MAX_EXCLUDING_REFERENCES 32

/* The run-to-run deviation is estimated from at least this many events. It is capped, because a real change
 * to most events is indistinguishable from it. */
#define MIN_EVENTS_FOR_RUN_DEVIATION 6
#define MAX_RUN_DEVIATION 0.025

/* Half of a normal distribution lies within this many standard deviations. */
#define QUARTILE 0.6745

/* An event that the machine can slow for a whole run also varies within a run. */
#define ALLOWANCE_PER_SPREAD 12

/* The largest slowdown of a span that runs uninterrupted, and the further one of a span that is longer than a
 * time slice. A busy sibling hardware thread alone was measured at up to 2. */
#define MAX_SLOWDOWN 2.5
#define MAX_TIME_SHARING 4
#define TIME_SLICE_NS 1e6

/* Fewer spans than this can lack an outlier by chance. */
#define MIN_SPANS_FOR_OUTLIER 30

/* The speeds of undisturbed runs differ by less than this. So many runs rarely agree that well otherwise. */
#define BEST_SPEED_TOLERANCE 0.06
#define MIN_RUNS_AT_BEST_SPEED 3

static int
compare_doubles (const void *a, const void *b)
{
  return CAPTURE_COMPARE (*(const double *) a, *(const double *) b);
}

static double
compute_median (GArray *values)
{
  g_array_sort (values, compare_doubles);
  return g_array_index (values, double, (values->len - 1) / 2);
}

/* The mean of the central half. Sorts @values. */
static double
compute_interquartile_mean (double *values, guint n_values)
{
  guint n_dropped = (n_values + 1) / 4;
  double sum = 0;

  qsort (values, n_values, sizeof *values, compare_doubles);
  for (guint i = n_dropped; i < n_values - n_dropped; i++)
    sum += values[i];

  return sum / (n_values - 2 * n_dropped);
}

/* One change deep in the tree would count again for each of its callers. */
static bool
is_mostly_self_time (const CaptureDiffRowPrivate *row)
{
  const CaptureFigures *figures = &row->series[CAPTURE_BEFORE].figures;

  return capture_diff_is_on_both_sides (row) &&
         (!row->has_children || figures->self_ns >= figures->total_ns / 2);
}

static bool
can_be_reference (const CaptureDiffRowPrivate *row, const CaptureDiffSetup *setup)
{
  for (guint run = 0; run < setup->n_runs; run++)
    if (!(capture_diff_get_run_value (row, run, CAPTURE_MEASURE_MEAN) > 0) ||
        (!setup->is_weighted &&
         capture_diff_get_run_value (row, run, CAPTURE_MEASURE_COUNT) < MIN_REFERENCE_SPANS))
      return false;

  return is_mostly_self_time (row);
}

/* An event that waits for a deadline has a small allowance, and would mask the machine's effect on the rest.
 */
static void
select_references (CaptureMachine *self, GPtrArray *events)
{
  double max_allowance = 0;

  for (guint i = 0; i < events->len; i++)
    max_allowance = fmax (
        max_allowance, can_be_reference (events->pdata[i], self->setup)
                           ? fmin (capture_machine_get_allowance (self, events->pdata[i]), log (MAX_SLOWDOWN))
                           : 0);

  self->references = g_ptr_array_new ();
  for (guint i = 0; i < events->len; i++)
    if (can_be_reference (events->pdata[i], self->setup) &&
        capture_machine_get_allowance (self, events->pdata[i]) >= max_allowance / 3)
      g_ptr_array_add (self->references, events->pdata[i]);
}

/* Returns the number of references other than @excluded. */
static guint
compute_speeds (const CaptureMachine *self,
                const CaptureDiffRowPrivate *excluded,
                CaptureMeasure measure,
                double *speeds)
{
  guint n_runs = self->setup->n_runs;
  guint stride = self->references->len;
  g_autofree double *logs = g_new (double, (gsize) stride *n_runs);
  guint n_used = 0;

  for (guint i = 0; i < self->references->len; i++)
    {
      const CaptureDiffRowPrivate *row = self->references->pdata[i];
      double sum = 0;

      if (row == excluded || isnan (row->public.changes[measure].values[CAPTURE_BEFORE]))
        continue;

      for (guint run = 0; run < n_runs; run++)
        sum += logs[run * stride + n_used] =
            capture_diff_get_log (capture_diff_get_run_value (row, run, measure));
      if (isnan (sum))
        continue;

      for (guint run = 0; run < n_runs; run++)
        logs[run * stride + n_used] -= sum / n_runs;
      n_used++;
    }

  for (guint run = 0; n_used > 0 && run < n_runs; run++)
    speeds[run] = compute_interquartile_mean (&logs[run * stride], n_used);

  return n_used;
}

guint
capture_machine_get_speeds (const CaptureMachine *self,
                            const CaptureDiffRowPrivate *row,
                            CaptureMeasure measure,
                            double *speeds)
{
  if (self->speeds == nullptr)
    return compute_speeds (self, row->event_row != nullptr ? row->event_row : row, measure, speeds);

  memcpy (speeds, &self->speeds[measure * self->setup->n_runs], self->setup->n_runs * sizeof *speeds);
  return self->references->len;
}

CaptureBestSpeeds
capture_machine_compare_best_speeds (const CaptureMachine *self, const CaptureDiffRowPrivate *row)
{
  guint n_before = self->setup->sides[CAPTURE_BEFORE].n_runs;
  guint n_after = self->setup->sides[CAPTURE_AFTER].n_runs;
  g_autofree double *before = g_new (double, n_before + n_after);
  double *after = before + n_before;

  /* A run that was undisturbed for only a part of its length still shows that in its shortest spans. */
  if (capture_machine_get_speeds (self, row, CAPTURE_MEASURE_P10, before) == 0)
    return (CaptureBestSpeeds){};

  qsort (before, n_before, sizeof *before, compare_doubles);
  qsort (after, n_after, sizeof *after, compare_doubles);

  double shift = after[0] - before[0];
  const double *slower = shift > 0 ? after : before;
  double midrange = (fmin (before[0], after[0]) + fmax (before[n_before - 1], after[n_after - 1])) / 2;

  /* Disturbed runs can agree with one another too, but they are among the slowest. */
  return (CaptureBestSpeeds){ shift,
                              self->setup->is_interleaved && fabs (shift) > BEST_SPEED_TOLERANCE &&
                                  slower[MIN_RUNS_AT_BEST_SPEED - 1] - slower[0] <= BEST_SPEED_TOLERANCE &&
                                  slower[0] < midrange };
}

double
capture_machine_get_allowance (const CaptureMachine *self, const CaptureDiffRowPrivate *row)
{
  const CaptureSeries *series = row->series;
  const CaptureSideSetup *sides = self->setup->sides;
  double shorter_ns = fmin (series[CAPTURE_BEFORE].trimmed_ns, series[CAPTURE_AFTER].trimmed_ns);

  if (!self->is_shared)
    return 0;
  if (self->setup->is_weighted)
    return log (MAX_SLOWDOWN);

  /* Each further run that agrees with its side is evidence that the machine was steady. */
  return fmin (ALLOWANCE_PER_SPREAD * fmax (series[CAPTURE_BEFORE].spread, series[CAPTURE_AFTER].spread) /
                   MIN (sides[CAPTURE_BEFORE].n_runs, sides[CAPTURE_AFTER].n_runs),
               log (MAX_SLOWDOWN) + fmin (shorter_ns / TIME_SLICE_NS, 1) * log (MAX_TIME_SHARING));
}

double
capture_machine_get_load (const CaptureMachine *self, CaptureSide side)
{
  const CaptureInterruptions *interruptions = &self->interruptions[side];

  return interruptions->body_ns > 0 ? log (fmax (interruptions->total_ns / interruptions->body_ns, 1)) : 0;
}

/* Memory layout shifts each event slightly for a whole run, which the subranges cannot reveal. It shows as
 * events that differ from one another by more than their own errors explain. Returns the deviation that
 * accounts for that. */
static double
estimate_run_deviation (GPtrArray *events, CaptureMeasure measure, const CaptureCriticalValues *critical)
{
  g_autoptr (GArray) intervals = g_array_new (false, false, sizeof (CaptureLogInterval));
  g_autoptr (GArray) values = g_array_new (false, false, sizeof (double));

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureDiffRowPrivate *row = events->pdata[i];
      CaptureLogInterval interval = capture_change_get_interval (&row->public.changes[measure]);

      if (isfinite (interval.down + interval.up) && is_mostly_self_time (row))
        {
          g_array_append_val (intervals, interval);
          g_array_append_val (values, interval.log_ratio);
        }
    }

  if (intervals->len < MIN_EVENTS_FOR_RUN_DEVIATION)
    return 0;

  double centre = compute_median (values);
  for (guint i = 0; i < intervals->len; i++)
    {
      CaptureLogInterval interval = g_array_index (intervals, CaptureLogInterval, i);
      double error = (interval.down + interval.up) / 2 / critical->factors[CAPTURE_MAX_FREEDOM];

      g_array_index (values, double, i) = pow ((interval.log_ratio - centre) / QUARTILE, 2) - error * error;
    }

  return fmin (sqrt (fmax (compute_median (values), 0)), MAX_RUN_DEVIATION);
}

/* A shift of a whole run affects every metric, though only the most precise may reveal it. */
static void
estimate_run_deviations (CaptureMachine *self, GPtrArray *events, const CaptureCriticalValues *critical)
{
  double *deviations = self->run_deviations;

  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    deviations[i] = estimate_run_deviation (events, i, critical);
  for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
    deviations[i] =
        fmax (deviations[i], fmax (deviations[CAPTURE_MEASURE_MEAN], deviations[CAPTURE_MEASURE_MEDIAN]));
}

static double
estimate_common_change (const CaptureMachine *self)
{
  g_autoptr (GArray) ratios = g_array_new (false, false, sizeof (double));

  for (guint i = 0; i < self->references->len; i++)
    {
      const CaptureDiffRow *row = self->references->pdata[i];
      const double *values =
          row->changes[self->setup->is_weighted ? CAPTURE_MEASURE_MEAN : CAPTURE_MEASURE_MEDIAN].values;
      double ratio = fmax (values[CAPTURE_AFTER], 1) / fmax (values[CAPTURE_BEFORE], 1);

      g_array_append_val (ratios, ratio);
    }

  return ratios->len >= MIN_EVENTS_FOR_RUN_DEVIATION ? compute_median (ratios) - 1 : NAN;
}

/* Real hardware interrupts some spans. A simulated clock does not, and is equally fast in every run. */
static bool
is_machine_shared (GPtrArray *events, const CaptureDiffSetup *setup)
{
  bool has_evidence = false;

  for (guint i = 0; i < events->len && !setup->is_weighted; i++)
    for (guint side = 0; side < CAPTURE_N_SIDES; side++)
      {
        const CaptureSeries *series = &((const CaptureDiffRowPrivate *) events->pdata[i])->series[side];

        if (series->has_outlier)
          return true;
        has_evidence |= series->figures.count >= MIN_SPANS_FOR_OUTLIER && series->cap_ns < TIME_SLICE_NS;
      }

  return !has_evidence;
}

void
capture_machine_init (CaptureMachine *self,
                      const CaptureDiffSetup *setup,
                      GPtrArray *events,
                      const CaptureCriticalValues *critical)
{
  *self = (CaptureMachine){ setup, .is_shared = !setup->is_one_trace && is_machine_shared (events, setup) };
  select_references (self, events);
  self->common_change = estimate_common_change (self);
  if (setup->n_runs == CAPTURE_N_SIDES)
    estimate_run_deviations (self, events, critical);

  if (self->references->len > MAX_EXCLUDING_REFERENCES)
    {
      self->speeds = g_new0 (double, (gsize) CAPTURE_N_MEASURES * setup->n_runs);
      for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
        compute_speeds (self, nullptr, i, &self->speeds[i * setup->n_runs]);
    }

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureDiffRowPrivate *row = events->pdata[i];

      for (guint side = 0; side < CAPTURE_N_SIDES && capture_diff_reveals_interruptions (row); side++)
        capture_interruptions_add (&self->interruptions[side], &row->series[side], 1);
    }
}

void
capture_machine_clear (CaptureMachine *self)
{
  g_clear_pointer (&self->references, g_ptr_array_unref);
  g_clear_pointer (&self->speeds, g_free);
}
