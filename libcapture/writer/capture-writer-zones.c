/* Pairs the begins and ends of nested streams. The output is properly nested for any input. */
#include "capture-writer-internal.h"

#include "capture-writer-lock.h"
#include "format/capture-span-attributes.h"

#define MAX_POOLED_BUFFER_SIZE 1024

/* The bytes of named attributes that each flush repeats for an open zone. */
static constexpr size_t MAX_LIVE_ATTRIBUTES_SIZE = 1024;

void
capture_zone_attributes_free (CaptureZoneAttributes *attributes)
{
  capture_buffer_clear (&attributes->data);
  g_free (attributes);
}

void
capture_writer_release_attributes (CaptureWriter *self, CaptureZoneAttributes *attributes)
{
  if (attributes->data.size > MAX_POOLED_BUFFER_SIZE)
    capture_buffer_clear (&attributes->data);
  attributes->data.size = 0;
  attributes->flops = 0;
  attributes->bytes = 0;
  attributes->is_uncertain = false;
  attributes->next_free = self->attribute_pool;
  self->attribute_pool = attributes;
}

void
capture_writer_free_attribute_pool (CaptureWriter *self)
{
  while (self->attribute_pool != nullptr)
    {
      CaptureZoneAttributes *attributes = self->attribute_pool;

      self->attribute_pool = attributes->next_free;
      capture_zone_attributes_free (attributes);
    }
}

void
capture_zone_writer_clear (CaptureZoneWriter *zones)
{
  capture_zone_writer_free_detached (zones);
  for (guint i = 0; i < zones->depth; i++)
    if (zones->stack[i].attributes != nullptr)
      capture_zone_attributes_free (zones->stack[i].attributes);

  capture_zone_encoder_clear (&zones->encoder);
  g_free (zones->tasks);
  g_free (zones->stack);
}

void
capture_zone_writer_free (gpointer zones)
{
  if (zones != nullptr)
    capture_zone_writer_clear (zones);
  g_free (zones);
}

CaptureZoneWriter *
capture_writer_ensure_zones (CaptureWriter *self, CaptureStreamId stream)
{
  GPtrArray *writers = self->zone_writers[stream.kind];

  if (stream.owner >= writers->len)
    g_ptr_array_set_size (writers, (int) stream.owner + 1);
  if (writers->pdata[stream.owner] == nullptr)
    {
      CaptureZoneWriter zones = { stream, { .id = CAPTURE_NO_THREAD, .end_ns = CAPTURE_NO_END } };

      writers->pdata[stream.owner] = g_memdup2 (&zones, sizeof zones);
    }

  return writers->pdata[stream.owner];
}

static void
start_block (CaptureZoneWriter *zones, int64_t time_ns)
{
  capture_zone_encoder_start (&zones->encoder, time_ns);
  for (guint i = 0; i < zones->depth - zones->n_task_zones; i++)
    capture_zone_encoder_add_open (&zones->encoder, zones->stack[i].site, zones->stack[i].start_ns);
}

CaptureCursor
capture_attributes_get_live_prefix (const CaptureBuffer *attributes)
{
  CaptureCursor rest = capture_cursor (attributes->data, MIN (attributes->size, MAX_LIVE_ATTRIBUTES_SIZE));
  const uint8_t *end = rest.at;

  while (capture_get_uint (&rest) == CAPTURE_SPAN_ATTRIBUTE_NAMED && !capture_get_bytes (&rest).bad)
    end = rest.at;

  return (CaptureCursor){ attributes->data, end };
}

/* DATA can be large, so an open zone's is deferred to the last block. Its work and named attributes are
 * needed in a live trace. A full block omits the latter, since blocks without attributes decode faster. */
static void
add_attributes (CaptureZoneEncoder *encoder, uint32_t index, const CaptureOpenZone *zone, bool with_data)
{
  CaptureZoneAttributes *attributes = zone->attributes;
  g_auto (CaptureBuffer) work_only = { 0 };
  CaptureBuffer *all = with_data ? &attributes->data : &work_only;
  size_t size = all->size;

  if (!with_data && encoder->n_records < CAPTURE_RECORDS_PER_BLOCK)
    capture_attribute_encoder_add (capture_zone_encoder_ensure_attributes (encoder), index, zone->site,
                                   capture_attributes_get_live_prefix (&attributes->data));
  if (attributes->flops != 0 || attributes->bytes != 0)
    capture_attributes_put_work (all, attributes->flops, attributes->bytes);
  capture_attribute_encoder_add (capture_zone_encoder_ensure_attributes (encoder), index, zone->site,
                                 capture_buffer_read (all));
  all->size = size;
}

/* Adds the attributes of the open zones to the block. Returns false if the block is empty. */
static bool
complete_block (CaptureWriter *self, CaptureZoneWriter *zones, bool is_last)
{
  CaptureZoneEncoder *encoder = &zones->encoder;
  bool is_started;

  if (is_last)
    capture_writer_close_ended_zones (self, zones);

  is_started = encoder->n_records > 0;
  for (guint i = 0;
       (is_started || is_last || zones->has_unflushed_work) && i < zones->depth - zones->n_task_zones; i++)
    {
      if (zones->stack[i].attributes == nullptr)
        continue;
      if (!is_started)
        start_block (zones, zones->last_ns);
      is_started = true;
      add_attributes (encoder, encoder->n_ends + i, &zones->stack[i], is_last);
    }

  zones->has_unflushed_work = false;
  zones->n_blocks += is_started;
  if (is_started)
    self->progress.end_ns = MAX (self->progress.end_ns, zones->last_ns);

  return is_started;
}

void
capture_writer_flush_zones (CaptureWriter *self, CaptureZoneWriter *zones, bool is_last)
{
  if (!complete_block (self, zones, is_last))
    return;

  capture_zone_encoder_finish (&zones->encoder, zones->stream, &self->block);
  capture_writer_write_block (self);
}

void
capture_writer_release_zones (CaptureWriter *self, CaptureZoneWriter *zones, bool is_last)
{
  capture_writer_flush_zones (self, zones, is_last);
  capture_zone_encoder_clear (&zones->encoder);
  if (zones->depth == 0)
    {
      g_clear_pointer (&zones->stack, g_free);
      zones->stack_capacity = 0;
    }
}

void
capture_writer_flush_full_block (CaptureWriter *self, CaptureZoneWriter *zones)
{
  CaptureBuffer block = self->block;

  self->block = (CaptureBuffer){};
  complete_block (self, zones, false);

  capture_writer_unlock (self);
  capture_zone_encoder_finish (&zones->encoder, zones->stream, &block);
  capture_writer_lock (self);

  capture_buffer_clear (&self->block);
  self->block = block;
  capture_writer_write_block (self);
}

static void
mark_dirty (CaptureWriter *self, CaptureZoneWriter *zones)
{
  if (!zones->is_listed)
    g_ptr_array_add (self->dirty_zone_writers, zones);
  zones->is_listed = true;
}

/* Prepares the block for one more record, and returns the record's clamped time. */
static int64_t
prepare_record (CaptureWriter *self, CaptureZoneWriter *zones, int64_t time_ns)
{
  if (zones->encoder.n_records >= CAPTURE_RECORDS_PER_BLOCK ||
      capture_zone_encoder_get_attributes_size (&zones->encoder) > CAPTURE_MAX_ATTRIBUTES_SIZE)
    capture_writer_flush_zones (self, zones, false);

  time_ns = capture_writer_extend_lifetime (self, zones, MAX (time_ns, zones->last_ns));
  if (zones->encoder.n_records == 0)
    start_block (zones, time_ns);
  mark_dirty (self, zones);

  return zones->last_ns = time_ns;
}

static void
write_end (CaptureWriter *self, CaptureZoneWriter *zones, CaptureZoneOpcode opcode, int64_t time_ns)
{
  CaptureOpenZone *zone = &zones->stack[zones->depth - 1];
  CaptureZoneWriteCursor cursor;

  if (zone->site == self->lost_site || zones->depth == zones->n_inherited)
    opcode = CAPTURE_OPCODE_END_LOST;

  time_ns = prepare_record (self, zones, time_ns);
  cursor = capture_zone_encoder_acquire_cursor (&zones->encoder, 1);
  capture_zone_cursor_write_end (&cursor, opcode, zone->start_ns, time_ns);
  capture_zone_encoder_commit_cursor (&zones->encoder, &cursor, opcode == CAPTURE_OPCODE_END_LOST);
  zones->depth--;
  zones->n_inherited = MIN (zones->n_inherited, zones->depth);

  if (zone->attributes != nullptr)
    {
      add_attributes (&zones->encoder, zones->encoder.n_ends - 1, zone, true);
      capture_writer_adopt_detached (self, zones, zone->attributes);
      capture_writer_release_attributes (self, g_steal_pointer (&zone->attributes));
    }
}

void
capture_writer_close_innermost (CaptureWriter *self,
                                CaptureZoneWriter *zones,
                                CaptureZoneOpcode opcode,
                                int64_t time_ns)
{
  if (zones->n_task_zones > 0)
    {
      capture_writer_close_task_zone (self, zones, opcode, time_ns);
      return;
    }

  do
    {
      bool has_ended = zones->stack[zones->depth - 1].has_ended;

      zones->n_ended -= has_ended;
      write_end (self, zones, has_ended ? CAPTURE_OPCODE_END_LOST : opcode, time_ns);
    }
  while (zones->n_ended > 0 && zones->stack[zones->depth - 1].has_ended);
}

void
capture_zone_writer_grow_stack (CaptureZoneWriter *zones)
{
  zones->stack_capacity = CLAMP (2 * zones->stack_capacity, 4, CAPTURE_MAX_DEPTH);
  zones->stack = g_renew (CaptureOpenZone, zones->stack, zones->stack_capacity);
}

static bool
reserve_frame (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns)
{
  if (zones->depth == CAPTURE_MAX_DEPTH)
    {
      zones->n_too_deep++;
      capture_writer_count_lost (self, time_ns, site != self->lost_site);
      capture_writer_warn (self, CAPTURE_WARNING_TOO_DEEP, zones->thread.id, site, site, time_ns);
      return false;
    }

  capture_zone_writer_grow_stack (zones);
  return true;
}

void
capture_writer_push_zone (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns)
{
  const CaptureOpenZone *innermost = zones->depth > 0 ? &zones->stack[zones->depth - 1] : nullptr;
  CaptureZoneWriteCursor cursor;

  if (innermost != nullptr && innermost->saw_unmatched_end && innermost->site == site)
    capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_CUT, time_ns);
  if (zones->n_task_zones > 0)
    {
      capture_writer_push_task_zone (self, zones, site, time_ns);
      return;
    }
  if (zones->depth == zones->stack_capacity && !reserve_frame (self, zones, site, time_ns))
    return;

  time_ns = prepare_record (self, zones, time_ns);
  cursor = capture_zone_encoder_acquire_cursor (&zones->encoder, 1);
  capture_zone_cursor_write_record (&cursor, CAPTURE_OPCODE_BEGIN + site, time_ns);
  capture_zone_encoder_commit_cursor (&zones->encoder, &cursor, 0);
  zones->stack[zones->depth++] =
      (CaptureOpenZone){ time_ns, site, capture_writer_get_site (self, site)->event };
}

void
capture_writer_pop_zone (CaptureWriter *self,
                         CaptureZoneWriter *zones,
                         CaptureZoneOpcode opcode,
                         int64_t time_ns)
{
  if (zones->n_too_deep > 0)
    zones->n_too_deep--;
  else if (zones->depth > 0)
    capture_writer_close_innermost (self, zones, opcode, time_ns);
}

void
capture_writer_begin_zone (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  capture_writer_push_zone (self, capture_writer_get_thread_zones (self, thread), site, time_ns);
}

void
capture_writer_begin_track_zone (CaptureWriter *self, guint track, guint site, int64_t time_ns)
{
  CaptureStreamId stream = { CAPTURE_STREAM_TRACK_ZONES, track };

  capture_writer_push_zone (self, capture_writer_ensure_zones (self, stream), site,
                            MAX (time_ns, g_array_index (self->tracks, CaptureTrack, track).start_ns));
}

void
capture_writer_end_track_zone (CaptureWriter *self, guint track, int64_t time_ns)
{
  CaptureStreamId stream = { CAPTURE_STREAM_TRACK_ZONES, track };

  capture_writer_pop_zone (self, capture_writer_ensure_zones (self, stream), CAPTURE_OPCODE_END, time_ns);
}

/* Returns the depth of the innermost open zone of the site's event, counting from 1, or 0 if there is
 * none. */
static guint
find_depth (CaptureWriter *self, const CaptureZoneWriter *zones, guint site)
{
  guint event = capture_writer_get_site (self, site)->event;
  guint depth = zones->depth;

  while (depth > 0 && (zones->stack[depth - 1].event != event || zones->stack[depth - 1].has_ended))
    depth--;

  return depth;
}

void
capture_writer_unwind_to_depth (CaptureWriter *self,
                                CaptureZoneWriter *zones,
                                guint depth,
                                guint site,
                                int64_t time_ns)
{
  guint n_kept = depth;

  /* A manual zone within a suspended scope is suspended too. */
  while (n_kept < zones->depth && !capture_writer_is_scope (self, zones, &zones->stack[n_kept]))
    n_kept++;
  while (zones->depth > n_kept)
    capture_writer_detach_innermost (self, zones, time_ns);

  while (zones->depth > depth)
    {
      capture_writer_warn (self, CAPTURE_WARNING_END_CUTS, zones->thread.id, site,
                           zones->stack[zones->depth - 1].site, time_ns);
      capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_CUT, time_ns);
    }
}

static void
handle_mismatched_end (CaptureWriter *self, CaptureZoneWriter *zones, guint site, int64_t time_ns)
{
  CaptureOpenZone *innermost = zones->depth > 0 ? &zones->stack[zones->depth - 1] : nullptr;
  const CaptureWriterProcess *process = g_ptr_array_index (self->processes, zones->thread.process);
  guint id = zones->thread.id;
  guint depth;

  if ((process->stop_ns != 0 && time_ns >= process->stop_ns) ||
      (innermost == nullptr && zones->has_unknown_parents))
    return;

  if (innermost == nullptr || innermost->site == self->lost_site)
    {
      self->progress.n_unmatched_ends++;
      capture_writer_warn (self, CAPTURE_WARNING_END_UNMATCHED, id, site, site, time_ns);
      if (innermost != nullptr)
        capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, time_ns);
      return;
    }

  depth = find_depth (self, zones, site);
  if (depth == 0)
    {
      self->progress.n_unmatched_ends++;
      capture_writer_warn (self, CAPTURE_WARNING_END_MISMATCH, id, site, innermost->site, time_ns);
      innermost->saw_unmatched_end = capture_writer_get_site (self, innermost->site)->is_manual;
      return;
    }

  if (!capture_writer_is_scope (self, zones, &zones->stack[depth - 1]))
    capture_writer_end_uncertain_scopes (self, zones, depth, site, time_ns);
  capture_writer_unwind_to_depth (self, zones, depth, site, time_ns);
  capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END, time_ns);
}

void
capture_writer_end_zone (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint event = capture_writer_get_site (self, site)->event;

  if (zones->n_too_deep > 0)
    zones->n_too_deep--;
  else if (zones->n_task_zones > 0)
    capture_writer_end_task_zone (self, zones, site, time_ns);
  else if (zones->detached_ids != nullptr &&
           capture_writer_end_detached (self, zones, event, find_depth (self, zones, site), time_ns))
    return;
  else if (zones->depth > 0 && zones->stack[zones->depth - 1].event == event)
    capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END, time_ns);
  else
    handle_mismatched_end (self, zones, site, time_ns);
}

void
capture_writer_cut_zone (CaptureWriter *self, guint thread, int64_t time_ns)
{
  capture_writer_close_innermost (self, capture_writer_get_thread_zones (self, thread),
                                  CAPTURE_OPCODE_END_CUT, time_ns);
}

void
capture_writer_count_unmatched_end (CaptureWriter *self)
{
  self->progress.n_unmatched_ends++;
}

void
capture_writer_add_lost_begin (CaptureWriter *self, guint thread, int64_t time_ns)
{
  /* A placeholder, so that the zones within it do not become children of the enclosing zone. */
  if (self->lost_site == G_MAXUINT)
    self->lost_site = capture_writer_add_site (self, CAPTURE_EVENT_ZONE, "", "(lost zone)", "", 0, "");

  capture_writer_begin_zone (self, thread, self->lost_site, time_ns);
}

void
capture_writer_add_lost_end (CaptureWriter *self, guint thread, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);

  if (zones->n_too_deep > 0)
    zones->n_too_deep--;
  else if (!capture_writer_lose_detached (self, zones, time_ns) && zones->depth > 0)
    {
      capture_writer_count_lost (self, time_ns,
                                 zones->stack[zones->depth - 1].site != self->lost_site &&
                                     zones->depth > zones->n_inherited);
      capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, time_ns);
    }
}

bool
capture_writer_resume_thread (CaptureWriter *self, guint thread)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint n_kept = 0;

  for (; n_kept < zones->depth; n_kept++)
    {
      const CaptureWriterSite *site = capture_writer_get_site (self, zones->stack[n_kept].site);

      if (site->is_manual || site->may_miss_end)
        break;
    }

  if (n_kept == zones->depth)
    return false;

  zones->n_too_deep = 0;
  while (zones->depth > n_kept)
    capture_writer_close_innermost (self, zones, CAPTURE_OPCODE_END_LOST, zones->last_ns);

  return true;
}

/* Like find_depth(), but DATA may also refer to a function's zone by a short name. */
static guint
find_data_depth (CaptureWriter *self, const CaptureZoneWriter *zones, guint site)
{
  guint event = capture_writer_get_site (self, site)->event;
  guint depth = zones->depth;

  while (depth > 0 && zones->stack[depth - 1].event != event &&
         !capture_writer_is_short_name_of (self, site, zones->stack[depth - 1].event))
    depth--;

  return depth;
}

bool
capture_writer_is_in_zone (CaptureWriter *self, guint thread, guint site)
{
  return find_data_depth (self, capture_writer_get_thread_zones (self, thread), site) > 0;
}

CaptureZoneAttributes *
capture_writer_ensure_attributes (CaptureWriter *self, CaptureOpenZone *zone)
{
  if (zone->attributes == nullptr)
    {
      zone->attributes =
          self->attribute_pool != nullptr ? self->attribute_pool : g_new0 (CaptureZoneAttributes, 1);
      self->attribute_pool = zone->attributes->next_free;
    }

  return zone->attributes;
}

CaptureOpenZone *
capture_writer_prepare_attributes (CaptureWriter *self, CaptureZoneWriter *zones)
{
  if (zones->depth == 0 || zones->n_too_deep > 0)
    return nullptr;

  capture_writer_ensure_attributes (self, &zones->stack[zones->depth - 1]);
  return &zones->stack[zones->depth - 1];
}

void
capture_writer_mark_open_zones_changed (CaptureWriter *self, CaptureZoneWriter *zones)
{
  zones->has_unflushed_work = true;
  mark_dirty (self, zones);
  if (zones->n_task_zones > 0)
    capture_writer_mark_task_changed (self, zones);
}

void
capture_writer_add_zone_work (CaptureWriter *self,
                              CaptureZoneWriter *zones,
                              CaptureOpenZone *zone,
                              uint64_t flops,
                              uint64_t bytes)
{
  CaptureZoneAttributes *attributes = capture_writer_ensure_attributes (self, zone);

  attributes->flops += flops;
  attributes->bytes += bytes;
  capture_writer_mark_open_zones_changed (self, zones);
}

void
capture_writer_add_work (CaptureWriter *self,
                         guint thread,
                         guint site,
                         int64_t time_ns,
                         uint64_t flops,
                         uint64_t bytes)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureOpenZone *zone = capture_writer_prepare_attributes (self, zones);

  if (zone == nullptr || capture_zone_writer_may_lack_innermost (zones))
    {
      capture_writer_warn (self, CAPTURE_WARNING_WORK_UNMATCHED, thread, site, site, time_ns);
      return;
    }

  capture_writer_add_zone_work (self, zones, zone, flops, bytes);
}

void
capture_writer_add_zone_data (CaptureWriter *self,
                              guint thread,
                              guint site,
                              int64_t time_ns,
                              CaptureValue value)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint depth = find_data_depth (self, zones, site);
  CaptureOpenZone *zone;

  if (depth == 0)
    {
      capture_writer_warn (self, CAPTURE_WARNING_DATA_UNMATCHED, thread, site, site, time_ns);
      return;
    }

  zone = &zones->stack[depth - 1];
  capture_writer_put_datum (self, &capture_writer_ensure_attributes (self, zone)->data, thread, site,
                            zone->start_ns, time_ns, value);
}

void
capture_writer_annotate_zone (CaptureWriter *self, guint thread, const CaptureAnnotation *annotation)
{
  CaptureOpenZone *zone;

  if (annotation->args_size == 0 && annotation->n_attributes == 0)
    return;

  zone = capture_writer_prepare_attributes (self, capture_writer_get_thread_zones (self, thread));
  if (zone != nullptr)
    capture_writer_put_annotation (self, &zone->attributes->data, zone->start_ns, annotation);
}
