#include "config.h"

#include "pv-paint-bookmarks.h"

#include "base/capture-text.h"
#include "trace/capture-bookmarks.h"

#include "pv-paint-spans.h"

#define FLAG_COLOR 0xf9d65c
#define LINE_COLOR 0xc88800
#define FLAG_PADDING 5
#define MAX_FLAG_WIDTH 280

static bool
find_extent (const PvScene *scene, const CaptureBookmark *bookmark, PvExtent *extent)
{
  *extent = pv_row_box_get_extent (&(PvRowBox){ scene->range, 0, scene->width, 0, 1 }, bookmark->from_ns,
                                   bookmark->to_ns);

  return extent->right > 0 && extent->left < scene->width;
}

static void
paint_flag (PvPainter *painter,
            cairo_t *cr,
            const CaptureBookmark *bookmark,
            double x,
            double available_width)
{
  const char *text =
      *bookmark->text == '\0' && bookmark->event != nullptr ? bookmark->event->name : bookmark->text;
  g_autofree char *label = capture_text_make_printable (text);
  double height = painter->metrics.ruler_height - 8;
  double text_width = MIN (pv_painter_measure_text (painter, PV_FONT_SMALL, label),
                           MIN (available_width - height, MAX_FLAG_WIDTH));
  double width = MAX (text_width, 0) + 2 * FLAG_PADDING;

  cairo_move_to (cr, x, 2);
  cairo_rel_line_to (cr, width + FLAG_PADDING, 0);
  cairo_rel_line_to (cr, -FLAG_PADDING, height / 2);
  cairo_rel_line_to (cr, FLAG_PADDING, height / 2);
  cairo_rel_line_to (cr, -width - FLAG_PADDING, 0);
  pv_color_set_source (cr, FLAG_COLOR, 1);
  cairo_fill (cr);

  pv_color_set_source (cr, 0x000000, 0.87);
  if (text_width > FLAG_PADDING)
    pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_LEFT, x + FLAG_PADDING,
                          2 + height / 2, text_width);
}

/* Iterates from right to left, since the next flag limits the width of each. */
void
pv_paint_bookmark_flags (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  double height = painter->metrics.ruler_height;
  double limit = scene->width;

  for (guint i = scene->bookmarks != nullptr ? scene->bookmarks->len : 0; i > 0; i--)
    {
      const CaptureBookmark *bookmark = &g_array_index (scene->bookmarks, CaptureBookmark, i - 1);
      PvExtent extent;

      if (!find_extent (scene, bookmark, &extent))
        continue;

      /* Even a flag without text would overlap the next one. */
      if (limit == scene->width || limit - MAX (extent.left, 0) >= 3 * FLAG_PADDING)
        paint_flag (painter, cr, bookmark, MAX (extent.left, 0), limit - MAX (extent.left, 0));
      limit = MAX (extent.left, 0);
      pv_color_set_source (cr, LINE_COLOR, 1);
      pv_fill_rectangle (cr, extent.left, 2, 1, height - 2);
      pv_fill_rectangle (cr, extent.left, height - 3, extent.right - extent.left, 3);
    }
}

static void
outline_span (cairo_t *cr, const PvScene *scene, const CaptureBookmark *bookmark, PvExtent extent)
{
  const PvLaneLayout *layout = scene->layout;
  const PvBand *band = pv_lane_layout_find (
      layout, layout->by_thread || pv_event_is_observed (bookmark->event)
                  ? pv_lane_for_nested_event (bookmark->event, bookmark->thread)
                  : pv_lane_layout_choose_lane (layout, bookmark->event, bookmark->thread));
  double fixed = pv_lane_layout_get_fixed_height (layout, scene->height);

  if (band == nullptr)
    return;

  double top = band->y < fixed ? band->y : MAX (band->y - scene->scroll_y, fixed);
  double bottom = band->y + band->height - (band->y < fixed ? 0 : scene->scroll_y);
  if (bottom - top <= 4)
    return;

  cairo_set_line_width (cr, 2);
  cairo_rectangle (cr, extent.left - 2, top + 2, extent.right - extent.left + 4, bottom - top - 4);
  cairo_stroke (cr);
}

void
pv_paint_bookmark_lines (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  for (guint i = 0; scene->bookmarks != nullptr && i < scene->bookmarks->len; i++)
    {
      const CaptureBookmark *bookmark = &g_array_index (scene->bookmarks, CaptureBookmark, i);
      PvExtent extent;

      if (!find_extent (scene, bookmark, &extent))
        continue;

      cairo_save (cr);
      pv_color_set_source (cr, LINE_COLOR, 1);
      if (bookmark->event != nullptr)
        outline_span (cr, scene, bookmark, extent);

      /* Dashed, to distinguish it from a span and from the edge of the selection. */
      cairo_set_dash (cr, (const double[]){ 4, 4 }, 2, 0);
      cairo_set_line_width (cr, 1);
      cairo_move_to (cr, extent.left + 0.5, 0);
      cairo_rel_line_to (cr, 0, scene->height);
      if (bookmark->event == nullptr && extent.right - extent.left > 2)
        {
          cairo_move_to (cr, extent.right - 0.5, 0);
          cairo_rel_line_to (cr, 0, scene->height);
        }
      cairo_stroke (cr);
      cairo_restore (cr);
    }
}
