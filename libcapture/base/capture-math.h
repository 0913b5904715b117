/* Arithmetic for comparators and for sums of times. */
#pragma once

#include <stdint.h>

/* Returns -1, 0 or 1. Evaluates each argument twice. */
#define CAPTURE_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Neither operand may be negative. */
static inline int64_t
capture_add_saturated (int64_t a, int64_t b)
{
  return a > INT64_MAX - b ? INT64_MAX : a + b;
}
