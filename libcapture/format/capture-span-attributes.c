#include "capture-span-attributes.h"

#include "capture-remap.h"

#include "capture-named-attributes.h"
#include "capture-task-attributes.h"

/* Starts an attribute of a few numbers. They take less than 128 bytes, so the size field is one byte. */
static size_t
begin_attribute (CaptureBuffer *attributes, CaptureSpanAttributeKind kind)
{
  capture_put_uint (attributes, kind);
  capture_put_uint (attributes, 0);

  return attributes->size;
}

static void
end_attribute (CaptureBuffer *attributes, size_t start)
{
  attributes->data[start - 1] = (uint8_t) (attributes->size - start);
}

static void
put_pair (CaptureBuffer *attributes, CaptureSpanAttributeKind kind, uint64_t a, uint64_t b)
{
  size_t start = begin_attribute (attributes, kind);

  capture_put_uint (attributes, a);
  capture_put_uint (attributes, b);
  end_attribute (attributes, start);
}

void
capture_attributes_put_datum (CaptureBuffer *attributes, int64_t offset_ns, CaptureValue value)
{
  bool is_real = value.type == CAPTURE_VALUE_REAL;
  size_t start = begin_attribute (attributes,
                                  is_real ? CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM : CAPTURE_SPAN_ATTRIBUTE_DATUM);

  capture_put_uint (attributes, (uint64_t) MAX (offset_ns, 0));
  if (is_real)
    capture_put_double (attributes, value.real);
  else
    capture_put_int (attributes, value.integer);
  end_attribute (attributes, start);
}

void
capture_attributes_put_work (CaptureBuffer *attributes, uint64_t flops, uint64_t bytes)
{
  put_pair (attributes, CAPTURE_SPAN_ATTRIBUTE_WORK, flops, bytes);
}

void
capture_attributes_put_pause (CaptureBuffer *attributes, int64_t offset_ns, int64_t length_ns)
{
  put_pair (attributes, CAPTURE_SPAN_ATTRIBUTE_PAUSE, (uint64_t) offset_ns, (uint64_t) length_ns);
}

void
capture_attributes_put_unlisted_pauses (CaptureBuffer *attributes, int64_t length_ns)
{
  size_t start = begin_attribute (attributes, CAPTURE_SPAN_ATTRIBUTE_UNLISTED_PAUSES);

  capture_put_uint (attributes, (uint64_t) length_ns);
  end_attribute (attributes, start);
}

void
capture_attributes_put_partial (CaptureBuffer *attributes)
{
  begin_attribute (attributes, CAPTURE_SPAN_ATTRIBUTE_PARTIAL);
}

void
capture_attributes_put_placeholder (CaptureBuffer *attributes)
{
  begin_attribute (attributes, CAPTURE_SPAN_ATTRIBUTE_PLACEHOLDER);
}

void
capture_attributes_put_value (CaptureBuffer *attributes, double value)
{
  size_t start = begin_attribute (attributes, CAPTURE_SPAN_ATTRIBUTE_VALUE);

  capture_put_double (attributes, value);
  end_attribute (attributes, start);
}

void
capture_attributes_put_text (CaptureBuffer *attributes, const char *text)
{
  capture_put_uint (attributes, CAPTURE_SPAN_ATTRIBUTE_TEXT);
  capture_put_string (attributes, text);
}

typedef struct
{
  CaptureCursor rest;
  uint64_t kind;
  CaptureCursor fields;
} AttributeReader;

static AttributeReader
read_attributes (const CaptureSpans *self, uint32_t index)
{
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (self, index);

  return (AttributeReader){ .rest =
                                capture_cursor (span_metrics->attributes, span_metrics->attributes_size) };
}

static bool
read_next_attribute (AttributeReader *reader)
{
  if (capture_cursor_get_remaining (&reader->rest) == 0)
    return false;

  reader->kind = capture_get_uint (&reader->rest);
  reader->fields = capture_get_bytes (&reader->rest);
  return !reader->fields.bad;
}

static CapturePause
get_pause (CaptureCursor *fields, int64_t start_ns)
{
  CapturePause pause = { .from_ns = start_ns + capture_get_time (fields) };

  pause.to_ns = pause.from_ns + capture_get_time (fields);
  return pause;
}

/* Returns false if the span has args in the encoding of version 1. */
static bool
compute_span_metrics (CaptureSpans *self, uint32_t index)
{
  CaptureDecodedSpan *span = &self->spans[index];
  CaptureSpanMetrics *span_metrics = &self->span_metrics[index];
  int64_t max_paused_ns = index < self->n_finished ? span->end_ns - span->start_ns : CAPTURE_MAX_TIME_NS;

  for (AttributeReader attribute = read_attributes (self, index); read_next_attribute (&attribute);)
    {
      if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_WORK)
        {
          span_metrics->flops += capture_get_uint (&attribute.fields);
          span_metrics->bytes += capture_get_uint (&attribute.fields);
        }
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_ARGS)
        return false;
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PARTIAL)
        span->flags |= CAPTURE_SPAN_END_LOST;
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PLACEHOLDER)
        span->flags |= CAPTURE_SPAN_END_LOST | CAPTURE_SPAN_PLACEHOLDER;
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_SUSPENSIONS)
        span->flags |= CAPTURE_SPAN_PAUSED;
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_VALUE)
        {
          span_metrics->value = capture_get_double (&attribute.fields);
          span_metrics->has_value = true;
        }
      else if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PAUSE ||
               attribute.kind == CAPTURE_SPAN_ATTRIBUTE_UNLISTED_PAUSES)
        {
          if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PAUSE)
            capture_get_time (&attribute.fields);
          span_metrics->paused_ns += capture_get_time (&attribute.fields);
          span_metrics->paused_ns = MIN (span_metrics->paused_ns, max_paused_ns);
        }
    }

  if (span_metrics->paused_ns > 0)
    span->flags |= CAPTURE_SPAN_PAUSED;

  return true;
}

/* Replaces the args of every span with named attributes. */
static void
convert_args (CaptureSpans *self)
{
  g_auto (CaptureBuffer) original = self->attributes;
  g_auto (CaptureBuffer) converted = {};

  self->attributes = (CaptureBuffer){};
  for (CaptureCursor all = capture_buffer_read (&original); capture_cursor_get_remaining (&all) > 0;)
    {
      capture_put_uint (&self->attributes, capture_get_uint (&all));
      converted.size = 0;
      for (AttributeReader attribute = { capture_get_bytes (&all) }; read_next_attribute (&attribute);)
        {
          size_t size = capture_cursor_get_remaining (&attribute.fields);

          if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_ARGS)
            capture_attributes_put_json_members (&converted, (const char *) attribute.fields.at, size);
          else
            {
              capture_put_uint (&converted, attribute.kind);
              capture_put_bytes (&converted, attribute.fields.at, size);
            }
        }
      capture_put_bytes (&self->attributes, converted.data, converted.size);
    }
}

/* Returns false if a span has args in the encoding of version 1. */
static bool
compute_all_metrics (CaptureSpans *self)
{
  CaptureCursor all = capture_buffer_read (&self->attributes);

  if (self->attributes.size > 0)
    self->span_metrics = g_new0 (CaptureSpanMetrics, self->n_spans);

  while (capture_cursor_get_remaining (&all) > 0)
    {
      uint64_t index = capture_get_uint (&all);
      CaptureCursor attributes = capture_get_bytes (&all);

      if (index >= self->n_spans)
        continue;

      self->span_metrics[index] =
          (CaptureSpanMetrics){ .attributes = attributes.at,
                                .attributes_size = (uint32_t) capture_cursor_get_remaining (&attributes) };
      if (!compute_span_metrics (self, (uint32_t) index))
        return false;
    }

  return true;
}

void
capture_spans_compute_metrics (CaptureSpans *self)
{
  if (compute_all_metrics (self))
    return;

  g_clear_pointer (&self->span_metrics, g_free);
  convert_args (self);
  compute_all_metrics (self);
}

void
capture_spans_list_pauses (const CaptureSpans *self, uint32_t index, int64_t min_ns, GArray *pauses)
{
  for (AttributeReader attribute = read_attributes (self, index); read_next_attribute (&attribute);)
    {
      CapturePause pause = get_pause (&attribute.fields, self->spans[index].start_ns);

      if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PAUSE && pause.to_ns - pause.from_ns >= min_ns)
        g_array_append_val (pauses, pause);
    }
}

int64_t
capture_spans_get_paused_before (const CaptureSpans *self, uint32_t index, int64_t time_ns)
{
  int64_t paused_ns = 0;

  for (AttributeReader attribute = read_attributes (self, index); read_next_attribute (&attribute);)
    {
      CapturePause pause = get_pause (&attribute.fields, self->spans[index].start_ns);

      if (attribute.kind == CAPTURE_SPAN_ATTRIBUTE_PAUSE && pause.from_ns < time_ns)
        paused_ns = MIN (paused_ns + MIN (pause.to_ns, time_ns) - pause.from_ns, CAPTURE_MAX_TIME_NS);
    }

  return paused_ns;
}

CaptureSpan *
capture_span_new (void)
{
  CaptureSpan *self = g_new0 (CaptureSpan, 1);

  self->data = g_array_new (false, false, sizeof (CaptureDatum));
  self->attributes = g_array_new (false, false, sizeof (CaptureAttribute));
  self->pauses = g_array_new (false, false, sizeof (CapturePause));
  self->flows = g_array_new (false, false, sizeof (CaptureSpanFlow));

  return self;
}

void
capture_span_free (CaptureSpan *self)
{
  g_array_unref (self->data);
  g_array_unref (self->pauses);
  g_array_unref (self->flows);
  g_clear_pointer (&self->suspensions, g_array_unref);
  g_free (self->text);
  g_array_unref (self->attributes);
  capture_buffer_clear (&self->attribute_storage);
  g_free (self);
}

static void
decode_flow (CaptureCursor *fields, CaptureSpan *span)
{
  CaptureSpanFlow flow = { .time_ns = span->start_ns + capture_get_time (fields) };

  flow.direction = (CaptureFlowDirection) capture_get_at_most (fields, CAPTURE_FLOW_IN);
  flow.other_thread = (guint) capture_get_at_most (fields, G_MAXUINT);
  flow.other_ns = capture_get_time_from (fields, span->start_ns);
  if (!fields->bad)
    g_array_append_val (span->flows, flow);
}

static void
decode_attribute (AttributeReader *attribute, CaptureSpan *span)
{
  if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_DATUM || attribute->kind == CAPTURE_SPAN_ATTRIBUTE_REAL_DATUM)
    {
      CaptureDatum datum = { .time_ns = span->start_ns + capture_get_time (&attribute->fields) };

      if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_DATUM)
        datum.value = capture_value_from_integer (capture_get_int (&attribute->fields));
      else
        {
          /* Unlike capture_get_double(), this preserves a NaN. */
          uint64_t bits = capture_get_uint (&attribute->fields);

          datum.value = (CaptureValue){ CAPTURE_VALUE_REAL, .integer = (int64_t) GUINT64_SWAP_LE_BE (bits) };
        }
      g_array_append_val (span->data, datum);
    }
  else if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_FLOW)
    decode_flow (&attribute->fields, span);
  else if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_TASK)
    span->task_id = capture_get_uint (&attribute->fields);
  else if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_SUSPENSIONS)
    capture_span_decode_suspensions (span, attribute->fields);
  else if (attribute->kind == CAPTURE_SPAN_ATTRIBUTE_TEXT && span->text == nullptr)
    span->text = capture_cursor_dup_utf8 (attribute->fields);
}

/* The arrays of a reused span are usually empty already. */
static inline GArray *
empty_array (GArray *array)
{
  return array->len > 0 ? g_array_set_size (array, 0) : array;
}

void
capture_spans_get_span (const CaptureSpans *self, uint32_t index, int64_t end_ns, CaptureSpan *span)
{
  const CaptureDecodedSpan *decoded = &self->spans[index];
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (self, index);

  g_free (span->text);
  *span = (CaptureSpan){
    .site = self->call_paths[decoded->call_path].site,
    .thread = decoded->thread,
    .end_thread = capture_spans_get_end_thread (self, index),
    .start_ns = decoded->start_ns,
    .end_ns = capture_spans_get_end (self, index, end_ns),
    .flags = decoded->flags,
    .data = empty_array (span->data),
    .pauses = empty_array (span->pauses),
    .flows = empty_array (span->flows),
    .attributes = span->attributes,
    .attribute_storage = span->attribute_storage,
    .paused_ns = span_metrics->paused_ns,
    .suspensions = span->suspensions != nullptr ? empty_array (span->suspensions) : nullptr,
    .flops = span_metrics->flops,
    .bytes = span_metrics->bytes,
    .value = span_metrics->value,
  };

  if (span_metrics->attributes_size == 0 && span->attributes->len == 0)
    return;

  capture_spans_list_pauses (self, index, 0, span->pauses);
  for (AttributeReader attribute = read_attributes (self, index); read_next_attribute (&attribute);)
    decode_attribute (&attribute, span);
  capture_span_decode_attributes (span, capture_spans_iterate_attributes (self, index));
  if (self->remap != nullptr)
    capture_remap_apply_to_attributes (self->remap, span);
}
