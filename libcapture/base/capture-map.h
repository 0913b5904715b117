/* An open-addressing hash map from pairs of ids to ids. Decoding a block does one lookup for every span, for
 * which GHashTable is several times slower and would allocate its keys. A zeroed map is empty. Not
 * thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct
{
  uint64_t key;
  uint32_t value; /* 0 in an unused entry */
} CaptureMapEntry;

typedef struct
{
  CaptureMapEntry *entries;
  uint32_t mask;
  uint32_t n_entries;
} CaptureMap;

/* @value must not be 0, and the pair must not be in the map. */
void capture_map_add (CaptureMap *self, uint32_t a, uint32_t b, uint32_t value);
void capture_map_clear (CaptureMap *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureMap, capture_map_clear)

static inline CaptureMapEntry *
capture_map_probe (const CaptureMap *self, uint64_t key)
{
  uint32_t i = (uint32_t) ((key ^ key >> 23) * UINT64_C (0x9e3779b97f4a7c15) >> 32) & self->mask;

  while (self->entries[i].key != key && self->entries[i].value != 0)
    i = (i + 1) & self->mask;

  return &self->entries[i];
}

/* Returns 0 if the pair is not in the map. */
static inline uint32_t
capture_map_find (const CaptureMap *self, uint32_t a, uint32_t b)
{
  return self->entries != nullptr ? capture_map_probe (self, (uint64_t) a << 32 | b)->value : 0;
}
