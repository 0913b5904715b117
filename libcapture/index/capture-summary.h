/* A summary is an inner node of the index: it describes a time range of one stream without its spans.
 *
 * It lists its children, which are blocks or lower summaries. Its aggregate and its cluster table are stored
 * separately, and read only by the queries that need them. */
#pragma once

#include "capture-call-tree-aggregate.h"

/* A reference to a block or a summary. */
typedef struct
{
  CaptureExtent extent;
  uint64_t offset; /* in the file for a block; in the summaries section for a summary */
  uint32_t size;
  uint32_t height; /* 0 for a block; a summary is higher than each of its children */

  /* The sum over its children, or 1. Validating it prevents a crafted index from referencing a node
   * repeatedly. */
  uint32_t n_blocks;
} CaptureIndexNode;

void capture_put_index_nodes (CaptureBuffer *out, const CaptureIndexNode *index_nodes, guint n_index_nodes);

/* Appends to @index_nodes. Fails @in unless all are lower than @height. */
void capture_get_index_nodes (CaptureCursor *in, GArray *index_nodes, uint32_t height);

typedef struct
{
  uint64_t offset; /* within an index section */
  uint32_t size;
} CaptureIndexRange;

/* Reference counted, and read-only. */
typedef struct
{
  uint32_t height;
  uint64_t n_blocks;
  GArray *index_nodes;
  CaptureIndexRange aggregate;
  CaptureIndexRange cluster_table;
  bool is_nested; /* as in the class of its stream; set by the store */
} CaptureSummary;

/* Replaces @block. */
void capture_summary_encode (const CaptureIndexNode *index_nodes,
                             guint n_index_nodes,
                             CaptureIndexRange aggregate,
                             CaptureIndexRange cluster_table,
                             CaptureBuffer *block);

/* Returns nullptr if the payload is malformed. */
CaptureSummary *capture_summary_decode (CaptureCursor payload, uint32_t height);
void capture_summary_unref (gpointer self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSummary, capture_summary_unref)
