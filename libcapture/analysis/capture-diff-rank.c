/* Assigns each row its verdict, and sorts the causes of a change before the rows that only contain them. */
#include "capture-diff-private.h"
#include "format/capture-event-class.h"

/* An event that is absent from a range is gone only if this many spans were expected there. */
#define MIN_EXPECTED_SPANS 3

/* Long spans that add less than this share to an event's time do not make it slower. */
#define MIN_TAIL_SHARE 0.02

enum
{
  TIER_FILLING, /* it occupies much more of a range than of the rest */
  TIER_CAUSE,
  TIER_CONTAINER,
  TIER_INCONCLUSIVE,
  TIER_COUNT, /* only its count changed, as it would in a longer or shorter run */
  TIER_NOISE,
  TIER_TOO_FEW,
};

static bool
is_significant (const CaptureChange *change)
{
  return change->trend == CAPTURE_TREND_UP || change->trend == CAPTURE_TREND_DOWN;
}

/* Returns the time that a change adds to the later run. */
static double
get_impact (const CaptureDiffRow *row, CaptureMeasure measure)
{
  const CaptureChange *change = &row->changes[measure];
  double difference = change->is_adjusted ? change->change * change->values[CAPTURE_BEFORE]
                                          : change->values[CAPTURE_AFTER] - change->values[CAPTURE_BEFORE];

  if (measure == CAPTURE_MEASURE_COUNT)
    return difference * row->changes[CAPTURE_MEASURE_MEAN].values[CAPTURE_BEFORE];
  if (measure == CAPTURE_MEASURE_TOTAL || row->weighted_trace != nullptr)
    return difference;

  double count = row->changes[CAPTURE_MEASURE_COUNT].values[CAPTURE_AFTER];
  if (measure >= CAPTURE_MEASURE_P99 && measure <= CAPTURE_MEASURE_MAX)
    count = measure == CAPTURE_MEASURE_MAX
                ? 1
                : count * (1 - CAPTURE_QUANTILE_SHARE (measure - CAPTURE_MEASURE_MEDIAN));

  return difference * count;
}

/* Returns a side's self time, for one run of normalised length. */
static double
get_self_ns (const CaptureDiffRowPrivate *row, const CaptureDiffSetup *setup, CaptureSide side)
{
  return (double) row->series[side].figures.self_ns * setup->sides[side].scale / setup->sides[side].n_runs;
}

static double
get_self_difference (const CaptureDiffRowPrivate *row, const CaptureDiffSetup *setup)
{
  return get_self_ns (row, setup, CAPTURE_AFTER) - get_self_ns (row, setup, CAPTURE_BEFORE);
}

/* Returns the CaptureTrend bit of its effect on the time taken, or 0. */
static guint
get_direction (const CaptureDiffRowPrivate *row)
{
  if (!capture_diff_row_has_changed (&row->public))
    return 0;

  return 1U << (row->public.impact_ns >= 0 ? CAPTURE_TREND_UP : CAPTURE_TREND_DOWN);
}

static bool
has_duration_change (const CaptureDiffRowPrivate *row)
{
  return row->public.verdict == CAPTURE_VERDICT_SLOWER || row->public.verdict == CAPTURE_VERDICT_FASTER;
}

static bool
has_count_change (const CaptureDiffRowPrivate *row)
{
  return row->public.verdict == CAPTURE_VERDICT_MORE_OFTEN ||
         row->public.verdict == CAPTURE_VERDICT_LESS_OFTEN;
}

CaptureMeasure
capture_diff_row_find_tail_measure (const CaptureDiffRow *self)
{
  CaptureMeasure largest = CAPTURE_MEASURE_P99;

  for (CaptureMeasure measure = CAPTURE_MEASURE_P999; measure <= CAPTURE_MEASURE_MAX; measure++)
    largest = self->changes[measure].change > self->changes[largest].change ? measure : largest;

  return largest;
}

static void
set_verdict (CaptureDiffRow *row, CaptureVerdict verdict, CaptureMeasure measure)
{
  double impact_ns = get_impact (row, measure);

  row->verdict = verdict;
  row->measure = measure;
  row->impact_ns = isnan (impact_ns) ? 0 : impact_ns;
}

static void
assign_one_sided_verdict (CaptureDiffRowPrivate *self, const CaptureDiffSetup *setup)
{
  CaptureDiffRow *row = &self->public;
  CaptureSide absent = row->events[CAPTURE_BEFORE] == nullptr ? CAPTURE_BEFORE : CAPTURE_AFTER;

  row->verdict = absent == CAPTURE_BEFORE ? CAPTURE_VERDICT_ADDED : CAPTURE_VERDICT_GONE;
  row->measure = CAPTURE_MEASURE_TOTAL;
  row->impact_ns = get_self_difference (self, setup);
  if (setup->is_for_equal_time && absent == setup->range_side &&
      row->changes[CAPTURE_MEASURE_COUNT].values[!absent] < MIN_EXPECTED_SPANS)
    row->verdict = CAPTURE_VERDICT_TOO_FEW;
}

static void
assign_verdict (CaptureDiffRowPrivate *self, const CaptureDiffSetup *setup)
{
  /* A few outliers can mask a change in the mean that the median still shows. */
  static const CaptureMeasure duration_measures[] = {
    CAPTURE_MEASURE_MEAN, CAPTURE_MEASURE_MEDIAN, CAPTURE_MEASURE_TRIMMED, CAPTURE_MEASURE_P10,
    CAPTURE_MEASURE_SELF, CAPTURE_MEASURE_P99,    CAPTURE_MEASURE_P999,    CAPTURE_MEASURE_MAX,
  };
  CaptureDiffRow *row = &self->public;
  CaptureMeasure main_measure = setup->is_by_cpu_time ? CAPTURE_MEASURE_CPU
                                : setup->is_weighted  ? CAPTURE_MEASURE_TOTAL
                                                      : CAPTURE_MEASURE_MEAN;
  double tail_shown = setup->is_by_cpu_time ? 0 : row->tail_shown;
  const CaptureChange *count = &row->changes[CAPTURE_MEASURE_COUNT];

  /* A range's total reflects how much of it the event occupies, and not the event's speed. */
  const double *totals =
      row->changes[setup->is_for_equal_time || setup->is_by_cpu_time ? main_measure : CAPTURE_MEASURE_TOTAL]
          .values;
  bool takes_longer = totals[CAPTURE_AFTER] > totals[CAPTURE_BEFORE];

  if (row->events[CAPTURE_BEFORE] == nullptr || row->events[CAPTURE_AFTER] == nullptr)
    {
      assign_one_sided_verdict (self, setup);
      return;
    }

  if (!setup->is_by_cpu_time && row->changes[main_measure].trend == CAPTURE_TREND_DOWN &&
      row->changes[CAPTURE_MEASURE_TRIMMED].trend == CAPTURE_TREND_UP)
    {
      set_verdict (row, CAPTURE_VERDICT_INCONCLUSIVE, CAPTURE_MEASURE_TRIMMED);
      return;
    }

  /* With one run a side, one slow moment can move the last three, so only the count of long spans is
   * evidence. */
  guint n_measures = G_N_ELEMENTS (duration_measures) - (self->run_values == nullptr ? 3 : 0);
  for (guint i = 0; i < (setup->is_by_cpu_time ? 1 : n_measures); i++)
    {
      CaptureMeasure measure = i == 0 ? main_measure : duration_measures[i];
      CaptureTrend trend = row->changes[measure].trend;

      if (trend == CAPTURE_TREND_UP ||
          (trend == CAPTURE_TREND_DOWN && !takes_longer && tail_shown < MIN_TAIL_SHARE))
        {
          set_verdict (row, trend == CAPTURE_TREND_UP ? CAPTURE_VERDICT_SLOWER : CAPTURE_VERDICT_FASTER,
                       measure);
          return;
        }

      if (trend == CAPTURE_TREND_DOWN)
        self->unconfirmed_measures |= 1U << measure;
    }

  if (tail_shown >= MIN_TAIL_SHARE)
    {
      set_verdict (row, CAPTURE_VERDICT_SLOWER, capture_diff_row_find_tail_measure (row));
      row->impact_ns =
          row->tail_shown * self->series[CAPTURE_BEFORE].trimmed_ns * count->values[CAPTURE_AFTER];
      return;
    }

  if (is_significant (count))
    {
      set_verdict (row,
                   count->trend == CAPTURE_TREND_UP ? CAPTURE_VERDICT_MORE_OFTEN : CAPTURE_VERDICT_LESS_OFTEN,
                   CAPTURE_MEASURE_COUNT);
      return;
    }

  /* The measures before p99 are the mean and the median. */
  for (CaptureMeasure measure = 0; measure < CAPTURE_N_MEASURES; measure++)
    if ((self->unconfirmed_measures & 1U << measure) != 0 &&
        (measure < CAPTURE_MEASURE_P99 || measure >= CAPTURE_MEASURE_COUNT))
      {
        set_verdict (row, CAPTURE_VERDICT_INCONCLUSIVE, measure);
        return;
      }

  set_verdict (row,
               row->changes[main_measure].trend == CAPTURE_TREND_NOISE ? CAPTURE_VERDICT_NOISE
                                                                       : CAPTURE_VERDICT_TOO_FEW,
               main_measure);
}

/* A short range may hold one span, or part of one, which no test can judge. What matters there is which event
 * has the time: one that takes a good part of what it leaves to the others elsewhere. */
static void
promote_filling_row (CaptureDiffRowPrivate *self, const CaptureDiffSetup *setup)
{
  CaptureDiffRow *row = &self->public;
  double usual_ns = get_self_ns (self, setup, !setup->range_side);
  double gain_ns = get_self_ns (self, setup, setup->range_side) - usual_ns;
  bool is_range_after = setup->range_side == CAPTURE_AFTER;

  if (!capture_event_get_class (row->event)->is_nested ||
      gain_ns < fmax (setup->sides[setup->range_side].length_ns - usual_ns, usual_ns / 5) / 4)
    return;

  if (!capture_diff_row_has_changed (row) || (row->impact_ns > 0) != is_range_after)
    {
      const double *means = row->changes[CAPTURE_MEASURE_MEAN].values;
      bool is_longer = means[setup->range_side] > 2 * means[!setup->range_side];

      row->measure = CAPTURE_MEASURE_TOTAL;
      if (is_range_after)
        row->verdict = is_longer ? CAPTURE_VERDICT_SLOWER : CAPTURE_VERDICT_MORE_OFTEN;
      else
        row->verdict = is_longer ? CAPTURE_VERDICT_FASTER : CAPTURE_VERDICT_LESS_OFTEN;
    }

  row->impact_ns = get_self_difference (self, setup);
  row->is_cause = true;
  self->tier = TIER_FILLING;
  self->weight = gain_ns;
}

/* Whether the node's count per call of its parent changed, and the parent's duration with it. */
static bool
affects_parent_by_count (const CaptureDiffRowPrivate *node)
{
  const CaptureChange *count = &node->public.changes[CAPTURE_MEASURE_COUNT];
  double expected = node->parent->public.changes[CAPTURE_MEASURE_COUNT].change;

  return has_count_change (node) && has_duration_change (node->parent) &&
         get_direction (node) == get_direction (node->parent) &&
         (count->trend == CAPTURE_TREND_UP ? count->low > expected : count->high < expected);
}

static void
propagate_to_parent (CaptureDiffRowPrivate *node)
{
  CaptureDiffRowPrivate *parent = node->parent;
  guint trends = node->descendant_trends;

  if (affects_parent_by_count (node))
    node->parent_trends = get_direction (node);
  node->event_row->parent_trends |= node->parent_trends;

  parent->descendant_trends |=
      trends | (has_count_change (node) ? node->parent_trends : get_direction (node));

  /* A recursive call is not a cause of its own event's change. */
  if (parent->event_row != nullptr && parent->event_row != node->event_row)
    parent->event_row->descendant_trends |= parent->descendant_trends;
}

/* Returns the change as a fraction of what would be significant: 1 at the limit of its interval. */
static double
get_significance (const CaptureChange *change)
{
  double step = log1p (change->change);
  double significance = step / (step - log1p (step > 0 ? change->low : change->high));

  return isfinite (significance) ? significance : 0;
}

static void
assign_tier (CaptureDiffRowPrivate *self)
{
  CaptureDiffRow *row = &self->public;
  const CaptureChange *own = &row->changes[CAPTURE_MEASURE_SELF];

  if (has_duration_change (self))
    {
      bool is_own =
          row->measure != CAPTURE_MEASURE_CPU &&
          own->trend == (row->verdict == CAPTURE_VERDICT_SLOWER ? CAPTURE_TREND_UP : CAPTURE_TREND_DOWN);

      row->is_cause = is_own || (self->descendant_trends & get_direction (self)) == 0;
      if (is_own)
        row->impact_ns = get_impact (row, CAPTURE_MEASURE_SELF);
      self->tier = row->is_cause ? TIER_CAUSE : TIER_CONTAINER;
    }
  else if (has_count_change (self))
    {
      row->is_cause = (self->parent_trends & get_direction (self)) != 0;
      self->tier = row->is_cause ? TIER_CAUSE : TIER_COUNT;
    }
  else if (capture_diff_row_has_changed (row))
    {
      row->is_cause = true;
      self->tier = TIER_CAUSE;
    }
  else if (row->verdict == CAPTURE_VERDICT_INCONCLUSIVE)
    {
      self->tier = TIER_INCONCLUSIVE;
    }
  else
    {
      self->tier = row->verdict == CAPTURE_VERDICT_NOISE ? TIER_NOISE : TIER_TOO_FEW;
    }

  self->weight = self->tier != TIER_NOISE ? fabs (row->impact_ns)
                                          : MAX (get_significance (&row->changes[CAPTURE_MEASURE_MEAN]),
                                                 get_significance (&row->changes[CAPTURE_MEASURE_MEDIAN]));
}

/* Frames and async spans are not in the tree, but often enclose zones. One counts as a container if the
 * zones' change is within a factor of 2 of its own. */
static void
demote_enclosures (GPtrArray *events)
{
  double by_zones_ns[2] = { 0 };

  for (guint i = 0; i < events->len; i++)
    {
      const CaptureDiffRow *row = g_ptr_array_index (events, i);

      if (row->is_cause && capture_event_get_class (row->event)->is_nested)
        by_zones_ns[row->impact_ns > 0] += fabs (row->impact_ns);
    }

  for (guint i = 0; i < events->len; i++)
    {
      CaptureDiffRowPrivate *row = g_ptr_array_index (events, i);
      double explained_ns = by_zones_ns[row->public.impact_ns > 0];

      if (has_duration_change (row) && !capture_event_get_class (row->public.event)->is_nested &&
          row->weight >= explained_ns / 2 && row->weight <= explained_ns * 2)
        {
          row->public.is_cause = false;
          row->tier = TIER_CONTAINER;
        }
    }
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const CaptureDiffRowPrivate *x = *(const CaptureDiffRowPrivate *const *) a;
  const CaptureDiffRowPrivate *y = *(const CaptureDiffRowPrivate *const *) b;

  if (x->tier != y->tier)
    return x->tier < y->tier ? -1 : 1;
  if (x->weight != y->weight)
    return x->weight > y->weight ? -1 : 1;

  return x->number < y->number ? -1 : x->number > y->number;
}

void
capture_diff_rank (GPtrArray *events, GPtrArray *nodes, const CaptureDiffSetup *setup)
{
  GPtrArray *lists[] = { events, nodes };

  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    for (guint j = 0; j < lists[i]->len; j++)
      assign_verdict (lists[i]->pdata[j], setup);
  for (guint i = nodes->len; i > 0; i--)
    propagate_to_parent (g_ptr_array_index (nodes, i - 1));

  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    for (guint j = 0; j < lists[i]->len; j++)
      {
        assign_tier (lists[i]->pdata[j]);
        if (setup->is_for_equal_time)
          promote_filling_row (lists[i]->pdata[j], setup);
      }

  demote_enclosures (events);
  g_ptr_array_sort (events, compare_rows);
  g_ptr_array_sort (nodes, compare_rows);
}
