#include "config.h"

#include "pv-paint-owners.h"

#include "session/core/pv-observed-spans.h"

#include "pv-paint-states.h"

constexpr int MIN_WAIT_WIDTH = 16;
constexpr int HEAD_LENGTH = 7;
constexpr int HEAD_WIDTH = 8;

/* More arrows would hide the lanes. Each limit applies to one paint, or to one span. */
constexpr guint MAX_WIDE_WAITS = 64;
constexpr guint MAX_WAITS_IN_SPAN = 8;

/* Returns the top of a strip in the view's coordinates. */
static double
get_strip_y (const PvScene *scene, const PvBand *band)
{
  bool is_fixed = band->y < pv_lane_layout_get_fixed_height (scene->layout, scene->height);

  return pv_band_get_bar_y (band, 0) - (is_fixed ? 0 : round (scene->scroll_y));
}

static bool
is_in_view (const PvScene *scene, const PvBand *band)
{
  int fixed_height = pv_lane_layout_get_fixed_height (scene->layout, scene->height);
  double y = get_strip_y (scene, band);

  return band->y < fixed_height || (y >= fixed_height && y < scene->height);
}

static void
stroke_arrow (cairo_t *cr, double x, double from_y, double to_y, double line_width)
{
  double head_y = to_y + (to_y < from_y ? HEAD_LENGTH : -HEAD_LENGTH);

  cairo_set_line_width (cr, line_width);
  cairo_move_to (cr, x, from_y);
  cairo_line_to (cr, x, head_y);
  cairo_stroke (cr);

  cairo_move_to (cr, x, to_y);
  cairo_line_to (cr, x - HEAD_WIDTH / 2.0, head_y);
  cairo_line_to (cr, x + HEAD_WIDTH / 2.0, head_y);
  cairo_close_path (cr);
  cairo_fill_preserve (cr);
  cairo_stroke (cr);
}

/* Returns false if the wait is too narrow, or not in view. Otherwise it costs O(threads). */
static bool
paint_arrow (PvPainter *painter,
             cairo_t *cr,
             const PvScene *scene,
             const PvBand *waiter,
             const CaptureBar *wait,
             bool is_emphasized)
{
  int64_t end_ns = wait->longest_start_ns + wait->longest_ns;
  double left = MAX (pv_range_time_to_fraction (scene->range, wait->longest_start_ns), 0) * scene->width;
  double right = MIN (pv_range_time_to_fraction (scene->range, end_ns), 1) * scene->width;

  if (right - left < (is_emphasized ? 0 : MIN_WAIT_WIDTH))
    return false;

  guint thread = pv_stats_find_lock_owner (scene->layout->stats, wait->event, waiter->thread->id,
                                           end_ns - wait->longest_ns / 2);
  const PvBand *owner =
      thread != CAPTURE_NO_THREAD ? pv_lane_layout_find (scene->layout, PV_STATE_LANE | thread) : nullptr;
  if (owner == nullptr || owner == waiter || (!is_emphasized && !is_in_view (scene, owner)))
    return true;

  /* The arrow is near the end of the wait, since the labels are at the start. */
  double x = floor (MAX (right - MIN_WAIT_WIDTH / 2.0, (left + right) / 2)) + (is_emphasized ? 0 : 0.5);
  double height = pv_band_get_bar_height (waiter, 0);
  double from_y = get_strip_y (scene, waiter) + (owner > waiter ? height : 0);
  double to_y = get_strip_y (scene, owner) + (owner > waiter ? 0.4 : 0.6) * height;

  from_y = CLAMP (from_y, -HEAD_LENGTH, scene->height + HEAD_LENGTH);
  to_y = CLAMP (to_y, -2 * HEAD_LENGTH, scene->height + 2 * HEAD_LENGTH);

  /* The halo keeps the arrow visible on bars of any colour. */
  pv_color_set_source (cr, painter->theme->background, 0.85);
  stroke_arrow (cr, x, from_y, to_y, is_emphasized ? 4 : 3);
  pv_color_set_source (cr,
                       is_emphasized ? painter->theme->text
                                     : pv_state_row_get_color (painter->theme, CAPTURE_STATE_ROW_LOCK),
                       1);
  stroke_arrow (cr, x, from_y, to_y, is_emphasized ? 2 : 1);

  return true;
}

static const GArray *
find_waits (const PvScene *scene, const PvBand *band)
{
  return band != nullptr && pv_lane_is_states (band->id)
             ? pv_bars_lookup (scene->bars, (CaptureRow){ band->id, CAPTURE_STATE_ROW_LOCK })
             : nullptr;
}

static int
compare_waits (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureBar *) b)->longest_ns, ((const CaptureBar *) a)->longest_ns);
}

static void
paint_span_waits (PvPainter *painter, cairo_t *cr, const PvScene *scene, const CaptureSpan *span)
{
  const PvBand *band = span != nullptr && capture_span_is_nested (span)
                           ? pv_lane_layout_find (scene->layout, PV_STATE_LANE | span->thread)
                           : nullptr;
  const GArray *bars = find_waits (scene, band);
  g_autoptr (GArray) waits = g_array_new (false, false, sizeof (CaptureBar));

  if (bars == nullptr)
    return;

  /* A cluster has only its longest wait, which need not be the selected one. */
  if (span->site->event->kind == CAPTURE_EVENT_STALL)
    {
      paint_arrow (painter, cr, scene, band,
                   &(CaptureBar){ .event = span->site->event->id,
                                  .longest_start_ns = span->start_ns,
                                  .longest_ns = span->end_ns - span->start_ns },
                   true);
      return;
    }

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);

      if (bar->longest_start_ns < span->end_ns && bar->longest_start_ns + bar->longest_ns > span->start_ns)
        g_array_append_vals (waits, bar, 1);
    }

  g_array_sort (waits, compare_waits);
  for (guint i = 0; i < MIN (waits->len, MAX_WAITS_IN_SPAN); i++)
    paint_arrow (painter, cr, scene, band, &g_array_index (waits, CaptureBar, i), true);
}

void
pv_paint_owner_arrows (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  const PvLaneLayout *layout = scene->layout;
  guint n_waits = 0;

  if (scene->bars == nullptr || !pv_lanes_has_observed (layout->lanes) ||
      (!layout->by_thread && layout->pinned_height == 0))
    return;

  for (const PvBand *band = layout->bands; band < layout->bands + layout->n_bands; band++)
    {
      const GArray *waits =
          band->thread != nullptr && is_in_view (scene, band) ? find_waits (scene, band) : nullptr;

      for (guint i = 0; waits != nullptr && i < waits->len && n_waits < MAX_WIDE_WAITS; i++)
        n_waits += paint_arrow (painter, cr, scene, band, &g_array_index (waits, CaptureBar, i), false);
    }

  paint_span_waits (painter, cr, scene, scene->span);
  if (scene->hovered != nullptr)
    paint_span_waits (painter, cr, scene, scene->hovered->span);
}
