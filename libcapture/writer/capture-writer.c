#include "capture-writer-internal.h"
#include "capture-writer-flows.h"
#include "capture-writer-statistics.h"

#include "capture-observed-sites-private.h"
#include "format/capture-named-attributes.h"
#include "format/capture-event-class.h"

#define MAX_WARNINGS 1000

/* Pending definitions are written at this size even if no block needs them yet. */
#define MAX_DEFINITIONS_SIZE ((size_t) 1024 * 1024)

static guint
hash_warning (gconstpointer key)
{
  const CaptureWarning *warning = key;

  return ((warning->kind * 31 + warning->site) * 8191 + warning->other_site) ^
         (warning->diagnostic != nullptr ? capture_diagnostic_hash (warning->diagnostic) : 0);
}

static gboolean
warnings_are_same (gconstpointer a, gconstpointer b)
{
  const CaptureWarning *x = a;
  const CaptureWarning *y = b;

  return x->kind == y->kind && x->site == y->site && x->other_site == y->other_site &&
         (x->kind != CAPTURE_WARNING_TEXT || capture_diagnostic_equal (x->diagnostic, y->diagnostic));
}

static void
free_warning (gpointer data)
{
  CaptureWarning *warning = data;

  if (warning->diagnostic != nullptr)
    capture_diagnostic_unref ((CaptureDiagnostic *) warning->diagnostic);
  g_free (warning);
}

static void
free_process (gpointer data)
{
  CaptureWriterProcess *process = data;

  g_clear_pointer (&process->async_writer, capture_async_writer_free);
  g_clear_pointer (&process->signals, capture_signal_writer_free);
  g_clear_pointer (&process->tasks, capture_task_table_free);
  g_clear_pointer (&process->threads_by_number, g_hash_table_unref);
  g_free (process);
}

/* Identifies an event or a site. Strings are interned, so their addresses identify them. A stored key is in
 * the writer's string chunk, and so is not aligned. */
typedef struct
{
  uintptr_t fields[4];
} DefinitionKey;

static guint
hash_definition_key (gconstpointer data)
{
  DefinitionKey key;
  uint64_t hash = 0;

  memcpy (&key, data, sizeof key);
  for (guint i = 0; i < G_N_ELEMENTS (key.fields); i++)
    hash = (hash ^ hash >> 32 ^ key.fields[i]) * UINT64_C (0x9e3779b97f4a7c15);

  return (guint) (hash >> 32);
}

static gboolean
are_definition_keys_equal (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (DefinitionKey)) == 0;
}

CaptureWriter *
capture_writer_new (const char *path, GError **error)
{
  g_autoptr (CaptureTraceFile) output = capture_trace_file_new (path, true, error);
  CaptureTrace *trace = output != nullptr ? capture_trace_new_for_output (output, error) : nullptr;
  CaptureWriter *self;

  if (trace == nullptr)
    return nullptr;

  self = g_new0 (CaptureWriter, 1);
  self->trace = trace;
  self->output = g_steal_pointer (&output);
  self->texts = g_string_chunk_new (4096);
  self->event_ids = g_hash_table_new (hash_definition_key, are_definition_keys_equal);
  self->site_ids = g_hash_table_new (hash_definition_key, are_definition_keys_equal);
  self->events = g_array_new (false, false, sizeof (CaptureEvent));
  self->functions = capture_function_table_new ();
  self->sites = g_array_new (false, false, sizeof (CaptureWriterSite));
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    self->zone_writers[kind] = g_ptr_array_new_with_free_func (capture_zone_writer_free);
  self->dirty_zone_writers = g_ptr_array_new ();
  self->processes = g_ptr_array_new_with_free_func (free_process);
  self->tracks = g_array_new (false, false, sizeof (CaptureTrack));
  self->lost_site = G_MAXUINT;
  g_mutex_init (&self->mutex);
  self->fork_stacks = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  self->observed_sites = capture_observed_sites_new ();
  self->observed_threads = g_ptr_array_new_with_free_func (capture_observed_thread_free);
  self->active_observed_threads = g_ptr_array_new ();
  self->sample_sites = g_array_new (false, false, sizeof (guint));
  self->warnings = g_hash_table_new_full (hash_warning, warnings_are_same, free_warning, nullptr);
  self->dirty_warnings = g_hash_table_new (nullptr, nullptr);

  return self;
}

void
capture_writer_free (CaptureWriter *self)
{
  capture_trace_unref (self->trace);
  capture_trace_file_free (self->output);
  g_clear_error (&self->error);
  g_mutex_clear (&self->mutex);
  capture_buffer_clear (&self->block);
  capture_buffer_clear (&self->definitions);
  g_string_chunk_free (self->texts);
  g_hash_table_unref (self->event_ids);
  g_hash_table_unref (self->site_ids);
  g_array_unref (self->events);
  capture_function_table_free (self->functions);
  g_array_unref (self->sites);
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    g_ptr_array_unref (self->zone_writers[kind]);
  g_array_unref (self->tracks);
  capture_writer_free_flows (self);
  capture_writer_free_attribute_pool (self);
  g_ptr_array_unref (self->dirty_zone_writers);
  g_ptr_array_unref (self->processes);
  g_hash_table_unref (self->fork_stacks);
  capture_map_clear (&self->task_sites);
  capture_observed_sites_free (self->observed_sites);
  g_ptr_array_unref (self->observed_threads);
  g_ptr_array_unref (self->active_observed_threads);
  g_array_unref (self->sample_sites);
  g_hash_table_unref (self->warnings);
  g_hash_table_unref (self->dirty_warnings);
  g_clear_pointer (&self->free_threads, g_array_unref);
  g_clear_pointer (&self->thread_names, g_hash_table_unref);
  g_free (self);
}

CaptureTrace *
capture_writer_get_trace (CaptureWriter *self)
{
  return self->trace;
}

static void
write_to_file (CaptureWriter *self, const CaptureBuffer *block)
{
  CaptureBlockHeader parsed;

  if (self->error != nullptr)
    return;

  if (capture_block_parse_header (block->data, &parsed))
    capture_chain_add_block (&self->progress.chain, &parsed);

  /* The header is deferred to the first block, so that a stream stays empty if the recording fails to
   * start. */
  if ((capture_trace_file_get_size (self->output) > 0 ||
       capture_trace_file_write (self->output, &capture_file_header, &self->error)) &&
      capture_trace_file_write (self->output, block, &self->error))
    {
      capture_trace_add_block (self->trace, parsed.kind, block,
                               capture_trace_file_get_size (self->output) - block->size);
      return;
    }

  capture_trace_end_at_last_block (self->trace);
  capture_catalog_add_warning (self->trace->catalog, CAPTURE_DIAGNOSTIC_WRITE_FAILED, self->error->message);
}

void
capture_writer_write_definitions (CaptureWriter *self)
{
  g_auto (CaptureBuffer) block = { 0 };

  if (self->definitions.size == 0)
    return;

  if (self->sink != nullptr || self->is_statistics_only)
    {
      capture_catalog_apply (self->trace->catalog, capture_buffer_read (&self->definitions));
      self->definitions.size = 0;
      return;
    }

  capture_block_begin (&block);
  capture_put_column (&block, &self->definitions);
  capture_block_end (&block, CAPTURE_BLOCK_DEFINITIONS);
  write_to_file (self, &block);
  self->definitions.size = 0;
}

CaptureBuffer *
capture_writer_get_definitions (CaptureWriter *self)
{
  if (self->definitions.size > MAX_DEFINITIONS_SIZE)
    capture_writer_write_definitions (self);

  return &self->definitions;
}

void
capture_writer_write_block (CaptureWriter *self)
{
  capture_writer_write_definitions (self);
  if (self->sink != nullptr)
    capture_writer_pass_block (self, &self->block);
  else
    write_to_file (self, &self->block);
}

void
capture_writer_write_async_block (CaptureWriter *self, CaptureAsyncEncoder *encoder, CaptureStreamId stream)
{
  if (capture_async_encoder_is_empty (encoder))
    return;

  capture_async_encoder_finish (encoder, stream, self->progress.end_ns, &self->block);
  capture_writer_write_block (self);
}

void
capture_writer_list_open_spans (CaptureWriter *self, CaptureStreamId stream, guint event, GArray *spans)
{
  /* The kinds whose spans can be open for too long. Their owners are processes. */
  static void (*const listers[CAPTURE_N_STREAM_KINDS]) (const CaptureWriterProcess *, guint, GArray *) = {
    [CAPTURE_STREAM_ASYNC_SPANS] = capture_writer_list_open_async_spans,
    [CAPTURE_STREAM_SIGNALS] = capture_writer_list_open_frame,
  };

  if (listers[stream.kind] != nullptr)
    listers[stream.kind](g_ptr_array_index (self->processes, stream.owner), event, spans);

  if (stream.kind == CAPTURE_STREAM_ASYNC_SPANS)
    {
      const CaptureWriterProcess *process = g_ptr_array_index (self->processes, stream.owner);

      if (process->tasks != nullptr)
        capture_task_table_list_open_spans (process->tasks, event, spans);
    }
}

const char *
capture_writer_intern_text (CaptureWriter *self, const char *text)
{
  if (text == nullptr || g_utf8_validate (text, -1, nullptr))
    return g_string_chunk_insert_const (self->texts, text != nullptr ? text : "");

  g_autofree char *valid = g_utf8_make_valid (text, -1);
  return g_string_chunk_insert_const (self->texts, valid);
}

static DefinitionKey
create_event_key (const CaptureEvent *event)
{
  return (DefinitionKey){ { event->kind, (uintptr_t) event->group, (uintptr_t) event->name } };
}

static void
insert_definition (CaptureWriter *self, GHashTable *ids, DefinitionKey key, guint id)
{
  g_hash_table_insert (ids, g_string_chunk_insert_len (self->texts, (const char *) &key, sizeof key),
                       GUINT_TO_POINTER (id + 1));
}

void
capture_writer_define_event (CaptureWriter *self, CaptureEvent *event)
{
  event->id = self->events->len;
  g_array_append_vals (self->events, event, 1);
  capture_catalog_encode_event (capture_writer_get_definitions (self), event);
}

void
capture_writer_intern_event (CaptureWriter *self, CaptureEvent *event)
{
  DefinitionKey key = create_event_key (event);
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->event_ids, &key));

  if (number != 0)
    {
      event->id = number - 1;
      return;
    }

  capture_writer_define_event (self, event);
  insert_definition (self, self->event_ids, key, event->id);
}

void
capture_writer_rename_function (CaptureWriter *self, const CaptureEvent *event, const CaptureFunctionId *id)
{
  DefinitionKey old_key = create_event_key (&g_array_index (self->events, CaptureEvent, event->id));

  if (GPOINTER_TO_UINT (g_hash_table_lookup (self->event_ids, &old_key)) == event->id + 1)
    g_hash_table_remove (self->event_ids, &old_key);
  insert_definition (self, self->event_ids, create_event_key (event), event->id);
  capture_catalog_encode_function (capture_writer_get_definitions (self), event, id);
}

guint
capture_writer_add_event_site (CaptureWriter *self,
                               const CaptureEvent *event,
                               const char *file,
                               guint line,
                               const char *function)
{
  CaptureSite site = { event, capture_writer_intern_text (self, file),
                       capture_writer_intern_text (self, function), line };
  DefinitionKey key = { { event->id, (uintptr_t) site.file, (uintptr_t) site.function, line } };
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->site_ids, &key));

  if (number != 0)
    return number - 1;

  capture_catalog_encode_site (capture_writer_get_definitions (self), self->sites->len, &site);
  g_array_append_vals (self->sites, &(CaptureWriterSite){ event->id, event->kind, .function = site.function },
                       1);
  insert_definition (self, self->site_ids, key, self->sites->len - 1);

  return self->sites->len - 1;
}

guint
capture_writer_add_site (CaptureWriter *self,
                         CaptureEventKind kind,
                         const char *group,
                         const char *name,
                         const char *file,
                         guint line,
                         const char *function)
{
  CaptureEvent event = { 0, kind, capture_writer_intern_text (self, group),
                         capture_writer_intern_text (self, name) };

  capture_writer_intern_event (self, &event);
  return capture_writer_add_event_site (self, &event, file, line, function);
}

void
capture_writer_mark_site_manual (CaptureWriter *self, guint site)
{
  capture_writer_get_site (self, site)->is_manual = true;
}

void
capture_writer_mark_site_may_miss_end (CaptureWriter *self, guint site)
{
  capture_writer_get_site (self, site)->may_miss_end = true;
}

void
capture_writer_set_origin (CaptureWriter *self, int64_t wall_ns, int64_t monotonic_ns)
{
  self->origin.wall_ns = wall_ns;
  self->origin.monotonic_ns = monotonic_ns;
  capture_catalog_encode_origin (capture_writer_get_definitions (self), &self->origin);
}

void
capture_writer_set_run_id (CaptureWriter *self, uint64_t run_id)
{
  self->origin.run_id = run_id;
  capture_catalog_encode_origin (capture_writer_get_definitions (self), &self->origin);
}

CaptureOrigin
capture_writer_get_origin (CaptureWriter *self)
{
  return self->origin;
}

void
capture_writer_set_weight (CaptureWriter *self, CaptureWeight weight, int64_t unit_ns)
{
  capture_catalog_encode_weight (capture_writer_get_definitions (self), weight, unit_ns);
}

void
capture_writer_put_annotation (CaptureWriter *self,
                               CaptureBuffer *attributes,
                               int64_t start_ns,
                               const CaptureAnnotation *annotation)
{
  bool fits = attributes->size + annotation->args_size <= CAPTURE_MAX_ATTRIBUTES_SIZE;

  if (fits && annotation->args_size > 0)
    capture_attributes_put_json_members (attributes, annotation->args, annotation->args_size);
  for (guint i = 0; i < annotation->n_attributes; i++)
    capture_attributes_put_named (attributes, &annotation->attributes[i]);

  if (!fits)
    capture_writer_add_warning (self, CAPTURE_DIAGNOSTIC_ATTRIBUTES_TOO_LARGE);
}

void
capture_writer_write_loss (CaptureWriter *self, CaptureLoss loss)
{
  loss.from_ns = capture_writer_clamp_time (loss.from_ns);
  loss.to_ns = capture_writer_clamp_time (MAX (loss.from_ns, loss.to_ns));
  self->progress.end_ns = MAX (self->progress.end_ns, loss.to_ns);
  capture_catalog_encode_loss (capture_writer_get_definitions (self), &loss);
}

void
capture_writer_add_loss (CaptureWriter *self, guint thread, int64_t from_ns, int64_t to_ns, uint64_t n_lost)
{
  capture_writer_write_loss (self, (CaptureLoss){ thread, from_ns, to_ns, n_lost });
}

static bool
has_pending_loss (const CaptureWriter *self)
{
  return self->loss.n_lost > 0 || capture_lost_records_sum (&self->loss.records) > 0;
}

void
capture_writer_count_lost (CaptureWriter *self, int64_t time_ns, uint64_t n_lost)
{
  self->loss.thread = CAPTURE_NO_THREAD;
  self->loss.from_ns = has_pending_loss (self) ? MIN (self->loss.from_ns, time_ns) : time_ns;
  self->loss.to_ns = MAX (self->loss.to_ns, time_ns);
  self->loss.n_lost += n_lost;
}

void
capture_writer_count_lost_records (CaptureWriter *self,
                                   int64_t time_ns,
                                   CaptureLostKind kind,
                                   uint64_t n_lost)
{
  capture_writer_count_lost (self, time_ns, 0);
  self->loss.records.by_kind[kind] += n_lost;
}

void
capture_writer_count_warning (CaptureWriter *self, CaptureWarning key)
{
  uint64_t count = MAX (key.count, 1);
  CaptureWarning *warning = g_hash_table_lookup (self->warnings, &key);

  if (warning == nullptr && g_hash_table_size (self->warnings) >= MAX_WARNINGS)
    {
      key = (CaptureWarning){ .kind = CAPTURE_WARNING_TOO_MANY_WARNINGS, .time_ns = key.time_ns };
      warning = g_hash_table_lookup (self->warnings, &key);
    }

  if (warning == nullptr)
    {
      warning = g_memdup2 (&key, sizeof key);
      warning->count = 0;
      warning->id = g_hash_table_size (self->warnings);
      warning->diagnostic = key.diagnostic != nullptr ? capture_diagnostic_ref (key.diagnostic) : nullptr;
      g_hash_table_add (self->warnings, warning);
    }

  warning->count += count;
  g_hash_table_add (self->dirty_warnings, warning);
}

void
capture_writer_warn (CaptureWriter *self,
                     CaptureWarningKind kind,
                     guint thread,
                     guint site,
                     guint other_site,
                     int64_t time_ns)
{
  capture_writer_count_warning (self, (CaptureWarning){ .kind = kind,
                                                        .time_ns = capture_writer_clamp_time (time_ns),
                                                        .thread = thread,
                                                        .site = site,
                                                        .other_site = other_site });
}

void
capture_writer_take_warning (CaptureWriter *self, CaptureDiagnostic *diagnostic)
{
  capture_writer_count_warning (self, (CaptureWarning){ .kind = CAPTURE_WARNING_TEXT,
                                                        .time_ns = self->progress.end_ns,
                                                        .diagnostic = diagnostic });
  capture_diagnostic_unref (diagnostic);
}

static int
compare_warnings (gconstpointer a, gconstpointer b)
{
  return (int) ((const CaptureWarning *) a)->id - (int) ((const CaptureWarning *) b)->id;
}

static void
define_dirty_warnings (CaptureWriter *self)
{
  g_autoptr (GList) dirty = g_list_sort (g_hash_table_get_keys (self->dirty_warnings), compare_warnings);

  for (const GList *link = dirty; link != nullptr; link = link->next)
    capture_catalog_encode_warning (&self->definitions, link->data);
  g_hash_table_remove_all (self->dirty_warnings);
}

static void
flush_zone_writers (CaptureWriter *self, const GPtrArray *writers, bool is_last)
{
  for (guint i = 0; i < writers->len; i++)
    {
      CaptureZoneWriter *zones = g_ptr_array_index (writers, i);

      if (zones == nullptr)
        continue;

      capture_writer_flush_zones (self, zones, is_last);
      zones->is_listed = false;
    }
}

static bool
flush_buffers (CaptureWriter *self, int64_t now_ns, bool is_last, GError **error)
{
  self->progress.end_ns = MAX (self->progress.end_ns, capture_writer_clamp_time (now_ns));
  capture_writer_flush_observed_threads (self, is_last);

  if (is_last)
    for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
      flush_zone_writers (self, self->zone_writers[kind], true);
  else
    flush_zone_writers (self, self->dirty_zone_writers, false);
  g_ptr_array_set_size (self->dirty_zone_writers, 0);
  capture_writer_free_ended_observed_threads (self);
  capture_writer_flush_flows (self);

  for (guint i = 0; i < self->processes->len; i++)
    {
      CaptureTaskTable *tasks = ((CaptureWriterProcess *) g_ptr_array_index (self->processes, i))->tasks;

      if (tasks != nullptr)
        capture_task_table_flush (tasks, is_last);
      capture_writer_flush_async_spans (self, g_ptr_array_index (self->processes, i), is_last);
      capture_writer_flush_signals (self, g_ptr_array_index (self->processes, i));
    }

  if (has_pending_loss (self))
    capture_writer_write_loss (self, self->loss);
  self->loss = (CaptureLoss){ 0 };

  define_dirty_warnings (self);
  capture_writer_name_functions (self);
  self->progress.is_finished = is_last;
  capture_catalog_encode_progress (&self->definitions, &self->progress);
  capture_writer_write_definitions (self);

  if (self->is_statistics_only)
    capture_writer_write_statistics_file (self, is_last);

  /* A file truncated by a full disk is still published, if it has any data that can be read. */
  if (capture_trace_file_get_size (self->output) > CAPTURE_FILE_HEADER_SIZE && !self->defers_publish &&
      (self->error == nullptr || !self->is_statistics_only))
    capture_trace_file_publish (self->output, false, self->error == nullptr ? &self->error : nullptr);

  if (self->error != nullptr)
    g_propagate_error (error, g_error_copy (self->error));

  return self->error == nullptr;
}

bool
capture_writer_flush (CaptureWriter *self, int64_t now_ns, GError **error)
{
  return flush_buffers (self, now_ns, false, error);
}

bool
capture_writer_finish (CaptureWriter *self, int64_t end_ns, GError **error)
{
  return flush_buffers (self, end_ns, true, error) &&
         (self->sink != nullptr || self->is_statistics_only ||
          capture_trace_write_index (self->trace, self->output, error));
}
