/* The stages of a comparison. docs/analysis.md gives the reasons for each.
 *
 *   capture-diff.c             collects the metrics of each run
 *   capture-diff-confidence.c  estimates their sampling error within a run
 *   capture-diff-machine.c     estimates, from all events, what the machine contributed to each run
 *   capture-diff-tail.c        tests whether an event gained long spans
 *   capture-diff-bounds.c      combines those into the interval of each change
 *   capture-diff-rank.c        assigns verdicts, and sorts */
#pragma once

#include "capture-diff.h"
#include "index/capture-durations.h"

#include <math.h>

/* Each run is split into this many equal subranges, and those again where an event is concentrated. */
#define CAPTURE_N_SUBRANGES 16

/* The measures from the median to p99.9. */
#define CAPTURE_N_QUANTILES 3
#define CAPTURE_QUANTILE_SHARE(quantile) ((quantile) == 0 ? 0.5 : (quantile) == 1 ? 0.99 : 0.999)

/* The share of the spans, the shortest, that the trimmed mean includes. */
#define CAPTURE_BODY_SHARE 0.8

/* A machine is assumed to lengthen a thread's run time by at most this factor. */
#define CAPTURE_MAX_LOAD 16

#define CAPTURE_MAX_FREEDOM 30
#define CAPTURE_N_OCTAVES 63

/* A row's metrics in one subrange. */
typedef struct
{
  int64_t from_ns;
  guint subrange; /* the index of the equal subrange that contains it */
  double count;
  double total_ns;
  double self_ns;
  double cpu_ns;
  double capped_ns; /* the total, with each span limited to the series' cap_ns */
  double n_below[CAPTURE_N_QUANTILES];
} CaptureSample;

/* A row in one run, or in all runs of a side. */
typedef struct
{
  CaptureDurations durations;
  CaptureFigures figures;
  guint thresholds[CAPTURE_N_QUANTILES]; /* the first bucket that does not count as below */
  GArray *samples;                       /* CaptureSample, by time; nullptr if there are none */

  double trimmed_ns;
  double cap_ns;          /* the longest span that the trimmed mean includes */
  double capped_variance; /* of the durations, each limited to cap_ns */
  double trimmed_error;   /* the relative error of trimmed_ns that the histogram's resolution causes */
  double spread;          /* log (p90 / p10), rounded down to the histogram's resolution */
  bool has_outlier;
} CaptureSeries;

typedef double CaptureMeasureValues[CAPTURE_N_MEASURES];

typedef struct _CaptureDiffRowPrivate CaptureDiffRowPrivate;
struct _CaptureDiffRowPrivate
{
  CaptureDiffRow public;
  CaptureSeries series[CAPTURE_N_SIDES];
  CaptureMeasureValues *run_values; /* of each run, those before first; nullptr with one run a side */
  guint number;
  CaptureDiffRowPrivate *parent;
  CaptureDiffRowPrivate *event_row; /* a node's event's row */
  bool has_children;                /* for an event, whether any of its nodes has */
  guint unconfirmed_measures; /* a mask of 1 << CaptureMeasure: those that may have changed, but are not shown
                                 to */

  /* For ranking. The first two are masks of 1 << CaptureTrend. */
  guint descendant_trends;
  guint parent_trends; /* how its count changes its parent's duration */
  guint tier;
  double weight;
};

/* The properties of one side's runs. The sums are over the runs. */
typedef struct
{
  guint n_runs;
  double length_ns;
  double n_spans;
  double n_lost;
  double lost_ns;
  bool is_incomplete; /* an unknown number of spans is missing */
  double scale; /* the factor that normalises its counts and totals to the other side's length or unit */
} CaptureSideSetup;

typedef struct
{
  CaptureSideSetup sides[CAPTURE_N_SIDES];
  guint n_runs;
  bool is_one_trace;   /* both sides are ranges of one run */
  bool is_interleaved; /* the sides' runs alternated, so drift affected both alike */
  bool is_weighted;    /* a trace has no timeline. The mean then stands for the total until the end */
  double sample_ns;    /* the length of one sample, if the weights are counts; otherwise 0 */
  bool is_by_cpu_time;
  bool is_for_equal_time;
  CaptureSide range_side; /* for equal time: the side that is not the complement */
} CaptureDiffSetup;

/* The logarithm of a change, and the distances to the limits of its interval. */
typedef struct
{
  double log_ratio;
  double down;
  double up;
} CaptureLogInterval;

/* The critical values of t for a whole family of rows, by degrees of freedom. */
typedef struct
{
  double factors[CAPTURE_MAX_FREEDOM + 1];
} CaptureCriticalValues;

/* The long spans of short events, which measure how often the machine interrupted a side. Element i counts
 * the spans that exceed their event's median by 2^i ns, and sums the run time of the events that can reveal
 * that. */
typedef struct
{
  double counts[CAPTURE_N_OCTAVES];
  double exposures_ns[CAPTURE_N_OCTAVES];
  double total_ns;
  double body_ns; /* what the total would be if every span had its event's trimmed mean */
} CaptureInterruptions;

typedef struct
{
  const CaptureDiffSetup *setup;
  GPtrArray *references; /* the rows of the events that measure the machine's speed */
  double *speeds;        /* their common logarithm, by measure and run; nullptr while they are few */
  bool is_shared;        /* whether the runs show any sign of a machine whose speed varies */
  CaptureInterruptions interruptions[CAPTURE_N_SIDES];
  CaptureMeasureValues
      run_deviations;   /* of one event's change, apart from the common one; for one run a side */
  double common_change; /* as in CaptureDiff */
} CaptureMachine;

/* Lower bounds for the side that was tested. They are 0 if it did not gain long spans. */
typedef struct
{
  double added_ns;                              /* the time that they add to the mean */
  double quantiles_ns[CAPTURE_N_QUANTILES + 1]; /* the last is the maximum */
} CaptureTail;

static inline bool
capture_diff_is_on_both_sides (const CaptureDiffRowPrivate *row)
{
  return row->series[CAPTURE_BEFORE].figures.count > 0 && row->series[CAPTURE_AFTER].figures.count > 0;
}

/* Clamps to 1 ns, so that every ratio has a logarithm. NAN stays NAN. */
static inline double
capture_diff_get_log (double ns)
{
  return log (ns < 1 ? 1 : ns);
}

static inline double
capture_diff_get_run_value (const CaptureDiffRowPrivate *row, guint run, CaptureMeasure measure)
{
  return row->run_values != nullptr ? row->run_values[run][measure]
                                    : row->public.changes[measure].values[run];
}

/* capture-diff-confidence.c */

/* Returns the fraction of the observed time in which the thread was running, or NAN if less than half of the
 * time was observed. */
double capture_figures_get_running_share (const CaptureFigures *self);

CaptureCriticalValues capture_critical_values_compute (guint n_rows);
GArray *capture_series_list_buckets (const CaptureSeries *self);

/* Completes a series whose durations and times have been collected. */
void capture_series_summarize (CaptureSeries *self);

/* @scale multiplies the counts and totals. */
void capture_series_get_values (const CaptureSeries *self,
                                const CaptureDiffSetup *setup,
                                double scale,
                                CaptureMeasureValues values);
void
capture_sample_add_durations (CaptureSample *self, const CaptureSeries *series, const CaptureDurations *part);

/* Returns the relative error of a measure that the histogram's resolution causes. */
double capture_series_get_bucket_error (const CaptureSeries *self, CaptureMeasure measure);

/* For one run a side: sets the interval of each change but the total to its sampling error alone. */
void capture_diff_estimate_sampling_errors (CaptureDiffRowPrivate *row,
                                            const CaptureDiffSetup *setup,
                                            const CaptureCriticalValues *critical);
void capture_change_set_interval (CaptureChange *self, CaptureLogInterval interval);
CaptureLogInterval capture_change_get_interval (const CaptureChange *self);

/* capture-diff-machine.c. With one run a side, @events must have their sampling errors. */
void capture_machine_init (CaptureMachine *self,
                           const CaptureDiffSetup *setup,
                           GPtrArray *events,
                           const CaptureCriticalValues *critical);
void capture_machine_clear (CaptureMachine *self);

/* Sets @speeds, one for each run, to the logarithm of what the events other than @row's have in common.
 * Returns how many there are; if none, @speeds is unchanged. */
guint capture_machine_get_speeds (const CaptureMachine *self,
                                  const CaptureDiffRowPrivate *row,
                                  CaptureMeasure measure,
                                  double *speeds);

/* A machine only ever slows a run, so the fastest runs of each side show the speed of its code. */
typedef struct
{
  double shift;      /* the logarithm of the change between each side's fastest run */
  bool is_confirmed; /* the slower side reached its best speed repeatedly, and was undisturbed then */
} CaptureBestSpeeds;

/* Compares the sides by the events other than @row's. The shift is 0 if there are none. */
CaptureBestSpeeds capture_machine_compare_best_speeds (const CaptureMachine *self,
                                                       const CaptureDiffRowPrivate *row);

/* Returns the logarithm of the factor by which the machine alone could change @row's spans for a whole side.
 */
double capture_machine_get_allowance (const CaptureMachine *self, const CaptureDiffRowPrivate *row);

/* Returns the logarithm of a side's elapsed time over its run time. */
double capture_machine_get_load (const CaptureMachine *self, CaptureSide side);

/* capture-diff-tail.c. Whether an event's row belongs in CaptureInterruptions. */
bool capture_diff_reveals_interruptions (const CaptureDiffRowPrivate *row);

/* @sign is 1 to add the series, and -1 to remove it. */
void capture_interruptions_add (CaptureInterruptions *self, const CaptureSeries *series, double sign);

/* Tests whether @side has more long spans than the other, at @z standard deviations. */
CaptureTail capture_diff_test_tail (const CaptureDiffRowPrivate *row,
                                    const CaptureMachine *machine,
                                    CaptureSide side,
                                    double z);

/* capture-diff-bounds.c. @events and @nodes hold CaptureDiffRowPrivate. Sets their changes, and returns the
 * common change. */
double capture_diff_measure (GPtrArray *events, GPtrArray *nodes, const CaptureDiffSetup *setup);

/* capture-diff-rank.c. Sets the verdicts and sorts both. @nodes must come with parents before their children.
 */
void capture_diff_rank (GPtrArray *events, GPtrArray *nodes, const CaptureDiffSetup *setup);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureMachine, capture_machine_clear)
