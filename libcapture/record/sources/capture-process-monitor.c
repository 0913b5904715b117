#include "capture-process-monitor-private.h"

#include "capture-segment-reader-private.h"
#include "capture-source-group-private.h"

/* Enough for the largest backlog. */
static constexpr guint MAX_CATCH_UP_POLLS = 50'000;

/* A shell that is left running may be about to start an instrumented program, or may never exit. */
static constexpr int64_t UNINSTRUMENTED_TIMEOUT_NS = 1'000'000'000;
static constexpr int64_t DESCENDANT_SCAN_INTERVAL_NS = 50'000'000;

/* The wait for descendants, after the command and the recorded processes have exited. */
typedef struct
{
  int64_t start_ns; /* -1 while there is something to record */
  int64_t next_scan_ns;
  guint n_empty_scans;
} DescendantWait;

/* A child starts inside its parent's open zones, so it is not polled until the parent's backlog has been read
 * up to the fork. Its source has been started, so its chunks are spilled meanwhile. */
typedef struct
{
  CaptureDataSource *source;
  int pid;
  uint64_t fork_token;
  int64_t registered_ns;
} ForkedChild;

typedef struct
{
  CaptureDataSource parent;
  CaptureProcessTree *tree;
  CaptureListener *listener;
  GSubprocess *command;
  GPtrArray *segments;                    /* those that have been opened, and have no source yet */
  CaptureObservationReader *observations; /* or nullptr */
  CaptureSpiller *spiller;
  CaptureClock *clock;
  CaptureWriter *writer;
  CaptureSourceGroup *sources; /* tagged with their pids */
  GQueue forked_children;      /* ForkedChild, in the order of their registration */
  DescendantWait wait;
  int64_t poll_ns; /* when the last poll began */
  bool has_probes; /* the last poll found an instrumented process */
  bool had_command;
  int64_t command_end_ns; /* when the command was found to have exited; 0 until then */
  int64_t observed_ns;    /* the watermark of the observations */
  int64_t end_ns;
} CaptureProcessMonitor;

static const char *
get_session (CaptureProcessMonitor *self)
{
  return self->listener != nullptr ? capture_listener_get_path (self->listener) : nullptr;
}

/* Creates and starts the source of one process. Takes ownership of @segment. */
static CaptureDataSource *
start_process (CaptureProcessMonitor *self, CaptureSegmentView *segment, bool is_active)
{
  capture_process_tree_add_segment (self->tree, segment);

  /* Before recording is activated, so that every child forked during the recording registers. A process
   * that has registered may know only the session's id. */
  if (self->listener != nullptr)
    g_strlcpy (segment->header->session, get_session (self), sizeof segment->header->session);

  CaptureDataSource *source = capture_segment_reader_new (
      segment, is_active,
      self->observations != nullptr ? capture_observation_reader_get_registry (self->observations) : nullptr,
      self->spiller, self->clock, self->writer);
  source->klass->start (source);
  return source;
}

static void
on_source_finished (int pid, gpointer user_data)
{
  capture_process_tree_remove_segment (((CaptureProcessMonitor *) user_data)->tree, pid);
}

static void
add_opened_segments (CaptureProcessMonitor *self)
{
  while (self->segments->len > 0)
    {
      CaptureSegmentView *segment = g_ptr_array_steal_index (self->segments, 0);

      capture_source_group_add_started (self->sources, start_process (self, segment, false), segment->pid);
    }
}

static void
attach_descendants (CaptureProcessMonitor *self)
{
  g_autoptr (GPtrArray) failures = g_ptr_array_new ();

  capture_process_tree_open_new_segments (self->tree, get_session (self), self->segments, failures);

  /* A flight recorder has kept the earlier records. */
  for (guint i = 0; i < self->segments->len; i++)
    {
      const CaptureSegmentView *segment = g_ptr_array_index (self->segments, i);

      if (!segment->is_flight)
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_PROCESS_FOUND_LATE, segment->pid,
                                    segment->name);
    }

  add_opened_segments (self);
  for (guint i = 0; i < failures->len; i++)
    capture_writer_take_warning (self->writer, g_ptr_array_index (failures, i));
}

static void
add_registered_source (CaptureProcessMonitor *self, CaptureDataSource *source, int pid)
{
  capture_source_group_add_started (self->sources, source, pid);

  /* A script may have run thousands of short programs, and each holds descriptors until it is finished. */
  capture_source_group_poll_newest (self->sources);
}

/* Adds the children whose forks have been read. With @must_add_all, reads the backlog until that is all. */
static void
add_forked_children (CaptureProcessMonitor *self, bool must_add_all)
{
  guint n_polls = 0;

  while (self->forked_children.length > 0)
    {
      ForkedChild *child = g_queue_peek_head (&self->forked_children);

      /* The fork may also be missing from the recording. */
      if (capture_writer_has_fork_stack (self->writer, child->fork_token) ||
          (capture_source_group_poll (self->sources) & CAPTURE_POLL_BACKLOG) == 0 ||
          capture_source_group_get_watermark_ns (self->sources) >= child->registered_ns ||
          ++n_polls > MAX_CATCH_UP_POLLS)
        {
          add_registered_source (self, child->source, child->pid);
          g_free (g_queue_pop_head (&self->forked_children));
        }
      else if (!must_add_all)
        return;
    }
}

static void
free_forked_child (gpointer child)
{
  capture_data_source_free (((ForkedChild *) child)->source);
  g_free (child);
}

static bool
is_descendant (int pid, gpointer tree)
{
  return capture_process_tree_contains (tree, pid);
}

static void
accept_registrations (CaptureProcessMonitor *self)
{
  CaptureRegisteredProcess process;

  while (self->listener != nullptr &&
         capture_listener_receive (self->listener, is_descendant, self->tree, &process))
    {
      if (process.fd < 0)
        {
          capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_PROCESS_NOT_RECORDED, process.pid,
                                      (const char *) process.name, process.error_number);
          continue;
        }

      g_autoptr (GError) error = nullptr;
      CaptureSegmentView *segment = capture_segment_view_new (process.fd, process.pid, false, &error);
      if (segment == nullptr)
        {
          capture_writer_take_warning (self->writer, capture_diagnostic_new_from_error (error));
          continue;
        }

      uint64_t fork_token = __atomic_load_n (&segment->header->fork_token, __ATOMIC_RELAXED);
      CaptureDataSource *source = start_process (self, segment, true);
      if (fork_token == 0)
        {
          add_registered_source (self, source, process.pid);
          continue;
        }

      ForkedChild child = { source, process.pid, fork_token, capture_clock_get_now (self->clock) };
      g_queue_push_tail (&self->forked_children, g_memdup2 (&child, sizeof child));
      if (self->forked_children.length == 1)
        add_forked_children (self, false);
    }
}

/* Returns whether to keep waiting. A forked child registers only at its first probe, which in a daemon comes
 * after its parent has exited. */
static bool
wait_for_descendants (CaptureProcessMonitor *self)
{
  DescendantWait *wait = &self->wait;
  CaptureDescendants descendants;

  if (wait->start_ns < 0)
    *wait = (DescendantWait){ .start_ns = self->poll_ns };
  if (self->poll_ns < wait->next_scan_ns)
    return true;

  /* A single scan can miss a process that is in the middle of fork() or exec(). */
  descendants = capture_process_tree_classify_members (
      self->tree, self->command != nullptr ? get_session (self) : nullptr,
      self->listener != nullptr ? capture_listener_get_marker (self->listener) : 0);
  wait->n_empty_scans = descendants == CAPTURE_DESCENDANTS_NONE ? wait->n_empty_scans + 1 : 0;
  if (descendants == CAPTURE_DESCENDANTS_NONE)
    return wait->n_empty_scans < 2;

  wait->next_scan_ns = self->poll_ns + DESCENDANT_SCAN_INTERVAL_NS;
  if (descendants == CAPTURE_DESCENDANTS_INSTRUMENTED ||
      self->poll_ns - wait->start_ns < UNINSTRUMENTED_TIMEOUT_NS)
    return true;

  if (self->command != nullptr)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_UNINSTRUMENTED_DESCENDANTS);
  return false;
}

static void
start_source (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  /* A launched command has inherited the marker. */
  if (self->listener != nullptr && self->command == nullptr)
    capture_process_tree_mark_members (self->tree, capture_listener_get_marker (self->listener));
  add_opened_segments (self);

  /* The observer follows the processes that are created from now on by itself. */
  if (self->observations != nullptr && self->command == nullptr)
    {
      g_autoptr (GArray) pids = capture_process_tree_list_members (self->tree);

      for (guint i = 0; i < pids->len; i++)
        capture_observer_attach (capture_observation_reader_get_observer (self->observations),
                                 g_array_index (pids, int, i));
    }
}

/* Accepts the last registrations, closes the listener, and stops every process's sources. */
static void
stop_processes (CaptureProcessMonitor *self)
{
  accept_registrations (self);
  add_forked_children (self, true);
  if (self->listener != nullptr && capture_listener_reached_descriptor_limit (self->listener))
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_DESCRIPTOR_LIMIT);

  uint64_t marker = self->listener != nullptr ? capture_listener_get_marker (self->listener) : 0;
  g_clear_pointer (&self->listener, capture_listener_free);
  capture_source_group_stop (self->sources);
  if (self->observations != nullptr)
    capture_observation_reader_stop (self->observations);
  if (marker != 0)
    capture_process_tree_unmark_members (self->tree, marker);
}

/* Returns when the last process exited. Decoding its backlog may have taken much longer. */
static int64_t
get_last_exit_ns (CaptureProcessMonitor *self)
{
  int64_t exit_ns = MAX (self->command_end_ns, capture_source_group_get_end_ns (self->sources));

  return exit_ns > 0 ? exit_ns : self->wait.start_ns;
}

static int64_t
get_probe_watermark_ns (CaptureProcessMonitor *self)
{
  int64_t watermark_ns = capture_source_group_get_watermark_ns (self->sources);

  if (self->wait.start_ns >= 0)
    return get_last_exit_ns (self);

  if (self->forked_children.length > 0)
    watermark_ns = MIN (watermark_ns, ((ForkedChild *) self->forked_children.head->data)->registered_ns);

  /* A process that has yet to register may have records from the last poll on. */
  return MIN (watermark_ns, self->poll_ns);
}

/* After an attach, the uninstrumented targets stand for the command if they are observed. */
static bool
check_command_running (CaptureProcessMonitor *self)
{
  /* The identifier is nullptr once the command has been reaped. */
  bool is_running = self->command != nullptr ? g_subprocess_get_identifier (self->command) != nullptr
                                             : self->observations != nullptr &&
                                                   capture_process_tree_has_running_script (self->tree);

  if (!is_running && self->had_command && self->command_end_ns == 0)
    self->command_end_ns = self->poll_ns;
  self->had_command |= is_running;

  return is_running;
}

static CapturePollFlags
poll_source (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;
  CapturePollFlags flags;

  self->poll_ns = capture_clock_get_now (self->clock);

  /* Checked before looking for new processes, so that none that the command started is missed. */
  bool is_command_running = check_command_running (self);

  accept_registrations (self);
  add_forked_children (self, false);
  attach_descendants (self);
  flags = capture_source_group_poll (self->sources);
  if (self->forked_children.length > 0)
    flags = (flags & ~CAPTURE_POLL_FINISHED) | CAPTURE_POLL_BACKLOG;

  self->has_probes = flags != CAPTURE_POLL_FINISHED;
  if (self->has_probes || is_command_running ||
      (self->listener != nullptr && capture_listener_has_pending_connection (self->listener)))
    self->wait.start_ns = -1;
  else if (!wait_for_descendants (self))
    {
      self->end_ns = get_last_exit_ns (self);
      stop_processes (self);
      return CAPTURE_POLL_FINISHED;
    }

  if (self->observations != nullptr)
    self->observed_ns = capture_observation_reader_poll (self->observations, get_probe_watermark_ns (self));

  return flags & ~CAPTURE_POLL_FINISHED;
}

static void
list_jobs (CaptureDataSource *source, GArray *jobs)
{
  capture_source_group_list_jobs (((CaptureProcessMonitor *) source)->sources, jobs);
}

/* Only a segment fills up between polls. The observer queues its data. */
static int64_t
prepare_wait (CaptureDataSource *source, GArray *poll_fds)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  if (self->has_probes || self->wait.start_ns >= 0)
    return 0;

  if (self->listener != nullptr)
    capture_listener_list_descriptors (self->listener, poll_fds);
  return capture_process_tree_prepare_wait (self->tree, poll_fds);
}

static int64_t
get_watermark_ns (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  return self->observations != nullptr ? self->observed_ns : get_probe_watermark_ns (self);
}

static void
stop_source (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  self->end_ns = capture_clock_get_now (self->clock);
  stop_processes (self);
}

static int64_t
finish_source (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  capture_source_group_finish (self->sources);
  if (self->observations != nullptr)
    capture_observation_reader_finish (self->observations, self->end_ns);

  return self->end_ns;
}

static void
free_source (CaptureDataSource *source)
{
  CaptureProcessMonitor *self = (CaptureProcessMonitor *) source;

  g_queue_clear_full (&self->forked_children, free_forked_child);
  capture_source_group_free (self->sources);
  g_clear_pointer (&self->observations, capture_observation_reader_free);
  g_ptr_array_unref (self->segments);
  g_clear_object (&self->command);
  g_clear_pointer (&self->listener, capture_listener_free);
  capture_process_tree_free (self->tree);
  g_free (self);
}

CaptureDataSource *
capture_process_monitor_new (CaptureProcessTree *tree,
                             CaptureListener *listener,
                             GSubprocess *command,
                             GPtrArray *segments,
                             CaptureObservationReader *observations,
                             CaptureSpiller *spiller,
                             CaptureClock *clock,
                             CaptureWriter *writer)
{
  static const CaptureDataSourceClass klass = {
    start_source,  poll_source, get_watermark_ns, stop_source,
    finish_source, free_source, list_jobs,        prepare_wait,
  };
  CaptureProcessMonitor *self = g_new (CaptureProcessMonitor, 1);

  *self = (CaptureProcessMonitor){
    .parent.klass = &klass,
    .tree = tree,
    .listener = listener,
    .command = command != nullptr ? g_object_ref (command) : nullptr,
    .had_command = command != nullptr,
    .segments = segments,
    .observations = observations,
    .spiller = spiller,
    .clock = clock,
    .writer = writer,
    .sources = capture_source_group_new (on_source_finished, self),
    .wait.start_ns = -1,
  };

  return &self->parent;
}
