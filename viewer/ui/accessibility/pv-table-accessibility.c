/* A column view holds a header and a list. The header holds a title for each column, and each row of the list
 * a box for each column, with the factory's widget in it. */
#include "config.h"

#include "pv-table-accessibility.h"
#include "pv-accessible-label.h"

#define TEXT_KEY "pv-cell-text"
#define EXPANDER_KEY "pv-cell-expander"
#define WATCHED_KEY "pv-row-watched"

enum
{
  EXPANDER_NONE,
  EXPANDER_COLLAPSED,
  EXPANDER_EXPANDED,
};

static GtkWidget *
get_row (GtkWidget *cell)
{
  GtkWidget *box = gtk_widget_get_parent (cell);
  GtkWidget *row = box != nullptr ? gtk_widget_get_parent (box) : nullptr;

  return row != nullptr && GTK_IS_LIST_VIEW (gtk_widget_get_parent (row)) ? row : nullptr;
}

static GtkWidget *
get_cell (GtkWidget *box)
{
  return box != nullptr ? gtk_widget_get_first_child (box) : nullptr;
}

static const char *
get_text (GtkWidget *cell)
{
  const char *text = cell != nullptr ? g_object_get_data (G_OBJECT (cell), TEXT_KEY) : nullptr;

  return text != nullptr ? text : "";
}

static GtkWidget *
get_nth_child (GtkWidget *parent, guint index)
{
  GtkWidget *child = gtk_widget_get_first_child (parent);

  for (; child != nullptr && index > 0; index--)
    child = gtk_widget_get_next_sibling (child);

  return child;
}

static char *
describe_row (GtkWidget *row, bool is_detailed)
{
  GtkWidget *view = gtk_widget_get_ancestor (row, GTK_TYPE_COLUMN_VIEW);
  GListModel *columns = gtk_column_view_get_columns (GTK_COLUMN_VIEW (view));
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < g_list_model_get_n_items (columns); i++)
    {
      g_autoptr (GtkColumnViewColumn) column = g_list_model_get_item (columns, i);
      GtkWidget *cell = get_cell (get_nth_child (row, i));
      GtkWidget *title = get_nth_child (gtk_widget_get_first_child (view), i);

      if (*get_text (cell) == '\0')
        continue;

      if (text->len > 0)
        g_string_append (text, is_detailed ? "\n" : ", ");
      if (i > 0 || is_detailed)
        g_string_append_printf (text, is_detailed ? "%s: " : "%s ",
                                gtk_column_view_column_get_title (column));
      g_string_append (text, get_text (cell));

      const char *tooltip = gtk_widget_get_tooltip_text (cell);
      if (tooltip == nullptr && title != nullptr)
        tooltip = gtk_widget_get_tooltip_text (title);
      if (is_detailed && tooltip != nullptr && !g_str_equal (tooltip, get_text (cell)) &&
          strchr (tooltip, '\n') == nullptr)
        g_string_append_printf (text, " — %s", tooltip);
    }

  return g_string_free (text, false);
}

static void
set_short_name (GtkWidget *row)
{
  pv_accessible_set_name (row, get_text (get_cell (gtk_widget_get_first_child (row))));
  gtk_accessible_reset_state (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_STATE_EXPANDED);
}

static void
update_expanded_state (GtkWidget *row)
{
  GtkWidget *cell = get_cell (gtk_widget_get_first_child (row));
  int expander =
      cell != nullptr ? GPOINTER_TO_INT (g_object_get_data (G_OBJECT (cell), EXPANDER_KEY)) : EXPANDER_NONE;

  if (expander == EXPANDER_NONE)
    gtk_accessible_reset_state (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_STATE_EXPANDED);
  else
    gtk_accessible_update_state (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_STATE_EXPANDED,
                                 expander == EXPANDER_EXPANDED, -1);
}

static void
set_full_name (GtkWidget *row)
{
  g_autofree char *name = describe_row (row, false);

  pv_accessible_set_name (row, name);
  update_expanded_state (row);
}

static gboolean
rename_focused (gpointer row)
{
  if (gtk_widget_is_focus (row))
    set_full_name (row);

  return G_SOURCE_REMOVE;
}

/* Only a change of the first cell renames a row. Otherwise every update of a recording's statistics would be
 * announced. */
static void
rename_row (GtkWidget *cell)
{
  GtkWidget *row = get_row (cell);

  if (row == nullptr || get_cell (gtk_widget_get_first_child (row)) != cell)
    return;

  if (g_object_get_data (G_OBJECT (row), WATCHED_KEY) == nullptr)
    {
      GtkEventController *focus = gtk_event_controller_focus_new ();

      g_signal_connect_swapped (focus, "enter", G_CALLBACK (set_full_name), row);
      g_signal_connect_swapped (focus, "leave", G_CALLBACK (set_short_name), row);
      gtk_widget_add_controller (row, focus);
      g_object_set_data (G_OBJECT (row), WATCHED_KEY, focus);
    }

  /* Deferred until the other cells have been updated. */
  if (gtk_widget_is_focus (row))
    g_idle_add_full (G_PRIORITY_HIGH_IDLE, rename_focused, g_object_ref (row), g_object_unref);
  else
    set_short_name (row);
}

void
pv_table_accessibility_set_text (GtkWidget *cell, const char *text)
{
  const char *old = g_object_get_data (G_OBJECT (cell), TEXT_KEY);

  if (g_strcmp0 (old, text) == 0)
    return;

  /* The cell may not have a parent row yet. */
  if (old == nullptr)
    g_signal_connect (cell, "notify::root", G_CALLBACK (rename_row), nullptr);

  g_object_set_data_full (G_OBJECT (cell), TEXT_KEY, g_strdup (text), g_free);
  rename_row (cell);
}

void
pv_table_accessibility_set_expander (GtkWidget *cell, bool has_children, bool is_open)
{
  int expander = !has_children ? EXPANDER_NONE : is_open ? EXPANDER_EXPANDED : EXPANDER_COLLAPSED;

  if (expander == GPOINTER_TO_INT (g_object_get_data (G_OBJECT (cell), EXPANDER_KEY)))
    return;

  g_object_set_data (G_OBJECT (cell), EXPANDER_KEY, GINT_TO_POINTER (expander));

  /* Orca announces the state change of any row, not only of the focused one. */
  if (get_row (cell) != nullptr && gtk_widget_is_focus (get_row (cell)))
    update_expanded_state (get_row (cell));
}

char *
pv_table_accessibility_describe_row (GtkWidget *widget)
{
  return g_object_get_data (G_OBJECT (widget), WATCHED_KEY) != nullptr ? describe_row (widget, true)
                                                                       : nullptr;
}

static gboolean
move_focus_out (GtkWidget *view, GVariant *direction, gpointer unused)
{
  gtk_widget_set_can_focus (view, false);
  g_signal_emit_by_name (gtk_widget_get_root (view), "move-focus", g_variant_get_int32 (direction));
  gtk_widget_set_can_focus (view, true);

  return true;
}

static void
add_exit_shortcut (GtkShortcutController *keys, const char *trigger, GtkDirectionType direction)
{
  gtk_shortcut_controller_add_shortcut (
      keys, gtk_shortcut_new_with_arguments (gtk_shortcut_trigger_parse_string (trigger),
                                             gtk_callback_action_new (move_focus_out, nullptr, nullptr), "i",
                                             direction));
}

/* Orca treats a list's selection change as a focus change, and would announce the table at each move in the
 * timeline. GTK connects the handler that emits the event after this one, when the list is first queried. */
static void
on_selection_changed (GtkSelectionModel *model, guint position, guint n_items, GtkWidget *view)
{
  if (gtk_widget_get_focus_child (view) == nullptr)
    g_signal_stop_emission_by_name (model, "selection-changed");
}

void
pv_table_accessibility_enable (GtkColumnView *view)
{
  GtkEventController *keys = gtk_shortcut_controller_new ();

  add_exit_shortcut (GTK_SHORTCUT_CONTROLLER (keys), "Tab|KP_Tab", GTK_DIR_TAB_FORWARD);
  add_exit_shortcut (GTK_SHORTCUT_CONTROLLER (keys), "<Shift>Tab|<Shift>KP_Tab", GTK_DIR_TAB_BACKWARD);
  gtk_widget_add_controller (GTK_WIDGET (view), keys);

  g_signal_connect_object (gtk_column_view_get_model (view), "selection-changed",
                           G_CALLBACK (on_selection_changed), view, 0);

  /* The header is unreachable by Tab. Each table's menu has its commands. */
  gtk_widget_set_focusable (gtk_widget_get_first_child (GTK_WIDGET (view)), false);

  /* GTK 4.8 would use the type name, which is announced before every row. */
  pv_accessible_set_name (gtk_widget_get_last_child (GTK_WIDGET (view)), "");
}
