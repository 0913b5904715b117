/* A thread's chunks: claims them from the pool or the output file, writes records, and retires them. */
#include "probe-private.h"

#include <string.h>

#define SYSTEM_NAME_LENGTH 15
#define N_SMALL_CHUNKS_FIRST 2
#define BUSY_CHUNK_COUNT 18
#define IN_FILE (UINT32_MAX - 1) /* a chunk index that means the output file */

/* How far a core's counter may lag behind the one that set a chunk's base, and stay on the inline path. */
#define BASE_MARGIN_TICKS (1U << 20)

/* During an overflow, only one hit in this many makes system calls. */
#define OVERFLOW_HITS_PER_CHECK 4096

/* Outlives the thread's state, so that probes in late destructors still belong to the same thread. */
typedef struct
{
  uint32_t generation;
  uint32_t number;
  uint32_t epoch;
  uint32_t next_sequence;
} Identity;

static PROBE_TLS Identity own_identity;

static Identity *
get_identity (void)
{
  return &PROBE_THREAD_LOCAL (own_identity);
}

/* A thread that fills its chunks gets larger ones, which take fewer system calls per record. */
static ProbeSlotClass
choose_slot_class (const ProbeThread *thread)
{
  const ProbeSlot *previous = &thread->slot;

  if (get_identity ()->next_sequence < N_SMALL_CHUNKS_FIRST)
    return PROBE_SLOT_SMALL;

  return get_identity ()->next_sequence >= BUSY_CHUNK_COUNT &&
                 previous->n_copied * sizeof (uint64_t) > previous->chunk_size / 2
             ? PROBE_SLOT_HUGE
             : PROBE_SLOT_LARGE;
}

static bool
has_file_chunk (const ProbeThread *thread)
{
  return thread->chunk != NULL && thread->chunk_index == IN_FILE;
}

static uint32_t
claim_chunk (ProbeThread *thread)
{
  bool is_large = get_identity ()->next_sequence >= N_SMALL_CHUNKS_FIRST;

  thread->seen_released = __atomic_load_n (&capture_probe_segment.header->n_released, __ATOMIC_ACQUIRE);
  if (capture_probe_output_owns_epoch (get_identity ()->epoch))
    return capture_probe_output_claim_chunk (thread, choose_slot_class (thread)) ? IN_FILE : PROBE_NO_CHUNK;

  return probe_has_flight_recorder () ? capture_probe_flight_claim (thread, is_large)
                                      : capture_probe_pool_claim (is_large, true);
}

/* The fallback chunk is private memory, so the segment header counts its dropped records until it is copied
 * to the pool. */
static bool
uses_fallback_chunk (const ProbeThread *thread)
{
  return thread->chunk != NULL && thread->chunk_index == PROBE_NO_CHUNK;
}

static void
use_chunk (ProbeThread *thread, uint32_t index)
{
  const CaptureSegmentLayout *layout = &capture_probe_segment.layout;
  bool is_large = index == IN_FILE ? thread->slot.slot_class != PROBE_SLOT_SMALL
                                   : index != PROBE_NO_CHUNK && index >= layout->n_small;

  if (index == PROBE_NO_CHUNK)
    thread->chunk = (CaptureChunk *) thread->fallback_chunk;
  else if (index == IN_FILE)
    thread->chunk = thread->slot.chunk;
  else
    thread->chunk = probe_get_chunk (index);

  thread->chunk_index = index;
  thread->capacity = index == IN_FILE
                         ? (uint32_t) ((thread->slot.chunk_size - sizeof (CaptureChunk)) / sizeof (uint64_t))
                         : capture_layout_get_capacity (layout, is_large ? layout->n_small : 0);
  thread->n_reserved = is_large ? PROBE_LARGE_N_RESERVED : PROBE_SMALL_N_RESERVED;
  thread->fast.records = probe_chunk_get_records (thread->chunk);
  thread->fast.n_records = &thread->chunk->n_records;
}

static void
publish_chunk (ProbeThread *thread)
{
  thread->chunk->sequence = get_identity ()->next_sequence++;
  if (thread->chunk_index != IN_FILE)
    capture_probe_pool_set_state (thread->chunk_index, CAPTURE_CHUNK_ACTIVE);
}

void
capture_probe_chunk_rename (ProbeThread *thread)
{
  CaptureChunk *chunk = thread->chunk;

  if (thread->name[0] == '\0')
    {
      chunk->flags |= CAPTURE_CHUNK_SYSTEM_NAME;
      if (!capture_platform_get_thread_name (chunk->name) && chunk->name[0] == '\0')
        {
          memcpy (chunk->name, capture_probe_segment.header->name, SYSTEM_NAME_LENGTH);
          __atomic_store_n (&capture_probe_segment.header->lacks_thread_names, 1, __ATOMIC_RELAXED);
        }
      return;
    }

  chunk->flags &= ~(uint32_t) CAPTURE_CHUNK_SYSTEM_NAME;
  memcpy (chunk->name, thread->name, sizeof chunk->name);
}

/* One populate call is cheaper than a page fault every 512 records. Chunks are claimed lowest first, so those
 * below the highest index that this recording has used are populated already. */
static void
populate_chunk (const ProbeThread *thread)
{
  ProbeSegment *segment = &capture_probe_segment;
  uint64_t mark = (uint64_t) get_identity ()->epoch << 32 | thread->chunk_index;

  if (thread->chunk_index >= IN_FILE || thread->chunk_index < segment->layout.n_small ||
      mark <= __atomic_load_n (&segment->populated_mark, __ATOMIC_RELAXED))
    return;

  __atomic_store_n (&segment->populated_mark, mark, __ATOMIC_RELAXED);
  capture_platform_populate (thread->chunk, segment->layout.large_size);
}

static void
open_chunk (ProbeThread *thread, uint32_t index, uint64_t ticks)
{
  /* The collector anchors a custom clock at the earliest base_ticks, so that must be an actual time. */
  uint64_t margin = capture_probe_clock_get_custom_frequency () != 0 ? 0 : BASE_MARGIN_TICKS;

  if (thread->tid == 0)
    {
      thread->tid = capture_platform_get_tid ();
      capture_probe_publish_thread_stack (thread);
    }

  use_chunk (thread, index);
  populate_chunk (thread);
  thread->chunk_epoch = thread->fast.epoch = get_identity ()->epoch;
  thread->fast.id = thread->scopes.thread_id;
  thread->fast.base_ticks = ticks > margin ? ticks - margin : 0;
  thread->n_zones_held = 0;
  thread->n_applied = 0;
  *thread->chunk = (CaptureChunk){ .epoch = get_identity ()->epoch,
                                   .thread = get_identity ()->number,
                                   .tid = thread->tid,
                                   .flags = CAPTURE_CHUNK_SCOPE_IDS,
                                   .base_ticks = thread->fast.base_ticks };
  if (get_identity ()->epoch == capture_probe_segment.fork_epoch &&
      (pid_t) thread->tid == capture_probe_segment.pid)
    thread->chunk->flags |= CAPTURE_CHUNK_FORKED;
  capture_probe_chunk_rename (thread);
  capture_probe_flight_write_open_zones (thread);

  if (index != PROBE_NO_CHUNK)
    publish_chunk (thread);
}

static void
retire_chunk (ProbeThread *thread, uint64_t ticks)
{
  /* Release: in a raw file, a reader that sees end_ticks must see the final record count. */
  __atomic_store_n (&thread->chunk->end_ticks, ticks, __ATOMIC_RELEASE);
  if (thread->chunk_index == IN_FILE)
    capture_probe_output_retire_chunk (thread);
  else if (!uses_fallback_chunk (thread))
    {
      if (probe_has_flight_recorder ())
        capture_probe_flight_retire (thread->chunk_index, ticks);
      capture_probe_pool_set_state (thread->chunk_index, CAPTURE_CHUNK_RETIRED);
    }
  thread->chunk = NULL;
}

static bool
move_fallback_to_pool (ProbeThread *thread)
{
  uint32_t index = claim_chunk (thread);

  if (index == PROBE_NO_CHUNK)
    return false;

  use_chunk (thread, index);
  memcpy (thread->chunk, thread->fallback_chunk, sizeof thread->fallback_chunk);
  thread->chunk->n_lost_in_header = thread->chunk->n_lost;
  publish_chunk (thread);

  return true;
}

static void
join_epoch (ProbeThread *thread, uint32_t epoch, uint64_t ticks)
{
  CaptureSegmentHeader *header = capture_probe_segment.header;

  if (thread->chunk != NULL)
    retire_chunk (thread, ticks);

  if (get_identity ()->generation != capture_probe_segment.generation)
    {
      get_identity ()->generation = capture_probe_segment.generation;
      get_identity ()->number = __atomic_add_fetch (&header->n_threads, 1, __ATOMIC_RELAXED);
      get_identity ()->epoch = 0;
      if (probe_has_flight_recorder () && capture_platform_get_tid () == (uint32_t) capture_probe_segment.pid)
        capture_probe_flight_inherit_zones (thread);
      __atomic_store_n (&header->custom_frequency, capture_probe_clock_get_custom_frequency (),
                        __ATOMIC_RELAXED);
      __atomic_store_n (&header->clock, capture_probe_clock_get_kind (), __ATOMIC_RELAXED);
    }

  if (get_identity ()->epoch != epoch)
    {
      get_identity ()->epoch = epoch;
      get_identity ()->next_sequence = 0;
    }

  capture_probe_scopes_join_epoch (thread, epoch, get_identity ()->number);
}

/* The number of open zones determines the minimum chunk size. The held records of an overflow can change
 * until the thread leaves the chunk. */
static uint32_t
claim_next_chunk (ProbeThread *thread)
{
  CaptureChunk *chunk = thread->chunk;
  uint32_t index;

  if (!probe_has_flight_recorder () || chunk == NULL)
    return claim_chunk (thread);

  capture_probe_flight_update_open_zones (thread);
  index = claim_chunk (thread);
  if (index != PROBE_NO_CHUNK)
    capture_open_zones_apply_overflow (&thread->open, probe_get_sites (), chunk, thread->capacity);

  return index;
}

/* Leaves the thread with a new chunk, or with an overflowed one. */
static void
change_chunk (ProbeThread *thread, uint32_t epoch, uint64_t ticks)
{
  uint32_t index = PROBE_NO_CHUNK;
  ProbeGuard guard;

  /* A signal handler that called longjmp() here would leave the pool inconsistent. */
  capture_probe_guard_enter (&guard);
  thread->fast.limit = 0;

  if (thread->chunk == NULL || thread->chunk_epoch != epoch)
    join_epoch (thread, epoch, ticks);

  /* The next chunk can then reuse the slot. If claiming it fails, the recording has ended anyway. */
  if (has_file_chunk (thread))
    retire_chunk (thread, ticks);

  if (!uses_fallback_chunk (thread) || move_fallback_to_pool (thread))
    index = claim_next_chunk (thread);

  if (index != PROBE_NO_CHUNK && thread->chunk != NULL)
    retire_chunk (thread, ticks);
  if (thread->chunk == NULL)
    open_chunk (thread, index, ticks);
  thread->n_hits_until_check = index == PROBE_NO_CHUNK ? OVERFLOW_HITS_PER_CHECK : 0;
  if (index == PROBE_NO_CHUNK)
    {
      thread->chunk->end_ticks = ticks;
      if (thread->chunk->overflow_ticks == 0)
        thread->chunk->overflow_ticks = ticks;
    }

  capture_probe_segment_check_collector (&capture_probe_segment, epoch);
  capture_probe_guard_leave (&guard);
}

static bool
needs_change (ProbeThread *thread, uint32_t epoch, uint64_t ticks, uint32_t n_words)
{
  const CaptureChunk *chunk = thread->chunk;

  if (chunk == NULL || thread->chunk_epoch != epoch ||
      (has_file_chunk (thread) && capture_probe_output_needs_new_chunk (thread)))
    return true;

  if (chunk->overflow_ticks != 0)
    return __atomic_load_n (&capture_probe_segment.header->n_released, __ATOMIC_RELAXED) !=
               thread->seen_released ||
           thread->n_hits_until_check-- == 0;

  return (uint64_t) chunk->n_records + n_words > thread->capacity - thread->n_reserved ||
         !probe_time_fits (thread, ticks) || ticks + PROBE_COUNTER_RESET_TICKS < thread->fast.base_ticks;
}

/* Excludes the slow path's time from the span that is beginning. That would put deferred or delayed records
 * out of order, so it is done only when there are none. */
static void
update_timestamp (const ProbeThread *thread, ProbeRecord *hit)
{
  uint64_t ticks = capture_probe_clock_read ();

  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  if (__atomic_load_n (&thread->n_deferred, __ATOMIC_RELAXED) == 0 && thread->delay.n_scopes == 0 &&
      probe_time_fits (thread, ticks))
    hit->ticks = ticks;
}

/* Substitutes the internal site for one that does not fit in the site table, so that zones still nest.
 * Returns false if there is nothing to write. */
static bool
replace_unnamed (uint32_t epoch, ProbeRecord *hit, uint64_t control_words[2])
{
  static CaptureImplSite unnamed_zone = { .kind = CAPTURE_IMPL_SITE_SCOPE };
  CaptureSegmentHeader *header = capture_probe_segment.header;

  /* The epoch has ended: the output file is full, not the site table. */
  if (__atomic_load_n (&header->active_epoch, __ATOMIC_RELAXED) != epoch)
    return false;

  if (capture_record_opens_zone (hit->site->kind, hit->record_kind))
    *hit = (ProbeRecord){ &unnamed_zone, CAPTURE_IMPL_RECORD_HIT, hit->ticks };
  else if (capture_record_closes_zone (hit->site->kind, hit->record_kind))
    *hit = (ProbeRecord){ &unnamed_zone, CAPTURE_IMPL_RECORD_LEAVE, hit->ticks };
  else
    {
      bool is_start = probe_opens_span (hit->site->kind, hit->record_kind);

      __atomic_fetch_add (&header->n_unnamed, is_start, __ATOMIC_RELAXED);
      control_words[0] = CAPTURE_CONTROL_UNNAMED;
      control_words[1] = probe_get_dropped_kind (hit->site->kind);
      *hit = (ProbeRecord){ &capture_probe_control_site, CAPTURE_RECORD_PAYLOAD, hit->ticks, control_words,
                            is_start ? 1 : 2 };
    }

  return true;
}

static void
write_record (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  bool is_control = hit->site == &capture_probe_control_site;
  bool was_slow = __atomic_load_n (&hit->site->tag, __ATOMIC_RELAXED) == 0;
  uint32_t tag = is_control ? 0 : capture_probe_site_get_tag (hit->site);
  uint64_t control_words[2];
  uint64_t *records;
  uint32_t n_words;
  uint32_t n;

  if (tag == 0 && !is_control && !replace_unnamed (epoch, hit, control_words))
    return;

  n_words = hit->record_kind == CAPTURE_RECORD_PAYLOAD
                ? 2 + hit->n_words + probe_count_text_words (hit->text_length)
                : 1;
  if (needs_change (thread, epoch, hit->ticks, n_words))
    {
      change_chunk (thread, epoch, hit->ticks);
      was_slow = true;
    }

  thread->mirror.is_valid = false;
  if (thread->has_clock_stepped_back)
    {
      thread->chunk->flags |= CAPTURE_CHUNK_CLOCK_STEPPED_BACK;
      thread->has_clock_stepped_back = false;
    }

  if (thread->chunk->overflow_ticks != 0)
    {
      capture_probe_overflow_add_record (thread, hit, tag);
      return;
    }

  /* Checked again, because the count lies in memory that a collector can write. */
  n = __atomic_load_n (&thread->chunk->n_records, __ATOMIC_RELAXED);
  if (n > thread->capacity - n_words)
    return;

  if (was_slow && probe_opens_span (hit->site->kind, hit->record_kind))
    update_timestamp (thread, hit);

  /* A scope is identified by the time in its record. */
  hit->ticks = thread->fast.base_ticks + probe_get_delta (thread, hit->ticks);

  records = thread->fast.records + n;
  records[0] = probe_make_record (thread, hit, tag);
  if (hit->record_kind == CAPTURE_RECORD_PAYLOAD)
    probe_store_payload (records + 1, hit);
  __atomic_store_n (&thread->chunk->n_records, n + n_words, __ATOMIC_RELEASE);

  if (has_file_chunk (thread) && capture_probe_output_needs_commit (thread))
    capture_probe_output_commit_record (thread);
}

/* Writes all but the start of the text in control records, and then @hit with the start. A collector that
 * does not know those records thus has a prefix of the text. */
static void
write_long_record (ProbeThread *thread, uint32_t epoch, const ProbeRecord *hit)
{
  uint32_t tail_length = hit->text_length - PROBE_MAX_RECORD_TEXT;
  ProbeRecord head = *hit;

  for (uint32_t offset = 0; offset < tail_length; offset += PROBE_MAX_RECORD_TEXT)
    {
      const uint64_t words[] = { CAPTURE_CONTROL_PAYLOAD_TAIL, offset / sizeof (uint64_t) };
      ProbeRecord part = { &capture_probe_control_site, CAPTURE_RECORD_PAYLOAD, hit->ticks, words, 2 };

      part.text = hit->text + PROBE_MAX_RECORD_TEXT + offset;
      part.text_length =
          tail_length - offset < PROBE_MAX_RECORD_TEXT ? tail_length - offset : PROBE_MAX_RECORD_TEXT;
      write_record (thread, epoch, &part);
      if (thread->chunk->overflow_ticks != 0)
        {
          capture_probe_overflow_add_record (thread, hit,
                                             __atomic_load_n (&hit->site->tag, __ATOMIC_ACQUIRE));
          return;
        }
    }

  head.flags |= probe_count_text_words (tail_length) << (CAPTURE_PAYLOAD_TAIL_SHIFT - 32);
  head.text_length = PROBE_MAX_RECORD_TEXT;
  write_record (thread, epoch, &head);
}

void
capture_probe_chunk_write (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  if (hit->text_length > PROBE_MAX_RECORD_TEXT)
    write_long_record (thread, epoch, hit);
  else
    write_record (thread, epoch, hit);
}

uint32_t
capture_probe_chunk_get_limit (const ProbeThread *thread)
{
  if (thread->chunk == NULL || thread->chunk->overflow_ticks != 0 || !capture_probe_clock_is_counter () ||
      (has_file_chunk (thread) && capture_probe_output_needs_commit (thread)))
    return 0;

  return thread->capacity - thread->n_reserved;
}

void
capture_probe_chunk_close (ProbeThread *thread)
{
  CaptureSegmentHeader *header = capture_probe_segment.header;

  if (thread->chunk == NULL)
    return;

  if (uses_fallback_chunk (thread) &&
      thread->chunk_epoch == __atomic_load_n (&header->active_epoch, __ATOMIC_RELAXED) &&
      !move_fallback_to_pool (thread))
    __atomic_fetch_add (&header->n_lost, capture_probe_overflow_count_open_spans (thread), __ATOMIC_RELAXED);

  capture_probe_chunk_rename (thread);
  thread->chunk->flags |= CAPTURE_CHUNK_THREAD_EXITED;
  retire_chunk (thread, capture_probe_clock_read ());
  if (probe_has_flight_recorder ())
    capture_probe_pool_notify_release ();
}

void
capture_probe_chunk_close_for_dead_thread (ProbeThread *thread)
{
  CaptureChunk *chunk = thread->chunk;

  if (chunk == NULL)
    return;

  if (uses_fallback_chunk (thread))
    __atomic_fetch_add (&capture_probe_segment.header->n_lost,
                        capture_probe_overflow_count_open_spans (thread), __ATOMIC_RELAXED);

  /* The exit time is unknown. A reader uses the later of this value and the last record's time. */
  chunk->flags |= CAPTURE_CHUNK_THREAD_EXITED;
  retire_chunk (thread, chunk->end_ticks != 0 ? chunk->end_ticks : chunk->base_ticks | 1);
}
