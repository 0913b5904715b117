/* Reports errors and finished saves to the user through the actions win.show-error and win.notify-saved, so
 * that a widget need not depend on the window's type. Main thread only. */
#pragma once

#include <gtk/gtk.h>

/* Shows @error in the window that contains @widget, or prints it if there is no such window. */
void pv_notification_show_error (GtkWidget *widget, const GError *error);

/* Prints @error to stderr, after the program's name. */
void pv_notification_print_error (const GError *error);

/* Shows a toast that names the file @path in the window that contains @widget. */
void pv_notification_show_saved (GtkWidget *widget, const char *path);
