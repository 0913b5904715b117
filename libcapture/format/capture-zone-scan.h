/* Scans a zone block, pairing begins with ends, and calls a function for each finished zone.
 *
 * Every exact query and the whole index depend on this loop, so it is inlined into each caller and kept
 * short: rare cases are handled out of line, and bounds are checked after the loop. Call _start(), then
 * _run() once. */
#pragma once

#include "capture-call-paths.h"
#include "capture-zone-block.h"

#define CAPTURE_LOOKUP_CACHE_SIZE 1024

typedef struct
{
  int64_t start_ns;
  uint32_t call_path;
} CaptureZoneFrame;

/* The last call path that an opcode resolved to. Most sites have one caller, so this avoids the tree
 * search. */
typedef struct
{
  uint64_t key; /* the parent call path and the opcode's bytes */
  uint32_t call_path;
} CaptureLookupCacheEntry;

/* Uses thread-local buffers, so a thread can run only one scan at a time. */
typedef struct
{
  uint32_t thread;
  CaptureExtent extent;
  uint32_t n_records;
  CaptureCursor attributes; /* the payload, from that column on */

  CaptureCallPaths *call_paths;
  CaptureZoneFrame *stack; /* the open zones, from entry 1 */
  uint32_t depth;

  CaptureCursor opcodes;
  CaptureCursor low_deltas;
  CaptureCursor high_deltas;
  CaptureLookupCacheEntry lookup_cache[CAPTURE_LOOKUP_CACHE_SIZE];
} CaptureZoneScan;

/* Decompresses the columns, and pushes the zones that are open at the block's start. Returns false if
 * @payload is malformed. */
bool capture_zone_scan_start (CaptureZoneScan *self, CaptureCursor payload);

/* Called for each zone at its end. Returns false to abort the scan. Until the scan has returned true, the
 * times are unvalidated: any value from 0 to twice CAPTURE_MAX_TIME_NS. */
typedef bool (*CaptureZoneEndFunc) (gpointer state,
                                    const CaptureZoneFrame *zone,
                                    int64_t end_ns,
                                    uint32_t opcode);

/* The slow paths of the loop. */
int64_t
capture_zone_scan_read_long_delta (CaptureZoneScan *self, const uint8_t *high, uint8_t low, int64_t time_ns);
uint32_t capture_zone_scan_handle_cache_miss (CaptureZoneScan *self,
                                              CaptureLookupCacheEntry *entry,
                                              uint64_t key,
                                              const uint8_t *at,
                                              uint32_t parent);

G_ALWAYS_INLINE static inline bool
capture_zone_scan_run_loop (CaptureZoneScan *self,
                            CaptureZoneEndFunc on_end,
                            gpointer state,
                            bool deltas_are_short,
                            bool opcodes_are_bytes)
{
  const uint8_t *opcodes = self->opcodes.at;
  const uint8_t *high = self->high_deltas.at;
  const uint8_t *const low_end = self->low_deltas.end;
  CaptureZoneFrame *top = self->stack + self->depth;
  int64_t time_ns = self->extent.from_ns;

  for (const uint8_t *low = self->low_deltas.at; low < low_end; low++)
    {
      uint64_t is_long = *low >> 7;
      uint32_t opcode = *opcodes;
      uint32_t call_path;
      uint64_t key;
      CaptureLookupCacheEntry *entry;

      /* Jitter can make deltas fall on either side of 128 ns at random, so that case must be branch-free. */
      if (deltas_are_short && G_LIKELY (!is_long))
        time_ns += *low;
      else if (G_LIKELY ((*low & *high) < 0x80))
        {
          time_ns += (int64_t) (*low + (is_long << 7) * ((uint64_t) *high - 1));
          high += is_long;
        }
      else
        {
          time_ns = capture_zone_scan_read_long_delta (self, high, *low, time_ns);
          high = self->high_deltas.at;
        }

      if (opcode < CAPTURE_OPCODE_BEGIN)
        {
          if (G_UNLIKELY (top->call_path == 0 || !on_end (state, top, time_ns, opcode)))
            return false;

          opcodes++;
          top--;
          continue;
        }

      is_long = opcodes_are_bytes ? 0 : opcode >> 7;
      opcode += (uint32_t) (is_long << 7) * opcodes[1];
      key = (uint64_t) top->call_path << 32 | opcode | is_long << 31;
      entry = &self->lookup_cache[opcode % CAPTURE_LOOKUP_CACHE_SIZE];
      call_path = entry->call_path;

      if (G_LIKELY (entry->key == key))
        opcodes += 1 + is_long;
      else if ((call_path =
                    capture_zone_scan_handle_cache_miss (self, entry, key, opcodes, top->call_path)) != 0)
        opcodes = self->opcodes.at;
      else
        return false;

      *++top = (CaptureZoneFrame) { time_ns, call_path };
    }

  self->depth = (uint32_t) (top - self->stack);

  return !self->opcodes.bad && opcodes <= self->opcodes.end && !self->high_deltas.bad &&
         high <= self->high_deltas.end && time_ns <= self->extent.to_ns;
}

/* Returns false if the block is malformed or @on_end aborted. The busiest threads produce the simplest
 * blocks, for which the loop is specialised. */
G_ALWAYS_INLINE static inline bool
capture_zone_scan_run (CaptureZoneScan *self, CaptureZoneEndFunc on_end, gpointer state)
{
  if (capture_cursor_get_remaining (&self->opcodes) != self->n_records)
    return capture_zone_scan_run_loop (self, on_end, state, false, false);

  return capture_cursor_get_remaining (&self->high_deltas) < self->n_records / 16
             ? capture_zone_scan_run_loop (self, on_end, state, true, true)
             : capture_zone_scan_run_loop (self, on_end, state, false, true);
}
