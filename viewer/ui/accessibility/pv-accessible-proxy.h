/* An invisible widget that exposes a custom-drawn item to assistive technology as a list item. */
#pragma once

#include <gtk/gtk.h>

#define PV_TYPE_ACCESSIBLE_PROXY (pv_accessible_proxy_get_type ())
G_DECLARE_FINAL_TYPE (PvAccessibleProxy, pv_accessible_proxy, PV, ACCESSIBLE_PROXY, GtkWidget)

/* Appends the proxy to @parent, which must allocate and unparent it. */
PvAccessibleProxy *pv_accessible_proxy_new (GtkWidget *parent);
void pv_accessible_proxy_allocate (PvAccessibleProxy *self, const GdkRectangle *box);

/* @name and @details may be nullptr. Emits an accessibility event only if the text changes. */
void pv_accessible_proxy_set_text (PvAccessibleProxy *self, const char *name, const char *details);
bool pv_accessible_proxy_has_text (PvAccessibleProxy *self, const char *name, const char *details);
