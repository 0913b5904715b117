/* The interface of bench-viewer, which is the viewer's own code driven by a script. It writes a
 * BenchViewerResult to its standard output.
 *
 *   bench-viewer MODE PACE STARTED_US [ARG…]
 *
 * PACE multiplies the scripts' steps, and divides the waits. STARTED_US is by the monotonic clock.
 *
 *   paint FILE       zooms and pans with no window
 *   zoom FILE        opens a window, zooms and pans, rests, and closes the trace
 *   scroll FILE      opens a window, scrolls, and closes the trace
 *   empty            redraws a window that holds nothing
 *   live DIR RATE    launches bench-stream and follows it, with the recording in a new directory in DIR */
#pragma once

#include <glib.h>
#include <stdint.h>

#define BENCH_WIDTH_PX 1920
#define BENCH_HEIGHT_PX 1080
#define BENCH_N_MEMORY_SAMPLES 5

typedef enum
{
  BENCH_VIEW_EVENTS,
  BENCH_VIEW_THREADS,
  BENCH_N_VIEWS,
} BenchView;

typedef struct
{
  double median_ms;
  double p99_ms;
} BenchTimes;

typedef struct
{
  BenchTimes frames; /* the work of each */
  BenchTimes gaps;   /* in a window, from the end of one to the end of the next */
  BenchTimes exact;  /* with no window, until exact detail is painted */
} BenchFrames;

typedef struct
{
  BenchFrames views[BENCH_N_VIEWS];
  BenchTimes search; /* a step to the next match */
  int width_px;
  int height_px;
  char renderer[32];

  double open_ms;
  double open_peak_mb;
  double peak_mb;
  double close_ms; /* the longest that the main loop stood still */

  double rest_s;
  guint n_rest_frames;
  double rest_cpu_ms;

  BenchTimes lag;
  double live_s;
  double memory_mb[BENCH_N_MEMORY_SAMPLES]; /* at even steps through the recording */
  uint64_t n_spans;
  uint64_t n_lost;
} BenchViewerResult;
