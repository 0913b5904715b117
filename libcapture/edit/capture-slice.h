/* Saves a time range of a trace as a new trace. The user documentation specifies the handling of spans at the
 * edges. */
#pragma once

#include "capture-trace.h"

/* Writes the range @from_ns < time <= @to_ns, with times relative to @from_ns. Reads only the blocks that
 * overlap the range. An existing file is replaced only on success. Thread-safe, also while the trace
 * grows. */
bool capture_trace_save_range (CaptureTrace *self,
                               int64_t from_ns,
                               int64_t to_ns,
                               const char *path,
                               GCancellable *cancellable,
                               GError **error);
