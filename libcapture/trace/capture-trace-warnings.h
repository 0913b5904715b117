/* Answers questions about a trace from its warnings. Thread-safe. O(warnings). */
#pragma once

#include "format/capture-diagnostic.h"

bool capture_trace_has_warning (CaptureTrace *self, CaptureDiagnosticCode code);

/* Whether a warning says that the recording lacks data, such as a whole process, which no count may include.
 */
bool capture_trace_is_incomplete (CaptureTrace *self);
