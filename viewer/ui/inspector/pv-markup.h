/* Helpers for the inspector's labels with links. */
#pragma once

#include <gtk/gtk.h>

/* Returns @text, which comes from a trace, as printable markup. */
char *pv_markup_escape (const char *text);

/* Sets the markup of @label, and hides it if @markup is empty. Equal markup keeps the focus on its link. */
void pv_markup_show (GtkLabel *label, const char *markup);
