/* Runs the scripts that measure the observer: observe.py and stalls.py. */
#include "bench.h"

/* @option may be nullptr. */
static bool
run_script (const char *path, const BenchOptions *options, const char *option, GError **error)
{
  g_autoptr (GSubprocess) script = g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", "-B", path,
                                                     BENCH_BUILD, options->directory, option, nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}

bool
bench_observe (const BenchOptions *options, GError **error)
{
  char seconds[G_ASCII_DTOSTR_BUF_SIZE];
  g_autofree char *option =
      g_strconcat ("--seconds=", g_ascii_dtostr (seconds, sizeof seconds, options->seconds), nullptr);

  return run_script (BENCH_OBSERVE, options, option, error) && bench_query_observations (options, error);
}

bool
bench_stalls (const BenchOptions *options, GError **error)
{
  return run_script (BENCH_STALLS, options, nullptr, error);
}
