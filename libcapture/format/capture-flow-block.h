/* Encodes and decodes a flow block: the ends of flows that one thread recorded.
 *
 * Ends are stored unpaired, so writing one needs no state, and merged files need no special case;
 * query/capture-flow-matcher-private.h pairs them. A block starts with the range of its ids and a Bloom
 * filter, so that a search for an id reads a few bytes of it. */
#pragma once

#include "capture-stream-class.h"

typedef struct
{
  int64_t time_ns;
  uint64_t id;
  const CaptureSite *site; /* of the innermost span around it, or nullptr; owned by the trace */
  int64_t span_start_ns;   /* the start of that span */
  int64_t other_ns;        /* only in a version 1 file: the time of the other end */
  guint thread;            /* CaptureThread.id */
  CaptureFlowDirection direction;
  bool is_imported; /* an importer has paired it, and @id identifies a single arrow */
} CaptureFlowEnd;

#define CAPTURE_FLOW_NO_SITE G_MAXUINT

/* Returns the id of an imported arrow, which is equal at both of its ends. */
uint64_t capture_flow_compute_imported_id (guint thread, const CaptureSpanFlow *flow);

/* A zeroed encoder is empty. */
typedef struct
{
  CaptureExtent extent;
  int64_t last_ns;
  uint64_t last_ids[2]; /* by direction */
  CaptureBuffer ids;    /* as an array of uint64_t, for the filter */
  CaptureBuffer codes;
  CaptureBuffer time_deltas;
  CaptureBuffer id_deltas;
  CaptureBuffer span_offsets;
} CaptureFlowEncoder;

/* Ends may come in any order. @site replaces end->site, and may be CAPTURE_FLOW_NO_SITE. */
void capture_flow_encoder_add (CaptureFlowEncoder *self, const CaptureFlowEnd *end, guint site);

static inline bool
capture_flow_encoder_is_full (const CaptureFlowEncoder *self)
{
  return self->extent.n_spans >= 8192;
}

/* Replaces @block with the finished block, and resets the encoder, which must not be empty. */
void capture_flow_encoder_finish (CaptureFlowEncoder *self, guint thread, CaptureBuffer *block);
void capture_flow_encoder_clear (CaptureFlowEncoder *self);

/* The result has no spans, only flow_ends. Returns null if @payload is malformed. */
CaptureSpans *capture_flow_block_decode (const CaptureStreamClass *stream_class,
                                         CaptureCursor payload,
                                         CaptureCatalog *catalog);

static inline const CaptureFlowEnd *
capture_spans_get_flow_ends (const CaptureSpans *self, size_t *n_ends)
{
  *n_ends = self->flow_ends.size / sizeof (CaptureFlowEnd);
  return (const CaptureFlowEnd *) (const void *) self->flow_ends.data;
}

/* Returns false if the flow block at @offset of @fd has no end with @id. Does not verify the checksum. */
bool capture_flow_block_may_contain (int fd, uint64_t offset, uint64_t id);
