#include "capture-cache.h"

typedef struct
{
  uint64_t key;
  gpointer value;
  size_t size;
  GList link;
} Entry;

struct _CaptureCache
{
  GMutex mutex;
  GHashTable *entries; /* a set of Entry, which starts with its key */
  GQueue by_use;       /* the most recent first */
  size_t size;
  size_t max_size;
  GDestroyNotify unref;
};

CaptureCache *
capture_cache_new (size_t max_size, GDestroyNotify unref)
{
  CaptureCache *self = g_new0 (CaptureCache, 1);

  g_mutex_init (&self->mutex);
  self->entries = g_hash_table_new (g_int64_hash, g_int64_equal);
  self->max_size = max_size;
  self->unref = unref;

  return self;
}

static void
evict_oldest (CaptureCache *self)
{
  Entry *entry = g_queue_pop_tail_link (&self->by_use)->data;

  g_hash_table_remove (self->entries, entry);
  self->size -= entry->size;
  self->unref (entry->value);
  g_free (entry);
}

void
capture_cache_free (CaptureCache *self)
{
  while (self->by_use.length > 0)
    evict_oldest (self);

  g_hash_table_unref (self->entries);
  g_mutex_clear (&self->mutex);
  g_free (self);
}

gpointer
capture_cache_find (CaptureCache *self, uint64_t key)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  Entry *entry = g_hash_table_lookup (self->entries, &key);

  if (entry == nullptr)
    return nullptr;

  g_queue_unlink (&self->by_use, &entry->link);
  g_queue_push_head_link (&self->by_use, &entry->link);

  return g_atomic_rc_box_acquire (entry->value);
}

void
capture_cache_add (CaptureCache *self, uint64_t key, gpointer value, size_t size)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (g_hash_table_contains (self->entries, &key))
    return;

  Entry *entry = g_new (Entry, 1);
  *entry = (Entry){ key, g_atomic_rc_box_acquire (value), size + sizeof *entry, { .data = entry } };
  g_hash_table_add (self->entries, entry);
  g_queue_push_head_link (&self->by_use, &entry->link);
  self->size += entry->size;

  while (self->size > self->max_size && self->by_use.length > 1)
    evict_oldest (self);
}
