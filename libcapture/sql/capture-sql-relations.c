#include "capture-sql-relations-private.h"

#include "query/capture-span-filter.h"

/* The fields of the negated id of an open span that no block lists, from the lowest bits up. */
constexpr guint OPEN_INDEX_BITS = 26;
constexpr guint OPEN_KIND_BITS = 4;
static_assert (CAPTURE_N_STREAM_KINDS <= 1U << OPEN_KIND_BITS);

/* An entry of CaptureSqlBlock.detached_index. */
typedef struct
{
  int64_t start_ns;
  uint32_t index;
} DetachedEntry;

const uint32_t *
capture_sql_block_get_parents (CaptureSqlBlock *self)
{
  if (self->parents == nullptr)
    self->parents = capture_spans_find_parents (self->spans);

  return self->parents;
}

CaptureSqlDepth *
capture_sql_block_get_depth (CaptureSqlBlock *self, guint depth)
{
  const CaptureSpans *spans = self->spans;

  if (depth >= spans->n_call_paths)
    return nullptr;
  if (self->depths != nullptr)
    return &self->depths[depth];

  guint n_unset = spans->n_call_paths;
  self->depths = g_new0 (CaptureSqlDepth, n_unset);
  for (uint32_t i = 0; i < spans->n_finished && n_unset > 0; i++)
    while (n_unset > capture_spans_get_call_path (spans, i)->depth)
      self->depths[--n_unset].first_end = i;
  while (n_unset > 0)
    self->depths[--n_unset].first_end = CAPTURE_SQL_NO_INDEX;

  return &self->depths[depth];
}

static CaptureSqlSpan
ref_span (CaptureSqlSpan self)
{
  return (CaptureSqlSpan){ g_atomic_rc_box_acquire (self.block), self.index };
}

/* Takes ownership of @block. Returns its entry at @index if that is the same zone as @zone. */
static CaptureSqlSpan
take_same_zone (CaptureSqlBlock *block, uint32_t index, CaptureSqlSpan zone)
{
  CaptureSqlSpan entry = { block, index };

  if (index >= block->spans->n_spans ||
      capture_sql_span_get_decoded (entry)->start_ns != capture_sql_span_get_decoded (zone)->start_ns ||
      capture_sql_span_get_call_path (entry)->depth != capture_sql_span_get_call_path (zone)->depth)
    capture_sql_span_clear (&entry);

  return entry;
}

/* Returns the entry of @zone among the open zones of the block at @ordinal. */
static CaptureSqlSpan
find_open_entry (CaptureSqlSpan zone, uint32_t ordinal)
{
  CaptureSqlBlock *block = capture_sql_stream_load_block (zone.block->location.stream, ordinal);

  return block != nullptr
             ? take_same_zone (block, block->spans->n_finished + capture_sql_span_get_call_path (zone)->depth,
                               zone)
             : (CaptureSqlSpan){};
}

bool
capture_sql_span_may_be_inherited (CaptureSqlSpan self)
{
  const CaptureSqlNode *location = &self.block->location;

  return capture_sql_span_get_decoded (self)->start_ns <= location->node.extent.from_ns &&
         location->stream->is_nested && location->ordinal > 0 &&
         capture_sql_block_get_depth (self.block, capture_sql_span_get_call_path (self)->depth)->first_end ==
             (self.index < self.block->spans->n_finished ? self.index : CAPTURE_SQL_NO_INDEX);
}

CaptureSqlSpan
capture_sql_span_find_begin (CaptureSqlSpan self)
{
  if (!capture_sql_span_may_be_inherited (self))
    return ref_span (self);

  /* The zone begins in the first block that reaches its start, unless several blocks have records at that
   * time. Any block that lists it after that one is therefore close. */
  int64_t start_ns = capture_sql_span_get_decoded (self)->start_ns;
  CaptureSpanBounds bounds = capture_span_bounds_ending_in (start_ns + 1, INT64_MAX);
  CaptureSqlSpan begin = {};

  for (uint32_t ordinal = capture_sql_stream_find_block (self.block->location.stream, 0, &bounds);
       begin.block == nullptr; ordinal++)
    begin = ordinal < self.block->location.ordinal ? find_open_entry (self, ordinal) : ref_span (self);

  while (capture_sql_span_may_be_inherited (begin))
    {
      CaptureSqlSpan previous = find_open_entry (self, begin.block->location.ordinal - 1);

      if (previous.block == nullptr)
        break;
      capture_sql_span_clear (&begin);
      begin = previous;
    }

  return begin;
}

/* Returns the entry that is the row of @self, which differs for a zone that its block leaves open. */
static CaptureSqlSpan
find_end (CaptureSqlSpan self)
{
  if (self.index < self.block->n_rows)
    return ref_span (self);

  CaptureSqlStream *stream = self.block->location.stream;
  guint depth = capture_sql_span_get_call_path (self)->depth;
  uint32_t *end_ordinal = &capture_sql_block_get_depth (self.block, depth)->end_ordinal;
  CaptureSpanBounds bounds =
      capture_span_bounds_overlapping (INT64_MIN, capture_sql_span_get_decoded (self)->start_ns);

  if (*end_ordinal == 0)
    *end_ordinal = capture_sql_stream_find_block (stream, self.block->location.ordinal + 1, &bounds);

  for (; *end_ordinal < stream->n_blocks;
       *end_ordinal = capture_sql_stream_find_block (stream, *end_ordinal + 1, &bounds))
    {
      g_autoptr (CaptureSqlBlock) block = capture_sql_stream_load_block (stream, *end_ordinal);
      const CaptureSqlDepth *entry = block != nullptr ? capture_sql_block_get_depth (block, depth) : nullptr;

      if (entry != nullptr && entry->first_end != CAPTURE_SQL_NO_INDEX)
        return take_same_zone (g_steal_pointer (&block), entry->first_end, self);
    }

  return find_open_entry (self, stream->n_blocks);
}

static int64_t
encode_id (CaptureSqlSpan entry)
{
  const CaptureSqlNode *location = &entry.block->location;
  CaptureStreamId stream = location->stream->view.id;

  if (!capture_sql_node_is_open (location))
    return (int64_t) capture_block_get_span_serial (&location->node, entry.index);

  return -(int64_t) (((uint64_t) stream.owner << OPEN_KIND_BITS | stream.kind) << OPEN_INDEX_BITS |
                     entry.index) -
         2;
}

int64_t
capture_sql_span_get_id (CaptureSqlSpan self)
{
  if (!capture_sql_span_may_be_inherited (self))
    return encode_id (self);

  CaptureSqlDepth *depth =
      capture_sql_block_get_depth (self.block, capture_sql_span_get_call_path (self)->depth);
  if (depth->inherited_id == 0)
    {
      g_auto (CaptureSqlSpan) begin = capture_sql_span_find_begin (self);

      depth->inherited_id = encode_id (begin);
    }

  return depth->inherited_id;
}

static CaptureSqlSpan
decode_id (CaptureSqlSnapshot *self, int64_t id)
{
  if (id >= 0)
    return (CaptureSqlSpan){ capture_sql_snapshot_load_block_at (self,
                                                                 (uint64_t) id >> CAPTURE_SERIAL_INDEX_BITS),
                             (uint32_t) (id % (1 << CAPTURE_SERIAL_INDEX_BITS)) };

  uint64_t bits = (uint64_t) -(id + 2);
  CaptureStreamId stream_id = { (bits >> OPEN_INDEX_BITS) % (1U << OPEN_KIND_BITS),
                                (guint) (bits >> OPEN_INDEX_BITS >> OPEN_KIND_BITS) };
  CaptureSqlStream *stream =
      stream_id.kind < CAPTURE_N_STREAM_KINDS ? capture_sql_snapshot_get_stream (self, stream_id) : nullptr;

  return (CaptureSqlSpan){ stream != nullptr ? capture_sql_stream_load_block (stream, stream->n_blocks)
                                             : nullptr,
                           bits % (1U << OPEN_INDEX_BITS) };
}

CaptureSqlSpan
capture_sql_snapshot_find_span (CaptureSqlSnapshot *self, int64_t id)
{
  g_auto (CaptureSqlSpan) entry = decode_id (self, id);

  return entry.block != nullptr && entry.index < entry.block->spans->n_spans &&
                 capture_sql_span_get_id (entry) == id
             ? find_end (entry)
             : (CaptureSqlSpan){};
}

static int
compare_detached_entries (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const DetachedEntry *) a)->start_ns, ((const DetachedEntry *) b)->start_ns);
}

/* Returns the placeholders or detached zones of @block, sorted by start. */
static const GArray *
get_detached_index (CaptureSqlBlock *block)
{
  if (block->detached_index != nullptr)
    return block->detached_index;

  block->detached_index = g_array_new (false, false, sizeof (DetachedEntry));
  for (uint32_t i = 0; i < block->n_rows; i++)
    if (block->spans->spans[i].flags & (CAPTURE_SPAN_PLACEHOLDER | CAPTURE_SPAN_DETACHED))
      g_array_append_vals (block->detached_index, &(DetachedEntry){ block->spans->spans[i].start_ns, i }, 1);
  g_array_sort (block->detached_index, compare_detached_entries);

  return block->detached_index;
}

static CaptureSqlSpan
search_counterpart (CaptureSqlBlock *block, CaptureSqlSpan span)
{
  const GArray *entries = get_detached_index (block);
  const CaptureDecodedSpan *decoded = capture_sql_span_get_decoded (span);
  guint low = 0;

  for (guint high = entries->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (entries, DetachedEntry, middle).start_ns < decoded->start_ns)
        low = middle + 1;
      else
        high = middle;
    }

  for (; low < entries->len && g_array_index (entries, DetachedEntry, low).start_ns == decoded->start_ns;
       low++)
    {
      CaptureSqlSpan candidate = { block, g_array_index (entries, DetachedEntry, low).index };

      if (capture_sql_span_get_decoded (candidate)->thread == decoded->thread &&
          capture_sql_span_get_call_path (candidate)->site == capture_sql_span_get_call_path (span)->site)
        return ref_span (candidate);
    }

  return (CaptureSqlSpan){};
}

CaptureSqlSpan
capture_sql_span_find_counterpart (CaptureSqlSpan self)
{
  const CaptureSqlStream *own_stream = self.block->location.stream;
  const CaptureDecodedSpan *decoded = capture_sql_span_get_decoded (self);
  CaptureSqlStream *stream = capture_sql_snapshot_get_stream (
      own_stream->snapshot, own_stream->is_nested
                                ? (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, own_stream->process }
                                : (CaptureStreamId){ CAPTURE_STREAM_ZONES, decoded->thread });
  CaptureSpanBounds bounds = capture_span_bounds_overlapping (decoded->start_ns, decoded->start_ns);
  CaptureSqlSpan counterpart = {};

  for (uint32_t ordinal = 0; stream != nullptr && counterpart.block == nullptr && ordinal <= stream->n_blocks;
       ordinal++)
    {
      ordinal = capture_sql_stream_find_block (stream, ordinal, &bounds);

      g_autoptr (CaptureSqlBlock) block = capture_sql_stream_load_block (stream, ordinal);
      if (block != nullptr)
        counterpart = search_counterpart (block, self);
    }

  return counterpart;
}

/* Returns the id of the row that represents @zone, or 0 if it is a placeholder without a detached zone. */
static int64_t
get_row_id (CaptureSqlSpan zone)
{
  g_auto (CaptureSqlSpan) end = find_end (zone);

  if (end.block == nullptr || !(capture_sql_span_get_decoded (end)->flags & CAPTURE_SPAN_PLACEHOLDER))
    return capture_sql_span_get_id (zone);

  g_auto (CaptureSqlSpan) detached = capture_sql_span_find_counterpart (end);
  return detached.block != nullptr ? capture_sql_span_get_id (detached) : 0;
}

static int64_t
get_nested_parent_id (CaptureSqlSpan zone)
{
  const CaptureSpans *spans = zone.block->spans;
  int64_t id = 0;

  for (guint depth = capture_sql_span_get_call_path (zone)->depth; depth > 0 && id == 0; depth--)
    {
      zone.index = capture_sql_block_get_parents (zone.block)[zone.index];
      if (zone.index < spans->n_finished)
        {
          id = spans->spans[zone.index].flags & CAPTURE_SPAN_PLACEHOLDER ? get_row_id (zone)
                                                                         : capture_sql_span_get_id (zone);
          continue;
        }

      int64_t *cached_id = &capture_sql_block_get_depth (zone.block, depth - 1)->parent_id;
      if (*cached_id == 0)
        {
          id = get_row_id (zone);
          *cached_id = id != 0 ? id : -1;
        }
      id = *cached_id != -1 ? *cached_id : 0;
    }

  return id;
}

int64_t
capture_sql_span_get_parent_id (CaptureSqlSpan self)
{
  if (self.block->location.stream->is_nested)
    return get_nested_parent_id (self);
  if (capture_sql_span_is_in_task (self))
    return capture_sql_task_span_get_parent_id (self);
  if (!(capture_sql_span_get_decoded (self)->flags & CAPTURE_SPAN_DETACHED))
    return 0;

  g_auto (CaptureSqlSpan) placeholder = capture_sql_span_find_counterpart (self);
  return placeholder.block != nullptr ? get_nested_parent_id (placeholder) : 0;
}

int64_t
capture_sql_span_get_ancestor_id (CaptureSqlSpan self, guint depth)
{
  if (capture_sql_span_get_call_path (self)->depth <= depth)
    return 0;

  while (capture_sql_span_get_call_path (self)->depth > depth)
    self.index = capture_sql_block_get_parents (self.block)[self.index];

  return capture_sql_span_get_id (self);
}
