/* Keeps the programs' chunk pools from filling up while the collector is behind, by moving retired chunks to
 * temporary files.
 *
 * A monitor thread checks the pools, independently of the collector thread, which may be blocked. The
 * scheduler shares the processors equally between threads, so a pool that fills up gets one worker for each
 * of its busy threads. Spilling a record takes less time than producing it, so they keep up at any load.
 * Thread-safe. */
#pragma once

#include "capture-chunk-pool-private.h"

typedef struct _CaptureSpiller CaptureSpiller;

CaptureSpiller *capture_spiller_new (void);

/* Remove all pools, and free their chunk handles, first. */
void capture_spiller_free (CaptureSpiller *self);

void capture_spiller_add_pool (CaptureSpiller *self, CaptureChunkPool *pool);

/* Waits for the pool's workers to exit. Does nothing if @pool is not in the spiller. */
void capture_spiller_remove_pool (CaptureSpiller *self, CaptureChunkPool *pool);

/* Makes the monitor check the pools now. Does not block. */
void capture_spiller_wake (CaptureSpiller *self);

/* Returns the errno of the latest chunk that could not be written, or 0. */
int capture_spiller_get_error_number (CaptureSpiller *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSpiller, capture_spiller_free)
