/* The time range that the timeline shows, always within the trace. Main thread only.
 *
 * Signal "changed": the range changed. Property "following": the range tracks the end of a growing trace.
 * Panning clears it, and so does zooming around an older time. */
#pragma once

#include <glib-object.h>

#include "pv-range.h"

#define PV_VIEWPORT_MIN_SPAN_NS 20

#define PV_TYPE_VIEWPORT (pv_viewport_get_type ())
G_DECLARE_FINAL_TYPE (PvViewport, pv_viewport, PV, VIEWPORT, GObject)

/* Initially shows all of a finished trace, or follows a growing one. */
PvViewport *pv_viewport_new (int64_t duration_ns, bool growing);

const PvRange *pv_viewport_get_range (PvViewport *self);

/* Divides the range's length by @factor, anchored at @fraction of the view. Following continues if the anchor
 * is near the newest data. */
void pv_viewport_zoom (PvViewport *self, double factor, double fraction);

/* Moves later by @widths of the view, or earlier if it is negative. */
void pv_viewport_pan (PvViewport *self, double widths);

/* Shows the range with a margin on both sides. */
void pv_viewport_fit (PvViewport *self, int64_t from_ns, int64_t to_ns);

/* Scrolls to the range, and changes the zoom only if the range would be too narrow or too wide. */
void pv_viewport_reveal (PvViewport *self, int64_t from_ns, int64_t to_ns);

/* Continues to show the whole trace while it grows. */
void pv_viewport_show_all (PvViewport *self);

/* These keep the zoom. Going to the end of a growing trace starts following. */
void pv_viewport_go_to_start (PvViewport *self);
void pv_viewport_go_to_end (PvViewport *self);
void pv_viewport_center (PvViewport *self, int64_t time_ns);

/* Goes back in the history if @direction is negative, and otherwise forward. Returns false if there is no
 * entry. Each jump is one entry, and so is each uninterrupted sequence of zooms and pans. */
bool pv_viewport_step_history (PvViewport *self, int direction);

/* Returns the last reported duration of the trace. */
int64_t pv_viewport_get_duration_ns (PvViewport *self);

bool pv_viewport_get_following (PvViewport *self);
void pv_viewport_set_following (PvViewport *self, bool following);

/* A trace grows in increments. Report each with pv_viewport_grow(), and call pv_viewport_advance() in each
 * frame while following. The range then advances with the monotonic clock, slightly behind the data. */
void pv_viewport_grow (PvViewport *self, int64_t duration_ns, int64_t now_us);
void pv_viewport_advance (PvViewport *self, int64_t now_us);
void pv_viewport_finish (PvViewport *self, int64_t duration_ns);
