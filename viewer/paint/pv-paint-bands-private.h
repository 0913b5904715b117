/* The iteration over visible bands that the labels and the plot share. */
#pragma once

#include "pv-paint-lanes.h"
#include "pv-palette.h"

/* The state of one iteration. */
typedef struct
{
  PvPainter *painter;
  cairo_t *cr;
  const PvScene *scene;
  double width;

  double top; /* the visible extent, in layout coordinates */
  double bottom;
  PvPalette palette;
  PvPalette estimate_palette;
} PvBandPass;

/* For each visible band: paints its background, calls @paint in layout coordinates, and dims the band if it
 * does not match the search. */
void pv_paint_bands (PvPainter *painter,
                     cairo_t *cr,
                     const PvScene *scene,
                     double width,
                     void (*paint) (PvBandPass *pass, const PvBand *band));
