/* The rows of the flat reports that are not simply the events of a CaptureFilteredStats. */
#pragma once

#include "capture-filtered-stats.h"

/* Returns a CaptureEventStats for each signal. A counter that several of the selected processes have gets a
 * row for each, named as in "memory [pid 7]", since their values are separate series. The array owns the
 * event of each counter's row. */
GArray *capture_filtered_stats_list_signal_rows (const CaptureFilteredStats *self);

/* Returns the lost time of the listed events and, unless they are filtered by name, that outside any zone. */
int64_t capture_filtered_stats_sum_lost_time (const CaptureFilteredStats *self);
