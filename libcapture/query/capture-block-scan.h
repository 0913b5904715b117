/* Decodes, on all processors, every block that may have a span of a filter. For aggregations that the index
 * cannot answer. Memory is one block per processor, plus about 100 bytes for each block of the scan. */
#pragma once

#include "capture-span-filter.h"

/* @worker is as in capture-parallel.h. The callee tests each finished span with
 * capture_span_filter_matches().
 */
typedef void (*CaptureBlockFunc) (const CaptureSpans *spans,
                                  CaptureStreamId stream,
                                  guint worker,
                                  gpointer user_data);

/* All zones and async spans of @stats. */
CaptureEventSet *capture_event_set_new_for_spans (CaptureStats *stats);

/* Calls @func concurrently and in no particular order, and reports progress to @cancellable. @filter needs
 * events. If the blocks have more than @max_spans spans, it decodes an evenly spaced subset with about that
 * many. Stops early if cancelled. */
void capture_span_filter_scan_blocks (const CaptureSpanFilter *filter,
                                      uint64_t max_spans,
                                      CaptureBlockFunc func,
                                      gpointer user_data,
                                      GCancellable *cancellable);
