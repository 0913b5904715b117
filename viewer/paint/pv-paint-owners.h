/* Paints the arrows from lock waits to the threads that held the locks. */
#pragma once

#include "pv-paint-lanes.h"

/* Call it after painting the plot. A wait has an arrow if it is within the hovered or the selected span, or
 * if it is wide and its owner's strip is in view. */
void pv_paint_owner_arrows (PvPainter *painter, cairo_t *cr, const PvScene *scene);
