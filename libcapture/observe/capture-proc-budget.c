/* A token bucket of CPU time. */
#include "config.h"

#include "capture-proc-budget-private.h"

/* Polling earns one part in this many of the time, and may save or owe up to these amounts. */
static constexpr int64_t TIME_DIVISOR = 34;
static constexpr int64_t MAX_CREDIT_NS = 50'000'000;
static constexpr int64_t MAX_DEBT_NS = 5'000'000;

/* A longer period misses stalls of 5 ms, so this one is kept until it takes one part in this many of the
 * time. */
static constexpr int64_t MAX_ACCURATE_PERIOD_NS = 2'000'000;
static constexpr int64_t OVERLOAD_TIME_DIVISOR = 20;

/* Reading the thread's CPU time is a system call, so it is done once in this many polls or in this interval.
 */
static constexpr guint POLLS_PER_CHARGE = 8;
static constexpr int64_t MAX_CHARGE_INTERVAL_NS = 100'000'000;
/* The thread may have other work, so at most this much is charged for the time between two polls. */
static constexpr int64_t MAX_WAKE_COST_NS = 25'000;

int64_t
capture_read_clock_ns (clockid_t clock)
{
  struct timespec time;

  return clock_gettime (clock, &time) == 0 ? time.tv_sec * INT64_C (1'000'000'000) + time.tv_nsec : 0;
}

void
capture_poll_budget_init (CapturePollBudget *self, int64_t time_ns)
{
  *self = (CapturePollBudget){ .period_ns = CAPTURE_MIN_POLL_PERIOD_NS,
                               .credit_ns = MAX_CREDIT_NS,
                               .charge_ns = time_ns };
}

static int64_t
compute_affordable_period (int64_t poll_cost_ns)
{
  /* The extra eighth repays the debt. */
  int64_t period_ns = poll_cost_ns * TIME_DIVISOR * 9 / 8;

  return MAX (MIN (period_ns, MAX_ACCURATE_PERIOD_NS), poll_cost_ns * OVERLOAD_TIME_DIVISOR);
}

void
capture_poll_budget_charge (CapturePollBudget *self, int64_t start_ns, int64_t end_ns)
{
  self->max_cost_ns += end_ns - start_ns + MAX_WAKE_COST_NS;
  if (++self->n_uncharged_polls < POLLS_PER_CHARGE && end_ns - self->charge_ns < MAX_CHARGE_INTERVAL_NS)
    return;

  int64_t cpu_ns = capture_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  int64_t cost_ns = CLAMP (cpu_ns - self->charge_cpu_ns, 0, self->max_cost_ns);
  int64_t credit_ns = self->credit_ns + (end_ns - self->charge_ns) / TIME_DIVISOR - cost_ns;
  int64_t affordable_ns = compute_affordable_period (cost_ns / self->n_uncharged_polls);
  /* The period changes gradually, so that one expensive poll does not cause a long gap. */
  int64_t step_ns =
      credit_ns >= 0 ? -self->period_ns / 4 : MIN ((affordable_ns - self->period_ns) / 8, self->period_ns);

  *self = (CapturePollBudget){
    .period_ns = MAX (self->period_ns + step_ns, CAPTURE_MIN_POLL_PERIOD_NS),
    .credit_ns = CLAMP (credit_ns, -MAX_DEBT_NS, MAX_CREDIT_NS),
    .charge_ns = end_ns,
    .charge_cpu_ns = cpu_ns,
  };
}
