/* prof-trace explain: lists the slowest spans of an event, with the causes of each; or, without an event, the
 * longest stalls and the busiest threads. */
#include "config.h"

#include "analysis/capture-slow-span-analysis.h"
#include "analysis/capture-thread-analysis.h"
#include "pv-cli-progress.h"
#include "pv-report-arguments.h"
#include "pv-time-argument.h"
#include "trace/capture-weight.h"
#include "format/capture-event-class.h"

#include <glib/gi18n.h>

#define DEFAULT_COUNT 3
#define MAX_COUNT 10000

typedef struct
{
  CaptureTrace *trace;
  CaptureExplainOptions request;
  CaptureSlowSpanAnalysis *analysis;
  CaptureThreadAnalysis *threads; /* if the request names no event */
} Job;

static void
query_analysis (gpointer user_data, GCancellable *progress, GError **error)
{
  Job *job = user_data;

  if (!capture_trace_require_timeline (job->trace, "explain", error))
    return;

  if (job->request.name == nullptr)
    job->threads = capture_thread_analysis_query (job->trace, &job->request.options, job->request.n_spans,
                                                  progress, error);
  else
    job->analysis = capture_slow_span_analysis_query (job->trace, &job->request, progress, error);
}

/* Returns "zone, free, frame": the kinds that have durations to explain. */
static char *
list_kinds (void)
{
  GString *names = g_string_new (nullptr);

  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS; kind++)
    if (capture_event_kind_get_class (kind)->has_duration && kind != CAPTURE_EVENT_TASK_RUN)
      g_string_append_printf (names, "%s%s", names->len > 0 ? ", " : "",
                              capture_event_kind_get_class (kind)->name);

  return g_string_free (names, false);
}

static int
run_command (const PvCommand *self, char **argv)
{
  g_autofree char *kinds = list_kinds ();
  g_autofree char *kind_help = g_strdup_printf (_ ("The event's kind, if its name is ambiguous: %s"), kinds);
  CaptureReportOptions filters;
  const char *format = nullptr;
  const char *group = nullptr;
  const char *kind = nullptr;
  const char *at = nullptr;
  int64_t time_ns = 0;
  int count = DEFAULT_COUNT;
  const GOptionEntry options[] = {
    { "at", 0, 0, G_OPTION_ARG_FILENAME, &at, N_ ("Explain only the spans that contain this time"),
      N_ ("TIME") },
    { "count", 'n', 0, G_OPTION_ARG_INT, &count, N_ ("Explain this many spans or stalls (3 by default)"),
      N_ ("N") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format, N_ ("text (the default) or json"), N_ ("FORMAT") },
    { "group", 0, 0, G_OPTION_ARG_FILENAME, &group, N_ ("The event's group, if its name is ambiguous"),
      N_ ("GROUP") },
    { "kind", 0, 0, G_OPTION_ARG_FILENAME, &kind, kind_help, N_ ("KIND") },
    { nullptr },
  };
  GStrv operands = pv_report_arguments_parse (&filters, true, self, options, argv);
  g_autoptr (CaptureTrace) trace = nullptr;

  if (g_strv_length (operands) < 1 || g_strv_length (operands) > 2)
    pv_cli_exit_with_usage_error (_ ("Expected one trace file and at most one event name."));
  if (operands[1] == nullptr && (group != nullptr || kind != nullptr))
    pv_cli_exit_with_usage_error (_ ("--group and --kind need an event name."));

  /* A single operand may be an event whose file was left out. */
  if (operands[1] == nullptr && !g_str_equal (operands[0], "-") &&
      !g_file_test (operands[0], G_FILE_TEST_EXISTS))
    pv_cli_exit_with_usage_error (_ ("“%s” does not exist. Expected a trace file before the event name."),
                                  operands[0]);
  if (operands[1] == nullptr && at != nullptr)
    pv_cli_exit_with_usage_error (_ ("--at needs an event name."));
  pv_time_argument_parse ("--at", at, &time_ns);
  if (count < 0 || count > MAX_COUNT)
    pv_cli_exit_with_usage_error (_ ("--count must be from 0 to %d."), MAX_COUNT);
  kind = pv_cli_parse_choice ("--kind", kind, kinds);
  format = pv_cli_parse_choice ("--format", format, "text, json");

  trace = pv_cli_open_trace ((char *[]){ operands[0], nullptr });
  if (trace != nullptr && operands[1] == nullptr && !capture_trace_get_info (trace).has_thread_states &&
      !capture_trace_get_info (trace).has_samples)
    pv_cli_exit_with_usage_error (
        _ ("Expected an event name, since the trace has neither thread states nor samples."));

  Job job = (Job){
    trace, { operands[1], group, kind, (guint) count, filters, .has_time = at != nullptr, .time_ns = time_ns }
  };
  if (trace == nullptr || pv_cli_run_task (query_analysis, &job, nullptr) != PV_EXIT_SUCCESS)
    return PV_EXIT_FAILURE;

  g_autoptr (CaptureSlowSpanAnalysis) analysis = job.analysis;
  g_autoptr (CaptureThreadAnalysis) threads = job.threads;
  bool is_json = g_strcmp0 (format, "json") == 0;
  if (threads != nullptr && is_json)
    capture_thread_analysis_write_json (threads, stdout);
  else if (threads != nullptr)
    capture_thread_analysis_write_text (threads, stdout);
  else if (is_json)
    capture_slow_span_analysis_write_json (analysis, stdout);
  else
    capture_slow_span_analysis_write_text (analysis, stdout);

  pv_cli_print_warnings (trace, nullptr);
  return PV_EXIT_SUCCESS;
}

const PvCommand pv_command_explain = {
  .name = "explain",
  .arguments = N_ ("FILE [EVENT]"),
  .summary = N_ ("Explain an event's slowest spans, or else the longest stalls"),
  .run = run_command,
};
