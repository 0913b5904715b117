/* The value types in which queries return spans: a single span with its attributes, and a bar. */
#pragma once

#include "capture-trace.h"
#include "capture-value.h"
#include "base/capture-bytes.h"

/* Overlapping spans of one event are stacked in at most this many rows. */
#define CAPTURE_LANE_MAX_ROWS 16

/* What span lengths represent. With any value but CAPTURE_WEIGHT_NONE the trace has no timeline: the spans
 * are placed end to end only to carry weights, so their order, count and individual lengths have no
 * meaning. */
typedef enum
{
  CAPTURE_WEIGHT_NONE,
  CAPTURE_WEIGHT_TIME,  /* sums of lengths are times */
  CAPTURE_WEIGHT_COUNT, /* sample counts, or counts in an unspecified unit */
  CAPTURE_WEIGHT_BYTES,
} CaptureWeight;

#define CAPTURE_NO_THREAD G_MAXUINT

/* The kinds of dropped record other than spans. A loss entry stores their counts in this order. */
typedef enum
{
  CAPTURE_LOST_COUNTER_VALUES,
  CAPTURE_LOST_MARKS,
  CAPTURE_LOST_FRAMES,
  CAPTURE_LOST_LOG_LINES,
  CAPTURE_LOST_DATA,  /* DATA and WORK */
  CAPTURE_LOST_OTHER, /* stops, pauses and the like; or of unknown kind */
  CAPTURE_N_LOST_KINDS,
} CaptureLostKind;

typedef struct
{
  uint64_t by_kind[CAPTURE_N_LOST_KINDS];
} CaptureLostRecords;

static inline uint64_t
capture_lost_records_sum (const CaptureLostRecords *self)
{
  uint64_t sum = 0;

  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    sum += self->by_kind[kind];

  return sum;
}

/* A time range in which a thread dropped records because its buffer was full. If all its counts are 0, it
 * dropped spans that another loss counts. */
typedef struct
{
  guint thread; /* CAPTURE_NO_THREAD if unknown */
  int64_t from_ns;
  int64_t to_ns;
  uint64_t n_lost; /* spans */
  CaptureLostRecords records;
} CaptureLoss;

typedef enum
{
  CAPTURE_SPAN_OPEN = 1 << 0,     /* unfinished: end_ns is the end of its owner */
  CAPTURE_SPAN_CUT = 1 << 1,      /* its end is missing, so a later record closed it */
  CAPTURE_SPAN_END_LOST = 1 << 2, /* its end was dropped: it takes up time, but has no duration */
  CAPTURE_SPAN_PAUSED = 1 << 3,   /* a timer's span that has pauses, or a task's that has suspensions */

  /* A zone that outlives a zone around it, or ends on another thread, is detached: it is a span in its
   * process's async stream. In its thread's stream it leaves a placeholder, which has END_LOST, takes up no
   * time, and only parents the zones within it. A bar has neither flag. */
  CAPTURE_SPAN_PLACEHOLDER = 1 << 4,
  CAPTURE_SPAN_DETACHED = 1 << 5,
} CaptureSpanFlags;

/* One span, or several that are too close together to distinguish at the requested width. Every pixel
 * column from start_ns to end_ns holds part of a span, and no column outside a row's bars does. */
typedef struct
{
  int64_t start_ns; /* not clipped to the range */
  int64_t end_ns;
  int64_t busy_ns;    /* the sum of the durations, which exclude pauses */
  int64_t longest_ns; /* from start to end */
  uint64_t n_spans;
  CaptureSpanFlags flags; /* of any of its spans */
  double min_value;       /* of a counter's spans */
  double max_value;
  guint event; /* the CaptureEvent.id of its longest span, and that span's start */
  int64_t longest_start_ns;
} CaptureBar;

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
} CapturePause;

/* An interval in which a task was not running. Unlike a pause, it is part of a span's duration. */
typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  guint thread; /* the CaptureThread.id on which the task resumed, or CAPTURE_NO_THREAD */
} CaptureSuspension;

typedef struct
{
  int64_t time_ns;
  CaptureValue value; /* an integer or a real */
} CaptureDatum;

typedef enum
{
  CAPTURE_FLOW_OUT, /* this span leads to the other */
  CAPTURE_FLOW_IN,
} CaptureFlowDirection;

/* One end of an arrow, as a version 1 file stores it in each of its two spans. See query/capture-flow.h. */
typedef struct
{
  int64_t time_ns; /* the time of this end */
  CaptureFlowDirection direction;
  guint other_thread; /* CaptureThread.id */
  int64_t other_ns;
} CaptureSpanFlow;

typedef struct
{
  const CaptureSite *site; /* where it began; owned by the trace */
  guint thread;            /* CaptureThread.id of the thread on which it began */
  int64_t start_ns;
  int64_t end_ns;
  CaptureSpanFlags flags;
  GArray *data;      /* its CaptureDatum entries, in order; never nullptr */
  GArray *pauses;    /* its CapturePause entries, likewise */
  int64_t paused_ns; /* their sum, which is not part of its duration */
  uint64_t flops;
  uint64_t bytes;
  double value;       /* a counter's; or a frame's budget, or 0 */
  char *text;         /* a log line's, as valid UTF-8; or nullptr */
  GArray *attributes; /* CaptureAttribute, in the order of first assignment. Only an import repeats a key */
  CaptureBuffer attribute_storage; /* private: holds their strings */
  GArray *flows;                   /* its CaptureSpanFlow entries; never nullptr */
  uint64_t serial;  /* distinguishes otherwise identical spans; 0 unless it came from capture-span-search.h */
                    /* See query/capture-tasks.h. */
  uint64_t task_id; /* of a task, a zone in one, or a run of one: the program's id */
  int64_t suspended_ns; /* the part of its duration in which its task was not running */
  GArray *suspensions;  /* CaptureSuspension, in order: all of them, or the latest; or nullptr */
  guint end_thread;     /* on which an async span or a frame ended; CAPTURE_NO_THREAD while it is open */
} CaptureSpan;

void capture_span_free (CaptureSpan *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSpan, capture_span_free)
