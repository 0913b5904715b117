#include "capture-pipe-writer.h"

#include <errno.h>

#include "capture-io.h"

#define COPY_SIZE ((size_t) 256 * 1024)

struct _CapturePipeWriter
{
  int file_fd;
  int pipe_fd;
  GThread *thread;

  GMutex mutex;
  GCond changed;
  uint64_t size;
  uint64_t n_sent;
  int error_number;
  bool is_closing;
};

static gpointer
run_copy_thread (gpointer data)
{
  CapturePipeWriter *self = data;
  g_autofree char *bytes = g_malloc (COPY_SIZE);

  g_mutex_lock (&self->mutex);
  while (self->error_number == 0 && (self->n_sent < self->size || !self->is_closing))
    {
      size_t size = (size_t) MIN (self->size - self->n_sent, COPY_SIZE);
      int error_number = 0;

      if (size == 0)
        {
          g_cond_wait (&self->changed, &self->mutex);
          continue;
        }

      g_mutex_unlock (&self->mutex);
      if (!capture_read_at (self->file_fd, bytes, size, self->n_sent) ||
          !capture_write_all (self->pipe_fd, bytes, size))
        error_number = errno != 0 ? errno : EIO;
      g_mutex_lock (&self->mutex);

      self->n_sent += size;
      self->error_number = error_number;
      g_cond_broadcast (&self->changed);
    }
  g_mutex_unlock (&self->mutex);

  return nullptr;
}

CapturePipeWriter *
capture_pipe_writer_new (int file_fd, int pipe_fd)
{
  CapturePipeWriter *self = g_new0 (CapturePipeWriter, 1);

  self->file_fd = file_fd;
  self->pipe_fd = pipe_fd;
  g_mutex_init (&self->mutex);
  g_cond_init (&self->changed);
  self->thread = g_thread_new ("sender", run_copy_thread, self);

  return self;
}

void
capture_pipe_writer_free (CapturePipeWriter *self)
{
  g_mutex_lock (&self->mutex);
  self->is_closing = true;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->mutex);

  g_thread_join (self->thread);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->changed);
  g_free (self);
}

bool
capture_pipe_writer_set_size (CapturePipeWriter *self, uint64_t size, bool waits)
{
  g_mutex_lock (&self->mutex);
  self->size = size;
  g_cond_broadcast (&self->changed);
  while (waits && self->error_number == 0 && self->n_sent < size)
    g_cond_wait (&self->changed, &self->mutex);
  int error_number = self->error_number;
  g_mutex_unlock (&self->mutex);

  errno = error_number;
  return error_number == 0;
}
