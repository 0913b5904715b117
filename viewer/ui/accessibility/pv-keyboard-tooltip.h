/* Shows tooltips on request from the keyboard, for which GTK 4 has no binding. */
#pragma once

#include <adwaita.h>

/* Shows the tooltip of @window's focus widget until Escape is pressed. Rings the bell if there is none. */
void pv_keyboard_tooltip_show_for_focus (GtkWindow *window);

/* Shows the plain @text in a popover at @focus, a widget of a main window, and refocuses it afterwards. */
void pv_keyboard_tooltip_show (GtkWidget *focus, const char *text);
