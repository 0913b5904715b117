/* The CSV report: one row per event and signal. Columns may be appended, but never move. */
#include "capture-report.h"
#include "trace/capture-weight.h"
#include "query/capture-metrics.h"
#include "query/capture-thread-states.h"
#include "base/capture-digits.h"
#include "base/capture-text.h"
#include "query/capture-report-rows.h"

#include <inttypes.h>
#include <math.h>

#define HEADER                                                                                               \
  "group,name,kind,count,total_ns,min_ns,mean_ns,max_ns,stddev_ns,p50_ns,p90_ns,p99_ns,time_ns,self_ns,"     \
  "flops,bytes,unfinished,min_value,mean_value,max_value,last_value,budget_ns,over_budget"

/* Spreadsheets evaluate a cell that starts like a formula, even if it is quoted, and some trim it first. */
static bool
looks_like_formula (const char *text)
{
  while (g_unichar_isspace (g_utf8_get_char (text)))
    text = g_utf8_next_char (text);

  return *text != '\0' && strchr ("=+-@", *text) != nullptr;
}

void
capture_report_write_csv_text (FILE *out, const char *text)
{
  g_autofree char *printable = capture_text_make_printable (text);

  fputs_unlocked (looks_like_formula (printable) ? "\"'" : "\"", out);
  for (const char *at = printable; *at != '\0'; at++)
    {
      if (*at == '"')
        putc_unlocked ('"', out);
      putc_unlocked (*at, out);
    }
  putc_unlocked ('"', out);
}

void
capture_report_add_csv_count (FILE *out, uint64_t count, bool is_defined)
{
  char text[sizeof ",18446744073709551615"];
  char *end = text + sizeof text;

  if (!is_defined)
    {
      putc_unlocked (',', out);
      return;
    }

  char *start = capture_format_digits_before (end, count);
  *--start = ',';
  fwrite_unlocked (start, 1, (size_t) (end - start), out);
}

void
capture_report_add_csv_double (FILE *out, double value, bool is_defined)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  putc_unlocked (',', out);
  if (is_defined && isfinite (value))
    fputs_unlocked (capture_text_format_double (text, value), out);
}

void
capture_report_add_csv_durations (FILE *out, const CaptureFigures *metrics, bool has_duration)
{
  bool has_durations = has_duration && metrics->count > 0;

  capture_report_add_csv_count (out, metrics->count, true);
  capture_report_add_csv_count (out, metrics->total_ns, has_duration);
  capture_report_add_csv_count (out, metrics->min_ns, has_durations);
  capture_report_add_csv_double (out, metrics->mean_ns, has_durations);
  capture_report_add_csv_count (out, metrics->max_ns, has_durations);
  capture_report_add_csv_double (out, metrics->stddev_ns, has_durations && metrics->count > 1);
  capture_report_add_csv_count (out, metrics->p50_ns, has_durations);
  capture_report_add_csv_count (out, metrics->p90_ns, has_durations);
  capture_report_add_csv_count (out, metrics->p99_ns, has_durations);
}

void
capture_report_write_csv_process (FILE *out, const CaptureProcess *process)
{
  capture_report_write_csv_text (out, process->name);
  fprintf (out, ",%" PRId64, process->pid);
  capture_report_add_csv_count (out, (uint64_t) process->rank, process->rank >= 0);
  fputc (',', out);
  capture_report_write_csv_text (out, process->host);
  fputc (',', out);
}

static bool
has_state_columns (const CaptureFilteredStats *filtered)
{
  return capture_trace_get_info (capture_stats_get_trace (filtered->stats)).has_thread_states;
}

static bool
has_task_column (const CaptureFilteredStats *filtered)
{
  for (guint i = 0; i < filtered->stats->n_processes; i++)
    if (filtered->stats->task_roots[i]->n_children > 0)
      return true;

  return false;
}

static void
write_row (FILE *out, const CaptureFilteredStats *filtered, const CaptureEventStats *stats)
{
  const CaptureFigures *metrics = &stats->figures;
  const CaptureEventClass *event_class = capture_event_get_class (stats->event);
  bool has_values = event_class->has_value && metrics->count > 0;

  if (filtered->options.per_process)
    capture_report_write_csv_process (out, filtered->process);
  capture_report_write_csv_text (out, stats->event->group);
  fputc (',', out);
  capture_report_write_csv_text (out, stats->event->name);
  fputc (',', out);
  fputs (event_class->name, out);
  capture_report_add_csv_durations (out, metrics, event_class->has_duration);
  capture_report_add_csv_count (out, metrics->time_ns, event_class->is_span);
  capture_report_add_csv_count (out, metrics->self_ns, event_class->is_span);
  capture_report_add_csv_count (out, metrics->flops, event_class->is_span);
  capture_report_add_csv_count (out, metrics->bytes, event_class->is_span);
  capture_report_add_csv_count (out, metrics->n_unfinished, event_class->is_span);
  capture_report_add_csv_double (out, metrics->min_value, has_values);
  capture_report_add_csv_double (out, metrics->mean_value, has_values);
  capture_report_add_csv_double (out, metrics->max_value, has_values);
  capture_report_add_csv_double (out, metrics->last_value, has_values);
  capture_report_add_csv_count (out, metrics->budget_ns, event_class->has_budget && metrics->budget_ns > 0);
  capture_report_add_csv_count (out, capture_filtered_stats_count_over_budget (filtered, stats->event),
                                event_class->has_budget &&
                                    capture_trace_has_timeline (capture_stats_get_trace (filtered->stats)));
  if (has_state_columns (filtered))
    {
      capture_report_add_csv_count (out, metrics->running_ns, capture_figures_has_states (metrics));
      capture_report_add_csv_count (out, metrics->runnable_ns, capture_figures_has_states (metrics));
      capture_report_add_csv_count (out, metrics->blocked_ns, capture_figures_has_states (metrics));
    }
  if (has_task_column (filtered))
    capture_report_add_csv_count (out, metrics->suspended_ns, event_class->is_span);
  fputc ('\n', out);
}

/* Its time_ns completes the sum of the self_ns column. */
static void
write_lost_time (FILE *out, const CaptureFilteredStats *filtered)
{
  int64_t lost_ns = capture_filtered_stats_sum_lost_time (filtered);

  if (lost_ns == 0)
    return;

  if (filtered->options.per_process)
    capture_report_write_csv_process (out, filtered->process);
  fprintf (out, "\"\",\"Lost time\",lost,,,,,,,,,,%" PRId64 ",,,,,,,,,,\n", lost_ns);
}

static void
write_rows (FILE *out, const CaptureFilteredStats *filtered)
{
  g_autoptr (GArray) rows = capture_sort_events (filtered, "first");
  g_autoptr (GArray) signals = capture_filtered_stats_list_signal_rows (filtered);

  g_array_append_vals (rows, signals->data, signals->len);
  for (guint i = 0; i < rows->len; i++)
    write_row (out, filtered, &g_array_index (rows, CaptureEventStats, i));
  write_lost_time (out, filtered);
}

bool
capture_report_write_csv (const CaptureFilteredStats *filtered,
                          FILE *out,
                          GCancellable *cancellable,
                          GError **error)
{
  fputs (filtered->parts != nullptr ? "process,pid,rank,host," HEADER : HEADER, out);
  fputs (has_state_columns (filtered) ? ",running_ns,runnable_ns,blocked_ns" : "", out);
  fputs (has_task_column (filtered) ? ",suspended_ns\n" : "\n", out);
  if (filtered->parts == nullptr)
    write_rows (out, filtered);
  for (guint i = 0; filtered->parts != nullptr && i < filtered->parts->len; i++)
    write_rows (out, filtered->parts->pdata[i]);

  return true;
}
