#include "config.h"

#include "pv-canvas.h"
#include "pv-style.h"

#include <math.h>

#include "ui/accessibility/pv-accessible-label.h"

#define ZOOM_STEP 1.3
#define WHEEL_STEP_PX 48
#define DRAG_THRESHOLD_PX 4
#define TOOLTIP_GAP_PX 16

struct _PvCanvas
{
  AdwBin parent_instance;

  GtkWidget *area;
  GtkLabel *tooltip;
  PvCursor *cursor;

  const PvCanvasFuncs *funcs;
  gpointer owner;
  PvPainter *painter;
  guint font_serial;

  bool has_pointer;
  graphene_point_t pointer;

  /* The current gesture, and how much of it has been reported to the owner. */
  bool is_dragging;
  graphene_point_t drag_offset;
  double pinch_scale;
};

G_DEFINE_FINAL_TYPE (PvCanvas, pv_canvas, ADW_TYPE_BIN)

static void
update_tooltip (PvCanvas *self)
{
  g_autofree char *details = nullptr;
  g_autofree char *title = nullptr;

  if (self->has_pointer)
    title = self->funcs->describe (self->owner, self->pointer.x, self->pointer.y, &details);

  gtk_widget_set_visible (GTK_WIDGET (self->tooltip), title != nullptr);
  if (title == nullptr)
    return;

  g_autofree char *markup =
      g_markup_printf_escaped ("<b>%s</b>\n<small>%s</small>", title, details != nullptr ? details : "");
  gtk_label_set_markup (self->tooltip, markup);
  gtk_widget_queue_allocate (gtk_widget_get_parent (self->area));
}

static gboolean
position_tooltip (PvCanvas *self, GtkWidget *tooltip, GdkRectangle *allocation)
{
  int area_width = gtk_widget_get_width (self->area);
  int area_height = gtk_widget_get_height (self->area);
  GtkRequisition size;

  if (tooltip != GTK_WIDGET (self->tooltip))
    return false;

  gtk_widget_get_preferred_size (tooltip, nullptr, &size);
  *allocation = (GdkRectangle){ (int) self->pointer.x + TOOLTIP_GAP_PX,
                                (int) self->pointer.y + TOOLTIP_GAP_PX, size.width, size.height };

  if (allocation->x + size.width > area_width)
    allocation->x = MAX (allocation->x - 2 * TOOLTIP_GAP_PX - size.width, 0);
  allocation->y = MAX (MIN (allocation->y, area_height - size.height), 0);

  return true;
}

static void
on_pointer_moved (PvCanvas *self, double x, double y)
{
  graphene_point_t position = GRAPHENE_POINT_INIT ((float) x, (float) y);

  /* GTK repeats the last motion event after a layout, and showing the tooltip causes a layout. */
  if (self->has_pointer && graphene_point_equal (&position, &self->pointer))
    return;

  self->has_pointer = true;
  self->pointer = position;
  update_tooltip (self);
}

static void
on_pointer_left (PvCanvas *self)
{
  self->has_pointer = false;
  update_tooltip (self);
}

static void
zoom_by (PvCanvas *self, double factor)
{
  if (self->has_pointer)
    self->funcs->zoom (self->owner, factor, self->pointer.x, self->pointer.y);
  else
    self->funcs->zoom (self->owner, factor, gtk_widget_get_width (self->area) / 2.0,
                       gtk_widget_get_height (self->area) / 2.0);
}

static gboolean
on_scrolled (GtkEventControllerScroll *controller, double dx, double dy, PvCanvas *self)
{
  GdkModifierType modifiers =
      gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller));
  double px = gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL ? WHEEL_STEP_PX : 1;

  if (modifiers & GDK_CONTROL_MASK)
    zoom_by (self, pow (ZOOM_STEP, -dy * px / WHEEL_STEP_PX));
  else if (modifiers & GDK_SHIFT_MASK)
    self->funcs->pan (self->owner, (dx + dy) * px, 0);
  else
    self->funcs->pan (self->owner, dx * px, dy * px);

  return GDK_EVENT_STOP;
}

static void
on_clicked (PvCanvas *self, int n_presses, double x, double y)
{
  if (self->is_dragging)
    return;

  if (n_presses % 2 == 1)
    self->funcs->pick (self->owner, x, y);
  else
    self->funcs->open (self->owner);

  pv_cursor_queue_update (self->cursor);
}

static void
on_drag_began (PvCanvas *self)
{
  self->is_dragging = false;
  self->drag_offset = GRAPHENE_POINT_INIT (0, 0);
  self->pinch_scale = 1;
  gtk_widget_grab_focus (GTK_WIDGET (self->cursor));
}

static void
on_dragged (PvCanvas *self, double x, double y)
{
  self->is_dragging |= hypot (x, y) > DRAG_THRESHOLD_PX;
  if (!self->is_dragging)
    return;

  self->funcs->pan (self->owner, self->drag_offset.x - x, self->drag_offset.y - y);
  self->drag_offset = GRAPHENE_POINT_INIT ((float) x, (float) y);
}

static void
on_pinched (PvCanvas *self, double scale)
{
  zoom_by (self, scale / self->pinch_scale);
  self->pinch_scale = scale;
}

static void
on_resized (PvCanvas *self)
{
  self->funcs->resize (self->owner);
}

static void
on_style_changed (PvCanvas *self)
{
  g_clear_pointer (&self->painter, pv_painter_free);
  gtk_widget_queue_resize (self->area);
  gtk_widget_queue_draw (self->area);
}

static void
draw_area (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvCanvas *self = data;

  self->funcs->paint (self->owner, cr, width, height);
}

static void
dispatch_action (GtkWidget *widget, const char *name, GVariant *argument)
{
  PvCanvas *self = PV_CANVAS (widget);
  int right;
  int down;

  if (g_str_equal (name, "canvas.zoom"))
    {
      zoom_by (self, pow (ZOOM_STEP, g_variant_get_int32 (argument)));
    }
  else if (g_str_equal (name, "canvas.step"))
    {
      g_variant_get (argument, "(ii)", &right, &down);
      self->funcs->step (self->owner, right, down);
      pv_cursor_queue_update_with_tooltip (self->cursor);
    }
  else if (g_str_equal (name, "canvas.step-rank"))
    {
      if (self->funcs->step_rank != nullptr)
        self->funcs->step_rank (self->owner, g_variant_get_int32 (argument));
      pv_cursor_queue_update_with_tooltip (self->cursor);
    }
  else if (g_str_equal (name, "canvas.pan"))
    {
      g_variant_get (argument, "(ii)", &right, &down);
      self->funcs->pan (self->owner, right * WHEEL_STEP_PX, down * WHEEL_STEP_PX);
    }
  else
    {
      (g_str_equal (name, "canvas.open") ? self->funcs->open : self->funcs->reset) (self->owner);
    }
}

static void
pv_canvas_finalize (GObject *object)
{
  g_clear_pointer (&PV_CANVAS (object)->painter, pv_painter_free);

  G_OBJECT_CLASS (pv_canvas_parent_class)->finalize (object);
}

static void
add_shortcuts (GtkWidgetClass *klass)
{
  static const struct
  {
    const char *trigger;
    const char *action;
    const char *argument;
  } keys[] = {
    { "plus|equal|KP_Add", "canvas.zoom", "1" }, { "minus|KP_Subtract", "canvas.zoom", "-1" },
    { "Left", "canvas.step", "(-1, 0)" },        { "Right", "canvas.step", "(1, 0)" },
    { "Up", "canvas.step", "(0, -1)" },          { "Down", "canvas.step", "(0, 1)" },
    { "Return|KP_Enter|f", "canvas.open" },      { "0|KP_0|BackSpace", "canvas.reset" },
    { "<Shift>Left", "canvas.pan", "(-1, 0)" },  { "<Shift>Right", "canvas.pan", "(1, 0)" },
    { "<Shift>Up", "canvas.pan", "(0, -1)" },    { "<Shift>Down", "canvas.pan", "(0, 1)" },
    { "Page_Up", "canvas.step-rank", "-1" },     { "Page_Down", "canvas.step-rank", "1" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      g_autoptr (GtkShortcut) shortcut = gtk_shortcut_new (
          gtk_shortcut_trigger_parse_string (keys[i].trigger), gtk_named_action_new (keys[i].action));
      g_autoptr (GVariant) argument =
          keys[i].argument != nullptr ? g_variant_parse (nullptr, keys[i].argument, nullptr, nullptr, nullptr)
                                      : nullptr;

      gtk_shortcut_set_arguments (shortcut, argument);
      gtk_widget_class_add_shortcut (klass, shortcut);
    }
}

static void
pv_canvas_class_init (PvCanvasClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_canvas_finalize;

  gtk_widget_class_install_action (widget_class, "canvas.zoom", "i", dispatch_action);
  gtk_widget_class_install_action (widget_class, "canvas.step", "(ii)", dispatch_action);
  gtk_widget_class_install_action (widget_class, "canvas.step-rank", "i", dispatch_action);
  gtk_widget_class_install_action (widget_class, "canvas.pan", "(ii)", dispatch_action);
  gtk_widget_class_install_action (widget_class, "canvas.open", nullptr, dispatch_action);
  gtk_widget_class_install_action (widget_class, "canvas.reset", nullptr, dispatch_action);
  add_shortcuts (widget_class);

  g_type_ensure (PV_TYPE_CURSOR);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-canvas.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCanvas, area);
  gtk_widget_class_bind_template_child (widget_class, PvCanvas, tooltip);
  gtk_widget_class_bind_template_child (widget_class, PvCanvas, cursor);
  gtk_widget_class_bind_template_callback (widget_class, position_tooltip);
  gtk_widget_class_bind_template_callback (widget_class, on_resized);
  gtk_widget_class_bind_template_callback (widget_class, on_pointer_moved);
  gtk_widget_class_bind_template_callback (widget_class, on_pointer_left);
  gtk_widget_class_bind_template_callback (widget_class, on_scrolled);
  gtk_widget_class_bind_template_callback (widget_class, on_clicked);
  gtk_widget_class_bind_template_callback (widget_class, on_drag_began);
  gtk_widget_class_bind_template_callback (widget_class, on_dragged);
  gtk_widget_class_bind_template_callback (widget_class, on_pinched);
}

static void
pv_canvas_init (PvCanvas *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_style_watch (self, G_CALLBACK (on_style_changed));
}

void
pv_canvas_set_funcs (PvCanvas *self, const PvCanvasFuncs *funcs, gpointer owner, const char *name)
{
  self->funcs = funcs;
  self->owner = owner;
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->area), draw_area, self, nullptr);
  pv_accessible_set_name (self->area, name);
  pv_accessible_set_name (self->cursor, name);
  pv_cursor_set_func (self->cursor, funcs->describe_selected, owner);
}

PvPainter *
pv_canvas_get_painter (PvCanvas *self)
{
  guint serial = pango_context_get_serial (gtk_widget_get_pango_context (self->area));

  if (self->painter == nullptr || serial != self->font_serial)
    {
      PangoContext *context = gtk_widget_create_pango_context (self->area);

      g_clear_pointer (&self->painter, pv_painter_free);
      self->painter = pv_painter_new (context, pv_style_get_theme ());
      self->font_serial = serial;
      g_object_unref (context);
    }

  return self->painter;
}

void
pv_canvas_refresh (PvCanvas *self)
{
  gtk_widget_queue_draw (self->area);
  update_tooltip (self);
}

void
pv_canvas_set_description (PvCanvas *self, const char *description)
{
  pv_accessible_set_description (self->area, description);
}
