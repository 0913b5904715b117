#include "config.h"

#include "pv-paint-diff.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "report/capture-diff-description.h"

#define MAX_BINS 80
#define MIN_BINS 10

/* The axis omits this fraction of the longest spans, which are counted in the last bin. */
#define TAIL_SHARE 0.002

typedef struct
{
  PvPainter *painter;
  cairo_t *cr;
  cairo_rectangle_t box;
  double low; /* the logarithms of the axis's ends */
  double high;
  bool has_tail;
  guint n_bins;
  double shares[CAPTURE_N_SIDES][MAX_BINS];
  double max_share;
} Chart;

static double
get_axis_fraction (const Chart *self, double ns)
{
  return CLAMP ((log (MAX (ns, 0.5)) - self->low) / (self->high - self->low), 0, 1);
}

static void
extend_axis (Chart *self, const GArray *buckets, double count)
{
  double n_counted = 0;

  for (guint i = 0; i < buckets->len && n_counted < (1 - TAIL_SHARE) * count; i++)
    {
      const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, i);

      n_counted += (double) bucket->count;
      self->low = MIN (self->low, log (MAX ((double) bucket->from_ns, 0.5)) - 0.05);
      self->high = MAX (self->high, log ((double) bucket->to_ns + 1) + 0.05);
    }
}

/* A bucket is distributed over the bins that it overlaps. Otherwise the two widths would cause aliasing. */
static void
fill_bins (Chart *self, CaptureSide side, const GArray *buckets, double count)
{
  for (guint i = 0; i < buckets->len; i++)
    {
      const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, i);
      double from =
          MIN (get_axis_fraction (self, (double) bucket->from_ns) * self->n_bins, self->n_bins - 0.001);
      double to = MAX (get_axis_fraction (self, (double) bucket->to_ns + 1) * self->n_bins, from + 0.0001);

      self->has_tail |= log ((double) bucket->to_ns + 1) > self->high;
      for (guint bin = (guint) from; bin < to && bin < self->n_bins; bin++)
        {
          self->shares[side][bin] +=
              (double) bucket->count / count * (MIN (to, bin + 1) - MAX (from, bin)) / (to - from);
          self->max_share = MAX (self->max_share, self->shares[side][bin]);
        }
    }
}

/* Before is a dashed outline and after is filled, so that neither depends on its colour. */
static void
finish_shape (const Chart *self, CaptureSide side)
{
  cairo_t *cr = self->cr;

  cairo_save (cr);
  cairo_set_line_width (cr, 1.5);
  if (side == CAPTURE_AFTER)
    {
      pv_color_set_source (cr, self->painter->theme->accent, 0.5);
      cairo_fill (cr);
    }
  else
    {
      pv_theme_set_foreground (cr, self->painter->theme, 0.9);
      cairo_set_dash (cr, (const double[]){ 4, 2 }, 2, 0);
      cairo_stroke (cr);
    }
  cairo_restore (cr);
}

static void
paint_side (const Chart *self, CaptureSide side)
{
  const cairo_rectangle_t *box = &self->box;
  double bottom = box->y + box->height;
  double step = box->width / self->n_bins;

  for (guint bin = 0; bin < self->n_bins; bin++)
    {
      double y = bottom - MAX (self->shares[side][bin] / self->max_share * box->height, 2);

      if (self->shares[side][bin] == 0)
        continue;

      if (bin == 0 || self->shares[side][bin - 1] == 0)
        cairo_move_to (self->cr, box->x + bin * step, bottom);
      cairo_line_to (self->cr, box->x + bin * step, y);
      cairo_rel_line_to (self->cr, step, 0);
      if (bin + 1 == self->n_bins || self->shares[side][bin + 1] == 0)
        cairo_line_to (self->cr, box->x + (bin + 1) * step, bottom);
    }

  finish_shape (self, side);
}

static void
paint_axis (const Chart *self)
{
  const PvMetrics *metrics = &self->painter->metrics;
  const cairo_rectangle_t *box = &self->box;
  double label_width = metrics->metric_column_width + metrics->padding;
  guint n_steps = (guint) MAX (box->width / label_width / 1.6, 1);

  pv_theme_set_foreground (self->cr, self->painter->theme, 0.7);
  pv_fill_rectangle (self->cr, box->x, box->y + box->height, box->width, 1);

  for (guint i = 0; i <= n_steps; i++)
    {
      double fraction = (double) i / n_steps;
      g_autofree char *duration =
          capture_text_format_duration (exp (self->low + fraction * (self->high - self->low)));
      g_autofree char *label = g_strconcat (i == n_steps && self->has_tail ? "≥ " : "", duration, nullptr);
      PangoAlignment alignment = i == 0         ? PANGO_ALIGN_LEFT
                                 : i == n_steps ? PANGO_ALIGN_RIGHT
                                                : PANGO_ALIGN_CENTER;
      double x = round (box->x + fraction * (box->width - 1));

      pv_fill_rectangle (self->cr, x, box->y + box->height, 1, 4);
      pv_painter_draw_text (self->painter, self->cr, PV_FONT_SMALL, label, alignment,
                            x - label_width * alignment / 2,
                            box->y + box->height + 5 + metrics->small_line_height / 2.0, label_width);
    }
}

static void
paint_legend_entry (const Chart *self, const CaptureDiffRow *row, CaptureSide side, double y)
{
  g_autofree char *median = capture_diff_row_describe_value (row, CAPTURE_MEASURE_MEDIAN, side);
  g_autofree char *text =
      g_strdup_printf (side == CAPTURE_BEFORE ? _ ("Before: p50 %s") : _ ("After: p50 %s"),
                       *median != '\0' ? median : _ ("n/a"));
  double x = self->box.x;

  cairo_rectangle (self->cr, x + 1, y - 5, 14, 10);
  finish_shape (self, side);
  pv_theme_set_foreground (self->cr, self->painter->theme, 0.8);
  pv_painter_draw_text (self->painter, self->cr, PV_FONT_SMALL, text, PANGO_ALIGN_LEFT, x + 20, y,
                        self->box.width - 20);
}

void
pv_paint_diff_histograms (PvPainter *painter,
                          cairo_t *cr,
                          const CaptureDiffRow *row,
                          double width,
                          double height)
{
  const PvMetrics *metrics = &painter->metrics;
  const double *counts = row->changes[CAPTURE_MEASURE_COUNT].values;
  g_autoptr (GArray) before = capture_diff_row_list_buckets (row, CAPTURE_BEFORE);
  g_autoptr (GArray) after = capture_diff_row_list_buckets (row, CAPTURE_AFTER);
  g_autofree char *name = capture_text_make_printable (row->event->name);
  double top = metrics->line_height + 2 * metrics->small_line_height + 10;
  Chart chart = { painter,
                  cr,
                  { metrics->padding, top, width - 2 * metrics->padding,
                    height - top - metrics->small_line_height - 8 },
                  INFINITY,
                  -INFINITY };

  pv_color_set_source (cr, painter->theme->text, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_HEADING, name, PANGO_ALIGN_LEFT, chart.box.x,
                        4 + metrics->line_height / 2.0, chart.box.width);
  if (row->weighted_trace != nullptr)
    return;

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    paint_legend_entry (&chart, row, side,
                        5 + metrics->line_height + (side + 0.5) * metrics->small_line_height);
  if (before->len + after->len == 0 || chart.box.height < 4)
    return;

  extend_axis (&chart, before, counts[CAPTURE_BEFORE]);
  extend_axis (&chart, after, counts[CAPTURE_AFTER]);
  chart.n_bins =
      (guint) CLAMP (2 * sqrt (MAX (counts[CAPTURE_BEFORE], counts[CAPTURE_AFTER])), MIN_BINS, MAX_BINS);
  fill_bins (&chart, CAPTURE_BEFORE, before, counts[CAPTURE_BEFORE]);
  fill_bins (&chart, CAPTURE_AFTER, after, counts[CAPTURE_AFTER]);

  paint_side (&chart, CAPTURE_AFTER);
  paint_side (&chart, CAPTURE_BEFORE);
  paint_axis (&chart);
}

PvColor
pv_diff_row_get_color (const CaptureDiffRow *row)
{
  if (row == nullptr || !capture_diff_row_has_changed (row))
    return 0xd5d4d2;
  if (row->impact_ns >= 0)
    return row->is_cause ? 0xf67a62 : 0xf9c9bd;

  return row->is_cause ? 0x62a0ea : 0xbcd8f6;
}

PvFlameMark
pv_diff_row_get_mark (const CaptureDiffRow *row)
{
  if (row == nullptr || !capture_diff_row_has_changed (row))
    return (PvFlameMark){ 0 };

  return (PvFlameMark){ row->impact_ns >= 0 ? 1 : -1, row->is_cause };
}
