#include "capture-map.h"

static void
grow_table (CaptureMap *self)
{
  g_autofree CaptureMapEntry *old = self->entries;
  uint32_t old_size = old != nullptr ? self->mask + 1 : 0;

  self->mask = MAX (4 * old_size, 16) - 1;
  self->entries = g_new0 (CaptureMapEntry, (gsize) self->mask + 1);

  for (uint32_t i = 0; i < old_size; i++)
    if (old[i].value != 0)
      *capture_map_probe (self, old[i].key) = old[i];
}

void
capture_map_add (CaptureMap *self, uint32_t a, uint32_t b, uint32_t value)
{
  uint64_t key = (uint64_t) a << 32 | b;

  if (self->entries == nullptr || self->n_entries > self->mask / 2)
    grow_table (self);

  *capture_map_probe (self, key) = (CaptureMapEntry){ key, value };
  self->n_entries++;
}

void
capture_map_clear (CaptureMap *self)
{
  g_free (self->entries);
  *self = (CaptureMap){ 0 };
}
