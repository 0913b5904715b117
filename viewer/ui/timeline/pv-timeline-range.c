/* Selects a range of the timeline by dragging, or with the keys. */
#include "config.h"

#include "pv-timeline-private.h"

#include "session/core/pv-settings.h"

#define EDGE_TOLERANCE_PX 5
#define SNAP_TOLERANCE_PX 6
#define KEY_STEP_WIDTHS 0.02
#define HINT_MS 12000

/* Pixels scrolled per frame for each pixel that the pointer is outside the plot. */
#define AUTOSCROLL_RATE 0.15

static double
get_width (PvTimeline *self)
{
  return MAX (gtk_widget_get_width (self->plot), 1);
}

/* The time at the pointer, or the edge of a span near it unless Alt is held. */
static int64_t
get_pointed_time (PvTimeline *self)
{
  const PvRange *range = pv_timeline_get_shown_range (self);
  double fraction = CLAMP (self->pointer.x / get_width (self), 0, 1);
  int64_t time_ns = pv_range_fraction_to_time (range, fraction + 0.5 / range->span_ns);
  int64_t tolerance_ns = (int64_t) (range->span_ns * SNAP_TOLERANCE_PX / get_width (self));
  CaptureRow row;
  const PvBand *band = pv_timeline_get_band_at (self, self->pointer.y, &row);

  if (band != nullptr && !pv_band_is_heading (band) && !(self->modifiers & GDK_ALT_MASK))
    time_ns = pv_bar_cache_snap (self->bars, row, time_ns, tolerance_ns);

  return CLAMP (time_ns, 0, pv_viewport_get_duration_ns (self->viewport));
}

bool
pv_timeline_find_range_edge (PvTimeline *self, int64_t *other_ns)
{
  const PvRange *range = pv_timeline_get_shown_range (self);
  int64_t from_ns, to_ns;
  double from_distance, to_distance;

  if (self->pointer.x < 0 || !pv_selection_get_range (self->selection, &from_ns, &to_ns))
    return false;

  from_distance = fabs (pv_range_time_to_fraction (range, from_ns) * get_width (self) - self->pointer.x);
  to_distance = fabs (pv_range_time_to_fraction (range, to_ns) * get_width (self) - self->pointer.x);
  if (MIN (from_distance, to_distance) > EDGE_TOLERANCE_PX)
    return false;

  if (other_ns != nullptr)
    *other_ns = from_distance < to_distance ? to_ns : from_ns;

  return true;
}

bool
pv_timeline_is_in_range (PvTimeline *self)
{
  int64_t at_ns =
      pv_range_fraction_to_time (pv_timeline_get_shown_range (self), self->pointer.x / get_width (self));
  int64_t from_ns, to_ns;

  return pv_selection_get_range (self->selection, &from_ns, &to_ns) && at_ns >= from_ns && at_ns < to_ns;
}

void
pv_timeline_anchor_range (PvTimeline *self)
{
  if (!pv_timeline_find_range_edge (self, &self->anchor_ns))
    self->anchor_ns = get_pointed_time (self);
}

static double
get_overshoot_px (PvTimeline *self)
{
  return self->pointer.x - CLAMP (self->pointer.x, 0, get_width (self));
}

static gboolean
autoscroll_view (GtkWidget *widget, GdkFrameClock *clock, gpointer unused)
{
  PvTimeline *self = PV_TIMELINE (widget);

  if (self->drag != PV_DRAG_RANGE || get_overshoot_px (self) == 0)
    {
      self->autoscroll_id = 0;
      return G_SOURCE_REMOVE;
    }

  pv_viewport_pan (self->viewport, get_overshoot_px (self) * AUTOSCROLL_RATE / get_width (self));

  return G_SOURCE_CONTINUE;
}

void
pv_timeline_update_dragged_range (PvTimeline *self)
{
  int64_t time_ns = get_pointed_time (self);

  /* An empty range would briefly clear the selection and the scope as the pointer crosses the anchor. */
  if (time_ns != self->anchor_ns)
    pv_selection_set_range (self->selection, self->anchor_ns, time_ns);

  if (self->autoscroll_id == 0 && get_overshoot_px (self) != 0)
    self->autoscroll_id = gtk_widget_add_tick_callback (GTK_WIDGET (self), autoscroll_view, nullptr, nullptr);
}

void
pv_timeline_move_range_edge (PvTimeline *self, bool is_end, int n_steps)
{
  const PvRange *view = pv_viewport_get_range (self->viewport);
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  int64_t step_ns = MAX ((int64_t) (view->span_ns * KEY_STEP_WIDTHS), 1);
  int64_t edges_ns[2];
  int64_t *moved_ns = &edges_ns[is_end ? 1 : 0];

  pv_viewport_set_following (self->viewport, false);
  if (pv_selection_get_range (self->selection, &edges_ns[0], &edges_ns[1]))
    {
      /* The edges must not cross, or the keys for the start and the end would swap. */
      *moved_ns += n_steps * step_ns;
      if (edges_ns[0] >= edges_ns[1])
        {
          gtk_widget_error_bell (GTK_WIDGET (self));
          return;
        }
    }
  else
    {
      edges_ns[0] = span != nullptr ? span->start_ns : pv_range_fraction_to_time (view, 0.5);
      edges_ns[1] = span != nullptr ? span->end_ns : edges_ns[0];
      *moved_ns += n_steps * step_ns;
    }

  *moved_ns = CLAMP (*moved_ns, 0, pv_viewport_get_duration_ns (self->viewport));
  double fraction = pv_range_time_to_fraction (view, *moved_ns);
  pv_viewport_pan (self->viewport, fraction - CLAMP (fraction, 0, 1));
  pv_selection_set_range (self->selection, edges_ns[0], edges_ns[1]);
}

void
pv_timeline_extend_range (PvTimeline *self)
{
  const CaptureSpan *span = pv_selection_get_span (self->selection);
  int64_t from_ns = CAPTURE_TIME_MAX;
  int64_t to_ns = CAPTURE_TIME_MIN;

  if (span == nullptr)
    {
      gtk_widget_error_bell (GTK_WIDGET (self));
      return;
    }

  pv_selection_get_range (self->selection, &from_ns, &to_ns);
  pv_selection_set_range (self->selection, MIN (from_ns, span->start_ns), MAX (to_ns, span->end_ns));
}

void
pv_timeline_hide_hint (PvTimeline *self)
{
  g_clear_handle_id (&self->hint_id, g_source_remove);
  gtk_widget_set_visible (self->hint, false);
}

static void
on_hint_expired (gpointer timeline)
{
  PV_TIMELINE (timeline)->hint_id = 0;
  pv_timeline_hide_hint (timeline);
}

void
pv_timeline_show_hint_once (PvTimeline *self)
{
  if (g_settings_get_boolean (pv_settings_get (), "drag-hint-shown"))
    return;

  g_settings_set_boolean (pv_settings_get (), "drag-hint-shown", true);
  pv_timeline_hide_hint (self);
  gtk_widget_set_visible (self->hint, true);
  self->hint_id = g_timeout_add_once (HINT_MS, on_hint_expired, self);
}
