/* capture_trace_open() for a file or a stream that is already open. It blocks until the input is read. */
#pragma once

#include "base/capture-input.h"

CaptureTrace *capture_detect_and_read (const CaptureInput *input, GCancellable *cancellable, GError **error);
