#include "config.h"

#include "pv-flame-tab.h"

#include <glib/gi18n.h>

#include "session/core/pv-deferred-free.h"
#include "session/core/pv-job.h"

#include "trace/capture-info.h"

#include "pv-flame-view.h"
#include "ui/widgets/pv-tab.h"

struct _PvFlameTab
{
  AdwBin parent_instance;

  PvFlameView *view;
  GtkWidget *placeholder;
  GtkWidget *controls;
  GtkDropDown *direction;
  GtkDropDown *threads;
  GtkToggleButton *samples;

  PvSession *session;
  PvJob *job;
};

G_DEFINE_FINAL_TYPE (PvFlameTab, pv_flame_tab, ADW_TYPE_BIN)

typedef struct
{
  CaptureStats *stats;
  CaptureTreeShape shape;
  PvFlame *flame;
} BuildJob;

static void
free_build_job (gpointer data)
{
  BuildJob *job = data;

  pv_deferred_free (job->flame, (GDestroyNotify) pv_flame_unref);
  capture_stats_unref (job->stats);
  g_free (job);
}

static void
build_flame (gpointer data, GCancellable *cancellable)
{
  BuildJob *job = data;
  g_autoptr (CaptureTree) tree = capture_tree_new (job->stats, &job->shape, cancellable);

  if (tree != nullptr)
    job->flame = pv_flame_new (tree, cancellable);
}

static void
show_flame (gpointer owner, gpointer data)
{
  PvFlameTab *self = owner;
  BuildJob *job = data;
  bool is_empty = job->flame->n_frames == 1;

  pv_flame_view_set_flame (self->view, is_empty ? nullptr : job->flame);
  gtk_label_set_text (GTK_LABEL (self->placeholder),
                      pv_lanes_has_observed (pv_session_get_all_lanes (self->session)) &&
                              gtk_toggle_button_get_active (self->samples)
                          ? _ ("No zones or stack samples in this range")
                          : _ ("No zones in this range"));
  gtk_widget_set_visible (self->placeholder, is_empty);
  free_build_job (job);
}

static void
rebuild_flame (PvFlameTab *self)
{
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)) || pv_session_get_scoped_stats (self->session) == nullptr)
    return;

  bool has_samples = capture_trace_get_info (pv_session_get_trace (self->session)).has_samples;
  gtk_widget_set_visible (GTK_WIDGET (self->samples),
                          has_samples && pv_session_get_stats (self->session)->n_events > 0);

  BuildJob *job = g_new0 (BuildJob, 1);
  job->shape.with_samples = has_samples && gtk_toggle_button_get_active (self->samples);
  job->stats = capture_stats_ref (pv_session_get_scoped_stats (self->session));
  job->shape.bottom_up = gtk_drop_down_get_selected (self->direction) == 1;
  job->shape.merge_threads = gtk_drop_down_get_selected (self->threads) == 1;
  pv_job_submit (self->job, job);
}

static void
update_style (PvFlameTab *self)
{
  pv_flame_view_set_style (self->view, &(PvFlameStyle){ .search = self->session });
  pv_flame_view_set_selected (self->view, pv_selection_get_event (pv_session_get_selection (self->session)));
}

static void
on_picked (PvFlameTab *self)
{
  const PvFrame *frame = pv_flame_view_get_cursor (self->view);

  pv_selection_set (pv_session_get_selection (self->session), frame != nullptr ? frame->event : nullptr,
                    frame != nullptr ? frame->thread : PV_ANY_THREAD);
}

static void
pv_flame_tab_dispose (GObject *object)
{
  PvFlameTab *self = PV_FLAME_TAB (object);

  g_clear_pointer (&self->job, pv_job_free);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_flame_tab_parent_class)->dispose (object);
}

static void
pv_flame_tab_class_init (PvFlameTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_flame_tab_dispose;

  g_type_ensure (PV_TYPE_FLAME_VIEW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-flame-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, view);
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, placeholder);
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, controls);
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, direction);
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, threads);
  gtk_widget_class_bind_template_child (widget_class, PvFlameTab, samples);
  gtk_widget_class_bind_template_callback (widget_class, rebuild_flame);
  gtk_widget_class_bind_template_callback (widget_class, on_picked);
  gtk_widget_class_bind_template_callback (widget_class, pv_flame_view_show_all);
}

static void
pv_flame_tab_init (PvFlameTab *self)
{
  self->job = pv_job_new (build_flame, show_flame, free_build_job, self);
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
}

void
pv_flame_tab_set_session (PvFlameTab *self, PvSession *session)
{
  self->session = g_object_ref (session);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::scoped-stats", G_CALLBACK (rebuild_flame));
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::search", G_CALLBACK (update_style));
  pv_tab_subscribe (GTK_WIDGET (self), pv_session_get_selection (session), "notify::event",
                    G_CALLBACK (update_style));
}
