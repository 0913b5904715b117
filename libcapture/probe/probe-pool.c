/* The segment's chunk pool: lock-free claims and state changes. A claim is O(chunks). Any thread. */
#include "probe-private.h"

static uint8_t *
get_secondary_states (void)
{
  return (uint8_t *) capture_probe_segment.memory + capture_probe_segment.layout.secondary_states_offset;
}

/* Called after the claim, so that a secondary reader that saw the chunk active is visible here. */
static bool
is_held_by_secondary_reader (uint32_t index)
{
  return __atomic_load_n (&capture_probe_segment.header->has_secondary_reader, __ATOMIC_SEQ_CST) != 0 &&
         __atomic_load_n (&get_secondary_states ()[index], __ATOMIC_ACQUIRE) != CAPTURE_CHUNK_FREE;
}

static bool
commit_chunk_memory (uint32_t index)
{
  ProbeSegment *segment = &capture_probe_segment;
  ProbeRegion *region = index < segment->layout.n_small ? &segment->small_chunks : &segment->large_chunks;
  uint64_t end = capture_layout_get_chunk_offset (&segment->layout, index + 1);

  return capture_probe_region_commit (region, segment, (size_t) (end - region->offset));
}

bool
capture_probe_pool_claim_at (uint32_t index, uint8_t state)
{
  uint8_t *states = probe_get_states ();

  /* Acquire, paired with the release in capture_segment_view_release_chunk(). */
  if (!__atomic_compare_exchange_n (&states[index], &state, CAPTURE_CHUNK_CLAIMED, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED))
    return false;

  if (!is_held_by_secondary_reader (index))
    return true;

  __atomic_store_n (&states[index], state, __ATOMIC_RELEASE);
  return false;
}

/* Takes the lowest free chunk, which is the likeliest to be mapped already. */
static uint32_t
claim_in_range (uint32_t first, uint32_t end)
{
  const uint8_t *states = probe_get_states ();

  for (uint32_t i = first; i < end; i++)
    if (__atomic_load_n (&states[i], __ATOMIC_RELAXED) == CAPTURE_CHUNK_FREE)
      {
        if (!commit_chunk_memory (i))
          break;
        if (capture_probe_pool_claim_at (i, CAPTURE_CHUNK_FREE))
          return i;
      }

  return PROBE_NO_CHUNK;
}

uint32_t
capture_probe_pool_claim (bool is_large, bool allow_small)
{
  const CaptureSegmentLayout *layout = &capture_probe_segment.layout;
  uint32_t first = is_large ? layout->n_small : 0;
  uint32_t index = claim_in_range (first, layout->n_small + layout->n_large);

  /* A busy thread leaves half of the small chunks for threads that have yet to start. */
  return index != PROBE_NO_CHUNK || !allow_small ? index : claim_in_range (first / 2, first);
}

void
capture_probe_pool_notify_release (void)
{
  __atomic_fetch_add (&capture_probe_segment.header->n_released, 1, __ATOMIC_RELEASE);
}

void
capture_probe_pool_set_state (uint32_t index, CaptureChunkState state)
{
  /* Release, paired with the acquire in the collector's scan of the states. */
  __atomic_store_n (&get_secondary_states ()[index], (uint8_t) state, __ATOMIC_RELEASE);
  __atomic_store_n (&probe_get_states ()[index], (uint8_t) state, __ATOMIC_RELEASE);
}
