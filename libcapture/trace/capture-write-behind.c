/* Implements capture-write-behind-private.h. */
#include "capture-write-behind-private.h"

constexpr guint N_CHUNKS = 4;

typedef struct
{
  CaptureBuffer bytes; /* empty in the chunk that stops the thread */
  bool has_failed;     /* this write or an earlier one */
} Chunk;

struct _CaptureWriteBehind
{
  CaptureTraceFile *file;
  GThread *thread;
  GAsyncQueue *filled_chunks;
  GAsyncQueue *free_chunks;
  GError *error; /* set once by the thread, and published by a chunk's has_failed */
  Chunk chunks[N_CHUNKS];
};

static gpointer
write_chunks (gpointer data)
{
  CaptureWriteBehind *self = data;

  for (Chunk *chunk; (chunk = g_async_queue_pop (self->filled_chunks))->bytes.size > 0;)
    {
      chunk->has_failed =
          self->error != nullptr || !capture_trace_file_write (self->file, &chunk->bytes, &self->error);
      g_async_queue_push (self->free_chunks, chunk);
    }

  return nullptr;
}

static void
free_write_behind (CaptureWriteBehind *self)
{
  for (guint i = 0; i < N_CHUNKS; i++)
    capture_buffer_clear (&self->chunks[i].bytes);
  g_async_queue_unref (self->filled_chunks);
  g_async_queue_unref (self->free_chunks);
  g_free (self);
}

CaptureWriteBehind *
capture_write_behind_new (CaptureTraceFile *file)
{
  CaptureWriteBehind *self = g_new (CaptureWriteBehind, 1);

  *self = (CaptureWriteBehind){ file, .filled_chunks = g_async_queue_new (),
                                .free_chunks = g_async_queue_new () };
  for (guint i = 0; i < N_CHUNKS; i++)
    g_async_queue_push (self->free_chunks, &self->chunks[i]);

  self->thread = g_thread_try_new ("capture-write", write_chunks, self, nullptr);
  if (self->thread == nullptr)
    g_clear_pointer (&self, free_write_behind);

  return self;
}

bool
capture_write_behind_write (CaptureWriteBehind *self, const char *data, size_t size, GError **error)
{
  if (size == 0)
    return true;

  Chunk *chunk = g_async_queue_pop (self->free_chunks);
  if (chunk->has_failed)
    {
      g_propagate_error (error, g_error_copy (self->error));
      g_async_queue_push_front (self->free_chunks, chunk);
      return false;
    }

  chunk->bytes.size = 0;
  capture_put_raw (&chunk->bytes, data, size);
  g_async_queue_push (self->filled_chunks, chunk);
  return true;
}

bool
capture_write_behind_finish (CaptureWriteBehind *self, GError **error)
{
  Chunk last = {};

  g_async_queue_push (self->filled_chunks, &last);
  g_thread_join (self->thread);

  bool is_written = self->error == nullptr;
  if (!is_written)
    g_propagate_error (error, self->error);
  free_write_behind (self);

  return is_written;
}
