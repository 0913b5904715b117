/* Whether merging takes time in proportion to the data. */
#include "bench-trace.h"
#include "load/capture-open-all.h"

#include <glib/gstdio.h>
#include <stdio.h>

#define MAX_FILES 1000

static bool
measure (const BenchOptions *options, const char *const *paths, guint n_files, int64_t n_each, GError **error)
{
  gint64 start_us = g_get_monotonic_time ();
  g_autoptr (CaptureTrace) trace =
      capture_merge_files (paths + MAX_FILES - n_files, nullptr, options->path, nullptr, nullptr, error);
  double elapsed_us = (double) (g_get_monotonic_time () - start_us);

  g_unlink (options->path);
  if (trace == nullptr || !bench_check_spans (trace, n_each * n_files, error))
    return false;

  printf ("  %5u files %9.2f s %9.0f ns a span\n", n_files, elapsed_us / 1e6,
          1e3 * elapsed_us / (double) (n_each * n_files));
  return true;
}

bool
bench_merge (const BenchOptions *options, GError **error)
{
  int64_t n_each = MAX (options->n_spans / MAX_FILES, 100);
  const char *path = bench_provide_trace (options, BENCH_SHAPE_DEFAULT, n_each, error);
  g_auto (GStrv) paths = g_new0 (char *, MAX_FILES + 1);
  g_autofree char *bytes = nullptr;
  gsize size;
  bool is_done = path != nullptr &&
                 bench_check_space (options->directory, 2 * (double) options->n_spans, error) &&
                 g_file_get_contents (path, &bytes, &size, error);

  printf ("Merging files of %.0f spans each\n\n", (double) n_each);
  for (guint i = 0; i < MAX_FILES && is_done; i++)
    {
      paths[i] = g_strdup_printf ("%s.%u", options->path, i);
      is_done =
          g_file_set_contents_full (paths[i], bytes, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0600, error);
    }

  for (guint n_files = 10; n_files <= MAX_FILES && is_done; n_files *= 10)
    is_done = measure (options, (const char *const *) paths, n_files, n_each, error);

  for (char **copy = paths; *copy != nullptr; copy++)
    g_unlink (*copy);

  return is_done;
}
