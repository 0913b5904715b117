/* Paints the duration histograms of a diff row, before and after, overlaid on a logarithmic axis. */
#pragma once

#include "analysis/capture-diff.h"

#include "pv-paint-flame.h"

void pv_paint_diff_histograms (PvPainter *painter,
                               cairo_t *cr,
                               const CaptureDiffRow *row,
                               double width,
                               double height);

/* The colour of a frame in a differential flame graph: red for more time and blue for less, saturated if the
 * row is a cause. @row may be nullptr. */
PvColor pv_diff_row_get_color (const CaptureDiffRow *row);

/* The same information as a shape: up for more time and down for less, filled if the row is a cause. */
PvFlameMark pv_diff_row_get_mark (const CaptureDiffRow *row);
