/* Turns differences of schedstat's counters into intervals. */
#include "config.h"

#include "capture-proc-ledger-private.h"

/* Shorter waits for a CPU are added up. The poller itself causes one whenever it shares a thread's CPU. */
static constexpr int64_t MIN_WAIT_NS = 100'000;
/* Counted time that does not fit before the present is carried forward, up to this much. */
static constexpr int64_t MAX_CREDIT_NS = 2'000'000;

void
capture_proc_ledger_init (CaptureProcLedger *self, const CaptureSchedstat *counters, int64_t time_ns)
{
  *self = (CaptureProcLedger){ .counters = *counters,
                               .cursor_ns = time_ns,
                               .read_ns = time_ns,
                               .change_ns = time_ns,
                               .n_runs_at_gap = counters->n_runs };
}

static void
append_entry (CaptureProcLedger *self,
              CaptureLedgerEntry *entries,
              guint *n_entries,
              CaptureThreadState state,
              int64_t duration_ns)
{
  if (duration_ns <= 0)
    return;

  entries[(*n_entries)++] = (CaptureLedgerEntry){ state, self->cursor_ns };
  self->cursor_ns += duration_ns;
}

/* Moves the cursor to the estimated end of the stall. Returns how much more time was blocked, with a cause
 * that may be another. */
static int64_t
end_stall (CaptureProcLedger *self, int64_t run_ns, int64_t previous_ns, int64_t after_ns)
{
  int64_t change_ns = MIN (after_ns, (previous_ns + run_ns + after_ns) / 2);
  int64_t end_ns = MAX (self->cursor_ns, change_ns - self->run_credit_ns - self->wait_credit_ns);
  bool is_precise = after_ns - previous_ns <= CAPTURE_LEDGER_MAX_CAUSE_ERROR_NS;

  self->cursor_ns = is_precise ? end_ns : CLAMP (previous_ns, self->cursor_ns, end_ns);
  return end_ns - self->cursor_ns;
}

/* Returns the time that is missing from the counters, unless the cursor's own error can explain it. */
static int64_t
measure_gap (const CaptureProcLedger *self, int64_t previous_ns, int64_t after_ns)
{
  int64_t error_ns = (after_ns - previous_ns) / 2;
  int64_t gap_ns = previous_ns - (self->cursor_ns + self->run_credit_ns + self->wait_credit_ns);

  return gap_ns > error_ns ? gap_ns + error_ns : 0;
}

guint
capture_proc_ledger_update (CaptureProcLedger *self,
                            const CaptureSchedstat *counters,
                            int64_t before_ns,
                            int64_t after_ns,
                            int64_t min_time_ns,
                            CaptureLedgerEntry entries[CAPTURE_LEDGER_MAX_ENTRIES])
{
  int64_t new_run_ns = counters->run_ns - self->counters.run_ns;
  int64_t new_wait_ns = counters->wait_ns - self->counters.wait_ns;
  int64_t previous_ns = self->read_ns;
  bool was_blocked = self->is_blocked;
  guint n_entries = 0;

  self->read_ns = before_ns;
  if (new_run_ns == 0 && new_wait_ns == 0 && counters->n_runs == self->counters.n_runs)
    return 0;

  /* A counter decreases when exec() gives the main thread's id to another thread. */
  self->run_credit_ns += MAX (new_run_ns, 0);
  self->wait_credit_ns += MAX (new_wait_ns, 0);
  self->counters = *counters;
  self->change_ns = after_ns;
  self->cursor_ns = MAX (self->cursor_ns, min_time_ns);
  self->is_blocked = false;

  int64_t gap_ns = was_blocked ? end_stall (self, new_run_ns, previous_ns, after_ns)
                               : measure_gap (self, previous_ns, after_ns);
  /* Without a context switch, the time went to interrupts or to the hypervisor. */
  CaptureThreadState gap_state = was_blocked || counters->n_runs != self->n_runs_at_gap
                                     ? CAPTURE_THREAD_BLOCKED
                                     : CAPTURE_THREAD_UNKNOWN;
  int64_t available_ns = MAX (after_ns - self->cursor_ns - gap_ns, 0);
  int64_t run_ns = CLAMP (self->run_credit_ns, 0, available_ns);
  int64_t wait_ns =
      self->wait_credit_ns >= MIN_WAIT_NS ? MIN (self->wait_credit_ns, available_ns - run_ns) : 0;
  bool runs_first = !was_blocked && run_ns > wait_ns + gap_ns;

  if (was_blocked || gap_ns > 0)
    self->n_runs_at_gap = counters->n_runs;

  append_entry (self, entries, &n_entries, CAPTURE_THREAD_RUNNING, runs_first ? run_ns : 0);
  append_entry (self, entries, &n_entries, gap_state, gap_ns);
  append_entry (self, entries, &n_entries, CAPTURE_THREAD_RUNNABLE, wait_ns);
  append_entry (self, entries, &n_entries, CAPTURE_THREAD_RUNNING, runs_first ? 0 : run_ns);

  self->run_credit_ns = MIN (self->run_credit_ns - run_ns, MAX_CREDIT_NS);
  self->wait_credit_ns = MIN (self->wait_credit_ns - wait_ns, MAX_CREDIT_NS);
  return n_entries;
}

int64_t
capture_proc_ledger_add_pending_wait (CaptureProcLedger *self, int64_t time_ns)
{
  int64_t start_ns = self->is_blocked ? time_ns : self->cursor_ns;

  self->wait_credit_ns -= time_ns - start_ns;
  self->cursor_ns = time_ns;
  self->is_blocked = false;
  return start_ns;
}
