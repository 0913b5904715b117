/* The internal representation of CaptureStats, for the query and analysis modules. */
#pragma once

#include "capture-processes.h"
#include "capture-samples.h"
#include "capture-stream-tree-private.h"

/* Records that a stream has spans of an event. */
typedef struct
{
  guint event;
  CaptureStreamId stream;
  guint n_levels;
  int64_t first_ns;
  int64_t end_ns; /* the stream's */
} CaptureEventUse;

/* Every CaptureEventStats is the first member of one of these. */
typedef struct _CaptureEventStatsPrivate CaptureEventStatsPrivate;
struct _CaptureEventStatsPrivate
{
  CaptureEventStats public;
  CaptureDurations durations;
  CaptureEventStatsPrivate *detached; /* of only its detached zones, or nullptr if it has none */
};

/* Returns the statistics of the event's spans that are in no call tree, or nullptr if it has none: all of an
 * async event's other than a task's, and the detached zones of a nested one. @self must not be a copy. */
const CaptureEventStats *capture_event_stats_get_async (const CaptureEventStats *self);

typedef struct
{
  CaptureStats public;
  CaptureTrace *trace;
  GPtrArray *memory;      /* owns what public points to, except text, events and trees */
  GPtrArray *event_stats; /* CaptureEventStats or nullptr, by event id */
  GArray *uses;           /* CaptureEventUse, by stream */
  GArray *trees;          /* CaptureStreamTree: each thread's, by id, and then two for each process */
  GPtrArray *summed;      /* every CaptureEventStatsPrivate, those of single processes too */
  CaptureProcessStats *per_process; /* computed on first use */
  CaptureRangeQuery range;          /* without a cancellable */
  bool *selected_threads;           /* by thread id; nullptr for all */
  CaptureSamples *samples;          /* computed on first use */
  CaptureLostRecords lost_records;
  const CaptureProcess **ordered_processes; /* by probe_order */
  guint *process_positions;                 /* in that array, by process id */
  guint n_probed_processes;
  bool has_several_hosts;
} CaptureStatsPrivate;

/* Returns the id of the process that owns @stream, directly or through a thread. */
static inline guint
capture_stats_get_stream_process (const CaptureStats *self, CaptureStreamId stream)
{
  return capture_stream_get_class (stream.kind)->owner_kind == CAPTURE_OWNER_THREAD
             ? self->threads[stream.owner]->thread->process
             : stream.owner;
}
