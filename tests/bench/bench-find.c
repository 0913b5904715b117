/* How long it takes to find spans by their duration in a large trace, and to explain one. */
#include "bench.h"
#include "analysis/capture-explain.h"

#include <stdio.h>

#define N_TRIES 9

enum
{
  STEP_SLOWEST,
  STEP_NEXT,
  STEP_MEDIAN,
  STEP_SAMPLE,
  STEP_EXPLAIN,
  N_STEPS,
};

static double
take_lap_ms (gint64 *start_us)
{
  gint64 last_us = *start_us;

  *start_us = g_get_monotonic_time ();
  return (double) (*start_us - last_us) / 1000;
}

/* The file is reopened, and only the whole trace's statistics are queried, as in a new window. */
static bool
try_event (const char *path, guint number, double ms[N_STEPS][N_TRIES], GError **error)
{
  g_autoptr (CaptureTrace) trace = capture_trace_open (path, nullptr, error);
  g_autoptr (CaptureStats) whole =
      trace != nullptr ? capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, error)
                       : nullptr;
  const CaptureEventStats *stats;
  g_autoptr (GPtrArray) slowest = nullptr;
  g_autoptr (CaptureBaseline) baseline = nullptr;
  g_autoptr (CaptureSpan) median = nullptr;
  gint64 start_us = g_get_monotonic_time ();

  if (whole == nullptr)
    return false;

  /* With nothing to cancel them, these cannot fail. */
  stats = whole->events[number * whole->n_events / N_TRIES];
  slowest =
      capture_stats_list_spans (whole, stats->event, nullptr, CAPTURE_TOWARDS_FASTER, 1, nullptr, nullptr);
  ms[STEP_SLOWEST][number] = take_lap_ms (&start_us);
  if (slowest->len != 1 || capture_span_get_duration_ns (slowest->pdata[0]) != stats->figures.max_ns)
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "The span found is not the slowest “%s”.",
                   stats->event->name);
      return false;
    }

  g_ptr_array_unref (capture_stats_list_spans (whole, stats->event, slowest->pdata[0], CAPTURE_TOWARDS_FASTER,
                                               1, nullptr, nullptr));
  ms[STEP_NEXT][number] = take_lap_ms (&start_us);

  median = capture_stats_find_span (whole, stats->event, stats->figures.p50_ns * 95 / 100,
                                    stats->figures.p50_ns * 105 / 100, nullptr, nullptr);
  ms[STEP_MEDIAN][number] = take_lap_ms (&start_us);

  baseline = capture_baseline_new (whole, stats->event, nullptr, nullptr);
  capture_explanation_free (capture_baseline_explain (baseline, slowest->pdata[0], nullptr, nullptr));
  ms[STEP_EXPLAIN][number] = take_lap_ms (&start_us);

  g_ptr_array_unref (capture_stats_sample_spans (whole, stats->event, 1000, 16, nullptr, nullptr));
  ms[STEP_SAMPLE][number] = take_lap_ms (&start_us);

  return true;
}

bool
bench_find (const char *path, GError **error)
{
  static const char *const labels[N_STEPS] = {
    [STEP_SLOWEST] = "the slowest span",       [STEP_NEXT] = "the next faster one",
    [STEP_MEDIAN] = "one near the median",     [STEP_SAMPLE] = "a sample for the plots",
    [STEP_EXPLAIN] = "explaining the slowest",
  };
  double ms[N_STEPS][N_TRIES];

  for (guint i = 0; i < N_TRIES; i++)
    if (!try_event (path, i, ms, error))
      return false;

  printf ("\n  %-30s %9s %9s\n", "ms to find, for one event", "median", "worst");
  for (guint step = 0; step < N_STEPS; step++)
    {
      double median = bench_compute_median (ms[step], N_TRIES);

      printf ("  %-30s %9.2f %9.2f", labels[step], median, ms[step][N_TRIES - 1]);
      if (step == STEP_SLOWEST)
        bench_print_target (ms[step][N_TRIES - 1], 100, " ms at worst");
      else
        putchar ('\n');
    }

  return true;
}
