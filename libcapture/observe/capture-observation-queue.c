/* Observations move in batches, so that the lock and the symbolizer's wake-up are paid once for many. */
#include "config.h"

#include "capture-observation-queue-private.h"

#include <stdatomic.h>

#include "symbols/capture-symbolizer.h"

typedef struct
{
  CaptureObservation observation;
  guint reading_number; /* 1 + the index in the batch's readings, or 0 */
  guint stack_index;    /* in the batch's locations, and after symbolization in its frames */
  guint stack_length;
  bool is_truncated;
} Entry;

typedef struct
{
  GArray *entries; /* those that have not been read */
  GArray *readings;
  GArray *locations; /* nullptr after symbolization */
  GPtrArray *frames;
  int64_t min_time_ns;
  int64_t watermark_ns;
  size_t size_bytes;
} Batch;

struct _CaptureObservationQueue
{
  size_t max_size_bytes;
  atomic_size_t flushed_size_bytes;

  Batch *open_batch; /* the producer's */
  GQueue reading;    /* the reader's batches */

  CaptureSymbolizer *symbolizer;
  GThread *thread;

  GMutex mutex; /* guards the rest */
  GCond has_work;
  GQueue unsymbolized; /* the head stays here while it is being symbolized */
  GQueue symbolized;
  int64_t watermark_ns;
  bool is_closed;
};

static Batch *
batch_new (void)
{
  Batch *batch = g_new0 (Batch, 1);

  batch->entries = g_array_new (false, false, sizeof (Entry));
  batch->readings = g_array_new (false, false, sizeof (CaptureStallReading));
  batch->locations = g_array_new (false, false, sizeof (CaptureLocation));
  batch->frames = g_ptr_array_new ();
  batch->min_time_ns = INT64_MAX;
  return batch;
}

static void
clear_entry (Entry *entry)
{
  if (entry->observation.kind == CAPTURE_OBSERVATION_DIAGNOSTIC)
    capture_diagnostic_unref (entry->observation.diagnostic);
}

static void
batch_free (gpointer data)
{
  Batch *batch = data;

  for (guint i = 0; i < batch->entries->len; i++)
    clear_entry (&g_array_index (batch->entries, Entry, i));

  g_array_unref (batch->entries);
  g_array_unref (batch->readings);
  g_clear_pointer (&batch->locations, g_array_unref);
  g_ptr_array_unref (batch->frames);
  g_free (batch);
}

static void
symbolize_batch (CaptureSymbolizer *symbolizer, Batch *batch)
{
  for (guint i = 0; i < batch->entries->len; i++)
    {
      Entry *entry = &g_array_index (batch->entries, Entry, i);
      const CaptureLocation *locations = nullptr;
      guint first_frame = batch->frames->len;

      if (entry->stack_length > 0)
        locations = &g_array_index (batch->locations, CaptureLocation, entry->stack_index);

      if (entry->reading_number > 0)
        {
          CaptureStallReading *reading =
              &g_array_index (batch->readings, CaptureStallReading, entry->reading_number - 1);

          reading->stack.locations = locations;
          reading->stall = capture_stall_reading_resolve (reading, symbolizer);
        }

      if (locations == nullptr)
        continue;

      capture_symbolizer_append_frames (symbolizer, locations, entry->stack_length, batch->frames);
      entry->stack_index = first_frame;
      entry->stack_length = batch->frames->len - first_frame;
    }

  g_clear_pointer (&batch->locations, g_array_unref);
}

static gpointer
run_symbolizer (gpointer data)
{
  CaptureObservationQueue *self = data;

  g_mutex_lock (&self->mutex);
  while (!self->is_closed || self->unsymbolized.length > 0)
    {
      Batch *batch = g_queue_peek_head (&self->unsymbolized);

      if (batch == nullptr)
        {
          g_cond_wait (&self->has_work, &self->mutex);
          continue;
        }

      g_mutex_unlock (&self->mutex);
      symbolize_batch (self->symbolizer, batch);
      g_mutex_lock (&self->mutex);

      g_queue_push_tail (&self->symbolized, g_queue_pop_head (&self->unsymbolized));
      self->watermark_ns = MAX (self->watermark_ns, batch->watermark_ns);
    }
  g_mutex_unlock (&self->mutex);

  return nullptr;
}

CaptureObservationQueue *
capture_observation_queue_new (size_t max_size_bytes)
{
  CaptureObservationQueue *self = g_new0 (CaptureObservationQueue, 1);

  self->max_size_bytes = max_size_bytes;
  self->open_batch = batch_new ();
  self->symbolizer = capture_symbolizer_new ();
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_work);
  self->thread = g_thread_new ("symbolizer", run_symbolizer, self);
  return self;
}

void
capture_observation_queue_free (CaptureObservationQueue *self)
{
  capture_observation_queue_close (self);

  batch_free (self->open_batch);
  g_queue_clear_full (&self->symbolized, batch_free);
  g_queue_clear_full (&self->reading, batch_free);
  capture_symbolizer_free (self->symbolizer);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->has_work);
  g_free (self);
}

bool
capture_observation_queue_is_full (CaptureObservationQueue *self)
{
  return atomic_load_explicit (&self->flushed_size_bytes, memory_order_relaxed) +
             self->open_batch->size_bytes >
         self->max_size_bytes;
}

void
capture_observation_queue_push (CaptureObservationQueue *self,
                                const CaptureObservation *observation,
                                const CaptureStallReading *reading,
                                const CaptureUnwindResult *stack)
{
  Batch *batch = self->open_batch;
  Entry entry = { .observation = *observation };

  if (reading != nullptr)
    {
      g_array_append_vals (batch->readings, reading, 1);
      entry.reading_number = batch->readings->len;
      batch->size_bytes += sizeof (CaptureStallReading);
    }

  if (stack != nullptr && stack->n_locations > 0)
    {
      entry.stack_index = batch->locations->len;
      entry.stack_length = stack->n_locations;
      entry.is_truncated = stack->is_truncated;
      g_array_append_vals (batch->locations, stack->locations, stack->n_locations);
      batch->size_bytes += stack->n_locations * sizeof (CaptureLocation);
    }

  g_array_append_val (batch->entries, entry);
  batch->size_bytes += sizeof entry;
  batch->min_time_ns = MIN (batch->min_time_ns, observation->time_ns);
}

void
capture_observation_queue_flush (CaptureObservationQueue *self, int64_t watermark_ns)
{
  bool is_empty = self->open_batch->entries->len == 0;
  Batch *last;

  g_mutex_lock (&self->mutex);
  if (!is_empty)
    {
      self->flushed_size_bytes += self->open_batch->size_bytes;
      g_queue_push_tail (&self->unsymbolized, self->open_batch);
    }

  if ((last = g_queue_peek_tail (&self->unsymbolized)) != nullptr)
    last->watermark_ns = watermark_ns;
  else
    self->watermark_ns = MAX (self->watermark_ns, watermark_ns);
  g_mutex_unlock (&self->mutex);

  if (!is_empty)
    {
      g_cond_signal (&self->has_work);
      self->open_batch = batch_new ();
    }
}

void
capture_observation_queue_close (CaptureObservationQueue *self)
{
  if (self->thread == nullptr)
    return;

  capture_observation_queue_flush (self, INT64_MAX);

  g_mutex_lock (&self->mutex);
  self->is_closed = true;
  g_cond_signal (&self->has_work);
  g_mutex_unlock (&self->mutex);

  g_thread_join (g_steal_pointer (&self->thread));
}

static void
pass_entry (const Batch *batch, Entry *entry, CaptureObservationFunc *func, gpointer user_data)
{
  CaptureObservation *observation = &entry->observation;
  CaptureStack stack = {};

  if (entry->stack_length > 0)
    stack = (CaptureStack){
      .frames = (const CaptureStackFrame *const *) batch->frames->pdata + entry->stack_index,
      .n_frames = entry->stack_length,
      .is_truncated = entry->is_truncated,
    };

  if (observation->kind == CAPTURE_OBSERVATION_SAMPLE)
    observation->sample.stack = stack;
  if (observation->kind == CAPTURE_OBSERVATION_STATE)
    observation->state.stack = stack;
  if (entry->reading_number > 0)
    observation->state.stall =
        &g_array_index (batch->readings, CaptureStallReading, entry->reading_number - 1).stall;

  func (observation, user_data);
  clear_entry (entry);
}

static void
read_batch (Batch *batch, int64_t until_ns, CaptureObservationFunc *func, gpointer user_data)
{
  guint n_remaining = 0;

  batch->min_time_ns = INT64_MAX;
  for (guint i = 0; i < batch->entries->len; i++)
    {
      Entry *entry = &g_array_index (batch->entries, Entry, i);

      if (entry->observation.time_ns <= until_ns)
        {
          pass_entry (batch, entry, func, user_data);
          continue;
        }

      batch->min_time_ns = MIN (batch->min_time_ns, entry->observation.time_ns);
      g_array_index (batch->entries, Entry, n_remaining++) = *entry;
    }

  g_array_set_size (batch->entries, n_remaining);
}

int64_t
capture_observation_queue_read (CaptureObservationQueue *self,
                                int64_t until_ns,
                                CaptureObservationFunc *func,
                                gpointer user_data)
{
  int64_t watermark_ns;

  g_mutex_lock (&self->mutex);
  while (self->symbolized.length > 0)
    g_queue_push_tail_link (&self->reading, g_queue_pop_head_link (&self->symbolized));
  watermark_ns = self->watermark_ns;
  g_mutex_unlock (&self->mutex);

  for (GList *link = self->reading.head, *next; link != nullptr; link = next)
    {
      Batch *batch = link->data;

      next = link->next;
      if (batch->min_time_ns <= until_ns)
        read_batch (batch, until_ns, func, user_data);

      if (batch->entries->len == 0)
        {
          self->flushed_size_bytes -= batch->size_bytes;
          g_queue_delete_link (&self->reading, link);
          batch_free (batch);
        }
    }

  return MIN (until_ns, watermark_ns);
}
