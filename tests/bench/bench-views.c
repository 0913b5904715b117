/* The viewer's parts of the benchmark: the painter, the window, a live recording, and extreme trace
 * shapes. */
#include <inttypes.h>
#include <stdio.h>

#include "base/capture-text.h"

#include "bench-viewer-launcher.h"
#include "bench-trace.h"

#define MAX_MEDIAN_MS 4
#define MAX_P99_MS 16
#define MAX_EXACT_MS 100
#define MAX_GROWTH 2
#define MAX_OPEN_MS 1000
#define MAX_OPEN_MB 500
#define MAX_SHAPE_OPEN_MS 2000
#define MAX_GAP_MS 50 /* three refreshes at 60 Hz */
#define MAX_CLOSE_MS 100
#define MAX_REST_CPU_MS 1
#define LIVE_RATE 10000000
#define LIVE_SPACE_SECONDS 40
#define MIN_SHARE_OF_RATE 0.98
#define MAX_LAG_MS 200
#define MAX_MEMORY_GROWTH 1.05

static const char *const view_names[BENCH_N_VIEWS] = { "Events", "Threads" };

static const char *
format_verdict (bool is_met)
{
  return is_met ? "met" : "MISSED";
}

/* The small trace, and the one of --spans if that is larger. Returns how many that is, or 0. */
static guint
run_at_both_sizes (BenchViewerLauncher *viewer_launcher,
                   const BenchOptions *options,
                   const char *mode,
                   BenchViewerResult results[2],
                   char *sizes[2],
                   GError **error)
{
  guint n_sizes = options->n_spans > BENCH_N_SMALL_SPANS ? 2 : 1;

  for (guint i = 0; i < n_sizes; i++)
    {
      int64_t n_spans = i + 1 < n_sizes ? BENCH_N_SMALL_SPANS : options->n_spans;
      const char *path = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, n_spans, error);

      sizes[i] = capture_text_format_count ((uint64_t) n_spans);
      if (path == nullptr ||
          !bench_viewer_launcher_run (viewer_launcher, mode, path, nullptr, &results[i], error))
        return 0;
    }

  return n_sizes;
}

static void
print_growth (BenchView view, const BenchViewerResult results[2])
{
  double growth = results[1].views[view].frames.median_ms / results[0].views[view].frames.median_ms;

  printf ("  %-8s growth of the median %6.2f   at most %d: %s\n", view_names[view], growth, MAX_GROWTH,
          format_verdict (growth <= MAX_GROWTH));
}

static void
print_paint_row (BenchView view, const char *size, const BenchViewerResult *result)
{
  const BenchFrames *frames = &result->views[view];

  printf ("  %-8s %8s  %7.1f %-7s %7.1f %-7s %7.1f %s\n", view_names[view], size, frames->frames.median_ms,
          format_verdict (frames->frames.median_ms <= MAX_MEDIAN_MS), frames->frames.p99_ms,
          format_verdict (frames->frames.p99_ms <= MAX_P99_MS), frames->exact.p99_ms,
          format_verdict (frames->exact.p99_ms <= MAX_EXACT_MS));
}

static bool
paint_observations (BenchViewerLauncher *viewer_launcher, const BenchOptions *options, GError **error)
{
  g_autofree char *size = capture_text_format_count ((uint64_t) bench_count_samples (options->n_spans));
  const char *path = bench_provide_trace (options, BENCH_SHAPE_OBSERVED, options->n_spans, error);
  BenchViewerResult result;

  if (path == nullptr || !bench_viewer_launcher_run (viewer_launcher, "paint", path, nullptr, &result, error))
    return false;

  puts ("  with as many samples and context switches as spans:");
  print_paint_row (BENCH_VIEW_THREADS, size, &result);
  return true;
}

bool
bench_paint (const BenchOptions *options, GError **error)
{
  g_autoptr (BenchViewerLauncher) viewer_launcher = nullptr;
  g_auto (GStrv) sizes = g_new0 (char *, 3);
  BenchViewerResult results[2];
  guint n_sizes;

  printf ("Query and paint at %d×%d, zooming and panning through every level, in ms\n", BENCH_WIDTH_PX,
          BENCH_HEIGHT_PX);
  viewer_launcher = bench_viewer_launcher_new (options, false, error);
  n_sizes = viewer_launcher != nullptr
                ? run_at_both_sizes (viewer_launcher, options, "paint", results, sizes, error)
                : 0;
  if (n_sizes == 0)
    return *error == nullptr;

  printf ("  %-8s %8s  %-17s %-17s %s\n", "view", "spans", "median, ≤ " G_STRINGIFY (MAX_MEDIAN_MS),
          "  p99, ≤ " G_STRINGIFY (MAX_P99_MS), "    p99 to exact detail, ≤ " G_STRINGIFY (MAX_EXACT_MS));
  for (BenchView view = 0; view < BENCH_N_VIEWS; view++)
    for (guint i = 0; i < n_sizes; i++)
      print_paint_row (view, sizes[i], &results[i]);

  for (BenchView view = 0; view < BENCH_N_VIEWS && n_sizes == 2; view++)
    print_growth (view, results);
  for (guint i = 0; i < n_sizes; i++)
    printf ("  the search's next match among %s spans: median %.1f, p99 %.1f\n", sizes[i],
            results[i].search.median_ms, results[i].search.p99_ms);

  return paint_observations (viewer_launcher, options, error);
}

static void
print_frames (const char *name, const char *more, const BenchFrames *frames)
{
  g_autofree char *label = g_strjoin (", ", name, more, nullptr);

  printf ("  %-28s %7.1f %7.1f %7.1f %7.1f  %s\n", label, frames->frames.median_ms, frames->frames.p99_ms,
          frames->gaps.median_ms, frames->gaps.p99_ms, format_verdict (frames->gaps.p99_ms <= MAX_GAP_MS));
}

/* Starts a table of frame times with those of an empty window. Returns nullptr as bench_viewer_launcher_new()
 * does. */
static BenchViewerLauncher *
begin_frames (const BenchOptions *options, const char *title, GError **error)
{
  g_autoptr (BenchViewerLauncher) viewer_launcher = nullptr;
  BenchViewerResult empty;

  puts (title);
  viewer_launcher = bench_viewer_launcher_new (options, true, error);
  if (viewer_launcher == nullptr ||
      !bench_viewer_launcher_run (viewer_launcher, "empty", nullptr, nullptr, &empty, error))
    return nullptr;

  printf ("  %d×%d, %s. Smooth: the p99 from one frame to the next is at most %d ms\n", empty.width_px,
          empty.height_px, empty.renderer, MAX_GAP_MS);
  printf ("  %-28s %15s %15s\n  %-28s %7s %7s %7s %7s  %s\n", "", "a frame's work", "frame to frame", "",
          "median", "p99", "median", "p99", "smooth");
  print_frames ("an empty window, all redrawn", nullptr, &empty.views[0]);

  return g_steal_pointer (&viewer_launcher);
}

static void
print_closing (const BenchViewerResult *result)
{
  printf ("    closing holds the window for %.0f ms, at most %d: %s\n", result->close_ms, MAX_CLOSE_MS,
          format_verdict (result->close_ms <= MAX_CLOSE_MS));
}

bool
bench_window (const BenchOptions *options, GError **error)
{
  g_autoptr (BenchViewerLauncher) viewer_launcher =
      begin_frames (options, "The window, zooming and panning through every level, in ms", error);
  g_auto (GStrv) sizes = g_new0 (char *, 3);
  BenchViewerResult results[2];
  guint n_sizes = viewer_launcher != nullptr
                      ? run_at_both_sizes (viewer_launcher, options, "zoom", results, sizes, error)
                      : 0;

  for (BenchView view = 0; view < BENCH_N_VIEWS; view++)
    for (guint i = 0; i < n_sizes; i++)
      print_frames (view_names[view], sizes[i], &results[i].views[view]);
  for (BenchView view = 0; view < BENCH_N_VIEWS && n_sizes == 2; view++)
    print_growth (view, results);

  for (guint i = 0; i < n_sizes; i++)
    {
      const BenchViewerResult *result = &results[i];

      printf ("  %s spans\n", sizes[i]);
      printf ("    start to the first full frame %.0f ms, at most %d: %s\n", result->open_ms, MAX_OPEN_MS,
              format_verdict (result->open_ms <= MAX_OPEN_MS));
      printf ("    peak resident until then %.0f MB, at most %d: %s (%.0f MB after zooming)\n",
              result->open_peak_mb, MAX_OPEN_MB, format_verdict (result->open_peak_mb <= MAX_OPEN_MB),
              result->peak_mb);
      printf ("    nothing happening for %.1f s: %u redraws and %.1f ms of CPU, none and under %d: %s\n",
              result->rest_s, result->n_rest_frames, result->rest_cpu_ms, MAX_REST_CPU_MS,
              format_verdict (result->n_rest_frames == 0 && result->rest_cpu_ms < MAX_REST_CPU_MS));
      print_closing (result);
    }

  return *error == nullptr;
}

bool
bench_live (const BenchOptions *options, GError **error)
{
  g_autoptr (BenchViewerLauncher) viewer_launcher =
      begin_frames (options, "The window, following 10 M spans a second, in ms", error);
  const guint last = BENCH_N_MEMORY_SAMPLES - 1;
  BenchViewerResult result;
  double rate;

  if (viewer_launcher == nullptr ||
      !bench_check_space (options->directory, (double) LIVE_RATE * LIVE_SPACE_SECONDS, error) ||
      !bench_viewer_launcher_run (viewer_launcher, "live", options->directory, G_STRINGIFY (LIVE_RATE),
                                  &result, error))
    return *error == nullptr;

  rate = (double) result.n_spans / result.live_s;
  print_frames ("following", nullptr, &result.views[0]);
  printf ("    %.2f M spans a second for %.0f s, %" PRIu64 " lost: %s\n", rate / 1e6, result.live_s,
          result.n_lost, format_verdict (rate >= LIVE_RATE * MIN_SHARE_OF_RATE && result.n_lost == 0));
  printf ("    behind by %.0f ms, p99 %.0f, under %d: %s\n", result.lag.median_ms, result.lag.p99_ms,
          MAX_LAG_MS, format_verdict (result.lag.p99_ms < MAX_LAG_MS));

  printf ("    resident, in MB:");
  for (guint i = 0; i <= last; i++)
    printf (" %.0f", result.memory_mb[i]);
  printf (", the last within %.0f %% of the middle one: %s\n", (MAX_MEMORY_GROWTH - 1) * 100,
          format_verdict (result.memory_mb[last] <= result.memory_mb[last / 2] * MAX_MEMORY_GROWTH));

  return true;
}

bool
bench_shapes (const BenchOptions *options, GError **error)
{
  g_autoptr (BenchViewerLauncher) viewer_launcher =
      begin_frames (options, "The window, scrolling through traces of other shapes, in ms", error);

  for (BenchShape shape = BENCH_SHAPE_DEFAULT + 1; shape < BENCH_N_SHAPES && viewer_launcher != nullptr;
       shape++)
    {
      const char *path =
          bench_provide_trace (options, shape, MIN (options->n_spans, BENCH_N_SMALL_SPANS), error);
      BenchViewerResult result;

      if (path == nullptr ||
          !bench_viewer_launcher_run (viewer_launcher, "scroll", path, nullptr, &result, error))
        return false;

      printf ("  %s\n", bench_shape_describe (shape));
      for (BenchView view = 0; view < BENCH_N_VIEWS; view++)
        print_frames (view == BENCH_VIEW_EVENTS ? "  Events" : "  Threads", nullptr, &result.views[view]);
      printf ("    start to the first full frame %.0f ms, at most %d: %s (%.0f MB at the peak)\n",
              result.open_ms, MAX_SHAPE_OPEN_MS, format_verdict (result.open_ms <= MAX_SHAPE_OPEN_MS),
              result.peak_mb);
      print_closing (&result);
    }

  return *error == nullptr;
}
