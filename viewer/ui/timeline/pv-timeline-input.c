/* Translates pointer and touchpad input into changes of the timeline's viewport, scroll position and
 * selection. */
#include "config.h"

#include "pv-timeline-private.h"

#include <glib/gi18n.h>

#include "paint/pv-paint-lanes.h"
#include "session/core/pv-settings.h"

#define WHEEL_ZOOM_FACTOR 1.4

/* The touchpad distance that equals one step of a wheel. */
#define PIXELS_PER_WHEEL_STEP 60

#define DRAG_THRESHOLD 4

static void
set_pointer (PvTimeline *self, double x, double y)
{
  self->has_pointer = true;
  self->pointer.x = (float) (x - self->painter->metrics.labels_width);
  self->pointer.y = (float) (y - self->painter->metrics.ruler_height);
}

static void
choose_cursor (PvTimeline *self)
{
  const char *name = nullptr;

  if (self->drag == PV_DRAG_PAN)
    name = "grabbing";
  else if (self->drag == PV_DRAG_RANGE || pv_timeline_find_range_edge (self, nullptr))
    name = "col-resize";

  gtk_widget_set_cursor_from_name (self->grid, name);
}

static void
on_motion (PvTimeline *self, double x, double y)
{
  graphene_point_t old = self->pointer;
  bool had_pointer = self->has_pointer;

  set_pointer (self, x, y);

  /* GTK repeats the last motion event after a layout, and showing the tooltip causes a layout. */
  if (!had_pointer || !graphene_point_equal (&old, &self->pointer))
    {
      pv_timeline_update_hover (self);
      choose_cursor (self);
    }
}

static void
on_leave (PvTimeline *self)
{
  self->has_pointer = false;
  pv_timeline_update_hover (self);
}

static void
move_by_pixels (PvTimeline *self, double dx, double dy)
{
  pv_viewport_pan (self->viewport, dx / MAX (gtk_widget_get_width (self->plot), 1));
  gtk_adjustment_set_value (self->scroll, gtk_adjustment_get_value (self->scroll) + dy);
}

static gboolean
on_scroll (PvTimeline *self, double dx, double dy, GtkEventControllerScroll *controller)
{
  GdkModifierType modifiers =
      gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller));
  double pixels =
      gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL ? PIXELS_PER_WHEEL_STEP : 1;
  bool zooms = (modifiers & GDK_CONTROL_MASK) != 0;

  /* Over the labels the wheel always scrolls. */
  if (g_settings_get_boolean (pv_settings_get (), "wheel-zooms") && self->pointer.x >= 0)
    zooms = !zooms;

  dx *= pixels;
  dy *= pixels;

  /* Only the dominant axis counts, so that horizontal drift on a touchpad does not stop following. */
  if (fabs (dx) > fabs (dy))
    move_by_pixels (self, dx, 0);
  else if (modifiers & GDK_SHIFT_MASK)
    move_by_pixels (self, dy, 0);
  else if (zooms)
    pv_timeline_zoom (self, pow (WHEEL_ZOOM_FACTOR, -dy / PIXELS_PER_WHEEL_STEP));
  else
    move_by_pixels (self, 0, dy);

  return GDK_EVENT_STOP;
}

static void
on_pinch_begin (PvTimeline *self)
{
  self->pinch_scale = 1;
}

static void
on_pinch (PvTimeline *self, double scale)
{
  if (scale <= 0)
    return;

  pv_timeline_zoom (self, scale / self->pinch_scale);
  self->pinch_scale = scale;
}

static void
on_drag_begin (PvTimeline *self, double x, double y, GtkGesture *gesture)
{
  GtkEventController *controller = GTK_EVENT_CONTROLLER (gesture);
  GdkDevice *device = gtk_event_controller_get_current_event_device (controller);
  guint button = gtk_gesture_single_get_current_button (GTK_GESTURE_SINGLE (gesture));

  set_pointer (self, x, y);
  self->modifiers = gtk_event_controller_get_current_event_state (controller);
  self->drag_offset = (graphene_point_t){ 0, 0 };
  self->pending_drag = PV_DRAG_PAN;
  gtk_widget_grab_focus (GTK_WIDGET (self));

  /* On a touchscreen a drag is the only way to pan, so it selects a range only on the ruler. */
  if (button == GDK_BUTTON_PRIMARY && !(self->modifiers & GDK_SHIFT_MASK) && self->pointer.x >= 0 &&
      (self->pointer.y < 0 || device == nullptr || gdk_device_get_source (device) != GDK_SOURCE_TOUCHSCREEN))
    {
      self->pending_drag = PV_DRAG_RANGE;
      pv_timeline_anchor_range (self);
    }
}

static void
on_drag (PvTimeline *self, double dx, double dy, GtkGesture *gesture)
{
  double x, y;

  gtk_gesture_drag_get_start_point (GTK_GESTURE_DRAG (gesture), &x, &y);
  set_pointer (self, x + dx, y + dy);
  self->modifiers = gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (gesture));

  if (self->drag == PV_DRAG_NONE)
    {
      if ((self->pending_drag == PV_DRAG_RANGE ? fabs (dx) : hypot (dx, dy)) < DRAG_THRESHOLD)
        return;

      self->drag = self->pending_drag;
      gtk_gesture_set_state (gesture, GTK_EVENT_SEQUENCE_CLAIMED);
      choose_cursor (self);
      pv_timeline_update_hover (self);

      if (self->drag == PV_DRAG_RANGE)
        pv_timeline_show_hint_once (self);
      if (self->drag == PV_DRAG_RANGE || fabs (dx) > fabs (dy))
        pv_viewport_set_following (self->viewport, false);
    }

  if (self->drag == PV_DRAG_RANGE)
    pv_timeline_update_dragged_range (self);
  else
    move_by_pixels (self, pv_viewport_get_following (self->viewport) ? 0 : self->drag_offset.x - dx,
                    self->drag_offset.y - dy);

  self->drag_offset = (graphene_point_t){ (float) dx, (float) dy };
}

static void
on_drag_end (PvTimeline *self)
{
  bool is_sorted_by_metric = pv_lane_order_get_sort (self->lane_order) >= PV_LANE_SORT_TIME;

  if (self->drag == PV_DRAG_NONE)
    return;

  self->drag = PV_DRAG_NONE;
  choose_cursor (self);
  pv_timeline_update_hover (self);
  if (is_sorted_by_metric)
    pv_timeline_update_layout (self);
}

static void
fit_range (PvTimeline *self)
{
  int64_t from_ns, to_ns;

  if (pv_selection_get_range (self->selection, &from_ns, &to_ns))
    pv_viewport_fit (self->viewport, from_ns, to_ns);
}

static void
fit_pick (PvTimeline *self, const PvPick *pick)
{
  if (pick->span != nullptr)
    pv_viewport_fit (self->viewport, pick->span->start_ns, pick->span->end_ns);
  else if (pick->idle_from_ns != CAPTURE_TIME_MIN && pick->idle_to_ns != CAPTURE_TIME_MAX)
    pv_viewport_fit (self->viewport, pick->idle_from_ns, pick->idle_to_ns);
}

static void
select_clicked_band (PvTimeline *self, const PvBand *band)
{
  self->is_clicking = true;
  pv_timeline_select_band (self, band);
  self->is_clicking = false;
}

static void
on_click_picked (PvTimeline *self)
{
  const PvPick *pick = pv_picker_get_pick (self->click_picker);

  if (pick == nullptr || self->layout == nullptr)
    return;

  if (pick->span == nullptr)
    {
      select_clicked_band (self, pv_lane_layout_find (self->layout, pick->row.lane));
    }
  else
    {
      self->is_clicking = true;
      pv_row_locator_select (self->locator, pick->span, pick->row);
      self->is_clicking = false;
      self->fits_span = true;
    }

  if (self->is_double_click && pick->span == nullptr && pv_timeline_is_in_range (self))
    fit_range (self);
  else if (self->is_double_click)
    fit_pick (self, pick);
}

static void
click_corner (PvTimeline *self, double x)
{
  PvLaneSort sort = pv_corner_get_sort_at (&self->painter->metrics, x);

  if (sort != PV_LANE_SORT_FIRST && !pv_lane_order_is_by_thread (self->lane_order))
    pv_lane_order_set_sort (self->lane_order,
                            sort != pv_lane_order_get_sort (self->lane_order) ? sort : PV_LANE_SORT_FIRST);
}

static void
click_ruler (PvTimeline *self)
{
  if (!pv_timeline_is_in_range (self) && !pv_timeline_find_range_edge (self, nullptr))
    pv_selection_clear_range (self->selection);
  else if (self->is_double_click)
    fit_range (self);
}

static void
click_lanes (PvTimeline *self, double x)
{
  const PvMetrics *metrics = &self->painter->metrics;
  const PvBand *band = pv_timeline_get_band_at (self, self->pointer.y, nullptr);
  bool is_on_expander = x < metrics->padding + metrics->line_height;

  if (pv_timeline_pick_at_pointer (self, self->click_picker))
    return;

  if (band != nullptr &&
      (pv_band_is_heading (band) || (band->thread != nullptr && (is_on_expander || self->is_double_click))))
    pv_timeline_toggle_band (self, band);
  else if (self->is_double_click && pv_timeline_is_in_range (self))
    fit_range (self);
  else
    select_clicked_band (self, band);
}

static void
on_click (PvTimeline *self, int n_presses, double x, double y, GtkGestureSingle *gesture)
{
  guint button = gtk_gesture_single_get_current_button (gesture);
  const PvBand *band;

  set_pointer (self, x, y);
  self->is_double_click = n_presses == 2;

  if (button == GDK_BUTTON_SECONDARY)
    {
      band = pv_timeline_get_band_at (self, self->pointer.y, nullptr);
      if (band != self->selected)
        select_clicked_band (self, band != nullptr && !pv_band_is_heading (band) ? band : nullptr);
      pv_timeline_show_menu_at (self, x, y);
    }
  else if (button != GDK_BUTTON_PRIMARY)
    return;
  else if (self->pointer.y >= 0)
    click_lanes (self, x);
  else if (self->pointer.x >= 0)
    click_ruler (self);
  else
    click_corner (self, x);
}

/* A label may be too narrow for its name. */
static gboolean
on_query_label_tooltip (PvTimeline *self, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  const PvBand *band = pv_timeline_get_band_at (self, y, nullptr);

  if (band == nullptr || pv_band_is_heading (band) || gtk_widget_get_visible (self->menu))
    return false;

  g_autofree char *lane = pv_timeline_describe_band (self, band);
  g_autofree char *text = g_strdup_printf ("%s\n%s", lane, _ ("Right-click to pin or hide"));
  gtk_tooltip_set_text (tooltip, text);

  return true;
}

void
pv_timeline_add_controllers (PvTimeline *self)
{
  GtkEventController *motion = gtk_event_controller_motion_new ();
  GtkEventController *scroll = gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES);
  GtkGesture *pinch = gtk_gesture_zoom_new ();
  GtkGesture *drag = gtk_gesture_drag_new ();
  GtkGesture *click = gtk_gesture_click_new ();

  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (drag), 0);
  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (click), 0);

  g_signal_connect_swapped (motion, "enter", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "motion", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_leave), self);
  g_signal_connect_swapped (scroll, "scroll", G_CALLBACK (on_scroll), self);
  g_signal_connect_swapped (pinch, "begin", G_CALLBACK (on_pinch_begin), self);
  g_signal_connect_swapped (pinch, "scale-changed", G_CALLBACK (on_pinch), self);
  g_signal_connect_swapped (drag, "drag-begin", G_CALLBACK (on_drag_begin), self);
  g_signal_connect_swapped (drag, "drag-update", G_CALLBACK (on_drag), self);
  g_signal_connect_swapped (drag, "drag-end", G_CALLBACK (on_drag_end), self);
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_click), self);
  pv_signal_connect (self->click_picker, "changed", G_CALLBACK (on_click_picked), self);
  g_signal_connect_swapped (self->labels, "query-tooltip", G_CALLBACK (on_query_label_tooltip), self);

  gtk_widget_add_controller (self->grid, motion);
  gtk_widget_add_controller (self->grid, scroll);
  gtk_widget_add_controller (self->grid, GTK_EVENT_CONTROLLER (pinch));
  gtk_widget_add_controller (self->grid, GTK_EVENT_CONTROLLER (drag));
  gtk_widget_add_controller (self->grid, GTK_EVENT_CONTROLLER (click));
}

void
pv_timeline_zoom (PvTimeline *self, double factor)
{
  bool at_pointer = self->has_pointer && self->pointer.x >= 0;
  double width = MAX (gtk_widget_get_width (self->plot), 1);
  double default_anchor = pv_viewport_get_following (self->viewport) ? 1 : 0.5;

  pv_viewport_zoom (self->viewport, factor,
                    at_pointer ? (floorf (self->pointer.x) + 0.5) / width : default_anchor);
}

void
pv_timeline_fit (PvTimeline *self)
{
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  const PvPick *pick = pv_picker_get_pick (self->picker);

  if (span != nullptr && self->fits_span)
    pv_viewport_fit (self->viewport, span->start_ns, span->end_ns);
  else if (pv_selection_get_range (self->selection, nullptr, nullptr))
    fit_range (self);
  else if (pick != nullptr)
    fit_pick (self, pick);
}
