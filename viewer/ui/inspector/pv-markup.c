#include "config.h"

#include "pv-markup.h"

#include "base/capture-text.h"

char *
pv_markup_escape (const char *text)
{
  g_autofree char *printable = capture_text_make_printable (text);

  return g_markup_escape_text (printable, -1);
}

void
pv_markup_show (GtkLabel *label, const char *markup)
{
  if (!g_str_equal (gtk_label_get_label (label), markup))
    gtk_label_set_markup (label, markup);
  gtk_widget_set_visible (GTK_WIDGET (label), *markup != '\0');
}
