/* Opens a raw file, which a self-recording program wrote, by decoding its chunks into a temporary trace. */
#pragma once

#include "base/capture-input.h"

bool capture_raw_file_reader_detect (const CaptureInput *input);

/* Reads the whole file, or the valid part of one that is truncated, corrupt or still growing. */
CaptureTrace *
capture_raw_file_reader_read_trace (const CaptureInput *input, GCancellable *cancellable, GError **error);
