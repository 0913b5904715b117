/* Finds the time ranges that a trigger stored. The file does not list them, so they are inferred from its
 * spans: an interval without any is a gap, which is harmless where the program was merely idle. */
#pragma once

#include "capture-merge.h"

/* Returns at most about a thousand CaptureMergeRange entries, in time order, which contain every span. The
 * last ends with the trace. Decodes all blocks. */
GArray *capture_trace_list_stored_ranges (CaptureTrace *self, GCancellable *cancellable);
