/* The fast path that adds zones in batches. It stops at the first unusual record, which
 * capture-writer-zones.c handles.
 *
 * Nearly every record takes this path. A batch of a few hundred goes through three short loops: pairing,
 * times and deltas. The last two work on fixed-size groups of 32-bit values, so that compilers vectorise
 * them. */
#include "capture-writer-internal.h"

#include <math.h>

#include "capture-batch-values-private.h"
#include "capture-writer-lock.h"

#define MAX_BATCH_SIZE 512
#define MIN_UNLOCKED_BATCH_SIZE 256
#define VECTOR_SIZE 32
#define WORDS_PER_CACHE_LINE 8

/* The limit on a batch's duration, in ticks and in nanoseconds, and on the gap before it. */
#define MAX_BATCH_DURATION (1 << 29)

/* From this many records or values on, a batch with values stops before a begin if none is pending. */
static constexpr uint32_t NEARLY_FULL_SIZE = 448;

static constexpr size_t VALUE_PREFETCH_WORDS = 256;

/* A key's code is one of these, a CapturePackedValueKind, or the opcode that begins its zone. */
enum
{
  CODE_NONE = 0,
  CODE_END = 1,
};

static const CaptureZoneKey no_key = { CODE_NONE, UINT32_MAX };

typedef struct
{
  uint64_t first_ticks;
  uint32_t n_records;
  uint32_t n_words; /* of its records and values */
  uint32_t n_next_words;
  const uint64_t *next_words;
  int32_t ticks[MAX_BATCH_SIZE + VECTOR_SIZE]; /* since the first record */
  int32_t
      times_ns[1 + MAX_BATCH_SIZE + VECTOR_SIZE]; /* since the record before the first, which is entry 0 */

  /* The zones that began in the batch and are still open, from entry 1. Entry 0 matches no end. */
  CaptureBatchZone open_zones[1 + MAX_BATCH_SIZE];
  uint32_t n_open_zones;
  CaptureBatchValues values;
} Batch;

static_assert ((int) CAPTURE_PACKED_DATA > CODE_END && (int) CAPTURE_PACKED_TEXT < CAPTURE_OPCODE_BEGIN);

CaptureZoneKey
capture_writer_get_zone_key (CaptureWriter *self, guint site, bool is_end)
{
  return (CaptureZoneKey){ is_end ? CODE_END : CAPTURE_OPCODE_BEGIN + site,
                           capture_writer_get_site (self, site)->event };
}

/* Returns the number of ticks from @first_ticks within which times are in order, in bounds and exact as
 * doubles. */
static uint64_t
get_tick_limit (const CaptureZonePacking *packing, uint64_t first_ticks, int64_t last_ns)
{
  double from_ticks = (double) packing->offset_ticks + (double) first_ticks;
  double from_ns = from_ticks * packing->ns_per_tick;
  int64_t first_ns;
  int64_t remaining_ns;

  if (first_ticks >= packing->end_ticks || last_ns < packing->pivot_ns || !(packing->ns_per_tick > 0) ||
      fabs (from_ticks) > 0x1p52 || fabs (from_ns) > 0x1p52)
    return 0;

  first_ns = packing->pivot_ns + (int64_t) from_ns;
  remaining_ns = MIN (MIN (packing->max_ns, CAPTURE_MAX_TIME_NS) - first_ns - 1, MAX_BATCH_DURATION);
  if (first_ns < last_ns || first_ns - last_ns > MAX_BATCH_DURATION || remaining_ns <= 0)
    return 0;

  return MIN ((uint64_t) MIN ((double) remaining_ns / packing->ns_per_tick, MAX_BATCH_DURATION),
              packing->end_ticks - first_ticks);
}

/* Ends the innermost zone that was open before the batch. Returns false if that needs the slow path. */
static inline bool
end_preceding_zone (CaptureZoneWriter *zones, guint event, CaptureZoneWriteCursor *cursor)
{
  const CaptureOpenZone *stack_end = zones->stack + zones->depth;

  if (zones->depth == zones->n_inherited || stack_end[-1].event != event ||
      stack_end[-1].attributes != nullptr ||
      (zones->depth > 1 && (stack_end[-2].saw_unmatched_end || stack_end[-2].has_ended)))
    return false;

  cursor->first_ns = MIN (cursor->first_ns, stack_end[-1].start_ns);
  zones->depth--;
  return true;
}

/* Writes the opcodes of up to @max_records, which determines the number of records in the batch. */
G_ALWAYS_INLINE static inline void
pair_records (Batch *batch,
              CaptureZoneWriter *zones,
              const CaptureZonePacking *packing,
              const uint64_t *words,
              size_t n_words,
              size_t max_records,
              uint64_t tick_limit,
              CaptureZoneWriteCursor *cursor,
              bool has_values)
{
  const uint64_t first_word = batch->first_ticks << CAPTURE_ZONE_KEY_BITS;
  const CaptureZoneKey *keys = packing->keys;
  const uint32_t n_keys = packing->n_keys;
  CaptureBatchZone *top = batch->open_zones;
  uint8_t *opcodes = cursor->opcodes;
  uint64_t last_ticks = 0;
  uint32_t n_ends = zones->encoder.n_ends;
  const uint64_t base_ticks = packing->base_ticks + batch->first_ticks;
  CaptureBatchCounts counts = {};
  size_t n_value_words = 0;
  size_t i = 0;

  *top = (CaptureBatchZone){ &no_key };
  while (i < max_records && (!has_values || i + n_value_words < n_words))
    {
      uint64_t word = __atomic_load_n (&words[i + n_value_words], __ATOMIC_RELAXED) - first_word;
      uint32_t index = (uint32_t) word & ((1U << CAPTURE_ZONE_KEY_BITS) - 1);
      uint64_t ticks = word >> CAPTURE_ZONE_KEY_BITS;
      const CaptureZoneKey *key;
      uint32_t code;

      if (G_UNLIKELY (index >= n_keys))
        break;
      key = &keys[index];
      code = key->code;
      if (has_values && capture_zone_key_is_value (key))
        {
          size_t offset = i + n_value_words;
          size_t size;

          /* A record with no ticks has the time of the previous one. */
          ticks = (word + first_word) >> CAPTURE_ZONE_KEY_BITS == 0 ? last_ticks : ticks;
          if (G_UNLIKELY (ticks < last_ticks || ticks >= tick_limit || top == batch->open_zones ||
                          n_words - offset < 2))
            break;

          /* convert_ticks() prefetches only one word for each record. */
          __builtin_prefetch (words + MIN (offset + VALUE_PREFETCH_WORDS, n_words));
          size = capture_batch_values_parse (&batch->values, &counts, packing, key, top, batch->ticks,
                                             base_ticks, ticks, words + offset + 1, n_words - offset - 1);
          if (G_UNLIKELY (size == 0))
            break;
          last_ticks = ticks;
          n_value_words += 1 + size;
          continue;
        }

      if (has_values && G_UNLIKELY (MAX (i, counts.n_values) >= NEARLY_FULL_SIZE) && code != CODE_END &&
          counts.n_pending == 0)
        break;
      if (G_UNLIKELY (ticks < last_ticks))
        break;
      batch->ticks[i] = (int32_t) (last_ticks = ticks);
      if (G_UNLIKELY (ticks >= tick_limit))
        break;

      if (code - CAPTURE_OPCODE_BEGIN < 0x80 - CAPTURE_OPCODE_BEGIN)
        *opcodes++ = (uint8_t) code;
      else if (G_LIKELY (code == CODE_END))
        {
          if (G_LIKELY (top->key->event == key->event))
            {
              if (has_values)
                capture_batch_values_end_zone (&batch->values, &counts, top, n_ends);
              top--;
            }
          else if (top != batch->open_zones || !end_preceding_zone (zones, key->event, cursor))
            break;
          *opcodes++ = CAPTURE_OPCODE_END;
          n_ends++;
          i++;
          continue;
        }
      else if (code >= CAPTURE_OPCODE_BEGIN)
        opcodes = capture_encode_uint (opcodes, code);
      else
        break;

      top++;
      top->key = key;
      top->record = (uint32_t) i++;
      if (has_values)
        top->first_pending = counts.n_pending;
    }

  cursor->opcodes = opcodes;
  batch->n_records = (uint32_t) i;
  batch->values.counts = counts;
  batch->n_words = (uint32_t) (i + n_value_words);
  batch->n_open_zones = (uint32_t) (top - batch->open_zones);
}

G_NO_INLINE static void
pair_plain_records (Batch *batch,
                    CaptureZoneWriter *zones,
                    const CaptureZonePacking *packing,
                    const uint64_t *words,
                    size_t max_records,
                    uint64_t tick_limit,
                    CaptureZoneWriteCursor *cursor)
{
  pair_records (batch, zones, packing, words, max_records, max_records, tick_limit, cursor, false);
}

G_NO_INLINE static void
pair_records_with_values (Batch *batch,
                          CaptureZoneWriter *zones,
                          const CaptureZonePacking *packing,
                          const uint64_t *words,
                          size_t n_words,
                          size_t max_records,
                          uint64_t tick_limit,
                          CaptureZoneWriteCursor *cursor)
{
  pair_records (batch, zones, packing, words, n_words, max_records, tick_limit, cursor, true);
}

/* Pads the last group with deltas of 0. Also prefetches the next batch's words, which another core wrote. */
G_ALWAYS_INLINE static inline void
convert_ticks (Batch *batch, const CaptureZonePacking *packing, int64_t last_ns)
{
  const double from_ticks = (double) packing->offset_ticks + (double) batch->first_ticks;
  const double ns_per_tick = packing->ns_per_tick;
  const double zero_ns = (double) (last_ns - packing->pivot_ns);
  const size_t n_records = batch->n_records;
  const int32_t last_ticks = batch->ticks[n_records - 1];

  for (size_t i = 0; i < VECTOR_SIZE; i++)
    batch->ticks[n_records + i] = last_ticks;

  batch->times_ns[0] = 0;
  for (size_t first = 0; first < n_records; first += VECTOR_SIZE)
    {
      for (size_t i = 0; i < VECTOR_SIZE && first + VECTOR_SIZE <= batch->n_next_words;
           i += WORDS_PER_CACHE_LINE)
        __builtin_prefetch (&batch->next_words[first + i]);
      for (size_t i = 0; i < VECTOR_SIZE; i++)
        batch->times_ns[1 + first + i] =
            (int32_t) ((from_ticks + batch->ticks[first + i]) * ns_per_tick - zero_ns);
    }
}

G_ALWAYS_INLINE static inline void
write_deltas (const Batch *batch, CaptureZoneWriteCursor *cursor)
{
  const size_t n_records = batch->n_records;
  const int32_t *times_ns = batch->times_ns;
  uint8_t *high_deltas = cursor->high_deltas;
  uint8_t low[MAX_BATCH_SIZE];
  uint8_t high[MAX_BATCH_SIZE];
  int32_t all_bits = 0;

  for (size_t first = 0; first < n_records; first += VECTOR_SIZE)
    for (size_t i = 0; i < VECTOR_SIZE; i++)
      {
        int32_t delta = times_ns[first + i + 1] - times_ns[first + i];
        uint16_t bits = (uint16_t) delta;
        uint8_t rest = (uint8_t) (bits >> 7);

        high[first + i] = rest;
        low[first + i] = (uint8_t) bits | (rest != 0 ? 0x80 : 0);
        all_bits |= delta;
      }

  if (G_UNLIKELY (all_bits >= 0x4000))
    {
      for (size_t i = 0; i < n_records; i++)
        capture_zone_cursor_write_delta (cursor, (uint64_t) (times_ns[i + 1] - times_ns[i]));
      return;
    }

  for (size_t first = 0; first < n_records && all_bits >= 0x80; first += VECTOR_SIZE)
#pragma GCC unroll 32
    for (size_t i = 0; i < VECTOR_SIZE; i++)
      {
        *high_deltas = high[first + i];
        high_deltas += high[first + i] != 0;
      }

  memcpy (cursor->low_deltas, low, n_records);
  cursor->low_deltas += n_records;
  cursor->high_deltas = high_deltas;
}

#ifdef __x86_64__
/* The same code in registers twice as wide. target_clones would need ifuncs, which musl and TSan lack. */
__attribute__ ((target ("avx2"))) static void
write_times_with_avx2 (Batch *batch, const CaptureZonePacking *packing, CaptureZoneWriteCursor *cursor)
{
  convert_ticks (batch, packing, cursor->last_ns);
  write_deltas (batch, cursor);
}
#endif

static void
write_times (Batch *batch, const CaptureZonePacking *packing, CaptureZoneWriteCursor *cursor)
{
#ifdef __x86_64__
  if (__builtin_cpu_supports ("avx2"))
    {
      write_times_with_avx2 (batch, packing, cursor);
      return;
    }
#endif
  convert_ticks (batch, packing, cursor->last_ns);
  write_deltas (batch, cursor);
}

static void
push_open_zones (const Batch *batch, CaptureZoneWriter *zones, int64_t last_ns, uint64_t base_ticks)
{
  while (zones->depth + batch->n_open_zones > zones->stack_capacity)
    capture_zone_writer_grow_stack (zones);

  for (const CaptureBatchZone *zone = batch->open_zones + 1; zone <= batch->open_zones + batch->n_open_zones;
       zone++)
    zones->stack[zones->depth++] =
        (CaptureOpenZone){ last_ns + batch->times_ns[1 + zone->record],
                           zone->key->code - CAPTURE_OPCODE_BEGIN, zone->key->event,
                           base_ticks + batch->first_ticks + (uint64_t) batch->ticks[zone->record] };
}

/* Converts the ticks of DATA values to offsets from their zones' starts. Returns the time of the last value,
 * relative to @last_ns. */
static int32_t
convert_value_ticks (Batch *batch, const CaptureZonePacking *packing, int64_t last_ns)
{
  const double from_ticks = (double) packing->offset_ticks + (double) batch->first_ticks;
  const double ns_per_tick = packing->ns_per_tick;
  const double zero_ns = (double) (last_ns - packing->pivot_ns);
  CaptureBatchValues *values = &batch->values;

  for (CaptureBatchValue *entry = values->values; entry < values->values + values->counts.n_values; entry++)
    if (entry->kind <= CAPTURE_PACKED_REAL_DATA)
      {
        int32_t time_ns = (int32_t) ((from_ticks + (int32_t) entry->first) * ns_per_tick - zero_ns);

        entry->first = (uint64_t) MAX (time_ns - batch->times_ns[1 + entry->record], 0);
      }

  return (int32_t) ((from_ticks + (int32_t) values->last_ticks) * ns_per_tick - zero_ns);
}

/* Whether the next batch should use the loop that handles values, which is slower for plain zones. */
static bool
predict_values (const Batch *batch, const CaptureZoneWriter *zones, const CaptureZonePacking *packing)
{
  if (zones->expects_values)
    return batch->values.counts.n_values > 0 || batch->n_records < NEARLY_FULL_SIZE;
  if (batch->n_next_words == 0)
    return false;

  uint32_t index =
      (uint32_t) __atomic_load_n (batch->next_words, __ATOMIC_RELAXED) & ((1U << CAPTURE_ZONE_KEY_BITS) - 1);
  return index < packing->n_keys && capture_zone_key_is_value (&packing->keys[index]);
}

static bool
can_use_fast_path (const CaptureZoneWriter *zones)
{
  return zones->encoder.n_records > 0 && zones->encoder.n_records < CAPTURE_RECORDS_PER_BLOCK &&
         capture_zone_encoder_get_attributes_size (&zones->encoder) <= CAPTURE_MAX_ATTRIBUTES_SIZE &&
         zones->n_too_deep == 0 && zones->n_task_zones == 0 && zones->thread.end_ns == CAPTURE_NO_END &&
         (zones->depth == 0 || !zones->stack[zones->depth - 1].saw_unmatched_end);
}

/* Needs the lock of @writer only for the values of zones that stay open, and then takes it unless @is_locked.
 */
static guint
add_batch (CaptureWriter *writer,
           bool is_locked,
           CaptureZoneWriter *zones,
           const CaptureZonePacking *packing,
           const uint64_t *words,
           guint n_words,
           int64_t *latest_ns)
{
  CaptureZoneEncoder *encoder = &zones->encoder;
  const int64_t last_ns = zones->last_ns;
  const guint depth = zones->depth;
  uint64_t tick_limit;
  CaptureZoneWriteCursor cursor;
  Batch batch;
  guint capacity;

  if (n_words == 0 || !can_use_fast_path (zones))
    return 0;

  capacity = MIN (CAPTURE_RECORDS_PER_BLOCK - encoder->n_records, CAPTURE_MAX_DEPTH - depth);
  capacity = MIN (capacity, MIN (n_words, MAX_BATCH_SIZE));
  batch.first_ticks = __atomic_load_n (&words[0], __ATOMIC_RELAXED) >> CAPTURE_ZONE_KEY_BITS;
  tick_limit = get_tick_limit (packing, batch.first_ticks, last_ns);
  cursor = capture_zone_encoder_acquire_cursor (encoder, capacity + 1);

  if (zones->expects_values)
    pair_records_with_values (&batch, zones, packing, words, n_words, capacity, tick_limit, &cursor);
  else
    pair_plain_records (&batch, zones, packing, words, capacity, tick_limit, &cursor);
  if (batch.n_records == 0)
    return 0;

  batch.next_words = words + batch.n_words;
  batch.n_next_words = n_words - batch.n_words;
  zones->expects_values = predict_values (&batch, zones, packing);
  write_times (&batch, packing, &cursor);
  push_open_zones (&batch, zones, last_ns, packing->base_ticks);

  /* A lower bound suffices: no zone that both began and ended in the batch began earlier. */
  cursor.first_ns = MIN (cursor.first_ns, last_ns + batch.times_ns[1]);
  cursor.n_ends = (batch.n_records + depth - zones->depth) / 2;
  cursor.last_ns = zones->last_ns = last_ns + batch.times_ns[batch.n_records];
  capture_zone_encoder_commit_cursor (encoder, &cursor, 0);
  *latest_ns = MAX (*latest_ns, zones->last_ns);

  if (batch.values.counts.n_values > 0)
    {
      int64_t value_ns = last_ns + convert_value_ticks (&batch, packing, last_ns);

      *latest_ns = MAX (*latest_ns, value_ns);
      capture_batch_values_write_finished (&batch.values, capture_zone_encoder_ensure_attributes (encoder));
    }

  if (batch.values.counts.n_pending > 0)
    {
      if (!is_locked)
        capture_writer_lock (writer);
      capture_batch_values_write_pending (&batch.values, writer, zones, batch.open_zones + 1,
                                          batch.n_open_zones);
      if (!is_locked)
        capture_writer_unlock (writer);
    }

  return batch.n_words;
}

guint
capture_writer_add_packed_zones (CaptureWriter *self,
                                 guint thread,
                                 const CaptureZonePacking *packing,
                                 const uint64_t *words,
                                 guint n_words,
                                 int64_t *latest_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  guint n_added = add_batch (self, true, zones, packing, words, n_words, latest_ns);

  /* After a short batch, handing over the lock would cost more than the next one. */
  if (self->is_shared && n_added >= MIN_UNLOCKED_BATCH_SIZE)
    {
      capture_writer_unlock (self);
      for (guint n = n_added; n > 0; n_added += n)
        n = add_batch (self, false, zones, packing, words + n_added, n_words - n_added, latest_ns);
      capture_writer_lock (self);
    }

  if (self->is_shared && zones->encoder.n_records >= CAPTURE_RECORDS_PER_BLOCK)
    capture_writer_flush_full_block (self, zones);

  return n_added;
}
