/* prof-trace export: writes a trace in any registered format to a file or a directory. */
#include "config.h"

#include "pv-cli-progress.h"
#include "pv-output-argument.h"
#include "pv-report-arguments.h"
#include "format/capture-event-class.h"

#include <glib/gi18n.h>
#include <unistd.h>

#define MIN_WIDTH 600
#define MAX_WIDTH 8000

typedef struct
{
  const CaptureExporter *format;
  const CaptureFilteredStats *filtered;
  const char *path;
} Job;

static void
write_output (gpointer user_data, GCancellable *progress, GError **error)
{
  const Job *job = user_data;

  capture_exporter_write_path (job->format, job->filtered, job->path, progress, error);
}

static int
run_export (const CaptureExporter *format, const CaptureFilteredStats *filtered, const char *path)
{
  int status = pv_cli_run_task (write_output, &(Job){ format, filtered, path }, path);

  if (status != PV_EXIT_SUCCESS)
    return status;

  pv_report_print_diagnostics (filtered, format);
  if ((format->flags & CAPTURE_EXPORTER_ONLY_ZONES) && filtered->tasks != nullptr)
    pv_cli_print_diagnostic (_ ("The zones in tasks are omitted, because this format stores only threads. "
                                "“chrome” and “perfetto” include them."));
  if ((format->flags & CAPTURE_EXPORTER_ONLY_ZONES) && filtered->async_events->len > 0)
    pv_cli_print_diagnostic (_ ("Async spans are omitted, because this format stores only nested zones. "
                                "“chrome” and “perfetto” include them."));

  return status;
}

static const CaptureExporter *
choose_format (const char *name, const char *path, GError **error)
{
  g_autofree char *base = g_path_get_basename (path);
  const CaptureExporter *inferred = capture_exporter_find_for_path (base, nullptr);

  if (name == nullptr && (g_str_has_suffix (path, "/") || g_file_test (path, G_FILE_TEST_IS_DIR)))
    name = inferred != nullptr && (inferred->flags & CAPTURE_EXPORTER_BUNDLE) ? inferred->name : "all";

  return name != nullptr ? capture_exporter_find_by_name (name, false, error)
                         : capture_exporter_find_for_path (path, error);
}

static int
run_command (const PvCommand *self, char **argv)
{
  CaptureReportOptions report;
  const char *format_name = nullptr;
  g_autofree char *formats = capture_exporter_list_names (false);
  g_autofree char *format_help =
      g_strdup_printf (_ ("One of: %s (by default, inferred from OUT's suffix)"), formats);
  const char *path = nullptr;
  g_autofree char *name = nullptr;
  gboolean force = false;
  const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &path, N_ ("The output file or directory"), N_ ("OUT") },
    PV_FORCE_OPTION (&force),
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, format_help, N_ ("FORMAT") },
    { "per-thread", 0, 0, G_OPTION_ARG_NONE, &report.per_thread,
      N_ ("Separate the threads in a call graph, a timeline or folded stacks") },
    { "width", 0, 0, G_OPTION_ARG_INT, &report.width,
      N_ ("Width of the timeline (1400 by default; a PNG has twice the pixels)"), N_ ("N") },
    { "dark", 0, 0, G_OPTION_ARG_NONE, &report.dark, N_ ("Draw the timeline in the dark style") },
    { "dot", 0, 0, G_OPTION_ARG_FILENAME, &report.dot_command,
      N_ ("Run this command instead of Graphviz's dot"), N_ ("COMMAND") },
    { nullptr },
  };
  GStrv files = pv_report_arguments_parse (&report, false, self, options, argv);
  g_autoptr (CaptureFilteredStats) filtered = nullptr;
  g_autoptr (GError) error = nullptr;

  if (path == nullptr)
    pv_cli_exit_with_usage_error (_ ("Missing output path: pass -o OUT."));
  if (report.width != 0 && (report.width < MIN_WIDTH || report.width > MAX_WIDTH))
    pv_cli_exit_with_usage_error (_ ("--width must be from %d to %d."), MIN_WIDTH, MAX_WIDTH);

  const CaptureExporter *format = choose_format (format_name, path, &error);
  if (format == nullptr)
    pv_cli_exit_with_usage_error ("%s", error->message);
  if (!capture_exporter_is_text (format) && format->suffix != nullptr &&
      !(format->flags & CAPTURE_EXPORTER_BUNDLE) && g_str_equal (path, "-") && isatty (STDOUT_FILENO))
    pv_cli_exit_with_usage_error (
        _ ("Cannot write a binary format to a terminal. Redirect standard output, or pass a file name."));
  if (pv_output_argument_is_input (path, files))
    pv_cli_exit_with_usage_error (_ ("“%s” is the input trace. Choose another output path."), path);

  bool is_trace = format->write_file == capture_report_write_trace;
  if (!force && !is_trace)
    pv_output_argument_check_report_path (path);
  pv_output_argument_protect_file (path, force || !is_trace, files);

  if (files[0] != nullptr && !g_str_equal (files[0], "-"))
    report.name = name = pv_output_argument_get_stem (files[0]);

  filtered = pv_report_arguments_query (&report, format, files);
  return filtered != nullptr ? run_export (format, filtered, path) : PV_EXIT_FAILURE;
}

const PvCommand pv_command_export = {
  .name = "export",
  .arguments = N_ ("-o OUT FILE"),
  .summary = N_ ("Write a report, an image, a range, the logs or another tool's format"),
  .run = run_command,
};
