/* What a statistics-only trace stores in place of a stream's spans: its aggregate over the whole recording.
 *
 * Unlike the index, this encoding is stable; docs/formats.md specifies it. Not thread-safe. */
#pragma once

#include "capture-call-tree-aggregate.h"

typedef struct
{
  CaptureAggregate aggregate; /* includes the open spans; its placeholders are not resolved */
  int64_t lifetime_ns;        /* of its thread, or the sum over merged threads; otherwise 0 */
  GArray *open_events;        /* guint: the open zones of a single thread, outermost first */
} CaptureStreamStatistics;

void capture_stream_statistics_init (CaptureStreamStatistics *self);
void capture_stream_statistics_clear (CaptureStreamStatistics *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureStreamStatistics, capture_stream_statistics_clear)

/* Appends the catalog entry that sets the statistics of stream @id. */
void capture_stream_statistics_encode (CaptureStreamStatistics *self, CaptureStreamId id, CaptureBuffer *out);

/* Loads the statistics of stream @id into the empty @self, which stays empty if the stream has none. A
 * malformed entry adds a diagnostic to @catalog. */
void
capture_stream_statistics_load (CaptureStreamStatistics *self, CaptureCatalog *catalog, CaptureStreamId id);

/* Adds the finished zones of a block to @aggregate without materialising them. Returns false, with no effect,
 * unless the block is a tight loop's. */
bool capture_aggregate_try_add_zone_block (CaptureAggregate *aggregate,
                                           CaptureCursor payload,
                                           CaptureCatalog *catalog);
