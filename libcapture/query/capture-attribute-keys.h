/* Lists the keys of a trace's attributes. The catalog does not have them, so this decodes blocks, on all
 * processors. Thread-safe. */
#pragma once

#include "capture-trace.h"

constexpr guint CAPTURE_MAX_LISTED_KEYS = 200;

/* Returns, sorted, up to CAPTURE_MAX_LISTED_KEYS keys of the zones and async spans that @stats counts, and
 * that end at or after @from_ns. If those are more than @max_spans, it reads an evenly spaced sample of their
 * blocks. Incomplete if cancelled. */
GStrv capture_stats_list_attribute_keys (CaptureStats *stats,
                                         int64_t from_ns,
                                         uint64_t max_spans,
                                         GCancellable *cancellable);
