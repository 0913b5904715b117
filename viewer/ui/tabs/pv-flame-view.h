/* Shows a PvFlame in a given style, with zooming and panning. It does not depend on a session.
 *
 * Signal "picked": the user moved the cursor. Property "zoomed": whether part of the width is hidden. */
#pragma once

#include <adwaita.h>

#include "paint/pv-paint-flame.h"

#define PV_TYPE_FLAME_VIEW (pv_flame_view_get_type ())
G_DECLARE_FINAL_TYPE (PvFlameView, pv_flame_view, PV, FLAME_VIEW, AdwBin)

/* Takes a reference; nullptr shows nothing. The zoom and the cursor stay on their frames if @flame has them.
 */
void pv_flame_view_set_flame (PvFlameView *self, PvFlame *flame);

/* Copies @style and redraws. Call it again when the results of the style's callbacks change. */
void pv_flame_view_set_style (PvFlameView *self, const PvFlameStyle *style);

/* Outlines every frame of @event, which may be nullptr. */
void pv_flame_view_set_selected (PvFlameView *self, const CaptureEvent *event);

/* The frame that was picked, or nullptr. Valid until the flame is replaced. */
const PvFrame *pv_flame_view_get_cursor (PvFlameView *self);

void pv_flame_view_show_all (PvFlameView *self);
