/* Paints one row of span bars, in O(bars + pixels). Wide spans are labelled rounded rectangles. All others go
 * into one PvStrip, whose columns are shaded by coverage. */
#pragma once

#include "query/capture-lanes.h"
#include "session/core/pv-range.h"

#include "pv-painter.h"
#include "pv-palette.h"

/* A narrower span is not distinguished from its neighbours. */
constexpr int PV_MIN_RECTANGLE_WIDTH = 5;
constexpr int PV_LABEL_INSET = 4;

/* The geometry of a row. Its left edge is at x = 0. */
typedef struct
{
  const PvRange *range;
  double y;
  double width;
  double height;
  int scale; /* device pixels per user unit */
} PvRowBox;

typedef struct
{
  double left;
  double right;
} PvExtent;

typedef struct
{
  PvColor color;
  PvPalette *palette; /* if set, each bar shows the colour and name of its own event */
} PvSpanStyle;

/* Returns the device pixels that the range touches, and at least one. */
PvExtent pv_row_box_get_extent (const PvRowBox *box, int64_t start_ns, int64_t end_ns);

/* The same with a one-pixel gap at the end, so that adjacent spans are distinguishable. */
PvExtent pv_row_box_get_bar_extent (const PvRowBox *box, int64_t start_ns, int64_t end_ns);

double pv_painter_get_min_label_width (const PvPainter *painter);

/* Returns @name, truncated to @available_width if necessary, or nullptr if too little of it would remain. */
char *pv_painter_ellipsize_name (PvPainter *painter, PvFont font, const char *name, double available_width);

/* @bars holds CaptureBar entries, which may have been fetched for another range or width. @pauses holds the
 * row's CapturePause entries, or is nullptr. */
void pv_paint_spans (PvPainter *painter,
                     cairo_t *cr,
                     const PvRowBox *box,
                     const GArray *bars,
                     const GArray *pauses,
                     const PvSpanStyle *style);

/* Paints a bar that represents one span, with its duration if that fits. */
void
pv_paint_span (PvPainter *painter, cairo_t *cr, const PvRowBox *box, const CaptureBar *bar, PvColor color);

void pv_paint_span_outline (PvPainter *painter,
                            cairo_t *cr,
                            const PvRowBox *box,
                            const CaptureSpan *span,
                            int thickness);

/* Marks a slow span that is too narrow to be seen. */
void pv_paint_slow_span_marker (PvPainter *painter, cairo_t *cr, const PvRowBox *box, int64_t time_ns);

/* Paints a dimension line across a gap, unless an end is CAPTURE_TIME_MIN or CAPTURE_TIME_MAX. */
void pv_paint_gap (PvPainter *painter, cairo_t *cr, const PvRowBox *box, int64_t from_ns, int64_t to_ns);
