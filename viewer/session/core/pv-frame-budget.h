/* The definition of a late frame, which the painter and the tooltips share. */
#pragma once

#include "query/capture-lanes.h"

/* Returns @own_ns if the frame has its own budget, or else the budget of @lane, which is 0 while unknown. */
static inline double
pv_frame_budget_get_ns (const CaptureFigures *lane, double own_ns)
{
  return own_ns > 0 ? own_ns : (double) lane->budget_ns;
}

/* Whether any frame in @bar exceeds its budget. */
static inline bool
pv_frame_budget_is_exceeded (const CaptureFigures *lane, const CaptureBar *bar)
{
  double budget_ns = pv_frame_budget_get_ns (lane, bar->max_value);

  return budget_ns > 0 && (double) bar->longest_ns > budget_ns;
}
