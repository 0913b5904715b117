/* Copies a stream of zone blocks by converting its zones back to begins and ends. Blocks list zones in order
 * of their ends, so each is begun when it or its first descendant is read.
 *
 * An overhang is a zone that extends past the end of the step. */
#include "capture-slice-private.h"
#include "format/capture-task-attributes.h"

#include "format/capture-span-attributes.h"

typedef struct
{
  CaptureSlice *slice;
  CaptureZoneWriter *zones;
  GArray *starts;       /* of the zones that are open in the writer, in source time */
  GPtrArray *overhangs; /* a CaptureSpan for each depth */
  int64_t last_end_ns;
  guint n_resumed;                 /* the outermost open zones, which another source began */
  bool copies_overhang_attributes; /* false if a later step will copy them when the zones end */
} Copy;

static void
free_overhang (gpointer span)
{
  if (span != nullptr)
    capture_span_free (span);
}

static void
add_overhang (Copy *self, const CaptureSpans *spans, uint32_t index, guint depth, int64_t open_end_ns)
{
  g_ptr_array_set_size (self->overhangs, (int) MAX (self->overhangs->len, depth + 1));
  if (self->overhangs->pdata[depth] == nullptr)
    self->overhangs->pdata[depth] = capture_span_new ();

  capture_spans_get_span (spans, index, open_end_ns, self->overhangs->pdata[depth]);
}

/* Work is prorated by time, as in the statistics of a range. */
static uint64_t
prorate_work (const CaptureSlice *slice, const CaptureSpan *span, uint64_t work)
{
  int64_t whole_ns = span->end_ns - span->start_ns;
  int64_t part_ns =
      capture_slice_map_time (slice, span->end_ns) - capture_slice_map_time (slice, span->start_ns);

  return part_ns >= whole_ns ? work : (uint64_t) ((long double) work * part_ns / whole_ns);
}

static bool
has_data_in_range (const CaptureSlice *slice, const CaptureSpan *span)
{
  for (guint i = 0; i < span->data->len; i++)
    if (capture_slice_contains_time (slice, span, g_array_index (span->data, CaptureDatum, i).time_ns))
      return true;

  return false;
}

/* @span must be the innermost zone. */
static void
copy_attributes (Copy *self, const CaptureSpan *span)
{
  CaptureSlice *slice = self->slice;
  CaptureAnnotation annotation = capture_slice_get_annotation (span);
  CaptureOpenZone *zone;

  /* An open zone with allocated attributes costs an extra block at the end of the copy. */
  if (annotation.n_attributes == 0 && span->flops == 0 && span->bytes == 0 &&
      !(span->flags & CAPTURE_SPAN_PLACEHOLDER) && span->site->event->kind != CAPTURE_EVENT_TASK_RUN &&
      !has_data_in_range (slice, span))
    return;

  zone = capture_writer_prepare_attributes (slice->writer, self->zones);
  if (zone == nullptr)
    return;

  /* This source's attributes supersede those that the other one had for the unfinished zone. */
  if (self->starts->len == self->n_resumed)
    zone->attributes->data.size = zone->attributes->flops = zone->attributes->bytes = 0;

  capture_writer_put_annotation (slice->writer, &zone->attributes->data, zone->start_ns, &annotation);
  if (span->flags & CAPTURE_SPAN_PLACEHOLDER)
    capture_attributes_put_placeholder (&zone->attributes->data);
  if (span->site->event->kind == CAPTURE_EVENT_TASK_RUN)
    capture_attributes_put_task (&zone->attributes->data, span->task_id);
  zone->attributes->flops += prorate_work (slice, span, span->flops);
  zone->attributes->bytes += prorate_work (slice, span, span->bytes);

  for (guint i = 0; i < span->data->len; i++)
    {
      const CaptureDatum *datum = &g_array_index (span->data, CaptureDatum, i);

      if (capture_slice_contains_time (slice, span, datum->time_ns))
        capture_writer_put_datum (slice->writer, &zone->attributes->data, self->zones->thread.id, zone->site,
                                  zone->start_ns, capture_slice_map_time (slice, datum->time_ns),
                                  datum->value);
    }
}

/* An overhang's attributes are in a later block, but can be added only now, while it is innermost. */
static void
begin_zone (Copy *self, guint site, int64_t start_ns, bool may_overhang)
{
  guint depth = self->starts->len;
  const CaptureSpan *overhang =
      may_overhang && depth < self->overhangs->len ? self->overhangs->pdata[depth] : nullptr;

  capture_writer_push_zone (self->slice->writer, self->zones, site,
                            capture_slice_map_time (self->slice, start_ns));
  g_array_append_val (self->starts, start_ns);
  if (overhang != nullptr && overhang->start_ns == start_ns)
    copy_attributes (self, overhang);
}

static void
end_zone (Copy *self, CaptureZoneOpcode opcode, int64_t end_ns)
{
  capture_writer_pop_zone (self->slice->writer, self->zones, opcode,
                           capture_slice_map_time (self->slice, end_ns));
  g_array_set_size (self->starts, self->starts->len - 1);
  self->n_resumed = MIN (self->n_resumed, self->starts->len);
  self->last_end_ns = end_ns;
}

/* Closes the open zones from @depth on, unless the one there has @start_ns. Only a corrupt block leaves such
 * zones. */
static void
close_stale_zones (Copy *self, guint depth, int64_t start_ns)
{
  if (depth < self->starts->len &&
      g_array_index (self->starts, int64_t, depth) == CAPTURE_SLICE_RESUMED_START && start_ns >= 0)
    {
      g_array_index (self->starts, int64_t, depth) = start_ns;
      self->n_resumed = depth + 1;
    }
  if (depth < self->starts->len && g_array_index (self->starts, int64_t, depth) != start_ns)
    while (self->starts->len > depth)
      end_zone (self, CAPTURE_OPCODE_END_LOST, self->last_end_ns);
}

static void
finish_span (Copy *self, const CaptureSpans *spans, uint32_t index)
{
  const CaptureDecodedSpan *span = &spans->spans[index];
  bool starts_before_range = span->start_ns < self->slice->first_ns &&
                             !capture_stream_get_class (self->zones->stream.kind)->is_observed;

  if (capture_spans_get_metrics (spans, index)->attributes_size > 0)
    {
      capture_spans_get_span (spans, index, 0, self->slice->span);
      copy_attributes (self, self->slice->span);
    }

  self->slice->n_clipped_starts += starts_before_range;
  if (starts_before_range || (span->flags & CAPTURE_SPAN_END_LOST))
    end_zone (self, CAPTURE_OPCODE_END_LOST, span->end_ns);
  else
    end_zone (self, span->flags & CAPTURE_SPAN_CUT ? CAPTURE_OPCODE_END_CUT : CAPTURE_OPCODE_END,
              span->end_ns);
}

static void
copy_block (Copy *self, const CaptureSpans *spans)
{
  const CaptureRangeQuery *range = &self->slice->range;
  g_autofree uint32_t *parents = capture_spans_find_parents (spans);
  g_autofree uint32_t *ancestors = g_new0 (uint32_t, spans->n_call_paths);
  bool is_first = true;

  for (uint32_t i = 0; i < spans->n_finished && spans->spans[i].end_ns <= range->to_ns; i++)
    {
      guint depth = capture_spans_get_call_path (spans, i)->depth;
      guint top = is_first ? 0 : MIN (self->starts->len, depth);

      if (spans->spans[i].end_ns <= range->from_ns)
        continue;

      ancestors[depth] = i;
      for (guint level = depth; level > top; level--)
        ancestors[level - 1] = parents[ancestors[level]];

      for (guint level = top; level <= depth; level++)
        {
          const CaptureDecodedSpan *span = &spans->spans[ancestors[level]];

          close_stale_zones (self, level, span->start_ns);
          if (level == self->starts->len)
            begin_zone (self, capture_slice_map_site (self->slice, spans->call_paths[span->call_path].site),
                        span->start_ns, ancestors[level] >= spans->n_finished || span->end_ns > range->to_ns);
        }

      close_stale_zones (self, depth + 1, -1);
      finish_span (self, spans, i);
      is_first = false;
    }
}

static void
list_overhangs (Copy *self, const CaptureStreamView *stream)
{
  const CaptureRangeQuery *range = &self->slice->range;
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      stream, capture_span_bounds_overlapping (range->to_ns + 1, range->to_ns), range->cancellable);

  walk.caches_blocks = false;
  while (capture_slice_next_block (self->slice, &walk))
    {
      const CaptureSpans *spans = walk.content.spans;

      for (uint32_t i = 0; i < spans->n_finished; i++)
        if (spans->spans[i].start_ns <= range->to_ns && spans->spans[i].end_ns > range->to_ns)
          add_overhang (self, spans, i, capture_spans_get_call_path (spans, i)->depth, 0);
    }

  for (uint32_t i = 0; stream->open != nullptr && i < stream->open->n_spans; i++)
    if (capture_range_query_includes_open (range, &stream->open->spans[i], stream->end_ns))
      add_overhang (self, stream->open, i, i, stream->end_ns);
}

static void
begin_overhangs (Copy *self)
{
  for (guint depth = 0; depth < self->overhangs->len && self->overhangs->pdata[depth] != nullptr; depth++)
    {
      const CaptureSpan *overhang = self->overhangs->pdata[depth];

      close_stale_zones (self, depth, overhang->start_ns);

      /* A zone that begins exactly at the range's end has no time in it, and belongs to the next. */
      if (depth == self->starts->len && overhang->start_ns == self->slice->range.to_ns &&
          !(overhang->flags & CAPTURE_SPAN_OPEN))
        break;
      if (depth == self->starts->len)
        begin_zone (self, capture_slice_map_site (self->slice, overhang->site), overhang->start_ns,
                    self->copies_overhang_attributes);
    }
}

void
capture_slice_copy_zones (CaptureSlice *slice, CaptureStreamId id)
{
  const CaptureRangeQuery *range = &slice->range;
  g_auto (CaptureStreamView) stream = capture_index_get_view (range->trace->index, id);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &stream, capture_span_bounds_ending_in (range->from_ns + 1, range->to_ns), range->cancellable);
  g_autoptr (GPtrArray) overhangs = g_ptr_array_new_with_free_func (free_overhang);
  Copy self = { slice, capture_writer_ensure_zones (slice->writer, capture_slice_map_stream (slice, id)),
                nullptr, overhangs };
  bool owner_has_ended = stream.end_ns < range->to_ns;

  if (!g_hash_table_steal_extended (slice->starts[id.kind], GUINT_TO_POINTER (id.owner), nullptr,
                                    (gpointer *) &self.starts))
    self.starts = g_array_new (false, false, sizeof (int64_t));

  self.copies_overhang_attributes = slice->end != CAPTURE_SLICE_CONTINUED || owner_has_ended;
  if (self.copies_overhang_attributes)
    list_overhangs (&self, &stream);
  walk.caches_blocks = false;
  while (capture_slice_next_block (slice, &walk))
    copy_block (&self, walk.content.spans);

  /* A hung zone is written while it hangs, even if no zone within it has ended. */
  if (!self.copies_overhang_attributes)
    list_overhangs (&self, &stream);
  begin_overhangs (&self);

  while (slice->end == CAPTURE_SLICE_CLOSED && !owner_has_ended && self.starts->len > 0)
    end_zone (&self, CAPTURE_OPCODE_END_LOST, range->to_ns);

  if (slice->end == CAPTURE_SLICE_CONTINUED && !owner_has_ended && self.starts->len > 0)
    g_hash_table_insert (slice->starts[id.kind], GUINT_TO_POINTER (id.owner), self.starts);
  else
    g_array_unref (self.starts);
}
