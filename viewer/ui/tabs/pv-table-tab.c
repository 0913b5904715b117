#include "config.h"

#include "pv-table-tab.h"

#include <glib/gi18n.h>

#include "session/core/pv-job.h"
#include "session/core/pv-processes.h"
#include "session/tabs/pv-attribute-keys.h"
#include "session/tabs/pv-rows-text.h"

#include "ui/accessibility/pv-accessible-label.h"
#include "pv-table-view.h"
#include "ui/widgets/pv-tab.h"
#include "trace/capture-info.h"
#include "trace/capture-weight.h"
#include "query/capture-processes.h"
#include "report/capture-attribute-description.h"

#define ALL_COLUMNS ((PV_COLUMN_BIT (PV_N_COLUMNS) - 1) & ~PV_IMBALANCE_COLUMNS)

/* The drop-down, not the menu, controls the process column. */
#define AVAILABLE_COLUMNS (ALL_COLUMNS & ~PV_COLUMN_BIT (PV_COLUMN_PROCESS))
#define STATISTICS_COLUMNS (ALL_COLUMNS & ~PV_COLUMN_BIT (PV_COLUMN_SHARE) & ~PV_COLUMN_BIT (PV_COLUMN_TIME))
#define CALL_TREE_COLUMNS                                                                                    \
  (ALL_COLUMNS & ~PV_COLUMN_BIT (PV_COLUMN_GROUP) & ~PV_COLUMN_BIT (PV_COLUMN_TOTAL) &                       \
   ~PV_COLUMN_BIT (PV_COLUMN_STDDEV) & ~PV_COLUMN_BIT (PV_COLUMN_CALL_RATE) &                                \
   ~PV_COLUMN_BIT (PV_COLUMN_P50) & ~PV_COLUMN_BIT (PV_COLUMN_P90) &                                         \
   ~PV_COLUMN_BIT (PV_COLUMN_SELF_SAMPLES))

/* Statistics gain these when they list sampled functions. */
#define FUNCTION_COLUMNS (PV_COLUMN_BIT (PV_COLUMN_SHARE) | PV_COLUMN_BIT (PV_COLUMN_TIME))

/* An attribute's name is truncated to this, since it sets the width of its drop-down. */
constexpr guint MAX_KEY_LENGTH = 20;

/* The items of the drop-down. The last is there only with several processes. */
enum
{
  BY_THREAD,
  MERGED,
  BY_PROCESS,
};

struct _PvTableTab
{
  AdwBin parent_instance;

  PvTableView *view;
  GtkLabel *placeholder;
  GtkWidget *focus_bar;
  GtkLabel *focus_label;
  GtkWidget *verdict_bar;
  GtkLabel *verdict;
  GtkWidget *controls;
  GtkWidget *direction;
  GtkWidget *threads;
  GtkWidget *processes;
  GtkDropDown *grouping;
  GtkWidget *grouping_spinner;
  GtkEditable *filter;
  GMenu *menu;
  GMenu *tree_menu;
  GMenu *columns_menu;
  GMenu *sort_menu;
  GtkWidget *popover;

  PvSession *session;
  PvTable *table;
  GSimpleActionGroup *actions;
  PvJob *copy_job;
  PvAttributeKeys *attribute_keys; /* of statistics: the items of grouping after the first */
  guint columns;
  bool hides_samples;
  bool lists_functions; /* of statistics */
  bool has_final_stats; /* of a call tree */
};

G_DEFINE_FINAL_TYPE (PvTableTab, pv_table_tab, ADW_TYPE_BIN)

typedef struct
{
  PvRows *rows;
  guint columns;
  bool as_csv;
  char *text;
} CopyJob;

static void
free_copy_job (gpointer data)
{
  CopyJob *copy = data;

  pv_rows_unref (copy->rows);
  g_free (copy->text);
  g_free (copy);
}

static void
format_rows (gpointer data, GCancellable *cancellable)
{
  CopyJob *copy = data;

  copy->text = (copy->as_csv ? pv_rows_to_csv : pv_rows_to_text) (copy->rows, copy->columns);
}

static void
set_clipboard (gpointer self, gpointer data)
{
  CopyJob *copy = data;
  GtkWidget *toasts = gtk_widget_get_ancestor (self, ADW_TYPE_TOAST_OVERLAY);
  guint n_rows = copy->rows->rows->len;
  g_autofree char *title = g_strdup_printf (ngettext ("Copied %u row", "Copied %u rows", n_rows), n_rows);

  gdk_clipboard_set_text (gtk_widget_get_clipboard (self), copy->text);
  if (toasts != nullptr)
    adw_toast_overlay_add_toast (ADW_TOAST_OVERLAY (toasts),
                                 g_object_new (ADW_TYPE_TOAST, "title", title, "timeout", 2, nullptr));
  free_copy_job (copy);
}

static void
copy_rows (GSimpleAction *action, GVariant *format, gpointer data)
{
  PvTableTab *self = data;
  CopyJob copy = { pv_table_get_rows (self->table), pv_table_view_get_columns (self->view),
                   g_str_equal (g_variant_get_string (format, nullptr), "csv") };

  if (copy.rows == nullptr)
    return;

  pv_rows_ref (copy.rows);
  pv_job_submit (self->copy_job, g_memdup2 (&copy, sizeof copy));
}

static void
open_all (PvTable *table, GVariant *is_open)
{
  pv_table_set_all_open (table, g_variant_get_boolean (is_open));
}

static void
focus_subtree (PvTable *table, GVariant *everywhere)
{
  pv_table_focus (table, g_variant_get_boolean (everywhere));
}

static void
show_straggler (PvTableTab *self)
{
  const CaptureImbalance *imbalance = pv_table_get_rows (self->table)->imbalance;
  PvSelection *selection = pv_session_get_selection (self->session);

  /* Clear the selection first, so that the timeline scrolls even if the event is already selected. */
  pv_selection_set (selection, nullptr, PV_ANY_THREAD);
  g_object_set (pv_session_get_lane_order (self->session), "view", "threads", nullptr);
  pv_selection_set (
      selection, imbalance->cause,
      pv_process_choose_thread (imbalance->stats, imbalance->straggler->process, imbalance->cause));
}

static void
sort_rows (GSimpleAction *action, GVariant *column, gpointer self)
{
  pv_table_view_sort (PV_TABLE_TAB (self)->view, MIN (g_variant_get_uint32 (column), PV_N_COLUMNS - 1));
}

static void
toggle_column (GSimpleAction *action, GVariant *is_requested, PvTableTab *self)
{
  guint bit = PV_COLUMN_BIT (GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (action), "column")));

  self->columns = g_variant_get_boolean (is_requested) ? self->columns | bit : self->columns & ~bit;
  g_simple_action_set_state (action, is_requested);
  pv_table_view_request_columns (self->view, self->columns, bit);
}

static void
widen_names (GSimpleAction *action, GVariant *are_wide, gpointer self)
{
  g_simple_action_set_state (action, are_wide);
  pv_table_view_widen_names (PV_TABLE_TAB (self)->view, g_variant_get_boolean (are_wide));
}

/* An overflow column is unchecked, so that choosing it shows it. */
static void
update_column_actions (PvTableTab *self)
{
  guint checked = self->columns & ~pv_table_view_get_overflow_columns (self->view);

  for (PvColumn column = 0; column < PV_N_COLUMNS; column++)
    {
      g_autofree char *name = g_strdup_printf ("show-column-%u", column);
      GAction *action = g_action_map_lookup_action (G_ACTION_MAP (self->actions), name);

      if (action != nullptr)
        g_simple_action_set_state (G_SIMPLE_ACTION (action),
                                   g_variant_new_boolean ((checked & PV_COLUMN_BIT (column)) != 0));
    }
}

static void
show_verdict (PvTableTab *self, const CaptureImbalance *imbalance)
{
  g_autofree char *verdict = capture_imbalance_describe (imbalance);

  gtk_label_set_label (self->verdict, verdict);
  gtk_widget_set_visible (self->verdict_bar, true);
  pv_action_set_enabled (self->actions, "show-straggler", imbalance->straggler != nullptr);
}

static void
on_table_changed (PvTableTab *self)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  const PvRow *row = pv_rows_get (rows, pv_table_get_selected (self->table));
  PvLanes *lanes = pv_session_get_all_lanes (self->session);
  g_autofree char *focused = pv_table_describe_focus (self->table);

  gtk_widget_set_visible (GTK_WIDGET (self->placeholder), rows != nullptr && rows->rows->len == 0);
  gtk_label_set_label (self->placeholder, *pv_table_get_filter (self->table) != '\0'
                                              ? _ ("No event matches the filter")
                                          : focused != nullptr ? _ ("No such call in this range")
                                          : lanes != nullptr && pv_lanes_needs_threads_view (lanes)
                                              ? _ ("No zones or stack samples in this range")
                                              : _ ("No zones or async spans"));

  if (!pv_table_is_busy (self->table))
    gtk_widget_set_visible (self->grouping_spinner, false);
  gtk_widget_set_visible (self->focus_bar, focused != nullptr);
  gtk_label_set_label (self->focus_label, focused);
  pv_action_set_enabled (self->actions, "unfocus", focused != nullptr);
  pv_action_set_enabled (self->actions, "focus",
                         row != nullptr && row->event != nullptr && row->node != nullptr);

  pv_action_set_enabled (self->actions, "go-to-slowest", row != nullptr && row->kind == PV_ROW_VALUE);

  if (rows != nullptr && rows->imbalance != nullptr)
    show_verdict (self, rows->imbalance);
}

static void
show_process_choices (PvTableTab *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);
  GListModel *choices = gtk_drop_down_get_model (GTK_DROP_DOWN (self->threads));

  if (stats == nullptr || capture_stats_count_primary_processes (stats) < 2)
    return;

  if (!gtk_widget_get_visible (self->threads))
    gtk_widget_set_visible (self->processes, true);
  else if (g_list_model_get_n_items (choices) == BY_PROCESS)
    gtk_string_list_append (GTK_STRING_LIST (choices), _ ("By process"));
}

static void
on_key_added (PvTableTab *self, const char *key)
{
  g_autofree char *name = capture_describe_truncated_text (key, MAX_KEY_LENGTH);

  gtk_string_list_take (GTK_STRING_LIST (gtk_drop_down_get_model (self->grouping)),
                        /* Translators: a table is grouped by the attribute with this name. */
                        g_strdup_printf (_ ("By %s"), name));
  gtk_widget_set_visible (GTK_WIDGET (self->grouping), true);
}

static void
update_attribute_keys (PvTableTab *self)
{
  pv_attribute_keys_update (self->attribute_keys);
}

static void
on_grouping_chosen (PvTableTab *self)
{
  guint position = gtk_drop_down_get_selected (self->grouping);

  if (self->attribute_keys == nullptr)
    return;

  pv_table_set_group_key (
      self->table, position > 0 ? pv_attribute_keys_get (self->attribute_keys, position - 1) : nullptr);
  gtk_widget_set_visible (self->grouping_spinner, pv_table_is_busy (self->table));
}

static void
go_to_slowest (PvTableTab *self)
{
  pv_table_activate (self->table, pv_table_get_selected (self->table));
}

static void
on_span_found (PvTableTab *self, const CaptureSpan *span)
{
  pv_session_reveal_span (self->session, span);
}

static void
on_new_stats (PvTableTab *self)
{
  CaptureStats *stats = pv_session_get_scoped_stats (self->session);

  if (stats != nullptr)
    pv_table_set_stats (self->table, stats, pv_session_is_live (self->session));
}

/* Whether stack samples are all that the trace has for a table. */
static bool
has_only_samples (PvTableTab *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);

  return stats != nullptr && stats->n_events == 0 &&
         capture_trace_get_info (pv_session_get_trace (self->session)).has_samples;
}

static void
update_tree_samples (PvTableTab *self)
{
  PvSelection *selection = pv_session_get_selection (self->session);
  bool has_samples = capture_trace_get_info (pv_session_get_trace (self->session)).has_samples;

  pv_action_set_enabled (self->actions, "show-samples", has_samples && !has_only_samples (self));
  pv_table_set_with_samples (self->table, has_samples && !self->hides_samples);
  if (self->has_final_stats || pv_session_is_live (self->session) ||
      pv_session_get_stats (self->session) == nullptr)
    return;

  self->has_final_stats = true;
  if (has_only_samples (self) && pv_selection_get_event (selection) == nullptr &&
      pv_selection_get_thread (selection) == PV_ANY_THREAD)
    pv_table_open_hot_path (self->table);
}

static void
toggle_samples (GSimpleAction *action, GVariant *are_shown, gpointer data)
{
  PvTableTab *self = data;

  g_simple_action_set_state (action, are_shown);
  self->hides_samples = !g_variant_get_boolean (are_shown);
  update_tree_samples (self);
}

static void
update_function_rows (PvTableTab *self)
{
  if (self->lists_functions == has_only_samples (self))
    return;

  self->lists_functions = !self->lists_functions;
  self->columns =
      self->lists_functions ? self->columns | FUNCTION_COLUMNS : self->columns & ~FUNCTION_COLUMNS;
  pv_table_set_with_samples (self->table, self->lists_functions);
  pv_table_view_request_columns (self->view, self->columns, 0);
  update_column_actions (self);
}

static void
on_event_selected (PvTableTab *self)
{
  pv_table_follow_selection (self->table);
}

static void
on_shape_chosen (PvTableTab *self)
{
  guint threads = gtk_drop_down_get_selected (GTK_DROP_DOWN (self->threads));

  pv_table_set_per_process (self->table, threads == BY_PROCESS);
  pv_table_set_shape (self->table, threads != BY_THREAD,
                      gtk_drop_down_get_selected (GTK_DROP_DOWN (self->direction)) == 1);
}

static void
on_processes_chosen (PvTableTab *self)
{
  pv_table_set_per_process (self->table, gtk_drop_down_get_selected (GTK_DROP_DOWN (self->processes)) == 1);
}

static void
on_filter_changed (PvTableTab *self)
{
  pv_table_set_filter (self->table, gtk_editable_get_text (self->filter));
}

static void
on_filter_activated (PvTableTab *self)
{
  pv_table_view_focus_rows (self->view);
}

static void
on_filter_stopped (PvTableTab *self)
{
  gtk_editable_set_text (self->filter, "");
}

static void
on_menu_requested (PvTableTab *self, double x, double y)
{
  gtk_widget_translate_coordinates (GTK_WIDGET (self->view), GTK_WIDGET (self), x, y, &x, &y);
  if (self->popover == nullptr)
    {
      self->popover = gtk_popover_menu_new_from_model (G_MENU_MODEL (self->menu));
      gtk_popover_set_has_arrow (GTK_POPOVER (self->popover), false);
      gtk_widget_set_halign (self->popover, GTK_ALIGN_START);
      gtk_widget_set_parent (self->popover, GTK_WIDGET (self));
    }

  gtk_popover_set_pointing_to (GTK_POPOVER (self->popover), &(GdkRectangle){ (int) x, (int) y, 1, 1 });
  gtk_popover_popup (GTK_POPOVER (self->popover));
}

static void
pv_table_tab_dispose (GObject *object)
{
  PvTableTab *self = PV_TABLE_TAB (object);

  g_clear_pointer (&self->popover, gtk_widget_unparent);
  g_clear_pointer (&self->copy_job, pv_job_free);

  G_OBJECT_CLASS (pv_table_tab_parent_class)->dispose (object);

  g_clear_object (&self->actions);
  g_clear_object (&self->table);
  g_clear_object (&self->session);
  g_clear_object (&self->attribute_keys);
}

static void
pv_table_tab_class_init (PvTableTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_table_tab_dispose;

  g_type_ensure (PV_TYPE_TABLE_VIEW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-table-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, view);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, placeholder);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, focus_bar);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, focus_label);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, verdict_bar);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, verdict);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, processes);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, grouping);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, grouping_spinner);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, controls);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, direction);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, threads);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, filter);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, menu);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, tree_menu);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, columns_menu);
  gtk_widget_class_bind_template_child (widget_class, PvTableTab, sort_menu);
  gtk_widget_class_bind_template_callback (widget_class, on_shape_chosen);
  gtk_widget_class_bind_template_callback (widget_class, on_processes_chosen);
  gtk_widget_class_bind_template_callback (widget_class, on_grouping_chosen);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_stopped);
  gtk_widget_class_bind_template_callback (widget_class, on_menu_requested);
}

static void
pv_table_tab_init (PvTableTab *self)
{
  static const GActionEntry entries[] = {
    { "copy", copy_rows, "s" },
    { "sort", sort_rows, "u" },
    { "wide-names", nullptr, nullptr, "false", widen_names },
    { "show-samples", nullptr, nullptr, "true", toggle_samples },
  };

  self->copy_job = pv_job_new (format_rows, set_clipboard, free_copy_job, self);
  self->actions = g_simple_action_group_new ();
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries), self);

  gtk_widget_init_template (GTK_WIDGET (self));
  pv_action_add (self->actions, "filter", nullptr, G_CALLBACK (gtk_widget_grab_focus), self->filter);
  pv_action_add (self->actions, "go-to-slowest", nullptr, G_CALLBACK (go_to_slowest), self);
  pv_action_set_enabled (self->actions, "go-to-slowest", false);
  pv_accessible_label_set_up_group (gtk_widget_get_parent (GTK_WIDGET (self->verdict)));
  gtk_widget_insert_action_group (GTK_WIDGET (self), "table", G_ACTION_GROUP (self->actions));
  gtk_widget_insert_action_group (self->controls, "table", G_ACTION_GROUP (self->actions));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
}

static void
add_column_actions (PvTableTab *self, PvColumn column)
{
  g_autofree char *sort_action = g_strdup_printf ("table.sort(uint32 %u)", column);
  g_autofree char *detailed = g_strdup_printf ("table.show-column-%u", column);
  g_autoptr (GSimpleAction) action =
      g_simple_action_new_stateful (strchr (detailed, '.') + 1, nullptr,
                                    g_variant_new_boolean ((self->columns & PV_COLUMN_BIT (column)) != 0));

  g_menu_append (self->sort_menu, pv_column_get_title (column), sort_action);
  if (column == PV_COLUMN_NAME)
    return;

  g_object_set_data (G_OBJECT (action), "column", GUINT_TO_POINTER (column));
  g_signal_connect (action, "change-state", G_CALLBACK (toggle_column), self);
  g_action_map_add_action (G_ACTION_MAP (self->actions), G_ACTION (action));
  g_menu_append (self->columns_menu, pv_column_get_title (column), detailed);
}

/* @self->table and @self->columns must be set. */
static void
set_up_table (PvTableTab *self, PvSession *session, const char *name, guint available)
{
  self->session = g_object_ref (session);
  if (!capture_trace_has_counts (pv_session_get_trace (session)))
    {
      self->columns = (self->columns & PV_WEIGHT_COLUMNS) | PV_COLUMN_BIT (PV_COLUMN_TIME);
      available &= PV_WEIGHT_COLUMNS;
    }

  for (PvColumn column = 0; column < PV_N_COLUMNS; column++)
    if (available & PV_COLUMN_BIT (column))
      add_column_actions (self, column);

  pv_table_view_set_table (self->view, self->table, name);
  pv_signal_connect (self->view, "fitted", G_CALLBACK (update_column_actions), self);
  pv_table_view_request_columns (self->view, self->columns, 0);
  pv_table_view_set_header_menu (self->view, G_MENU_MODEL (self->columns_menu));

  pv_signal_connect (self->table, "changed", G_CALLBACK (on_table_changed), self);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::scoped-stats", G_CALLBACK (on_new_stats));
  pv_tab_subscribe (GTK_WIDGET (self), pv_session_get_selection (session), "notify::event",
                    G_CALLBACK (on_event_selected));
}

void
pv_table_tab_show_call_tree (PvTableTab *self, PvSession *session)
{
  g_menu_prepend_section (self->menu, nullptr, G_MENU_MODEL (self->tree_menu));
  self->table = pv_table_new (false, pv_session_get_selection (session));
  pv_action_add (self->actions, "open-all", "b", G_CALLBACK (open_all), self->table);
  pv_action_add (self->actions, "open-hot-path", nullptr, G_CALLBACK (pv_table_open_hot_path), self->table);
  pv_action_add (self->actions, "focus", "b", G_CALLBACK (focus_subtree), self->table);
  pv_action_add (self->actions, "unfocus", nullptr, G_CALLBACK (pv_table_unfocus), self->table);
  self->columns = CALL_TREE_COLUMNS;
  set_up_table (self, session, _ ("Call tree"), AVAILABLE_COLUMNS);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::stats", G_CALLBACK (update_tree_samples));
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::stats", G_CALLBACK (show_process_choices));
}

void
pv_table_tab_show_statistics (PvTableTab *self, PvSession *session)
{
  gtk_widget_hide (self->direction);
  gtk_widget_hide (self->threads);
  self->table = pv_table_new (true, pv_session_get_selection (session));
  self->columns = STATISTICS_COLUMNS;
  set_up_table (self, session, _ ("Statistics"), AVAILABLE_COLUMNS);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::stats", G_CALLBACK (update_function_rows));
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::stats", G_CALLBACK (show_process_choices));
  if (!capture_trace_has_timeline (pv_session_get_trace (session)))
    return;

  self->attribute_keys = pv_attribute_keys_new (session);
  pv_signal_connect (self->attribute_keys, "added", G_CALLBACK (on_key_added), self);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::stats", G_CALLBACK (update_attribute_keys));
  pv_tab_subscribe (GTK_WIDGET (self), pv_session_get_selection (session), "notify::span",
                    G_CALLBACK (update_attribute_keys));
  pv_signal_connect (self->table, "span-found", G_CALLBACK (on_span_found), self);
}

void
pv_table_tab_show_imbalance (PvTableTab *self, PvSession *session)
{
  pv_action_add (self->actions, "show-straggler", nullptr, G_CALLBACK (show_straggler), self);
  pv_action_set_enabled (self->actions, "show-straggler", false);
  gtk_widget_hide (self->direction);
  gtk_widget_hide (self->threads);
  self->table = pv_table_new_imbalance (pv_session_get_selection (session));
  self->columns = PV_IMBALANCE_COLUMNS | PV_COLUMN_BIT (PV_COLUMN_NAME) | PV_COLUMN_BIT (PV_COLUMN_GROUP);
  set_up_table (self, session, _ ("Imbalance"), self->columns);
}
