/* Paints the minimap: the activity of the whole trace as a low bar chart, with rare slow spans as taller
 * spikes. */
#pragma once

#include "session/timeline/pv-overview.h"

#include "pv-painter.h"

/* The preferred width of one column. */
#define PV_MINIMAP_COLUMN_WIDTH 2

typedef struct
{
  double width;
  double height;
  int64_t duration_ns;   /* the time that the width represents */
  const GArray *columns; /* of PvOverviewColumn, or nullptr */
  int64_t columns_ns;    /* the time that they cover; less than duration_ns while that grows */
  const PvRange *visible;
  int64_t selected_from_ns; /* equal to the next if no range is selected */
  int64_t selected_to_ns;
  const CaptureColumn *hovered; /* a spike, or nullptr */
  bool is_cpu_use;              /* there are no spans, and so no spikes to leave room for */
} PvMinimapScene;

/* Returns the edges of the frame around the visible range. It has a minimum width, so that it can be
 * dragged. */
void pv_minimap_scene_get_frame (const PvMinimapScene *scene, double *left, double *right);

void pv_paint_minimap (PvPainter *painter, cairo_t *cr, const PvMinimapScene *scene);
