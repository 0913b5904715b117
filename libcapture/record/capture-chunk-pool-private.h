/* The collector's side of a segment's chunk pool. It finds the chunks that the program has published, and
 * shares them between the reader and the spill workers.
 *
 * A worker moves a retired chunk to a file and returns its memory to the program, whether or not the reader
 * has found it. The reader gets each chunk exactly once, from either location. A worker never waits for the
 * reader, which may be descheduled or blocked on the disk.
 *
 * Unless noted, the functions are the reader's, and must not be called concurrently. */
#pragma once

#include "capture-segment-view-private.h"
#include "capture-spill-file-private.h"

typedef struct _CaptureChunkPool CaptureChunkPool;

/* A chunk that the reader has yet to release. The first three fields are from its header. */
typedef struct _CaptureChunkHandle CaptureChunkHandle;
struct _CaptureChunkHandle
{
  uint32_t thread;
  uint32_t sequence;
  uint64_t base_ticks;
  uint32_t index;

  /* Private. */
  uint32_t generation;
  CaptureSpillLocation location;
  CaptureChunkHandle *next;
};

typedef struct
{
  uint32_t n_active_large; /* about the number of busy threads */
  double retired_share;    /* of the small or of the large chunks, whichever is higher */
} CaptureChunkPoolLoad;

CaptureChunkPool *capture_chunk_pool_new (CaptureSegmentView *segment);

/* Free all handles first. */
void capture_chunk_pool_free (CaptureChunkPool *self);
void capture_chunk_handle_free (CaptureChunkHandle *self);

/* Returns all retired chunks to the program, unread. Call it before any other use. */
void capture_chunk_pool_release_retired (CaptureChunkPool *self);

/* Finds the new chunks of the segment's epoch, and returns them one at a time, in no order. The caller owns
 * each handle. A scan is O(chunks of the pool). */
void capture_chunk_pool_scan (CaptureChunkPool *self);
CaptureChunkHandle *capture_chunk_pool_pop_new (CaptureChunkPool *self);

/* Keeps the chunk in its current location until it is unlocked or released. Returns false if a worker is
 * moving it. */
bool capture_chunk_pool_lock (CaptureChunkPool *self, CaptureChunkHandle *handle);
void capture_chunk_pool_unlock (CaptureChunkPool *self, const CaptureChunkHandle *handle);

/* For a locked chunk, on any thread. A spilled chunk is read into @buffer, or nullptr is returned. */
const CaptureChunk *capture_chunk_pool_load (CaptureChunkPool *self,
                                             const CaptureChunkHandle *handle,
                                             CaptureBuffer *buffer,
                                             bool *is_retired);

/* For a locked chunk, on any thread. See capture_segment_view_evict_records(). */
void capture_chunk_pool_evict (CaptureChunkPool *self, const CaptureChunkHandle *handle, uint32_t n_records);

/* Frees the @handle of a locked chunk. With @is_retired, the program may reuse the chunk. */
void capture_chunk_pool_release (CaptureChunkPool *self, CaptureChunkHandle *handle, bool is_retired);

/* Returns the memory of the chunks that have been used to the system. */
void capture_chunk_pool_discard_released (CaptureChunkPool *self);

/* These two are thread-safe, and O(chunks of the pool). The second returns false if there is no retired
 * chunk, or if it cannot be stored. */
CaptureChunkPoolLoad capture_chunk_pool_measure_load (CaptureChunkPool *self);
bool capture_chunk_pool_spill_chunk (CaptureChunkPool *self, CaptureSpillWriter *writer);
