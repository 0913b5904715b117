#include "config.h"

#include "capture-log-print.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"

#include "base/capture-json.h"
#include "capture-report.h"

#define JSON_VERSION 1
#define SECOND_NS 1000000000

typedef struct
{
  const CaptureStats *trace_stats;
  FILE *out;
  GCancellable *progress;
  uint64_t n_entries;
  CaptureJsonWriter *json;
} Printer;

const char *
capture_log_get_kind_name (CaptureLogKind kind)
{
  return kind == CAPTURE_LOG_LINE ? "log" : kind == CAPTURE_LOG_MARK ? "mark" : "warning";
}

char *
capture_log_describe_channel (const CaptureLogEntry *entry)
{
  if (entry->channel != nullptr)
    return capture_text_make_printable (entry->channel);

  return g_strdup (entry->kind == CAPTURE_LOG_MARK ? _ ("(mark)") : _ ("(warning)"));
}

char *
capture_log_describe_text (const CaptureLogEntry *entry)
{
  /* printf-style messages often end in a newline. */
  g_autofree char *trimmed =
      g_strndup (entry->text, strlen (entry->text) - g_str_has_suffix (entry->text, "\n"));

  return capture_text_make_printable (trimmed);
}

static const CaptureThread *
find_thread (const Printer *self, const CaptureLogEntry *entry)
{
  return entry->thread < self->trace_stats->n_threads ? self->trace_stats->threads[entry->thread]->thread
                                                      : nullptr;
}

static bool
count_entry (Printer *self, const CaptureLogEntry *entry)
{
  self->n_entries++;
  capture_progress_monitor_set_done (self->progress, (uint64_t) MAX (entry->key.start_ns, 0));

  return !ferror (self->out);
}

static bool
print_line (const CaptureLogEntry *entry, gpointer user_data)
{
  Printer *self = user_data;
  int64_t time_ns = entry->key.start_ns;
  const CaptureThread *thread = find_thread (self, entry);
  g_autofree char *name =
      thread != nullptr ? capture_report_format_thread_name (self->trace_stats, thread) : nullptr;
  g_autofree char *thread_name = capture_text_make_printable (name != nullptr ? name : "-");
  g_autofree char *channel = capture_log_describe_channel (entry);
  g_autofree char *text = capture_log_describe_text (entry);

  /* The syntax that --from accepts, in every locale. */
  if (time_ns != CAPTURE_LOG_NO_TIME)
    fprintf (self->out, "%" PRId64 ".%09ds", time_ns / SECOND_NS, (int) (time_ns % SECOND_NS));
  else
    fputc ('-', self->out);

  fprintf (self->out, "\t%s\t%s\t%s\n", thread_name, channel, text);
  return count_entry (self, entry);
}

static bool
print_object (const CaptureLogEntry *entry, gpointer user_data)
{
  Printer *self = user_data;
  CaptureJsonWriter *json = self->json;
  const CaptureThread *thread = find_thread (self, entry);
  bool has_thread = thread != nullptr;
  bool has_location = entry->site != nullptr && *entry->site->file != '\0';

  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_string (json, "kind", capture_log_get_kind_name (entry->kind));
  capture_json_add_optional_int (json, "time_ns", entry->key.start_ns,
                                 entry->key.start_ns != CAPTURE_LOG_NO_TIME);
  capture_json_add_optional_int (
      json, "pid", has_thread ? self->trace_stats->processes[thread->process]->pid : 0, has_thread);
  capture_json_add_optional_int (json, "tid", has_thread ? thread->tid : 0, has_thread);
  capture_json_add_string (json, "thread", has_thread ? thread->name : nullptr);
  capture_json_add_string (json, "channel", entry->channel);
  capture_json_add_string (json, "text", entry->text);
  capture_json_add_uint (json, "count", entry->count);
  capture_json_add_string (json, "file", has_location ? entry->site->file : nullptr);
  capture_json_add_optional_int (json, "line", has_location ? entry->site->line : 0, has_location);
  capture_json_end_object (json);
  return count_entry (self, entry);
}

uint64_t
capture_log_print (CaptureLog *log,
                   const CaptureStats *trace_stats,
                   bool is_json,
                   FILE *out,
                   GCancellable *cancellable)
{
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  Printer printer = { trace_stats, out, cancellable, .json = &json };
  CaptureSpanKey position = capture_log_get_start ();

  capture_progress_monitor_begin_stage (cancellable, _ ("Writing the log"),
                                        (uint64_t) trace_stats->duration_ns);
  if (!is_json)
    {
      capture_log_read (log, &position, G_MAXINT64, print_line, &printer, cancellable);
      return printer.n_entries;
    }

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", JSON_VERSION);
  capture_json_begin_array (&json, "entries");
  capture_log_read (log, &position, G_MAXINT64, print_object, &printer, cancellable);
  capture_json_break_line (&json, 0);
  capture_json_end_array (&json);
  capture_json_end_document (&json);
  return printer.n_entries;
}
