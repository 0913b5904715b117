#include "capture-string-interner.h"

typedef struct
{
  const char *first;
  const char *second;
  uint32_t first_size;
  uint32_t second_size;
} Pair;

typedef struct
{
  uint32_t hash;
  uint32_t number; /* one more than the id; 0 if the slot is free */
} Slot;

struct _CaptureStringInterner
{
  GStringChunk *texts;
  GArray *pairs;
  Slot *slots; /* at most half of them in use */
  uint32_t mask;
};

static inline uint64_t
load_word (const char *bytes, size_t size)
{
  uint64_t word = 0;

  memcpy (&word, bytes, size);
  return word;
}

/* Returns a word that differs for any two strings of the same @size, which is at most 8. */
static inline uint64_t
load_short_word (const char *bytes, size_t size)
{
  if (size >= 4)
    return load_word (bytes, 4) ^ GUINT64_SWAP_LE_BE (load_word (bytes + size - 4, 4));

  return size > 0 ? (uint64_t) ((uint8_t) bytes[0] << 16 | (uint8_t) bytes[size / 2] << 8 |
                                (uint8_t) bytes[size - 1])
                  : 0;
}

static inline uint64_t
mix_hash (uint64_t hash, uint64_t word)
{
  hash = (hash ^ word) * UINT64_C (0x9e3779b97f4a7c15);

  return hash ^ (hash >> 29);
}

static inline uint64_t
hash_text (uint64_t hash, CaptureStringView text)
{
  hash = mix_hash (hash, text.size);
  if (text.size <= 8)
    return mix_hash (hash, load_short_word (text.bytes, text.size));

  for (size_t i = 0; i + 8 < text.size; i += 8)
    hash = mix_hash (hash, load_word (text.bytes + i, 8));

  return mix_hash (hash, load_word (text.bytes + text.size - 8, 8));
}

/* Callers use this hash as an id, without comparing the strings, so it needs full avalanche. */
uint64_t
capture_string_view_hash (uint64_t seed, CaptureStringView text)
{
  uint64_t hash = mix_hash (mix_hash (seed, 0), text.size);

  for (size_t i = 0; i < text.size; i += 8)
    hash = mix_hash (mix_hash (hash, load_short_word (text.bytes + i, MIN (text.size - i, 8))), 0);

  return hash;
}

static inline uint32_t
hash_pair (CaptureStringView first, CaptureStringView second)
{
  return (uint32_t) (mix_hash (hash_text (1, first), hash_text (2, second)) >> 32);
}

static inline bool
is_equal (const char *stored, size_t size, CaptureStringView text)
{
  if (size != text.size)
    return false;

  return size <= 8 ? load_short_word (stored, size) == load_short_word (text.bytes, size)
                   : memcmp (stored, text.bytes, size) == 0;
}

CaptureStringInterner *
capture_string_interner_new (void)
{
  CaptureStringInterner *self = g_new0 (CaptureStringInterner, 1);

  self->texts = g_string_chunk_new (4096);
  self->pairs = g_array_new (false, false, sizeof (Pair));
  self->mask = 255;
  self->slots = g_new0 (Slot, self->mask + 1);

  return self;
}

void
capture_string_interner_free (CaptureStringInterner *self)
{
  g_string_chunk_free (self->texts);
  g_array_unref (self->pairs);
  g_free (self->slots);
  g_free (self);
}

guint
capture_string_interner_find (CaptureStringInterner *self, CaptureStringView first, CaptureStringView second)
{
  uint32_t hash = hash_pair (first, second);

  for (uint32_t i = hash & self->mask; self->slots[i].number != 0; i = (i + 1) & self->mask)
    {
      const Pair *pair = &g_array_index (self->pairs, Pair, self->slots[i].number - 1);

      if (self->slots[i].hash == hash && is_equal (pair->first, pair->first_size, first) &&
          is_equal (pair->second, pair->second_size, second))
        return self->slots[i].number - 1;
    }

  return CAPTURE_STRING_NOT_FOUND;
}

static void
insert_slot (CaptureStringInterner *self, Slot slot)
{
  uint32_t i = slot.hash & self->mask;

  while (self->slots[i].number != 0)
    i = (i + 1) & self->mask;
  self->slots[i] = slot;
}

static void
grow_table (CaptureStringInterner *self)
{
  g_autofree Slot *old = self->slots;
  uint32_t n_old = self->mask + 1;

  self->mask = 2 * n_old - 1;
  self->slots = g_new0 (Slot, (size_t) self->mask + 1);
  for (uint32_t i = 0; i < n_old; i++)
    if (old[i].number != 0)
      insert_slot (self, old[i]);
}

static const char *
copy_string (CaptureStringInterner *self, CaptureStringView text)
{
  return text.size > 0 ? g_string_chunk_insert_len (self->texts, text.bytes, (gssize) text.size) : "";
}

guint
capture_string_interner_add (CaptureStringInterner *self, CaptureStringView first, CaptureStringView second)
{
  Pair pair = { copy_string (self, first), copy_string (self, second), (uint32_t) first.size,
                (uint32_t) second.size };

  if (self->pairs->len > self->mask / 2)
    grow_table (self);

  g_array_append_val (self->pairs, pair);
  insert_slot (self, (Slot){ hash_pair (first, second), self->pairs->len });

  return self->pairs->len - 1;
}

void
capture_string_interner_get (CaptureStringInterner *self,
                             guint id,
                             CaptureStringView *first,
                             CaptureStringView *second)
{
  const Pair *pair = &g_array_index (self->pairs, Pair, id);

  *first = (CaptureStringView){ pair->first, pair->first_size };
  *second = (CaptureStringView){ pair->second, pair->second_size };
}
