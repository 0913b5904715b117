/* A trace file being written. It is created under a temporary name and renamed when published, so a failure
 * before then leaves an existing file unchanged. It never replaces a file that another writer has locked. Not
 * thread-safe. */
#pragma once

#include "base/capture-bytes.h"

typedef struct _CaptureTraceFile CaptureTraceFile;

/* @path is as for capture_writer_new(). With @readable, output to a stream is also kept in a scratch file. */
CaptureTraceFile *capture_trace_file_new (const char *path, bool readable, GError **error);
void capture_trace_file_free (CaptureTraceFile *self);

/* Whether another CaptureTraceFile, or a self-recording program, is writing the file of @fd. */
bool capture_trace_file_is_in_use (int fd);
bool capture_trace_file_is_path_in_use (const char *path);

/* The descriptor is for reading back the data, and requires @readable. */
int capture_trace_file_get_fd (CaptureTraceFile *self);
uint64_t capture_trace_file_get_size (CaptureTraceFile *self);

/* The name to use in messages. */
const char *capture_trace_file_get_name (CaptureTraceFile *self);

bool capture_trace_file_write (CaptureTraceFile *self, const CaptureBuffer *bytes, GError **error);

/* Waits until all data has been sent to the pipe. Writes to a readable file do not block on the pipe's
 * reader. */
bool capture_trace_file_drain (CaptureTraceFile *self, GError **error);

/* Whether the output is a regular file with a path, as opposed to a stream or a temporary file. */
bool capture_trace_file_has_path (CaptureTraceFile *self);

/* Starts an empty file, which replaces the published one when it is published in turn. Does nothing if the
 * file is not published. */
bool capture_trace_file_restart (CaptureTraceFile *self, GError **error);

/* Renames the file to its path; with @durable, after an fsync(). Further calls do nothing. */
bool capture_trace_file_publish (CaptureTraceFile *self, bool durable, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureTraceFile, capture_trace_file_free)
