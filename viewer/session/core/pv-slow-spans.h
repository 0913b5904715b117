/* Finds the rare slow spans that are too narrow to be seen among their neighbours. Thread-safe, and
 * O(bars). */
#pragma once

#include "query/capture-lanes.h"

typedef struct
{
  CaptureRow row;
  guint event;
  double slowness; /* its duration divided by its event's 99th percentile */
  int64_t from_ns;
  int64_t to_ns;
} PvSlowSpan;

/* Merges the slow spans among the @bars of @row into @found, an array of PvSlowSpan that keeps the slowest
 * few in descending order. @whole_stats are the statistics of the whole trace. */
void pv_slow_spans_collect (GArray *found,
                            const CaptureStats *whole_stats,
                            CaptureRow row,
                            const GArray *bars,
                            double pixel_ns);
