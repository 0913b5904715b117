#include "config.h"

#include "pv-timeline-private.h"

#include <glib/gi18n.h>

#include "paint/pv-paint-lanes.h"
#include "paint/pv-paint-states.h"
#include "session/timeline/pv-bookmarks.h"
#include "session/core/pv-describe.h"
#include "trace/capture-info.h"
#include "base/capture-text.h"

#include "ui/widgets/pv-style.h"
#include "ui/accessibility/pv-accessible-label.h"

#define TOOLTIP_OFFSET 16
#define LEGEND_PADDING 3

/* Without a GPU, follow at half the frame rate, to leave CPU time to the profiled program. */
#define SOFTWARE_STEP_US 28000

/* Bars are fetched for whole blocks of this height, so that most steps of scrolling need no query. */
#define FETCH_BLOCK_HEIGHT 160

G_DEFINE_FINAL_TYPE (PvTimeline, pv_timeline, ADW_TYPE_BIN)

const PvRange *
pv_timeline_get_shown_range (PvTimeline *self)
{
  const PvRange *range = pv_viewport_get_range (self->viewport);

  return pv_viewport_get_following (self->viewport) ? pv_bar_cache_get_ready_range (self->bars, range)
                                                    : range;
}

static void
draw_part (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvTimeline *self = data;
  GtkWidget *part = GTK_WIDGET (area);
  g_autoptr (GArray) losses = nullptr;

  if (self->layout == nullptr)
    return;

  PvScene scene = (PvScene){
    .layout = self->layout,
    .range = pv_timeline_get_shown_range (self),
    .width = gtk_widget_get_width (self->plot),
    .height = height,
    .scroll_y = gtk_adjustment_get_value (self->scroll),
    .scale = gtk_widget_get_scale_factor (part),
    .bars = pv_bar_cache_get_bars (self->bars),
    .selected = self->heading != nullptr ? self->heading : self->selected,
    .hovered = pv_picker_get_pick (self->picker),
    .slow_spans = pv_bars_get_slow_spans (pv_bar_cache_get_bars (self->bars)),
    .scoped = pv_session_get_scoped_stats (self->session),
    .span = pv_selection_get_span (self->selection),
    .search = self->session,
    .bookmarks = pv_bookmarks_list (pv_bookmarks_get_for_session (self->session)),
  };
  scene.flow_ends = pv_row_locator_get_flow_ends (self->locator);
  scene.path_marks = pv_row_locator_get_path_marks (self->locator);
  scene.span_rows = pv_row_locator_get_rows (self->locator, &scene.n_span_rows);
  pv_selection_get_range (self->selection, &scene.selected_from_ns, &scene.selected_to_ns);

  if (part == self->corner)
    pv_paint_corner (self->painter, cr, &scene);
  else if (part == self->labels)
    pv_paint_labels (self->painter, cr, &scene);
  else if (part == self->ruler)
    pv_paint_scene_ruler (self->painter, cr, &scene);
  else
    {
      scene.losses = losses = capture_trace_list_losses (
          pv_session_get_trace (self->session), scene.range->from_ns, pv_range_get_to_ns (scene.range));
      pv_paint_plot (self->painter, cr, &scene);
    }
}

/* The legend starts below the plot if it fits there. */
static void
draw_legend (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  PvPainter *painter = PV_TIMELINE (data)->painter;
  PvSession *session = PV_TIMELINE (data)->session;
  CaptureTrace *trace = session != nullptr ? pv_session_get_trace (session) : nullptr;
  int free_width = width - pv_state_legend_get_width (painter, trace) - painter->metrics.padding;

  pv_color_set_source (cr, painter->theme->background, 1);
  cairo_paint (cr);
  pv_theme_set_foreground (cr, painter->theme, 0.15);
  pv_fill_rectangle (cr, 0, 0, width, 1);

  cairo_translate (cr, CLAMP (free_width, LEGEND_PADDING, painter->metrics.labels_width), LEGEND_PADDING + 1);
  pv_paint_state_legend (painter, cr, trace);
}

bool
pv_timeline_pick_at_pointer (PvTimeline *self, PvPicker *picker)
{
  CaptureRow row;
  const PvBand *band = pv_timeline_get_band_at (self, self->pointer.y, &row);
  double width = gtk_widget_get_width (self->plot);

  if (band == nullptr || pv_band_is_heading (band) || self->pointer.x < 0 || self->pointer.x >= width)
    return false;

  pv_picker_request (picker, row, pv_timeline_get_shown_range (self),
                     (floorf (self->pointer.x) + 0.5) / width, width);

  return true;
}

void
pv_timeline_update_hover (PvTimeline *self)
{
  if (!self->has_pointer || self->drag != PV_DRAG_NONE || !pv_timeline_pick_at_pointer (self, self->picker))
    pv_picker_clear (self->picker);
}

static void
on_pick_changed (PvTimeline *self)
{
  const PvPick *pick = pv_picker_get_pick (self->picker);

  if (pick != nullptr)
    {
      g_autofree char *title = pv_pick_describe_title (pick);
      g_autofree char *details = pv_pick_describe_details (pick, pv_session_get_stats (self->session));

      gtk_label_set_label (self->tooltip_title, title);
      gtk_label_set_label (self->tooltip_details, details);
      gtk_widget_queue_allocate (gtk_widget_get_parent (self->tooltip));
    }

  gtk_widget_set_visible (self->tooltip, pick != nullptr);
  gtk_widget_queue_draw (self->plot);
}

/* Positions the tooltip after the pointer if it fits there, otherwise before it. */
static int
get_tooltip_offset (double pointer, int size, int available_size)
{
  int after = (int) pointer + TOOLTIP_OFFSET;

  return after + size <= available_size ? after : MAX ((int) pointer - TOOLTIP_OFFSET - size, 0);
}

static gboolean
position_tooltip (PvTimeline *self, GtkWidget *child, GdkRectangle *allocation, GtkWidget *overlay)
{
  const PvMetrics *metrics = &self->painter->metrics;
  GtkRequisition size;

  if (child != self->tooltip)
    return false;

  gtk_widget_get_preferred_size (child, nullptr, &size);
  allocation->width = size.width;
  allocation->height = size.height;
  allocation->x = get_tooltip_offset ((double) self->pointer.x + metrics->labels_width, size.width,
                                      gtk_widget_get_width (overlay));
  allocation->y = get_tooltip_offset ((double) self->pointer.y + metrics->ruler_height, size.height,
                                      gtk_widget_get_height (overlay));

  return true;
}

static void
request_bars (PvTimeline *self)
{
  double top = gtk_adjustment_get_value (self->scroll);
  double bottom = top + gtk_adjustment_get_page_size (self->scroll);
  int width = gtk_widget_get_width (self->plot) * gtk_widget_get_scale_factor (self->plot);
  g_autoptr (GArray) rows = nullptr;

  if (self->layout == nullptr || width == 0)
    return;

  int fixed_height = pv_lane_layout_get_fixed_height (self->layout, bottom - top);
  g_autoptr (GArray) fixed = pv_lane_layout_list_rows (self->layout, 0, fixed_height);
  rows = pv_lane_layout_list_rows (
      self->layout, MAX ((floor (top / FETCH_BLOCK_HEIGHT) - 1) * FETCH_BLOCK_HEIGHT, fixed_height),
      (ceil (bottom / FETCH_BLOCK_HEIGHT) + 1) * FETCH_BLOCK_HEIGHT);
  g_array_append_vals (rows, fixed->data, fixed->len);
  pv_bar_cache_request (self->bars, rows, pv_viewport_get_range (self->viewport), (guint) width);
}

char *
pv_timeline_describe_view (PvTimeline *self)
{
  const PvRange *range = pv_viewport_get_range (self->viewport);

  if (pv_viewport_get_following (self->viewport))
    return g_strdup (_ ("following the newest data"));

  return pv_describe_range (range->from_ns, pv_range_get_to_ns (range));
}

static void
describe_range (PvTimeline *self)
{
  g_autofree char *text = pv_timeline_describe_view (self);

  pv_accessible_set_description (self->ruler, text);
}

void
pv_timeline_redraw (PvTimeline *self)
{
  gtk_widget_queue_draw (self->corner);
  gtk_widget_queue_draw (self->ruler);
  gtk_widget_queue_draw (self->plot);
}

static void
on_range_changed (PvTimeline *self)
{
  if (!pv_viewport_get_following (self->viewport))
    describe_range (self);
  if (self->drag == PV_DRAG_RANGE)
    pv_timeline_update_dragged_range (self);

  request_bars (self);
  pv_timeline_update_hover (self);
  pv_timeline_redraw (self);
}

static void
on_scrolled (PvTimeline *self)
{
  pv_timeline_queue_lane_list_update (self);
  request_bars (self);
  pv_timeline_update_hover (self);
  gtk_widget_queue_draw (self->labels);
  gtk_widget_queue_draw (self->plot);
}

static gboolean
show_scrollbar_if_needed (gpointer scrollbar)
{
  GtkAdjustment *scroll = gtk_scrollbar_get_adjustment (scrollbar);

  gtk_widget_set_visible (scrollbar,
                          gtk_adjustment_get_upper (scroll) > gtk_adjustment_get_page_size (scroll));

  return G_SOURCE_REMOVE;
}

void
pv_timeline_configure_scroll (PvTimeline *self, double value)
{
  double page = gtk_widget_get_height (self->plot);
  double height = self->layout != nullptr ? self->layout->height : 0;

  gtk_adjustment_configure (self->scroll, value, 0, MAX (height, page), self->painter->metrics.lane_height,
                            page * 0.9, page);

  /* This can run during layout, when the visibility of a widget must not change. */
  if ((height > page) != gtk_widget_get_visible (self->scrollbar))
    g_idle_add_full (G_PRIORITY_HIGH_IDLE, show_scrollbar_if_needed, g_object_ref (self->scrollbar),
                     g_object_unref);

  on_scrolled (self);
}

static void
on_plot_resized (PvTimeline *self)
{
  if (self->session != nullptr)
    pv_timeline_configure_scroll (self, gtk_adjustment_get_value (self->scroll));
}

static void
on_span_selected (PvTimeline *self)
{
  self->fits_span = pv_selection_get_span (self->selection) != nullptr;
}

static void
on_range_selected (PvTimeline *self)
{
  g_autofree char *text = nullptr;
  int64_t from_ns, to_ns;

  if (pv_selection_get_range (self->selection, &from_ns, &to_ns))
    {
      g_autofree char *length = capture_text_format_duration ((double) (to_ns - from_ns));
      g_autofree char *range_text = pv_describe_range (from_ns, to_ns);

      /* Translators: the length of a range, and "from … to …". */
      text = g_strdup_printf (_ ("%s selected, %s"), length, range_text);
    }
  else
    {
      pv_timeline_hide_hint (self);
    }

  if (self->drag == PV_DRAG_NONE)
    pv_cursor_announce (self->cursor, text != nullptr ? text : _ ("No range is selected"));

  self->fits_span = text == nullptr;
  pv_accessible_set_description (self->plot, text != nullptr ? text : "");
  pv_timeline_redraw (self);
}

static void
on_search_changed (PvTimeline *self)
{
  gtk_widget_queue_draw (self->labels);
  gtk_widget_queue_draw (self->plot);
}

static void
on_idle (gpointer timeline)
{
  PV_TIMELINE (timeline)->idle_id = 0;
}

static gboolean
on_tick (GtkWidget *widget, GdkFrameClock *clock, gpointer unused)
{
  PvTimeline *self = PV_TIMELINE (widget);
  int64_t now_us = gdk_frame_clock_get_frame_time (clock);

  /* Frames have a higher priority than idle sources, so slow frames would starve those while following. */
  if (self->idle_id != 0 || now_us < self->next_step_us)
    return G_SOURCE_CONTINUE;

  if (GSK_IS_CAIRO_RENDERER (gtk_native_get_renderer (gtk_widget_get_native (widget))))
    self->next_step_us = now_us + SOFTWARE_STEP_US;

  self->idle_id = g_idle_add_once (on_idle, self);
  pv_viewport_advance (self->viewport, now_us);

  return G_SOURCE_CONTINUE;
}

static void
on_following_changed (PvTimeline *self)
{
  if (self->tick_id != 0)
    gtk_widget_remove_tick_callback (GTK_WIDGET (self), self->tick_id);

  self->tick_id = pv_viewport_get_following (self->viewport)
                      ? gtk_widget_add_tick_callback (GTK_WIDGET (self), on_tick, nullptr, nullptr)
                      : 0;
  describe_range (self);
  pv_timeline_redraw (self);
}

static void
update_style (PvTimeline *self)
{
  PangoContext *context = gtk_widget_create_pango_context (GTK_WIDGET (self));

  g_clear_pointer (&self->painter, pv_painter_free);
  self->painter = pv_painter_new (context, pv_style_get_theme ());
  g_object_unref (context);
  pv_minimap_set_painter (self->minimap, self->painter);
  gtk_widget_set_size_request (self->controls, self->painter->metrics.labels_width, -1);
  gtk_widget_set_size_request (self->corner, self->painter->metrics.labels_width,
                               self->painter->metrics.ruler_height);
  gtk_widget_set_size_request (self->legend, -1,
                               self->painter->metrics.small_line_height + 2 * LEGEND_PADDING + 1);
  gtk_widget_queue_draw (self->legend);

  if (self->session != nullptr)
    pv_timeline_update_layout (self);
}

static void
pv_timeline_map (GtkWidget *widget)
{
  /* The widget inherits its window's font only when it is mapped. */
  update_style (PV_TIMELINE (widget));

  GTK_WIDGET_CLASS (pv_timeline_parent_class)->map (widget);
}

static void
pv_timeline_system_setting_changed (GtkWidget *widget, GtkSystemSetting setting)
{
  GTK_WIDGET_CLASS (pv_timeline_parent_class)->system_setting_changed (widget, setting);

  update_style (PV_TIMELINE (widget));
}

static gboolean
pv_timeline_grab_focus (GtkWidget *widget)
{
  return gtk_widget_grab_focus (GTK_WIDGET (PV_TIMELINE (widget)->cursor));
}

/* GTK would grab the focus for the timeline as a whole, and so skip the buttons above the lanes. */
static gboolean
pv_timeline_focus (GtkWidget *widget, GtkDirectionType direction)
{
  return gtk_widget_child_focus (adw_bin_get_child (ADW_BIN (widget)), direction);
}

static void
pv_timeline_dispose (GObject *object)
{
  PvTimeline *self = PV_TIMELINE (object);

  self->has_pointer = false;
  g_clear_handle_id (&self->idle_id, g_source_remove);
  g_clear_handle_id (&self->hint_id, g_source_remove);
  g_clear_handle_id (&self->lane_list_id, g_source_remove);
  g_clear_pointer (&self->announced_span, capture_span_free);
  g_clear_pointer (&self->menu, gtk_widget_unparent);
  self->selected = self->heading = nullptr;
  g_clear_pointer (&self->layout, pv_lane_layout_free);

  G_OBJECT_CLASS (pv_timeline_parent_class)->dispose (object);
}

static void
pv_timeline_finalize (GObject *object)
{
  PvTimeline *self = PV_TIMELINE (object);

  g_clear_pointer (&self->painter, pv_painter_free);
  g_clear_object (&self->navigator);
  g_clear_object (&self->locator);
  g_clear_object (&self->click_picker);
  g_clear_object (&self->picker);
  g_clear_object (&self->bars);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_timeline_parent_class)->finalize (object);
}

static void
pv_timeline_class_init (PvTimelineClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_timeline_dispose;
  G_OBJECT_CLASS (klass)->finalize = pv_timeline_finalize;
  widget_class->grab_focus = pv_timeline_grab_focus;
  widget_class->focus = pv_timeline_focus;
  widget_class->map = pv_timeline_map;
  widget_class->system_setting_changed = pv_timeline_system_setting_changed;

  g_type_ensure (PV_TYPE_CURSOR);
  g_type_ensure (PV_TYPE_ACCESSIBLE_PROXY_LIST);
  g_type_ensure (PV_TYPE_LANE_BAR);
  g_type_ensure (PV_TYPE_MINIMAP);

  gtk_widget_class_set_css_name (widget_class, "timeline");
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_GROUP);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-timeline.ui");
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, grid);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, corner);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, ruler);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, labels);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, plot);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, scrollbar);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, scroll);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, tooltip);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, tooltip_title);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, tooltip_details);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, controls);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, sort_title);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, minimap);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, hint);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, legend);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, cursor);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, lane_list);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, lane_bar);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, lanes_section);
  gtk_widget_class_bind_template_child (widget_class, PvTimeline, views_section);
  gtk_widget_class_bind_template_callback (widget_class, gtk_widget_grab_focus);
  gtk_widget_class_bind_template_callback (widget_class, on_plot_resized);
  gtk_widget_class_bind_template_callback (widget_class, position_tooltip);
}

static void
pv_timeline_init (PvTimeline *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  self->menu = gtk_popover_menu_new_from_model (nullptr);
  gtk_popover_set_has_arrow (GTK_POPOVER (self->menu), false);
  gtk_widget_set_halign (self->menu, GTK_ALIGN_START);
  gtk_widget_set_parent (self->menu, self->grid);
  pv_signal_connect (self->menu, "closed", G_CALLBACK (gtk_widget_grab_focus), self->cursor);

  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->corner), draw_part, self, nullptr);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->ruler), draw_part, self, nullptr);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->labels), draw_part, self, nullptr);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->plot), draw_part, self, nullptr);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->legend), draw_legend, self, nullptr);

  pv_style_watch (self, G_CALLBACK (update_style));
  update_style (self);
}

void
pv_timeline_set_session (PvTimeline *self, PvSession *session)
{
  g_return_if_fail (self->session == nullptr);

  self->session = g_object_ref (session);
  self->viewport = pv_session_get_viewport (session);
  self->selection = pv_session_get_selection (session);
  self->bars = pv_bar_cache_new (session);
  self->picker = pv_picker_new (session);
  self->click_picker = pv_picker_new (session);
  self->locator = pv_row_locator_new (session);
  self->navigator = pv_span_navigator_new (session);
  self->lane_order = pv_session_get_lane_order (session);
  pv_minimap_set_session (self->minimap, session);
  pv_lane_bar_set_lane_order (self->lane_bar, self->lane_order);

  pv_signal_connect (session, "notify::search", G_CALLBACK (on_search_changed), self);
  pv_signal_connect (self->viewport, "changed", G_CALLBACK (on_range_changed), self);
  pv_signal_connect (self->viewport, "notify::following", G_CALLBACK (on_following_changed), self);
  pv_signal_connect (self->selection, "notify::span", G_CALLBACK (on_span_selected), self);
  pv_signal_connect (self->selection, "notify::has-range", G_CALLBACK (on_range_selected), self);
  pv_signal_connect (self->bars, "changed", G_CALLBACK (pv_timeline_redraw), self);
  pv_signal_connect (pv_bookmarks_get_for_session (session), "changed", G_CALLBACK (pv_timeline_redraw),
                     self);
  pv_signal_connect (self->picker, "changed", G_CALLBACK (on_pick_changed), self);
  pv_signal_connect (self->scroll, "value-changed", G_CALLBACK (on_scrolled), self);
  pv_signal_connect (self, "notify::scale-factor", G_CALLBACK (request_bars), self);

  pv_timeline_connect_lane_signals (self);
  pv_timeline_set_up_accessibility (self);
  pv_timeline_add_controllers (self);
  on_following_changed (self);
  pv_timeline_update_layout (self);
}
