/* Paints a call graph: a box for each event, tinted by its self time, and an arrow for each caller-callee
 * pair, whose thickness shows its time. */
#pragma once

#include "session/core/pv-session.h"
#include "session/tabs/pv-graph.h"

#include "pv-painter.h"

typedef struct
{
  const PvGraph *graph;
  PvPoint origin; /* where the graph's top left corner is painted */
  double scale;
  double width;
  double height;
  const CaptureEvent *selected; /* may be nullptr */
  PvSession *search;            /* vertices that do not match its search are dimmed; may be nullptr */
} PvGraphScene;

/* Returns the font size of @painter, for PvGraphRequest.em. */
double pv_graph_get_em (const PvPainter *painter);

void pv_paint_graph (PvPainter *painter, cairo_t *cr, const PvGraphScene *scene);
