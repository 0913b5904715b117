/* Computes the statistics of one stream from its blocks as they are written, in memory proportional to its
 * call tree and open spans. The result equals that of a query of the whole stream. Not thread-safe. */
#pragma once

#include "index/capture-stream-statistics.h"
#include "trace/capture-trace-internal.h"

typedef struct _CaptureStreamAccumulator CaptureStreamAccumulator;

/* Borrows @trace, whose catalog defines the sites of the blocks. */
CaptureStreamAccumulator *capture_stream_accumulator_new (CaptureTrace *trace, CaptureStreamKind kind);
void capture_stream_accumulator_free (gpointer data);

void capture_stream_accumulator_add_block (CaptureStreamAccumulator *self, const CaptureBuffer *block);

/* Adds a loss of the stream's thread or process, before the blocks whose spans it overlaps. */
void capture_stream_accumulator_add_loss (CaptureStreamAccumulator *self, const CaptureLoss *loss);

/* Adds the statistics so far to @statistics. Open spans last until @end_ns. */
void capture_stream_accumulator_add_to_statistics (CaptureStreamAccumulator *self,
                                                   int64_t end_ns,
                                                   CaptureStreamStatistics *statistics);

/* Sets the empty @statistics to those of a whole stream of zones, async spans or signals, whether or not the
 * trace is statistics-only. */
void capture_trace_query_stream_statistics (CaptureTrace *self,
                                            CaptureStreamId id,
                                            GCancellable *cancellable,
                                            CaptureStreamStatistics *statistics);
