/* Copies a stream of async blocks. Its spans are already paired and keep their slots, so they go directly to
 * an encoder, in any order. */
#include "capture-slice-private.h"
#include "format/capture-event-class.h"
#include "format/capture-task-attributes.h"

typedef struct
{
  CaptureSlice *slice;
  CaptureStreamId stream;
  CaptureAsyncEncoder encoder;
  CaptureBuffer attributes;
  GHashTable *n_open; /* by row key */
} Copy;

static void
flush_encoder (Copy *self)
{
  /* Mapping the stream defines its owner, which an empty stream does not need. */
  if (!capture_async_encoder_is_empty (&self->encoder))
    capture_writer_write_async_block (self->slice->writer, &self->encoder,
                                      capture_slice_map_stream (self->slice, self->stream));
}

static void
put_task_attributes (Copy *self, const CaptureSpans *spans, uint32_t index, const CaptureSpan *span)
{
  CaptureSlice *slice = self->slice;
  g_autoptr (GArray) suspensions = g_array_new (false, false, sizeof (CaptureSuspension));
  int64_t from_ns = MAX (span->start_ns, slice->first_ns);
  int64_t to_ns = MIN (span->end_ns, slice->range.to_ns);
  int64_t unlisted_ns = capture_spans_get_suspended_before (spans, index, span->end_ns, to_ns) -
                        capture_spans_get_suspended_before (spans, index, span->end_ns, from_ns);

  for (guint i = 0; span->suspensions != nullptr && i < span->suspensions->len; i++)
    {
      const CaptureSuspension *original = &g_array_index (span->suspensions, CaptureSuspension, i);

      if (original->to_ns < from_ns || original->from_ns > to_ns)
        continue;

      CaptureSuspension copy = { capture_slice_map_time (slice, original->from_ns),
                                 capture_slice_map_time (slice, original->to_ns),
                                 original->to_ns <= to_ns ? capture_slice_map_thread (slice, original->thread)
                                                          : CAPTURE_NO_THREAD };
      unlisted_ns -= MIN (original->to_ns, to_ns) - MAX (original->from_ns, from_ns);
      if (original->thread == CAPTURE_NO_THREAD && original->to_ns == span->end_ns)
        copy.to_ns = CAPTURE_TIME_MAX;
      g_array_append_val (suspensions, copy);
    }

  capture_attributes_put_task (&self->attributes, span->task_id);
  capture_attributes_put_suspensions (
      &self->attributes, capture_slice_map_time (slice, span->start_ns), MAX (unlisted_ns, 0),
      (const CaptureSuspension *) (void *) suspensions->data, suspensions->len);
}

static void
put_attributes (Copy *self, const CaptureSpan *span)
{
  const CaptureSlice *slice = self->slice;
  int64_t start_ns = capture_slice_map_time (slice, span->start_ns);
  int64_t unlisted_ns = span->paused_ns;
  CaptureAnnotation annotation = capture_slice_get_annotation (span);

  capture_writer_put_annotation (slice->writer, &self->attributes, start_ns, &annotation);
  for (guint i = 0; i < span->data->len; i++)
    {
      const CaptureDatum *datum = &g_array_index (span->data, CaptureDatum, i);

      if (capture_slice_contains_time (slice, span, datum->time_ns))
        capture_attributes_put_datum (
            &self->attributes, capture_slice_map_time (slice, datum->time_ns) - start_ns, datum->value);
    }

  for (guint i = 0; i < span->pauses->len; i++)
    {
      const CapturePause *pause = &g_array_index (span->pauses, CapturePause, i);
      int64_t from_ns = capture_slice_map_time (slice, pause->from_ns);
      int64_t length_ns = capture_slice_map_time (slice, pause->to_ns) - from_ns;

      unlisted_ns -= MIN (pause->to_ns - pause->from_ns, unlisted_ns);
      if (length_ns > 0)
        capture_attributes_put_pause (&self->attributes, from_ns - start_ns, length_ns);
    }

  if (unlisted_ns > 0 && span->end_ns <= slice->range.to_ns)
    capture_attributes_put_unlisted_pauses (&self->attributes, unlisted_ns);
}

/* A signal's value and text are stored more compactly as fields, but only if it is finished and has no
 * attribute. Otherwise this moves them to its attributes. */
static CaptureSignalFields
get_signal_fields (Copy *self, const CaptureSpan *span, bool has_value, bool is_listed_as_open)
{
  const CaptureEventClass *event_class = capture_event_get_class (span->site->event);
  CaptureSignalFields fields = { event_class->has_value || event_class->has_budget, has_value,
                                 span->site->event->id, span->value, span->text };

  if (!is_listed_as_open && self->attributes.size == 0 && (!has_value || span->text == nullptr))
    return fields;

  if (has_value)
    capture_attributes_put_value (&self->attributes, span->value);
  if (span->text != nullptr)
    capture_attributes_put_text (&self->attributes, span->text);

  fields.has_value = false;
  fields.text = nullptr;
  return fields;
}

/* Decoding reduces slots modulo the row count, but each open span needs a unique slot. */
guint
capture_slice_assign_open_slot (GHashTable *n_open, const CaptureCallPath *call_path)
{
  gpointer row_key = GUINT_TO_POINTER (call_path->event * CAPTURE_LANE_MAX_ROWS + call_path->level);
  guint n_in_row = GPOINTER_TO_UINT (g_hash_table_lookup (n_open, row_key));

  g_hash_table_insert (n_open, row_key, GUINT_TO_POINTER (n_in_row + 1));
  return call_path->level + n_in_row * CAPTURE_LANE_MAX_ROWS;
}

static void
copy_span (Copy *self, const CaptureSpans *spans, uint32_t index, int64_t open_end_ns)
{
  CaptureSlice *slice = self->slice;
  const CaptureCallPath *call_path = capture_spans_get_call_path (spans, index);
  const CaptureEventClass *event_class = capture_event_get_class (call_path->site->event);
  const CaptureSpan *span = slice->span;
  CaptureAsyncSpan copy = { .slot = call_path->level,
                            .thread = capture_slice_map_thread (slice, spans->spans[index].thread) };

  capture_spans_get_span (spans, index, open_end_ns, slice->span);
  bool is_open = index >= spans->n_finished || span->end_ns > slice->range.to_ns;
  bool starts_before_range = span->start_ns < slice->first_ns && !is_open && !event_class->has_value;

  /* Drop a span whose thread is undefined. As in a recording, the time after the last frame call is not a
   * frame. */
  if ((copy.thread == CAPTURE_NO_THREAD && span->thread != CAPTURE_NO_THREAD) ||
      (is_open && event_class->has_budget))
    return;

  self->attributes.size = 0;
  if (capture_site_is_in_task (span->site))
    put_task_attributes (self, spans, index, span);
  put_attributes (self, span);
  if (starts_before_range || (span->flags & CAPTURE_SPAN_END_LOST) ||
      (is_open && slice->end == CAPTURE_SLICE_CLOSED && !event_class->has_value))
    capture_attributes_put_partial (&self->attributes);

  bool is_listed_as_open = is_open && slice->end == CAPTURE_SLICE_LAST;
  CaptureSignalFields fields =
      get_signal_fields (self, span, capture_spans_get_metrics (spans, index)->has_value, is_listed_as_open);
  guint end_thread = is_open || span->end_thread == span->thread
                         ? copy.thread
                         : capture_slice_map_thread (slice, span->end_thread);

  slice->n_clipped_starts += starts_before_range;
  copy.site = capture_slice_map_site (slice, span->site);
  copy.start_ns = capture_slice_map_time (slice, span->start_ns);
  copy.attributes = self->attributes;
  if (is_listed_as_open)
    {
      copy.slot = capture_slice_assign_open_slot (self->n_open, call_path);
      capture_async_encoder_add_opened (&self->encoder, &copy);
    }
  else
    capture_async_encoder_add_signal (&self->encoder, &copy, capture_slice_map_time (slice, span->end_ns),
                                      end_thread, &fields);

  if (capture_async_encoder_is_full (&self->encoder))
    flush_encoder (self);
}

static void
copy_block (Copy *self, const CaptureSpans *spans)
{
  const CaptureRangeQuery *range = &self->slice->range;

  for (uint32_t i = 0; i < spans->n_finished; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];

      if (span->end_ns > range->from_ns &&
          (span->end_ns <= range->to_ns ||
           (span->start_ns < range->to_ns && self->slice->end != CAPTURE_SLICE_CONTINUED)))
        copy_span (self, spans, i, 0);
    }
}

void
capture_slice_copy_async_spans (CaptureSlice *slice, CaptureStreamId id)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (slice->range.trace->index, id);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &stream, capture_span_bounds_overlapping (slice->range.from_ns + 1, slice->range.to_ns),
      slice->range.cancellable);
  g_autoptr (GHashTable) n_open = g_hash_table_new (nullptr, nullptr);
  Copy self = { slice, id, .n_open = n_open };

  walk.caches_blocks = false;
  while (capture_slice_next_block (slice, &walk))
    copy_block (&self, walk.content.spans);
  for (uint32_t i = 0; stream.open != nullptr && i < stream.open->n_spans; i++)
    if (slice->end != CAPTURE_SLICE_CONTINUED &&
        capture_range_query_includes_open (&slice->range, &stream.open->spans[i], stream.end_ns))
      copy_span (&self, stream.open, i, stream.end_ns);

  flush_encoder (&self);
  capture_async_encoder_clear (&self.encoder);
  capture_buffer_clear (&self.attributes);
}
