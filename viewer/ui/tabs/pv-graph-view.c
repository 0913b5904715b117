#include "config.h"

#include "pv-graph-view.h"

#include <glib/gi18n.h>
#include <math.h>

#include "paint/pv-paint-graph.h"
#include "session/core/pv-deferred-free.h"
#include "session/core/pv-table-columns.h"
#include "base/capture-text.h"

#include "ui/widgets/pv-canvas.h"
#include "ui/widgets/pv-tab.h"

#define MARGIN_PX 12
#define MIN_SCALE 0.02
#define MAX_SCALE 3.0

/* The minimum initial scale, even if the graph does not fit. */
#define READABLE_SCALE 0.7

typedef enum
{
  VIEW_MODE_READABLE,
  VIEW_MODE_FIT,
  VIEW_MODE_MANUAL,
} ViewMode;

struct _PvGraphView
{
  AdwBin parent_instance;

  PvCanvas *canvas;
  PvSession *session;
  PvGraph *graph;
  ViewMode mode;
  PvPoint origin;
  double scale;
};

G_DEFINE_FINAL_TYPE (PvGraphView, pv_graph_view, ADW_TYPE_BIN)

static PvPoint
get_size (PvGraphView *self)
{
  return (PvPoint){ gtk_widget_get_width (GTK_WIDGET (self->canvas)),
                    gtk_widget_get_height (GTK_WIDGET (self->canvas)) };
}

static PvPoint
convert_to_graph (PvGraphView *self, double x, double y)
{
  return (PvPoint){ (x - self->origin.x) / self->scale, (y - self->origin.y) / self->scale };
}

static const CaptureEvent *
get_selected (PvGraphView *self)
{
  return pv_selection_get_event (pv_session_get_selection (self->session));
}

/* Centres a graph that is smaller than the view, and keeps a larger one covering the view. */
static double
clamp_origin (double origin, double length, double view_length)
{
  return length + 2 * MARGIN_PX <= view_length ? (view_length - length) / 2
                                               : CLAMP (origin, view_length - length - MARGIN_PX, MARGIN_PX);
}

static void
set_origin (PvGraphView *self, double x, double y)
{
  self->origin = (PvPoint){ clamp_origin (x, self->graph->width * self->scale, get_size (self).x),
                            clamp_origin (y, self->graph->height * self->scale, get_size (self).y) };
}

static void
center_on_vertex (PvGraphView *self, const PvVertex *vertex)
{
  set_origin (self, get_size (self).x / 2 - vertex->center.x * self->scale,
              get_size (self).y / 2 - vertex->center.y * self->scale);
}

static const PvVertex *
find_max_time_vertex (const PvGraph *graph)
{
  const PvVertex *best = &g_array_index (graph->vertices, PvVertex, 0);

  for (guint i = 1; i < graph->vertices->len; i++)
    if (g_array_index (graph->vertices, PvVertex, i).figures->time_ns > best->figures->time_ns)
      best = &g_array_index (graph->vertices, PvVertex, i);

  return best;
}

static double
get_fitting_scale (PvGraphView *self)
{
  double scale = MIN ((get_size (self).x - 2 * MARGIN_PX) / self->graph->width,
                      (get_size (self).y - 2 * MARGIN_PX) / self->graph->height);

  return CLAMP (scale, MIN_SCALE, 1);
}

static void
position_graph (gpointer owner)
{
  PvGraphView *self = owner;

  if (self->graph == nullptr)
    return;

  if (self->mode == VIEW_MODE_MANUAL)
    {
      set_origin (self, self->origin.x, self->origin.y);
      return;
    }

  const PvVertex *selected = pv_graph_find_vertex (self->graph, get_selected (self));
  self->scale = MAX (get_fitting_scale (self), self->mode == VIEW_MODE_READABLE ? READABLE_SCALE : 0);
  center_on_vertex (self, selected != nullptr ? selected : find_max_time_vertex (self->graph));
}

static void
paint_graph (gpointer owner, cairo_t *cr, int width, int height)
{
  PvGraphView *self = owner;
  PvGraphScene scene = { self->graph, self->origin,        self->scale,  width,
                         height,      get_selected (self), self->session };

  if (self->graph != nullptr)
    pv_paint_graph (pv_canvas_get_painter (self->canvas), cr, &scene);
}

static char *
describe_vertex (const PvGraph *graph, const PvVertex *vertex, char **details)
{
  *details =
      pv_describe_calls (vertex->figures, (double) vertex->figures->time_ns / (double) graph->whole_ns);
  return capture_text_make_printable (vertex->event->name);
}

static char *
describe_edge_metrics (const PvEdge *edge)
{
  g_autofree char *time = capture_text_format_duration ((double) edge->time_ns);
  g_autofree char *calls = pv_edge_describe_calls (edge);

  return g_strdup_printf (
      edge->is_recursive ? _ ("time %s, without the recursive calls · %s") : _ ("time %s · %s"), time, calls);
}

static char *
describe_edge (const PvGraph *graph, const PvEdge *edge, char **details)
{
  g_autofree char *caller =
      capture_text_make_printable (g_array_index (graph->vertices, PvVertex, edge->from).event->name);
  g_autofree char *callee =
      capture_text_make_printable (g_array_index (graph->vertices, PvVertex, edge->to).event->name);

  *details = describe_edge_metrics (edge);
  return g_strdup_printf ("%s → %s", caller, callee);
}

static char *
describe_position (gpointer owner, double x, double y, char **details)
{
  PvGraphView *self = owner;
  const PvVertex *vertex =
      self->graph != nullptr ? pv_graph_pick_vertex (self->graph, convert_to_graph (self, x, y)) : nullptr;
  const PvEdge *edge =
      self->graph != nullptr ? pv_graph_pick_edge (self->graph, convert_to_graph (self, x, y)) : nullptr;

  if (vertex != nullptr)
    return describe_vertex (self->graph, vertex, details);

  return edge != nullptr ? describe_edge (self->graph, edge, details) : nullptr;
}

static void
describe_selected (gpointer owner, PvCursorItem *item)
{
  PvGraphView *self = owner;
  const PvGraph *graph = self->graph;
  const PvVertex *vertex = pv_graph_find_vertex (graph, get_selected (self));
  g_autofree char *metrics = nullptr;

  if (vertex == nullptr)
    return;

  item->name = describe_vertex (graph, vertex, &metrics);
  GString *details = g_string_new (metrics);
  for (guint i = 0; i < graph->edges->len; i++)
    {
      const PvEdge *edge = &g_array_index (graph->edges, PvEdge, i);
      const PvVertex *caller = &g_array_index (graph->vertices, PvVertex, edge->from);
      const PvVertex *callee = &g_array_index (graph->vertices, PvVertex, edge->to);

      if (caller != vertex && callee != vertex)
        continue;

      g_autofree char *name = capture_text_make_printable ((caller == vertex ? callee : caller)->event->name);
      g_autofree char *calls = describe_edge_metrics (edge);
      g_string_append_c (details, '\n');
      g_string_append_printf (details, caller == vertex ? _ ("Calls %s: %s") : _ ("Called by %s: %s"), name,
                              calls);
    }

  item->details = g_string_free (details, false);
  item->box.width = (int) ceil (vertex->width * self->scale);
  item->box.height = (int) ceil (PV_VERTEX_HEIGHT * graph->em * self->scale);
  item->box.x = (int) (self->origin.x + vertex->center.x * self->scale) - item->box.width / 2;
  item->box.y = (int) (self->origin.y + vertex->center.y * self->scale) - item->box.height / 2;
}

static void
select_vertex (PvGraphView *self, const PvVertex *vertex)
{
  if (self->mode == VIEW_MODE_READABLE)
    self->mode = VIEW_MODE_MANUAL;

  pv_selection_set (pv_session_get_selection (self->session), vertex != nullptr ? vertex->event : nullptr,
                    PV_ANY_THREAD);
}

static void
select_at_position (gpointer owner, double x, double y)
{
  PvGraphView *self = owner;

  if (self->graph != nullptr)
    select_vertex (self, pv_graph_pick_vertex (self->graph, convert_to_graph (self, x, y)));
}

/* Selects the nearest vertex in the given direction. Lateral distance has twice the weight. */
static void
step_selection (gpointer owner, int right, int down)
{
  PvGraphView *self = owner;
  const PvVertex *from = pv_graph_find_vertex (self->graph, get_selected (self));
  const PvVertex *best =
      from == nullptr && self->graph != nullptr ? find_max_time_vertex (self->graph) : from;
  double min_distance = INFINITY;

  for (guint i = 0; from != nullptr && i < self->graph->vertices->len; i++)
    {
      const PvVertex *vertex = &g_array_index (self->graph->vertices, PvVertex, i);
      PvPoint offset = { vertex->center.x - from->center.x, vertex->center.y - from->center.y };
      double ahead = offset.x * right + offset.y * down;
      double distance = ahead + 2 * fabs (offset.x * down + offset.y * right);

      if (ahead > self->graph->em && distance < min_distance)
        {
          min_distance = distance;
          best = vertex;
        }
    }

  if (best != nullptr)
    select_vertex (self, best);
}

static bool
has_less_time (const PvVertex *a, const PvVertex *b)
{
  return a->figures->time_ns != b->figures->time_ns ? a->figures->time_ns < b->figures->time_ns : a > b;
}

/* Steps in order of time, which reaches every vertex regardless of its position. */
static void
step_rank (gpointer owner, int down)
{
  PvGraphView *self = owner;
  const PvVertex *from = pv_graph_find_vertex (self->graph, get_selected (self));
  const PvVertex *best =
      from == nullptr && self->graph != nullptr ? find_max_time_vertex (self->graph) : nullptr;

  for (guint i = 0; from != nullptr && i < self->graph->vertices->len; i++)
    {
      const PvVertex *vertex = &g_array_index (self->graph->vertices, PvVertex, i);

      if (vertex != from && has_less_time (vertex, from) == (down > 0) &&
          (best == nullptr || has_less_time (best, vertex) == (down > 0)))
        best = vertex;
    }

  if (best != nullptr)
    select_vertex (self, best);
}

static void
open_selected (gpointer owner)
{
  PvGraphView *self = owner;
  const PvVertex *vertex = pv_graph_find_vertex (self->graph, get_selected (self));

  if (vertex == nullptr)
    {
      pv_graph_view_show_all (self);
      return;
    }

  self->mode = VIEW_MODE_MANUAL;
  self->scale = 1;
  center_on_vertex (self, vertex);
  pv_canvas_refresh (self->canvas);
}

static void
pan_view (gpointer owner, double right, double down)
{
  PvGraphView *self = owner;

  if (self->graph == nullptr)
    return;

  self->mode = VIEW_MODE_MANUAL;
  set_origin (self, self->origin.x - right, self->origin.y - down);
  pv_canvas_refresh (self->canvas);
}

static void
zoom_view (gpointer owner, double factor, double x, double y)
{
  PvGraphView *self = owner;
  PvPoint fixed = convert_to_graph (self, x, y);

  if (self->graph == nullptr)
    return;

  self->mode = VIEW_MODE_MANUAL;
  self->scale = CLAMP (self->scale * factor, MIN (get_fitting_scale (self), self->scale), MAX_SCALE);
  set_origin (self, x - fixed.x * self->scale, y - fixed.y * self->scale);
  pv_canvas_refresh (self->canvas);
}

static void
reset_view (gpointer owner)
{
  pv_graph_view_show_all (owner);
}

static void
update_canvas (PvGraphView *self)
{
  const PvVertex *vertex = pv_graph_find_vertex (self->graph, get_selected (self));
  g_autofree char *details = nullptr;
  g_autofree char *name = vertex != nullptr ? describe_vertex (self->graph, vertex, &details) : nullptr;
  g_autofree char *description = g_strjoin ("\n", name, details, nullptr);

  pv_canvas_set_description (self->canvas, description);
  pv_canvas_refresh (self->canvas);
}

static void
reveal_selected (PvGraphView *self)
{
  const PvVertex *vertex = pv_graph_find_vertex (self->graph, get_selected (self));
  PvPoint first = convert_to_graph (self, 0, 0);
  PvPoint last = convert_to_graph (self, get_size (self).x, get_size (self).y);

  if (vertex != nullptr && (vertex->center.x < first.x || vertex->center.x > last.x ||
                            vertex->center.y < first.y || vertex->center.y > last.y))
    center_on_vertex (self, vertex);

  update_canvas (self);
}

static void
pv_graph_view_finalize (GObject *object)
{
  PvGraphView *self = PV_GRAPH_VIEW (object);

  pv_deferred_free (self->graph, (GDestroyNotify) pv_graph_unref);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_graph_view_parent_class)->finalize (object);
}

static void
pv_graph_view_class_init (PvGraphViewClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_graph_view_finalize;
}

static void
pv_graph_view_init (PvGraphView *self)
{
  static const PvCanvasFuncs funcs = { paint_graph,        position_graph, describe_position,
                                       select_at_position, step_selection, open_selected,
                                       pan_view,           zoom_view,      reset_view,
                                       describe_selected,  step_rank };

  self->scale = 1;
  self->canvas = g_object_new (PV_TYPE_CANVAS, nullptr);
  pv_canvas_set_funcs (self->canvas, &funcs, self, _ ("Call graph"));
  adw_bin_set_child (ADW_BIN (self), GTK_WIDGET (self->canvas));
}

void
pv_graph_view_set_session (PvGraphView *self, PvSession *session)
{
  self->session = g_object_ref (session);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::search", G_CALLBACK (update_canvas));
  pv_tab_subscribe (GTK_WIDGET (self), pv_session_get_selection (session), "notify::event",
                    G_CALLBACK (reveal_selected));
}

void
pv_graph_view_set_graph (PvGraphView *self, PvGraph *graph)
{
  PvGraph *old = self->graph;
  const PvVertex *old_vertex = pv_graph_find_vertex (old, get_selected (self));
  const PvVertex *new_vertex = pv_graph_find_vertex (graph, get_selected (self));

  self->graph = pv_graph_ref (graph);

  /* Keep the selected vertex at the same screen position in the new layout. */
  if (old_vertex != nullptr && new_vertex != nullptr)
    set_origin (self, self->origin.x + (old_vertex->center.x - new_vertex->center.x) * self->scale,
                self->origin.y + (old_vertex->center.y - new_vertex->center.y) * self->scale);
  else if (new_vertex != nullptr)
    center_on_vertex (self, new_vertex);

  if (old == nullptr || old->width != graph->width || old->height != graph->height)
    position_graph (self);

  update_canvas (self);
  pv_deferred_free (old, (GDestroyNotify) pv_graph_unref);
}

PvGraph *
pv_graph_view_get_graph (PvGraphView *self)
{
  return self->graph;
}

double
pv_graph_view_get_em (PvGraphView *self)
{
  return pv_graph_get_em (pv_canvas_get_painter (self->canvas));
}

void
pv_graph_view_show_all (PvGraphView *self)
{
  self->mode = VIEW_MODE_FIT;
  position_graph (self);
  pv_canvas_refresh (self->canvas);
}
