/* Handles a thread's records while the pool is empty.
 *
 * A span that begins and ends within the overflow is dropped, and counted. A span that crosses either end of
 * the overflow keeps its record and timestamp, in the reserved slots at the end of the chunk. The spans
 * around a loss thus keep their durations and parents. Half of the slots are for zones, and half for async
 * spans and the drop counts of signals. All other records are counted by kind. Each record costs O(reserved
 * slots). */
#include "probe-drop-path.h"

#include <string.h>

#define ONE_HIT (UINT64_C (1) << CAPTURE_IMPL_TIME_SHIFT)

typedef struct
{
  CaptureChunk *chunk;
  uint64_t *records;
  uint32_t n;
} HeldRecords;

static HeldRecords
get_held (const ProbeThread *thread)
{
  HeldRecords held = { .chunk = thread->chunk, .n = thread->chunk->n_held };
  uint32_t n_records = held.chunk->n_records;

  /* The counts lie in memory that a collector can write. */
  if (n_records > thread->capacity - thread->n_reserved || held.n > thread->n_reserved)
    n_records = held.n = 0;

  held.records = probe_chunk_get_records (held.chunk) + n_records;
  return held;
}

static uint32_t
get_kind (uint64_t record)
{
  return (uint32_t) record & CAPTURE_RECORD_KIND_MASK;
}

static bool
append_record (const ProbeThread *thread, HeldRecords *held, uint64_t record)
{
  if (held->n >= thread->n_reserved)
    return false;

  held->records[held->n] = record;
  __atomic_store_n (&held->chunk->n_held, held->n + 1, __ATOMIC_RELEASE);
  return true;
}

static void
remove_record (HeldRecords *held, uint32_t i)
{
  memmove (held->records + i, held->records + i + 1, (held->n - i - 1) * sizeof (uint64_t));
  __atomic_store_n (&held->chunk->n_held, held->n - 1, __ATOMIC_RELEASE);
}

static bool
hold_zone (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  if (thread->n_zones_held >= thread->n_reserved / 2 || !probe_time_fits (thread, hit->ticks) ||
      !append_record (thread, held, probe_make_record (thread, hit, tag)))
    return false;

  thread->n_zones_held++;
  return true;
}

static uint32_t
begin_zone (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  if (held->chunk->n_begins_dropped == 0 && hold_zone (thread, held, hit, tag))
    return 0;

  held->chunk->n_begins_dropped++;
  return 1;
}

static uint32_t
end_zone (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  if (held->chunk->n_begins_dropped > 0)
    {
      held->chunk->n_begins_dropped--;
      return 0;
    }

  for (uint32_t i = held->n; i-- > 0;)
    if (capture_record_opens_zone (capture_probe_site_find (held->records[i])->kind,
                                   get_kind (held->records[i])))
      {
        remove_record (held, i);
        thread->n_zones_held--;
        return 1;
      }

  if (!hold_zone (thread, held, hit, tag))
    held->chunk->n_ends_dropped++;
  return 0;
}

/* The end of a scope that is not the innermost does not fit in one slot, so the scope is lost. */
static uint32_t
end_interleaved_scope (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  uint64_t start_ticks = hit->words[CAPTURE_SCOPE_END_START_TICKS];
  uint64_t begin =
      probe_make_record (thread, &(ProbeRecord){ NULL, CAPTURE_IMPL_RECORD_HIT, start_ticks }, tag);

  if (hit->words[CAPTURE_SCOPE_END_THREAD] == 0)
    return 0;
  if (hit->words[CAPTURE_SCOPE_END_THREAD] != held->chunk->thread ||
      start_ticks < held->chunk->overflow_ticks)
    return 1;

  for (uint32_t i = held->n; i-- > 0;)
    if (held->records[i] == begin)
      {
        remove_record (held, i);
        thread->n_zones_held--;
        return 1;
      }

  /* It was counted when its begin was dropped. */
  held->chunk->n_begins_dropped -= held->chunk->n_begins_dropped > 0;
  return 0;
}

static void
count_dropped_record (const ProbeThread *thread, CaptureDroppedKind kind)
{
  CaptureChunk *chunk = thread->chunk;

  /* A fallback chunk may never reach the collector. */
  if (thread->chunk_index == PROBE_NO_CHUNK)
    {
      __atomic_fetch_add (&capture_probe_segment.header->n_dropped[kind], 1, __ATOMIC_RELAXED);
      return;
    }

  chunk->n_values_dropped++;
  if (++chunk->n_dropped_low[kind] == 0)
    chunk->n_dropped_high[kind]++;
}

/* Returns false if the site has no drop count. */
static bool
increment_drop_count (HeldRecords *held, uint32_t tag)
{
  for (uint32_t i = held->n; i-- > 0;)
    if ((held->records[i] & (ONE_HIT - 1)) == tag + CAPTURE_RECORD_DROP_COUNT)
      {
        held->records[i] += ONE_HIT;
        return true;
      }

  return false;
}

/* Tells the collector which counter, frame, flow or span with an id is no longer up to date. */
static void
list_dropped_signal (const ProbeThread *thread, HeldRecords *held, uint32_t tag)
{
  if ((held->chunk->flags & CAPTURE_CHUNK_UNLISTED_SIGNALS) != 0 || increment_drop_count (held, tag))
    return;

  if (held->n - thread->n_zones_held >= thread->n_reserved / 4 ||
      !append_record (thread, held, ONE_HIT | (tag + CAPTURE_RECORD_DROP_COUNT)))
    held->chunk->flags |= CAPTURE_CHUNK_UNLISTED_SIGNALS;
}

/* Returns false if the record was not held: it was added to a drop count, or there was no slot for one. */
static bool
hold_async_record (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  uint32_t n_async = held->n - thread->n_zones_held;

  if (increment_drop_count (held, tag))
    return false;

  if (n_async < thread->n_reserved / 4 && probe_time_fits (thread, hit->ticks))
    return append_record (thread, held, probe_make_record (thread, hit, tag));

  if (n_async < thread->n_reserved / 2)
    append_record (thread, held, ONE_HIT | (tag + CAPTURE_RECORD_DROP_COUNT));
  else if (hit->site->kind == CAPTURE_IMPL_SITE_STOP)
    count_dropped_record (thread, CAPTURE_DROPPED_OTHER);
  return false;
}

static uint32_t
stop_async_span (ProbeThread *thread, HeldRecords *held, const ProbeRecord *hit, uint32_t tag)
{
  uint32_t key = capture_probe_site_find (tag)->key;

  for (uint32_t i = held->n; i-- > 0;)
    {
      const CaptureSegmentSite *site = capture_probe_site_find (held->records[i]);
      bool is_drop_count = get_kind (held->records[i]) == CAPTURE_RECORD_DROP_COUNT;

      if (site->kind != CAPTURE_IMPL_SITE_START || site->key != key)
        continue;

      if (is_drop_count && held->records[i] >= 2 * ONE_HIT)
        held->records[i] -= ONE_HIT;
      else
        remove_record (held, i);

      /* A start in a drop count was counted as lost when it was dropped. */
      return is_drop_count ? 0 : 1;
    }

  hold_async_record (thread, held, hit, tag);
  return 0;
}

/* Returns the number of spans lost. */
static uint32_t
hold_or_drop_record (ProbeThread *thread, const ProbeRecord *hit, uint32_t tag)
{
  uint32_t site_kind = hit->site->kind;
  HeldRecords held = get_held (thread);

  if (capture_record_opens_zone (site_kind, hit->record_kind))
    return begin_zone (thread, &held, hit, tag);
  if (capture_record_closes_zone (site_kind, hit->record_kind))
    return end_zone (thread, &held, hit, tag);
  if (capture_site_is_scope (site_kind))
    return end_interleaved_scope (thread, &held, hit, tag);
  if (site_kind == CAPTURE_IMPL_SITE_START)
    return hold_async_record (thread, &held, hit, tag) ? 0 : 1;
  if (site_kind == CAPTURE_IMPL_SITE_STOP)
    return stop_async_span (thread, &held, hit, tag);

  if (site_kind == CAPTURE_IMPL_SITE_COUNTER || site_kind == CAPTURE_IMPL_SITE_FRAME ||
      site_kind == CAPTURE_IMPL_SITE_FLOW_OUT || site_kind == CAPTURE_IMPL_SITE_FLOW_IN ||
      (site_kind >= CAPTURE_IMPL_SITE_START_ID && site_kind <= CAPTURE_IMPL_SITE_CANCEL_ID &&
       site_kind != CAPTURE_IMPL_SITE_DATA_ID))
    list_dropped_signal (thread, &held, tag);
  if (site_kind == CAPTURE_IMPL_SITE_START_ID)
    return 1;

  if (hit->site != &capture_probe_control_site)
    count_dropped_record (thread, probe_get_dropped_kind (site_kind));
  else if (hit->words[0] == CAPTURE_CONTROL_UNNAMED && hit->n_words == 2)
    count_dropped_record (thread, (CaptureDroppedKind) hit->words[1]);
  return 0;
}

void
capture_probe_overflow_add_record (ProbeThread *thread, const ProbeRecord *hit, uint32_t tag)
{
  if (hold_or_drop_record (thread, hit, tag) > 0)
    probe_count_lost_span (thread);
  thread->chunk->end_ticks = hit->ticks;
}

void
capture_probe_overflow_prepare_drop_path (ProbeThread *thread)
{
  uint32_t n_zone_slots = thread->n_reserved / 2;
  HeldRecords held;
  bool is_usable;

  if (thread->chunk == NULL || thread->chunk->overflow_ticks == 0)
    return;

  held = get_held (thread);
  thread->drop.held_records = held.records;
  thread->drop.min_held = held.n;
  thread->drop.max_held =
      held.n + (thread->n_zones_held < n_zone_slots ? n_zone_slots - thread->n_zones_held : 0);
  if (thread->drop.max_held > thread->n_reserved)
    thread->drop.max_held = thread->n_reserved;

  /* Otherwise, after each slow probe inside a zone, the zone's end would be slow too. */
  if (held.n > 0 && capture_record_opens_zone (capture_probe_site_find (held.records[held.n - 1])->kind,
                                               get_kind (held.records[held.n - 1])))
    thread->drop.min_held--;

  /* With these two at 0, the inline path calls the library without reading the counter. */
  is_usable = CAPTURE_IMPL_HAS_COUNTER && capture_probe_clock_is_counter ();
  thread->fast.epoch = is_usable ? 0 : thread->chunk_epoch;
  thread->fast.id = is_usable ? 0 : thread->scopes.thread_id;
}

uint32_t
capture_probe_overflow_count_open_spans (const ProbeThread *thread)
{
  HeldRecords held = get_held (thread);
  uint32_t n_committed = 0;

  for (uint32_t i = 0; i < held.n; i++)
    if (get_kind (held.records[i]) == CAPTURE_IMPL_RECORD_HIT &&
        probe_opens_span (capture_probe_site_find (held.records[i])->kind, CAPTURE_IMPL_RECORD_HIT))
      n_committed++;

  return n_committed;
}
