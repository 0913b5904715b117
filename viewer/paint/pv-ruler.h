/* The time ruler. At high zoom its labels are relative to a round base time, which is shown once beside
 * them. */
#pragma once

#include "session/core/pv-range.h"

#include "pv-painter.h"

typedef struct
{
  int64_t first_ns; /* the last tick at or before the left edge */
  int64_t step_ns;
  int64_t unit_ns; /* of the labels; 0 if they are absolute times */
  int64_t base_ns;
} PvTicks;

PvTicks pv_ticks_choose (const PvMetrics *metrics, const PvRange *range, double width);
char *pv_ticks_format (const PvTicks *self, int64_t time_ns);

/* "31.2 s +", or "" if the labels need no base. */
char *pv_ticks_format_base (const PvTicks *self);

/* Paints an area of @width by PvMetrics.ruler_height. Omits labels that overlap the interval from
 * @covered_from to @covered_to. */
void pv_paint_ruler (PvPainter *painter,
                     cairo_t *cr,
                     const PvRange *range,
                     double width,
                     double covered_from,
                     double covered_to);
