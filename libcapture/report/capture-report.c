#include "config.h"

#include "capture-report.h"
#include "query/capture-processes.h"
#include "base/capture-text.h"
#include "trace/capture-info.h"
#include "trace/capture-weight.h"
#include "trace/capture-trace-warnings.h"

#include <glib/gi18n-lib.h>

/* Leaves space for a suffix within the 255-byte limit on file names. */
#define MAX_NAME_BYTES 180

G_GNUC_PRINTF (2, 3)
static void
append_list_item (GString *parts, const char *format, ...)
{
  va_list arguments;

  if (parts->len > 0)
    g_string_append (parts, C_ ("between the items of a list", ", "));

  va_start (arguments, format);
  g_string_append_vprintf (parts, format, arguments);
  va_end (arguments);
}

static void
append_lost_records (GString *parts, CaptureLostKind kind, uint64_t n)
{
  g_autofree char *number = capture_text_format_integer ((int64_t) n);

  switch (kind)
    {
    case CAPTURE_LOST_COUNTER_VALUES:
      append_list_item (
          parts, g_dngettext (GETTEXT_PACKAGE, "%s counter value lost", "%s counter values lost", n), number);
      break;
    case CAPTURE_LOST_MARKS:
      append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s mark lost", "%s marks lost", n), number);
      break;
    case CAPTURE_LOST_FRAMES:
      append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s frame lost", "%s frames lost", n), number);
      break;
    case CAPTURE_LOST_LOG_LINES:
      append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s log line lost", "%s log lines lost", n),
                        number);
      break;
    case CAPTURE_LOST_DATA:
      append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s data value lost", "%s data values lost", n),
                        number);
      break;
    default:
      append_list_item (
          parts, g_dngettext (GETTEXT_PACKAGE, "%s other record lost", "%s other records lost", n), number);
      break;
    }
}

char *
capture_report_describe_span_counts (const CaptureSpanCounts *counts)
{
  g_autofree char *spans = capture_text_format_integer ((int64_t) counts->n_spans);
  g_autofree char *unfinished = capture_text_format_integer ((int64_t) counts->n_unfinished);
  g_autofree char *lost = capture_text_format_integer ((int64_t) counts->n_lost);
  g_autofree char *unmatched = capture_text_format_integer ((int64_t) counts->n_unmatched_ends);
  GString *parts = g_string_new (nullptr);

  append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s span", "%s spans", counts->n_spans), spans);
  if (counts->n_unfinished > 0)
    append_list_item (parts,
                      g_dngettext (GETTEXT_PACKAGE, "%s unfinished", "%s unfinished", counts->n_unfinished),
                      unfinished);

  if (counts->n_lost > 0)
    append_list_item (parts, g_dngettext (GETTEXT_PACKAGE, "%s lost", "%s lost", counts->n_lost), lost);
  else if (capture_lost_records_sum (&counts->lost_records) == 0 && !counts->is_incomplete)
    append_list_item (parts, "%s", _ ("none lost"));
  if (counts->is_incomplete)
    append_list_item (parts, "%s", _ ("incomplete"));

  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    if (counts->lost_records.by_kind[kind] > 0)
      append_lost_records (parts, kind, counts->lost_records.by_kind[kind]);

  if (counts->n_unmatched_ends > 0)
    append_list_item (
        parts,
        g_dngettext (GETTEXT_PACKAGE, "%s unmatched end", "%s unmatched ends", counts->n_unmatched_ends),
        unmatched);

  return g_string_free (parts, false);
}

char *
capture_report_describe_spans (const CaptureStats *stats, uint64_t n_spans, uint64_t n_unfinished)
{
  return capture_report_describe_span_counts (&(CaptureSpanCounts){
      n_spans, n_unfinished, stats->n_lost, stats->n_unmatched_ends, *capture_stats_get_lost_records (stats),
      capture_trace_is_incomplete (capture_stats_get_trace (stats)) });
}

static char *
describe_processes (const CaptureFilteredStats *filtered)
{
  const CaptureStats *stats = filtered->stats;
  g_autofree char *name = nullptr;

  if (filtered->process == nullptr)
    return g_strdup_printf (
        g_dngettext (GETTEXT_PACKAGE, "%u process", "%u processes", filtered->n_processes),
        filtered->n_processes);

  if (capture_stats_count_primary_processes (stats) > 1)
    {
      name = capture_stats_format_process_name (stats, filtered->process);
      return capture_text_make_printable (name);
    }

  name = capture_text_make_printable (filtered->process->name);
  return g_strdup_printf (_ ("%s (pid %lld)"), name, (long long) filtered->process->pid);
}

static char *
describe_range (const CaptureStats *stats)
{
  g_autofree char *from = capture_text_format_duration ((double) stats->from_ns);
  g_autofree char *to = capture_text_format_duration ((double) stats->to_ns);
  g_autofree char *duration = capture_text_format_duration ((double) stats->duration_ns);

  if (stats->from_ns == 0 && stats->to_ns == stats->duration_ns)
    return g_steal_pointer (&duration);

  /* Translators: a range within a trace, as in "1.50 s to 2.00 s of 42.7 s". */
  return g_strdup_printf (_ ("%s to %s of %s"), from, to, duration);
}

char *
capture_report_format_heading (const CaptureFilteredStats *filtered)
{
  g_autofree char *processes = describe_processes (filtered);
  g_autofree char *range = describe_range (filtered->stats);
  g_autofree char *spans =
      capture_report_describe_spans (filtered->stats, filtered->n_spans, filtered->n_unfinished);
  g_autoptr (GString) counts = g_string_new (spans);
  uint64_t n_samples = capture_filtered_stats_count_samples (filtered);
  g_autofree char *samples = capture_text_format_integer ((int64_t) n_samples);

  if (n_samples > 0)
    append_list_item (counts, g_dngettext (GETTEXT_PACKAGE, "%s sample", "%s samples", n_samples), samples);

  /* Translators: a process, a length of time, and how many spans there are in it. */
  return g_strdup_printf (_ ("%s, %s: %s"), processes, range, counts->str);
}

char *
capture_report_describe_open (uint64_t n_unfinished)
{
  g_autofree char *count = capture_text_format_integer ((int64_t) n_unfinished);

  return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%s still open", "%s still open", n_unfinished),
                          count);
}

bool
capture_report_write_per_process (const CaptureFilteredStats *filtered,
                                  CaptureWriteFunc *write,
                                  FILE *out,
                                  GCancellable *cancellable,
                                  GError **error)
{
  if (filtered->parts->len == 0)
    capture_report_write_heading (filtered, out);

  for (guint i = 0; i < filtered->parts->len; i++)
    {
      fputs (i > 0 ? "\n" : "", out);
      if (!write (filtered->parts->pdata[i], out, cancellable, error))
        return false;
    }

  return true;
}

void
capture_report_write_heading (const CaptureFilteredStats *filtered, FILE *out)
{
  CaptureTrace *trace = capture_stats_get_trace (filtered->stats);
  g_autofree char *heading = capture_report_format_heading (filtered);

  if (capture_trace_has_counts (trace))
    fprintf (out, "%s\n", heading);
  if (!capture_trace_has_timeline (trace))
    fprintf (out, "%s\n", capture_trace_describe_weight (trace));
}

void
capture_report_write_open_warning (const CaptureFilteredStats *filtered, FILE *out)
{
  uint64_t n_open = 0;

  for (guint i = 0; i < filtered->events->len; i++)
    {
      const CaptureEventStats *stats = &g_array_index (filtered->events, CaptureEventStats, i);

      if (capture_event_get_class (stats->event)->is_nested)
        n_open += stats->figures.n_unfinished;
    }

  if (n_open == 0)
    return;

  g_autofree char *count = capture_text_format_integer ((int64_t) n_open);
  fputc ('\n', out);
  fprintf (out,
           g_dngettext (GETTEXT_PACKAGE, "Warning: %s zone is still open, so its statistics are not final.\n",
                        "Warning: %s zones are still open, so their statistics are not final.\n", n_open),
           count);
}

char *
capture_report_format_thread_name (const CaptureStats *stats, const CaptureThread *thread)
{
  if (capture_stats_count_primary_processes (stats) == 1 &&
      capture_stats_is_primary_process (stats, stats->processes[thread->process]))
    return g_strdup_printf (_ ("%s (tid %lld)"), thread->name, (long long) thread->tid);

  g_autofree char *process = capture_stats_format_process_name (stats, stats->processes[thread->process]);
  /* Translators: a thread, its number and its process. */
  return g_strdup_printf (_ ("%s (tid %lld, %s)"), thread->name, (long long) thread->tid, process);
}

void
capture_report_write_line (FILE *out, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *printable = capture_text_make_printable (text);
  fprintf (out, "%s\n", printable);
}

void
capture_report_begin_json_event (CaptureJsonWriter *json, const char *key, const CaptureEvent *event)
{
  capture_json_begin_object (json, key);
  capture_json_add_string (json, "group", event->group);
  capture_json_add_string (json, "name", event->name);
}

void
capture_report_add_json_event (CaptureJsonWriter *json, const char *key, const CaptureEvent *event)
{
  if (event == nullptr)
    {
      capture_json_add_null (json, key);
      return;
    }

  capture_report_begin_json_event (json, key, event);
  capture_json_end_object (json);
}

char *
capture_report_escape_file_name (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  GString *name = g_string_new (nullptr);
  const char *at = valid;

  for (const char *next; *at != '\0' && name->len < MAX_NAME_BYTES; at = next)
    {
      gunichar c = g_utf8_get_char (at);

      next = g_utf8_next_char (at);
      if (g_unichar_isprint (c) && c != '/' && c != '%' && (at > valid || (c != '.' && c != '-')))
        g_string_append_unichar (name, c);
      else
        for (const char *byte = at; byte < next; byte++)
          g_string_append_printf (name, "%%%02X", (guchar) *byte);
    }

  if (*at != '\0')
    {
      g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);

      g_string_append_printf (name, "~%.16s", digest);
    }

  return g_string_free (name, false);
}
