/* Implements capture-writer-statistics.h. */
#include "capture-writer-statistics.h"

#include "capture-writer-internal.h"

/* Names are interned, and a program may give each of a million threads its own. */
static constexpr guint MAX_THREAD_NAMES = 4096;

void
capture_writer_set_sink (CaptureWriter *self, CaptureWriterSink *sink)
{
  self->sink = sink;
  self->free_threads = g_array_new (false, false, sizeof (guint));
  self->thread_names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
}

bool
capture_writer_has_sink (CaptureWriter *self)
{
  return self->sink != nullptr;
}

void
capture_writer_set_statistics_only (CaptureWriter *self)
{
  self->is_statistics_only = true;
  capture_writer_add_lost_totals (self, 0, &(CaptureLostRecords){});
  capture_writer_write_definitions (self);
}

void
capture_writer_pass_block (CaptureWriter *self, const CaptureBuffer *block)
{
  guint block_kind = capture_block_get_kind (block);
  CaptureCursor head = capture_block_get_payload (block);
  CaptureStreamKind kind;

  if (capture_stream_find_by_block (block_kind, &kind))
    self->sink->add_block (self->sink, (CaptureStreamId){ kind, capture_get_at_most (&head, G_MAXUINT) },
                           block);
}

const char *
capture_writer_limit_thread_name (CaptureWriter *self, const char *name)
{
  if (self->thread_names == nullptr || name == nullptr || g_hash_table_contains (self->thread_names, name))
    return name;
  if (g_hash_table_size (self->thread_names) == MAX_THREAD_NAMES)
    return CAPTURE_OTHER_THREADS_NAME;

  g_hash_table_add (self->thread_names, g_strdup (name));
  return name;
}

guint
capture_writer_allocate_thread_id (CaptureWriter *self)
{
  GArray *free_ids = self->free_threads;

  if (free_ids == nullptr || free_ids->len == 0)
    return self->zone_writers[CAPTURE_STREAM_ZONES]->len;

  guint id = g_array_index (free_ids, guint, free_ids->len - 1);
  g_array_set_size (free_ids, free_ids->len - 1);
  return id;
}

/* The zone writer is reset in place, because the list of dirty ones may still have it. */
void
capture_writer_remove_thread (CaptureWriter *self, guint thread)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  const CaptureWriterProcess *process = g_ptr_array_index (self->processes, zones->thread.process);
  CaptureZoneWriter empty = { zones->stream,
                              { .id = CAPTURE_NO_THREAD, .end_ns = CAPTURE_NO_END },
                              .is_listed = zones->is_listed,
                              .generation = zones->generation + 1 };

  if (zones->thread.end_ns == CAPTURE_NO_END)
    capture_writer_end_thread (self, thread, zones->last_ns);
  capture_writer_write_definitions (self);
  self->sink->remove_thread (self->sink, &zones->thread);

  if (zones->has_scope_ids)
    g_hash_table_remove (process->threads_by_number, GUINT_TO_POINTER (zones->number));
  capture_zone_writer_clear (zones);
  *zones = empty;
  g_array_append_val (self->free_threads, thread);
}

void
capture_writer_set_statistics (CaptureWriter *self, CaptureStreamId id, CaptureStreamStatistics *statistics)
{
  capture_stream_statistics_encode (statistics, id, capture_writer_get_definitions (self));
}

void
capture_writer_add_lost_totals (CaptureWriter *self, uint64_t n_lost, const CaptureLostRecords *records)
{
  self->lost_totals.n_lost += n_lost;
  for (CaptureLostKind kind = 0; kind < CAPTURE_N_LOST_KINDS; kind++)
    self->lost_totals.records.by_kind[kind] += records->by_kind[kind];

  capture_catalog_encode_statistics_only (capture_writer_get_definitions (self), self->lost_totals.n_lost,
                                          &self->lost_totals.records);
}

void
capture_writer_reset_totals (CaptureWriter *self)
{
  g_autoptr (GList) warnings = g_hash_table_get_keys (self->warnings);

  /* Later warnings reuse the ids, and a count of 0 hides the rest. */
  for (const GList *link = warnings; link != nullptr; link = link->next)
    capture_catalog_encode_warning (&self->definitions,
                                    &(CaptureWarning){ ((const CaptureWarning *) link->data)->id });
  g_hash_table_remove_all (self->dirty_warnings);
  g_hash_table_remove_all (self->warnings);

  self->lost_totals = (CaptureLoss){};
  self->progress.n_unmatched_ends = 0;
}

void
capture_writer_write_statistics_file (CaptureWriter *self, bool is_last)
{
  if (self->error == nullptr &&
      (is_last || (capture_trace_file_has_path (self->output) && !self->defers_publish)) &&
      capture_trace_file_restart (self->output, &self->error))
    capture_trace_write_statistics (self->trace, self->output, &self->error);
}
