#include "config.h"

#include "pv-paint-graph.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "session/core/pv-table-columns.h"

/* Graphviz reserves this length for an arrowhead. */
#define HEAD_LENGTH 10
#define MAX_LINE_WIDTH 5
#define MIN_LEGIBLE_SCALE 0.3

double
pv_graph_get_em (const PvPainter *painter)
{
  return painter->metrics.line_height * 0.8;
}

static bool
is_in_view (const PvGraphScene *scene, PvPoint center, double radius)
{
  double x = scene->origin.x + center.x * scene->scale;
  double y = scene->origin.y + center.y * scene->scale;

  radius *= scene->scale;
  return x > -radius && y > -radius && x < scene->width + radius && y < scene->height + radius;
}

static double
get_share (const PvGraph *graph, int64_t ns)
{
  return graph->whole_ns > 0 ? (double) ns / (double) graph->whole_ns : 0;
}

static void
paint_arrow (cairo_t *cr, const PvEdge *edge, double line_width)
{
  const PvPoint *points = &g_array_index (edge->route, PvPoint, 0);
  const PvPoint *end = &points[edge->route->len - 1];

  cairo_save (cr);
  cairo_set_line_width (cr, line_width);
  cairo_set_dash (cr, (double[]){ 5, 3 }, edge->is_recursive ? 2 : 0, 0);
  cairo_move_to (cr, points->x, points->y);
  for (const PvPoint *p = points + 1; p < end; p += 3)
    cairo_curve_to (cr, p[0].x, p[0].y, p[1].x, p[1].y, p[2].x, p[2].y);
  cairo_stroke (cr);

  cairo_translate (cr, end->x, end->y);
  cairo_rotate (cr, atan2 (end->y - end[-1].y, end->x - end[-1].x));
  cairo_move_to (cr, 0, -3 - line_width / 2);
  cairo_line_to (cr, HEAD_LENGTH, 0);
  cairo_line_to (cr, 0, 3 + line_width / 2);
  cairo_fill (cr);
  cairo_restore (cr);
}

static void
paint_edge (PvPainter *painter, cairo_t *cr, const PvGraphScene *scene, const PvEdge *edge)
{
  const PvGraph *graph = scene->graph;
  bool is_selected = g_array_index (graph->vertices, PvVertex, edge->from).event == scene->selected ||
                     g_array_index (graph->vertices, PvVertex, edge->to).event == scene->selected;
  double width = PV_EDGE_LABEL_WIDTH * graph->em;
  double half_line = PV_EDGE_LABEL_HEIGHT * graph->em / 4;

  pv_color_set_source (cr, is_selected ? painter->theme->accent : painter->theme->text,
                       is_selected ? 1 : 0.4);
  paint_arrow (cr, edge, 1 + (MAX_LINE_WIDTH - 1) * MIN (get_share (graph, edge->time_ns), 1));
  if (scene->scale < MIN_LEGIBLE_SCALE || !is_in_view (scene, edge->label, width))
    return;

  g_autofree char *time = edge->is_recursive && edge->time_ns == 0
                              ? g_strdup (_ ("recursive"))
                              : capture_text_format_duration ((double) edge->time_ns);
  g_autofree char *calls = pv_edge_describe_calls (edge);
  pv_color_set_source (cr, painter->theme->text, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, time, PANGO_ALIGN_CENTER, edge->label.x - width / 2,
                        edge->label.y - half_line - 2, width);
  pv_theme_set_foreground (cr, painter->theme, 0.75);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, calls, PANGO_ALIGN_CENTER, edge->label.x - width * 0.6,
                        edge->label.y + half_line - 3, width * 1.2);
}

static void
paint_vertex_text (PvPainter *painter,
                   cairo_t *cr,
                   const PvGraph *graph,
                   const PvVertex *vertex,
                   double alpha)
{
  double em = graph->em;
  double left = vertex->center.x - vertex->width / 2 + 0.6 * em;
  g_autofree char *name = capture_text_make_printable (vertex->event->name);
  g_autofree char *time = capture_text_format_duration ((double) vertex->figures->time_ns);
  g_autofree char *self = capture_text_format_duration ((double) vertex->figures->self_ns);
  g_autofree char *share = pv_column_format (PV_COLUMN_SHARE, get_share (graph, vertex->figures->time_ns));
  g_autofree char *summary = g_strdup_printf (_ ("%s · %s · self %s"), share, time, self);

  pv_color_set_source (cr, pv_event_get_color (vertex->event), alpha);
  pv_add_rounded_rectangle (cr, left, vertex->center.y - 0.9 * em, 0.7 * em, 0.7 * em, 2.5);
  cairo_fill (cr);

  pv_color_set_source (cr, painter->theme->text, alpha);
  pv_painter_draw_text (painter, cr, PV_FONT_HEADING, name, PANGO_ALIGN_LEFT, left + 1.1 * em,
                        vertex->center.y - 0.58 * em, vertex->width - 2.2 * em);
  pv_color_set_source (cr, painter->theme->text, 0.75 * alpha);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, summary, PANGO_ALIGN_LEFT, left,
                        vertex->center.y + 0.66 * em, vertex->width - 0.8 * em);
}

static void
paint_vertex (PvPainter *painter,
              cairo_t *cr,
              const PvGraphScene *scene,
              const PvVertex *vertex,
              double self_share)
{
  const PvTheme *theme = painter->theme;
  double height = PV_VERTEX_HEIGHT * scene->graph->em;
  double alpha = pv_session_matches_search (scene->search, vertex->event) ? 1 : 0.3;
  bool is_selected = vertex->event == scene->selected;

  pv_add_rounded_rectangle (cr, vertex->center.x - vertex->width / 2, vertex->center.y - height / 2,
                            vertex->width, height, 7);
  pv_color_set_source (cr, theme->band, 1);
  cairo_fill_preserve (cr);
  pv_color_set_source (cr, 0xff7800, 0.42 * self_share * alpha);
  cairo_fill_preserve (cr);
  pv_color_set_source (cr, is_selected ? theme->accent : theme->text, is_selected ? 1 : 0.25 * alpha);
  cairo_set_line_width (cr, is_selected ? 2.5 : 1);
  cairo_stroke (cr);

  if (scene->scale >= MIN_LEGIBLE_SCALE)
    paint_vertex_text (painter, cr, scene->graph, vertex, alpha);
}

void
pv_paint_graph (PvPainter *painter, cairo_t *cr, const PvGraphScene *scene)
{
  const PvGraph *graph = scene->graph;
  int64_t max_self_ns = 1;

  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, scene->width, scene->height);

  cairo_save (cr);
  cairo_translate (cr, round (scene->origin.x), round (scene->origin.y));
  cairo_scale (cr, scene->scale, scene->scale);

  for (guint i = 0; i < graph->edges->len; i++)
    paint_edge (painter, cr, scene, &g_array_index (graph->edges, PvEdge, i));

  for (guint i = 0; i < graph->vertices->len; i++)
    max_self_ns = MAX (max_self_ns, g_array_index (graph->vertices, PvVertex, i).figures->self_ns);

  for (guint i = 0; i < graph->vertices->len; i++)
    {
      const PvVertex *vertex = &g_array_index (graph->vertices, PvVertex, i);

      if (is_in_view (scene, vertex->center, vertex->width))
        paint_vertex (painter, cr, scene, vertex, (double) vertex->figures->self_ns / (double) max_self_ns);
    }

  cairo_restore (cr);
}
