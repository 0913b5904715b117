/* Appends lines to any number of files in one directory as a transaction: after a failure, no file is
 * changed.
 *
 * Call new, add_line repeatedly, commit, then free. It locks the directory, so appenders are serialized, also
 * across processes. Memory and descriptor use do not grow with the number of lines. Not thread-safe. */
#pragma once

#include <gio/gio.h>
#include <stdint.h>

typedef struct _CaptureAppender CaptureAppender;

CaptureAppender *capture_appender_new (const char *directory, GCancellable *cancellable, GError **error);

/* Rolls back all writes, unless they were committed. */
void capture_appender_free (CaptureAppender *self);

/* @name has no slash, and @line no newline. A write error is reported by the commit.
 *
 * @source and @time_ns identify the line, which is skipped if an earlier appender added it. For each file and
 * source, add all the lines of one time interval. */
void capture_appender_add_line (CaptureAppender *self,
                                const char *name,
                                const char *line,
                                uint64_t source,
                                int64_t time_ns);
bool capture_appender_commit (CaptureAppender *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureAppender, capture_appender_free)
