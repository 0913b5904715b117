#include "config.h"

#include "pv-job.h"

struct _PvJob
{
  PvJobRunFunc run;
  PvJobDoneFunc done;
  GDestroyNotify free_work;
  gpointer owner;            /* nullptr if the job was freed while its worker runs */
  GCancellable *cancellable; /* set while a worker runs */
  gpointer running;
  gpointer pending;
};

static void start_pending (PvJob *self);

static void
run_in_thread (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  PvJob *self = data;

  self->run (self->running, cancellable);
  g_task_return_boolean (task, true);
}

static void
on_task_finished (GObject *source, GAsyncResult *result, gpointer data)
{
  PvJob *self = data;
  g_autoptr (GCancellable) cancellable = g_steal_pointer (&self->cancellable);
  gpointer work = g_steal_pointer (&self->running);

  start_pending (self);

  if (!g_cancellable_is_cancelled (cancellable))
    {
      self->done (self->owner, work);
      return;
    }

  self->free_work (work);
  if (self->owner == nullptr)
    g_free (self);
}

static void
start_pending (PvJob *self)
{
  if (self->running != nullptr || self->pending == nullptr)
    return;

  self->running = g_steal_pointer (&self->pending);
  self->cancellable = g_cancellable_new ();

  g_autoptr (GTask) task = g_task_new (nullptr, self->cancellable, on_task_finished, self);
  g_task_set_task_data (task, self, nullptr);
  g_task_run_in_thread (task, run_in_thread);
}

PvJob *
pv_job_new (PvJobRunFunc run, PvJobDoneFunc done, GDestroyNotify free_work, gpointer owner)
{
  return g_memdup2 (&(PvJob){ run, done, free_work, owner }, sizeof (PvJob));
}

void
pv_job_free (PvJob *self)
{
  pv_job_cancel (self);
  self->owner = nullptr;

  if (self->running == nullptr)
    g_free (self);
}

void
pv_job_submit (PvJob *self, gpointer work)
{
  g_clear_pointer (&self->pending, self->free_work);
  self->pending = work;
  start_pending (self);
}

void
pv_job_cancel (PvJob *self)
{
  g_clear_pointer (&self->pending, self->free_work);
  g_cancellable_cancel (self->cancellable);
}

bool
pv_job_is_busy (PvJob *self)
{
  return self->pending != nullptr ||
         (self->running != nullptr && !g_cancellable_is_cancelled (self->cancellable));
}
