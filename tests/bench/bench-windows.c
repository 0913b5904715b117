/* Runs bench-windows.py, which measures a zone under Wine. */
#include "bench.h"

/* It runs 15 rounds in each of 6 configurations. */
static constexpr gint64 MAX_ZONES = 500'000;

bool
bench_windows (const BenchOptions *options, GError **error)
{
  g_autofree char *n_zones = g_strdup_printf ("%" G_GINT64_FORMAT, MIN (options->n_zones, MAX_ZONES));
  g_autoptr (GSubprocess) script =
      g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", BENCH_WINDOWS, BENCH_BUILD,
                        options->directory, n_zones, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
