/* Tests the Events and Threads views: lane order, pixels and picking. */
#include <cairo-svg.h>

#include "paint/pv-paint-minimap.h"
#include "session/core/pv-describe.h"
#include "session/timeline/pv-bar-cache.h"
#include "session/timeline/pv-row-locator.h"

#include "picture.h"

#define MAIN (PV_THREAD_LANE | 0)
#define WORKER (PV_THREAD_LANE | 1)

static void
show_view (Picture *picture, const char *view)
{
  g_object_set (picture->lane_order, "view", view, nullptr);
}

static guint
get_event_id (Picture *picture, const char *name)
{
  return sample_find_event (picture->layout->stats, name)->id;
}

/* Compares the first @n_bands with @expected, in which headings are in brackets. */
static void
assert_bands (Picture *picture, guint n_bands, const char *expected)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < MIN (n_bands, picture->layout->n_bands); i++)
    {
      const PvBand *band = &picture->layout->bands[i];

      if (pv_band_is_heading (band))
        g_string_append_printf (text, "[%s] ", band->process != nullptr ? band->process->name : band->group);
      else
        g_string_append_printf (text, "%s, ",
                                band->lane != nullptr ? band->lane->event->name : band->thread->name);
    }

  g_assert_cmpstr (g_strchomp (text->str), ==, expected);
}

/* @picker owns the result. */
static const PvPick *
pick_at (Picture *picture, PvPicker *picker, CaptureRow row, int x)
{
  pv_picker_clear (picker);
  pv_picker_request (picker, row, &picture->range, (x + 0.5) / WIDTH, WIDTH);
  WAIT_UNTIL (pv_picker_get_pick (picker) != nullptr);

  return pv_picker_get_pick (picker);
}

static void
test_threads_are_flame_charts (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvPicker) picker = pv_picker_new (picture->session);
  g_autofree char *span_title = nullptr;
  g_autofree char *gap_title = nullptr;
  g_autofree char *gap_details = nullptr;
  const PvBand *main_band;
  const PvBand *worker;

  show_view (picture, "threads");
  picture_paint (picture);
  main_band = pv_lane_layout_find (picture->layout, MAIN);
  worker = pv_lane_layout_find (picture->layout, WORKER);

  assert_bands (picture, G_MAXUINT, "main, <b>worker</b>, [] request,");
  g_assert_cmpuint (main_band->n_rows, ==, 2);
  assert_band_shows_event (picture, main_band, 0, 255, "frame");
  assert_band_shows_event (picture, main_band, 0, 800, "blink");
  assert_band_shows_event (picture, main_band, 1, 225, "parse");
  g_assert_cmphex (picture_get_band_pixel (picture, main_band, 1, 255), ==, WHITE);
  assert_band_shows_event (picture, worker, 0, 255, "compress");
  assert_band_shows_event (picture, worker, 0, 504, "<i>a&b</i>");
  assert_lane_shows_event (picture, "request", 1, 555);
  g_assert_true (g_hash_table_contains (picture->painter->layouts[PV_FONT_SMALL], "compress"));

  span_title = pv_pick_describe_title (pick_at (picture, picker, (CaptureRow){ MAIN, 1 }, 225));
  gap_title = pv_pick_describe_title (pick_at (picture, picker, (CaptureRow){ MAIN, 0 }, 155));
  gap_details = pv_pick_describe_details (pv_picker_get_pick (picker), picture->layout->stats);
  g_assert_cmpstr (span_title, ==, "parse   3.00 ms");
  g_assert_cmpstr (gap_title, ==, "Idle for 10.0 ms");
  g_assert_cmpstr (gap_details, ==, "main · from 0.010 s to 0.020 s");

  pv_lane_order_set_state (picture->lane_order, MAIN, PV_LANE_COLLAPSED, true);
  g_assert_cmpuint (pv_lane_layout_find (picture->layout, MAIN)->n_rows, ==, 1);
  pv_lane_order_collapse_all (picture->lane_order, false);
  g_assert_cmpuint (pv_lane_layout_find (picture->layout, MAIN)->n_rows, ==, 2);
}

static void
test_thousand_threads_go_by_process (Picture *picture, gconstpointer unused)
{
  show_view (picture, "threads");
  assert_bands (picture, 3, "[sample] worker 0, worker 2,");
  g_assert_cmpuint (picture->layout->n_bands, ==, 1002);

  pv_lane_order_set_folded (picture->lane_order, nullptr, 0, true);
  g_object_set (picture->lane_order, "sort", "name", nullptr);
  assert_bands (picture, 8, "[sample] [other] worker 1, worker 3, worker 5, worker 7, worker 9, worker 11,");
  g_assert_cmpuint (picture->layout->bands[0].n_hidden, ==, 500);

  g_object_set (picture->lane_order, "filter", "WORKER 99", nullptr);
  assert_bands (picture, 4, "[sample] [other] worker 99, worker 991,");
  g_assert_cmpuint (picture->layout->n_filtered, ==, 989);
}

static void
test_deepest_level_is_drawn_and_found (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvPicker) picker = pv_picker_new (picture->session);
  g_autoptr (GArray) rows = nullptr;
  const PvBand *band;
  guint row;

  show_view (picture, "threads");
  band = &picture->layout->bands[0];
  picture->scene.scroll_y = picture->layout->height - HEIGHT;
  picture_paint (picture);
  rows = pv_lane_layout_list_rows (picture->layout, picture->scene.scroll_y, picture->layout->height);

  g_assert_cmpuint (band->n_rows, ==, 10000);
  g_assert_cmpuint (rows->len, <=, HEIGHT / band->row_height + 2);
  assert_band_shows_event (picture, band, 9999, 155, "core");
  assert_band_shows_event (picture, band, 9998, 155, "even");
  assert_band_shows_event (picture, band, 9997, 155, "odd");
  g_assert_cmphex (picture_get_band_pixel (picture, band, 9999, 95), ==, WHITE);

  g_assert_cmpint (pick_at (picture, picker, (CaptureRow){ MAIN, 7001 }, 155)->span->start_ns, ==, 7001000);
  g_assert_true (pv_lanes_locate (pv_session_get_all_lanes (picture->session), MAIN,
                                  pv_picker_get_pick (picker)->span, &row, nullptr));
  g_assert_cmpuint (row, ==, 7001);
}

static void
test_lanes_sort (Picture *picture, gconstpointer unused)
{
  static const char *const cases[][2] = {
    { "name", "[app] <i>a&b</i>, blink, compress, frame, parse, [net] request," },
    { "time", "request, frame, compress, parse, <i>a&b</i>, blink," },
    { "min", "compress, request, frame, parse, <i>a&b</i>, blink," },
    { "count", "frame, parse, request, compress, <i>a&b</i>, blink," },
    { "first", "[app] frame, parse, compress, <i>a&b</i>, blink, [net] request," },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_object_set (picture->lane_order, "sort", cases[i][0], nullptr);
      assert_bands (picture, G_MAXUINT, cases[i][1]);
    }

  pv_selection_set_range (pv_session_get_selection (picture->session), 45 * MS, 55 * MS);
  WAIT_UNTIL (pv_session_get_scoped_stats (picture->session)->to_ns == 55 * MS);
  g_object_set (picture->lane_order, "sort", "max", nullptr);
  assert_bands (picture, 1, "<i>a&b</i>,");

  /* The order by name is cached, here for only a subset of the lanes. */
  g_object_set (picture->lane_order, "sort", "name", "filter", "r", nullptr);
  assert_bands (picture, G_MAXUINT, "[app] compress, frame, parse, [net] request,");
  g_object_set (picture->lane_order, "filter", "", nullptr);
  assert_bands (picture, G_MAXUINT, cases[0][1]);
}

static void
test_lanes_pin_hide_and_filter (Picture *picture, gconstpointer unused)
{
  PvLaneOrder *lane_order = picture->lane_order;
  int pinned_y;

  pv_lane_order_set_state (lane_order, get_event_id (picture, "compress"), PV_LANE_PINNED, true);
  pv_lane_order_set_state (lane_order, get_event_id (picture, "parse"), PV_LANE_HIDDEN, true);
  assert_bands (picture, G_MAXUINT, "compress, [app] frame, <i>a&b</i>, blink, [net] request,");

  picture->scene.scroll_y = 70;
  picture_paint (picture);
  pinned_y = pv_band_get_bar_y (picture_find_lane (picture, "compress"), 0);
  g_assert_cmphex (picture_get_pixel (picture, 255, pinned_y), ==,
                   picture_get_event_color (picture, "compress"));
  assert_lane_shows_event (picture, "request", 0, 255);

  g_object_set (lane_order, "filter", "Net", nullptr);
  assert_bands (picture, G_MAXUINT, "compress, [net] request,");

  g_object_set (lane_order, "filter", "", nullptr);
  pv_lane_order_set_state (lane_order, get_event_id (picture, "compress"), PV_LANE_HIDDEN, true);
  assert_bands (picture, G_MAXUINT, "[app] frame, <i>a&b</i>, blink, [net] request,");

  pv_lane_order_show_hidden (lane_order);
  assert_bands (picture, G_MAXUINT, "[app] frame, parse, compress, <i>a&b</i>, blink, [net] request,");
}

static void
write_many_events (CaptureWriter *writer)
{
  for (int64_t i = 0; i < 100000; i++)
    {
      g_autofree char *name = g_strdup_printf ("event %d", (int) (99999 - i));

      sample_add_zone (writer, 0, name, i * 1000, i * 1000 + 900);
    }

  capture_writer_finish (writer, 100 * MS, nullptr);
}

static void
test_last_of_many_lanes_is_drawn (Picture *picture, gconstpointer unused)
{
  g_object_set (picture->lane_order, "sort", "name", nullptr);
  picture->scene.scroll_y = picture->layout->height - HEIGHT;
  picture_paint (picture);

  assert_bands (picture, 4, "[app] event 0, event 1, event 2,");
  assert_lane_shows_event (picture, "event 99999", 0, 0);
  g_assert_cmphex (picture_get_lane_pixel (picture, "event 99999", 0, 1), ==, WHITE);
}

/* Returns the band that shows the main thread's spans of @name in the current view. */
static const PvBand *
find_band (Picture *picture, const char *name)
{
  return pv_lane_layout_find (picture->layout,
                              picture->layout->by_thread ? MAIN : get_event_id (picture, name));
}

static const char *const views[] = { "events", "threads" };

static void
test_loss_is_hatched (Picture *picture, gconstpointer unused)
{
  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      int y;
      guint n_stripes = 0;

      show_view (picture, views[i]);
      picture_paint (picture);
      y = pv_band_get_bar_y (find_band (picture, "outer"), 0) + 2;

      /* A stripe is red, and continues one pixel to the left on the next line. */
      for (int x = 450; x < 650; x++)
        {
          PvColor pixel = picture_get_pixel (picture, x, y);

          if ((pixel >> 16) - (pixel & 0xff) < 50)
            continue;

          g_assert_true (x >= 500 && x < 600);
          if (x > 501)
            g_assert_cmphex (picture_get_pixel (picture, x - 1, y + 1), ==, pixel);
          n_stripes++;
        }

      g_assert_cmpuint (n_stripes, >=, 14);
      g_assert_cmpuint (n_stripes, <=, 15);
    }
}

static void
write_late_nanoseconds (CaptureWriter *writer)
{
  sample_add_zone (writer, 0, "early", 0, 1);
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 7, TEN_DAYS_NS + 8);
  sample_add_zone (writer, 0, "late", TEN_DAYS_NS + 9, TEN_DAYS_NS + 10);
  capture_writer_finish (writer, TEN_DAYS_NS + 100, nullptr);
}

static void
test_nanoseconds_are_drawn_and_hit (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvPicker) picker = pv_picker_new (picture->session);

  /* A nanosecond is 50 pixels, so the spans take 325 to 375 and 425 to 475. */
  static const int cases[][2] = { { 320, 0 }, { 329, 7 }, { 370, 7 }, { 380, 0 },
                                  { 420, 0 }, { 429, 9 }, { 480, 0 } };

  picture->range = (PvRange){ TEN_DAYS_NS, 0.5, 20 };

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      show_view (picture, views[i]);
      picture_paint (picture);

      for (guint j = 0; j < G_N_ELEMENTS (cases); j++)
        {
          const PvBand *band = find_band (picture, "late");
          const CaptureSpan *span = pick_at (picture, picker, (CaptureRow){ band->id }, cases[j][0])->span;

          g_assert_cmphex (picture_get_band_pixel (picture, band, 0, cases[j][0]), ==,
                           cases[j][1] != 0 ? picture_get_event_color (picture, "late") : WHITE);
          g_assert_cmpint (span != nullptr ? span->start_ns - TEN_DAYS_NS : 0, ==, cases[j][1]);
        }
    }
}

static void
write_millions (CaptureWriter *writer)
{
  sample_write_spiky (writer, 2500000);
}

static void
assert_one_spike_in_minimap (Picture *picture, PvOverview *overview)
{
  PvMinimapScene scene = { WIDTH, 40, 1000 * MS, .visible = &picture->range };
  cairo_t *cr = cairo_create (picture->image);

  WAIT_UNTIL ((scene.columns = pv_overview_get_columns (overview, &scene.columns_ns)) != nullptr);
  pv_paint_minimap (picture->painter, cr, &scene);
  cairo_destroy (cr);

  for (int x = 0; x < WIDTH; x++)
    {
      g_assert_cmphex (picture_get_pixel (picture, x, 10), ==,
                       x / 2 == 307 ? picture->painter->theme->alarm : WHITE);
      g_assert_cmphex (picture_get_pixel (picture, x, 36), !=, WHITE);
    }
}

static void
test_one_slow_span_stands_out (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvPicker) picker = pv_picker_new (picture->session);
  g_autoptr (PvOverview) overview = pv_overview_new (picture->session);
  PvSelection *selection = pv_session_get_selection (picture->session);

  picture->range.span_ns = 1000 * MS;

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      const PvBand *band;
      guint n_marked = 0;

      show_view (picture, views[i]);
      picture_paint (picture);
      band = find_band (picture, "step");

      for (int x = 0; x < WIDTH; x++)
        if (picture_get_pixel (picture, x, pv_band_get_bar_y (band, 0) + 8) == picture->painter->theme->alarm)
          {
            g_assert_cmpint (ABS (x - 615), <=, 1);
            n_marked++;
          }

      g_assert_cmpuint (n_marked, ==, 2);
      for (int x = 613; x <= 617; x++)
        g_assert_cmpint (pick_at (picture, picker, (CaptureRow){ band->id }, x)->span->start_ns, ==,
                         SAMPLE_SLOW_NS);
      g_assert_cmpint (pick_at (picture, picker, (CaptureRow){ band->id }, 630)->span->start_ns / MS, ==,
                       630);
    }

  /* At 10 pixels the span still has no label, and has the same colour as its neighbours. */
  picture->range = (PvRange){ SAMPLE_SLOW_NS - 10 * MS, 0, 20 * MS };
  picture_paint (picture);
  g_assert_cmphex (picture_get_pixel (picture, 505, pv_band_get_bar_y (find_band (picture, "step"), 0) + 8),
                   ==, picture->painter->theme->alarm);
  picture->range = (PvRange){ 0, 0, 1000 * MS };

  pv_overview_set_n_columns (overview, WIDTH / PV_MINIMAP_COLUMN_WIDTH);
  assert_one_spike_in_minimap (picture, overview);

  g_assert_null (pv_overview_step_spike (overview, 700 * MS, 1));
  pv_overview_reveal (overview, pv_overview_find_spike (overview, 611 * MS, 619 * MS));
  WAIT_UNTIL (pv_selection_get_span (selection) != nullptr);
  g_assert_cmpint (pv_selection_get_span (selection)->start_ns, ==, SAMPLE_SLOW_NS);
  g_assert_cmpint (pv_selection_get_span (selection)->end_ns, ==, SAMPLE_SLOW_NS + SAMPLE_SLOW_LENGTH_NS);
}

static void
test_selection_is_drawn (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvRowLocator) locator = pv_row_locator_new (picture->session);
  g_autoptr (CaptureSpan) span =
      pv_lanes_find_span (pv_session_get_all_lanes (picture->session), get_event_id (picture, "parse"),
                          21 * MS, 24 * MS, nullptr);
  const PvTheme *theme = picture->painter->theme;

  pv_selection_set_span (pv_session_get_selection (picture->session), span);
  WAIT_UNTIL (!pv_row_locator_is_busy (locator));
  picture->scene = (PvScene){ .span = span, .selected_from_ns = 85 * MS, .selected_to_ns = 95 * MS };
  picture->scene.span_rows = pv_row_locator_get_rows (locator, &picture->scene.n_span_rows);

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      int y;

      show_view (picture, views[i]);
      picture_paint (picture);
      y = pv_band_get_bar_y (find_band (picture, "parse"), i) + 6;

      g_assert_cmphex (picture_get_pixel (picture, 209, y), ==, theme->text);
      g_assert_cmphex (picture_get_pixel (picture, 409, y), ==, WHITE);
      g_assert_cmphex (picture_get_pixel (picture, 849, y), ==, WHITE);
      g_assert_cmphex (picture_get_pixel (picture, 850, y), ==, theme->accent);
      g_assert_cmphex (picture_get_pixel (picture, 875, y), !=, WHITE);
      g_assert_cmphex (picture_get_pixel (picture, 949, y), ==, theme->accent);
    }
}

static void
test_search_dims_the_rest (Picture *picture, gconstpointer unused)
{
  int full = get_brightness (picture_get_event_color (picture, "frame"));

  pv_session_set_search (picture->session, "PARS");

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      show_view (picture, views[i]);
      picture_paint (picture);

      assert_band_shows_event (picture, find_band (picture, "parse"), (int) i, 225, "parse");
      g_assert_cmpfloat_with_epsilon (
          get_brightness (picture_get_band_pixel (picture, find_band (picture, "frame"), 0, 255)),
          full + 0.78 * (get_brightness (WHITE) - full), 5);
    }
}

static void
test_times_snap_to_edges (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvBarCache) cache = pv_bar_cache_new (picture->session);
  g_autoptr (GArray) rows = pv_lane_layout_list_rows (picture->layout, 0, HEIGHT);
  CaptureRow row = { get_event_id (picture, "frame") };

  pv_bar_cache_request (cache, rows, &picture->range, WIDTH);
  WAIT_UNTIL (pv_bar_cache_lookup (cache, row) != nullptr);

  g_assert_cmpint (pv_bar_cache_snap (cache, row, 19500000, MS), ==, 20 * MS);
  g_assert_cmpint (pv_bar_cache_snap (cache, row, 34 * MS, 10 * MS), ==, 30 * MS);
  g_assert_cmpint (pv_bar_cache_snap (cache, row, 25 * MS, MS), ==, 25 * MS);
}

static cairo_status_t
append_text (void *text, const unsigned char *data, unsigned int length)
{
  g_string_append_len (text, (const char *) data, length);

  return CAIRO_STATUS_SUCCESS;
}

static void
test_svg_contains_no_bitmap (Picture *picture, gconstpointer unused)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  cairo_surface_t *surface = cairo_svg_surface_create_for_stream (append_text, text, WIDTH, HEIGHT);

  picture_paint_on (picture, surface);
  cairo_surface_destroy (surface);

  /* The left edge of blink, which is narrower than a pixel. */
  g_assert_true (g_regex_match_simple ("M 800 \\d+ L 801 ", text->str, 0, 0));
  g_assert_null (strstr (text->str, "<image"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  picture_add_test ("/timeline/threads-are-flame-charts", sample_write_plain, test_threads_are_flame_charts);
  picture_add_test ("/timeline/thousand-threads-go-by-process", sample_write_threads,
                    test_thousand_threads_go_by_process);
  picture_add_test ("/timeline/deepest-level-is-drawn-and-found", sample_write_deep,
                    test_deepest_level_is_drawn_and_found);
  picture_add_test ("/timeline/lanes-sort", sample_write_plain, test_lanes_sort);
  picture_add_test ("/timeline/lanes-pin-hide-and-filter", sample_write_plain,
                    test_lanes_pin_hide_and_filter);
  picture_add_test ("/timeline/last-of-many-lanes-is-drawn", write_many_events,
                    test_last_of_many_lanes_is_drawn);
  picture_add_test ("/timeline/loss-is-hatched", sample_write_anomalies, test_loss_is_hatched);
  picture_add_test ("/timeline/nanoseconds-are-drawn-and-hit", write_late_nanoseconds,
                    test_nanoseconds_are_drawn_and_hit);
  picture_add_test ("/timeline/one-slow-span-stands-out", write_millions, test_one_slow_span_stands_out);
  picture_add_test ("/timeline/selection-is-drawn", sample_write_plain, test_selection_is_drawn);
  picture_add_test ("/timeline/search-dims-the-rest", sample_write_plain, test_search_dims_the_rest);
  picture_add_test ("/timeline/times-snap-to-edges", sample_write_plain, test_times_snap_to_edges);
  picture_add_test ("/timeline/svg-contains-no-bitmap", sample_write_plain, test_svg_contains_no_bitmap);

  return g_test_run ();
}
