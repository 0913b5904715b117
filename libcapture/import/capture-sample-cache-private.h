/* Remembers the call tree node that the text of a sample stands for. A sampled profile repeats its stacks,
 * and one lookup here replaces one for each frame. It is direct-mapped, so its memory is bounded. */
#pragma once

#include "base/capture-string-interner.h"

/* Longer texts are not cached. */
constexpr size_t CAPTURE_MAX_CACHED_SAMPLE_SIZE = 2048;

typedef struct
{
  char *text;
  guint size;
  guint root;
  guint node; /* 0 if the caller has yet to set it */
} CaptureCachedSample;

/* A zeroed cache is empty. */
typedef struct
{
  CaptureCachedSample *entries;
} CaptureSampleCache;

/* Returns the entry for @text below @root, which replaces another if it is new. */
CaptureCachedSample *
capture_sample_cache_intern_sample (CaptureSampleCache *self, guint root, CaptureStringView text);

void capture_sample_cache_clear (CaptureSampleCache *self);
