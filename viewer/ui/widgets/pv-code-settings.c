#include "config.h"

#include "pv-code-settings.h"

#include <glib/gi18n.h>

#include "session/core/pv-settings.h"
#include "ui/accessibility/pv-accessible-label.h"

struct _PvCodeSettings
{
  GtkBox parent_instance;

  GtkBox *rows;
  GtkWidget *editor;
};

G_DEFINE_FINAL_TYPE (PvCodeSettings, pv_code_settings, GTK_TYPE_BOX)

/* A row's children are the prefix entry, the directory entry and the remove button. */
static void
save_rows (PvCodeSettings *self)
{
  GVariantBuilder builder = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ss)"));

  for (GtkWidget *row = gtk_widget_get_first_child (GTK_WIDGET (self->rows)); row != nullptr;
       row = gtk_widget_get_next_sibling (row))
    {
      GtkWidget *prefix = gtk_widget_get_first_child (row);
      const char *directory = gtk_editable_get_text (GTK_EDITABLE (gtk_widget_get_next_sibling (prefix)));

      if (*directory != '\0')
        g_variant_builder_add (&builder, "(ss)", gtk_editable_get_text (GTK_EDITABLE (prefix)), directory);
    }

  g_settings_set_value (pv_settings_get (), "source-folders", g_variant_builder_end (&builder));
}

static void
on_remove_clicked (PvCodeSettings *self, GtkWidget *button)
{
  gtk_box_remove (self->rows, gtk_widget_get_parent (button));
  save_rows (self);
}

static void
add_entry (PvCodeSettings *self, GtkWidget *row, const char *text, const char *label)
{
  GtkWidget *entry =
      g_object_new (GTK_TYPE_ENTRY, "text", text, "placeholder-text", label, "hexpand", true, nullptr);

  pv_accessible_set_name (entry, label);
  g_signal_connect_swapped (entry, "changed", G_CALLBACK (save_rows), self);
  gtk_box_append (GTK_BOX (row), entry);
}

static GtkWidget *
add_row (PvCodeSettings *self, const char *prefix, const char *directory)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6);
  GtkWidget *button = gtk_button_new_from_icon_name ("list-remove-symbolic");

  add_entry (self, row, prefix, _ ("Path prefix in the trace"));
  add_entry (self, row, directory, _ ("Folder on this computer"));
  gtk_widget_set_tooltip_text (button, _ ("Remove the Folder"));
  pv_accessible_set_name (button, _ ("Remove the Folder"));
  g_signal_connect_swapped (button, "clicked", G_CALLBACK (on_remove_clicked), self);
  gtk_box_append (GTK_BOX (row), button);
  gtk_box_append (self->rows, row);

  return row;
}

static void
add_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  gtk_widget_grab_focus (gtk_widget_get_first_child (add_row (PV_CODE_SETTINGS (widget), "", "")));
}

static void
pv_code_settings_class_init (PvCodeSettingsClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_install_action (widget_class, "directories.add", nullptr, add_action);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-code-settings.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCodeSettings, rows);
  gtk_widget_class_bind_template_child (widget_class, PvCodeSettings, editor);
}

static void
pv_code_settings_init (PvCodeSettings *self)
{
  g_autoptr (GVariant) directories = g_settings_get_value (pv_settings_get (), "source-folders");
  const char *prefix;
  const char *directory;
  GVariantIter iter;

  gtk_widget_init_template (GTK_WIDGET (self));
  g_settings_bind (pv_settings_get (), "editor", self->editor, "text", G_SETTINGS_BIND_DEFAULT);

  g_variant_iter_init (&iter, directories);
  while (g_variant_iter_next (&iter, "(&s&s)", &prefix, &directory))
    add_row (self, prefix, directory);
  if (g_variant_n_children (directories) == 0)
    add_row (self, "", "");
}
