/* The time range that a view shows.
 *
 * A double cannot resolve nanoseconds late in a long trace, and an integer cannot pan by one pixel when a
 * nanosecond is 50 pixels wide. So the start is an integer plus a fraction, and only offsets from it are
 * doubles. A position in the view is a fraction from 0 at the left edge to 1 at the right. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>

typedef struct
{
  int64_t from_ns;
  double fraction_ns; /* added to from_ns; at least 0 and below 1 */
  double span_ns;
} PvRange;

static inline double
pv_range_time_to_fraction (const PvRange *self, int64_t time_ns)
{
  return ((double) (time_ns - self->from_ns) - self->fraction_ns) / self->span_ns;
}

/* The last whole nanosecond at or before @fraction. */
static inline int64_t
pv_range_fraction_to_time (const PvRange *self, double fraction)
{
  return self->from_ns + (int64_t) floor (self->fraction_ns + fraction * self->span_ns);
}

/* The first whole nanosecond at or after the right edge. */
static inline int64_t
pv_range_get_to_ns (const PvRange *self)
{
  return self->from_ns + (int64_t) ceil (self->fraction_ns + self->span_ns);
}

static inline void
pv_range_shift (PvRange *self, double delta_ns)
{
  double offset_ns = self->fraction_ns + delta_ns;

  self->from_ns += (int64_t) floor (offset_ns);
  self->fraction_ns = offset_ns - floor (offset_ns);
}
