#include "config.h"

#include "pv-launch-form.h"

#include "session/source/pv-request.h"
#include "session/core/pv-settings.h"

#include "ui/widgets/pv-entry-row.h"
#include "ui/widgets/pv-file-dialog.h"
#include "session/core/pv-object.h"

struct _PvLaunchForm
{
  AdwBin parent_instance;

  GtkEditable *command;
  GtkEditable *directory;
  GtkEditable *environment;
  GtkLabel *error_label;
};

G_DEFINE_FINAL_TYPE (PvLaunchForm, pv_launch_form, ADW_TYPE_BIN)

static void
launch_action (GtkWidget *widget, const char *action, GVariant *unused)
{
  PvLaunchForm *self = PV_LAUNCH_FORM (widget);
  g_autoptr (GVariant) texts = g_variant_ref_sink (
      g_variant_new ("(sss)", gtk_editable_get_text (self->command), gtk_editable_get_text (self->directory),
                     gtk_editable_get_text (self->environment)));
  g_autoptr (GError) error = nullptr;
  g_autoptr (PvRequest) request =
      pv_request_parse_launch (gtk_editable_get_text (self->command), gtk_editable_get_text (self->directory),
                               gtk_editable_get_text (self->environment), &error);

  gtk_label_set_label (self->error_label, error != nullptr ? error->message : "");
  if (request == nullptr)
    return;

  g_settings_set_value (pv_settings_get (), "launch", texts);
  gtk_widget_activate_action_variant (widget, "win.launch", texts);
}

static void
on_entry_activated (PvLaunchForm *self)
{
  gtk_widget_activate_action (GTK_WIDGET (self), "form.launch", nullptr);
}

static void
on_program_chosen (gpointer widget, const char *path)
{
  g_autofree char *name = path != nullptr ? g_filename_display_name (path) : nullptr;
  g_autofree char *quoted =
      name != nullptr && strpbrk (name, " \t\n'\"\\#") != nullptr ? g_shell_quote (name) : nullptr;

  if (name != nullptr)
    gtk_editable_set_text (PV_LAUNCH_FORM (widget)->command, quoted != nullptr ? quoted : name);
}

static void
on_directory_chosen (gpointer widget, const char *path)
{
  g_autofree char *name = path != nullptr ? g_filename_display_name (path) : nullptr;

  if (name != nullptr)
    gtk_editable_set_text (PV_LAUNCH_FORM (widget)->directory, name);
}

static void
choose_program (GtkWidget *widget, const char *action, GVariant *unused)
{
  pv_file_dialog_show (widget, PV_FILE_PROGRAM, nullptr, on_program_chosen);
}

static void
choose_directory (GtkWidget *widget, const char *action, GVariant *unused)
{
  pv_file_dialog_show (widget, PV_FILE_DIRECTORY, nullptr, on_directory_chosen);
}

static void
load_settings (PvLaunchForm *self)
{
  g_autofree char *command = nullptr;
  g_autofree char *directory = nullptr;
  g_autofree char *environment = nullptr;

  g_settings_get (pv_settings_get (), "launch", "(sss)", &command, &directory, &environment);
  gtk_editable_set_text (self->command, command);
  gtk_editable_set_text (self->directory, directory);
  gtk_editable_set_text (self->environment, environment);
}

static void
pv_launch_form_class_init (PvLaunchFormClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_install_action (widget_class, "form.launch", nullptr, launch_action);
  gtk_widget_class_install_action (widget_class, "form.choose-program", nullptr, choose_program);
  gtk_widget_class_install_action (widget_class, "form.choose-directory", nullptr, choose_directory);

  g_type_ensure (PV_TYPE_ENTRY_ROW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-launch-form.ui");
  gtk_widget_class_bind_template_child (widget_class, PvLaunchForm, command);
  gtk_widget_class_bind_template_child (widget_class, PvLaunchForm, directory);
  gtk_widget_class_bind_template_child (widget_class, PvLaunchForm, environment);
  gtk_widget_class_bind_template_child (widget_class, PvLaunchForm, error_label);
  gtk_widget_class_bind_template_callback (widget_class, on_entry_activated);
}

static void
pv_launch_form_init (PvLaunchForm *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  pv_signal_connect (pv_settings_get (), "changed::launch", G_CALLBACK (load_settings), self);
  load_settings (self);
}
