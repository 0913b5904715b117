/* Encodes the DATA values and attributes of the HTML report's spans, for its tooltips. */
#pragma once

#include "base/capture-json.h"
#include "capture-trace.h"

/* Adds the member "details", of at most @max_bytes, for the spans in the range of @stats. @event_indexes maps
 * each CaptureEvent that has a lane to its index in the page. Each event's slowest spans take precedence.
 * Returns false if any was omitted. Stops early if cancelled. */
bool capture_html_add_details (CaptureJsonWriter *json,
                               CaptureStats *stats,
                               GHashTable *event_indexes,
                               gsize max_bytes,
                               GCancellable *cancellable);
