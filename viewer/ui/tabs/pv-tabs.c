#include "config.h"

#include "pv-tabs.h"

#include <glib/gi18n.h>

#include "trace/capture-weight.h"

#include "ui/widgets/pv-bar-layout.h"
#include "ui/widgets/pv-tab.h"
#include "pv-bookmarks-tab.h"
#include "pv-compare-tab.h"
#include "pv-flame-tab.h"
#include "pv-graph-tab.h"
#include "pv-locks-tab.h"
#include "pv-log-view.h"
#include "pv-matches-tab.h"
#include "pv-output-view.h"
#include "pv-query-tab.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "pv-table-tab.h"
#include "query/capture-processes.h"

struct _PvTabs
{
  AdwBin parent_instance;

  GtkWidget *bar;
  GtkWidget *switcher;
  GtkWidget *scope;
  GtkStack *stack;
  PvTableTab *call_tree;
  PvTableTab *statistics;
  PvTableTab *imbalance;
  PvFlameTab *flame;
  PvGraphTab *graph;
  PvLocksTab *locks;
  PvCompareTab *compare;
  PvBookmarksTab *bookmarks;
  PvQueryTab *query;
  PvMatchesTab *matches;
  GtkStackPage *output_page;
  PvOutputView *output;
  PvLogView *log;
  GtkWidget *warnings_button;
  AdwButtonContent *warnings_count;
  GtkLabel *status;
  AdwBin *controls;

  PvSource *source;
  bool has_timeline;
  bool has_counts;
  bool has_lanes;
};

G_DEFINE_FINAL_TYPE (PvTabs, pv_tabs, ADW_TYPE_BIN)

static void
show_warnings (PvTabs *self, const CaptureStats *stats)
{
  guint n_warnings = g_strv_length ((GStrv) stats->warnings);
  g_autofree char *count = g_strdup_printf (ngettext ("%u warning", "%u warnings", n_warnings), n_warnings);

  adw_button_content_set_label (self->warnings_count, count);
  gtk_widget_set_visible (self->warnings_button, n_warnings > 0);
}

static void
show_program_status (PvTabs *self, PvProgram *program)
{
  g_autofree char *status = pv_program_describe_status (program);

  /* During a recording the window's subtitle shows that the program is running. */
  gtk_widget_set_visible (GTK_WIDGET (self->status),
                          !pv_program_is_running (program) ||
                              pv_source_get_state (self->source) != PV_SOURCE_STATE_RECORDING);
  gtk_label_set_label (self->status, status);
  gtk_widget_set_css_classes (
      GTK_WIDGET (self->status),
      (const char *[]){ pv_program_has_failed (program) ? "error" : "dim-label", nullptr });
}

/* Hides the tabs that need spans while the trace has only states and samples. */
static void
show_span_tabs (PvTabs *self)
{
  PvLanes *lanes = pv_session_get_all_lanes (pv_source_get_session (self->source));
  GtkWidget *tabs[] = { GTK_WIDGET (self->graph), GTK_WIDGET (self->compare) };

  for (guint i = 0; i < G_N_ELEMENTS (tabs); i++)
    gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, tabs[i]),
                                !pv_lanes_needs_threads_view (lanes) ||
                                    gtk_stack_get_visible_child (self->stack) == tabs[i]);
}

static void
on_source_changed (PvTabs *self)
{
  const CaptureStats *stats = pv_session_get_stats (pv_source_get_session (self->source));
  PvProgram *program = pv_source_get_program (self->source);

  if (program != nullptr)
    show_program_status (self, program);
  if (stats == nullptr)
    return;

  show_warnings (self, stats);
  if (self->has_timeline)
    show_span_tabs (self);
  gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, GTK_WIDGET (self->imbalance)),
                              self->has_counts && stats->n_events > 0 &&
                                  capture_stats_count_primary_processes (stats) > 1);

  if (self->has_counts &&
      (pv_stats_count_lanes (stats) > 0 ||
       capture_trace_get_info (capture_stats_get_trace (stats)).has_samples) &&
      !self->has_lanes)
    {
      self->has_lanes = true;
      gtk_stack_set_visible_child (self->stack, GTK_WIDGET (self->call_tree));
    }
}

static void
on_warnings_clicked (PvTabs *self)
{
  pv_log_view_show_warnings (self->log);
  gtk_stack_set_visible_child (self->stack, GTK_WIDGET (self->log));
}

static void
on_tab_changed (PvTabs *self)
{
  GtkWidget *tab = gtk_stack_get_visible_child (self->stack);

  adw_bin_set_child (self->controls, tab != nullptr ? pv_tab_get_controls (tab) : nullptr);

  /* Queries cover the whole trace. */
  gtk_widget_set_sensitive (self->scope, !PV_IS_QUERY_TAB (tab) && !PV_IS_MATCHES_TAB (tab));
}

static void
pv_tabs_dispose (GObject *object)
{
  g_clear_object (&PV_TABS (object)->source);

  G_OBJECT_CLASS (pv_tabs_parent_class)->dispose (object);
}

static void
pv_tabs_class_init (PvTabsClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_tabs_dispose;

  g_type_ensure (PV_TYPE_TABLE_TAB);
  g_type_ensure (PV_TYPE_BOOKMARKS_TAB);
  g_type_ensure (PV_TYPE_COMPARE_TAB);
  g_type_ensure (PV_TYPE_FLAME_TAB);
  g_type_ensure (PV_TYPE_GRAPH_TAB);
  g_type_ensure (PV_TYPE_LOCKS_TAB);
  g_type_ensure (PV_TYPE_LOG_VIEW);
  g_type_ensure (PV_TYPE_MATCHES_TAB);
  g_type_ensure (PV_TYPE_OUTPUT_VIEW);
  g_type_ensure (PV_TYPE_QUERY_TAB);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-tabs.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTabs, bar);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, switcher);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, scope);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, stack);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, controls);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, call_tree);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, statistics);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, imbalance);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, flame);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, graph);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, locks);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, compare);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, bookmarks);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, query);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, matches);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, output_page);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, output);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, log);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, warnings_button);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, warnings_count);
  gtk_widget_class_bind_template_child (widget_class, PvTabs, status);
  gtk_widget_class_bind_template_callback (widget_class, on_warnings_clicked);
}

static void
pv_tabs_init (PvTabs *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_widget_set_layout_manager (self->bar, pv_bar_layout_new ());
  pv_accessible_label_set_up_group (gtk_widget_get_parent (GTK_WIDGET (self->status)));
  gtk_box_layout_set_homogeneous (GTK_BOX_LAYOUT (gtk_widget_get_layout_manager (self->switcher)), false);
  pv_signal_connect (self->stack, "notify::visible-child", G_CALLBACK (on_tab_changed), self);
  on_tab_changed (self);
}

/* Hides the tabs that need call counts or timestamps. */
static void
hide_timeline_tabs (PvTabs *self)
{
  gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, GTK_WIDGET (self->bookmarks)), false);
  gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, GTK_WIDGET (self->query)), false);
  gtk_widget_set_visible (self->scope, false);
}

static void
show_only_weights (PvTabs *self)
{
  gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, GTK_WIDGET (self->graph)), false);
  gtk_stack_page_set_visible (gtk_stack_get_page (self->stack, GTK_WIDGET (self->compare)), false);
  gtk_stack_set_visible_child (self->stack, GTK_WIDGET (self->flame));
}

void
pv_tabs_set_source (PvTabs *self, PvSource *source, GActionMap *actions)
{
  PvSession *session = pv_source_get_session (source);
  PvProgram *program = pv_source_get_program (source);

  self->source = g_object_ref (source);
  g_object_bind_property (session, "scope", self->scope, "selected",
                          G_BINDING_BIDIRECTIONAL | G_BINDING_SYNC_CREATE);
  pv_log_view_set_session (self->log, session);
  pv_table_tab_show_call_tree (self->call_tree, session);
  pv_table_tab_show_statistics (self->statistics, session);
  pv_table_tab_show_imbalance (self->imbalance, session);
  pv_flame_tab_set_session (self->flame, session);
  pv_graph_tab_set_session (self->graph, session);
  pv_locks_tab_set_session (self->locks, session);
  pv_compare_tab_set_session (self->compare, session, actions);
  pv_bookmarks_tab_set_session (self->bookmarks, session, actions);
  pv_query_tab_set_session (self->query, session);
  pv_matches_tab_set_session (self->matches, session);

  self->has_timeline = capture_trace_has_timeline (pv_session_get_trace (session));
  self->has_counts = capture_trace_has_counts (pv_session_get_trace (session));
  if (!self->has_timeline)
    hide_timeline_tabs (self);
  if (!self->has_counts)
    show_only_weights (self);

  /* Until there are spans, show the output, which may explain why there are none. */
  if (program != nullptr)
    {
      pv_output_view_set_output (self->output, pv_program_get_output (program));
      gtk_stack_page_set_visible (self->output_page, true);
      gtk_stack_set_visible_child (self->stack, GTK_WIDGET (self->output));
    }

  pv_signal_connect (source, "changed", G_CALLBACK (on_source_changed), self);
  on_source_changed (self);
}
