/* Paints one row of a sample lane, in O(bars + pixels): frames with square corners and italic names, and a
 * tick for each sample. */
#pragma once

#include "pv-paint-spans.h"

/* @bars holds CaptureBar entries. @palette must be for estimates. */
void pv_paint_sampled_frames (PvPainter *painter,
                              cairo_t *cr,
                              const PvRowBox *box,
                              const GArray *bars,
                              PvPalette *palette);
