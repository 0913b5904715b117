/* Writes to a CaptureTraceFile on a thread of its own, so that the kernel's work overlaps the formatting of
 * an export. The caller must not use the file until capture_write_behind_finish() returns. */
#pragma once

#include "capture-trace-file.h"

typedef struct _CaptureWriteBehind CaptureWriteBehind;

/* Returns nullptr if the thread cannot be created. */
CaptureWriteBehind *capture_write_behind_new (CaptureTraceFile *file);

/* Copies @data, and blocks while all buffers are in use. Returns false once an earlier write has failed. */
bool capture_write_behind_write (CaptureWriteBehind *self, const char *data, size_t size, GError **error);

/* Waits for the queued writes, and frees @self. Returns false if any write has failed. */
bool capture_write_behind_finish (CaptureWriteBehind *self, GError **error);
