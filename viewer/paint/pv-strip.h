/* Accumulates the narrow bars of a row by pixel column, and paints them in one operation. Add all bars, then
 * call pv_strip_paint() once. */
#pragma once

#include "pv-paint-spans.h"

typedef struct _PvStrip PvStrip;

/* @box must outlive the strip. Free the result with g_free(). */
PvStrip *pv_strip_new (const PvRowBox *box);

/* Adds one span that is wide enough to be distinguished from its neighbours. */
void pv_strip_add_span (PvStrip *self, PvExtent extent, PvColor color);

/* Adds any other bar. A column is shaded by its coverage, in the colour of the bar that covers most of it. */
void pv_strip_add_cluster (PvStrip *self, const CaptureBar *bar, PvExtent extent, PvColor color);

void pv_strip_paint (PvStrip *self, cairo_t *cr);
