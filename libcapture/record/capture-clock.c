#include "capture-clock-private.h"

#include <math.h>
#include <time.h>

#include "capture.h"

#define MS INT64_C (1000000)

/* Each sample is accurate to about 20 ns, so this interval gives the rate to 0.002 %. */
#define FIRST_INTERVAL_NS (2 * MS)

#define REVISE_INTERVAL_NS (20 * MS)
#define SLEW_INTERVAL_NS (250 * MS)
#define TOLERANCE_NS 1000

/* Bounds the memory of a long recording. Half of these lines cover over an hour, far more than any backlog.
 */
#define MAX_LIVE_LINES 32768

/* The maximum relative error that slewing adds to a duration. */
#define MAX_SLEW 2e-5

/* The maximum length of a line: a double represents a day in nanoseconds or ticks exactly, but not a year. */
#define DAY_NS (86400000 * MS)

#define MAX_TIME_NS (INT64_C (1) << 60)

typedef enum
{
  MODE_LIVE,
  MODE_RECORDED,
  MODE_FIXED,
} ClockMode;

typedef struct
{
  uint64_t ticks;
  int64_t time_ns;
} Sample;

struct _CaptureClock
{
  ClockMode mode;
  bool has_converted;
  int64_t wall_origin_ns;
  int64_t origin_ns;
  Sample last;     /* when the latest line began */
  Sample previous; /* the latest sample, whether or not it began a line */
  int64_t suspended_ns;
  GArray *lines;
};

static int64_t
read_clock (clockid_t id)
{
  struct timespec now;

  clock_gettime (id, &now);
  return (int64_t) now.tv_sec * 1000 * MS + now.tv_nsec;
}

static uint64_t
read_counter (void)
{
#if CAPTURE_IMPL_ENABLED && CAPTURE_IMPL_HAS_COUNTER
  return capture_impl_read_counter ();
#else
  return (uint64_t) read_clock (CLOCK_MONOTONIC);
#endif
}

/* Returns the most precise of four attempts, because any one may be interrupted. */
static Sample
take_sample (const CaptureClock *self)
{
  uint64_t min_ticks = UINT64_MAX;
  Sample best = { 0 };

  for (int i = 0; i < 4; i++)
    {
      uint64_t before = read_counter ();
      int64_t time_ns = read_clock (CLOCK_MONOTONIC) - self->origin_ns;
      uint64_t n_ticks = read_counter () - before;

      if (n_ticks <= min_ticks)
        best = (Sample){ before + n_ticks / 2, time_ns };
      min_ticks = MIN (min_ticks, n_ticks);
    }

  return best;
}

CaptureClock *
capture_clock_new (void)
{
  CaptureClock *self = g_new0 (CaptureClock, 1);

  self->lines = g_array_new (false, false, sizeof (CaptureClockLine));
  self->wall_origin_ns = read_clock (CLOCK_REALTIME);
  self->origin_ns = read_clock (CLOCK_MONOTONIC);
  self->last = take_sample (self);

  return self;
}

void
capture_clock_free (CaptureClock *self)
{
  g_array_unref (self->lines);
  g_free (self);
}

void
capture_clock_get_origin (CaptureClock *self, int64_t *wall_ns, int64_t *monotonic_ns)
{
  *wall_ns = self->wall_origin_ns;
  *monotonic_ns = self->origin_ns;
}

int64_t
capture_clock_get_now (CaptureClock *self)
{
  return self->mode == MODE_LIVE ? read_clock (CLOCK_MONOTONIC) - self->origin_ns : MAX_TIME_NS;
}

static double
measure_rate (Sample from, Sample to)
{
  return (double) (to.time_ns - from.time_ns) / (double) MAX (to.ticks - from.ticks, 1);
}

/* The line is valid from @first_ticks on, and passes through @pivot_ns at the ticks of @now. */
/* The first remaining line is extended backwards. */
static void
discard_old_lines (CaptureClock *self)
{
  CaptureClockLine *first =
      &g_array_index (g_array_remove_range (self->lines, 0, MAX_LIVE_LINES / 2), CaptureClockLine, 0);

  first->n_ticks += first->first_ticks;
  first->first_ticks = 0;
}

static void
add_line_from (CaptureClock *self, uint64_t first_ticks, Sample now, int64_t pivot_ns, double ns_per_tick)
{
  CaptureClockLine line = { 0, UINT64_MAX, now.ticks, pivot_ns, ns_per_tick };

  if (self->lines->len > 0)
    {
      CaptureClockLine *previous = &g_array_index (self->lines, CaptureClockLine, self->lines->len - 1);

      previous->n_ticks = first_ticks - previous->first_ticks;
      line.first_ticks = first_ticks;
      line.n_ticks = UINT64_MAX - first_ticks;
    }

  if (self->mode == MODE_LIVE && self->lines->len == MAX_LIVE_LINES)
    discard_old_lines (self);
  g_array_append_val (self->lines, line);
  self->last = self->previous = now;
}

static void
add_line (CaptureClock *self, Sample now, int64_t pivot_ns, double ns_per_tick)
{
  add_line_from (self, now.ticks, now, pivot_ns, ns_per_tick);
}

static CaptureClock *
new_from_line (ClockMode mode, Sample start, double ns_per_tick)
{
  CaptureClock *self = g_new0 (CaptureClock, 1);

  self->mode = mode;
  self->lines = g_array_new (false, false, sizeof (CaptureClockLine));
  add_line (self, start, start.time_ns, ns_per_tick);

  return self;
}

CaptureClock *
capture_clock_new_recorded (uint64_t origin_ticks, uint64_t origin_ns, uint64_t frequency)
{
  CaptureClock *self =
      new_from_line (MODE_RECORDED, (Sample){ origin_ticks, 0 }, 1e9 / (double) MAX (frequency, 1));

  self->origin_ns = (int64_t) MIN (origin_ns, MAX_TIME_NS);
  return self;
}

CaptureClock *
capture_clock_new_fixed (uint64_t ticks, int64_t time_ns, uint64_t frequency)
{
  double ns_per_tick = 1e9 / (double) frequency;

  /* Times are truncated to integers, so a rate that is rounded down would make exact results 1 ns short. */
  if (fma (ns_per_tick, (double) frequency, -1e9) < 0)
    ns_per_tick = nextafter (ns_per_tick, INFINITY);

  return new_from_line (MODE_FIXED, (Sample){ ticks, time_ns }, ns_per_tick);
}

/* The counter ran on for @suspended_ns since the previous sample, while CLOCK_MONOTONIC did not. If the
 * machine was awake for less than that, the middle of the interval lies within the suspend, and no record
 * does. Otherwise a step in the line could fall inside any span, so time runs on instead. */
static void
add_suspend (CaptureClock *self, Sample now, int64_t suspended_ns, double ns_per_tick)
{
  int64_t awake_ns = now.time_ns - self->previous.time_ns;

  if (self->mode == MODE_LIVE || (!self->has_converted && awake_ns > 0 && awake_ns < suspended_ns))
    {
      add_line_from (self, now.ticks - (now.ticks - MIN (self->previous.ticks, now.ticks)) / 2, now,
                     now.time_ns, ns_per_tick);
      return;
    }

  suspended_ns = MIN (suspended_ns, MAX_TIME_NS - self->suspended_ns);
  self->suspended_ns += suspended_ns;
  now.time_ns += suspended_ns;
  add_line (self, now, now.time_ns, ns_per_tick);
}

static void
apply_sample (CaptureClock *self, Sample now)
{
  CaptureClockLine line = g_array_index (self->lines, CaptureClockLine, self->lines->len - 1);
  int64_t interval_ns = now.time_ns - self->last.time_ns;
  int64_t expected_ns = capture_clock_line_convert (&line, now.ticks, INT64_MAX);
  int64_t error_ns = now.time_ns - expected_ns;

  /* Too large for drift: the machine was suspended or migrated, and its counter ran on or was reset. */
  bool is_step = ABS (error_ns) > 10 * MS + MAX (interval_ns, 0) / 1000;

  if (is_step && error_ns < 0 && now.ticks > line.pivot_ticks)
    add_suspend (self, now, -error_ns, line.ns_per_tick);
  else if (is_step)
    {
      if (now.ticks <= line.pivot_ticks)
        g_array_set_size (self->lines, 0);
      add_line (self, now, now.time_ns, line.ns_per_tick);
    }
  else if (self->mode == MODE_RECORDED && !self->has_converted && interval_ns >= REVISE_INTERVAL_NS)
    {
      double ns_per_tick = measure_rate (self->last, now);

      g_array_index (self->lines, CaptureClockLine, self->lines->len - 1).ns_per_tick = ns_per_tick;
      add_line (self, now, now.time_ns, ns_per_tick);
    }
  else if (interval_ns >= SLEW_INTERVAL_NS && (ABS (error_ns) > TOLERANCE_NS || interval_ns > DAY_NS))
    {
      double slew = (double) error_ns / (double) (4 * interval_ns);

      add_line (self, now, expected_ns,
                measure_rate (self->last, now) * (1 + CLAMP (slew, -MAX_SLEW, MAX_SLEW)));
    }
  else
    self->previous = now;
}

void
capture_clock_update (CaptureClock *self)
{
  Sample now;

  while (self->lines->len == 0 && capture_clock_get_now (self) < FIRST_INTERVAL_NS)
    g_usleep (500);

  now = take_sample (self);
  if (self->lines->len == 0)
    add_line (self, now, now.time_ns, measure_rate (self->last, now));
  else
    apply_sample (self, now);
}

void
capture_clock_rewind_origin (CaptureClock *self, const CaptureSegmentHeader *shared, uint64_t oldest_ticks)
{
  CaptureSegmentHeader header = *shared;
  uint64_t start_ticks = capture_flight_get_start (&header, oldest_ticks);
  CaptureClockLine *first;
  double start_ns;
  int64_t shift_ns;

  if (header.custom_frequency != 0 || !capture_clock_can_convert (self, header.clock))
    return;

  capture_clock_update (self);
  first = &g_array_index (self->lines, CaptureClockLine, 0);
  if (header.clock == CAPTURE_CLOCK_MONOTONIC)
    start_ns = (double) start_ticks - (double) self->origin_ns;
  else
    {
      first->ns_per_tick = capture_flight_refine_rate (
          &header, first->pivot_ticks, (uint64_t) (first->pivot_ns + self->origin_ns), first->ns_per_tick);
      start_ns = (double) first->pivot_ns -
                 ((double) first->pivot_ticks - (double) start_ticks) * first->ns_per_tick;
    }

  /* No process is older than CLOCK_MONOTONIC's origin. */
  shift_ns = (int64_t) CLAMP (-start_ns, 0, (double) self->origin_ns);
  self->origin_ns -= shift_ns;
  self->wall_origin_ns -= shift_ns;
  self->last.time_ns += shift_ns;
  self->previous.time_ns += shift_ns;
  for (guint i = 0; i < self->lines->len; i++)
    g_array_index (self->lines, CaptureClockLine, i).pivot_ns += shift_ns;
}

void
capture_clock_add_sample (CaptureClock *self, uint64_t ticks, uint64_t monotonic_ns)
{
  Sample sample = { ticks, (int64_t) MIN (monotonic_ns, MAX_TIME_NS) - self->origin_ns + self->suspended_ns };

  /* A snapshot's chunks have ticks only. */
  if (monotonic_ns != 0 && sample.ticks > self->previous.ticks)
    apply_sample (self, sample);
}

int64_t
capture_clock_get_suspended_ns (CaptureClock *self)
{
  return self->suspended_ns;
}

bool
capture_clock_can_convert (CaptureClock *self, CaptureClockKind kind)
{
  return self->mode != MODE_LIVE || kind == CAPTURE_CLOCK_MONOTONIC || kind == CAPTURE_CLOCK_COUNTER;
}

CaptureClockLine
capture_clock_find_line (CaptureClock *self, CaptureClockKind kind, uint64_t ticks)
{
  guint low = 0;
  guint high = self->lines->len;

  self->has_converted = true;

  if (kind == CAPTURE_CLOCK_MONOTONIC && self->mode != MODE_FIXED)
    {
      uint64_t first = MIN (ticks, INT64_MAX / 4) / DAY_NS * DAY_NS;

      return (CaptureClockLine){ first, DAY_NS, first, (int64_t) first - self->origin_ns, 1 };
    }

  while (high - low > 1)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (self->lines, CaptureClockLine, middle).first_ticks <= ticks)
        low = middle;
      else
        high = middle;
    }

  return g_array_index (self->lines, CaptureClockLine, low);
}
