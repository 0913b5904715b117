#include "config.h"

#include "pv-application.h"

#include <glib-unix.h>
#include <glib/gi18n.h>

#include "ui/accessibility/pv-accessible-names.h"
#include "ui/widgets/pv-preferences.h"
#include "pv-renderer.h"
#include "pv-shortcuts.h"
#include "ui/widgets/pv-style.h"
#include "pv-window.h"

struct _PvApplication
{
  AdwApplication parent_instance;

  GPtrArray *requests;
};

G_DEFINE_FINAL_TYPE (PvApplication, pv_application, ADW_TYPE_APPLICATION)

static void
new_window_action (GSimpleAction *action, GVariant *unused, gpointer application)
{
  gtk_window_present (GTK_WINDOW (pv_window_new (application, nullptr)));
}

static void
preferences_action (GSimpleAction *action, GVariant *unused, gpointer application)
{
  pv_preferences_show (gtk_application_get_active_window (application), "general");
}

static void
shortcuts_action (GSimpleAction *action, GVariant *unused, gpointer application)
{
  gtk_window_present (pv_shortcuts_new (gtk_application_get_active_window (application)));
}

/* For bug reports, and therefore not translated. */
static char *
describe_system (GtkWindow *window)
{
  g_autofree char *system = g_get_os_info (G_OS_INFO_KEY_PRETTY_NAME);

  return g_strdup_printf ("prof-viewer %s\n%s\nGTK %u.%u.%u, libadwaita %u.%u.%u\n%s, %s, scale %d\n",
                          PACKAGE_VERSION, system != nullptr ? system : "Linux", gtk_get_major_version (),
                          gtk_get_minor_version (), gtk_get_micro_version (), adw_get_major_version (),
                          adw_get_minor_version (), adw_get_micro_version (),
                          G_OBJECT_TYPE_NAME (gtk_widget_get_display (GTK_WIDGET (window))),
                          G_OBJECT_TYPE_NAME (gtk_native_get_renderer (GTK_NATIVE (window))),
                          gtk_widget_get_scale_factor (GTK_WIDGET (window)));
}

static void
about_action (GSimpleAction *action, GVariant *unused, gpointer application)
{
  GtkWindow *window = gtk_application_get_active_window (application);
  g_autofree char *system = describe_system (window);
  const char *summary = _ ("See where a program spends its time, and why, live or from a trace.");
  /* Translators: who made this translation, one on each line. */
  const char *translators = _ ("translator-credits");

  adw_show_about_window (window, "application-name", g_get_application_name (), "application-icon", APP_ID,
                         "version", PACKAGE_VERSION, "comments", summary, "translator-credits", translators,
                         "debug-info", system, "destroy-with-parent", true, nullptr);
}

static void
quit_action (GSimpleAction *action, GVariant *unused, gpointer application)
{
  pv_window_close_all (application);
}

/* Exits without a confirmation dialog. */
static gboolean
on_termination_signal (gpointer application)
{
  pv_window_destroy_all (application);

  return G_SOURCE_REMOVE;
}

static void
pv_application_startup (GApplication *application)
{
  static const GActionEntry actions[] = {
    { "new-window", new_window_action },
    { "preferences", preferences_action },
    { "shortcuts", shortcuts_action },
    { "about", about_action },
    { "quit", quit_action },
  };
  static const char *const shortcuts[][3] = {
    { "win.choose-file", "<Control>o" },
    { "win.choose-process", "<Control>t" },
    { "win.choose-command", "<Control>l" },
    { "win.stop", "<Control>e" },
    { "win.repeat", "<Control>r" },
    { "win.save", "<Control>s" },
    { "win.close-trace", "<Control>w" },
    { "app.new-window", "<Control>n" },
    { "app.quit", "<Control>q" },
    { "win.find", "<Control>f" },
    { "win.find-next", "<Control>g" },
    { "win.find-previous", "<Control><Shift>g" },
    { "app.preferences", "<Control>comma" },
    { "app.shortcuts", "<Control>question" },
  };

  G_APPLICATION_CLASS (pv_application_parent_class)->startup (application);

  pv_renderer_choose (gdk_display_get_default ());
  pv_style_bind_settings ();
  pv_accessible_names_install_fixes ();
  gtk_window_set_default_icon_name (APP_ID);

  g_action_map_add_action_entries (G_ACTION_MAP (application), actions, G_N_ELEMENTS (actions), application);
  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    gtk_application_set_accels_for_action (GTK_APPLICATION (application), shortcuts[i][0], &shortcuts[i][1]);

  g_unix_signal_add (SIGINT, on_termination_signal, application);
  g_unix_signal_add (SIGTERM, on_termination_signal, application);
}

static void
pv_application_activate (GApplication *application)
{
  g_autoptr (GPtrArray) requests = g_steal_pointer (&PV_APPLICATION (application)->requests);

  if (requests == nullptr || requests->len == 0)
    g_action_group_activate_action (G_ACTION_GROUP (application), "new-window", nullptr);

  for (guint i = 0; requests != nullptr && i < requests->len; i++)
    gtk_window_present (GTK_WINDOW (pv_window_new (GTK_APPLICATION (application), requests->pdata[i])));

  if (requests != nullptr && requests->len > 0)
    pv_window_notify_unsaved (PV_WINDOW (gtk_application_get_active_window (GTK_APPLICATION (application))));
}

static void
pv_application_class_init (PvApplicationClass *klass)
{
  G_APPLICATION_CLASS (klass)->startup = pv_application_startup;
  G_APPLICATION_CLASS (klass)->activate = pv_application_activate;
}

static void
pv_application_init (PvApplication *self)
{
}

PvApplication *
pv_application_new (GPtrArray *requests)
{
  PvApplication *self = g_object_new (PV_TYPE_APPLICATION, "application-id", APP_ID, "flags",
                                      G_APPLICATION_NON_UNIQUE, "resource-base-path", PV_RESOURCES, nullptr);

  self->requests = g_ptr_array_ref (requests);

  return self;
}
