/* The row painters of signals: a counter's step chart, frame bars, and the ticks of marks and log lines. */
#include "config.h"

#include "pv-row-painter-private.h"

#include "session/core/pv-frame-budget.h"

#define AREA_ALPHA 0.4
#define HEAD_SIZE 8
#define TICK_WIDTH 2
#define MIN_LATE_WIDTH 3

/* Light enough for a black label, in either theme. */
#define LATE_COLOR 0xf66151

/* The range of a counter's values in one column of device pixels, as heights above the bottom of the row. */
typedef struct
{
  int low;
  int high;
  bool is_set;
} Column;

typedef struct
{
  double min;
  double max;
  int n_steps;
} Axis;

static bool
is_outside (const PvRowBox *box, PvExtent extent)
{
  return extent.right <= -HEAD_SIZE || extent.left >= box->width + HEAD_SIZE;
}

/* Uses the value range of the whole trace, so that panning does not rescale the chart. Live bars can be newer
 * than the statistics, and extend it. */
static Axis
choose_axis (const PvRowBox *box, const CaptureFigures *metrics, const GArray *bars)
{
  Axis axis = { metrics->min_value, metrics->max_value, (int) (box->height - 1) * box->scale };

  for (guint i = 0; i < bars->len; i++)
    {
      axis.min = MIN (axis.min, g_array_index (bars, CaptureBar, i).min_value);
      axis.max = MAX (axis.max, g_array_index (bars, CaptureBar, i).max_value);
    }

  return axis;
}

static int
value_to_height (const Axis *axis, double value)
{
  /* The values are halved, since the difference of two doubles can overflow. */
  double length = axis->max / 2 - axis->min / 2;
  double share = length > 0 ? (value / 2 - axis->min / 2) / length : value == 0 ? 0 : 0.5;

  return (int) lround (CLAMP (share, 0, 1) * axis->n_steps);
}

static void
fill_columns (Column *columns, int n_columns, const PvRowBox *box, const Axis *axis, const GArray *bars)
{
  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      PvExtent extent = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
      int last = MIN ((int) lround (extent.right * box->scale), n_columns);
      int low = value_to_height (axis, bar->min_value);
      int high = value_to_height (axis, bar->max_value);

      for (int x = MAX ((int) lround (extent.left * box->scale), 0); x < last; x++)
        columns[x] = columns[x].is_set
                         ? (Column){ MIN (columns[x].low, low), MAX (columns[x].high, high), true }
                         : (Column){ low, high, true };
    }

  /* A step exactly between two columns also needs its vertical line. */
  for (int x = n_columns - 1; x > 0; x--)
    if (columns[x].is_set && columns[x - 1].is_set)
      {
        columns[x].low = MIN (columns[x].low, columns[x - 1].high);
        columns[x].high = MAX (columns[x].high, columns[x - 1].low);
      }
}

/* Appends each column's range to the path, extended to include @base unless that is negative. */
static void
add_columns (cairo_t *cr, const PvRowBox *box, const Column *columns, int n_columns, int base)
{
  double unit = 1.0 / box->scale;

  for (int from = 0, to = 0; from < n_columns; from = to)
    {
      Column column = columns[from];
      int low = base < 0 ? column.low : MIN (column.low, base);
      int high = base < 0 ? column.high : MAX (column.high, base);

      while (to < n_columns && columns[to].is_set == column.is_set && columns[to].low == column.low &&
             columns[to].high == column.high)
        to++;

      if (column.is_set)
        cairo_rectangle (cr, from * unit, box->y + box->height - 1 - high * unit, (to - from) * unit,
                         (high - low) * unit + 1);
    }
}

/* Each column is drawn in full colour from its minimum to its maximum, so no spike is lost to averaging. */
void
pv_paint_counter_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  const PvRowBox *box = &row->box;
  int n_columns = (int) ceil (box->width * box->scale);
  g_autofree Column *columns = g_new0 (Column, n_columns);
  Axis axis = choose_axis (box, &row->lane->figures, row->bars);
  PvColor color = pv_event_get_color (row->lane->event);

  fill_columns (columns, n_columns, box, &axis, row->bars);

  pv_color_set_source (cr, color, AREA_ALPHA);
  add_columns (cr, box, columns, n_columns, value_to_height (&axis, 0));
  cairo_fill (cr);

  pv_color_set_source (cr, color, 1);
  add_columns (cr, box, columns, n_columns, -1);
  cairo_fill (cr);

  if (row->hovered != nullptr)
    {
      PvExtent extent = pv_row_box_get_extent (box, row->hovered->start_ns, row->hovered->end_ns);
      double y =
          box->y + box->height - 1.5 - (double) value_to_height (&axis, row->hovered->value) / box->scale;

      pv_theme_set_foreground (cr, painter->theme, 0.9);
      pv_fill_rectangle (cr, extent.left, floor (y), MAX (extent.right - extent.left, TICK_WIDTH), 2);
    }
}

static void
paint_late_frame (PvPainter *painter, cairo_t *cr, const PvRowBox *box, const CaptureBar *bar)
{
  PvExtent extent = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
  double longest =
      MIN ((double) bar->longest_ns / box->range->span_ns * box->width, extent.right - extent.left);
  double width = ceil (MAX (longest, MIN_LATE_WIDTH));
  double left = floor ((extent.left + extent.right - width) / 2);

  if (bar->n_spans == 1 && width > HEAD_SIZE)
    {
      pv_paint_span (painter, cr, box, bar, LATE_COLOR);
      return;
    }

  pv_color_set_source (cr, LATE_COLOR, 1);
  pv_fill_rectangle (cr, left, box->y, width, box->height);
}

/* A frame over its budget has a triangle above it, which is visible at any width and without colour
 * vision. */
void
pv_paint_frame_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  const GArray *bars = row->bars;
  PvRowBox box = row->box;
  double last_wedge_x = -INFINITY;

  box.height = MIN (painter->metrics.bar_height, row->box.height - HEAD_SIZE);
  box.y = row->box.y + HEAD_SIZE;
  pv_paint_spans (painter, cr, &box, bars, nullptr, &(PvSpanStyle){ painter->theme->neutral });

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      PvExtent extent = pv_row_box_get_extent (&box, bar->start_ns, bar->end_ns);
      double x = (MAX (extent.left, 0) + MIN (extent.right, box.width)) / 2;

      if (extent.right <= 0 || extent.left >= box.width ||
          !pv_frame_budget_is_exceeded (&row->lane->figures, bar))
        continue;

      paint_late_frame (painter, cr, &box, bar);
      if (x - last_wedge_x < HEAD_SIZE / 2.0)
        continue;

      last_wedge_x = x;
      pv_color_set_source (cr, painter->theme->alarm, 1);
      cairo_move_to (cr, x, box.y - 1);
      cairo_line_to (cr, x - HEAD_SIZE / 2.0 - 0.5, row->box.y);
      cairo_line_to (cr, x + HEAD_SIZE / 2.0 + 0.5, row->box.y);
      cairo_fill (cr);
    }

  if (row->hovered != nullptr)
    pv_paint_span_outline (painter, cr, &box, row->hovered, 1);
}

/* Fills the marker at the top of a tick, centred on (@x, @y). */
typedef void FillHeadFunc (cairo_t *cr, double x, double y, double radius);

static void
fill_diamond (cairo_t *cr, double x, double y, double radius)
{
  cairo_move_to (cr, x, y - radius - 1);
  cairo_line_to (cr, x + radius + 1, y);
  cairo_line_to (cr, x, y + radius + 1);
  cairo_line_to (cr, x - radius - 1, y);
  cairo_fill (cr);
}

static void
fill_disc (cairo_t *cr, double x, double y, double radius)
{
  cairo_arc (cr, x, y, radius, 0, 2 * G_PI);
  cairo_fill (cr);
}

static void
paint_tick (cairo_t *cr, const PvRowBox *box, FillHeadFunc *fill_head, PvExtent extent, bool has_head)
{
  double left = extent.left - TICK_WIDTH / 2.0;
  double top = box->y + HEAD_SIZE;

  pv_fill_rectangle (cr, left, top, MAX (extent.right - left, TICK_WIDTH), box->height - HEAD_SIZE - 3);
  if (has_head)
    fill_head (cr, extent.left, top, HEAD_SIZE / 2.0);
}

static void
paint_ticks (PvPainter *painter, cairo_t *cr, const PvRowData *row, FillHeadFunc *fill_head)
{
  const PvRowBox *box = &row->box;
  const GArray *bars = row->bars;

  pv_color_set_source (cr, pv_event_get_color (row->lane->event), 1);

  /* Adjacent ticks are merged into one shape with at most one head, which keeps a dense row fast. */
  for (guint i = 0; i < bars->len;)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      PvExtent merged = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);

      for (i++, bar++; i < bars->len; i++, bar++)
        {
          PvExtent next = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);

          if (next.left - TICK_WIDTH / 2.0 > merged.right)
            break;
          merged.right = MAX (merged.right, next.right);
        }

      if (!is_outside (box, merged))
        paint_tick (cr, box, fill_head, merged, merged.right - merged.left < HEAD_SIZE / 2.0);
    }

  if (row->hovered != nullptr)
    {
      pv_theme_set_foreground (cr, painter->theme, 0.9);
      paint_tick (cr, box, fill_head,
                  pv_row_box_get_extent (box, row->hovered->start_ns, row->hovered->end_ns), true);
    }
}

void
pv_paint_mark_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  paint_ticks (painter, cr, row, fill_diamond);
}

void
pv_paint_mark_swatch (PvPainter *painter, cairo_t *cr, double x, double y, double size)
{
  fill_diamond (cr, x + size / 2, y + size / 2, size / 2 - 0.5);
}

void
pv_paint_log_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  paint_ticks (painter, cr, row, fill_disc);
}

void
pv_paint_log_swatch (PvPainter *painter, cairo_t *cr, double x, double y, double size)
{
  fill_disc (cr, x + size / 2, y + size / 2, size / 2 - 0.5);
}
