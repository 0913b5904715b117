#include "config.h"

#include "pv-flame-view.h"

#include <glib/gi18n.h>

#include "session/core/pv-deferred-free.h"

#include "ui/widgets/pv-canvas.h"
#include "session/core/pv-object.h"

#define MIN_WIDTH_NS 1.0

struct _PvFlameView
{
  AdwBin parent_instance;

  PvCanvas *canvas;
  GtkWidget *scrollbar;
  GtkAdjustment *scroll;

  PvFlame *flame;
  PvFlameStyle style;
  const CaptureEvent *selected;
  const PvFrame *cursor;

  /* The visible range, as fractions of @anchor's width, so that it stays on that frame as a live graph
   * grows. */
  const PvFrame *anchor;
  double from;
  double to;
};

G_DEFINE_FINAL_TYPE (PvFlameView, pv_flame_view, ADW_TYPE_BIN)

static guint picked_signal;
static GParamSpec *zoomed_property;

static PvFlameScene
get_scene (PvFlameView *self)
{
  return (PvFlameScene){
    .flame = self->flame,
    .style = &self->style,
    .from_ns = self->anchor->start_ns + self->from * self->anchor->width_ns,
    .to_ns = self->anchor->start_ns + self->to * self->anchor->width_ns,
    .scroll_y = gtk_adjustment_get_value (self->scroll),
    .width = MAX (gtk_widget_get_width (GTK_WIDGET (self->canvas)), 1),
    .height = gtk_widget_get_height (GTK_WIDGET (self->canvas)),
    .selected = self->selected,
    .cursor = self->cursor,
  };
}

static bool
is_zoomed (PvFlameView *self)
{
  return self->anchor != nullptr && (self->anchor->parent != nullptr || self->to - self->from < 1);
}

static void
set_view (PvFlameView *self, const PvFrame *anchor, double from, double to)
{
  bool was_zoomed = is_zoomed (self);

  self->anchor = anchor;
  self->from = from;
  self->to = to;
  pv_canvas_refresh (self->canvas);

  if (was_zoomed != is_zoomed (self))
    g_object_notify_by_pspec (G_OBJECT (self), zoomed_property);
}

/* Clamps the range to the graph, and anchors it to the deepest frame that contains it. */
static void
show_range (PvFlameView *self, double from_ns, double width_ns)
{
  const PvFrame *anchor = self->flame->frames;

  if (width_ns >= anchor->width_ns)
    {
      pv_flame_view_show_all (self);
      return;
    }

  from_ns = CLAMP (from_ns, 0, anchor->width_ns - width_ns);
  for (guint i = 0; i < anchor->n_children;)
    {
      const PvFrame *child = &anchor->children[i++];

      if (child->start_ns <= from_ns && from_ns + width_ns <= child->start_ns + child->width_ns)
        {
          anchor = child;
          i = 0;
        }
    }

  from_ns -= anchor->start_ns;
  set_view (self, anchor, from_ns / anchor->width_ns, (from_ns + width_ns) / anchor->width_ns);
}

static const PvFrame *
find_frame (PvFlameView *self, double x, double y)
{
  if (self->flame == nullptr)
    return nullptr;

  PvFlameScene scene = get_scene (self);
  return pv_flame_scene_pick (&scene, pv_canvas_get_painter (self->canvas), x, y);
}

static char *
describe_frame (PvFlameView *self, const PvFrame *frame)
{
  return self->style.describe != nullptr ? self->style.describe (frame, self->style.data)
                                         : pv_flame_describe_frame (self->flame, frame);
}

static void
set_cursor (PvFlameView *self, const PvFrame *frame)
{
  g_autofree char *name = frame != nullptr ? pv_flame_dup_frame_name (self->flame, frame) : nullptr;
  g_autofree char *details = frame != nullptr ? describe_frame (self, frame) : nullptr;
  g_autofree char *description = g_strjoin ("\n", name, details, nullptr);

  self->cursor = frame;
  pv_canvas_set_description (self->canvas, description);
  pv_canvas_refresh (self->canvas);
}

static void
paint_flame (gpointer owner, cairo_t *cr, int width, int height)
{
  PvFlameView *self = owner;

  if (self->flame == nullptr)
    return;

  PvFlameScene scene = get_scene (self);
  pv_paint_flame (pv_canvas_get_painter (self->canvas), cr, &scene);
}

static void
update_scroll_range (gpointer owner)
{
  PvFlameView *self = owner;
  double row = pv_flame_get_row_height (pv_canvas_get_painter (self->canvas));
  double page = gtk_widget_get_height (GTK_WIDGET (self->canvas));
  double height = self->flame != nullptr ? self->flame->n_levels * row : 0;

  gtk_adjustment_configure (self->scroll, gtk_adjustment_get_value (self->scroll), 0, MAX (height, page), row,
                            page, page);

  /* Opacity instead of visibility, which must not change during layout. */
  gtk_widget_set_opacity (self->scrollbar, height > page);
}

static char *
describe_position (gpointer owner, double x, double y, char **details)
{
  PvFlameView *self = owner;
  const PvFrame *frame = find_frame (self, x, y);

  if (frame == nullptr)
    return nullptr;

  *details = describe_frame (self, frame);
  return pv_flame_dup_frame_name (self->flame, frame);
}

static void
describe_selected (gpointer owner, PvCursorItem *item)
{
  PvFlameView *self = owner;
  const PvFrame *frame = self->cursor;
  int row = pv_flame_get_row_height (pv_canvas_get_painter (self->canvas));

  if (frame == nullptr)
    return;

  PvFlameScene scene = get_scene (self);
  double left = (frame->start_ns - scene.from_ns) / (scene.to_ns - scene.from_ns);
  double right = left + frame->width_ns / (scene.to_ns - scene.from_ns);

  item->name = pv_flame_dup_frame_name (self->flame, frame);
  item->details = describe_frame (self, frame);
  item->box.x = (int) (fmin (fmax (left, 0), 1) * scene.width);
  item->box.width = MAX ((int) (fmin (fmax (right, 0), 1) * scene.width) - item->box.x, 1);
  item->box.y = (int) frame->depth * row - (int) scene.scroll_y;
  item->box.height = row;
}

static void
select_at_position (gpointer owner, double x, double y)
{
  set_cursor (owner, find_frame (owner, x, y));
  g_signal_emit (owner, picked_signal, 0);
}

static const PvFrame *
find_neighbour (const PvFlame *flame, const PvFrame *frame, int right, int down)
{
  const PvFrame *widest = frame->n_children > 0 ? frame->children : nullptr;
  gssize neighbour_index = frame - flame->frames + right;

  if (down < 0)
    return frame->parent;
  if (down == 0)
    return neighbour_index >= 0 && neighbour_index < flame->n_frames &&
                   flame->frames[neighbour_index].depth == frame->depth
               ? &flame->frames[neighbour_index]
               : nullptr;

  for (guint i = 1; i < frame->n_children; i++)
    if (frame->children[i].width_ns > widest->width_ns)
      widest = &frame->children[i];

  return widest;
}

static void
step_cursor (gpointer owner, int right, int down)
{
  PvFlameView *self = owner;
  double row = gtk_adjustment_get_step_increment (self->scroll);
  const PvFrame *frame =
      self->cursor != nullptr ? find_neighbour (self->flame, self->cursor, right, down) : self->anchor;

  if (frame == nullptr)
    return;

  PvFlameScene scene = get_scene (self);
  if (frame->start_ns >= scene.to_ns || frame->start_ns + frame->width_ns <= scene.from_ns)
    show_range (self, frame->start_ns, scene.to_ns - scene.from_ns);

  gtk_adjustment_clamp_page (self->scroll, frame->depth * row, (frame->depth + 1) * row);
  set_cursor (self, frame);
  g_signal_emit (self, picked_signal, 0);
}

static void
open_cursor (gpointer owner)
{
  PvFlameView *self = owner;

  if (self->cursor != nullptr)
    set_view (self, self->cursor, 0, 1);
  else
    pv_flame_view_show_all (self);
}

static void
pan_view (gpointer owner, double right, double down)
{
  PvFlameView *self = owner;

  gtk_adjustment_set_value (self->scroll, gtk_adjustment_get_value (self->scroll) + down);
  if (right == 0 || !is_zoomed (self))
    return;

  PvFlameScene scene = get_scene (self);
  show_range (self, scene.from_ns + right / scene.width * (scene.to_ns - scene.from_ns),
              scene.to_ns - scene.from_ns);
}

static void
zoom_view (gpointer owner, double factor, double x, double y)
{
  PvFlameView *self = owner;

  if (self->flame == nullptr)
    return;

  PvFlameScene scene = get_scene (self);
  double width_ns = MAX ((scene.to_ns - scene.from_ns) / factor, MIN_WIDTH_NS);
  show_range (self, scene.from_ns + x / scene.width * (scene.to_ns - scene.from_ns - width_ns), width_ns);
}

static void
reset_view (gpointer owner)
{
  pv_flame_view_show_all (owner);
}

static void
pv_flame_view_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  g_value_set_boolean (value, is_zoomed (PV_FLAME_VIEW (object)));
}

static void
pv_flame_view_finalize (GObject *object)
{
  pv_deferred_free (PV_FLAME_VIEW (object)->flame, (GDestroyNotify) pv_flame_unref);

  G_OBJECT_CLASS (pv_flame_view_parent_class)->finalize (object);
}

static void
pv_flame_view_class_init (PvFlameViewClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->get_property = pv_flame_view_get_property;
  object_class->finalize = pv_flame_view_finalize;

  zoomed_property =
      g_param_spec_boolean ("zoomed", nullptr, nullptr, false, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  g_object_class_install_property (object_class, 1, zoomed_property);
  picked_signal = pv_signal_new (klass, "picked");

  g_type_ensure (PV_TYPE_CANVAS);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-flame-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvFlameView, canvas);
  gtk_widget_class_bind_template_child (widget_class, PvFlameView, scrollbar);
  gtk_widget_class_bind_template_child (widget_class, PvFlameView, scroll);
  gtk_widget_class_bind_template_callback (widget_class, pv_canvas_refresh);
}

static void
pv_flame_view_init (PvFlameView *self)
{
  static const PvCanvasFuncs funcs = { paint_flame,        update_scroll_range, describe_position,
                                       select_at_position, step_cursor,         open_cursor,
                                       pan_view,           zoom_view,           reset_view,
                                       describe_selected };

  gtk_widget_init_template (GTK_WIDGET (self));
  pv_canvas_set_funcs (self->canvas, &funcs, self, _ ("Flame graph"));
}

void
pv_flame_view_set_flame (PvFlameView *self, PvFlame *flame)
{
  PvFlame *old = self->flame;
  const PvFrame *anchor =
      flame != nullptr && old != nullptr ? pv_flame_find_same (flame, self->anchor) : nullptr;
  const PvFrame *cursor =
      flame != nullptr && self->cursor != nullptr ? pv_flame_find_same (flame, self->cursor) : nullptr;

  self->flame = flame != nullptr ? pv_flame_ref (flame) : nullptr;
  self->cursor = cursor;
  if (anchor != nullptr)
    set_view (self, anchor, self->from, self->to);
  else
    pv_flame_view_show_all (self);

  set_cursor (self, cursor);
  update_scroll_range (self);
  pv_deferred_free (old, (GDestroyNotify) pv_flame_unref);
}

void
pv_flame_view_set_style (PvFlameView *self, const PvFlameStyle *style)
{
  self->style = *style;
  pv_canvas_refresh (self->canvas);
}

void
pv_flame_view_set_selected (PvFlameView *self, const CaptureEvent *event)
{
  self->selected = event;
  set_cursor (self, self->cursor != nullptr && self->cursor->event == event ? self->cursor : nullptr);
}

const PvFrame *
pv_flame_view_get_cursor (PvFlameView *self)
{
  return self->cursor;
}

void
pv_flame_view_show_all (PvFlameView *self)
{
  set_view (self, self->flame != nullptr ? self->flame->frames : nullptr, 0, 1);
}
