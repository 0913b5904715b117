#include "config.h"

#include "pv-text-table.h"

#include "pv-index-list-model.h"
#include "session/core/pv-object.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "ui/accessibility/pv-table-accessibility.h"

#define COLUMN_KEY "pv-column-index"
#define NUMERIC_KEY "pv-column-is-numeric"

struct _PvTextTable
{
  AdwBin parent_instance;

  GtkColumnView *view;
  GtkLabel *placeholder;

  PvTextTableFormatFunc format;
  gpointer format_data;
  PvIndexListModel *model;
  GtkSingleSelection *selection;
  bool is_updating;
};

G_DEFINE_FINAL_TYPE (PvTextTable, pv_text_table, ADW_TYPE_BIN)

static guint row_activated_signal;
static guint row_selected_signal;
static guint updated_signal;

static void
update_cell (GtkListItem *item, PvTextTable *self)
{
  GtkWidget *label = gtk_list_item_get_child (item);

  if (label == nullptr)
    return;

  g_autofree char *text = self->format (self->format_data, gtk_list_item_get_position (item),
                                        GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (label), COLUMN_KEY)));
  if (g_str_equal (text, gtk_label_get_text (GTK_LABEL (label))))
    return;

  gtk_label_set_text (GTK_LABEL (label), text);
  pv_table_accessibility_set_text (label, text);
}

static gboolean
on_query_tooltip (GtkLabel *label, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  gtk_tooltip_set_text (tooltip, gtk_label_get_text (label));
  return pango_layout_is_ellipsized (gtk_label_get_layout (label));
}

static void
on_setup (PvTextTable *self, GtkListItem *item, GObject *factory)
{
  GtkWidget *label = g_object_get_data (factory, NUMERIC_KEY) != nullptr
                         ? g_object_new (GTK_TYPE_LABEL, "xalign", 1.0, "width-chars", 8, nullptr)
                         : g_object_new (GTK_TYPE_LABEL, "xalign", 0.0, "ellipsize", PANGO_ELLIPSIZE_END,
                                         "max-width-chars", 20, nullptr);

  gtk_widget_set_has_tooltip (label, true);
  g_signal_connect (label, "query-tooltip", G_CALLBACK (on_query_tooltip), nullptr);
  gtk_widget_add_css_class (label, "numeric");
  g_object_set_data (G_OBJECT (label), COLUMN_KEY, g_object_get_data (factory, COLUMN_KEY));
  gtk_list_item_set_child (item, label);
  pv_signal_connect (self, "updated", G_CALLBACK (update_cell), item);
}

static void
on_bind (PvTextTable *self, GtkListItem *item)
{
  update_cell (item, self);
}

static void
on_row_activated (PvTextTable *self, guint position)
{
  g_signal_emit (self, row_activated_signal, 0, position);
}

static void
on_selected_changed (PvTextTable *self)
{
  guint position = pv_text_table_get_selected (self);

  if (!self->is_updating && position != GTK_INVALID_LIST_POSITION)
    g_signal_emit (self, row_selected_signal, 0, position);
}

static void
pv_text_table_dispose (GObject *object)
{
  G_OBJECT_CLASS (pv_text_table_parent_class)->dispose (object);

  g_clear_object (&PV_TEXT_TABLE (object)->selection);
}

static guint
add_row_signal (PvTextTableClass *klass, const char *name)
{
  return g_signal_new (name, G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                       G_TYPE_NONE, 1, G_TYPE_UINT);
}

static void
pv_text_table_class_init (PvTextTableClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_text_table_dispose;

  row_activated_signal = add_row_signal (klass, "row-activated");
  row_selected_signal = add_row_signal (klass, "row-selected");
  updated_signal = pv_signal_new (klass, "updated");

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-text-table.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTextTable, view);
  gtk_widget_class_bind_template_child (widget_class, PvTextTable, placeholder);
  gtk_widget_class_bind_template_callback (widget_class, on_row_activated);
}

static void
pv_text_table_init (PvTextTable *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  self->model = g_object_new (PV_TYPE_INDEX_LIST_MODEL, nullptr);
  self->selection = gtk_single_selection_new (G_LIST_MODEL (self->model));
  gtk_single_selection_set_autoselect (self->selection, false);
  gtk_single_selection_set_can_unselect (self->selection, true);
  pv_signal_connect (self->selection, "notify::selected", G_CALLBACK (on_selected_changed), self);
  gtk_column_view_set_model (self->view, GTK_SELECTION_MODEL (self->selection));
  pv_table_accessibility_enable (self->view);
}

void
pv_text_table_set_up (PvTextTable *self, const char *name, PvTextTableFormatFunc format, gpointer data)
{
  self->format = format;
  self->format_data = data;
  pv_accessible_set_name (self->view, name);
}

void
pv_text_table_clear_columns (PvTextTable *self)
{
  GListModel *columns = gtk_column_view_get_columns (self->view);

  pv_text_table_update (self, 0, "");
  for (guint i = g_list_model_get_n_items (columns); i-- > 0;)
    {
      g_autoptr (GtkColumnViewColumn) column = g_list_model_get_item (columns, i);

      gtk_column_view_remove_column (self->view, column);
    }
}

void
pv_text_table_append_column (PvTextTable *self, const char *title, bool is_numeric)
{
  GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
  g_autoptr (GtkColumnViewColumn) column = gtk_column_view_column_new (title, factory);
  guint index = g_list_model_get_n_items (gtk_column_view_get_columns (self->view));

  g_object_set_data (G_OBJECT (factory), COLUMN_KEY, GUINT_TO_POINTER (index));
  g_object_set_data (G_OBJECT (factory), NUMERIC_KEY, GINT_TO_POINTER (is_numeric));
  pv_signal_connect (factory, "setup", G_CALLBACK (on_setup), self);
  pv_signal_connect (factory, "bind", G_CALLBACK (on_bind), self);
  gtk_column_view_column_set_resizable (column, true);
  gtk_column_view_column_set_expand (column, !is_numeric);
  gtk_column_view_append_column (self->view, column);

  /* A column cannot right-align its title, except by reversing the title's direction. */
  GtkWidget *header = gtk_widget_get_last_child (gtk_widget_get_first_child (GTK_WIDGET (self->view)));
  if (is_numeric && header != nullptr && gtk_widget_get_first_child (header) != nullptr)
    gtk_widget_set_direction (gtk_widget_get_first_child (header), GTK_TEXT_DIR_RTL);
}

void
pv_text_table_update (PvTextTable *self, guint row_count, const char *placeholder)
{
  self->is_updating = true;
  pv_index_list_model_resize (self->model, row_count);
  self->is_updating = false;

  /* A view without columns is drawn as if it were scrolled past its edge. */
  gtk_widget_set_visible (gtk_widget_get_parent (GTK_WIDGET (self->view)),
                          g_list_model_get_n_items (gtk_column_view_get_columns (self->view)) > 0);
  gtk_label_set_text (self->placeholder, placeholder);
  gtk_widget_set_visible (GTK_WIDGET (self->placeholder), row_count == 0);
  g_signal_emit (self, updated_signal, 0);
}

guint
pv_text_table_get_selected (PvTextTable *self)
{
  return gtk_single_selection_get_selected (self->selection);
}

void
pv_text_table_select (PvTextTable *self, guint position)
{
  if (position == pv_text_table_get_selected (self))
    return;

  self->is_updating = true;
  gtk_single_selection_set_selected (self->selection, position);
  self->is_updating = false;

  if (position != GTK_INVALID_LIST_POSITION)
    gtk_widget_activate_action (gtk_widget_get_last_child (GTK_WIDGET (self->view)), "list.scroll-to-item",
                                "u", position);
}
