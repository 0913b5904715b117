/* Runs batches of decoding jobs on up to one thread for each processor, with the writer shared between them
 * as capture-writer-lock.h describes. The threads are started when a batch first needs them, and are reused,
 * because each has its own compressor. One thread at a time may call it. */
#pragma once

#include "sources/capture-data-source-private.h"
#include "writer/capture-writer.h"

typedef struct _CaptureJobPool CaptureJobPool;

/* @max_threads includes the calling thread. */
CaptureJobPool *capture_job_pool_new (guint max_threads);
void capture_job_pool_free (CaptureJobPool *self);

/* Runs each CaptureJob in @jobs with the lock of @writer held, and returns when all are done. */
void capture_job_pool_run_jobs (CaptureJobPool *self, const GArray *jobs, CaptureWriter *writer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureJobPool, capture_job_pool_free)
