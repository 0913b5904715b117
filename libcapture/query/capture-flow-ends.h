/* Reads the stored ends of flows, unpaired. A version 1 file has them as attributes of its spans instead of
 * in a stream, which only this module knows. Thread-safe; may block on disk I/O; incomplete if cancelled. */
#pragma once

#include "format/capture-flow-block.h"
#include "index/capture-index-walk.h"

/* Returns false to stop. */
typedef bool (*CaptureFlowEndFunc) (const CaptureFlowEnd *end, gpointer user_data);

/* Returns false if @self has no flows. O(1). */
bool capture_trace_may_have_flows (CaptureTrace *self);

/* Passes the ends of @thread in @range, in storage order, and caches no block. Returns false if stopped. */
bool capture_trace_scan_flow_ends (CaptureTrace *self,
                                   guint thread,
                                   CaptureInterval range,
                                   CaptureFlowEndFunc func,
                                   gpointer user_data,
                                   GCancellable *cancellable);

/* The same for a query, which caches the blocks. */
bool capture_trace_foreach_flow_end (CaptureTrace *self,
                                     guint thread,
                                     CaptureInterval range,
                                     CaptureFlowEndFunc func,
                                     gpointer user_data,
                                     GCancellable *cancellable);

/* Returns the last @max_count CaptureFlowEnd entries of @thread in @range, by time. Decodes blocks in
 * proportion to the result. */
GArray *capture_trace_list_last_flow_ends (CaptureTrace *self,
                                           guint thread,
                                           CaptureInterval range,
                                           guint max_count,
                                           GCancellable *cancellable);

/* Returns the CaptureFlowEnd entries of all threads that have the id of @end, in the order of
 * capture_flow_end_compare(): at least the nearest @min_count on each side of it, if there are that many. */
GArray *capture_trace_list_same_flow_ends (CaptureTrace *self,
                                           const CaptureFlowEnd *end,
                                           guint min_count,
                                           GCancellable *cancellable);

/* Orders by time, then outgoing before incoming, then by thread. */
int capture_flow_end_compare (gconstpointer a, gconstpointer b);
