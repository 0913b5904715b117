/* Computes the stack of a thread's open zones from its records.
 *
 * The inline path keeps no stack. A flight recorder therefore applies each chunk to this stack when it
 * retires the chunk, and starts the next chunk with a copy of the stack. That chunk can then be decoded after
 * the earlier ones have been overwritten. O(1) for each record but the end of an interleaved scope; no
 * allocation. */
#pragma once

#include <stdbool.h>

#include "capture-segment.h"
#include "capture.h"

#define CAPTURE_MAX_OPEN_ZONES 2047

typedef struct
{
  uint32_t site; /* its id; 0 if it is not known */
  uint32_t key;
  uint64_t ticks;
} CaptureOpenRecord;

/* Up to zones[depth], this is the payload of a CAPTURE_CONTROL_OPEN_ZONES after its first word. */
typedef struct
{
  uint32_t depth;
  uint32_t n_too_deep;                                 /* deeper zones, which exceed the capacity of @zones */
  CaptureOpenRecord zones[CAPTURE_MAX_OPEN_ZONES + 1]; /* the outermost first */
} CaptureOpenZones;

/* A site table, of which @size bytes can be read. */
typedef struct
{
  const char *entries;
  size_t size;
} CaptureSiteTable;

static inline bool
capture_site_is_scope (uint32_t site_kind)
{
  return site_kind == CAPTURE_IMPL_SITE_SCOPE || site_kind == CAPTURE_SITE_FUNCTION;
}

/* These two are branchless, because the order of begins and ends is unpredictable. */
static inline bool
capture_record_opens_zone (uint32_t site_kind, uint32_t record_kind)
{
  return ((site_kind - CAPTURE_IMPL_SITE_SCOPE <= CAPTURE_IMPL_SITE_BEGIN - CAPTURE_IMPL_SITE_SCOPE) |
          (site_kind == CAPTURE_SITE_FUNCTION)) &
         (record_kind == CAPTURE_IMPL_RECORD_HIT);
}

static inline bool
capture_record_closes_zone (uint32_t site_kind, uint32_t record_kind)
{
  return (site_kind == CAPTURE_IMPL_SITE_END) | (record_kind == CAPTURE_IMPL_RECORD_LEAVE);
}

static inline const CaptureSegmentSite *
capture_site_table_find (CaptureSiteTable table, uint64_t record)
{
  static const CaptureSegmentSite unnamed = { .kind = CAPTURE_IMPL_SITE_SCOPE };
  size_t offset = (size_t) capture_record_get_site (record) * CAPTURE_SITE_ALIGN;

  if (offset == 0 || offset + sizeof unnamed > table.size)
    return &unnamed;

  /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a table without entries has size 0 */
  return (const CaptureSegmentSite *) (const void *) (table.entries + offset);
}

static inline size_t
capture_open_zones_get_size (const CaptureOpenZones *self)
{
  return offsetof (CaptureOpenZones, zones) + self->depth * sizeof (CaptureOpenRecord);
}

static inline void
capture_open_zones_push (CaptureOpenZones *self, CaptureOpenRecord zone)
{
  if (self->depth < CAPTURE_MAX_OPEN_ZONES)
    self->zones[self->depth++] = zone;
  else
    self->n_too_deep++;
}

/* Follows the writer's rule: an end closes the innermost zone with its @key and all zones inside that, or
 * nothing if there is none. A key of 0 (unknown name) matches any zone. */
static inline void
capture_open_zones_pop (CaptureOpenZones *self, uint32_t key)
{
  uint32_t depth = self->depth;

  if (self->n_too_deep > 0)
    {
      self->n_too_deep--;
      return;
    }

  if (depth > 0 && key != 0 && self->zones[depth - 1].key != 0)
    while (depth > 0 && self->zones[depth - 1].key != key)
      depth--;
  if (depth > 0)
    self->depth = depth - 1;
}

/* Removes the zone with @key that began at @start_ticks, if it is listed, and keeps those inside it. */
static inline void
capture_open_zones_remove (CaptureOpenZones *self, uint32_t key, uint64_t start_ticks)
{
  uint32_t depth = self->depth;

  if (self->n_too_deep > 0 && depth > 0 && start_ticks > self->zones[depth - 1].ticks)
    {
      self->n_too_deep--;
      return;
    }

  while (depth > 0 && (self->zones[depth - 1].ticks != start_ticks || self->zones[depth - 1].key != key))
    depth--;
  if (depth == 0)
    return;

  for (; depth < self->depth; depth++)
    self->zones[depth - 1] = self->zones[depth];
  self->depth--;
}

/* A task that the thread is in is listed as a zone with its enter's site, and its id in place of the ticks.
 * This removes the innermost one with its zones, unless @task_id is not NULL and differs from its id. */
static inline void
capture_open_zones_leave_task (CaptureOpenZones *self, CaptureSiteTable sites, const uint64_t *task_id)
{
  uint32_t depth = self->depth;

  while (depth > 0 && capture_site_table_find (sites, (uint64_t) self->zones[depth - 1].site << 2)->kind !=
                          CAPTURE_SITE_TASK_ENTER)
    depth--;
  if (depth == 0 || (task_id != NULL && *task_id != self->zones[depth - 1].ticks))
    return;

  self->depth = depth - 1;
  self->n_too_deep = 0;
}

/* @task_id is the payload of the record, or NULL. */
static inline void
capture_open_zones_apply_task_record (CaptureOpenZones *self,
                                      CaptureSiteTable sites,
                                      uint64_t record,
                                      const uint64_t *task_id)
{
  uint32_t kind = capture_site_table_find (sites, record)->kind;

  if (kind == CAPTURE_SITE_TASK_ENTER && task_id != NULL)
    capture_open_zones_push (self,
                             (CaptureOpenRecord) { capture_record_get_site (record), UINT32_MAX, *task_id });
  else if (kind == CAPTURE_SITE_TASK_LEAVE || kind == CAPTURE_SITE_TASK_END)
    capture_open_zones_leave_task (self, sites, task_id);
}

/* A sequence of records whose timestamps are relative to @base_ticks. */
typedef struct
{
  const uint64_t *words;
  uint32_t n_words;
  uint64_t base_ticks;
} CaptureRecordSlice;

/* Applies the records with index @i up to @end, stopping at the first one later than @max_ticks. Returns the
 * index of the first record that was not applied. */
static inline uint32_t
capture_open_zones_apply_records (CaptureOpenZones *self,
                                  CaptureSiteTable sites,
                                  CaptureRecordSlice run,
                                  uint32_t i,
                                  uint32_t end,
                                  uint64_t max_ticks)
{
  uint32_t depth = self->depth;

  for (; i < end; i++)
    {
      uint64_t record = __atomic_load_n (&run.words[i], __ATOMIC_RELAXED);
      uint32_t kind = (uint32_t) record & CAPTURE_RECORD_KIND_MASK;
      const CaptureSegmentSite *site = capture_site_table_find (sites, record);
      CaptureOpenRecord zone = { capture_record_get_site (record), site->key,
                                 run.base_ticks + (record >> CAPTURE_IMPL_TIME_SHIFT) };
      bool opens = capture_record_opens_zone (site->kind, kind);
      bool closes = capture_record_closes_zone (site->kind, kind);

      if (zone.ticks > max_ticks)
        break;

      if (__builtin_expect (site->kind >= CAPTURE_SITE_TASK_ENTER, 0))
        {
          self->depth = depth;
          capture_open_zones_apply_task_record (
              self, sites, record,
              kind == CAPTURE_RECORD_PAYLOAD && i + 2 < run.n_words ? &run.words[i + 2] : NULL);
          depth = self->depth;
        }

      if (kind == CAPTURE_RECORD_PAYLOAD)
        {
          uint32_t length = i + 1 < run.n_words ? (uint32_t) run.words[i + 1] : 0;

          if (capture_site_is_scope (site->kind) && length >= CAPTURE_SCOPE_END_TICKS &&
              i + 3 < run.n_words && run.words[i + 2 + CAPTURE_SCOPE_END_THREAD] != 0)
            {
              self->depth = depth;
              capture_open_zones_remove (self, zone.key, run.words[i + 2 + CAPTURE_SCOPE_END_START_TICKS]);
              depth = self->depth;
            }
          i = length < run.n_words - i - 1 ? i + 1 + length : run.n_words - 1;
        }
      else if (__builtin_expect (depth - 1 < CAPTURE_MAX_OPEN_ZONES - 1, 1) &&
               __builtin_expect (!(closes & (self->zones[depth - 1].key != zone.key)), 1))
        {
          self->zones[depth] = zone;
          depth += (uint32_t) opens - (uint32_t) closes;
        }
      else
        {
          self->depth = depth;
          if (opens)
            capture_open_zones_push (self, zone);
          else if (closes)
            capture_open_zones_pop (self, zone.key);
          depth = self->depth;
        }
    }

  self->depth = depth;
  return i;
}

/* Applies the held records and drop counts of an overflowed @chunk, whose capacity is @capacity records. */
static inline void
capture_open_zones_apply_overflow (CaptureOpenZones *self,
                                   CaptureSiteTable sites,
                                   const CaptureChunk *chunk,
                                   uint32_t capacity)
{
  uint32_t n_records = chunk->n_records;
  uint32_t n_held = chunk->n_held;
  uint32_t n_ends = chunk->n_ends_dropped;
  uint32_t n_begins = chunk->n_begins_dropped;

  if ((uint64_t) n_records + n_held <= capacity)
    capture_open_zones_apply_records (
        self, sites,
        (CaptureRecordSlice) { (const uint64_t *) (chunk + 1), n_records + n_held, chunk->base_ticks },
        n_records, n_records + n_held, UINT64_MAX);
  for (; n_ends > 0 && self->depth > 0; n_ends--)
    capture_open_zones_pop (self, 0);
  for (; n_begins > 0 && self->depth < CAPTURE_MAX_OPEN_ZONES; n_begins--)
    capture_open_zones_push (self, (CaptureOpenRecord) { .ticks = chunk->end_ticks });
  self->n_too_deep += n_begins;
}

_Static_assert (sizeof (CaptureOpenRecord) == 16 && offsetof (CaptureOpenZones, zones) == 8, "shared layout");
