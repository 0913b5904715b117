#include "config.h"

#include "pv-ruler.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "session/core/pv-describe.h"

#define SECOND_NS INT64_C (1000000000)
#define HOUR_NS (3600 * SECOND_NS)

static int64_t
round_up_in_decades (double minimum, int64_t unit)
{
  for (;; unit *= 10)
    for (int multiple = 1; multiple <= 5; multiple = multiple == 1 ? 2 : multiple + 3)
      if ((double) (unit * multiple) >= minimum || unit > INT64_MAX / 100)
        return unit * multiple;
}

static int64_t
choose_step_ns (double min_ns)
{
  static const int clock_seconds[] = { 15, 30, 60, 120, 300, 600, 900, 1800 };

  if (min_ns <= 10.0 * SECOND_NS)
    return round_up_in_decades (min_ns, 1);

  for (guint i = 0; i < G_N_ELEMENTS (clock_seconds); i++)
    if ((double) (clock_seconds[i] * SECOND_NS) >= min_ns)
      return clock_seconds[i] * SECOND_NS;

  return round_up_in_decades (min_ns, HOUR_NS);
}

PvTicks
pv_ticks_choose (const PvMetrics *metrics, const PvRange *range, double width)
{
  PvTicks ticks = { .step_ns = choose_step_ns (range->span_ns * metrics->metric_column_width * 1.3 /
                                               MAX (width, 1)) };

  ticks.first_ns = range->from_ns / ticks.step_ns * ticks.step_ns;

  if (ticks.step_ns < SECOND_NS / 10)
    {
      ticks.unit_ns = ticks.step_ns >= 1000000 ? 1000000 : ticks.step_ns >= 1000 ? 1000 : 1;
      ticks.base_ns = ticks.first_ns / (ticks.unit_ns * 1000) * (ticks.unit_ns * 1000);
    }

  return ticks;
}

char *
pv_ticks_format (const PvTicks *self, int64_t time_ns)
{
  if (self->unit_ns == 0)
    return pv_describe_time (time_ns, self->step_ns);

  g_autofree char *number = capture_text_format_integer ((time_ns - self->base_ns) / self->unit_ns);

  return g_strdup_printf ("%s %s", number,
                          self->unit_ns == 1      ? C_ ("unit of time", "ns")
                          : self->unit_ns == 1000 ? C_ ("unit of time", "µs")
                                                  : C_ ("unit of time", "ms"));
}

char *
pv_ticks_format_base (const PvTicks *self)
{
  if (self->base_ns == 0)
    return g_strdup ("");

  g_autofree char *base = pv_describe_time (self->base_ns, self->unit_ns * 1000);

  return g_strdup_printf ("%s +", base);
}

void
pv_paint_ruler (PvPainter *painter,
                cairo_t *cr,
                const PvRange *range,
                double width,
                double covered_from,
                double covered_to)
{
  const PvTheme *theme = painter->theme;
  PvTicks ticks = pv_ticks_choose (&painter->metrics, range, width);
  int height = painter->metrics.ruler_height;

  pv_color_set_source (cr, theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, width, height);
  pv_theme_set_foreground (cr, theme, 0.15);
  pv_fill_rectangle (cr, 0, height - 1, width, 1);

  for (int64_t time_ns = ticks.first_ns; pv_range_time_to_fraction (range, time_ns) < 1;
       time_ns += ticks.step_ns)
    {
      double x = floor (pv_range_time_to_fraction (range, time_ns) * width);
      g_autofree char *label = pv_ticks_format (&ticks, time_ns);
      double right = x + 4 + pv_painter_measure_text (painter, PV_FONT_SMALL, label);

      pv_theme_set_foreground (cr, theme, 0.25);
      pv_fill_rectangle (cr, x, height - 9, 1, 8);

      /* A clipped number would be misread. */
      if (x + 4 < 0 || right > width || (right > covered_from && x + 4 < covered_to))
        continue;

      pv_theme_set_foreground (cr, theme, 0.7);
      pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_LEFT, x + 4, height / 2.0, width);
    }
}
