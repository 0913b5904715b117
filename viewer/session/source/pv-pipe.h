/* Reads a trace from a pipe: standard input, a FIFO, or a shell's <(COMMAND). These functions may block. */
#pragma once

#include "base/capture-input.h"

bool pv_path_is_pipe (const char *path);

/* As capture_input_open(), but replaces inherited descriptors of the same pipe with /dev/null, so that the
 * writer notices when @input is closed. */
bool pv_pipe_open (CaptureInput *input, const char *path, GError **error);

/* Reads input that is not a live recording to its end, in any supported format. */
CaptureTrace *pv_pipe_import (const CaptureInput *input, GCancellable *cancellable, GError **error);
