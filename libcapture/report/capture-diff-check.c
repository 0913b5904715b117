/* Checks each event of a diff against the regression limit, and combines the results. */
#include "capture-diff-check.h"

#include <math.h>

/* An event passes if the data exclude a rise of twice the limit, or of this much above it if that is more. */
#define MIN_TOLERANCE 0.2

/* An added event inside a zone is checked as part of that zone. One outside any has no other check. */
static bool
is_large_addition (const CaptureDiffReport *self, const CaptureDiffRow *row)
{
  const CaptureDiffRow *root = self->diff->root;
  const CaptureDiffRow *node = capture_diff_find (self->diff, root, row->event);
  double total_ns = 0;

  if (row->verdict != CAPTURE_VERDICT_ADDED || node == nullptr)
    return false;

  for (guint i = 0; i < root->children->len; i++)
    total_ns += ((const CaptureDiffRow *) root->children->pdata[i])
                    ->changes[CAPTURE_MEASURE_TOTAL]
                    .values[CAPTURE_BEFORE];

  return node->changes[CAPTURE_MEASURE_TOTAL].values[CAPTURE_AFTER] > self->limit * total_ns;
}

CaptureEventCheck
capture_diff_report_check_event (const CaptureDiffReport *self, const CaptureDiffRow *row)
{
  const CaptureMeasure measures[] = { self->measure, CAPTURE_MEASURE_MEDIAN, CAPTURE_MEASURE_TRIMMED,
                                      CAPTURE_MEASURE_P10 };
  guint n_measures = self->has_measure ? 1 : G_N_ELEMENTS (measures);
  const CaptureChange *main_change = &row->changes[self->measure];
  bool checks_tail = !self->has_measure;

  if (is_large_addition (self, row))
    return (CaptureEventCheck){ CAPTURE_CHECK_SUSPECTED, CAPTURE_MEASURE_TOTAL };
  if (isnan (self->limit) || isnan (main_change->change))
    return (CaptureEventCheck){ CAPTURE_CHECK_SKIPPED };

  /* A longer median does not fail if the mean has fallen. A quieter machine also lowers a mean, so it does
   * not pass either. */
  bool has_fallen = main_change->trend == CAPTURE_TREND_DOWN;
  for (guint i = 0; i < (has_fallen ? 1 : n_measures); i++)
    if (row->changes[measures[i]].shown > self->limit)
      return (CaptureEventCheck){ CAPTURE_CHECK_FAILED, measures[i] };
  if (checks_tail && !has_fallen && row->tail_shown > self->limit && row->verdict == CAPTURE_VERDICT_SLOWER)
    return (CaptureEventCheck){ CAPTURE_CHECK_FAILED, capture_diff_row_find_tail_measure (row), true };

  for (guint i = 0; i < n_measures; i++)
    if (row->changes[measures[i]].suspected > self->limit)
      return (CaptureEventCheck){ CAPTURE_CHECK_SUSPECTED, measures[i] };
  if (checks_tail && !has_fallen && row->tail_suspected > self->limit)
    return (CaptureEventCheck){ CAPTURE_CHECK_SUSPECTED, capture_diff_row_find_tail_measure (row), true };
  if (self->has_measure && main_change->trend == CAPTURE_TREND_UNKNOWN && main_change->change > self->limit)
    return (CaptureEventCheck){ CAPTURE_CHECK_SUSPECTED, self->measure };

  for (guint i = 0; i < n_measures; i++)
    if (row->changes[measures[i]].possible <= self->limit + fmax (self->limit, MIN_TOLERANCE))
      return (CaptureEventCheck){ CAPTURE_CHECK_PASSED };

  return (CaptureEventCheck){ main_change->trend == CAPTURE_TREND_UNKNOWN ? CAPTURE_CHECK_TOO_FEW
                                                                          : CAPTURE_CHECK_UNRESOLVED };
}

CaptureDiffCheck
capture_diff_report_check (const CaptureDiffReport *self)
{
  g_autoptr (GPtrArray) events = capture_diff_report_list_events (self);
  CaptureDiffCheck check = { CAPTURE_OUTCOME_PASSED };
  guint *counts = check.counts;

  for (guint i = 0; i < events->len; i++)
    counts[capture_diff_report_check_event (self, events->pdata[i]).state]++;

  if (counts[CAPTURE_CHECK_FAILED] > 0)
    check.outcome = CAPTURE_OUTCOME_FAILED;
  else if (counts[CAPTURE_CHECK_SUSPECTED] > 0 ||
           counts[CAPTURE_CHECK_PASSED] < MAX (counts[CAPTURE_CHECK_UNRESOLVED], 1))
    check.outcome = CAPTURE_OUTCOME_INCONCLUSIVE;

  return check;
}
