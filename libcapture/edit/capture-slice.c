/* Copies the owners, losses, diagnostics and bookmarks of a range, and passes each stream to the copier for
 * its encoding. */
#include "capture-slice-private.h"

#include "base/capture-progress-monitor.h"
#include "capture-slice-link-private.h"

/* Equal to CAPTURE_NO_THREAD and CAPTURE_NO_PROCESS, so those map to themselves. */
constexpr guint NOT_WRITTEN = G_MAXUINT;

CaptureSlice *
capture_slice_new (CaptureTrace *trace, CaptureTimeMap map, CaptureWriter *writer, GCancellable *cancellable)
{
  CaptureSlice *self = g_new0 (CaptureSlice, 1);

  self->range = (CaptureRangeQuery){ trace, cancellable, -1, -1 };
  self->map = map;
  self->writer = writer;
  self->process_order_offset = writer->last_process_order;
  self->thread_order_offset = writer->last_thread_order;
  self->sites = g_hash_table_new (nullptr, nullptr);
  for (guint kind = 0; kind < CAPTURE_N_OWNER_KINDS; kind++)
    self->owners[kind] = g_array_new (false, true, sizeof (guint));
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      self->starts[kind] = g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_array_unref);
      self->resume_times[kind] = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
    }
  self->covered_times = g_array_new (false, false, sizeof (int64_t));
  self->span = capture_span_new ();
  self->events = g_array_new (false, false, sizeof (guint));

  return self;
}

void
capture_slice_free (CaptureSlice *self)
{
  g_hash_table_unref (self->sites);
  for (guint kind = 0; kind < CAPTURE_N_OWNER_KINDS; kind++)
    g_array_unref (self->owners[kind]);
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      g_hash_table_unref (self->starts[kind]);
      g_hash_table_unref (self->resume_times[kind]);
    }
  g_array_unref (self->covered_times);
  g_clear_pointer (&self->links, g_array_unref);
  capture_span_free (self->span);
  g_array_unref (self->events);
  g_free (self);
}

bool
capture_slice_next_block (const CaptureSlice *self, CaptureIndexWalk *walk)
{
  if (self->writer->error != nullptr || !capture_index_walk_next_block (walk))
    return false;

  if (walk->node->extent.to_ns <= self->range.to_ns && !capture_stream_get_class (walk->kind)->is_observed)
    capture_progress_monitor_add_done (self->range.cancellable, walk->node->extent.n_spans);

  return true;
}

guint
capture_slice_map_site (CaptureSlice *self, const CaptureSite *site)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->sites, site));

  if (number == 0)
    {
      number = 1 + capture_writer_copy_site (self->writer, self->range.trace->catalog, site);
      g_hash_table_insert (self->sites, (gpointer) site, GUINT_TO_POINTER (number));
    }

  return number - 1;
}

/* Returns the owner's id in the copy, or NOT_WRITTEN. */
static guint
find_new_id (const CaptureSlice *self, CaptureOwnerKind kind, guint id)
{
  return id < self->owners[kind]->len ? g_array_index (self->owners[kind], guint, id) - 1 : NOT_WRITTEN;
}

void
capture_slice_set_new_id (CaptureSlice *self, CaptureOwnerKind kind, guint id, guint new_id)
{
  g_array_set_size (self->owners[kind], MAX (self->owners[kind]->len, id + 1));
  g_array_index (self->owners[kind], guint, id) = new_id + 1;
}

static guint
map_probe_order (guint probe_order, guint offset)
{
  return probe_order != 0 ? (guint) MIN ((uint64_t) probe_order + offset, G_MAXUINT) : 0;
}

/* A recorded process or thread may be renamed, or run its first probe, after it was first copied. */
static void
update_process (CaptureSlice *self, const CaptureProcess *process, guint new_id)
{
  capture_writer_rename_process (self->writer, new_id, process->name);
  capture_writer_set_process_order (self->writer, new_id,
                                    map_probe_order (process->probe_order, self->process_order_offset));
}

static void
update_thread (CaptureSlice *self, const CaptureThread *thread, guint new_id)
{
  capture_writer_rename_thread (self->writer, new_id, thread->name);
  capture_writer_set_thread_order (self->writer, new_id,
                                   map_probe_order (thread->probe_order, self->thread_order_offset));
}

guint
capture_slice_map_process (CaptureSlice *self, guint id)
{
  guint new_id = find_new_id (self, CAPTURE_OWNER_PROCESS, id);
  CaptureProcess process;

  if (new_id != NOT_WRITTEN || !capture_catalog_get_process (self->range.trace->catalog, id, &process))
    return new_id;

  new_id = capture_writer_add_observed_process (self->writer, process.pid, process.name, process.host);
  update_process (self, &process, new_id);
  capture_writer_label_process (self->writer, new_id, process.rank, process.device);
  if (process.is_pseudo)
    capture_writer_mark_process_pseudo (self->writer, new_id);
  capture_slice_set_new_id (self, CAPTURE_OWNER_PROCESS, id, new_id);

  return new_id;
}

guint
capture_slice_map_thread (CaptureSlice *self, guint id)
{
  guint new_id = find_new_id (self, CAPTURE_OWNER_THREAD, id);
  CaptureThread thread;

  if (new_id != NOT_WRITTEN || !capture_catalog_get_thread (self->range.trace->catalog, id, &thread))
    return new_id;

  new_id = capture_writer_add_observed_thread (self->writer, capture_slice_map_process (self, thread.process),
                                               thread.tid, thread.name,
                                               capture_slice_map_time (self, thread.start_ns));
  update_thread (self, &thread, new_id);
  capture_slice_set_new_id (self, CAPTURE_OWNER_THREAD, id, new_id);

  /* The thread is needed only for an async span or a counter's value that outlived it. */
  if (thread.end_ns <= self->range.from_ns)
    capture_writer_end_thread (self->writer, new_id, capture_slice_map_time (self, thread.end_ns));

  return new_id;
}

static guint
map_track (CaptureSlice *self, guint id)
{
  guint new_id = find_new_id (self, CAPTURE_OWNER_TRACK, id);
  CaptureTrack track;

  if (new_id != NOT_WRITTEN || !capture_catalog_get_track (self->range.trace->catalog, id, &track))
    return new_id;

  track.process = capture_slice_map_process (self, track.process);
  track.start_ns = capture_slice_map_time (self, track.start_ns);
  new_id = capture_writer_add_track (self->writer, track);
  capture_slice_set_new_id (self, CAPTURE_OWNER_TRACK, id, new_id);

  return new_id;
}

static const struct
{
  guint (*map) (CaptureSlice *self, guint id);
  void (*end) (CaptureWriter *writer, guint new_id, int64_t time_ns);
} owner_functions[] = {
  [CAPTURE_OWNER_THREAD] = { capture_slice_map_thread, capture_writer_end_thread },
  [CAPTURE_OWNER_PROCESS] = { capture_slice_map_process, capture_writer_end_process },
  [CAPTURE_OWNER_TRACK] = { map_track, capture_writer_end_track },
};

static void (*const copiers[]) (CaptureSlice *self, CaptureStreamId id) = {
  [CAPTURE_ENCODING_ZONE_BLOCK] = capture_slice_copy_zones,
  [CAPTURE_ENCODING_ASYNC_BLOCK] = capture_slice_copy_async_spans,
  [CAPTURE_ENCODING_FLOW_BLOCK] = capture_slice_copy_flows,
};

/* A new kind of owner or a new encoding must not be dropped from copies. */
static_assert (G_N_ELEMENTS (owner_functions) == CAPTURE_N_OWNER_KINDS);
static_assert (G_N_ELEMENTS (copiers) == CAPTURE_N_ENCODINGS);

CaptureStreamId
capture_slice_map_stream (CaptureSlice *self, CaptureStreamId id)
{
  return (CaptureStreamId){ id.kind, owner_functions[capture_stream_get_class (id.kind)->owner_kind].map (
                                         self, id.owner) };
}

CaptureAnnotation
capture_slice_get_annotation (const CaptureSpan *span)
{
  return (CaptureAnnotation){ .attributes = (const CaptureAttribute *) (void *) span->attributes->data,
                              .n_attributes = span->attributes->len };
}

static bool
has_open_zones (const CaptureSlice *self, CaptureOwnerKind owner_kind, guint id)
{
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    if (capture_stream_get_class (kind)->owner_kind == owner_kind &&
        g_hash_table_contains (self->starts[kind], GUINT_TO_POINTER (id)))
      return true;

  return false;
}

int64_t
capture_slice_get_covered_time (const CaptureSlice *self, guint process)
{
  return process < self->covered_times->len ? g_array_index (self->covered_times, int64_t, process) : -1;
}

void
capture_slice_resume_stream (CaptureSlice *self, CaptureStreamId id, int64_t after_ns)
{
  g_hash_table_insert (self->resume_times[id.kind], GUINT_TO_POINTER (id.owner),
                       g_memdup2 (&after_ns, sizeof after_ns));
  if (capture_stream_get_class (id.kind)->encoding != CAPTURE_ENCODING_ZONE_BLOCK)
    return;

  guint depth = capture_writer_ensure_zones (self->writer, capture_slice_map_stream (self, id))->depth;
  GArray *starts = g_array_new (false, false, sizeof (int64_t));

  while (starts->len < depth)
    g_array_append_vals (starts, &CAPTURE_SLICE_RESUMED_START, 1);
  g_hash_table_insert (self->starts[id.kind], GUINT_TO_POINTER (id.owner), starts);
}

/* Sets @owner, and returns whether its lifetime overlaps the step. */
static bool
find_live_owner (const CaptureSlice *self, CaptureOwnerKind kind, guint id, CaptureOwner *owner)
{
  return capture_catalog_get_owner (self->range.trace->catalog, kind, id, owner) &&
         capture_slice_get_covered_time (self, owner->process) != CAPTURE_TIME_MAX &&
         owner->start_ns <= self->range.to_ns &&
         (owner->end_ns > self->range.from_ns || has_open_zones (self, kind, id));
}

static void
copy_owner_streams (CaptureSlice *self, CaptureOwnerKind owner_kind, guint id)
{
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      const CaptureStreamClass *stream_class = capture_stream_get_class (kind);

      if (stream_class->owner_kind != owner_kind)
        continue;
      if (self->links != nullptr && capture_slice_add_link (self, (CaptureStreamId){ kind, id }))
        continue;

      const int64_t *resume_ns = g_hash_table_lookup (self->resume_times[kind], GUINT_TO_POINTER (id));
      int64_t from_ns = self->range.from_ns;

      self->range.from_ns = resume_ns != nullptr ? MAX (*resume_ns, from_ns) : from_ns;
      copiers[stream_class->encoding](self, (CaptureStreamId){ kind, id });
      self->range.from_ns = from_ns;
    }
}

/* Writes every thread or track that lives in the step, with its streams. */
static void
copy_live_owners (CaptureSlice *self, CaptureOwnerKind kind, guint n_owners)
{
  for (guint id = 0; id < n_owners; id++)
    {
      CaptureOwner owner;

      if (!find_live_owner (self, kind, id, &owner))
        continue;

      guint new_id = owner_functions[kind].map (self, id);
      copy_owner_streams (self, kind, id);

      /* This also frees its buffers, which bounds memory for any number of owners. */
      if (self->end == CAPTURE_SLICE_LAST || owner.end_ns < self->range.to_ns)
        owner_functions[kind].end (self->writer, new_id, capture_slice_map_time (self, owner.end_ns));
    }
}

static void
copy_streams (CaptureSlice *self)
{
  CaptureCatalog *catalog = self->range.trace->catalog;
  CaptureTotals totals = capture_catalog_get_totals (catalog);
  CaptureThread thread;
  CaptureOwner owner;

  /* Define the threads first to preserve their order. */
  for (guint id = 0; id < totals.n_threads; id++)
    if (find_live_owner (self, CAPTURE_OWNER_THREAD, id, &owner) &&
        capture_catalog_get_thread (catalog, id, &thread))
      update_thread (self, &thread, capture_slice_map_thread (self, id));

  copy_live_owners (self, CAPTURE_OWNER_THREAD, totals.n_threads);
  copy_live_owners (self, CAPTURE_OWNER_TRACK, totals.n_tracks);

  /* Processes come last, since one is written only if a thread, a track or a span refers to it. */
  for (guint id = 0; id < totals.n_processes; id++)
    {
      if (capture_slice_get_covered_time (self, id) == CAPTURE_TIME_MAX)
        continue;

      copy_owner_streams (self, CAPTURE_OWNER_PROCESS, id);

      guint new_id = find_new_id (self, CAPTURE_OWNER_PROCESS, id);
      CaptureProcess process;
      if (new_id == NOT_WRITTEN || !capture_catalog_get_process (catalog, id, &process))
        continue;

      update_process (self, &process, new_id);
      if (process.end_ns < self->range.to_ns && process.end_ns > self->range.from_ns)
        capture_writer_end_process (self->writer, new_id, capture_slice_map_time (self, process.end_ns));
    }
}

static void
copy_losses (CaptureSlice *self)
{
  const CaptureRangeQuery *range = &self->range;
  g_autoptr (GArray) losses = capture_trace_list_losses (range->trace, self->first_ns, range->to_ns);

  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      CaptureThread thread = {};

      /* A loss without a thread is attributed to the first process. */
      capture_catalog_get_thread (range->trace->catalog, loss->thread, &thread);
      if (loss->from_ns <= capture_slice_get_covered_time (self, thread.process))
        continue;

      /* Each loss is copied in the step in which it ends, or else in the last. */
      if ((loss->to_ns > range->from_ns || range->from_ns <= self->first_ns) &&
          (loss->to_ns <= range->to_ns || self->end != CAPTURE_SLICE_CONTINUED))
        capture_writer_write_loss (self->writer, (CaptureLoss){ capture_slice_map_thread (self, loss->thread),
                                                                capture_slice_map_time (self, loss->from_ns),
                                                                capture_slice_map_time (self, loss->to_ns),
                                                                loss->n_lost, loss->records });
    }
}

void
capture_slice_begin (CaptureSlice *self, int64_t from_ns)
{
  self->first_ns = MAX (from_ns, 0);
  self->range.from_ns = self->range.to_ns = from_ns;
}

void
capture_slice_copy (CaptureSlice *self, int64_t to_ns, CaptureSliceEnd end)
{
  self->range.from_ns = self->range.to_ns;
  self->range.to_ns = MAX (to_ns, self->range.from_ns);
  self->end = end;

  if (self->range.from_ns < self->range.to_ns)
    copy_streams (self);
  if (self->range.from_ns < self->range.to_ns || end != CAPTURE_SLICE_CONTINUED)
    copy_losses (self);
}

static bool
has_blocks (CaptureTrace *trace, CaptureStreamId id)
{
  return capture_index_find_block_after (trace->index, id, -1, &(CaptureIndexNode){});
}

static void
copy_stream_if_missing (CaptureSlice *self, CaptureStreamKind kind, const CaptureThread *thread)
{
  CaptureStreamId id = { kind, thread->id };
  bool is_new_thread = find_new_id (self, CAPTURE_OWNER_THREAD, thread->id) == NOT_WRITTEN;

  if (!has_blocks (self->range.trace, id) ||
      has_blocks (self->writer->trace, capture_slice_map_stream (self, id)))
    return;

  CaptureZoneWriter *zones = capture_writer_ensure_zones (self->writer, capture_slice_map_stream (self, id));
  int64_t end_ns = capture_slice_map_time (self, thread->end_ns);

  capture_slice_copy_zones (self, id);
  while (zones->depth > 0)
    capture_writer_pop_zone (self->writer, zones, CAPTURE_OPCODE_END_LOST, end_ns);
  capture_writer_release_zones (self->writer, zones, true);

  if (is_new_thread)
    capture_writer_end_thread (self->writer, zones->stream.owner, end_ns);
  capture_writer_extend_thread (self->writer, zones->stream.owner,
                                capture_slice_map_time (self, thread->start_ns));
  capture_writer_extend_thread (self->writer, zones->stream.owner, end_ns);
}

/* A process that is not selected has the same covered time, but no id in the copy. */
static bool
is_in_covered_process (const CaptureSlice *self, const CaptureThread *thread)
{
  return capture_slice_get_covered_time (self, thread->process) == CAPTURE_TIME_MAX &&
         find_new_id (self, CAPTURE_OWNER_PROCESS, thread->process) != NOT_WRITTEN &&
         thread->start_ns <= self->range.to_ns && thread->end_ns > self->range.from_ns;
}

void
capture_slice_copy_missing_observations (CaptureSlice *self)
{
  CaptureThread thread;

  for (guint id = 0; capture_catalog_get_thread (self->range.trace->catalog, id, &thread); id++)
    for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
      if (capture_stream_get_class (kind)->is_observed && is_in_covered_process (self, &thread))
        copy_stream_if_missing (self, kind, &thread);
}

void
capture_slice_end_owners (CaptureSlice *self)
{
  for (CaptureOwnerKind kind = 0; kind < CAPTURE_N_OWNER_KINDS; kind++)
    for (guint id = 0; id < self->owners[kind]->len; id++)
      {
        guint new_id = find_new_id (self, kind, id);
        CaptureOwner owner;

        if (new_id == NOT_WRITTEN ||
            (kind == CAPTURE_OWNER_THREAD &&
             capture_writer_get_thread_zones (self->writer, new_id)->thread.end_ns != CAPTURE_NO_END))
          continue;

        if (capture_catalog_get_owner (self->range.trace->catalog, kind, id, &owner) &&
            capture_slice_get_covered_time (self, owner.process) != CAPTURE_TIME_MAX)
          owner_functions[kind].end (self->writer, new_id, capture_time_map_apply (&self->map, owner.end_ns));
      }
}

void
capture_slice_copy_warnings (CaptureSlice *self, CaptureDiagnostic *source)
{
  g_autoptr (GPtrArray) diagnostics = capture_catalog_list_diagnostics (self->range.trace->catalog);

  for (guint i = 0; i < diagnostics->len; i++)
    {
      const CaptureDiagnostic *diagnostic = g_ptr_array_index (diagnostics, i);

      if (source != nullptr)
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_FROM_SOURCE, source, diagnostic);
      else
        capture_writer_take_warning (self->writer, capture_diagnostic_ref (diagnostic));
    }

  g_clear_pointer (&source, capture_diagnostic_unref);
}

const CaptureEvent *
capture_slice_map_event (CaptureSlice *self, const CaptureEvent *event)
{
  CaptureWriter *writer = self->writer;
  guint site = capture_writer_copy_site (writer, self->range.trace->catalog, &(CaptureSite){ event, "", "" });
  guint id = capture_writer_get_site (writer, site)->event;

  if (capture_catalog_get_event (writer->trace->catalog, id) == nullptr)
    capture_writer_flush (writer, 0, nullptr);
  return capture_catalog_get_event (writer->trace->catalog, id);
}

void
capture_slice_list_bookmarks (CaptureSlice *self, GArray *bookmarks)
{
  g_autoptr (GArray) all = capture_trace_list_bookmarks (self->range.trace);
  CaptureWriter *writer = self->writer;

  for (guint i = 0; i < all->len; i++)
    {
      CaptureBookmark bookmark = g_array_index (all, CaptureBookmark, i);

      if (bookmark.to_ns < self->first_ns || bookmark.from_ns > self->range.to_ns)
        continue;

      bookmark.from_ns = capture_slice_map_time (self, bookmark.from_ns);
      bookmark.to_ns = capture_slice_map_time (self, bookmark.to_ns);
      bookmark.text = g_string_chunk_insert_const (writer->texts, bookmark.text);
      bookmark.thread = bookmark.thread < self->owners[CAPTURE_OWNER_THREAD]->len
                            ? find_new_id (self, CAPTURE_OWNER_THREAD, bookmark.thread)
                            : 0;
      if (bookmark.event != nullptr)
        bookmark.event = capture_slice_map_event (self, bookmark.event);
      g_array_append_val (bookmarks, bookmark);
    }
}

bool
capture_slice_finish_file (CaptureWriter *writer, int64_t end_ns, const GArray *bookmarks, GError **error)
{
  g_auto (CaptureBuffer) block = { 0 };

  if (!capture_writer_finish (writer, end_ns, error))
    return false;

  for (guint i = 0; i < bookmarks->len; i++)
    {
      capture_trace_encode_bookmark (writer->trace, &g_array_index (bookmarks, CaptureBookmark, i), &block);
      if (!capture_trace_file_write (writer->output, &block, error))
        return false;
    }

  return capture_trace_file_publish (writer->output, true, error);
}
