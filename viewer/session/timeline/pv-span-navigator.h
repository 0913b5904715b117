/* Moves the selection between spans, for keyboard navigation. Each step is a few index lookups on a worker,
 * so its cost is nearly independent of the trace's size. Main thread only.
 *
 * Signal "stepped" (guint step, bool found): a step has finished, and the span that it found, if any, is
 * revealed. */
#pragma once

#include "session/core/pv-session.h"

/* In an event lane, spans are ordered by start across all rows. In a thread lane, steps stay at one depth. If
 * no selected span is visible, next and previous start from the view. */
typedef enum
{
  PV_STEP_NEXT,
  PV_STEP_PREVIOUS,
  PV_STEP_PARENT,
  PV_STEP_FIRST_CHILD,
  PV_STEP_LONGEST_CHILD,
  PV_STEP_LONGEST, /* of the lane's spans in the selected range, or else in the view */
  PV_STEP_OWNER, /* to the state of the thread that held the lock of the selected span's longest lock wait */
  PV_N_STEPS,
} PvStep;

#define PV_TYPE_SPAN_NAVIGATOR (pv_span_navigator_get_type ())
G_DECLARE_FINAL_TYPE (PvSpanNavigator, pv_span_navigator, PV, SPAN_NAVIGATOR, GObject)

PvSpanNavigator *pv_span_navigator_new (PvSession *session);

/* Steps from the selected span, if any, in @lane, which is numbered as in pv-lanes.h. A limited number of
 * steps are queued while one runs. Selecting something else cancels them. */
void pv_span_navigator_step (PvSpanNavigator *self, guint lane, PvStep step);
bool pv_span_navigator_is_busy (PvSpanNavigator *self);

/* Returns the gap between the selected span and the previous one after a next or previous step, and otherwise
 * 0. */
int64_t pv_span_navigator_get_gap_ns (PvSpanNavigator *self);

/* Returns the result of pv_describe_observed_stack() for the selected span if a step led to it, and otherwise
 * nullptr. */
const char *pv_span_navigator_get_stack_details (PvSpanNavigator *self);
