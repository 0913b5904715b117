/* The format "logs": appends log lines to one file per channel and device, unless they are there already. */
#include "base/capture-appender.h"
#include "capture-report.h"
#include "trace/capture-info.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"
#include "query/capture-span-iterator.h"

#include <inttypes.h>

/* Strips one trailing newline, keeps tabs, which may separate columns, and escapes other control
 * characters. */
static char *
format_line (const char *text)
{
  g_autofree char *trimmed = g_strndup (text, strlen (text) - g_str_has_suffix (text, "\n"));
  g_auto (GStrv) columns = g_strsplit (trimmed, "\t", -1);

  for (char **column = columns; *column != nullptr; column++)
    {
      g_autofree char *raw = *column;

      *column = capture_text_make_printable (raw);
    }

  return g_strjoinv ("\t", columns);
}

static uint64_t
mix_hash (uint64_t hash, uint64_t value)
{
  hash = (hash ^ value) * UINT64_C (0x9e3779b97f4a7c15);
  return hash ^ (hash >> 32);
}

/* Identifies a recording, also while it grows and once it is packed. An import may have no start time, and is
 * then identified by its log lines. */
static uint64_t
compute_trace_id (CaptureTrace *trace, GCancellable *cancellable)
{
  uint64_t id = (uint64_t) capture_trace_get_info (trace).wall_start_ns;

  if (id != 0)
    return id;

  CaptureSpanFilter filter = { capture_span_bounds_overlapping (CAPTURE_TIME_MIN, CAPTURE_TIME_MAX),
                               CAPTURE_KINDS_WITH (has_text) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, cancellable);
  while (capture_span_iterator_next (&iterator))
    id += mix_hash ((uint64_t) iterator.span->start_ns,
                    iterator.span->text != nullptr ? g_str_hash (iterator.span->text) : 0);

  return id;
}

static void
add_record (const CaptureFilteredStats *filtered,
            uint64_t trace_id,
            const CaptureSpan *span,
            CaptureAppender *appender,
            GCancellable *progress)
{
  const CaptureStats *stats = filtered->stats;

  /* A growing trace may have gained threads since the query. */
  if (span->start_ns <= filtered->options.from_ns || span->thread >= stats->n_threads ||
      !capture_filtered_stats_has_thread (filtered, span->thread) ||
      !capture_filtered_stats_has_event (filtered, span->site->event))
    return;

  const CaptureThread *thread = stats->threads[span->thread]->thread;
  const CaptureProcess *process = stats->processes[thread->process];

  /* Filters select whole threads and events, so the lines of such a source form one time interval. */
  uint64_t source =
      mix_hash (mix_hash (mix_hash (mix_hash (trace_id, g_str_hash (process->host)), (uint64_t) process->pid),
                          (uint64_t) thread->tid),
                g_str_hash (span->site->event->group));
  g_autofree char *channel = capture_report_escape_file_name (span->site->event->name);
  g_autofree char *name = g_strdup_printf ("%s_%" PRId64 ".txt", channel, MAX (process->device, 0));
  g_autofree char *line = format_line (span->text != nullptr ? span->text : "");
  capture_appender_add_line (appender, name, line, source, span->start_ns);
  capture_progress_monitor_add_done (progress, 1);
}

bool
capture_report_write_logs (const CaptureFilteredStats *filtered,
                           const char *directory,
                           GCancellable *cancellable,
                           GError **error)
{
  const CaptureStats *stats = filtered->stats;
  g_autoptr (CaptureAppender) appender = capture_appender_new (directory, cancellable, error);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (stats->from_ns, stats->to_ns),
                               CAPTURE_KINDS_WITH (has_text) };
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
      capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, cancellable);
  uint64_t trace_id = compute_trace_id (capture_stats_get_trace (stats), cancellable);
  uint64_t n_lines = 0;

  for (guint i = 0; i < filtered->signals->len; i++)
    {
      const CaptureEventStats *signal = &g_array_index (filtered->signals, CaptureEventStats, i);

      n_lines += capture_event_get_class (signal->event)->has_text ? signal->figures.count : 0;
    }
  capture_progress_monitor_begin_stage (cancellable, nullptr, n_lines);

  if (appender == nullptr)
    return false;

  while (capture_span_iterator_next (&iterator))
    add_record (filtered, trace_id, iterator.span, appender, cancellable);

  return !g_cancellable_set_error_if_cancelled (cancellable, error) &&
         capture_appender_commit (appender, error);
}
