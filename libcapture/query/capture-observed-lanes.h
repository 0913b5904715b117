/* The lanes of what was observed from outside the program: each thread's states, and the flame chart of its
 * stack samples. A lane's number is a CaptureThread.id. All queries of capture-lanes.h apply to them. */
#pragma once

#include "capture-lanes.h"
#include "capture-span-filter.h"
#include "format/capture-thread-state.h"

/* The rows of a state lane. A cluster records only its longest span's event, so the share of each state in a
 * pixel comes from a row for that state alone. A stall is in its cause's row, and within a span of its
 * state's row. */
typedef enum : guint
{
  CAPTURE_STATE_ROW_ALL, /* every state; a gap was not observed */
  CAPTURE_STATE_ROW_RUNNING,
  CAPTURE_STATE_ROW_PAGE_FAULTS,
  CAPTURE_STATE_ROW_GC,
  CAPTURE_STATE_ROW_RUNNABLE,
  CAPTURE_STATE_ROW_LOCK,
  CAPTURE_STATE_ROW_GIL,
  CAPTURE_STATE_ROW_IO,
  CAPTURE_STATE_ROW_BLOCKED,
  CAPTURE_STATE_ROW_WAIT,
  CAPTURE_STATE_ROW_SLEEP,
  CAPTURE_N_STATE_ROWS,

  /* The children of the states: every stall, and the outermost zone or frame of a state that has none. */
  CAPTURE_STATE_ROW_CHILDREN = CAPTURE_N_STATE_ROWS,
} CaptureStateRow;

/* A lane's totals over the whole trace. */
typedef struct
{
  int64_t running_ns;  /* in a sample lane, an estimate */
  uint64_t n_samples;  /* sample lanes only, as is the next */
  guint n_common_rows; /* the rows that hold the whole stack of nearly all samples */
} CaptureLaneActivity;

/* @whole must be the statistics of the whole trace. These may block on disk I/O. */
CaptureLanes *capture_lanes_new_for_states (CaptureStats *whole);

/* A row for each depth: the zones that were open, the frames, and then the samples themselves. */
CaptureLanes *capture_lanes_new_for_samples (CaptureStats *whole);

/* Zero for a lane that has no span. */
CaptureLaneActivity capture_lanes_get_activity (CaptureLanes *self, guint lane);

/* Returns the states and stalls in a state lane, or the functions in a sample lane. With CAPTURE_NO_THREAD
 * for @lane, returns those of all lanes. The optional @predicate is called once for each event. */
CaptureEventSet *
capture_lanes_collect_events (CaptureLanes *self, guint lane, CaptureEventFunc predicate, gpointer user_data);

/* Returns the row that determines the appearance of a state or a stall, or CAPTURE_STATE_ROW_ALL for any
 * other event and for a stall that looks like its state. */
CaptureStateRow capture_trace_get_state_row (CaptureTrace *self, const CaptureEvent *event);

/* Returns the CaptureSite entries of the frames and the sample within @state, a state or a stall, innermost
 * first. Empty if its stack was not observed. May block on disk I/O. */
GPtrArray *
capture_trace_list_blocked_sites (CaptureTrace *self, const CaptureSpan *state, GCancellable *cancellable);

/* Returns the number of samples within @frame, a span of a sample lane. May block on disk I/O. */
uint64_t
capture_trace_count_frame_samples (CaptureTrace *self, const CaptureSpan *frame, GCancellable *cancellable);

/* Whether a legend needs @row. Those of Python's causes are listed only if the trace has them. */
bool capture_trace_uses_state_row (CaptureTrace *self, CaptureStateRow row);
