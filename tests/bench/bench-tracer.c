/* Runs python-tracer.py, which compares Python's call tracer with its peers. */
#include "bench.h"

bool
bench_tracer (const BenchOptions *options, GError **error)
{
  g_autoptr (GSubprocess) script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B",
                                                     BENCH_TRACER, BENCH_BUILD, options->directory, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
