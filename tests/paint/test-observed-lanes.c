/* Tests the layout and the pixels of state strips, flame charts of samples, and arrows to lock owners. */
#include "paint/pv-paint-states.h"
#include "observed.h"
#include "picture.h"

static void
show_threads (Picture *picture)
{
  g_object_set (picture->lane_order, "view", "threads", nullptr);
}

static const PvBand *
find_strip (Picture *picture, guint thread)
{
  return pv_lane_layout_find (picture->layout, PV_STATE_LANE | thread);
}

/* Returns the bands, as "zones:main states:main". */
static char *
format_bands (Picture *picture)
{
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  for (const PvBand *band = picture->layout->bands; band < picture->layout->bands + picture->layout->n_bands;
       band++)
    {
      const char *kind = pv_lane_is_states (band->id)    ? "states"
                         : pv_lane_is_samples (band->id) ? "samples"
                                                         : "zones";
      g_autofree char *name = band->thread != nullptr ? g_strdup_printf ("%s:%s", kind, band->thread->name)
                              : band->process != nullptr
                                  ? g_strdup_printf ("[%s]", band->process->name)
                                  : g_strdup (band->lane != nullptr ? band->lane->event->name : "[]");

      g_strv_builder_add (names, name);
    }

  g_auto (GStrv) list = g_strv_builder_end (names);
  return g_strjoinv (" ", list);
}

/* Counts the pixels of the colour of @row in a strip, from @from_x to @to_x. */
static int
count_state_pixels (Picture *picture, guint thread, int from_x, int to_x, CaptureStateRow row)
{
  const PvBand *band = find_strip (picture, thread);
  int n_pixels = 0;

  for (int x = from_x; x < to_x; x++)
    for (int y = 0; y < pv_band_get_bar_height (band, 0); y++)
      n_pixels += picture_get_pixel (picture, x, pv_band_get_bar_y (band, 0) + y) ==
                  pv_state_row_get_color (picture->painter->theme, row);

  return n_pixels;
}

static void
test_observed_threads_come_last (Picture *picture, gconstpointer unused)
{
  g_object_set (picture->lane_order, "per-process", true, nullptr);
  g_assert_false (picture->layout->is_per_process);
  assert_owned_string (format_bands (picture), "[] request");

  show_threads (picture);
  assert_owned_string (format_bands (picture),
                       "[sample] zones:main states:main states:journal states:idle [sh] states:sh");

  pv_lane_order_set_shows_samples (picture->lane_order, 0, true);
  pv_lane_order_set_state (picture->lane_order, PV_THREAD_LANE | 1, PV_LANE_PINNED, true);
  pv_lane_order_set_state (picture->lane_order, PV_THREAD_LANE | 2, PV_LANE_HIDDEN, true);
  assert_owned_string (format_bands (picture),
                       "states:idle [sample] zones:main states:main samples:main [sh] states:sh");
}

static void
test_strip_shows_each_state (Picture *picture, gconstpointer unused)
{
  static const struct
  {
    guint thread;
    int x;
    CaptureStateRow row;
  } expected[] = {
    { 0, 270, CAPTURE_STATE_ROW_RUNNING },  { 0, 660, CAPTURE_STATE_ROW_LOCK },
    { 0, 788, CAPTURE_STATE_ROW_RUNNABLE }, { 0, 950, CAPTURE_STATE_ROW_ALL },
    { 1, 950, CAPTURE_STATE_ROW_WAIT },     { 2, 660, CAPTURE_STATE_ROW_IO },
    { 2, 950, CAPTURE_STATE_ROW_SLEEP },
  };

  show_threads (picture);
  for (int is_dark = 0; is_dark < 2; is_dark++)
    {
      picture->painter->theme = pv_theme_get (is_dark);
      picture_paint (picture);

      for (guint i = 0; i < G_N_ELEMENTS (expected); i++)
        {
          int n_pixels = 6 * pv_band_get_bar_height (find_strip (picture, 0), 0);
          int n_plain = count_state_pixels (picture, expected[i].thread, expected[i].x, expected[i].x + 6,
                                            expected[i].row);

          /* All but running have a pattern. */
          g_assert_cmpint (n_plain, >, n_pixels / 2);
          g_assert_cmpint (n_plain == n_pixels, ==, expected[i].row == CAPTURE_STATE_ROW_RUNNING);
        }
    }
}

static void
assert_quarter_running (Picture *picture, guint thread)
{
  double n_pixels = 400 * pv_band_get_bar_height (find_strip (picture, thread), 0);

  picture_paint (picture);
  g_assert_cmpfloat_with_epsilon (
      count_state_pixels (picture, thread, 50, 450, CAPTURE_STATE_ROW_RUNNING) / n_pixels, 0.25, 0.05);
  g_assert_cmpfloat_with_epsilon (
      count_state_pixels (picture, thread, 50, 450, CAPTURE_STATE_ROW_IO) / n_pixels, 0.75, 0.05);
}

static void
test_stock_program_opens_on_threads (Picture *picture, gconstpointer unused)
{
  assert_owned_string (format_bands (picture), "states:busy samples:busy states:main");
  assert_quarter_running (picture, 1);

  const PvBand *chart = pv_lane_layout_find (picture->layout, PV_SAMPLE_LANE | 1);
  g_assert_cmpuint (chart->n_rows, ==, 128);
  g_assert_cmpuint (chart->n_full_rows, ==, 40);
  g_assert_cmphex (picture_get_band_pixel (picture, chart, 5, 255), ==, WHITE);
  g_assert_cmphex (picture_get_band_pixel (picture, chart, 5, 755), !=, WHITE);

  pv_lane_order_collapse_all (picture->lane_order, true);
  assert_owned_string (format_bands (picture), "states:busy states:main");
}

/* Enough states for the index to have summaries. */
static void
write_many_switches (CaptureWriter *writer)
{
  support_set_state (writer, 0, 0, CAPTURE_THREAD_RUNNING);
  for (int64_t at_ns = 0; at_ns < 200'000 * 4096; at_ns += 4096)
    support_add_stall (writer, 0, at_ns + 1024, at_ns + 4096, &(CaptureStall){ CAPTURE_CAUSE_IO, "read" },
                       nullptr);
  g_assert_true (capture_writer_finish (writer, 200'000 * 4096, nullptr));
}

static void
test_shares_come_from_the_index (Picture *picture, gconstpointer unused)
{
  picture->range.span_ns = 200'000 * 4096;
  assert_quarter_running (picture, 0);
}

/* Counts the pixels of @color during the lock wait, on the line between the first two strips. */
static int
count_arrow_pixels (Picture *picture, PvColor color)
{
  int n_pixels = 0;

  picture_paint (picture);
  for (int x = 0; x < WIDTH; x++)
    n_pixels += picture_get_pixel (picture, x,
                                   find_strip (picture, 0)->y + find_strip (picture, 0)->height - 2) == color;

  return n_pixels;
}

static void
test_lock_wait_points_to_its_owner (Picture *picture, gconstpointer unused)
{
  const PvTheme *theme = picture->painter->theme;
  PvColor lock_color = pv_state_row_get_color (theme, CAPTURE_STATE_ROW_LOCK);
  g_autoptr (CaptureSpan) request =
      pv_lanes_find_span (picture->layout->lanes, sample_find_event (picture->layout->stats, "request")->id,
                          10 * MS, 90 * MS, nullptr);

  show_threads (picture);
  g_assert_cmpint (count_arrow_pixels (picture, lock_color), >, 0);

  /* A narrow wait has an arrow only within the selected span. */
  picture->range.span_ns = 10'000 * MS;
  g_assert_cmpint (count_arrow_pixels (picture, lock_color), ==, 0);
  g_assert_cmpint (count_arrow_pixels (picture, theme->text), ==, 0);
  picture->scene.span = request;
  g_assert_cmpint (count_arrow_pixels (picture, theme->text), >, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  picture_add_test ("/observed-lanes/observed-threads-come-last", sample_write_observed,
                    test_observed_threads_come_last);
  picture_add_test ("/observed-lanes/strip-shows-each-state", sample_write_observed,
                    test_strip_shows_each_state);
  picture_add_test ("/observed-lanes/stock-program-opens-on-threads", sample_write_stock_program,
                    test_stock_program_opens_on_threads);
  picture_add_test ("/observed-lanes/shares-come-from-the-index", write_many_switches,
                    test_shares_come_from_the_index);
  picture_add_test ("/observed-lanes/lock-wait-points-to-its-owner", sample_write_observed,
                    test_lock_wait_points_to_its_owner);

  return g_test_run ();
}
