/* Paints a thread's state strip, in O(bars + pixels), and the legend that explains it.
 *
 * Each pixel column is a stacked bar of the states' shares, in a fixed order from the bottom. An interval
 * that is wide enough also has the pattern of its state, and a label. Time of the thread's life that was not
 * observed has only a dotted line.
 */
#pragma once

#include "pv-paint-spans.h"

PvColor pv_state_row_get_color (const PvTheme *theme, CaptureStateRow row);

/* Paints nothing unless @bars has the rows of @lane. */
void pv_paint_states (PvPainter *painter,
                      cairo_t *cr,
                      const PvRowBox *box,
                      const CaptureStats *stats,
                      const PvBars *bars,
                      guint lane);

/* Fills @box with the colour and the pattern of @row. */
void
pv_paint_state_swatch (cairo_t *cr, const PvTheme *theme, CaptureStateRow row, const cairo_rectangle_t *box);

/* The legend is one line of PvMetrics.small_line_height, which starts at (0, 0). @trace may be nullptr. */
int pv_state_legend_get_width (PvPainter *painter, CaptureTrace *trace);
void pv_paint_state_legend (PvPainter *painter, cairo_t *cr, CaptureTrace *trace);
