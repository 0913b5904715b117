/* The tracker keeps a list of intervals, each of which lasts until the next starts. The last is the open one.
 * An interval leaves the list when it has ended and has been reported. */
#include "config.h"

#include "capture-state-tracker-private.h"

/* The run-queue delay is read after each stall that is this long, and otherwise at the longer interval. */
constexpr int64_t LONG_STALL_NS = 1'000'000;
constexpr int64_t RUN_DELAY_INTERVAL_NS = 40'000'000;
/* A shorter wake-up latency is normal on an idle machine, and is not worth a state of its own. */
constexpr int64_t MIN_LATENCY_NS = 50'000;

constexpr int64_t MIN_REINSPECTION_INTERVAL_NS = 1'000'000;
constexpr int64_t MAX_REINSPECTION_INTERVAL_NS = 500'000'000;

/* A burst is reported as one interval at its start, which lasts for the sum of its faults' durations. These
 * limits bound how far that moves a fault in time. */
constexpr int64_t MAX_BURST_GAP_NS = 200'000;
constexpr int64_t MAX_BURST_DURATION_NS = 1'000'000;

/* A fault that raises a signal has no completion. One that seems to use more CPU time than this is such a
 * fault. */
constexpr int64_t MAX_INTERRUPTED_FAULT_NS = 2'000'000;

typedef struct
{
  int64_t start_ns;
  CaptureThreadState state;
  bool is_reported;
  bool is_active;    /* the state is unknown, but is running or runnable */
  bool is_in_fault;  /* in the page fault handler */
  bool is_continued; /* the same stall as the previous interval, with another reading */
  uint64_t n_faults;

  /* For a stall. Times that are unknown are 0. */
  CaptureStallReading *reading; /* or nullptr */
  int64_t reading_end_ns;
  int64_t blocked_until_ns; /* it was woken after this time */
  int64_t woken_by_ns;      /* and not after this one */
  CaptureThreadRef waker;
} Interval;

typedef struct
{
  int64_t start_ns;
  int64_t end_ns;
  int64_t handler_ns;
  uint64_t n_faults;
} Burst;

struct _CaptureStateTracker
{
  CaptureThreadTable *table;
  int tid;
  GArray *intervals; /* never empty */

  int64_t stall_start_ns;
  int64_t reinspection_ns; /* 0 before the stall's first inspection */

  bool is_in_fault;
  int64_t fault_cpu_ns;   /* before it was last switched in */
  int64_t fault_start_ns; /* or when the thread was last switched in */
  Burst burst;            /* start_ns is 0 if there is none */

  int64_t explained_delay_ns; /* the total before the first interval, or -1 */
  int64_t run_delay_due_ns;
  int64_t run_delay_ns;      /* a reading that has not taken effect */
  int64_t run_delay_time_ns; /* 0 if there is none */
};

static Interval *
get_interval (CaptureStateTracker *self, guint index)
{
  return &g_array_index (self->intervals, Interval, index);
}

static Interval *
get_open_interval (CaptureStateTracker *self)
{
  return get_interval (self, self->intervals->len - 1);
}

static Interval *
append_interval (CaptureStateTracker *self, int64_t start_ns, CaptureThreadState state)
{
  Interval interval = { .start_ns = MAX (start_ns, get_open_interval (self)->start_ns), .state = state };

  g_array_append_val (self->intervals, interval);
  return get_open_interval (self);
}

static void
clear_interval (gpointer interval)
{
  g_free (((Interval *) interval)->reading);
}

CaptureStateTracker *
capture_state_tracker_new (CaptureThreadTable *table, int tid, int64_t run_delay_ns)
{
  CaptureStateTracker *self = g_new0 (CaptureStateTracker, 1);

  self->table = table;
  self->tid = tid;
  self->intervals = g_array_new (false, false, sizeof (Interval));
  g_array_set_clear_func (self->intervals, clear_interval);
  g_array_append_vals (self->intervals, &(Interval){ .is_reported = true }, 1);
  self->explained_delay_ns = run_delay_ns;
  self->run_delay_due_ns = run_delay_ns < 0 ? 0 : INT64_MAX;
  return self;
}

void
capture_state_tracker_free (CaptureStateTracker *self)
{
  g_array_unref (self->intervals);
  g_free (self);
}

static void
report_interval (CaptureStateTracker *self, Interval *interval, int64_t time_ns)
{
  CaptureStallReading reading;

  interval->is_reported = true;

  /* Without a cause, a waker would only split the short stalls into many events. */
  if (interval->reading == nullptr && !interval->is_in_fault)
    {
      capture_thread_table_set_state (self->table, self->tid, time_ns, interval->state, nullptr);
      return;
    }

  reading = interval->reading != nullptr ? *interval->reading : (CaptureStallReading){};
  reading.n_page_faults = interval->n_faults;
  reading.stall.waker = interval->waker;

  /* A fault that raises a signal has no completion, so a system call takes precedence. */
  if (interval->is_in_fault && reading.stall.syscall == nullptr)
    reading.stall.kind = CAPTURE_CAUSE_PAGE_FAULTS;

  capture_thread_table_set_state (self->table, self->tid, time_ns, interval->state, &reading);
}

/* The time in which the stall at @index was woken: @min_ns to @max_ns before its end. */
static void
get_latency_bounds (CaptureStateTracker *self, guint index, int64_t *min_ns, int64_t *max_ns)
{
  const Interval *interval = get_interval (self, index);
  const Interval *next = get_interval (self, index + 1);

  *min_ns = *max_ns = 0;
  if (interval->state != CAPTURE_THREAD_BLOCKED || next->is_continued)
    return;

  if (next->state == CAPTURE_THREAD_RUNNING)
    *max_ns = MAX (next->start_ns - MAX (interval->start_ns, interval->blocked_until_ns), 0);
  if (interval->woken_by_ns != 0)
    {
      *min_ns = MAX (next->start_ns - MAX (interval->start_ns, interval->woken_by_ns), 0);
      *max_ns = MAX (*max_ns, *min_ns);
    }
}

/* Returns how far the stalls' latencies were from their lower bounds to their upper, from 0 to 1. With one
 * stall, which is usual if it is long, that is exact. */
static double
explain_run_delay (CaptureStateTracker *self, int64_t run_delay_ns)
{
  const Interval *open = get_open_interval (self);
  int64_t explained_ns = self->explained_delay_ns;
  int64_t uncertain_ns = 0;
  int64_t excess_ns;
  bool is_known = explained_ns >= 0;

  for (guint i = 0; i + 1 < self->intervals->len; i++)
    {
      const Interval *interval = get_interval (self, i);
      int64_t min_ns, max_ns;

      get_latency_bounds (self, i, &min_ns, &max_ns);
      explained_ns += min_ns;
      uncertain_ns += max_ns - min_ns;
      if (interval->state == CAPTURE_THREAD_RUNNABLE)
        explained_ns += get_interval (self, i + 1)->start_ns - interval->start_ns;
    }

  self->explained_delay_ns = run_delay_ns;
  if (!is_known || run_delay_ns < 0)
    return 0;

  /* The kernel adds a part of a wait in progress when it moves the thread to another CPU. */
  excess_ns = run_delay_ns - explained_ns - uncertain_ns;
  if (excess_ns > 0 && open->state != CAPTURE_THREAD_RUNNING)
    self->explained_delay_ns -= CLAMP (self->run_delay_time_ns - open->start_ns, 0, excess_ns);

  return uncertain_ns > 0 ? CLAMP ((double) (run_delay_ns - explained_ns) / (double) uncertain_ns, 0, 1) : 0;
}

/* Reports and removes all intervals but the open one. */
static void
report_closed_intervals (CaptureStateTracker *self, double latency_share)
{
  guint n_closed = self->intervals->len - 1;

  for (guint i = 0; i < n_closed; i++)
    {
      Interval *interval = get_interval (self, i);
      int64_t end_ns = get_interval (self, i + 1)->start_ns;
      int64_t min_ns, max_ns, latency_ns;

      get_latency_bounds (self, i, &min_ns, &max_ns);
      latency_ns = min_ns + (int64_t) (latency_share * (double) (max_ns - min_ns));

      if (!interval->is_reported && (end_ns > interval->start_ns || interval->n_faults > 0))
        report_interval (self, interval, interval->start_ns);

      if (latency_ns >= MIN_LATENCY_NS)
        capture_thread_table_set_state (self->table, self->tid, end_ns - latency_ns, CAPTURE_THREAD_RUNNABLE,
                                        nullptr);
    }

  g_array_remove_range (self->intervals, 0, n_closed);
}

static void
apply_run_delay (CaptureStateTracker *self, int64_t run_delay_ns)
{
  report_closed_intervals (self, explain_run_delay (self, run_delay_ns));
  self->run_delay_time_ns = 0;
  self->run_delay_due_ns = INT64_MAX;
}

static void
catch_up (CaptureStateTracker *self, int64_t time_ns)
{
  if (self->run_delay_time_ns != 0 && time_ns >= self->run_delay_time_ns)
    apply_run_delay (self, self->run_delay_ns);
}

static void
end_burst (CaptureStateTracker *self)
{
  Interval *interval;

  if (self->burst.start_ns == 0)
    return;

  interval = append_interval (self, self->burst.start_ns, CAPTURE_THREAD_RUNNING);
  interval->is_in_fault = true;
  interval->n_faults = self->burst.n_faults;
  append_interval (self, interval->start_ns + self->burst.handler_ns, CAPTURE_THREAD_RUNNING);
  self->burst = (Burst){};
}

static void
add_handler_time (CaptureStateTracker *self, int64_t end_ns)
{
  Burst *burst = &self->burst;

  if (self->fault_start_ns - burst->end_ns > MAX_BURST_GAP_NS ||
      self->fault_start_ns - burst->start_ns > MAX_BURST_DURATION_NS)
    end_burst (self);

  if (burst->start_ns == 0)
    burst->start_ns = self->fault_start_ns;

  burst->end_ns = end_ns;
  burst->handler_ns += MAX (end_ns - self->fault_start_ns, 0);
}

/* The thread left its stall at @time_ns. What was read after that belongs to another stall. */
static void
discard_later_readings (CaptureStateTracker *self, int64_t time_ns)
{
  Interval *open = get_open_interval (self);

  while (open->is_continued && open->reading_end_ns > time_ns && self->intervals->len > 1)
    {
      g_array_set_size (self->intervals, self->intervals->len - 1);
      open = get_open_interval (self);
    }

  if (open->reading_end_ns > time_ns)
    g_clear_pointer (&open->reading, g_free);
  if (open->blocked_until_ns > time_ns)
    open->blocked_until_ns = 0;
  if (open->woken_by_ns > time_ns)
    open->woken_by_ns = 0;
}

void
capture_state_tracker_set_state (CaptureStateTracker *self, int64_t time_ns, CaptureThreadState state)
{
  Interval *open;

  catch_up (self, time_ns);
  open = get_open_interval (self);

  if (open->is_active && state != CAPTURE_THREAD_UNKNOWN)
    open->state = state == CAPTURE_THREAD_RUNNING ? CAPTURE_THREAD_RUNNABLE : CAPTURE_THREAD_RUNNING;
  open->is_active = false;
  if (open->state == state)
    return;

  if (open->state == CAPTURE_THREAD_RUNNING)
    {
      self->fault_cpu_ns += time_ns - self->fault_start_ns;
      self->is_in_fault &= self->fault_cpu_ns <= MAX_INTERRUPTED_FAULT_NS;
      if (self->is_in_fault && state != CAPTURE_THREAD_UNKNOWN)
        add_handler_time (self, time_ns);
      end_burst (self);
    }
  else if (open->state == CAPTURE_THREAD_UNKNOWN)
    {
      /* Delays accrued while the thread was not observed. */
      if (open->start_ns != 0)
        {
          capture_state_tracker_flush (self);
          self->explained_delay_ns = -1;
          self->run_delay_due_ns = 0;
        }
    }
  else
    {
      bool is_long_stall =
          open->state == CAPTURE_THREAD_BLOCKED && time_ns - self->stall_start_ns >= LONG_STALL_NS;

      discard_later_readings (self, time_ns);
      self->run_delay_due_ns =
          MIN (self->run_delay_due_ns, time_ns + (is_long_stall ? 0 : RUN_DELAY_INTERVAL_NS));
    }

  self->is_in_fault &= state != CAPTURE_THREAD_UNKNOWN;
  self->fault_start_ns = time_ns;
  self->stall_start_ns = time_ns;
  self->reinspection_ns = 0;
  append_interval (self, time_ns, state)->is_in_fault = self->is_in_fault && state == CAPTURE_THREAD_BLOCKED;
}

void
capture_state_tracker_set_initial_state (CaptureStateTracker *self, int64_t time_ns, bool is_blocked)
{
  Interval *open = get_open_interval (self);

  if (open->state != CAPTURE_THREAD_UNKNOWN || open->is_active)
    return;

  capture_state_tracker_set_state (self, time_ns,
                                   is_blocked ? CAPTURE_THREAD_BLOCKED : CAPTURE_THREAD_RUNNING);
  open = get_open_interval (self);

  /* It began earlier, so its inspection is due now. */
  if (is_blocked)
    self->stall_start_ns -= LONG_STALL_NS;
  else
    {
      open->state = CAPTURE_THREAD_UNKNOWN;
      open->is_active = true;
    }
}

static void
ensure_running (CaptureStateTracker *self, int64_t time_ns)
{
  Interval *open = get_open_interval (self);

  if (open->is_active)
    {
      open->is_active = false;
      open->state = CAPTURE_THREAD_RUNNING;
    }
  else if (open->state != CAPTURE_THREAD_RUNNING)
    capture_state_tracker_set_state (self, time_ns, CAPTURE_THREAD_RUNNING);
}

void
capture_state_tracker_add_sample (CaptureStateTracker *self, int64_t time_ns, bool is_in_user_mode)
{
  ensure_running (self, time_ns);
  self->is_in_fault &= !is_in_user_mode;
}

int64_t
capture_state_tracker_begin_fault (CaptureStateTracker *self, int64_t time_ns)
{
  ensure_running (self, time_ns);
  self->is_in_fault = true;
  self->fault_cpu_ns = 0;
  self->fault_start_ns = time_ns;

  return self->burst.start_ns != 0 ? MAX (time_ns - self->burst.end_ns, 0) : INT64_MAX;
}

/* Adds up to @duration_ns before @end_ns, without overlapping what precedes it. */
static void
add_fault_time (CaptureStateTracker *self, int64_t end_ns, int64_t duration_ns)
{
  self->is_in_fault = false;
  self->fault_start_ns =
      MAX (end_ns - duration_ns, MAX (self->burst.end_ns, get_open_interval (self)->start_ns));
  add_handler_time (self, end_ns);
}

int64_t
capture_state_tracker_end_fault (CaptureStateTracker *self, int64_t time_ns, int64_t trap_ns)
{
  int64_t handler_ns;

  if (!self->is_in_fault)
    return -1;

  ensure_running (self, time_ns);
  handler_ns = MAX (time_ns - self->fault_start_ns, 0);

  /* @trap_ns includes user code if the program never faults twice in a row, so it is bounded. */
  add_fault_time (self, time_ns, handler_ns + MIN (trap_ns, handler_ns));
  self->burst.n_faults++;
  return self->fault_cpu_ns + handler_ns;
}

void
capture_state_tracker_add_faults (CaptureStateTracker *self,
                                  int64_t time_ns,
                                  guint n_faults,
                                  int64_t duration_ns)
{
  ensure_running (self, time_ns);
  add_fault_time (self, time_ns, duration_ns);
  self->burst.n_faults += n_faults;
}

void
capture_state_tracker_wake (CaptureStateTracker *self, int64_t time_ns, const CaptureThreadRef *waker)
{
  Interval *open = get_open_interval (self);

  if (open->state != CAPTURE_THREAD_BLOCKED)
    return;

  discard_later_readings (self, time_ns);
  open = get_open_interval (self);
  open->waker = *waker;
  open->blocked_until_ns = open->woken_by_ns = time_ns;
  self->reinspection_ns = INT64_MAX;
}

bool
capture_state_tracker_has_cause (CaptureStateTracker *self)
{
  return get_open_interval (self)->reading != nullptr;
}

int64_t
capture_state_tracker_get_inspection_time (CaptureStateTracker *self, int64_t delay_ns)
{
  if (get_open_interval (self)->state != CAPTURE_THREAD_BLOCKED)
    return INT64_MAX;

  return self->reinspection_ns != 0 ? self->reinspection_ns : self->stall_start_ns + delay_ns;
}

static CaptureStallReading *
copy_reading (const CaptureStallReading *reading)
{
  size_t stack_size = reading->stack.n_locations * sizeof (CaptureLocation);
  CaptureStallReading *copy = g_malloc (sizeof *copy + stack_size);

  *copy = *reading;
  if (stack_size > 0)
    copy->stack.locations = memcpy (copy + 1, reading->stack.locations, stack_size);

  return copy;
}

void
capture_state_tracker_add_inspection (CaptureStateTracker *self,
                                      int64_t start_ns,
                                      int64_t end_ns,
                                      CaptureInspectionResult result,
                                      const CaptureStallReading *reading)
{
  Interval *open = get_open_interval (self);
  int64_t backoff_ns =
      CLAMP ((end_ns - self->stall_start_ns) / 2, MIN_REINSPECTION_INTERVAL_NS, MAX_REINSPECTION_INTERVAL_NS);

  self->reinspection_ns = INT64_MAX;
  if (result == CAPTURE_INSPECTION_FAILED)
    return;

  if (result == CAPTURE_INSPECTION_NOT_BLOCKED)
    {
      /* Woken, or just not yet removed from its run queue. */
      if (open->woken_by_ns == 0)
        open->woken_by_ns = end_ns;
      self->reinspection_ns = end_ns + backoff_ns;
      return;
    }

  if (reading->stall.kind == CAPTURE_CAUSE_LOCK)
    self->reinspection_ns = end_ns + backoff_ns;

  open->woken_by_ns = 0;
  if (open->reading != nullptr ? !capture_stall_reading_has_same_cause (open->reading, reading)
                               : open->is_reported)
    {
      bool is_in_fault = open->is_in_fault;

      open = append_interval (self, start_ns, CAPTURE_THREAD_BLOCKED);
      open->is_continued = true;
      open->is_in_fault = is_in_fault;
    }

  open->blocked_until_ns = start_ns;
  if (open->reading == nullptr)
    {
      open->reading = copy_reading (reading);
      open->reading_end_ns = end_ns;
    }
}

int64_t
capture_state_tracker_get_run_delay_time (CaptureStateTracker *self)
{
  return self->run_delay_time_ns == 0 ? self->run_delay_due_ns : INT64_MAX;
}

void
capture_state_tracker_add_run_delay (CaptureStateTracker *self, int64_t time_ns, int64_t run_delay_ns)
{
  self->run_delay_time_ns = time_ns;
  self->run_delay_ns = run_delay_ns;
}

bool
capture_state_tracker_advance (CaptureStateTracker *self, int64_t time_ns)
{
  Interval *open;

  catch_up (self, time_ns);
  if (time_ns - self->burst.end_ns > MAX_BURST_GAP_NS)
    end_burst (self);

  if (self->run_delay_due_ns != INT64_MAX || self->run_delay_time_ns != 0 ||
      get_open_interval (self)->reading_end_ns > time_ns)
    return true;

  report_closed_intervals (self, 0);
  open = get_open_interval (self);

  if (!open->is_reported && time_ns - open->start_ns >= CAPTURE_STATE_MAX_HOLD_NS)
    {
      if (open->is_active)
        ensure_running (self, time_ns);
      report_interval (self, open, open->start_ns);
    }

  return !open->is_reported || self->burst.start_ns != 0;
}

void
capture_state_tracker_flush (CaptureStateTracker *self)
{
  Interval *open;

  end_burst (self);
  if (self->run_delay_time_ns != 0)
    apply_run_delay (self, self->run_delay_ns);
  else if (self->run_delay_due_ns != INT64_MAX)
    {
      apply_run_delay (self, -1);
      self->run_delay_due_ns = 0;
    }
  else
    report_closed_intervals (self, 0);

  open = get_open_interval (self);
  if (!open->is_reported && !open->is_active)
    report_interval (self, open, open->start_ns);
}
