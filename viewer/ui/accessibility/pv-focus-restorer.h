/* Restores the keyboard focus when the focused control is hidden, removed or disabled. GTK would restart at
 * the top of the window, and 4.8 mishandles a removed focus widget. */
#pragma once

#include <gtk/gtk.h>

/* Within @scope, moves the lost focus to the first control of the nearest container that still has one. */
void pv_focus_restorer_attach (GtkWidget *scope);
