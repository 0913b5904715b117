/* Names zones, sampled functions and counters for the formats that identify them by name alone, so that those
 * of different groups or modules do not merge there. */
#pragma once

#include "query/capture-filtered-stats.h"

/* Maps each CaptureEvent of @filtered that shares its name with another frame or counter to "NAME [GROUP]".
 */
GHashTable *capture_frame_names_new (const CaptureFilteredStats *filtered);

/* Returns the file and line that define @event. Those of a sampled function are not its site's, which is a
 * call. */
CaptureSite capture_frame_get_definition (const CaptureStats *stats, const CaptureEvent *event);

/* The result lives as long as @names. */
const char *capture_frame_names_lookup (GHashTable *names, const CaptureEvent *event);
