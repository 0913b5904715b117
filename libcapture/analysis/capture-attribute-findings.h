/* Finds the attributes that distinguish an event's slow spans: a value that the slowest share, or a number
 * that the duration follows. It reads a bounded sample, so its cost does not depend on the trace's size.
 * Thread-safe, and may block on disk I/O. */
#pragma once

#include "capture-attribute-groups.h"

typedef enum
{
  CAPTURE_FINDING_SHARED_VALUE,
  CAPTURE_FINDING_CORRELATION,
} CaptureFindingKind;

typedef struct
{
  CaptureFindingKind kind;
  char *key;
  double log_p; /* the natural logarithm of its p-value */

  /* A shared value: @n_sharing of the @n_slowest spans have it. The finding owns the value's text. */
  CaptureValue value;
  guint n_sharing;
  guint n_slowest;
  double share; /* of all spans, from 0 to 1; estimated if they are more than the sample */

  /* A correlation: Spearman's coefficient, and the medians of the quarters with the lowest and the highest
   * values. */
  double correlation;
  CaptureValue low_value;
  CaptureValue high_value;
  int64_t low_duration_ns;
  int64_t high_duration_ns;
} CaptureAttributeFinding;

/* Returns the CaptureAttributeFinding entries of the spans that @scope counts for @event, by kind and then
 * the most significant first. With attributes that are independent of the durations, the probability of any
 * finding is at most 0.1 %. Fails only if cancelled. */
GArray *capture_stats_list_attribute_findings (CaptureStats *scope,
                                               const CaptureEvent *event,
                                               GCancellable *cancellable,
                                               GError **error);
