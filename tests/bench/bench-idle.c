/* Measures the library's overhead in a process that is not being recorded. */
#include "bench-run.h"
#include "bench-workload.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TARGET_START_MS 0.2
#define TARGET_RESIDENT_KB 256.0

#define N_STARTS 301
#define N_STATUS_SAMPLES 100

typedef struct
{
  const char *path;
  double lifetime_ms[N_STARTS];
  double cpu_ms[N_STARTS];
  double resident_kb; /* a mean, because the kernel maps 64 KB at a time, as addresses happen to fall */
  double n_threads;
} Program;

/* Not through GLib, whose overhead would dominate the measurement. */
static bool
time_process (Program *program, guint turn, GError **error)
{
  char *const argv[] = { (char *) program->path, nullptr };
  int64_t start_ns = bench_read_clock_ns (CLOCK_MONOTONIC);
  struct rusage usage;
  int status = -1;
  pid_t pid;

  if (posix_spawn (&pid, program->path, nullptr, nullptr, argv, environ) != 0 ||
      wait4 (pid, &status, 0, &usage) != pid || status != 0)
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "%s failed", program->path);
      return false;
    }

  program->lifetime_ms[turn] = (double) (bench_read_clock_ns (CLOCK_MONOTONIC) - start_ns) / 1e6;
  program->cpu_ms[turn] = (double) (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
                          (double) (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
  return true;
}

static bool
read_status (Program *program, GError **error)
{
  g_autoptr (GSubprocess) process =
      g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE, error, program->path, "status", nullptr);
  g_autofree char *text = nullptr;

  if (process == nullptr ||
      !g_subprocess_communicate_utf8 (process, nullptr, nullptr, &text, nullptr, error) ||
      !g_subprocess_wait_check (process, nullptr, error))
    return false;

  program->resident_kb += bench_find_field (text, "Rss") / N_STATUS_SAMPLES;
  program->n_threads = MAX (program->n_threads, bench_find_field (text, "Threads"));
  return true;
}

static void
print_row (const char *label, int n_decimals, double with, double without, double target, const char *unit)
{
  printf ("  %-30s %9.*f %9.*f %9.*f", label, n_decimals, without, n_decimals, with, n_decimals,
          with - without);
  bench_print_target (with - without, target, unit);
}

bool
bench_idle (const BenchOptions *options, GError **error)
{
  Program with = { BENCH_DIRECTORY "/bench-start" };
  Program without = { BENCH_DIRECTORY "/bench-start-bare" };

  printf ("Idle: a program of one zone, started %d times with the library and without\n\n", N_STARTS);
  for (guint i = 0; i < N_STARTS; i++)
    if (!time_process (&with, i, error) || !time_process (&without, i, error))
      return false;
  for (guint i = 0; i < N_STATUS_SAMPLES; i++)
    if (!read_status (&with, error) || !read_status (&without, error))
      return false;

  printf ("  %-30s %9s %9s %9s\n", "", "without", "with", "added");
  print_row ("ms from start to exit", 3, bench_compute_median (with.lifetime_ms, N_STARTS),
             bench_compute_median (without.lifetime_ms, N_STARTS), TARGET_START_MS, " ms");
  print_row ("  of CPU time", 3, bench_compute_median (with.cpu_ms, N_STARTS),
             bench_compute_median (without.cpu_ms, N_STARTS), TARGET_START_MS, " ms");
  print_row ("KB resident", 0, with.resident_kb, without.resident_kb, TARGET_RESIDENT_KB, " KB");
  print_row ("threads", 0, with.n_threads, without.n_threads, 0, "");

  return true;
}
