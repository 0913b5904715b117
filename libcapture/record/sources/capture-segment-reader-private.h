/* A data source that records one process through its segment. It reads each thread's chunks in sequence, and
 * returns them to the pool. It finishes when the process has exited or called exec(), and its backlog has
 * been read. A poll is O(chunks of the pool) plus the records read. Each thread's backlog is a separate job.
 */
#pragma once

#include "capture-data-source-private.h"
#include "record/capture-record-decoder-private.h"
#include "record/capture-spiller-private.h"
#include "record/capture-thread-registry-private.h"

/* Takes ownership of @segment. @is_active means that the program activated recording itself, when it
 * registered with this collector; otherwise starting the source does. */
CaptureDataSource *capture_segment_reader_new (CaptureSegmentView *segment,
                                               bool is_active,
                                               CaptureThreadRegistry *registry,
                                               CaptureSpiller *spiller,
                                               CaptureClock *clock,
                                               CaptureWriter *writer);
