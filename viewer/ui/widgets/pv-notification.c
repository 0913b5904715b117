#include "config.h"

#include "pv-notification.h"

#include "base/capture-text.h"

void
pv_notification_show_error (GtkWidget *widget, const GError *error)
{
  /* A byte string, because the message may quote a file name that is not UTF-8. */
  if (!gtk_widget_activate_action (widget, "win.show-error", "^ay", error->message))
    pv_notification_print_error (error);
}

void
pv_notification_print_error (const GError *error)
{
  g_autofree char *text = capture_text_make_printable (error->message);

  g_printerr ("%s: %s\n", g_get_prgname (), text);
}

void
pv_notification_show_saved (GtkWidget *widget, const char *path)
{
  gtk_widget_activate_action (widget, "win.notify-saved", "^ay", path);
}
