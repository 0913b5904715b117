/* bench-flat-out SECONDS: makes empty zones for that long, and writes how many as an int64_t. */
#include "bench-workload.h"
#include "bench-zones.h"

#include <stdio.h>
#include <stdlib.h>

#define ZONES_PER_CLOCK_READ 100000

int
main (int argc, char **argv)
{
  double seconds = argc == 2 ? strtod (argv[1], NULL) : 0;
  int64_t end_ns = bench_read_clock_ns (CLOCK_MONOTONIC) + (int64_t) (seconds * 1e9);
  int64_t n_zones = 0;

  for (; n_zones == 0 || bench_read_clock_ns (CLOCK_MONOTONIC) < end_ns; n_zones += ZONES_PER_CLOCK_READ)
    bench_run_empty_zones (ZONES_PER_CLOCK_READ);

  return fwrite (&n_zones, sizeof n_zones, 1, stdout) == 1 ? 0 : 1;
}
