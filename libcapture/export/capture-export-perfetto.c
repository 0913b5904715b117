/* Exports Perfetto's protobuf format: track events on one sequence, with interned names.
 *
 * Perfetto sorts events by time, stably, so the tracks can be written one after another. */
#include "base/capture-json-reader.h"
#include "capture-export.h"
#include "capture-lost-zones-private.h"
#include "capture-export-perfetto-private.h"
#include "capture-row-allocator-private.h"
#include "base/capture-json.h"
#include "query/capture-tasks.h"

#include <errno.h>

#define SEQUENCE_ID 1

/* Readers reject deeply nested messages, so deeper values stay JSON text. */
#define MAX_ANNOTATION_DEPTH 16

typedef struct
{
  CapturePerfettoWriter *packets;
  CaptureExportIterator *iterator;
  GString *bytes;
  GHashTable *sites; /* site → interned id of its category, name and source */
  guint process;
  GHashTable *row_allocators; /* event → CaptureRowAllocator, for @process */
  GHashTable *counters;       /* event → track, for @process */
  GHashTable *task_tracks;    /* task id → track, for the tasks of @process whose own span has yet to end */
} Writer;

static guint
get_thread_track (const Writer *self, guint thread)
{
  return capture_perfetto_writer_ensure_thread_track (self->packets, thread);
}

/* Perfetto merges tracks that have the same name and parent. */
static guint
write_event_track (Writer *self, const CaptureEvent *event)
{
  guint parent = capture_perfetto_writer_ensure_process_track (self->packets, self->process);
  guint track = capture_perfetto_writer_open_track (self->packets);

  capture_proto_put_uint (self->bytes, TRACK_PARENT, parent);
  capture_proto_put_string (self->bytes, TRACK_NAME, event->name);
  if (capture_event_get_class (event)->has_value)
    {
      size_t descriptor = capture_proto_open (self->bytes, TRACK_COUNTER);

      if (*event->group != '\0')
        capture_proto_put_string (self->bytes, COUNTER_CATEGORY, event->group);
      capture_proto_close (self->bytes, descriptor);
    }

  capture_perfetto_writer_write_packet (self->packets);
  return track;
}

static guint
intern_site (Writer *self, const CaptureSite *site)
{
  guint id = GPOINTER_TO_UINT (g_hash_table_lookup (self->sites, site));
  GString *bytes = self->bytes;

  if (id != 0)
    return id;

  id = g_hash_table_size (self->sites) + 1;
  g_hash_table_insert (self->sites, (gpointer) site, GUINT_TO_POINTER (id));

  size_t interned = capture_proto_open (bytes, PACKET_INTERNED);
  capture_proto_close (bytes, capture_perfetto_open_entry (bytes, INTERNED_NAME, id, site->event->name));
  if (*site->event->group != '\0')
    capture_proto_close (bytes,
                         capture_perfetto_open_entry (bytes, INTERNED_CATEGORY, id, site->event->group));
  if (*site->file != '\0')
    {
      size_t entry = capture_perfetto_open_entry (bytes, INTERNED_SOURCE, id, site->file);

      capture_proto_put_string (bytes, SOURCE_FUNCTION, site->function);
      capture_proto_put_uint (bytes, SOURCE_LINE, site->line);
      capture_proto_close (bytes, entry);
    }
  capture_proto_close (bytes, interned);

  return id;
}

/* @site is nullptr for an event that has no name. */
static void
open_event (Writer *self, guint type, guint track, int64_t time_ns, const CaptureSite *site)
{
  capture_perfetto_writer_open_packet (self->packets, site != nullptr ? FLAG_NEEDS_STATE : 0);
  capture_proto_put_uint (self->bytes, PACKET_TIMESTAMP, time_ns);
  guint id = site != nullptr ? intern_site (self, site) : 0;

  self->packets->message = capture_proto_open (self->bytes, PACKET_EVENT);
  capture_proto_put_uint (self->bytes, EVENT_TYPE, type);
  capture_proto_put_uint (self->bytes, EVENT_TRACK, track);
  if (site != nullptr)
    capture_proto_put_uint (self->bytes, EVENT_NAME_IID, id);
  if (site != nullptr && *site->event->group != '\0')
    capture_proto_put_uint (self->bytes, EVENT_CATEGORY_IID, id);
  if (site != nullptr && *site->file != '\0')
    capture_proto_put_uint (self->bytes, EVENT_SOURCE_IID, id);
}

static void
put_token_text (GString *bytes, guint field, const CaptureJsonReader *json)
{
  g_autofree char *text = capture_json_reader_dup_text (json);

  capture_proto_put_string (bytes, field, text);
}

static void
put_number (GString *bytes, const char *at, const char *end)
{
  char *integer_end;
  uint64_t integer = *at == '-' ? (uint64_t) g_ascii_strtoll (at, &integer_end, 10)
                                : g_ascii_strtoull (at, &integer_end, 10);

  if (integer_end != end || errno == ERANGE)
    capture_proto_put_double (bytes, ANNOTATION_DOUBLE, g_ascii_strtod (at, nullptr));
  else
    capture_proto_put_uint (bytes, *at != '-' && integer > INT64_MAX ? ANNOTATION_UINT : ANNOTATION_INT,
                            integer);
}

static void
put_scalar_value (GString *bytes, CaptureJsonReader *json, CaptureJsonToken token)
{
  if (token == CAPTURE_JSON_STRING)
    {
      put_token_text (bytes, ANNOTATION_STRING, json);
    }
  else if (token == CAPTURE_JSON_LITERAL && !capture_json_reader_text_equals (json, "null"))
    {
      capture_proto_put_uint (bytes, ANNOTATION_BOOL, capture_json_reader_text_equals (json, "true"));
    }
  else if (token == CAPTURE_JSON_NUMBER)
    {
      errno = 0;
      put_number (bytes, json->text, json->text + json->size);
    }
  else
    {
      capture_json_reader_read_source (json);
      put_token_text (bytes, ANNOTATION_JSON, json);
    }
}

/* Appends an annotation for each entry of the object or array that @json has just opened. */
static void
put_entries (GString *bytes, guint field, CaptureJsonReader *json, guint depth)
{
  CaptureJsonToken token;

  while ((token = capture_json_reader_next (json, nullptr)) != CAPTURE_JSON_CLOSE &&
         token != CAPTURE_JSON_FAILED)
    {
      size_t annotation = capture_proto_open (bytes, field);
      char next;

      if (token == CAPTURE_JSON_KEY)
        {
          put_token_text (bytes, ANNOTATION_NAME, json);
          token = capture_json_reader_next (json, nullptr);
        }

      if ((token == CAPTURE_JSON_OBJECT || token == CAPTURE_JSON_ARRAY) && depth < MAX_ANNOTATION_DEPTH &&
          capture_json_reader_peek (json, &next, nullptr) && next != ']' && next != '}')
        put_entries (bytes, token == CAPTURE_JSON_OBJECT ? ANNOTATION_MEMBER : ANNOTATION_ITEM, json,
                     depth + 1);
      else
        put_scalar_value (bytes, json, token);

      capture_proto_close (bytes, annotation);
    }
}

static void
put_args (GString *bytes, const char *args)
{
  g_auto (CaptureJsonReader) json = {};

  capture_json_reader_init_text (&json, args);
  capture_json_reader_next (&json, nullptr);
  put_entries (bytes, EVENT_ANNOTATION, &json, 0);
}

static void
put_attribute (GString *bytes, const CaptureAttribute *attribute)
{
  const CaptureValue *value = &attribute->value;

  if (value->type == CAPTURE_VALUE_JSON)
    {
      g_autoptr (GString) member = g_string_new (nullptr);
      CaptureJsonWriter json = capture_json_writer_for_string (member, CAPTURE_JSON_COMPACT);

      capture_json_begin_object (&json, nullptr);
      capture_json_add_key (&json, attribute->key, strlen (attribute->key));
      capture_json_add_value (&json, nullptr, value);
      capture_json_end_object (&json);
      put_args (bytes, member->str);
      return;
    }

  size_t annotation = capture_proto_open (bytes, EVENT_ANNOTATION);
  capture_proto_put_string (bytes, ANNOTATION_NAME, attribute->key);
  if (value->type == CAPTURE_VALUE_INTEGER)
    capture_proto_put_uint (bytes, ANNOTATION_INT, (uint64_t) value->integer);
  else if (value->type == CAPTURE_VALUE_REAL)
    capture_proto_put_double (bytes, ANNOTATION_DOUBLE, value->real);
  else
    capture_proto_put_string (bytes, ANNOTATION_STRING, value->text);
  capture_proto_close (bytes, annotation);
}

static void
write_start (Writer *self, const CaptureClippedSpan *clipped, guint type, guint track)
{
  const char *args = capture_export_iterator_get_builtin_args (self->iterator, clipped);

  open_event (self, type, track, capture_clipped_span_get_track_start (clipped), clipped->span->site);
  for (guint i = 0; i < clipped->span->attributes->len; i++)
    put_attribute (self->bytes, &g_array_index (clipped->span->attributes, CaptureAttribute, i));
  if (args != nullptr)
    put_args (self->bytes, args);
  capture_perfetto_put_span_flows (self->packets, clipped, type);
  capture_perfetto_writer_write_packet (self->packets);
}

static void
write_stop (Writer *self, const CaptureClippedSpan *clipped, guint track)
{
  if (clipped->is_open_ended)
    return;

  open_event (self, TYPE_END, track, clipped->end_ns, nullptr);
  capture_perfetto_put_span_flows (self->packets, clipped, TYPE_END);
  capture_perfetto_writer_write_packet (self->packets);
}

static void
begin_zone (const CaptureClippedSpan *clipped, gpointer self)
{
  write_start (self, clipped, TYPE_BEGIN, get_thread_track (self, clipped->span->thread));
}

static void
end_zone (const CaptureClippedSpan *clipped, gpointer self)
{
  write_stop (self, clipped, get_thread_track (self, clipped->span->thread));
}

static void
write_counter (Writer *self, const CaptureClippedSpan *clipped)
{
  guint track = GPOINTER_TO_UINT (g_hash_table_lookup (self->counters, clipped->event));

  if (track == 0)
    {
      track = write_event_track (self, clipped->event);
      g_hash_table_insert (self->counters, (gpointer) clipped->event, GUINT_TO_POINTER (track));
    }

  open_event (self, TYPE_COUNTER, track, clipped->start_ns, nullptr);
  capture_proto_put_double (self->bytes, EVENT_DOUBLE_VALUE, clipped->span->value);
  capture_perfetto_writer_write_packet (self->packets);
}

static void
write_async_span (Writer *self, const CaptureClippedSpan *clipped)
{
  if (!g_hash_table_contains (self->row_allocators, clipped->event))
    g_hash_table_insert (self->row_allocators, (gpointer) clipped->event, capture_row_allocator_new ());

  guint *track =
      capture_row_allocator_assign_row (g_hash_table_lookup (self->row_allocators, clipped->event), clipped);
  if (*track == 0)
    *track = write_event_track (self, clipped->event);

  write_start (self, clipped, TYPE_BEGIN, *track);
  write_stop (self, clipped, *track);
}

static void
write_task_span (Writer *self, const CaptureClippedSpan *clipped)
{
  const CaptureSpan *span = clipped->span;
  guint track = GPOINTER_TO_UINT (g_hash_table_lookup (self->task_tracks, &span->task_id));

  if (track == 0)
    {
      track = write_event_track (self, capture_site_get_task_site (span->site)->event);
      g_hash_table_insert (self->task_tracks, g_memdup2 (&span->task_id, sizeof span->task_id),
                           GUINT_TO_POINTER (track));
    }

  write_start (self, clipped, TYPE_BEGIN, track);
  write_stop (self, clipped, track);
  if (span->site->parent == nullptr && !(span->flags & CAPTURE_SPAN_OPEN))
    g_hash_table_remove (self->task_tracks, &span->task_id);
}

static void
write_process_span (const CaptureClippedSpan *clipped, gpointer self)
{
  if (capture_event_get_class (clipped->event)->has_value)
    write_counter (self, clipped);
  else if (capture_event_get_class (clipped->event)->is_instant)
    write_start (self, clipped, TYPE_INSTANT, get_thread_track (self, clipped->span->thread));
  else if (capture_span_is_in_task (clipped->span))
    write_task_span (self, clipped);
  else
    write_async_span (self, clipped);
}

static void
write_losses (Writer *self)
{
  g_autoptr (GArray) losses = capture_export_iterator_list_losses (self->iterator);

  for (guint i = 0; i < losses->len && self->iterator->n_probed_processes > 0; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      g_autoptr (GString) args = g_string_new (nullptr);
      CaptureJsonWriter json = capture_json_writer_for_string (args, CAPTURE_JSON_COMPACT);

      capture_json_begin_object (&json, nullptr);
      capture_json_add_uint (&json, "lost", loss->n_lost);
      capture_json_add_int (&json, "until_ns", loss->to_ns);
      capture_json_end_object (&json);

      open_event (self, TYPE_INSTANT,
                  loss->thread != CAPTURE_NO_THREAD ? get_thread_track (self, loss->thread) : 1,
                  loss->from_ns, nullptr);
      capture_proto_put_string (self->bytes, EVENT_CATEGORY, "prof-viewer");
      capture_proto_put_string (self->bytes, EVENT_NAME, "Spans lost");
      put_args (self->bytes, args->str);
      capture_perfetto_writer_write_packet (self->packets);
    }
}

bool
capture_export_perfetto (const CaptureFilteredStats *filtered,
                         FILE *out,
                         GCancellable *cancellable,
                         GError **error)
{
  const CaptureStats *stats = filtered->stats;
  g_auto (CaptureExportIterator) iterator = capture_export_iterator_start (filtered, out, cancellable);
  g_auto (CapturePidTidMap) ids = capture_pid_tid_map_build (&iterator, true);
  g_autoptr (GString) bytes = g_string_new (nullptr);
  g_autoptr (GHashTable) sites = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) counters = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) row_allocators =
      g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_sequence_free);
  g_autoptr (GHashTable) task_tracks = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  g_autofree guint *process_tracks = g_new0 (guint, stats->n_processes);
  g_autofree guint *thread_tracks = g_new0 (guint, stats->n_threads);
  g_autoptr (GArray) span_flows = g_array_new (false, false, sizeof (CapturePerfettoSpanFlow));
  CapturePerfettoWriter packets = { &iterator,
                                    &ids,
                                    bytes,
                                    .sequence = SEQUENCE_ID,
                                    .process_tracks = process_tracks,
                                    .thread_tracks = thread_tracks,
                                    .span_flows = span_flows };
  Writer self = { &packets,
                  &iterator,
                  bytes,
                  sites,
                  .row_allocators = row_allocators,
                  .counters = counters,
                  .task_tracks = task_tracks };

  if (!capture_perfetto_collect_span_flows (&iterator, span_flows, error))
    return false;

  for (guint i = 0; i < iterator.n_probed_processes; i++)
    capture_perfetto_writer_ensure_process_track (&packets,
                                                  capture_export_iterator_get_process (&iterator, i)->id);
  for (guint i = 0; i < iterator.n_probed_threads; i++)
    {
      guint thread = capture_export_iterator_get_thread (&iterator, i)->id;

      if (capture_filtered_stats_has_thread (filtered, thread))
        capture_perfetto_writer_ensure_thread_track (&packets, thread);
      else
        packets.n_tracks++;
    }

  for (guint i = 0; i < stats->n_threads; i++)
    capture_export_foreach_zone_with_lost_time (
        &iterator, capture_export_iterator_get_thread (&iterator, i)->id, begin_zone, end_zone, &self);
  for (guint i = 0; i < stats->n_processes; i++)
    {
      self.process = capture_export_iterator_get_process (&iterator, i)->id;
      capture_export_iterator_foreach_process_span (&iterator, self.process, write_process_span, &self);
      g_hash_table_remove_all (row_allocators);
      g_hash_table_remove_all (counters);
      g_hash_table_remove_all (task_tracks);
    }
  if (!capture_perfetto_write_timed_flows (&packets, error))
    return false;
  write_losses (&self);
  capture_perfetto_write_observations (&packets);

  return true;
}
