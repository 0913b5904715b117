/* Paints and hit-tests the inspector's charts. All of them show durations on a logarithmic scale. */
#pragma once

#include "query/capture-bins.h"
#include "query/capture-lanes.h"
#include "pv-painter.h"

typedef enum
{
  PV_CHART_HISTOGRAM,
  PV_CHART_OVER_TIME,
  PV_CHART_AGAINST_DATA, /* a span's last value */
} PvChartKind;

/* An item is an index into bins for a histogram, and into spans otherwise. */
typedef struct
{
  PvChartKind kind;
  PvColor color;
  GArray *bins;                /* CaptureBucket, or nullptr */
  GPtrArray *spans;            /* CaptureSpan, or nullptr */
  const CaptureSpan *selected; /* or nullptr */
  int hovered;                 /* an item, or -1 */
  int width;
  int height;
} PvChart;

void pv_paint_chart (PvPainter *painter, cairo_t *cr, const PvChart *chart);

/* Paints a bar of @share times @width, in the colour of @event, or grey for nullptr. A negative @share is
 * outlined. */
void pv_paint_share (cairo_t *cr, const CaptureEvent *event, double share, int width, int height);

/* Returns the item nearest to (@x, @y), or -1 if none is within the tolerance. Skips empty bins. */
int pv_chart_pick (const PvChart *self, PvPainter *painter, double x, double y);

/* Returns the x coordinate of @item. */
double pv_chart_get_item_x (const PvChart *self, PvPainter *painter, int item);

/* Returns the item after the hovered one: to the right for a @step of 1, and to the left for -1. Starts at
 * the opposite edge if none is hovered, and stops at the last item. */
int pv_chart_step (const PvChart *self, int step);

/* "12.0 ms to 14.1 ms: 3 spans", or "31.4 ms at 31.272 s" */
char *pv_chart_describe_item (const PvChart *self, int item);
