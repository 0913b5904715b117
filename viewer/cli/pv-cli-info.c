/* prof-trace info: prints a trace's properties, threads and warnings. */
#include "config.h"

#include "base/capture-table.h"
#include "pv-cli.h"
#include "query/capture-samples.h"
#include "trace/capture-info.h"
#include "trace/capture-span-counts.h"
#include "base/capture-text.h"
#include "trace/capture-weight.h"

#include <glib/gi18n.h>
#include <inttypes.h>

enum
{
  COLUMN_RANK,
  COLUMN_HOST,
  COLUMN_PID,
  COLUMN_PROCESS,
  COLUMN_TID,
  COLUMN_THREAD,
  COLUMN_FROM,
  COLUMN_TO,
  N_COLUMNS
};

/* clang-format off */
static const CaptureColumn thread_columns[N_COLUMNS] = {
  [COLUMN_RANK] = { N_ ("Rank"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_HOST] = { N_ ("Host"), CAPTURE_ALIGN_LEFT },
  [COLUMN_PID] = { N_ ("PID"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_PROCESS] = { N_ ("Process"), CAPTURE_ALIGN_LEFT },
  [COLUMN_TID] = { N_ ("TID"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_THREAD] = { N_ ("Thread"), CAPTURE_ALIGN_LEFT },
  [COLUMN_FROM] = { N_ ("From"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_TO] = { N_ ("To"), CAPTURE_ALIGN_RIGHT },
};
/* clang-format on */

static void
add_property (CaptureTable *table, const char *label, char *value)
{
  capture_table_add_row (table);
  capture_table_set (table, 0, label);
  capture_table_take (table, 1, value);
}

static char *
describe_start (int64_t wall_start_ns)
{
  g_autoptr (GDateTime) start = g_date_time_new_from_unix_local (wall_start_ns / 1000000000);

  return start != nullptr && wall_start_ns != 0 ? g_date_time_format (start, "%F %T %z")
                                                : g_strdup (_ ("n/a"));
}

static char *
describe_size (const CaptureInfo *info)
{
  g_autofree char *size = g_format_size (info->file_bytes);

  /* The size for each span would include the bytes of the samples and states. */
  if (info->n_spans == 0 || info->has_samples || info->has_thread_states)
    return g_steal_pointer (&size);

  return g_strdup_printf (_ ("%s, %.2f bytes per span"), size,
                          (double) info->file_bytes / (double) info->n_spans);
}

static void
print_properties (const CaptureInfo *info, const CaptureStats *stats)
{
  static const CaptureColumn columns[] = { { nullptr, CAPTURE_ALIGN_LEFT }, { nullptr, CAPTURE_ALIGN_LEFT } };
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));

  add_property (table, _ ("Format version"), g_strdup_printf ("%u", info->format_version));
  add_property (table, _ ("Started"), describe_start (info->wall_start_ns));
  add_property (table, _ ("Duration"),
                info->weight == CAPTURE_WEIGHT_NONE
                    ? capture_text_format_duration ((double) stats->duration_ns)
                    : g_strdup (capture_trace_describe_weight (capture_stats_get_trace (stats))));
  if (info->is_statistics_only)
    add_property (table, _ ("Content"),
                  g_strdup (capture_trace_describe_weight (capture_stats_get_trace (stats))));
  add_property (table, _ ("Processes"), capture_text_format_integer (stats->n_processes));
  add_property (table, _ ("Threads"), capture_text_format_integer (stats->n_threads));
  add_property (table, _ ("Events"), capture_text_format_integer (stats->n_events));
  add_property (table, _ ("Spans"), capture_text_format_integer ((int64_t) stats->n_spans));
  add_property (table, _ ("Unfinished"), capture_text_format_integer ((int64_t) stats->n_unfinished));
  add_property (table, _ ("Lost"), capture_text_format_integer ((int64_t) stats->n_lost));
  if (stats->n_lost_records > 0)
    add_property (table, _ ("Other records lost"),
                  capture_text_format_integer ((int64_t) stats->n_lost_records));
  add_property (table, _ ("Unmatched ends"), capture_text_format_integer ((int64_t) stats->n_unmatched_ends));
  if (info->has_samples)
    add_property (
        table, _ ("Samples"),
        capture_text_format_integer ((int64_t) capture_stats_get_samples (stats, nullptr)->n_samples));
  if (info->has_thread_states)
    add_property (table, _ ("Thread state intervals"),
                  capture_text_format_integer (
                      (int64_t) capture_trace_count_state_intervals (capture_stats_get_trace (stats))));
  add_property (table, _ ("Size"), describe_size (info));
  add_property (table, _ ("Index"),
                info->index_rebuilt
                    ? g_strdup (_ ("missing or unusable; rebuilt each time the file is opened"))
                    : g_format_size (info->index_bytes));
  capture_table_write (table, stdout);
}

static void
add_process (CaptureTable *table, const CaptureProcess *process)
{
  capture_table_add_row (table);
  if (process->rank >= 0)
    capture_table_take (table, COLUMN_RANK, g_strdup_printf ("%" PRId64, process->rank));
  capture_table_set (table, COLUMN_HOST, process->host);
  capture_table_take (table, COLUMN_PID, g_strdup_printf ("%" PRId64, process->pid));
  capture_table_set (table, COLUMN_PROCESS, process->name);
}

static void
print_threads (const CaptureStats *stats)
{
  g_autoptr (CaptureTable) table = capture_table_new (thread_columns, N_COLUMNS);
  g_autofree bool *has_threads = g_new0 (bool, stats->n_processes);

  for (guint i = 0; i < stats->n_threads; i++)
    {
      const CaptureThread *thread = stats->threads[i]->thread;

      has_threads[thread->process] = true;
      add_process (table, stats->processes[thread->process]);
      capture_table_take (table, COLUMN_TID, g_strdup_printf ("%" PRId64, thread->tid));
      capture_table_set (table, COLUMN_THREAD, thread->name);
      if (!capture_trace_has_counts (capture_stats_get_trace (stats)))
        continue;

      capture_table_take (table, COLUMN_FROM, capture_text_format_duration ((double) thread->start_ns));
      capture_table_take (table, COLUMN_TO, capture_text_format_duration ((double) thread->end_ns));
    }

  for (guint i = 0; i < stats->n_processes; i++)
    if (!has_threads[i])
      add_process (table, stats->processes[i]);

  putchar ('\n');
  capture_table_write (table, stdout);
}

static int
run_command (const PvCommand *self, char **argv)
{
  g_autoptr (CaptureTrace) trace = pv_cli_open_trace (pv_cli_parse_options (self, nullptr, argv));
  g_autoptr (CaptureStats) stats = nullptr;
  g_auto (GStrv) warnings = nullptr;
  g_autoptr (GError) error = nullptr;

  if (trace == nullptr)
    return PV_EXIT_FAILURE;

  stats = capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, &error);
  if (stats == nullptr)
    return pv_cli_report_error (error);

  CaptureInfo info = capture_trace_get_info (trace);
  print_properties (&info, stats);
  if (stats->n_processes > 0)
    print_threads (stats);

  warnings = capture_trace_list_warnings (trace);
  for (char **warning = warnings; *warning != nullptr; warning++)
    pv_cli_print_warning (*warning);

  return PV_EXIT_SUCCESS;
}

const PvCommand pv_command_info = {
  .name = "info",
  .arguments = N_ ("FILE"),
  .summary = N_ ("Describe a trace and list its threads"),
  .run = run_command,
};
