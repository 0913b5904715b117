#include "config.h"

#include "pv-critical-path-view.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "pv-markup.h"
#include "report/capture-critical-path-description.h"

constexpr guint MAX_SEGMENT_ROWS = 16;

struct _PvCriticalPathView
{
  GtkBox parent_instance;

  GtkLabel *summary;
  GtkGrid *segments;
  PvInspectorModel *model;
};

G_DEFINE_FINAL_TYPE (PvCriticalPathView, pv_critical_path_view, GTK_TYPE_BOX)

static const GArray *
get_path (PvCriticalPathView *self)
{
  const CaptureExplanation *explanation = pv_inspector_model_get_explanation (self->model);

  return explanation != nullptr ? explanation->critical_path : nullptr;
}

static gboolean
on_segment_activated (PvCriticalPathView *self, const char *uri)
{
  const GArray *path = get_path (self);
  guint64 index = g_ascii_strtoull (uri, nullptr, 10);

  if (path != nullptr && index < path->len)
    pv_inspector_model_go_to_segment (self->model, &g_array_index (path, CapturePathSegment, index));

  return true;
}

static void
show_row (PvCriticalPathView *self, int row, int64_t time_ns, const char *markup)
{
  g_autofree char *duration = capture_text_format_duration ((double) time_ns);

  if (gtk_grid_get_child_at (self->segments, 0, row) == nullptr)
    {
      GtkWidget *time = g_object_new (GTK_TYPE_LABEL, "xalign", 1.0, "yalign", 0.0, nullptr);
      GtkWidget *activity = g_object_new (GTK_TYPE_LABEL, "xalign", 0.0, "hexpand", true, "wrap", true,
                                          "wrap-mode", PANGO_WRAP_WORD_CHAR, "max-width-chars", 16, nullptr);

      gtk_widget_add_css_class (time, "numeric");
      gtk_widget_add_css_class (activity, "location");
      gtk_accessible_update_relation (GTK_ACCESSIBLE (activity), GTK_ACCESSIBLE_RELATION_DESCRIBED_BY, time,
                                      nullptr, -1);
      g_signal_connect_swapped (activity, "activate-link", G_CALLBACK (on_segment_activated), self);
      gtk_grid_attach (self->segments, time, 0, row, 1, 1);
      gtk_grid_attach (self->segments, activity, 1, row, 1, 1);
    }

  gtk_label_set_text (GTK_LABEL (gtk_grid_get_child_at (self->segments, 0, row)), duration);
  pv_markup_show (GTK_LABEL (gtk_grid_get_child_at (self->segments, 1, row)), markup);
}

static char *
format_segment (CaptureTrace *trace, const GArray *path, const CapturePathSegment *segment)
{
  g_autofree char *activity = capture_describe_segment (trace, segment);
  g_autofree char *owner = capture_describe_segment_owner (trace, segment);
  g_autofree char *activity_markup = pv_markup_escape (activity);
  g_autofree char *owner_markup = pv_markup_escape (owner);

  return g_strdup_printf ("<a href=\"%td\">%s</a>%s%s",
                          segment - &g_array_index (path, CapturePathSegment, 0), activity_markup,
                          *owner != '\0' ? " · " : "", owner_markup);
}

bool
pv_critical_path_view_show (PvCriticalPathView *self, PvInspectorModel *model)
{
  CaptureTrace *trace = pv_session_get_trace (pv_inspector_model_get_session (model));
  int64_t remainder_ns;
  int n_rows = 0;

  g_set_object (&self->model, model);
  const GArray *path = get_path (self);
  if (path == nullptr)
    return false;

  g_autoptr (GArray) rows = capture_critical_path_select_rows (path, MAX_SEGMENT_ROWS, &remainder_ns);
  g_autofree char *summary = capture_describe_critical_path (trace, path);
  g_autofree char *summary_markup = pv_markup_escape (summary);

  pv_markup_show (self->summary, summary_markup);
  for (guint i = 0; i < rows->len; i++)
    {
      const CapturePathRow *row = &g_array_index (rows, CapturePathRow, i);
      g_autofree char *markup = format_segment (trace, path, row->longest);

      show_row (self, n_rows++, row->time_ns, markup);
    }

  if (remainder_ns > 0)
    show_row (self, n_rows++, remainder_ns, _ ("(other)"));
  while (gtk_grid_get_child_at (self->segments, 0, n_rows) != nullptr)
    gtk_grid_remove_row (self->segments, n_rows);

  return true;
}

static void
pv_critical_path_view_dispose (GObject *object)
{
  g_clear_object (&PV_CRITICAL_PATH_VIEW (object)->model);

  G_OBJECT_CLASS (pv_critical_path_view_parent_class)->dispose (object);
}

static void
pv_critical_path_view_class_init (PvCriticalPathViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_critical_path_view_dispose;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-critical-path-view.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCriticalPathView, summary);
  gtk_widget_class_bind_template_child (widget_class, PvCriticalPathView, segments);
}

static void
pv_critical_path_view_init (PvCriticalPathView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
