/* Lookups of single spans in a thread's state lane and sample lane. Thread-safe. Those that take a
 * GCancellable may block on disk I/O. */
#pragma once

#include "pv-lanes.h"

/* Replaces *@span, which is in *@row of an observed lane, by the span that represents it in a selection: a
 * state by its stall at @at_ns, if it has one; a sample by its innermost frame; and the copy of a zone by the
 * zone itself. Updates @row, and sets *@span to nullptr if there is no such span. */
void pv_lanes_resolve_observed_span (PvLanes *self,
                                     CaptureRow *row,
                                     CaptureSpan **span,
                                     int64_t at_ns,
                                     GCancellable *cancellable);

/* Returns the id of the thread that held the lock at @at_ns, while @waiter was in the stall with the event id
 * @event. Returns CAPTURE_NO_THREAD if that is not a lock wait, or its owner is unknown or not in @stats.
 * O(threads). */
guint pv_stats_find_lock_owner (const CaptureStats *stats, guint event, guint waiter, int64_t at_ns);

/* Returns the longest state or stall of @thread in the middle half of @range, or nullptr. */
CaptureSpan *
pv_lanes_find_state (PvLanes *self, guint thread, CaptureInterval range, GCancellable *cancellable);

/* Finds the longest lock wait of @span's thread within @span, and returns the longest state or stall of the
 * lock's owner during that wait. Returns nullptr if there is none. */
CaptureSpan *pv_lanes_find_owner_state (PvLanes *self, const CaptureSpan *span, GCancellable *cancellable);
