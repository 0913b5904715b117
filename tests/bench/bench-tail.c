/* bench-tail N_ZONES: times each probe of that many zones by itself. */
#include "bench-workload.h"

#include <stdio.h>
#include <stdlib.h>

/* A bin for each number of ticks. The last is for all the rest, some hundreds of microseconds and up. */
#define N_BINS (1 << 20)

static uint32_t bins[N_BINS];
static uint64_t max_ticks;

static inline void
add_sample (uint64_t ticks)
{
  bins[ticks < N_BINS ? ticks : N_BINS - 1]++;
  max_ticks = ticks > max_ticks ? ticks : max_ticks;
}

/* By nearest rank. */
static double
find_percentile (double percent, long n_probes)
{
  double n_below = 0;
  long bin = 0;

  while ((n_below += bins[bin]) < percent / 100 * (double) n_probes)
    bin++;

  return (double) bin;
}

__attribute__ ((always_inline)) static inline BenchTail
measure (long n_zones, int has_probes)
{
  int64_t start_ns = bench_read_clock_ns (CLOCK_MONOTONIC);
  uint64_t start_ticks = bench_read_counter ();
  double ns_per_tick;

  /* This maps the pages too. */
  for (long i = 0; i < N_BINS; i++)
    bins[i] = 0;
  max_ticks = 0;

  for (long i = 0; i < n_zones; i++)
    {
      uint64_t before = bench_read_counter ();
      uint64_t between;
      uint64_t after;

      if (has_probes)
        CAPTURE_BEGIN ("timed");
      between = bench_read_counter ();
      if (has_probes)
        CAPTURE_END ("timed");
      after = bench_read_counter ();

      add_sample (between > before ? between - before : 0);
      add_sample (after > between ? after - between : 0);
    }

  ns_per_tick = (double) (bench_read_clock_ns (CLOCK_MONOTONIC) - start_ns) /
                (double) (bench_read_counter () - start_ticks);

  return (BenchTail){ find_percentile (50, 2 * n_zones) * ns_per_tick,
                      find_percentile (99, 2 * n_zones) * ns_per_tick,
                      find_percentile (99.99, 2 * n_zones) * ns_per_tick, (double) max_ticks * ns_per_tick };
}

int
main (int argc, char **argv)
{
  long n_zones = argc == 2 ? strtol (argv[1], NULL, 10) : 0;
  BenchTail tails[2];

  if (n_zones <= 0)
    return 2;

  tails[0] = measure (n_zones, 0);
  tails[1] = measure (n_zones, 1);

  return fwrite (tails, sizeof tails, 1, stdout) == 1 ? 0 : 1;
}
