#include "config.h"

#include "export/capture-exporter-options.h"
#include "query/capture-process-filter.h"
#include "query/capture-metrics.h"
#include "pv-report-arguments.h"
#include "pv-time-argument.h"
#include "trace/capture-info.h"
#include "base/capture-keyword.h"
#include "base/capture-text.h"

#include <glib/gi18n.h>

#define N_FILTER_OPTIONS 3

static void
validate_options (CaptureReportOptions *options, const char *keys)
{
  const char *sort = options->sort;

  if (sort != nullptr && (options->sort = capture_keyword_find (sort, keys)) == nullptr)
    pv_cli_exit_with_usage_error (_ ("Cannot sort by “%s”. Choose one of: %s."), sort, keys);

  if (options->ranks != nullptr && !capture_process_filter_is_rank_list (options->ranks))
    pv_cli_exit_with_usage_error (_ ("“%s” is not a list of ranks, such as 3 or 0,4-7."), options->ranks);
}

static void
parse_tree_limits (CaptureReportOptions *options, const char *depth, const char *min_share)
{
  gint64 max_depth = 0;

  if (depth != nullptr && !g_ascii_string_to_signed (depth, 10, 1, G_MAXINT, &max_depth, nullptr))
    pv_cli_exit_with_usage_error (_ ("--depth must be a positive integer, not “%s”."), depth);
  options->max_depth = (int) max_depth;
  if (min_share == nullptr)
    return;

  char *end;
  options->has_min_share = true;
  options->min_share = g_ascii_strtod (min_share, &end);
  if (end == min_share || (*end != '\0' && !g_str_equal (end, "%")) ||
      !(options->min_share >= 0 && options->min_share <= 100))
    pv_cli_exit_with_usage_error (
        _ ("--min-share must be a percentage from 0 to 100, such as 0.5, not “%s”."), min_share);
}

GStrv
pv_report_arguments_parse (CaptureReportOptions *options,
                           bool has_filters_only,
                           const PvCommand *command,
                           const GOptionEntry *command_options,
                           char **argv)
{
  const char *from = nullptr;
  const char *to = nullptr;
  const char *depth = nullptr;
  const char *min_share = nullptr;
  g_autofree char *keys = capture_sort_list_keys ();
  g_autofree char *sort_help = g_strdup_printf (_ ("Sort the events by one of: %s"), keys);
  const GOptionEntry shared[] = {
    { "from", 0, 0, G_OPTION_ARG_FILENAME, &from, N_ ("Start after this time, such as 1.5s"), N_ ("TIME") },
    { "to", 0, 0, G_OPTION_ARG_FILENAME, &to, N_ ("End at this time"), N_ ("TIME") },
    { "thread", 0, 0, G_OPTION_ARG_FILENAME, &options->thread, N_ ("Only the threads with this name or tid"),
      N_ ("THREAD") },
    { "process", 0, 0, G_OPTION_ARG_FILENAME, &options->process,
      N_ ("Only the processes with this name or pid"), N_ ("PROCESS") },
    { "rank", 0, 0, G_OPTION_ARG_FILENAME, &options->ranks, N_ ("Only these ranks, such as 3 or 0,4-7"),
      N_ ("RANKS") },
    { "per-process", 0, 0, G_OPTION_ARG_NONE, &options->per_process,
      N_ ("Report statistics for each process separately") },
    { "match", 0, 0, G_OPTION_ARG_FILENAME, &options->match,
      N_ ("Only events whose name or group contains this"), N_ ("TEXT") },
    { "sort", 0, 0, G_OPTION_ARG_FILENAME, &options->sort, sort_help, N_ ("KEY") },
    { "reverse", 0, 0, G_OPTION_ARG_NONE, &options->reverse, N_ ("Reverse the sort order") },
    { "merge-threads", 0, 0, G_OPTION_ARG_NONE, &options->merge_threads,
      N_ ("One call tree for all threads") },
    { "bottom-up", 0, 0, G_OPTION_ARG_NONE, &options->bottom_up,
      N_ ("Each zone by self time, with its callers below it") },
    { "focus", 0, 0, G_OPTION_ARG_FILENAME, &options->focus,
      N_ ("Only the calls of this zone, and their callees"), N_ ("EVENT") },
    { "hot-path", 0, 0, G_OPTION_ARG_NONE, &options->hot_path,
      N_ ("Only the heaviest path through each call tree") },
    { "percentiles", 0, 0, G_OPTION_ARG_NONE, &options->percentiles,
      N_ ("Add p50, p90 and p99 to the call tree") },
    { "depth", 0, 0, G_OPTION_ARG_FILENAME, &depth, N_ ("Only this many levels of the call tree"), N_ ("N") },
    { "min-share", 0, 0, G_OPTION_ARG_FILENAME, &min_share, N_ ("Hide the call tree's rows below this share"),
      N_ ("PERCENT") },
    { "samples", 0, 0, G_OPTION_ARG_NONE, &options->samples,
      N_ ("Add the sampled functions, below their zones") },
  };
  g_autoptr (GArray) entries = g_array_new (true, true, sizeof (GOptionEntry));

  for (; command_options->long_name != nullptr; command_options++)
    g_array_append_vals (entries, command_options, 1);
  g_array_append_vals (entries, shared, has_filters_only ? N_FILTER_OPTIONS : G_N_ELEMENTS (shared));

  *options = (CaptureReportOptions) CAPTURE_REPORT_OPTIONS_INIT;
  GStrv files = pv_cli_parse_options (command, &g_array_index (entries, GOptionEntry, 0), argv);
  pv_time_argument_parse_range (from, to, &options->from_ns, &options->to_ns);
  parse_tree_limits (options, depth, min_share);
  validate_options (options, keys);
  return files;
}

CaptureFilteredStats *
pv_report_arguments_query (const CaptureReportOptions *options, const CaptureExporter *format, GStrv files)
{
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autoptr (GError) error = nullptr;

  if (!capture_exporter_check_options (format, options, &error))
    pv_cli_exit_with_usage_error ("%s", error->message);

  trace = pv_cli_open_trace (files);
  if (trace == nullptr)
    return nullptr;

  CaptureFilteredStats *filtered = capture_exporter_query_stats (format, trace, options, nullptr, &error);
  if (filtered == nullptr)
    pv_cli_report_error (error);

  return filtered;
}

void
pv_report_print_diagnostics (const CaptureFilteredStats *filtered, const CaptureExporter *format)
{
  const CaptureStats *stats = filtered->stats;

  if (filtered->options.from_ns >= stats->duration_ns)
    {
      g_autofree char *duration = capture_text_format_duration ((double) stats->duration_ns);

      pv_cli_print_diagnostic (_ ("The range is empty: the trace ends at %s."), duration);
    }
  else if (filtered->options.match != nullptr && capture_filtered_stats_is_empty (filtered))
    {
      pv_cli_print_diagnostic (_ ("No event matches “%s”."), filtered->options.match);
    }

  if (filtered->options.samples && !capture_trace_get_info (capture_stats_get_trace (stats)).has_samples)
    pv_cli_print_diagnostic ("%s", _ ("The trace has no stack samples."));
  if (capture_exporter_needs_spans (format, capture_stats_get_trace (stats)))
    pv_cli_print_diagnostic (_ ("The trace has no spans, and the format “%s” cannot hold its stack samples. "
                                "“tree”, “html”, “perfetto” and “pprof” include them."),
                             format->name);

  pv_cli_print_warnings (capture_stats_get_trace (stats), nullptr);
}
