/* Implements the stopwatch's measurements and statistics. Internal: include capture-timer.h instead. */
#ifndef CAPTURE_TIMER_IMPL_H
#define CAPTURE_TIMER_IMPL_H

#include <string.h>

#include "capture-clock-impl.h"

#ifdef __cplusplus
#define CAPTURE_IMPL_TIMER_CAST(type, value) static_cast<type> (value)
#else
#define CAPTURE_IMPL_TIMER_CAST(type, value) ((type) (value))
#endif
#define CAPTURE_IMPL_TIMER_REAL(value) CAPTURE_IMPL_TIMER_CAST (double, value)

/* Every field is given, to keep -Wextra quiet. */
#define CAPTURE_IMPL_TIMER_INIT(name, group, file, line)                                                     \
  { name, group, file, line, 0, { 0, 0, 0, 0 }, 0, 0, 0, 0, 0, NULL, NULL, { { NULL, 0 }, NULL, 0 }, { 0 } }

CAPTURE_TIMER_API int64_t
capture_impl_timer_read_ns (const CaptureTimer *self)
{
  return self->clock ? self->clock (self->clock_data) : capture_impl_read_system_ns ();
}

CAPTURE_TIMER_API void
capture_impl_timer_init (CaptureTimer *self,
                         const char *name,
                         size_t length,
                         const char *group,
                         const char *file,
                         uint32_t line)
{
  size_t n = 0;

  memset (self, 0, sizeof *self);
  self->group = group;
  self->file = file;
  self->line = line;
  if (!name)
    return;

  for (; n < length && n < sizeof self->name - 1 && name[n] != '\0'; n++)
    self->name[n] = name[n];

  /* Truncates at a character boundary. */
  while (n > 0 && n < length && (name[n] & 0xc0) == 0x80)
    self->name[--n] = '\0';
}

CAPTURE_TIMER_API void
capture_timer_set_clock (CaptureTimer *self, CaptureTimerClock read_ns, void *data)
{
  if (self->state != CAPTURE_TIMER_STOPPED)
    return;

  self->clock = read_ns;
  self->clock_data = data;
}

CAPTURE_TIMER_API void
capture_timer_start (CaptureTimer *self)
{
  capture_timer_cancel (self);
  self->state = CAPTURE_TIMER_RUNNING;
  self->sample_ns = 0;

#if CAPTURE_IMPL_ENABLED
  if (self->name[0] != '\0' && capture_impl_is_recording ())
    {
      const CaptureImplSite model = { 0, CAPTURE_IMPL_SITE_START_ID, self->line, self->group, "", self->file,
                                      "" };

      capture_impl_span_start (&self->span,
                               capture_impl_v1_name_site (&model, self->name, sizeof self->name));
    }
#endif

  /* Last, so that the cost of recording stays outside the sample. */
  self->lap_start_ns = capture_impl_timer_read_ns (self);
}

CAPTURE_TIMER_API void
capture_impl_timer_end_lap (CaptureTimer *self)
{
  self->lap_ns = capture_timer_get_current_lap_ns (self);
  self->sample_ns += self->lap_ns;
}

CAPTURE_TIMER_API void
capture_timer_pause (CaptureTimer *self)
{
  if (self->state != CAPTURE_TIMER_RUNNING)
    return;

  capture_impl_timer_end_lap (self);
  self->state = CAPTURE_TIMER_PAUSED;
  CAPTURE_IMPL_SPAN_EMIT (&self->span, PAUSE_ID, 0);
}

CAPTURE_TIMER_API void
capture_timer_continue (CaptureTimer *self)
{
  if (self->state != CAPTURE_TIMER_PAUSED)
    return;

  CAPTURE_IMPL_SPAN_EMIT (&self->span, RESUME_ID, 0);
  self->state = CAPTURE_TIMER_RUNNING;
  self->lap_start_ns = capture_impl_timer_read_ns (self);
}

CAPTURE_TIMER_API int64_t
capture_timer_stop (CaptureTimer *self)
{
  if (self->state == CAPTURE_TIMER_STOPPED)
    return 0;

  if (self->state == CAPTURE_TIMER_RUNNING)
    capture_impl_timer_end_lap (self);
  self->state = CAPTURE_TIMER_STOPPED;
  CAPTURE_IMPL_SPAN_EMIT (&self->span, STOP_ID, 0);
  capture_timer_add_sample (self, self->sample_ns);

  return self->sample_ns;
}

CAPTURE_TIMER_API void
capture_timer_cancel (CaptureTimer *self)
{
  if (self->state == CAPTURE_TIMER_STOPPED)
    return;

  CAPTURE_IMPL_SPAN_EMIT (&self->span, CANCEL_ID, 0);
  self->state = CAPTURE_TIMER_STOPPED;
  self->lap_ns = 0;
  self->sample_ns = 0;
}

CAPTURE_TIMER_API void
capture_timer_reset (CaptureTimer *self)
{
  capture_timer_cancel (self);
  memset (&self->figures, 0, sizeof self->figures);
  self->mean_ns = 0;
  self->squared_deviations = 0;
  self->lap_ns = 0;
  self->sample_ns = 0;
}

/* Returns the total of the finished samples plus @ns, saturated at INT64_MAX. */
CAPTURE_TIMER_API int64_t
capture_impl_timer_add_total (const CaptureTimer *self, int64_t ns)
{
  return ns < INT64_MAX - self->figures.total_ns ? self->figures.total_ns + ns : INT64_MAX;
}

/* Merges two sets of samples by their means and squared deviations. Sums of squares would suffer catastrophic
 * cancellation when the samples are large and similar. */
CAPTURE_TIMER_API void
capture_impl_timer_merge_samples (CaptureTimer *self,
                                  CaptureTimerFigures more,
                                  double mean_ns,
                                  double deviations)
{
  CaptureTimerFigures *own = &self->figures;
  double n_own = CAPTURE_IMPL_TIMER_REAL (own->n_samples);
  double n_more = CAPTURE_IMPL_TIMER_REAL (more.n_samples);
  double difference = mean_ns - self->mean_ns;
  double shift;

  if (more.n_samples == 0)
    return;

  shift = difference * (n_more / (n_own + n_more));
  self->mean_ns += shift;
  self->squared_deviations += deviations + difference * shift * n_own;

  if (own->n_samples == 0 || more.min_ns < own->min_ns)
    own->min_ns = more.min_ns;
  if (more.max_ns > own->max_ns)
    own->max_ns = more.max_ns;
  own->total_ns = capture_impl_timer_add_total (self, more.total_ns);
  own->n_samples += more.n_samples;
}

CAPTURE_TIMER_API void
capture_timer_add_sample (CaptureTimer *self, int64_t ns)
{
  const int64_t sample_ns = ns > 0 ? ns : 0;
  const CaptureTimerFigures one = { 1, sample_ns, sample_ns, sample_ns };

  capture_impl_timer_merge_samples (self, one, CAPTURE_IMPL_TIMER_REAL (sample_ns), 0);
}

CAPTURE_TIMER_API void
capture_timer_merge (CaptureTimer *self, const CaptureTimer *other)
{
  capture_impl_timer_merge_samples (self, other->figures, other->mean_ns, other->squared_deviations);
}

CAPTURE_TIMER_API const char *
capture_timer_get_name (const CaptureTimer *self)
{
  return self->name;
}

CAPTURE_TIMER_API CaptureTimerState
capture_timer_get_state (const CaptureTimer *self)
{
  return CAPTURE_IMPL_TIMER_CAST (CaptureTimerState, self->state);
}

CAPTURE_TIMER_API int64_t
capture_timer_get_current_lap_ns (const CaptureTimer *self)
{
  int64_t now_ns;

  if (self->state != CAPTURE_TIMER_RUNNING)
    return self->lap_ns;

  now_ns = capture_impl_timer_read_ns (self);
  return now_ns > self->lap_start_ns ? now_ns - self->lap_start_ns : 0;
}

CAPTURE_TIMER_API int64_t
capture_timer_get_current_total_ns (const CaptureTimer *self)
{
  return self->sample_ns +
         (self->state == CAPTURE_TIMER_RUNNING ? capture_timer_get_current_lap_ns (self) : 0);
}

CAPTURE_TIMER_API int64_t
capture_timer_get_elapsed_ns (const CaptureTimer *self)
{
  return self->state != CAPTURE_TIMER_STOPPED ? capture_timer_get_current_total_ns (self) : 0;
}

CAPTURE_TIMER_API int64_t
capture_timer_get_cumulative_ns (const CaptureTimer *self)
{
  return capture_impl_timer_add_total (self, capture_timer_get_elapsed_ns (self));
}

CAPTURE_TIMER_API int64_t
capture_timer_get_accumulated_ns (const CaptureTimer *self)
{
  return capture_impl_timer_add_total (self, self->state != CAPTURE_TIMER_STOPPED ? self->sample_ns : 0);
}

CAPTURE_TIMER_API uint64_t
capture_timer_get_n_samples (const CaptureTimer *self)
{
  return self->figures.n_samples;
}

CAPTURE_TIMER_API int64_t
capture_timer_get_total_ns (const CaptureTimer *self)
{
  return self->figures.total_ns;
}

CAPTURE_TIMER_API int64_t
capture_timer_get_min_ns (const CaptureTimer *self)
{
  return self->figures.min_ns;
}

CAPTURE_TIMER_API int64_t
capture_timer_get_max_ns (const CaptureTimer *self)
{
  return self->figures.max_ns;
}

CAPTURE_TIMER_API double
capture_timer_get_mean_ns (const CaptureTimer *self)
{
  return self->mean_ns;
}

CAPTURE_TIMER_API double
capture_timer_get_variance (const CaptureTimer *self)
{
  uint64_t n = self->figures.n_samples;

  return n > 1 ? self->squared_deviations / CAPTURE_IMPL_TIMER_REAL (n - 1) : 0;
}

/* Newton's method, converging from above, so that the program need not link with -lm. */
CAPTURE_TIMER_API double
capture_timer_get_stddev_ns (const CaptureTimer *self)
{
  double variance = capture_timer_get_variance (self);
  double next = variance + 1;
  double root;

  if (variance <= 0)
    return 0;

  do
    {
      root = next;
      next = (root + variance / root) / 2;
    }
  while (next < root);

  return root;
}

#endif /* CAPTURE_TIMER_IMPL_H */
