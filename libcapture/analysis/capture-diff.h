/* Compares two runs, or two sets of runs, and determines which differences are statistically significant.
 * docs/analysis.md gives the method.
 *
 * Events are matched by kind, group and name. Call-tree nodes are merged over threads and matched by path.
 * The cost is a bounded number of range queries, whatever the number of spans. Thread-safe. */
#pragma once

#include "query/capture-histogram.h"

/* The probability that the intervals of all events hold simultaneously; likewise for the nodes. */
#define CAPTURE_DIFF_CONFIDENCE 0.95

typedef enum
{
  CAPTURE_BEFORE,
  CAPTURE_AFTER,
  CAPTURE_N_SIDES,
} CaptureSide;

typedef struct
{
  CaptureTrace *trace;
  int64_t from_ns; /* as for capture_trace_query_stats() */
  int64_t to_ns;
  bool is_outside;     /* use the complement of that range */
  bool is_by_cpu_time; /* base the verdicts on CPU time instead of durations; the same in all inputs */
} CaptureDiffInput;

typedef enum
{
  CAPTURE_MEASURE_MEAN,
  CAPTURE_MEASURE_MEDIAN,
  CAPTURE_MEASURE_P99,
  CAPTURE_MEASURE_P999,
  CAPTURE_MEASURE_MAX,
  CAPTURE_MEASURE_SELF, /* self time per span */
  CAPTURE_MEASURE_COUNT,
  CAPTURE_MEASURE_TOTAL,
  CAPTURE_MEASURE_TRIMMED, /* the mean of the shortest 80 % of the spans. Tables have no column for it */
  CAPTURE_MEASURE_P10,     /* nor for this, which has an interval only with several runs a side */
  CAPTURE_MEASURE_CPU,     /* running time per span; NAN unless most of the event's time was observed */
  CAPTURE_N_MEASURES,
} CaptureMeasure;

typedef enum
{
  CAPTURE_TREND_UNKNOWN, /* too few spans for a result */
  CAPTURE_TREND_NOISE,
  CAPTURE_TREND_UP,
  CAPTURE_TREND_DOWN,
} CaptureTrend;

typedef struct
{
  double values[CAPTURE_N_SIDES]; /* in nanoseconds, except for a count; NAN if there is no span */
  double change;                  /* 0.1 for +10 %; NAN unless both sides have spans */
  double low;                     /* its confidence interval; -1 and INFINITY if unbounded */
  double high;

  /* For a regression check: the rise that is established, the one that the data indicate but may not
   * establish, and the largest that they admit. The first two are -1 if there is none. */
  double shown;
  double suspected;
  double possible;

  CaptureTrend trend;
  bool is_adjusted; /* the change is for equal machine speed, and so is not the ratio of the values */
} CaptureChange;

typedef enum
{
  CAPTURE_VERDICT_TOO_FEW,
  CAPTURE_VERDICT_NOISE,
  CAPTURE_VERDICT_INCONCLUSIVE, /* it differs, but the machine, a few outliers or lost spans may be the cause
                                 */
  CAPTURE_VERDICT_SLOWER,
  CAPTURE_VERDICT_FASTER,
  CAPTURE_VERDICT_MORE_OFTEN,
  CAPTURE_VERDICT_LESS_OFTEN,
  CAPTURE_VERDICT_ADDED,
  CAPTURE_VERDICT_GONE,
} CaptureVerdict;

/* An event, or a node of the tree. */
typedef struct _CaptureDiffRow CaptureDiffRow;
struct _CaptureDiffRow
{
  const CaptureEvent *event;                   /* of either trace; nullptr at the root */
  const CaptureEvent *events[CAPTURE_N_SIDES]; /* nullptr on a side where it never ran */
  const CaptureDiffRow *parent;                /* nullptr for an event, and at the root */
  GPtrArray *children;                         /* by rank; nullptr if there are none */
  guint depth;                                 /* 1 for a child of the root */

  CaptureChange changes[CAPTURE_N_MEASURES];
  CaptureVerdict verdict;
  CaptureMeasure measure; /* on which the verdict is based */
  bool is_cause;          /* the change is its own, and not a descendant's */
  double impact_ns;       /* the time that the change adds to the later run, or saves if negative */

  /* The time that new long spans add, as a fraction of the earlier trimmed mean. As in CaptureChange. */
  double tail_shown;
  double tail_suspected;

  CaptureTrace *weighted_trace; /* the trace whose unit the values have; nullptr if all have a timeline */
};

typedef struct
{
  GPtrArray *runs[CAPTURE_N_SIDES]; /* CaptureStats of the range, or of the whole trace if it is_outside */
  GPtrArray *events;                /* CaptureDiffRow, by rank: causes first, and noise last */
  GPtrArray *nodes;                 /* likewise, without the root */
  const CaptureDiffRow *root;
  double common_change; /* the median change of the events that are mostly self time; NAN if too few */

  /* A range and its complement have arbitrary lengths, so the complement's counts and totals are scaled to
   * the length of the range. */
  bool is_for_equal_time;
  bool has_loss;    /* spans were lost in a compared range */
  bool is_weighted; /* a trace has no timeline, so only the measures that are weights have values */
  bool has_states;  /* every trace has thread states, without which CAPTURE_MEASURE_CPU has no change */
} CaptureDiff;

/* Each side has at least one run. With several, a duration is the geometric mean of the runs, and a count or
 * total their mean. Fails if cancelled, or with G_IO_ERROR_INVALID_ARGUMENT if the traces measure different
 * quantities, or if one has no thread states although it is_by_cpu_time. The result is immutable, and holds a
 * reference to the traces. */
CaptureDiff *capture_diff_new (const CaptureDiffInput *before,
                               guint n_before,
                               const CaptureDiffInput *after,
                               guint n_after,
                               GCancellable *cancellable,
                               GError **error);
CaptureDiff *capture_diff_ref (CaptureDiff *self);
void capture_diff_unref (CaptureDiff *self);

/* Returns the node under @parent for @event, which may be of either trace; with a null @parent, the event's
 * own row. Returns null if there is none. */
const CaptureDiffRow *
capture_diff_find (const CaptureDiff *self, const CaptureDiffRow *parent, const CaptureEvent *event);

/* As capture_node_list_buckets(). */
GArray *capture_diff_row_list_buckets (const CaptureDiffRow *self, CaptureSide side);

/* Whether it has a meaning for a trace with no timeline, where "self" is the whole self weight. */
static inline bool
capture_measure_is_weight (CaptureMeasure measure)
{
  return measure == CAPTURE_MEASURE_SELF || measure == CAPTURE_MEASURE_TOTAL;
}

/* Returns whichever of p99, p99.9 and the maximum rose most. */
CaptureMeasure capture_diff_row_find_tail_measure (const CaptureDiffRow *self);

static inline bool
capture_diff_row_has_changed (const CaptureDiffRow *self)
{
  return self->verdict > CAPTURE_VERDICT_INCONCLUSIVE;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureDiff, capture_diff_unref)
