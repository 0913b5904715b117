/* A thread-safe LRU cache with a limit in bytes. Lookup and insertion are O(1).
 *
 * The values are g_atomic_rc_box blocks, so an evicted value stays valid while it is referenced. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureCache CaptureCache;

CaptureCache *capture_cache_new (size_t max_size, GDestroyNotify unref);
void capture_cache_free (CaptureCache *self);

/* Returns a new reference, or nullptr. */
gpointer capture_cache_find (CaptureCache *self, uint64_t key);

/* Adds a reference to @value. */
void capture_cache_add (CaptureCache *self, uint64_t key, gpointer value, size_t size);
