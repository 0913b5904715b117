/* Passes the starts, data values and stops of zones and async spans to a callback, in time order across
 * all threads. A thread's zones nest properly even at equal times. Memory is independent of the trace's
 * size. */
#pragma once

#include "format/capture-value.h"
#include "capture-filtered-stats.h"

typedef enum
{
  CAPTURE_TRANSITION_START,
  CAPTURE_TRANSITION_DATA,
  CAPTURE_TRANSITION_STOP, /* omitted for a span that is open, or whose end was lost */
} CaptureTransitionKind;

typedef struct
{
  const CaptureEvent *event;
  int64_t time_ns;
  CaptureValue value; /* of data */
  CaptureTransitionKind kind;
} CaptureTransition;

/* Returns false to stop. */
typedef bool (*CaptureTransitionFunc) (const CaptureTransition *transition, gpointer user_data);

/* Fails only if cancelled. */
bool capture_filtered_stats_foreach_transition (const CaptureFilteredStats *filtered,
                                                CaptureTransitionFunc func,
                                                gpointer user_data,
                                                GCancellable *cancellable,
                                                GError **error);
