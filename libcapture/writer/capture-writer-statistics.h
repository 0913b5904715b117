/* The writer's two roles in a statistics-only recording. One writer pairs the records, and passes its blocks
 * to a sink instead of a file. Another stores the resulting statistics. */
#pragma once

#include "capture-writer.h"
#include "index/capture-stream-statistics.h"

/* Each function is called with the writer's lock held. The sites of a block are in the writer's trace. */
typedef struct _CaptureWriterSink CaptureWriterSink;
struct _CaptureWriterSink
{
  void (*add_block) (CaptureWriterSink *self, CaptureStreamId id, const CaptureBuffer *block);
  void (*add_thread) (CaptureWriterSink *self, const CaptureThread *thread);

  /* The thread has no further blocks, and a later thread will get its id. */
  void (*remove_thread) (CaptureWriterSink *self, const CaptureThread *thread);
};

/* Call one of these before anything is written. The first borrows @sink; the writer's trace then has only
 * definitions. After the second, each flush replaces the file atomically, except that a pipe or a temporary
 * file is written only once, by capture_writer_finish(). */
void capture_writer_set_sink (CaptureWriter *self, CaptureWriterSink *sink);
void capture_writer_set_statistics_only (CaptureWriter *self);

bool capture_writer_has_sink (CaptureWriter *self);

/* Frees a thread that has ended, and to which no pending record refers. Requires a sink. */
void capture_writer_remove_thread (CaptureWriter *self, guint thread);

/* Replaces the statistics of stream @id, whose events must be this writer's. */
void
capture_writer_set_statistics (CaptureWriter *self, CaptureStreamId id, CaptureStreamStatistics *statistics);

/* Adds to the counts of a statistics-only trace, which has no list of losses. */
void capture_writer_add_lost_totals (CaptureWriter *self, uint64_t n_lost, const CaptureLostRecords *records);

/* Resets those counts, the unmatched ends and the warnings, so that newer totals can be added. */
void capture_writer_reset_totals (CaptureWriter *self);

/* capture-writer.c: adds the warning @key, as many times as its count, or once if that is 0. */
void capture_writer_count_warning (CaptureWriter *self, CaptureWarning key);
