/* A union of time intervals, as a GArray. Add the intervals, normalize the set, and then measure it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Creates *@intervals if it is nullptr. Ignores an empty interval. */
void capture_interval_set_add (GArray **intervals, int64_t from_ns, int64_t to_ns);

/* Sorts the intervals, and trims those that overlap. Returns their total length. */
int64_t capture_interval_set_normalize (GArray *intervals);

/* Returns how much of the range the set covers. O(log n). */
int64_t capture_interval_set_measure_overlap (const GArray *intervals, int64_t from_ns, int64_t to_ns);
