/* Formats the parts of a diff as text, for both the window and the command line.
 *
 * The caller frees every non-const result. Event names in the results are not escaped for a terminal. */
#pragma once

#include "analysis/capture-diff.h"

/* Returns the stable name for JSON and --by: "mean", "p50", "p99", "p999", "max", "self", "count",
 * "total" or "trimmed". */
const char *capture_measure_get_name (CaptureMeasure measure);

/* All further functions return translated text. */
const char *capture_measure_get_title (CaptureMeasure measure);

/* "+10.2%" */
char *capture_format_relative_change (double change);

/* "1.31 µs" or "7,683"; empty if there is none. */
char *capture_diff_row_describe_value (const CaptureDiffRow *self, CaptureMeasure measure, CaptureSide side);

/* "+10.2%"; or "~ +0.4%" for noise, and "? +3.0%" for too few spans. A change for equal machine speed ends
 * in "*". */
char *capture_change_describe (const CaptureChange *self);

/* "+8.1% to +12.3%"; empty if there is none. */
char *capture_change_describe_interval (const CaptureChange *self);

/* "mean 1.00 µs → 1.10 µs, +10.2% (+8.1% to +12.3%)" */
char *capture_diff_row_describe_change (const CaptureDiffRow *self, CaptureMeasure measure);

/* "decode", or "decode (codec)". */
char *capture_diff_row_describe_name (const CaptureDiffRow *self);

/* "slower", "slower within", "noise" and so on. */
const char *capture_diff_row_describe_verdict (const CaptureDiffRow *self);

/* Returns a sentence that names the top-ranked change, or states that there is none. */
char *capture_diff_describe (const CaptureDiff *self);

/* Returns warnings about the validity of the comparison, as a nullptr-terminated array. */
GStrv capture_diff_list_warnings (const CaptureDiff *self);
