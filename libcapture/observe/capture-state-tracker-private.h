/* Derives one thread's states from its context switches and page faults, and reports them to the thread
 * table. It makes no system calls. It holds states back until two readings can be added, which the caller
 * takes:
 *
 * - an inspection gives the cause of a stall. It counts only if the thread did not run before it ended.
 * - the thread's total run-queue delay. A context switch shows when a thread ran again, but not when it was
 *   woken. The delay that preemptions do not explain was spent at the ends of the thread's stalls.
 *
 * Events come in time order. A reading is newer than the events so far, and takes effect when they catch up.
 * A repeated event is harmless. */
#pragma once

#include "capture-thread-table-private.h"

/* A state is reported at most this long after its start, given timely calls. The exception is a wait for a
 * CPU that began, unnoticed, longer ago. */
constexpr int64_t CAPTURE_STATE_MAX_HOLD_NS = 100'000'000;

typedef struct _CaptureStateTracker CaptureStateTracker;

/* @run_delay_ns is the thread's present total, or -1 if it is unknown. */
CaptureStateTracker *capture_state_tracker_new (CaptureThreadTable *table, int tid, int64_t run_delay_ns);
void capture_state_tracker_free (CaptureStateTracker *self);

/* The thread was switched in or out, or is no longer observed. */
void capture_state_tracker_set_state (CaptureStateTracker *self, int64_t time_ns, CaptureThreadState state);
/* Does nothing unless the state is unknown. If the thread is not blocked, its next event shows whether it was
 * running or runnable. */
void capture_state_tracker_set_initial_state (CaptureStateTracker *self, int64_t time_ns, bool is_blocked);
void capture_state_tracker_add_sample (CaptureStateTracker *self, int64_t time_ns, bool is_in_user_mode);
/* Returns the time since the previous fault ended, or INT64_MAX if that is long ago. */
int64_t capture_state_tracker_begin_fault (CaptureStateTracker *self, int64_t time_ns);
/* Entering and leaving the kernel took another @trap_ns. Returns the CPU time of the handler alone, or -1 if
 * no fault had begun. */
int64_t capture_state_tracker_end_fault (CaptureStateTracker *self, int64_t time_ns, int64_t trap_ns);
/* Adds faults that were only counted. They took an estimated @duration_ns in all, before @time_ns. */
void capture_state_tracker_add_faults (CaptureStateTracker *self,
                                       int64_t time_ns,
                                       guint n_faults,
                                       int64_t duration_ns);
/* @waker is copied, except for its name. */
void capture_state_tracker_wake (CaptureStateTracker *self, int64_t time_ns, const CaptureThreadRef *waker);

/* Whether the present stall has been inspected. */
bool capture_state_tracker_has_cause (CaptureStateTracker *self);
/* Returns when the present stall should be inspected, if its first inspection is due @delay_ns after its
 * start, or INT64_MAX. */
int64_t capture_state_tracker_get_inspection_time (CaptureStateTracker *self, int64_t delay_ns);
/* The inspection lasted from @start_ns to @end_ns. @reading is copied, except for its strings. */
void capture_state_tracker_add_inspection (CaptureStateTracker *self,
                                           int64_t start_ns,
                                           int64_t end_ns,
                                           CaptureInspectionResult result,
                                           const CaptureStallReading *reading);

/* Returns when the run-queue delay should be read, or INT64_MAX. */
int64_t capture_state_tracker_get_run_delay_time (CaptureStateTracker *self);
/* @run_delay_ns is -1 if it could not be read. */
void capture_state_tracker_add_run_delay (CaptureStateTracker *self, int64_t time_ns, int64_t run_delay_ns);

/* All events up to @time_ns have been added. Reports the states that need no more readings. Returns whether
 * others remain. */
bool capture_state_tracker_advance (CaptureStateTracker *self, int64_t time_ns);
/* Reports all states now. */
void capture_state_tracker_flush (CaptureStateTracker *self);
