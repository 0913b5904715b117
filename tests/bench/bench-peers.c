/* The same workloads through other profilers. That is mostly building and launching, so a script does it. */
#include "bench-trace.h"
#include "bench-workload.h"

#include <stdio.h>

/* Of the zones in a round of the probes' part: the peers are slower, and Tracy keeps them all in memory. */
#define SHARE 5

/* sysprof-capture needs this many times the space that bench_check_space() allows per span. */
#define PEER_SPACE_FACTOR 16

/* More would keep uftrace busy for minutes. */
#define MAX_REPORTED_SPANS 20000000

bool
bench_peers (const BenchOptions *options, GError **error)
{
  gint64 n_zones = MAX (options->n_zones / SHARE, 1);
  g_autofree char *n_zones_text = g_strdup_printf ("%" G_GINT64_FORMAT, n_zones);
  g_autoptr (GSubprocess) script = nullptr;

  if (!bench_check_space (options->directory, (double) n_zones * BENCH_N_ROUNDS * PEER_SPACE_FACTOR, error))
    return false;

  script =
      g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", BENCH_PEERS "/compare.py",
                        BENCH_BUILD, options->directory, G_STRINGIFY (BENCH_N_ROUNDS), n_zones_text, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}

bool
bench_report (const BenchOptions *options, GError **error)
{
  gint64 n_spans = MIN (options->n_spans, MAX_REPORTED_SPANS);
  g_autofree char *n_spans_text = g_strdup_printf ("%" G_GINT64_FORMAT, n_spans);
  const char *path = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, n_spans, error);
  g_autoptr (GSubprocess) script = nullptr;

  if (path == nullptr || !bench_check_space (options->directory, (double) n_spans * PEER_SPACE_FACTOR, error))
    return false;

  printf ("Reports on %s spans\n\n", n_spans_text);
  script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", BENCH_PEERS "/report.py",
                             BENCH_BUILD, options->directory, G_STRINGIFY (BENCH_N_ROUNDS), path,
                             n_spans_text, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
