/* Runs bench-import.py. */
#include "bench.h"

/* The space for the file and the import's temporary files, in the spans that bench_check_space() counts. */
#define SPANS_PER_MEGABYTE 250000

bool
bench_import (const BenchOptions *options, GError **error)
{
  char megabytes[G_ASCII_DTOSTR_BUF_SIZE];
  g_autoptr (GSubprocess) script = nullptr;

  if (!bench_check_space (options->directory, options->megabytes * SPANS_PER_MEGABYTE, error))
    return false;

  script =
      g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, error, "python3", BENCH_IMPORT, BENCH_BUILD, options->path,
                        g_ascii_dtostr (megabytes, sizeof megabytes, options->megabytes), nullptr);

  return script != nullptr && g_subprocess_wait_check (script, nullptr, error);
}
