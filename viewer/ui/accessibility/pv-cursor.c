#include "config.h"

#include "pv-cursor.h"

#include <glib/gi18n.h>

#include "pv-keyboard-tooltip.h"
#include "pv-accessible-proxy.h"
#include "session/core/pv-object.h"

#define TOOLTIP_MARGIN 6

struct _PvCursor
{
  GtkWidget parent_instance;

  PvCursorFunc describe;
  gpointer owner;

  PvAccessibleProxy *current;
  PvAccessibleProxy *spare;
  GtkWidget *tooltip;
  GdkRectangle box;
  graphene_point_t pointer;

  guint update_id;
  char *announcement; /* this field and the next two apply to the queued update */
  bool shows_tooltip;
  bool forces_announcement;
};

G_DEFINE_FINAL_TYPE (PvCursor, pv_cursor, GTK_TYPE_WIDGET)

static bool
has_focus (PvCursor *self)
{
  return gtk_widget_is_focus (GTK_WIDGET (self->current));
}

static void
hide_tooltip (PvCursor *self)
{
  gtk_widget_set_visible (self->tooltip, false);
}

static void
show_tooltip (PvCursor *self, const PvCursorItem *item)
{
  g_autofree char *markup =
      item->details != nullptr
          ? g_markup_printf_escaped ("<b>%s</b>\n<small>%s</small>", item->name, item->details)
          : g_markup_escape_text (item->name, -1);
  int height;

  gtk_label_set_markup (GTK_LABEL (self->tooltip), markup);
  gtk_widget_set_visible (self->tooltip, true);
  gtk_widget_measure (self->tooltip, GTK_ORIENTATION_VERTICAL, -1, nullptr, &height, nullptr, nullptr);
  if (height + TOOLTIP_MARGIN <= gtk_widget_get_height (GTK_WIDGET (self)))
    return;

  /* The tooltip would be clipped and cover the view, so use a popover, and only on request. */
  hide_tooltip (self);
  if (self->forces_announcement)
    pv_keyboard_tooltip_show (GTK_WIDGET (self), gtk_label_get_text (GTK_LABEL (self->tooltip)));
}

/* The spare proxy is named before it receives the focus, because a screen reader also announces a change of
 * the focused widget's name. */
static bool
swap_proxies (PvCursor *self, const PvCursorItem *item)
{
  PvAccessibleProxy *next = self->spare;

  self->spare = self->current;
  self->current = next;

  pv_accessible_proxy_set_text (next, item->name, item->details);
  gtk_widget_set_focusable (GTK_WIDGET (next), true);
  gtk_widget_grab_focus (GTK_WIDGET (next));
  gtk_widget_set_focusable (GTK_WIDGET (self->spare), false);
  pv_accessible_proxy_set_text (self->spare, nullptr, nullptr);

  return has_focus (self);
}

static bool
update_item (PvCursor *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  GdkRectangle bounds = { 0, 0, gtk_widget_get_width (widget), gtk_widget_get_height (widget) };
  PvCursorItem item = { .box = bounds };

  g_clear_handle_id (&self->update_id, g_source_remove);
  self->describe (self->owner, &item);
  bool shows_tooltip = self->shows_tooltip && item.name != nullptr && self->announcement == nullptr;

  if (self->announcement != nullptr || item.name == nullptr)
    {
      g_free (item.name);
      g_clear_pointer (&item.details, g_free);
      item.name = self->announcement != nullptr ? g_steal_pointer (&self->announcement)
                                                : g_strdup (_ ("Nothing is selected. Use the arrow keys."));
    }

  if (!gdk_rectangle_intersect (&item.box, &bounds, &self->box))
    self->box = bounds;
  if (self->forces_announcement || !has_focus (self) ||
      !pv_accessible_proxy_has_text (self->current, item.name, item.details))
    swap_proxies (self, &item);

  if (shows_tooltip)
    show_tooltip (self, &item);
  else
    hide_tooltip (self);

  self->shows_tooltip = self->forces_announcement = false;
  gtk_widget_queue_allocate (widget);
  g_free (item.name);
  g_free (item.details);

  return has_focus (self);
}

static gboolean
on_update_idle (gpointer cursor)
{
  PvCursor *self = cursor;

  self->update_id = 0;
  if (has_focus (self))
    update_item (self);

  g_clear_pointer (&self->announcement, g_free);
  self->shows_tooltip = self->forces_announcement = false;

  return G_SOURCE_REMOVE;
}

static void
show_tooltip_action (GtkWidget *widget, const char *action, GVariant *unused)
{
  PV_CURSOR (widget)->forces_announcement = true;
  pv_cursor_queue_update_with_tooltip (PV_CURSOR (widget));
}

static void
on_pointer_moved (PvCursor *self, double x, double y)
{
  graphene_point_t position = GRAPHENE_POINT_INIT ((float) x, (float) y);

  /* GTK repeats the last motion event after a layout, and showing the tooltip causes a layout. */
  if (!graphene_point_equal (&position, &self->pointer))
    hide_tooltip (self);

  self->pointer = position;
}

static gboolean
pv_cursor_grab_focus (GtkWidget *widget)
{
  PvCursor *self = PV_CURSOR (widget);

  return has_focus (self) || (self->describe != nullptr && update_item (self));
}

static gboolean
pv_cursor_focus (GtkWidget *widget, GtkDirectionType direction)
{
  return !has_focus (PV_CURSOR (widget)) && gtk_widget_grab_focus (widget);
}

/* Uses the corner farthest from the item, so that the tooltip does not cover the neighbouring items. */
static GdkRectangle
get_tooltip_allocation (PvCursor *self, int width, int height)
{
  GdkRectangle allocation = { TOOLTIP_MARGIN, TOOLTIP_MARGIN };
  int min_width;

  gtk_widget_measure (self->tooltip, GTK_ORIENTATION_HORIZONTAL, -1, &min_width, &allocation.width, nullptr,
                      nullptr);
  allocation.width = MAX (MIN (allocation.width, width - 2 * TOOLTIP_MARGIN), min_width);
  gtk_widget_measure (self->tooltip, GTK_ORIENTATION_VERTICAL, allocation.width, nullptr, &allocation.height,
                      nullptr, nullptr);

  if (2 * self->box.x + self->box.width <= width || allocation.height < height / 2)
    allocation.x = MAX (width - TOOLTIP_MARGIN - allocation.width, 0);
  if (2 * self->box.y + self->box.height < height)
    allocation.y = MAX (height - TOOLTIP_MARGIN - allocation.height, 0);

  return allocation;
}

static void
pv_cursor_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  PvCursor *self = PV_CURSOR (widget);

  pv_accessible_proxy_allocate (self->current, &self->box);
  pv_accessible_proxy_allocate (self->spare, &(GdkRectangle){ 0 });

  if (gtk_widget_get_visible (self->tooltip))
    {
      GdkRectangle allocation = get_tooltip_allocation (self, width, height);

      gtk_widget_size_allocate (self->tooltip, &allocation, -1);
    }
}

static void
pv_cursor_dispose (GObject *object)
{
  PvCursor *self = PV_CURSOR (object);

  self->describe = nullptr;
  g_clear_handle_id (&self->update_id, g_source_remove);
  g_clear_pointer (&self->announcement, g_free);
  for (GtkWidget *child; (child = gtk_widget_get_first_child (GTK_WIDGET (self))) != nullptr;)
    gtk_widget_unparent (child);

  G_OBJECT_CLASS (pv_cursor_parent_class)->dispose (object);
}

static void
pv_cursor_class_init (PvCursorClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_cursor_dispose;
  widget_class->grab_focus = pv_cursor_grab_focus;
  widget_class->focus = pv_cursor_focus;
  widget_class->size_allocate = pv_cursor_size_allocate;

  gtk_widget_class_set_css_name (widget_class, "cursor");
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_GROUP);
  gtk_widget_class_install_action (widget_class, "cursor.show-tooltip", nullptr, show_tooltip_action);
}

static void
pv_cursor_init (PvCursor *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  GtkEventController *focus = gtk_event_controller_focus_new ();

  self->current = pv_accessible_proxy_new (widget);
  self->spare = pv_accessible_proxy_new (widget);
  self->tooltip =
      g_object_new (GTK_TYPE_LABEL, "visible", false, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, "max-width-chars",
                    80, "css-classes", (const char *[]){ "span-tooltip", "numeric", nullptr }, nullptr);
  gtk_widget_set_parent (self->tooltip, widget);
  gtk_widget_set_can_target (widget, false);

  g_signal_connect_swapped (focus, "leave", G_CALLBACK (hide_tooltip), self);
  gtk_widget_add_controller (widget, focus);
}

void
pv_cursor_set_func (PvCursor *self, PvCursorFunc describe, gpointer owner)
{
  GtkEventController *motion = gtk_event_controller_motion_new ();

  self->describe = describe;
  self->owner = owner;

  pv_signal_connect (motion, "motion", G_CALLBACK (on_pointer_moved), self);
  gtk_widget_add_controller (gtk_widget_get_parent (GTK_WIDGET (self)), motion);
}

void
pv_cursor_queue_update (PvCursor *self)
{
  /* A higher priority than drawing, which would starve the update while a view follows a recording. */
  if (self->update_id == 0 && self->describe != nullptr && has_focus (self))
    self->update_id = g_idle_add_full (G_PRIORITY_HIGH_IDLE, on_update_idle, self, nullptr);
}

void
pv_cursor_queue_update_with_tooltip (PvCursor *self)
{
  pv_cursor_queue_update (self);
  g_clear_pointer (&self->announcement, g_free);
  self->shows_tooltip = self->update_id != 0;
}

void
pv_cursor_announce (PvCursor *self, const char *announcement)
{
  pv_cursor_queue_update (self);
  if (self->update_id == 0)
    return;

  g_free (self->announcement);
  self->announcement = g_strdup (announcement);
  self->forces_announcement = true;
}
