/* ./dev bench. docs/performance.md gives the method. */
#include "bench.h"
#include "trace/capture-info.h"

#include <inttypes.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Several times the size of a span on disk, so that the disk is never filled. */
#define BYTES_PER_SPAN 8

/* clang-format off */
static const struct
{
  const char *name;
  bool (*run) (const BenchOptions *options, GError **error);
} parts[] = {
  { "probes", bench_probes },
  { "kinds", bench_kinds },
  { "windows", bench_windows },
  { "statistics", bench_statistics },
  { "idle", bench_idle },
  { "peers", bench_peers },
  { "soak", bench_soak },
  { "python", bench_python },
  { "tracer", bench_tracer },
  { "queries", bench_queries },
  { "sql", bench_sql },
  { "rebuild", bench_rebuild },
  { "merge", bench_merge },
  { "report", bench_report },
  { "import", bench_import },
  { "convert", bench_convert },
  { "observe", bench_observe },
  { "stalls", bench_stalls },
  { "paint", bench_paint },
  { "window", bench_window },
  { "live", bench_live },
  { "shapes", bench_shapes },
};
/* clang-format on */

static const char *path_to_remove;

static int
compare_doubles (const void *a, const void *b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

double
bench_compute_median (double *values, guint n_values)
{
  qsort (values, n_values, sizeof *values, compare_doubles);

  return values[n_values / 2];
}

void
bench_print_target (double value, double limit, const char *unit)
{
  printf ("   at most %g%s: %s\n", limit, unit, value <= limit ? "met" : "MISSED");
}

bool
bench_check_space (const char *directory, double n_spans, GError **error)
{
  g_autoptr (GFile) file = g_file_new_for_path (directory);
  g_autoptr (GFileInfo) info =
      g_file_query_filesystem_info (file, G_FILE_ATTRIBUTE_FILESYSTEM_FREE, nullptr, error);
  double free_bytes;

  if (info == nullptr)
    return false;

  free_bytes = (double) g_file_info_get_attribute_uint64 (info, G_FILE_ATTRIBUTE_FILESYSTEM_FREE);
  if (free_bytes >= n_spans * BYTES_PER_SPAN)
    return true;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE, "%s has %.0f MB free and needs %.0f; try --directory",
               directory, free_bytes / 1e6, n_spans * BYTES_PER_SPAN / 1e6);
  return false;
}

bool
bench_check_spans (CaptureTrace *trace, int64_t n_expected, GError **error)
{
  CaptureInfo info = capture_trace_get_info (trace);

  if (info.n_spans == (uint64_t) n_expected && info.n_lost == 0)
    return true;

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
               "the trace has %" PRIu64 " of %" PRId64 " spans, with %" PRIu64 " lost", info.n_spans,
               n_expected, info.n_lost);
  return false;
}

static void
remove_file_and_raise (int number)
{
  unlink (path_to_remove);
  signal (number, SIG_DFL);
  raise (number);
}

static bool
has_part (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    if (g_str_equal (name, parts[i].name))
      return true;

  return false;
}

static int
run_parts (BenchOptions *options, const char *only)
{
  g_autofree char *name = g_strdup_printf ("prof-viewer-bench-%08x.pvtrace", g_random_int ());
  g_autoptr (GError) error = nullptr;
  g_auto (GStrv) names = g_strsplit (only != nullptr ? only : "", ",", -1);
  guint n_run = 0;

  for (char **requested = names; *requested != nullptr; requested++)
    if (!has_part (*requested))
      {
        fprintf (stderr, "bench: --only: unknown part %s\n", *requested);
        return 2;
      }

  path_to_remove = options->path = g_build_filename (options->directory, name, nullptr);
  signal (SIGINT, remove_file_and_raise);
  signal (SIGTERM, remove_file_and_raise);
  signal (SIGHUP, remove_file_and_raise);
  signal (SIGPIPE, remove_file_and_raise);

  for (guint i = 0; i < G_N_ELEMENTS (parts) && error == nullptr; i++)
    if (only == nullptr || g_strv_contains ((const char *const *) names, parts[i].name))
      {
        fputs (n_run++ > 0 ? "\n" : "", stdout);
        parts[i].run (options, &error);
        unlink (path_to_remove);
      }

  if (error != nullptr)
    fprintf (stderr, "bench: %s\n", error->message);

  return error != nullptr ? 1 : 0;
}

static char *
describe_only (void)
{
  GString *text = g_string_new ("Run only these:");

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    g_string_append_printf (text, "%s %s", i > 0 ? "," : "", parts[i].name);

  return g_string_free (text, false);
}

int
main (int argc, char **argv)
{
  /* The rounds together fit the default buffer, so even a collector that falls behind loses nothing. */
  static BenchOptions options = { .n_zones = 500000, .n_spans = 20000000, .seconds = 60, .megabytes = 400 };
  g_autofree char *only_help = describe_only ();
  g_autofree char *only = nullptr;
  const GOptionEntry entries[] = {
    { "only", 0, 0, G_OPTION_ARG_STRING, &only, only_help, "PART,…" },
    { "zones", 0, 0, G_OPTION_ARG_INT64, &options.n_zones, "Zones in a round of the probes (500000)", "N" },
    { "spans", 0, 0, G_OPTION_ARG_INT64, &options.n_spans, "Spans in the queried trace (20000000)", "N" },
    { "seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "Duration of the long recordings (60)", "S" },
    { "megabytes", 0, 0, G_OPTION_ARG_DOUBLE, &options.megabytes, "Size of the imported JSON (400)", "MB" },
    { "directory", 0, 0, G_OPTION_ARG_FILENAME, &options.directory, "Where to write traces ($TMPDIR)",
      "DIR" },
    { nullptr },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (nullptr);
  g_autoptr (GError) error = nullptr;

  setlocale (LC_CTYPE, "");
  setvbuf (stdout, nullptr, _IOLBF, 0);
  g_option_context_add_main_entries (context, entries, nullptr);
  if (!g_option_context_parse (context, &argc, &argv, &error) || argc > 1 || options.n_zones < 1 ||
      options.n_spans < 1 || !(options.seconds > 0) || !(options.megabytes > 0))
    {
      fprintf (stderr, "bench: %s\n", error != nullptr ? error->message : "invalid arguments; try --help");
      return 2;
    }

  if (options.directory == nullptr)
    options.directory = g_strdup (g_get_tmp_dir ());

  return run_parts (&options, only);
}
