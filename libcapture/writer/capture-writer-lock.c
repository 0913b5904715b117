#include "capture-writer-lock.h"

#include "capture-writer-internal.h"

void
capture_writer_set_shared (CaptureWriter *self, bool is_shared)
{
  self->is_shared = is_shared;
}

bool
capture_writer_is_shared (const CaptureWriter *self)
{
  return self->is_shared;
}

void
capture_writer_lock (CaptureWriter *self)
{
  if (self->is_shared)
    g_mutex_lock (&self->mutex);
}

void
capture_writer_unlock (CaptureWriter *self)
{
  if (self->is_shared)
    g_mutex_unlock (&self->mutex);
}
