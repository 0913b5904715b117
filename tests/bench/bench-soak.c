/* Records one thread at its maximum rate with the default buffer, and checks for lost spans and memory
 * growth. */
#include "bench-run.h"
#include "trace/capture-info.h"

#include <stdio.h>

#define N_QUARTERS 4
#define SAMPLES_PER_QUARTER 25

/* Memory counts as flat if it grows by no more than this after the first quarter. The program's is the most
 * of the buffer that it has ever needed, which one stall of the collector for 20 ms raises by as much. */
#define FLAT_MB 16.0

/* An upper bound on any machine's rate, for bench_check_space(). */
#define MAX_SPANS_PER_SECOND 1e7

/* The peak in each quarter of the run. */
typedef struct
{
  const char *label;
  const char *field;
  char *path;
  double peak_mb[N_QUARTERS];
} Gauge;

static void
sample_memory (Gauge *gauge, guint quarter)
{
  g_autofree char *status = nullptr;

  if (g_file_get_contents (gauge->path, &status, nullptr, nullptr))
    gauge->peak_mb[quarter] = MAX (gauge->peak_mb[quarter], bench_find_field (status, gauge->field) / 1024);
}

static void
print_gauge (const Gauge *gauge)
{
  double growth_mb = 0;

  printf ("  %-30s", gauge->label);
  for (guint i = 0; i < N_QUARTERS; i++)
    {
      printf (" %9.1f", gauge->peak_mb[i]);
      growth_mb = MAX (growth_mb, gauge->peak_mb[i] - gauge->peak_mb[0]);
    }
  bench_print_target (growth_mb, FLAT_MB, " MB of growth");
}

static void
monitor_recording (Gauge *program, Gauge *collector, double seconds)
{
  gint64 start_us = g_get_monotonic_time ();

  for (guint i = 0; i < N_QUARTERS * SAMPLES_PER_QUARTER; i++)
    {
      gint64 due_us = start_us + (gint64) (seconds * 1e6 * (i + 0.5) / (N_QUARTERS * SAMPLES_PER_QUARTER));

      g_usleep ((gulong) MAX (due_us - g_get_monotonic_time (), 0));
      sample_memory (program, i / SAMPLES_PER_QUARTER);
      sample_memory (collector, i / SAMPLES_PER_QUARTER);
    }
}

bool
bench_soak (const BenchOptions *options, GError **error)
{
  char seconds[G_ASCII_DTOSTR_BUF_SIZE];
  const char *const argv[] = { BENCH_DIRECTORY "/bench-flat-out",
                               g_ascii_dtostr (seconds, sizeof seconds, options->seconds), nullptr };
  g_autoptr (CaptureRecorder) recorder = nullptr;
  g_autofree char *program_status = nullptr;

  /* The buffer is mapped by both, and is counted as the program's. */
  Gauge program = { "the program, with its buffer", "VmRSS" };
  Gauge collector = { "the collector", "RssAnon", "/proc/self/status" };
  GSubprocess *process;
  gint64 exit_us;
  CaptureInfo info;
  int64_t n_zones;

  printf ("Soak: one thread making empty zones for %g s, with the default buffer\n\n", options->seconds);
  if (!bench_check_space (options->directory, options->seconds * MAX_SPANS_PER_SECOND, error) ||
      (recorder = bench_launch (options, argv, error)) == nullptr)
    return false;

  process = capture_recorder_get_subprocess (recorder);
  program.path = program_status =
      g_strconcat ("/proc/", g_subprocess_get_identifier (process), "/status", nullptr);
  monitor_recording (&program, &collector, options->seconds);
  if (!bench_read_output (process, &n_zones, sizeof n_zones, error))
    return false;

  exit_us = g_get_monotonic_time ();
  if (!capture_recorder_wait (recorder, error))
    return false;

  info = capture_trace_get_info (capture_recorder_get_trace (recorder));
  if (info.n_spans + info.n_lost != (uint64_t) n_zones)
    return bench_check_spans (capture_recorder_get_trace (recorder), n_zones, error);

  printf ("  %-30s %9.1f\n", "millions of zones", (double) n_zones / 1e6);
  printf ("  %-30s %9.0f", "zones lost", (double) info.n_lost);
  bench_print_target ((double) info.n_lost, 0, "");
  printf ("  %-30s %9.2f\n", "s from exit to closed file",
          (double) (g_get_monotonic_time () - exit_us) / 1e6);
  printf ("\n  %-30s %9s %9s %9s %9s\n", "peak MB resident, by quarter", "1", "2", "3", "4");
  print_gauge (&program);
  print_gauge (&collector);

  return true;
}
