/* The distribution of the durations of an event or a tree node. There are 64 buckets per power of two, and
 * one for each duration below 128 ns. Thread-safe. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  int64_t from_ns; /* the inclusive limits of its durations */
  int64_t to_ns;
  uint64_t count;
} CaptureBucket;

/* Each returns the non-empty CaptureBucket entries, by ascending duration. Their counts sum to figures.count.
 */
GArray *capture_event_stats_list_buckets (const CaptureEventStats *self);
GArray *capture_node_list_buckets (const CaptureNode *self);
