/* Shared by the painter and the window modes of bench-viewer. */
#pragma once

#include "session/core/pv-session.h"

#include "bench-viewer.h"

#define WAIT_UNTIL(condition)                                                                                \
  while (!(condition))                                                                                       \
  g_main_context_iteration (nullptr, true)

/* Zooms from the whole trace down to a few microseconds, and out again elsewhere, with a pan at every third
 * step. Start it zeroed but for the pace. */
typedef struct
{
  double pace;
  guint n_steps;
  bool is_leaving;
} Script;

/* Moves the viewport far enough that no cached query covers it. Returns false at the end. */
bool script_step (Script *self, PvSession *session);

/* Also zooms to the whole trace. */
void choose_view (PvSession *session, BenchView view);

static inline double
get_elapsed_ms (int64_t then_us)
{
  return (double) (g_get_monotonic_time () - then_us) / 1000;
}

GArray *times_new (void);
void times_add (GArray *times, double ms);

/* Empties @times. */
BenchTimes times_summarize (GArray *times);

/* These return false if their arguments are wrong. */
bool measure_painter (const char *path, double pace, BenchViewerResult *result);

bool measure_window (const char *mode,
                     double pace,
                     int64_t started_us,
                     char **arguments,
                     BenchViewerResult *result);
