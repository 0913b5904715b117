/* Reads a thread's schedstat, and passes it to the thread's ledger. A thread whose counters have not changed
 * since the previous poll may be in a stall, and is inspected. */
#include "config.h"

#include "capture-polled-thread-private.h"

#include "capture-observer-clock-private.h"

#include <errno.h>

static constexpr int64_t MS = 1'000'000;
static constexpr int64_t PERIOD_NS = CAPTURE_MIN_POLL_PERIOD_NS;

static constexpr guint MAX_INSPECTIONS_PER_POLL = 16;

/* The interval between checks of a blocked thread's name, and of whether it was woken but has no CPU yet. */
static constexpr int64_t MIN_CHECK_INTERVAL_NS = 250 * MS;
static constexpr int64_t CHECK_INTERVAL_PER_THREAD_NS = 2 * MS;
/* An active thread's stat is read again after this much run time, which is less than exec() takes. */
static constexpr int64_t STAT_RUN_NS = MS / 5;

/* While the budget is spent, a thread whose last stalls were all waits or sleeps is inspected less
 * thoroughly: not before its stall is nearly two periods old, and in full only if the stall is another, or
 * long. */
static constexpr guint MIN_ROUTINE_WAITS = 8;
static constexpr int64_t ROUTINE_DELAY_NS = 19 * PERIOD_NS / 10;
static constexpr int64_t LONG_WAIT_NS = 100 * MS;

/* A thread that is on a CPU has its run time updated within a second, even with nohz_full. */
static constexpr int64_t STARVED_AFTER_NS = 1100 * MS;

static void
report_state (CaptureProcPoller *self,
              CapturePolledThread *thread,
              int64_t time_ns,
              CaptureThreadState state,
              const CaptureStallReading *reading)
{
  if (state == thread->state && reading == nullptr && !thread->has_stall)
    return;

  thread->state = state;
  thread->has_stall = reading != nullptr;
  capture_thread_table_set_state (self->table, thread->files.tid, MAX (time_ns, self->watermark_ns), state,
                                  reading);
}

int64_t
capture_proc_poller_end_last_state (CaptureProcPoller *self, CapturePolledThread *thread)
{
  int64_t end_ns =
      MAX (thread->ledger.is_blocked ? thread->ledger.read_ns : thread->ledger.cursor_ns, self->watermark_ns);

  report_state (self, thread, end_ns, CAPTURE_THREAD_UNKNOWN, nullptr);
  return end_ns;
}

/* The time that the faults took is not known, so their stall has the minimum duration. */
static void
report_page_faults (CaptureProcPoller *self, CapturePolledThread *thread, uint64_t n_page_faults)
{
  CaptureStallReading reading = { .stall.kind = CAPTURE_CAUSE_PAGE_FAULTS, .n_page_faults = n_page_faults };

  report_state (self, thread, thread->ledger.cursor_ns, CAPTURE_THREAD_RUNNING, &reading);
  thread->ledger.cursor_ns++;
}

/* The start of the stack is 0 during exec(), and afterwards if that has made the process inaccessible. */
static void
detect_exec (CaptureProcPoller *self,
             CapturePolledThread *thread,
             const CaptureProcStat *stat,
             int64_t time_ns)
{
  CapturePolledProcess *process = thread->process;

  if (thread->files.tid != process->pid || stat->stack_start == process->stack_start)
    return;

  if (process->stack_start != 0 && (stat->stack_start != 0 || !g_str_equal (stat->name, thread->name)))
    capture_thread_table_reset_process (self->table, time_ns, process->pid, stat->name);
  else if (process->stack_start != 0)
    return;

  process->stack_start = stat->stack_start;
  process->has_mappings = false;
}

/* Handles what only the stat file shows. Returns the thread's state letter, or 0 if it has exited. */
static char
check_stat (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  CaptureProcLedger *ledger = &thread->ledger;
  int64_t time_ns = MAX (ledger->is_blocked ? now_ns : ledger->cursor_ns, self->watermark_ns);
  CaptureProcStat stat;

  if (!capture_proc_thread_read_stat (&thread->files, &stat))
    return errno == ESRCH || errno == ENOENT ? 0 : '?';
  if (stat.is_exiting)
    return 0;

  thread->stat_ns = now_ns;
  thread->stat_run_ns = ledger->counters.run_ns;
  detect_exec (self, thread, &stat, time_ns);
  if (!g_str_equal (stat.name, thread->name))
    {
      g_strlcpy (thread->name, stat.name, sizeof thread->name);
      capture_thread_table_add_thread (self->table, time_ns, thread->process->pid, thread->files.tid,
                                       stat.name);
    }

  if (!ledger->is_blocked && thread->state == CAPTURE_THREAD_RUNNING)
    {
      if (stat.n_page_faults > thread->n_page_faults)
        report_page_faults (self, thread, stat.n_page_faults - thread->n_page_faults);
      thread->n_page_faults = stat.n_page_faults;
    }

  return stat.state;
}

/* Returns CAPTURE_INSPECTION_BLOCKED only for the stall that the ledger's latest reading was in. */
static CaptureInspectionResult
inspect_thread (CaptureProcPoller *self, CapturePolledThread *thread, CaptureStallReading *reading)
{
  CapturePolledProcess *process = thread->process;
  CaptureAddressSpace *space = capture_thread_table_get_address_space (self->table, process->pid);

  if (space == nullptr)
    return CAPTURE_INSPECTION_FAILED;

  if (!process->has_mappings)
    capture_address_space_load (space);
  process->has_mappings = true;

  CaptureInspectionResult result = capture_stall_inspector_inspect (
      capture_thread_table_get_inspector (self->table), process->pid, thread->files.tid, space, reading);

  if (result != CAPTURE_INSPECTION_BLOCKED)
    return result;

  self->n_inspections++;
  return (int64_t) reading->run_ns == thread->ledger.counters.run_ns ? result
                                                                     : CAPTURE_INSPECTION_NOT_BLOCKED;
}

/* A lock's owner may change, so its inspections are repeated at intervals that grow with the stall. A wait
 * that was only recognized gets its stack if it lasts. */
static void
schedule_inspection (CapturePolledThread *thread,
                     const CaptureStallReading *reading,
                     bool is_recognized,
                     int64_t now_ns)
{
  bool is_lock = reading->stall.kind == CAPTURE_CAUSE_LOCK;

  g_free (thread->reading);
  thread->reading = is_lock || is_recognized ? g_memdup2 (reading, sizeof *reading) : nullptr;
  thread->next_inspection_ns =
      now_ns + (is_lock ? CLAMP ((now_ns - thread->ledger.cursor_ns) / 2, 4 * MS, 1000 * MS) : LONG_WAIT_NS);
}

static void
begin_stall (CaptureProcPoller *self,
             CapturePolledThread *thread,
             const CaptureStallReading *reading,
             bool is_recognized,
             int64_t now_ns)
{
  CaptureProcLedger *ledger = &thread->ledger;

  if (ledger->change_ns - ledger->cursor_ns > CAPTURE_LEDGER_MAX_CAUSE_ERROR_NS)
    {
      report_state (self, thread, ledger->cursor_ns, CAPTURE_THREAD_BLOCKED, nullptr);
      ledger->cursor_ns = ledger->change_ns;
    }

  report_state (self, thread, ledger->cursor_ns, CAPTURE_THREAD_BLOCKED, reading);
  ledger->is_blocked = true;
  thread->n_consecutive_waits =
      reading->stall.kind == CAPTURE_CAUSE_WAIT || reading->stall.kind == CAPTURE_CAUSE_SLEEP
          ? MIN (thread->n_consecutive_waits + 1, MIN_ROUTINE_WAITS)
          : 0;
  schedule_inspection (thread, reading, is_recognized, now_ns);
}

static void
reinspect_thread (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  CaptureStallReading reading;

  if (inspect_thread (self, thread, &reading) != CAPTURE_INSPECTION_BLOCKED)
    return;

  bool has_changed = !capture_stall_reading_has_same_cause (&reading, thread->reading) ||
                     (thread->reading->stack.n_locations == 0 && reading.stack.n_locations > 0);

  schedule_inspection (thread, &reading, false, now_ns);
  if (has_changed)
    report_state (self, thread, now_ns, CAPTURE_THREAD_BLOCKED, &reading);
}

static void
report_pending_wait (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  report_state (self, thread, capture_proc_ledger_add_pending_wait (&thread->ledger, now_ns),
                CAPTURE_THREAD_RUNNABLE, nullptr);
}

/* A thread usually names itself as soon as it starts. */
static bool
has_stale_stat (const CapturePolledThread *thread)
{
  return thread->stat_run_ns < STAT_RUN_NS ||
         thread->ledger.counters.run_ns - thread->stat_run_ns >= STAT_RUN_NS;
}

bool
capture_proc_poller_poll_blocked_thread (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  if (thread->reading != nullptr && now_ns >= thread->next_inspection_ns &&
      self->n_inspections < MAX_INSPECTIONS_PER_POLL)
    reinspect_thread (self, thread, now_ns);

  if (now_ns - thread->stat_ns <
      MAX (MIN_CHECK_INTERVAL_NS, CHECK_INTERVAL_PER_THREAD_NS * self->threads->len))
    return true;

  char state = check_stat (self, thread, now_ns);

  if (state == 'R')
    report_pending_wait (self, thread, now_ns);
  return state != 0;
}

/* Returns false if the thread has exited. */
static bool
poll_stalled_thread (CaptureProcPoller *self, CapturePolledThread *thread, int64_t now_ns)
{
  const CaptureProcLedger *ledger = &thread->ledger;
  bool is_routine = self->budget.credit_ns < 0 && thread->n_consecutive_waits == MIN_ROUTINE_WAITS;
  CaptureInspectionResult result = CAPTURE_INSPECTION_NOT_BLOCKED;
  CaptureStallReading reading;

  if (thread->is_runnable)
    {
      if (ledger->read_ns - ledger->change_ns > STARVED_AFTER_NS)
        report_pending_wait (self, thread, now_ns);
      return true;
    }

  if (self->n_inspections >= MAX_INSPECTIONS_PER_POLL ||
      (is_routine && now_ns - ledger->change_ns < ROUTINE_DELAY_NS))
    return true;

  char state = has_stale_stat (thread) ? check_stat (self, thread, now_ns) : '?';

  if (state == 0)
    return false;
  if (state != 'R' && is_routine &&
      capture_stall_inspector_recognize_wait (capture_thread_table_get_inspector (self->table),
                                              thread->process->pid, thread->files.tid, &reading))
    {
      begin_stall (self, thread, &reading, true, now_ns);
      return true;
    }

  if (state != 'R')
    result = inspect_thread (self, thread, &reading);
  if (result == CAPTURE_INSPECTION_BLOCKED)
    begin_stall (self, thread, &reading, false, now_ns);

  thread->is_runnable = result == CAPTURE_INSPECTION_NOT_BLOCKED;
  return result != CAPTURE_INSPECTION_FAILED || check_stat (self, thread, now_ns) != 0;
}

bool
capture_proc_poller_poll_thread (CaptureProcPoller *self, CapturePolledThread *thread)
{
  CaptureProcLedger *ledger = &thread->ledger;
  CaptureLedgerEntry entries[CAPTURE_LEDGER_MAX_ENTRIES];
  int64_t before_ns = capture_observer_get_time_ns ();
  bool is_late = before_ns - ledger->read_ns > 3 * PERIOD_NS / 2;
  CaptureSchedstat counters;

  if (!capture_proc_thread_read_schedstat (&thread->files, &counters))
    {
      capture_proc_poller_end_last_state (self, thread);
      capture_proc_ledger_init (ledger, &ledger->counters, before_ns);
      return check_stat (self, thread, before_ns) != 0;
    }

  thread->process->unaccounted_ns -= counters.run_ns - ledger->counters.run_ns;

  int64_t now_ns = capture_observer_get_time_ns ();
  guint n_entries =
      capture_proc_ledger_update (ledger, &counters, before_ns, now_ns, self->watermark_ns, entries);

  for (guint i = 0; i < n_entries; i++)
    report_state (self, thread, entries[i].time_ns, entries[i].state, nullptr);

  if (ledger->is_blocked)
    return capture_proc_poller_poll_blocked_thread (self, thread, now_ns);
  if (ledger->change_ns != now_ns)
    return poll_stalled_thread (self, thread, now_ns);

  /* When polls are rare, a stall may not last until the next one. */
  thread->is_runnable = false;
  if (is_late && !poll_stalled_thread (self, thread, now_ns))
    return false;

  return now_ns - thread->stat_ns < 4 * self->budget.period_ns || !has_stale_stat (thread) ||
         check_stat (self, thread, now_ns) != 0;
}
