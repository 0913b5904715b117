/* The table report: one row per event, summed over all call paths. */
#include "config.h"

#include "capture-table-cells.h"
#include "capture-report-samples.h"
#include "capture-report-causes.h"
#include "base/capture-math.h"
#include "query/capture-metrics.h"
#include "query/capture-processes.h"
#include "trace/capture-weight.h"
#include "query/capture-report-rows.h"

#include <glib/gi18n-lib.h>

static void
add_event (CaptureTable *table, CaptureTrace *trace, const CaptureEventStats *stats)
{
  const CaptureFigures *metrics = &stats->figures;

  capture_table_add_row (table);
  capture_table_set (table, CAPTURE_COLUMN_NAME, stats->event->name);
  capture_table_set (table, CAPTURE_COLUMN_GROUP, stats->event->group);
  capture_table_set (table, CAPTURE_COLUMN_KIND, _ (capture_event_get_class (stats->event)->label));
  capture_table_take (table,
                      capture_trace_weight_is_time (trace) ? CAPTURE_COLUMN_TIME : CAPTURE_COLUMN_WEIGHT,
                      capture_trace_format_weight (trace, (double) metrics->time_ns));
  capture_table_take (table, CAPTURE_COLUMN_SELF,
                      capture_trace_format_weight (trace, (double) metrics->self_ns));
  if (metrics->count > 0 && capture_trace_has_estimated_paths (trace))
    capture_cell_set_count (table, CAPTURE_COLUMN_COUNT, metrics->count);
  if (!capture_trace_has_counts (trace))
    return;

  if (metrics->suspended_ns > 0)
    capture_cell_set_duration (table, CAPTURE_COLUMN_RUNNING,
                               (double) (metrics->time_ns - metrics->suspended_ns), true);
  capture_cell_set_durations (table, metrics);
  capture_cell_set_rates (table, metrics);
  capture_cell_set_open (table, metrics);
  if (!capture_figures_has_states (metrics))
    return;

  capture_cell_set_duration (table, CAPTURE_COLUMN_CPU, (double) metrics->running_ns, true);
  capture_cell_set_duration (table, CAPTURE_COLUMN_RUNNABLE, (double) metrics->runnable_ns, true);
  capture_cell_set_duration (table, CAPTURE_COLUMN_BLOCKED, (double) metrics->blocked_ns, true);
}

static void
add_lost_time (CaptureTable *table, const CaptureFilteredStats *filtered)
{
  int64_t lost_ns = capture_filtered_stats_sum_lost_time (filtered);

  if (lost_ns == 0)
    return;

  capture_table_add_row (table);
  capture_table_set (table, CAPTURE_COLUMN_NAME, _ ("Lost time"));
  capture_cell_set_duration (table, CAPTURE_COLUMN_TIME, (double) lost_ns, true);
}

/* A share is of the self time of all events, so that --match does not change it. */
static double
compute_min_time_ns (const CaptureFilteredStats *filtered)
{
  const CaptureProcessStats *own =
      filtered->process != nullptr ? &capture_stats_get_per_process (filtered->stats)[filtered->process->id]
                                   : nullptr;
  const CaptureEventStats *const *events = own != nullptr ? own->events : filtered->stats->events;
  double total_ns = 0;

  for (guint i = 0; i < (own != nullptr ? own->n_events : filtered->stats->n_events); i++)
    total_ns += (double) events[i]->figures.self_ns;

  return filtered->options.min_share / 100 * total_ns;
}

bool
capture_report_write_table (const CaptureFilteredStats *filtered,
                            FILE *out,
                            GCancellable *cancellable,
                            GError **error)
{
  g_autoptr (CaptureTable) table = capture_table_new (capture_report_columns, CAPTURE_N_COLUMNS);
  g_autoptr (GArray) events = capture_sort_events (filtered, "time");

  if (filtered->parts != nullptr)
    return capture_report_write_per_process (filtered, capture_report_write_table, out, cancellable, error);

  double min_time_ns = filtered->options.min_share > 0 ? compute_min_time_ns (filtered) : 0;
  for (guint i = 0; i < events->len; i++)
    if ((double) g_array_index (events, CaptureEventStats, i).figures.time_ns >= min_time_ns)
      add_event (table, capture_stats_get_trace (filtered->stats),
                 &g_array_index (events, CaptureEventStats, i));
  add_lost_time (table, filtered);

  capture_report_write_heading (filtered, out);
  if (events->len > 0)
    fputc ('\n', out);
  capture_table_write (table, out);
  capture_report_write_sampled_functions (filtered, G_MAXUINT, out);
  capture_report_write_thread_states (filtered, out);
  capture_report_write_signals (filtered, out);
  return true;
}
