/* The table of stream kinds. A stream is the sequence of blocks of one kind that belong to one owner.
 *
 * The index, recovery, range saves, merges and triggers handle a stream only through its class, so a new kind
 * is a constant and a row here, a block kind, and the code that writes and shows it. The table is constant.
 */
#pragma once

#include "capture-spans.h"

typedef enum
{
  CAPTURE_STREAM_ZONES,
  CAPTURE_STREAM_ASYNC_SPANS,
  CAPTURE_STREAM_SIGNALS,
  CAPTURE_STREAM_TRACK_ZONES,
  CAPTURE_STREAM_THREAD_STATES,
  CAPTURE_STREAM_SAMPLES,
  CAPTURE_STREAM_FLOWS,
  CAPTURE_N_STREAM_KINDS,
} CaptureStreamKind;

typedef struct
{
  CaptureStreamKind kind;
  guint owner; /* an id of the class's owner_kind */
} CaptureStreamId;

/* The layout of a block's payload. Several kinds of stream may share one. */
typedef enum
{
  CAPTURE_ENCODING_ZONE_BLOCK,
  CAPTURE_ENCODING_ASYNC_BLOCK,
  CAPTURE_ENCODING_FLOW_BLOCK, /* has no spans */
  CAPTURE_N_ENCODINGS,
} CaptureEncoding;

typedef struct _CaptureStreamClass CaptureStreamClass;
struct _CaptureStreamClass
{
  CaptureBlockKind block_kind;
  CaptureOwnerKind owner_kind; /* a range copy visits the stream only within its owner's lifetime */
  CaptureEncoding encoding;

  /* Returns null if @payload is malformed. */
  CaptureSpans *(*decode) (const CaptureStreamClass *self, CaptureCursor payload, CaptureCatalog *catalog);

  /* The block kind and decoder of file version 1, which is only read; or 0 and null if they are the same. */
  CaptureBlockKind v1_block_kind;
  CaptureSpans *(*decode_v1) (const CaptureStreamClass *self, CaptureCursor payload, CaptureCatalog *catalog);

  /* Its spans form a call tree: summaries have a row for each depth, and the last block has the open spans.
   * Otherwise they may overlap, and each block lists the changes to the set of open spans. */
  bool is_nested;
  bool has_values; /* summaries must keep the minimum and maximum value of its spans */
  bool is_counted; /* its spans are part of the trace's n_spans and n_unfinished */

  /* Its spans are parts of a thread's time, not measured durations, so a range copy keeps a clipped one like
   * any other. Of its events, only states and stalls have rows of their own in summaries. */
  bool is_observed;
};

const CaptureStreamClass *capture_stream_get_class (CaptureStreamKind kind);

/* Sets @kind, or returns false if blocks of @block_kind hold no stream that this version knows. */
bool capture_stream_find_by_block (guint block_kind, CaptureStreamKind *kind);

/* Reads and decodes the block of @size bytes at @offset. Returns null unless it is an intact block of a
 * stream of @kind. */
CaptureSpans *capture_stream_read_block (CaptureStreamKind kind,
                                         int fd,
                                         uint64_t offset,
                                         uint32_t size,
                                         CaptureCatalog *catalog);
