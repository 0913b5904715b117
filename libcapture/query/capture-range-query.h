/* Aggregates one stream over a time range: from the summaries that lie entirely inside it, and from the
 * blocks at its two boundaries. O(log n) nodes, plus the blocks of the spans that cross a boundary. */
#pragma once

#include "trace/capture-trace-internal.h"

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  int64_t from_ns; /* exclusive; -1 to include time 0 */
  int64_t to_ns;
} CaptureRangeQuery;

/* @end_ns is the end of the stream's thread or process. Stops early if cancelled. */
void capture_range_query_aggregate (const CaptureRangeQuery *self,
                                    const CaptureStreamView *stream,
                                    int64_t end_ns,
                                    CaptureAggregate *aggregate);

/* Adds only the spans that end in the range, each with its whole duration. */
void capture_range_query_aggregate_finished (const CaptureRangeQuery *range,
                                             const CaptureStreamView *stream,
                                             CaptureAggregate *aggregate);

/* Whether an open span, which lasts until its stream's @end_ns, counts in the range. */
static inline bool
capture_range_query_includes_open (const CaptureRangeQuery *self,
                                   const CaptureDecodedSpan *span,
                                   int64_t end_ns)
{
  return span->start_ns <= self->to_ns && MAX (span->start_ns, end_ns) > self->from_ns &&
         self->from_ns < self->to_ns;
}
