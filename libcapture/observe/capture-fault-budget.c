/* A token bucket, which allows 4,000 timed faults a second after an initial 20,000. */
#include "config.h"

#include "capture-fault-budget-private.h"

#include <glib.h>

constexpr int64_t DEBT_PER_FAULT_NS = 250'000;
constexpr int64_t MAX_DEBT_NS = 20'000 * DEBT_PER_FAULT_NS;
constexpr int64_t RESUME_DEBT_NS = MAX_DEBT_NS - 1'000 * DEBT_PER_FAULT_NS;
/* Limits the overhead to 0.5 % of a CPU. */
constexpr int64_t DEBT_PER_OVERHEAD = 200;

void
capture_fault_budget_add_timed_fault (CaptureFaultBudget *self, int64_t duration_ns)
{
  self->debt_ns += DEBT_PER_FAULT_NS;
  self->timed_duration_ns += duration_ns;
  self->n_timed_faults++;

  /* Favours recent faults. */
  if (self->n_timed_faults == 4096)
    {
      self->timed_duration_ns /= 2;
      self->n_timed_faults /= 2;
    }
}

bool
capture_fault_budget_update (CaptureFaultBudget *self, int64_t time_ns)
{
  if (self->last_update_ns != 0)
    self->debt_ns = MAX (self->debt_ns - (time_ns - self->last_update_ns), 0);
  self->last_update_ns = time_ns;

  if (self->is_exhausted && self->debt_ns <= RESUME_DEBT_NS)
    {
      self->is_exhausted = false;
      self->untimed_end_ns = time_ns;
      self->timed_duration_ns = self->n_timed_faults = 0;
      return true;
    }

  if (!self->is_exhausted && self->debt_ns > MAX_DEBT_NS && self->n_timed_faults > 0)
    {
      self->is_exhausted = true;
      self->untimed_start_ns = time_ns;
      self->untimed_end_ns = INT64_MAX;
      self->mean_duration_ns = MAX (self->timed_duration_ns / self->n_timed_faults, 1);
      return true;
    }

  return false;
}

void
capture_fault_budget_add_overhead (CaptureFaultBudget *self, int64_t duration_ns)
{
  self->debt_ns += duration_ns * DEBT_PER_OVERHEAD;
}

int64_t
capture_fault_budget_estimate_duration (const CaptureFaultBudget *self, int64_t time_ns)
{
  return time_ns >= self->untimed_start_ns && time_ns < self->untimed_end_ns ? self->mean_duration_ns : 0;
}
