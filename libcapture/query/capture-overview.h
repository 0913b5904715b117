/* Summarises a whole trace in a few hundred columns: the number of spans in each, and whether one is
 * unusually slow. It reads the index, so its cost is nearly independent of the trace's length. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  double n_spans; /* an estimate of the number that end in it */

  /* Of the spans that end here, the one that most exceeds its event's baseline: the 99th percentile, or twice
   * the median if that is less. slowness is its duration over the baseline, so up to 1 is normal. It is 0 if
   * no span is known here. */
  double slowness;
  guint event;
  int64_t start_ns;
  int64_t end_ns;
  double excess_ns; /* its duration minus the baseline */

  double n_passing; /* spans that continue into the next column; a lower bound in a large trace */
} CaptureColumn;

/* Returns @n_columns CaptureColumn entries that divide the duration of @whole, the whole trace's statistics.
 * Thread-safe. May block on disk I/O, and fails only if cancelled. */
GArray *capture_stats_query_overview (CaptureStats *whole,
                                      guint n_columns,
                                      GCancellable *cancellable,
                                      GError **error);
