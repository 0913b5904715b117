/* The flight recorder (CAPTURE_FLIGHT): recording is always active, and chunks are reused in the order in
 * which they were retired.
 *
 * The pool therefore holds every thread's records that are later than oldest_ticks. A chunk that a collector
 * or a snapshot has yet to read is pinned: the recorder then grows into the rest of the buffer, and shrinks
 * again later. */
#include "probe-private.h"
#include "probe-scope-scan.h"

#include <string.h>

/* Enough for the small chunks that one large one displaces. */
#define MAX_EVICTIONS 40

static size_t
get_chunk_infos_size (const CaptureSegmentLayout *layout)
{
  return ((size_t) layout->n_small + layout->n_large) * sizeof (ProbeFlightChunkInfo);
}

bool
capture_probe_flight_start (ProbeSegment *segment)
{
  CaptureSegmentHeader *header = segment->header;
  CaptureClockSample now = capture_probe_clock_take_sample ();

  segment->flight.chunk_infos = capture_probe_allocate (get_chunk_infos_size (&segment->layout));
  if (segment->flight.chunk_infos == NULL)
    return false;

  header->flight_ticks = now.ticks;
  header->flight_ns = now.monotonic_ns;
  header->clock = capture_probe_clock_get_built_in ();
  header->last_epoch = CAPTURE_FLIGHT_EPOCH;
  __atomic_store_n (&header->active_epoch, CAPTURE_FLIGHT_EPOCH, __ATOMIC_RELEASE);

  return true;
}

void
capture_probe_flight_unmap (const ProbeSegment *parent)
{
  if (parent->flight.chunk_infos != NULL)
    capture_probe_free (parent->flight.chunk_infos, get_chunk_infos_size (&parent->layout));
}

/* Searches the chunks from index @first on that @region has committed. */
static void
find_oldest (uint32_t first, const ProbeRegion *region, uint32_t *oldest, uint64_t *oldest_ticks)
{
  const ProbeSegment *segment = &capture_probe_segment;
  uint32_t end = first + (uint32_t) (__atomic_load_n (&region->n_committed, __ATOMIC_ACQUIRE) /
                                     capture_layout_get_chunk_size (&segment->layout, first));

  for (uint32_t i = first; i < end; i++)
    {
      /* Minus 1, so that 0 (not retired) compares highest. */
      uint64_t ticks = __atomic_load_n (&segment->flight.chunk_infos[i].retired_ticks, __ATOMIC_RELAXED) - 1;

      if (ticks < *oldest_ticks)
        {
          *oldest = i;
          *oldest_ticks = ticks;
        }
    }
}

static bool
is_pinned (uint8_t state)
{
  return __atomic_load_n (&capture_probe_segment.flight.n_snapshots, __ATOMIC_SEQ_CST) != 0 ||
         (state != CAPTURE_CHUNK_RETAINED &&
          __atomic_load_n (&capture_probe_segment.header->flight_reader, __ATOMIC_SEQ_CST) != 0);
}

static void
advance_oldest_ticks (uint64_t ticks)
{
  uint64_t *oldest_ticks = &capture_probe_segment.header->oldest_ticks;
  uint64_t seen = __atomic_load_n (oldest_ticks, __ATOMIC_RELAXED);

  while (seen < ticks &&
         !__atomic_compare_exchange_n (oldest_ticks, &seen, ticks, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
    continue;
}

/* Returns false if no chunk can be evicted. Otherwise @index is the chunk, or PROBE_NO_CHUNK if another
 * thread claimed it first. */
static bool
evict_oldest (uint32_t *index)
{
  ProbeSegment *segment = &capture_probe_segment;
  uint64_t ticks = UINT64_MAX;
  uint32_t oldest = PROBE_NO_CHUNK;
  uint8_t state;

  *index = PROBE_NO_CHUNK;
  find_oldest (0, &segment->small_chunks, &oldest, &ticks);
  find_oldest (segment->layout.n_small, &segment->large_chunks, &oldest, &ticks);
  if (oldest == PROBE_NO_CHUNK)
    return false;

  state = __atomic_load_n (&probe_get_states ()[oldest], __ATOMIC_RELAXED);
  if (is_pinned (state))
    return false;
  if ((state != CAPTURE_CHUNK_RETIRED && state != CAPTURE_CHUNK_RETAINED) ||
      !capture_probe_pool_claim_at (oldest, state))
    return true;

  /* A reader sets its flag and then waits for CLAIMED chunks, so at least one side sees the other. The chunk
   * may also have been reused since it was found to be the oldest. */
  if (is_pinned (state) ||
      __atomic_load_n (&segment->flight.chunk_infos[oldest].retired_ticks, __ATOMIC_RELAXED) != ticks + 1)
    {
      /* Compare-and-swap, because a collector that had queued the chunk may have released it. */
      __atomic_compare_exchange_n (&probe_get_states ()[oldest], &(uint8_t){ CAPTURE_CHUNK_CLAIMED }, state,
                                   false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
      return true;
    }

  advance_oldest_ticks (ticks + 1);
  __atomic_store_n (&segment->flight.chunk_infos[oldest].retired_ticks, 0, __ATOMIC_RELAXED);
  *index = oldest;
  return true;
}

static void
discard_chunk (uint32_t index)
{
  ProbeSegment *segment = &capture_probe_segment;
  uint32_t size = capture_layout_get_chunk_size (&segment->layout, index);

  capture_platform_discard (probe_get_chunk (index), size);
  __atomic_fetch_sub (&segment->flight.n_bytes, size, __ATOMIC_RELAXED);
  capture_probe_pool_set_state (index, CAPTURE_CHUNK_FREE);
}

static uint32_t
claim_unused_chunk (bool is_large, bool allow_small)
{
  ProbeSegment *segment = &capture_probe_segment;
  uint32_t index = capture_probe_pool_claim (is_large, allow_small);

  if (index != PROBE_NO_CHUNK)
    __atomic_fetch_add (&segment->flight.n_bytes, capture_layout_get_chunk_size (&segment->layout, index),
                        __ATOMIC_RELAXED);

  return index;
}

static uint32_t
choose_chunk (bool is_large, bool must_be_large)
{
  const ProbeSegment *segment = &capture_probe_segment;
  uint32_t size = is_large ? segment->layout.large_size : segment->layout.small_size;
  uint32_t index = PROBE_NO_CHUNK;

  for (int i = 0; i < MAX_EVICTIONS && index == PROBE_NO_CHUNK; i++)
    {
      size_t n_bytes = __atomic_load_n (&segment->flight.n_bytes, __ATOMIC_RELAXED);

      if (n_bytes + size <= segment->flight.size)
        index = claim_unused_chunk (is_large, false);
      if (index != PROBE_NO_CHUNK || !evict_oldest (&index))
        break;

      /* Memory above the limit is released one chunk at a time, which bounds a probe's latency. */
      if (index != PROBE_NO_CHUNK && (capture_layout_get_chunk_size (&segment->layout, index) != size ||
                                      (n_bytes > segment->flight.size && i == 0)))
        {
          discard_chunk (index);
          index = PROBE_NO_CHUNK;
        }
    }

  return index != PROBE_NO_CHUNK ? index : claim_unused_chunk (is_large, !must_be_large);
}

uint32_t
capture_probe_flight_claim (const ProbeThread *thread, bool is_large)
{
  ProbeFlight *flight = &capture_probe_segment.flight;

  /* The open zones and the longest record must fit in the chunk together. */
  bool is_deep = capture_open_zones_get_size (&thread->open) > PROBE_SMALL_CHUNK_SIZE / 8;
  uint32_t index = choose_chunk (is_large || is_deep, is_deep);

  if (index != PROBE_NO_CHUNK)
    __atomic_store_n (&flight->chunk_infos[index].serial,
                      __atomic_add_fetch (&flight->serial, 1, __ATOMIC_SEQ_CST), __ATOMIC_RELAXED);

  return index;
}

void
capture_probe_flight_retire (uint32_t index, uint64_t ticks)
{
  __atomic_store_n (&capture_probe_segment.flight.chunk_infos[index].retired_ticks, ticks, __ATOMIC_RELAXED);
}

/* A bit for each site id, modulo the size, of which a scope has ended on another thread than it began on. */
static uint32_t migrating_sites[1024];
static bool has_migrating_sites;

void
capture_probe_flight_mark_migrating (uint32_t tag)
{
  uint32_t site = capture_record_get_site (tag);
  uint32_t *word = &migrating_sites[site / 32 % 1024];

  if ((__atomic_load_n (word, __ATOMIC_RELAXED) >> site % 32 & 1) != 0)
    return;

  __atomic_fetch_or (word, 1U << site % 32, __ATOMIC_RELAXED);
  __atomic_store_n (&has_migrating_sites, true, __ATOMIC_RELAXED);
}

/* A thread's own records do not show which of these scopes have ended, so they would accumulate. */
static void
remove_migrating_zones (CaptureOpenZones *open)
{
  uint32_t n_kept = 0;

  for (uint32_t i = 0; i < open->depth; i++)
    {
      uint32_t site = open->zones[i].site;

      if ((__atomic_load_n (&migrating_sites[site / 32 % 1024], __ATOMIC_RELAXED) >> site % 32 & 1) == 0)
        open->zones[n_kept++] = open->zones[i];
    }

  if (n_kept < open->depth)
    open->n_too_deep = 0;
  open->depth = n_kept;
}

static bool has_unlisted_scopes;

void
capture_probe_flight_disable_mirrors (void)
{
  if (!__atomic_load_n (&has_unlisted_scopes, __ATOMIC_RELAXED))
    __atomic_store_n (&has_unlisted_scopes, true, __ATOMIC_RELAXED);
}

enum
{
  SEEN_UNLISTED_ZONES = 1 << 0, /* records that change the open zones, but not the scope stack */
  SEEN_PAYLOADS = 1 << 1,
};

static uint32_t seen_site_kinds;

void
capture_probe_flight_add_site_kind (uint32_t site_kind)
{
  uint32_t added = SEEN_PAYLOADS;

  if (site_kind == CAPTURE_IMPL_SITE_BEGIN || site_kind == CAPTURE_IMPL_SITE_END)
    added = SEEN_UNLISTED_ZONES;
  else if (site_kind == CAPTURE_SITE_TASK_ENTER)
    added = SEEN_UNLISTED_ZONES | SEEN_PAYLOADS;
  else if (site_kind < CAPTURE_IMPL_SITE_DATA || site_kind == CAPTURE_IMPL_SITE_MARK ||
           capture_site_is_scope (site_kind))
    return;

  /* The words of a payload can cancel out a BEGIN in a mirror's count of records. */
  if (__atomic_or_fetch (&seen_site_kinds, added, __ATOMIC_RELAXED) == (SEEN_UNLISTED_ZONES | SEEN_PAYLOADS))
    capture_probe_flight_disable_mirrors ();
}

static uint32_t
get_scope_depth (const ProbeThread *thread)
{
  return (uint32_t) (thread->fast.innermost_scope - thread->scopes.entries);
}

void
capture_probe_flight_update_open_zones (ProbeThread *thread)
{
  bool needs_count = (__atomic_load_n (&seen_site_kinds, __ATOMIC_RELAXED) & SEEN_UNLISTED_ZONES) != 0;
  uint32_t n_records = thread->chunk->n_records;

  /* The count lies in memory that a collector can write. */
  if (n_records <= thread->n_applied || n_records > thread->capacity)
    return;

  if (__atomic_load_n (&has_unlisted_scopes, __ATOMIC_RELAXED) ||
      !probe_scope_mirror_apply (&thread->mirror, &thread->open, probe_get_sites (), thread->scopes.entries,
                                 get_scope_depth (thread),
                                 needs_count ? thread->fast.records + thread->n_applied : NULL,
                                 n_records - thread->n_applied))
    probe_scope_scan_apply_records (
        &thread->open, probe_get_sites (),
        (CaptureRecordSlice){ thread->fast.records, n_records, thread->fast.base_ticks }, thread->n_applied);
  thread->n_applied = n_records;
  thread->mirror.is_valid = false;

  if (__atomic_load_n (&has_migrating_sites, __ATOMIC_RELAXED))
    remove_migrating_zones (&thread->open);
}

void
capture_probe_flight_create_mirror (ProbeThread *thread)
{
  ProbeGuard guard;

  if (!probe_has_flight_recorder () || thread->chunk->n_records == 0)
    return;

  capture_probe_guard_enter (&guard);
  capture_probe_flight_update_open_zones (thread);
  thread->mirror =
      probe_scope_mirror_create (&thread->open, thread->scopes.entries, get_scope_depth (thread));
  capture_probe_guard_leave (&guard);
}

void
capture_probe_flight_write_open_zones (ProbeThread *thread)
{
  const CaptureOpenZones *open = &thread->open;
  size_t size = capture_open_zones_get_size (open);
  uint64_t *records = thread->fast.records;

  /* The list can be too long only if an overflow extended it after the chunk size was chosen. */
  if (!probe_has_flight_recorder () || open->depth == 0 ||
      size + PROBE_MAX_RECORD_TEXT + 64 > (thread->capacity - thread->n_reserved) * sizeof *records)
    return;

  records[0] = CAPTURE_RECORD_PAYLOAD;
  records[1] = 1 + size / sizeof *records;
  records[2] = CAPTURE_CONTROL_OPEN_ZONES;
  memcpy (records + 3, open, size);
  thread->chunk->n_records = 2 + (uint32_t) records[1];
}

/* The open zones of a thread that is calling fork(), for the child, whose thread state is wiped. */
static struct
{
  uint32_t owner; /* the fork's number, or 0 */
  CaptureOpenZones open;
} fork_state;

void
capture_probe_flight_prepare_fork (ProbeThread *thread, uint32_t fork_number)
{
  uint32_t no_owner = 0;

  if (thread->chunk == NULL || !__atomic_compare_exchange_n (&fork_state.owner, &no_owner, fork_number, false,
                                                             __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
    return;

  capture_probe_flight_update_open_zones (thread);
  memcpy (&fork_state.open, &thread->open, capture_open_zones_get_size (&thread->open));
  capture_open_zones_apply_overflow (&fork_state.open, probe_get_sites (), thread->chunk, thread->capacity);
}

void
capture_probe_flight_complete_fork (uint32_t fork_number, bool is_child)
{
  bool is_own = __atomic_load_n (&fork_state.owner, __ATOMIC_RELAXED) == fork_number;

  /* A child keeps the forking thread's zones, and discards those of a thread that forked concurrently. */
  if (is_own != is_child)
    fork_state.open.depth = fork_state.open.n_too_deep = 0;
  if (is_own || is_child)
    __atomic_store_n (&fork_state.owner, 0, __ATOMIC_RELEASE);
}

void
capture_probe_flight_inherit_zones (ProbeThread *thread)
{
  memcpy (&thread->open, &fork_state.open, capture_open_zones_get_size (&fork_state.open));
  fork_state.open.depth = fork_state.open.n_too_deep = 0;
}
