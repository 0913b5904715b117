/* The streams that one query reads. Each kind of stream is viewed once, on first use, so all cursors of a
 * query see the same spans while the trace grows.
 *
 * A block is addressed by its ordinal in its stream, in O(height of the index). The stream's open spans form
 * one more block, after the last. Not thread-safe. */
#pragma once

#include "index/capture-index.h"

typedef struct _CaptureSqlSnapshot CaptureSqlSnapshot;

typedef struct
{
  CaptureSqlSnapshot *snapshot;
  CaptureStreamView view;
  guint process;     /* or CAPTURE_NO_PROCESS */
  uint32_t n_blocks; /* also the ordinal of the block of open spans */
  bool is_nested;

  /* Computed on first use. */
  GArray *losses;      /* the interval set in which its thread dropped spans, or nullptr */
  GArray *deep_events; /* the ids of the events that have spans without a cluster row */
} CaptureSqlStream;

typedef struct
{
  CaptureSqlStream *stream;
  CaptureIndexNode node;
  uint32_t ordinal; /* of its first block */
} CaptureSqlNode;

constexpr uint32_t CAPTURE_SQL_NO_INDEX = UINT32_MAX;

/* What is known about the zones at one depth of a block. */
typedef struct
{
  uint32_t first_end; /* the index of the first finished zone at this depth or a lower one */

  /* Of the zone that the block inherits from the previous one. 0 until it is computed. */
  int64_t inherited_id;
  int64_t inherited_child_ns; /* plus 1 */

  /* Of the zone that the block leaves open. 0 until it is computed. */
  uint32_t end_ordinal;
  int64_t parent_id; /* the parent_id of its children; -1 for none */
} CaptureSqlDepth;

/* Reference counted. */
typedef struct
{
  CaptureSqlNode location;
  CaptureSpans *spans;
  uint32_t n_rows; /* its finished spans, or all of the block of open spans */

  /* Computed on first use. */
  uint32_t *parents;
  CaptureSqlDepth *depths;
  int64_t *child_ns;
  GArray *detached_index;
  GArray *task_index;
} CaptureSqlBlock;

/* A span, which holds a reference to its block unless noted. */
typedef struct
{
  CaptureSqlBlock *block; /* nullptr if there is no such span */
  uint32_t index;
} CaptureSqlSpan;

typedef struct
{
  int64_t pid;
  int64_t tid;
  bool is_loaded;
} CaptureSqlThread;

struct _CaptureSqlSnapshot
{
  CaptureTrace *trace;
  CaptureCatalog *catalog;
  GCancellable *cancellable; /* borrowed during a step */

  /*< private >*/
  GPtrArray *streams[CAPTURE_N_STREAM_KINDS];
  GArray *threads; /* CaptureSqlThread, by id */
  CaptureCache *blocks;
  GHashTable *locations; /* offset → CaptureSqlNode, for each block that has been loaded */
  bool has_losses;       /* CaptureSqlStream.losses is set */
};

CaptureSqlSnapshot *capture_sql_snapshot_new (CaptureTrace *trace);
void capture_sql_snapshot_free (CaptureSqlSnapshot *self);

/* Returns the CaptureSqlStream entries of @kind, by owner. */
const GPtrArray *capture_sql_snapshot_get_streams (CaptureSqlSnapshot *self, CaptureStreamKind kind);

/* Returns nullptr if the owner is undefined. */
CaptureSqlStream *capture_sql_snapshot_get_stream (CaptureSqlSnapshot *self, CaptureStreamId id);

/* Returns nullptr if the thread is undefined. The result is valid until the next call. */
const CaptureSqlThread *capture_sql_snapshot_get_thread (CaptureSqlSnapshot *self, guint id);

/* These return a new reference, or nullptr if the block does not exist or is corrupt. */
CaptureSqlBlock *capture_sql_node_load_block (const CaptureSqlNode *self);
CaptureSqlBlock *capture_sql_stream_load_block (CaptureSqlStream *self, uint32_t ordinal);
CaptureSqlBlock *capture_sql_snapshot_load_block_at (CaptureSqlSnapshot *self, uint64_t offset);

/* Returns a new reference, or nullptr if the summary is corrupt. */
CaptureSummary *capture_sql_node_load_summary (const CaptureSqlNode *self);

CaptureSqlNode capture_sql_stream_get_open_node (CaptureSqlStream *self);

/* Returns the ordinal of the first block from @min_ordinal on that may have a finished span within @bounds,
 * or n_blocks. */
uint32_t
capture_sql_stream_find_block (CaptureSqlStream *self, uint32_t min_ordinal, const CaptureSpanBounds *bounds);

void capture_sql_block_unref (gpointer self);

static inline bool
capture_sql_node_is_open (const CaptureSqlNode *self)
{
  return self->ordinal == self->stream->n_blocks;
}

static inline void
capture_sql_span_clear (CaptureSqlSpan *self)
{
  g_clear_pointer (&self->block, capture_sql_block_unref);
}

static inline const CaptureDecodedSpan *
capture_sql_span_get_decoded (CaptureSqlSpan self)
{
  return &self.block->spans->spans[self.index];
}

static inline const CaptureCallPath *
capture_sql_span_get_call_path (CaptureSqlSpan self)
{
  return capture_spans_get_call_path (self.block->spans, self.index);
}

/* An open span lasts until the end of its owner. */
static inline int64_t
capture_sql_span_get_end (CaptureSqlSpan self)
{
  return capture_spans_get_end (self.block->spans, self.index, self.block->location.stream->view.end_ns);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSqlBlock, capture_sql_block_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureSqlSpan, capture_sql_span_clear)
