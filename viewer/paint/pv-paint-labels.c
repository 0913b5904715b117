/* Paints the lane labels and the corner above them. The functions are declared in pv-paint-lanes.h. */
#include "config.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-processes.h"
#include "session/timeline/pv-observed-description.h"

#include "pv-paint-bands-private.h"
#include "pv-row-painter-private.h"
#include "pv-ruler.h"

#define SWATCH_SIZE 10
#define SELECTION_BAR_WIDTH 3

/* A thread with more rows than this shows row numbers. */
#define MAX_UNNUMBERED_ROWS 24
#define ROWS_PER_NUMBER 10

static int
get_text_x (const PvMetrics *metrics)
{
  return metrics->padding + SWATCH_SIZE + 6;
}

/* From the start of the text to the end of the last column. */
static int
get_text_width (const PvMetrics *metrics)
{
  return metrics->labels_width - get_text_x (metrics) - metrics->padding;
}

static void
draw_column_text (PvPainter *painter, cairo_t *cr, int column, double middle_y, const char *text)
{
  const PvMetrics *metrics = &painter->metrics;
  int x =
      metrics->labels_width - metrics->padding - (PV_N_LABEL_COLUMNS - column) * metrics->metric_column_width;

  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, text, PANGO_ALIGN_RIGHT, x, middle_y,
                        metrics->metric_column_width);
}

static void
paint_expander (PvPainter *painter, cairo_t *cr, const PvBand *band, double middle_y)
{
  cairo_save (cr);
  cairo_translate (cr, painter->metrics.padding + SWATCH_SIZE / 2.0, round (middle_y));
  cairo_rotate (cr, band->n_hidden > 0 ? -G_PI_2 : 0);
  cairo_move_to (cr, -4, -2);
  cairo_line_to (cr, 4, -2);
  cairo_line_to (cr, 0, 3);
  cairo_fill (cr);
  cairo_restore (cr);
}

/* Paints an expander, @title and a right-aligned @annotation, which may be nullptr. */
static void
paint_title (const PvBandPass *pass,
             const PvBand *band,
             double middle_y,
             const char *title,
             const char *annotation)
{
  PvPainter *painter = pass->painter;
  int x = get_text_x (&painter->metrics);
  int width = get_text_width (&painter->metrics);
  int annotation_width =
      annotation != nullptr ? pv_painter_measure_text (painter, PV_FONT_SMALL, annotation) + 8 : 0;

  pv_color_set_source (pass->cr, painter->theme->text, 1);
  if (!pv_lane_is_states (band->id) || band->n_hidden > 0 || band->is_continued)
    paint_expander (painter, pass->cr, band, middle_y);
  pv_painter_draw_text (painter, pass->cr,
                        band->thread == nullptr ? PV_FONT_HEADING
                        : band->shows_name      ? PV_FONT_NORMAL
                                                : PV_FONT_SMALL,
                        title, PANGO_ALIGN_LEFT, x, middle_y, width - annotation_width);

  pv_theme_set_foreground (pass->cr, painter->theme, 0.75);
  if (annotation != nullptr)
    pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, annotation, PANGO_ALIGN_RIGHT, x, middle_y,
                          width);
}

char *
pv_describe_heading (const PvLaneLayout *layout, const PvBand *band)
{
  if (band->process != nullptr)
    return pv_process_describe (layout->stats, band->process);
  if (band->has_only_logs && *band->group == '\0')
    return g_strdup (_ ("Logs"));

  return layout->by_thread ? g_strdup (_ ("Async spans and signals")) : pv_describe_group (band->group);
}

static void
paint_heading (const PvBandPass *pass, const PvBand *band)
{
  g_autofree char *name = pv_describe_heading (pass->scene->layout, band);
  g_autofree char *hidden = nullptr;

  if (band->n_hidden > 0)
    hidden = g_strdup_printf (ngettext ("%u lane", "%u lanes", band->n_hidden), band->n_hidden);

  paint_title (pass, band, band->y + band->height / 2.0, name, hidden);
}

static const CaptureStats *
get_label_stats (const PvScene *scene)
{
  return scene->scoped != nullptr ? scene->scoped : scene->layout->stats;
}

/* A label stays visible while any part of its lane is. */
static double
get_label_y (const PvBandPass *pass, const PvBand *band)
{
  return MAX (band->y, MIN (pass->top, band->y + band->height - pass->painter->metrics.lane_height));
}

static void
paint_row_numbers (const PvBandPass *pass, const PvBand *band, double from_y)
{
  for (guint row = pv_band_get_row_at (band, from_y) + 1; row <= pv_band_get_row_at (band, pass->bottom);
       row++)
    if ((row + 1) % ROWS_PER_NUMBER == 0)
      {
        g_autofree char *number = capture_text_format_integer (row + 1);

        draw_column_text (pass->painter, pass->cr, PV_N_LABEL_COLUMNS - 1,
                          pv_band_get_bar_y (band, row) + pv_band_get_bar_height (band, row) / 2.0, number);
      }
}

/* Takes ownership of @name. Returns it, prefixed with its process if no heading shows that. */
static char *
prefix_with_owner (const PvBand *band, char *name)
{
  g_autofree char *unprefixed = band->shows_owner ? name : nullptr;
  g_autofree char *owner = unprefixed != nullptr ? pv_process_describe_briefly (band->owner) : nullptr;

  return unprefixed != nullptr ? g_strdup_printf ("%s · %s", owner, unprefixed) : name;
}

static void
paint_thread_label (const PvBandPass *pass, const PvBand *band)
{
  PvPainter *painter = pass->painter;
  const PvMetrics *metrics = &painter->metrics;
  g_autofree char *name = prefix_with_owner (band, pv_describe_thread_name (band->thread));
  g_autofree char *load = pv_describe_thread_load (get_label_stats (pass->scene), band->thread->id);
  g_autofree char *tid = g_strdup_printf (_ ("tid %lld"), (long long) band->thread->tid);
  double name_y = get_label_y (pass, band) + 3 + metrics->line_height / 2.0;
  double metrics_y = name_y + (metrics->line_height + metrics->small_line_height) / 2.0 - 1;

  paint_title (pass, band, name_y, name, band->n_hidden > 0 ? load : nullptr);
  if (band->n_hidden > 0)
    return;

  pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, tid, PANGO_ALIGN_LEFT, get_text_x (metrics),
                        metrics_y, get_text_width (metrics));
  pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, load, PANGO_ALIGN_RIGHT, get_text_x (metrics),
                        metrics_y, get_text_width (metrics));

  if (band->n_rows > MAX_UNNUMBERED_ROWS)
    paint_row_numbers (pass, band, metrics_y + metrics->small_line_height);
}

static char *
describe_sample_count (const PvBandPass *pass, const PvBand *band)
{
  return pv_describe_sample_count (
      pv_lanes_get_activity (pass->scene->layout->lanes, band->thread->id).n_samples);
}

/* The expander is that of the flame chart below the strip. */
static void
paint_states_label (const PvBandPass *pass, const PvBand *band)
{
  g_autofree char *cpu = pv_describe_thread_cpu (get_label_stats (pass->scene), band->thread->id);
  g_autofree char *title = band->shows_name ? prefix_with_owner (band, pv_describe_thread_name (band->thread))
                           : band->n_hidden > 0 || band->is_continued ? describe_sample_count (pass, band)
                                                                      : g_strdup (_ ("States"));

  g_autoptr (GString) annotation = g_string_new (nullptr);

  /* Threads often share a name. */
  if (band->shows_name && !band->is_continued)
    pv_append_field (annotation, "", _ ("tid %lld"), (long long) band->thread->tid);
  if (*cpu != '\0')
    pv_append_field (annotation, PV_FIELD_SEPARATOR, "%s", cpu);

  paint_title (pass, band, band->y + band->height / 2.0, title, annotation->str);
}

static void
paint_samples_label (const PvBandPass *pass, const PvBand *band)
{
  PvPainter *painter = pass->painter;
  const PvMetrics *metrics = &painter->metrics;
  int x = get_text_x (metrics);
  int width = get_text_width (metrics);
  double y = get_label_y (pass, band) + metrics->small_line_height / 2.0;
  guint depth = pv_lanes_get_n_rows (pass->scene->layout->lanes, band->id);
  bool is_scrolled = pass->top > band->y;

  pv_theme_set_foreground (pass->cr, painter->theme, 0.75);
  if (band[-1].shows_name || is_scrolled)
    {
      g_autofree char *count = describe_sample_count (pass, band);
      g_autofree char *thread = is_scrolled ? pv_describe_thread_name (band->thread)
                                            : g_strdup_printf (_ ("tid %lld"), (long long) band->thread->tid);

      pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, thread, PANGO_ALIGN_LEFT, x, y, width / 2.0);
      pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, count, PANGO_ALIGN_RIGHT, x, y, width);
      y += band->row_height;
    }

  pv_painter_draw_text (painter, pass->cr, PV_FONT_ESTIMATE, _ ("Estimated from stack samples"),
                        PANGO_ALIGN_LEFT, x, y, width);
  if (depth > band->n_rows)
    {
      g_autofree char *note = g_strdup_printf (_ ("Depth %u, of which %u shown"), depth - 1, band->n_rows);

      pv_painter_draw_text (painter, pass->cr, PV_FONT_SMALL, note, PANGO_ALIGN_LEFT, x, y + band->row_height,
                            width);
    }
}

static void
paint_event_label (const PvBandPass *pass, const PvBand *band)
{
  PvPainter *painter = pass->painter;
  cairo_t *cr = pass->cr;
  const PvMetrics *metrics = &painter->metrics;
  const CaptureEvent *event = band->lane->event;
  const CaptureEventStats *scoped = pv_process_find_event (get_label_stats (pass->scene), band->owner, event);
  const PvRowPainter *row_painter = pv_row_painter_get (event);
  g_autofree char *name = prefix_with_owner (band, capture_text_make_printable (event->name));
  PvLaneLabel label = {};
  double name_y = get_label_y (pass, band) + 2 + metrics->line_height / 2.0;
  double metrics_y = name_y + (metrics->line_height + metrics->small_line_height) / 2.0;

  pv_color_set_source (cr, pv_event_get_color (event), 1);
  row_painter->paint_swatch (painter, cr, metrics->padding, ceil (name_y - SWATCH_SIZE / 2.0), SWATCH_SIZE);

  pv_color_set_source (cr, painter->theme->text, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_NORMAL, name, PANGO_ALIGN_LEFT, get_text_x (metrics), name_y,
                        get_text_width (metrics));

  pv_theme_set_foreground (cr, painter->theme, 0.75);
  row_painter->format_label (scoped != nullptr ? &scoped->figures : nullptr, &label);
  if (label.summary != nullptr)
    pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label.summary, PANGO_ALIGN_RIGHT, get_text_x (metrics),
                          metrics_y, get_text_width (metrics));
  g_free (label.summary);

  for (int i = 0; i < PV_N_LABEL_COLUMNS; i++)
    {
      if (label.columns[i] != nullptr)
        draw_column_text (painter, cr, i, metrics_y, label.columns[i]);
      g_free (label.columns[i]);
    }
}

static void
paint_band_label (PvBandPass *pass, const PvBand *band)
{
  /* The tint alone is barely visible in greyscale. */
  if (band == pass->scene->selected)
    {
      double top = MAX (band->y, pass->top);

      pv_color_set_source (pass->cr, pass->painter->theme->text, 1);
      pv_fill_rectangle (pass->cr, 0, top, SELECTION_BAR_WIDTH,
                         MIN (band->y + band->height - 1, pass->bottom) - top);
    }

  if (band->lane != nullptr)
    paint_event_label (pass, band);
  else if (pv_lane_is_states (band->id))
    paint_states_label (pass, band);
  else if (pv_lane_is_samples (band->id))
    paint_samples_label (pass, band);
  else if (band->thread != nullptr)
    paint_thread_label (pass, band);
  else
    paint_heading (pass, band);
}

static void
paint_divider (PvPainter *painter, cairo_t *cr, double height)
{
  pv_theme_set_foreground (cr, painter->theme, 0.15);
  pv_fill_rectangle (cr, painter->metrics.labels_width - 1, 0, 1, height);
}

void
pv_paint_labels (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, painter->metrics.labels_width, scene->height);

  pv_paint_bands (painter, cr, scene, painter->metrics.labels_width, paint_band_label);
  paint_divider (painter, cr, scene->height);
}

void
pv_paint_corner (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  const PvMetrics *metrics = &painter->metrics;
  const char *titles[PV_N_LABEL_COLUMNS] = { _ ("min"), _ ("avg"), _ ("max"), _ ("count") };
  PvTicks ticks = pv_ticks_choose (metrics, scene->range, scene->width);
  g_autofree char *base = pv_ticks_format_base (&ticks);
  double middle_y = metrics->ruler_height / 2.0;
  int base_end_x = metrics->padding + pv_painter_measure_text (painter, PV_FONT_SMALL, base);

  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, metrics->labels_width, metrics->ruler_height);
  pv_theme_set_foreground (cr, painter->theme, 0.15);
  pv_fill_rectangle (cr, 0, metrics->ruler_height - 1, metrics->labels_width, 1);
  paint_divider (painter, cr, metrics->ruler_height - 1);

  pv_color_set_source (cr, painter->theme->text, 1);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, base, PANGO_ALIGN_LEFT, metrics->padding, middle_y,
                        metrics->labels_width);

  /* The Threads view has no metric columns. */
  for (int i = 0; i < PV_N_LABEL_COLUMNS && !scene->layout->by_thread; i++)
    {
      int end_x = metrics->labels_width - metrics->padding -
                  (PV_N_LABEL_COLUMNS - 1 - i) * metrics->metric_column_width;
      bool is_sorted = (int) scene->layout->sort == PV_LANE_SORT_MIN + i;
      bool is_scoped = get_label_stats (scene) != scene->layout->stats;
      g_autofree char *title = g_strconcat (is_sorted ? "▾ " : "", titles[i], nullptr);
      int width = pv_painter_measure_text (painter, PV_FONT_SMALL, title);

      /* Days into a trace, the ruler's base is wide enough to overlap the first title. */
      if (end_x - width <= base_end_x + 4)
        continue;

      pv_color_set_source (cr, painter->theme->text, is_scoped || is_sorted ? 1 : 0.7);
      draw_column_text (painter, cr, i, middle_y, title);

      pv_color_set_source (cr, painter->theme->accent, 1);
      if (is_scoped)
        pv_fill_rectangle (cr, end_x - width, metrics->ruler_height - 4, width, 2);
    }
}

PvLaneSort
pv_corner_get_sort_at (const PvMetrics *metrics, double x)
{
  double column = PV_N_LABEL_COLUMNS -
                  (metrics->labels_width - metrics->padding / 2.0 - x) / metrics->metric_column_width;

  return column < 0 ? PV_LANE_SORT_FIRST : MIN (PV_LANE_SORT_MIN + (int) column, PV_LANE_SORT_COUNT);
}
