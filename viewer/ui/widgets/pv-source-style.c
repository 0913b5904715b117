#include "config.h"

#include "pv-source-style.h"

#include <adwaita.h>

#include "session/core/pv-object.h"

static void
update_scheme (GtkSourceBuffer *buffer)
{
  bool is_dark = adw_style_manager_get_dark (adw_style_manager_get_default ());

  gtk_source_buffer_set_style_scheme (
      buffer, gtk_source_style_scheme_manager_get_scheme (gtk_source_style_scheme_manager_get_default (),
                                                          is_dark ? "Adwaita-dark" : "Adwaita"));
}

void
pv_source_style_follow_theme (GtkSourceBuffer *buffer)
{
  pv_signal_connect (adw_style_manager_get_default (), "notify::dark", G_CALLBACK (update_scheme), buffer);
  update_scheme (buffer);
}
