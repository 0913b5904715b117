/* An overlay that exposes the visible rows of a custom-drawn view as an accessible list. Proxies are reused
 * from the top, so their number is bounded by the view's height. */
#pragma once

#include <gtk/gtk.h>

#define PV_TYPE_ACCESSIBLE_PROXY_LIST (pv_accessible_proxy_list_get_type ())
G_DECLARE_FINAL_TYPE (PvAccessibleProxyList, pv_accessible_proxy_list, PV, ACCESSIBLE_PROXY_LIST, GtkWidget)

/* To update the list, add every row from top to bottom, then call finish(). A row spans the list's width. */
void pv_accessible_proxy_list_add_row (PvAccessibleProxyList *self, const char *name, int y, int height);
void pv_accessible_proxy_list_finish (PvAccessibleProxyList *self);
