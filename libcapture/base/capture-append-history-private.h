/* Which lines a text file already contains, so that appending them again can be skipped.
 *
 * A line is identified by its source, such as one thread of one trace, and its time. A run of appends covers
 * one time interval of each source, so the size does not grow with the number of lines. The history is stored
 * in an extended attribute of the file, or else in a hidden file beside it, and is void once the file's
 * earlier content has changed. Call load, add repeatedly, save and free, with the directory locked. Not
 * thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureAppendHistory CaptureAppendHistory;

/* Never fails: a file without a valid history has an empty one. */
CaptureAppendHistory *capture_append_history_load (const char *directory, const char *name);
void capture_append_history_free (CaptureAppendHistory *self);

/* Records a line. Returns false if the file contained it when it was loaded. */
bool capture_append_history_add (CaptureAppendHistory *self, uint64_t source, int64_t time_ns);

/* Call once the lines have been written. A failure is ignored, since it can only cause duplicates. */
void capture_append_history_save (CaptureAppendHistory *self);
