/* prof-trace log: prints log lines, marks and warnings in time order. */
#include "config.h"

#include <glib/gi18n.h>

#include "report/capture-log-print.h"

#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "query/capture-filtered-stats.h"
#include "pv-time-argument.h"
#include "trace/capture-weight.h"
#include "trace/capture-info.h"
#include "base/capture-locale.h"

typedef struct
{
  CaptureTrace *trace;
  CaptureLogFilter filter;
  const char *thread;
  bool is_json;
  uint64_t n_entries;
} Job;

/* Returns the ids of the threads that `report --thread` would select. An empty range makes the query
 * cheap. */
static GArray *
find_threads (const Job *job, GError **error)
{
  g_autoptr (CaptureFilteredStats) filtered = capture_filtered_stats_query (
      job->trace, &(CaptureReportOptions){ .thread = job->thread }, nullptr, error);
  GArray *ids = filtered != nullptr ? g_array_new (false, false, sizeof (guint)) : nullptr;

  for (guint id = 0; filtered != nullptr && id < filtered->stats->n_threads; id++)
    if (capture_filtered_stats_has_thread (filtered, id))
      g_array_append_val (ids, id);

  return ids;
}

/* Corruption may be detected only when a block is read, and a filter must not hide that lines are missing. */
static void
print_unlisted_warnings (const Job *job, const CaptureStats *trace_stats)
{
  if (!(job->filter.kinds & CAPTURE_LOG_WARNING) || job->filter.channel != nullptr)
    {
      pv_cli_print_warnings (job->trace, nullptr);
      return;
    }

  g_auto (GStrv) warnings = capture_trace_list_warnings (job->trace);
  for (char **warning = warnings; *warning != nullptr; warning++)
    if (!g_strv_contains (trace_stats->warnings, *warning))
      pv_cli_print_warning (*warning);
}

/* A CaptureLog translates its warnings when it is created. */
static CaptureLog *
create_log (const Job *job, CaptureStats *trace_stats, const CaptureLogFilter *filter)
{
  g_auto (CaptureLocaleScope) scope = job->is_json ? capture_locale_enter_c () : capture_locale_enter_user ();

  return capture_log_new (trace_stats, filter);
}

static void
print_log (gpointer user_data, GCancellable *progress, GError **error)
{
  Job *job = user_data;
  CaptureLogFilter filter = job->filter;
  g_autoptr (CaptureStats) trace_stats =
      capture_trace_query_stats (job->trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, progress, error);
  g_autoptr (GArray) threads = nullptr;

  if (trace_stats == nullptr)
    return;

  if (job->thread != nullptr)
    {
      threads = find_threads (job, error);
      if (threads == nullptr)
        return;

      filter.threads = &g_array_index (threads, guint, 0);
      filter.n_threads = threads->len;
    }

  g_autoptr (CaptureLog) log = create_log (job, trace_stats, &filter);
  job->n_entries = capture_log_print (log, trace_stats, job->is_json, stdout, progress);
  print_unlisted_warnings (job, trace_stats);
}

static int
run_command (const PvCommand *self, char **argv)
{
  Job job = { .filter = { CAPTURE_LOG_ALL, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX } };
  const char *format = nullptr;
  const char *kind = nullptr;
  const char *from = nullptr;
  const char *to = nullptr;
  const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format, N_ ("text (the default) or json"), N_ ("FORMAT") },
    { "kind", 0, 0, G_OPTION_ARG_FILENAME, &kind, N_ ("Only one of: log, mark, warning"), N_ ("KIND") },
    { "channel", 0, 0, G_OPTION_ARG_FILENAME, &job.filter.channel, N_ ("Only the lines of this channel"),
      N_ ("NAME") },
    { "thread", 0, 0, G_OPTION_ARG_FILENAME, &job.thread, N_ ("Only the threads with this name or tid"),
      N_ ("THREAD") },
    { "match", 0, 0, G_OPTION_ARG_FILENAME, &job.filter.text,
      N_ ("Only entries whose text or channel contains this"), N_ ("TEXT") },
    { "from", 0, 0, G_OPTION_ARG_FILENAME, &from, N_ ("Start after this time, such as 1.5s"), N_ ("TIME") },
    { "to", 0, 0, G_OPTION_ARG_FILENAME, &to, N_ ("End at this time"), N_ ("TIME") },
    { nullptr },
  };
  GStrv files = pv_cli_parse_options (self, options, argv);
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autoptr (GError) error = nullptr;

  format = pv_cli_parse_choice ("--format", format, "text, json");
  kind = pv_cli_parse_choice ("--kind", kind, "log, mark, warning");
  pv_time_argument_parse_range (from, to, &job.filter.from_ns, &job.filter.to_ns);
  job.is_json = g_strcmp0 (format, "json") == 0;
  for (guint flag = 1; flag <= CAPTURE_LOG_ALL; flag <<= 1)
    if (g_strcmp0 (kind, capture_log_get_kind_name (flag)) == 0)
      job.filter.kinds = flag;

  job.trace = trace = pv_cli_open_trace (files);
  if (trace == nullptr)
    return PV_EXIT_FAILURE;
  if (capture_trace_get_info (trace).is_statistics_only && job.filter.kinds != CAPTURE_LOG_WARNING &&
      !capture_trace_require_timeline (trace, "log", &error))
    return pv_cli_report_error (error);

  int status = pv_cli_run_printing_task (print_log, &job);
  if (status == PV_EXIT_SUCCESS && job.n_entries == 0)
    pv_cli_print_diagnostic (_ ("No log line, mark or warning matches."));

  return status;
}

const PvCommand pv_command_log = {
  .name = "log",
  .arguments = N_ ("FILE"),
  .summary = N_ ("Print a trace's log lines, marks and warnings in time order"),
  .run = run_command,
};
