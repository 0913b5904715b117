/* Runs statistics-only.py, which compares a zone's cost in full and statistics-only recordings. */
#include "bench.h"

/* The zones of a run, for each zone of a round of the probes' part. */
static constexpr gint64 ZONE_FACTOR = 4;

bool
bench_statistics (const BenchOptions *options, GError **error)
{
  g_autofree char *directory = g_path_get_dirname (BENCH_KINDS);
  g_autofree char *path = g_build_filename (directory, "statistics-only.py", nullptr);
  g_autofree char *n_zones = g_strdup_printf ("%" G_GINT64_FORMAT, options->n_zones * ZONE_FACTOR);
  g_autoptr (GSubprocess) script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", path,
                                                     BENCH_BUILD, options->directory, n_zones, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
