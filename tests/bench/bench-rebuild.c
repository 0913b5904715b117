/* How fast a trace that has lost its index is opened. */
#include "bench-trace.h"
#include "trace/capture-info.h"

#include <stdio.h>

#define N_TRIES 3
#define TARGET_M_SPANS_PER_SECOND 50

static bool
copy_without_index (const char *path, const char *copy_path, GError **error)
{
  g_autoptr (CaptureTrace) trace = capture_trace_open (path, nullptr, error);
  g_autoptr (GFile) from = g_file_new_for_path (path);
  g_autoptr (GFile) to = g_file_new_for_path (copy_path);
  g_autoptr (GFileIOStream) copy = nullptr;
  CaptureInfo info;

  if (trace == nullptr || !g_file_copy (from, to, G_FILE_COPY_OVERWRITE, nullptr, nullptr, nullptr, error))
    return false;

  info = capture_trace_get_info (trace);
  copy = g_file_open_readwrite (to, nullptr, error);

  return copy != nullptr &&
         g_seekable_truncate (G_SEEKABLE (copy), (goffset) (info.file_bytes - info.index_bytes), nullptr,
                              error);
}

bool
bench_rebuild (const BenchOptions *options, GError **error)
{
  const char *path = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, options->n_spans, error);
  double speeds[N_TRIES];
  double median;

  if (path == nullptr || !bench_check_space (options->directory, (double) options->n_spans, error) ||
      !copy_without_index (path, options->path, error))
    return false;

  for (guint i = 0; i < N_TRIES; i++)
    {
      gint64 start_us = g_get_monotonic_time ();
      g_autoptr (CaptureTrace) trace = capture_trace_open (options->path, nullptr, error);

      speeds[i] = (double) options->n_spans / (double) (g_get_monotonic_time () - start_us);
      if (trace == nullptr || !bench_check_spans (trace, options->n_spans, error))
        return false;
    }

  median = bench_compute_median (speeds, N_TRIES);
  printf ("Rebuilding the index of %.0f spans, on %u cores\n\n", (double) options->n_spans,
          g_get_num_processors ());
  printf ("  %.1f M spans a second (%.1f to %.1f)   at least %d: %s\n", median, speeds[0],
          speeds[N_TRIES - 1], TARGET_M_SPANS_PER_SECOND,
          median >= TARGET_M_SPANS_PER_SECOND ? "met" : "MISSED");

  return true;
}
