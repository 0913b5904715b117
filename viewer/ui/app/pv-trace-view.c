#include "config.h"

#include "pv-trace-view.h"

#include <glib/gi18n.h>
#include <math.h>

#include "session/core/pv-settings.h"
#include "trace/capture-weight.h"

#include "ui/accessibility/pv-focus-restorer.h"
#include "ui/inspector/pv-inspector.h"
#include "ui/tabs/pv-tabs.h"
#include "ui/timeline/pv-timeline.h"
#include "ui/timeline/pv-view-actions.h"
#include "ui/widgets/pv-style.h"

#define TIMELINE_SHARE 0.62
#define MIN_TIMELINE_SHARE 0.5
#define USEFUL_TABS_HEIGHT 320
#define INSPECTOR_SHARE 0.23
#define MAX_INSPECTOR_SHARE 0.3 /* with a large font */
#define MAX_INSPECTOR_WIDTH 380

struct _PvTraceView
{
  AdwBin parent_instance;

  GtkPaned *sides;
  GtkPaned *paned;
  GtkWidget *spinner;
  PvTimeline *timeline;
  GtkLabel *no_timeline;
  AdwStatusPage *empty;
  PvTabs *tabs;
  PvInspector *inspector;

  PvSource *source;
  GActionGroup *actions;
};

G_DEFINE_FINAL_TYPE (PvTraceView, pv_trace_view, ADW_TYPE_BIN)

static void
update_empty_page (PvTraceView *self, const CaptureStats *stats)
{
  PvSourceState state = pv_source_get_state (self->source);
  bool waiting = state == PV_SOURCE_STATE_RECORDING;
  bool instrumented = stats->n_processes > 0 || pv_source_get_program (self->source) == nullptr;
  const char *title = waiting ? _ ("Waiting for the First Span") : _ ("No Spans");
  const char *description;

  if (state == PV_SOURCE_STATE_FILE)
    description = _ ("This trace is valid, but nothing was recorded in it.");
  else if (waiting && instrumented)
    description = _ ("The program is being recorded, and has not reached a probe yet.");
  else if (instrumented)
    description = _ ("The program reached no probe while it was recorded.");
  else
    {
      title = waiting ? _ ("Waiting for an Instrumented Program") : _ ("Nothing Was Instrumented");
      description =
          _ ("Only programs that are linked with libcapture can be recorded. Include "
             "<tt>capture.h</tt>, put <tt>CAPTURE_FUNCTION ();</tt> into a few functions, and build "
             "with <tt>pkg-config --cflags --libs capture</tt>.");
    }

  adw_status_page_set_title (self->empty, title);
  adw_status_page_set_description (self->empty, description);
}

static void
on_source_changed (PvTraceView *self)
{
  const CaptureStats *stats = pv_session_get_stats (pv_source_get_session (self->source));

  if (stats == nullptr || gtk_widget_get_visible (GTK_WIDGET (self->no_timeline)))
    return;

  gtk_widget_set_visible (self->spinner, false);

  bool is_empty = !pv_lanes_has_any (pv_session_get_all_lanes (pv_source_get_session (self->source)));
  gtk_widget_set_visible (GTK_WIDGET (self->empty), is_empty);
  if (is_empty)
    {
      update_empty_page (self, stats);
    }
  else if (!gtk_widget_get_visible (GTK_WIDGET (self->timeline)))
    {
      gtk_widget_set_visible (GTK_WIDGET (self->timeline), true);
      gtk_widget_grab_focus (GTK_WIDGET (self->timeline));
    }
}

/* During layout, a GtkPaned does not clamp the position. */
static void
set_handle_position (GtkPaned *paned, double position)
{
  int min_position;
  int max_position;

  g_object_get (paned, "min-position", &min_position, "max-position", &max_position, nullptr);
  gtk_paned_set_position (paned, CLAMP ((int) position, min_position, max_position));
}

/* The position is in pixels, so it can be chosen only once the height is known. */
static void
on_paned_sized (PvTraceView *self)
{
  int height = gtk_widget_get_height (GTK_WIDGET (self->paned));
  double share = g_settings_get_double (pv_settings_get (), "timeline-share");
  double default_size =
      CLAMP (height - USEFUL_TABS_HEIGHT, height * MIN_TIMELINE_SHARE, height * TIMELINE_SHARE);

  g_signal_handlers_disconnect_by_func (self->paned, on_paned_sized, self);
  set_handle_position (self->paned, share > 0 ? round (height * share) : default_size);
}

static void
on_sides_sized (PvTraceView *self)
{
  int width = gtk_widget_get_width (GTK_WIDGET (self->sides));
  double share = g_settings_get_double (pv_settings_get (), "inspector-share");
  double default_size = MIN (pv_style_scale (self, (int) MIN (width * INSPECTOR_SHARE, MAX_INSPECTOR_WIDTH)),
                             width * MAX_INSPECTOR_SHARE);

  /* The position cannot be computed while the inspector is hidden. */
  if (width == 0 || !gtk_widget_get_visible (GTK_WIDGET (self->inspector)))
    return;

  g_signal_handlers_disconnect_by_func (self->sides, on_sides_sized, self);
  set_handle_position (self->sides, width - (share > 0 ? round (width * share) : floor (default_size)));
}

static void
save_share (const char *key, int part, int whole)
{
  if (part > 0 && part < whole)
    g_settings_set_double (pv_settings_get (), key, (double) part / whole);
}

/* Stores the pane sizes for the next view. */
static void
pv_trace_view_unmap (GtkWidget *widget)
{
  PvTraceView *self = PV_TRACE_VIEW (widget);
  int width = gtk_widget_get_width (widget);

  if (gtk_widget_get_visible (GTK_WIDGET (self->timeline)))
    save_share ("timeline-share", gtk_paned_get_position (self->paned), gtk_widget_get_height (widget));
  if (gtk_widget_get_visible (GTK_WIDGET (self->inspector)))
    save_share ("inspector-share", width - gtk_paned_get_position (self->sides), width);

  GTK_WIDGET_CLASS (pv_trace_view_parent_class)->unmap (widget);
}

static void
pv_trace_view_dispose (GObject *object)
{
  PvTraceView *self = PV_TRACE_VIEW (object);

  g_clear_object (&self->actions);
  g_clear_object (&self->source);

  G_OBJECT_CLASS (pv_trace_view_parent_class)->dispose (object);
}

static void
pv_trace_view_class_init (PvTraceViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_trace_view_dispose;
  widget_class->unmap = pv_trace_view_unmap;

  g_type_ensure (PV_TYPE_INSPECTOR);
  g_type_ensure (PV_TYPE_TABS);
  g_type_ensure (PV_TYPE_TIMELINE);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-trace-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, sides);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, paned);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, spinner);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, timeline);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, empty);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, no_timeline);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, tabs);
  gtk_widget_class_bind_template_child (widget_class, PvTraceView, inspector);
  gtk_widget_class_bind_template_callback (widget_class, on_paned_sized);
  gtk_widget_class_bind_template_callback (widget_class, on_sides_sized);
}

static void
pv_trace_view_init (PvTraceView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_focus_restorer_attach (GTK_WIDGET (self));
}

/* Removes the actions that need timestamps or lanes, which is nearly all of them. */
static void
disable_timeline (PvTraceView *self, CaptureTrace *trace)
{
  static const char *const kept[] = { "inspector", "open-editor", "clear-selection", nullptr };
  g_auto (GStrv) names = g_action_group_list_actions (self->actions);

  for (char **name = names; *name != nullptr; name++)
    if (!g_strv_contains (kept, *name))
      g_action_map_remove_action (G_ACTION_MAP (self->actions), *name);

  gtk_label_set_text (self->no_timeline, capture_trace_describe_weight (trace));
  gtk_widget_set_visible (GTK_WIDGET (self->no_timeline), true);
  gtk_widget_set_visible (self->spinner, false);
  g_signal_handlers_disconnect_by_func (self->paned, on_paned_sized, self);
  gtk_paned_set_resize_start_child (self->paned, false);
  gtk_paned_set_position (self->paned, 0);
}

PvTraceView *
pv_trace_view_new (PvSource *source)
{
  PvTraceView *self = g_object_new (PV_TYPE_TRACE_VIEW, nullptr);
  PvSession *session = pv_source_get_session (source);

  self->source = g_object_ref (source);
  pv_timeline_set_session (self->timeline, session);
  self->actions = pv_view_actions_new (self->timeline);
  pv_tabs_set_source (self->tabs, source, G_ACTION_MAP (self->actions));
  pv_inspector_set_source (self->inspector, source, G_ACTION_MAP (self->actions));
  if (!capture_trace_has_timeline (pv_session_get_trace (session)))
    disable_timeline (self, pv_session_get_trace (session));

  pv_signal_connect (source, "changed", G_CALLBACK (on_source_changed), self);
  on_source_changed (self);

  return self;
}

GActionGroup *
pv_trace_view_get_actions (PvTraceView *self)
{
  return self->actions;
}
