#include "config.h"

#include "pv-focus-restorer.h"

typedef struct
{
  GtkWidget *scope;
  GtkWidget *focused;  /* weak reference */
  GtkWidget *fallback; /* weak reference to the nearest usable ancestor of the last focused widget */
  guint move_id;
} FocusRestorer;

static bool
is_usable (GtkWidget *widget)
{
  return gtk_widget_get_mapped (widget) && gtk_widget_is_sensitive (widget);
}

static gboolean
move_focus (GtkWidget *scope, GdkFrameClock *clock, gpointer data)
{
  FocusRestorer *self = data;
  GtkWidget *container = self->fallback != nullptr ? self->fallback : scope;

  self->move_id = 0;
  if (gtk_root_get_focus (gtk_widget_get_root (scope)) != nullptr)
    return G_SOURCE_REMOVE;

  while (container != nullptr &&
         !(is_usable (container) && gtk_widget_child_focus (container, GTK_DIR_TAB_FORWARD)))
    container = gtk_widget_get_parent (container);

  return G_SOURCE_REMOVE;
}

/* Deferred, because the command may still show other controls or set the focus itself. A tick callback,
 * because an idle can run after the next frame, at the end of which GTK moves the focus. */
static void
queue_move_focus (FocusRestorer *self)
{
  GtkWidget *fallback = self->focused;

  while (fallback != nullptr && !is_usable (fallback))
    fallback = gtk_widget_get_parent (fallback);

  g_set_weak_pointer (&self->fallback, fallback);
  if (self->move_id == 0)
    self->move_id = gtk_widget_add_tick_callback (self->scope, move_focus, self, nullptr);
}

static void
on_focused_unmapped (FocusRestorer *self)
{
  if (is_usable (self->scope))
    gtk_root_set_focus (gtk_widget_get_root (self->scope), nullptr);
}

static void
watch_focused (FocusRestorer *self, GtkWidget *focused)
{
  if (self->focused != nullptr)
    g_signal_handlers_disconnect_by_data (self->focused, self);

  g_set_weak_pointer (&self->focused, focused);
  if (focused != nullptr)
    g_signal_connect_swapped (focused, "unmap", G_CALLBACK (on_focused_unmapped), self);
}

/* Menus and lists manage their own focus, and a list also unmaps rows that are only scrolled out of view. */
static bool
is_managed (FocusRestorer *self, GtkWidget *focus)
{
  return focus != nullptr && gtk_widget_is_ancestor (focus, self->scope) &&
         gtk_widget_get_ancestor (focus, GTK_TYPE_POPOVER) == nullptr &&
         gtk_widget_get_ancestor (focus, GTK_TYPE_LIST_VIEW) == nullptr;
}

static void
on_focus_moved (FocusRestorer *self)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (self->scope));

  if (focus == nullptr && self->focused != nullptr && !is_usable (self->focused))
    queue_move_focus (self);

  watch_focused (self, is_managed (self, focus) ? focus : nullptr);
}

static void
on_scope_mapped (FocusRestorer *self)
{
  GtkRoot *root = gtk_widget_get_root (self->scope);

  g_signal_connect_swapped (root, "notify::focus-widget", G_CALLBACK (on_focus_moved), self);
  on_focus_moved (self);
}

static void
on_scope_unmapped (FocusRestorer *self)
{
  g_signal_handlers_disconnect_by_data (gtk_widget_get_root (self->scope), self);
  watch_focused (self, nullptr);
  g_clear_weak_pointer (&self->fallback);
  if (self->move_id != 0)
    gtk_widget_remove_tick_callback (self->scope, self->move_id);
  self->move_id = 0;
}

void
pv_focus_restorer_attach (GtkWidget *scope)
{
  FocusRestorer *self = g_new0 (FocusRestorer, 1);

  self->scope = scope;
  g_object_set_data_full (G_OBJECT (scope), "pv-focus-restorer", self, g_free);
  g_signal_connect_swapped (scope, "map", G_CALLBACK (on_scope_mapped), self);
  g_signal_connect_swapped (scope, "unmap", G_CALLBACK (on_scope_unmapped), self);
}
