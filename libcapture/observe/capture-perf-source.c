/* A thread that is created during an attach may both inherit events and get its own, so any record may arrive
 * twice. After an overflow, any record may be missing. */
#include "config.h"

#include "capture-perf-source-private.h"

#include <errno.h>
#include <sys/mman.h>

#include "capture-perf-events-private.h"
#include "capture-perf-stack-private.h"
#include "capture-perf-threads-private.h"
#include "capture-perf-wakeups-private.h"
#include "capture-fault-budget-private.h"
#include "capture-observer-clock-private.h"

/* A fault's records exclude the time to enter and leave the kernel, up to 40 % of it in a virtual machine.
 * The shortest gap between two faults measures that time, unless it exceeds this. */
constexpr int64_t MAX_TRAP_NS = 2500;

/* Each round attaches to the threads that were created during the previous one, and so is shorter. */
constexpr guint MAX_ATTACH_ROUNDS = 16;

typedef struct
{
  struct perf_event_header header;
  int32_t pid, parent_pid, tid, parent_tid;
} TaskRecord;

typedef struct
{
  struct perf_event_header header;
  int32_t pid, tid;
} SwitchRecord;

typedef struct
{
  struct perf_event_header header;
  int32_t pid, tid;
  char name[];
} NameRecord;

typedef struct
{
  struct perf_event_header header;
  int32_t pid, tid;
  uint64_t start, size, file_offset;
  uint32_t device_major, device_minor;
  uint64_t inode, inode_generation;
  uint32_t protection, flags;
  char path[];
} MappingRecord;

struct _CapturePerfSource
{
  CaptureThreadTable *table;
  CaptureBinaryCache *binaries;
  CaptureObserverOptions options;
  CapturePerfEvents *events;
  CapturePerfRings *rings;
  CapturePerfThreads *threads;
  GArray *locations; /* of the sample that is being handled */
  GQueue detached_pids;

  CapturePerfWakeups wakeups;
  CaptureFaultBudget fault_budget;
  int64_t min_fault_gap_ns;

  int64_t overflow_end_ns; /* states are unknown until then */
  bool needs_recovery;
  uint64_t n_overflows;
  int64_t overflow_duration_ns;
};

CapturePerfSource *
capture_perf_source_new (CaptureThreadTable *table,
                         CaptureBinaryCache *binaries,
                         const CaptureObserverOptions *options)
{
  CapturePerfEvents *events = capture_perf_events_new (options);
  CapturePerfSource *self;

  if (events == nullptr)
    return nullptr;

  self = g_new0 (CapturePerfSource, 1);
  self->table = table;
  self->binaries = binaries;
  self->options = *options;
  self->events = events;
  self->min_fault_gap_ns = INT64_MAX;
  self->rings = capture_perf_events_get_rings (events);
  self->threads = capture_perf_threads_new (table, options->has_thread_states);
  self->locations = g_array_new (false, false, sizeof (CaptureLocation));
  return self;
}

void
capture_perf_source_free (CapturePerfSource *self)
{
  capture_perf_events_free (self->events);
  capture_perf_threads_free (self->threads);
  g_array_unref (self->locations);
  g_queue_clear (&self->detached_pids);
  g_free (self);
}

/* Returns nullptr if an event of @thread at @time_ns is to be ignored. */
static CaptureStateTracker *
use_tracker (CapturePerfSource *self, CapturePerfThread *thread, int64_t time_ns)
{
  if (thread == nullptr || time_ns < self->overflow_end_ns)
    return nullptr;

  return capture_perf_threads_use_tracker (self->threads, thread);
}

static void
set_state (CapturePerfSource *self, CapturePerfThread *thread, int64_t time_ns, CaptureThreadState state)
{
  CaptureStateTracker *tracker = use_tracker (self, thread, time_ns);

  if (tracker != nullptr)
    capture_state_tracker_set_state (tracker, time_ns, state);
}

/* Adds a thread whose creation was not recorded, unless it is known. */
static CapturePerfThread *
ensure_thread (CapturePerfSource *self, int64_t time_ns, int pid, int tid)
{
  CapturePerfThread *thread = capture_perf_threads_find (self->threads, tid);

  if (thread != nullptr)
    return thread;

  capture_thread_table_add_thread (self->table, time_ns, pid, tid, nullptr);
  thread = capture_perf_threads_add (self->threads, pid, tid, false);
  capture_perf_threads_verify (self->threads, thread);
  return thread;
}

static void
remove_thread (CapturePerfSource *self, CapturePerfThread *thread, int64_t time_ns)
{
  int tid = thread->tid;

  capture_perf_threads_remove (self->threads, thread, time_ns);
  capture_thread_table_remove_thread (self->table, time_ns, tid);
}

static void
handle_switch (CapturePerfSource *self, const SwitchRecord *record, int64_t time_ns)
{
  CaptureThreadState state = CAPTURE_THREAD_RUNNING;

  if ((record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0)
    state = CAPTURE_THREAD_RUNNABLE;
  else if ((record->header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0)
    state = CAPTURE_THREAD_BLOCKED;

  self->wakeups.last_switch_ns = time_ns;
  set_state (self, capture_perf_threads_find (self->threads, record->tid), time_ns, state);
}

static void
handle_fork (CapturePerfSource *self, const TaskRecord *record, int64_t time_ns)
{
  if (capture_perf_threads_find (self->threads, record->tid) != nullptr)
    return;

  capture_thread_table_fork_thread (self->table, time_ns, record->pid, record->tid, record->parent_tid);
  set_state (self, capture_perf_threads_add (self->threads, record->pid, record->tid, true), time_ns,
             CAPTURE_THREAD_RUNNABLE);
}

static void
handle_exit (CapturePerfSource *self, const TaskRecord *record, int64_t time_ns)
{
  CapturePerfThread *thread = capture_perf_threads_find (self->threads, record->tid);

  if (thread == nullptr)
    return;

  /* The removal of a privileged program's events is recorded as an exit. */
  if (thread->is_in_exec)
    {
      capture_perf_threads_remove (self->threads, thread, time_ns);
      g_queue_push_tail (&self->detached_pids, GINT_TO_POINTER (record->pid));
    }
  else
    remove_thread (self, thread, time_ns);
}

static void
handle_exec (CapturePerfSource *self, const NameRecord *record, int64_t time_ns)
{
  CapturePerfThread *thread = capture_perf_threads_find (self->threads, record->pid);
  g_autoptr (GPtrArray) threads = nullptr;

  if (thread != nullptr && thread->is_in_exec)
    return;

  if (thread != nullptr)
    capture_state_tracker_flush (thread->tracker);

  if (capture_thread_table_has_process (self->table, record->pid))
    capture_thread_table_reset_process (self->table, time_ns, record->pid, record->name);
  else
    capture_thread_table_add_thread (self->table, time_ns, record->pid, record->pid, record->name);

  /* If the caller was not the main thread, it has taken that thread's tid, and its own has no exit record. */
  if (thread == nullptr)
    {
      threads = capture_perf_threads_list (self->threads, record->pid);
      for (guint i = 0; i < threads->len; i++)
        remove_thread (self, threads->pdata[i], time_ns);

      thread = capture_perf_threads_add (self->threads, record->pid, record->pid, false);
    }

  thread->is_in_exec = true;
  set_state (self, thread, time_ns, CAPTURE_THREAD_RUNNING);
}

static void
handle_name (CapturePerfSource *self, const NameRecord *record, int64_t time_ns)
{
  if ((record->header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0)
    handle_exec (self, record, time_ns);
  else if (capture_perf_threads_find (self->threads, record->tid) != nullptr)
    capture_thread_table_add_thread (self->table, time_ns, record->pid, record->tid, record->name);
}

static void
handle_mapping (CapturePerfSource *self, const MappingRecord *record, int64_t time_ns)
{
  CapturePerfThread *thread = capture_perf_threads_find (self->threads, record->tid);
  CaptureAddressSpace *space = capture_thread_table_get_address_space (self->table, record->pid);
  CaptureMapping mapping = {
    .start = record->start,
    .size = record->size,
    .file_offset = record->file_offset,
    .device_major = record->device_major,
    .device_minor = record->device_minor,
    .inode = record->inode,
    .is_executable = (record->protection & PROT_EXEC) != 0,
    .path = record->path,
    .time_ns = time_ns,
  };

  if (thread != nullptr)
    thread->is_in_exec = false;
  if (space != nullptr)
    capture_address_space_add_mapping (space, &mapping);
}

static bool
is_duplicate_sample (CapturePerfSource *self, CapturePerfThread *thread, guint ring, uint64_t event_id)
{
  if (thread->sampler_ids == nullptr)
    thread->sampler_ids = g_new0 (uint64_t, capture_perf_rings_get_count (self->rings));
  if (thread->sampler_ids[ring] == 0)
    thread->sampler_ids[ring] = event_id;

  return thread->sampler_ids[ring] != event_id;
}

static void
add_stack_sample (CapturePerfSource *self,
                  CapturePerfThread *thread,
                  const CapturePerfSample *sample,
                  int64_t time_ns)
{
  /* During exec(), the registers are still those of the previous program. */
  CaptureAddressSpace *space =
      thread->is_in_exec ? nullptr : capture_thread_table_get_address_space (self->table, thread->pid);
  CaptureUnwindResult stack =
      capture_perf_sample_unwind (sample, time_ns, self->binaries, space, thread->unwinder, self->locations);

  capture_thread_table_add_sample (self->table, thread->tid, time_ns,
                                   1'000'000'000 / self->options.sample_rate_hz, &stack);
}

static void
handle_waking (CapturePerfSource *self, const CapturePerfSample *sample, int64_t time_ns)
{
  CaptureStateTracker *tracker =
      use_tracker (self, capture_perf_threads_find (self->threads, sample->woken_tid), time_ns);
  CaptureThreadRef waker = {};

  if (tracker == nullptr)
    return;

  /* Describing a thread that is not observed reads a file, which is worthwhile only for a long stall. */
  if (sample->tid > 0 && capture_state_tracker_has_cause (tracker))
    waker = capture_thread_table_describe_thread (self->table, sample->pid, sample->tid);

  capture_state_tracker_wake (tracker, time_ns, &waker);
}

static void
handle_fault (CapturePerfSource *self,
              CaptureStateTracker *tracker,
              CapturePerfSampleKind kind,
              int64_t time_ns)
{
  int64_t estimate_ns = capture_fault_budget_estimate_duration (&self->fault_budget, time_ns);

  /* A process that starts while faults are not timed still records their entries. */
  if (kind == CAPTURE_PERF_SAMPLE_FAULT_COUNT && estimate_ns > 0)
    capture_state_tracker_add_faults (tracker, time_ns, CAPTURE_PERF_FAULT_COUNT_PERIOD,
                                      CAPTURE_PERF_FAULT_COUNT_PERIOD * estimate_ns);
  else if (kind == CAPTURE_PERF_SAMPLE_FAULT_ENTRY && estimate_ns == 0)
    {
      int64_t gap_ns = capture_state_tracker_begin_fault (tracker, time_ns);

      self->min_fault_gap_ns = MIN (self->min_fault_gap_ns, gap_ns);
    }
  else if (kind == CAPTURE_PERF_SAMPLE_FAULT_COMPLETION)
    {
      int64_t trap_ns = self->min_fault_gap_ns <= MAX_TRAP_NS ? self->min_fault_gap_ns : 0;
      int64_t duration_ns = capture_state_tracker_end_fault (tracker, time_ns, trap_ns);

      if (duration_ns >= 0)
        capture_fault_budget_add_timed_fault (&self->fault_budget, duration_ns);
    }
}

static void
handle_sample (CapturePerfSource *self, const struct perf_event_header *record, int64_t time_ns, guint ring)
{
  bool is_in_user_mode = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
  CaptureStateTracker *tracker;
  CapturePerfThread *thread;
  CapturePerfSample sample;

  capture_perf_events_decode_sample (self->events, record, &sample);
  if (sample.kind == CAPTURE_PERF_SAMPLE_WAKING)
    {
      handle_waking (self, &sample, time_ns);
      return;
    }

  /* In kernel mode, a thread runs on after its exit record. */
  thread = capture_perf_threads_find (self->threads, sample.tid);
  if (thread == nullptr && (!is_in_user_mode || sample.tid <= 0))
    return;
  if (thread == nullptr)
    thread = ensure_thread (self, time_ns, sample.pid, sample.tid);

  thread->is_in_exec &= !is_in_user_mode;
  if (sample.kind == CAPTURE_PERF_SAMPLE_STACK && !is_duplicate_sample (self, thread, ring, sample.event_id))
    add_stack_sample (self, thread, &sample, time_ns);

  if ((tracker = use_tracker (self, thread, time_ns)) == nullptr)
    return;

  if (sample.kind == CAPTURE_PERF_SAMPLE_STACK)
    capture_state_tracker_add_sample (tracker, time_ns, is_in_user_mode);
  else
    handle_fault (self, tracker, sample.kind, time_ns);
}

static void
handle_record (const struct perf_event_header *record, int64_t time_ns, guint ring, gpointer user_data)
{
  CapturePerfSource *self = user_data;

  switch (record->type)
    {
    case PERF_RECORD_SAMPLE:
      handle_sample (self, record, time_ns, ring);
      break;

    case PERF_RECORD_SWITCH:
      handle_switch (self, (const void *) record, time_ns);
      break;

    case PERF_RECORD_FORK:
      handle_fork (self, (const void *) record, time_ns);
      break;

    case PERF_RECORD_EXIT:
      handle_exit (self, (const void *) record, time_ns);
      break;

    case PERF_RECORD_COMM:
      handle_name (self, (const void *) record, time_ns);
      break;

    case PERF_RECORD_MMAP2:
      handle_mapping (self, (const void *) record, time_ns);
      break;

    default:
      break;
    }
}

/* Any thread may have run on the CPU whose ring overflowed. */
static void
handle_overflow (int64_t start_ns, int64_t end_ns, gpointer user_data)
{
  CapturePerfSource *self = user_data;
  g_autoptr (GPtrArray) threads = capture_perf_threads_list (self->threads, 0);

  for (guint i = 0; i < threads->len; i++)
    set_state (self, threads->pdata[i], start_ns, CAPTURE_THREAD_UNKNOWN);

  self->n_overflows += start_ns >= self->overflow_end_ns;
  self->overflow_duration_ns += MAX (end_ns - MAX (start_ns, self->overflow_end_ns), 0);
  self->overflow_end_ns = MAX (self->overflow_end_ns, end_ns);
  self->needs_recovery = true;
}

static void
read_records (CapturePerfSource *self, int64_t until_ns)
{
  static const CapturePerfHandlers handlers = { handle_record, handle_overflow };

  capture_perf_rings_read (self->rings, until_ns, &handlers, self);
}

/* Reads from /proc the threads, states and mappings whose records may have been lost. */
static void
recover_from_overflow (CapturePerfSource *self, int64_t time_ns)
{
  g_autoptr (GPtrArray) threads = capture_perf_threads_list (self->threads, 0);
  g_autoptr (GHashTable) pids = g_hash_table_new (nullptr, nullptr);

  self->needs_recovery = false;
  for (guint i = 0; i < threads->len; i++)
    {
      CapturePerfThread *thread = threads->pdata[i];
      g_autoptr (GArray) tids = nullptr;

      thread->is_in_exec = false;
      capture_perf_threads_verify (self->threads, thread);
      if (!g_hash_table_add (pids, GINT_TO_POINTER (thread->pid)))
        continue;

      capture_address_space_load (capture_thread_table_get_address_space (self->table, thread->pid));
      tids = capture_proc_list_ids (thread->pid);
      for (guint j = 0; j < tids->len; j++)
        {
          int tid = g_array_index (tids, int, j);
          CaptureProcStat stat;

          if (capture_perf_threads_find (self->threads, tid) == nullptr &&
              capture_proc_read_thread_stat (thread->pid, tid, &stat) && !stat.is_exiting)
            ensure_thread (self, time_ns, thread->pid, tid);
        }
    }
}

/* Opens events on the threads in @tids that are not in @visited. Returns 0 or an errno value. */
static int
open_new_threads (CapturePerfSource *self,
                  int pid,
                  const GArray *tids,
                  CapturePerfSet set,
                  GHashTable *visited)
{
  for (guint i = 0; i < tids->len; i++)
    {
      int64_t time_ns = capture_observer_get_time_ns ();
      int tid = g_array_index (tids, int, i);
      int error;

      if (!g_hash_table_add (visited, GINT_TO_POINTER (tid)))
        continue;

      /* Opening many threads takes longer than a ring takes to fill. */
      read_records (self, time_ns);

      error = capture_perf_events_open_thread (self->events, tid, set);
      if (error == 0)
        ensure_thread (self, time_ns, pid, tid);
      else if (error != ESRCH)
        return error;
    }

  return 0;
}

/* Stops tracking the threads of @pid, or all if it is 0, but leaves them in the table. */
static void
forget_threads (CapturePerfSource *self, int pid, int64_t time_ns)
{
  g_autoptr (GPtrArray) threads = nullptr;

  read_records (self, time_ns);

  threads = capture_perf_threads_list (self->threads, pid);
  for (guint i = 0; i < threads->len; i++)
    capture_perf_threads_remove (self->threads, threads->pdata[i], time_ns);
}

int
capture_perf_source_attach (CapturePerfSource *self, int pid)
{
  g_autoptr (GHashTable) visited = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GArray) tids = capture_proc_list_ids (pid);
  CapturePerfSet set = capture_perf_events_choose_set (self->events, tids->len);
  guint first_event = capture_perf_events_get_count (self->events);
  CaptureAddressSpace *space;
  int error = 0;

  /* A listing may skip a thread while another exits, so one without new threads is not enough. */
  for (guint round = 0, n_stable_rounds = 0; round < MAX_ATTACH_ROUNDS && n_stable_rounds < 2 && error == 0;
       round++)
    {
      guint n_visited = g_hash_table_size (visited);

      error = open_new_threads (self, pid, tids, set, visited);
      n_stable_rounds = g_hash_table_size (visited) == n_visited ? n_stable_rounds + 1 : 0;

      g_array_unref (tids);
      tids = capture_proc_list_ids (pid);
    }

  if (capture_perf_events_get_count (self->events) == first_event)
    return error != 0 ? error : ESRCH;

  if (error != 0)
    {
      capture_perf_events_close_from (self->events, first_event);
      forget_threads (self, pid, capture_observer_get_time_ns ());
      return error;
    }

  if ((space = capture_thread_table_get_address_space (self->table, pid)) != nullptr)
    capture_address_space_load (space);

  self->wakeups.lacks_notifications |= set != CAPTURE_PERF_SET_FULL;
  if (set != CAPTURE_PERF_SET_FULL && self->options.has_thread_states)
    capture_thread_table_add_diagnostic (
        self->table, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PAGE_FAULTS_NOT_OBSERVED, pid));

  return 0;
}

int
capture_perf_source_prepare_launch (CapturePerfSource *self)
{
  CapturePerfSet set = capture_perf_events_choose_set (self->events, 1);

  self->wakeups.lacks_notifications |= set != CAPTURE_PERF_SET_FULL;
  return capture_perf_events_open_for_exec (self->events, set);
}

static void
update_fault_timing (CapturePerfSource *self)
{
  int64_t time_ns = capture_observer_get_time_ns ();
  int64_t cpu_time_ns;

  if (!capture_fault_budget_update (&self->fault_budget, time_ns))
    return;

  cpu_time_ns = capture_observer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  capture_perf_events_set_fault_timing (self->events, !self->fault_budget.is_exhausted);
  capture_fault_budget_add_overhead (&self->fault_budget,
                                     capture_observer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID) - cpu_time_ns);
}

int64_t
capture_perf_source_poll (CapturePerfSource *self)
{
  int64_t time_ns = capture_observer_get_time_ns ();
  int64_t next_ns;

  read_records (self, time_ns);

  /* A context switch between that read and the request sends no notification. */
  if (self->options.has_thread_states && capture_perf_wakeups_update (&self->wakeups, self->rings, time_ns))
    {
      time_ns = capture_observer_get_time_ns ();
      read_records (self, time_ns);
    }

  update_fault_timing (self);
  if (self->needs_recovery && time_ns >= self->overflow_end_ns)
    recover_from_overflow (self, time_ns);

  next_ns = self->needs_recovery ? time_ns : capture_perf_threads_update (self->threads, time_ns);
  return self->options.has_thread_states && !self->wakeups.awaits_notification
             ? MIN (next_ns, time_ns + CAPTURE_PERF_POLL_INTERVAL_NS)
             : next_ns;
}

int
capture_perf_source_get_fd (CapturePerfSource *self)
{
  uint64_t n_samples_per_poll =
      (uint64_t) self->options.sample_rate_hz * CAPTURE_PERF_POLL_INTERVAL_NS / 1'000'000'000 + 1;
  bool is_polling = self->options.has_thread_states && !self->wakeups.awaits_notification;

  return is_polling && capture_perf_rings_has_capacity (self->rings, n_samples_per_poll)
             ? -1
             : capture_perf_rings_get_fd (self->rings);
}

int
capture_perf_source_take_detached_process (CapturePerfSource *self)
{
  return GPOINTER_TO_INT (g_queue_pop_head (&self->detached_pids));
}

void
capture_perf_source_finish (CapturePerfSource *self, int64_t time_ns)
{
  forget_threads (self, 0, time_ns);

  if (self->n_overflows > 0)
    capture_thread_table_add_diagnostic (
        self->table, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_RING_OVERFLOW, self->n_overflows,
                                             self->overflow_duration_ns));
}
