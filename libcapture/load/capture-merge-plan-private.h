/* Divides the inputs of a merge into steps, and orders them. A merged stream can be extended only at its end,
 * so the data of a process must arrive in time order, whichever files it is in. */
#pragma once

#include "capture-overlap-detector-private.h"

typedef struct
{
  const CaptureOverlapInput *input;
  CaptureMergeSelection selection; /* owns its processes */
  int64_t start_ns;                /* in the input's times */
  guint pass; /* higher than that of each step that starts earlier and has one of its processes */
} CaptureMergeStep;

/* Returns the CaptureMergeStep entries of the inputs that are not skipped. Most inputs are one step. */
GArray *capture_merge_plan_list_steps (GPtrArray *inputs);
