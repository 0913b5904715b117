/* Attributes a trace's losses to its call trees, at query time.
 *
 * While a thread drops spans, it is not known how its time divides between the innermost recorded zone and
 * the dropped zones within it. That time is the node's lost_ns instead of its self_ns. The cost is that of
 * decoding the blocks around each loss. */
#pragma once

#include "capture-range-query.h"

/* What one stream has lost. Initialize it to zeros. */
typedef struct
{
  GArray *intervals;         /* the interval set in which a thread dropped spans, or nullptr */
  int64_t values_until_ns;   /* the end of the last loss of counter values on a thread of the process */
  int64_t unlisted_until_ns; /* the same on an unknown thread, whose counters the writer could not end */
} CaptureStreamLosses;

void capture_stream_losses_clear (CaptureStreamLosses *self);

/* Sets the lost_ns of every node of @aggregate, and marks the last values that are out of date. @end_ns is
 * the end of the stream's owner. */
void capture_stream_losses_apply (CaptureStreamLosses *self,
                                  const CaptureRangeQuery *range,
                                  const CaptureStreamView *stream,
                                  int64_t end_ns,
                                  CaptureAggregate *aggregate);

/* Adds to their nodes the overlap of the normalized @intervals with the first @n_spans of @spans. Open spans
 * last until @end_ns. */
void capture_lost_time_add_spans (const GArray *intervals,
                                  const CaptureSpans *spans,
                                  uint32_t n_spans,
                                  int64_t end_ns,
                                  CaptureAggregate *aggregate);
