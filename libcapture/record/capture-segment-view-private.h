/* The collector's side of a segment: validates it, maps it, and holds the lock that grants the right to
 * record it. Not thread-safe. */
#pragma once

#include "capture-trace.h"
#include "probe/capture-segment.h"
#include "writer/capture-writer.h"

#define CAPTURE_MAX_CHUNK_SIZE (1U << 24)
#define CAPTURE_MAX_SITES_SIZE ((uint64_t) CAPTURE_SITE_ALIGN << CAPTURE_SITE_ID_BITS)

typedef struct
{
  int fd;
  int pid; /* as the collector sees it */
  char name[CAPTURE_NAME_SIZE];
  CaptureSegmentLayout layout; /* a checked copy; the program can write the header at any time */
  CaptureSegmentHeader *header;
  char *memory;
  uint32_t epoch;
  bool is_secondary_reader; /* reads another collector's recording, through a second state array */

  /* A flight recorder reuses no unread chunk while this view exists. */
  bool is_flight;
  bool reads_history; /* false for a profiler inside the program, which skips the history */
  uint64_t oldest_ticks;
} CaptureSegmentView;

/* Takes ownership of @fd, even on failure, and acquires the collector's lock. Recording is not active yet,
 * unless the program activated it when it was launched.
 *
 * With @allow_secondary_reader, joins an active recording. */
CaptureSegmentView *capture_segment_view_new (int fd, int pid, bool allow_secondary_reader, GError **error);

/* Appends a view of each of @fds, an array of int, to @segments. Replaces each descriptor that it takes by
 * -1. */
bool capture_segment_view_append_all (GPtrArray *segments, GArray *fds, int pid, GError **error);

/* Ends the recording if it is still active, and releases the lock. */
void capture_segment_view_free (CaptureSegmentView *self);

void capture_segment_view_start_epoch (CaptureSegmentView *self);

/* Does nothing to a flight recorder. */
void capture_segment_view_end_epoch (CaptureSegmentView *self);

/* Lets a flight recorder reuse its chunks again. No chunk may be read afterwards. */
void capture_segment_view_unpin_history (CaptureSegmentView *self);

/* Adds a warning for each process that has reported in the header that it cannot be recorded. */
void capture_segment_view_report_unrecorded (CaptureSegmentView *self, CaptureWriter *writer);

/* Lets the program reuse the chunks that a secondary reader left unread when it was killed. */
void capture_segment_view_check_secondary_reader (CaptureSegmentView *self);

/* Makes the hooks stop recording @function until the next epoch. */
void capture_segment_view_mute_function (const CaptureSegmentView *self, uint32_t function);

/* Returns a retired chunk to the program's pool. */
void capture_segment_view_release_chunk (CaptureSegmentView *self, uint32_t index);

/* Flushes records that have been read from the CPU caches. Otherwise the chunk's next writer stalls on each
 * cache line until this core's copy is invalidated. Between cores that share no cache, that was measured to
 * make a probe 50 % slower; prefetching in the probe did not help. */
void capture_segment_view_evict_records (CaptureSegmentView *self, uint32_t index, uint32_t n_records);

/* Releases a free chunk's memory to the system. */
void capture_segment_view_discard_chunk (CaptureSegmentView *self, uint32_t index);

static inline uint8_t *
capture_segment_view_get_states (const CaptureSegmentView *self)
{
  return (uint8_t *) self->memory + self->layout.states_offset;
}

static inline const CaptureChunk *
capture_segment_view_get_chunk (const CaptureSegmentView *self, uint32_t index)
{
  return (const CaptureChunk *) (void *) (self->memory +
                                          capture_layout_get_chunk_offset (&self->layout, index));
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSegmentView, capture_segment_view_free)
