#include "config.h"

#include "pv-start-page.h"

#include "session/core/pv-settings.h"

#include "ui/widgets/pv-bar-layout.h"
#include "ui/widgets/pv-choice-row.h"
#include "pv-launch-form.h"
#include "pv-process-chooser.h"
#include "pv-unsaved-list.h"
#include "session/core/pv-object.h"

struct _PvStartPage
{
  AdwBin parent_instance;

  GtkWidget *recent_bar;
  GtkListBox *recent;
};

G_DEFINE_FINAL_TYPE (PvStartPage, pv_start_page, ADW_TYPE_BIN)

static char *
describe_directory (const char *path)
{
  g_autofree char *directory = g_path_get_dirname (path);
  const char *home = g_get_home_dir ();
  size_t length = strlen (home);

  if (g_str_has_prefix (directory, home) && (directory[length] == '/' || directory[length] == '\0'))
    return g_strconcat ("~", directory + length, nullptr);

  return g_steal_pointer (&directory);
}

static void
list_recent_files (PvStartPage *self)
{
  g_auto (GStrv) paths = pv_settings_get_recent_files ();
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (self->recent, 0)) != nullptr)
    gtk_list_box_remove (self->recent, GTK_WIDGET (row));

  for (guint i = 0; paths[i] != nullptr; i++)
    {
      g_autofree char *name = g_path_get_basename (paths[i]);
      g_autofree char *directory = describe_directory (paths[i]);

      gtk_list_box_append (self->recent, pv_choice_row_new (name, directory, "", "win.open",
                                                            g_variant_new_bytestring (paths[i])));
    }
}

static void
pv_start_page_class_init (PvStartPageClass *klass)
{
  g_type_ensure (PV_TYPE_LAUNCH_FORM);
  g_type_ensure (PV_TYPE_PROCESS_CHOOSER);
  g_type_ensure (PV_TYPE_UNSAVED_LIST);

  gtk_widget_class_set_template_from_resource (GTK_WIDGET_CLASS (klass), PV_RESOURCES "/pv-start-page.ui");
  gtk_widget_class_bind_template_child (GTK_WIDGET_CLASS (klass), PvStartPage, recent);
  gtk_widget_class_bind_template_child (GTK_WIDGET_CLASS (klass), PvStartPage, recent_bar);
}

static void
pv_start_page_init (PvStartPage *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_widget_set_layout_manager (self->recent_bar, pv_bar_layout_new ());

  pv_signal_connect (pv_settings_get (), "changed::recent-files", G_CALLBACK (list_recent_files), self);
  list_recent_files (self);
}
