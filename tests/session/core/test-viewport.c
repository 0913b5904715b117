/* Tests PvViewport: zooming, panning, and following a growing trace. */
#include <libglib-testing/signal-logger.h>

#include "sample.h"

static void
assert_shows (PvViewport *viewport, int64_t from_ns, int64_t to_ns)
{
  g_assert_cmpint (pv_viewport_get_range (viewport)->from_ns, ==, from_ns);
  g_assert_cmpint (pv_range_get_to_ns (pv_viewport_get_range (viewport)), ==, to_ns);
}

static void
test_zoom_keeps_the_anchor (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (1000, false);

  assert_shows (viewport, 0, 1000);
  pv_viewport_zoom (viewport, 5, 0.25);
  assert_shows (viewport, 200, 400);
  pv_viewport_zoom (viewport, 0.001, 0.25);
  assert_shows (viewport, 0, 1000);
}

static void
test_signals_only_real_changes (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (1000, false);
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();

  gt_signal_logger_connect (logger, viewport, "changed");
  gt_signal_logger_connect (logger, viewport, "notify::following");

  pv_viewport_pan (viewport, 1);
  pv_viewport_zoom (viewport, 0.5, 0.5);
  pv_viewport_set_following (viewport, true);
  gt_signal_logger_assert_no_emissions (logger);

  pv_viewport_zoom (viewport, 2, 0);
  gt_signal_logger_assert_emission_pop (logger, viewport, "changed", nullptr);
  pv_viewport_pan (viewport, 100);
  gt_signal_logger_assert_emission_pop (logger, viewport, "changed", nullptr);
  gt_signal_logger_assert_no_emissions (logger);
  assert_shows (viewport, 500, 1000);
}

static void
test_is_precise_after_ten_days (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (TEN_DAYS_NS + 1000, false);
  const PvRange *range = pv_viewport_get_range (viewport);

  pv_viewport_fit (viewport, TEN_DAYS_NS + 1, TEN_DAYS_NS + 3);
  assert_shows (viewport, TEN_DAYS_NS - 8, TEN_DAYS_NS + 12);

  /* Each step is a fiftieth of a nanosecond. */
  for (int i = 0; i < 100; i++)
    pv_viewport_pan (viewport, 0.001);

  g_assert_cmpfloat_with_epsilon (pv_range_time_to_fraction (range, TEN_DAYS_NS + 4), 0.5, 1e-9);
}

static void
test_follows_until_panned_away (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (0, true);
  g_autoptr (GtSignalLogger) logger = gt_signal_logger_new ();
  const PvRange *range = pv_viewport_get_range (viewport);
  int64_t to_ns;

  pv_viewport_grow (viewport, 5000 * MS, 9000000);
  pv_viewport_advance (viewport, 9000000);
  to_ns = pv_range_get_to_ns (range);
  g_assert_cmpint (to_ns, >, 4500 * MS);

  /* Between flushes the range advances with the clock, but never past the end of the data. */
  pv_viewport_advance (viewport, 9016000);
  g_assert_cmpint (pv_range_get_to_ns (range), ==, to_ns + 16 * MS);
  pv_viewport_advance (viewport, 99000000);
  g_assert_cmpint (pv_range_get_to_ns (range), ==, 5000 * MS);

  gt_signal_logger_connect (logger, viewport, "notify::following");
  pv_viewport_zoom (viewport, 2, 0.95);
  pv_viewport_pan (viewport, 1);
  gt_signal_logger_assert_no_emissions (logger);
  assert_shows (viewport, 4500 * MS, 5000 * MS);

  pv_viewport_pan (viewport, -1);
  gt_signal_logger_assert_notify_emission_pop (logger, viewport, "following");
  pv_viewport_grow (viewport, 8000 * MS, 100000000);
  pv_viewport_advance (viewport, 100000000);
  pv_viewport_finish (viewport, 8000 * MS);
  assert_shows (viewport, 4000 * MS, 4500 * MS);
}

static void
test_short_recording_ends_shown_whole (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (0, true);

  pv_viewport_finish (viewport, 30 * MS);

  g_assert_false (pv_viewport_get_following (viewport));
  assert_shows (viewport, 0, 30 * MS);
}

static void
test_show_all_grows_with_the_trace (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (0, true);

  pv_viewport_show_all (viewport);
  pv_viewport_grow (viewport, 9000 * MS, 1);
  pv_viewport_advance (viewport, 5000000);
  assert_shows (viewport, 0, 9000 * MS);

  pv_viewport_finish (viewport, 9500 * MS);
  assert_shows (viewport, 0, 9500 * MS);
}

static void
test_zooming_on_the_past_ends_following (void)
{
  g_autoptr (PvViewport) viewport = pv_viewport_new (0, true);

  pv_viewport_grow (viewport, 5000 * MS, 9000000);
  pv_viewport_advance (viewport, 99000000);
  pv_viewport_zoom (viewport, 2, 0.25);
  g_assert_false (pv_viewport_get_following (viewport));
  assert_shows (viewport, 4125 * MS, 4625 * MS);

  pv_viewport_show_all (viewport);
  pv_viewport_zoom (viewport, 0.5, 0.25);
  g_assert_true (pv_viewport_get_following (viewport));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  g_test_add_func ("/viewport/zoom-keeps-the-anchor", test_zoom_keeps_the_anchor);
  g_test_add_func ("/viewport/signals-only-real-changes", test_signals_only_real_changes);
  g_test_add_func ("/viewport/is-precise-after-ten-days", test_is_precise_after_ten_days);
  g_test_add_func ("/viewport/follows-until-panned-away", test_follows_until_panned_away);
  g_test_add_func ("/viewport/zooming-on-the-past-ends-following", test_zooming_on_the_past_ends_following);
  g_test_add_func ("/viewport/short-recording-ends-shown-whole", test_short_recording_ends_shown_whole);
  g_test_add_func ("/viewport/show-all-grows-with-the-trace", test_show_all_grows_with_the_trace);

  return g_test_run ();
}
