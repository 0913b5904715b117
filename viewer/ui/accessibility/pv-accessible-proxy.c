#include "config.h"

#include "pv-accessible-proxy.h"
#include "pv-accessible-label.h"
#include "session/core/pv-object.h"

struct _PvAccessibleProxy
{
  GtkWidget parent_instance;

  char *name;
  char *details;
};

G_DEFINE_FINAL_TYPE (PvAccessibleProxy, pv_accessible_proxy, GTK_TYPE_WIDGET)

static void
pv_accessible_proxy_finalize (GObject *object)
{
  g_free (PV_ACCESSIBLE_PROXY (object)->name);
  g_free (PV_ACCESSIBLE_PROXY (object)->details);

  G_OBJECT_CLASS (pv_accessible_proxy_parent_class)->finalize (object);
}

static void
pv_accessible_proxy_class_init (PvAccessibleProxyClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_accessible_proxy_finalize;

  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_LIST_ITEM);
}

static void
pv_accessible_proxy_init (PvAccessibleProxy *self)
{
  /* GTK 4.8 would use the type name. */
  pv_accessible_set_name (self, "");
}

PvAccessibleProxy *
pv_accessible_proxy_new (GtkWidget *parent)
{
  PvAccessibleProxy *self = g_object_new (PV_TYPE_ACCESSIBLE_PROXY, nullptr);

  gtk_widget_set_parent (GTK_WIDGET (self), parent);

  return self;
}

void
pv_accessible_proxy_allocate (PvAccessibleProxy *self, const GdkRectangle *box)
{
  /* GTK warns of a widget that is allocated without having been measured. */
  gtk_widget_measure (GTK_WIDGET (self), GTK_ORIENTATION_HORIZONTAL, -1, nullptr, nullptr, nullptr, nullptr);
  gtk_widget_size_allocate (GTK_WIDGET (self), box, -1);
}

static void
set_text (PvAccessibleProxy *self, GtkAccessibleProperty property, char **stored, const char *text)
{
  if (pv_set_string (stored, text))
    gtk_accessible_update_property (GTK_ACCESSIBLE (self), property, text != nullptr ? text : "", -1);
}

void
pv_accessible_proxy_set_text (PvAccessibleProxy *self, const char *name, const char *details)
{
  set_text (self, GTK_ACCESSIBLE_PROPERTY_LABEL, &self->name, name);
  set_text (self, GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, &self->details, details);
}

bool
pv_accessible_proxy_has_text (PvAccessibleProxy *self, const char *name, const char *details)
{
  return g_strcmp0 (self->name, name) == 0 && g_strcmp0 (self->details, details) == 0;
}
