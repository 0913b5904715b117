#include "config.h"

#include "pv-diff-table.h"

#include <glib/gi18n.h>
#include <math.h>

#include "report/capture-diff-description.h"
#include "base/capture-text.h"

#include "ui/accessibility/pv-table-accessibility.h"
#include "session/core/pv-object.h"

#define ROW_KEY "pv-diff-row"
#define RANK_KEY "pv-diff-rank"
#define MAX_CALLERS 4

enum
{
  COLUMN_NAME,
  COLUMN_VERDICT,
  COLUMN_BEFORE,
  COLUMN_AFTER,
  COLUMN_CHANGE, /* of the mean, or of the total weight */
  COLUMN_INTERVAL,
  COLUMN_MEDIAN, /* and the other measures, in their order */
  N_COLUMNS = COLUMN_MEDIAN + CAPTURE_MEASURE_TRIMMED - CAPTURE_MEASURE_MEDIAN,
};

/* The order in which a narrow table hides columns. The verdict's tooltip has all their values. */
static const guint hide_order[] = {
  COLUMN_MEDIAN + CAPTURE_MEASURE_P999 - CAPTURE_MEASURE_MEDIAN,
  COLUMN_MEDIAN + CAPTURE_MEASURE_TOTAL - CAPTURE_MEASURE_MEDIAN,
  COLUMN_MEDIAN + CAPTURE_MEASURE_MAX - CAPTURE_MEASURE_MEDIAN,
  COLUMN_MEDIAN + CAPTURE_MEASURE_P99 - CAPTURE_MEASURE_MEDIAN,
  COLUMN_MEDIAN,
  COLUMN_MEDIAN + CAPTURE_MEASURE_COUNT - CAPTURE_MEASURE_MEDIAN,
  COLUMN_MEDIAN + CAPTURE_MEASURE_SELF - CAPTURE_MEASURE_MEDIAN,
  COLUMN_INTERVAL,
  COLUMN_BEFORE,
  COLUMN_AFTER,
};

struct _PvDiffTable
{
  AdwBin parent_instance;

  GtkColumnView *view;
  GtkWidget *menu; /* created lazily */
  GListStore *store;
  GtkSingleSelection *selection;
  CaptureDiff *diff;
  bool is_weighted;
  bool is_filling;
  bool is_picked; /* the user selected the row, so it stays selected when a live ranking changes */

  guint n_hidden;
  double needed_widths[G_N_ELEMENTS (hide_order)]; /* the table's width before each column was hidden */
  guint fit_id;
};

static guint picked_signal;

G_DEFINE_FINAL_TYPE (PvDiffTable, pv_diff_table, ADW_TYPE_BIN)

static const CaptureDiffRow *
get_row (gconstpointer item)
{
  return item != nullptr ? g_object_get_data ((GObject *) item, ROW_KEY) : nullptr;
}

static CaptureMeasure
get_measure (bool is_weighted, guint column)
{
  if (column >= COLUMN_MEDIAN)
    return column - COLUMN_MEDIAN + CAPTURE_MEASURE_MEDIAN;

  return is_weighted ? CAPTURE_MEASURE_TOTAL : CAPTURE_MEASURE_MEAN;
}

static CaptureMeasure
get_row_measure (const CaptureDiffRow *row, guint column)
{
  return get_measure (row->weighted_trace != nullptr, column);
}

char *
pv_describe_diff_row (const CaptureDiffRow *row)
{
  GString *text = g_string_new (capture_diff_row_describe_verdict (row));

  for (guint measure = 0; measure <= CAPTURE_MEASURE_TRIMMED; measure++)
    {
      g_autofree char *line = capture_diff_row_describe_change (row, measure);

      if (measure == CAPTURE_MEASURE_CPU && isnan (row->changes[measure].change))
        continue;
      if (row->weighted_trace == nullptr || capture_measure_is_weight (measure))
        g_string_append_printf (text, "\n%s", line);
    }

  return g_string_free (text, false);
}

static char *
describe_name (const CaptureDiffRow *row)
{
  g_autofree char *name = capture_diff_row_describe_name (row);
  g_autoptr (GString) text = g_string_new (name);
  const CaptureDiffRow *caller = row->parent;

  for (guint i = 0; caller != nullptr && caller->event != nullptr && i <= MAX_CALLERS;
       i++, caller = caller->parent)
    g_string_append_printf (text, " ‹ %s", i < MAX_CALLERS ? caller->event->name : "…");

  return capture_text_make_printable (text->str);
}

static char *
describe_cell (const CaptureDiffRow *row, guint column)
{
  const CaptureChange *change = &row->changes[get_row_measure (row, column)];

  switch (column)
    {
    case COLUMN_NAME:
      return describe_name (row);
    case COLUMN_VERDICT:
      return g_strconcat (!capture_diff_row_has_changed (row) ? ""
                          : row->impact_ns >= 0               ? "▲ "
                                                              : "▼ ",
                          capture_diff_row_describe_verdict (row), nullptr);
    case COLUMN_BEFORE:
    case COLUMN_AFTER:
      return capture_diff_row_describe_value (row, get_row_measure (row, column), column - COLUMN_BEFORE);
    case COLUMN_INTERVAL:
      return capture_change_describe_interval (change);
    default:
      return capture_change_describe (change);
    }
}

static const char *
choose_style (const CaptureDiffRow *row, guint column)
{
  CaptureTrend trend = row->changes[get_row_measure (row, column)].trend;

  if (column == COLUMN_VERDICT && capture_diff_row_has_changed (row))
    return row->impact_ns >= 0 ? "error" : "accent";
  if (column == COLUMN_VERDICT || (column >= COLUMN_CHANGE && trend <= CAPTURE_TREND_NOISE))
    return "dim-label";

  return column == COLUMN_NAME && row->is_cause ? "title" : nullptr;
}

static void
set_up_cell (GtkListItemFactory *factory, GtkListItem *item, gpointer column)
{
  bool is_name = GPOINTER_TO_UINT (column) == COLUMN_NAME;
  GtkWidget *label = g_object_new (
      GTK_TYPE_LABEL, "xalign", GPOINTER_TO_UINT (column) <= COLUMN_VERDICT ? 0.0 : 1.0, "ellipsize",
      is_name ? PANGO_ELLIPSIZE_END : PANGO_ELLIPSIZE_NONE, "width-chars", is_name ? 14 : -1, nullptr);

  gtk_list_item_set_child (item, label);
}

static void
bind_cell (GtkListItemFactory *factory, GtkListItem *item, gpointer data)
{
  const CaptureDiffRow *row = get_row (gtk_list_item_get_item (item));
  guint column = GPOINTER_TO_UINT (data);
  GtkWidget *label = gtk_list_item_get_child (item);
  g_autofree char *text = describe_cell (row, column);
  g_autofree char *details = column <= COLUMN_VERDICT
                                 ? pv_describe_diff_row (row)
                                 : capture_diff_row_describe_change (row, get_row_measure (row, column));

  gtk_label_set_label (GTK_LABEL (label), text);
  pv_table_accessibility_set_text (label, text);
  gtk_widget_set_tooltip_text (label, column == COLUMN_NAME ? text : details);
  gtk_widget_set_css_classes (label, (const char *[]){ "numeric", choose_style (row, column), nullptr });
}

static double
get_sort_key (gconstpointer item, guint column)
{
  const CaptureChange *change = &get_row (item)->changes[get_row_measure (get_row (item), column)];
  double key = column == COLUMN_INTERVAL ? change->low : change->change;

  if (column == COLUMN_VERDICT)
    return GPOINTER_TO_UINT (g_object_get_data ((GObject *) item, RANK_KEY));
  if (column == COLUMN_BEFORE || column == COLUMN_AFTER)
    key = change->values[column - COLUMN_BEFORE];

  /* Descending, with undefined values last. */
  return isnan (key) ? INFINITY : -key;
}

static int
compare_items (gconstpointer a, gconstpointer b, gpointer data)
{
  guint column = GPOINTER_TO_UINT (data);

  if (column == COLUMN_NAME)
    return gtk_ordering_from_cmpfunc (g_utf8_collate (get_row (a)->event->name, get_row (b)->event->name));

  return (get_sort_key (a, column) > get_sort_key (b, column)) -
         (get_sort_key (a, column) < get_sort_key (b, column));
}

static void
add_column (PvDiffTable *self, guint index)
{
  static const char *const titles[] = { N_ ("Name"),  N_ ("Verdict"), N_ ("Before"),
                                        N_ ("After"), N_ ("Mean"),    N_ ("Interval") };
  GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
  g_autoptr (GtkSorter) sorter =
      GTK_SORTER (gtk_custom_sorter_new (compare_items, GUINT_TO_POINTER (index), nullptr));
  g_autoptr (GtkColumnViewColumn) column = gtk_column_view_column_new (
      index < COLUMN_MEDIAN ? _ (titles[index]) : capture_measure_get_title (get_measure (false, index)),
      factory);

  g_signal_connect (factory, "setup", G_CALLBACK (set_up_cell), GUINT_TO_POINTER (index));
  g_signal_connect (factory, "bind", G_CALLBACK (bind_cell), GUINT_TO_POINTER (index));
  gtk_column_view_column_set_expand (column, index == COLUMN_NAME);
  gtk_column_view_column_set_sorter (column, sorter);
  gtk_column_view_append_column (self->view, column);
}

/* GtkColumnViewColumn cannot right-align its title, so reverse the title's text direction. */
static void
align_titles (PvDiffTable *self)
{
  GtkWidget *title = gtk_widget_get_first_child (gtk_widget_get_first_child (GTK_WIDGET (self->view)));

  for (guint column = 0; title != nullptr; column++, title = gtk_widget_get_next_sibling (title))
    if (column > COLUMN_VERDICT && gtk_widget_get_first_child (title) != nullptr)
      gtk_widget_set_direction (gtk_widget_get_first_child (title), GTK_TEXT_DIR_RTL);
}

static GtkColumnViewColumn *
get_column (PvDiffTable *self, guint index)
{
  g_autoptr (GtkColumnViewColumn) column =
      g_list_model_get_item (gtk_column_view_get_columns (self->view), index);

  /* The view keeps a reference. */
  return column;
}

/* Of the other measures, a trace with no timeline has only the self weight. */
static void
show_column (PvDiffTable *self, guint index, bool is_shown)
{
  bool has_values =
      !self->is_weighted || index < COLUMN_MEDIAN || get_measure (true, index) == CAPTURE_MEASURE_SELF;

  gtk_column_view_column_set_visible (get_column (self, index), is_shown && has_values);
}

static void
set_weighted (PvDiffTable *self, bool is_weighted)
{
  self->is_weighted = is_weighted;
  self->n_hidden = 0;
  gtk_column_view_column_set_title (get_column (self, COLUMN_CHANGE),
                                    capture_measure_get_title (get_measure (is_weighted, COLUMN_CHANGE)));
  for (guint i = 0; i < N_COLUMNS; i++)
    show_column (self, i, true);
}

static GtkAdjustment *
get_scroll (PvDiffTable *self)
{
  return gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (self->view));
}

/* Hides at most one column, because only the next layout shows whether the rest fit. */
static void
fit_columns (gpointer data)
{
  PvDiffTable *self = data;
  double available_width = gtk_adjustment_get_page_size (get_scroll (self));
  double needed = gtk_adjustment_get_upper (get_scroll (self));

  self->fit_id = 0;
  while (self->n_hidden > 0 && self->needed_widths[self->n_hidden - 1] <= available_width)
    show_column (self, hide_order[--self->n_hidden], true);

  if (needed > available_width && self->n_hidden < G_N_ELEMENTS (hide_order))
    {
      self->needed_widths[self->n_hidden] = needed;
      show_column (self, hide_order[self->n_hidden++], false);
    }
}

/* The size changes during layout, when columns must not be added or removed. */
static void
queue_fit_columns (PvDiffTable *self)
{
  if (self->fit_id == 0)
    self->fit_id = g_idle_add_once (fit_columns, self);
}

static void
on_selected (PvDiffTable *self)
{
  if (self->is_filling)
    return;

  self->is_picked = true;
  g_signal_emit (self, picked_signal, 0);
}

static void
sort_action (GtkWidget *widget, const char *name, GVariant *index)
{
  GtkColumnView *view = PV_DIFF_TABLE (widget)->view;
  guint position;
  gboolean is_reversed;

  g_variant_get (index, "(ub)", &position, &is_reversed);
  g_autoptr (GtkColumnViewColumn) column =
      g_list_model_get_item (gtk_column_view_get_columns (view), position);
  gtk_column_view_sort_by_column (view, column, is_reversed ? GTK_SORT_DESCENDING : GTK_SORT_ASCENDING);
}

static GMenuModel *
create_sort_menu (PvDiffTable *self, gboolean is_reversed)
{
  GMenu *menu = g_menu_new ();

  for (guint i = 0; i < N_COLUMNS; i++)
    {
      g_autoptr (GtkColumnViewColumn) column =
          g_list_model_get_item (gtk_column_view_get_columns (self->view), i);
      g_autoptr (GMenuItem) item = g_menu_item_new (gtk_column_view_column_get_title (column), nullptr);

      g_menu_item_set_action_and_target (item, "changes.sort", "(ub)", i, is_reversed);
      g_menu_append_item (menu, item);
    }

  return G_MENU_MODEL (menu);
}

/* The sort menu, needed because column titles are not focusable. */
static void
menu_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  PvDiffTable *self = PV_DIFF_TABLE (widget);

  if (self->menu == nullptr)
    {
      g_autoptr (GMenu) menu = g_menu_new ();
      g_autoptr (GMenuModel) orders = create_sort_menu (self, false);
      g_autoptr (GMenuModel) reversed = create_sort_menu (self, true);

      g_menu_append_section (menu, _ ("Sort the changes"), orders);
      g_menu_append_submenu (menu, _ ("_Reverse Order"), reversed);
      self->menu = gtk_popover_menu_new_from_model (G_MENU_MODEL (menu));
      gtk_popover_set_pointing_to (GTK_POPOVER (self->menu), &(GdkRectangle){ 120, 0, 1, 1 });
      gtk_widget_set_parent (self->menu, widget);
    }

  gtk_popover_popup (GTK_POPOVER (self->menu));
}

static void
pv_diff_table_dispose (GObject *object)
{
  g_clear_pointer (&PV_DIFF_TABLE (object)->menu, gtk_widget_unparent);

  G_OBJECT_CLASS (pv_diff_table_parent_class)->dispose (object);

  g_clear_handle_id (&PV_DIFF_TABLE (object)->fit_id, g_source_remove);
}

static void
pv_diff_table_finalize (GObject *object)
{
  g_clear_pointer (&PV_DIFF_TABLE (object)->diff, capture_diff_unref);

  G_OBJECT_CLASS (pv_diff_table_parent_class)->finalize (object);
}

static void
pv_diff_table_class_init (PvDiffTableClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_diff_table_dispose;
  G_OBJECT_CLASS (klass)->finalize = pv_diff_table_finalize;

  gtk_widget_class_install_action (widget_class, "changes.sort", "(ub)", sort_action);
  gtk_widget_class_install_action (widget_class, "changes.menu", nullptr, menu_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Menu, 0, "changes.menu", nullptr);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_F10, GDK_SHIFT_MASK, "changes.menu", nullptr);

  picked_signal = pv_signal_new (klass, "picked");
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-diff-table.ui");
  gtk_widget_class_bind_template_child (widget_class, PvDiffTable, view);
}

static void
pv_diff_table_init (PvDiffTable *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  for (guint column = 0; column < N_COLUMNS; column++)
    add_column (self, column);
  align_titles (self);
  pv_signal_connect (get_scroll (self), "changed", G_CALLBACK (queue_fit_columns), self);

  self->store = g_list_store_new (G_TYPE_OBJECT);
  self->selection = gtk_single_selection_new (G_LIST_MODEL (gtk_sort_list_model_new (
      G_LIST_MODEL (self->store), g_object_ref (gtk_column_view_get_sorter (self->view)))));
  gtk_column_view_set_model (self->view, GTK_SELECTION_MODEL (self->selection));
  pv_signal_connect (self->selection, "notify::selected-item", G_CALLBACK (on_selected), self);
  g_object_unref (self->selection);
  pv_table_accessibility_enable (self->view);
}

static const CaptureDiffRow *
find_matching_row (const CaptureDiff *diff, const CaptureDiffRow *old)
{
  g_autoptr (GPtrArray) path = g_ptr_array_new ();
  const CaptureDiffRow *row = diff->root;

  if (old->parent == nullptr)
    return capture_diff_find (diff, nullptr, old->event);

  for (; old->event != nullptr; old = old->parent)
    g_ptr_array_add (path, (gpointer) old->event);
  while (path->len > 0 && row != nullptr)
    row = capture_diff_find (diff, row, g_ptr_array_steal_index (path, path->len - 1));

  return row;
}

void
pv_diff_table_set (PvDiffTable *self, CaptureDiff *diff, bool shows_nodes)
{
  g_autoptr (CaptureDiff) old = self->diff;
  g_autoptr (GPtrArray) items = g_ptr_array_new_with_free_func (g_object_unref);
  const GPtrArray *rows = diff == nullptr ? nullptr : shows_nodes ? diff->nodes : diff->events;
  const CaptureDiffRow *selected = pv_diff_table_get_selected (self);
  guint position = 0;

  selected = self->is_picked && selected != nullptr && diff != nullptr ? find_matching_row (diff, selected)
                                                                       : nullptr;
  self->diff = diff != nullptr ? capture_diff_ref (diff) : nullptr;
  if (diff != nullptr && diff->is_weighted != self->is_weighted)
    set_weighted (self, diff->is_weighted);

  for (guint i = 0; rows != nullptr && i < MIN (rows->len, PV_DIFF_TABLE_MAX_ROWS); i++)
    {
      GObject *item = g_object_new (G_TYPE_OBJECT, nullptr);

      g_object_set_data (item, ROW_KEY, g_ptr_array_index (rows, i));
      g_object_set_data (item, RANK_KEY, GUINT_TO_POINTER (i));
      g_ptr_array_add (items, item);
    }

  self->is_filling = true;
  g_list_store_splice (self->store, 0, g_list_model_get_n_items (G_LIST_MODEL (self->store)), items->pdata,
                       items->len);
  for (guint i = 0; selected != nullptr && i < items->len; i++)
    {
      g_autoptr (GObject) item = g_list_model_get_item (G_LIST_MODEL (self->selection), i);

      position = get_row (item) == selected ? i : position;
    }

  gtk_single_selection_set_selected (self->selection, position);
  self->is_filling = false;
}

const CaptureDiffRow *
pv_diff_table_get_selected (PvDiffTable *self)
{
  return get_row (gtk_single_selection_get_selected_item (self->selection));
}
