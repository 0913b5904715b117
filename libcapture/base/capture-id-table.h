/* A hash table from 64-bit ids to entries that the caller allocates, each of which embeds a link.
 *
 * The bucket is about the id modulo a prime, so consecutive ids use consecutive buckets, which keeps a large
 * table in the cache. A zeroed table is empty. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureIdLink CaptureIdLink;
struct _CaptureIdLink
{
  uint64_t id;
  CaptureIdLink *next;
};

typedef struct
{
  CaptureIdLink **buckets;
  uint64_t reciprocal; /* of n_buckets, in units of 2^-64; odd, so that no bit of an id is lost */
  uint32_t n_buckets;
  uint32_t n_entries;
} CaptureIdTable;

/* Frees the buckets, but not the entries. */
void capture_id_table_clear (CaptureIdTable *self);
void capture_id_table_grow (CaptureIdTable *self);

/* A division would take several times as long as these two multiplications. */
static inline CaptureIdLink **
capture_id_table_get_bucket (const CaptureIdTable *self, uint64_t id)
{
  /* The fraction of id / n_buckets. Its rounding error only matters to ids above 2^32, which it mixes. */
  uint64_t fraction = id * self->reciprocal;

  return &self->buckets[(fraction >> 32) * self->n_buckets >> 32];
}

/* Returns the pointer to the link of @id, or the null that ends its bucket. The table must have buckets. */
static inline CaptureIdLink **
capture_id_table_probe (const CaptureIdTable *self, uint64_t id)
{
  CaptureIdLink **position = capture_id_table_get_bucket (self, id);

  while (*position != nullptr && (*position)->id != id)
    position = &(*position)->next;

  return position;
}

static inline CaptureIdLink *
capture_id_table_find (const CaptureIdTable *self, uint64_t id)
{
  return self->n_entries > 0 ? *capture_id_table_probe (self, id) : nullptr;
}

/* Returns the link with the same id that @link has replaced, or null. */
static inline CaptureIdLink *
capture_id_table_insert (CaptureIdTable *self, CaptureIdLink *link)
{
  if (G_UNLIKELY (self->n_entries >= self->n_buckets / 2))
    capture_id_table_grow (self);

  CaptureIdLink **position = capture_id_table_probe (self, link->id);
  CaptureIdLink *replaced = *position;

  link->next = replaced != nullptr ? replaced->next : nullptr;
  *position = link;
  self->n_entries += replaced == nullptr;

  return replaced;
}

/* Returns the removed link, or null. */
static inline CaptureIdLink *
capture_id_table_remove (CaptureIdTable *self, uint64_t id)
{
  if (self->n_entries == 0)
    return nullptr;

  CaptureIdLink **position = capture_id_table_probe (self, id);
  CaptureIdLink *link = *position;

  if (link != nullptr)
    {
      *position = link->next;
      self->n_entries--;
    }

  return link;
}
