/* How long a large trace takes to open, and to give its statistics. */
#include "bench-trace.h"
#include "query/capture-samples.h"
#include "trace/capture-info.h"

#include <stdio.h>

#define N_TRIES 15

static double
get_elapsed_ms (gint64 start_us)
{
  return (double) (g_get_monotonic_time () - start_us) / 1000;
}

static void
print_median_and_worst (double *ms)
{
  double median = bench_compute_median (ms, N_TRIES);

  printf (" %9.2f %9.2f", median, ms[N_TRIES - 1]);
}

static void
print_row (const char *label, double *ms)
{
  printf ("  %-30s", label);
  print_median_and_worst (ms);
  putchar ('\n');
}

static int64_t
choose_random_time (GRand *random, int64_t limit_ns)
{
  return (int64_t) (g_rand_double (random) * (double) limit_ns);
}

/* Includes the samples, if the trace has any. */
static CaptureStats *
query_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns, GError **error)
{
  CaptureStats *stats = capture_trace_query_stats (trace, from_ns, to_ns, nullptr, error);

  if (stats != nullptr && capture_trace_get_info (trace).has_samples)
    capture_stats_get_samples (stats, nullptr);

  return stats;
}

/* Each trial reopens the file, so that none benefits from the caches of an earlier one. */
static bool
time_statistics (const char *path, GRand *random, GError **error)
{
  double open_ms[N_TRIES];
  double whole_ms[N_TRIES];
  double range_ms[N_TRIES];

  for (guint i = 0; i < N_TRIES; i++)
    {
      gint64 start_us = g_get_monotonic_time ();
      g_autoptr (CaptureTrace) trace = capture_trace_open (path, nullptr, error);
      g_autoptr (CaptureStats) whole = nullptr;
      g_autoptr (CaptureStats) range = nullptr;
      int64_t a_ns;
      int64_t b_ns;

      if (trace == nullptr)
        return false;
      open_ms[i] = get_elapsed_ms (start_us);

      start_us = g_get_monotonic_time ();
      whole = query_range (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, error);
      if (whole == nullptr)
        return false;
      whole_ms[i] = get_elapsed_ms (start_us);

      a_ns = choose_random_time (random, whole->duration_ns);
      b_ns = choose_random_time (random, whole->duration_ns);
      start_us = g_get_monotonic_time ();
      range = query_range (trace, MIN (a_ns, b_ns), MAX (a_ns, b_ns), error);
      if (range == nullptr)
        return false;
      range_ms[i] = get_elapsed_ms (start_us);
    }

  printf ("  %-30s %9s %9s\n", "ms", "median", "worst");
  print_row ("open", open_ms);
  print_row ("statistics of the whole trace", whole_ms);
  printf ("  %-30s", "statistics of a random range");
  print_median_and_worst (range_ms);
  bench_print_target (range_ms[N_TRIES - 1], 50, " ms at worst");
  return true;
}

bool
bench_query_observations (const BenchOptions *options, GError **error)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  double n_samples = (double) bench_count_samples (options->n_spans);
  const char *path = bench_provide_trace (options, BENCH_SHAPE_OBSERVED, options->n_spans, error);
  g_autoptr (CaptureTrace) trace = path != nullptr ? capture_trace_open (path, nullptr, error) : nullptr;

  if (trace == nullptr)
    return false;

  CaptureInfo info = capture_trace_get_info (trace);
  printf ("\nQueries: %.0f samples, and as many context switches and spans (a day's worth with "
          "--spans=1000000000)\n\n",
          n_samples);
  printf ("  %.1f MB, %.2f bytes for one of each, %.0f %% of it index\n\n", (double) info.file_bytes / 1e6,
          (double) info.file_bytes / n_samples, 100 * (double) info.index_bytes / (double) info.file_bytes);

  return time_statistics (path, random, error);
}

bool
bench_queries (const BenchOptions *options, GError **error)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_autoptr (CaptureTrace) trace = nullptr;
  double n_spans = (double) options->n_spans;
  const char *path;
  CaptureInfo info;

  printf ("Queries: %.0f jittered spans; %s\n\n", n_spans, bench_shape_describe (BENCH_SHAPE_DEFAULT));
  path = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, options->n_spans, error);
  trace = path != nullptr ? capture_trace_open (path, nullptr, error) : nullptr;
  if (trace == nullptr || !bench_check_spans (trace, options->n_spans, error))
    return false;

  info = capture_trace_get_info (trace);
  printf ("  %.1f MB, %.2f bytes a span, %.0f %% of it index\n\n", (double) info.file_bytes / 1e6,
          (double) info.file_bytes / n_spans, 100 * (double) info.index_bytes / (double) info.file_bytes);

  return time_statistics (path, random, error) && bench_find (path, error);
}
