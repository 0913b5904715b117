#include "capture-chunk-pool-private.h"

#include <stdatomic.h>

#define READ(field) __atomic_load_n (&(field), __ATOMIC_RELAXED)

static constexpr gulong RETRY_US = 50;

typedef struct
{
  atomic_bool is_locked;

  /* A sequence lock for the scan: it increases by 2 at each release, and is odd during a worker's. */
  _Atomic uint32_t generation;
  CaptureChunkHandle *handle; /* the reader's; nullptr once it has learnt that the chunk was spilled */
} Slot;

struct _CaptureChunkPool
{
  CaptureSegmentView *segment;
  const uint8_t *states;
  uint32_t n_chunks;
  Slot *slots;
  GQueue found;                           /* for capture_chunk_pool_pop_new() */
  _Atomic (CaptureChunkHandle *) spilled; /* a stack that the workers push to */
  _Atomic uint32_t next_spill_index;      /* rotates, so that no chunk stays in the pool indefinitely */
};

CaptureChunkPool *
capture_chunk_pool_new (CaptureSegmentView *segment)
{
  CaptureChunkPool *self = g_new0 (CaptureChunkPool, 1);

  self->segment = segment;
  self->states = capture_segment_view_get_states (segment);
  self->n_chunks = segment->layout.n_small + segment->layout.n_large;
  self->slots = g_new0 (Slot, self->n_chunks);

  return self;
}

void
capture_chunk_handle_free (CaptureChunkHandle *self)
{
  capture_spill_location_clear (&self->location);
  g_free (self);
}

void
capture_chunk_pool_free (CaptureChunkPool *self)
{
  g_queue_clear_full (&self->found, (GDestroyNotify) capture_chunk_handle_free);
  for (CaptureChunkHandle *handle = self->spilled, *next; handle != nullptr; handle = next)
    {
      next = handle->next;
      capture_chunk_handle_free (handle);
    }

  g_free (self->slots);
  g_free (self);
}

/* Acquire, paired with the release in capture_probe_pool_set_state(). */
static uint8_t
get_state (const CaptureChunkPool *self, uint32_t index)
{
  return __atomic_load_n (&self->states[index], __ATOMIC_ACQUIRE);
}

/* Returns the first index from @index on whose chunk is not free, or n_chunks. Most of the pool is free, so
 * this skips eight chunks at a time. */
static uint32_t
skip_free_chunks (const CaptureChunkPool *self, uint32_t index)
{
  while (index < self->n_chunks)
    if (index % 8 == 0 && self->n_chunks - index >= 8 &&
        __atomic_load_n ((const uint64_t *) (const void *) &self->states[index], __ATOMIC_ACQUIRE) == 0)
      index += 8;
    else if (get_state (self, index) == CAPTURE_CHUNK_FREE)
      index++;
    else
      break;

  return index;
}

static bool
try_lock_slot (Slot *slot)
{
  return !atomic_exchange (&slot->is_locked, true);
}

static void
release_locked_chunk (CaptureChunkPool *self, uint32_t index)
{
  self->slots[index].generation += 2;
  capture_segment_view_release_chunk (self->segment, index);
  self->slots[index].is_locked = false;
}

void
capture_chunk_pool_release_retired (CaptureChunkPool *self)
{
  for (uint32_t i = 0; i < self->n_chunks; i++)
    if (get_state (self, i) == CAPTURE_CHUNK_RETIRED)
      release_locked_chunk (self, i);
}

static CaptureChunkHandle
describe_chunk (const CaptureChunk *chunk, uint32_t index, uint32_t generation)
{
  return (CaptureChunkHandle){ READ (chunk->thread), READ (chunk->sequence), READ (chunk->base_ticks), index,
                               generation };
}

/* Gives each spilled chunk's location to the reader's handle for it, or else adds it to the new chunks. */
static void
collect_spilled (CaptureChunkPool *self)
{
  CaptureChunkHandle *next;

  for (CaptureChunkHandle *spilled = atomic_exchange (&self->spilled, nullptr); spilled != nullptr;
       spilled = next)
    {
      Slot *slot = &self->slots[spilled->index];

      next = spilled->next;
      if (slot->handle == nullptr || slot->handle->generation != spilled->generation)
        {
          g_queue_push_tail (&self->found, spilled);
          continue;
        }

      slot->handle->location = spilled->location;
      slot->handle = nullptr;
      g_free (spilled);
    }
}

/* Returns false if a worker released the chunk meanwhile. */
static bool
try_scan_chunk (CaptureChunkPool *self, uint32_t index)
{
  const CaptureChunk *chunk = capture_segment_view_get_chunk (self->segment, index);
  Slot *slot = &self->slots[index];
  uint32_t generation = slot->generation;
  uint8_t state = get_state (self, index);
  CaptureChunkHandle handle;
  uint32_t epoch;

  if (generation % 2 != 0)
    return false;
  if ((slot->handle != nullptr && slot->handle->generation == generation) ||
      (state != CAPTURE_CHUNK_ACTIVE && state != CAPTURE_CHUNK_RETIRED))
    return true;

  epoch = READ (chunk->epoch);
  handle = describe_chunk (chunk, index, generation);
  atomic_thread_fence (memory_order_acquire);
  if (slot->generation != generation)
    return false;

  /* The slot's handle is for an earlier generation, which has been spilled. */
  if (slot->handle != nullptr)
    collect_spilled (self);

  if (epoch == self->segment->epoch)
    g_queue_push_tail (&self->found, slot->handle = g_memdup2 (&handle, sizeof handle));
  else if (state == CAPTURE_CHUNK_RETIRED && try_lock_slot (slot))
    release_locked_chunk (self, index);

  return true;
}

void
capture_chunk_pool_scan (CaptureChunkPool *self)
{
  for (uint32_t i = skip_free_chunks (self, 0); i < self->n_chunks; i = skip_free_chunks (self, i + 1))
    while (!try_scan_chunk (self, i))
      g_usleep (RETRY_US);

  /* Last, so that a chunk that left the pool during the scan is found here. */
  collect_spilled (self);
}

CaptureChunkHandle *
capture_chunk_pool_pop_new (CaptureChunkPool *self)
{
  return g_queue_pop_head (&self->found);
}

static bool
is_spilled (const CaptureChunkHandle *handle)
{
  return handle->location.file != nullptr;
}

bool
capture_chunk_pool_lock (CaptureChunkPool *self, CaptureChunkHandle *handle)
{
  Slot *slot = &self->slots[handle->index];

  if (!is_spilled (handle) && try_lock_slot (slot))
    {
      if (slot->generation == handle->generation)
        return true;
      slot->is_locked = false;
    }

  if (!is_spilled (handle))
    collect_spilled (self);

  /* The caller retries immediately if it has no other work. */
  if (!is_spilled (handle))
    g_usleep (RETRY_US);

  return is_spilled (handle);
}

void
capture_chunk_pool_unlock (CaptureChunkPool *self, const CaptureChunkHandle *handle)
{
  if (!is_spilled (handle))
    self->slots[handle->index].is_locked = false;
}

const CaptureChunk *
capture_chunk_pool_load (CaptureChunkPool *self,
                         const CaptureChunkHandle *handle,
                         CaptureBuffer *buffer,
                         bool *is_retired)
{
  *is_retired = is_spilled (handle) || get_state (self, handle->index) == CAPTURE_CHUNK_RETIRED;

  return is_spilled (handle)
             ? capture_spill_location_read_chunk (
                   &handle->location, capture_layout_get_capacity (&self->segment->layout, handle->index),
                   buffer)
             : capture_segment_view_get_chunk (self->segment, handle->index);
}

void
capture_chunk_pool_evict (CaptureChunkPool *self, const CaptureChunkHandle *handle, uint32_t n_records)
{
  if (!is_spilled (handle))
    capture_segment_view_evict_records (self->segment, handle->index, n_records);
}

void
capture_chunk_pool_release (CaptureChunkPool *self, CaptureChunkHandle *handle, bool is_retired)
{
  /* A chunk that is still active stays locked, so that no worker spills it once it is retired. */
  if (!is_spilled (handle))
    self->slots[handle->index].handle = nullptr;
  if (!is_spilled (handle) && is_retired)
    release_locked_chunk (self, handle->index);

  capture_chunk_handle_free (handle);
}

void
capture_chunk_pool_discard_released (CaptureChunkPool *self)
{
  for (uint32_t i = 0; i < self->n_chunks; i++)
    if (self->slots[i].generation != 0)
      capture_segment_view_discard_chunk (self->segment, i);
}

CaptureChunkPoolLoad
capture_chunk_pool_measure_load (CaptureChunkPool *self)
{
  const CaptureSegmentLayout *layout = &self->segment->layout;
  CaptureChunkPoolLoad load = {};
  uint32_t n_retired[2] = {};

  for (uint32_t i = skip_free_chunks (self, 0); i < self->n_chunks; i = skip_free_chunks (self, i + 1))
    {
      uint8_t state = get_state (self, i);
      bool is_large = i >= layout->n_small;

      n_retired[is_large] += state == CAPTURE_CHUNK_RETIRED;
      load.n_active_large += is_large && state == CAPTURE_CHUNK_ACTIVE;
    }

  load.retired_share = MAX ((double) n_retired[false] / MAX (layout->n_small, 1),
                            (double) n_retired[true] / MAX (layout->n_large, 1));
  return load;
}

/* Locks a retired chunk of the segment's epoch, and returns its index, or n_chunks if there is none. */
static uint32_t
lock_retired_chunk (CaptureChunkPool *self)
{
  uint32_t first = self->next_spill_index;

  for (guint pass = 0; pass < 2; pass++, first = 0)
    for (uint32_t i = skip_free_chunks (self, first); i < self->n_chunks; i = skip_free_chunks (self, i + 1))
      {
        if (get_state (self, i) != CAPTURE_CHUNK_RETIRED || !try_lock_slot (&self->slots[i]))
          continue;

        if (get_state (self, i) == CAPTURE_CHUNK_RETIRED &&
            READ (capture_segment_view_get_chunk (self->segment, i)->epoch) == self->segment->epoch)
          {
            self->next_spill_index = i + 1;
            return i;
          }
        self->slots[i].is_locked = false;
      }

  return self->n_chunks;
}

bool
capture_chunk_pool_spill_chunk (CaptureChunkPool *self, CaptureSpillWriter *writer)
{
  uint32_t index = lock_retired_chunk (self);
  Slot *slot = &self->slots[index];
  const CaptureChunk *chunk;
  CaptureChunkHandle *handle;

  if (index == self->n_chunks)
    return false;

  chunk = capture_segment_view_get_chunk (self->segment, index);
  handle = g_new (CaptureChunkHandle, 1);
  *handle = describe_chunk (chunk, index, slot->generation);
  if (!capture_spill_writer_add_chunk (
          writer, chunk, capture_layout_get_capacity (&self->segment->layout, index), &handle->location))
    {
      slot->is_locked = false;
      g_free (handle);
      return false;
    }

  capture_segment_view_evict_records (self->segment, index, READ (chunk->n_records));

  slot->generation++;
  handle->next = self->spilled;
  while (!atomic_compare_exchange_weak (&self->spilled, &handle->next, handle))
    continue;
  capture_segment_view_release_chunk (self->segment, index);
  slot->generation++;
  slot->is_locked = false;

  return true;
}
