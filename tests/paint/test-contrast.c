/* Tests that no information depends on colour alone: they compare only the luminance of pixels, against the
 * contrast ratios of WCAG 2. */
#include "paint/pv-paint-chart.h"
#include "paint/pv-paint-diff.h"
#include "paint/pv-paint-spans.h"

#include "picture.h"

#define SHAPE_CONTRAST 3.0
#define TEXT_CONTRAST 4.5

/* At this scale the strokes of letters cover whole pixels. */
#define SCALE 4

typedef struct
{
  int x;
  int y;
  int width;
  int height;
} Box;

static double
get_luminance (PvColor color)
{
  static const double weights[] = { 0.0722, 0.7152, 0.2126 };
  double sum = 0;

  for (int i = 0; i < 3; i++)
    {
      double level = (color >> 8 * i & 0xff) / 255.0;

      sum += weights[i] * (level <= 0.04045 ? level / 12.92 : pow ((level + 0.055) / 1.055, 2.4));
    }

  return sum;
}

static double
get_contrast (double a, double b)
{
  return (fmax (a, b) + 0.05) / (fmin (a, b) + 0.05);
}

static double
read_luminance (cairo_surface_t *image, int x, int y)
{
  const guint32 *pixels = (const guint32 *) cairo_image_surface_get_data (image);

  return get_luminance (pixels[y * cairo_image_surface_get_width (image) + x]);
}

/* Returns the contrast ratio between the lightest and the darkest pixel in @box. */
static double
measure_contrast (cairo_surface_t *image, Box box)
{
  double scale;
  double min_luminance = 1;
  double max_luminance = 0;

  cairo_surface_flush (image);
  cairo_surface_get_device_scale (image, &scale, &scale);
  for (int y = box.y * (int) scale; y < (box.y + box.height) * scale; y++)
    for (int x = box.x * (int) scale; x < (box.x + box.width) * scale; x++)
      {
        min_luminance = fmin (min_luminance, read_luminance (image, x, y));
        max_luminance = fmax (max_luminance, read_luminance (image, x, y));
      }

  return get_contrast (min_luminance, max_luminance);
}

/* Counts the pixels whose contrast ratio between @a and @b is at least SHAPE_CONTRAST. */
static int
count_changes (cairo_surface_t *a, cairo_surface_t *b)
{
  int n_changes = 0;

  cairo_surface_flush (a);
  cairo_surface_flush (b);
  for (int y = 0; y < cairo_image_surface_get_height (a); y++)
    for (int x = 0; x < cairo_image_surface_get_width (a); x++)
      n_changes += get_contrast (read_luminance (a, x, y), read_luminance (b, x, y)) >= SHAPE_CONTRAST;

  return n_changes;
}

static cairo_t *
create_canvas (Picture *picture, int width, int height, int scale)
{
  cairo_surface_t *image = cairo_image_surface_create (CAIRO_FORMAT_RGB24, width * scale, height * scale);
  cairo_t *cr;

  cairo_surface_set_device_scale (image, scale, scale);
  cr = cairo_create (image);
  cairo_surface_destroy (image);
  pv_color_set_source (cr, picture->painter->theme->background, 1);
  cairo_paint (cr);

  return cr;
}

/* Takes ownership of @a and @b. */
static void
assert_differ (cairo_t *a, cairo_t *b, int min_pixels)
{
  g_assert_cmpint (count_changes (cairo_get_target (a), cairo_get_target (b)), >=, min_pixels);
  cairo_destroy (a);
  cairo_destroy (b);
}

static cairo_t *
paint_part (Picture *picture, void (*paint) (PvPainter *, cairo_t *, const PvScene *), int scale)
{
  cairo_t *cr = create_canvas (picture, WIDTH / 2, HEIGHT / 2, scale);
  PvScene scene = picture->scene;

  scene.layout = picture->layout;
  scene.range = &picture->range;
  scene.width = WIDTH / 2.0;
  scene.height = HEIGHT / 2.0;
  scene.scale = scale;
  paint (picture->painter, cr, &scene);

  return cr;
}

static void
test_selected_lane_and_scope_have_shapes (Picture *picture, gconstpointer unused)
{
  g_autoptr (CaptureStats) scoped = support_query_range (pv_session_get_trace (picture->session), 0, 50 * MS);

  for (int is_dark = 0; is_dark < 2; is_dark++)
    {
      cairo_t *labels;
      cairo_t *corner;

      picture->painter->theme = pv_theme_get (is_dark);
      picture->scene = (PvScene){ 0 };
      labels = paint_part (picture, pv_paint_labels, 1);
      corner = paint_part (picture, pv_paint_corner, 1);

      picture->scene.selected = picture_find_lane (picture, "parse");
      assert_differ (labels, paint_part (picture, pv_paint_labels, 1), 2 * picture->scene.selected->height);
      picture->scene.scoped = scoped;
      assert_differ (corner, paint_part (picture, pv_paint_corner, 1), 100);
    }
}

static void
test_late_frame_has_a_wedge (Picture *picture, gconstpointer unused)
{
  int y = pv_band_get_bar_y (picture_find_lane (picture, "tick"), 0);

  picture_paint (picture);
  g_assert_cmpfloat (measure_contrast (picture->image, (Box){ 350, y, 20, 6 }), >=, SHAPE_CONTRAST);
  g_assert_cmpfloat (measure_contrast (picture->image, (Box){ 150, y, 20, 6 }), <, 1.2);
}

static void
test_anomalies_have_patterns (Picture *picture, gconstpointer unused)
{
  int y = pv_band_get_bar_y (picture_find_lane (picture, "endless"), 0) + 2;

  picture_paint (picture);

  /* A loss is hatched. A plain tint would have a contrast ratio of 1. */
  g_assert_cmpfloat (measure_contrast (picture->image, (Box){ 520, HEIGHT - 30, 20, 20 }), >, 1.8);
  g_assert_cmpfloat (measure_contrast (picture->image, (Box){ 420, HEIGHT - 30, 20, 20 }), ==, 1);

  /* An unfinished span fades out. */
  g_assert_cmpfloat (read_luminance (picture->image, WIDTH - 4, y), >,
                     read_luminance (picture->image, WIDTH - 40, y) + 0.2);
}

static void
test_search_dims_by_lightness (Picture *picture, gconstpointer unused)
{
  Box frame = { 650, pv_band_get_bar_y (picture_find_lane (picture, "frame"), 0) - 2, 10, 4 };
  double contrast;

  picture_paint (picture);
  contrast = measure_contrast (picture->image, frame);

  pv_session_set_search (picture->session, "parse");
  picture_paint (picture);
  g_assert_cmpfloat (measure_contrast (picture->image, frame) - 1, <, (contrast - 1) / 3);
}

static cairo_t *
paint_histogram (Picture *picture, const CaptureSpan *selected)
{
  const CaptureEventStats *lane = picture_find_lane (picture, "frame")->lane;
  g_autoptr (GArray) bins = capture_event_stats_list_bins (lane, 36);
  cairo_t *cr = create_canvas (picture, 300, 100, 1);

  /* An event's colour may equal the colour of the selected bar. */
  pv_paint_chart (picture->painter, cr,
                  &(PvChart){ PV_CHART_HISTOGRAM, picture->painter->theme->alarm, bins, nullptr, selected, -1,
                              300, 100 });

  return cr;
}

static void
test_selected_bar_has_a_wedge (Picture *picture, gconstpointer unused)
{
  assert_differ (paint_histogram (picture, nullptr),
                 paint_histogram (picture, &(CaptureSpan){ .end_ns = 30 * MS }), 12);
}

static PvColor
get_given_color (const PvFrame *frame, gpointer color)
{
  return *(const PvColor *) color;
}

static PvFlameMark
get_given_mark (const PvFrame *frame, gpointer mark)
{
  return *(const PvFlameMark *) mark;
}

static cairo_t *
paint_flame (Picture *picture, const PvFlameStyle *style, int width, int scale)
{
  g_autoptr (CaptureTree) tree = capture_tree_new (picture->layout->stats, &(CaptureTreeShape){ 0 }, nullptr);
  g_autoptr (PvFlame) flame = pv_flame_new (tree, nullptr);
  const PvFrame *frame = pv_flame_find_at (flame, 2, 0);
  int height = pv_flame_get_row_height (picture->painter);
  cairo_t *cr = create_canvas (picture, width, height, scale);

  pv_paint_flame (picture->painter, cr,
                  &(PvFlameScene){ flame, style, frame->start_ns, frame->start_ns + frame->width_ns,
                                   2.0 * height, width, height });

  return cr;
}

static void
test_changes_have_triangles_at_any_width (Picture *picture, gconstpointer unused)
{
  static PvFlameMark marks[] = { { 0 }, { 1, true }, { -1, true }, { 1, false }, { -1, false } };

  for (int width = 6; width <= 150; width *= 5)
    for (guint i = 0; i < G_N_ELEMENTS (marks); i++)
      for (guint k = 0; k < i; k++)
        assert_differ (paint_flame (picture, &(PvFlameStyle){ .get_mark = get_given_mark, .data = &marks[i] },
                                    width, SCALE),
                       paint_flame (picture, &(PvFlameStyle){ .get_mark = get_given_mark, .data = &marks[k] },
                                    width, SCALE),
                       4 * SCALE * SCALE);
}

/* Takes ownership of @cr. */
static void
assert_legible (cairo_t *cr, Box box)
{
  g_assert_cmpfloat (measure_contrast (cairo_get_target (cr), box), >=, TEXT_CONTRAST);
  cairo_destroy (cr);
}

/* The name and the value after it differ in opacity, so only the value is measured. */
static void
assert_legible_on (Picture *picture, PvColor color)
{
  const CaptureEvent *event = sample_find_event (picture->layout->stats, "frame");
  int name_width = pv_painter_measure_text (picture->painter, PV_FONT_SMALL, "frame") + 8;
  PvRowBox box = { &picture->range, 0, 200, 20, SCALE };
  g_autoptr (GArray) bars = g_array_new (false, false, sizeof (CaptureBar));
  PvPalette palette = { picture->layout->stats, picture->painter->theme };
  cairo_t *cr = create_canvas (picture, 200, 20, SCALE);

  g_array_append_vals (bars, &(CaptureBar){ 0, 100 * MS, .n_spans = 1, .event = event->id }, 1);
  pv_paint_spans (picture->painter, cr, &box, bars, nullptr, &(PvSpanStyle){ color });
  assert_legible (cr, (Box){ 4, 3, 100, 14 });

  cr = create_canvas (picture, 200, 20, SCALE);
  ((PvPaletteEntry *) pv_palette_get (&palette, event->id))->color = color;
  pv_paint_spans (picture->painter, cr, &box, bars, nullptr, &(PvSpanStyle){ .palette = &palette });
  assert_legible (cr, (Box){ name_width, 3, 100, 14 });

  assert_legible (paint_flame (picture, &(PvFlameStyle){ get_given_color, .data = &color }, 200, SCALE),
                  (Box){ name_width, 3, 100, 14 });
}

static void
test_text_is_legible_on_every_bar (Picture *picture, gconstpointer unused)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (nullptr, nullptr);

  for (int i = 0; i < 1000; i++)
    {
      g_autofree char *name = g_strdup_printf ("%d", i);
      PvColor color = pv_event_get_color (&(CaptureEvent){ .group = "", .name = name });

      if (g_hash_table_add (seen, GUINT_TO_POINTER (color)))
        assert_legible_on (picture, color);
    }

  g_assert_cmpuint (g_hash_table_size (seen), ==, 24);
  assert_legible_on (picture, pv_theme_get (true)->neutral);
}

static void
test_range_length_is_legible (Picture *picture, gconstpointer unused)
{
  int middle_y = picture->painter->metrics.ruler_height / 2;

  picture->scene.selected_to_ns = 100 * MS;
  assert_legible (paint_part (picture, pv_paint_scene_ruler, SCALE),
                  (Box){ WIDTH / 4 - 12, middle_y - 5, 24, 10 });
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  picture_add_test ("/contrast/selected-lane-and-scope-have-shapes", sample_write_plain,
                    test_selected_lane_and_scope_have_shapes);
  picture_add_test ("/contrast/late-frame-has-a-wedge", sample_write_signals, test_late_frame_has_a_wedge);
  picture_add_test ("/contrast/anomalies-have-patterns", sample_write_anomalies,
                    test_anomalies_have_patterns);
  picture_add_test ("/contrast/search-dims-by-lightness", sample_write_plain, test_search_dims_by_lightness);
  picture_add_test ("/contrast/selected-bar-has-a-wedge", sample_write_plain, test_selected_bar_has_a_wedge);
  picture_add_test ("/contrast/changes-have-triangles-at-any-width", sample_write_plain,
                    test_changes_have_triangles_at_any_width);
  picture_add_test ("/contrast/text-is-legible-on-every-bar", sample_write_plain,
                    test_text_is_legible_on_every_bar);
  picture_add_test ("/contrast/range-length-is-legible", sample_write_plain, test_range_length_is_legible);

  return g_test_run ();
}
