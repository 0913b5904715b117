/* Converts a statistics-only raw file to a trace. */
#pragma once

#include "base/capture-input.h"
#include "capture-trace.h"

/* Whether @fd is a raw file from CAPTURE_STATISTICS_ONLY. */
bool capture_statistics_converter_detect (int fd);

/* Returns the statistics of all records so far. With @is_followed, it has no warning that the file is
 * growing.
 */
CaptureTrace *
capture_statistics_converter_read_trace (const CaptureInput *input, bool is_followed, GError **error);
