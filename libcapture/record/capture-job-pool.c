#include "capture-job-pool-private.h"

#include "writer/capture-writer-lock.h"

struct _CaptureJobPool
{
  guint max_threads;
  GPtrArray *workers; /* GThread */

  GMutex mutex;
  GCond has_jobs;
  GCond is_done;
  CaptureWriter *writer;
  const CaptureJob *jobs; /* those that have not been started */
  guint n_waiting;
  guint n_running;
  bool must_stop;
};

/* Call it with the mutex held. */
static void
run_waiting_jobs (CaptureJobPool *self)
{
  while (self->n_waiting > 0)
    {
      CaptureJob job = self->jobs++[0];
      CaptureWriter *writer = self->writer;

      self->n_waiting--;
      self->n_running++;
      g_mutex_unlock (&self->mutex);

      capture_writer_lock (writer);
      job.run (job.source, job.data);
      capture_writer_unlock (writer);

      g_mutex_lock (&self->mutex);
      self->n_running--;
    }
}

static gpointer
run_worker (gpointer data)
{
  CaptureJobPool *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  while (!self->must_stop)
    {
      run_waiting_jobs (self);
      if (self->n_running == 0)
        g_cond_signal (&self->is_done);
      g_cond_wait (&self->has_jobs, &self->mutex);
    }

  return nullptr;
}

CaptureJobPool *
capture_job_pool_new (guint max_threads)
{
  CaptureJobPool *self = g_new0 (CaptureJobPool, 1);

  self->max_threads = max_threads;
  self->workers = g_ptr_array_new ();
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_jobs);
  g_cond_init (&self->is_done);

  return self;
}

void
capture_job_pool_free (CaptureJobPool *self)
{
  g_mutex_lock (&self->mutex);
  self->must_stop = true;
  g_cond_broadcast (&self->has_jobs);
  g_mutex_unlock (&self->mutex);

  for (guint i = 0; i < self->workers->len; i++)
    g_thread_join (g_ptr_array_index (self->workers, i));
  g_ptr_array_unref (self->workers);
  g_cond_clear (&self->is_done);
  g_cond_clear (&self->has_jobs);
  g_mutex_clear (&self->mutex);
  g_free (self);
}

void
capture_job_pool_run_jobs (CaptureJobPool *self, const GArray *jobs, CaptureWriter *writer)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  guint n_threads = MIN (jobs->len, self->max_threads);
  GThread *worker;

  /* If a thread cannot start, the others take its jobs. */
  while (self->workers->len + 1 < n_threads &&
         (worker = g_thread_try_new ("capture-decode", run_worker, self, nullptr)) != nullptr)
    g_ptr_array_add (self->workers, worker);

  self->writer = writer;
  self->jobs = (const CaptureJob *) (void *) jobs->data;
  self->n_waiting = jobs->len;
  capture_writer_set_shared (writer, n_threads > 1);
  for (guint i = 1; i < n_threads; i++)
    g_cond_signal (&self->has_jobs);

  run_waiting_jobs (self);
  while (self->n_running > 0)
    g_cond_wait (&self->is_done, &self->mutex);
  capture_writer_set_shared (writer, false);
}
