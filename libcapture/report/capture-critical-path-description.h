/* Describes flows and critical paths in the user's language, for `explain` and the inspector. The strings are
 * plain text that contains the program's names; free them with g_free(). */
#pragma once

#include "analysis/capture-critical-path.h"

/* Returns the name of @event or, if that is null, of @thread. */
char *capture_describe_location (CaptureTrace *trace, const CaptureEvent *event, guint thread);

/* "queueing between accept and worker", "running in parse" */
char *capture_describe_segment (CaptureTrace *trace, const CapturePathSegment *segment);

/* "worker", "task 7 on worker", or "" if no thread ran @segment. */
char *capture_describe_segment_owner (CaptureTrace *trace, const CapturePathSegment *segment);

/* "62 % queueing between accept and worker" */
char *capture_describe_critical_path (CaptureTrace *trace, const GArray *path);

int64_t capture_critical_path_get_length_ns (const GArray *path);

/* Returns the @max_count longest CapturePathRow entries of @path, in the order of their first segments. If
 * more remain than that, rows extend across flows. Omits those below 0.1 % of the path, except for queueing.
 * Sets
 * @remainder_ns to the time of the omitted ones. */
GArray *capture_critical_path_select_rows (const GArray *path, guint max_count, int64_t *remainder_ns);

/* Returns pointers to the @max_count longest segments of @path, in time order, with the same minimum. */
GPtrArray *capture_critical_path_select_segments (const GArray *path, guint max_count);
