#include "config.h"

#include "pv-dialog.h"

#include "pv-style.h"

struct _PvDialog
{
  AdwWindow parent_instance;

  AdwBin *body;
};

G_DEFINE_FINAL_TYPE (PvDialog, pv_dialog, ADW_TYPE_WINDOW)

static void
pv_dialog_class_init (PvDialogClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Escape, 0, "window.close", nullptr);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-dialog.ui");
  gtk_widget_class_bind_template_child (widget_class, PvDialog, body);
}

static void
pv_dialog_init (PvDialog *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

GtkWindow *
pv_dialog_new (GtkApplicationWindow *parent, const char *title, GtkWidget *content)
{
  PvDialog *self = g_object_new (PV_TYPE_DIALOG, "transient-for", parent, "title", title, nullptr);

  gtk_widget_insert_action_group (GTK_WIDGET (self), "win", G_ACTION_GROUP (parent));
  pv_style_scale_dialog (GTK_WINDOW (self));
  adw_bin_set_child (self->body, content);
  gtk_widget_child_focus (content, GTK_DIR_TAB_FORWARD);

  return GTK_WINDOW (self);
}
