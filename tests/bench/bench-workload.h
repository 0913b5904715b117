/* The records that the measured programs write to their standard output. */
#pragma once

#include <capture.h>
#include <stdint.h>
#include <time.h>

#define BENCH_N_ROUNDS 21

/* The nanoseconds of one loop iteration. */
typedef struct
{
  double wall_ns;
  double cpu_ns; /* of the thread; excludes the time that it was preempted */
} BenchCost;

/* bench-workload writes one for each round of each thread. */
typedef struct
{
  BenchCost baseline; /* two bare counter reads, or the jittered work without its zones */
  BenchCost zone;
} BenchRound;

/* bench-tail writes two: for a loop that only reads the counter, and for one with a probe between the reads.
 */
typedef struct
{
  double p50_ns;
  double p99_ns;
  double p9999_ns;
  double max_ns;
} BenchTail;

static inline int64_t
bench_read_clock_ns (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t
bench_read_counter (void)
{
#if CAPTURE_IMPL_HAS_COUNTER
  return capture_impl_read_counter ();
#else
  return (uint64_t) bench_read_clock_ns (CLOCK_MONOTONIC);
#endif
}
