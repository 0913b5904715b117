/* A trace: a file, with the catalog and the index of the blocks written to it so far.
 *
 * Reference counted. One thread may add blocks while any number query it. */
#pragma once

#include "capture-bookmarks-private.h"
#include "capture-info.h"
#include "index/capture-index.h"
#include "capture-trace-file.h"

struct _CaptureTrace
{
  CaptureCatalog *catalog;
  CaptureStore *store;
  CaptureIndex *index;
  CaptureBookmarks *bookmarks;

  /* Null unless this is a merged trace that reads other traces in place. Its file then lacks their blocks,
   * and @copy_to_file returns an equal trace whose temporary file is complete. */
  GPtrArray *sources;
  CaptureTrace *(*copy_to_file) (CaptureTrace *self, GCancellable *cancellable, GError **error);

  guint format_version;
  bool index_rebuilt;
  bool is_freed_in_background;

  /* Held while a block is added, so that a save sees the catalog and the index of the same blocks. */
  GMutex mutex;
  uint64_t data_size; /* the end offset of the last data block */
  uint64_t index_size;
};

/* Takes ownership of @fd. */
CaptureTrace *capture_trace_new (int fd, const char *name);

/* Creates the trace of the blocks that will be written to the readable @output. */
CaptureTrace *capture_trace_new_for_output (CaptureTraceFile *output, GError **error);

/* Adds the block that is at @offset in the file. Returns false if it is malformed. */
bool capture_trace_add_block (CaptureTrace *self,
                              CaptureBlockKind kind,
                              const CaptureBuffer *block,
                              uint64_t offset);

/* For input that ends without a final progress entry: extends the trace to the end of its last block. */
void capture_trace_end_at_last_block (CaptureTrace *self);

/* capture-save.c: completes the index and appends it to @output, which must hold all of the trace's blocks.
 */
bool capture_trace_write_index (CaptureTrace *self, CaptureTraceFile *output, GError **error);

/* capture-save.c: writes the whole file of a statistics-only trace to the empty @output. */
bool capture_trace_write_statistics (CaptureTrace *self, CaptureTraceFile *output, GError **error);

/* capture-save.c: the offset at which the trailer ends, or 0 if the file has none. */
uint64_t capture_file_find_trailer_end (int fd, uint64_t file_size);

/* capture-save.c: loads the index at the end of the file into a new trace. If it returns false, discard the
 * trace. */
bool capture_trace_read_index (CaptureTrace *self, uint64_t file_size);
