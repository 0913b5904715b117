/* An event's histogram, merged into few enough bins to display. Thread-safe. */
#pragma once

#include "capture-histogram.h"

/* Returns at most @n_bins adjacent CaptureBucket entries, including empty ones, that cover all durations.
 * Their widths are about equal on a logarithmic scale, and their counts are exact. Empty if no span has
 * finished. */
GArray *capture_event_stats_list_bins (const CaptureEventStats *self, guint n_bins);

/* Returns the count per unit of that scale. Use it for a bar's height, since the widths differ slightly. */
double capture_bin_get_density (const CaptureBucket *self);
