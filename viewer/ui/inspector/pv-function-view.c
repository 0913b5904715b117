#include "config.h"

#include "pv-function-view.h"

#include "pv-cause-row.h"
#include "session/core/pv-table-columns.h"

#define MAX_ROWS 4

struct _PvFunctionView
{
  GtkBox parent_instance;

  GtkBox *callers;
  GtkBox *callees;
  GtkBox *lines;
  PvCauseRow *caller_rows[MAX_ROWS];
  PvCauseRow *callee_rows[MAX_ROWS];
  PvCauseRow *line_rows[MAX_ROWS];

  PvInspectorModel *model;
};

G_DEFINE_FINAL_TYPE (PvFunctionView, pv_function_view, GTK_TYPE_BOX)

static PvSelection *
get_selection (PvInspectorModel *model)
{
  return pv_session_get_selection (pv_inspector_model_get_session (model));
}

static void
follow_call_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  PvInspectorModel *model = PV_FUNCTION_VIEW (widget)->model;
  const PvObservedDetails *details = pv_inspector_model_get_details (model);
  guint index = g_variant_get_uint32 (parameter);

  if (details == nullptr)
    return;

  const GArray *calls = g_str_has_suffix (name, "-caller") ? details->callers : details->callees;
  if (calls != nullptr && index < calls->len)
    pv_selection_set (get_selection (model), g_array_index (calls, PvCallCount, index).event,
                      pv_selection_get_thread (get_selection (model)));
}

static void
follow_line_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  const PvObservedDetails *details = pv_inspector_model_get_details (PV_FUNCTION_VIEW (widget)->model);
  guint index = g_variant_get_uint32 (parameter);

  if (details != nullptr && details->lines != nullptr && index < details->lines->len)
    gtk_widget_activate_action (widget, "inspector.show-source", "(su)",
                                g_array_index (details->lines, CaptureLineCount, index).file,
                                g_array_index (details->lines, CaptureLineCount, index).line);
}

static void
show_share (PvCauseRow *row,
            const char *name,
            const CaptureEvent *event,
            uint64_t count,
            uint64_t total_count)
{
  double share = (double) count / (double) MAX (total_count, 1);
  g_autofree char *value = pv_column_format (PV_COLUMN_SHARE, share);

  pv_cause_row_show (row, &(PvCause){ name, value, nullptr, event, share });
}

static void
show_calls (GtkBox *section, PvCauseRow **rows, const GArray *calls, uint64_t total_count)
{
  gtk_widget_set_visible (GTK_WIDGET (section), calls->len > 0);
  for (guint i = 0; i < MAX_ROWS; i++)
    gtk_widget_set_visible (GTK_WIDGET (rows[i]), i < calls->len);

  for (guint i = 0; i < MIN (calls->len, MAX_ROWS); i++)
    {
      const PvCallCount *call = &g_array_index (calls, PvCallCount, i);

      show_share (rows[i], call->event->name, call->event, call->count, total_count);
    }
}

static void
show_lines (PvFunctionView *self, const PvObservedDetails *details)
{
  gtk_widget_set_visible (GTK_WIDGET (self->lines), details->lines->len > 0);
  for (guint i = 0; i < MAX_ROWS; i++)
    gtk_widget_set_visible (GTK_WIDGET (self->line_rows[i]), i < details->lines->len);

  for (guint i = 0; i < MIN (details->lines->len, MAX_ROWS); i++)
    {
      const CaptureLineCount *line = &g_array_index (details->lines, CaptureLineCount, i);
      g_autofree char *base = g_path_get_basename (line->file);
      g_autofree char *name = g_strdup_printf ("%s:%u", base, line->line);

      show_share (self->line_rows[i], name, details->function.event, line->count, details->n_samples);
    }
}

static void
pv_function_view_dispose (GObject *object)
{
  g_clear_object (&PV_FUNCTION_VIEW (object)->model);

  G_OBJECT_CLASS (pv_function_view_parent_class)->dispose (object);
}

static void
pv_function_view_class_init (PvFunctionViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_function_view_dispose;

  gtk_widget_class_install_action (widget_class, "function.follow-caller", "u", follow_call_action);
  gtk_widget_class_install_action (widget_class, "function.follow-callee", "u", follow_call_action);
  gtk_widget_class_install_action (widget_class, "function.follow-line", "u", follow_line_action);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-function-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvFunctionView, callers);
  gtk_widget_class_bind_template_child (widget_class, PvFunctionView, callees);
  gtk_widget_class_bind_template_child (widget_class, PvFunctionView, lines);
}

static void
pv_function_view_init (PvFunctionView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  for (guint i = 0; i < MAX_ROWS; i++)
    {
      self->caller_rows[i] = pv_cause_row_append (self->callers, "function.follow-caller", i);
      self->callee_rows[i] = pv_cause_row_append (self->callees, "function.follow-callee", i);
      self->line_rows[i] = pv_cause_row_append (self->lines, "function.follow-line", i);
      pv_cause_row_widen_name (self->caller_rows[i]);
      pv_cause_row_widen_name (self->callee_rows[i]);
      pv_cause_row_widen_name (self->line_rows[i]);
    }
}

bool
pv_function_view_show (PvFunctionView *self, PvInspectorModel *model)
{
  const PvObservedDetails *details = pv_inspector_model_get_details (model);
  const CaptureEvent *event = pv_selection_get_event (get_selection (model));

  g_set_object (&self->model, model);
  if (event == nullptr || event->kind != CAPTURE_EVENT_STACK_FRAME)
    return false;

  /* Keep the previous function's rows, dimmed, so that the layout and the focus are stable. */
  gtk_widget_set_opacity (GTK_WIDGET (self), details != nullptr ? 1 : 0.45);
  if (details == nullptr)
    return gtk_widget_get_visible (GTK_WIDGET (self));

  show_calls (self->callers, self->caller_rows, details->callers, details->function.total_count);
  show_calls (self->callees, self->callee_rows, details->callees, details->function.total_count);
  show_lines (self, details);
  return details->callers->len > 0 || details->callees->len > 0 || details->lines->len > 0;
}
