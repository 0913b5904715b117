/* The encoder of async blocks. It buffers the spans of a block, and splits them into sequences at its end. */
#include "capture-async-block.h"

#include "capture-open-set.h"
#include "capture-sequence.h"

typedef struct _CaptureSeries
{
  guint site;
  guint thread;
  uint32_t type;
  uint32_t index;
  uint32_t first_number; /* of the first contiguous series of its event, or 0 if it is not contiguous */
  int64_t last_end_ns;   /* in that first series: the end of the event's last span */
  uint32_t n_spans;
  uint32_t next_position;
} Series;

typedef struct
{
  int64_t end_ns;
  uint64_t duration_code;
  double value;
  uint32_t series_and_row;
  uint32_t end_thread_code;
} BufferedSpan;

static Series *
get_series (const CaptureAsyncEncoder *self, uint32_t index)
{
  return (Series *) (void *) self->series.data + index;
}

G_GNUC_NO_INLINE static uint32_t
add_series (CaptureAsyncEncoder *self,
            const CaptureAsyncSpan *span,
            uint32_t type,
            const CaptureSignalFields *fields)
{
  uint32_t number = (uint32_t) (self->series.size / sizeof (Series)) + 1;
  Series series = { span->site, span->thread, type, number - 1 };

  if (fields->is_contiguous)
    {
      series.first_number = capture_map_find (&self->event_series, 0, fields->event);
      if (series.first_number == 0)
        capture_map_add (&self->event_series, 0, fields->event, series.first_number = number);
    }

  capture_put_raw (&self->series, &series, sizeof series);
  capture_map_add (&self->series_numbers, span->site * 4 + type, span->thread, number);
  return number;
}

G_ALWAYS_INLINE static inline void
add_span (CaptureAsyncEncoder *self,
          const CaptureAsyncSpan *span,
          int64_t end_ns,
          guint end_thread,
          const CaptureSignalFields *fields)
{
  uint32_t type = fields->has_value         ? CAPTURE_SERIES_REAL
                  : fields->text != nullptr ? CAPTURE_SERIES_TEXT
                                            : CAPTURE_SERIES_PLAIN;
  uint64_t key = (uint64_t) (span->site * 4 + type) << 32 | span->thread;
  Series *series = self->last_series;
  uint64_t duration_code = (uint64_t) (end_ns - span->start_ns);
  CaptureExtent *extent = &self->extent;

  if (series == nullptr || key != self->last_key)
    {
      uint32_t number = capture_map_find (&self->series_numbers, span->site * 4 + type, span->thread);

      if (G_UNLIKELY (number == 0))
        number = add_series (self, span, type, fields);
      self->last_key = key;
      self->last_series = series = get_series (self, number - 1);
    }

  series->n_spans++;
  if (series->first_number != 0)
    {
      Series *first = series;

      if (G_UNLIKELY (series->first_number != series->index + 1))
        first = get_series (self, series->first_number - 1);
      duration_code = span->start_ns == first->last_end_ns ? 0 : duration_code + 1;
      first->last_end_ns = end_ns;
    }

  *(BufferedSpan *) (void *) capture_buffer_reserve (&self->spans, sizeof (BufferedSpan)) =
      (BufferedSpan){ end_ns, duration_code, fields->value,
                      series->index * CAPTURE_LANE_MAX_ROWS + span->slot % CAPTURE_LANE_MAX_ROWS,
                      end_thread == span->thread ? 0 : end_thread + 2 };
  self->spans.size += sizeof (BufferedSpan);

  if (type == CAPTURE_SERIES_TEXT)
    capture_put_string (&self->texts, fields->text);
  if (span->attributes.size > 0)
    capture_attribute_encoder_add (&self->attributes, (uint32_t) extent->n_spans, span->site,
                                   capture_buffer_read (&span->attributes));

  if (extent->n_spans == 0)
    *extent = (CaptureExtent){ .first_ns = span->start_ns, .from_ns = end_ns, .to_ns = end_ns };
  extent->first_ns = MIN (extent->first_ns, span->start_ns);
  extent->from_ns = MIN (extent->from_ns, end_ns);
  extent->to_ns = MAX (extent->to_ns, end_ns);
  extent->n_spans++;
}

void
capture_async_encoder_add (CaptureAsyncEncoder *self,
                           const CaptureAsyncSpan *span,
                           int64_t end_ns,
                           guint end_thread)
{
  add_span (self, span, end_ns, end_thread, &(const CaptureSignalFields){});
}

void
capture_async_encoder_add_signal (CaptureAsyncEncoder *self,
                                  const CaptureAsyncSpan *span,
                                  int64_t end_ns,
                                  guint end_thread,
                                  const CaptureSignalFields *fields)
{
  add_span (self, span, end_ns, end_thread, fields);
}

void
capture_async_encoder_add_opened (CaptureAsyncEncoder *self, const CaptureAsyncSpan *span)
{
  capture_span_list_add (&self->opened, span);
}

void
capture_async_encoder_add_closed (CaptureAsyncEncoder *self, const CaptureAsyncSpan *span)
{
  capture_span_list_add (&self->closed, &(CaptureAsyncSpan){ .site = span->site, .slot = span->slot });
}

bool
capture_async_encoder_is_empty (const CaptureAsyncEncoder *self)
{
  return self->extent.n_spans == 0 && self->opened.entries.size == 0 && self->closed.entries.size == 0;
}

/* Returns whether the decoder restores exactly the double with @bits from @integer, which this sets. */
static inline bool
scale_value (uint64_t bits, double scale, uint64_t *integer)
{
  uint64_t restored_bits;
  double value;

  memcpy (&value, &bits, sizeof value);
  value *= scale;
  if (!(fabs (value) < 0x1p62))
    return false;

  *integer = (uint64_t) (int64_t) (scale == 1 ? value : value + copysign (0.5, value));
  value = scale == 1 ? (double) (int64_t) *integer : (double) (int64_t) *integer / scale;
  memcpy (&restored_bits, &value, sizeof restored_bits);
  return restored_bits == bits;
}

/* Converts the doubles in @values to integers if some decimal type is exact, and returns their type. */
static uint32_t
convert_values (uint64_t *values, uint32_t n_values, uint64_t *scratch)
{
  for (uint32_t type = CAPTURE_SERIES_DECIMAL; type <= CAPTURE_SERIES_MAX_TYPE; type++)
    {
      double scale = capture_series_get_scale (type);
      uint32_t n_exact = 0;

      while (n_exact < n_values && scale_value (values[n_exact], scale, &scratch[n_exact]))
        n_exact++;
      if (n_exact == n_values)
        {
          memcpy (values, scratch, n_values * sizeof *values);
          return type;
        }
    }

  return CAPTURE_SERIES_REAL;
}

static void
put_series_table (CaptureBuffer *block, const Series *series, uint32_t n_series, uint64_t *scratch)
{
  capture_put_uint (block, n_series);
  for (guint field = 0; field < 4; field++)
    {
      for (uint32_t i = 0; i < n_series; i++)
        {
          uint32_t link = series[i].first_number != 0 ? i + 2 - series[i].first_number : 0;

          scratch[i] = (const uint32_t[]){ series[i].site, series[i].thread, series[i].type, link }[field];
        }
      capture_put_sequence (block, scratch, n_series);
    }
}

/* The fields of a block's spans, series by series. */
typedef struct
{
  uint64_t *durations;
  uint64_t *rows;
  uint64_t *end_threads;
  uint64_t *values;
} Fields;

static void
group_by_series (CaptureAsyncEncoder *self, Series *series, uint32_t n_series, Fields fields)
{
  const BufferedSpan *spans = (const BufferedSpan *) (void *) self->spans.data;
  const BufferedSpan *end = spans + self->extent.n_spans;
  uint32_t index = 0;
  uint32_t position = 0;

  for (uint32_t i = 1; i < n_series; i++)
    series[i].next_position = series[i - 1].next_position + series[i - 1].n_spans;

  for (const BufferedSpan *span = spans; span < end; span++, position++)
    {
      /* The position stays in a register while the series is the same. */
      if (span->series_and_row / CAPTURE_LANE_MAX_ROWS != index)
        {
          series[index].next_position = position;
          index = span->series_and_row / CAPTURE_LANE_MAX_ROWS;
          position = series[index].next_position;
        }

      fields.durations[position] = span->duration_code;
      fields.rows[position] = span->series_and_row % CAPTURE_LANE_MAX_ROWS;
      fields.end_threads[position] = span->end_thread_code;
      memcpy (&fields.values[position], &span->value, sizeof span->value);
    }

  series[index].next_position = position;
}

/* Moves the values of the series that have any to the start of @values, and returns their number. */
static size_t
pack_values (Series *series, uint32_t n_series, uint64_t *values, uint64_t *scratch)
{
  size_t n_values = 0;

  for (Series *next = series; next < series + n_series; next++)
    if (next->type == CAPTURE_SERIES_REAL)
      {
        memmove (values + n_values, values + next->next_position - next->n_spans,
                 next->n_spans * sizeof *values);
        next->type = convert_values (values + n_values, next->n_spans, scratch);
        n_values += next->n_spans;
      }

  return n_values;
}

static void
put_spans (CaptureAsyncEncoder *self, CaptureBuffer *block)
{
  const size_t n_spans = (size_t) self->extent.n_spans;

  /* The spare capacity of the buffer is reused by every block, which avoids page faults. */
  uint64_t *scratch =
      (uint64_t *) (void *) capture_buffer_reserve (&self->spans, 5 * n_spans * sizeof *scratch);
  Fields fields = { scratch + n_spans, scratch + 2 * n_spans, scratch + 3 * n_spans, scratch + 4 * n_spans };
  const BufferedSpan *spans = (const BufferedSpan *) (void *) self->spans.data;
  uint32_t n_series = (uint32_t) (self->series.size / sizeof (Series));
  Series *series = get_series (self, 0);

  group_by_series (self, series, n_series, fields);
  size_t n_values = pack_values (series, n_series, fields.values, scratch);
  put_series_table (block, series, n_series, scratch);

  for (size_t i = 0; i < n_spans && n_series > 1; i++)
    scratch[i] = spans[i].series_and_row / CAPTURE_LANE_MAX_ROWS;
  capture_put_sequence (block, scratch, n_series > 1 ? n_spans : 0);

  for (size_t i = 0; i < n_spans; i++)
    scratch[i] = (uint64_t) (spans[i].end_ns - self->extent.from_ns);
  capture_put_sequence (block, scratch, n_spans);

  capture_put_sequence (block, fields.durations, n_spans);
  capture_put_sequence (block, fields.rows, n_spans);
  capture_put_sequence (block, fields.end_threads, n_spans);
  capture_put_sequence (block, fields.values, n_values);
  capture_put_column (block, &self->texts);
  capture_attribute_encoder_finish (&self->attributes, block);
}

void
capture_async_encoder_finish (CaptureAsyncEncoder *self,
                              CaptureStreamId stream,
                              int64_t now_ns,
                              CaptureBuffer *block)
{
  if (self->extent.n_spans == 0)
    self->extent = (CaptureExtent){ .first_ns = now_ns, .from_ns = now_ns, .to_ns = now_ns };

  capture_block_begin (block);
  capture_put_uint (block, stream.owner);
  capture_put_extent (block, &self->extent);
  capture_put_span_list (block, &self->closed, false);
  capture_put_span_list (block, &self->opened, true);
  if (self->extent.n_spans > 0)
    put_spans (self, block);
  capture_block_end (block, capture_stream_get_class (stream.kind)->block_kind);

  self->extent.n_spans = 0;
  self->spans.size = self->series.size = self->texts.size = 0;
  capture_span_list_clear (&self->closed);
  capture_span_list_clear (&self->opened);
  self->last_series = nullptr;
  capture_map_clear (&self->series_numbers);
  capture_map_clear (&self->event_series);
}

void
capture_async_encoder_clear (CaptureAsyncEncoder *self)
{
  capture_span_list_clear (&self->closed);
  capture_span_list_clear (&self->opened);
  capture_buffer_clear (&self->spans);
  capture_buffer_clear (&self->series);
  self->last_series = nullptr;
  capture_map_clear (&self->series_numbers);
  capture_map_clear (&self->event_series);
  capture_buffer_clear (&self->texts);
  capture_attribute_encoder_clear (&self->attributes);
}
