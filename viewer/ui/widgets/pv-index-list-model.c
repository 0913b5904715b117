#include "config.h"

#include "pv-index-list-model.h"

struct _PvIndexListModel
{
  GObject parent_instance;

  guint n_items;
};

static GType
get_item_type (GListModel *model)
{
  return G_TYPE_OBJECT;
}

static guint
get_n_items (GListModel *model)
{
  return ((PvIndexListModel *) model)->n_items;
}

static gpointer
get_item (GListModel *model, guint position)
{
  return position < get_n_items (model) ? g_object_new (G_TYPE_OBJECT, nullptr) : nullptr;
}

static void
list_model_init (GListModelInterface *iface)
{
  iface->get_item = get_item;
  iface->get_item_type = get_item_type;
  iface->get_n_items = get_n_items;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (PvIndexListModel,
                               pv_index_list_model,
                               G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (G_TYPE_LIST_MODEL, list_model_init))

static void
pv_index_list_model_class_init (PvIndexListModelClass *klass)
{
}

static void
pv_index_list_model_init (PvIndexListModel *self)
{
}

void
pv_index_list_model_resize (PvIndexListModel *self, guint n_items)
{
  guint n_before = self->n_items;
  guint n_kept = MIN (n_before, n_items);

  self->n_items = n_items;
  if (n_items != n_before)
    g_list_model_items_changed (G_LIST_MODEL (self), n_kept, n_before - n_kept, n_items - n_kept);
}
