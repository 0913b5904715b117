/* The timeline widget: a minimap and a ruler above the lanes, with labels on the left and spans on the right.
 * Queries run on worker threads, and drawing uses cached bars. Main thread only. */
#pragma once

#include <adwaita.h>

#include "session/timeline/pv-span-navigator.h"

#define PV_TYPE_TIMELINE (pv_timeline_get_type ())
G_DECLARE_FINAL_TYPE (PvTimeline, pv_timeline, PV, TIMELINE, AdwBin)

/* Call once, before the widget is mapped. */
void pv_timeline_set_session (PvTimeline *self, PvSession *session);

/* Zooms around the pointer if it is over the plot, otherwise around the centre. */
void pv_timeline_zoom (PvTimeline *self, double factor);

/* Zooms to the selected range or span, whichever was selected last, or else to what is under the pointer. */
void pv_timeline_fit (PvTimeline *self);

/* Selects the lane that is @n_lanes below the selected one, or above it if negative. A collapsed heading
 * counts as a lane. */
void pv_timeline_step_lane (PvTimeline *self, int n_lanes);

/* Moves the span selection within the selected lane, or else the first visible lane. */
void pv_timeline_step_span (PvTimeline *self, PvStep step);

/* Moves one edge of the selected range by @n_steps, each 2 % of the view. Without a range, starts from the
 * selected span, or else from the centre of the view. */
void pv_timeline_move_range_edge (PvTimeline *self, bool is_end, int n_steps);

/* Extends the selected range to include the selected span. */
void pv_timeline_extend_range (PvTimeline *self);

/* Announces the visible time range to screen readers. */
void pv_timeline_announce_view (PvTimeline *self);

/* These act on the selected lane. For an event's lane, collapsing applies to its heading. */
void pv_timeline_toggle_pinned (PvTimeline *self);
void pv_timeline_toggle_collapsed (PvTimeline *self);
void pv_timeline_toggle_heading (PvTimeline *self); /* also for a thread's lane */
void pv_timeline_hide_lane (PvTimeline *self);
void pv_timeline_show_menu (PvTimeline *self);
