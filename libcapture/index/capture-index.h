/* The index: for each stream, a short list of nodes that together cover it.
 *
 * A new block is appended to its stream's list. Worker threads replace consecutive blocks by their summary,
 * and consecutive summaries by a higher one, so the list has O(log n) nodes. A query is correct in any state
 * of the list, so it never waits for the workers. One thread may add blocks, while any number read. */
#pragma once

#include "capture-index-walk.h"

/* The index is a cache, and one of another version is rebuilt. Raise this with any change to summaries or the
 * directory. Raise it too when a release starts to record a new stream kind: an older release that saves the
 * file keeps those blocks, but omits them from its index. */
#define CAPTURE_INDEX_VERSION 7

typedef struct _CaptureIndex CaptureIndex;

/* A snapshot of a stream. */
typedef struct
{
  CaptureStreamId id;
  GArray *index_nodes;
  CaptureSpans *open; /* its open spans, or nullptr */
  int64_t end_ns;     /* of its owner */
  CaptureStore *store;
} CaptureStreamView;

CaptureIndex *capture_index_new (CaptureStore *store, CaptureCatalog *catalog);
void capture_index_free (CaptureIndex *self);

/* Returns false if @block is malformed or its owner is undefined. */
bool capture_index_add_block (CaptureIndex *self,
                              CaptureStreamKind kind,
                              const CaptureBuffer *block,
                              uint64_t offset);

/* Makes the empty stream @id read the stream @source_id of @source in place. The store of @source must have
 * been added to that of @self as @source_number. No block may be added to either stream afterwards. */
void capture_index_link_stream (CaptureIndex *self,
                                CaptureStreamId id,
                                CaptureIndex *source,
                                CaptureStreamId source_id,
                                guint source_number);

/* Call this after the last block: summarises the remaining nodes, and waits. Returns false if cancelled. */
bool capture_index_finalize (CaptureIndex *self, GCancellable *cancellable, GError **error);

/* For a scratch trace that is read once, by the thread that writes it: disables summaries, and drops the
 * blocks whose spans all ended before @before_ns. Returns the offset of the first remaining block. */
uint64_t capture_index_discard_before (CaptureIndex *self, int64_t before_ns);

/* Returns the extent of all blocks. Only to_ns and n_spans are set, the latter for streams whose class
 * is_counted. */
CaptureExtent capture_index_get_extent (CaptureIndex *self);

/* Whether any stream of @kind has a block. */
bool capture_index_has_stream_kind (CaptureIndex *self, CaptureStreamKind kind);

/* Sets @block to the stream's first block that extends past @time_ns, without loading it. Returns false if
 * there is none. */
bool capture_index_find_block_after (CaptureIndex *self,
                                     CaptureStreamId id,
                                     int64_t time_ns,
                                     CaptureIndexNode *block);

/* Returns the number of open spans in the stream. Unlike a view, this caches nothing. */
uint32_t capture_index_count_open (CaptureIndex *self, CaptureStreamId id);

CaptureStreamView capture_index_get_view (CaptureIndex *self, CaptureStreamId id);
void capture_stream_view_clear (CaptureStreamView *self);

/* The walk borrows @self. */
static inline CaptureIndexWalk
capture_stream_view_walk (const CaptureStreamView *self, CaptureSpanBounds bounds, GCancellable *cancellable)
{
  return capture_index_walk_start (self->store, self->id.kind, self->index_nodes, bounds, cancellable);
}

/* These serialise the node lists, and restore them into an empty index. */
void capture_index_dump (CaptureIndex *self, CaptureBuffer *out);
bool capture_index_restore (CaptureIndex *self, CaptureCursor in, uint64_t max_blocks);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureStreamView, capture_stream_view_clear)
