/* One stream's call tree within a range, with its metrics. Streams are independent, so their trees can be
 * built concurrently. */
#pragma once

#include "capture-lost-time-private.h"
#include "index/capture-stream-statistics.h"

/* Every CaptureNode is the first member of one of these. */
typedef struct
{
  CaptureNode public;
  CaptureDurations durations;
  CaptureValues *values;     /* or nullptr */
  int64_t event_ns;          /* the time that it adds to its event */
  uint32_t n_levels;         /* as in its CaptureAggregateNode */
  uint32_t n_omitted_frames; /* see capture_node_count_omitted_frames() */
  uint64_t n_page_faults;    /* only at the root of a thread */
} CaptureNodePrivate;

typedef struct
{
  CaptureStreamView stream;
  int64_t end_ns;      /* of its thread or process */
  int64_t lifetime_ns; /* the root's time */
  int64_t gap_ns;      /* the rest of the thread's life in the range, of which a trigger stored nothing */
  CaptureStreamLosses losses;
  CaptureStreamStatistics stored; /* in a statistics-only trace; otherwise zeroed */

  CaptureNodePrivate *nodes; /* parents come before children, and node 0 is the root */
  uint32_t n_nodes;
  uint32_t n_depths;
  const CaptureNode **children;
} CaptureStreamTree;

/* Computes the nodes from the fields that precede them. */
void capture_stream_tree_build (CaptureStreamTree *self, const CaptureRangeQuery *range);
void capture_stream_tree_clear (CaptureStreamTree *self);

/* capture-state-times.c: sets the running, runnable and blocked time of the built tree of a thread's zones.
 */
void capture_stream_tree_add_states (CaptureStreamTree *self, const CaptureRangeQuery *range);

/* Sets the children of @n_nodes nodes, which are @stride bytes apart and have their parents set, in order of
 * falling time_ns. Returns the memory of those lists. */
const CaptureNode **capture_nodes_link_children (CaptureNode *nodes, uint32_t n_nodes, size_t stride);

/* Orders events by their first occurrence. */
static inline int
capture_compare_by_first_start (const CaptureFigures *a,
                                const CaptureEvent *a_event,
                                const CaptureFigures *b,
                                const CaptureEvent *b_event)
{
  if (a->first_ns != b->first_ns)
    return a->first_ns < b->first_ns ? -1 : 1;

  return a_event->id < b_event->id ? -1 : a_event->id > b_event->id;
}
