/* Exports Chrome's Trace Event format, in its object form, with one event per line. */
#include "config.h"

#include "base/capture-digits.h"
#include "base/capture-json.h"
#include "capture-export-flows-private.h"
#include "capture-export.h"
#include "capture-lost-zones-private.h"
#include "capture-frame-names-private.h"
#include "capture-pid-tid-map-private.h"
#include "capture-export-iterator.h"
#include "trace/capture-info.h"
#include "query/capture-tasks.h"

#include <math.h>

constexpr guint N_CACHED_PREFIXES = 4096;
constexpr size_t MAX_PLAIN_PREFIX_SIZE = 1024;

/* The members before "ts", which are the same for many spans. */
typedef struct
{
  const CaptureEvent *event;
  guint thread;
  char phase;
  GString *text; /* null in an unused entry */
} Prefix;

typedef struct
{
  CaptureExportIterator *iterator;
  CaptureJsonWriter *json;
  const CapturePidTidMap *ids;
  GHashTable *names;
  uint64_t n_ids;
  Prefix *prefixes; /* a direct-mapped cache */
} Writer;

static const CaptureEvent flow_event = { .group = "flow", .name = "flow" };
static const CaptureEvent loss_event = { .group = "prof-viewer", .name = "Spans lost" };

static void
add_prefix (const Writer *self,
            CaptureJsonWriter *json,
            char phase,
            const CaptureEvent *event,
            guint process,
            guint thread)
{
  capture_json_add_string_len (json, "ph", &phase, 1);
  capture_json_add_int (json, "pid", self->ids->processes[process].number);
  capture_json_add_int (json, "tid", thread != CAPTURE_NO_THREAD ? self->ids->threads[thread].number : 0);
  capture_json_add_string (json, "cat", event->group);
  capture_json_add_string (json, "name", event->name);
}

/* @thread may be CAPTURE_NO_THREAD. Times in this format are microseconds. */
static void
begin_event (Writer *self,
             char phase,
             const CaptureEvent *event,
             guint process,
             guint thread,
             int64_t time_ns)
{
  capture_json_break_line (self->json, 0);
  capture_json_begin_object (self->json, nullptr);
  add_prefix (self, self->json, phase, event, process, thread);
  capture_json_add_thousandths (self->json, "ts", time_ns);
}

/* @event must outlive the export. */
static inline GString *
get_prefix (Writer *self, char phase, const CaptureEvent *event, guint thread)
{
  Prefix *prefix = &self->prefixes[(event->id + 61 * thread + 1021 * (guint) phase) % N_CACHED_PREFIXES];

  if (prefix->event != event || prefix->thread != thread || prefix->phase != phase)
    {
      *prefix =
          (Prefix){ event, thread, phase, prefix->text != nullptr ? prefix->text : g_string_new (nullptr) };

      CaptureJsonWriter json =
          capture_json_writer_for_string (g_string_truncate (prefix->text, 0), CAPTURE_JSON_COMPACT);
      add_prefix (self, &json, phase, event, self->iterator->stats->threads[thread]->thread->process, thread);
    }

  return prefix->text;
}

/* Like begin_thread_event(), for an @event that outlives the export. */
static void
begin_span_event (Writer *self, char phase, const CaptureEvent *event, guint thread, int64_t time_ns)
{
  const GString *prefix = get_prefix (self, phase, event, thread);

  capture_json_break_line (self->json, 0);
  capture_json_begin_object (self->json, nullptr);
  capture_json_add_raw (self->json, nullptr, prefix->str, (gssize) prefix->len);
  capture_json_add_thousandths (self->json, "ts", time_ns);
}

static void
free_prefixes (Prefix *prefixes)
{
  for (guint i = 0; i < N_CACHED_PREFIXES; i++)
    if (prefixes[i].text != nullptr)
      g_string_free (prefixes[i].text, true);
  g_free (prefixes);
}

static void
begin_thread_event (Writer *self, char phase, const CaptureEvent *event, guint thread, int64_t time_ns)
{
  begin_event (self, phase, event, self->iterator->stats->threads[thread]->thread->process, thread, time_ns);
}

/* @args is a JSON object, or nullptr for an empty one. */
static void
end_event (Writer *self, const char *args)
{
  capture_json_add_raw (self->json, "args", args != nullptr ? args : "{}", -1);
  capture_json_end_object (self->json);
}

/* Ends an event whose "args" object is open. */
static void
end_args_and_event (Writer *self)
{
  capture_json_end_object (self->json);
  capture_json_end_object (self->json);
}

static void
write_flow (const CaptureFlow *flow, uint64_t id, gpointer user_data)
{
  Writer *self = user_data;

  begin_thread_event (self, 's', &flow_event, flow->out.thread, flow->out.time_ns);
  capture_json_add_uint (self->json, "id", id);
  end_event (self, nullptr);

  begin_thread_event (self, 'f', &flow_event, flow->in.thread, flow->in.time_ns);
  capture_json_add_uint (self->json, "id", id);
  capture_json_add_string (self->json, "bp", "e");
  end_event (self, nullptr);
}

static inline char *
prepend_text (char *end, const char *text, size_t size)
{
  return memcpy (end - size, text, size);
}

/* The fast path for a finished zone without args, which is formatted backwards and written at once. Returns
 * false, with no output, where it does not apply. */
static bool
try_write_plain_zone (Writer *self, const CaptureClippedSpan *clipped)
{
  const GString *prefix = get_prefix (self, 'X', clipped->event, clipped->span->thread);
  char text[MAX_PLAIN_PREFIX_SIZE + sizeof "{,\"ts\":,\"dur\":,\"args\":{}}" +
            2 * sizeof "18446744073709551.615"];
  char *end = text + sizeof text;

  if (prefix->len > MAX_PLAIN_PREFIX_SIZE || clipped->start_ns < 0)
    return false;

  char *start = prepend_text (end, ",\"args\":{}}", strlen (",\"args\":{}}"));
  start = capture_format_thousandths_before (start, (uint64_t) (clipped->end_ns - clipped->start_ns));
  start = prepend_text (start, ",\"dur\":", strlen (",\"dur\":"));
  start = capture_format_thousandths_before (start, (uint64_t) clipped->start_ns);
  start = prepend_text (start, ",\"ts\":", strlen (",\"ts\":"));
  start = prepend_text (start, prefix->str, prefix->len);
  *--start = '{';

  capture_json_break_line (self->json, 0);
  capture_json_add_raw (self->json, nullptr, start, end - start);
  return true;
}

static void
write_zone (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;
  const char *args = capture_export_iterator_get_args (self->iterator, clipped);

  if (args == nullptr && !clipped->is_open_ended && try_write_plain_zone (self, clipped))
    return;

  begin_span_event (self, clipped->is_open_ended ? 'B' : 'X', clipped->event, clipped->span->thread,
                    clipped->start_ns);
  if (!clipped->is_open_ended)
    capture_json_add_thousandths (self->json, "dur", clipped->end_ns - clipped->start_ns);
  end_event (self, args);
}

static void
write_async (Writer *self, char phase, const CaptureClippedSpan *clipped, int64_t time_ns, const char *args)
{
  bool is_in_task = capture_span_is_in_task (clipped->span);
  uint64_t number = is_in_task ? clipped->span->task_id : self->n_ids;
  const char *prefix = is_in_task ? "task 0x" : "0x";
  char text[sizeof "task 0xffffffffffffffff"] = {};
  char *id = &text[sizeof text - 1];

  do
    *--id = "0123456789abcdef"[number % 16];
  while ((number /= 16) > 0);
  for (size_t i = strlen (prefix); i > 0; i--)
    *--id = prefix[i - 1];

  /* Events of one category and id nest on one track. */
  if (is_in_task)
    {
      CaptureEvent event = *clipped->event;

      event.group = capture_site_get_task_site (clipped->span->site)->event->group;
      begin_thread_event (self, phase, &event, clipped->span->thread, time_ns);
    }
  else
    begin_span_event (self, phase, clipped->event, clipped->span->thread, time_ns);
  capture_json_begin_object (self->json, "id2");
  capture_json_add_string (self->json, "local", id);
  capture_json_end_object (self->json);
  end_event (self, args);
}

static void
write_process_span (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Writer *self = user_data;
  const CaptureEventClass *event_class = capture_event_get_class (clipped->event);

  if (event_class->has_value && isfinite (clipped->span->value))
    {
      /* Readers identify a counter by its process and name, and ignore its category. */
      CaptureEvent counter = { .group = clipped->event->group,
                               .name = capture_frame_names_lookup (self->names, clipped->event) };

      begin_thread_event (self, 'C', &counter, clipped->span->thread, clipped->start_ns);
      capture_json_begin_object (self->json, "args");
      capture_json_add_number (self->json, "value", clipped->span->value);
      end_args_and_event (self);
    }
  else if (event_class->is_instant)
    {
      begin_span_event (self, 'I', clipped->event, clipped->span->thread, clipped->start_ns);
      capture_json_add_string (self->json, "s", "t");
      end_event (self, capture_export_iterator_get_args (self->iterator, clipped));
    }
  else if (event_class->has_duration)
    {
      self->n_ids++;
      write_async (self, 'b', clipped, capture_clipped_span_get_track_start (clipped),
                   capture_export_iterator_get_args (self->iterator, clipped));
      if (!clipped->is_open_ended)
        write_async (self, 'e', clipped, clipped->end_ns, nullptr);
    }
}

static void
write_metadata (Writer *self, guint process, guint thread, guint sort_index)
{
  bool is_thread = thread != CAPTURE_NO_THREAD;
  CaptureEvent event = { .group = "__metadata", .name = is_thread ? "thread_name" : "process_name" };

  begin_event (self, 'M', &event, process, thread, 0);
  capture_json_begin_object (self->json, "args");
  capture_json_add_string (self->json, "name",
                           is_thread ? self->ids->threads[thread].name : self->ids->processes[process].name);
  end_args_and_event (self);

  event.name = is_thread ? "thread_sort_index" : "process_sort_index";
  begin_event (self, 'M', &event, process, thread, 0);
  capture_json_begin_object (self->json, "args");
  capture_json_add_uint (self->json, "sort_index", sort_index);
  end_args_and_event (self);
}

static void
write_losses (Writer *self)
{
  g_autoptr (GArray) losses = capture_export_iterator_list_losses (self->iterator);

  for (guint i = 0; i < losses->len && self->iterator->n_probed_threads > 0; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      bool has_thread = loss->thread != CAPTURE_NO_THREAD;

      begin_thread_event (self, 'I', &loss_event,
                          has_thread ? loss->thread
                                     : capture_export_iterator_get_thread (self->iterator, 0)->id,
                          loss->from_ns);
      capture_json_add_string (self->json, "s", has_thread ? "t" : "g");
      capture_json_begin_object (self->json, "args");
      capture_json_add_uint (self->json, "lost", loss->n_lost);
      capture_json_add_int (self->json, "until_ns", loss->to_ns);
      end_args_and_event (self);
    }
}

bool
capture_export_chrome (const CaptureFilteredStats *filtered,
                       FILE *out,
                       GCancellable *cancellable,
                       GError **error)
{
  const CaptureStats *stats = filtered->stats;
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, out, cancellable);
  g_auto (CapturePidTidMap) ids = capture_pid_tid_map_build (&iterator, false);
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_COMPACT);
  g_auto (GStrv) warnings = capture_trace_list_plain_warnings (capture_stats_get_trace (stats));
  g_autoptr (GHashTable) names = capture_frame_names_new (filtered);
  Writer self = { &iterator, &json, &ids, names, .prefixes = g_new0 (Prefix, N_CACHED_PREFIXES) };

  capture_json_begin_object (&json, nullptr);
  capture_json_begin_array (&json, "traceEvents");
  for (guint i = 0; i < iterator.n_probed_processes; i++)
    write_metadata (&self, capture_export_iterator_get_process (&iterator, i)->id, CAPTURE_NO_THREAD, i);
  for (guint i = 0; i < iterator.n_probed_threads; i++)
    {
      const CaptureThread *thread = capture_export_iterator_get_thread (&iterator, i);

      if (capture_export_iterator_has_thread (&iterator, thread->id))
        write_metadata (&self, thread->process, thread->id, i);
    }

  for (guint i = 0; i < stats->n_threads; i++)
    capture_export_foreach_zone_with_lost_time (
        &iterator, capture_export_iterator_get_thread (&iterator, i)->id, write_zone, nullptr, &self);
  for (guint i = 0; i < stats->n_processes; i++)
    capture_export_iterator_foreach_process_span (
        &iterator, capture_export_iterator_get_process (&iterator, i)->id, write_process_span, &self);
  bool has_written_flows = capture_export_foreach_flow (&iterator, write_flow, &self, error);
  if (has_written_flows)
    write_losses (&self);
  free_prefixes (self.prefixes);
  if (!has_written_flows)
    return false;

  capture_json_break_line (&json, 0);
  capture_json_end_array (&json);

  capture_json_break_line (&json, 0);
  capture_json_add_string (&json, "displayTimeUnit", "ns");
  capture_json_begin_object (&json, "otherData");
  capture_json_add_string (&json, "version", "prof-viewer " PACKAGE_VERSION);
  capture_json_add_strv (&json, "warnings", warnings);
  capture_json_end_object (&json);
  capture_json_end_document (&json);
  return true;
}
