/* A stopwatch, which works whether or not anyone is recording.
 *
 *   static CaptureTimer solve = CAPTURE_TIMER_INIT ("solve");
 *
 *   capture_timer_start (&solve);
 *   ...
 *   capture_timer_stop (&solve);
 *   capture_timer_print (&solve, NULL, stdout);
 *
 * A sample runs from a start to a stop, less its pauses. A lap runs from a start or a continue to the next
 * pause or stop. While the program is recorded, each sample of a named timer is also an async span.
 *
 * A timer owns no memory, and may be moved or dropped. It has no lock: give each thread its own, and merge
 * them. A call that does not fit its state, such as a stop with no start, does nothing.
 *
 * All of it is inline, so at CAPTURE_LEVEL 0 it still measures, with no library to link. */
#ifndef CAPTURE_TIMER_H
#define CAPTURE_TIMER_H

#include <stdio.h>

#include "capture-span-impl.h"

/* A C++ module cannot export a use of a static function. The tag distinguishes the functions of files that
 * are built at level 0, which may be linked with others. */
#if defined(__cplusplus) && defined(__GNUC__) && CAPTURE_IMPL_ENABLED
#define CAPTURE_TIMER_API extern "C++" inline __attribute__ ((no_instrument_function))
#elif defined(__cplusplus) && defined(__GNUC__)
#define CAPTURE_TIMER_API extern "C++" inline __attribute__ ((no_instrument_function, abi_tag ("off")))
#elif defined(__GNUC__)
#define CAPTURE_TIMER_API static inline __attribute__ ((no_instrument_function, unused))
#else
#define CAPTURE_TIMER_API static inline
#endif

/* Holds any text that this file formats. */
#define CAPTURE_TIMER_TEXT_SIZE 256

typedef enum
{
  CAPTURE_TIMER_STOPPED,
  CAPTURE_TIMER_RUNNING,
  CAPTURE_TIMER_PAUSED
} CaptureTimerState;

/* Returns nanoseconds from any fixed origin. */
typedef int64_t (*CaptureTimerClock) (void *data);

/* Of the finished samples. With none, all are 0. */
typedef struct
{
  uint64_t n_samples;
  int64_t total_ns;
  int64_t min_ns;
  int64_t max_ns;
} CaptureTimerFigures;

/* The fields are private. The layout is the same at every level, and its size is fixed. All zeros is a
 * stopped timer with no name. */
typedef struct
{
  char name[128];
  const char *group;
  const char *file;
  uint32_t line;
  uint32_t state;

  CaptureTimerFigures figures;
  double mean_ns;
  double squared_deviations;

  int64_t lap_start_ns;
  int64_t lap_ns;    /* of the lap that ended last */
  int64_t sample_ns; /* of the sample's laps that have ended */
  CaptureTimerClock clock;
  void *clock_data;
  CaptureImplSpan span;

  uint64_t reserved[8];
} CaptureTimer;

/* An initializer. @name is a string literal; "" keeps the timer out of recordings. */
#define CAPTURE_TIMER_INIT(name) CAPTURE_IMPL_TIMER_INIT ("" name "", "" CAPTURE_GROUP "", __FILE__, __LINE__)

/* The same at run time. Up to 127 bytes of @name are copied. It may be NULL. */
#define capture_timer_init(self, name)                                                                       \
  capture_impl_timer_init (self, name, SIZE_MAX, "" CAPTURE_GROUP "", __FILE__, __LINE__)

/* Replaces CLOCK_MONOTONIC for a stopped timer; NULL brings it back. Recorded spans keep the trace's time. */
CAPTURE_TIMER_API void capture_timer_set_clock (CaptureTimer *self, CaptureTimerClock read_ns, void *data);

/* Begins a sample, and discards any that is in progress. */
CAPTURE_TIMER_API void capture_timer_start (CaptureTimer *self);
CAPTURE_TIMER_API void capture_timer_pause (CaptureTimer *self);
CAPTURE_TIMER_API void capture_timer_continue (CaptureTimer *self);

/* Finishes the sample, running or paused, and returns its nanoseconds. Returns 0 if there is none. */
CAPTURE_TIMER_API int64_t capture_timer_stop (CaptureTimer *self);

/* Discards the sample in progress. */
CAPTURE_TIMER_API void capture_timer_cancel (CaptureTimer *self);

/* Discards every sample, and keeps the name and the clock. */
CAPTURE_TIMER_API void capture_timer_reset (CaptureTimer *self);

/* Counts a sample that was measured elsewhere. It is not recorded. Less than 0 counts as 0. */
CAPTURE_TIMER_API void capture_timer_add_sample (CaptureTimer *self, int64_t ns);

/* Adds the finished samples of @other. */
CAPTURE_TIMER_API void capture_timer_merge (CaptureTimer *self, const CaptureTimer *other);

CAPTURE_TIMER_API const char *capture_timer_get_name (const CaptureTimer *self);
CAPTURE_TIMER_API CaptureTimerState capture_timer_get_state (const CaptureTimer *self);

/* The lap in progress, and the total of the sample in progress. Each keeps its last value until the next
 * begins.
 */
CAPTURE_TIMER_API int64_t capture_timer_get_current_lap_ns (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_current_total_ns (const CaptureTimer *self);

/* Three other sums that include the sample in progress, which counts as 0 in a stopped timer:
 *
 *   elapsed      that sample: its ended laps, and the lap in progress
 *   cumulative   the finished samples, and that sample
 *   accumulated  the finished samples, and that sample's ended laps. It does not read the clock
 */
CAPTURE_TIMER_API int64_t capture_timer_get_elapsed_ns (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_cumulative_ns (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_accumulated_ns (const CaptureTimer *self);

/* These are over the finished samples, and are 0 when there are too few. The variance is that of a sample,
 * divided by n - 1, in square nanoseconds. */
CAPTURE_TIMER_API uint64_t capture_timer_get_n_samples (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_total_ns (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_min_ns (const CaptureTimer *self);
CAPTURE_TIMER_API int64_t capture_timer_get_max_ns (const CaptureTimer *self);
CAPTURE_TIMER_API double capture_timer_get_mean_ns (const CaptureTimer *self);
CAPTURE_TIMER_API double capture_timer_get_variance (const CaptureTimer *self);
CAPTURE_TIMER_API double capture_timer_get_stddev_ns (const CaptureTimer *self);

/* The formatters write UTF-8 into the @size bytes of @text, truncate it as snprintf() does, and return it.
 */

/* Three significant digits in a fitting unit: "180 ns", "1.31 µs", "42.7 ms", "3.00 s", "2.50 min". */
CAPTURE_TIMER_API char *capture_timer_format_ns (char *text, size_t size, double ns);
CAPTURE_TIMER_API char *capture_timer_format_total (const CaptureTimer *self, char *text, size_t size);

/* One line, with no newline: the name, then the columns below. The share is of the time in @reference, its
 * sample in progress included, so that a timer around the whole program need not stop. It may be NULL. */
CAPTURE_TIMER_API char *capture_timer_format_summary (const CaptureTimer *self,
                                                      const CaptureTimer *reference,
                                                      char *text,
                                                      size_t size);

/* The summary and a newline. */
CAPTURE_TIMER_API void
capture_timer_print (const CaptureTimer *self, const CaptureTimer *reference, FILE *stream);

/* The summary's columns from plain statistics, with "n/a" where there is nothing to divide by:
 *
 *   "1.50 s     75.0 %  1.20 K calls  1.25 ms /call  min 1.00 ms   max 2.00 ms"
 */
CAPTURE_TIMER_API char *capture_timer_format_figures (const CaptureTimerFigures *figures,
                                                      int64_t reference_ns,
                                                      char *text,
                                                      size_t size);

#include "capture-timer-impl.h"
#include "capture-timer-text.h"

/* Last, because it redefines the names above. */
#include "capture-static-impl.h"

#endif /* CAPTURE_TIMER_H */
