/* Only threads with pending work are visited, so idle threads cost nothing. */
#include "config.h"

#include "capture-perf-threads-private.h"

#include "capture-observer-clock-private.h"

constexpr int64_t INSPECTION_DELAY_NS = 1'000'000;
/* An inspection may be this early, which saves a wake-up of its own. */
constexpr int64_t INSPECTION_SLACK_NS = 400'000;
/* After this time, an update returns so that the rings are read. */
constexpr int64_t MAX_UPDATE_DURATION_NS = 2'000'000;

/* Inspections earn credit at 1/32 of the elapsed time. When it runs out, only longer stalls are inspected:
 * first in threads that have repeatedly been idle, then in all. */
constexpr int64_t CREDIT_DIVISOR = 32;
constexpr int64_t MAX_CREDIT_NS = 100'000'000;
constexpr int64_t IDLE_THREAD_MIN_CREDIT_NS = 90'000'000;
constexpr guint IDLE_THREAD_MIN_WAITS = 4;
/* Anything longer is a preemption, or the first use of a binary. */
constexpr int64_t MAX_INSPECTION_COST_NS = 200'000;

struct _CapturePerfThreads
{
  CaptureThreadTable *table;
  bool has_thread_states;
  GHashTable *threads; /* by tid */
  CapturePerfThread *last_found;
  GQueue pending;
  int64_t credit_ns;
  int64_t last_update_ns;
};

static void
thread_free (gpointer data)
{
  CapturePerfThread *thread = data;

  capture_proc_thread_clear (&thread->files);
  capture_unwinder_free (thread->unwinder);
  capture_state_tracker_free (thread->tracker);
  g_free (thread->sampler_ids);
  g_free (thread);
}

CapturePerfThreads *
capture_perf_threads_new (CaptureThreadTable *table, bool has_thread_states)
{
  CapturePerfThreads *self = g_new0 (CapturePerfThreads, 1);

  self->table = table;
  self->has_thread_states = has_thread_states;
  self->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, thread_free);
  self->credit_ns = MAX_CREDIT_NS;
  return self;
}

void
capture_perf_threads_free (CapturePerfThreads *self)
{
  g_hash_table_unref (self->threads);
  g_free (self);
}

CapturePerfThread *
capture_perf_threads_find (CapturePerfThreads *self, int tid)
{
  if (self->last_found == nullptr || self->last_found->tid != tid)
    self->last_found = g_hash_table_lookup (self->threads, GINT_TO_POINTER (tid));

  return self->last_found;
}

GPtrArray *
capture_perf_threads_list (CapturePerfThreads *self, int pid)
{
  GPtrArray *threads = g_ptr_array_new ();
  GHashTableIter iter;
  gpointer thread;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, nullptr, &thread))
    if (pid == 0 || ((CapturePerfThread *) thread)->pid == pid)
      g_ptr_array_add (threads, thread);

  return threads;
}

CapturePerfThread *
capture_perf_threads_add (CapturePerfThreads *self, int pid, int tid, bool is_new)
{
  CapturePerfThread *thread = g_new0 (CapturePerfThread, 1);

  thread->pid = pid;
  thread->tid = tid;
  thread->unwinder = capture_unwinder_new ();
  thread->tracker = capture_state_tracker_new (self->table, tid, is_new ? 0 : -1);
  capture_proc_thread_init (&thread->files, pid, tid);
  g_hash_table_insert (self->threads, GINT_TO_POINTER (tid), thread);
  return thread;
}

static void
set_pending (CapturePerfThreads *self, CapturePerfThread *thread, bool is_pending)
{
  if (is_pending == (thread->pending_link.data != nullptr))
    return;

  thread->pending_link.data = is_pending ? thread : nullptr;
  if (is_pending)
    g_queue_push_tail_link (&self->pending, &thread->pending_link);
  else
    g_queue_unlink (&self->pending, &thread->pending_link);
}

static void
read_run_delay (CapturePerfThread *thread)
{
  constexpr int64_t max_duration_ns = 100'000;
  CaptureSchedstat schedstat;
  int64_t start_ns, run_delay_ns;
  guint n_attempts = 0;

  /* The value must belong to the time, so a read that was preempted is repeated. */
  do
    {
      start_ns = capture_observer_get_time_ns ();
      run_delay_ns = capture_proc_thread_read_schedstat (&thread->files, &schedstat) ? schedstat.wait_ns : -1;
    }
  while (capture_observer_get_time_ns () - start_ns > max_duration_ns && ++n_attempts < 3);

  capture_state_tracker_add_run_delay (thread->tracker, start_ns, run_delay_ns);
}

void
capture_perf_threads_remove (CapturePerfThreads *self, CapturePerfThread *thread, int64_t time_ns)
{
  capture_state_tracker_set_state (thread->tracker, time_ns, CAPTURE_THREAD_UNKNOWN);

  /* The file is readable until the process is reaped. */
  if (self->has_thread_states && capture_state_tracker_get_run_delay_time (thread->tracker) <= time_ns)
    read_run_delay (thread);

  capture_state_tracker_flush (thread->tracker);
  set_pending (self, thread, false);
  self->last_found = nullptr;
  g_hash_table_remove (self->threads, GINT_TO_POINTER (thread->tid));
}

CaptureStateTracker *
capture_perf_threads_use_tracker (CapturePerfThreads *self, CapturePerfThread *thread)
{
  if (!self->has_thread_states)
    return nullptr;

  set_pending (self, thread, true);
  return thread->tracker;
}

void
capture_perf_threads_verify (CapturePerfThreads *self, CapturePerfThread *thread)
{
  thread->needs_verification = true;
  set_pending (self, thread, true);
}

static void
read_status (CapturePerfThreads *self, CapturePerfThread *thread)
{
  int64_t time_ns = capture_observer_get_time_ns ();
  CaptureProcStat stat;

  thread->needs_verification = false;
  if (!capture_proc_read_thread_stat (thread->pid, thread->tid, &stat) || stat.is_exiting)
    thread->found_missing_ns = time_ns;
  else if (self->has_thread_states)
    capture_state_tracker_set_initial_state (thread->tracker, time_ns, stat.state != 'R');
}

static int64_t
get_inspection_time (CapturePerfThreads *self, const CapturePerfThread *thread)
{
  bool is_idle = thread->n_consecutive_waits >= IDLE_THREAD_MIN_WAITS;
  int64_t delay_ns = INSPECTION_DELAY_NS;

  if (self->credit_ns < (is_idle ? IDLE_THREAD_MIN_CREDIT_NS : 0))
    delay_ns *= 4;
  if (self->credit_ns < (is_idle ? 0 : -MAX_CREDIT_NS / 2))
    delay_ns *= 16;

  return capture_state_tracker_get_inspection_time (thread->tracker, delay_ns);
}

static void
inspect_thread (CapturePerfThreads *self, CapturePerfThread *thread)
{
  int64_t start_ns = capture_observer_get_time_ns ();
  CaptureStallReading reading = {};
  CaptureInspectionResult result = capture_stall_inspector_inspect (
      capture_thread_table_get_inspector (self->table), thread->pid, thread->tid,
      capture_thread_table_get_address_space (self->table, thread->pid), &reading);
  int64_t end_ns = capture_observer_get_time_ns ();

  capture_state_tracker_add_inspection (thread->tracker, start_ns, end_ns, result, &reading);
  self->credit_ns = MAX (self->credit_ns - MIN (end_ns - start_ns, MAX_INSPECTION_COST_NS), -MAX_CREDIT_NS);

  if (result == CAPTURE_INSPECTION_BLOCKED)
    {
      bool is_waiting = reading.stall.kind == CAPTURE_CAUSE_WAIT || reading.stall.kind == CAPTURE_CAUSE_SLEEP;

      thread->n_consecutive_waits =
          is_waiting ? MIN (thread->n_consecutive_waits + 1, IDLE_THREAD_MIN_WAITS) : 0;
    }
}

/* Returns the time of the thread's next update, or INT64_MAX if it has no more work. */
static int64_t
update_thread (CapturePerfThreads *self, CapturePerfThread *thread, int64_t time_ns, bool *has_read)
{
  bool has_held_states = capture_state_tracker_advance (thread->tracker, time_ns);
  int64_t run_delay_time_ns = capture_state_tracker_get_run_delay_time (thread->tracker);
  bool is_inspection_due;

  if (!self->has_thread_states)
    run_delay_time_ns = INT64_MAX;

  *has_read = thread->needs_verification;
  if (thread->needs_verification)
    read_status (self, thread);

  is_inspection_due = get_inspection_time (self, thread) <= time_ns + INSPECTION_SLACK_NS;
  if (is_inspection_due)
    inspect_thread (self, thread);

  /* A reading during a long stall separates its wake-up latency from those before it. */
  if (run_delay_time_ns <= time_ns || (is_inspection_due && run_delay_time_ns != INT64_MAX))
    {
      read_run_delay (thread);
      *has_read = true;
    }

  *has_read |= is_inspection_due;
  if (*has_read || (has_held_states && self->has_thread_states))
    return MIN (get_inspection_time (self, thread), time_ns + CAPTURE_STATE_MAX_HOLD_NS / 2);

  return get_inspection_time (self, thread);
}

int64_t
capture_perf_threads_update (CapturePerfThreads *self, int64_t time_ns)
{
  int64_t deadline_ns = capture_observer_get_time_ns () + MAX_UPDATE_DURATION_NS;
  int64_t next_ns = INT64_MAX;

  self->credit_ns = MIN (self->credit_ns + (time_ns - self->last_update_ns) / CREDIT_DIVISOR, MAX_CREDIT_NS);
  self->last_update_ns = time_ns;

  /* The queue rotates, so that an update that returns early continues with the other threads. */
  for (guint n_remaining = self->pending.length; n_remaining > 0; n_remaining--)
    {
      CapturePerfThread *thread = g_queue_peek_head (&self->pending);
      int64_t thread_next_ns;
      bool has_read;

      /* Its remaining records have been read by now, and none was its exit. */
      if (thread->found_missing_ns != 0)
        {
          int64_t exit_ns = thread->found_missing_ns;
          int tid = thread->tid;

          capture_perf_threads_remove (self, thread, exit_ns);
          capture_thread_table_remove_thread (self->table, exit_ns, tid);
          continue;
        }

      thread_next_ns = update_thread (self, thread, time_ns, &has_read);
      next_ns = MIN (next_ns, thread_next_ns);
      set_pending (self, thread, false);
      set_pending (self, thread, thread_next_ns != INT64_MAX);

      if (has_read && n_remaining > 1 && capture_observer_get_time_ns () > deadline_ns)
        return time_ns;
    }

  return next_ns;
}
