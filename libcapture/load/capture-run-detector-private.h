/* Divides traces into runs, so that the stale files in a directory are not merged with those of the latest
 * run. docs/processes.md gives the rules. */
#pragma once

#include "capture-overlap-detector-private.h"

/* Sets the run of each of @inputs (CaptureOverlapInput) that has a date, counting from 0 in time order.
 * Returns the number of runs. Without @trusts_wall_clocks, the times of different hosts are not compared. */
guint capture_run_detector_assign_runs (GPtrArray *inputs, bool trusts_wall_clocks);
