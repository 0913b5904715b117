#include "config.h"

#include "pv-paint-flows.h"

#include <math.h>

#define HEAD_LENGTH 9
#define HEAD_WIDTH 8
#define MIN_BEND 28
#define PATH_LINE_WIDTH 3

/* Endpoints are clamped to this distance outside the view, well within cairo's coordinate range. */
#define MAX_OVERSHOOT 4000

typedef struct
{
  double x;
  double y;
  double bar_height; /* of its row */
} Point;

/* Among @rows, prefers the one whose kind of lane matches the view. */
static bool
find_point (const PvScene *scene, const CaptureRow *rows, guint n_rows, int64_t time_ns, Point *point)
{
  int fixed_height = pv_lane_layout_get_fixed_height (scene->layout, scene->height);
  bool is_found = false;

  for (guint i = 0; i < n_rows; i++)
    {
      const PvBand *band = pv_lane_layout_find (scene->layout, rows[i].lane);

      if (band == nullptr || band->n_rows == 0 ||
          (is_found && pv_lane_is_thread (rows[i].lane) != scene->layout->by_thread))
        continue;

      guint row = MIN (rows[i].row, band->n_rows - 1);
      point->x = pv_range_time_to_fraction (scene->range, time_ns) * scene->width;
      point->y = pv_band_get_bar_y (band, row) + pv_band_get_bar_height (band, row) / 2.0 -
                 (band->y < fixed_height ? 0 : round (scene->scroll_y));
      point->x = CLAMP (point->x, -MAX_OVERSHOOT, scene->width + MAX_OVERSHOOT);
      point->y = CLAMP (point->y, -MAX_OVERSHOOT, scene->height + MAX_OVERSHOOT);
      point->bar_height = pv_band_get_bar_height (band, row);
      is_found = true;
    }

  return is_found;
}

static void
paint_arrow (cairo_t *cr, Point from, Point to, PvColor color, double line_width)
{
  double bend = MAX (fabs (to.x - from.x) / 2, MIN_BEND);
  double head_base_x = to.x - HEAD_LENGTH;

  pv_color_set_source (cr, color, 0.9);
  cairo_set_line_width (cr, line_width);
  cairo_move_to (cr, from.x, from.y);
  cairo_curve_to (cr, from.x + bend, from.y, head_base_x - bend, to.y, head_base_x, to.y);
  cairo_stroke (cr);

  cairo_arc (cr, from.x, from.y, 2, 0, 2 * G_PI);
  cairo_move_to (cr, to.x, to.y);
  cairo_line_to (cr, head_base_x, to.y - HEAD_WIDTH / 2.0);
  cairo_line_to (cr, head_base_x, to.y + HEAD_WIDTH / 2.0);
  cairo_close_path (cr);
  cairo_fill_preserve (cr);
  cairo_stroke (cr);
}

/* Adds a line along the bottom of the bars in @rows, where it covers no label. */
static void
add_underline (cairo_t *cr,
               const PvScene *scene,
               const PvPathMark *mark,
               const CaptureRow *rows,
               guint n_rows)
{
  Point from;
  Point to;

  if (!find_point (scene, rows, n_rows, mark->from_ns, &from) ||
      !find_point (scene, rows, n_rows, mark->to_ns, &to))
    return;

  cairo_move_to (cr, from.x, from.y + from.bar_height / 2);
  cairo_line_to (cr, MAX (to.x, from.x + 1), to.y + to.bar_height / 2);
}

static void
add_queueing_line (cairo_t *cr, const PvScene *scene, const PvPathMark *mark)
{
  Point from;
  Point to;

  if (!find_point (scene, mark->source_rows, mark->n_source_rows, mark->from_ns, &from) ||
      !find_point (scene, mark->rows, mark->n_rows, mark->to_ns, &to))
    return;

  cairo_move_to (cr, from.x, from.y + from.bar_height / 2);
  cairo_line_to (cr, to.x, to.y + to.bar_height / 2);
}

/* Strokes the current path over a halo. */
static void
stroke_critical_path (PvPainter *painter, cairo_t *cr, double line_width, bool is_dashed)
{
  pv_color_set_source (cr, painter->theme->background, 0.9);
  cairo_set_line_width (cr, line_width + 2);
  cairo_stroke_preserve (cr);

  pv_color_set_source (cr, painter->theme->text, 1);
  cairo_set_line_width (cr, line_width);
  cairo_set_dash (cr, (const double[]){ 5, 3 }, is_dashed ? 2 : 0, 0);
  cairo_stroke (cr);
  cairo_set_dash (cr, nullptr, 0, 0);
}

static void
paint_critical_path (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  const PvPathMark *marks = (const PvPathMark *) (void *) scene->path_marks->data;

  for (guint i = 0; i < scene->path_marks->len; i++)
    if (marks[i].is_queueing)
      add_queueing_line (cr, scene, &marks[i]);
  stroke_critical_path (painter, cr, PATH_LINE_WIDTH - 1, true);

  for (guint i = 0; i < scene->path_marks->len; i++)
    if (!marks[i].is_queueing)
      {
        add_underline (cr, scene, &marks[i], marks[i].rows, marks[i].n_rows);
        add_underline (cr, scene, &marks[i], marks[i].source_rows, marks[i].n_source_rows);
      }
  stroke_critical_path (painter, cr, PATH_LINE_WIDTH, false);
}

void
pv_paint_flows (PvPainter *painter, cairo_t *cr, const PvScene *scene)
{
  if (scene->path_marks != nullptr)
    paint_critical_path (painter, cr, scene);

  for (guint i = 0; scene->flow_ends != nullptr && i < scene->flow_ends->len; i++)
    {
      const PvFlowEnd *end = &g_array_index (scene->flow_ends, PvFlowEnd, i);
      bool is_out = end->direction == CAPTURE_FLOW_OUT;
      Point own_end;
      Point other_end;

      if (!find_point (scene, scene->span_rows, scene->n_span_rows, end->time_ns, &own_end) ||
          !find_point (scene, end->rows, end->n_rows, end->other_ns, &other_end))
        continue;

      /* The halo keeps the arrow visible on bars of any colour. */
      paint_arrow (cr, is_out ? own_end : other_end, is_out ? other_end : own_end, painter->theme->background,
                   3.5);
      paint_arrow (cr, is_out ? own_end : other_end, is_out ? other_end : own_end, painter->theme->text, 1.3);
    }
}
