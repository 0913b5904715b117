#include "config.h"

#include "pv-paint-bands-private.h"

static void
fill_band (const PvBandPass *pass, const PvBand *band, PvColor color, double alpha)
{
  double top = MAX (band->y, pass->top);

  pv_color_set_source (pass->cr, color, alpha);
  pv_fill_rectangle (pass->cr, 0, top, pass->width, MIN (band->y + band->height, pass->bottom) - top);
}

/* Paints the view from @from_y to @to_y, with the layout scrolled by @scroll_y. */
static void
paint_part (PvBandPass *pass,
            double from_y,
            double to_y,
            double scroll_y,
            void (*paint) (PvBandPass *pass, const PvBand *band))
{
  const PvScene *scene = pass->scene;
  const PvLaneLayout *layout = scene->layout;
  const PvTheme *theme = pass->painter->theme;
  cairo_t *cr = pass->cr;

  pass->top = from_y + scroll_y;
  pass->bottom = to_y + scroll_y;

  cairo_save (cr);
  cairo_rectangle (cr, 0, from_y, pass->width, to_y - from_y);
  cairo_clip (cr);
  cairo_translate (cr, 0, -scroll_y);

  for (guint i = pv_lane_layout_search (layout, pass->top);
       i < layout->n_bands && layout->bands[i].y < pass->bottom; i++)
    {
      const PvBand *band = &layout->bands[i];
      int bottom_y = band->y + band->height;

      if (pv_band_is_heading (band))
        fill_band (pass, band, theme->band, 1);
      else if (band == scene->selected)
        fill_band (pass, band, theme->accent, band->thread != nullptr ? 0.08 : 0.17);

      paint (pass, band);

      if (band->lane != nullptr && !pv_session_matches_search (scene->search, band->lane->event))
        fill_band (pass, band, theme->background, PV_DIMMING);

      pv_color_set_source (cr, theme->text,
                           bottom_y == layout->pinned_height ? 0.45
                           : band->thread != nullptr         ? 0.13
                                                             : 0.07);
      if (bottom_y <= pass->bottom && !band->is_continued)
        pv_fill_rectangle (cr, 0, bottom_y - 1, pass->width, 1);
    }

  cairo_restore (cr);
}

void
pv_paint_bands (PvPainter *painter,
                cairo_t *cr,
                const PvScene *scene,
                double width,
                void (*paint) (PvBandPass *pass, const PvBand *band))
{
  PvBandPass pass = { painter,
                      cr,
                      scene,
                      width,
                      .palette = { scene->layout->stats, painter->theme, scene->search },
                      .estimate_palette = { scene->layout->stats, painter->theme, scene->search, true } };
  int fixed_height = pv_lane_layout_get_fixed_height (scene->layout, scene->height);

  if (fixed_height > 0)
    paint_part (&pass, 0, fixed_height, 0, paint);

  paint_part (&pass, fixed_height, scene->height, round (scene->scroll_y), paint);
}
