#include "capture-thread-registry-private.h"

#include "writer/capture-writer-internal.h"

/* A process's last threads may be observed for this long after the reader of its segment has seen it exit. */
static constexpr int64_t MAX_EXIT_DURATION_NS = 50'000'000;

/* One definition of a process. */
typedef struct
{
  guint id;
  bool is_probed;
  int64_t first_probe_ns;
  GHashTable *threads; /* namespace tid to 1 + the id of its latest definition */
} Program;

typedef struct
{
  guint id;
  CaptureThreadState state;
} ObservedThread;

struct _CaptureThreadRegistry
{
  CaptureWriter *writer;
  GHashTable *processes; /* pid to a GQueue of Program, whose head receives the observations */
  GHashTable *threads;   /* tid to ObservedThread, while it runs */
  bool has_probed_thread;
  bool has_custom_clock;
};

static void
free_program (gpointer data)
{
  g_hash_table_unref (((Program *) data)->threads);
  g_free (data);
}

static void
free_programs (gpointer programs)
{
  g_queue_free_full (programs, free_program);
}

CaptureThreadRegistry *
capture_thread_registry_new (CaptureWriter *writer)
{
  CaptureThreadRegistry *self = g_new0 (CaptureThreadRegistry, 1);

  self->writer = writer;
  self->processes = g_hash_table_new_full (nullptr, nullptr, nullptr, free_programs);
  self->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  return self;
}

void
capture_thread_registry_free (CaptureThreadRegistry *self)
{
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->threads);
  g_free (self);
}

static GQueue *
ensure_programs (CaptureThreadRegistry *self, int pid)
{
  GQueue *programs = g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));

  if (programs == nullptr)
    {
      programs = g_queue_new ();
      g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), programs);
    }

  return programs;
}

static Program *
append_program (CaptureThreadRegistry *self, GQueue *programs, int pid, const char *name)
{
  Program *program = g_new (Program, 1);

  *program = (Program){
    .id = capture_writer_add_observed_process (self->writer, pid, name, g_get_host_name ()),
    .first_probe_ns = CAPTURE_TIME_MAX,
    .threads = g_hash_table_new (nullptr, nullptr),
  };
  g_queue_push_tail (programs, program);
  return program;
}

static const CaptureThread *
get_definition (CaptureThreadRegistry *self, guint thread)
{
  return &capture_writer_get_thread_zones (self->writer, thread)->thread;
}

/* Returns the definition that has @tid at @time_ns, or nullptr. */
static const CaptureThread *
find_thread (CaptureThreadRegistry *self, const Program *program, int tid, int64_t time_ns)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (program->threads, GINT_TO_POINTER (tid)));
  const CaptureThread *thread = number > 0 ? get_definition (self, number - 1) : nullptr;

  return thread != nullptr && (thread->end_ns == CAPTURE_NO_END || thread->end_ns >= time_ns) ? thread
                                                                                              : nullptr;
}

static guint
add_thread (CaptureThreadRegistry *self, Program *program, int tid, int64_t start_ns)
{
  guint id = capture_writer_add_observed_thread (self->writer, program->id, tid, "", start_ns);

  g_hash_table_insert (program->threads, GINT_TO_POINTER (tid), GUINT_TO_POINTER (id + 1));
  return id;
}

guint
capture_thread_registry_add_probed_process (CaptureThreadRegistry *self, int pid, const char *name)
{
  GQueue *programs = ensure_programs (self, pid);
  Program *program = g_queue_peek_tail (programs);

  if (program == nullptr || program->is_probed)
    program = append_program (self, programs, pid, name);

  program->is_probed = true;
  capture_writer_rename_process (self->writer, program->id, name);
  capture_writer_mark_process_probed (self->writer, program->id);
  return program->id;
}

static int
compare_program_id (gconstpointer program, gconstpointer id)
{
  return ((const Program *) program)->id != GPOINTER_TO_UINT (id);
}

guint
capture_thread_registry_add_probed_thread (CaptureThreadRegistry *self,
                                           int pid,
                                           guint process,
                                           int tid,
                                           int64_t start_ns)
{
  GQueue *programs = g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));
  const GList *link = programs != nullptr
                          ? g_queue_find_custom (programs, GUINT_TO_POINTER (process), compare_program_id)
                          : nullptr;

  self->has_probed_thread = true;
  if (link == nullptr)
    return capture_writer_add_thread (self->writer, process, tid, "", start_ns);

  Program *program = link->data;
  const CaptureThread *thread = find_thread (self, program, tid, start_ns);
  guint id =
      thread != nullptr && thread->probe_order == 0 ? thread->id : add_thread (self, program, tid, start_ns);

  program->first_probe_ns = MIN (program->first_probe_ns, start_ns);
  capture_writer_mark_thread_probed (self->writer, id);
  return id;
}

bool
capture_thread_registry_has_probed_thread (CaptureThreadRegistry *self)
{
  return self->has_probed_thread;
}

void
capture_thread_registry_mark_custom_clock (CaptureThreadRegistry *self)
{
  self->has_custom_clock = true;
}

bool
capture_thread_registry_has_custom_clock (CaptureThreadRegistry *self)
{
  return self->has_custom_clock;
}

static void
end_state (CaptureThreadRegistry *self, const ObservedThread *thread, int64_t time_ns)
{
  if (thread->state != CAPTURE_THREAD_UNKNOWN)
    capture_writer_set_thread_state (self->writer, thread->id, time_ns, &(CaptureStateChange){});
}

/* A thread with probes is ended by their reader. One that ends exactly with its process has not exited by
 * itself, which is what a report of a crash relies on. */
static void
end_thread (CaptureThreadRegistry *self, const ObservedThread *thread, int64_t time_ns)
{
  const CaptureThread *definition = get_definition (self, thread->id);

  end_state (self, thread, time_ns);
  if (definition->probe_order == 0 || definition->end_ns != CAPTURE_NO_END)
    capture_writer_end_thread (self->writer, thread->id, MAX (time_ns, definition->end_ns));
}

static int64_t
get_process_end_ns (CaptureThreadRegistry *self, guint process)
{
  return ((const CaptureWriterProcess *) g_ptr_array_index (self->writer->processes, process))
      ->definition.end_ns;
}

/* Keeps the last observations of a process with probes from moving its end. */
static int64_t
clamp_to_process (CaptureThreadRegistry *self, const ObservedThread *thread, int64_t time_ns)
{
  int64_t end_ns = get_process_end_ns (self, get_definition (self, thread->id)->process);

  return end_ns != CAPTURE_NO_END && time_ns - end_ns < MAX_EXIT_DURATION_NS ? MIN (time_ns, end_ns)
                                                                             : time_ns;
}

/* The reader of the old segment notices an exec() only at its next poll, and that of the new one may be ahead
 * of the observations. */
static bool
has_ended_at_exec (GQueue *programs, int64_t exec_ns)
{
  const Program *program = g_queue_peek_head (programs);

  return program != nullptr && (program->first_probe_ns < exec_ns ||
                                (program->first_probe_ns == CAPTURE_TIME_MAX && programs->length > 1));
}

static ObservedThread *
begin_thread (CaptureThreadRegistry *self,
              Program *program,
              const CaptureObservation *observation,
              int64_t time_ns)
{
  ObservedThread *thread = g_new0 (ObservedThread, 1);
  const CaptureThread *probed = find_thread (self, program, observation->thread.namespace_tid, time_ns);

  thread->id =
      probed != nullptr ? probed->id : add_thread (self, program, observation->thread.namespace_tid, time_ns);
  capture_writer_extend_thread (self->writer, thread->id, time_ns);
  g_hash_table_insert (self->threads, GINT_TO_POINTER (observation->tid), thread);

  return thread;
}

static void
describe_thread (CaptureThreadRegistry *self,
                 ObservedThread *thread,
                 const CaptureObservation *observation,
                 int64_t time_ns)
{
  GQueue *programs = ensure_programs (self, observation->pid);
  CaptureThreadState state = thread != nullptr ? thread->state : CAPTURE_THREAD_UNKNOWN;

  if (observation->thread.follows_exec && has_ended_at_exec (programs, time_ns))
    {
      if (thread != nullptr)
        end_thread (self, g_steal_pointer (&thread), time_ns);
      free_program (g_queue_pop_head (programs));
    }

  Program *program = programs->length > 0 ? g_queue_peek_head (programs)
                                          : append_program (self, programs, observation->pid,
                                                            observation->thread.process_name);

  if (thread == nullptr)
    thread = begin_thread (self, program, observation, time_ns);
  if (thread->state != state)
    capture_writer_set_thread_state (self->writer, thread->id, time_ns, &(CaptureStateChange){ state });
  thread->state = state;

  /* The names that the probes report are not truncated, and may be custom ones. */
  if (!program->is_probed)
    capture_writer_rename_process (self->writer, program->id, observation->thread.process_name);
  if (get_definition (self, thread->id)->probe_order == 0)
    capture_writer_rename_thread (self->writer, thread->id, observation->thread.name);
}

static void
end_process (CaptureThreadRegistry *self, int pid, int64_t time_ns)
{
  const Program *program = g_queue_peek_head (ensure_programs (self, pid));

  if (program != nullptr && !program->is_probed)
    capture_writer_end_process (self->writer, program->id, time_ns);
  g_hash_table_remove (self->processes, GINT_TO_POINTER (pid));
}

void
capture_thread_registry_add_observation (CaptureThreadRegistry *self,
                                         const CaptureObservation *observation,
                                         int64_t time_ns)
{
  ObservedThread *thread = g_hash_table_lookup (self->threads, GINT_TO_POINTER (observation->tid));

  if (thread != nullptr && observation->kind != CAPTURE_OBSERVATION_THREAD)
    time_ns = clamp_to_process (self, thread, time_ns);

  switch (observation->kind)
    {
    case CAPTURE_OBSERVATION_THREAD:
      describe_thread (self, thread, observation, time_ns);
      break;

    case CAPTURE_OBSERVATION_STATE:
      if (thread == nullptr)
        break;
      thread->state = observation->state.state;
      capture_writer_set_thread_state (self->writer, thread->id, time_ns, &observation->state);
      break;

    case CAPTURE_OBSERVATION_SAMPLE:
      if (thread != nullptr)
        capture_writer_add_sample (self->writer, thread->id, time_ns, observation->sample.period_ns,
                                   &observation->sample.stack);
      break;

    case CAPTURE_OBSERVATION_THREAD_EXIT:
      if (thread != nullptr)
        end_thread (self, thread, time_ns);
      g_hash_table_remove (self->threads, GINT_TO_POINTER (observation->tid));
      break;

    case CAPTURE_OBSERVATION_PROCESS_EXIT:
      end_process (self, observation->pid, time_ns);
      break;

    case CAPTURE_OBSERVATION_DIAGNOSTIC:
      capture_writer_take_warning (self->writer, capture_diagnostic_ref (observation->diagnostic));
      break;

    default:
      g_assert_not_reached ();
    }
}

void
capture_thread_registry_end_states (CaptureThreadRegistry *self, int64_t time_ns)
{
  GHashTableIter iter;
  const ObservedThread *thread;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, nullptr, (gpointer *) &thread))
    end_state (self, thread, time_ns);
  g_hash_table_remove_all (self->threads);
}
