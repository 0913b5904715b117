/* Assigns consecutive ids, from 0, to pairs of strings. An import does several lookups for each event, so
 * unlike GHashTable it takes keys that are neither copied nor NUL-terminated. Lookup is O(length). Not
 * thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CAPTURE_STRING_NOT_FOUND G_MAXUINT

typedef struct
{
  const char *bytes;
  size_t size;
} CaptureStringView;

typedef struct _CaptureStringInterner CaptureStringInterner;

CaptureStringInterner *capture_string_interner_new (void);
void capture_string_interner_free (CaptureStringInterner *self);

guint
capture_string_interner_find (CaptureStringInterner *self, CaptureStringView first, CaptureStringView second);

/* The pair must not be interned yet. */
guint
capture_string_interner_add (CaptureStringInterner *self, CaptureStringView first, CaptureStringView second);

/* Returns the interner's own copies, which are NUL-terminated. */
void capture_string_interner_get (CaptureStringInterner *self,
                                  guint id,
                                  CaptureStringView *first,
                                  CaptureStringView *second);

uint64_t capture_string_view_hash (uint64_t seed, CaptureStringView text);
