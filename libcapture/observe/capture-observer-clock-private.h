/* The clock of all observations. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t
capture_observer_read_clock_ns (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec * INT64_C (1'000'000'000) + now.tv_nsec;
}

static inline int64_t
capture_observer_get_time_ns (void)
{
  return capture_observer_read_clock_ns (CLOCK_MONOTONIC);
}
