/* Queries and caches the bars of a timeline in the background. Main thread only.
 *
 * The view may call pv_bar_cache_request() in every frame, and paints whatever is cached: bars are in
 * nanoseconds, so stale ones are usable at any zoom. A quick result is followed by an exact one, and both
 * extend beyond the view. Signal "changed": there are new bars. */
#pragma once

#include "session/core/pv-session.h"

#define PV_TYPE_BAR_CACHE (pv_bar_cache_get_type ())
G_DECLARE_FINAL_TYPE (PvBarCache, pv_bar_cache, PV, BAR_CACHE, GObject)

PvBarCache *pv_bar_cache_new (PvSession *session);

/* Keeps a reference to @rows, an array of CaptureRow numbered as in pv-lanes.h. @width_px is in device
 * pixels. */
void pv_bar_cache_request (PvBarCache *self, GArray *rows, const PvRange *range, guint width_px);

/* The CaptureBar entries of @row, or nullptr if it has not been fetched. Valid until "changed". */
const GArray *pv_bar_cache_lookup (PvBarCache *self, CaptureRow row);

/* Returns the bars of all fetched rows, or nullptr before the first result. Valid until "changed". */
const PvBars *pv_bar_cache_get_bars (PvBarCache *self);

/* Returns the span edge in @row that is nearest to @time_ns, or @time_ns if none is within @tolerance_ns. */
int64_t pv_bar_cache_snap (PvBarCache *self, CaptureRow row, int64_t time_ns, int64_t tolerance_ns);

/* Returns @requested if the cached bars cover it, and otherwise the range for which they were queried. A view
 * that scrolls automatically paints this range, and so is never blank. */
const PvRange *pv_bar_cache_get_ready_range (PvBarCache *self, const PvRange *requested);

/* Whether the last request is cached with at least @detail. */
bool pv_bar_cache_is_ready (PvBarCache *self, CaptureDetail detail);

/* Returns the trace's duration at the time of the cached query. */
int64_t pv_bar_cache_get_end_ns (PvBarCache *self);
