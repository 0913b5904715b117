#include "config.h"

#include "pv-graph-tab.h"

#include <glib/gi18n.h>

#include "format/capture-event-class.h"
#include "session/core/pv-deferred-free.h"
#include "session/core/pv-job.h"

#include "pv-graph-view.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "ui/widgets/pv-tab.h"

struct _PvGraphTab
{
  AdwBin parent_instance;

  GtkStack *pages;
  PvGraphView *view;
  GtkLabel *note;
  AdwStatusPage *failure;
  GtkWidget *controls;
  GtkDropDown *detail;

  PvSession *session;
  PvJob *job;
  const CaptureEvent
      *required_event; /* the last event that was selected while it was pruned from the graph */
  bool has_failed;     /* prevents a live trace from rerunning a failing dot command at each update */
};

G_DEFINE_FINAL_TYPE (PvGraphTab, pv_graph_tab, ADW_TYPE_BIN)

typedef struct
{
  PvGraphRequest request;
  PvGraph *graph;
  GError *error;
} LayoutJob;

static void
destroy_layout (gpointer data)
{
  LayoutJob *layout = data;

  capture_stats_unref (layout->request.stats);
  g_clear_pointer (&layout->request.previous, pv_graph_unref);
  g_clear_pointer (&layout->graph, pv_graph_unref);
  g_clear_error (&layout->error);
  g_free (layout);
}

static void
free_layout_deferred (gpointer layout)
{
  pv_deferred_free (layout, destroy_layout);
}

static void
compute_layout (gpointer data, GCancellable *cancellable)
{
  LayoutJob *layout = data;

  layout->graph = pv_graph_new (&layout->request, cancellable, &layout->error);
}

static void
request_layout (PvGraphTab *self)
{
  static const guint sizes[] = { 12, 30, 80, 200 };
  CaptureStats *stats = self->session != nullptr ? pv_session_get_scoped_stats (self->session) : nullptr;

  if (stats == nullptr || self->has_failed)
    return;

  PvGraph *previous = pv_graph_view_get_graph (self->view);
  LayoutJob *layout = g_new0 (LayoutJob, 1);
  layout->request = (PvGraphRequest){
    .stats = capture_stats_ref (stats),
    .max_vertices = sizes[MIN (gtk_drop_down_get_selected (self->detail), G_N_ELEMENTS (sizes) - 1)],
    .required_event = self->required_event,
    .em = pv_graph_view_get_em (self->view),
    .previous = previous != nullptr ? pv_graph_ref (previous) : nullptr,
  };
  pv_job_submit (self->job, layout);
}

static void
include_selected (PvGraphTab *self)
{
  const CaptureEvent *event = pv_selection_get_event (pv_session_get_selection (self->session));
  PvGraph *graph = pv_graph_view_get_graph (self->view);

  if (graph == nullptr || event == nullptr || event == self->required_event ||
      !capture_event_get_class (event)->is_nested || pv_graph_find_vertex (graph, event) != nullptr)
    return;

  self->required_event = event;
  request_layout (self);
}

static void
show_failure (PvGraphTab *self, const GError *error)
{
  bool is_missing = g_error_matches (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING);
  g_autofree char *message = g_markup_escape_text (error->message, -1);

  self->has_failed = true;
  adw_status_page_set_title (self->failure, is_missing ? _ ("Graphviz Is Needed") : _ ("The Layout Failed"));
  adw_status_page_set_description (self->failure, message);
  gtk_stack_set_visible_child_name (self->pages, "failure");
}

static void
show_layout (gpointer owner, gpointer data)
{
  PvGraphTab *self = owner;
  LayoutJob *layout = data;

  if (layout->graph == nullptr)
    {
      show_failure (self, layout->error);
    }
  else if (layout->graph->vertices->len == 0)
    {
      gtk_stack_set_visible_child_name (self->pages, "empty");
    }
  else
    {
      g_autofree char *note = pv_graph_describe_pruning (layout->graph);

      gtk_label_set_label (self->note, note);
      gtk_widget_set_visible (GTK_WIDGET (self->note), note != nullptr);
      pv_graph_view_set_graph (self->view, layout->graph);
      gtk_stack_set_visible_child_name (self->pages, "graph");
      include_selected (self);
    }

  free_layout_deferred (layout);
}

static void
restart_layout (PvGraphTab *self)
{
  self->has_failed = false;
  pv_job_cancel (self->job);
  gtk_stack_set_visible_child_name (self->pages, "waiting");
  request_layout (self);
}

static void
pv_graph_tab_dispose (GObject *object)
{
  g_clear_pointer (&PV_GRAPH_TAB (object)->job, pv_job_free);
  g_clear_object (&PV_GRAPH_TAB (object)->session);

  G_OBJECT_CLASS (pv_graph_tab_parent_class)->dispose (object);
}

static void
pv_graph_tab_class_init (PvGraphTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_graph_tab_dispose;

  g_type_ensure (PV_TYPE_GRAPH_VIEW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-graph-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, pages);
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, view);
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, note);
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, failure);
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, controls);
  gtk_widget_class_bind_template_child (widget_class, PvGraphTab, detail);
  gtk_widget_class_bind_template_callback (widget_class, restart_layout);
  gtk_widget_class_bind_template_callback (widget_class, pv_graph_view_show_all);
}

static void
pv_graph_tab_init (PvGraphTab *self)
{
  self->job = pv_job_new (compute_layout, show_layout, free_layout_deferred, self);
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_accessible_label_set_up_group (gtk_widget_get_parent (GTK_WIDGET (self->note)));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
}

void
pv_graph_tab_set_session (PvGraphTab *self, PvSession *session)
{
  self->session = g_object_ref (session);
  pv_graph_view_set_session (self->view, session);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::scoped-stats", G_CALLBACK (request_layout));
  pv_tab_subscribe (GTK_WIDGET (self), pv_session_get_selection (session), "notify::event",
                    G_CALLBACK (include_selected));
}
