#include "config.h"

#include "pv-paint-spans.h"

#include "base/capture-text.h"

#include "pv-strip.h"

#define CORNER_RADIUS 3
#define OPEN_EDGE_WIDTH 24
#define MAX_OVERDRAW 4
#define MAX_OVERLAPS 4
#define BLACK 0x000000

#define SLOW_MARK_WIDTH 2

/* Cairo's coordinates are 24.8 fixed point, so bars are clamped to this distance outside the view. */
#define OVERHANG (2 * OPEN_EDGE_WIDTH)

static double
time_to_x (const PvRowBox *box, int64_t time_ns)
{
  double x = pv_range_time_to_fraction (box->range, MAX (time_ns, 0)) * box->width;

  return CLAMP (x, -OVERHANG, box->width + OVERHANG);
}

PvExtent
pv_row_box_get_extent (const PvRowBox *box, int64_t start_ns, int64_t end_ns)
{
  double end = time_to_x (box, end_ns) * box->scale;
  double start = time_to_x (box, start_ns) * box->scale;

  /* Baseline x86-64 has no instruction for floor() and ceil(), so they are too slow to call for every bar. */
  int left = (int) start - (start < (int) start);
  int right = MAX ((int) end + (end > (int) end), left + 1);

  return (PvExtent){ (double) left / box->scale, (double) right / box->scale };
}

PvExtent
pv_row_box_get_bar_extent (const PvRowBox *box, int64_t start_ns, int64_t end_ns)
{
  PvExtent extent = pv_row_box_get_extent (box, start_ns, end_ns);

  if (extent.right - extent.left >= PV_MIN_RECTANGLE_WIDTH)
    extent.right = (floor (time_to_x (box, end_ns) * box->scale) - 1) / box->scale;

  return extent;
}

static void
set_gradient_source (cairo_t *cr, PvColor color, double from_x, double to_x)
{
  cairo_pattern_t *fade = cairo_pattern_create_linear (from_x, 0, to_x, 0);
  double red;
  double green;
  double blue;

  pv_color_set_source (cr, color, 1);
  cairo_pattern_get_rgba (cairo_get_source (cr), &red, &green, &blue, nullptr);
  cairo_pattern_add_color_stop_rgba (fade, 0, red, green, blue, 1);
  cairo_pattern_add_color_stop_rgba (fade, 1, red, green, blue, 0.1);
  cairo_set_source (cr, fade);
  cairo_pattern_destroy (fade);
}

static void
paint_cut_flag (cairo_t *cr, const PvRowBox *box, double x)
{
  double size = box->height / 2;

  /* The flag is painted on a bar, and bars are light in both themes. */
  pv_color_set_source (cr, pv_theme_get (false)->alarm, 1);
  cairo_move_to (cr, x - size, box->y);
  cairo_rel_line_to (cr, size, 0);
  cairo_rel_line_to (cr, 0, size);
  cairo_fill (cr);
}

double
pv_painter_get_min_label_width (const PvPainter *painter)
{
  return 1.5 * painter->metrics.small_line_height;
}

/* Returns false if it does not fit in @extent. */
static bool
paint_label (PvPainter *painter,
             cairo_t *cr,
             const PvRowBox *box,
             const CaptureBar *bar,
             PvExtent extent,
             PvColor color)
{
  double x = MAX (extent.left, 0) + PV_LABEL_INSET;
  double available_width = MIN (extent.right, box->width) - x - PV_LABEL_INSET / 2.0;

  if (available_width < pv_painter_get_min_label_width (painter) ||
      box->height < 0.75 * painter->metrics.small_line_height)
    return false;

  g_autofree char *duration = capture_text_format_duration (
      (double) (bar->flags & CAPTURE_SPAN_PAUSED ? bar->busy_ns : bar->end_ns - bar->start_ns));
  g_autofree char *label =
      g_strconcat (bar->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST) ? "≥ " : "", duration, nullptr);
  if (pv_painter_measure_text (painter, PV_FONT_SMALL, label) > available_width)
    return false;

  pv_color_set_source (cr, color, 0.87);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_LEFT, x, box->y + box->height / 2,
                        available_width);

  return true;
}

/* Truncates by characters instead of with Pango, so that a name has only a few variants, which stay in the
 * layout cache. */
char *
pv_painter_ellipsize_name (PvPainter *painter, PvFont font, const char *name, double available_width)
{
  double width = pv_painter_measure_text (painter, font, name);

  if (width <= available_width)
    return g_strdup (name);

  for (glong n = (glong) ((double) g_utf8_strlen (name, -1) * available_width / width) - 1; n >= 2;
       n -= 1 + n / 8)
    {
      g_autofree char *text =
          g_strdup_printf ("%.*s…", (int) (g_utf8_offset_to_pointer (name, n) - name), name);

      if (pv_painter_measure_text (painter, font, text) <= available_width)
        return g_steal_pointer (&text);
    }

  return nullptr;
}

/* Paints the name, followed by the duration if both fit. */
static void
paint_name (PvPainter *painter,
            cairo_t *cr,
            const PvRowBox *box,
            const CaptureBar *bar,
            PvExtent extent,
            const PvPaletteEntry *entry)
{
  double x = MAX (extent.left, 0) + PV_LABEL_INSET;
  double available_width = MIN (extent.right, box->width) - x - PV_LABEL_INSET / 2.0;
  g_autofree char *name =
      entry->event != nullptr && !entry->is_dim ? capture_text_make_printable (entry->event->name) : nullptr;
  g_autofree char *text =
      name != nullptr ? pv_painter_ellipsize_name (painter, PV_FONT_SMALL, name, available_width) : nullptr;

  if (text == nullptr)
    return;

  pv_color_set_source (cr, BLACK, 0.87);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, text, PANGO_ALIGN_LEFT, x, box->y + box->height / 2,
                        available_width);

  extent.left = x + pv_painter_measure_text (painter, PV_FONT_SMALL, text) + PV_LABEL_INSET;
  paint_label (painter, cr, box, bar, extent, 0x1c1c1c);
}

static void
fill_span (cairo_t *cr, const PvRowBox *box, const CaptureBar *bar, PvExtent extent, PvColor color)
{
  double width = extent.right - extent.left;

  if (bar->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST))
    set_gradient_source (cr, color, extent.right - MIN (OPEN_EDGE_WIDTH, width / 2), extent.right);
  else
    pv_color_set_source (cr, color, 1);

  /* Curves cost several times as much as a rectangle, and are not visible on a narrow span. */
  if (width < 3 * CORNER_RADIUS || box->height < 2 * CORNER_RADIUS)
    cairo_rectangle (cr, extent.left, box->y, width, box->height);
  else
    pv_add_rounded_rectangle (cr, extent.left, box->y, width, box->height, CORNER_RADIUS);

  cairo_fill (cr);
}

void
pv_paint_span (PvPainter *painter, cairo_t *cr, const PvRowBox *box, const CaptureBar *bar, PvColor color)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);

  fill_span (cr, box, bar, extent, color);
  paint_label (painter, cr, box, bar, extent, BLACK);
}

/* Puts the label in the first running interval that is wide enough, or else in the first such pause. */
static void
label_paused_span (PvPainter *painter,
                   cairo_t *cr,
                   const PvRowBox *box,
                   const CaptureBar *bar,
                   const cairo_region_t *pause_region)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);
  cairo_rectangle_int_t full_extent = { (int) extent.left, 0, (int) (extent.right - extent.left), 1 };
  bool is_shown = false;

  for (int in_pause = 0; in_pause < 2 && !is_shown; in_pause++)
    {
      cairo_region_t *parts = cairo_region_create_rectangle (&full_extent);

      (in_pause ? cairo_region_intersect : cairo_region_subtract) (parts, pause_region);
      for (int i = 0; i < cairo_region_num_rectangles (parts) && !is_shown; i++)
        {
          cairo_rectangle_int_t part;

          cairo_region_get_rectangle (parts, i, &part);
          is_shown = paint_label (painter, cr, box, bar, (PvExtent){ part.x, part.x + part.width },
                                  in_pause ? painter->theme->text : BLACK);
        }

      cairo_region_destroy (parts);
    }
}

/* During a pause, only the outline of a timer's span is painted. */
static void
paint_paused_span (PvPainter *painter,
                   cairo_t *cr,
                   const PvRowBox *box,
                   const CaptureBar *bar,
                   const GArray *pauses,
                   PvColor color)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);
  cairo_region_t *pause_region = cairo_region_create ();

  for (guint i = 0; i < pauses->len; i++)
    {
      const CapturePause *pause = &g_array_index (pauses, CapturePause, i);

      if (pause->from_ns < bar->start_ns || pause->from_ns >= bar->end_ns)
        continue;

      int left = (int) MAX (round (time_to_x (box, pause->from_ns)), extent.left + 1);
      int right = (int) MIN (round (time_to_x (box, pause->to_ns)), extent.right - 1);
      if (right > left)
        cairo_region_union_rectangle (pause_region, &(cairo_rectangle_int_t){ left, 0, right - left, 1 });
    }

  cairo_save (cr);
  cairo_rectangle (cr, extent.left, box->y, extent.right - extent.left, box->height);
  for (int i = 0; i < cairo_region_num_rectangles (pause_region); i++)
    {
      cairo_rectangle_int_t rectangle;

      cairo_region_get_rectangle (pause_region, i, &rectangle);
      cairo_rectangle (cr, rectangle.x, box->y + 1, rectangle.width, box->height - 2);
    }
  cairo_set_fill_rule (cr, CAIRO_FILL_RULE_EVEN_ODD);
  cairo_clip (cr);
  fill_span (cr, box, bar, extent, color);
  cairo_restore (cr);

  label_paused_span (painter, cr, box, bar, pause_region);
  cairo_region_destroy (pause_region);
}

/* In a shared row, @next covers part of @bar. The label must end before it, since a clipped number would be
 * misread. */
static void
paint_covered_span (PvPainter *painter,
                    cairo_t *cr,
                    const PvRowBox *box,
                    const CaptureBar *bar,
                    const CaptureBar *next,
                    PvColor color)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);

  fill_span (cr, box, bar, extent, color);
  extent.right = floor (time_to_x (box, next->start_ns)) - 1;
  paint_label (painter, cr, box, bar, extent, BLACK);

  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, extent.right, box->y, 1, box->height);
}

/* In a track, a span is paler while its task is suspended, and keeps its name. */
static void
fade_suspensions (PvPainter *painter,
                  cairo_t *cr,
                  const PvRowBox *box,
                  const CaptureBar *bar,
                  const GArray *suspensions)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);

  for (guint i = 0; i < suspensions->len; i++)
    {
      const CapturePause *suspension = &g_array_index (suspensions, CapturePause, i);
      double left = MAX (round (time_to_x (box, suspension->from_ns)), extent.left);
      double right = MIN (round (time_to_x (box, suspension->to_ns)), extent.right);

      if (suspension->from_ns >= bar->start_ns && right > left)
        cairo_rectangle (cr, left, box->y, right - left, box->height);
    }

  pv_color_set_source (cr, 0xffffff, 0.6);
  cairo_fill (cr);
}

static void
paint_wide_span (PvPainter *painter,
                 cairo_t *cr,
                 const PvRowBox *box,
                 const CaptureBar *bar,
                 const GArray *pauses,
                 const PvSpanStyle *style)
{
  if (style->palette != nullptr)
    {
      const PvPaletteEntry *entry = pv_palette_get (style->palette, bar->event);
      PvExtent extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);

      fill_span (cr, box, bar, extent, entry->color);
      if ((bar->flags & CAPTURE_SPAN_PAUSED) && pauses != nullptr)
        fade_suspensions (painter, cr, box, bar, pauses);
      paint_name (painter, cr, box, bar, extent, entry);
    }
  else if ((bar->flags & CAPTURE_SPAN_PAUSED) && pauses != nullptr)
    {
      paint_paused_span (painter, cr, box, bar, pauses, style->color);
    }
  else
    {
      pv_paint_span (painter, cr, box, bar, style->color);
    }
}

void
pv_paint_slow_span_marker (PvPainter *painter, cairo_t *cr, const PvRowBox *box, int64_t time_ns)
{
  double x = round (time_to_x (box, time_ns));

  pv_color_set_source (cr, painter->theme->alarm, 1);
  pv_fill_rectangle (cr, x - SLOW_MARK_WIDTH / 2.0, box->y, SLOW_MARK_WIDTH, box->height);

  /* The triangle distinguishes the marker from dense bars of a similar colour. */
  pv_color_set_source (cr, painter->theme->text, 1);
  cairo_move_to (cr, x, box->y + 3);
  cairo_rel_line_to (cr, -4, -5);
  cairo_rel_line_to (cr, 8, 0);
  cairo_fill (cr);
}

void
pv_paint_spans (PvPainter *painter,
                cairo_t *cr,
                const PvRowBox *box,
                const GArray *bars,
                const GArray *pauses,
                const PvSpanStyle *style)
{
  double min_labelled_width = pv_painter_get_min_label_width (painter) + 1.5 * PV_LABEL_INSET;
  int64_t to_ns = pv_range_get_to_ns (box->range);
  guint n_overlaps = 0;
  double covered = -OVERHANG;
  g_autofree PvStrip *strip = nullptr;

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);

      /* Half of the queried range is outside the view. */
      if (bar->end_ns < box->range->from_ns || bar->start_ns > to_ns)
        continue;

      PvExtent extent = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
      double width = extent.right - extent.left;
      bool is_distinct = bar->n_spans == 1 && width >= PV_MIN_RECTANGLE_WIDTH;

      /* In a shared row, a bar as wide as the view can start in every column. After MAX_OVERLAPS such bars,
       * only the part that is not yet covered is painted. */
      if (MIN (extent.right, covered) - extent.left > MAX_OVERDRAW && ++n_overlaps > MAX_OVERLAPS)
        {
          if (extent.right <= covered)
            continue;

          /* Also covers the gap at the end of a wide span. */
          extent.left = covered - 2;
          is_distinct = false;
        }

      covered = MAX (covered, extent.right);
      if (extent.right <= 0 || extent.left >= box->width)
        continue;

      if (is_distinct && (width >= min_labelled_width || bar->flags != 0))
        {
          if (style->palette == nullptr && !(bar->flags & CAPTURE_SPAN_PAUSED) && i + 1 < bars->len &&
              bar[1].start_ns < bar->end_ns)
            paint_covered_span (painter, cr, box, bar, bar + 1, style->color);
          else
            paint_wide_span (painter, cr, box, bar, pauses, style);
          continue;
        }

      if (strip == nullptr)
        strip = pv_strip_new (box);

      PvColor color =
          style->palette != nullptr ? pv_palette_get (style->palette, bar->event)->color : style->color;
      if (is_distinct)
        pv_strip_add_span (strip, pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns), color);
      else
        pv_strip_add_cluster (strip, bar, extent, color);
    }

  if (strip != nullptr)
    pv_strip_paint (strip, cr);

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);

      if (bar->flags & CAPTURE_SPAN_CUT)
        paint_cut_flag (cr, box, pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns).right);
    }
}

void
pv_paint_span_outline (PvPainter *painter,
                       cairo_t *cr,
                       const PvRowBox *box,
                       const CaptureSpan *span,
                       int thickness)
{
  PvExtent extent = pv_row_box_get_bar_extent (box, span->start_ns, span->end_ns);
  double half = thickness / 2.0;

  /* The outline is outside the span, so that a one-pixel span still shows its colour. */
  pv_color_set_source (cr, painter->theme->text, thickness > 1 ? 1 : 0.7);
  pv_add_rounded_rectangle (cr, extent.left - half, box->y - half, extent.right - extent.left + thickness,
                            box->height + thickness, CORNER_RADIUS + half);
  cairo_set_line_width (cr, thickness);
  cairo_stroke (cr);
}

void
pv_paint_gap (PvPainter *painter, cairo_t *cr, const PvRowBox *box, int64_t from_ns, int64_t to_ns)
{
  double left = ceil (time_to_x (box, from_ns));
  double right = floor (time_to_x (box, to_ns)) - 1;
  double y = box->y + floor (box->height / 2);

  if (from_ns == CAPTURE_TIME_MIN || to_ns == CAPTURE_TIME_MAX || right <= left)
    return;

  pv_theme_set_foreground (cr, painter->theme, 0.55);
  cairo_rectangle (cr, left, y, right - left, 1);
  cairo_rectangle (cr, left, y - 3, 1, 7);
  pv_fill_rectangle (cr, right, y - 3, 1, 7);
}
