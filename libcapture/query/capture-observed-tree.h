/* The aggregate of one of a thread's nested streams over some intervals, and the stacks in it.
 *
 * Building it reads O(log n) index nodes for each interval, and so does reading a stack. A tree belongs to
 * one thread at a time. It is incomplete if cancelled. */
#pragma once

#include "capture-range-query.h"

typedef struct
{
  /* A node's n_unfinished counts its spans that outlast an interval. Nodes may have no time. */
  CaptureAggregate aggregate;

  /*< private >*/
  CaptureTrace *trace;
  CaptureStreamView view;
  const CaptureInterval *intervals;
  guint n_intervals;
  GCancellable *cancellable;
} CaptureObservedTree;

/* Borrows @intervals, which must not overlap. Each excludes its min_ns, as a range does. */
CaptureObservedTree capture_observed_tree_make (CaptureTrace *trace,
                                                CaptureStreamId stream,
                                                const CaptureInterval *intervals,
                                                guint n_intervals,
                                                GCancellable *cancellable);
void capture_observed_tree_clear (CaptureObservedTree *self);

/* @node must not be 0, the root. */
const CaptureEvent *capture_observed_tree_get_event (const CaptureObservedTree *self, uint32_t node);

/* Appends the CaptureStackFrame entries around @leaf, a CAPTURE_EVENT_SAMPLE, to @stack, innermost first. A
 * node stands for all calls of its function from its parent, so their lines are those of one occurrence. */
void capture_observed_tree_read_stack (const CaptureObservedTree *self, uint32_t leaf, GArray *stack);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureObservedTree, capture_observed_tree_clear)
