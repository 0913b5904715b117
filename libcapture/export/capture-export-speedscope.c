/* Exports speedscope's format, with one profile per thread: "evented", or "sampled" for stack samples and
 * for a trace without a timeline. */
#include "config.h"

#include "base/capture-json.h"
#include "capture-export.h"
#include "capture-lost-zones-private.h"
#include "capture-frame-names-private.h"
#include "capture-weighted-stacks-private.h"
#include "capture-export-iterator.h"
#include "base/capture-locale.h"
#include "query/capture-processes.h"
#include "trace/capture-weight.h"

typedef struct
{
  CaptureExportIterator *iterator;
  CaptureJsonWriter *json;
  GHashTable *numbers; /* event → frame index + 1 */
  GPtrArray *frames;

  int64_t total_ns;
} Writer;

static guint
get_frame (Writer *self, const CaptureEvent *event)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->numbers, event));

  if (number > 0)
    return number - 1;

  g_ptr_array_add (self->frames, (gpointer) event);
  g_hash_table_insert (self->numbers, (gpointer) event, GUINT_TO_POINTER (self->frames->len));
  return self->frames->len - 1;
}

/* The elements of a profile's arrays are most of the file, so they are written without spaces. */
static void
begin_compact_array (Writer *self, const char *key)
{
  capture_json_begin_array (self->json, key);
  self->json->flags = CAPTURE_JSON_COMPACT;
}

static void
end_compact_array (Writer *self)
{
  capture_json_end_array (self->json);
  self->json->flags = CAPTURE_JSON_DEFAULT;
}

static void
write_event (Writer *self, char type, const CaptureEvent *event, int64_t time_ns)
{
  capture_json_break_line (self->json, 0);
  capture_json_begin_object (self->json, nullptr);
  capture_json_add_string_len (self->json, "type", &type, 1);
  capture_json_add_uint (self->json, "frame", get_frame (self, event));
  capture_json_add_int (self->json, "at", time_ns);
  capture_json_end_object (self->json);
}

static void
write_begin (const CaptureClippedSpan *clipped, gpointer self)
{
  write_event (self, 'O', clipped->event, clipped->start_ns);
}

static void
write_end (const CaptureClippedSpan *clipped, gpointer self)
{
  write_event (self, 'C', clipped->event, clipped->end_ns);
}

static void
write_evented_profile (Writer *self, const CaptureThread *thread)
{
  capture_json_add_string (self->json, "type", "evented");
  capture_json_add_int (self->json, "startValue", self->iterator->stats->from_ns);
  capture_json_add_int (self->json, "endValue", self->iterator->stats->to_ns);
  begin_compact_array (self, "events");
  capture_export_foreach_zone_with_lost_time (self->iterator, thread->id, write_begin, write_end, self);
  end_compact_array (self);
}

static void
write_sample (const CaptureWeightedStack *stack, gpointer user_data)
{
  Writer *self = user_data;

  if (stack->weight_ns == 0)
    return;

  capture_json_break_line (self->json, 0);
  capture_json_begin_array (self->json, nullptr);
  for (guint i = 0; i < stack->n_nodes; i++)
    capture_json_add_uint (self->json, nullptr, get_frame (self, stack->nodes[i]->event));
  capture_json_end_array (self->json);
}

static void
add_weight (Writer *self, const char *key, int64_t weight_ns)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  capture_json_add_raw (
      self->json, key, capture_weighted_stacks_format_weight (self->iterator->filtered, weight_ns, text), -1);
}

static void
write_weight (const CaptureWeightedStack *stack, gpointer user_data)
{
  Writer *self = user_data;

  if (stack->weight_ns == 0)
    return;

  capture_json_break_line (self->json, 0);
  add_weight (self, nullptr, stack->weight_ns);
  self->total_ns += MIN (stack->weight_ns, INT64_MAX - self->total_ns);
}

static void
write_sampled_profile (Writer *self, const CaptureThreadStats *thread)
{
  const CaptureExportIterator *iterator = self->iterator;

  self->total_ns = 0;
  capture_json_add_string (self->json, "type", "sampled");
  begin_compact_array (self, "samples");
  capture_weighted_stacks_foreach (iterator->filtered, thread, write_sample, self, iterator->out,
                                   iterator->cancellable);
  end_compact_array (self);
  begin_compact_array (self, "weights");
  capture_weighted_stacks_foreach (iterator->filtered, thread, write_weight, self, iterator->out, nullptr);
  end_compact_array (self);
  capture_json_add_int (self->json, "startValue", 0);
  add_weight (self, "endValue", self->total_ns);
}

static bool
is_empty (const CaptureThreadStats *thread)
{
  return thread->root->n_children == 0 && thread->root->figures.lost_ns == 0;
}

static void
begin_profile (Writer *self, const char *name, const char *unit)
{
  capture_json_break_line (self->json, 0);
  capture_json_begin_object (self->json, nullptr);
  capture_json_add_string (self->json, "unit", unit);
  capture_json_add_string (self->json, "name", name);
}

static void
write_profiles (Writer *self)
{
  const CaptureFilteredStats *filtered = self->iterator->filtered;
  CaptureWeight weight = capture_trace_get_info (capture_stats_get_trace (filtered->stats)).weight;
  const char *unit = weight == CAPTURE_WEIGHT_COUNT   ? "none"
                     : weight == CAPTURE_WEIGHT_BYTES ? "bytes"
                                                      : "nanoseconds";
  guint n_nonempty = 0;
  guint fallback = 0;

  for (guint i = 0; i < filtered->threads->len; i++)
    {
      const CaptureThreadStats *thread = filtered->threads->pdata[i];

      n_nonempty += !is_empty (thread);
      if (thread->thread->probe_order != 0)
        fallback = i;
    }

  capture_json_begin_array (self->json, "profiles");
  for (guint i = 0; i < filtered->threads->len; i++)
    {
      const CaptureThreadStats *thread = filtered->threads->pdata[i];
      g_autofree char *name = capture_report_format_thread_name (filtered->stats, thread->thread);

      /* speedscope rejects a file without a profile, so one thread is written even if all are empty. */
      if (is_empty (thread) && (n_nonempty > 0 || i != fallback))
        continue;

      begin_profile (self, name, unit);
      if (capture_trace_has_timeline (capture_stats_get_trace (filtered->stats)) &&
          !filtered->tree->has_samples)
        write_evented_profile (self, thread->thread);
      else
        write_sampled_profile (self, thread);
      capture_json_end_object (self->json);
    }

  /* Tasks overlap, so they have no timeline in this format. */
  if (filtered->tasks != nullptr)
    {
      begin_profile (self, CAPTURE_TASKS_ROOT_NAME, unit);
      write_sampled_profile (self, filtered->tasks);
      capture_json_end_object (self->json);
    }
  capture_json_end_array (self->json);
}

static void
write_frame (Writer *self, const CaptureEvent *event, const char *name)
{
  CaptureSite site = capture_frame_get_definition (self->iterator->stats, event);

  capture_json_break_line (self->json, 0);
  capture_json_begin_object (self->json, nullptr);
  capture_json_add_string (self->json, "name", name);
  if (*site.file != '\0')
    capture_json_add_string (self->json, "file", site.file);
  if (site.line > 0)
    capture_json_add_uint (self->json, "line", site.line);
  capture_json_end_object (self->json);
}

bool
capture_export_speedscope (const CaptureFilteredStats *filtered,
                           FILE *out,
                           GCancellable *cancellable,
                           GError **error)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, out, cancellable);
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  g_autoptr (GHashTable) numbers = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GPtrArray) frames = g_ptr_array_new ();
  g_autoptr (GHashTable) names = capture_frame_names_new (filtered);
  Writer self = { &iterator, &json, numbers, frames };

  capture_json_begin_object (&json, nullptr);
  capture_json_add_string (&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
  capture_json_add_string (&json, "exporter", "prof-viewer@" PACKAGE_VERSION);
  if (filtered->stats->n_processes > 0)
    capture_json_add_string (&json, "name", capture_stats_get_first_process (filtered->stats)->name);
  write_profiles (&self);

  capture_json_break_line (&json, 0);
  capture_json_begin_object (&json, "shared");
  capture_json_begin_array (&json, "frames");
  for (guint i = 0; i < frames->len; i++)
    write_frame (&self, frames->pdata[i], capture_frame_names_lookup (names, frames->pdata[i]));
  capture_json_end_array (&json);
  capture_json_end_object (&json);
  capture_json_end_document (&json);
  return true;
}
