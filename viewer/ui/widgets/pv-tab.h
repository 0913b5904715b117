/* Helpers for a widget that is a page of the lower pane. A tab is mapped only while it is the visible page,
 * and must do no work otherwise. Main thread only. */
#pragma once

#include <gtk/gtk.h>

/* Sets the widget that the tab bar shows while @tab is visible. Call it from the tab's init function.
 * @controls is not a descendant of @tab, so it does not inherit the tab's action groups. */
void pv_tab_set_controls (GtkWidget *tab, GtkWidget *controls);

/* Returns nullptr if @tab has no controls. */
GtkWidget *pv_tab_get_controls (GtkWidget *tab);

/* Calls @update (tab) when @object emits @signal while @tab is mapped. Emissions while it is unmapped are
 * coalesced into one call when it is mapped again. The first mapping also causes a call. */
void pv_tab_subscribe (GtkWidget *tab, gpointer object, const char *signal, GCallback update);
