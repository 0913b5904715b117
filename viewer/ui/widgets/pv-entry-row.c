#include "config.h"

#include "pv-entry-row.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "session/core/pv-object.h"

struct _PvEntryRow
{
  GtkListBoxRow parent_instance;

  GtkGrid *grid;
  GtkLabel *title;
  GtkWidget *entry;
};

enum
{
  PROP_TITLE = 1,
  PROP_SUFFIX,
  N_PROPS,
};

static GtkEditable *
get_delegate (GtkEditable *editable)
{
  return GTK_EDITABLE (((PvEntryRow *) editable)->entry);
}

static void
editable_init (GtkEditableInterface *iface)
{
  iface->get_delegate = get_delegate;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (PvEntryRow,
                               pv_entry_row,
                               GTK_TYPE_LIST_BOX_ROW,
                               G_IMPLEMENT_INTERFACE (GTK_TYPE_EDITABLE, editable_init))

static guint activated_signal;

static void
on_activated (PvEntryRow *self)
{
  g_signal_emit (self, activated_signal, 0);
}

static gboolean
pv_entry_row_grab_focus (GtkWidget *widget)
{
  return gtk_widget_grab_focus (PV_ENTRY_ROW (widget)->entry);
}

/* The row itself is not a tab stop. */
static gboolean
pv_entry_row_focus (GtkWidget *widget, GtkDirectionType direction)
{
  return gtk_widget_child_focus (GTK_WIDGET (PV_ENTRY_ROW (widget)->grid), direction);
}

static void
pv_entry_row_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  gtk_editable_delegate_get_property (object, id, value, pspec);
}

static void
pv_entry_row_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  PvEntryRow *self = PV_ENTRY_ROW (object);

  if (id == PROP_TITLE)
    {
      gtk_label_set_text (self->title, g_value_get_string (value));
      pv_accessible_set_name (self->entry, g_value_get_string (value));
    }
  else if (id == PROP_SUFFIX)
    {
      gtk_grid_attach (self->grid, g_value_get_object (value), 1, 1, 1, 1);
    }
  else
    {
      gtk_editable_delegate_set_property (object, id, value, pspec);
    }
}

static void
pv_entry_row_dispose (GObject *object)
{
  if (PV_ENTRY_ROW (object)->entry != nullptr)
    gtk_editable_finish_delegate (GTK_EDITABLE (object));
  PV_ENTRY_ROW (object)->entry = nullptr;

  G_OBJECT_CLASS (pv_entry_row_parent_class)->dispose (object);
}

static void
pv_entry_row_class_init (PvEntryRowClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_WRITABLE | G_PARAM_STATIC_STRINGS;

  object_class->get_property = pv_entry_row_get_property;
  object_class->set_property = pv_entry_row_set_property;
  object_class->dispose = pv_entry_row_dispose;
  GTK_WIDGET_CLASS (klass)->grab_focus = pv_entry_row_grab_focus;
  GTK_WIDGET_CLASS (klass)->focus = pv_entry_row_focus;

  g_object_class_install_property (object_class, PROP_TITLE,
                                   g_param_spec_string ("title", nullptr, nullptr, nullptr, flags));
  g_object_class_install_property (object_class, PROP_SUFFIX,
                                   g_param_spec_object ("suffix", nullptr, nullptr, GTK_TYPE_WIDGET, flags));
  gtk_editable_install_properties (object_class, N_PROPS);

  activated_signal = pv_signal_new (klass, "entry-activated");
}

static void
pv_entry_row_init (PvEntryRow *self)
{
  self->grid = g_object_new (GTK_TYPE_GRID, "column-spacing", 6, nullptr);
  self->title = g_object_new (GTK_TYPE_LABEL, "xalign", 0.0, "ellipsize", PANGO_ELLIPSIZE_END, nullptr);
  self->entry = g_object_new (GTK_TYPE_ENTRY, "hexpand", true, nullptr);
  gtk_grid_attach (self->grid, GTK_WIDGET (self->title), 0, 0, 1, 1);
  gtk_grid_attach (self->grid, self->entry, 0, 1, 1, 1);
  gtk_widget_add_css_class (GTK_WIDGET (self->grid), "entry-row");

  g_object_set (self, "child", self->grid, "activatable", false, "focusable", false, "hexpand", false,
                nullptr);
  gtk_editable_init_delegate (GTK_EDITABLE (self));
  g_signal_connect_swapped (self->entry, "activate", G_CALLBACK (on_activated), self);
}
