/* Implements capture-flow-block.h. docs/formats.md specifies the layout. */
#include "capture-flow-block.h"

#include "base/capture-io.h"

constexpr guint CODE_IS_IMPORTED = 2;
constexpr guint CODE_SITE_SHIFT = 2;

/* With 4 ids in a 64-bit word and 4 bits for each, about 0.5 % of the absent ids pass the filter. */
constexpr guint IDS_PER_FILTER_WORD = 4;
constexpr guint BITS_PER_ID = 4;

/* Ids that are on average closer than this, as those of a counter are, need only their range. */
constexpr uint64_t MIN_FILTERED_ID_STEP = 64;

/* The fields before the filter: 8 numbers of at most 10 bytes. */
constexpr size_t MAX_PREFIX_SIZE = 80;

typedef struct
{
  guint thread;
  CaptureExtent extent;
  uint64_t min_id;
  uint64_t id_range;
} Prefix;

/* The finalizer of SplitMix64. */
static uint64_t
hash_id (uint64_t id)
{
  id = (id ^ id >> 30) * UINT64_C (0xbf58476d1ce4e5b9);
  id = (id ^ id >> 27) * UINT64_C (0x94d049bb133111eb);
  return id ^ id >> 31;
}

static uint64_t
get_filter_mask (uint64_t hash)
{
  uint64_t mask = 0;

  for (guint i = 0; i < BITS_PER_ID; i++)
    mask |= UINT64_C (1) << (hash >> 6 * i & 63);

  return mask;
}

static size_t
get_filter_index (uint64_t hash, size_t n_words)
{
  return (hash >> 32) & (n_words - 1);
}

uint64_t
capture_flow_compute_imported_id (guint thread, const CaptureSpanFlow *flow)
{
  const uint64_t fields[] = { thread, (uint64_t) flow->time_ns, flow->other_thread,
                              (uint64_t) flow->other_ns };
  uint64_t id = 0;

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    id = hash_id (id + fields[flow->direction == CAPTURE_FLOW_OUT ? i : i ^ 2] + 1);

  return id;
}

void
capture_flow_encoder_add (CaptureFlowEncoder *self, const CaptureFlowEnd *end, guint site)
{
  CaptureExtent *extent = &self->extent;
  uint64_t code = site != CAPTURE_FLOW_NO_SITE ? ((uint64_t) site + 1) << CODE_SITE_SHIFT : 0;

  if (extent->n_spans++ == 0)
    extent->from_ns = extent->to_ns = end->time_ns;
  extent->first_ns = extent->from_ns = MIN (extent->from_ns, end->time_ns);
  extent->to_ns = MAX (extent->to_ns, end->time_ns);

  capture_put_uint (&self->codes, code | (end->is_imported ? CODE_IS_IMPORTED : 0) | end->direction);
  capture_put_int (&self->time_deltas, end->time_ns - self->last_ns);
  capture_put_int (&self->id_deltas, (int64_t) (end->id - self->last_ids[end->direction]));
  capture_put_raw (&self->ids, &end->id, sizeof end->id);
  if (site != CAPTURE_FLOW_NO_SITE)
    capture_put_uint (&self->span_offsets, (uint64_t) MAX (end->time_ns - end->span_start_ns, 0));

  self->last_ns = end->time_ns;
  self->last_ids[end->direction] = end->id;
}

/* Halves a sparse filter, which repeated ids leave. Returns its new number of words. */
static size_t
fold_filter (uint64_t *words, size_t n_words)
{
  for (; n_words > 1; n_words /= 2)
    {
      size_t n_bits = 0;

      for (size_t i = 0; i < n_words; i++)
        n_bits += (size_t) __builtin_popcountll (words[i]);
      if (2 * n_bits > n_words * (IDS_PER_FILTER_WORD - 1) * BITS_PER_ID)
        break;

      for (size_t i = 0; i < n_words / 2; i++)
        words[i] |= words[i + n_words / 2];
    }

  return n_words;
}

static void
put_id_filter (CaptureBuffer *block, const uint64_t *ids, size_t n_ids)
{
  uint64_t min_id = UINT64_MAX;
  uint64_t max_id = 0;
  size_t n_words = 1;

  for (size_t i = 0; i < n_ids; i++)
    {
      min_id = MIN (min_id, ids[i]);
      max_id = MAX (max_id, ids[i]);
    }

  capture_put_uint (block, min_id);
  capture_put_uint (block, max_id - min_id);
  if (max_id - min_id < MIN_FILTERED_ID_STEP * n_ids)
    {
      capture_put_uint (block, 0);
      return;
    }

  while (n_words * IDS_PER_FILTER_WORD < n_ids)
    n_words *= 2;

  g_autofree uint64_t *words = g_new0 (uint64_t, n_words);
  for (size_t i = 0; i < n_ids; i++)
    {
      uint64_t hash = hash_id (ids[i]);

      words[get_filter_index (hash, n_words)] |= get_filter_mask (hash);
    }

  n_words = fold_filter (words, n_words);
  for (size_t i = 0; i < n_words; i++)
    words[i] = GUINT64_TO_LE (words[i]);
  capture_put_bytes (block, words, n_words * sizeof *words);
}

void
capture_flow_encoder_finish (CaptureFlowEncoder *self, guint thread, CaptureBuffer *block)
{
  CaptureBuffer *columns[] = { &self->codes, &self->time_deltas, &self->id_deltas, &self->span_offsets };

  capture_block_begin (block);
  capture_put_uint (block, thread);
  capture_put_extent (block, &self->extent);
  put_id_filter (block, (const uint64_t *) (void *) self->ids.data, self->extent.n_spans);
  for (guint i = 0; i < G_N_ELEMENTS (columns); i++)
    {
      capture_put_column (block, columns[i]);
      columns[i]->size = 0;
    }
  capture_block_end (block, CAPTURE_BLOCK_FLOWS);

  self->ids.size = 0;
  self->extent.n_spans = 0;
  self->last_ns = 0;
  memset (self->last_ids, 0, sizeof self->last_ids);
}

void
capture_flow_encoder_clear (CaptureFlowEncoder *self)
{
  capture_buffer_clear (&self->ids);
  capture_buffer_clear (&self->codes);
  capture_buffer_clear (&self->time_deltas);
  capture_buffer_clear (&self->id_deltas);
  capture_buffer_clear (&self->span_offsets);
}

/* Leaves @payload at the filter's size field. */
static Prefix
get_prefix (CaptureCursor *payload)
{
  Prefix prefix = { .thread = (guint) capture_get_at_most (payload, G_MAXUINT) };

  prefix.extent = capture_get_extent (payload);
  prefix.min_id = capture_get_uint (payload);
  prefix.id_range = capture_get_uint (payload);
  return prefix;
}

CaptureSpans *
capture_flow_block_decode (const CaptureStreamClass *stream_class,
                           CaptureCursor payload,
                           CaptureCatalog *catalog)
{
  g_auto (CaptureBuffer) code_column = {};
  g_auto (CaptureBuffer) time_column = {};
  g_auto (CaptureBuffer) id_column = {};
  g_auto (CaptureBuffer) offset_column = {};
  Prefix prefix = get_prefix (&payload);

  capture_get_bytes (&payload);
  capture_get_column (&payload, &code_column);
  capture_get_column (&payload, &time_column);
  capture_get_column (&payload, &id_column);
  capture_get_column (&payload, &offset_column);
  if (payload.bad || prefix.extent.n_spans > MIN (code_column.size, CAPTURE_MAX_BLOCK_RECORDS))
    return nullptr;

  g_autoptr (CaptureSpans) spans = capture_spans_new (0);
  CaptureCursor codes = capture_buffer_read (&code_column);
  CaptureCursor times = capture_buffer_read (&time_column);
  CaptureCursor ids = capture_buffer_read (&id_column);
  CaptureCursor offsets = capture_buffer_read (&offset_column);
  CaptureFlowEnd end = { .thread = prefix.thread };
  uint64_t last_ids[2] = {};
  uint64_t last_site_number = 0;

  for (uint64_t i = 0; i < prefix.extent.n_spans; i++)
    {
      uint64_t code = capture_get_uint (&codes);
      uint64_t site_number = code >> CODE_SITE_SHIFT;

      if (site_number != last_site_number)
        end.site = site_number - 1 < G_MAXUINT ? capture_catalog_get_site (catalog, (guint) (site_number - 1))
                                               : nullptr;
      last_site_number = site_number;

      end.direction = code & 1 ? CAPTURE_FLOW_IN : CAPTURE_FLOW_OUT;
      end.is_imported = code & CODE_IS_IMPORTED;
      end.time_ns = capture_get_time_from (&times, end.time_ns);
      end.id = last_ids[end.direction] += (uint64_t) capture_get_int (&ids);
      end.span_start_ns = end.time_ns - (site_number != 0 ? capture_get_time (&offsets) : 0);
      if ((end.site == nullptr && site_number != 0) || end.span_start_ns < 0)
        return nullptr;

      capture_put_raw (&spans->flow_ends, &end, sizeof end);
    }

  return codes.bad || times.bad || ids.bad || offsets.bad ? nullptr : g_steal_pointer (&spans);
}

bool
capture_flow_block_may_contain (int fd, uint64_t offset, uint64_t id)
{
  uint8_t bytes[MAX_PREFIX_SIZE];
  uint64_t payload_offset = offset + CAPTURE_BLOCK_HEADER_SIZE;
  CaptureCursor payload =
      capture_cursor (bytes, capture_read_available_at (fd, bytes, sizeof bytes, payload_offset));
  Prefix prefix = get_prefix (&payload);
  size_t n_words = capture_get_at_most (&payload, CAPTURE_MAX_BLOCK_SIZE) / sizeof (uint64_t);
  uint64_t hash = hash_id (id);
  uint64_t word;

  /* The caller then loads the block, which reports the corruption. */
  if (payload.bad)
    return true;
  if (id - prefix.min_id > prefix.id_range)
    return false;

  return n_words == 0 ||
         !capture_read_at (fd, &word, sizeof word,
                           payload_offset + (uint64_t) (payload.at - bytes) +
                               get_filter_index (hash, n_words) * sizeof word) ||
         (get_filter_mask (hash) & ~GUINT64_FROM_LE (word)) == 0;
}
