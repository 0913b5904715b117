/* Whole-trace span counts, for the message at the end of a recording. Unlike statistics, they allocate no
 * memory for each thread. */
#pragma once

#include "format/capture-span.h"

typedef struct
{
  uint64_t n_spans;
  uint64_t n_unfinished;
  uint64_t n_lost;
  uint64_t n_unmatched_ends;
  CaptureLostRecords lost_records;
  bool is_incomplete;
  bool has_probes;     /* some process is instrumented */
  bool has_other_data; /* signals, or other records of probes that are not counted */
} CaptureSpanCounts;

/* Reads each thread's last block and, in a trace with tasks, its summaries. */
CaptureSpanCounts capture_trace_get_span_counts (CaptureTrace *self);

/* Returns the number of intervals in which a thread was running, runnable or blocked. Reads each thread's
 * summaries. */
uint64_t capture_trace_count_state_intervals (CaptureTrace *self);
