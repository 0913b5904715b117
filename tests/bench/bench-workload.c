/* bench-workload empty|nested|jittered N_ZONES [N_THREADS]: the program that the benchmark measures, linked
 * with a profiler's shared library as any other is. In each round, each thread times a baseline and then
 * N_ZONES zones, so that a change in the machine's speed touches both alike. */
#include "bench-workload.h"
#include "bench-zones.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 64

typedef struct
{
  pthread_t id;
  int index;
  int has_recorded;
  BenchRound rounds[BENCH_N_ROUNDS];
} Thread;

static void (*run_baseline) (long n_turns);
static void (*run_zones) (long n_zones);
static long n_zones;
static pthread_barrier_t barrier;

static void
run_reads (long n_turns)
{
#pragma GCC unroll 4
  for (long i = 0; i < n_turns; i++)
    {
      BENCH_USE (bench_read_counter ());
      BENCH_USE (bench_read_counter ());
    }
}

static BenchCost
measure (void (*run) (long))
{
  int64_t cpu_ns;
  int64_t wall_ns;

  pthread_barrier_wait (&barrier);
  cpu_ns = bench_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  wall_ns = bench_read_clock_ns (CLOCK_MONOTONIC);
  run (n_zones);
  wall_ns = bench_read_clock_ns (CLOCK_MONOTONIC) - wall_ns;
  cpu_ns = bench_read_clock_ns (CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

  return (BenchCost){ (double) wall_ns / (double) n_zones, (double) cpu_ns / (double) n_zones };
}

static void *
run_thread (void *data)
{
  Thread *thread = data;

  bench_begin_thread (thread->index);
  for (int i = 0; i < BENCH_N_ROUNDS; i++)
    {
      thread->rounds[i].baseline = measure (run_baseline);
      thread->rounds[i].zone = measure (run_zones);
    }
  thread->has_recorded = bench_end_thread (n_zones * BENCH_N_ROUNDS);

  return NULL;
}

int
main (int argc, char **argv)
{
  static Thread threads[MAX_THREADS];
  long n_threads = argc == 4 ? strtol (argv[3], NULL, 10) : 1;

  n_zones = argc >= 3 ? strtol (argv[2], NULL, 10) : 0;
  if (n_zones <= 0 || n_threads <= 0 || n_threads > MAX_THREADS)
    return 2;

  run_baseline = run_reads;
  run_zones = strcmp (argv[1], "nested") == 0 ? bench_run_nested_zones : bench_run_empty_zones;
  if (strcmp (argv[1], "jittered") == 0)
    {
      run_baseline = bench_run_jittered_work;
      run_zones = bench_run_jittered_zones;
    }

  pthread_barrier_init (&barrier, NULL, (unsigned) n_threads);

  for (int i = 1; i < n_threads; i++)
    {
      threads[i].index = i;
      if (pthread_create (&threads[i].id, NULL, run_thread, &threads[i]) != 0)
        return 1;
    }
  run_thread (&threads[0]);

  for (int i = 0; i < n_threads; i++)
    {
      if (i > 0)
        pthread_join (threads[i].id, NULL);
      if (!threads[i].has_recorded)
        fprintf (stderr, "bench-workload: the profiler lacks zones of thread %d\n", i);
      if (!threads[i].has_recorded || fwrite (threads[i].rounds, sizeof threads[i].rounds, 1, stdout) != 1)
        return 1;
    }

  return 0;
}
