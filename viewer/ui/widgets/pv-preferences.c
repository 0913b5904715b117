#include "config.h"

#include "pv-preferences.h"

#include "session/core/pv-settings.h"

#include "pv-code-settings.h"
#include "pv-style.h"

struct _PvPreferences
{
  AdwPreferencesWindow parent_instance;
};

G_DEFINE_FINAL_TYPE (PvPreferences, pv_preferences, ADW_TYPE_PREFERENCES_WINDOW)

static void
pv_preferences_class_init (PvPreferencesClass *klass)
{
  g_type_ensure (PV_TYPE_CODE_SETTINGS);

  gtk_widget_class_set_template_from_resource (GTK_WIDGET_CLASS (klass), PV_RESOURCES "/pv-preferences.ui");
}

static void
pv_preferences_init (PvPreferences *self)
{
  static const char *const keys[] = { "color-scheme", "inspector", "wheel-zooms" };
  g_autoptr (GSimpleActionGroup) group = g_simple_action_group_new ();

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      g_autoptr (GAction) action = g_settings_create_action (pv_settings_get (), keys[i]);

      g_action_map_add_action (G_ACTION_MAP (group), action);
    }

  gtk_widget_insert_action_group (GTK_WIDGET (self), "settings", G_ACTION_GROUP (group));
  gtk_widget_init_template (GTK_WIDGET (self));
}

void
pv_preferences_show (GtkWindow *parent, const char *page)
{
  AdwPreferencesWindow *window = g_object_new (PV_TYPE_PREFERENCES, "transient-for", parent, nullptr);

  adw_preferences_window_set_visible_page_name (window, page);
  pv_style_scale_dialog (GTK_WINDOW (window));
  gtk_window_present (GTK_WINDOW (window));
}
