#include "config.h"

#include "pv-query-tab.h"

#include <glib/gi18n.h>
#include <gtksourceview/gtksource.h>

#include "base/capture-text.h"
#include "ui/widgets/pv-source-style.h"
#include "ui/widgets/pv-tab.h"
#include "ui/widgets/pv-text-table.h"

#define EXAMPLE_SQL                                                                                          \
  "SELECT id, name, duration_ns, attributes\n"                                                               \
  "FROM spans\n"                                                                                             \
  "ORDER BY duration_ns DESC\n"                                                                              \
  "LIMIT 100"

struct _PvQueryTab
{
  AdwBin parent_instance;

  GtkTextView *editor;
  GtkLabel *status;
  PvTextTable *table;
  GtkWidget *controls;

  GtkTextBuffer *buffer;
  GtkTextTag *error_tag;
  GSimpleActionGroup *actions;
  PvQuery *query;
};

G_DEFINE_FINAL_TYPE (PvQueryTab, pv_query_tab, ADW_TYPE_BIN)

/* The last query that was run in any window, so that it outlives its trace. */
static char *last_sql;

static char *
format_cell (gpointer data, guint position, guint column)
{
  const PvQueryResult *result = pv_query_get_result (PV_QUERY_TAB (data)->query);

  return result != nullptr ? pv_query_result_format (result, position, column) : g_strdup ("");
}

static char *
dup_sql (PvQueryTab *self)
{
  char *sql;

  g_object_get (self->buffer, "text", &sql, nullptr);
  return sql;
}

static void
clear_error_mark (PvQueryTab *self)
{
  GtkTextIter start;
  GtkTextIter end;

  gtk_text_buffer_get_bounds (self->buffer, &start, &end);
  gtk_text_buffer_remove_tag (self->buffer, self->error_tag, &start, &end);
}

/* Underlines the word at the error, and moves the cursor there, unless the text has been edited since. */
static void
mark_error (PvQueryTab *self, gssize offset)
{
  g_autofree char *sql = dup_sql (self);
  GtkTextIter start;

  if (offset < 0 || !g_str_equal (sql, pv_query_get_sql (self->query)))
    return;

  gtk_text_buffer_get_iter_at_offset (self->buffer, &start,
                                      (int) g_utf8_pointer_to_offset (sql, sql + offset));
  GtkTextIter end = start;
  while (gtk_text_iter_forward_char (&end) &&
         (g_unichar_isalnum (gtk_text_iter_get_char (&end)) || gtk_text_iter_get_char (&end) == '_'))
    continue;

  gtk_text_buffer_apply_tag (self->buffer, self->error_tag, &start, &end);
  gtk_text_buffer_place_cursor (self->buffer, &start);
  gtk_text_view_scroll_mark_onscreen (self->editor, gtk_text_buffer_get_insert (self->buffer));
}

static char *
describe_result (const PvQueryResult *result)
{
  g_autofree char *count = capture_text_format_count (result->row_count);
  g_autofree char *duration = capture_text_format_duration ((double) result->elapsed_us * 1e3);

  if (result->error != nullptr)
    return g_strdup (result->error);

  return g_strdup_printf (
      result->is_truncated
          ? ngettext ("The first %s row, in %s", "The first %s rows, in %s", result->row_count)
          : ngettext ("%s row in %s", "%s rows in %s", result->row_count),
      count, duration);
}

static void
show_result (PvQueryTab *self, const PvQueryResult *result)
{
  g_autofree char *status = describe_result (result);

  for (guint i = 0; i < result->column_count; i++)
    {
      g_autofree char *title = capture_text_make_printable (pv_query_result_get_column_name (result, i));

      pv_text_table_append_column (self->table, title, pv_query_result_is_column_numeric (result, i));
    }

  pv_text_table_update (self->table, result->row_count, result->error == nullptr ? _ ("No rows") : "");
  gtk_label_set_text (self->status, status);
  gtk_widget_set_css_classes (GTK_WIDGET (self->status),
                              (const char *[]){ result->error != nullptr ? "error" : "dim-label", nullptr });
  mark_error (self, result->error_offset);
}

static void
on_query_changed (PvQueryTab *self)
{
  const PvQueryResult *result = pv_query_get_result (self->query);
  bool is_running = pv_query_is_running (self->query);

  clear_error_mark (self);
  pv_text_table_clear_columns (self->table);
  if (result != nullptr)
    show_result (self, result);
  else
    pv_text_table_update (self->table, 0,
                          is_running
                              ? _ ("Running the query…")
                              : _ ("Press Ctrl+Enter to run the query. A row with an id selects its span."));

  gtk_widget_set_visible (GTK_WIDGET (self->status), result != nullptr);
  pv_action_set_enabled (self->actions, "cancel", is_running);
  pv_action_set_enabled (self->actions, "copy", result != nullptr && result->error == nullptr);
}

static void
run_query (PvQueryTab *self)
{
  g_free (last_sql);
  last_sql = dup_sql (self);
  pv_query_run (self->query, last_sql);
}

static void
cancel_query (PvQueryTab *self)
{
  pv_query_run (self->query, nullptr);
}

static void
copy_result (PvQueryTab *self)
{
  g_autofree char *csv = pv_query_result_to_csv (pv_query_get_result (self->query));
  g_autofree char *text = g_utf8_make_valid (csv, -1);

  gdk_clipboard_set_text (gtk_widget_get_clipboard (GTK_WIDGET (self)), text);
}

static void
pv_query_tab_dispose (GObject *object)
{
  PvQueryTab *self = PV_QUERY_TAB (object);

  G_OBJECT_CLASS (pv_query_tab_parent_class)->dispose (object);

  g_clear_object (&self->actions);
  g_clear_object (&self->query);
}

static void
pv_query_tab_class_init (PvQueryTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_query_tab_dispose;

  gtk_source_init ();
  g_type_ensure (GTK_SOURCE_TYPE_VIEW);
  g_type_ensure (PV_TYPE_TEXT_TABLE);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Escape, 0, "query.cancel", nullptr);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-query-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvQueryTab, editor);
  gtk_widget_class_bind_template_child (widget_class, PvQueryTab, status);
  gtk_widget_class_bind_template_child (widget_class, PvQueryTab, table);
  gtk_widget_class_bind_template_child (widget_class, PvQueryTab, controls);
}

/* Deferred until the tab is shown, since finding the language reads every language's file. */
static void
load_highlighting (PvQueryTab *self)
{
  g_signal_handlers_disconnect_by_func (self, load_highlighting, nullptr);
  pv_source_style_follow_theme (GTK_SOURCE_BUFFER (self->buffer));
  gtk_source_buffer_set_language (
      GTK_SOURCE_BUFFER (self->buffer),
      gtk_source_language_manager_get_language (gtk_source_language_manager_get_default (), "sql"));
}

static void
pv_query_tab_init (PvQueryTab *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
  pv_text_table_set_up (self->table, _ ("Query result"), format_cell, self);

  self->buffer = gtk_text_view_get_buffer (self->editor);
  self->error_tag =
      gtk_text_buffer_create_tag (self->buffer, nullptr, "underline", PANGO_UNDERLINE_ERROR, nullptr);
  gtk_text_buffer_set_text (self->buffer, last_sql != nullptr ? last_sql : EXAMPLE_SQL, -1);
  pv_signal_connect (self->buffer, "changed", G_CALLBACK (clear_error_mark), self);
  g_signal_connect (self, "map", G_CALLBACK (load_highlighting), nullptr);

  self->actions = g_simple_action_group_new ();
  pv_action_add (self->actions, "run", nullptr, G_CALLBACK (run_query), self);
  pv_action_add (self->actions, "cancel", nullptr, G_CALLBACK (cancel_query), self);
  pv_action_add (self->actions, "copy", nullptr, G_CALLBACK (copy_result), self);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "query", G_ACTION_GROUP (self->actions));
  gtk_widget_insert_action_group (self->controls, "query", G_ACTION_GROUP (self->actions));
}

void
pv_query_tab_set_session (PvQueryTab *self, PvSession *session)
{
  self->query = g_object_ref (pv_session_get_query (session));
  pv_signal_connect (self->query, "changed", G_CALLBACK (on_query_changed), self);
  pv_signal_connect (self->table, "row-selected", G_CALLBACK (pv_query_select_row), self->query);
  pv_signal_connect (self->table, "row-activated", G_CALLBACK (pv_query_select_row), self->query);
  on_query_changed (self);
}
