/* Assigns each open span of an event the lowest number that is free. A bitmap of two levels makes both
 * operations nearly O(1), in whichever order spans end. A zeroed allocator has every slot free. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct
{
  uint64_t *free_slots; /* a bit for each released slot */
  uint64_t *free_words; /* a bit for each word of free_slots that is not 0 */
  guint first_word;     /* the words of free_words before it are 0 */
  guint n_free;
  guint n_slots; /* ever acquired */
} CaptureSlotAllocator;

static inline void
capture_slot_allocator_clear (CaptureSlotAllocator *self)
{
  g_free (self->free_slots);
  g_free (self->free_words);
}

/* No slot is free, so both bitmaps are 0. They are full whenever n_slots is a power of two. */
static inline guint
capture_slot_allocator_append (CaptureSlotAllocator *self)
{
  guint slot = self->n_slots++;

  if (slot == 0 || (slot >= 64 && (slot & (slot - 1)) == 0))
    {
      capture_slot_allocator_clear (self);
      self->free_slots = g_new0 (uint64_t, MAX (slot / 32, 1));
      self->free_words = g_new0 (uint64_t, MAX (slot / 2048, 1));
    }

  return slot;
}

static inline guint
capture_slot_allocator_acquire (CaptureSlotAllocator *self)
{
  if (self->n_free == 0)
    return capture_slot_allocator_append (self);

  while (self->free_words[self->first_word] == 0)
    self->first_word++;

  uint64_t *words = &self->free_words[self->first_word];
  guint word = 64 * self->first_word + (guint) __builtin_ctzll (*words);
  uint64_t *slots = &self->free_slots[word];
  guint slot = 64 * word + (guint) __builtin_ctzll (*slots);

  *slots &= *slots - 1;
  *words &= *words - (*slots == 0);
  self->n_free--;

  return slot;
}

static inline void
capture_slot_allocator_release (CaptureSlotAllocator *self, guint slot)
{
  self->free_slots[slot / 64] |= UINT64_C (1) << slot % 64;
  self->free_words[slot / 4096] |= UINT64_C (1) << slot / 64 % 64;
  self->first_word = self->n_free++ == 0 ? slot / 4096 : MIN (self->first_word, slot / 4096);
}
