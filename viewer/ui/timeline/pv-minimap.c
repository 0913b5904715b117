#include "config.h"

#include "pv-minimap.h"

#include <glib/gi18n.h>

#include "paint/pv-paint-minimap.h"
#include "session/core/pv-describe.h"

#define HIT_TOLERANCE_PX 4
#define DRAG_THRESHOLD 4

typedef enum
{
  DRAG_CLICK, /* the pointer has not yet moved by DRAG_THRESHOLD */
  DRAG_MOVE,
  DRAG_ZOOM, /* the whole trace is visible, so the drag selects a range to zoom to */
} Drag;

struct _PvMinimap
{
  GtkDrawingArea parent_instance;

  PvSession *session;
  PvViewport *viewport; /* owned by the session */
  PvOverview *overview;
  PvPainter *painter;

  bool has_pointer;
  double pointer_x;
  Drag drag;
  double press_x;
  int64_t grab_offset_ns; /* from the pointer to the centre of the view */
  PvRange zoom_range;
};

G_DEFINE_FINAL_TYPE (PvMinimap, pv_minimap, GTK_TYPE_DRAWING_AREA)

static int64_t
get_time_at (PvMinimap *self, double x)
{
  double fraction = x / MAX (gtk_widget_get_width (GTK_WIDGET (self)), 1);

  return (int64_t) (CLAMP (fraction, 0, 1) * (double) pv_viewport_get_duration_ns (self->viewport));
}

static const CaptureColumn *
find_spike (PvMinimap *self, double x)
{
  return pv_overview_find_spike (self->overview, get_time_at (self, x - HIT_TOLERANCE_PX),
                                 get_time_at (self, x + HIT_TOLERANCE_PX));
}

static PvMinimapScene
get_scene (PvMinimap *self)
{
  PvLanes *lanes = pv_session_get_all_lanes (self->session);
  PvMinimapScene scene = {
    .width = gtk_widget_get_width (GTK_WIDGET (self)),
    .height = gtk_widget_get_height (GTK_WIDGET (self)),
    .duration_ns = pv_viewport_get_duration_ns (self->viewport),
    .visible = self->drag == DRAG_ZOOM ? &self->zoom_range : pv_viewport_get_range (self->viewport),
    .hovered = self->has_pointer && self->drag == DRAG_CLICK ? find_spike (self, self->pointer_x) : nullptr,
    .is_cpu_use = lanes != nullptr && pv_lanes_needs_threads_view (lanes),
  };

  scene.columns = pv_overview_get_columns (self->overview, &scene.columns_ns);
  pv_selection_get_range (pv_session_get_selection (self->session), &scene.selected_from_ns,
                          &scene.selected_to_ns);

  return scene;
}

static void
draw_minimap (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  PvMinimap *self = PV_MINIMAP (area);
  PvMinimapScene scene = get_scene (self);

  pv_paint_minimap (self->painter, cr, &scene);
}

static void
on_resize (PvMinimap *self, int width)
{
  pv_overview_set_n_columns (self->overview, (guint) MAX (width / PV_MINIMAP_COLUMN_WIDTH, 1));
}

static void
on_motion (PvMinimap *self, double x)
{
  const CaptureColumn *old = self->has_pointer ? find_spike (self, self->pointer_x) : nullptr;
  const CaptureColumn *spike = find_spike (self, x);

  self->has_pointer = true;
  self->pointer_x = x;
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self),
                                   spike != nullptr && self->drag == DRAG_CLICK ? "pointer" : nullptr);

  if (spike != old)
    gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_leave (PvMinimap *self)
{
  self->has_pointer = false;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_drag_begin (PvMinimap *self, double x)
{
  self->press_x = x;
}

static Drag
choose_drag (PvMinimap *self)
{
  PvMinimapScene scene = get_scene (self);
  double left;
  double right;

  pv_minimap_scene_get_frame (&scene, &left, &right);
  self->grab_offset_ns =
      self->press_x >= left && self->press_x <= right
          ? pv_range_fraction_to_time (scene.visible, 0.5) - get_time_at (self, self->press_x)
          : 0;

  return right - left >= scene.width ? DRAG_ZOOM : DRAG_MOVE;
}

static void
on_drag (PvMinimap *self, double dx)
{
  int64_t from_ns = get_time_at (self, self->press_x);
  int64_t to_ns = get_time_at (self, self->press_x + dx);

  if (self->drag == DRAG_CLICK && fabs (dx) >= DRAG_THRESHOLD)
    self->drag = choose_drag (self);

  if (self->drag == DRAG_MOVE)
    pv_viewport_center (self->viewport, to_ns + self->grab_offset_ns);

  self->zoom_range = (PvRange){ MIN (from_ns, to_ns), 0, (double) ABS (to_ns - from_ns) };
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_drag_end (PvMinimap *self)
{
  const CaptureColumn *spike = find_spike (self, self->press_x);

  if (self->drag == DRAG_ZOOM && self->zoom_range.span_ns > 0)
    pv_viewport_fit (self->viewport, self->zoom_range.from_ns, pv_range_get_to_ns (&self->zoom_range));
  else if (self->drag == DRAG_CLICK && spike != nullptr)
    pv_overview_reveal (self->overview, spike);
  else if (self->drag == DRAG_CLICK)
    pv_viewport_center (self->viewport, get_time_at (self, self->press_x));

  self->drag = DRAG_CLICK;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static gboolean
pv_minimap_query_tooltip (GtkWidget *widget, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  PvMinimap *self = PV_MINIMAP (widget);
  const CaptureColumn *spike = find_spike (self, x);
  g_autofree char *text =
      spike != nullptr ? pv_describe_spike (spike, pv_session_get_stats (self->session)) : nullptr;

  gtk_tooltip_set_text (tooltip, text != nullptr ? text
                                 : get_scene (self).is_cpu_use
                                     ? _ ("The whole trace. The height is the CPU use.")
                                     : _ ("The whole trace. A spike is a rare slow span."));

  return self->drag == DRAG_CLICK;
}

static void
pv_minimap_finalize (GObject *object)
{
  g_clear_object (&PV_MINIMAP (object)->overview);
  g_clear_object (&PV_MINIMAP (object)->session);

  G_OBJECT_CLASS (pv_minimap_parent_class)->finalize (object);
}

static void
pv_minimap_class_init (PvMinimapClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_minimap_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = pv_minimap_query_tooltip;

  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
}

static void
pv_minimap_init (PvMinimap *self)
{
}

void
pv_minimap_set_session (PvMinimap *self, PvSession *session)
{
  GtkEventController *motion = gtk_event_controller_motion_new ();
  GtkGesture *drag = gtk_gesture_drag_new ();
  GCallback redraw = G_CALLBACK (gtk_widget_queue_draw);

  self->session = g_object_ref (session);
  self->viewport = pv_session_get_viewport (session);
  self->overview = pv_overview_new (session);

  pv_signal_connect (self->overview, "changed", redraw, self);
  pv_signal_connect (self->viewport, "changed", redraw, self);
  pv_signal_connect (pv_session_get_selection (session), "notify::has-range", redraw, self);

  g_signal_connect (self, "resize", G_CALLBACK (on_resize), nullptr);
  g_signal_connect_swapped (motion, "motion", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_leave), self);
  g_signal_connect_swapped (drag, "drag-begin", G_CALLBACK (on_drag_begin), self);
  g_signal_connect_swapped (drag, "drag-update", G_CALLBACK (on_drag), self);
  g_signal_connect_swapped (drag, "drag-end", G_CALLBACK (on_drag_end), self);
  gtk_widget_add_controller (GTK_WIDGET (self), motion);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (drag));

  gtk_widget_set_has_tooltip (GTK_WIDGET (self), true);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw_minimap, nullptr, nullptr);
}

void
pv_minimap_set_painter (PvMinimap *self, PvPainter *painter)
{
  self->painter = painter;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
pv_minimap_step_spike (PvMinimap *self, int direction)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (self->session));
  int64_t edge_ns = pv_range_fraction_to_time (pv_viewport_get_range (self->viewport), direction < 0 ? 1 : 0);
  const CaptureColumn *spike =
      pv_overview_step_spike (self->overview, span != nullptr ? span->end_ns : edge_ns, direction);

  if (spike != nullptr)
    pv_overview_reveal (self->overview, spike);
  else
    gtk_widget_error_bell (GTK_WIDGET (self));
}
