/* The DATA, WORK and attribute records within a batch of capture-writer-bulk.c.
 *
 * The pairing loop parses each into a CaptureBatchValue, which is pending until its zone ends. Once the
 * batch's times are known, the values of finished zones go straight to the columns of the block. */
#pragma once

#include "capture-writer-internal.h"

constexpr uint32_t CAPTURE_MAX_BATCH_VALUES = 512;

/* These bound the search for a repeated key, and the copy of a string. The slow path has larger limits. */
constexpr uint32_t CAPTURE_MAX_BATCH_VALUES_PER_ZONE = 32;
constexpr uint32_t CAPTURE_MAX_BATCH_TEXT_WORDS = 64;

/* A zone that began in the batch. */
typedef struct
{
  const CaptureZoneKey *key;
  uint32_t record;
  uint32_t first_pending; /* the index of its first value among the pending ones */
} CaptureBatchZone;

typedef struct
{
  const char *key; /* of an attribute, or nullptr */
  union
  {
    uint64_t
        first; /* flops; or for DATA, ticks since the batch's start and later nanoseconds since the zone's */
    const uint64_t *text_words;
  };
  uint64_t value; /* for text, its number of words */
  CapturePackedValueKind kind;
  guint site;      /* of its zone */
  uint32_t record; /* that began its zone */
  uint32_t index;  /* of its zone among those that end in the block */
} CaptureBatchValue;

/* The pairing loop works on a copy, which the compiler can keep in registers. */
typedef struct
{
  uint32_t n_values;
  uint32_t n_pending;
  uint32_t n_finished;
} CaptureBatchCounts;

typedef struct
{
  CaptureBatchCounts counts;
  uint64_t last_ticks; /* of the last value */
  CaptureBatchValue values[CAPTURE_MAX_BATCH_VALUES];
  uint16_t pending[CAPTURE_MAX_BATCH_VALUES];  /* indexes of @values, from the outermost zone */
  uint16_t finished[CAPTURE_MAX_BATCH_VALUES]; /* likewise, in the order of their zones' ends */
} CaptureBatchValues;

static inline bool
capture_zone_key_is_value (const CaptureZoneKey *key)
{
  return key->code >= CAPTURE_PACKED_DATA && key->code <= CAPTURE_PACKED_TEXT;
}

/* Returns the entry for the next value of @zone, which is an earlier one if that has the same @key. */
G_ALWAYS_INLINE static inline CaptureBatchValue *
capture_batch_values_add (CaptureBatchValues *self,
                          CaptureBatchCounts *counts,
                          const CaptureBatchZone *zone,
                          const char *key)
{
  for (uint32_t i = zone->first_pending; key != nullptr && i < counts->n_pending; i++)
    if (self->values[self->pending[i]].key == key)
      return &self->values[self->pending[i]];

  self->pending[counts->n_pending++] = (uint16_t) counts->n_values;
  return &self->values[counts->n_values++];
}

/* Parses the payload at @words, from its length word on, of a record with @key for the innermost @zone. The
 * @zone_ticks of each record, and @ticks, count from @base_ticks. Returns its number of words, or 0 if it
 * needs the slow path. */
G_ALWAYS_INLINE static inline size_t
capture_batch_values_parse (CaptureBatchValues *self,
                            CaptureBatchCounts *counts,
                            const CaptureZonePacking *packing,
                            const CaptureZoneKey *key,
                            const CaptureBatchZone *zone,
                            const int32_t *zone_ticks,
                            uint64_t base_ticks,
                            uint64_t ticks,
                            const uint64_t *words,
                            size_t n_words)
{
  const uint64_t length_word = __atomic_load_n (&words[0], __ATOMIC_RELAXED);
  const uint32_t size = (uint32_t) length_word;
  const uint64_t *payload = words + 1;
  const char *name = nullptr;
  uint64_t length = length_word;
  uint64_t first = ticks;
  uint64_t value;

  if (size >= n_words || counts->n_values == CAPTURE_MAX_BATCH_VALUES ||
      counts->n_pending - zone->first_pending == CAPTURE_MAX_BATCH_VALUES_PER_ZONE)
    return 0;

  if (key->code >= CAPTURE_PACKED_INTEGER)
    {
      name = packing->attribute_keys[key->event];
      if (length_word - size == CAPTURE_PACKED_HAS_SCOPE && size >= 2)
        {
          /* The keys of a site are 4 consecutive entries. A tag's high half names another thread. */
          uint64_t tag = __atomic_load_n (&payload[1], __ATOMIC_RELAXED);

          if (__atomic_load_n (&payload[0], __ATOMIC_RELAXED) !=
                  base_ticks + (uint64_t) zone_ticks[zone->record] ||
              tag >> 2 != (uint64_t) (zone->key - packing->keys) >> 2)
            return 0;
          payload += 2;
          length = size - 2;
        }
    }
  else if (key->code != CAPTURE_PACKED_WORK && key->event != zone->key->event)
    return 0;

  if (key->code == CAPTURE_PACKED_TEXT ? length > CAPTURE_MAX_BATCH_TEXT_WORDS
                                       : length != (key->code == CAPTURE_PACKED_WORK ? 2 : 1))
    return 0;

  value =
      key->code == CAPTURE_PACKED_TEXT ? length : __atomic_load_n (&payload[length - 1], __ATOMIC_RELAXED);
  if (key->code == CAPTURE_PACKED_WORK)
    {
      first = __atomic_load_n (&payload[0], __ATOMIC_RELAXED);
      first = (uint64_t) MAX ((int64_t) first, 0);
      value = (uint64_t) MAX ((int64_t) value, 0);
    }

  CaptureBatchValue *entry = capture_batch_values_add (self, counts, zone, name);
  *entry =
      (CaptureBatchValue) { name,        { first }, value, key->code, zone->key->code - CAPTURE_OPCODE_BEGIN,
                            zone->record };
  if (key->code == CAPTURE_PACKED_TEXT)
    entry->text_words = payload;
  self->last_ticks = ticks;

  return 1 + (size_t) size;
}

G_ALWAYS_INLINE static inline void
capture_batch_values_end_zone (CaptureBatchValues *self,
                               CaptureBatchCounts *counts,
                               const CaptureBatchZone *zone,
                               uint32_t index)
{
  for (uint32_t i = zone->first_pending; i < counts->n_pending; i++)
    {
      self->values[self->pending[i]].index = index;
      self->finished[counts->n_finished++] = self->pending[i];
    }

  counts->n_pending = zone->first_pending;
}

/* Adds the values of the zones that have ended. Needs no lock. */
void capture_batch_values_write_finished (const CaptureBatchValues *self, CaptureAttributeEncoder *encoder);

/* Moves the pending values to the @n_zones @open_zones, which are now the innermost of @zones. */
void capture_batch_values_write_pending (const CaptureBatchValues *self,
                                         CaptureWriter *writer,
                                         CaptureZoneWriter *zones,
                                         const CaptureBatchZone *open_zones,
                                         uint32_t n_zones);
