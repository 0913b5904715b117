/* prof-trace report: prints a trace in a text format. */
#include "config.h"

#include "pv-cli-progress.h"
#include "pv-report-arguments.h"
#include "base/capture-keyword.h"
#include "base/capture-progress-monitor.h"
#include "report/capture-report-causes.h"
#include "report/capture-report-groups.h"

#include <glib/gi18n.h>

typedef struct
{
  CaptureWriteFunc *write;
  const CaptureFilteredStats *filtered;
} Job;

typedef struct
{
  const char *key;
  CaptureGroupsFormat format;
  const CaptureFilteredStats *filtered;
} GroupsJob;

static void
print_report (gpointer user_data, GCancellable *progress, GError **error)
{
  const Job *job = user_data;

  capture_progress_monitor_begin_stage (progress, _ ("Writing the report"), 0);
  job->write (job->filtered, stdout, progress, error);
}

static void
print_groups (gpointer user_data, GCancellable *progress, GError **error)
{
  const GroupsJob *job = user_data;

  capture_report_write_groups (job->filtered, job->key, job->format, stdout, progress, error);
}

/* @format_name may be nullptr. */
static CaptureGroupsFormat
select_groups_format (const char *format_name)
{
  const char *format =
      format_name != nullptr ? capture_keyword_find (format_name, "table, csv, json") : "table";

  if (format == nullptr)
    pv_cli_exit_with_usage_error (_ ("--group-by supports the formats table, csv and json, not “%s”."),
                                  format_name);
  if (g_str_equal (format, "json"))
    return CAPTURE_GROUPS_JSON;

  return g_str_equal (format, "csv") ? CAPTURE_GROUPS_CSV : CAPTURE_GROUPS_TABLE;
}

static int
run_groups_report (const char *key, const char *format_name, const CaptureReportOptions *options, GStrv files)
{
  CaptureGroupsFormat format = select_groups_format (format_name);

  /* It is queried as the CSV report is: per process if requested, and only for a trace with a timeline. */
  CaptureExporter exporter = *capture_exporter_find_by_name ("csv", true, nullptr);

  exporter.name = "--group-by";
  exporter.flags |= CAPTURE_EXPORTER_NEEDS_TIMELINE;
  if (options->samples || options->merge_threads || options->bottom_up || options->focus != nullptr ||
      options->hot_path || options->max_depth > 0 || options->has_min_share)
    pv_cli_exit_with_usage_error (
        _ ("--group-by has no call tree, so it supports neither --samples nor the tree options."));

  g_autoptr (CaptureFilteredStats) filtered = pv_report_arguments_query (options, &exporter, files);
  if (filtered == nullptr)
    return PV_EXIT_FAILURE;

  int status = pv_cli_run_printing_task (print_groups, &(GroupsJob){ key, format, filtered });
  if (status == PV_EXIT_SUCCESS)
    pv_report_print_diagnostics (filtered, &exporter);

  return status;
}

/* Returns the writer of --locks for @format_name, which may be nullptr. */
static CaptureWriteFunc *
select_locks_writer (const char *format_name, const CaptureReportOptions *options)
{
  const char *format = pv_cli_parse_choice ("--format", format_name, "table, csv, json");

  if (options->per_process || options->sort != nullptr || options->reverse || options->samples ||
      options->merge_threads || options->bottom_up || options->focus != nullptr || options->hot_path)
    pv_cli_exit_with_usage_error (
        _ ("--locks supports only --format, --from, --to, --thread, --process, --rank and --match."));

  if (g_strcmp0 (format, "json") == 0)
    return capture_report_write_locks_json;

  return g_strcmp0 (format, "csv") == 0 ? capture_report_write_locks_csv : capture_report_write_locks_text;
}

static int
run_command (const PvCommand *self, char **argv)
{
  CaptureReportOptions report;
  const char *format_name = nullptr;
  const char *group_key = nullptr;
  gboolean has_locks = false;
  g_autofree char *formats = capture_exporter_list_names (true);
  g_autofree char *format_help = g_strdup_printf (_ ("One of: %s (the first is the default)"), formats);
  const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, format_help, N_ ("FORMAT") },
    { "group-by", 0, 0, G_OPTION_ARG_FILENAME, &group_key,
      N_ ("Split each event by this attribute's values, as table, csv or json"), N_ ("ATTRIBUTE") },
    { "locks", 0, 0, G_OPTION_ARG_NONE, &has_locks, N_ ("Rank the contended locks, as table, csv or json") },
    { nullptr },
  };
  GStrv files = pv_report_arguments_parse (&report, false, self, options, argv);
  g_autoptr (CaptureFilteredStats) filtered = nullptr;
  g_autoptr (GError) error = nullptr;

  if (group_key != nullptr && has_locks)
    pv_cli_exit_with_usage_error (_ ("--group-by and --locks are mutually exclusive."));
  if (group_key != nullptr)
    return run_groups_report (group_key, format_name, &report, files);

  CaptureWriteFunc *write_locks = has_locks ? select_locks_writer (format_name, &report) : nullptr;
  const char *exporter_name = has_locks ? "csv" : format_name != nullptr ? format_name : "tree";
  const CaptureExporter *format = capture_exporter_find_by_name (exporter_name, true, &error);
  if (format == nullptr)
    pv_cli_exit_with_usage_error ("%s", error->message);

  filtered = pv_report_arguments_query (&report, format, files);
  if (filtered == nullptr)
    return PV_EXIT_FAILURE;

  int status =
      pv_cli_run_printing_task (print_report, &(Job){ has_locks ? write_locks : format->write, filtered });
  if (status == PV_EXIT_SUCCESS && has_locks)
    pv_cli_print_warnings (capture_stats_get_trace (filtered->stats), nullptr);
  else if (status == PV_EXIT_SUCCESS)
    pv_report_print_diagnostics (filtered, format);

  return status;
}

const PvCommand pv_command_report = {
  .name = "report",
  .arguments = N_ ("FILE"),
  .summary = N_ ("Print a trace's call tree and statistics"),
  .run = run_command,
};
