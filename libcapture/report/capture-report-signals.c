/* The signal tables at the end of the text reports: one for each event kind that is a signal. */
#include "config.h"

#include "capture-table-cells.h"
#include "capture-report.h"
#include "trace/capture-weight.h"
#include "query/capture-report-rows.h"

#include <glib/gi18n-lib.h>
#include <math.h>

static void
set_value (CaptureTable *table, guint column, double value)
{
  bool is_whole = fabs (value) < 1e15 && value == floor (value);

  if (isnan (value))
    capture_table_set (table, column, C_ ("a counter's last value", "lost"));
  else
    capture_table_take (table, column, g_strdup_printf (is_whole ? "%'.0f" : "%'.6g", value));
}

static void
add_signal (CaptureTable *table, const CaptureFilteredStats *filtered, const CaptureEventStats *stats)
{
  const CaptureFigures *metrics = &stats->figures;
  const CaptureEventClass *event_class = capture_event_get_class (stats->event);
  bool has_any = metrics->count > 0;

  capture_table_add_row (table);
  capture_table_take (table, CAPTURE_COLUMN_NAME, g_strconcat ("  ", stats->event->name, nullptr));
  capture_table_set (table, CAPTURE_COLUMN_GROUP, stats->event->group);
  capture_cell_set_count (table, CAPTURE_COLUMN_COUNT, metrics->count);

  if (event_class->has_value && has_any)
    {
      set_value (table, CAPTURE_COLUMN_MIN, metrics->min_value);
      set_value (table, CAPTURE_COLUMN_MEAN, metrics->mean_value);
      set_value (table, CAPTURE_COLUMN_MAX, metrics->max_value);
      set_value (table, CAPTURE_COLUMN_LAST, metrics->last_value);
    }
  if (event_class->has_duration)
    {
      capture_cell_set_duration (table, CAPTURE_COLUMN_MIN, (double) metrics->min_ns, has_any);
      capture_cell_set_duration (table, CAPTURE_COLUMN_MEAN, metrics->mean_ns, has_any);
      capture_cell_set_duration (table, CAPTURE_COLUMN_MAX, (double) metrics->max_ns, has_any);
      capture_cell_set_duration (table, CAPTURE_COLUMN_P99, (double) metrics->p99_ns, has_any);
    }
  if (event_class->has_budget)
    {
      capture_cell_set_duration (table, CAPTURE_COLUMN_BUDGET, (double) metrics->budget_ns,
                                 metrics->budget_ns > 0);
      if (capture_trace_has_timeline (capture_stats_get_trace (filtered->stats)))
        capture_cell_set_count (table, CAPTURE_COLUMN_OVER_BUDGET,
                                capture_filtered_stats_count_over_budget (filtered, stats->event));
    }
}

static void
write_kind (const CaptureFilteredStats *filtered, CaptureEventKind kind, FILE *out)
{
  CaptureColumn columns[CAPTURE_N_COLUMNS];
  g_autoptr (GArray) rows = capture_filtered_stats_list_signal_rows (filtered);
  guint n_rows = 0;

  memcpy (columns, capture_report_columns, sizeof columns);
  columns[CAPTURE_COLUMN_NAME].title = capture_event_kind_get_class (kind)->title;
  g_autoptr (CaptureTable) table = capture_table_new (columns, CAPTURE_N_COLUMNS);

  for (guint i = 0; i < rows->len; i++)
    {
      const CaptureEventStats *stats = &g_array_index (rows, CaptureEventStats, i);

      if (stats->event->kind == kind)
        {
          add_signal (table, filtered, stats);
          n_rows++;
        }
    }

  if (n_rows > 0)
    fputc ('\n', out);
  capture_table_write (table, out);
}

void
capture_report_write_signals (const CaptureFilteredStats *filtered, FILE *out)
{
  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS; kind++)
    if (capture_event_kind_get_class (kind)->is_signal)
      write_kind (filtered, kind, out);
}
