/* An input file of a format that is not yet known. capture_trace_open() detects the format from the
 * content. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  int fd;
  uint64_t size;
  char *name;         /* for messages */
  bool is_stream;     /* a pipe or a device: it has no size, and does not support pread() */
  GBytes *read_ahead; /* the bytes already read from a stream, or null */
} CaptureInput;

/* Opens @path, or standard input for "-". @source starts with an fd of -1, and must be cleared even after a
 * failure. */
bool capture_input_open (CaptureInput *source, const char *path, GError **error);
void capture_input_clear (CaptureInput *source);

/* Whether @bytes are a prefix of, or start with, the signature of a packed or self-recorded trace. */
bool capture_input_has_trace_signature (const void *bytes, size_t size);

/* Whether @bytes have a packed trace's blocks after a signature that is corrupt or zeroed. */
bool capture_input_has_corrupt_trace_signature (const void *bytes, size_t size);

/* Opens @source, which must not be a stream, as a packed trace. */
CaptureTrace *
capture_input_read_trace (const CaptureInput *source, GCancellable *cancellable, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureInput, capture_input_clear)
