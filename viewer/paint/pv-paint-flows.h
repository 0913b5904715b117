/* Paints the flow arrows and the critical path of the selected span. */
#pragma once

#include "pv-paint-lanes.h"

/* Call it after painting the plot. Omits an arrow if either end has no lane. */
void pv_paint_flows (PvPainter *painter, cairo_t *cr, const PvScene *scene);
