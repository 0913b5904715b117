/* What the project's own programs need of a query, beyond capture-trace.h. */
#pragma once

#include "format/capture-span.h"

/* Returns the span, counter value, mark, frame or log line that has @id in the tables of @self, or nullptr if
 * there is none. It may be called between steps and after the last, and may block on disk I/O. */
CaptureSpan *capture_query_find_span (CaptureQuery *self, int64_t id);

/* Returns the index of the first column of such ids, or -1 if there is none. */
int capture_query_find_id_column (CaptureQuery *self);

/* Appends to @sql. @format is that of sqlite3_mprintf(), in which %q escapes a string and %Q also quotes it.
 */
void capture_query_append_sql (GString *sql, const char *format, ...);
