/* The decoded spans of one block: the common representation of every stream kind for the index and the
 * queries. */
#pragma once

#include "capture-block.h"
#include "capture-catalog.h"
#include "capture-span.h"
#include "base/capture-map.h"
#include "base/capture-math.h"

#define CAPTURE_MAX_BLOCK_RECORDS (1U << 20)
#define CAPTURE_MAX_DEPTH 65536

/* The time bounds of a block or a summary. A stream block's payload starts with the owner id and this. */
typedef struct
{
  int64_t first_ns; /* a lower bound on the starts of its finished spans */
  int64_t from_ns;  /* a lower bound on their ends */
  int64_t to_ns;    /* an upper bound on their ends */
  uint64_t n_spans;
} CaptureExtent;

void capture_put_extent (CaptureBuffer *out, const CaptureExtent *extent);
CaptureExtent capture_get_extent (CaptureCursor *in);

/* A node of the block's call tree. Parents precede their children, and entry 0 is the root. */
typedef struct
{
  uint32_t parent;
  uint32_t event;
  uint32_t level; /* the row of its spans: a zone's recursion depth, or an async span's slot */
  uint32_t depth; /* of a zone; 0 for the outermost */
  const CaptureSite *site;
} CaptureCallPath;

typedef struct
{
  int64_t start_ns;
  int64_t end_ns; /* undefined while it is open */
  uint32_t call_path : 26;
  uint32_t flags : 6; /* CaptureSpanFlags */
  uint32_t thread;
} CaptureDecodedSpan;

/* A span's encoded attributes, and the values derived from them. */
typedef struct
{
  const uint8_t *attributes;
  uint32_t attributes_size;
  bool has_value;
  double value;
  int64_t paused_ns;
  uint64_t flops;
  uint64_t bytes;
} CaptureSpanMetrics;

typedef struct _CaptureRemap CaptureRemap;

/* Reference counted, and read-only once it is complete. */
typedef struct
{
  CaptureDecodedSpan *spans; /* the finished ones in order of their ends, then the open ones */
  uint32_t n_finished;
  uint32_t n_spans;
  uint32_t n_allocated;
  bool is_plain; /* all are zones, and no finished one has flags or attributes */
  CaptureCallPath *call_paths;
  uint32_t n_call_paths;
  CaptureBuffer attributes; /* for each span that has any: its index, then its attributes as a byte string */
  CaptureSpanMetrics *span_metrics; /* one for each span; null if there are no attributes */
  uint32_t *end_thread_masks; /* for each span, its two threads XORed; null if all end where they began */
  CaptureBuffer flow_ends;    /* of a flow block: CaptureFlowEnd entries */
  const CaptureRemap *remap;  /* for the thread ids in its attributes, or null; see capture-remap.h */
} CaptureSpans;

CaptureSpans *capture_spans_new (uint32_t max_spans);
void capture_spans_unref (gpointer self);
size_t capture_spans_get_size (const CaptureSpans *self);

/* Returns the first finished zone that ends after @time_ns. O(log n). */
const CaptureDecodedSpan *capture_spans_seek_end (const CaptureSpans *self, int64_t time_ns);

/* Returns the index of each zone's parent, undefined for an outermost zone. Free the result with g_free(). */
uint32_t *capture_spans_find_parents (const CaptureSpans *self);

static inline const CaptureSpanMetrics *
capture_spans_get_metrics (const CaptureSpans *self, uint32_t index)
{
  static const CaptureSpanMetrics none = { 0 };

  return self->span_metrics != nullptr ? &self->span_metrics[index] : &none;
}

static inline const CaptureCallPath *
capture_spans_get_call_path (const CaptureSpans *self, uint32_t index)
{
  return &self->call_paths[self->spans[index].call_path];
}

/* Returns CAPTURE_NO_THREAD for an open span. */
static inline guint
capture_spans_get_end_thread (const CaptureSpans *self, uint32_t index)
{
  if (index >= self->n_finished)
    return CAPTURE_NO_THREAD;

  return self->spans[index].thread ^ (self->end_thread_masks != nullptr ? self->end_thread_masks[index] : 0);
}

/* An open span lasts until @open_end_ns. */
static inline int64_t
capture_spans_get_end (const CaptureSpans *self, uint32_t index, int64_t open_end_ns)
{
  return index < self->n_finished ? self->spans[index].end_ns
                                  : MAX (self->spans[index].start_ns, open_end_ns);
}

static inline CaptureBar
capture_spans_get_bar (const CaptureSpans *self, uint32_t index, int64_t open_end_ns)
{
  const CaptureSpanMetrics *span_metrics = capture_spans_get_metrics (self, index);
  int64_t start_ns = self->spans[index].start_ns;
  int64_t length_ns = capture_spans_get_end (self, index, open_end_ns) - start_ns;

  return (CaptureBar) { start_ns,
                        start_ns + length_ns,
                        MAX (length_ns - span_metrics->paused_ns, 0),
                        length_ns,
                        1,
                        self->spans[index].flags & ~(CAPTURE_SPAN_PLACEHOLDER | CAPTURE_SPAN_DETACHED),
                        span_metrics->value,
                        span_metrics->value,
                        capture_spans_get_call_path (self, index)->event,
                        start_ns };
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSpans, capture_spans_unref)
