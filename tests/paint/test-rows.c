/* Tests the row painters, the ruler and event colours. */
#include "format/capture-event-class.h"
#include "paint/pv-paint-spans.h"
#include "paint/pv-row-painter-private.h"
#include "paint/pv-ruler.h"

#include "picture.h"

/* Returns the height, in percent of the row, of the highest non-white pixel in column @x of a lane or, if
 * @color is given, of the lowest pixel of that colour. Returns -1 if there is none. */
static int
measure_painted_height (Picture *picture, const char *name, int x, const PvColor *color)
{
  const PvBand *band = picture_find_lane (picture, name);
  const guint32 *pixels = (const guint32 *) cairo_image_surface_get_data (picture->image);
  int height = pv_band_get_bar_height (band, 0);
  int painted_height = -1;

  for (int y = 0; y < height; y++)
    {
      PvColor pixel = pixels[(pv_band_get_bar_y (band, 0) + y) * WIDTH + x] & WHITE;

      if (color != nullptr ? pixel == *color : pixel != WHITE && painted_height < 0)
        painted_height = 100 * (height - 1 - y) / (height - 1);
    }

  return painted_height;
}

static void
test_spans_are_drawn_at_their_times (Picture *picture, gconstpointer unused)
{
  picture_paint (picture);

  assert_lane_shows_event (picture, "frame", 0, 55);
  g_assert_cmphex (picture_get_lane_pixel (picture, "frame", 0, 155), ==, WHITE);
  assert_lane_shows_event (picture, "frame", 0, 690);
  g_assert_cmphex (picture_get_lane_pixel (picture, "frame", 0, 702), ==, WHITE);

  g_assert_cmpuint (picture_find_lane (picture, "request")->n_rows, ==, 2);
  assert_lane_shows_event (picture, "request", 0, 355);
  assert_lane_shows_event (picture, "request", 1, 355);
  g_assert_cmphex (picture_get_lane_pixel (picture, "request", 1, 255), ==, WHITE);
}

static void
write_dense (CaptureWriter *writer)
{
  /* 10 ms at 90% coverage, 10 ms at 1%, and one isolated span of 1 ns. */
  for (int64_t at_ns = 0; at_ns < 20 * MS; at_ns += 1000)
    sample_add_zone (writer, 0, "dense", at_ns + (at_ns < 10 * MS ? 0 : 5 * MS),
                     at_ns + (at_ns < 10 * MS ? 900 : 5 * MS + 10));

  sample_add_zone (writer, 0, "dense", 55 * MS + 560000, 55 * MS + 560001);
  capture_writer_finish (writer, 100 * MS, nullptr);
}

static void
test_strips_show_density (Picture *picture, gconstpointer unused)
{
  picture->scale = 2;
  picture_paint (picture);

  g_assert_cmpint (get_brightness (picture_get_lane_pixel (picture, "dense", 0, 111)), <,
                   get_brightness (picture_get_lane_pixel (picture, "dense", 0, 411)));
  g_assert_cmphex (picture_get_lane_pixel (picture, "dense", 0, 411), !=, WHITE);
  g_assert_cmphex (picture_get_lane_pixel (picture, "dense", 0, 251), ==, WHITE);

  g_assert_cmphex (picture_get_lane_pixel (picture, "dense", 0, 1110), ==, WHITE);
  g_assert_cmphex (picture_get_lane_pixel (picture, "dense", 0, 1111), !=, WHITE);
  g_assert_cmphex (picture_get_lane_pixel (picture, "dense", 0, 1112), ==, WHITE);
}

static void
write_ten_days (CaptureWriter *writer)
{
  capture_writer_begin_zone (writer, 0, sample_add_site (writer, "always"), 0);
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 7, TEN_DAYS_NS + 8);
  capture_writer_end_zone (writer, 0, sample_add_site (writer, "always"), TEN_DAYS_NS + 100);
  capture_writer_finish (writer, TEN_DAYS_NS + 100, nullptr);
}

static void
test_is_precise_after_ten_days (Picture *picture, gconstpointer unused)
{
  picture->range = (PvRange){ TEN_DAYS_NS, 0.5, 20 };
  picture_paint (picture);

  g_assert_cmphex (picture_get_lane_pixel (picture, "late", 0, 322), ==, WHITE);
  assert_lane_shows_event (picture, "late", 0, 329);
  assert_lane_shows_event (picture, "late", 0, 370);
  g_assert_cmphex (picture_get_lane_pixel (picture, "late", 0, 377), ==, WHITE);
  assert_lane_shows_event (picture, "always", 0, 0);
  assert_lane_shows_event (picture, "always", 0, WIDTH - 1);
}

static void
test_anomalies_are_marked (Picture *picture, gconstpointer unused)
{
  picture_paint (picture);

  g_assert_cmphex (picture_get_lane_pixel (picture, "inner", 0, 297), ==, picture->painter->theme->alarm);
  assert_lane_shows_event (picture, "outer", 0, 294);

  assert_lane_shows_event (picture, "endless", 0, 855);
  g_assert_cmpint (get_brightness (picture_get_lane_pixel (picture, "endless", 0, 994)), >,
                   get_brightness (picture_get_event_color (picture, "endless")));

  g_assert_cmphex (picture_get_lane_pixel (picture, "outer", 0, 555), !=, WHITE);
  g_assert_cmphex (picture_get_lane_pixel (picture, "outer", 0, 655), ==, WHITE);
}

static void
test_counter_steps_and_spikes (Picture *picture, gconstpointer unused)
{
  PvColor line = picture_get_event_color (picture, "depth");

  picture_paint (picture);

  g_assert_cmpfloat_with_epsilon (measure_painted_height (picture, "depth", 155, nullptr), 100.0 * 2 / 14, 4);
  g_assert_cmpfloat_with_epsilon (measure_painted_height (picture, "depth", 554, nullptr), 100.0 * 8 / 14, 4);
  g_assert_cmpint (measure_painted_height (picture, "depth", 555, nullptr), ==, 100);
  g_assert_cmpfloat_with_epsilon (measure_painted_height (picture, "depth", 754, &line), 100.0 * 8 / 14, 4);
  g_assert_cmpint (measure_painted_height (picture, "depth", 755, &line), ==, 0);
  g_assert_cmpfloat_with_epsilon (measure_painted_height (picture, "depth", 955, nullptr), 100.0 * 3 / 14, 4);
}

static void
test_late_frame_has_a_wedge (Picture *picture, gconstpointer unused)
{
  picture_paint (picture);

  g_assert_cmpint (measure_painted_height (picture, "tick", 360, nullptr), ==, 100);
  g_assert_cmpint (measure_painted_height (picture, "tick", 60, &picture->painter->theme->neutral), >=, 0);
  g_assert_cmpint (measure_painted_height (picture, "tick", 455, &picture->painter->theme->neutral), ==, -1);

  /* There is a grid line every 100 pixels. */
  for (int x = 0; x < WIDTH; x++)
    if (x % 100 != 0 && ABS (x - 360) > 6)
      g_assert_cmpint (measure_painted_height (picture, "tick", x, nullptr), <, 100);
}

static void
test_marks_and_lines_are_ticks (Picture *picture, gconstpointer unused)
{
  picture_paint (picture);

  g_assert_cmpint (measure_painted_height (picture, "flush", 255, nullptr), >, 50);
  g_assert_cmpint (measure_painted_height (picture, "flush", 655, nullptr), >, 50);
  g_assert_cmpint (measure_painted_height (picture, "flush", 455, nullptr), ==, -1);
  g_assert_cmpint (measure_painted_height (picture, "notes", 455, nullptr), >, 50);
  g_assert_cmpint (measure_painted_height (picture, "notes", 255, nullptr), ==, -1);
}

/* 400 samples and frames per pixel, with one outlier of each at 55.55 ms. */
static void
write_dense_signals (CaptureWriter *writer)
{
  guint level = sample_add_site_of_kind (writer, CAPTURE_EVENT_COUNTER, "level");
  guint tick = sample_add_site_of_kind (writer, CAPTURE_EVENT_FRAME, "tick");

  for (int64_t at_ns = 0; at_ns < 100 * MS; at_ns += 250)
    {
      capture_writer_add_counter (writer, 0, level, at_ns,
                                  at_ns == 55550000 ? 100 : (double) (at_ns / 250 % 10));
      if (at_ns != 55550000)
        capture_writer_add_frame (writer, 0, tick, at_ns, 0);
    }

  capture_writer_finish (writer, 100 * MS, nullptr);
}

static void
test_outlier_is_visible_in_a_dense_row (Picture *picture, gconstpointer unused)
{
  guint n_wedge_columns = 0;

  picture_paint (picture);

  g_assert_cmpint (measure_painted_height (picture, "level", 555, nullptr), ==, 100);
  for (int x = 0; x < WIDTH; x++)
    {
      if (ABS (x - 555) <= 6)
        n_wedge_columns += measure_painted_height (picture, "tick", x, nullptr) == 100;
      else if (x % 100 != 0)
        g_assert_cmpint (MAX (measure_painted_height (picture, "level", x, nullptr),
                              measure_painted_height (picture, "tick", x, nullptr)),
                         <, 100);
    }

  g_assert_cmpuint (n_wedge_columns, >=, 8);
}

static void
test_pause_is_hollow (Picture *picture, gconstpointer unused)
{
  const PvBand *band = picture_find_lane (picture, "watch");
  const guint32 *line;

  picture_paint (picture);
  line = (const guint32 *) cairo_image_surface_get_data (picture->image);
  line += (ptrdiff_t) (pv_band_get_bar_y (band, 0) + 2) * WIDTH;

  g_assert_cmphex (line[298] & WHITE, ==, picture_get_event_color (picture, "watch"));
  g_assert_cmphex (line[302] & WHITE, ==, WHITE);
  g_assert_cmphex (line[598] & WHITE, ==, WHITE);
  g_assert_cmphex (line[602] & WHITE, ==, picture_get_event_color (picture, "watch"));
  assert_lane_shows_event (picture, "watch", 0, 455);

  /* The painter's layout cache contains every text that was drawn. */
  g_assert_true (g_hash_table_contains (picture->painter->layouts[PV_FONT_SMALL], "45.0 ms"));
  g_assert_false (g_hash_table_contains (picture->painter->layouts[PV_FONT_SMALL], "75.0 ms"));
}

static void
test_groups_collapse (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvLaneOrder) lane_order = pv_lane_order_new ();
  g_autoptr (PvLaneLayout) layout = nullptr;
  g_autoptr (GArray) rows = nullptr;

  pv_lane_order_set_folded (lane_order, "app", 0, true);
  layout = pv_lane_layout_new (picture->layout->stats, pv_session_get_all_lanes (picture->session),
                               lane_order, nullptr, &picture->painter->metrics);
  rows = pv_lane_layout_list_rows (layout, 0, HEIGHT);

  g_assert_cmpuint (picture->layout->n_bands, ==, 8);
  g_assert_cmpuint (layout->n_bands, ==, 3);
  g_assert_cmpuint (layout->bands[0].n_hidden, ==, 5);
  g_assert_cmpuint (rows->len, ==, 2);
  g_assert_cmpuint (pv_lane_layout_search (layout, layout->bands[2].y), ==, 2);
}

static void
test_ruler_fits_its_units (void)
{
  static const PvMetrics metrics = { .metric_column_width = 60 };
  static const struct
  {
    PvRange range;
    const char *base;
    const char *second_label;
  } cases[] = {
    { { 0, 0, 100 * MS }, "", "10 ms" },
    { { 31200 * MS, 0, 200 * MS }, "31 s +", "220 ms" },
    { { 31200 * MS, 0, 2000 * MS }, "", "31.4 s" },
    { { 31272 * MS + 400000, 0, 50000 }, "31.272 s +", "405 µs" },
    { { 0, 0, 600000 * MS }, "", "1:00" },
    { { 0, 0, TEN_DAYS_NS }, "", "20:00:00" },
    { { TEN_DAYS_NS + 1004, 0, 20 }, "240:00:00.000001 +", "6 ns" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      PvTicks ticks = pv_ticks_choose (&metrics, &cases[i].range, WIDTH);
      g_autofree char *base = pv_ticks_format_base (&ticks);
      g_autofree char *label = pv_ticks_format (&ticks, ticks.first_ns + ticks.step_ns);

      g_assert_cmpstr (base, ==, cases[i].base);
      g_assert_cmpstr (label, ==, cases[i].second_label);
    }
}

static void
test_color_follows_the_name_alone (void)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (nullptr, nullptr);

  for (guint i = 0; i < 200; i++)
    {
      g_autofree char *name = g_strdup_printf ("event %u", i);
      PvColor color = pv_event_get_color (&(CaptureEvent){ i, CAPTURE_EVENT_ZONE, "app", name });

      g_assert_cmphex (color, ==,
                       pv_event_get_color (&(CaptureEvent){ 999, CAPTURE_EVENT_FREE, "app", name }));
      g_hash_table_add (seen, GUINT_TO_POINTER (color));
    }

  g_assert_cmpuint (g_hash_table_size (seen), >=, 20);
}

/* This occurs in a row that many open spans share. */
static void
test_overlapping_bars_cover_what_they_reach (void)
{
  g_autoptr (PvPainter) painter = picture_create_painter ();
  g_autoptr (GArray) bars = g_array_new (false, false, sizeof (CaptureBar));
  cairo_surface_t *image = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, 1000, 4);
  cairo_t *cr = cairo_create (image);

  for (int64_t start_ns = 100; start_ns <= 500; start_ns += 2)
    g_array_append_vals (bars, &(CaptureBar){ start_ns, start_ns + 300, 300, 300, 1 }, 1);

  pv_paint_spans (painter, cr, &(PvRowBox){ &(PvRange){ 0, 0, 1000 }, 0, 1000, 4, 1 }, bars, nullptr,
                  &(PvSpanStyle){ 0x3584e4 });
  cairo_surface_flush (image);
  for (int x = 0; x < 1000; x++)
    g_assert_cmpint (((guint32 *) (void *) cairo_image_surface_get_data (image))[1000 + x] != 0, ==,
                     x >= 100 && x < 800);

  cairo_destroy (cr);
  cairo_surface_destroy (image);
}

static void
test_every_event_kind_has_a_row_painter (void)
{
  static const PvMetrics metrics = { .lane_height = 40, .bar_height = 20, .row_height = 14 };

  /* The last two kinds are unknown, as in a file from a later release. */
  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS + 2; kind++)
    {
      const PvRowPainter *row_painter = pv_row_painter_get (&(CaptureEvent){ .kind = kind });

      g_assert_nonnull (row_painter->get_row_height);
      g_assert_nonnull (row_painter->paint_row);
      g_assert_nonnull (row_painter->paint_swatch);
      g_assert_nonnull (row_painter->format_label);
      g_assert_cmpint (row_painter->get_row_height (&metrics, 1), >, PV_ROW_GAP);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  picture_add_test ("/paint/spans-are-drawn-at-their-times", sample_write_plain,
                    test_spans_are_drawn_at_their_times);
  picture_add_test ("/paint/strips-show-density", write_dense, test_strips_show_density);
  picture_add_test ("/paint/is-precise-after-ten-days", write_ten_days, test_is_precise_after_ten_days);
  picture_add_test ("/paint/anomalies-are-marked", sample_write_anomalies, test_anomalies_are_marked);
  picture_add_test ("/paint/counter-steps-and-spikes", sample_write_signals, test_counter_steps_and_spikes);
  picture_add_test ("/paint/late-frame-has-a-wedge", sample_write_signals, test_late_frame_has_a_wedge);
  picture_add_test ("/paint/marks-and-lines-are-ticks", sample_write_signals, test_marks_and_lines_are_ticks);
  picture_add_test ("/paint/outlier-is-visible-in-a-dense-row", write_dense_signals,
                    test_outlier_is_visible_in_a_dense_row);
  picture_add_test ("/paint/pause-is-hollow", sample_write_work, test_pause_is_hollow);
  picture_add_test ("/paint/groups-collapse", sample_write_plain, test_groups_collapse);
  g_test_add_func ("/paint/ruler-fits-its-units", test_ruler_fits_its_units);
  g_test_add_func ("/paint/color-follows-the-name-alone", test_color_follows_the_name_alone);
  g_test_add_func ("/paint/overlapping-bars-cover-what-they-reach",
                   test_overlapping_bars_cover_what_they_reach);

  g_test_add_func ("/paint/every-event-kind-has-a-row-painter", test_every_event_kind_has_a_row_painter);

  return g_test_run ();
}
