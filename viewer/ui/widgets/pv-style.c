#include "config.h"

#include "pv-style.h"

#include "session/core/pv-settings.h"
#include "session/core/pv-object.h"

#define DEFAULT_FONT_PX (11 * 96 / 72.0)

static gboolean
read_scheme (GValue *scheme, GVariant *setting, gpointer unused)
{
  const char *name = g_variant_get_string (setting, nullptr);

  g_value_set_enum (scheme, g_str_equal (name, "light")  ? ADW_COLOR_SCHEME_FORCE_LIGHT
                            : g_str_equal (name, "dark") ? ADW_COLOR_SCHEME_FORCE_DARK
                                                         : ADW_COLOR_SCHEME_DEFAULT);
  return true;
}

void
pv_style_bind_settings (void)
{
  g_settings_bind_with_mapping (pv_settings_get (), "color-scheme", adw_style_manager_get_default (),
                                "color-scheme", G_SETTINGS_BIND_GET, read_scheme, nullptr, nullptr, nullptr);
}

const PvTheme *
pv_style_get_theme (void)
{
  AdwStyleManager *manager = adw_style_manager_get_default ();
  bool dark = adw_style_manager_get_dark (manager);

  return adw_style_manager_get_high_contrast (manager) ? pv_theme_get_high_contrast (dark)
                                                       : pv_theme_get (dark);
}

int
pv_style_scale (gpointer widget, int length_px)
{
  /* GTK reports the size in pixels, including the desktop's text scale. */
  const PangoFontDescription *font =
      pango_context_get_font_description (gtk_widget_get_pango_context (widget));
  double font_px = pango_units_to_double (pango_font_description_get_size (font));

  return MAX (length_px, (int) (length_px * font_px / DEFAULT_FONT_PX));
}

void
pv_style_scale_dialog (GtkWindow *dialog)
{
  GtkWidget *parent = GTK_WIDGET (gtk_window_get_transient_for (dialog));
  int width;
  int height;

  gtk_window_get_default_size (dialog, &width, &height);
  gtk_window_set_default_size (dialog, MIN (pv_style_scale (parent, width), gtk_widget_get_width (parent)),
                               MIN (pv_style_scale (parent, height), gtk_widget_get_height (parent)));
}

void
pv_style_watch (gpointer widget, GCallback on_style_changed)
{
  AdwStyleManager *manager = adw_style_manager_get_default ();

  pv_signal_connect (manager, "notify::dark", on_style_changed, widget);
  pv_signal_connect (manager, "notify::high-contrast", on_style_changed, widget);
}
