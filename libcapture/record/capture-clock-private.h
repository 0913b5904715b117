/* Converts a program's ticks to trace time in nanoseconds.
 *
 * The CPU counter is mapped to CLOCK_MONOTONIC by a piecewise linear function. A new line starts only at the
 * current time, and continuously with the previous one. A tick value therefore converts to the same time
 * whenever it is read, time is monotonic, and drift is slewed rather than stepped. A lookup is O(log lines).
 * Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "probe/capture-segment.h"

typedef struct _CaptureClock CaptureClock;

typedef struct
{
  uint64_t first_ticks; /* start of the range in which the line is valid */
  uint64_t n_ticks;     /* length of that range */
  uint64_t pivot_ticks;
  int64_t pivot_ns;
  double ns_per_tick;
} CaptureClockLine;

/* The time of this call is the trace's time 0. */
CaptureClock *capture_clock_new (void);

/* These two are independent of the local clock, so their current time is later than any timestamp. */

/* For a recording from another time or machine. Time 0 is at @origin_ticks, and at @origin_ns of that
 * machine's CLOCK_MONOTONIC. */
CaptureClock *capture_clock_new_recorded (uint64_t origin_ticks, uint64_t origin_ns, uint64_t frequency);

/* For a program's custom clock: a single line with slope @frequency, on which @ticks is at @time_ns. */
CaptureClock *capture_clock_new_fixed (uint64_t ticks, int64_t time_ns, uint64_t frequency);

void capture_clock_free (CaptureClock *self);

void capture_clock_get_origin (CaptureClock *self, int64_t *wall_ns, int64_t *monotonic_ns);
int64_t capture_clock_get_now (CaptureClock *self);

/* Samples both clocks. Call it before each batch of conversions; the first call may sleep for 2 ms. */
void capture_clock_update (CaptureClock *self);

/* Moves time 0 back to the start of a flight recorder's history. Call it before the first conversion. */
void
capture_clock_rewind_origin (CaptureClock *self, const CaptureSegmentHeader *shared, uint64_t oldest_ticks);

/* Replaces capture_clock_update() for a recorded clock. Samples added before the first conversion are
 * interpolated exactly. */
void capture_clock_add_sample (CaptureClock *self, uint64_t ticks, uint64_t monotonic_ns);

/* Returns how far trace time is ahead of CLOCK_MONOTONIC, which stops while the machine is suspended. A
 * suspend is excluded from trace time unless a recorded clock cannot tell which ticks precede it. */
int64_t capture_clock_get_suspended_ns (CaptureClock *self);

bool capture_clock_can_convert (CaptureClock *self, CaptureClockKind kind);

/* Returns the line that contains @ticks. It is valid until the next update. */
CaptureClockLine capture_clock_find_line (CaptureClock *self, CaptureClockKind kind, uint64_t ticks);

static inline bool
capture_clock_line_contains (const CaptureClockLine *line, uint64_t ticks)
{
  return ticks - line->first_ticks < line->n_ticks;
}

/* The result is within 0 and @max_ns, whatever @ticks is. */
static inline int64_t
capture_clock_line_convert (const CaptureClockLine *line, uint64_t ticks, int64_t max_ns)
{
  double step_ns = (double) (int64_t) (ticks - line->pivot_ticks) * line->ns_per_tick;
  int64_t time_ns = line->pivot_ns + (int64_t) CLAMP (step_ns, -0x1p61, 0x1p61);

  return CLAMP (time_ns, 0, max_ns);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureClock, capture_clock_free)
