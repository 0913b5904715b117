/* Reads a trace that has no usable index. It loads every intact block, and adds a diagnostic for each corrupt
 * range. O(file size). */
#pragma once

#include "base/capture-input.h"

/* Whether there is a valid block header after the file header or, if the file starts with zeros, soon
 * after. */
bool capture_recovery_detect_blocks (const CaptureInput *input);

/* Loads @input into the empty @trace. Fails only if cancelled. */
bool capture_recover_trace (CaptureTrace *trace,
                            const CaptureInput *input,
                            GCancellable *cancellable,
                            GError **error);
