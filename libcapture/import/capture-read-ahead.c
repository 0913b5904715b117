#include "capture-read-ahead-private.h"

#define N_CHUNKS 8
#define CHUNK_SIZE ((size_t) 256 * 1024)

typedef struct
{
  char *bytes;
  gssize size; /* 0 at the end, and -1 after a failure */
} Chunk;

struct _CaptureReadAhead
{
  CaptureInputDecoder *decoder;
  GThread *thread;
  GError *error;
  Chunk chunks[N_CHUNKS]; /* a ring */
  size_t n_taken;         /* bytes of the oldest chunk */

  GMutex mutex;
  GCond changed;
  guint n_filled; /* total number of chunks */
  guint n_emptied;
  bool is_stopping;
};

static bool
wait_for_free_chunk (CaptureReadAhead *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  /* Waking once for several chunks saves context switches. */
  if (self->n_filled - self->n_emptied == N_CHUNKS)
    while (self->n_filled - self->n_emptied > N_CHUNKS / 2 && !self->is_stopping)
      g_cond_wait (&self->changed, &self->mutex);

  return !self->is_stopping;
}

static gpointer
fill_chunks (gpointer data)
{
  CaptureReadAhead *self = data;
  gssize size = 1;

  while (size > 0 && wait_for_free_chunk (self))
    {
      Chunk *chunk = &self->chunks[self->n_filled % N_CHUNKS];

      if (chunk->bytes == nullptr)
        chunk->bytes = g_malloc (CHUNK_SIZE);
      size = chunk->size = capture_input_decoder_read (self->decoder, chunk->bytes, CHUNK_SIZE, &self->error);

      g_mutex_lock (&self->mutex);
      self->n_filled++;
      g_cond_signal (&self->changed);
      g_mutex_unlock (&self->mutex);
    }

  return nullptr;
}

CaptureReadAhead *
capture_read_ahead_new (CaptureInputDecoder *decoder)
{
  CaptureReadAhead *self = g_new0 (CaptureReadAhead, 1);

  self->decoder = decoder;
  g_mutex_init (&self->mutex);
  g_cond_init (&self->changed);
  self->thread = g_thread_try_new ("capture-read", fill_chunks, self, nullptr);
  if (self->thread == nullptr)
    g_clear_pointer (&self, capture_read_ahead_free);

  return self;
}

void
capture_read_ahead_free (CaptureReadAhead *self)
{
  g_mutex_lock (&self->mutex);
  self->is_stopping = true;
  g_cond_signal (&self->changed);
  g_mutex_unlock (&self->mutex);
  g_clear_pointer (&self->thread, g_thread_join);

  for (guint i = 0; i < N_CHUNKS; i++)
    g_free (self->chunks[i].bytes);
  g_clear_error (&self->error);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->changed);
  g_free (self);
}

gssize
capture_read_ahead_read (CaptureReadAhead *self, char *out, size_t size, GError **error)
{
  const Chunk *chunk = &self->chunks[self->n_emptied % N_CHUNKS];

  g_mutex_lock (&self->mutex);
  while (self->n_filled == self->n_emptied)
    g_cond_wait (&self->changed, &self->mutex);
  g_mutex_unlock (&self->mutex);

  if (chunk->size < 0)
    g_propagate_error (error, g_error_copy (self->error));
  if (chunk->size <= 0)
    return chunk->size;

  size = MIN (size, (size_t) chunk->size - self->n_taken);
  memcpy (out, chunk->bytes + self->n_taken, size);
  self->n_taken += size;

  if (self->n_taken == (size_t) chunk->size)
    {
      self->n_taken = 0;
      g_mutex_lock (&self->mutex);
      if (self->n_filled - ++self->n_emptied == N_CHUNKS / 2)
        g_cond_signal (&self->changed);
      g_mutex_unlock (&self->mutex);
    }

  return (gssize) size;
}
