/* Appends bands to a layout under construction, and sizes their rows. pv-lane-layout.c chooses their order.
 */
#pragma once

#include "pv-lane-layout.h"

typedef struct
{
  PvLaneLayout *layout;
  PvLanes *lanes;
  PvLaneOrder *lane_order;
  const CaptureStats *scoped;
  const PvMetrics *metrics;
} PvLayoutBuilder;

/* @self must have room for it. */
PvBand *pv_lane_layout_add_band (PvLaneLayout *self, int height);

/* Adds the band of an event's lane, or up to three for a thread's. Adds none if @id has no statistics. */
void pv_layout_builder_add_lane (const PvLayoutBuilder *builder, guint id, bool has_heading);
