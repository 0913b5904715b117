/* Implements pv-exit-reports.h. The list's entries are separated by commas, and each is FORMAT, PATH or
 * FORMAT=PATH. */
#include "config.h"

#include "pv-exit-reports.h"

#include "base/capture-keyword.h"
#include "capture-exit-reports-impl.h"
#include "pv-cli-progress.h"
#include "pv-output-argument.h"
#include "pv-report-arguments.h"
#include "query/capture-processes.h"
#include "record/capture-path-pattern.h"

#include <glib/gi18n.h>
#include <unistd.h>

/* The meaning of a list that is only a switch, such as "1". */
#define DEFAULT_LIST "html,data.log,logs"

typedef struct
{
  CaptureTrace *trace;
  const CaptureProcess *process;
  const char *trace_directory;
  const char *trace_stem;
  const char *base_directory;
  bool needs_pid;
} Context;

typedef struct
{
  const Context *context;
  const CaptureExporter *format;
  const char *path;
} Job;

static bool
has_field (const char *pattern, char field)
{
  for (const char *c = pattern; (c = strchr (c, '%')) != nullptr && c[1] != '\0'; c += 2)
    if (c[1] == field)
      return true;

  return false;
}

/* Inserts the rank and the pid, as needed, so that no other process of the run writes the same path. */
static void
make_pattern_unique (const Context *context, const CaptureExporter *format, GString *pattern)
{
  if (has_field (pattern->str, 'p'))
    return;

  const char *slash = strrchr (pattern->str, '/');
  const char *name = slash != nullptr ? slash + 1 : pattern->str;
  const char *dot = strrchr (name, '.');
  gssize position = dot != nullptr && dot > name ? dot - pattern->str : (gssize) pattern->len;

  /* A suffix such as ".trace.json" stays whole. */
  if (format->suffix[0] == '.' && g_str_has_suffix (name, format->suffix))
    position = (gssize) (pattern->len - strlen (format->suffix));

  if (context->needs_pid)
    g_string_insert (pattern, position, ".%p");
  if (context->process->rank >= 0 && !has_field (pattern->str, 'r'))
    g_string_insert (pattern, position, ".rank%r");
}

static char *
expand_path (const Context *context, const CaptureExporter *format, const char *path)
{
  const CaptureProcess *process = context->process;
  CapturePathFields fields = { (uint32_t) process->pid, process->host, (uint32_t) (process->rank + 1),
                               (uint32_t) (process->device + 1) };
  g_autoptr (GString) pattern = g_string_new (path);

  /* Processes share a directory: logs are appended, and other files are named after the trace. */
  if (format->write_directory == nullptr)
    make_pattern_unique (context, format, pattern);

  g_autofree char *expanded = capture_path_pattern_expand_fields (pattern->str, fields);
  return g_path_is_absolute (expanded) ? g_steal_pointer (&expanded)
                                       : g_build_filename (context->base_directory, expanded, nullptr);
}

/* A call graph has the same suffix as the timeline image of its type, and so another name. */
static char *
make_default_path (const Context *context, const CaptureExporter *format)
{
  if (format->suffix == nullptr)
    return g_strdup (context->trace_directory);

  return g_strconcat (context->trace_directory, "/", context->trace_stem,
                      format->write_image == capture_report_write_graph_image ? "-graph" : "", format->suffix,
                      nullptr);
}

/* Returns the format of @entry, and sets @path. */
static const CaptureExporter *
parse_entry (const Context *context, const char *entry, char **path, GError **error)
{
  size_t name_length = strcspn (entry, "=");
  g_autofree char *name = g_strstrip (g_strndup (entry, name_length));
  bool has_format = strpbrk (name, "./") == nullptr;
  const char *pattern = has_format ? entry + name_length + (entry[name_length] == '=') : entry;
  const CaptureExporter *format = has_format ? capture_exporter_find_by_name (name, false, error)
                                  : g_str_has_suffix (entry, "/")
                                      ? capture_exporter_find_by_name ("all", false, error)
                                      : capture_exporter_find_for_path (entry, error);

  if (format == nullptr)
    return nullptr;

  pattern += strspn (pattern, " \t");
  if (*pattern == '\0')
    *path = make_default_path (context, format);
  else
    *path = g_str_equal (pattern, "-") ? g_strdup (pattern) : expand_path (context, format, pattern);

  return format;
}

static void
write_report (gpointer user_data, GCancellable *progress, GError **error)
{
  const Job *job = user_data;
  CaptureReportOptions options = CAPTURE_REPORT_OPTIONS_INIT;

  options.name = job->context->trace_stem;
  capture_export_trace (job->context->trace, job->format, &options, job->path, progress, error);
}

/* Returns the exit status. */
static int
write_entry (const Context *context, const char *entry, GStrv inputs)
{
  g_autoptr (GError) error = nullptr;
  g_autofree char *path = nullptr;
  const CaptureExporter *format = parse_entry (context, entry, &path, &error);

  if (format == nullptr)
    {
      pv_cli_print_diagnostic ("CAPTURE_REPORTS: %s", error->message);
      return PV_EXIT_FAILURE;
    }

  if (pv_output_argument_is_input (path, inputs) || !pv_output_argument_may_be_report (path))
    {
      pv_cli_print_diagnostic (
          _ ("CAPTURE_REPORTS: “%s” exists and cannot be an earlier report. Choose another path."), path);
      return PV_EXIT_FAILURE;
    }

  pv_output_argument_protect_file (path, true, inputs);
  return pv_cli_run_task (write_report, &(Job){ context, format, path }, path);
}

int
pv_exit_reports_run (char **argv)
{
  if (g_strv_length (argv) < 4)
    pv_cli_exit_with_usage_error (_ ("Unknown subcommand “%s”."), CAPTURE_EXIT_REPORTS_OPTION);

  char *inputs[] = { argv[0], nullptr };
  bool is_switch = capture_keyword_find (argv[1], "1, true, t, yes, y, on") != nullptr;
  g_auto (GStrv) entries = g_strsplit (is_switch ? DEFAULT_LIST : argv[1], ",", -1);
  g_autofree char *trace_directory = g_path_get_dirname (argv[0]);
  g_autofree char *trace_stem = pv_output_argument_get_stem (argv[0]);
  g_autoptr (CaptureTrace) trace = pv_cli_open_trace (inputs);
  g_autoptr (GError) error = nullptr;

  if (trace == nullptr)
    return PV_EXIT_FAILURE;

  /* An empty range makes the query cheap. */
  g_autoptr (CaptureStats) stats = capture_trace_query_stats (trace, 0, 0, nullptr, &error);
  if (stats == nullptr)
    return pv_cli_report_error (error);

  const CaptureProcess unknown_process = { .host = "", .rank = -1, .device = -1 };
  const Context context = {
    .trace = trace,
    .process = stats->n_processes > 0 ? capture_stats_get_first_process (stats) : &unknown_process,
    .trace_directory = trace_directory,
    .trace_stem = trace_stem,
    .base_directory = argv[2],
    .needs_pid = g_str_equal (argv[3], CAPTURE_EXIT_REPORTS_WITH_PID),
  };
  int status = PV_EXIT_SUCCESS;

  /* The path "-" means standard error, because standard output belongs to the program. */
  dup2 (STDERR_FILENO, STDOUT_FILENO);

  /* A higher status means that a signal cancelled an entry. */
  for (char **entry = entries; *entry != nullptr && status <= PV_EXIT_FAILURE; entry++)
    {
      int entry_status =
          *g_strstrip (*entry) != '\0' ? write_entry (&context, *entry, inputs) : PV_EXIT_SUCCESS;

      status = MAX (status, entry_status);
    }

  pv_cli_print_warnings (trace, nullptr);
  return status;
}
