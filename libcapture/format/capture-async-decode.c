/* Decodes the finished spans of an async block, of either version of the file. */
#include "capture-async-block.h"

#include "capture-event-class.h"
#include "capture-sequence.h"
#include "capture-span-attributes.h"
#include "capture-task-site-private.h"

/* Returns 0 if @site_id is undefined. The recursion is bounded by CAPTURE_MAX_TASK_DEPTH. */
static uint32_t
get_call_path (CaptureSpans *spans,
               CaptureMap *call_paths,
               CaptureCatalog *catalog,
               guint site_id,
               uint32_t level)
{
  uint32_t call_path = capture_map_find (call_paths, level, site_id);
  const CaptureSite *site = call_path == 0 ? capture_catalog_get_site (catalog, site_id) : nullptr;

  if (site == nullptr)
    return call_path;

  uint32_t parent = site->parent != nullptr
                        ? get_call_path (spans, call_paths, catalog, capture_site_get_parent_id (site), level)
                        : 0;

  /* The array is full whenever its length is a power of two. */
  call_path = spans->n_call_paths++;
  if ((call_path & (call_path - 1)) == 0)
    spans->call_paths = g_renew (CaptureCallPath, spans->call_paths, 2 * (gsize) call_path);
  spans->call_paths[call_path] =
      (CaptureCallPath){ .parent = parent, .event = site->event->id, .level = level, .site = site };
  capture_map_add (call_paths, level, site_id, call_path);

  return call_path;
}

static guint
get_site_flags (const CaptureSite *site)
{
  return capture_event_get_class (site->event)->is_nested ? CAPTURE_SPAN_DETACHED : 0;
}

bool
capture_spans_add_async_span (CaptureSpans *spans,
                              CaptureMap *call_paths,
                              CaptureCatalog *catalog,
                              const CaptureAsyncSpan *span,
                              int64_t end_ns,
                              guint flags)
{
  uint32_t call_path =
      get_call_path (spans, call_paths, catalog, span->site, span->slot % CAPTURE_LANE_MAX_ROWS);

  if (call_path == 0)
    return false;

  spans->spans[spans->n_spans++] =
      (CaptureDecodedSpan){ span->start_ns, end_ns, call_path,
                            flags | get_site_flags (spans->call_paths[call_path].site), span->thread };
  return true;
}

/* Only blocks in which some span ends on another thread have the array. */
static void
set_end_thread (CaptureSpans *spans, uint32_t index, guint end_thread)
{
  if (spans->end_thread_masks == nullptr)
    spans->end_thread_masks = g_new0 (uint32_t, spans->n_allocated);

  spans->end_thread_masks[index] = spans->spans[index].thread ^ end_thread;
}

typedef struct
{
  guint site;
  guint thread;
  uint32_t type;
  uint32_t n_spans;
  uint32_t next_position;
  uint32_t value_offset; /* the number of spans without a value in the preceding series */
  int64_t *event_end_ns; /* the end of its event's last span; null if it is not contiguous */
  int64_t last_end_ns;
  uint32_t row;       /* of its last span, */
  uint32_t call_path; /* that span's call path, or 0, */
  guint flags;        /* and its flags */
} Series;

typedef struct
{
  CaptureExtent extent;
  CaptureCatalog *catalog;
  Series *series;
  uint32_t n_series;
  size_t n_values;
  bool has_texts;

  /* One allocation. The first two are in the order of the spans, and the others series by series. */
  uint64_t *series_indexes;
  uint64_t *ends;
  uint64_t *durations;
  uint64_t *rows;
  uint64_t *end_threads;
  uint64_t *values;
} Decoder;

static GPrivate thread_arrays = G_PRIVATE_INIT (g_free);

/* A thread reuses the memory for blocks of the usual size. Otherwise each would cause page faults. */
static void
allocate_arrays (Decoder *self)
{
  constexpr size_t N_ARRAYS = 6;
  size_t n_spans = (size_t) self->extent.n_spans;

  if (n_spans <= CAPTURE_ASYNC_SPANS_PER_BLOCK && g_private_get (&thread_arrays) == nullptr)
    g_private_set (&thread_arrays, g_new (uint64_t, N_ARRAYS *CAPTURE_ASYNC_SPANS_PER_BLOCK));

  self->series_indexes = n_spans <= CAPTURE_ASYNC_SPANS_PER_BLOCK ? g_private_get (&thread_arrays)
                                                                  : g_new (uint64_t, N_ARRAYS *n_spans);
  self->ends = self->series_indexes + n_spans;
  self->durations = self->ends + n_spans;
  self->rows = self->durations + n_spans;
  self->end_threads = self->rows + n_spans;
  self->values = self->end_threads + n_spans;
}

static void
clear_decoder (Decoder *self)
{
  g_free (self->series);
  if (self->extent.n_spans > CAPTURE_ASYNC_SPANS_PER_BLOCK)
    g_free (self->series_indexes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Decoder, clear_decoder)

/* The arrays of the spans serve as temporary memory. */
static bool
read_series_table (Decoder *self, CaptureCursor *payload)
{
  uint64_t *const fields[] = { self->ends, self->durations, self->rows, self->end_threads };

  self->n_series = capture_get_at_most (payload, self->extent.n_spans);
  self->series = g_new (Series, self->n_series);
  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    capture_get_sequence (payload, fields[i], self->n_series);

  for (uint32_t i = 0; i < self->n_series; i++)
    {
      uint64_t link = fields[3][i];

      if (fields[0][i] > G_MAXUINT || fields[1][i] > G_MAXUINT || fields[2][i] > CAPTURE_SERIES_MAX_TYPE ||
          link > i + 1)
        return false;

      self->series[i] =
          (Series){ (guint) fields[0][i], (guint) fields[1][i], (uint32_t) fields[2][i],
                    .event_end_ns = link > 0 ? &self->series[i + 1 - link].last_end_ns : nullptr };
    }

  return !payload->bad && self->n_series > 0;
}

static bool
read_sequences (Decoder *self, CaptureCursor *payload)
{
  size_t n_spans = (size_t) self->extent.n_spans;
  uint32_t position = 0;

  if (self->n_series == 1)
    {
      memset (self->series_indexes, 0, n_spans * sizeof *self->series_indexes);
      self->series[0].n_spans = (uint32_t) n_spans;
    }
  else
    capture_get_sequence (payload, self->series_indexes, n_spans);

  for (size_t i = 0; i < n_spans && self->n_series > 1; i++)
    {
      if (self->series_indexes[i] >= self->n_series)
        return false;
      self->series[self->series_indexes[i]].n_spans++;
    }

  for (Series *series = self->series; series < self->series + self->n_series; series++)
    {
      series->next_position = position;
      series->value_offset = position - (uint32_t) self->n_values;
      position += series->n_spans;
      self->n_values += series->type >= CAPTURE_SERIES_REAL ? series->n_spans : 0;
      self->has_texts |= series->type == CAPTURE_SERIES_TEXT;
    }

  capture_get_sequence (payload, self->ends, n_spans);
  capture_get_sequence (payload, self->durations, n_spans);
  capture_get_sequence (payload, self->rows, n_spans);
  capture_get_sequence (payload, self->end_threads, n_spans);
  capture_get_sequence (payload, self->values, self->n_values);

  return !payload->bad;
}

static inline double
decode_value (uint64_t code, uint32_t type)
{
  double value;

  if (type == CAPTURE_SERIES_DECIMAL)
    return (double) (int64_t) code;
  if (type != CAPTURE_SERIES_REAL)
    return (double) (int64_t) code / capture_series_get_scale (type);

  memcpy (&value, &code, sizeof value);
  return isnan (value) ? 0 : value;
}

static bool
decode_spans (Decoder *self, CaptureSpans *spans)
{
  const Decoder decoder = *self; /* stores to the spans cannot alias a local copy */
  g_auto (CaptureMap) call_paths = {};

  for (uint32_t i = 0; i < decoder.extent.n_spans; i++)
    {
      Series *series = &decoder.series[decoder.series_indexes[i]];
      uint32_t position = series->next_position++;
      uint32_t row = decoder.rows[position] % CAPTURE_LANE_MAX_ROWS;
      uint64_t end_ns = (uint64_t) decoder.extent.from_ns + decoder.ends[i];
      uint64_t duration_code = decoder.durations[position];
      uint64_t start_ns = end_ns - duration_code;

      if (series->event_end_ns != nullptr)
        {
          start_ns = duration_code == 0 ? (uint64_t) *series->event_end_ns : start_ns + 1;
          *series->event_end_ns = (int64_t) end_ns;
        }
      if (end_ns > CAPTURE_MAX_TIME_NS || start_ns > end_ns || (int64_t) start_ns < decoder.extent.first_ns)
        return false;

      if (series->call_path == 0 || row != series->row)
        {
          bool is_first = series->call_path == 0;

          series->row = row;
          series->call_path = get_call_path (spans, &call_paths, decoder.catalog, series->site, row);
          if (series->call_path == 0)
            return false;
          if (is_first)
            series->flags = get_site_flags (spans->call_paths[series->call_path].site);
        }

      spans->spans[i] = (CaptureDecodedSpan){ (int64_t) start_ns, (int64_t) end_ns, series->call_path,
                                              series->flags, series->thread };
      if (decoder.end_threads[position] != 0)
        set_end_thread (spans, i, (guint) decoder.end_threads[position] - 2);
    }

  spans->n_spans = spans->n_finished = (uint32_t) decoder.extent.n_spans;
  return true;
}

static bool
add_text_attributes (const Decoder *self, const CaptureBuffer *column, CaptureSpans *spans)
{
  CaptureCursor texts = capture_buffer_read (column);

  for (uint32_t i = 0; i < spans->n_spans; i++)
    if (self->series[self->series_indexes[i]].type == CAPTURE_SERIES_TEXT)
      {
        const uint8_t *start = texts.at;

        capture_get_bytes (&texts);
        capture_put_uint (&spans->attributes, i);
        capture_put_uint (&spans->attributes, 1 + (size_t) (texts.at - start));
        capture_put_uint (&spans->attributes, CAPTURE_SPAN_ATTRIBUTE_TEXT);
        capture_put_raw (&spans->attributes, start, (size_t) (texts.at - start));
      }

  return !texts.bad;
}

static void
set_values (const Decoder *self, CaptureSpans *spans)
{
  if (spans->span_metrics == nullptr)
    spans->span_metrics = g_new0 (CaptureSpanMetrics, spans->n_spans);

  /* In reverse, since each series' position is now at its end. */
  for (uint32_t i = spans->n_spans; i-- > 0;)
    {
      Series *series = &self->series[self->series_indexes[i]];

      if (series->type < CAPTURE_SERIES_REAL)
        continue;

      spans->span_metrics[i].has_value = true;
      spans->span_metrics[i].value =
          decode_value (self->values[--series->next_position - series->value_offset], series->type);
    }
}

CaptureSpans *
capture_async_block_decode (const CaptureStreamClass *stream_class,
                            CaptureCursor payload,
                            CaptureCatalog *catalog)
{
  g_auto (Decoder) self = { .catalog = catalog };
  g_auto (CaptureBuffer) texts = {};

  capture_get_uint (&payload);
  self.extent = capture_get_extent (&payload);
  capture_get_bytes (&payload);
  capture_get_bytes (&payload);
  if (payload.bad || self.extent.n_spans > CAPTURE_MAX_BLOCK_RECORDS)
    return nullptr;

  size_t n_spans = (size_t) self.extent.n_spans;
  g_autoptr (CaptureSpans) spans = capture_spans_new ((uint32_t) n_spans);
  if (n_spans == 0)
    return g_steal_pointer (&spans);

  allocate_arrays (&self);
  if (!read_series_table (&self, &payload) || !read_sequences (&self, &payload) ||
      !decode_spans (&self, spans))
    return nullptr;

  capture_get_column (&payload, &texts);
  capture_get_attribute_table (&payload, &spans->attributes);
  if (payload.bad || (self.has_texts && !add_text_attributes (&self, &texts, spans)))
    return nullptr;

  capture_spans_compute_metrics (spans);
  if (self.n_values > 0)
    set_values (&self, spans);

  return g_steal_pointer (&spans);
}

CaptureSpans *
capture_async_block_decode_v1 (const CaptureStreamClass *stream_class,
                               CaptureCursor payload,
                               CaptureCatalog *catalog)
{
  g_auto (CaptureBuffer) id_column = { 0 };
  g_auto (CaptureBuffer) delta_column = { 0 };
  g_auto (CaptureBuffer) duration_column = { 0 };
  g_auto (CaptureMap) call_paths = { 0 };
  int64_t end_ns = 0;

  capture_get_uint (&payload);
  CaptureExtent extent = capture_get_extent (&payload);
  capture_get_column (&payload, nullptr);
  capture_get_column (&payload, nullptr);
  capture_get_column (&payload, &id_column);
  capture_get_column (&payload, &delta_column);
  capture_get_column (&payload, &duration_column);
  if (payload.bad || extent.n_spans > MIN (duration_column.size, CAPTURE_MAX_BLOCK_RECORDS))
    return nullptr;

  g_autoptr (CaptureSpans) spans = capture_spans_new ((uint32_t) extent.n_spans);
  capture_get_column (&payload, &spans->attributes);
  CaptureCursor ids = capture_buffer_read (&id_column);
  CaptureCursor deltas = capture_buffer_read (&delta_column);
  CaptureCursor durations = capture_buffer_read (&duration_column);

  for (; spans->n_finished < extent.n_spans; spans->n_finished++)
    {
      CaptureAsyncSpan span = { .site = capture_get_at_most (&ids, G_MAXUINT) };

      span.slot = capture_get_at_most (&ids, G_MAXUINT);
      span.thread = capture_get_at_most (&ids, G_MAXUINT);
      guint end_thread = (guint) capture_get_uint (&ids);
      end_ns = capture_get_time_from (&deltas, end_ns);
      span.start_ns = end_ns - capture_get_time (&durations);
      if (span.start_ns < extent.first_ns ||
          !capture_spans_add_async_span (spans, &call_paths, catalog, &span, end_ns, 0))
        return nullptr;

      /* For a counter, it is the thread of the next value. */
      const CaptureSite *site = capture_spans_get_call_path (spans, spans->n_finished)->site;
      if (end_thread != span.thread && !capture_event_get_class (site->event)->has_value)
        set_end_thread (spans, spans->n_finished, end_thread);
    }

  capture_spans_compute_metrics (spans);
  return payload.bad || ids.bad || deltas.bad || durations.bad ? nullptr : g_steal_pointer (&spans);
}
