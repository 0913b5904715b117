/* Reads a trace from a pipe block by block, so that it can be queried as it grows.
 *
 * Call _open_output() and _read_header() in either order, then _run(), from one thread at a time. The input
 * is untrusted: only complete, intact blocks reach the file and the trace. */
#pragma once

#include "base/capture-input.h"

typedef struct _CapturePipeReader CapturePipeReader;

typedef enum
{
  CAPTURE_PIPE_HEADER_FAILED,       /* the error is set */
  CAPTURE_PIPE_HEADER_FOUND,        /* the input is a trace */
  CAPTURE_PIPE_HEADER_UNRECOGNIZED, /* other data, or none: it is in the input's read_ahead */
} CapturePipeHeaderResult;

CapturePipeReader *capture_pipe_reader_new (void);
void capture_pipe_reader_free (CapturePipeReader *self);

/* Creates the output file, with @path as for capture_writer_new(). An existing file is replaced only when the
 * first block arrives. */
bool capture_pipe_reader_open_output (CapturePipeReader *self, const char *path, GError **error);

/* Called before each poll, with whether the previous one returned data. Returns whether the sender is still
 * connected; if not, the input ends after the data already sent. */
typedef bool (*CapturePipeLivenessFunc) (gpointer user_data, bool has_received);
void capture_pipe_reader_set_liveness_func (CapturePipeReader *self,
                                            CapturePipeLivenessFunc liveness_func,
                                            gpointer user_data);

/* Waits for the file header on @input, which must stay open for _run(). Text before the header is skipped,
 * since a shell's start-up files may print some. */
CapturePipeHeaderResult capture_pipe_reader_read_header (CapturePipeReader *self,
                                                         CaptureInput *input,
                                                         GCancellable *cancellable,
                                                         GError **error);

/* Returns null before _open_output(). Any thread may query the trace. */
CaptureTrace *capture_pipe_reader_get_trace (CapturePipeReader *self);

/* Reads blocks until the trace ends or @stop is cancelled, then closes the file. Fails on a write error, or
 * with G_IO_ERROR_PARTIAL_INPUT if the input is truncated, which is also added as a diagnostic. In every case
 * the trace keeps the blocks received. */
bool capture_pipe_reader_run (CapturePipeReader *self, GCancellable *stop, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CapturePipeReader, capture_pipe_reader_free)
