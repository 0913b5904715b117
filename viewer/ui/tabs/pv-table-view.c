#include "config.h"

#include "pv-table-view.h"

#include "ui/widgets/pv-index-list-model.h"
#include "ui/accessibility/pv-table-accessibility.h"
#include "pv-table-cell.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "session/core/pv-object.h"

#define CELL_PADDING 15    /* the padding in style.css, plus a margin */
#define MIN_NAME_SCALE 0.8 /* of its default width, before other columns are hidden */
#define WIDE_NAME_SCALE 3
#define SAMPLED_NAME_SCALE 1.4 /* sampled functions are deeper than zones, and have longer names */
#define MODULE_SCALE 1.8
#define ESTIMATE_SCALE 1.15     /* for the "~" before a time */
#define COMPACT_TEXT_SCALE 0.65 /* for the straggler and note columns, whose text is usually shorter */

typedef struct
{
  PvTableView *view;
  PvColumn id;
  GtkColumnViewColumn *column;
  int default_width; /* 0 until it is measured in the current font */
  int width;         /* the last width set here; the user may have resized the column since */
} Column;

struct _PvTableView
{
  AdwBin parent_instance;

  GtkColumnView *view;
  GtkWidget *header; /* GtkColumnView gives no access to these two before GTK 4.12 */
  GtkWidget *list;

  PvTable *table;
  PvIndexListModel *model;
  GtkSingleSelection *selection;
  Column columns[PV_N_COLUMNS];
  guint requested_columns;
  guint pinned_columns;
  guint overflow_columns; /* requested, but hidden for lack of width */
  guint shown_columns;
  bool has_wide_names;
  guint fit_id;
  bool needs_scroll; /* to the selected row, once the first rows have been measured */

  gsize top_key; /* the key and the position of the first visible row */
  guint top_position;
  PvColumn compared_column; /* see on_sorter_changed() */
  bool is_descending;
  bool is_syncing;
};

G_DEFINE_FINAL_TYPE (PvTableView, pv_table_view, ADW_TYPE_BIN)

static guint menu_signal;
static guint fitted_signal;

static GtkAdjustment *
get_scroll (PvTableView *self)
{
  return gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
}

/* A row of the list holds a box for each column, and each of those a cell. */
static PvTableCell *
get_cell (GtkWidget *box)
{
  GtkWidget *cell = box != nullptr ? gtk_widget_get_first_child (box) : nullptr;

  return PV_IS_TABLE_CELL (cell) ? PV_TABLE_CELL (cell) : nullptr;
}

static guint
get_row_position (GtkWidget *row)
{
  PvTableCell *cell = get_cell (gtk_widget_get_first_child (row));

  return cell != nullptr ? pv_table_cell_get_position (cell) : PV_NO_ROW;
}

static double
get_row_height (PvTableView *self)
{
  return gtk_adjustment_get_upper (get_scroll (self)) /
         MAX (g_list_model_get_n_items (G_LIST_MODEL (self->model)), 1);
}

static void
save_top_row (PvTableView *self)
{
  double offset = gtk_adjustment_get_value (get_scroll (self));

  if (self->is_syncing)
    return;

  self->top_position = offset > 0 ? (guint) (offset / get_row_height (self)) : PV_NO_ROW;
  const PvRow *row = pv_rows_get (pv_table_get_rows (self->table), self->top_position);
  self->top_key = row != nullptr ? row->key : 0;
}

static void
scroll_to_row (PvTableView *self, guint position)
{
  gtk_widget_activate_action (self->list, "list.scroll-to-item", "u", position);
}

static void
refresh_cells (PvTableView *self)
{
  for (GtkWidget *row = gtk_widget_get_first_child (self->list); row != nullptr;
       row = gtk_widget_get_next_sibling (row))
    for (GtkWidget *box = gtk_widget_get_first_child (row); box != nullptr;
         box = gtk_widget_get_next_sibling (box))
      if (get_cell (box) != nullptr)
        pv_table_cell_show (get_cell (box), pv_table_cell_get_position (get_cell (box)));
}

static void
on_setup (Column *column, GtkListItem *item)
{
  gtk_list_item_set_child (item, pv_table_cell_new (column->view->table, column->id));
}

static void
on_bind (GtkListItemFactory *factory, GtkListItem *item)
{
  pv_table_cell_show (PV_TABLE_CELL (gtk_list_item_get_child (item)), gtk_list_item_get_position (item));
}

/* The new title is the one without a tooltip. Its index among its siblings may differ from the column's. */
static void
set_up_title (PvTableView *self, PvColumn id)
{
  GtkWidget *title = gtk_widget_get_first_child (self->header);

  while (title != nullptr && gtk_widget_get_has_tooltip (title))
    title = gtk_widget_get_next_sibling (title);
  if (title == nullptr)
    return;

  gtk_widget_set_tooltip_text (title, pv_column_get_tooltip (id));

  /* A column cannot right-align its title. Reversing the direction also puts the sort arrow on the left. */
  if (id >= PV_COLUMN_TIME && !pv_column_is_text (id) && gtk_widget_get_first_child (title) != nullptr)
    gtk_widget_set_direction (gtk_widget_get_first_child (title), GTK_TEXT_DIR_RTL);
}

static int
get_default_width (PvTableView *self, PvColumn id)
{
  if (self->columns[id].default_width == 0)
    self->columns[id].default_width =
        pv_table_cell_measure_column (GTK_WIDGET (self->view), id) + CELL_PADDING;

  return self->columns[id].default_width;
}

static int
get_width (PvTableView *self, PvColumn id, bool is_compact)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  bool is_compressible = id == PV_COLUMN_STRAGGLER || id == PV_COLUMN_NOTE;

  if (rows != nullptr && rows->has_samples &&
      (id == PV_COLUMN_TIME || id == PV_COLUMN_SELF || id == PV_COLUMN_GROUP))
    return (int) (get_default_width (self, id) * (id == PV_COLUMN_GROUP ? MODULE_SCALE : ESTIMATE_SCALE));

  return (int) (get_default_width (self, id) * (is_compact && is_compressible ? COMPACT_TEXT_SCALE : 1));
}

static int
get_available_name_width (PvTableView *self, guint columns, bool is_compact)
{
  int available_width = gtk_widget_get_width (GTK_WIDGET (self));

  if (available_width == 0)
    return G_MAXINT;

  for (PvColumn id = PV_COLUMN_NAME + 1; id < PV_N_COLUMNS; id++)
    if (columns & PV_COLUMN_BIT (id))
      available_width -= get_width (self, id, is_compact);

  return available_width;
}

/* Sets the column widths, and returns the subset of @columns that fits. */
static guint
fit_columns (PvTableView *self, guint columns)
{
  static const PvColumn hide_order[] = {
    PV_COLUMN_CALL_RATE, PV_COLUMN_SELF_SAMPLES, PV_COLUMN_P90,          PV_COLUMN_STDDEV,
    PV_COLUMN_P50,       PV_COLUMN_MIN,          PV_COLUMN_P99,          PV_COLUMN_BYTE_RATE,
    PV_COLUMN_FLOP_RATE, PV_COLUMN_GROUP,        PV_COLUMN_RUNNABLE,     PV_COLUMN_BLOCKED,
    PV_COLUMN_CPU,       PV_COLUMN_MAX,          PV_COLUMN_MEAN,         PV_COLUMN_SAMPLES,
    PV_COLUMN_COUNT,     PV_COLUMN_TOTAL,        PV_COLUMN_TASK_RUNNING, PV_COLUMN_SELF,
    PV_COLUMN_TIME,      PV_COLUMN_SHARE,        PV_COLUMN_RANK_MIN,     PV_COLUMN_RANK_MAX,
    PV_COLUMN_RANK_MEAN, PV_COLUMN_RANK_RATIO,   PV_COLUMN_NOTE,
  };
  guint pinned = self->pinned_columns | PV_COLUMN_BIT (pv_table_get_sort_column (self->table));
  int min_name_width = (int) (MIN_NAME_SCALE * get_default_width (self, PV_COLUMN_NAME));
  const PvRows *rows = pv_table_get_rows (self->table);
  double name_scale = self->has_wide_names                   ? WIDE_NAME_SCALE
                      : rows != nullptr && rows->has_samples ? SAMPLED_NAME_SCALE
                                                             : 1;
  int max_name_width = (int) (name_scale * get_default_width (self, PV_COLUMN_NAME));
  int required_name_width = name_scale > 1 ? max_name_width : min_name_width;
  bool is_compact = get_available_name_width (self, columns, false) < required_name_width;
  int name = get_available_name_width (self, columns, is_compact);

  for (guint i = 0; i < G_N_ELEMENTS (hide_order) && name < required_name_width; i++)
    {
      columns &= pinned | ~PV_COLUMN_BIT (hide_order[i]);
      name = get_available_name_width (self, columns, is_compact);
    }

  /* Without fixed widths, the view would measure every cell whenever one changed. */
  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    {
      Column *column = &self->columns[id];
      int width = id == PV_COLUMN_NAME ? CLAMP (name, min_name_width, max_name_width)
                                       : get_width (self, id, is_compact);

      if (width != column->width)
        gtk_column_view_column_set_fixed_width (column->column, width);
      column->width = width;
    }

  return columns;
}

/* An invisible column would still have cell widgets, so unused columns are removed. */
static void
show_columns (PvTableView *self)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  guint unused = rows != nullptr ? rows->empty_columns : G_MAXUINT << PV_COLUMN_FLOP_RATE;
  guint useful = (self->requested_columns & ~unused) | PV_COLUMN_BIT (PV_COLUMN_NAME) |
                 PV_COLUMN_BIT (pv_table_get_sort_column (self->table));
  guint shown = fit_columns (self, useful);
  guint changed = shown ^ self->shown_columns;
  guint index = 0;

  if (rows != nullptr)
    gtk_column_view_column_set_title (self->columns[PV_COLUMN_TIME].column,
                                      pv_column_get_title_for_stats (PV_COLUMN_TIME, rows->stats));

  self->shown_columns = shown;
  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    {
      GtkColumnViewColumn *column = self->columns[id].column;

      if (changed & shown & PV_COLUMN_BIT (id))
        {
          /* GTK 4.8 always appends the widgets of a new column, but reorders those of an existing one. */
          gtk_column_view_append_column (self->view, column);
          gtk_column_view_insert_column (self->view, index, column);
          set_up_title (self, id);
        }
      else if (changed & PV_COLUMN_BIT (id))
        {
          gtk_column_view_remove_column (self->view, column);
        }

      index += (shown & PV_COLUMN_BIT (id)) != 0;
    }

  if (self->overflow_columns != (useful & ~shown))
    {
      self->overflow_columns = useful & ~shown;
      g_signal_emit (self, fitted_signal, 0);
    }
}

static void
on_fit_idle (gpointer data)
{
  PvTableView *self = data;

  self->fit_id = 0;
  show_columns (self);
  if (self->needs_scroll &&
      gtk_adjustment_get_upper (get_scroll (self)) > gtk_adjustment_get_page_size (get_scroll (self)))
    {
      self->needs_scroll = false;
      gtk_adjustment_set_value (get_scroll (self),
                                pv_table_get_selected (self->table) * get_row_height (self) -
                                    gtk_adjustment_get_page_size (get_scroll (self)) / 2);
    }
}

/* The size changes during layout, when columns must not be added or removed. */
static void
queue_fit_columns (PvTableView *self)
{
  if (self->fit_id == 0 && self->table != nullptr)
    self->fit_id = g_idle_add_once (on_fit_idle, self);
}

static void
on_list_height_changed (PvTableView *self)
{
  if (self->needs_scroll)
    queue_fit_columns (self);
}

static void
invalidate_widths (PvTableView *self)
{
  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    self->columns[id].default_width = 0;

  queue_fit_columns (self);
}

static void
pv_table_view_system_setting_changed (GtkWidget *widget, GtkSystemSetting setting)
{
  GTK_WIDGET_CLASS (pv_table_view_parent_class)->system_setting_changed (widget, setting);

  invalidate_widths (PV_TABLE_VIEW (widget));
}

static void
on_table_changed (PvTableView *self, gboolean scroll)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  guint selected = pv_table_get_selected (self->table);
  double row_height = get_row_height (self);
  guint top = PV_NO_ROW;

  if (rows == nullptr)
    return;

  /* Keep the top row in position when rows above it are added or removed, but not when rows are reordered. */
  if (pv_rows_is_nested (rows) && rows->rows->len != g_list_model_get_n_items (G_LIST_MODEL (self->model)))
    top = pv_rows_find (rows, self->top_key);

  /* The list cannot scroll before its first layout. */
  self->needs_scroll =
      selected != PV_NO_ROW && scroll &&
      gtk_adjustment_get_upper (get_scroll (self)) <= gtk_adjustment_get_page_size (get_scroll (self));
  self->is_syncing = true;
  show_columns (self);
  pv_index_list_model_resize (self->model, rows->rows->len);
  gtk_single_selection_set_selected (self->selection, selected);

  if (scroll && selected != PV_NO_ROW)
    scroll_to_row (self, selected);
  else if (top != PV_NO_ROW && top != self->top_position)
    gtk_adjustment_set_value (get_scroll (self), gtk_adjustment_get_value (get_scroll (self)) +
                                                     ((double) top - self->top_position) * row_height);

  refresh_cells (self);
  self->is_syncing = false;
  self->top_key = 0;
  if (!scroll)
    save_top_row (self);
}

static void
on_row_selected (PvTableView *self)
{
  if (self->is_syncing)
    return;

  self->needs_scroll = false;
  pv_table_select (self->table, gtk_single_selection_get_selected (self->selection));
}

static void
on_row_activated (PvTableView *self, guint position)
{
  pv_table_activate (self->table, position);
}

/* The focus stays at an index, but the selected row may have moved to another. */
static GtkWidget *
focus_selected (PvTableView *self)
{
  guint selected = pv_table_get_selected (self->table);

  scroll_to_row (self, selected);
  for (GtkWidget *row = gtk_widget_get_first_child (self->list); row != nullptr;
       row = gtk_widget_get_next_sibling (row))
    if (get_row_position (row) == selected && gtk_widget_grab_focus (row))
      return row;

  return nullptr;
}

static void
step_sideways (PvTableView *self, const PvRow *row, bool inwards)
{
  guint selected = pv_table_get_selected (self->table);

  if (row->has_children && row->is_open != inwards)
    pv_table_set_open (self->table, selected, inwards);
  else if (inwards ? row->is_open : row->parent != PV_NO_ROW)
    pv_table_select (self->table, inwards ? selected + 1 : row->parent);

  focus_selected (self);
}

static gboolean
on_key_pressed (PvTableView *self, guint keyval, guint keycode, GdkModifierType modifiers)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  const PvRow *row = pv_rows_get (rows, pv_table_get_selected (self->table));
  graphene_rect_t box = { 0 };

  if (keyval == GDK_KEY_Menu || (keyval == GDK_KEY_F10 && (modifiers & GDK_SHIFT_MASK)))
    {
      GtkWidget *focused = row != nullptr ? focus_selected (self) : nullptr;

      if (focused != nullptr && gtk_widget_compute_bounds (focused, GTK_WIDGET (self), &box))
        box.origin.y = CLAMP (box.origin.y + box.size.height, 0, gtk_widget_get_height (GTK_WIDGET (self)));
      g_signal_emit (self, menu_signal, 0, 120.0, (double) box.origin.y);
      return GDK_EVENT_STOP;
    }

  if (row != nullptr && pv_rows_is_nested (rows) && (keyval == GDK_KEY_Left || keyval == GDK_KEY_Right))
    {
      step_sideways (self, row, keyval == GDK_KEY_Right);
      return GDK_EVENT_STOP;
    }

  if (row != nullptr && (keyval == GDK_KEY_Up || keyval == GDK_KEY_Down || keyval == GDK_KEY_Return))
    focus_selected (self);

  return GDK_EVENT_PROPAGATE;
}

static void
on_right_click (PvTableView *self, int n_presses, double x, double y)
{
  GtkWidget *row = gtk_widget_pick (GTK_WIDGET (self), x, y, GTK_PICK_DEFAULT);

  while (row != nullptr && gtk_widget_get_parent (row) != self->list)
    row = gtk_widget_get_parent (row);
  if (row == nullptr)
    return;

  pv_table_select (self->table, get_row_position (row));
  gtk_widget_grab_focus (row);
  g_signal_emit (self, menu_signal, 0, x, y);
}

static int
record_compared_column (gconstpointer a, gconstpointer b, gpointer data)
{
  Column *column = data;

  column->view->compared_column = column->id;
  return GTK_ORDERING_SMALLER;
}

/* Before GTK 4.10 the view's sorter does not expose its column. Comparing any two objects calls that column's
 * sorter, which records it. */
static void
on_sorter_changed (PvTableView *self)
{
  if (!self->is_syncing &&
      gtk_sorter_compare (gtk_column_view_get_sorter (self->view), self, self->view) != GTK_ORDERING_EQUAL)
    pv_table_view_sort (self, self->compared_column);
}

static void
pv_table_view_dispose (GObject *object)
{
  PvTableView *self = PV_TABLE_VIEW (object);

  self->is_syncing = true;
  G_OBJECT_CLASS (pv_table_view_parent_class)->dispose (object);

  g_clear_handle_id (&self->fit_id, g_source_remove);
  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    g_clear_object (&self->columns[id].column);
  g_clear_object (&self->selection);
  g_clear_object (&self->table);
}

static void
pv_table_view_class_init (PvTableViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_table_view_dispose;
  widget_class->system_setting_changed = pv_table_view_system_setting_changed;

  fitted_signal = pv_signal_new (klass, "fitted");
  menu_signal = g_signal_new ("menu", PV_TYPE_TABLE_VIEW, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                              G_TYPE_NONE, 2, G_TYPE_DOUBLE, G_TYPE_DOUBLE);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-table-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTableView, view);
  gtk_widget_class_bind_template_callback (widget_class, on_row_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_key_pressed);
  gtk_widget_class_bind_template_callback (widget_class, on_right_click);
}

static void
create_column (PvTableView *self, PvColumn id)
{
  Column *column = &self->columns[id];
  GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
  g_autoptr (GtkCustomSorter) sorter = gtk_custom_sorter_new (record_compared_column, column, nullptr);

  g_signal_connect_swapped (factory, "setup", G_CALLBACK (on_setup), column);
  g_signal_connect (factory, "bind", G_CALLBACK (on_bind), nullptr);

  *column = (Column){ self, id, gtk_column_view_column_new (pv_column_get_title (id), factory) };
  gtk_column_view_column_set_sorter (column->column, GTK_SORTER (sorter));
  gtk_column_view_column_set_resizable (column->column, true);
  gtk_column_view_column_set_expand (column->column, true);
}

static void
pv_table_view_init (PvTableView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  self->header = gtk_widget_get_first_child (GTK_WIDGET (self->view));
  self->list = gtk_widget_get_last_child (GTK_WIDGET (self->view));

  /* Numbers are left-to-right in every language, and the cells are drawn that way. */
  gtk_widget_set_direction (GTK_WIDGET (self->view), GTK_TEXT_DIR_LTR);

  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    create_column (self, id);

  self->model = g_object_new (PV_TYPE_INDEX_LIST_MODEL, nullptr);
  self->selection = gtk_single_selection_new (G_LIST_MODEL (self->model));
  gtk_single_selection_set_autoselect (self->selection, false);
  gtk_single_selection_set_can_unselect (self->selection, true);
  gtk_column_view_set_model (self->view, GTK_SELECTION_MODEL (self->selection));
  pv_table_accessibility_enable (self->view);
}

static void
show_order (PvTableView *self)
{
  self->is_syncing = true;
  gtk_column_view_sort_by_column (self->view, nullptr, GTK_SORT_ASCENDING);
  show_columns (self);
  gtk_column_view_sort_by_column (self->view, self->columns[pv_table_get_sort_column (self->table)].column,
                                  self->is_descending ? GTK_SORT_DESCENDING : GTK_SORT_ASCENDING);
  self->is_syncing = false;
}

void
pv_table_view_set_table (PvTableView *self, PvTable *table, const char *name)
{
  self->table = g_object_ref (table);
  self->is_descending = true;
  pv_accessible_set_name (self->view, name);
  show_order (self);

  pv_signal_connect (table, "changed", G_CALLBACK (on_table_changed), self);
  pv_signal_connect (self->selection, "notify::selected", G_CALLBACK (on_row_selected), self);
  pv_signal_connect (gtk_column_view_get_sorter (self->view), "changed", G_CALLBACK (on_sorter_changed),
                     self);
  pv_signal_connect (gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (self->view)), "notify::page-size",
                     G_CALLBACK (queue_fit_columns), self);
  /* The widget inherits its window's font only when it is mapped. */
  g_signal_connect (self, "map", G_CALLBACK (invalidate_widths), nullptr);
  pv_signal_connect (get_scroll (self), "changed", G_CALLBACK (on_list_height_changed), self);
  pv_signal_connect (get_scroll (self), "value-changed", G_CALLBACK (save_top_row), self);
}

void
pv_table_view_request_columns (PvTableView *self, guint columns, guint pinned)
{
  self->requested_columns = columns;
  self->pinned_columns |= pinned;
  show_columns (self);
}

void
pv_table_view_widen_names (PvTableView *self, bool are_wide)
{
  self->has_wide_names = are_wide;
  show_columns (self);
}

guint
pv_table_view_get_columns (PvTableView *self)
{
  return self->shown_columns | self->overflow_columns;
}

guint
pv_table_view_get_overflow_columns (PvTableView *self)
{
  return self->overflow_columns;
}

void
pv_table_view_sort (PvTableView *self, PvColumn column)
{
  /* A numeric column is first sorted in descending order. */
  self->is_descending =
      column == pv_table_get_sort_column (self->table) ? !self->is_descending : !pv_column_is_text (column);

  pv_table_sort (self->table, column, self->is_descending);
  show_order (self);
  gtk_adjustment_set_value (get_scroll (self), 0);
}

void
pv_table_view_set_header_menu (PvTableView *self, GMenuModel *menu)
{
  for (PvColumn id = 0; id < PV_N_COLUMNS; id++)
    gtk_column_view_column_set_header_menu (self->columns[id].column, menu);
}

void
pv_table_view_focus_rows (PvTableView *self)
{
  if (pv_rows_get (pv_table_get_rows (self->table), 0) == nullptr)
    return;

  if (pv_table_get_selected (self->table) == PV_NO_ROW)
    pv_table_select (self->table, 0);
  focus_selected (self);
}
