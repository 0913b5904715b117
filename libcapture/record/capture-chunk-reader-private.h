/* Passes one process's chunks to the record decoder, and reports its threads, overflows and end to the
 * writer. The chunks may come from a segment or a raw file.
 *
 * Call order: select_clock(), then add_chunk() for each thread's chunks in sequence, then finish(). Not
 * thread-safe. */
#pragma once

#include "capture-record-decoder-private.h"
#include "capture-thread-registry-private.h"

/* Callers may read the fields. */
typedef struct
{
  const CaptureSegmentView *segment;
  CaptureWriter *writer;
  CaptureThreadRegistry *registry; /* nullptr unless the process is also observed */
  CaptureRecordDecoder *decoder;
  guint process;
  bool has_clock;
  bool has_reported_inherited_zones;
  bool has_reported_clock_step;
  CaptureClock *custom_clock; /* nullptr unless the program has overridden its clock */
  int64_t latest_ns;          /* of any record so far */
  guint forked_thread;        /* the writer's, or CAPTURE_NO_THREAD */
  uint64_t n_lost;            /* the header's count at the last update */
  int64_t n_lost_ns;          /* the time of that update */
} CaptureChunkReader;

/* Initialise it to zeros, with a context.thread of CAPTURE_NO_THREAD. */
typedef struct
{
  CaptureThreadContext context;
  uint32_t epoch;
  bool has_custom_name;
  guint name_hash;
  int64_t next_name_check_us;
  bool has_exited;
} CaptureChunkThread;

CaptureChunkReader *capture_chunk_reader_new (const CaptureSegmentView *segment,
                                              const char *host,
                                              CaptureClock *clock,
                                              int64_t start_ns,
                                              CaptureThreadRegistry *registry,
                                              CaptureWriter *writer);
void capture_chunk_reader_free (CaptureChunkReader *self);

/* Call it after the program has claimed a chunk, and before adding any. A custom clock is anchored so that
 * @earliest_ticks is the reader's start time. Returns false if this machine cannot read the clock. */
bool capture_chunk_reader_select_clock (CaptureChunkReader *self, uint64_t earliest_ticks);

/* Adds the records from index @n_read on, advances @n_read, and returns their number. @is_final means that
 * the chunk will not be passed again. */
uint32_t capture_chunk_reader_add_chunk (CaptureChunkReader *self,
                                         CaptureChunkThread *thread,
                                         const CaptureChunk *chunk,
                                         uint32_t capacity,
                                         uint32_t *n_read,
                                         bool is_final);

/* @n_lost is the header's count of lost spans since the recording began. */
void capture_chunk_reader_update_lost_count (CaptureChunkReader *self, uint64_t n_lost, int64_t now_ns);

/* Counts the records in the segment header's n_dropped beyond @counts, and updates @counts. */
void capture_chunk_reader_update_dropped_counts (CaptureChunkReader *self,
                                                 CaptureLostRecords *counts,
                                                 int64_t now_ns);

/* Call it immediately before ending the epoch. */
void capture_chunk_reader_stop (CaptureChunkReader *self, int64_t now_ns);

/* @has_ended is whether the process exited at @end_ns, rather than only its recording. Returns the adjusted
 * end time. */
int64_t capture_chunk_reader_finish (CaptureChunkReader *self, int64_t end_ns, bool has_ended);
