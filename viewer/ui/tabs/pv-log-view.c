#include "config.h"

#include "pv-log-view.h"

#include <glib/gi18n.h>

#include "report/capture-log-print.h"
#include "session/core/pv-describe.h"
#include "base/capture-text.h"

#include "pv-log-filter.h"
#include "ui/accessibility/pv-table-accessibility.h"
#include "ui/widgets/pv-style.h"

#define TIME_RESOLUTION_NS 1000
#define NEAR_END_PX 8
#define COLUMN_KEY "pv-column"
#define VIEW_KEY "pv-view"

typedef enum
{
  COLUMN_TIME,
  COLUMN_THREAD,
  COLUMN_CHANNEL,
  COLUMN_TEXT,
  N_COLUMNS,
} Column;

struct _PvLogView
{
  AdwBin parent_instance;

  PvLogFilter *filter;
  GtkLabel *count;
  GtkColumnView *view;
  GtkLabel *placeholder;

  PvSession *session;
  PvLog *log;
  GtkSingleSelection *rows;
  PvLogItem *pending_item; /* a row that was selected before its entry had been read */
  bool is_syncing;         /* this widget is changing the selection */
  bool was_live;           /* at the last update of the rows */
  bool must_scroll;        /* scroll to the row that is being located */
  guint scroll_target;
  gulong layout_handler;
};

G_DEFINE_FINAL_TYPE (PvLogView, pv_log_view, ADW_TYPE_BIN)

static char *
format_cell (PvLogView *self, const CaptureLogEntry *entry, Column column)
{
  if (entry == nullptr || self->session == nullptr)
    return g_strdup ("");

  switch (column)
    {
    case COLUMN_TIME:
      return entry->key.start_ns != CAPTURE_LOG_NO_TIME
                 ? pv_describe_time (entry->key.start_ns, TIME_RESOLUTION_NS)
                 : g_strdup ("");
    case COLUMN_THREAD:
      return entry->thread != CAPTURE_NO_THREAD
                 ? pv_describe_thread (pv_session_get_stats (self->session), entry->thread)
                 : g_strdup ("");
    case COLUMN_CHANNEL:
      return capture_log_describe_channel (entry);
    default:
      return capture_log_describe_text (entry);
    }
}

static void
show_cell (PvLogItem *item, GtkInscription *label)
{
  PvLogView *self = g_object_get_data (G_OBJECT (label), VIEW_KEY);
  Column column = GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (label), COLUMN_KEY));
  const CaptureLogEntry *entry = pv_log_item_get_entry (item);
  g_autofree char *text = format_cell (self, entry, column);

  gtk_inscription_set_text (label, text);
  pv_table_accessibility_set_text (GTK_WIDGET (label), text);

  if (column == COLUMN_CHANNEL && entry != nullptr && entry->kind == CAPTURE_LOG_WARNING)
    gtk_widget_add_css_class (GTK_WIDGET (label), "warning");
  else
    gtk_widget_remove_css_class (GTK_WIDGET (label), "warning");
}

static gboolean
on_query_tooltip (GtkWidget *label, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  const char *text = gtk_inscription_get_text (GTK_INSCRIPTION (label));
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (label, text);
  int width_px;

  pango_layout_get_pixel_size (layout, &width_px, nullptr);
  gtk_tooltip_set_text (tooltip, text);

  return width_px > gtk_widget_get_width (label);
}

/* Not a GtkLabel: the list keeps 200 rows, and would lay out the text of all of them at every jump. */
static void
set_up_cell (GObject *factory, GtkListItem *cell, PvLogView *self)
{
  gpointer column = g_object_get_data (factory, COLUMN_KEY);
  bool is_time = GPOINTER_TO_UINT (column) == COLUMN_TIME;
  GObject *label = g_object_new (GTK_TYPE_INSCRIPTION, "text-overflow",
                                 GTK_INSCRIPTION_OVERFLOW_ELLIPSIZE_END, "has-tooltip", true, nullptr);

  if (is_time)
    gtk_widget_add_css_class (GTK_WIDGET (label), "numeric");

  g_object_set_data (label, COLUMN_KEY, column);
  g_object_set_data (label, VIEW_KEY, self);
  g_signal_connect (label, "query-tooltip", G_CALLBACK (on_query_tooltip), nullptr);
  gtk_list_item_set_child (cell, GTK_WIDGET (label));
}

static void
bind_cell (GObject *factory, GtkListItem *cell)
{
  g_signal_connect_object (gtk_list_item_get_item (cell), "changed", G_CALLBACK (show_cell),
                           gtk_list_item_get_child (cell), 0);
  show_cell (gtk_list_item_get_item (cell), GTK_INSCRIPTION (gtk_list_item_get_child (cell)));
}

static void
unbind_cell (GObject *factory, GtkListItem *cell)
{
  g_signal_handlers_disconnect_by_data (gtk_list_item_get_item (cell), gtk_list_item_get_child (cell));
}

/* New rows have no height until the list is laid out, so an earlier scroll would use the wrong offset. */
static void
on_laid_out (PvLogView *self, GdkFrameClock *clock)
{
  GtkAdjustment *scroll = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
  guint n_rows = g_list_model_get_n_items (G_LIST_MODEL (self->log));
  double row_px = gtk_adjustment_get_upper (scroll) / MAX (n_rows, 1);
  double page_px = gtk_adjustment_get_page_size (scroll);
  double top_px = row_px * self->scroll_target;

  /* NOLINTNEXTLINE(misc-misplaced-const): within GLib's macro */
  g_clear_signal_handler (&self->layout_handler, clock);
  if (top_px < gtk_adjustment_get_value (scroll) ||
      top_px + row_px > gtk_adjustment_get_value (scroll) + page_px)
    gtk_adjustment_set_value (scroll, top_px - (page_px - row_px) / 2);
}

static void
scroll_to_row (PvLogView *self, guint position)
{
  GdkFrameClock *clock = gtk_widget_get_frame_clock (GTK_WIDGET (self));

  self->scroll_target = position;
  if (self->layout_handler != 0 || !gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;

  self->layout_handler = g_signal_connect_object (clock, "layout", G_CALLBACK (on_laid_out), self,
                                                  G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  gdk_frame_clock_request_phase (clock, GDK_FRAME_CLOCK_PHASE_LAYOUT);
}

static void
clear_pending_item (PvLogView *self)
{
  if (self->pending_item != nullptr)
    g_signal_handlers_disconnect_by_data (self->pending_item, self);

  g_clear_object (&self->pending_item);
}

static void
reveal_row (PvLogView *self)
{
  PvLogItem *item = gtk_single_selection_get_selected_item (self->rows);

  clear_pending_item (self);
  if (item == nullptr || self->is_syncing)
    return;

  if (pv_log_item_get_entry (item) == nullptr)
    {
      self->pending_item = g_object_ref (item);
      g_signal_connect_swapped (item, "changed", G_CALLBACK (reveal_row), self);
      return;
    }

  self->is_syncing = true;
  pv_log_reveal (self->log, pv_log_item_get_entry (item));
  self->is_syncing = false;
}

static void
select_row (PvLogView *self, guint position)
{
  self->is_syncing = true;
  gtk_single_selection_set_selected (self->rows, position);
  self->is_syncing = false;
}

static void
locate_span (PvLogView *self, bool must_scroll)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (self->session));

  self->must_scroll = must_scroll;
  select_row (self, GTK_INVALID_LIST_POSITION);
  if (span != nullptr)
    pv_log_locate (self->log, span);
}

static void
on_span_selected (PvLogView *self)
{
  if (!self->is_syncing && gtk_widget_get_mapped (GTK_WIDGET (self)))
    locate_span (self, true);
}

/* The list of a live trace is replaced periodically, which must not scroll it. */
static void
on_replaced (PvLogView *self)
{
  locate_span (self, !pv_session_is_live (self->session));
}

static void
on_located (PvLogView *self, guint position, gboolean is_exact)
{
  if (pv_selection_get_span (pv_session_get_selection (self->session)) == nullptr)
    return;

  if (is_exact)
    select_row (self, position);
  if (self->must_scroll)
    scroll_to_row (self, position);
}

/* The new rows are not laid out yet, so the adjustment still has the position that the user saw. */
static void
on_rows_changed (PvLogView *self)
{
  GtkAdjustment *scroll = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
  guint n_rows = g_list_model_get_n_items (G_LIST_MODEL (self->log));
  double remaining_px = gtk_adjustment_get_upper (scroll) - gtk_adjustment_get_value (scroll) -
                        gtk_adjustment_get_page_size (scroll);

  if (self->was_live && n_rows > 0 && remaining_px <= NEAR_END_PX)
    scroll_to_row (self, n_rows - 1);
}

static void
on_counted (PvLogView *self)
{
  guint n_rows = g_list_model_get_n_items (G_LIST_MODEL (self->log));
  bool is_live = pv_session_is_live (self->session);
  bool is_complete = pv_log_is_complete (self->log);
  g_autofree char *number = capture_text_format_integer (n_rows);
  g_autofree char *count = nullptr;

  if (n_rows == PV_LOG_MAX_ROWS)
    count = g_strdup_printf (_ ("The first %s entries. Filter, or select a range, to see others."), number);
  else if (is_complete || is_live)
    count = g_strdup_printf (ngettext ("%s entry", "%s entries", n_rows), number);
  else
    count = g_strdup_printf (ngettext ("%s entry so far…", "%s entries so far…", n_rows), number);

  self->was_live = is_live || (self->was_live && !is_complete);
  gtk_label_set_label (self->count, count);
  gtk_widget_set_visible (GTK_WIDGET (self->placeholder), n_rows == 0 && (is_complete || is_live));

  if (pv_log_filter_is_set (self->filter))
    gtk_label_set_label (self->placeholder, _ ("Nothing matches the filter"));
  else if (pv_session_get_scope (self->session) != PV_SCOPE_WHOLE)
    gtk_label_set_label (self->placeholder, _ ("No log lines, marks or warnings in this range"));
  else
    gtk_label_set_label (self->placeholder, _ ("Lines from CAPTURE_LOG, marks and warnings appear here"));
}

static void
copy_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  PvLogView *self = PV_LOG_VIEW (widget);
  PvLogItem *item = gtk_single_selection_get_selected_item (self->rows);
  g_auto (GStrv) cells = g_new0 (char *, N_COLUMNS + 1);

  if (item == nullptr)
    return;

  for (Column column = 0; column < N_COLUMNS; column++)
    cells[column] = format_cell (self, pv_log_item_get_entry (item), column);

  g_autofree char *line = g_strjoinv ("\t", cells);
  gdk_clipboard_set_text (gtk_widget_get_clipboard (widget), line);
}

static void
pv_log_view_map (GtkWidget *widget)
{
  PvLogView *self = PV_LOG_VIEW (widget);

  GTK_WIDGET_CLASS (pv_log_view_parent_class)->map (widget);
  self->was_live = pv_session_is_live (self->session);
  pv_log_set_active (self->log, true);
  locate_span (self, true);
}

static void
pv_log_view_unmap (GtkWidget *widget)
{
  /* NOLINTNEXTLINE(misc-misplaced-const): within GLib's macro */
  g_clear_signal_handler (&PV_LOG_VIEW (widget)->layout_handler, gtk_widget_get_frame_clock (widget));
  pv_log_set_active (PV_LOG_VIEW (widget)->log, false);
  GTK_WIDGET_CLASS (pv_log_view_parent_class)->unmap (widget);
}

static void
pv_log_view_dispose (GObject *object)
{
  PvLogView *self = PV_LOG_VIEW (object);

  clear_pending_item (self);
  g_clear_object (&self->rows);
  g_clear_object (&self->log);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_log_view_parent_class)->dispose (object);
}

static void
pv_log_view_class_init (PvLogViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_log_view_dispose;
  widget_class->map = pv_log_view_map;
  widget_class->unmap = pv_log_view_unmap;

  gtk_widget_class_install_action (widget_class, "log.copy", nullptr, copy_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_c, GDK_CONTROL_MASK, "log.copy", nullptr);

  g_type_ensure (PV_TYPE_LOG_FILTER);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-log-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvLogView, filter);
  gtk_widget_class_bind_template_child (widget_class, PvLogView, count);
  gtk_widget_class_bind_template_child (widget_class, PvLogView, view);
  gtk_widget_class_bind_template_child (widget_class, PvLogView, placeholder);
  gtk_widget_class_bind_template_callback (widget_class, reveal_row);
}

static void
pv_log_view_init (PvLogView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  for (Column i = 0; i < N_COLUMNS; i++)
    {
      g_autoptr (GtkColumnViewColumn) column =
          g_list_model_get_item (gtk_column_view_get_columns (self->view), i);
      g_autoptr (GtkListItemFactory) factory = gtk_signal_list_item_factory_new ();

      g_object_set_data (G_OBJECT (factory), COLUMN_KEY, GUINT_TO_POINTER (i));
      g_signal_connect (factory, "setup", G_CALLBACK (set_up_cell), self);
      g_signal_connect (factory, "bind", G_CALLBACK (bind_cell), nullptr);
      g_signal_connect (factory, "unbind", G_CALLBACK (unbind_cell), nullptr);
      gtk_column_view_column_set_factory (column, factory);
      gtk_column_view_column_set_fixed_width (
          column, pv_style_scale (self, gtk_column_view_column_get_fixed_width (column)));
    }
}

void
pv_log_view_set_session (PvLogView *self, PvSession *session)
{
  self->session = g_object_ref (session);
  self->log = pv_log_new (session);
  self->rows = g_object_new (GTK_TYPE_SINGLE_SELECTION, "autoselect", false, "can-unselect", true, "model",
                             self->log, nullptr);
  gtk_column_view_set_model (self->view, GTK_SELECTION_MODEL (self->rows));
  pv_log_filter_set_log (self->filter, self->log, session);

  pv_signal_connect (self->log, "items-changed", G_CALLBACK (on_rows_changed), self);
  pv_signal_connect (self->log, "counted", G_CALLBACK (on_counted), self);
  pv_signal_connect (self->log, "replaced", G_CALLBACK (on_replaced), self);
  pv_signal_connect (self->log, "located", G_CALLBACK (on_located), self);
  pv_signal_connect (self->rows, "selection-changed", G_CALLBACK (reveal_row), self);
  pv_signal_connect (pv_session_get_selection (session), "notify::span", G_CALLBACK (on_span_selected), self);
  pv_table_accessibility_enable (self->view);
}

void
pv_log_view_show_warnings (PvLogView *self)
{
  pv_log_filter_choose_warnings (self->filter);
}
