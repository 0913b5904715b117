/* Keeps the /proc poller's thread within about 3 % of a CPU, or 5 % for a very busy program, by lengthening
 * its period while it is in debt. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <time.h>

constexpr int64_t CAPTURE_MIN_POLL_PERIOD_NS = 1'000'000;

typedef struct
{
  int64_t period_ns;
  int64_t credit_ns;
  int64_t charge_ns;     /* when CPU time was last deducted from the credit */
  int64_t charge_cpu_ns; /* the thread's CPU time then */
  int64_t max_cost_ns;   /* of the polls since then */
  guint n_uncharged_polls;
} CapturePollBudget;

void capture_poll_budget_init (CapturePollBudget *self, int64_t time_ns);

/* Charges a poll that the calling thread made from @start_ns to @end_ns, and updates the period. */
void capture_poll_budget_charge (CapturePollBudget *self, int64_t start_ns, int64_t end_ns);

/* Returns 0 on failure. */
int64_t capture_read_clock_ns (clockid_t clock);
