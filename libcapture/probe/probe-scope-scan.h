/* A faster capture_open_zones_apply_records(), which skips complete scopes without reading their sites. Such
 * scopes are most of the records of any thread that is busy enough for the time to matter. */
#pragma once

#include "capture-open-zones.h"

/* Odd, so that a sequence of empty scopes is aligned to a begin after at most two strides. */
#define PROBE_SCOPE_SCAN_STRIDE 63

/* The begins without a matching end, from words[1] on. words[0] is a sentinel of 0, which no end matches. */
typedef struct
{
  uint32_t n_hits;
  uint64_t words[2 * PROBE_SCOPE_SCAN_STRIDE];
} ProbeScopeScan;

static inline bool
probe_scope_scan_is_hit (uint64_t record)
{
  return (record & CAPTURE_RECORD_KIND_MASK) == CAPTURE_IMPL_RECORD_HIT;
}

/* 0 if @record has the site and kind that end the scope which @hit began. */
static inline uint64_t
probe_scope_scan_compare_pair (uint64_t record, uint64_t hit)
{
  return (record - hit - (CAPTURE_IMPL_RECORD_LEAVE - CAPTURE_IMPL_RECORD_HIT)) &
         ((UINT64_C (1) << CAPTURE_IMPL_TIME_SHIFT) - 1);
}

/* Returns the index of the first record from @i on that it cannot pair, or that might not fit in @self. */
static inline uint32_t
probe_scope_scan_skip_pairs (ProbeScopeScan *self, CaptureRecordSlice run, uint32_t i)
{
  size_t n_hits = 0;
  uint32_t end = i;

  while (i == end && i < run.n_words && n_hits < PROBE_SCOPE_SCAN_STRIDE)
    {
      while (i + 1 < run.n_words && probe_scope_scan_is_hit (run.words[i]) &&
             probe_scope_scan_compare_pair (run.words[i + 1], run.words[i]) == 0)
        i += 2;

      /* Branchless, because the order of begins and ends is unpredictable. */
      for (end = run.n_words - i > PROBE_SCOPE_SCAN_STRIDE ? i + PROBE_SCOPE_SCAN_STRIDE : run.n_words;
           i < end; i++)
        {
          uint64_t record = __atomic_load_n (&run.words[i], __ATOMIC_RELAXED);
          uint64_t is_hit = probe_scope_scan_is_hit (record);

          if (__builtin_expect (
                  (probe_scope_scan_compare_pair (record, self->words[n_hits]) & (is_hit - 1)) != 0, 0))
            break;
          self->words[n_hits + 1] = record;
          n_hits += (size_t) (2 * is_hit - 1);
        }
    }

  self->n_hits = (uint32_t) n_hits;
  return i;
}

/* Has the effect of capture_open_zones_apply_records() on all the records from @i on. */
static inline void
probe_scope_scan_apply_records (CaptureOpenZones *open,
                                CaptureSiteTable sites,
                                CaptureRecordSlice run,
                                uint32_t i)
{
  ProbeScopeScan scan = { 0 };

  while (i < run.n_words)
    {
      uint32_t first = i;
      uint32_t n_plain;

      i = probe_scope_scan_skip_pairs (&scan, run, i);
      capture_open_zones_apply_records (open, sites,
                                        (CaptureRecordSlice) { scan.words, scan.n_hits + 1, run.base_ticks },
                                        1, scan.n_hits + 1, UINT64_MAX);

      /* Backs off where other kinds of probe end the scan early. */
      n_plain =
          scan.n_hits > 0 && i - first <= 2 * PROBE_SCOPE_SCAN_STRIDE ? 16 * PROBE_SCOPE_SCAN_STRIDE : 1;
      i = capture_open_zones_apply_records (
          open, sites, run, i, run.n_words - i > n_plain ? i + n_plain : run.n_words, UINT64_MAX);
    }
}
