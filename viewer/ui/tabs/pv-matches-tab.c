#include "config.h"

#include "pv-matches-tab.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-span-condition.h"
#include "ui/widgets/pv-text-table.h"

static const struct
{
  const char *title;
  bool is_numeric;
} columns[PV_N_MATCH_COLUMNS] = {
  [PV_MATCH_COLUMN_NAME] = { N_ ("Name") },
  [PV_MATCH_COLUMN_DURATION] = { N_ ("Duration"), true },
  [PV_MATCH_COLUMN_START] = { N_ ("Start"), true },
  [PV_MATCH_COLUMN_THREAD] = { N_ ("Thread") },
  [PV_MATCH_COLUMN_ATTRIBUTES] = { N_ ("Attributes") },
};

struct _PvMatchesTab
{
  AdwBin parent_instance;

  PvTextTable *table;
  PvSession *session;
  PvQuery *query;
  GtkWidget *previous_tab; /* weak; shown again when the search ends */
};

G_DEFINE_FINAL_TYPE (PvMatchesTab, pv_matches_tab, ADW_TYPE_BIN)

static char *
format_cell (gpointer data, guint position, guint column)
{
  PvMatchesTab *self = data;
  const PvQueryResult *result = pv_query_get_result (self->query);
  const CaptureStats *stats = pv_session_get_stats (self->session);
  const char *text = result != nullptr ? pv_query_result_get_text (result, position, column) : nullptr;
  int64_t value;

  if (text == nullptr || (column == PV_MATCH_COLUMN_ATTRIBUTES && g_str_equal (text, "{}")))
    return g_strdup ("");
  if (!pv_query_result_get_integer (result, position, column, &value))
    return pv_query_result_format (result, position, column);

  if (column == PV_MATCH_COLUMN_DURATION)
    return capture_text_format_duration ((double) value);
  if (column == PV_MATCH_COLUMN_START)
    return pv_describe_time (value, 1000);

  /* A growing trace may have a thread that the statistics do not list yet. */
  return value < stats->n_threads ? pv_describe_thread (stats, (guint) value) : g_strdup ("");
}

static void
update_page (PvMatchesTab *self)
{
  GtkStack *stack = GTK_STACK (gtk_widget_get_parent (GTK_WIDGET (self)));
  GtkStackPage *page = stack != nullptr ? gtk_stack_get_page (stack, GTK_WIDGET (self)) : nullptr;
  bool is_searching = pv_query_get_sql (self->query) != nullptr;

  if (page == nullptr || is_searching == gtk_stack_page_get_visible (page))
    return;

  GtkWidget *visible_tab = gtk_stack_get_visible_child (stack);
  if (!is_searching && visible_tab == GTK_WIDGET (self) && self->previous_tab != nullptr)
    gtk_stack_set_visible_child (stack, self->previous_tab);

  gtk_stack_page_set_visible (page, is_searching);
  if (is_searching)
    {
      g_set_weak_pointer (&self->previous_tab, visible_tab);
      gtk_stack_set_visible_child (stack, GTK_WIDGET (self));
    }
}

static void
show_selected_row (PvMatchesTab *self)
{
  static_assert (PV_NO_QUERY_ROW == GTK_INVALID_LIST_POSITION);

  pv_text_table_select (self->table, pv_query_get_selected_row (self->query));
}

static void
on_query_changed (PvMatchesTab *self)
{
  const PvQueryResult *result = pv_query_get_result (self->query);
  const char *placeholder = result == nullptr ? _ ("Searching…")
                            : result->error != nullptr
                                ? result->error
                                : _ ("No span matches. A duration needs a unit, as in "
                                     "request > 5ms; other values are those of attributes.");

  pv_text_table_update (self->table, result != nullptr ? result->row_count : 0, placeholder);
  show_selected_row (self);
  update_page (self);
}

static void
pv_matches_tab_dispose (GObject *object)
{
  PvMatchesTab *self = PV_MATCHES_TAB (object);

  G_OBJECT_CLASS (pv_matches_tab_parent_class)->dispose (object);

  g_clear_weak_pointer (&self->previous_tab);
  g_clear_object (&self->session);
}

static void
pv_matches_tab_class_init (PvMatchesTabClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = pv_matches_tab_dispose;
}

static void
pv_matches_tab_init (PvMatchesTab *self)
{
  self->table = g_object_new (PV_TYPE_TEXT_TABLE, nullptr);
  adw_bin_set_child (ADW_BIN (self), GTK_WIDGET (self->table));

  pv_text_table_set_up (self->table, _ ("Matching spans"), format_cell, self);
  for (PvMatchColumn id = 0; id < PV_N_MATCH_COLUMNS; id++)
    pv_text_table_append_column (self->table, _ (columns[id].title), columns[id].is_numeric);
}

void
pv_matches_tab_set_session (PvMatchesTab *self, PvSession *session)
{
  self->session = g_object_ref (session);
  self->query = pv_session_get_matches (session);

  pv_signal_connect (self->query, "changed", G_CALLBACK (on_query_changed), self);
  pv_signal_connect (self->query, "row-selected", G_CALLBACK (show_selected_row), self);
  pv_signal_connect (self->table, "row-selected", G_CALLBACK (pv_query_select_row), self->query);
  pv_signal_connect (self->table, "row-activated", G_CALLBACK (pv_query_select_row), self->query);
  on_query_changed (self);
}
