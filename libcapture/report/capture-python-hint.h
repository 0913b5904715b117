/* Tells the user who records a Python interpreter without probes about the call tracer. */
#pragma once

#include "capture-trace.h"

/* Returns a translated sentence, or nullptr if @self has an event or no such process. */
const char *capture_stats_get_python_hint (const CaptureStats *self);
