/* Runs probe-kinds.py, which measures every kind of probe. */
#include "bench.h"

/* The events of a large run, for each zone of a round of the probes' part. */
static constexpr gint64 EVENTS_PER_ZONE = 4;

bool
bench_kinds (const BenchOptions *options, GError **error)
{
  g_autofree char *events =
      g_strdup_printf ("--events=%" G_GINT64_FORMAT, options->n_zones * EVENTS_PER_ZONE);
  g_autoptr (GSubprocess) script = g_subprocess_new (
      G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", BENCH_KINDS, BENCH_BUILD, options->directory, events,
      "--python", BENCH_PYTHON, "--python-path", BENCH_PYTHON_PATH, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
