/* Implements capture-sample-cache-private.h. */
#include "capture-sample-cache-private.h"

#include <string.h>

constexpr guint N_ENTRIES = 16384;

CaptureCachedSample *
capture_sample_cache_intern_sample (CaptureSampleCache *self, guint root, CaptureStringView text)
{
  if (self->entries == nullptr)
    self->entries = g_new0 (CaptureCachedSample, N_ENTRIES);

  CaptureCachedSample *entry = &self->entries[capture_string_view_hash (root, text) % N_ENTRIES];
  if (entry->text != nullptr && entry->root == root && entry->size == text.size &&
      memcmp (entry->text, text.bytes, text.size) == 0)
    return entry;

  *entry = (CaptureCachedSample){ g_realloc (entry->text, text.size + 1), (guint) text.size, root };
  memcpy (entry->text, text.bytes, text.size);
  entry->text[text.size] = '\0';
  return entry;
}

void
capture_sample_cache_clear (CaptureSampleCache *self)
{
  for (guint i = 0; self->entries != nullptr && i < N_ENTRIES; i++)
    g_free (self->entries[i].text);
  g_clear_pointer (&self->entries, g_free);
}
