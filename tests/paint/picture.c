#include "picture.h"

#include "trace/capture-info.h"

static void
update_layout (Picture *picture)
{
  PvSession *session = picture->session;

  g_clear_pointer (&picture->layout, pv_lane_layout_free);
  picture->layout = pv_lane_layout_new (pv_session_get_stats (session), pv_session_get_all_lanes (session),
                                        picture->lane_order, pv_session_get_scoped_stats (session),
                                        &picture->painter->metrics);
}

PvPainter *
picture_create_painter (void)
{
  PangoContext *context = pango_font_map_create_context (pango_cairo_font_map_get_default ());
  PvPainter *painter = pv_painter_new (context, pv_theme_get (false));

  g_object_unref (context);
  return painter;
}

static void
set_up (Picture *picture, gconstpointer write)
{
  picture->painter = picture_create_painter ();
  picture->session = sample_open_session (write);
  picture->lane_order = pv_session_get_lane_order (picture->session);
  picture->range = (PvRange){ 0, 0, 100 * MS };
  picture->scale = 1;

  g_signal_connect_swapped (picture->lane_order, "changed", G_CALLBACK (update_layout), picture);
  update_layout (picture);
}

static void
tear_down (Picture *picture, gconstpointer unused)
{
  g_clear_pointer (&picture->image, cairo_surface_destroy);
  pv_lane_layout_free (picture->layout);
  g_object_unref (picture->session);
  pv_painter_free (picture->painter);
}

void
picture_add_test (const char *path,
                  void (*write) (CaptureWriter *writer),
                  void (*test) (Picture *picture, gconstpointer unused))
{
  g_test_add (path, Picture, write, set_up, test, tear_down);
}

void
picture_paint_on (Picture *picture, cairo_surface_t *surface)
{
  PvScene scene = picture->scene;
  g_autoptr (GArray) losses =
      capture_trace_list_losses (pv_session_get_trace (picture->session), 0, CAPTURE_TIME_MAX);
  g_autoptr (GArray) rows =
      pv_lane_layout_list_rows (picture->layout, scene.scroll_y, scene.scroll_y + HEIGHT);
  g_autoptr (GArray) pinned = pv_lane_layout_list_rows (picture->layout, 0, picture->layout->pinned_height);
  g_autoptr (PvBars) bars = pv_lanes_query_bars (pv_session_get_all_lanes (picture->session),
                                                 g_array_append_vals (rows, pinned->data, pinned->len),
                                                 picture->range.from_ns, pv_range_get_to_ns (&picture->range),
                                                 WIDTH * picture->scale, CAPTURE_DETAIL_EXACT, nullptr);
  cairo_t *cr = cairo_create (surface);

  scene.layout = picture->layout;
  scene.range = &picture->range;
  scene.width = WIDTH;
  scene.height = HEIGHT;
  scene.scale = picture->scale;
  scene.bars = bars;
  scene.slow_spans = pv_bars_get_slow_spans (bars);
  scene.losses = losses;
  scene.search = picture->session;

  pv_paint_plot (picture->painter, cr, &scene);
  g_assert_cmpint (cairo_status (cr), ==, CAIRO_STATUS_SUCCESS);
  cairo_destroy (cr);
  cairo_surface_flush (surface);
}

void
picture_paint (Picture *picture)
{
  g_clear_pointer (&picture->image, cairo_surface_destroy);
  picture->image =
      cairo_image_surface_create (CAIRO_FORMAT_RGB24, WIDTH * picture->scale, HEIGHT * picture->scale);
  cairo_surface_set_device_scale (picture->image, picture->scale, picture->scale);
  picture_paint_on (picture, picture->image);
}

const PvBand *
picture_find_lane (Picture *picture, const char *name)
{
  return pv_lane_layout_find (picture->layout, sample_find_event (picture->layout->stats, name)->id);
}

PvColor
picture_get_event_color (Picture *picture, const char *name)
{
  return pv_event_get_color (sample_find_event (picture->layout->stats, name));
}

PvColor
picture_get_pixel (Picture *picture, int x, int y)
{
  const guint32 *pixels = (const guint32 *) cairo_image_surface_get_data (picture->image);

  g_assert_cmpint (y, >=, 0);
  g_assert_cmpint (y, <, HEIGHT);

  return pixels[y * picture->scale * WIDTH * picture->scale + x] & WHITE;
}

PvColor
picture_get_band_pixel (Picture *picture, const PvBand *band, int row, int x)
{
  return picture_get_pixel (picture, x, pv_band_get_bar_y (band, row) - (int) picture->scene.scroll_y);
}

PvColor
picture_get_lane_pixel (Picture *picture, const char *name, int row, int x)
{
  return picture_get_band_pixel (picture, picture_find_lane (picture, name), row, x);
}
