/* Runs bench-convert.py. */
#include "bench.h"

bool
bench_convert (const BenchOptions *options, GError **error)
{
  g_autoptr (GSubprocess) script =
      g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", BENCH_CONVERT,
                        BENCH_BUILD "/viewer/cli/prof-trace", options->directory, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
