/* The theme and font scale for custom-drawn widgets, derived from the desktop and the preferences. */
#pragma once

#include <adwaita.h>

#include "paint/pv-color.h"

/* Binds the application's colour scheme to the setting "color-scheme". */
void pv_style_bind_settings (void);

const PvTheme *pv_style_get_theme (void);

/* Scales @length_px by the ratio of @widget's font size to the default size. Never reduces it. */
int pv_style_scale (gpointer widget, int length_px);

/* Scales @dialog's default size likewise, up to the size of its parent. */
void pv_style_scale_dialog (GtkWindow *dialog);

/* Calls @on_style_changed (widget) on each theme change, until @widget is finalized. */
void pv_style_watch (gpointer widget, GCallback on_style_changed);
