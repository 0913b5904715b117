/* The bookmarks of a trace: notes on a time, a range or a span.
 *
 * If the trace has a file, a change is durable when its call returns. A recording's bookmarks stay in memory
 * until it is saved. Thread-safe, and several processes may change the bookmarks of one file. */
#pragma once

#include "capture-trace.h"

#define CAPTURE_MAX_BOOKMARK_TEXT_SIZE 4096

typedef struct
{
  uint64_t id; /* 0 until it is added */
  int64_t from_ns;
  int64_t to_ns;
  const char *text;          /* may be empty */
  const CaptureEvent *event; /* of its span, or null if it has none */
  guint thread;              /* of that span */
} CaptureBookmark;

/* Sets the path that the trace was read from. capture_trace_open() calls this itself. */
void capture_trace_set_path (CaptureTrace *self, const char *path);

/* Whether @path refers to that file, or to the one that the trace was last saved to. */
bool capture_trace_is_backed_by (CaptureTrace *self, const char *path);

/* Returns the paths that may hold its bookmarks, to monitor for changes by other processes. */
GStrv capture_trace_list_bookmark_files (CaptureTrace *self);

/* Reloads the journals, and returns the CaptureBookmark entries sorted by time. Their text lives as long as
 * the trace. */
GArray *capture_trace_list_bookmarks (CaptureTrace *self);

/* Adds @bookmark and sets its id, or replaces the one with its id. A failure changes nothing. */
bool capture_trace_put_bookmark (CaptureTrace *self, CaptureBookmark *bookmark, GError **error);
bool capture_trace_remove_bookmark (CaptureTrace *self, uint64_t id, GError **error);
