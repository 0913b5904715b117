/* Decides when page faults are timed. Timing takes two records a fault, which slows a fault by a third, so it
 * has a budget. Beyond the budget, faults are only counted, and are assumed to last as long as the last ones
 * that were timed. A zeroed budget is full. */
#pragma once

#include <stdint.h>

typedef struct
{
  bool is_exhausted;
  int64_t debt_ns; /* each timed fault adds to it, and it is repaid as time passes */
  int64_t last_update_ns;
  int64_t untimed_start_ns; /* of the latest period without timing */
  int64_t untimed_end_ns;

  int64_t timed_duration_ns; /* of the faults since timing resumed */
  int64_t n_timed_faults;
  int64_t mean_duration_ns; /* of those before it stopped */
} CaptureFaultBudget;

void capture_fault_budget_add_timed_fault (CaptureFaultBudget *self, int64_t duration_ns);

/* Returns whether is_exhausted has changed, so that the caller must stop or resume timing. */
bool capture_fault_budget_update (CaptureFaultBudget *self, int64_t time_ns);

/* Stopping or resuming took @duration_ns, which grows with the number of threads and CPUs. */
void capture_fault_budget_add_overhead (CaptureFaultBudget *self, int64_t duration_ns);

/* Returns the estimated duration of a fault at @time_ns, or 0 if faults were being timed then. */
int64_t capture_fault_budget_estimate_duration (const CaptureFaultBudget *self, int64_t time_ns);
