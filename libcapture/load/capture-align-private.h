/* Computes each trace's offset and drift on a common timeline. docs/processes.md gives the method. */
#pragma once

#include "capture-open-all.h"

/* Sets each part's time map, so that the earliest starts at 0, and its uncertainty. The first input is the
 * reference. With @uses_marks, every input must have the mark at least once. */
void capture_align_traces (CaptureMergePart *inputs, guint n, bool uses_marks);
