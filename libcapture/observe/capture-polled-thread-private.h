/* The state of the /proc poller, and the steps that it takes for one thread. */
#pragma once

#include "capture-proc-budget-private.h"
#include "capture-proc-discovery-private.h"
#include "capture-proc-ledger-private.h"
#include "capture-proc-poller-private.h"

typedef struct
{
  int pid;
  guint n_threads;
  uint64_t stack_start;
  bool has_mappings;

  guint n_idle_threads;
  int64_t cpu_ns;         /* its CPU clock; 0 if this poll has not read it */
  int64_t unaccounted_ns; /* the part of the clock's advance that was not found in any thread's schedstat */
  clockid_t cpu_clock;
  bool has_cpu_clock;
} CapturePolledProcess;

typedef struct
{
  CapturePolledProcess *process;
  CaptureProcThread files;
  CaptureProcLedger ledger;
  CaptureThreadState state; /* as last reported */
  bool has_stall;           /* that report had a reading */
  bool is_runnable;         /* seen so since its counters last changed, which blocking would do */
  bool is_idle;
  int64_t stat_ns;
  int64_t stat_run_ns;
  uint64_t n_page_faults;
  char name[sizeof (CaptureProcStat){}.name];

  CaptureStallReading *reading; /* if the stall is to be inspected again; its array is not valid */
  int64_t next_inspection_ns;
  guint n_consecutive_waits;
} CapturePolledThread;

struct _CaptureProcPoller
{
  CaptureThreadTable *table;
  CaptureProcDiscovery *discovery; /* exists while there are processes */
  GHashTable *processes;           /* by pid */
  GHashTable *tids;                /* the set of those in @threads */
  GPtrArray *threads;
  guint n_inspections; /* in this poll */
  bool has_reported_schedstat;

  int64_t watermark_ns;
  int64_t next_poll_ns;
  int64_t next_scan_ns;
  CapturePollBudget budget;
};

/* These return false if the thread has exited. The second is for one that is known to be still blocked. */
bool capture_proc_poller_poll_thread (CaptureProcPoller *self, CapturePolledThread *thread);
bool capture_proc_poller_poll_blocked_thread (CaptureProcPoller *self,
                                              CapturePolledThread *thread,
                                              int64_t now_ns);

/* Ends the thread's last state where the readings stop supporting it. Returns that time. */
int64_t capture_proc_poller_end_last_state (CaptureProcPoller *self, CapturePolledThread *thread);
