/* Tests the ledger against a simulated thread, whose counters lag as the kernel's do. */
#include "config.h"

#include "observe/capture-proc-ledger-private.h"

#include <stdlib.h>

static constexpr int64_t STEP_NS = 50'000;
static constexpr int64_t MS = 1'000'000;
static constexpr int64_t TICK_NS = 4 * MS;
static constexpr guint N_STEPS = 200'000;

typedef struct
{
  int64_t actual_ns[CAPTURE_N_THREAD_STATES];
  int64_t derived_ns[CAPTURE_N_THREAD_STATES];
  int64_t misplaced_ns; /* for which the derived state is not the actual one */
  guint n_intervals;
} Totals;

/* Returns a state for each step. An interval lasts @min_steps to 10 times that. */
static CaptureThreadState *
generate_states (int min_steps, Totals *totals)
{
  CaptureThreadState *states = g_new (CaptureThreadState, N_STEPS);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  CaptureThreadState state = CAPTURE_THREAD_RUNNING;

  for (guint step = 0; step < N_STEPS; totals->n_intervals++)
    {
      for (int n = g_rand_int_range (random, min_steps, 10 * min_steps); n > 0 && step < N_STEPS; n--)
        states[step++] = state;

      if (state == CAPTURE_THREAD_RUNNING)
        state = g_rand_boolean (random) ? CAPTURE_THREAD_BLOCKED : CAPTURE_THREAD_RUNNABLE;
      else
        state = state == CAPTURE_THREAD_BLOCKED ? CAPTURE_THREAD_RUNNABLE : CAPTURE_THREAD_RUNNING;
    }

  return states;
}

static Totals
simulate_polling (int min_steps, int64_t period_ns)
{
  Totals totals = {};
  g_autofree CaptureThreadState *actual = generate_states (min_steps, &totals);
  g_autofree CaptureThreadState *derived = g_new0 (CaptureThreadState, N_STEPS + 1);
  CaptureSchedstat exact = {}, visible = {};
  CaptureLedgerEntry last = {};
  CaptureProcLedger ledger;

  capture_proc_ledger_init (&ledger, &visible, 0);
  for (guint step = 1; step < N_STEPS; step++)
    {
      int64_t now_ns = step * STEP_NS;
      CaptureLedgerEntry entries[CAPTURE_LEDGER_MAX_ENTRIES];
      bool was_running = actual[step - 1] == CAPTURE_THREAD_RUNNING;
      bool is_running = actual[step] == CAPTURE_THREAD_RUNNING;

      exact.run_ns += was_running ? STEP_NS : 0;
      exact.wait_ns += actual[step - 1] == CAPTURE_THREAD_RUNNABLE ? STEP_NS : 0;
      exact.n_runs += is_running && !was_running;
      if (is_running != was_running || (is_running && now_ns % TICK_NS == 0))
        visible = exact;
      if (now_ns % period_ns != 0)
        continue;

      guint n_entries = capture_proc_ledger_update (&ledger, &visible, now_ns, now_ns, 0, entries);

      if (ledger.change_ns != now_ns && !ledger.is_blocked && actual[step] == CAPTURE_THREAD_BLOCKED)
        {
          ledger.is_blocked = true;
          entries[n_entries++] = (CaptureLedgerEntry){ CAPTURE_THREAD_BLOCKED, ledger.cursor_ns };
        }

      g_assert_cmpint (ledger.cursor_ns, <=, now_ns);
      for (guint i = 0; i < n_entries; last = entries[i++])
        {
          g_assert_cmpint (entries[i].time_ns, >=, last.time_ns);
          totals.derived_ns[last.state] += entries[i].time_ns - last.time_ns;
          for (int64_t j = last.time_ns / STEP_NS; j < entries[i].time_ns / STEP_NS; j++)
            derived[j] = last.state;
        }
    }

  for (int64_t step = 0; step < last.time_ns / STEP_NS; step++)
    {
      totals.actual_ns[actual[step]] += STEP_NS;
      totals.misplaced_ns += actual[step] != derived[step] ? STEP_NS : 0;
    }

  return totals;
}

static void
assert_totals_agree (const Totals *totals)
{
  for (guint state = 0; state < CAPTURE_N_THREAD_STATES; state++)
    g_assert_cmpint (llabs (totals->derived_ns[state] - totals->actual_ns[state]), <,
                     N_STEPS * STEP_NS / 100);
}

static void
test_boundaries_are_within_a_poll (void)
{
  Totals totals = simulate_polling (100, MS);

  assert_totals_agree (&totals);
  g_assert_cmpint (totals.misplaced_ns / totals.n_intervals, <, MS / 2);
}

static void
test_totals_agree_for_intervals_shorter_than_a_poll (void)
{
  Totals totals = simulate_polling (1, MS);

  assert_totals_agree (&totals);
}

static void
test_totals_agree_when_polls_are_rare (void)
{
  Totals totals = simulate_polling (20, 50 * MS);

  assert_totals_agree (&totals);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/proc-ledger/boundaries-are-within-a-poll", test_boundaries_are_within_a_poll);
  g_test_add_func ("/proc-ledger/totals-agree-for-intervals-shorter-than-a-poll",
                   test_totals_agree_for_intervals_shorter_than_a_poll);
  g_test_add_func ("/proc-ledger/totals-agree-when-polls-are-rare", test_totals_agree_when_polls_are_rare);
  return g_test_run ();
}
