/* An overview of the whole trace. Clicking or dragging moves the viewport, and clicking a spike reveals its
 * span. */
#pragma once

#include <gtk/gtk.h>

#include "paint/pv-painter.h"
#include "session/core/pv-session.h"

#define PV_TYPE_MINIMAP (pv_minimap_get_type ())
G_DECLARE_FINAL_TYPE (PvMinimap, pv_minimap, PV, MINIMAP, GtkDrawingArea)

/* Call once, before the widget is mapped. */
void pv_minimap_set_session (PvMinimap *self, PvSession *session);

/* @painter is borrowed, and must stay valid until it is replaced. */
void pv_minimap_set_painter (PvMinimap *self, PvPainter *painter);

/* Reveals the span of the next spike after the selected span, or the previous if @direction is negative. */
void pv_minimap_step_spike (PvMinimap *self, int direction);
