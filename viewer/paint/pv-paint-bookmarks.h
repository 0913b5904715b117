/* Paints a scene's bookmarks: a flag on the ruler, and lines through the lanes or a box around a span. */
#pragma once

#include "pv-paint-lanes.h"

/* Call these after painting the ruler and the plot, respectively. */
void pv_paint_bookmark_flags (PvPainter *painter, cairo_t *cr, const PvScene *scene);
void pv_paint_bookmark_lines (PvPainter *painter, cairo_t *cr, const PvScene *scene);
