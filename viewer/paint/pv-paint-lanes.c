#include "config.h"

#include "pv-paint-lanes.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"

#include "pv-paint-bands-private.h"
#include "pv-paint-bookmarks.h"
#include "pv-paint-flows.h"
#include "pv-paint-owners.h"
#include "pv-row-painter-private.h"
#include "pv-ruler.h"

#define HATCH_PITCH 7
#define PILL_PADDING 7

/* Dark enough for white text, unlike the accent colour of either theme. */
#define PILL_COLOR 0x1a5fb4

static PvRowBox
get_box (const PvScene *scene, const PvBand *band, guint row)
{
  return (PvRowBox){ scene->range, pv_band_get_bar_y (band, row), scene->width,
                     pv_band_get_bar_height (band, row), scene->scale };
}

static void
paint_row (PvBandPass *pass, const PvBand *band, CaptureRow row)
{
  const PvScene *scene = pass->scene;
  bool is_hovered = scene->hovered != nullptr && pv_row_equal (scene->hovered->row, row);
  PvRowData data = {
    get_box (scene, band, row.row),    band->lane,
    pv_bars_lookup (scene->bars, row), .hovered = is_hovered ? scene->hovered->span : nullptr,
    .palette = &pass->palette,         .lane_id = row.lane,
    .all_bars = scene->bars,           .estimate_palette = &pass->estimate_palette
  };

  if (data.bars == nullptr)
    return;

  data.pauses = pv_bars_lookup_pauses (scene->bars, row);

  if (band->lane != nullptr)
    pv_row_painter_get (band->lane->event)->paint_row (pass->painter, pass->cr, &data);
  else if (pv_lane_is_observed (row.lane))
    pv_row_painter_get_for_kind (pv_lane_is_states (row.lane) ? CAPTURE_EVENT_THREAD_STATE
                                                              : CAPTURE_EVENT_STACK_FRAME)
        ->paint_row (pass->painter, pass->cr, &data);
  else
    pv_paint_spans (pass->painter, pass->cr, &data.box, data.bars, data.pauses,
                    &(PvSpanStyle){ .palette = &pass->palette });
}

static bool
contains_row (const PvBand *band, CaptureRow row)
{
  return row.lane == band->id && row.row < band->n_rows;
}

static void
paint_band_bars (PvBandPass *pass, const PvBand *band)
{
  const PvScene *scene = pass->scene;
  const PvPick *hovered = scene->hovered;

  if (pv_band_is_heading (band) || scene->bars == nullptr)
    return;

  for (guint i = pv_band_get_row_at (band, pass->top); i <= pv_band_get_row_at (band, pass->bottom); i++)
    paint_row (pass, band, (CaptureRow){ band->id, i });

  for (guint i = 0; scene->slow_spans != nullptr && i < scene->slow_spans->len; i++)
    {
      const PvSlowSpan *slow = &g_array_index (scene->slow_spans, PvSlowSpan, i);
      PvRowBox box = get_box (scene, band, slow->row.row);

      if (contains_row (band, slow->row) && !pv_palette_get (&pass->palette, slow->event)->is_dim)
        pv_paint_slow_span_marker (pass->painter, pass->cr, &box,
                                   slow->from_ns + (slow->to_ns - slow->from_ns) / 2);
    }

  /* Outlines extend into the next row, so they are painted last. */
  if (hovered != nullptr && contains_row (band, hovered->row))
    {
      PvRowBox box = get_box (scene, band, hovered->row.row);

      if (hovered->span == nullptr)
        pv_paint_gap (pass->painter, pass->cr, &box, hovered->idle_from_ns, hovered->idle_to_ns);
      else if (band->lane == nullptr || !pv_row_painter_get (hovered->event)->paints_hover)
        pv_paint_span_outline (pass->painter, pass->cr, &box, hovered->span, 1);
    }

  for (guint i = 0; scene->span != nullptr && i < scene->n_span_rows; i++)
    if (contains_row (band, scene->span_rows[i]))
      {
        PvRowBox box = get_box (scene, band, scene->span_rows[i].row);

        pv_paint_span_outline (pass->painter, pass->cr, &box, scene->span, 2);
      }
}

static void
paint_grid (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  PvTicks ticks = pv_ticks_choose (&painter->metrics, scene->range, scene->width);

  pv_theme_set_foreground (cr, painter->theme, 0.07);
  for (int64_t at_ns = ticks.first_ns; pv_range_time_to_fraction (scene->range, at_ns) < 1;
       at_ns += ticks.step_ns)
    pv_fill_rectangle (cr, floor (pv_range_time_to_fraction (scene->range, at_ns) * scene->width), 0, 1,
                       scene->height);
}

static cairo_pattern_t *
create_hatch_pattern (PvColor color, int scale)
{
  cairo_surface_t *tile =
      cairo_image_surface_create (CAIRO_FORMAT_ARGB32, HATCH_PITCH * scale, HATCH_PITCH * scale);

  cairo_surface_set_device_scale (tile, scale, scale);
  cairo_t *cr = cairo_create (tile);
  pv_color_set_source (cr, color, 0.06);
  cairo_paint (cr);
  pv_color_set_source (cr, color, 0.5);
  cairo_set_line_width (cr, 1);
  cairo_move_to (cr, 0, HATCH_PITCH);
  cairo_line_to (cr, HATCH_PITCH, 0);
  cairo_stroke (cr);
  cairo_destroy (cr);

  cairo_pattern_t *pattern = cairo_pattern_create_for_surface (tile);
  cairo_pattern_set_extend (pattern, CAIRO_EXTEND_REPEAT);
  cairo_surface_destroy (tile);

  return pattern;
}

/* Covers all lanes, because the events of the dropped records are unknown. */
static void
paint_losses (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  cairo_pattern_t *hatching = create_hatch_pattern (painter->theme->alarm, scene->scale);
  cairo_region_t *region = cairo_region_create ();

  for (guint i = 0; i < scene->losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (scene->losses, CaptureLoss, i);
      double from = pv_range_time_to_fraction (scene->range, loss->from_ns);
      double to = pv_range_time_to_fraction (scene->range, loss->to_ns);
      int left = (int) floor (CLAMP (from, 0, 1) * scene->width);
      int right = (int) ceil (CLAMP (to, 0, 1) * scene->width);

      if (to >= 0 && from <= 1)
        cairo_region_union_rectangle (region, &(cairo_rectangle_int_t){ left, 0, MAX (right - left, 2), 1 });
    }

  cairo_set_source (cr, hatching);
  for (int i = 0; i < cairo_region_num_rectangles (region); i++)
    {
      cairo_rectangle_int_t rectangle;

      cairo_region_get_rectangle (region, i, &rectangle);
      pv_fill_rectangle (cr, rectangle.x, 0, rectangle.width, scene->height);
    }

  cairo_region_destroy (region);
  cairo_pattern_destroy (hatching);
}

/* Returns false if the selected range is not visible. An edge outside the view is clamped to just beyond its
 * side. */
static bool
find_selected_range (const PvScene *scene, PvExtent *extent)
{
  PvRowBox box = { .range = scene->range, .width = scene->width, .scale = 1 };

  *extent = pv_row_box_get_extent (&box, scene->selected_from_ns, scene->selected_to_ns);

  return scene->selected_from_ns != scene->selected_to_ns && extent->right > 0 && extent->left < scene->width;
}

static void
paint_tint (PvPainter *painter, cairo_t *cr, PvExtent extent, double height)
{
  pv_color_set_source (cr, painter->theme->accent, 0.15);
  pv_fill_rectangle (cr, extent.left, 0, extent.right - extent.left, height);
}

static void
paint_edges (PvPainter *painter, cairo_t *cr, PvExtent extent, double height)
{
  pv_color_set_source (cr, painter->theme->accent, 1);
  pv_fill_rectangle (cr, extent.left, 0, 1, height);
  pv_fill_rectangle (cr, extent.right - 1, 0, 1, height);
}

void
pv_paint_plot (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  PvExtent selected;
  bool has_range = find_selected_range (scene, &selected);

  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, scene->width, scene->height);

  /* The tint is under the bars, so that it does not change their colours. */
  if (has_range)
    paint_tint (painter, cr, selected, scene->height);

  paint_grid (painter, cr, scene);
  pv_paint_bands (painter, cr, scene, scene->width, paint_band_bars);

  if (scene->layout->n_bands == 0 && !scene->layout->by_thread &&
      pv_lanes_needs_threads_view (scene->layout->lanes))
    {
      pv_theme_set_foreground (cr, painter->theme, 0.75);
      pv_painter_draw_text (painter, cr, PV_FONT_NORMAL,
                            _ ("No spans. The Threads view has the states and samples."), PANGO_ALIGN_CENTER,
                            0, scene->height / 2, scene->width);
    }

  if (scene->losses != nullptr && scene->losses->len > 0)
    paint_losses (painter, cr, scene);

  pv_paint_bookmark_lines (painter, cr, scene);
  pv_paint_flows (painter, cr, scene);
  pv_paint_owner_arrows (painter, cr, scene);
  if (has_range)
    paint_edges (painter, cr, selected, scene->height);
}

/* Centres the pill in the range if it fits, and otherwise puts it beside the range. */
static PvExtent
get_pill_extent (PvPainter *painter, const PvScene *scene, PvExtent extent, const char *length)
{
  double width = pv_painter_measure_text (painter, PV_FONT_SMALL, length) + 2 * PILL_PADDING;
  double x;

  extent = (PvExtent){ MAX (extent.left, 0), MIN (extent.right, scene->width) };
  if (extent.right - extent.left >= width + PILL_PADDING)
    x = round ((extent.left + extent.right - width) / 2);
  else
    x = extent.right + 4 + width <= scene->width ? extent.right + 4 : extent.left - 4 - width;

  return (PvExtent){ x, x + width };
}

void
pv_paint_scene_ruler (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  double height = painter->metrics.ruler_height;
  g_autofree char *length = nullptr;
  PvExtent extent;
  PvExtent pill = { 0 };

  if (find_selected_range (scene, &extent))
    {
      length = capture_text_format_duration ((double) (scene->selected_to_ns - scene->selected_from_ns));
      pill = get_pill_extent (painter, scene, extent, length);
    }

  pv_paint_ruler (painter, cr, scene->range, scene->width, pill.left, pill.right);
  pv_paint_bookmark_flags (painter, cr, scene);
  if (length == nullptr)
    return;

  paint_tint (painter, cr, extent, height);
  paint_edges (painter, cr, extent, height);

  pv_color_set_source (cr, PILL_COLOR, 1);
  pv_add_rounded_rectangle (cr, pill.left, 3, pill.right - pill.left, height - 7, height);
  cairo_fill (cr);
  pv_color_set_source (cr, 0xffffff, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, length, PANGO_ALIGN_CENTER, pill.left, height / 2,
                        pill.right - pill.left);
}
