/* A test fixture that paints a session's plot into an image, for assertions on pixels. */
#pragma once

#include "paint/pv-paint-lanes.h"

#include "sample.h"

#define WIDTH 1000
#define HEIGHT 500
#define WHITE 0xffffff

typedef struct
{
  PvPainter *painter;
  PvSession *session;
  PvLaneOrder *lane_order; /* owned by the session */
  PvLaneLayout *layout;    /* rebuilt when lane_order changes */
  PvRange range;           /* the first 100 ms */
  int scale;
  PvScene scene; /* a test may set the scroll position and the selection */
  cairo_surface_t *image;
} Picture;

/* Returns a painter with the light theme and the default font. */
PvPainter *picture_create_painter (void);

void picture_add_test (const char *path,
                       void (*write) (CaptureWriter *writer),
                       void (*test) (Picture *picture, gconstpointer unused));

void picture_paint (Picture *picture);
void picture_paint_on (Picture *picture, cairo_surface_t *surface);

const PvBand *picture_find_lane (Picture *picture, const char *name);
PvColor picture_get_event_color (Picture *picture, const char *name);

PvColor picture_get_pixel (Picture *picture, int x, int y);

/* Returns the device pixel at @x on the top edge of a row, which no label covers. */
PvColor picture_get_band_pixel (Picture *picture, const PvBand *band, int row, int x);
PvColor picture_get_lane_pixel (Picture *picture, const char *name, int row, int x);

/* These assert that a pixel has the colour of the event @name. */
#define assert_band_shows_event(picture, band, row, x, name)                                                 \
  g_assert_cmphex (picture_get_band_pixel (picture, band, row, x), ==,                                       \
                   picture_get_event_color (picture, name))
#define assert_lane_shows_event(picture, name, row, x)                                                       \
  assert_band_shows_event (picture, picture_find_lane (picture, name), row, x, name)

static inline int
get_brightness (PvColor color)
{
  return (int) ((color >> 16) + ((color >> 8) & 0xff) + (color & 0xff));
}
