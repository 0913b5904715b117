/* Updates a flight recorder's open zones from the thread's scope stack, instead of by pairing its records.
 *
 * That is valid for records of the inline path that are all of scopes, since each of those has pushed or
 * popped that stack. Any other inline record is a hit without a push, so counting the ends detects it. */
#pragma once

#include <string.h>

#include "capture-open-zones.h"

/* The state before a run of inline records. The entries above the anchor were then the innermost open zones.
 */
typedef struct
{
  bool is_valid;
  uint32_t depth; /* of the scope stack */
  uint32_t anchor_index;
  CaptureImplOpenScope anchor;
} ProbeScopeMirror;

/* @entries[0] is the scope stack's sentinel, and @entries[@depth] its innermost scope. */
static inline ProbeScopeMirror
probe_scope_mirror_create (const CaptureOpenZones *open, const CaptureImplOpenScope *entries, uint32_t depth)
{
  uint32_t index = depth;

  for (uint32_t i = open->depth;
       i > 0 && index > 0 && open->zones[i - 1].ticks == entries[index].start_ticks &&
       open->zones[i - 1].site == capture_record_get_site (entries[index].tag);
       i--)
    index--;

  return (ProbeScopeMirror) {
    open->n_too_deep == 0, depth, index, { entries[index].start_ticks, 0, entries[index].tag }
  };
}

static inline uint32_t
probe_scope_mirror_count_ends (const uint64_t *records, uint32_t n_records)
{
  typedef uint64_t Vector __attribute__ ((vector_size (16)));
  Vector sums[2] = { { 0 }, { 0 } };
  uint64_t sum = 0;
  uint32_t i = 0;

  for (; n_records - i >= 8; i += 8)
    {
      Vector a, b, c, d;

      memcpy (&a, records + i, sizeof a);
      memcpy (&b, records + i + 2, sizeof b);
      memcpy (&c, records + i + 4, sizeof c);
      memcpy (&d, records + i + 6, sizeof d);
      sums[0] += (a & (uint64_t) CAPTURE_IMPL_RECORD_LEAVE) + (b & (uint64_t) CAPTURE_IMPL_RECORD_LEAVE);
      sums[1] += (c & (uint64_t) CAPTURE_IMPL_RECORD_LEAVE) + (d & (uint64_t) CAPTURE_IMPL_RECORD_LEAVE);
    }
  for (; i < n_records; i++)
    sum += records[i] & CAPTURE_IMPL_RECORD_LEAVE;

  return (uint32_t) ((sum + sums[0][0] + sums[0][1] + sums[1][0] + sums[1][1]) / CAPTURE_IMPL_RECORD_LEAVE);
}

/* Applies @records, which are all that the inline path has written since @self was created. Returns false,
 * and does nothing, unless they are all of scopes above the anchor. @records may be NULL if only scopes
 * change the open zones. */
static inline bool
probe_scope_mirror_apply (const ProbeScopeMirror *self,
                          CaptureOpenZones *open,
                          CaptureSiteTable sites,
                          const CaptureImplOpenScope *entries,
                          uint32_t depth,
                          const uint64_t *records,
                          uint32_t n_records)
{
  if (!self->is_valid || depth < self->anchor_index ||
      entries[self->anchor_index].start_ticks != self->anchor.start_ticks ||
      entries[self->anchor_index].tag != self->anchor.tag ||
      (records != NULL &&
       n_records - 2 * probe_scope_mirror_count_ends (records, n_records) != depth - self->depth))
    return false;

  open->depth -= self->depth - self->anchor_index;
  for (const CaptureImplOpenScope *entry = entries + self->anchor_index + 1; entry <= entries + depth;
       entry++)
    capture_open_zones_push (open, (CaptureOpenRecord) { capture_record_get_site (entry->tag),
                                                         capture_site_table_find (sites, entry->tag)->key,
                                                         entry->start_ticks });

  return true;
}
