/* The Preferences window. */
#pragma once

#include <adwaita.h>

#define PV_TYPE_PREFERENCES (pv_preferences_get_type ())
G_DECLARE_FINAL_TYPE (PvPreferences, pv_preferences, PV, PREFERENCES, AdwPreferencesWindow)

/* Presents the window over @parent. @page is "general" or "source". */
void pv_preferences_show (GtkWindow *parent, const char *page);
