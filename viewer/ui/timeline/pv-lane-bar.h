/* The bar below the lanes, with the lane filter, the hidden lanes and the process count. It is visible only
 * while one of those applies. Signal "closed": the filter entry has released the focus. */
#pragma once

#include <gtk/gtk.h>

#include "paint/pv-lane-layout.h"

#define PV_TYPE_LANE_BAR (pv_lane_bar_get_type ())
G_DECLARE_FINAL_TYPE (PvLaneBar, pv_lane_bar, PV, LANE_BAR, GtkBox)

/* Call once, before the widget is mapped. */
void pv_lane_bar_set_lane_order (PvLaneBar *self, PvLaneOrder *lane_order);

/* Call with each new layout. */
void pv_lane_bar_update (PvLaneBar *self, const PvLaneLayout *layout);

/* Shows the filter's entry and gives it the focus. */
void pv_lane_bar_start_filter (PvLaneBar *self);
