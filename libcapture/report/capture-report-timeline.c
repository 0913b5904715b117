/* Renders the timeline as an image by running prof-trace-draw, so that this library needs no cairo. */
#include "config.h"

#include "capture-report.h"
#include "base/platform/capture-platform.h"
#include "trace/capture-bookmarks.h"
#include "trace/capture-info.h"
#include "base/capture-io.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

#define PROGRAM "prof-trace-draw"

/* In a build directory or a relocated installation, the path is relative to the running executable. */
static char *
find_program (GError **error)
{
  static const char *const search_paths[] = { "../paint", ("../libexec/" GETTEXT_PACKAGE), PKGLIBEXECDIR };
  g_autofree char *executable = capture_platform_get_executable_path ();
  g_autofree char *directory = g_path_get_dirname (executable != nullptr ? executable : "/");
  bool is_prof_trace = executable != nullptr && g_str_has_suffix (executable, "/prof-trace");

  for (guint i = is_prof_trace ? 0 : G_N_ELEMENTS (search_paths) - 1; i < G_N_ELEMENTS (search_paths); i++)
    {
      g_autofree char *candidate = g_canonicalize_filename (search_paths[i], directory);
      g_autofree char *path = g_build_filename (candidate, PROGRAM, nullptr);

      if (g_file_test (path, G_FILE_TEST_IS_EXECUTABLE))
        return g_steal_pointer (&path);
    }

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING,
               _ ("Cannot draw the timeline: “%s” is missing. It is installed with the viewer. The “html” "
                  "format has a timeline too, and needs no other program."),
               PKGLIBEXECDIR "/" PROGRAM);
  return nullptr;
}

static void
add_options (GPtrArray *argv, const CaptureFilteredStats *filtered)
{
  const CaptureReportOptions *options = &filtered->options;
  g_auto (GStrv) files = capture_trace_list_bookmark_files (capture_stats_get_trace (filtered->stats));

  g_ptr_array_add (argv, g_strdup_printf ("--from=%" PRId64, options->from_ns));
  g_ptr_array_add (argv, g_strdup_printf ("--to=%" PRId64, options->to_ns));
  g_ptr_array_add (argv, g_strdup_printf ("--width=%d", options->width));
  if (files[0] != nullptr)
    g_ptr_array_add (argv, g_strconcat ("--path=", files[0], nullptr));
  if (options->match != nullptr)
    g_ptr_array_add (argv, g_strconcat ("--match=", options->match, nullptr));
  if (options->per_thread)
    g_ptr_array_add (argv, g_strdup ("--per-thread"));
  if (options->dark)
    g_ptr_array_add (argv, g_strdup ("--dark"));

  for (guint i = 0; capture_report_options_has_owner_filter (options) && i < filtered->threads->len; i++)
    {
      const CaptureThreadStats *stats = g_ptr_array_index (filtered->threads, i);

      g_ptr_array_add (argv, g_strdup_printf ("--thread=%u", stats->thread->id));
    }
}

/* Copies the subprocess's stdout to @out. On failure, its stderr is already a translated message. */
static bool
read_image (GSubprocess *process, FILE *out, GCancellable *cancellable, GError **error)
{
  g_autofree char *error_text = nullptr;
  g_autoptr (GBytes) image = nullptr;
  g_autoptr (GBytes) stderr_bytes = nullptr;

  if (!g_subprocess_communicate (process, nullptr, cancellable, &image, &stderr_bytes, error))
    {
      g_subprocess_force_exit (process);
      return false;
    }

  if (g_subprocess_get_successful (process))
    {
      fwrite (g_bytes_get_data (image, nullptr), 1, g_bytes_get_size (image), out);
      return true;
    }

  error_text = g_bytes_get_size (stderr_bytes) > 0
                   ? g_utf8_make_valid (g_bytes_get_data (stderr_bytes, nullptr),
                                        (gssize) g_bytes_get_size (stderr_bytes))
                   : g_strdup (_ ("no error message"));
  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED, _ ("“%s” failed: %s"), PROGRAM,
               g_strstrip (error_text));
  return false;
}

bool
capture_report_write_timeline_image (const CaptureFilteredStats *filtered,
                                     const char *type,
                                     FILE *out,
                                     GCancellable *cancellable,
                                     GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr (GPtrArray) argv = g_ptr_array_new_null_terminated (0, g_free, true);
  g_autoptr (GSubprocess) process = nullptr;
  g_autofree char *program = find_program (error);

  if (program == nullptr)
    return false;

  /* Passing the descriptor avoids a copy, and also works for a trace in an unlinked file. */
  int input = capture_trace_dup_fd (capture_stats_get_trace (filtered->stats));
  if (input < 0)
    return capture_set_write_error (_ ("a temporary file"), error);

  g_ptr_array_add (argv, g_strdup (program));
  g_ptr_array_add (argv, g_strconcat ("--type=", type, nullptr));
  add_options (argv, filtered);
  g_subprocess_launcher_take_stdin_fd (launcher, input);
  process = g_subprocess_launcher_spawnv (launcher, (const char *const *) argv->pdata, error);

  return process != nullptr && read_image (process, out, cancellable, error);
}
