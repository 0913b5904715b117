#include "capture-progress-monitor.h"

struct _CaptureProgressMonitor
{
  GCancellable parent_instance;

  GMutex mutex;
  char *stage;
  uint64_t done;
  uint64_t total;
};

G_DEFINE_FINAL_TYPE (CaptureProgressMonitor, capture_progress_monitor, G_TYPE_CANCELLABLE)

static void
capture_progress_monitor_finalize (GObject *object)
{
  CaptureProgressMonitor *self = CAPTURE_PROGRESS_MONITOR (object);

  g_mutex_clear (&self->mutex);
  g_free (self->stage);

  G_OBJECT_CLASS (capture_progress_monitor_parent_class)->finalize (object);
}

static void
capture_progress_monitor_class_init (CaptureProgressMonitorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = capture_progress_monitor_finalize;
}

static void
capture_progress_monitor_init (CaptureProgressMonitor *self)
{
  g_mutex_init (&self->mutex);
}

GCancellable *
capture_progress_monitor_new (void)
{
  return g_object_new (CAPTURE_TYPE_PROGRESS_MONITOR, nullptr);
}

/* Returns nullptr if @cancellable is not a progress monitor. */
static CaptureProgressMonitor *
lock_monitor (GCancellable *cancellable)
{
  CaptureProgressMonitor *self =
      CAPTURE_IS_PROGRESS_MONITOR (cancellable) ? CAPTURE_PROGRESS_MONITOR (cancellable) : nullptr;

  if (self != nullptr)
    g_mutex_lock (&self->mutex);

  return self;
}

void
capture_progress_monitor_begin_stage (GCancellable *cancellable, const char *stage, uint64_t total)
{
  CaptureProgressMonitor *self = lock_monitor (cancellable);

  if (self == nullptr)
    return;

  if (stage != nullptr)
    {
      g_free (self->stage);
      self->stage = g_strdup (stage);
    }

  self->done = 0;
  self->total = total;
  g_mutex_unlock (&self->mutex);
}

void
capture_progress_monitor_set_done (GCancellable *cancellable, uint64_t done)
{
  CaptureProgressMonitor *self = lock_monitor (cancellable);

  if (self == nullptr)
    return;

  self->done = done;
  g_mutex_unlock (&self->mutex);
}

void
capture_progress_monitor_add_done (GCancellable *cancellable, uint64_t increment)
{
  CaptureProgressMonitor *self = lock_monitor (cancellable);

  if (self == nullptr)
    return;

  self->done += increment;
  g_mutex_unlock (&self->mutex);
}

char *
capture_progress_monitor_get_stage (GCancellable *cancellable, double *fraction)
{
  CaptureProgressMonitor *self = lock_monitor (cancellable);

  *fraction = -1;
  if (self == nullptr)
    return nullptr;

  char *stage = g_strdup (self->stage);
  if (self->total > 0)
    *fraction = MIN ((double) self->done / (double) self->total, 1);
  g_mutex_unlock (&self->mutex);

  return stage;
}
