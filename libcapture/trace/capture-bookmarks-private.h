/* Bookmarks are stored in a journal: a sequence of blocks, each a complete revision of one bookmark. The
 * highest revision wins. A journal is append-only, and readers skip partly written blocks. */
#pragma once

#include "capture-bookmarks.h"
#include "capture-trace-file.h"

/* Bounds the search for the trailer from the end of a file. */
#define CAPTURE_MAX_JOURNAL_SIZE ((size_t) 4 * 1024 * 1024)

typedef struct _CaptureBookmarks CaptureBookmarks;

CaptureBookmarks *capture_bookmarks_new (void);
void capture_bookmarks_free (CaptureBookmarks *self);

/* The last step of a save: appends the bookmarks to @output, and publishes it as @path. */
bool capture_trace_publish_with_bookmarks (CaptureTrace *self,
                                           CaptureTraceFile *output,
                                           const char *path,
                                           GError **error);

/* Encodes the block for one bookmark of @self, to append to a file that is being written. */
void
capture_trace_encode_bookmark (CaptureTrace *self, const CaptureBookmark *bookmark, CaptureBuffer *block);

/* capture-journal.c */

typedef void (*CaptureJournalFunc) (CaptureCursor payload, gpointer user_data);

/* Calls @func for each intact bookmark block near the end of the file. */
void capture_journal_read (int fd, CaptureJournalFunc func, gpointer user_data);

/* Appends @block to @fd, whose path is @path, and syncs it. With @follows_trace, fails with
 * G_IO_ERROR_NOT_SUPPORTED, changing nothing, unless the file is a closed trace. */
bool capture_journal_append (int fd,
                             const char *path,
                             bool follows_trace,
                             const CaptureBuffer *block,
                             GError **error);
