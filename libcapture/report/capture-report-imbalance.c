/* The imbalance report: the distribution of each event's time over the ranks, as a table or as JSON. */
#include "config.h"

#include "capture-table-cells.h"
#include "analysis/capture-imbalance.h"
#include "base/capture-json.h"
#include "capture-report.h"
#include "query/capture-metrics.h"
#include "query/capture-processes.h"

#include <glib/gi18n-lib.h>

/* Returns the rows that pass the filters, sorted as requested. The keys min, mean and max refer to the
 * per-rank times. */
static GPtrArray *
list_rows (const CaptureFilteredStats *filtered, const CaptureImbalance *imbalance)
{
  g_autoptr (GHashTable) by_event = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GArray) sorted = nullptr;
  g_autoptr (GArray) events = g_array_new (false, false, sizeof (CaptureEventStats));
  CaptureFilteredStats listed = *filtered;
  GPtrArray *rows = g_ptr_array_new ();

  for (guint i = 0; i < imbalance->rows->len; i++)
    {
      CaptureImbalanceRow *row = &g_array_index (imbalance->rows, CaptureImbalanceRow, i);
      CaptureEventStats event = *capture_stats_find_event (filtered->stats, row->event->id);

      event.figures.count = MAX (event.figures.count, 1);
      event.figures.min_ns = row->time.min_ns;
      event.figures.mean_ns = row->time.mean_ns;
      event.figures.max_ns = row->time.max_ns;
      if (filtered->options.sort == nullptr)
        event.figures.first_ns = i;

      g_hash_table_insert (by_event, (gpointer) row->event, row);
      if (capture_filtered_stats_has_event (filtered, row->event))
        g_array_append_val (events, event);
    }

  listed.events = events;
  sorted = capture_sort_events (&listed, "first");
  for (guint i = 0; i < sorted->len; i++)
    g_ptr_array_add (rows,
                     g_hash_table_lookup (by_event, g_array_index (sorted, CaptureEventStats, i).event));

  return rows;
}

static void
add_row (CaptureTable *table, const CaptureImbalance *imbalance, const CaptureImbalanceRow *row)
{
  capture_table_add_row (table);
  capture_table_set (table, CAPTURE_COLUMN_NAME, row->event->name);
  capture_table_set (table, CAPTURE_COLUMN_GROUP, row->event->group);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MIN, (double) row->time.min_ns, true);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MEAN, row->time.mean_ns, true);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MAX, (double) row->time.max_ns, true);
  capture_table_take (table, CAPTURE_COLUMN_RATIO, capture_imbalance_format_ratio (&row->time));
  capture_table_take (table, CAPTURE_COLUMN_NOTE, capture_imbalance_describe_row (imbalance, row));
  if (row->straggler != nullptr)
    capture_table_take (table, CAPTURE_COLUMN_STRAGGLER,
                        capture_imbalance_format_rank_name (imbalance, row->straggler));
}

bool
capture_report_write_imbalance (const CaptureFilteredStats *filtered,
                                FILE *out,
                                GCancellable *cancellable,
                                GError **error)
{
  g_autoptr (CaptureImbalance) imbalance =
      capture_imbalance_new (filtered->stats, filtered->processes, cancellable, error);
  g_autoptr (CaptureTable) table = capture_table_new (capture_report_columns, CAPTURE_N_COLUMNS);

  if (imbalance == nullptr)
    return false;

  g_autoptr (GPtrArray) rows = list_rows (filtered, imbalance);
  for (guint i = 0; i < rows->len; i++)
    add_row (table, imbalance, rows->pdata[i]);

  g_autofree char *verdict = capture_imbalance_describe (imbalance);
  capture_report_write_heading (filtered, out);
  fprintf (out, "\n%s\n", verdict);
  if (rows->len > 0)
    {
      fputc ('\n', out);
      fprintf (out,
               imbalance->has_ranks
                   ? g_dngettext (GETTEXT_PACKAGE, "Time in each event, over %u rank:\n",
                                  "Time in each event, over %u ranks:\n", imbalance->n_ranks)
                   : g_dngettext (GETTEXT_PACKAGE, "Time in each event, over %u process:\n",
                                  "Time in each event, over %u processes:\n", imbalance->n_ranks),
               imbalance->n_ranks);
      capture_table_write (table, out);
    }

  capture_report_write_open_warning (filtered, out);
  return true;
}

static void
add_process (CaptureJsonWriter *json, const CaptureStats *stats, const char *key, const CaptureRank *rank)
{
  capture_json_add_optional_int (
      json, key, rank != nullptr ? capture_stats_get_process_position (stats, rank->process) : 0,
      rank != nullptr);
}

bool
capture_report_add_imbalance_json (const CaptureFilteredStats *filtered,
                                   CaptureJsonWriter *json,
                                   GCancellable *cancellable,
                                   GError **error)
{
  g_autoptr (CaptureImbalance) imbalance =
      capture_imbalance_new (filtered->stats, filtered->processes, cancellable, error);

  if (imbalance == nullptr)
    return false;

  capture_json_break_line (json, 1);
  capture_json_begin_object (json, "imbalance");
  capture_json_add_string (json, "over", imbalance->has_ranks ? "ranks" : "processes");
  add_process (json, filtered->stats, "straggler", imbalance->straggler);

  capture_json_begin_array (json, "members");
  for (guint i = 0; i < imbalance->n_ranks; i++)
    {
      capture_json_break_line (json, 2);
      capture_json_begin_object (json, nullptr);
      add_process (json, filtered->stats, "process", &imbalance->ranks[i]);
      capture_json_add_int (json, "busy_ns", imbalance->ranks[i].busy_ns);
      capture_json_add_int (json, "wait_ns", imbalance->ranks[i].wait_ns);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);

  capture_json_begin_array (json, "events");
  g_autoptr (GPtrArray) rows = list_rows (filtered, imbalance);
  for (guint i = 0; i < rows->len; i++)
    {
      const CaptureImbalanceRow *row = rows->pdata[i];

      capture_json_break_line (json, 2);
      capture_report_begin_json_event (json, nullptr, row->event);
      capture_json_add_string (json, "kind", capture_event_get_class (row->event)->name);
      capture_json_add_int (json, "min_ns", row->time.min_ns);
      capture_json_add_double (json, "mean_ns", row->time.mean_ns);
      capture_json_add_int (json, "max_ns", row->time.max_ns);
      add_process (json, filtered->stats, "min_process", row->time.least);
      add_process (json, filtered->stats, "max_process", row->time.most);
      add_process (json, filtered->stats, "straggler", row->straggler);
      capture_json_add_uint (json, "ran_in", row->n_ranks);
      capture_json_add_bool (json, "wait", row->is_wait);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
  capture_json_end_object (json);
  return true;
}
