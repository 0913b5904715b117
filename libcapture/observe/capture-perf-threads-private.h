/* The threads that perf events observe. For each, it takes the readings from /proc that its state tracker
 * asks for, within a budget of CPU time. One thread at a time. */
#pragma once

#include "capture-proc-thread-private.h"
#include "capture-state-tracker-private.h"

typedef struct _CapturePerfThreads CapturePerfThreads;

typedef struct
{
  int pid;
  int tid;
  CaptureUnwinder *unwinder;
  uint64_t *sampler_ids; /* for each ring, the one event whose samples count, or 0; or nullptr */
  bool is_in_exec;       /* it has called exec(), and has mapped nothing yet */

  /* Private. */
  CaptureStateTracker *tracker;
  GList pending_link; /* its data is nullptr unless the thread has work pending */
  CaptureProcThread files;
  guint n_consecutive_waits;
  bool needs_verification;
  int64_t found_missing_ns;
} CapturePerfThread;

CapturePerfThreads *capture_perf_threads_new (CaptureThreadTable *table, bool has_thread_states);
void capture_perf_threads_free (CapturePerfThreads *self);

/* Returns nullptr if there is no such thread. */
CapturePerfThread *capture_perf_threads_find (CapturePerfThreads *self, int tid);
/* Returns the threads of @pid, or all threads if it is 0. Free the array with g_ptr_array_unref(). */
GPtrArray *capture_perf_threads_list (CapturePerfThreads *self, int pid);

/* Neither of these changes the thread table's list of threads. @is_new is for a thread that has never run. */
CapturePerfThread *capture_perf_threads_add (CapturePerfThreads *self, int pid, int tid, bool is_new);
void capture_perf_threads_remove (CapturePerfThreads *self, CapturePerfThread *thread, int64_t time_ns);

/* Returns the tracker to which to add an event, or nullptr if thread states are not recorded. */
CaptureStateTracker *capture_perf_threads_use_tracker (CapturePerfThreads *self, CapturePerfThread *thread);

/* For a thread whose events may have been missed: takes its state from /proc if that is unknown, and removes
 * it, also from the table, if it has exited. */
void capture_perf_threads_verify (CapturePerfThreads *self, CapturePerfThread *thread);

/* All events up to @time_ns have been added. Takes the readings that are due, and reports the finished
 * states. Returns the time at which to call it again, or INT64_MAX. */
int64_t capture_perf_threads_update (CapturePerfThreads *self, int64_t time_ns);
