/* Keeps each thread's observations in time order, whatever its source reports, and drops states and samples
 * while the queue is full. */
#include "config.h"

#include "capture-thread-table-private.h"

#include "capture-observation-queue-private.h"
#include "capture-proc-thread-private.h"

typedef struct
{
  int pid;
  const char *name;
  CaptureAddressSpace *space;
  guint n_threads;
  int64_t last_exit_ns;
  bool is_in_collector_namespace; /* known to be, so that its threads' ids need no lookup */
} Process;

typedef struct
{
  Process *process;
  int tid;
  int namespace_tid;
  const char *name;
  CaptureThreadState state;
  int64_t state_ns;
  int64_t sample_ns;
} Thread;

struct _CaptureThreadTable
{
  CaptureObservationQueue *queue;
  CaptureBinaryCache *binaries;
  CaptureStallInspector *inspector;
  GHashTable *processes; /* by pid */
  GHashTable *threads;   /* by tid */
  GStringChunk *names;
  uint64_t n_dropped;
};

static void
process_free (gpointer data)
{
  Process *process = data;

  capture_address_space_free (process->space);
  g_free (process);
}

CaptureThreadTable *
capture_thread_table_new (CaptureObservationQueue *queue, CaptureBinaryCache *binaries)
{
  CaptureThreadTable *self = g_new0 (CaptureThreadTable, 1);

  self->queue = queue;
  self->binaries = binaries;
  self->inspector = capture_stall_inspector_new ();
  self->processes = g_hash_table_new_full (nullptr, nullptr, nullptr, process_free);
  self->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  self->names = g_string_chunk_new (1024);
  return self;
}

void
capture_thread_table_free (CaptureThreadTable *self)
{
  capture_stall_inspector_free (self->inspector);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->processes);
  g_string_chunk_free (self->names);
  g_free (self);
}

static Process *
find_process (CaptureThreadTable *self, int pid)
{
  return g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));
}

static Thread *
find_thread (CaptureThreadTable *self, int tid)
{
  return g_hash_table_lookup (self->threads, GINT_TO_POINTER (tid));
}

/* Returns @name as a string that lives as long as the table. If it is nullptr, reads the thread's name. */
static const char *
intern_name (CaptureThreadTable *self, int pid, int tid, const char *name)
{
  CaptureProcStat stat;

  if (name != nullptr)
    return g_string_chunk_insert_const (self->names, name);

  return g_string_chunk_insert_const (self->names,
                                      capture_proc_read_thread_stat (pid, tid, &stat) ? stat.name : "");
}

static CaptureObservation
make_observation (const Thread *thread, CaptureObservationKind kind, int64_t time_ns)
{
  return (CaptureObservation){
    .kind = kind, .time_ns = time_ns, .pid = thread->process->pid, .tid = thread->tid
  };
}

static void
push_thread (CaptureThreadTable *self, const Thread *thread, int64_t time_ns, bool follows_exec)
{
  CaptureObservation observation =
      make_observation (thread, CAPTURE_OBSERVATION_THREAD, MAX (time_ns, thread->state_ns));

  observation.thread.name = thread->name;
  observation.thread.process_name = thread->process->name;
  observation.thread.namespace_tid = thread->namespace_tid;
  observation.thread.follows_exec = follows_exec;
  capture_observation_queue_push (self->queue, &observation, nullptr, nullptr);
}

static Process *
insert_process (CaptureThreadTable *self, int pid, const char *name, CaptureAddressSpace *space)
{
  Process *process = g_new0 (Process, 1);

  *process = (Process){ .pid = pid, .name = name, .space = space };
  g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), process);
  return process;
}

static Thread *
insert_thread (CaptureThreadTable *self, int64_t time_ns, Process *process, int tid, const char *name)
{
  Thread *thread = g_new0 (Thread, 1);
  CaptureProcStatus status;

  *thread = (Thread){ .process = process,
                      .tid = tid,
                      .namespace_tid = tid,
                      .name = name,
                      .state_ns = time_ns,
                      .sample_ns = time_ns };
  if (!process->is_in_collector_namespace && capture_proc_read_status (tid, &status))
    {
      thread->namespace_tid = status.namespace_tid;
      process->is_in_collector_namespace = !status.is_in_child_namespace;
    }

  process->n_threads++;
  g_hash_table_insert (self->threads, GINT_TO_POINTER (tid), thread);
  return thread;
}

void
capture_thread_table_add_thread (CaptureThreadTable *self,
                                 int64_t time_ns,
                                 int pid,
                                 int tid,
                                 const char *name)
{
  Process *process = find_process (self, pid);
  Thread *thread = find_thread (self, tid);

  name = intern_name (self, pid, tid, name);
  if (thread != nullptr && (thread->name == name || thread->process != process))
    return;

  if (process == nullptr)
    process = insert_process (self, pid, intern_name (self, pid, pid, tid == pid ? name : nullptr),
                              capture_address_space_new (self->binaries, pid));

  if (thread == nullptr)
    thread = insert_thread (self, time_ns, process, tid, name);
  else
    capture_stall_inspector_forget_thread (self->inspector, pid, tid);

  thread->name = name;
  if (tid == pid)
    process->name = name;

  push_thread (self, thread, time_ns, false);
}

void
capture_thread_table_fork_thread (CaptureThreadTable *self, int64_t time_ns, int pid, int tid, int parent_tid)
{
  const Thread *parent = find_thread (self, parent_tid);

  if (parent != nullptr && find_process (self, pid) == nullptr)
    insert_process (self, pid, parent->name, capture_address_space_fork (parent->process->space, pid));

  capture_thread_table_add_thread (self, time_ns, pid, tid, parent != nullptr ? parent->name : nullptr);
}

void
capture_thread_table_remove_thread (CaptureThreadTable *self, int64_t time_ns, int tid)
{
  Thread *thread = find_thread (self, tid);
  CaptureObservation observation;
  Process *process;

  if (thread == nullptr)
    return;

  process = thread->process;
  time_ns = MAX (time_ns, MAX (thread->state_ns, thread->sample_ns));
  capture_thread_table_set_state (self, tid, time_ns, CAPTURE_THREAD_UNKNOWN, nullptr);

  observation = make_observation (thread, CAPTURE_OBSERVATION_THREAD_EXIT, time_ns);
  capture_observation_queue_push (self->queue, &observation, nullptr, nullptr);
  capture_stall_inspector_forget_thread (self->inspector, process->pid, tid);
  g_hash_table_remove (self->threads, GINT_TO_POINTER (tid));

  process->last_exit_ns = MAX (process->last_exit_ns, time_ns);
  if (--process->n_threads > 0)
    return;

  observation.kind = CAPTURE_OBSERVATION_PROCESS_EXIT;
  observation.time_ns = process->last_exit_ns;
  capture_observation_queue_push (self->queue, &observation, nullptr, nullptr);
  capture_stall_inspector_forget_process (self->inspector, process->pid);
  g_hash_table_remove (self->processes, GINT_TO_POINTER (process->pid));
}

void
capture_thread_table_reset_process (CaptureThreadTable *self, int64_t time_ns, int pid, const char *name)
{
  Process *process = find_process (self, pid);
  Thread *thread = find_thread (self, pid);

  if (process == nullptr)
    return;

  capture_address_space_clear (process->space);
  capture_stall_inspector_forget_process (self->inspector, pid);

  process->name = intern_name (self, pid, pid, name);
  if (thread == nullptr)
    thread = insert_thread (self, time_ns, process, pid, process->name);

  thread->name = process->name;
  push_thread (self, thread, time_ns, true);
}

bool
capture_thread_table_has_process (CaptureThreadTable *self, int pid)
{
  return find_process (self, pid) != nullptr;
}

CaptureAddressSpace *
capture_thread_table_get_address_space (CaptureThreadTable *self, int pid)
{
  Process *process = find_process (self, pid);

  return process != nullptr ? process->space : nullptr;
}

CaptureStallInspector *
capture_thread_table_get_inspector (CaptureThreadTable *self)
{
  return self->inspector;
}

void
capture_thread_table_set_state (CaptureThreadTable *self,
                                int tid,
                                int64_t time_ns,
                                CaptureThreadState state,
                                const CaptureStallReading *reading)
{
  Thread *thread = find_thread (self, tid);
  CaptureObservation observation;

  if (thread == nullptr)
    return;

  if (state != CAPTURE_THREAD_UNKNOWN && capture_observation_queue_is_full (self->queue))
    {
      self->n_dropped++;
      state = CAPTURE_THREAD_UNKNOWN;
      reading = nullptr;
    }

  if (state == CAPTURE_THREAD_UNKNOWN && thread->state == CAPTURE_THREAD_UNKNOWN)
    return;

  thread->state = state;
  thread->state_ns = MAX (thread->state_ns, time_ns);
  observation = make_observation (thread, CAPTURE_OBSERVATION_STATE, thread->state_ns);
  observation.state =
      (CaptureStateChange){ .state = state,
                            .n_page_faults = reading != nullptr ? reading->n_page_faults : 0 };
  capture_observation_queue_push (self->queue, &observation, reading,
                                  reading != nullptr ? &reading->stack : nullptr);
}

void
capture_thread_table_add_sample (CaptureThreadTable *self,
                                 int tid,
                                 int64_t time_ns,
                                 int64_t period_ns,
                                 const CaptureUnwindResult *stack)
{
  Thread *thread = find_thread (self, tid);
  CaptureObservation observation;

  if (thread == nullptr)
    return;

  if (capture_observation_queue_is_full (self->queue))
    {
      self->n_dropped++;
      return;
    }

  thread->sample_ns = MAX (thread->sample_ns, time_ns);
  observation = make_observation (thread, CAPTURE_OBSERVATION_SAMPLE, thread->sample_ns);
  observation.sample.period_ns = period_ns;
  capture_observation_queue_push (self->queue, &observation, nullptr, stack);
}

CaptureThreadRef
capture_thread_table_describe_thread (CaptureThreadTable *self, int pid, int tid)
{
  const Thread *thread = find_thread (self, tid);
  const char *name = thread != nullptr ? thread->name : intern_name (self, pid, tid, nullptr);

  return (CaptureThreadRef){ .pid = pid, .tid = tid, .name = name[0] != '\0' ? name : nullptr };
}

void
capture_thread_table_add_diagnostic (CaptureThreadTable *self, CaptureDiagnostic *diagnostic)
{
  CaptureObservation observation = { .kind = CAPTURE_OBSERVATION_DIAGNOSTIC, .diagnostic = diagnostic };

  capture_observation_queue_push (self->queue, &observation, nullptr, nullptr);
}

static void
forward_inspector_diagnostics (CaptureThreadTable *self)
{
  CaptureDiagnostic *diagnostic;

  while ((diagnostic = capture_stall_inspector_take_diagnostic (self->inspector)) != nullptr)
    capture_thread_table_add_diagnostic (self, diagnostic);
}

void
capture_thread_table_flush (CaptureThreadTable *self, int64_t watermark_ns)
{
  forward_inspector_diagnostics (self);
  capture_observation_queue_flush (self->queue, watermark_ns);
}

void
capture_thread_table_finish (CaptureThreadTable *self, int64_t time_ns)
{
  GHashTableIter iter;
  gpointer tid;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, &tid, nullptr))
    capture_thread_table_set_state (self, GPOINTER_TO_INT (tid), time_ns, CAPTURE_THREAD_UNKNOWN, nullptr);

  if (self->n_dropped > 0)
    capture_thread_table_add_diagnostic (
        self, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_OBSERVATIONS_DROPPED, self->n_dropped));

  forward_inspector_diagnostics (self);
  capture_observation_queue_close (self->queue);
}
