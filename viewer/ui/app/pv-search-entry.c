#include "config.h"

#include "pv-search-entry.h"

struct _PvSearchEntry
{
  AdwBin parent_instance;

  GtkEditable *text;
  GtkLabel *count;

  PvSession *session;
  PvSearch *search;
  GtkWidget *last_focus; /* weak */
};

G_DEFINE_FINAL_TYPE (PvSearchEntry, pv_search_entry, ADW_TYPE_BIN)

static void
show_count (PvSearchEntry *self)
{
  g_autofree char *count = pv_search_describe (self->search);
  bool is_searching = *count != '\0';
  const char *classes[] = { is_searching ? "counted" : nullptr,
                            pv_search_has_failed (self->search) ? "error" : nullptr, nullptr };

  gtk_label_set_label (self->count, count);
  gtk_widget_set_visible (GTK_WIDGET (self->count), is_searching);
  gtk_widget_set_css_classes (GTK_WIDGET (self->text), classes);
}

static void
on_text_changed (PvSearchEntry *self)
{
  if (self->session != nullptr)
    pv_session_set_search (self->session, gtk_editable_get_text (self->text));
}

static gboolean
stop_search (GtkWidget *widget, GVariant *unused, gpointer user_data)
{
  PvSearchEntry *self = PV_SEARCH_ENTRY (widget);

  gtk_editable_set_text (self->text, "");
  if (self->last_focus == nullptr || !gtk_widget_grab_focus (self->last_focus))
    gtk_root_set_focus (gtk_widget_get_root (widget), nullptr);

  return true;
}

/* Runs in the capture phase, because the entry would consume Enter. */
static gboolean
on_key_pressed (PvSearchEntry *self, guint keyval, guint keycode, GdkModifierType modifiers)
{
  if (keyval != GDK_KEY_Return && keyval != GDK_KEY_KP_Enter && keyval != GDK_KEY_ISO_Enter)
    return GDK_EVENT_PROPAGATE;

  return gtk_widget_activate_action (
      GTK_WIDGET (self), modifiers & GDK_SHIFT_MASK ? "win.find-previous" : "win.find-next", nullptr);
}

static void
pv_search_entry_dispose (GObject *object)
{
  PvSearchEntry *self = PV_SEARCH_ENTRY (object);

  g_clear_weak_pointer (&self->last_focus);
  pv_search_entry_set_session (self, nullptr);

  G_OBJECT_CLASS (pv_search_entry_parent_class)->dispose (object);
}

static void
pv_search_entry_class_init (PvSearchEntryClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_search_entry_dispose;

  gtk_widget_class_add_binding (widget_class, GDK_KEY_Escape, 0, stop_search, nullptr);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-search-entry.ui");
  gtk_widget_class_bind_template_child (widget_class, PvSearchEntry, text);
  gtk_widget_class_bind_template_child (widget_class, PvSearchEntry, count);
  gtk_widget_class_bind_template_callback (widget_class, on_text_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_key_pressed);
}

static void
pv_search_entry_init (PvSearchEntry *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

void
pv_search_entry_set_session (PvSearchEntry *self, PvSession *session)
{
  g_clear_object (&self->search);
  g_set_object (&self->session, session);
  if (session == nullptr)
    return;

  self->search = pv_search_new (session);
  pv_signal_connect (self->search, "changed", G_CALLBACK (show_count), self);
  on_text_changed (self);
  show_count (self);
}

void
pv_search_entry_start (PvSearchEntry *self)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (self)));

  if (focus == nullptr || !gtk_widget_is_ancestor (focus, GTK_WIDGET (self)))
    g_set_weak_pointer (&self->last_focus, focus);

  gtk_widget_grab_focus (GTK_WIDGET (self->text));
  gtk_editable_select_region (self->text, 0, -1);
}

void
pv_search_entry_step (PvSearchEntry *self, CaptureSeekDirection direction)
{
  if (self->search != nullptr)
    pv_search_step (self->search, direction);
}
