/* Reads the system clock for code that works without the library: the stopwatch, and
 * capture_clock_get_ticks() when the probes are compiled out. Internal: include capture.h instead. */
#ifndef CAPTURE_CLOCK_IMPL_H
#define CAPTURE_CLOCK_IMPL_H

#include <time.h>

#include "capture-impl.h"

#ifdef _WIN32

/* Declared as <windows.h> does, which has too many macros to force on a program. */
#ifdef __cplusplus
extern "C"
{
#endif
  union _LARGE_INTEGER;
  __declspec (dllimport) int __stdcall QueryPerformanceCounter (union _LARGE_INTEGER *ticks);
  __declspec (dllimport) int __stdcall QueryPerformanceFrequency (union _LARGE_INTEGER *frequency);
#ifdef __cplusplus
}
#endif

CAPTURE_IMPL_INLINE int64_t
capture_impl_read_system_ns (void)
{
  int64_t ticks = 0;
  int64_t frequency = 1;

  QueryPerformanceCounter (CAPTURE_IMPL_CAST (union _LARGE_INTEGER *, CAPTURE_IMPL_CAST (void *, &ticks)));
  QueryPerformanceFrequency (
      CAPTURE_IMPL_CAST (union _LARGE_INTEGER *, CAPTURE_IMPL_CAST (void *, &frequency)));
  return ticks / frequency * 1000000000 + ticks % frequency * 1000000000 / frequency;
}

#else

#ifdef CLOCK_MONOTONIC
#define CAPTURE_IMPL_READ_CLOCK(now) clock_gettime (CLOCK_MONOTONIC, now)
#elif defined(__linux__) && defined(__GNUC__)
/* -std=c11 hides POSIX, and it is too late to ask for it. On Linux the monotonic clock is number 1. */
#if defined(__USE_TIME_BITS64) && __TIMESIZE == 32
extern int capture_impl_clock_gettime (int id, struct timespec *now) __asm__ ("__clock_gettime64");
#else
extern int capture_impl_clock_gettime (int id, struct timespec *now) __asm__ ("clock_gettime");
#endif
#define CAPTURE_IMPL_READ_CLOCK(now) capture_impl_clock_gettime (1, now)
#elif defined(TIME_UTC)
#define CAPTURE_IMPL_READ_CLOCK(now) timespec_get (now, TIME_UTC)
#endif

CAPTURE_IMPL_INLINE int64_t
capture_impl_read_system_ns (void)
{
#ifdef CAPTURE_IMPL_READ_CLOCK
  struct timespec now;

  CAPTURE_IMPL_READ_CLOCK (&now);
  return now.tv_sec * INT64_C (1000000000) + now.tv_nsec;
#else
  return time (NULL) * INT64_C (1000000000);
#endif
}

#endif /* _WIN32 */
#endif /* CAPTURE_CLOCK_IMPL_H */
