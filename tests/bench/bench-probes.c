/* What a zone costs the program, the collector and the disk. */
#include "bench-run.h"
#include "bench-workload.h"

#include <stdio.h>

#define TARGET_RECORDING_RATIO 1.15
#define TARGET_SELF_RECORDING_RATIO 1.5
#define TARGET_TOGETHER_RATIO 2.0
#define TARGET_IDLE_NS 0.5
#define TARGET_BYTES 1.75
#define TARGET_INDEX_PERCENT 15.0
#define TARGET_PYTHON_NS 250.0

/* A self-recorded zone needs this many times the space that bench_check_space() allows per span. */
#define RAW_SPACE_FACTOR 3

/* Medians over the rounds, then per-zone values of the whole run. */
typedef struct
{
  BenchCost baseline;
  BenchCost zone;
  BenchCost ratio; /* of the two within a round */
  double mean_baseline_ns;
  double mean_zone_ns;
  BenchRecordingCost recording_cost;
} Result;

static BenchCost
compute_median_cost (const BenchCost *costs)
{
  double wall_ns[BENCH_N_ROUNDS];
  double cpu_ns[BENCH_N_ROUNDS];

  for (guint i = 0; i < BENCH_N_ROUNDS; i++)
    {
      wall_ns[i] = costs[i].wall_ns;
      cpu_ns[i] = costs[i].cpu_ns;
    }

  return (BenchCost){ bench_compute_median (wall_ns, BENCH_N_ROUNDS),
                      bench_compute_median (cpu_ns, BENCH_N_ROUNDS) };
}

static bool
run_workload (const BenchOptions *options,
              BenchMode mode,
              const char *const *argv,
              Result *result,
              GError **error)
{
  int64_t n_zones = options->n_zones * BENCH_N_ROUNDS;
  BenchRound rounds[BENCH_N_ROUNDS];
  BenchCost baselines[BENCH_N_ROUNDS];
  BenchCost zones[BENCH_N_ROUNDS];
  BenchCost ratios[BENCH_N_ROUNDS];

  *result = (Result){ 0 };
  if (!bench_run (options, mode, (BenchProgram){ argv, n_zones, rounds, sizeof rounds },
                  &result->recording_cost, error))
    return false;

  for (guint i = 0; i < BENCH_N_ROUNDS; i++)
    {
      baselines[i] = rounds[i].baseline;
      zones[i] = rounds[i].zone;
      ratios[i] =
          (BenchCost){ zones[i].wall_ns / baselines[i].wall_ns, zones[i].cpu_ns / baselines[i].cpu_ns };
      result->mean_baseline_ns += baselines[i].cpu_ns / BENCH_N_ROUNDS;
      result->mean_zone_ns += zones[i].cpu_ns / BENCH_N_ROUNDS;
    }

  result->baseline = compute_median_cost (baselines);
  result->zone = compute_median_cost (zones);
  result->ratio = compute_median_cost (ratios);
  result->recording_cost.collector_ns /= (double) n_zones;
  result->recording_cost.file_bytes /= (double) n_zones;
  result->recording_cost.index_bytes /= (double) n_zones;
  return true;
}

static void
print_cost (const char *label, BenchCost cost)
{
  printf ("  %-30s %9.2f %9.2f", label, cost.wall_ns, cost.cpu_ns);
}

static void
print_recording (const char *label, const Result *result, double target_ratio)
{
  print_cost (label, result->zone);
  putchar ('\n');
  print_cost ("  / the reads", result->ratio);
  bench_print_target (result->ratio.wall_ns, target_ratio, " × the reads");
}

static void
print_recording_costs (const Result *empty, const Result *jittered)
{
  double together[] = { empty->mean_zone_ns + empty->recording_cost.collector_ns,
                        jittered->mean_zone_ns - jittered->mean_baseline_ns +
                            jittered->recording_cost.collector_ns };
  double index_percent = 100 * jittered->recording_cost.index_bytes / jittered->recording_cost.file_bytes;

  printf ("\n  %-30s %9s %9s\n", "a zone, over the whole run", "empty", "jittered");
  printf ("  %-30s %9.2f %9.2f\n", "the collector's CPU, ns", empty->recording_cost.collector_ns,
          jittered->recording_cost.collector_ns);
  printf ("  %-30s %9.2f %9.2f\n", "with the program's", together[0], together[1]);
  printf ("  %-30s %9.2f %9.2f", "  / the reads", together[0] / empty->mean_baseline_ns,
          together[1] / empty->mean_baseline_ns);
  bench_print_target (together[0] / empty->mean_baseline_ns, TARGET_TOGETHER_RATIO, " × the reads, if empty");
  printf ("  %-30s %9.2f %9.2f", "bytes in the file", empty->recording_cost.file_bytes,
          jittered->recording_cost.file_bytes);
  bench_print_target (jittered->recording_cost.file_bytes, TARGET_BYTES, " bytes, if jittered");
  printf ("  %-30s %9.2f %9.2f", "  % of them index",
          100 * empty->recording_cost.index_bytes / empty->recording_cost.file_bytes, index_percent);
  bench_print_target (index_percent, TARGET_INDEX_PERCENT, " %, if jittered");
}

static bool
print_tails (const BenchOptions *options, GError **error)
{
  gint64 n_made = options->n_zones * BENCH_N_ROUNDS;
  g_autofree char *n_zones = g_strdup_printf ("%" G_GINT64_FORMAT, n_made);
  const char *const argv[] = { BENCH_DIRECTORY "/bench-tail", n_zones, nullptr };
  const char *const labels[] = { "no probe", "recording", "self-recording" };
  BenchTail tails[3];

  /* The second run's loop with no probe is the one that is shown. */
  if (!bench_run (options, BENCH_SELF_RECORDED, (BenchProgram){ argv, n_made, tails + 1, 2 * sizeof *tails },
                  nullptr, error) ||
      !bench_run (options, BENCH_RECORDED, (BenchProgram){ argv, n_made, tails, 2 * sizeof *tails }, nullptr,
                  error))
    return false;

  printf ("\n  %-30s %9s %9s %9s %9s\n", "ns a probe and a counter read", "median", "99 %", "99.99 %",
          "worst");
  for (guint i = 0; i < G_N_ELEMENTS (tails); i++)
    printf ("  %-30s %9.0f %9.0f %9.0f %9.0f\n", labels[i], tails[i].p50_ns, tails[i].p99_ns,
            tails[i].p9999_ns, tails[i].max_ns);

  return true;
}

bool
bench_probes (const BenchOptions *options, GError **error)
{
  g_autofree char *n_zones = g_strdup_printf ("%" G_GINT64_FORMAT, options->n_zones);
  const char *const empty_argv[] = { BENCH_DIRECTORY "/bench-workload", "empty", n_zones, nullptr };
  const char *const nested_argv[] = { BENCH_DIRECTORY "/bench-workload", "nested", n_zones, nullptr };
  const char *const jittered_argv[] = { BENCH_DIRECTORY "/bench-workload", "jittered", n_zones, nullptr };
  Result idle;
  Result empty;
  Result nested;
  Result jittered;
  Result alone;
  Result flight;
  Result nested_flight;

  /* A virtual machine may have returned its free memory to the host, which makes each new page of the file
   * expensive. The second run reuses the pages that the first has freed. */
  Result first_alone;

  printf ("Probes: the median of %d rounds of %s zones, on one thread\n\n", BENCH_N_ROUNDS, n_zones);
  if (!bench_check_space (options->directory, (double) options->n_zones * BENCH_N_ROUNDS * RAW_SPACE_FACTOR,
                          error) ||
      !run_workload (options, BENCH_IDLE, empty_argv, &idle, error) ||
      !run_workload (options, BENCH_RECORDED, empty_argv, &empty, error) ||
      !run_workload (options, BENCH_RECORDED, nested_argv, &nested, error) ||
      !run_workload (options, BENCH_RECORDED, jittered_argv, &jittered, error) ||
      !run_workload (options, BENCH_FLIGHT, empty_argv, &flight, error) ||
      !run_workload (options, BENCH_FLIGHT, nested_argv, &nested_flight, error) ||
      !run_workload (options, BENCH_SELF_RECORDED, empty_argv, &first_alone, error) ||
      !run_workload (options, BENCH_SELF_RECORDED, empty_argv, &alone, error))
    return false;

  printf ("  %-30s %9s %9s   %s\n", "ns a zone, in the program", "wall", "CPU", "target, on wall time");
  print_cost ("two bare counter reads", empty.baseline);
  putchar ('\n');
  print_recording ("recording", &empty, TARGET_RECORDING_RATIO);
  print_recording ("recording, four deep", &nested, TARGET_RECORDING_RATIO);
  print_recording ("flight recorder", &flight, TARGET_RECORDING_RATIO);
  print_recording ("flight recorder, four deep", &nested_flight, TARGET_RECORDING_RATIO);
  print_recording ("self-recording", &alone, TARGET_SELF_RECORDING_RATIO);
  print_cost ("  the same, on the first run", first_alone.ratio);
  putchar ('\n');
  print_cost ("idle", idle.zone);
  bench_print_target (idle.zone.wall_ns, TARGET_IDLE_NS, " ns");
  print_recording_costs (&empty, &jittered);
  if (!print_tails (options, error))
    return false;

  printf ("\n  Every zone was in the trace, and none was lost.\n");
  return true;
}

bool
bench_python (const BenchOptions *options, GError **error)
{
  g_autofree char *n_zones = g_strdup_printf ("%" G_GINT64_FORMAT, options->n_zones);
  const char *search_path = "PYTHONPATH=" BENCH_PYTHON_PATH;
  const char *const argv[] = {
    "env",   search_path, BENCH_PYTHON, "-B", BENCH_PYTHON_WORKLOAD, G_STRINGIFY (BENCH_N_ROUNDS),
    n_zones, nullptr
  };
  Result idle;
  Result recorded;

  if (BENCH_PYTHON[0] == '\0')
    {
      printf ("Python: the module was not built\n");
      return true;
    }

  printf ("Python: the median of %d rounds of %s blocks\n\n", BENCH_N_ROUNDS, n_zones);
  if (!bench_check_space (options->directory, (double) options->n_zones * BENCH_N_ROUNDS, error) ||
      !run_workload (options, BENCH_IDLE, argv, &idle, error) ||
      !run_workload (options, BENCH_RECORDED, argv, &recorded, error))
    return false;

  printf ("  %-30s %9s %9s   %s\n", "ns a `with` block", "wall", "CPU", "target, on wall time");
  print_cost ("a lock, for comparison", recorded.baseline);
  putchar ('\n');
  print_cost ("a zone, recording", recorded.zone);
  bench_print_target (recorded.zone.wall_ns, TARGET_PYTHON_NS, " ns");
  print_cost ("a zone, idle", idle.zone);
  putchar ('\n');
  fflush (stdout);

  g_autoptr (GSubprocess) script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "env",
                                                     "PYTHONPATH=" BENCH_PYTHON_PATH ":" BENCH_DIRECTORY,
                                                     BENCH_PYTHON, "-B", BENCH_PYTHON_PROBES, nullptr);
  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
