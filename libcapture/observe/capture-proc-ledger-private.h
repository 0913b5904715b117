/* Derives a thread's states from successive readings of its schedstat.
 *
 * The counters lag, but they are exact at the instant when one of them changes. A change therefore accounts
 * for the time up to some instant since the previous reading: what is neither run time nor run-queue wait was
 * spent blocked. Totals follow the counters, and the order of states between two readings is an estimate. */
#pragma once

#include "capture-proc-thread-private.h"
#include "format/capture-thread-state.h"

/* A stall's cause is not extended over a longer interval in which the thread has also run. */
constexpr int64_t CAPTURE_LEDGER_MAX_CAUSE_ERROR_NS = 5'000'000;
constexpr guint CAPTURE_LEDGER_MAX_ENTRIES = 3;

typedef struct
{
  CaptureSchedstat counters;
  int64_t cursor_ns;      /* the states before this time have been returned */
  int64_t read_ns;        /* just before the latest reading */
  int64_t change_ns;      /* just after the latest reading that differed */
  int64_t run_credit_ns;  /* counted by the kernel, and not yet returned */
  int64_t wait_credit_ns; /* negative if it was returned before the kernel counted it */
  int64_t n_runs_at_gap;  /* when time was last found missing from the counters */
  bool is_blocked;        /* set by the caller, when it has seen the thread blocked since @cursor_ns */
} CaptureProcLedger;

/* The thread was in @state from @time_ns until the next entry. A blocked entry has no known cause. */
typedef struct
{
  CaptureThreadState state;
  int64_t time_ns;
} CaptureLedgerEntry;

/* The thread had @counters at @time_ns. */
void capture_proc_ledger_init (CaptureProcLedger *self, const CaptureSchedstat *counters, int64_t time_ns);

/* Adds a reading that was made between @before_ns and @after_ns. Returns the number of @entries that it
 * stores, none of which is before @min_time_ns. The last one ends at the new cursor. */
guint capture_proc_ledger_update (CaptureProcLedger *self,
                                  const CaptureSchedstat *counters,
                                  int64_t before_ns,
                                  int64_t after_ns,
                                  int64_t min_time_ns,
                                  CaptureLedgerEntry entries[CAPTURE_LEDGER_MAX_ENTRIES]);

/* The thread is still waiting for a CPU at @time_ns. Returns the time from which it counts as runnable. */
int64_t capture_proc_ledger_add_pending_wait (CaptureProcLedger *self, int64_t time_ns);
