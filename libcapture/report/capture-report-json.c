/* The JSON report. Fields may be added, but are never renamed or removed.
 *
 * Each event, thread and tree node starts a line. Nodes are not indented by depth, which would make the
 * size of a deep tree's report quadratic. */
#include "base/capture-json.h"
#include "capture-report-samples.h"
#include "capture-report-causes.h"
#include "query/capture-metrics.h"
#include "query/capture-samples.h"
#include "query/capture-processes.h"
#include "query/capture-tree-walk.h"
#include "trace/capture-weight.h"
#include "trace/capture-info.h"
#include "base/capture-locale.h"
#include "trace/capture-trace-warnings.h"
#include "query/capture-report-rows.h"

#define FORMAT_VERSION 1

static void
add_lost_time (CaptureJsonWriter *json, const CaptureFigures *metrics)
{
  if (metrics->lost_ns > 0)
    capture_json_add_int (json, "lost_ns", metrics->lost_ns);
}

static void
add_time_and_work (CaptureJsonWriter *json, const CaptureFigures *metrics)
{
  capture_json_add_int (json, "time_ns", metrics->time_ns);
  capture_json_add_int (json, "self_ns", metrics->self_ns);
  add_lost_time (json, metrics);
  capture_json_add_uint (json, "flops", metrics->flops);
  capture_json_add_uint (json, "bytes", metrics->bytes);
  if (metrics->suspended_ns > 0)
    capture_json_add_int (json, "suspended_ns", metrics->suspended_ns);
  if (!capture_figures_has_states (metrics))
    return;

  capture_json_add_int (json, "running_ns", metrics->running_ns);
  capture_json_add_int (json, "runnable_ns", metrics->runnable_ns);
  capture_json_add_int (json, "blocked_ns", metrics->blocked_ns);
}

/* Starts an array that is a member of the top-level object, or of an element of "per_process". */
static void
begin_section (CaptureJsonWriter *json, const char *key)
{
  capture_json_break_line (json, 1);
  capture_json_begin_array (json, key);
}

static void
add_process (CaptureJsonWriter *json, const CaptureProcess *process)
{
  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_int (json, "pid", process->pid);
  capture_json_add_string (json, "name", process->name);
  capture_json_add_string (json, "host", process->host);
  capture_json_add_optional_int (json, "rank", process->rank, process->rank >= 0);
  capture_json_add_optional_int (json, "device", process->device, process->device >= 0);
  if (process->probe_order == 0)
    capture_json_add_bool (json, "observed_only", true);
  capture_json_end_object (json);
}

void
capture_report_add_json_durations (CaptureJsonWriter *json,
                                   const CaptureFigures *metrics,
                                   bool has_distribution)
{
  bool has_spans = metrics->count > 0;

  capture_json_add_int (json, "total_ns", metrics->total_ns);
  capture_json_add_optional_int (json, "min_ns", metrics->min_ns, has_spans);
  if (has_distribution)
    capture_json_add_optional_double (json, "mean_ns", metrics->mean_ns, has_spans);
  capture_json_add_optional_int (json, "max_ns", metrics->max_ns, has_spans);
  if (!has_distribution)
    return;

  capture_json_add_optional_double (json, "stddev_ns", metrics->stddev_ns, metrics->count > 1);
  capture_json_add_optional_int (json, "p50_ns", metrics->p50_ns, has_spans);
  capture_json_add_optional_int (json, "p90_ns", metrics->p90_ns, has_spans);
  capture_json_add_optional_int (json, "p99_ns", metrics->p99_ns, has_spans);
}

static bool
has_estimated_paths (const CaptureFilteredStats *filtered)
{
  return capture_trace_has_estimated_paths (capture_stats_get_trace (filtered->stats));
}

static void
add_event (CaptureJsonWriter *json, const CaptureFilteredStats *filtered, const CaptureEventStats *stats)
{
  const CaptureEventClass *event_class = capture_event_get_class (stats->event);
  const CaptureFigures *metrics = &stats->figures;

  capture_json_break_line (json, 2);
  capture_report_begin_json_event (json, nullptr, stats->event);
  if (event_class->is_span)
    capture_json_add_string (json, "kind", event_class->name);
  if (has_estimated_paths (filtered))
    {
      capture_json_add_optional_int (json, "count", (int64_t) metrics->count, metrics->count > 0);
      capture_report_add_json_durations (json, &(CaptureFigures){ .total_ns = metrics->total_ns }, true);
    }
  else
    {
      capture_json_add_uint (json, "count", metrics->count);
      if (event_class->has_duration)
        capture_report_add_json_durations (json, metrics, true);
    }
  if (event_class->is_span)
    add_time_and_work (json, metrics);
  if (event_class->has_budget)
    {
      capture_json_add_optional_int (json, "budget_ns", metrics->budget_ns, metrics->budget_ns > 0);
      capture_json_add_optional_int (
          json, "over_budget", (int64_t) capture_filtered_stats_count_over_budget (filtered, stats->event),
          capture_trace_has_timeline (capture_stats_get_trace (filtered->stats)));
    }
  if (event_class->has_value)
    {
      capture_json_add_optional_double (json, "min_value", metrics->min_value, metrics->count > 0);
      capture_json_add_optional_double (json, "mean_value", metrics->mean_value, metrics->count > 0);
      capture_json_add_optional_double (json, "max_value", metrics->max_value, metrics->count > 0);
      capture_json_add_optional_double (json, "last_value", metrics->last_value, metrics->count > 0);
    }
  capture_json_end_object (json);
}

static void
add_tree (CaptureJsonWriter *json,
          const CaptureFilteredStats *filtered,
          const CaptureNode *root,
          bool is_of_task)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, filtered->nodes);
  bool is_estimate = false; /* a bottom-up branch has the metrics of the node at its top */

  capture_json_begin_array (json, "tree");
  while (capture_tree_walk_next (&walk))
    {
      const CaptureFigures *metrics = &walk.node->figures;

      if (walk.leaving)
        {
          capture_json_end_array (json);
          capture_json_end_object (json);
          continue;
        }

      capture_json_break_line (json, 3);
      capture_report_begin_json_event (json, nullptr, walk.node->event);
      capture_json_add_uint (json, "count", metrics->count);
      capture_report_add_json_durations (json, metrics, filtered->options.percentiles);
      if (has_estimated_paths (filtered))
        capture_json_add_bool (json, "estimated", true);
      if (capture_tree_can_expand_node (filtered->tree, walk.node))
        capture_json_add_bool (json, "callers_omitted", true);
      add_time_and_work (json, metrics);
      if (is_of_task)
        capture_json_add_int (json, "running_ns", metrics->time_ns - metrics->suspended_ns);
      if (filtered->options.samples)
        {
          capture_json_add_uint (json, "samples", metrics->n_samples);
          capture_json_add_uint (json, "self_samples", metrics->n_self_samples);
        }
      if (!filtered->tree->is_bottom_up || walk.depth == 1)
        is_estimate = capture_node_is_estimate (walk.node);
      if (is_estimate)
        capture_json_add_bool (json, "estimated", true);
      capture_json_begin_array (json, "children");
    }
  capture_json_end_array (json);
}

static void
add_thread (CaptureJsonWriter *json, const CaptureFilteredStats *filtered, const CaptureThreadStats *stats)
{
  /* A tree of merged threads has no thread, and has a process only in a per-process report. */
  const CaptureThread *thread = stats->thread;
  const CaptureProcess *process = thread != nullptr ? filtered->stats->processes[thread->process]
                                  : filtered->options.per_process ? filtered->process
                                                                  : nullptr;

  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_optional_int (
      json, "process", process != nullptr ? capture_stats_get_process_position (filtered->stats, process) : 0,
      process != nullptr);
  capture_json_add_optional_int (json, "pid", process != nullptr ? process->pid : 0, process != nullptr);
  capture_json_add_optional_int (json, "tid", thread != nullptr ? thread->tid : 0, thread != nullptr);
  if (thread != nullptr && thread->probe_order == 0)
    capture_json_add_bool (json, "observed_only", true);
  capture_json_add_string (json, "name", thread != nullptr ? thread->name : nullptr);

  add_lost_time (json, &stats->root->figures);
  if (capture_trace_get_info (capture_stats_get_trace (filtered->stats)).has_thread_states)
    capture_report_add_json_states (json, thread != nullptr ? filtered->stats->threads[thread->id]->root
                                                            : stats->root);

  capture_json_begin_array (json, "open");
  for (guint i = 0; i < stats->n_open; i++)
    capture_json_add_string (json, nullptr, stats->open[i]->name);
  capture_json_end_array (json);

  add_tree (json, filtered, stats->root, false);
  capture_json_end_object (json);
}

static void
add_signals (CaptureJsonWriter *json, const CaptureFilteredStats *filtered, CaptureEventKind kind)
{
  g_autoptr (GArray) rows = capture_filtered_stats_list_signal_rows (filtered);

  begin_section (json, capture_event_kind_get_class (kind)->json_key);
  for (guint i = 0; i < rows->len; i++)
    if (g_array_index (rows, CaptureEventStats, i).event->kind == kind)
      add_event (json, filtered, &g_array_index (rows, CaptureEventStats, i));
  capture_json_end_array (json);
}

static void
add_events (CaptureJsonWriter *json, const CaptureFilteredStats *filtered)
{
  g_autoptr (GArray) events = capture_sort_events (filtered, "first");

  begin_section (json, "events");
  for (guint i = 0; i < events->len; i++)
    add_event (json, filtered, &g_array_index (events, CaptureEventStats, i));
  capture_json_end_array (json);

  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS; kind++)
    if (capture_event_kind_get_class (kind)->is_signal)
      add_signals (json, filtered, kind);
}

static void
add_per_process (CaptureJsonWriter *json, const CaptureFilteredStats *filtered)
{
  begin_section (json, "per_process");
  for (guint i = 0; i < filtered->parts->len; i++)
    {
      const CaptureFilteredStats *part = filtered->parts->pdata[i];

      capture_json_break_line (json, 2);
      capture_json_begin_object (json, nullptr);
      capture_json_add_uint (json, "process",
                             capture_stats_get_process_position (filtered->stats, part->process));
      add_events (json, part);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

static void
add_threads (CaptureJsonWriter *json, const CaptureFilteredStats *filtered)
{
  begin_section (json, "threads");
  for (guint i = 0; i < (filtered->parts != nullptr ? filtered->parts->len : 1); i++)
    {
      const CaptureFilteredStats *part = filtered->parts != nullptr ? filtered->parts->pdata[i] : filtered;

      for (guint j = 0; j < part->threads->len; j++)
        add_thread (json, part, part->threads->pdata[j]);
    }
  capture_json_end_array (json);
}

/* A bottom-up or focused tree may have zones in place of tasks at its top. */
static void
add_task (CaptureJsonWriter *json, const CaptureFilteredStats *filtered, const CaptureNode *node)
{
  const CaptureFigures *metrics = &node->figures;

  capture_json_break_line (json, 2);
  capture_report_begin_json_event (json, nullptr, node->event);
  capture_json_add_string (json, "kind", capture_event_get_class (node->event)->name);
  capture_json_add_optional_int (json, "process",
                                 filtered->process != nullptr
                                     ? capture_stats_get_process_position (filtered->stats, filtered->process)
                                     : 0,
                                 filtered->process != nullptr);
  capture_json_add_uint (json, "count", metrics->count);
  capture_json_add_uint (json, "unfinished", metrics->n_unfinished);
  capture_report_add_json_durations (json, metrics, true);
  add_time_and_work (json, metrics);
  capture_json_add_int (json, "running_ns", metrics->time_ns - metrics->suspended_ns);
  add_tree (json, filtered, node, true);
  capture_json_end_object (json);
}

static void
add_tasks (CaptureJsonWriter *json, const CaptureFilteredStats *filtered)
{
  bool has_section = false;

  for (guint i = 0; i < (filtered->parts != nullptr ? filtered->parts->len : 1); i++)
    {
      const CaptureFilteredStats *part = filtered->parts != nullptr ? filtered->parts->pdata[i] : filtered;

      if (part->tasks == nullptr)
        continue;
      if (!has_section)
        begin_section (json, "tasks");
      has_section = true;

      for (guint j = 0; j < part->tasks->root->n_children; j++)
        if (part->nodes == nullptr || g_hash_table_contains (part->nodes, part->tasks->root->children[j]))
          add_task (json, part, part->tasks->root->children[j]);
    }

  if (has_section)
    capture_json_end_array (json);
}

void
capture_report_add_json_weight (CaptureJsonWriter *json, CaptureInfo info)
{
  static const char *const names[] = {
    [CAPTURE_WEIGHT_TIME] = "time",
    [CAPTURE_WEIGHT_COUNT] = "count",
    [CAPTURE_WEIGHT_BYTES] = "bytes",
  };

  if (info.is_statistics_only)
    capture_json_add_bool (json, "statistics_only", true);
  if (info.weight == CAPTURE_WEIGHT_NONE)
    return;

  capture_json_add_string (json, "weight", names[info.weight]);
  capture_json_add_int (json, "weight_unit_ns", info.unit_ns);
}

static void
add_losses (CaptureJsonWriter *json, const CaptureStats *stats)
{
  static const char *const keys[CAPTURE_N_LOST_KINDS] = {
    [CAPTURE_LOST_COUNTER_VALUES] = "counter_values",
    [CAPTURE_LOST_MARKS] = "marks",
    [CAPTURE_LOST_FRAMES] = "frames",
    [CAPTURE_LOST_LOG_LINES] = "log_lines",
    [CAPTURE_LOST_DATA] = "data",
    [CAPTURE_LOST_OTHER] = "other",
  };

  capture_json_add_bool (json, "incomplete", capture_trace_is_incomplete (capture_stats_get_trace (stats)));
  capture_json_add_int (json, "lost_ns", stats->lost_ns);
  capture_json_add_uint (json, "lost_records", stats->n_lost_records);
  capture_json_begin_object (json, "lost_records_by_kind");
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    capture_json_add_uint (json, keys[kind], capture_stats_get_lost_records (stats)->by_kind[kind]);
  capture_json_end_object (json);
}

void
capture_report_add_json_summary (CaptureJsonWriter *json, const CaptureFilteredStats *filtered)
{
  const CaptureStats *stats = filtered->stats;
  CaptureTrace *trace = capture_stats_get_trace (stats);
  g_auto (GStrv) warnings = capture_trace_list_plain_warnings (trace);

  capture_json_add_int (json, "duration_ns", stats->duration_ns);
  capture_report_add_json_weight (json, capture_trace_get_info (trace));
  capture_json_add_uint (json, "spans", filtered->n_spans);
  capture_json_add_uint (json, "unfinished", filtered->n_unfinished);
  capture_json_add_uint (json, "lost", stats->n_lost);
  add_losses (json, stats);
  capture_json_add_uint (json, "unmatched_ends", stats->n_unmatched_ends);

  begin_section (json, "warnings");
  for (guint i = 0; warnings[i] != nullptr; i++)
    {
      capture_json_break_line (json, 2);
      capture_json_add_string (json, nullptr, warnings[i]);
    }
  capture_json_end_array (json);

  begin_section (json, "processes");
  for (guint i = 0; i < stats->n_processes; i++)
    add_process (json, capture_stats_get_process_at (stats, i));
  capture_json_end_array (json);
}

bool
capture_report_write_json (const CaptureFilteredStats *filtered,
                           FILE *out,
                           GCancellable *cancellable,
                           GError **error)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  CaptureTrace *trace = capture_stats_get_trace (filtered->stats);

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", FORMAT_VERSION);
  capture_report_add_json_summary (&json, filtered);

  add_events (&json, filtered);
  if (filtered->parts != nullptr)
    add_per_process (&json, filtered);
  if (filtered->n_processes > 1 && capture_trace_has_counts (trace) &&
      !capture_report_add_imbalance_json (filtered, &json, cancellable, error))
    return false;

  if (!capture_report_add_samples_json (filtered, &json, cancellable, error))
    return false;

  add_threads (&json, filtered);
  add_tasks (&json, filtered);
  capture_json_end_document (&json);
  return true;
}
