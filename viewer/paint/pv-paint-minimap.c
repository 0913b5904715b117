#include "config.h"

#include "pv-paint-minimap.h"

#define MIN_FRAME_WIDTH 6
#define TOP_MARGIN 5

/* Fractions of the height. The lowest spike is clearly above the highest activity column. */
#define ACTIVITY_HEIGHT 0.4
#define MIN_SPIKE_HEIGHT 0.5

static double
time_to_x (const PvMinimapScene *scene, int64_t time_ns)
{
  return (double) time_ns / (double) MAX (scene->duration_ns, 1) * scene->width;
}

void
pv_minimap_scene_get_frame (const PvMinimapScene *scene, double *left, double *right)
{
  double from = time_to_x (scene, scene->visible->from_ns);
  double to = MIN (time_to_x (scene, pv_range_get_to_ns (scene->visible)), scene->width);
  double width = round (MAX (to - from, MIN_FRAME_WIDTH));

  *left = round (MAX (MIN ((from + to - width) / 2, scene->width - width), 0));
  *right = *left + width;
}

static void
paint_columns (PvPainter *painter, cairo_t *cr, const PvMinimapScene *scene)
{
  const PvOverviewColumn *columns = (const PvOverviewColumn *) scene->columns->data;
  double pitch = time_to_x (scene, scene->columns_ns) / scene->columns->len;
  double baseline_y = scene->height - 1;
  double available_height = baseline_y - TOP_MARGIN;

  pv_color_set_source (cr, painter->theme->activity, 1);
  for (guint i = 0; i < scene->columns->len; i++)
    {
      double height =
          ceil (columns[i].activity * (scene->is_cpu_use ? 1 : ACTIVITY_HEIGHT) * available_height);

      cairo_rectangle (cr, round (i * pitch), baseline_y - height,
                       round ((i + 1) * pitch) - round (i * pitch), height);
    }
  cairo_fill (cr);

  for (guint i = 0; i < scene->columns->len; i++)
    {
      double height =
          round ((MIN_SPIKE_HEIGHT + columns[i].spike * (1 - MIN_SPIKE_HEIGHT)) * available_height);
      double x = MIN (round (i * pitch), scene->width - PV_MINIMAP_COLUMN_WIDTH);
      bool is_hovered = scene->hovered == &columns[i].column;

      if (columns[i].spike == 0)
        continue;

      pv_color_set_source (cr, is_hovered ? painter->theme->text : painter->theme->alarm,
                           is_hovered ? 1 : MIN (0.3 + columns[i].spike, 1));
      pv_fill_rectangle (cr, x, baseline_y - height, PV_MINIMAP_COLUMN_WIDTH, height);
    }
}

void
pv_paint_minimap (PvPainter *painter, cairo_t *cr, const PvMinimapScene *scene)
{
  const PvTheme *theme = painter->theme;
  double left;
  double right;

  pv_color_set_source (cr, theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, scene->width, scene->height);
  pv_theme_set_foreground (cr, theme, 0.15);
  pv_fill_rectangle (cr, 0, scene->height - 1, scene->width, 1);

  if (scene->columns != nullptr && scene->columns->len > 0)
    paint_columns (painter, cr, scene);

  if (scene->selected_from_ns != scene->selected_to_ns)
    {
      left = floor (time_to_x (scene, scene->selected_from_ns));
      pv_color_set_source (cr, theme->accent, 1);
      pv_fill_rectangle (cr, left, scene->height - 4,
                         MAX (ceil (time_to_x (scene, scene->selected_to_ns)) - left, 2), 3);
    }

  /* A frame around the whole trace would only tint the minimap. */
  pv_minimap_scene_get_frame (scene, &left, &right);
  if (right - left >= scene->width)
    return;

  pv_add_rounded_rectangle (cr, left + 0.5, 1.5, right - left - 1, scene->height - 3, 3);
  pv_color_set_source (cr, theme->accent, 0.2);
  cairo_fill_preserve (cr);
  pv_color_set_source (cr, theme->accent, 1);
  cairo_set_line_width (cr, 1);
  cairo_stroke (cr);
}
