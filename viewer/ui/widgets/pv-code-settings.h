/* The form for the settings "source-folders" and "editor". Each edit is applied immediately. */
#pragma once

#include <gtk/gtk.h>

#define PV_TYPE_CODE_SETTINGS (pv_code_settings_get_type ())
G_DECLARE_FINAL_TYPE (PvCodeSettings, pv_code_settings, PV, CODE_SETTINGS, GtkBox)
