#include "config.h"

#include "pv-inspector.h"

#include <glib/gi18n.h>

#include "format/capture-event-class.h"
#include "paint/pv-paint-chart.h"
#include "query/capture-flow.h"
#include "report/capture-critical-path-description.h"
#include "pv-causes.h"
#include "pv-chart-view.h"
#include "pv-code-view.h"
#include "pv-critical-path-view.h"
#include "pv-function-view.h"
#include "pv-markup.h"
#include "paint/pv-paint-states.h"
#include "report/capture-attribute-description.h"
#include "session/core/pv-describe.h"
#include "session/timeline/pv-observed-description.h"
#include "ui/widgets/pv-style.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "session/inspector/pv-attribute-rows.h"
#include "session/core/pv-settings.h"
#include "base/capture-text.h"
#include "trace/capture-weight.h"

#define MAX_PARENTS 8
#define MAX_ATTRIBUTES 60

struct _PvInspector
{
  AdwBin parent_instance;

  GtkWidget *empty;
  GtkWidget *content;
  GtkDrawingArea *swatch;
  GtkLabel *title;
  GtkLabel *location;
  GtkLabel *parents;
  GtkGrid *metrics;
  GtkLabel *flows;
  GtkGrid *attributes;
  GtkLabel *findings;
  GtkWidget *durations;
  PvChartView *histogram;
  PvCauses *causes;
  PvCriticalPathView *critical_path;
  PvFunctionView *function;
  PvCodeView *code;
  PvChartView *over_time;
  PvChartView *against_data;

  PvInspectorModel *model;
  PvSelection *selection;
  GActionMap *actions;
  bool has_timeline;
  char *chosen_file; /* of the frame or line that the user chose for this selection, or nullptr */
  guint chosen_line;
};

G_DEFINE_FINAL_TYPE (PvInspector, pv_inspector, ADW_TYPE_BIN)

static CaptureTrace *
get_trace (PvInspector *self)
{
  return pv_session_get_trace (pv_inspector_model_get_session (self->model));
}

static bool
is_state (const CaptureEvent *event)
{
  return event != nullptr &&
         (event->kind == CAPTURE_EVENT_THREAD_STATE || event->kind == CAPTURE_EVENT_STALL);
}

static void
draw_swatch (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  const CaptureEvent *event = pv_selection_get_event (PV_INSPECTOR (data)->selection);

  if (is_state (event))
    pv_paint_state_swatch (cr, pv_style_get_theme (), pv_trace_classify_state (get_trace (data), event),
                           &(cairo_rectangle_t){ 0, 0, width, height });
  else
    pv_paint_share (cr, event, 1, width, height);
}

static void
show_thread_title (PvInspector *self, const CaptureStats *stats, guint id)
{
  const CaptureThread *thread = stats->threads[id]->thread;
  g_autofree char *name = pv_describe_thread_name (thread);
  g_autofree char *process = pv_describe_process_name (stats->processes[thread->process]);
  g_autofree char *tid = g_strdup_printf (_ ("tid %lld"), (long long) thread->tid);
  g_autofree char *location = g_markup_printf_escaped ("%s · %s", tid, process);

  gtk_label_set_text (self->title, name);
  pv_markup_show (self->location, location);
}

static void
show_title (PvInspector *self, const CaptureEvent *event, const CaptureSite *site)
{
  g_autofree char *name = capture_text_make_printable (
      is_state (event) ? pv_state_row_get_title (pv_trace_classify_state (get_trace (self), event))
                       : event->name);
  g_autofree char *group = pv_markup_escape (is_state (event) ? "" : event->group);
  g_autoptr (GString) location = g_string_new (group);

  if (site->file != nullptr && *site->file != '\0')
    {
      g_autofree char *base = g_path_get_basename (site->file);
      g_autofree char *file = pv_markup_escape (base);

      g_string_append_printf (location, "%s<a href=\"source\">%s:%u</a>", location->len > 0 ? " · " : "",
                              file, site->line);
    }

  gtk_label_set_text (self->title, name);
  pv_markup_show (self->location, location->str);
  gtk_widget_queue_draw (GTK_WIDGET (self->swatch));
}

static void
show_parents (PvInspector *self)
{
  const GPtrArray *parents = pv_inspector_model_get_parents (self->model);
  g_autoptr (GString) links = g_string_new (parents != nullptr && parents->len > MAX_PARENTS ? "…" : "");

  /* Keep the previous span's parents until the query finishes, so that the layout is stable. */
  if (parents == nullptr && pv_selection_get_span (self->selection) != nullptr &&
      capture_event_get_class (pv_selection_get_event (self->selection))->is_nested &&
      !pv_event_is_observed (pv_selection_get_event (self->selection)))
    return;

  for (guint i = parents != nullptr ? MIN (parents->len, MAX_PARENTS) : 0; i > 0; i--)
    {
      g_autofree char *name =
          pv_markup_escape (((const CaptureSpan *) parents->pdata[i - 1])->site->event->name);

      g_string_append_printf (links, "%s<a href=\"%u\">%s</a>", links->len > 0 ? " › " : "", i - 1, name);
    }

  g_autofree char *markup = links->len > 0 ? g_strdup_printf (_ ("in %s"), links->str) : g_strdup ("");
  pv_markup_show (self->parents, markup);
}

static bool
reveal_link (PvInspector *self, const GPtrArray *spans, const char *uri)
{
  guint64 index = g_ascii_strtoull (uri, nullptr, 10);

  if (spans != nullptr && index < spans->len && spans->pdata[index] != nullptr)
    pv_session_reveal_span (pv_inspector_model_get_session (self->model), spans->pdata[index]);

  return true;
}

static gboolean
on_parent_activated (PvInspector *self, const char *uri)
{
  return reveal_link (self, pv_inspector_model_get_parents (self->model), uri);
}

static gboolean
on_flow_activated (PvInspector *self, const char *uri)
{
  bool has_more;
  const GArray *links = pv_inspector_model_get_flow_links (self->model, &has_more);
  guint64 index = g_ascii_strtoull (uri, nullptr, 10);

  if (links != nullptr && index < links->len &&
      g_array_index (links, CaptureFlowLink, index).other_span != nullptr)
    pv_session_reveal_span (pv_inspector_model_get_session (self->model),
                            g_array_index (links, CaptureFlowLink, index).other_span);

  return true;
}

static void
add_flow (PvInspector *self, GString *lines, const CaptureFlowLink *flow, guint index)
{
  g_autofree char *location = capture_describe_location (
      get_trace (self), flow->other_span != nullptr ? flow->other_span->site->event : nullptr,
      flow->other.thread);
  g_autofree char *name = pv_markup_escape (location);
  g_autofree char *link =
      flow->other_span != nullptr ? g_strdup_printf ("<a href=\"%u\">%s</a>", index, name) : g_strdup (name);
  g_autofree char *gap =
      capture_text_format_duration ((double) ABS (flow->other.time_ns - flow->own.time_ns));

  g_string_append (lines, lines->len > 0 ? "\n" : "");
  g_string_append_printf (
      lines, flow->own.direction == CAPTURE_FLOW_OUT ? _ ("%s later, to %s") : _ ("%s earlier, from %s"), gap,
      link);
}

static void
show_flows (PvInspector *self)
{
  bool has_more;
  const GArray *links = pv_inspector_model_get_flow_links (self->model, &has_more);
  g_autoptr (GString) lines = g_string_new (nullptr);

  for (guint i = 0; links != nullptr && i < links->len; i++)
    add_flow (self, lines, &g_array_index (links, CaptureFlowLink, i), i);
  if (lines->len > 0 && has_more)
    g_string_append (lines, "\n…");

  pv_markup_show (self->flows, lines->str);
  gtk_widget_set_visible (gtk_widget_get_parent (GTK_WIDGET (self->flows)), lines->len > 0);
}

static gboolean
on_location_activated (PvInspector *self)
{
  pv_code_view_focus (self->code);
  return true;
}

static void
show_cell (GtkGrid *grid, int column, int row, const char *text)
{
  GtkWidget *label = gtk_grid_get_child_at (grid, column, row);

  if (label == nullptr)
    {
      label = column == 0
                  ? g_object_new (GTK_TYPE_LABEL, "xalign", 0.0, "yalign", 0.0, nullptr)
                  : g_object_new (GTK_TYPE_LABEL, "xalign", 1.0, "hexpand", true, "justify",
                                  GTK_JUSTIFY_RIGHT, "wrap", true, "wrap-mode", PANGO_WRAP_WORD_CHAR, "lines",
                                  6, "ellipsize", PANGO_ELLIPSIZE_END, "max-width-chars", 12, nullptr);
      gtk_widget_add_css_class (label, column == 0 ? "dim-label" : "numeric");
      gtk_grid_attach (grid, label, column, row, 1, 1);
    }

  if (!g_str_equal (gtk_label_get_text (GTK_LABEL (label)), text))
    gtk_label_set_text (GTK_LABEL (label), text);
}

static void
show_rows (GtkGrid *grid, const GArray *metrics)
{
  for (guint i = 0; i < metrics->len; i++)
    {
      show_cell (grid, 0, (int) i, g_array_index (metrics, PvInspectorRow, i).label);
      show_cell (grid, 1, (int) i, g_array_index (metrics, PvInspectorRow, i).value);
    }

  while (gtk_grid_get_child_at (grid, 0, (int) metrics->len) != nullptr)
    gtk_grid_remove_row (grid, (int) metrics->len);
}

static void
show_metrics (PvInspector *self)
{
  g_autoptr (GArray) metrics = pv_inspector_rows_list (self->model);

  show_rows (self->metrics, metrics);
}

static void
show_findings (PvInspector *self)
{
  const GArray *findings = pv_inspector_model_get_findings (self->model);
  g_autoptr (GString) lines = g_string_new (nullptr);

  for (guint i = 0; findings != nullptr && i < findings->len; i++)
    {
      g_autofree char *sentence =
          capture_describe_attribute_finding (&g_array_index (findings, CaptureAttributeFinding, i));

      pv_append_field (lines, "\n", "%s", sentence);
    }

  /* Setting the same text would clear its selection. */
  if (!g_str_equal (gtk_label_get_text (self->findings), lines->str))
    gtk_label_set_text (self->findings, lines->str);
  gtk_widget_set_visible (GTK_WIDGET (self->findings), lines->len > 0);
}

static void
show_attributes (PvInspector *self, const CaptureSpan *span)
{
  g_autoptr (GArray) rows =
      pv_attribute_rows_list (span != nullptr ? span->attributes : nullptr, MAX_ATTRIBUTES);

  show_findings (self);
  show_rows (self->attributes, rows);
  gtk_widget_set_visible (gtk_widget_get_parent (GTK_WIDGET (self->attributes)),
                          rows->len > 0 || gtk_widget_get_visible (GTK_WIDGET (self->findings)));

  /* Keys and values have any length, and must be selectable for copying. */
  for (guint i = 0; i < rows->len; i++)
    {
      const PvInspectorRow *row = &g_array_index (rows, PvInspectorRow, i);

      g_object_set (gtk_grid_get_child_at (self->attributes, 0, (int) i), "wrap", true, "wrap-mode",
                    PANGO_WRAP_WORD_CHAR, "width-chars", (int) MIN (g_utf8_strlen (row->label, -1), 14),
                    "max-width-chars", 18, "lines", 3, "ellipsize", PANGO_ELLIPSIZE_END, "tooltip-text",
                    row->label, nullptr);
      g_object_set (gtk_grid_get_child_at (self->attributes, 1, (int) i), "yalign", 0.0, "selectable", true,
                    "tooltip-text", row->value, nullptr);
    }
}

static void
show_plot (PvInspector *self, PvChartView *plot)
{
  gtk_widget_set_visible (gtk_widget_get_parent (GTK_WIDGET (plot)),
                          self->has_timeline && pv_chart_view_show (plot, self->model));
}

/* Returns the site of the selection. Its file is nullptr if it has none. */
static CaptureSite
get_site (PvInspector *self, const CaptureStats *trace_stats)
{
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  const PvObservedDetails *details = pv_inspector_model_get_details (self->model);

  if (event != nullptr && event->kind == CAPTURE_EVENT_STACK_FRAME)
    return pv_trace_get_function_site (get_trace (self), event);
  if (pv_inspector_model_is_observed (self->model))
    return details != nullptr ? details->source : (CaptureSite){};

  const CaptureSite *site = span != nullptr ? span->site : capture_stats_get_site (trace_stats, event);
  return site != nullptr ? *site : (CaptureSite){};
}

static void
show_source (PvInspector *self, CaptureSite site)
{
  const PvObservedDetails *details = pv_inspector_model_get_details (self->model);

  if (self->chosen_file != nullptr)
    site = (CaptureSite){ .file = self->chosen_file, .line = self->chosen_line };
  else if (details != nullptr)
    site = details->source;

  gtk_widget_set_visible (GTK_WIDGET (self->code), pv_code_view_show (self->code, &site));
  if (gtk_widget_get_visible (GTK_WIDGET (self)))
    pv_code_view_show_samples (self->code,
                               pv_session_get_scoped_stats (pv_inspector_model_get_session (self->model)));
}

static void
update_sections (PvInspector *self)
{
  const CaptureStats *trace_stats = pv_session_get_stats (pv_inspector_model_get_session (self->model));
  const CaptureEvent *event = pv_selection_get_event (self->selection);
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  bool has_content =
      trace_stats != nullptr && (event != nullptr || pv_inspector_model_is_observed (self->model));
  bool has_slower = self->has_timeline && pv_inspector_model_can_step (self->model, CAPTURE_TOWARDS_SLOWER);

  pv_action_set_enabled (self->actions, "slower", has_slower);
  pv_action_set_enabled (self->actions, "faster",
                         self->has_timeline &&
                             pv_inspector_model_can_step (self->model, CAPTURE_TOWARDS_FASTER));
  pv_action_set_enabled (self->actions, "slowest", has_slower);
  pv_action_set_enabled (self->actions, "follow-flow-in", pv_inspector_model_can_follow_flow (self->model));
  pv_action_set_enabled (self->actions, "follow-flow-out", pv_inspector_model_can_follow_flow (self->model));
  pv_action_set_enabled (self->actions, "follow-next-flow", pv_inspector_model_can_follow_flow (self->model));
  pv_action_set_enabled (self->actions, "open-editor", has_content);
  gtk_widget_set_visible (self->empty, !has_content);
  gtk_widget_set_visible (self->content, has_content);
  if (!has_content)
    return;

  CaptureSite site = get_site (self, trace_stats);
  show_source (self, site);
  if (!gtk_widget_get_visible (GTK_WIDGET (self)))
    return;

  gtk_widget_set_visible (GTK_WIDGET (self->swatch), event != nullptr);
  if (event != nullptr)
    show_title (self, event, &site);
  else
    show_thread_title (self, trace_stats, pv_selection_get_thread (self->selection));
  show_parents (self);
  show_metrics (self);
  show_attributes (self, span);
  show_flows (self);
  gtk_widget_set_visible (GTK_WIDGET (self->critical_path),
                          pv_critical_path_view_show (self->critical_path, self->model));
  gtk_widget_set_visible (self->durations,
                          self->has_timeline && pv_chart_view_show (self->histogram, self->model));
  gtk_widget_set_visible (GTK_WIDGET (self->causes), pv_causes_show (self->causes, self->model));
  gtk_widget_set_visible (GTK_WIDGET (self->function), pv_function_view_show (self->function, self->model));
  show_plot (self, self->over_time);
  show_plot (self, self->against_data);
}

static void
clear_chosen_source (PvInspector *self)
{
  g_clear_pointer (&self->chosen_file, g_free);
}

static void
show_source_action (GtkWidget *widget, const char *name, GVariant *location)
{
  PvInspector *self = PV_INSPECTOR (widget);

  clear_chosen_source (self);
  g_variant_get (location, "(su)", &self->chosen_file, &self->chosen_line);
  update_sections (self);
  pv_code_view_focus (self->code);
}

static void
on_visible_changed (PvInspector *self)
{
  pv_inspector_model_set_active (self->model, gtk_widget_get_visible (GTK_WIDGET (self)));
  update_sections (self);
}

static void
step_action (PvInspector *self, GVariant *unused, GAction *action)
{
  const char *name = g_action_get_name (action);

  if (g_str_equal (name, "slowest"))
    pv_inspector_model_go_to_slowest (self->model);
  else
    pv_inspector_model_step (self->model,
                             g_str_equal (name, "slower") ? CAPTURE_TOWARDS_SLOWER : CAPTURE_TOWARDS_FASTER);
}

static void
follow_action (PvInspector *self, GVariant *unused, GAction *action)
{
  pv_inspector_model_follow_flow (
      self->model, g_str_has_suffix (g_action_get_name (action), "-in") ? CAPTURE_FLOW_IN : CAPTURE_FLOW_OUT);
}

static void
pv_inspector_dispose (GObject *object)
{
  PvInspector *self = PV_INSPECTOR (object);

  if (self->model != nullptr)
    {
      g_signal_handlers_disconnect_by_func (self, on_visible_changed, nullptr);
      g_signal_handlers_disconnect_by_data (self->model, self);
      pv_inspector_model_set_active (self->model, false);
    }
  g_clear_object (&self->model);
  g_clear_object (&self->actions);
  clear_chosen_source (self);

  G_OBJECT_CLASS (pv_inspector_parent_class)->dispose (object);
}

static void
pv_inspector_class_init (PvInspectorClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_inspector_dispose;

  g_type_ensure (PV_TYPE_CAUSES);
  g_type_ensure (PV_TYPE_CHART_VIEW);
  g_type_ensure (PV_TYPE_CODE_VIEW);
  g_type_ensure (PV_TYPE_CRITICAL_PATH_VIEW);
  g_type_ensure (PV_TYPE_FUNCTION_VIEW);

  gtk_widget_class_install_action (widget_class, "inspector.show-source", "(su)", show_source_action);
  gtk_widget_class_set_css_name (widget_class, "inspector");
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-inspector.ui");
  gtk_widget_class_bind_template_child (widget_class, PvInspector, empty);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, content);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, swatch);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, title);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, location);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, parents);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, metrics);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, flows);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, attributes);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, findings);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, durations);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, histogram);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, causes);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, critical_path);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, function);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, code);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, over_time);
  gtk_widget_class_bind_template_child (widget_class, PvInspector, against_data);
  gtk_widget_class_bind_template_callback (widget_class, on_flow_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_parent_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_location_activated);
}

static void
pv_inspector_init (PvInspector *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_drawing_area_set_draw_func (self->swatch, draw_swatch, self, nullptr);
  pv_accessible_label_set_up_group (GTK_WIDGET (self->metrics));
}

void
pv_inspector_set_source (PvInspector *self, PvSource *source, GActionMap *actions)
{
  PvSession *session = pv_source_get_session (source);
  g_autoptr (GAction) toggle = g_settings_create_action (pv_settings_get (), "inspector");
  g_autofree char *directory = pv_source_dup_directory (source);

  /* These handlers must run before the model's. */
  self->selection = pv_session_get_selection (session);
  pv_signal_connect (self->selection, "notify::event", G_CALLBACK (clear_chosen_source), self);
  pv_signal_connect (self->selection, "notify::span", G_CALLBACK (clear_chosen_source), self);

  self->model = pv_inspector_model_new (session);
  self->has_timeline = capture_trace_has_timeline (pv_session_get_trace (session));
  if (capture_trace_get_info (pv_session_get_trace (session)).is_statistics_only)
    adw_status_page_set_description (ADW_STATUS_PAGE (self->empty),
                                     _ ("Select an event to see its statistics."));
  else if (!self->has_timeline)
    adw_status_page_set_description (ADW_STATUS_PAGE (self->empty),
                                     _ ("Select a function to see its weight."));
  pv_code_view_set_trace (self->code, pv_session_get_trace (session), directory);

  self->actions = g_object_ref (actions);
  g_action_map_add_action (actions, toggle);
  pv_action_add (actions, "slowest", nullptr, G_CALLBACK (step_action), self);
  pv_action_add (actions, "slower", nullptr, G_CALLBACK (step_action), self);
  pv_action_add (actions, "faster", nullptr, G_CALLBACK (step_action), self);
  pv_action_add (actions, "follow-flow-in", nullptr, G_CALLBACK (follow_action), self);
  pv_action_add (actions, "follow-flow-out", nullptr, G_CALLBACK (follow_action), self);
  pv_action_add (actions, "follow-next-flow", nullptr, G_CALLBACK (pv_inspector_model_follow_next_flow),
                 self->model);
  pv_action_add (actions, "open-editor", nullptr, G_CALLBACK (pv_code_view_open_editor), self->code);

  g_settings_bind (pv_settings_get (), "inspector", self, "visible", G_SETTINGS_BIND_GET);
  g_signal_connect_swapped (self->model, "changed", G_CALLBACK (update_sections), self);
  g_signal_connect (self, "notify::visible", G_CALLBACK (on_visible_changed), nullptr);
  on_visible_changed (self);
}
