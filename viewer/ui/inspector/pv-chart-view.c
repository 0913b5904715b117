#include "config.h"

#include "pv-chart-view.h"

#include "format/capture-event-class.h"
#include "paint/pv-paint-chart.h"

#include "ui/accessibility/pv-cursor.h"
#include "ui/widgets/pv-style.h"
#include "ui/accessibility/pv-accessible-label.h"

#define N_BINS 36
#define ITEMS_PER_PAGE 50

struct _PvChartView
{
  AdwBin parent_instance;

  GtkWidget *area;
  PvCursor *cursor;
  graphene_point_t pointer;

  PvInspectorModel *model;
  PvPainter *painter; /* created lazily */
  PvChart chart;      /* owns its arrays */
};

enum
{
  PROP_KIND = 1,
  PROP_TITLE,
};

G_DEFINE_FINAL_TYPE (PvChartView, pv_chart_view, ADW_TYPE_BIN)

static PvPainter *
ensure_painter (PvChartView *self)
{
  GtkWidget *widget = GTK_WIDGET (self);

  if (self->painter == nullptr)
    self->painter = pv_painter_new (gtk_widget_get_pango_context (widget), pv_style_get_theme ());

  self->chart.width = gtk_widget_get_width (widget);
  self->chart.height = gtk_widget_get_height (widget);
  return self->painter;
}

static void
update_style (PvChartView *self)
{
  g_clear_pointer (&self->painter, pv_painter_free);
  gtk_widget_queue_draw (self->area);
}

static void
draw_chart (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvChartView *self = data;

  if (self->model == nullptr)
    return;

  self->chart.selected =
      pv_selection_get_span (pv_session_get_selection (pv_inspector_model_get_session (self->model)));
  pv_paint_chart (ensure_painter (self), cr, &self->chart);
}

static void
set_hovered_item (PvChartView *self, int item)
{
  g_autofree char *text = item >= 0 ? pv_chart_describe_item (&self->chart, item) : nullptr;

  self->chart.hovered = item;
  gtk_widget_set_tooltip_text (GTK_WIDGET (self), text);
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self), item >= 0 ? "pointer" : nullptr);
  pv_accessible_set_description (self->area, text != nullptr ? text : "");
  gtk_widget_queue_draw (self->area);
}

static void
set_hovered_position (PvChartView *self, double x, double y)
{
  PvPainter *painter = ensure_painter (self);
  int item = pv_chart_pick (&self->chart, painter, x, y);

  if (item != self->chart.hovered)
    set_hovered_item (self, item);
}

static void
on_motion (PvChartView *self, double x, double y)
{
  graphene_point_t position = GRAPHENE_POINT_INIT ((float) x, (float) y);

  /* GTK repeats the last motion event after a layout, which must not undo a keyboard step. */
  if (!graphene_point_equal (&position, &self->pointer))
    set_hovered_position (self, x, y);

  self->pointer = position;
}

static void
describe_hovered_item (gpointer owner, PvCursorItem *item)
{
  PvChartView *self = owner;

  if (self->chart.hovered < 0)
    return;

  item->name = pv_chart_describe_item (&self->chart, self->chart.hovered);
  item->box.x = (int) pv_chart_get_item_x (&self->chart, ensure_painter (self), self->chart.hovered);
  item->box.width = 1;
}

static void
on_pointer_left (PvChartView *self)
{
  set_hovered_item (self, -1);
}

static void
choose_action (GtkWidget *widget, const char *name, GVariant *unused)
{
  PvChartView *self = PV_CHART_VIEW (widget);
  const PvChart *chart = &self->chart;

  if (chart->hovered >= 0 && chart->kind == PV_CHART_HISTOGRAM)
    pv_inspector_model_go_to_duration (self->model,
                                       g_array_index (chart->bins, CaptureBucket, chart->hovered).from_ns,
                                       g_array_index (chart->bins, CaptureBucket, chart->hovered).to_ns);
  else if (chart->hovered >= 0)
    pv_session_reveal_span (pv_inspector_model_get_session (self->model),
                            chart->spans->pdata[chart->hovered]);
}

static void
step_action (GtkWidget *widget, const char *name, GVariant *step)
{
  PvChartView *self = PV_CHART_VIEW (widget);
  int n_steps = g_variant_get_int32 (step);

  for (int i = 0; i < ABS (n_steps); i++)
    self->chart.hovered = pv_chart_step (&self->chart, n_steps < 0 ? -1 : 1);

  set_hovered_item (self, self->chart.hovered);
  pv_cursor_queue_update_with_tooltip (self->cursor);
}

static void
on_released (PvChartView *self, int n_presses, double x, double y)
{
  set_hovered_position (self, x, y);
  gtk_widget_activate_action (GTK_WIDGET (self), "chart.choose", nullptr);
}

static void
pv_chart_view_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  PvChartView *self = PV_CHART_VIEW (object);

  if (id == PROP_KIND)
    {
      self->chart.kind = g_value_get_uint (value);
      return;
    }

  pv_accessible_set_name (self->cursor, g_value_get_string (value));
  pv_accessible_set_name (self->area, g_value_get_string (value));
}

static void
pv_chart_view_dispose (GObject *object)
{
  PvChartView *self = PV_CHART_VIEW (object);

  self->chart.hovered = -1;
  g_clear_pointer (&self->chart.bins, g_array_unref);
  g_clear_pointer (&self->chart.spans, g_ptr_array_unref);
  g_clear_pointer (&self->painter, pv_painter_free);
  g_clear_object (&self->model);

  G_OBJECT_CLASS (pv_chart_view_parent_class)->dispose (object);
}

static void
pv_chart_view_class_init (PvChartViewClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->set_property = pv_chart_view_set_property;
  object_class->dispose = pv_chart_view_dispose;
  g_object_class_install_property (object_class, PROP_KIND,
                                   g_param_spec_uint ("kind", nullptr, nullptr, 0, PV_CHART_AGAINST_DATA, 0,
                                                      G_PARAM_WRITABLE | G_PARAM_STATIC_STRINGS));
  g_object_class_install_property (
      object_class, PROP_TITLE,
      g_param_spec_string ("title", nullptr, nullptr, nullptr, G_PARAM_WRITABLE | G_PARAM_STATIC_STRINGS));

  gtk_widget_class_install_action (widget_class, "chart.step", "i", step_action);
  gtk_widget_class_install_action (widget_class, "chart.choose", nullptr, choose_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Left, 0, "chart.step", "i", -1);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Right, 0, "chart.step", "i", 1);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Page_Up, 0, "chart.step", "i", -ITEMS_PER_PAGE);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Page_Down, 0, "chart.step", "i", ITEMS_PER_PAGE);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Return, 0, "chart.choose", nullptr);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_space, 0, "chart.choose", nullptr);
}

static void
pv_chart_view_init (PvChartView *self)
{
  GtkEventController *motion = gtk_event_controller_motion_new ();
  GtkGesture *click = gtk_gesture_click_new ();
  GtkWidget *overlay = gtk_overlay_new ();

  self->chart.hovered = -1;
  self->area = g_object_new (GTK_TYPE_DRAWING_AREA, "accessible-role", GTK_ACCESSIBLE_ROLE_IMG, nullptr);
  self->cursor = g_object_new (PV_TYPE_CURSOR, nullptr);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->area), draw_chart, self, nullptr);
  gtk_overlay_set_child (GTK_OVERLAY (overlay), self->area);
  gtk_overlay_add_overlay (GTK_OVERLAY (overlay), GTK_WIDGET (self->cursor));
  adw_bin_set_child (ADW_BIN (self), overlay);
  pv_cursor_set_func (self->cursor, describe_hovered_item, self);

  g_signal_connect_swapped (motion, "motion", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_pointer_left), self);
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_released), self);
  gtk_widget_add_controller (GTK_WIDGET (self), motion);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));

  g_signal_connect (self, "map", G_CALLBACK (update_style), nullptr);
  pv_style_watch (self, G_CALLBACK (update_style));
}

bool
pv_chart_view_show (PvChartView *self, PvInspectorModel *model)
{
  const CaptureEventStats *stats = pv_inspector_model_get_event_stats (model);
  GPtrArray *sample = pv_inspector_model_get_sample (model);
  PvChart *chart = &self->chart;
  g_autoptr (GPtrArray) old_spans = g_steal_pointer (&chart->spans);
  g_autoptr (GArray) old_bins = g_steal_pointer (&chart->bins);

  g_set_object (&self->model, model);
  if (stats != nullptr && capture_event_get_class (stats->event)->has_duration)
    {
      chart->color = pv_event_get_color (stats->event);
      if (chart->kind == PV_CHART_HISTOGRAM)
        chart->bins = capture_event_stats_list_bins (stats, N_BINS);
      else if (sample != nullptr)
        chart->spans = g_ptr_array_ref (sample);
    }

  /* Keep the hovered index only if it still refers to the same item. */
  bool has_same_items = chart->spans == old_spans && (chart->bins == nullptr) == (old_bins == nullptr) &&
                        (old_bins == nullptr || (chart->bins->len == old_bins->len && old_bins->len > 0 &&
                                                 g_array_index (chart->bins, CaptureBucket, 0).from_ns ==
                                                     g_array_index (old_bins, CaptureBucket, 0).from_ns));
  set_hovered_item (self, has_same_items ? chart->hovered : -1);

  return pv_chart_step (chart, 1) >= 0;
}
