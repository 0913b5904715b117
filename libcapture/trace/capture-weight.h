/* Formats the metrics of a trace with no timeline, whose span lengths represent weights. See
 * CaptureWeight. A statistics-only trace has no timeline either, but has ordinary metrics. */
#pragma once

#include "capture-info.h"

bool capture_trace_has_timeline (CaptureTrace *self);

/* Whether only the statistics of each event were measured, and not its tree nodes. See CaptureCallTotal. */
bool capture_trace_has_estimated_paths (CaptureTrace *self);

/* Whether it has call counts and durations, as any trace with a timeline and any statistics-only one do. */
bool capture_trace_has_counts (CaptureTrace *self);

/* Whether span lengths are times, with or without a timeline. */
bool capture_trace_weight_is_time (CaptureTrace *self);

/* Formats a sum of span lengths in the trace's unit: "1.31 ms", "7,683", "2.5" or "4.10 kB". */
char *capture_trace_format_weight (CaptureTrace *self, double ns);

/* Returns two sentences that describe the content of a trace with no timeline. */
const char *capture_trace_describe_weight (CaptureTrace *self);

/* Sets @error and returns false if there is no timeline. @what is the command or format that needs one. */
bool capture_trace_require_timeline (CaptureTrace *self, const char *what, GError **error);

/* Sets @error and returns false if the trace is statistics-only, and the range is not all of it. */
bool capture_trace_check_range (CaptureTrace *self, int64_t from_ns, int64_t to_ns, GError **error);
