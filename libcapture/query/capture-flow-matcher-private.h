/* Pairs the ends of flows that have one id. docs/requests.md states the rules:
 *
 *   1. An incoming end takes the pending outgoing ends of its own process. If there are none, it takes those
 * of other processes, except any that their own process takes next.
 *   2. If it takes none, it shares those of an earlier incoming end: a fan-out.
 *   3. Several outgoing ends that several incoming ends share are ambiguous, and have no arrow.
 *   4. Of the outgoing ends of one thread, only the last has an arrow, since the id may have been reused.
 *   5. No arrow crosses a time at which ends may have been dropped.
 *
 * A matcher belongs to one thread. */
#pragma once

#include "capture-flow.h"

/* The result for an end is defined by this many ends of its id on each side of it. */
constexpr guint CAPTURE_FLOW_CONTEXT_LENGTH = 1024;

typedef struct _CaptureFlowMatcher CaptureFlowMatcher;

CaptureFlowMatcher *capture_flow_matcher_new (CaptureTrace *trace);
void capture_flow_matcher_free (CaptureFlowMatcher *self);

/* @end_array holds CaptureFlowEnd entries of one id, in the order of capture_flow_end_compare(). Passes the
 * flows whose incoming end has an index from @first_index up to @end_index. Returns false if @func stopped
 * it. */
bool capture_flow_matcher_pair_ends (CaptureFlowMatcher *self,
                                     const GArray *end_array,
                                     guint first_index,
                                     guint end_index,
                                     CaptureFlowFunc func,
                                     gpointer user_data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureFlowMatcher, capture_flow_matcher_free)
