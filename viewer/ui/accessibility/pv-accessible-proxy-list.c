#include "config.h"

#include "pv-accessible-proxy-list.h"

#include "pv-accessible-proxy.h"

typedef struct
{
  PvAccessibleProxy *proxy;
  int y;
  int height;
} Row;

struct _PvAccessibleProxyList
{
  GtkWidget parent_instance;

  GArray *rows;
  guint n_added;
};

G_DEFINE_FINAL_TYPE (PvAccessibleProxyList, pv_accessible_proxy_list, GTK_TYPE_WIDGET)

static void
clear_row (gpointer row)
{
  gtk_widget_unparent (GTK_WIDGET (((Row *) row)->proxy));
}

static void
pv_accessible_proxy_list_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  const GArray *rows = PV_ACCESSIBLE_PROXY_LIST (widget)->rows;

  for (guint i = 0; i < rows->len; i++)
    {
      const Row *row = &g_array_index (rows, Row, i);

      pv_accessible_proxy_allocate (row->proxy, &(GdkRectangle){ 0, row->y, width, row->height });
    }
}

static void
pv_accessible_proxy_list_dispose (GObject *object)
{
  g_clear_pointer (&PV_ACCESSIBLE_PROXY_LIST (object)->rows, g_array_unref);

  G_OBJECT_CLASS (pv_accessible_proxy_list_parent_class)->dispose (object);
}

static void
pv_accessible_proxy_list_class_init (PvAccessibleProxyListClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = pv_accessible_proxy_list_dispose;
  GTK_WIDGET_CLASS (klass)->size_allocate = pv_accessible_proxy_list_size_allocate;

  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_LIST);
}

static void
pv_accessible_proxy_list_init (PvAccessibleProxyList *self)
{
  self->rows = g_array_new (false, false, sizeof (Row));
  g_array_set_clear_func (self->rows, clear_row);
  gtk_widget_set_can_target (GTK_WIDGET (self), false);
}

void
pv_accessible_proxy_list_add_row (PvAccessibleProxyList *self, const char *name, int y, int height)
{
  if (self->n_added == self->rows->len)
    g_array_append_vals (self->rows, &(Row){ pv_accessible_proxy_new (GTK_WIDGET (self)) }, 1);

  Row *row = &g_array_index (self->rows, Row, self->n_added++);
  pv_accessible_proxy_set_text (row->proxy, name, nullptr);
  if (row->y != y || row->height != height)
    gtk_widget_queue_allocate (GTK_WIDGET (self));

  row->y = y;
  row->height = height;
}

void
pv_accessible_proxy_list_finish (PvAccessibleProxyList *self)
{
  g_array_set_size (self->rows, self->n_added);
  self->n_added = 0;
}
