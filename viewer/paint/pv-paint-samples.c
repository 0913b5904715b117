#include "config.h"

#include "pv-paint-samples.h"

#include "base/capture-text.h"

#include "pv-strip.h"

constexpr int SAMPLE_TICK_HEIGHT = 3;

/* Narrow frames of one function form a run, which has one name. Between two of them may be MAX_RUN_GAP in
 * all, of which other functions may cover MAX_INTERRUPTION. */
constexpr int MAX_RUN_GAP = 32;
constexpr int MAX_INTERRUPTION = 6;
constexpr double MIN_RUN_COVERAGE = 0.1;
constexpr int MIN_SEPARATE_FRAME_WIDTH = 60;

static void
paint_frame_name (PvPainter *painter,
                  cairo_t *cr,
                  const PvRowBox *box,
                  PvExtent extent,
                  const PvPaletteEntry *entry)
{
  double x = MAX (extent.left, 0) + PV_LABEL_INSET;
  double available_width = MIN (extent.right, box->width) - x - PV_LABEL_INSET / 2.0;

  if (entry->event == nullptr || entry->event->kind == CAPTURE_EVENT_SAMPLE || entry->is_dim ||
      available_width < pv_painter_get_min_label_width (painter) ||
      box->height < 0.75 * painter->metrics.small_line_height)
    return;

  g_autofree char *name = capture_text_make_printable (entry->event->name);
  g_autofree char *text = pv_painter_ellipsize_name (painter, PV_FONT_ESTIMATE, name, available_width);
  if (text == nullptr)
    return;

  pv_color_set_source (cr, painter->theme->text, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_ESTIMATE, text, PANGO_ALIGN_LEFT, x, box->y + box->height / 2,
                        available_width);
}

typedef struct
{
  guint end; /* the index after its last bar */
  PvExtent extent;
  double own_width; /* covered by its function */
  double other_width;
} Run;

static bool
has_separate_name (const CaptureBar *bar, PvExtent extent)
{
  return bar->n_spans == 1 && extent.right - extent.left >= MIN_SEPARATE_FRAME_WIDTH;
}

static Run
find_run (const PvRowBox *box, const GArray *bars, guint first)
{
  const CaptureBar *head = &g_array_index (bars, CaptureBar, first);
  PvExtent extent = pv_row_box_get_extent (box, head->start_ns, head->end_ns);
  Run run = { first + 1, extent, extent.right - extent.left };
  double covered_x = extent.right;
  double interruption = 0;

  for (guint i = run.end; i < bars->len && !has_separate_name (head, extent); i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      PvExtent next = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
      double width = MAX (next.right - MAX (next.left, covered_x), 0);

      if (next.left - run.extent.right > MAX_RUN_GAP || next.left >= box->width ||
          interruption > MAX_INTERRUPTION || has_separate_name (bar, next))
        break;

      covered_x = MAX (covered_x, next.right);
      if (bar->event != head->event)
        {
          interruption += width;
          continue;
        }

      run = (Run){ i + 1, { extent.left, covered_x }, run.own_width + width, run.other_width + interruption };
      interruption = 0;
    }

  return run;
}

/* A thread that often blocks has no wide frames, so names are painted on runs of bars. */
static void
paint_frame_names (PvPainter *painter,
                   cairo_t *cr,
                   const PvRowBox *box,
                   const GArray *bars,
                   PvPalette *palette)
{
  for (guint first = 0; first < bars->len;)
    {
      const CaptureBar *head = &g_array_index (bars, CaptureBar, first);

      if (head->end_ns < box->range->from_ns || head->start_ns > pv_range_get_to_ns (box->range))
        {
          first++;
          continue;
        }

      Run run = find_run (box, bars, first);
      if (run.own_width > MAX (run.other_width, MIN_RUN_COVERAGE * (run.extent.right - run.extent.left)))
        paint_frame_name (painter, cr, box, run.extent, pv_palette_get (palette, head->event));
      first = run.end;
    }
}

static bool
is_isolated (const PvRowBox *box, const GArray *bars, guint index)
{
  const CaptureBar *bar = &g_array_index (bars, CaptureBar, index);
  double gap_ns = MAX_RUN_GAP * box->range->span_ns / box->width;

  return (double) (bar->end_ns - bar->start_ns) < gap_ns &&
         (index == 0 || (double) (bar->start_ns - bar[-1].end_ns) > gap_ns) &&
         (index + 1 == bars->len || (double) (bar[1].start_ns - bar->end_ns) > gap_ns);
}

void
pv_paint_sampled_frames (PvPainter *painter,
                         cairo_t *cr,
                         const PvRowBox *box,
                         const GArray *bars,
                         PvPalette *palette)
{
  int64_t to_ns = pv_range_get_to_ns (box->range);
  g_autofree PvStrip *strip = pv_strip_new (box);

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);

      if (bar->end_ns < box->range->from_ns || bar->start_ns > to_ns)
        continue;

      const PvPaletteEntry *entry = pv_palette_get (palette, bar->event);
      PvExtent extent = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
      bool is_distinct = bar->n_spans == 1 && extent.right - extent.left >= PV_MIN_RECTANGLE_WIDTH;

      if (entry->event == nullptr || (entry->event->kind == CAPTURE_EVENT_SAMPLE && !is_distinct))
        continue;
      if (!is_distinct)
        {
          /* A thin line in a tint would be invisible. */
          bool is_saturated =
              entry->event->kind == CAPTURE_EVENT_STACK_FRAME && !entry->is_dim && is_isolated (box, bars, i);

          pv_strip_add_cluster (strip, bar, extent,
                                is_saturated ? pv_event_get_color (entry->event) : entry->color);
          continue;
        }

      extent = pv_row_box_get_bar_extent (box, bar->start_ns, bar->end_ns);
      if (entry->event->kind == CAPTURE_EVENT_SAMPLE)
        {
          pv_theme_set_foreground (cr, painter->theme, 0.55);
          pv_fill_rectangle (cr, extent.right - 1, box->y, 1, MIN (SAMPLE_TICK_HEIGHT, box->height));
          continue;
        }

      pv_color_set_source (cr, entry->color, 1);
      pv_fill_rectangle (cr, extent.left, box->y, extent.right - extent.left, box->height);
    }

  pv_strip_paint (strip, cr);
  paint_frame_names (painter, cr, box, bars, palette);
}
