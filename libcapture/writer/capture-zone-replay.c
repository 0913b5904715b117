/* Implements capture-zone-replay-private.h. A thread that makes 40 million zones a second has each sample in
 * another block, some 16,000 records from its start, so both columns are skipped many records at a time. */
#include "capture-zone-replay-private.h"

constexpr size_t GROUP_SIZE = 64;

/* One bit in each byte of a word. */
constexpr uint64_t LOW_BITS = 0x0101010101010101;
constexpr uint64_t HIGH_BITS = 0x8080808080808080;

void
capture_zone_replay_clear (CaptureZoneReplay *self)
{
  capture_zone_encoder_clear (&self->sealed);
  g_free (self->sites);
  *self = (CaptureZoneReplay){};
}

static inline void
push_site (CaptureZoneReplay *self, guint site)
{
  if (G_UNLIKELY (self->depth == self->capacity))
    {
      self->capacity = MAX (2 * self->capacity, 8);
      self->sites = g_renew (guint, self->sites, self->capacity);
    }

  self->sites[self->depth++] = site;
}

static void
move_to_start (CaptureZoneReplay *self, const CaptureZoneEncoder *block)
{
  CaptureCursor open = capture_buffer_read (&block->open);

  self->depth = 0;
  while (capture_cursor_get_remaining (&open) > 0)
    {
      push_site (self, capture_get_at_most (&open, G_MAXUINT));
      capture_get_uint (&open);
    }

  self->record_ns = block->extent.from_ns;
  self->n_records = self->opcode_offset = self->high_delta_offset = 0;
}

/* The writer's own stack is the result of all records, so none has to be read. */
static void
move_to_end (CaptureZoneReplay *self, const CaptureZoneWriter *zones)
{
  self->depth = 0;
  for (guint i = 0; i < zones->depth - zones->n_task_zones; i++)
    push_site (self, zones->stack[i].site);

  self->source = zones->encoder.n_records > 0 ? CAPTURE_REPLAY_OPEN_BLOCK : CAPTURE_REPLAY_NO_BLOCK;
  self->block_number = zones->n_blocks;
  self->record_ns = zones->last_ns;
  self->n_records = zones->encoder.n_records;
  self->opcode_offset = zones->encoder.opcodes.size;
  self->high_delta_offset = zones->encoder.high_deltas.size;
}

static CaptureCursor
read_column_from (const CaptureBuffer *column, size_t offset)
{
  return offset < column->size ? capture_cursor (column->data + offset, column->size - offset)
                               : capture_cursor (nullptr, 0);
}

/* Advances over whole groups of records up to @time_ns, while each high delta is one byte. */
static void
skip_delta_groups (CaptureZoneReplay *self, const CaptureZoneEncoder *block, int64_t time_ns)
{
  while (self->n_records + GROUP_SIZE <= block->low_deltas.size)
    {
      const uint8_t *low = block->low_deltas.data + self->n_records;
      uint16_t low_sum = 0;
      uint8_t n_long = 0;
      uint64_t high_sum = 0;
      uint8_t high_bits = 0;

      for (size_t i = 0; i < GROUP_SIZE; i++)
        {
          low_sum += low[i] & 0x7f;
          n_long += low[i] >> 7;
        }
      if (self->high_delta_offset + n_long > block->high_deltas.size)
        return;

      for (size_t i = 0; i < n_long; i++)
        {
          high_sum += block->high_deltas.data[self->high_delta_offset + i];
          high_bits |= block->high_deltas.data[self->high_delta_offset + i];
        }

      int64_t last_ns = self->record_ns + low_sum + (int64_t) (high_sum << 7);
      if (high_bits >= 0x80 || last_ns > time_ns)
        return;

      self->record_ns = last_ns;
      self->n_records += GROUP_SIZE;
      self->high_delta_offset += n_long;
    }
}

/* Advances over the records up to @time_ns, and returns the time of the next one in @block. */
static int64_t
skip_deltas (CaptureZoneReplay *self, const CaptureZoneEncoder *block, int64_t time_ns)
{
  for (; self->n_records < block->low_deltas.size; self->n_records++)
    {
      if (self->n_records % GROUP_SIZE == 0)
        skip_delta_groups (self, block, time_ns);
      if (self->n_records == block->low_deltas.size)
        break;

      CaptureCursor high = read_column_from (&block->high_deltas, self->high_delta_offset);
      uint8_t low = block->low_deltas.data[self->n_records];
      uint64_t delta = low < 0x80 ? low : (low & 0x7fU) | capture_get_uint (&high) << 7;
      int64_t next_ns = self->record_ns + (int64_t) MIN (delta, CAPTURE_MAX_TIME_NS);

      if (next_ns > time_ns)
        return next_ns;

      self->record_ns = next_ns;
      self->high_delta_offset = block->high_deltas.size - capture_cursor_get_remaining (&high);
    }

  return CAPTURE_TIME_MAX;
}

/* Returns the 8 bytes before @end, with the last one as the least significant. */
static inline uint64_t
load_bytes_before (const uint8_t *end)
{
  uint64_t word;

  memcpy (&word, end - sizeof word, sizeof word);
  return GUINT64_FROM_BE (word);
}

/* Returns the offset that is @n_opcodes after @offset. */
static size_t
skip_opcodes (const CaptureBuffer *opcodes, size_t offset, size_t n_opcodes)
{
  for (; n_opcodes > 8 && offset + 8 <= opcodes->size; offset += 8)
    n_opcodes -= ((~load_bytes_before (opcodes->data + offset + 8) & HIGH_BITS) >> 7) * LOW_BITS >> 56;
  for (; n_opcodes > 0 && offset < opcodes->size; offset++)
    n_opcodes -= opcodes->data[offset] < 0x80;

  return offset;
}

/* Reads the 8 opcode bytes before @end backwards. If each begin among them is matched by a later end, updates
 * the number of unmatched ends and returns true. The byte before those 8 must exist. */
static inline bool
skip_matched_begins (const uint8_t *end, size_t *n_ends)
{
  uint64_t bytes = load_bytes_before (end);
  uint64_t is_incomplete = bytes & HIGH_BITS;
  uint64_t is_large = (bytes & ~HIGH_BITS) + (0x80 - CAPTURE_OPCODE_BEGIN) * LOW_BITS;
  uint64_t is_begin = (is_large | load_bytes_before (end - 1)) & ~bytes & HIGH_BITS;

  /* A byte counts 2 if it completes a begin, 0 if it is an end, and otherwise 1. Byte i of the running sums
   * is then i + 1 plus the excess of begins over ends so far. */
  uint64_t sums = ((is_begin >> 6) + (is_incomplete >> 7)) * LOW_BITS;
  if (((sums + (0x7f - MIN (*n_ends, 8)) * LOW_BITS - UINT64_C (0x0807060504030201)) & HIGH_BITS) != 0)
    return false;

  *n_ends = *n_ends + 8 - (sums >> 56);
  return true;
}

/* Reads the opcodes backwards, so that only the begins of the zones that stay open are decoded. */
static void
apply_opcodes (CaptureZoneReplay *self, const CaptureZoneEncoder *block, size_t n_opcodes)
{
  const uint8_t *bytes = block->opcodes.data;
  const size_t first = self->opcode_offset;
  const guint old_depth = self->depth;
  size_t n_ends = 0;

  self->opcode_offset = skip_opcodes (&block->opcodes, first, n_opcodes);
  for (size_t offset = self->opcode_offset; offset > first;)
    {
      while (offset > first + 8 && skip_matched_begins (bytes + offset, &n_ends))
        offset -= 8;

      bool is_complete = bytes[--offset] < 0x80;
      while (is_complete && offset > first && bytes[offset - 1] >= 0x80)
        offset--;
      if (!is_complete)
        continue;

      CaptureCursor cursor = read_column_from (&block->opcodes, offset);
      guint opcode = capture_get_at_most (&cursor, G_MAXUINT);
      if (opcode < CAPTURE_OPCODE_BEGIN)
        n_ends++;
      else if (n_ends > 0)
        n_ends--;
      else
        push_site (self, opcode - CAPTURE_OPCODE_BEGIN);
    }

  /* The new zones were pushed innermost first, and replace those that ended. */
  guint n_new = self->depth - old_depth;
  guint n_kept = old_depth - (guint) MIN (n_ends, old_depth);
  for (guint i = 0; i < n_new / 2; i++)
    {
      guint site = self->sites[old_depth + i];

      self->sites[old_depth + i] = self->sites[self->depth - 1 - i];
      self->sites[self->depth - 1 - i] = site;
    }
  if (n_new > 0)
    memmove (self->sites + n_kept, self->sites + old_depth, n_new * sizeof (guint));
  self->depth = n_kept + n_new;
}

/* Loads the first sealed block that has a record after @time_ns. Returns false if there is none. */
static bool
load_sealed_block (CaptureZoneReplay *self, CaptureTrace *trace, CaptureStreamId stream, int64_t time_ns)
{
  g_auto (CaptureBuffer) block = {};
  CaptureIndexNode node;

  return capture_index_find_block_after (trace->index, stream, time_ns, &node) &&
         capture_block_read (trace->store->fd, node.offset, node.size, CAPTURE_BLOCK_ZONES, &block) &&
         capture_zone_block_read_columns (capture_block_get_payload (&block), &self->sealed);
}

/* Returns the block that has the first record after @time_ns, with the position at or before that record.
 * Returns nullptr if it cannot be read, which happens only after a write error. */
static const CaptureZoneEncoder *
select_block (CaptureZoneReplay *self, CaptureWriter *writer, const CaptureZoneWriter *zones, int64_t time_ns)
{
  const CaptureZoneEncoder *open = &zones->encoder;

  if (time_ns >= self->seek_ns && self->source == CAPTURE_REPLAY_SEALED_BLOCK &&
      time_ns < self->sealed.extent.to_ns)
    return &self->sealed;
  if (time_ns >= self->seek_ns && self->source == CAPTURE_REPLAY_OPEN_BLOCK &&
      self->block_number == zones->n_blocks)
    return open;

  if ((open->n_records == 0 || time_ns < open->extent.from_ns) &&
      load_sealed_block (self, writer->trace, zones->stream, time_ns))
    {
      self->source = CAPTURE_REPLAY_SEALED_BLOCK;
      move_to_start (self, &self->sealed);
      return &self->sealed;
    }

  self->source = open->n_records > 0 ? CAPTURE_REPLAY_OPEN_BLOCK : CAPTURE_REPLAY_NO_BLOCK;
  self->block_number = zones->n_blocks;
  move_to_start (self, open);
  return open->n_records > 0 ? open : nullptr;
}

int64_t
capture_zone_replay_seek (CaptureZoneReplay *self,
                          CaptureWriter *writer,
                          const CaptureZoneWriter *zones,
                          int64_t time_ns)
{
  const CaptureZoneEncoder *block = nullptr;

  if (time_ns >= zones->last_ns)
    move_to_end (self, zones);
  else
    block = select_block (self, writer, zones, time_ns);

  self->seek_ns = time_ns;
  if (block == nullptr)
    return CAPTURE_TIME_MAX;

  size_t first_record = self->n_records;
  int64_t next_ns = skip_deltas (self, block, time_ns);

  apply_opcodes (self, block, self->n_records - first_record);
  return next_ns;
}
