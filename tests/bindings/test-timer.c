/* Tests the stopwatch's statistics and formatting, with a simulated clock. */
#include <capture-timer.h>
#include <glib.h>

/* Programs that are already compiled have this size in them. */
G_STATIC_ASSERT (sizeof (void *) != 8 || sizeof (CaptureTimer) == 336);

static int64_t now_ns;
static char text[CAPTURE_TIMER_TEXT_SIZE];

static int64_t
read_clock (void *data)
{
  return *(int64_t *) data;
}

static CaptureTimer
make_timer (const char *name, const int64_t *samples, guint n_samples)
{
  CaptureTimer timer;

  capture_timer_init (&timer, name);
  capture_timer_set_clock (&timer, read_clock, &now_ns);
  for (guint i = 0; i < n_samples; i++)
    {
      capture_timer_start (&timer);
      now_ns += samples[i];
      g_assert_cmpint (capture_timer_stop (&timer), ==, samples[i]);
      now_ns += 1000;
    }

  return timer;
}

static void
assert_times (const CaptureTimer *timer, int64_t lap_ns, int64_t current_ns, int64_t total_ns)
{
  g_assert_cmpint (capture_timer_get_current_lap_ns (timer), ==, lap_ns);
  g_assert_cmpint (capture_timer_get_current_total_ns (timer), ==, current_ns);
  g_assert_cmpint (capture_timer_get_total_ns (timer), ==, total_ns);
}

static void
test_laps (void)
{
  CaptureTimer timer = make_timer (NULL, (int64_t[]){ 100 }, 1);

  capture_timer_start (&timer);
  now_ns += 10;
  assert_times (&timer, 10, 10, 100);
  capture_timer_pause (&timer);
  now_ns += 500;
  assert_times (&timer, 10, 10, 100);
  g_assert_cmpint (capture_timer_get_state (&timer), ==, CAPTURE_TIMER_PAUSED);
  capture_timer_continue (&timer);
  now_ns += 7;
  assert_times (&timer, 7, 17, 100);
  g_assert_cmpint (capture_timer_stop (&timer), ==, 17);
  now_ns += 500;
  assert_times (&timer, 7, 17, 117);
  g_assert_cmpuint (capture_timer_get_n_samples (&timer), ==, 2);
}

static void
assert_sums (const CaptureTimer *timer, int64_t elapsed_ns, int64_t cumulative_ns, int64_t accumulated_ns)
{
  g_assert_cmpint (capture_timer_get_elapsed_ns (timer), ==, elapsed_ns);
  g_assert_cmpint (capture_timer_get_cumulative_ns (timer), ==, cumulative_ns);
  g_assert_cmpint (capture_timer_get_accumulated_ns (timer), ==, accumulated_ns);
}

static void
test_sums_include_the_sample_in_progress (void)
{
  CaptureTimer timer = make_timer (NULL, (int64_t[]){ 100 }, 1);

  capture_timer_start (&timer);
  now_ns += 10;
  assert_sums (&timer, 10, 110, 100);
  capture_timer_pause (&timer);
  now_ns += 500;
  assert_sums (&timer, 10, 110, 110);
  capture_timer_continue (&timer);
  now_ns += 7;
  assert_sums (&timer, 17, 117, 110);
  capture_timer_stop (&timer);
  now_ns += 500;
  assert_sums (&timer, 0, 117, 117);

  capture_timer_add_sample (&timer, INT64_MAX);
  capture_timer_start (&timer);
  now_ns += 3;
  capture_timer_pause (&timer);
  assert_sums (&timer, 3, INT64_MAX, INT64_MAX);
}

static void
test_invalid_transitions (void)
{
  CaptureTimer timer = make_timer (NULL, NULL, 0);

  capture_timer_pause (&timer);
  capture_timer_continue (&timer);
  g_assert_cmpint (capture_timer_stop (&timer), ==, 0);
  g_assert_cmpuint (capture_timer_get_n_samples (&timer), ==, 0);

  capture_timer_start (&timer);
  now_ns += 900;
  capture_timer_start (&timer);
  now_ns += 3;
  capture_timer_continue (&timer);
  now_ns += 4;
  capture_timer_pause (&timer);
  now_ns += 50;
  capture_timer_pause (&timer);
  g_assert_cmpint (capture_timer_stop (&timer), ==, 7);
  g_assert_cmpint (capture_timer_stop (&timer), ==, 0);
  g_assert_cmpuint (capture_timer_get_n_samples (&timer), ==, 1);
}

static void
test_reset (void)
{
  CaptureTimer timer = make_timer ("kept", (int64_t[]){ 1, 100 }, 2);

  capture_timer_start (&timer);
  capture_timer_reset (&timer);
  now_ns += 5;
  assert_times (&timer, 0, 0, 0);
  g_assert_cmpstr (capture_timer_get_name (&timer), ==, "kept");

  capture_timer_start (&timer);
  now_ns += 8;
  capture_timer_stop (&timer);
  g_assert_cmpint (capture_timer_get_min_ns (&timer), ==, 8);
  g_assert_cmpint (capture_timer_get_max_ns (&timer), ==, 8);
  g_assert_cmpfloat (capture_timer_get_mean_ns (&timer), ==, 8);
  g_assert_cmpfloat (capture_timer_get_stddev_ns (&timer), ==, 0);
}

/* Of 2, 4, 4, 4, 5, 5, 7 and 9. */
static void
assert_metrics_of_eight_samples (const CaptureTimer *timer)
{
  g_assert_cmpuint (capture_timer_get_n_samples (timer), ==, 8);
  g_assert_cmpint (capture_timer_get_total_ns (timer), ==, 40);
  g_assert_cmpint (capture_timer_get_min_ns (timer), ==, 2);
  g_assert_cmpint (capture_timer_get_max_ns (timer), ==, 9);
  g_assert_cmpfloat_with_epsilon (capture_timer_get_mean_ns (timer), 5, 1e-12);
  g_assert_cmpfloat_with_epsilon (capture_timer_get_variance (timer), 32.0 / 7, 1e-12);
  g_assert_cmpfloat_with_epsilon (capture_timer_get_stddev_ns (timer), 2.138089935299395, 1e-12);
}

static void
test_metrics_and_merge (void)
{
  const int64_t samples[] = { 4, 9, 4, 5, 2, 4, 7, 5 };

  for (guint n = 0; n <= 8; n++)
    {
      CaptureTimer first = make_timer (NULL, samples, n);
      CaptureTimer second = make_timer (NULL, samples + n, 8 - n);

      capture_timer_merge (&first, &second);
      assert_metrics_of_eight_samples (&first);
      g_assert_cmpuint (capture_timer_get_n_samples (&second), ==, 8 - n);
    }
}

static void
test_stable (void)
{
  CaptureTimer timer = make_timer (NULL, NULL, 0);

  /* An hour each: their squares differ in the 25th digit. */
  for (int i = 0; i < 3001; i++)
    capture_timer_add_sample (&timer, INT64_C (3600000000000) + (i == 0 ? 0 : i % 2 == 0 ? 3 : -3));

  g_assert_cmpfloat_with_epsilon (capture_timer_get_stddev_ns (&timer), 3, 1e-3);
}

static void
test_monotonic (void)
{
  CaptureTimer timer = CAPTURE_TIMER_INIT ("");
  int64_t before_us = g_get_monotonic_time ();
  int64_t ns;

  capture_timer_start (&timer);
  g_usleep (2000);
  ns = capture_timer_stop (&timer);

  g_assert_cmpint (ns, >=, 2000000);
  g_assert_cmpint (ns, <=, (g_get_monotonic_time () - before_us + 1) * 1000);
}

static void
test_units (void)
{
  const struct
  {
    double ns;
    const char *text;
  } cases[] = {
    { 0, "0 ns" },         { 999, "999 ns" },       { 999.6, "1.00 µs" },  { 9996, "10.0 µs" },
    { 99960, "100 µs" },   { 999600, "1.00 ms" },   { 42.7e6, "42.7 ms" }, { 3e9, "3.00 s" },
    { 59.9e9, "59.9 s" },  { 59.96e9, "1.00 min" }, { 150e9, "2.50 min" }, { 86400e9, "1440 min" },
    { -1310, "-1.31 µs" },
  };
  CaptureTimer timer = make_timer (NULL, (int64_t[]){ 1000, 500 }, 2);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_assert_cmpstr (capture_timer_format_ns (text, sizeof text, cases[i].ns), ==, cases[i].text);
  g_assert_cmpstr (capture_timer_format_total (&timer, text, sizeof text), ==, "1.50 µs");
  g_assert_cmpstr (capture_timer_format_total (&timer, text, 4), ==, "1.5");
}

static void
test_summary (void)
{
  CaptureTimer timer = make_timer ("solve", (int64_t[]){ 500, 2999500 }, 2);
  CaptureTimer all = make_timer ("é\n\033", NULL, 0);

  g_assert_cmpstr (
      capture_timer_format_summary (&all, &all, text, sizeof text), ==,
      "é??                     0 ns     n/a         0 calls   n/a    /call  min  n/a      max  n/a");
  g_assert_cmpstr (
      capture_timer_format_summary (&timer, NULL, text, sizeof text), ==,
      "solve                3.00 ms     n/a         2 calls  1.50 ms /call  min  500 ns   max 3.00 ms");

  capture_timer_start (&all);
  now_ns += 4000000;
  g_assert_cmpstr (
      capture_timer_format_summary (&timer, &all, text, sizeof text), ==,
      "solve                3.00 ms    75.0 %       2 calls  1.50 ms /call  min  500 ns   max 3.00 ms");
}

static void
test_calls (void)
{
  const struct
  {
    uint64_t n;
    const char *text;
  } cases[] = {
    { 1, "  1 call " },         { 999, " 999 calls" },       { 1000, " 1.00 K calls" },
    { 999499, " 999 K calls" }, { 999500, " 1.00 M calls" }, { 32700000000, " 32.7 G calls" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_assert_nonnull (strstr (capture_timer_format_figures (&(CaptureTimerFigures){ .n_samples = cases[i].n },
                                                            0, text, sizeof text),
                              cases[i].text));
}

static void
test_long_name (void)
{
  g_autofree char *head = g_strnfill (126, 'x');
  g_autofree char *name = g_strconcat (head, "é and more", NULL);
  CaptureTimer timer = make_timer (name, (int64_t[]){ 1000 }, 1);

  g_assert_cmpstr (capture_timer_get_name (&timer), ==, head);
  g_assert_true (
      g_str_has_suffix (capture_timer_format_summary (&timer, NULL, text, sizeof text), "max 1.00 µs"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/timer/pauses-are-not-counted", test_laps);
  g_test_add_func ("/timer/sums-include-the-sample-in-progress", test_sums_include_the_sample_in_progress);
  g_test_add_func ("/timer/invalid-transitions-change-nothing", test_invalid_transitions);
  g_test_add_func ("/timer/reset-keeps-only-the-name-and-clock", test_reset);
  g_test_add_func ("/timer/statistics-are-the-same-however-they-are-merged", test_metrics_and_merge);
  g_test_add_func ("/timer/deviation-survives-large-similar-samples", test_stable);
  g_test_add_func ("/timer/default-clock-is-monotonic", test_monotonic);
  g_test_add_func ("/timer/times-take-a-fitting-unit", test_units);
  g_test_add_func ("/timer/summary-is-one-aligned-line", test_summary);
  g_test_add_func ("/timer/calls-are-in-k-m-and-g", test_calls);
  g_test_add_func ("/timer/long-name-is-truncated-at-a-character-boundary", test_long_name);

  return g_test_run ();
}
