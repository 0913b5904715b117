/* The collector thread, which polls the data sources and flushes the writer, and the calls that control it.
 */
#include "capture-recorder-private.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "capture-segment-view-private.h"

static constexpr int64_t NS_PER_MS = 1'000'000;
static constexpr guint DEFAULT_FLUSH_MS = 500;

/* Short enough that a busy thread cycles through a few chunks, whose pages are mapped already. */
static constexpr int64_t BUSY_INTERVAL_MS = 1;
static constexpr int64_t IDLE_INTERVAL_MS = 4;

CaptureRecorder *
capture_recorder_new (const CaptureRecorderOptions *options, GPtrArray *segments, GError **error)
{
  bool has_triggers = options->keeping.n_triggers > 0;
  g_autoptr (CaptureWriter) writer =
      capture_writer_new (has_triggers || options->is_statistics_only ? nullptr : options->path, error);
  CaptureTriggerFilter *trigger_filter = nullptr;
  CaptureStatisticsFilter *statistics_filter = nullptr;
  CaptureRecorder *self;
  int64_t monotonic_ns;
  int64_t wall_ns;

  if (writer == nullptr ||
      (has_triggers && (trigger_filter = capture_trigger_filter_new (writer, options->path, &options->keeping,
                                                                     error)) == nullptr))
    return nullptr;
  if (options->is_statistics_only &&
      (statistics_filter = capture_statistics_filter_new (writer, options->path, error)) == nullptr)
    return nullptr;

  self = g_atomic_rc_box_new0 (CaptureRecorder);
  self->writer = g_steal_pointer (&writer);
  self->trigger_filter = trigger_filter;
  self->statistics_filter = statistics_filter;
  self->trace = capture_trace_ref (has_triggers ? capture_trigger_filter_get_trace (trigger_filter)
                                   : statistics_filter != nullptr
                                       ? capture_statistics_filter_get_trace (statistics_filter)
                                       : capture_writer_get_trace (self->writer));
  self->clock = capture_clock_new ();
  self->sources = capture_source_group_new (nullptr, nullptr);
  self->spiller = capture_spiller_new ();
  self->job_pool = capture_job_pool_new (g_get_num_processors ());
  self->flush_interval_ns = (options->flush_ms > 0 ? options->flush_ms : DEFAULT_FLUSH_MS) * NS_PER_MS;
  self->must_stop = options->is_snapshot;
  self->request_fd = eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);
  g_mutex_init (&self->mutex);
  g_cond_init (&self->changed);

  for (guint i = 0; segments != nullptr && i < segments->len; i++)
    {
      const CaptureSegmentView *segment = g_ptr_array_index (segments, i);

      if (segment->reads_history)
        capture_clock_rewind_origin (self->clock, segment->header, segment->oldest_ticks);
    }

  self->deadline_ns = options->duration_ns > 0 ? capture_clock_get_now (self->clock) +
                                                     MIN (options->duration_ns, CAPTURE_TIME_MAX / 2)
                                               : CAPTURE_TIME_MAX;
  capture_clock_get_origin (self->clock, &wall_ns, &monotonic_ns);
  capture_writer_set_origin (self->writer, wall_ns, monotonic_ns);

  return self;
}

/* Sleeps until a poll is due, or there is a request. If the sources can signal their data, that may take up
 * to @max_timeout_ns. */
static void
wait_for_sources (CaptureRecorder *self, CapturePollFlags flags, int64_t max_timeout_ns)
{
  g_autoptr (GArray) poll_fds = g_array_new (false, false, sizeof (GPollFD));
  bool is_busy = (flags & CAPTURE_POLL_BUSY) != 0 || self->was_woken;
  int64_t timeout_ms = is_busy ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS;
  eventfd_t n_requests;

  /* A descriptor may stay readable, so no two consecutive waits depend on the sources' descriptors. */
  if (!is_busy && self->request_fd >= 0)
    {
      int64_t timeout_ns = capture_source_group_prepare_wait (self->sources, poll_fds);

      timeout_ms = MAX (timeout_ms, MIN (timeout_ns, max_timeout_ns) / NS_PER_MS + 1);
    }

  g_array_prepend_vals (poll_fds, &(GPollFD){ self->request_fd, G_IO_IN }, 1);
  self->was_woken = g_poll ((GPollFD *) (void *) poll_fds->data, poll_fds->len, (int) timeout_ms) != 0;
  if (self->was_woken)
    eventfd_read (self->request_fd, &n_requests);
}

/* Returns false if there is a request to stop. */
static bool
wait_for_next_poll (CaptureRecorder *self, CapturePollFlags flags, int64_t max_timeout_ns)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (!self->must_stop && self->sync_requested == self->sync_completed && (flags & CAPTURE_POLL_BACKLOG) == 0)
    {
      g_mutex_unlock (&self->mutex);
      wait_for_sources (self, flags, max_timeout_ns);
      g_mutex_lock (&self->mutex);
    }

  return !self->must_stop;
}

static void
accept_sync_request (CaptureRecorder *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (self->sync_accepted == self->sync_completed && self->sync_requested > self->sync_completed)
    {
      self->sync_accepted = self->sync_requested;
      self->sync_accepted_ns = capture_clock_get_now (self->clock);
      self->n_sync_polls = 0;
    }
}

/* A sync takes two polls: the latest async spans that one poll reads stay in a reorder buffer until the next.
 */
static bool
is_sync_due (CaptureRecorder *self, CapturePollFlags flags, int64_t watermark_ns)
{
  return self->sync_accepted > self->sync_completed &&
         ((flags & CAPTURE_POLL_BACKLOG) == 0 || watermark_ns >= self->sync_accepted_ns) &&
         ++self->n_sync_polls == 2;
}

static void
complete_sync (CaptureRecorder *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->sync_completed = self->sync_accepted;
  g_cond_broadcast (&self->changed);
}

static bool
flush_output (CaptureRecorder *self, int64_t watermark_ns)
{
  return capture_writer_flush (self->writer, watermark_ns, nullptr) &&
         (self->trigger_filter == nullptr ||
          capture_trigger_filter_advance (self->trigger_filter, watermark_ns)) &&
         (self->statistics_filter == nullptr || capture_statistics_filter_advance (self->statistics_filter));
}

/* Decodes part of the sources' backlog in parallel. Returns false if there is nothing to decode that way. */
static bool
run_jobs (CaptureRecorder *self)
{
  g_autoptr (GArray) jobs = g_array_new (false, false, sizeof (CaptureJob));

  capture_source_group_list_jobs (self->sources, jobs);
  capture_job_pool_run_jobs (self->job_pool, jobs, self->writer);

  return jobs->len > 0;
}

/* Returns when all sources have finished, the deadline has passed, writing has failed, or on request. */
static void
poll_sources (CaptureRecorder *self)
{
  int64_t next_flush_ns = 0;
  CapturePollFlags flags;
  int64_t now_ns;

  do
    {
      int64_t watermark_ns;
      bool is_synced;

      accept_sync_request (self);
      capture_clock_update (self->clock);
      flags = capture_source_group_poll (self->sources);
      if (flags == CAPTURE_POLL_FINISHED)
        return;

      watermark_ns = capture_source_group_get_watermark_ns (self->sources);
      now_ns = capture_clock_get_now (self->clock);
      is_synced = is_sync_due (self, flags, watermark_ns);
      if (is_synced && (flags & CAPTURE_POLL_OVERFLOW) != 0)
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_SNAPSHOT_INCOMPLETE);

      if (now_ns >= next_flush_ns || is_synced)
        {
          next_flush_ns = now_ns + self->flush_interval_ns;
          if (!flush_output (self, watermark_ns))
            return;
        }
      if (is_synced)
        complete_sync (self);
      if ((flags & CAPTURE_POLL_BACKLOG) != 0)
        run_jobs (self);
    }
  while (now_ns < self->deadline_ns &&
         wait_for_next_poll (self, flags, MIN (next_flush_ns, self->deadline_ns) - now_ns));
}

static void
complete_task (gpointer data, gpointer user_data)
{
  g_autoptr (GTask) task = data;
  const GError *error = user_data;

  if (error != nullptr)
    g_task_return_error (task, g_error_copy (error));
  else
    g_task_return_boolean (task, true);
}

static gpointer
run_collector (gpointer data)
{
  CaptureRecorder *self = data;
  GError *error = nullptr;
  sigset_t signals;

  /* A closed pipe or a file size limit must cause an error from write(), not kill the collector. */
  sigemptyset (&signals);
  sigaddset (&signals, SIGPIPE);
  sigaddset (&signals, SIGXFSZ);
  pthread_sigmask (SIG_BLOCK, &signals, nullptr);

  poll_sources (self);
  capture_source_group_stop (self->sources);
  while (run_jobs (self))
    continue;
  capture_writer_finish (self->writer, capture_source_group_finish (self->sources), &error);
  g_clear_pointer (&self->job_pool, capture_job_pool_free);
  g_clear_pointer (&self->spiller, capture_spiller_free);
  if (self->trigger_filter != nullptr)
    capture_trigger_filter_finish (self->trigger_filter, error == nullptr ? &error : nullptr);
  g_clear_pointer (&self->trigger_filter, capture_trigger_filter_free);
  if (self->statistics_filter != nullptr)
    capture_statistics_filter_finish (self->statistics_filter, error == nullptr ? &error : nullptr);
  g_clear_pointer (&self->statistics_filter, capture_statistics_filter_free);
  g_clear_pointer (&self->writer, capture_writer_free);

  g_mutex_lock (&self->mutex);
  self->error = error;
  self->has_ended = true;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->mutex);

  /* No task is added once it has ended. */
  g_list_foreach (self->waiting_tasks, complete_task, error);
  g_clear_pointer (&self->waiting_tasks, g_list_free);

  return nullptr;
}

void
capture_recorder_start (CaptureRecorder *self)
{
  self->thread = g_thread_new ("collector", run_collector, self);
}

CaptureRecorder *
capture_recorder_ref (CaptureRecorder *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_recorder (gpointer data)
{
  CaptureRecorder *self = data;

  capture_recorder_stop (self);
  g_clear_pointer (&self->thread, g_thread_join);

  capture_source_group_free (self->sources);
  g_clear_pointer (&self->job_pool, capture_job_pool_free);
  g_clear_pointer (&self->spiller, capture_spiller_free);
  g_clear_pointer (&self->trigger_filter, capture_trigger_filter_free);
  g_clear_pointer (&self->statistics_filter, capture_statistics_filter_free);
  g_clear_pointer (&self->writer, capture_writer_free);
  capture_clock_free (self->clock);
  capture_trace_unref (self->trace);
  g_clear_object (&self->subprocess);
  g_clear_error (&self->error);
  if (self->request_fd >= 0)
    close (self->request_fd);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->changed);
}

void
capture_recorder_unref (CaptureRecorder *self)
{
  g_atomic_rc_box_release_full (self, clear_recorder);
}

CaptureTrace *
capture_recorder_get_trace (CaptureRecorder *self)
{
  return self->trace;
}

GSubprocess *
capture_recorder_get_subprocess (CaptureRecorder *self)
{
  return self->subprocess;
}

void
capture_recorder_stop (CaptureRecorder *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->must_stop = true;
  eventfd_write (self->request_fd, 1);
}

bool
capture_recorder_sync (CaptureRecorder *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  uint64_t request = ++self->sync_requested;

  eventfd_write (self->request_fd, 1);
  while (!self->has_ended && self->sync_completed < request)
    g_cond_wait (&self->changed, &self->mutex);

  if (self->error != nullptr)
    g_propagate_error (error, g_error_copy (self->error));

  return self->error == nullptr;
}

bool
capture_recorder_wait (CaptureRecorder *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  while (!self->has_ended)
    g_cond_wait (&self->changed, &self->mutex);

  if (self->error != nullptr)
    g_propagate_error (error, g_error_copy (self->error));

  return self->error == nullptr;
}

void
capture_recorder_wait_async (CaptureRecorder *self, GAsyncReadyCallback callback, gpointer user_data)
{
  GTask *task = g_task_new (nullptr, nullptr, callback, user_data);
  bool has_ended;

  g_mutex_lock (&self->mutex);
  has_ended = self->has_ended;
  if (!has_ended)
    self->waiting_tasks = g_list_append (self->waiting_tasks, task);
  g_mutex_unlock (&self->mutex);

  if (has_ended)
    complete_task (task, self->error);
}

bool
capture_recorder_wait_finish (CaptureRecorder *self, GAsyncResult *result, GError **error)
{
  return g_task_propagate_boolean (G_TASK (result), error);
}
