/* The drop path: what probe-overflow.c does with an ordinary begin or end, in O(1) and with few instructions.
 *
 * It replaces the inline path during an overflow, and must cost no more. It reads the counter only for a
 * begin, which pays for the call into the library. Each function does nothing and returns false if the slow
 * path is needed. */
#pragma once

#include "probe-private.h"

#define PROBE_DROP_INLINE __attribute__ ((always_inline)) static inline

/* Returns the calling thread if it uses the drop path, and otherwise NULL. */
PROBE_DROP_INLINE ProbeThread *
probe_drop_get_thread (void)
{
  CaptureImplThread *fast = PROBE_THREAD_LOCAL (capture_impl_v1_thread);

  return fast->epoch == 0 && fast->records != NULL && fast->busy == 0 ? (ProbeThread *) fast : NULL;
}

/* Marks the thread busy, and returns whether the pool is still empty. Call probe_drop_leave() either way. */
PROBE_DROP_INLINE bool
probe_drop_enter (ProbeThread *thread)
{
  thread->fast.busy = capture_impl_get_stack_pointer ();
  __atomic_signal_fence (__ATOMIC_SEQ_CST);

  /* The count is also 0 if a signal handler ended the overflow before the mark was set. */
  return CAPTURE_IMPL_LIKELY (thread->n_hits_until_check != 0) &&
         CAPTURE_IMPL_LIKELY (__atomic_load_n (&capture_probe_segment.header->n_released, __ATOMIC_RELAXED) ==
                              thread->seen_released);
}

PROBE_DROP_INLINE void
probe_drop_leave (ProbeThread *thread)
{
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  thread->fast.busy = 0;
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  if (CAPTURE_IMPL_UNLIKELY (__atomic_load_n (&thread->n_deferred, __ATOMIC_RELAXED) > 0))
    capture_impl_v1_settle ();
}

PROBE_DROP_INLINE void
probe_count_lost_span (const ProbeThread *thread)
{
  thread->chunk->n_lost++;
  if (CAPTURE_IMPL_UNLIKELY (thread->chunk_index == PROBE_NO_CHUNK))
    __atomic_fetch_add (&capture_probe_segment.header->n_lost, 1, __ATOMIC_RELAXED);
}

/* Holds the begin, and sets @ticks to its time. */
PROBE_DROP_INLINE bool
probe_drop_begin (ProbeThread *thread, uint32_t tag, uint64_t *ticks)
{
  CaptureChunk *chunk = thread->chunk;
  uint32_t n_held = chunk->n_held;
  uint64_t delta;

  if (CAPTURE_IMPL_UNLIKELY (tag == 0) ||
      CAPTURE_IMPL_UNLIKELY (__atomic_load_n (&capture_probe_segment.header->active_epoch,
                                              __ATOMIC_RELAXED) != thread->chunk_epoch))
    return false;

#if CAPTURE_IMPL_HAS_COUNTER
  *ticks = capture_impl_read_counter ();
#endif
  delta = *ticks - thread->fast.base_ticks;
  if (CAPTURE_IMPL_LIKELY (n_held < thread->drop.max_held) &&
      CAPTURE_IMPL_LIKELY (chunk->n_begins_dropped == 0) &&
      CAPTURE_IMPL_LIKELY (delta >> CAPTURE_IMPL_TIME_BITS == 0))
    {
      thread->drop.held_records[n_held] = delta << CAPTURE_IMPL_TIME_SHIFT | (tag + CAPTURE_IMPL_RECORD_HIT);
      __atomic_store_n (&chunk->n_held, n_held + 1, __ATOMIC_RELEASE);
      thread->n_zones_held++;
    }
  else if (*ticks >= thread->fast.base_ticks)
    {
      chunk->n_begins_dropped++;
      probe_count_lost_span (thread);
    }
  else
    return false;

  chunk->end_ticks = *ticks;
  thread->n_hits_until_check--;
  return true;
}

/* Drops the innermost zone, if its begin was dropped or was held by this path. */
PROBE_DROP_INLINE bool
probe_drop_end (ProbeThread *thread)
{
  CaptureChunk *chunk = thread->chunk;
  uint32_t n_held = chunk->n_held;

  if (CAPTURE_IMPL_UNLIKELY (chunk->n_begins_dropped > 0))
    {
      chunk->n_begins_dropped--;
      return true;
    }
  if (CAPTURE_IMPL_UNLIKELY (n_held <= thread->drop.min_held))
    return false;

  __atomic_store_n (&chunk->n_held, n_held - 1, __ATOMIC_RELEASE);
  thread->n_zones_held--;
  probe_count_lost_span (thread);
  return true;
}

/* For the innermost scope, which has @site and began at @start_ticks. */
PROBE_DROP_INLINE bool
probe_drop_scope_end (ProbeThread *thread, const CaptureImplSite *site, uint64_t start_ticks)
{
  bool is_dropped = probe_drop_enter (thread) &&
                    CAPTURE_IMPL_LIKELY (thread->fast.innermost_scope->start_ticks == start_ticks) &&
                    CAPTURE_IMPL_LIKELY (thread->fast.innermost_scope->tag ==
                                         __atomic_load_n (&site->tag, __ATOMIC_RELAXED)) &&
                    CAPTURE_IMPL_LIKELY (thread->fast.innermost_scope != thread->scopes.entries) &&
                    probe_drop_end (thread);

  if (CAPTURE_IMPL_LIKELY (is_dropped))
    thread->fast.innermost_scope--;
  probe_drop_leave (thread);
  return is_dropped;
}
