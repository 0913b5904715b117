#include "config.h"

#include "pv-paint-chart.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "query/capture-span-search.h"
#include "session/core/pv-describe.h"

/* A bin with one span in a billion must still be visible and clickable. */
#define MIN_BAR_HEIGHT 4
#define PICK_TOLERANCE 14

#define DOT_RADIUS 1.7
#define RING_RADIUS 4.5
#define WEDGE_SIZE 7
#define LABEL_GAP 10
#define MUTED_ALPHA 0.7
#define GREY 0x9a9996

#define BIN(self, i) (&g_array_index ((self)->bins, CaptureBucket, (i)))

typedef struct
{
  double low;
  double high;
} Extent;

/* The plot's rectangle and the value ranges of its axes. Durations are stored as logarithms. */
typedef struct
{
  double left;
  double top;
  double width;
  double height;
  Extent x_values;
  Extent durations;
} PlotArea;

static double
duration_to_log (int64_t duration_ns)
{
  return log1p ((double) MAX (duration_ns, 0));
}

static double
get_share (Extent extent, double value)
{
  return extent.high > extent.low ? (value - extent.low) / (extent.high - extent.low) : 0.5;
}

static void
extend_extent (Extent *extent, double value)
{
  *extent = (Extent){ fmin (extent->low, value), fmax (extent->high, value) };
}

/* Returns NAN if the chart does not show @span. */
static double
get_x_value (const PvChart *self, const CaptureSpan *span)
{
  if (self->kind == PV_CHART_OVER_TIME)
    return (double) span->start_ns;

  if (span->data->len == 0)
    return NAN;

  double value =
      capture_value_to_double (&g_array_index (span->data, CaptureDatum, span->data->len - 1).value);
  return isfinite (value) ? value : NAN;
}

static int
count_items (const PvChart *self)
{
  if (self->kind == PV_CHART_HISTOGRAM)
    return self->bins != nullptr ? (int) self->bins->len : 0;

  return self->spans != nullptr ? (int) self->spans->len : 0;
}

/* Returns the key that orders items from left to right, or NAN if @item is not drawn. */
static double
get_position (const PvChart *self, int item)
{
  if (self->kind == PV_CHART_HISTOGRAM)
    return BIN (self, item)->count > 0 ? (double) item : NAN;

  return get_x_value (self, self->spans->pdata[item]);
}

/* DATA that is a size or a count often covers several orders of magnitude. */
static bool
is_x_logarithmic (const PvChart *self, const PlotArea *area)
{
  return self->kind == PV_CHART_AGAINST_DATA && area->x_values.low >= 0 &&
         area->x_values.high > 50 * (area->x_values.low + 1);
}

static PlotArea
make_plot_area (const PvChart *self, PvPainter *painter)
{
  double left = self->kind == PV_CHART_HISTOGRAM ? 0 : painter->metrics.metric_column_width;
  double top = self->kind == PV_CHART_HISTOGRAM ? 0 : RING_RADIUS + 2;
  PlotArea area = { left,
                    top,
                    self->width - left - top,
                    self->height - 2 * top - painter->metrics.small_line_height - 4,
                    { INFINITY, -INFINITY },
                    { INFINITY, -INFINITY } };

  for (int i = 0; i < count_items (self); i++)
    if (self->kind == PV_CHART_HISTOGRAM)
      {
        extend_extent (&area.durations, duration_to_log (BIN (self, i)->from_ns));
        extend_extent (&area.durations, duration_to_log (BIN (self, i)->to_ns + 1));
      }
    else if (!isnan (get_position (self, i)))
      {
        extend_extent (&area.x_values, get_position (self, i));
        extend_extent (&area.durations,
                       duration_to_log (capture_span_get_duration_ns (self->spans->pdata[i])));
      }

  return area;
}

/* Returns false if the point is outside @area. */
static bool
get_span_point (const PvChart *self, const PlotArea *area, const CaptureSpan *span, double *x, double *y)
{
  double value = get_x_value (self, span);
  double x_fraction =
      is_x_logarithmic (self, area)
          ? get_share ((Extent){ log1p (area->x_values.low), log1p (area->x_values.high) }, log1p (value))
          : get_share (area->x_values, value);
  double y_fraction = get_share (area->durations, duration_to_log (capture_span_get_duration_ns (span)));

  *x = area->left + x_fraction * area->width;
  *y = area->top + (1 - y_fraction) * area->height;
  return !isnan (value) && x_fraction >= 0 && x_fraction <= 1 && y_fraction >= 0 && y_fraction <= 1;
}

static Extent
get_bin_extent (const PlotArea *area, const CaptureBucket *bin)
{
  return (Extent){ round (area->width * get_share (area->durations, duration_to_log (bin->from_ns))),
                   round (area->width * get_share (area->durations, duration_to_log (bin->to_ns + 1))) };
}

/* Returns round durations within @area that are at least @gap apart. @gap is a fraction of the axis. */
static GArray *
list_ticks (const PlotArea *area, double gap)
{
  static const double series[][10] = {
    { 1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 7 }, { 1, 1.5, 2, 3, 5, 7 }, { 1, 2, 5 }, { 1, 3 }, { 1 },
  };
  static const double min_ratios[] = { 1.2, 4.0 / 3, 2, 3, 10 };
  double min_ratio = exp (gap * (area->durations.high - area->durations.low));
  GArray *ticks = g_array_new (false, false, sizeof (double));
  int n_decades = (int) fmax (ceil (log10 (min_ratio)), 1);
  guint chosen = 0;

  while (chosen + 1 < G_N_ELEMENTS (series) && min_ratios[chosen] < min_ratio)
    chosen++;

  for (int decade = 0; decade < 19; decade += n_decades)
    for (const double *factor = series[chosen]; *factor > 0; factor++)
      {
        double ns = *factor * pow (10, decade);

        if (ns == round (ns) && log1p (ns) >= area->durations.low && log1p (ns) <= area->durations.high)
          g_array_append_val (ticks, ns);
      }

  if (ticks->len == 0)
    g_array_append_vals (ticks, &(double){ round (expm1 ((area->durations.low + area->durations.high) / 2)) },
                         1);

  return ticks;
}

/* "10 ms" for "10.0 ms" */
static char *
describe_tick (double ns)
{
  char *text = capture_text_format_duration (ns);
  char *end = strchr (text, ' ');
  char *point = text + strspn (text, "0123456789");
  char *at = end;

  if (end == nullptr || point == end)
    return text;

  while (at[-1] == '0')
    at--;
  memmove (at == point + 1 ? point : at, end, strlen (end) + 1);
  return text;
}

static double
get_label_y (const PvChart *self, PvPainter *painter)
{
  return self->height - painter->metrics.small_line_height / 2.0;
}

/* Paints above the bar if it fits, and otherwise on the bar, with a border. */
static void
paint_wedge (PvPainter *painter, cairo_t *cr, double x, double bar_y)
{
  cairo_move_to (cr, x, fmax (bar_y - 2, WEDGE_SIZE));
  cairo_rel_line_to (cr, -WEDGE_SIZE * 0.6, -WEDGE_SIZE);
  cairo_rel_line_to (cr, WEDGE_SIZE * 1.2, 0);
  cairo_close_path (cr);

  pv_color_set_source (cr, painter->theme->background, 1);
  cairo_set_line_width (cr, 4);
  cairo_stroke_preserve (cr);
  pv_color_set_source (cr, painter->theme->text, 1);
  cairo_fill (cr);
}

static void
paint_histogram (PvPainter *painter, cairo_t *cr, const PvChart *self, const PlotArea *area)
{
  g_autoptr (GArray) ticks =
      list_ticks (area, (painter->metrics.metric_column_width + LABEL_GAP) / area->width);
  int64_t selected_ns = self->selected != nullptr ? capture_span_get_duration_ns (self->selected) : -1;
  double min_label_x = 0;
  double max_density = 0;

  for (int i = 0; i < count_items (self); i++)
    max_density = fmax (max_density, capture_bin_get_density (BIN (self, i)));

  for (int i = 0; i < count_items (self); i++)
    {
      const CaptureBucket *bin = BIN (self, i);
      Extent x = get_bin_extent (area, bin);
      double height =
          fmax (round (area->height * capture_bin_get_density (bin) / max_density), MIN_BAR_HEIGHT);
      bool is_selected = selected_ns >= bin->from_ns && selected_ns <= bin->to_ns;

      pv_color_set_source (cr, painter->theme->text, i == self->hovered ? 0.12 : 0);
      pv_fill_rectangle (cr, x.low, 0, fmax (x.high - x.low - 1, 1), area->height);
      pv_color_set_source (cr, is_selected ? painter->theme->alarm : self->color, bin->count > 0);
      pv_fill_rectangle (cr, x.low, area->height - height, fmax (x.high - x.low - 1, 1), height);
      if (is_selected)
        paint_wedge (painter, cr, (x.low + x.high - 1) / 2, area->height - height);
    }

  pv_theme_set_foreground (cr, painter->theme, 0.15);
  pv_fill_rectangle (cr, 0, area->height, area->width, 1);

  pv_theme_set_foreground (cr, painter->theme, MUTED_ALPHA);
  for (guint i = 0; i < ticks->len; i++)
    {
      g_autofree char *label = describe_tick (g_array_index (ticks, double, i));
      double x = area->width * get_share (area->durations, log1p (g_array_index (ticks, double, i)));
      int width = pv_painter_measure_text (painter, PV_FONT_SMALL, label);
      double left = fmax (fmin (x - width / 2.0, area->width - width), 0);

      if (left < min_label_x)
        continue;

      pv_fill_rectangle (cr, fmin (floor (x), area->width - 1), area->height + 1, 1, 3);
      pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_LEFT, left,
                            get_label_y (self, painter), width);
      min_label_x = left + width + LABEL_GAP / 2.0;
    }
}

static char *
describe_x_value (const PvChart *self, const PlotArea *area, double value)
{
  if (self->kind == PV_CHART_OVER_TIME)
    return pv_describe_time ((int64_t) value,
                             MAX ((int64_t) (area->x_values.high - area->x_values.low) / 100, 1));

  return fabs (value) < 1e6 && value == round (value) ? capture_text_format_integer ((int64_t) value)
                                                      : g_strdup_printf ("%.3g", value);
}

static void
paint_axes (PvPainter *painter, cairo_t *cr, const PvChart *self, const PlotArea *area)
{
  g_autoptr (GArray) ticks = list_ticks (area, 1.3 * painter->metrics.small_line_height / area->height);
  g_autofree char *low = describe_x_value (self, area, area->x_values.low);
  g_autofree char *high = describe_x_value (self, area, area->x_values.high);
  double label_y = get_label_y (self, painter);

  for (guint i = 0; i < ticks->len; i++)
    {
      g_autofree char *label = describe_tick (g_array_index (ticks, double, i));
      double y = area->top +
                 area->height * (1 - get_share (area->durations, log1p (g_array_index (ticks, double, i))));

      pv_theme_set_foreground (cr, painter->theme, 0.1);
      pv_fill_rectangle (cr, area->left, floor (y), area->width, 1);
      pv_theme_set_foreground (cr, painter->theme, MUTED_ALPHA);
      pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_RIGHT, 0, y,
                            area->left - LABEL_GAP);
    }

  if (area->x_values.high == area->x_values.low)
    {
      pv_painter_draw_text (painter, cr, PV_FONT_SMALL, low, PANGO_ALIGN_CENTER, area->left, label_y,
                            area->width);
      return;
    }

  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, low, PANGO_ALIGN_LEFT, area->left, label_y,
                        area->width / 2);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, high, PANGO_ALIGN_RIGHT, area->left + area->width / 2,
                        label_y, area->width / 2);
  if (is_x_logarithmic (self, area))
    pv_painter_draw_text (painter, cr, PV_FONT_SMALL, _ ("log scale"), PANGO_ALIGN_CENTER, area->left,
                          label_y, area->width);
}

static void
paint_ring (cairo_t *cr,
            const PvChart *self,
            const PlotArea *area,
            const CaptureSpan *span,
            PvColor color,
            double radius)
{
  double x;
  double y;

  if (span == nullptr || !get_span_point (self, area, span, &x, &y))
    return;

  pv_color_set_source (cr, color, 1);
  cairo_set_line_width (cr, 1.5);
  cairo_arc (cr, x, y, radius, 0, 2 * G_PI);
  cairo_stroke (cr);
}

static void
paint_dots (PvPainter *painter, cairo_t *cr, const PvChart *self, const PlotArea *area)
{
  pv_color_set_source (cr, self->color, 0.85);
  for (int i = 0; i < count_items (self); i++)
    {
      double x;
      double y;

      /* Pixel-aligned squares need no antialiasing, which would be slow for 1,000 circles per frame. */
      if (get_span_point (self, area, self->spans->pdata[i], &x, &y))
        pv_fill_rectangle (cr, round (x - DOT_RADIUS), round (y - DOT_RADIUS), 3, 3);
    }

  paint_ring (cr, self, area, self->selected, painter->theme->alarm, RING_RADIUS);
  if (self->hovered >= 0 && self->hovered < count_items (self))
    paint_ring (cr, self, area, self->spans->pdata[self->hovered], painter->theme->text, RING_RADIUS + 2.5);
}

void
pv_paint_chart (PvPainter *painter, cairo_t *cr, const PvChart *chart)
{
  PlotArea area = make_plot_area (chart, painter);

  if (area.durations.low > area.durations.high || area.width < 1 || area.height < 1)
    return;

  if (chart->kind == PV_CHART_HISTOGRAM)
    {
      paint_histogram (painter, cr, chart, &area);
      return;
    }

  paint_axes (painter, cr, chart, &area);
  paint_dots (painter, cr, chart, &area);
}

void
pv_paint_share (cairo_t *cr, const CaptureEvent *event, double share, int width, int height)
{
  double inset = share < 0 ? 0.5 : 0;

  pv_color_set_source (cr, event != nullptr ? pv_event_get_color (event) : GREY, 1);
  pv_add_rounded_rectangle (cr, inset, inset, fmax (round (fabs (share) * width), 2) - 2 * inset,
                            height - 2 * inset, 3);
  cairo_set_line_width (cr, 1);
  (share < 0 ? cairo_stroke : cairo_fill) (cr);
}

int
pv_chart_pick (const PvChart *self, PvPainter *painter, double x, double y)
{
  PlotArea area = make_plot_area (self, painter);
  double min_distance = PICK_TOLERANCE;
  int nearest = -1;

  for (int i = 0; i < count_items (self); i++)
    {
      double distance = INFINITY;
      double dot_x;
      double dot_y;

      if (self->kind == PV_CHART_HISTOGRAM && BIN (self, i)->count > 0)
        distance = fmax (get_bin_extent (&area, BIN (self, i)).low - x,
                         x - get_bin_extent (&area, BIN (self, i)).high);
      else if (self->kind != PV_CHART_HISTOGRAM &&
               get_span_point (self, &area, self->spans->pdata[i], &dot_x, &dot_y))
        distance = hypot (dot_x - x, dot_y - y);

      if (distance < min_distance)
        {
          min_distance = distance;
          nearest = i;
        }
    }

  return nearest;
}

double
pv_chart_get_item_x (const PvChart *self, PvPainter *painter, int item)
{
  PlotArea area = make_plot_area (self, painter);
  double x;
  double y;

  if (self->kind == PV_CHART_HISTOGRAM)
    return get_bin_extent (&area, BIN (self, item)).low;

  return get_span_point (self, &area, self->spans->pdata[item], &x, &y) ? x : 0;
}

/* Whether item @a follows item @b in the direction of @step. */
static bool
is_after (const PvChart *self, int a, int b, int step)
{
  double difference = get_position (self, a) - get_position (self, b);

  return step * (difference != 0 ? difference : a - b) > 0;
}

int
pv_chart_step (const PvChart *self, int step)
{
  int from = self->hovered < count_items (self) ? self->hovered : -1;
  int next = -1;

  for (int i = 0; i < count_items (self); i++)
    if (!isnan (get_position (self, i)) && (from < 0 || is_after (self, i, from, step)) &&
        (next < 0 || is_after (self, next, i, step)))
      next = i;

  return next >= 0 ? next : from;
}

static char *
describe_bin (const CaptureBucket *bin)
{
  g_autofree char *from = capture_text_format_duration ((double) bin->from_ns);
  g_autofree char *to = capture_text_format_duration ((double) bin->to_ns);
  g_autofree char *count = capture_text_format_count (bin->count);

  return g_strdup_printf (ngettext ("%s to %s: %s span", "%s to %s: %s spans", bin->count), from, to, count);
}

char *
pv_chart_describe_item (const PvChart *self, int item)
{
  g_autofree char *duration = nullptr;
  g_autofree char *x_value = nullptr;

  if (self->kind == PV_CHART_HISTOGRAM)
    return describe_bin (BIN (self, item));

  const CaptureSpan *span = self->spans->pdata[item];
  duration = capture_text_format_duration ((double) capture_span_get_duration_ns (span));
  if (self->kind == PV_CHART_OVER_TIME || span->data->len == 0)
    {
      x_value = pv_describe_time (span->start_ns, 1000);
      /* Translators: a span's duration, and when it began. */
      return g_strdup_printf (_ ("%s at %s"), duration, x_value);
    }

  x_value = capture_value_describe (&g_array_index (span->data, CaptureDatum, span->data->len - 1).value);
  return g_strdup_printf (_ ("%s with DATA %s"), duration, x_value);
}
