/* Copies a growing file into a pipe on a worker thread, so that a slow reader delays the copy and does not
 * block the recording. Only the thread that writes the file may call it; the worker inherits that thread's
 * signal mask. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CapturePipeWriter CapturePipeWriter;

/* Both descriptors must outlive the writer. */
CapturePipeWriter *capture_pipe_writer_new (int file_fd, int pipe_fd);

/* Blocks until the remaining bytes are written. */
void capture_pipe_writer_free (CapturePipeWriter *self);

/* Reports that the file has @size bytes. If @waits, blocks until all are written. Returns false, and sets
 * errno, once a write has failed. */
bool capture_pipe_writer_set_size (CapturePipeWriter *self, uint64_t size, bool waits);
