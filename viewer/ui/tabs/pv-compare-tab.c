#include "config.h"

#include "pv-compare-tab.h"

#include <glib/gi18n.h>
#include <math.h>

#include "report/capture-diff-description.h"
#include "paint/pv-paint-diff.h"
#include "session/tabs/pv-comparison.h"
#include "base/capture-text.h"

#include "pv-diff-table.h"
#include "ui/widgets/pv-file-dialog.h"
#include "pv-flame-view.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "ui/widgets/pv-tab.h"
#include "ui/widgets/pv-notification.h"
#include "ui/widgets/pv-style.h"

#define HISTOGRAMS_WIDTH 190

/* In the order of the drop-down's items. */
enum
{
  SHOW_EVENTS,
  SHOW_NODES,
  SHOW_FLAME,
};

struct _PvCompareTab
{
  AdwBin parent_instance;

  GtkWidget *chooser_page;
  GtkSpinner *spinner;
  GtkWidget *results;
  GtkLabel *summary;
  GtkLabel *sides;
  PvDiffTable *table;
  PvFlameView *flame;
  GtkDrawingArea *histograms;
  GtkWidget *controls;
  GtkDropDown *shown;

  PvSession *session;
  PvComparison *comparison;
  GActionMap *actions;
};

G_DEFINE_FINAL_TYPE (PvCompareTab, pv_compare_tab, ADW_TYPE_BIN)

static const CaptureDiffRow *
get_selected_row (PvCompareTab *self)
{
  const CaptureDiffRow *row = nullptr;

  if (gtk_drop_down_get_selected (self->shown) == SHOW_FLAME)
    row = pv_comparison_find_frame (self->comparison, pv_flame_view_get_cursor (self->flame));

  return row != nullptr ? row : pv_diff_table_get_selected (self->table);
}

static void
draw_histograms (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer tab)
{
  const PvTheme *theme = pv_style_get_theme ();
  g_autoptr (PvPainter) painter = pv_painter_new (gtk_widget_get_pango_context (GTK_WIDGET (area)), theme);
  const CaptureDiffRow *row = get_selected_row (tab);

  if (row != nullptr)
    pv_paint_diff_histograms (painter, cr, row, width, height);
}

static void
refresh_histograms (PvCompareTab *self)
{
  const CaptureDiffRow *row = get_selected_row (self);
  g_autofree char *metrics = row != nullptr ? pv_describe_diff_row (row) : nullptr;
  g_autofree char *name = row != nullptr ? capture_text_make_printable (row->event->name) : nullptr;
  g_autofree char *text = row != nullptr ? g_strdup_printf ("%s: %s", name, metrics) : g_strdup ("");

  pv_accessible_set_description (self->histograms, text);
  gtk_widget_queue_draw (GTK_WIDGET (self->histograms));
}

static void
on_picked (PvCompareTab *self)
{
  const CaptureDiffRow *row = get_selected_row (self);

  refresh_histograms (self);
  if (row != nullptr)
    pv_selection_set (pv_session_get_selection (self->session),
                      row->events[pv_comparison_get_own_side (self->comparison)], PV_ANY_THREAD);
}

static PvColor
get_frame_color (const PvFrame *frame, gpointer comparison)
{
  return pv_diff_row_get_color (pv_comparison_find_frame (comparison, frame));
}

static PvFlameMark
get_frame_mark (const PvFrame *frame, gpointer comparison)
{
  return pv_diff_row_get_mark (pv_comparison_find_frame (comparison, frame));
}

static char *
get_frame_label (const PvFrame *frame, gpointer comparison)
{
  const CaptureDiffRow *row = pv_comparison_find_frame (comparison, frame);
  g_autofree char *change =
      row != nullptr ? capture_change_describe (&row->changes[row->measure]) : g_strdup ("");

  if (row == nullptr || !capture_diff_row_has_changed (row))
    return g_steal_pointer (&change);

  if (isnan (row->changes[row->measure].change))
    return g_strdup (capture_diff_row_describe_verdict (row));

  return g_strdup_printf ("%s %s", capture_measure_get_title (row->measure), change);
}

static char *
describe_frame (const PvFrame *frame, gpointer comparison)
{
  const CaptureDiffRow *row = pv_comparison_find_frame (comparison, frame);

  return row != nullptr ? pv_describe_diff_row (row) : g_strdup (_ ("Widths are those after the change."));
}

static void
show_summary (PvCompareTab *self, const CaptureDiff *diff, guint n_rows)
{
  g_autofree char *sentence = capture_diff_describe (diff);
  g_autofree char *summary = capture_text_make_printable (sentence);
  g_auto (GStrv) warnings = capture_diff_list_warnings (diff);
  g_autoptr (GString) sides = g_string_new (nullptr);

  g_string_printf (sides, _ ("Before: %s. After: %s."),
                   pv_comparison_get_name (self->comparison, CAPTURE_BEFORE),
                   pv_comparison_get_name (self->comparison, CAPTURE_AFTER));
  for (char **warning = warnings; *warning != nullptr; warning++)
    g_string_append_printf (sides, " %s", *warning);
  if (n_rows > PV_DIFF_TABLE_MAX_ROWS)
    g_string_append_printf (g_string_append_c (sides, ' '), _ ("The first %d of %u rows are listed."),
                            PV_DIFF_TABLE_MAX_ROWS, n_rows);
  g_string_append_printf (sides, " %s", _ ("~ is within noise, and ? has too few spans to test."));

  g_autofree char *printable = capture_text_make_printable (sides->str);
  gtk_label_set_label (self->summary, summary);
  gtk_label_set_label (self->sides, printable);
}

static void
update_widgets (PvCompareTab *self)
{
  CaptureDiff *diff = pv_comparison_get_diff (self->comparison);
  guint shown = gtk_drop_down_get_selected (self->shown);
  bool is_waiting = diff == nullptr && pv_comparison_is_busy (self->comparison);

  gtk_widget_set_visible (self->chooser_page, diff == nullptr && !is_waiting);
  gtk_widget_set_visible (GTK_WIDGET (self->spinner), is_waiting);
  gtk_widget_set_visible (self->results, diff != nullptr);
  gtk_widget_set_visible (GTK_WIDGET (self->histograms), diff == nullptr || !diff->is_weighted);
  gtk_widget_set_visible (self->controls, diff != nullptr || is_waiting);
  gtk_widget_set_visible (GTK_WIDGET (self->table), shown != SHOW_FLAME);
  gtk_widget_set_visible (GTK_WIDGET (self->flame), shown == SHOW_FLAME);

  pv_diff_table_set (self->table, diff, shown != SHOW_EVENTS);
  pv_flame_view_set_flame (self->flame, pv_comparison_get_flame (self->comparison));
  refresh_histograms (self);
  if (diff != nullptr)
    show_summary (self, diff,
                  shown == SHOW_FLAME ? 0 : (shown == SHOW_NODES ? diff->nodes : diff->events)->len);
}

static void
update_comparison (PvCompareTab *self)
{
  pv_comparison_update (self->comparison);
}

static void
on_range_selected (PvCompareTab *self)
{
  pv_action_set_enabled (self->actions, "compare-rest",
                         pv_selection_get_range (pv_session_get_selection (self->session), nullptr, nullptr));
}

static void
on_file_chosen (gpointer tab, const char *path)
{
  if (path != nullptr)
    pv_comparison_use_file (PV_COMPARE_TAB (tab)->comparison, path);
}

static void
present_tab (PvCompareTab *self)
{
  gtk_stack_set_visible_child (GTK_STACK (gtk_widget_get_parent (GTK_WIDGET (self))), GTK_WIDGET (self));
}

static void
choose_file (PvCompareTab *self)
{
  present_tab (self);
  pv_file_dialog_show (GTK_WIDGET (self), PV_FILE_OPEN_TRACE, nullptr, on_file_chosen);
}

static void
use_previous (PvCompareTab *self)
{
  present_tab (self);
  pv_comparison_use_previous (self->comparison);
}

static void
use_rest (PvCompareTab *self)
{
  present_tab (self);
  pv_comparison_use_outside_range (self->comparison);
}

static void
pv_compare_tab_finalize (GObject *object)
{
  g_clear_object (&PV_COMPARE_TAB (object)->comparison);
  g_clear_object (&PV_COMPARE_TAB (object)->actions);

  G_OBJECT_CLASS (pv_compare_tab_parent_class)->finalize (object);
}

static void
pv_compare_tab_class_init (PvCompareTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_compare_tab_finalize;

  g_type_ensure (PV_TYPE_DIFF_TABLE);
  g_type_ensure (PV_TYPE_FLAME_VIEW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-compare-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, chooser_page);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, spinner);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, results);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, summary);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, sides);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, table);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, flame);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, histograms);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, controls);
  gtk_widget_class_bind_template_child (widget_class, PvCompareTab, shown);
  gtk_widget_class_bind_template_callback (widget_class, on_picked);
}

static void
pv_compare_tab_init (PvCompareTab *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
  pv_accessible_label_set_up_group (gtk_widget_get_parent (GTK_WIDGET (self->summary)));
  gtk_drawing_area_set_draw_func (self->histograms, draw_histograms, self, nullptr);
  gtk_drawing_area_set_content_width (self->histograms, pv_style_scale (self, HISTOGRAMS_WIDTH));
  pv_style_watch (self->histograms, G_CALLBACK (gtk_widget_queue_draw));
}

void
pv_compare_tab_set_session (PvCompareTab *self, PvSession *session, GActionMap *actions)
{
  GtkWidget *tab = GTK_WIDGET (self);

  /* The comparison holds a reference to the session. */
  self->session = session;
  self->comparison = pv_comparison_new (session);
  pv_flame_view_set_style (self->flame,
                           &(PvFlameStyle){ get_frame_color, get_frame_label, describe_frame,
                                            .get_mark = get_frame_mark, .data = self->comparison });

  pv_signal_connect (self->comparison, "changed", G_CALLBACK (update_widgets), self);
  pv_signal_connect (self->comparison, "failed", G_CALLBACK (pv_notification_show_error), self);
  pv_signal_connect (self->shown, "notify::selected", G_CALLBACK (update_widgets), self);
  pv_tab_subscribe (tab, session, "notify::scoped-stats", G_CALLBACK (update_comparison));
  pv_tab_subscribe (tab, pv_session_get_selection (session), "notify::has-range",
                    G_CALLBACK (update_comparison));

  self->actions = g_object_ref (actions);
  pv_action_add (actions, "compare-file", nullptr, G_CALLBACK (choose_file), self);
  pv_action_add (actions, "compare-previous", nullptr, G_CALLBACK (use_previous), self);
  pv_action_add (actions, "compare-rest", nullptr, G_CALLBACK (use_rest), self);
  pv_action_add (actions, "swap-compared", nullptr, G_CALLBACK (pv_comparison_swap), self->comparison);
  pv_action_set_enabled (actions, "compare-previous", pv_comparison_has_previous (self->comparison));
  pv_signal_connect (pv_session_get_selection (session), "notify::has-range", G_CALLBACK (on_range_selected),
                     self);
  on_range_selected (self);
  update_widgets (self);
}
