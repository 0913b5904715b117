/* Names widgets for a screen reader, and makes static labels reachable: it announces only the focused widget.
 */
#pragma once

#include <gtk/gtk.h>

/* Makes @group focusable, and names it after its labels each time that it receives the focus. While a label
 * is ellipsized, the tooltip shows the full text. @group must have the role "group", and must not be a GtkBox
 * or an AdwBin. */
void pv_accessible_label_set_up_group (GtkWidget *group);

/* Returns the group's labels, one per line, or nullptr if @widget is not such a group. */
char *pv_accessible_label_describe_group (GtkWidget *widget);

/* Focuses the selectable @message when @bar is revealed, and restores the focus when it is hidden. */
void pv_accessible_label_set_up_alert (GtkRevealer *bar, GtkLabel *message);

/* Set the accessible name and description of @widget. */
void pv_accessible_set_name (gpointer widget, const char *name);
void pv_accessible_set_description (gpointer widget, const char *description);
