#include "capture-segment-reader-private.h"

#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "record/capture-chunk-reader-private.h"
#include "record/linux/capture-procfs-private.h"
#include "writer/capture-writer-lock.h"
#include "writer/capture-writer-statistics.h"
#include "base/capture-math.h"

/* Bounds the duration of a poll, so that flushes are timely and the reorder buffer stays small. */
#define MAX_CHUNKS_PER_POLL 8
#define MAX_CHUNKS_PER_JOB 16

/* While the reorder buffer holds more records, only the threads that lag behind the others are read. */
#define MAX_UNFLUSHED_RECORDS (256 * 1024)

/* A poll that reads 1/BUSY_DIVISOR of the buffer is busy. For less data, waking up costs the collector about
 * as much as decoding does. */
#define BUSY_DIVISOR 512
#define MAX_BUSY_BYTES (UINT64_C (512) * 1024)

/* A statistics-only recording keeps this many threads that have exited. A late destructor may still add
 * records to one, and another thread may end its scopes. */
#define MAX_EXITED_THREADS 1024

#define MAX_ERRNO 4095

#define READ(field) __atomic_load_n (&(field), __ATOMIC_RELAXED)

typedef struct
{
  CaptureChunkThread state;
  GQueue chunks; /* CaptureChunkHandle, by sequence */
  uint32_t number;
  uint32_t next_sequence;
  uint32_t n_read; /* records of the first chunk */
  bool has_waited;
  bool is_queued_as_exited;
  bool is_blocked;    /* no job can advance it until the next poll */
  bool had_job;       /* since the last poll */
  uint32_t min_index; /* the lowest pool index of its chunks, since it last had none */
} Thread;

typedef struct
{
  CaptureDataSource parent;
  CaptureSegmentView *segment;
  CaptureChunkPool *pool;
  CaptureSpiller *spiller;
  CaptureClock *clock;
  CaptureWriter *writer;
  CaptureChunkReader *chunk_reader;
  int pidfd;
  bool was_active;
  int64_t watermark_ns;
  int64_t flushed_ns;      /* the reorder buffer has been flushed up to this time */
  uint64_t n_new_records;  /* since the last poll */
  int64_t exit_ns;         /* when the end of the program or of a shared recording was detected, or -1 */
  int64_t stop_ns;         /* when this source was stopped */
  GHashTable *threads;     /* by their numbers in the segment */
  GPtrArray *live_threads; /* those that have chunks */
  GQueue exited_threads;   /* only in a statistics-only recording; the oldest first */
  bool has_removed_threads;
  uint64_t n_lost_before;            /* the header's count when this recording began */
  CaptureLostRecords dropped_counts; /* the header's, as of the last poll */
  bool is_readable;                  /* as of the last poll */
  bool has_reported_failure;
  bool has_reported_spill_error;
  bool is_finishing;
} CaptureSegmentReader;

static void
free_thread (gpointer data)
{
  g_queue_clear_full (&((Thread *) data)->chunks, (GDestroyNotify) capture_chunk_handle_free);
  g_free (data);
}

static bool
is_defined (const Thread *thread)
{
  return thread->state.context.thread != CAPTURE_NO_THREAD;
}

static uint64_t
count_lost (const CaptureSegmentReader *self)
{
  return READ (self->segment->header->n_lost) + READ (self->segment->header->n_unnamed) - self->n_lost_before;
}

static void
skip_earlier_losses (CaptureSegmentReader *self)
{
  self->n_lost_before = count_lost (self);
  for (guint kind = 0; kind < CAPTURE_N_DROPPED_KINDS; kind++)
    self->dropped_counts.by_kind[kind] = READ (self->segment->header->n_dropped[kind]);
}

static uint32_t
get_sequence (const GList *link)
{
  return ((const CaptureChunkHandle *) link->data)->sequence;
}

static void
queue_chunk (CaptureSegmentReader *self, CaptureChunkHandle *handle)
{
  const CaptureSegmentLayout *layout = &self->segment->layout;
  Thread *thread = g_hash_table_lookup (self->threads, GUINT_TO_POINTER (handle->thread));
  GList *previous;

  if (thread == nullptr)
    {
      thread = g_new0 (Thread, 1);
      thread->state.context.thread = CAPTURE_NO_THREAD;
      thread->number = handle->thread;
      g_hash_table_insert (self->threads, GUINT_TO_POINTER (handle->thread), thread);

      /* The thread's earliest chunk has not been found yet, but its sequence number is at least this. */
      if (self->segment->oldest_ticks != 0)
        thread->next_sequence = handle->sequence - (layout->n_small + layout->n_large);
    }

  thread->min_index = thread->chunks.length == 0 ? handle->index : MIN (thread->min_index, handle->index);
  if (thread->chunks.length == 0)
    g_ptr_array_add (self->live_threads, thread);

  /* Sequence numbers wrap around. A partly read chunk stays first, whatever the other headers contain. */
  previous = thread->chunks.tail;
  while (previous != (thread->n_read > 0 ? thread->chunks.head : nullptr) &&
         get_sequence (previous) - thread->next_sequence > handle->sequence - thread->next_sequence)
    previous = previous->prev;

  g_queue_insert_after (&thread->chunks, previous, handle);
}

static int
compare_min_indexes (const void *a, const void *b)
{
  return CAPTURE_COMPARE ((*(const Thread *const *) a)->min_index, (*(const Thread *const *) b)->min_index);
}

static void
find_new_chunks (CaptureSegmentReader *self)
{
  guint n_earlier = self->live_threads->len;
  CaptureChunkHandle *handle;

  capture_chunk_pool_scan (self->pool);
  while ((handle = capture_chunk_pool_pop_new (self->pool)) != nullptr)
    queue_chunk (self, handle);

  /* A scan finds spilled chunks last, which must not change the order of the threads. */
  if (self->live_threads->len > n_earlier)
    qsort (self->live_threads->pdata + n_earlier, self->live_threads->len - n_earlier, sizeof (gpointer),
           compare_min_indexes);
}

/* Starts each thread at its latest record, for a profiler that joins an active recording. */
static void
skip_history (CaptureSegmentReader *self)
{
  /* Twice, for the reason in must_wait_for_earlier_chunk(). */
  find_new_chunks (self);
  find_new_chunks (self);

  for (guint i = 0; i < self->live_threads->len; i++)
    {
      Thread *thread = g_ptr_array_index (self->live_threads, i);
      const CaptureChunkHandle *last = g_queue_peek_tail (&thread->chunks);

      /* No spill worker runs yet, so the chunks need no lock. */
      while (thread->chunks.length > 1)
        capture_chunk_pool_release (self->pool, g_queue_pop_head (&thread->chunks), true);

      thread->next_sequence = last->sequence;
      thread->n_read = READ (capture_segment_view_get_chunk (self->segment, last->index)->n_records);
    }
}

/* A scan can pass a chunk just before it is published, and then find its successor. The next scan finds
 * it. */
static bool
must_wait_for_earlier_chunk (CaptureSegmentReader *self, Thread *thread, uint32_t sequence)
{
  bool is_missing = sequence != thread->next_sequence;

  if (is_missing && thread->has_waited)
    {
      /* A secondary reader may have joined between two of the thread's chunks, and a flight recorder reuses
       * chunks. A removed thread may run a late destructor. */
      if ((!self->segment->is_secondary_reader && self->segment->oldest_ticks == 0 &&
           !self->has_removed_threads) ||
          is_defined (thread))
        capture_record_decoder_report_corruption (self->chunk_reader->decoder);
      thread->next_sequence = sequence;
      is_missing = false;
    }

  thread->has_waited = is_missing;
  return is_missing;
}

static void
report_spill_error (CaptureSegmentReader *self)
{
  int error_number = capture_spiller_get_error_number (self->spiller);

  if (error_number != 0 && !self->has_reported_spill_error)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_SPILL_FAILED, error_number);
  self->has_reported_spill_error |= error_number != 0;
}

/* Reads the thread's first chunk, and removes it from the queue if it is final. Returns CAPTURE_POLL_BACKLOG
 * if it cannot be read yet. @buffer is scratch memory. */
static CapturePollFlags
read_first_chunk (CaptureSegmentReader *self, Thread *thread, CaptureBuffer *buffer)
{
  CaptureChunkHandle *handle = g_queue_peek_head (&thread->chunks);
  const CaptureChunk *chunk;
  bool has_overflowed;
  bool is_retired;

  if (!capture_chunk_pool_lock (self->pool, handle))
    return CAPTURE_POLL_BACKLOG;

  /* The state is read before the count, so that a retired chunk's count is its last. */
  capture_writer_unlock (self->writer);
  chunk = capture_chunk_pool_load (self->pool, handle, buffer, &is_retired);
  capture_writer_lock (self->writer);

  if (chunk == nullptr)
    capture_record_decoder_report_corruption (self->chunk_reader->decoder);
  else
    self->n_new_records +=
        capture_chunk_reader_add_chunk (self->chunk_reader, &thread->state, chunk,
                                        capture_layout_get_capacity (&self->segment->layout, handle->index),
                                        &thread->n_read, is_retired || self->is_finishing);

  has_overflowed = chunk != nullptr && READ (chunk->overflow_ticks) != 0;
  if (has_overflowed)
    report_spill_error (self);
  if (!is_retired && !self->is_finishing)
    {
      capture_chunk_pool_unlock (self->pool, handle);
      return has_overflowed ? CAPTURE_POLL_OVERFLOW : CAPTURE_POLL_IDLE;
    }

  /* The overflow lasted until the end, and the chunk lacks the end time of the last zone that it dropped. */
  if (has_overflowed && !is_retired && READ (chunk->n_lost) > 0 && is_defined (thread) &&
      self->chunk_reader->custom_clock == nullptr)
    capture_writer_add_loss (self->writer, thread->state.context.thread, thread->state.context.overflow_to_ns,
                             self->exit_ns >= 0 ? self->exit_ns : self->stop_ns, 0);

  capture_writer_unlock (self->writer);
  capture_chunk_pool_evict (self->pool, handle, thread->n_read);
  capture_writer_lock (self->writer);

  capture_chunk_pool_release (self->pool, g_queue_pop_head (&thread->chunks), is_retired);
  thread->next_sequence++;
  thread->n_read = 0;
  thread->has_waited = false;
  return CAPTURE_POLL_IDLE;
}

/* Whether reading more of the thread's backlog would only grow the reorder buffer. */
static bool
is_ahead (CaptureSegmentReader *self, const Thread *thread)
{
  return thread->chunks.length > 1 && thread->state.context.last_ns > self->flushed_ns &&
         capture_record_decoder_count_unflushed (self->chunk_reader->decoder) > MAX_UNFLUSHED_RECORDS;
}

static CapturePollFlags
read_thread_chunks (CaptureSegmentReader *self, Thread *thread, CaptureBuffer *buffer)
{
  /* The poll is serial, so it leaves a busy thread's chunks to the next job. */
  guint max_chunks = thread->had_job ? 1 : MAX_CHUNKS_PER_POLL;

  thread->had_job = thread->is_blocked = false;
  for (guint n_chunks_read = 0; thread->chunks.length > 0; n_chunks_read++)
    {
      guint n_queued = thread->chunks.length;
      CapturePollFlags flags;

      if (n_chunks_read == max_chunks || is_ahead (self, thread) ||
          must_wait_for_earlier_chunk (self, thread, get_sequence (thread->chunks.head)))
        return CAPTURE_POLL_BACKLOG;

      flags = read_first_chunk (self, thread, buffer);
      if (thread->chunks.length == n_queued)
        return flags;
    }

  return CAPTURE_POLL_IDLE;
}

/* The first and the last chunk are left to the poll, which defines threads and lists the live ones. */
static bool
has_job (CaptureSegmentReader *self, const Thread *thread)
{
  return is_defined (thread) && thread->chunks.length > 1 &&
         get_sequence (thread->chunks.head) == thread->next_sequence && !thread->is_blocked &&
         !is_ahead (self, thread);
}

static void
run_job (CaptureDataSource *source, gpointer data)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;
  g_auto (CaptureBuffer) buffer = {};
  Thread *thread = data;

  thread->had_job = true;
  for (guint i = 0; i < MAX_CHUNKS_PER_JOB && has_job (self, thread); i++)
    {
      guint n_queued = thread->chunks.length;

      /* A chunk that has a successor and is not retired is corrupt, and is read at the finish. */
      thread->is_blocked = read_first_chunk (self, thread, &buffer) != CAPTURE_POLL_BACKLOG &&
                           thread->chunks.length == n_queued;
    }
}

static void
list_jobs (CaptureDataSource *source, GArray *jobs)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;

  for (guint i = 0; self->is_readable && i < self->live_threads->len; i++)
    if (has_job (self, self->live_threads->pdata[i]))
      g_array_append_vals (jobs, &(CaptureJob){ run_job, source, self->live_threads->pdata[i] }, 1);
}

/* Takes ownership of @diagnostic. Only the first failure is stored. */
static void
report_failure (CaptureSegmentReader *self, CaptureDiagnostic *diagnostic)
{
  if (self->has_reported_failure)
    capture_diagnostic_unref (diagnostic);
  else
    capture_writer_take_warning (self->writer, diagnostic);

  self->has_reported_failure = true;
}

static uint64_t
find_earliest_base (CaptureSegmentReader *self)
{
  uint64_t ticks = UINT64_MAX;

  for (guint i = 0; i < self->live_threads->len && !self->chunk_reader->has_clock; i++)
    {
      const Thread *thread = g_ptr_array_index (self->live_threads, i);

      ticks = MIN (ticks, ((const CaptureChunkHandle *) thread->chunks.head->data)->base_ticks);
    }

  return ticks;
}

static void
disable_recording (CaptureSegmentReader *self)
{
  if (!self->segment->is_secondary_reader)
    {
      capture_chunk_reader_stop (self->chunk_reader, capture_clock_get_now (self->clock));
      self->segment->header->session[0] = '\0';
    }
  capture_segment_view_end_epoch (self->segment);
}

static void
abort_reading (CaptureSegmentReader *self)
{
  disable_recording (self);
  capture_spiller_remove_pool (self->spiller, self->pool);
  capture_segment_view_unpin_history (self->segment);
}

static bool
check_readable (CaptureSegmentReader *self)
{
  int failure = (int) READ (self->segment->header->failure);
  CaptureDiagnostic *diagnostic;

  if (failure < 0 || failure > MAX_ERRNO)
    {
      capture_record_decoder_report_corruption (self->chunk_reader->decoder);
      abort_reading (self);
      return false;
    }

  if (failure != 0)
    diagnostic = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_BUFFER_MAP_FAILED, self->segment->pid, failure);
  else if (self->live_threads->len > 0 &&
           !capture_chunk_reader_select_clock (self->chunk_reader, find_earliest_base (self)))
    diagnostic = capture_diagnostic_new (CAPTURE_DIAGNOSTIC_CLOCK_UNREADABLE, self->segment->pid);
  else
    return true;

  report_failure (self, diagnostic);
  abort_reading (self);
  return false;
}

static void
queue_if_exited (CaptureSegmentReader *self, Thread *thread)
{
  if (!thread->state.has_exited || thread->is_queued_as_exited || !capture_writer_has_sink (self->writer))
    return;

  thread->is_queued_as_exited = true;
  g_queue_push_tail (&self->exited_threads, thread);
}

/* Call it after flushing the reorder buffer, whose records refer to threads. */
static void
remove_exited_threads (CaptureSegmentReader *self)
{
  while (self->exited_threads.length > MAX_EXITED_THREADS)
    {
      Thread *thread = g_queue_peek_head (&self->exited_threads);

      if (thread->chunks.length == 0 && thread->state.context.last_ns >= self->flushed_ns)
        return;

      g_queue_pop_head (&self->exited_threads);
      thread->is_queued_as_exited = false;
      if (thread->chunks.length > 0)
        continue;

      if (self->chunk_reader->forked_thread == thread->state.context.thread)
        self->chunk_reader->forked_thread = CAPTURE_NO_THREAD;
      capture_writer_remove_thread (self->writer, thread->state.context.thread);
      g_hash_table_remove (self->threads, GUINT_TO_POINTER (thread->number));
      self->has_removed_threads = true;
    }
}

static CapturePollFlags
read_chunks (CaptureSegmentReader *self)
{
  /* Read before the scan: a start precedes its stop, so the scan finds both for any stop before this time. */
  int64_t now_ns = capture_clock_get_now (self->clock);
  CapturePollFlags flags = CAPTURE_POLL_IDLE;
  g_auto (CaptureBuffer) buffer = {};
  bool defers_new_threads = false;
  guint n_kept = 0;

  self->watermark_ns = now_ns;

  /* A secondary reader adds 0, because its heartbeat would hide the collector's death from the program. */
  __atomic_fetch_add (&self->segment->header->heartbeat, !self->segment->is_secondary_reader,
                      __ATOMIC_SEQ_CST);
  if (!self->is_finishing)
    find_new_chunks (self);
  capture_segment_view_check_secondary_reader (self->segment);
  capture_segment_view_report_unrecorded (self->segment, self->writer);
  if (self->chunk_reader->registry != nullptr && READ (self->segment->header->custom_frequency) != 0)
    capture_thread_registry_mark_custom_clock (self->chunk_reader->registry);
  self->is_readable = check_readable (self);
  if (!self->is_readable)
    return flags;

  /* A custom clock is only known to have reached the latest record of the previous poll. */
  if (self->chunk_reader->custom_clock != nullptr)
    self->watermark_ns = self->chunk_reader->latest_ns + 1;

  for (guint i = 0; i < self->live_threads->len; i++)
    {
      Thread *thread = g_ptr_array_index (self->live_threads, i);
      CapturePollFlags thread_flags = defers_new_threads && !is_defined (thread)
                                          ? CAPTURE_POLL_BACKLOG
                                          : read_thread_chunks (self, thread, &buffer);

      /* Threads get their ids in the order of this list, even while a spill worker holds a first chunk. */
      defers_new_threads |= (thread_flags & CAPTURE_POLL_BACKLOG) != 0 && !is_defined (thread);
      flags |= thread_flags;
      if ((thread_flags & CAPTURE_POLL_BACKLOG) != 0)
        self->watermark_ns = MIN (self->watermark_ns, thread->state.context.last_ns);
      if (thread->chunks.length > 0)
        self->live_threads->pdata[n_kept++] = thread;
      else
        queue_if_exited (self, thread);
    }

  g_ptr_array_set_size (self->live_threads, (int) n_kept);
  capture_record_decoder_flush_until (self->chunk_reader->decoder, self->watermark_ns);
  self->flushed_ns = self->watermark_ns;
  remove_exited_threads (self);
  self->watermark_ns = MIN (self->watermark_ns, now_ns);
  capture_chunk_reader_update_dropped_counts (self->chunk_reader, &self->dropped_counts,
                                              self->exit_ns >= 0 ? self->exit_ns : now_ns);
  capture_chunk_reader_update_lost_count (self->chunk_reader, count_lost (self),
                                          self->exit_ns >= 0 ? self->exit_ns : now_ns);

  if (self->n_new_records * sizeof (uint64_t) >=
      MIN (self->segment->layout.size / BUSY_DIVISOR, MAX_BUSY_BYTES))
    flags |= CAPTURE_POLL_BUSY;
  self->n_new_records = 0;
  if ((flags & CAPTURE_POLL_BACKLOG) != 0 && !self->is_finishing)
    capture_spiller_wake (self->spiller);

  return flags;
}

/* Whether the process has exited or called exec(), or the recording that a secondary reader joined has ended.
 */
static bool
detect_exit (CaptureSegmentReader *self)
{
  if (self->exit_ns < 0 && self->segment->is_secondary_reader &&
      READ (self->segment->header->active_epoch) != self->segment->epoch)
    {
      report_failure (self, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_SHARED_RECORDING_STOPPED));
      self->exit_ns = capture_clock_get_now (self->clock);
    }

  /* The lock misses an exit while a forked child still maps the segment, and the pidfd misses an exec(). */
  if (self->exit_ns < 0 && (capture_pidfd_has_exited (self->pidfd) ||
                            !capture_platform_is_byte_locked (self->segment->fd, CAPTURE_LOCK_PROGRAM)))
    self->exit_ns = capture_clock_get_now (self->clock);

  return self->exit_ns >= 0;
}

/* Threads end with their process anyway, but ending them frees their buffers, and a server may fork for
 * days. */
static void
end_threads (CaptureSegmentReader *self, int64_t end_ns)
{
  GHashTableIter iter;
  const Thread *thread;

  g_hash_table_iter_init (&iter, self->threads);
  while (g_hash_table_iter_next (&iter, nullptr, (gpointer *) &thread))
    if (is_defined (thread) && !thread->state.has_exited)
      capture_writer_end_thread (self->writer, thread->state.context.thread, end_ns);
}

/* A collector that died may have left the pool full, and threads would then start by dropping records. */
static void
enable_recording (CaptureSegmentReader *self)
{
  capture_segment_view_end_epoch (self->segment);
  capture_chunk_pool_release_retired (self->pool);

  skip_earlier_losses (self);
  capture_segment_view_start_epoch (self->segment);
}

static void
start_source (CaptureDataSource *source)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;
  const CaptureSegmentView *segment = self->segment;

  if (segment->is_secondary_reader || (segment->is_flight && !segment->reads_history))
    {
      skip_earlier_losses (self);
      skip_history (self);
    }
  else if (!self->was_active && segment->is_flight)
    skip_earlier_losses (self);
  else if (!self->was_active)
    enable_recording (self);

  capture_spiller_add_pool (self->spiller, self->pool);
}

/* Finds the last chunks. Any later chunk is from after the end. */
static void
begin_finishing (CaptureSegmentReader *self)
{
  if (self->is_finishing)
    return;

  capture_spiller_remove_pool (self->spiller, self->pool);

  /* Twice, for the reason in must_wait_for_earlier_chunk(). */
  find_new_chunks (self);
  find_new_chunks (self);
  self->is_finishing = true;
}

static CapturePollFlags
poll_source (CaptureDataSource *source)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;

  if (!detect_exit (self))
    return read_chunks (self);

  /* The backlog can take seconds, during which other processes must be served. */
  begin_finishing (self);
  return (read_chunks (self) & CAPTURE_POLL_BACKLOG) != 0 ? CAPTURE_POLL_BACKLOG : CAPTURE_POLL_FINISHED;
}

static int64_t
get_watermark_ns (CaptureDataSource *source)
{
  return ((CaptureSegmentReader *) source)->watermark_ns;
}

static void
stop_source (CaptureDataSource *source)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;

  self->stop_ns = capture_clock_get_now (self->clock);
  disable_recording (self);
}

static int64_t
finish_source (CaptureDataSource *source)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;
  bool has_exited = self->exit_ns >= 0;
  int64_t end_ns;

  begin_finishing (self);
  do
    capture_clock_update (self->clock);
  while ((read_chunks (self) & CAPTURE_POLL_BACKLOG) != 0);

  end_ns = capture_chunk_reader_finish (
      self->chunk_reader, has_exited ? self->exit_ns : capture_clock_get_now (self->clock), has_exited);
  if (has_exited)
    {
      end_threads (self, end_ns);
      return self->exit_ns;
    }

  capture_chunk_pool_discard_released (self->pool);
  return self->stop_ns;
}

static void
free_source (CaptureDataSource *source)
{
  CaptureSegmentReader *self = (CaptureSegmentReader *) source;

  if (self->pidfd >= 0)
    close (self->pidfd);

  capture_spiller_remove_pool (self->spiller, self->pool);
  capture_chunk_reader_free (self->chunk_reader);
  g_hash_table_unref (self->threads);
  capture_chunk_pool_free (self->pool);
  capture_segment_view_free (self->segment);
  g_ptr_array_unref (self->live_threads);
  g_queue_clear (&self->exited_threads);
  g_free (self);
}

CaptureDataSource *
capture_segment_reader_new (CaptureSegmentView *segment,
                            bool is_active,
                            CaptureThreadRegistry *registry,
                            CaptureSpiller *spiller,
                            CaptureClock *clock,
                            CaptureWriter *writer)
{
  static const CaptureDataSourceClass klass = {
    start_source, poll_source, get_watermark_ns, stop_source, finish_source, free_source, list_jobs,
  };
  CaptureSegmentReader *self = g_new0 (CaptureSegmentReader, 1);
  int64_t start_ns = segment->reads_history && !is_active ? 0 : capture_clock_get_now (clock);

  self->parent.klass = &klass;
  self->segment = segment;
  self->pool = capture_chunk_pool_new (segment);
  self->spiller = spiller;
  self->clock = clock;
  self->writer = writer;
  self->chunk_reader =
      capture_chunk_reader_new (segment, g_get_host_name (), clock, start_ns, registry, writer);
  self->pidfd = capture_platform_ensure_descriptor_capacity () ? capture_pidfd_open (segment->pid) : -1;
  self->was_active = is_active;
  self->exit_ns = -1;
  self->threads = g_hash_table_new_full (nullptr, nullptr, nullptr, free_thread);
  self->live_threads = g_ptr_array_new ();

  return &self->parent;
}
