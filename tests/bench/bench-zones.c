#include "bench-zones.h"

#include <stdint.h>

#ifdef BENCH_PEER
#include BENCH_PEER
#else
#include <capture.h>
#define ZONE(name) CAPTURE_SCOPE (name)
#endif

/* For a profiler of functions, the ZONED ones are the zones, and no other is. */
#define PLAIN __attribute__ ((no_instrument_function))
#ifndef ZONED
#define ZONED static inline __attribute__ ((always_inline))
#endif

#ifndef BEGIN_THREAD
#define BEGIN_THREAD(index) ((void) (index))
#endif
#ifndef END_THREAD
#define END_THREAD(n_zones) ((n_zones) > 0)
#endif

static __thread uint64_t state __attribute__ ((tls_model ("initial-exec")));

/* Between 16 and 143 dependent multiplications. */
PLAIN __attribute__ ((noinline)) static void
work (void)
{
  uint64_t value = state;

  for (uint64_t n = 16 + (value >> 57); n > 0; n--)
    {
      value = value * 6364136223846793005U + 1442695040888963407U;
      BENCH_USE (value);
    }
  state = value;
}

ZONED void
empty (long turn)
{
  ZONE ("empty");
  BENCH_USE (turn);
}

ZONED void
inner (void)
{
  ZONE ("inner");
  work ();
}

ZONED void
outer (long n_inner)
{
  ZONE ("outer");
  work ();
  for (long i = 0; i < n_inner; i++)
    inner ();
}

PLAIN void
bench_run_empty_zones (long n_zones)
{
  /* An idle zone takes less time than a loop iteration. */
#pragma GCC unroll 4
  for (long i = 0; i < n_zones; i++)
    empty (i);
}

PLAIN void
bench_run_nested_zones (long n_zones)
{
  for (long i = 0; i < n_zones / 4; i++)
    {
      ZONE ("first");
      {
        ZONE ("second");
        {
          ZONE ("third");
          empty (i);
        }
      }
    }

  bench_run_empty_zones (n_zones % 4);
}

PLAIN void
bench_run_jittered_zones (long n_zones)
{
  for (; n_zones > 0; n_zones -= 4)
    outer (n_zones > 3 ? 3 : n_zones - 1);
}

PLAIN void
bench_run_jittered_work (long n_zones)
{
  for (long i = 0; i < n_zones; i++)
    work ();
}

PLAIN void
bench_begin_thread (int index)
{
  state = (uint64_t) index + 1;
  BEGIN_THREAD (index);
}

PLAIN int
bench_end_thread (long n_zones)
{
  return END_THREAD (n_zones);
}
