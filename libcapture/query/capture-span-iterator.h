/* Iterates over the spans that match a filter, one stream after another. Reports and exports read single
 * spans through it; capture-span-cursor.h orders them across streams instead.
 *
 *   g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (trace, &filter, order, cancellable);
 *   while (capture_span_iterator_next (&iterator))
 *     use_span (iterator.span);
 *
 * It decodes only the blocks that the filter's bounds admit. Memory is one block plus O(nesting depth). An
 * iterator belongs to one thread, may block on disk I/O, and is safe while the trace grows. */
#pragma once

#include "capture-span-filter.h"
#include "index/capture-index.h"

typedef enum
{
  /* Each span once, by end, with a stream's open spans last. A process's marks and log lines keep the order
   * in which they were recorded. */
  CAPTURE_ORDER_BY_END,

  /* The same, but a zone also comes before its descendants, with is_end false and its end already known. The
   * ancestors of a matching zone are included. Meant for a single pass, so it caches no blocks. */
  CAPTURE_ORDER_NESTED,
} CaptureSpanOrder;

/* The state of CAPTURE_ORDER_NESTED. */
typedef struct
{
  uint32_t *parents; /* the index of each span's parent in the current block */
  uint32_t *path;    /* by depth, the indexes of the current span's ancestors and then its own */
  guint path_length;
  guint path_depth;    /* how much of the path is entered */
  guint n_entered;     /* the number of zones that have begun and not ended */
  guint n_kept;        /* how many of them remain once the path is entered */
  GPtrArray *overhang; /* CaptureSpan by depth: the zones that the current block leaves open */
  guint first_overhang;
} CaptureNesting;

typedef struct
{
  /* Valid until the next step. The span is not clipped to the filter's bounds. */
  const CaptureSpan *span;
  guint depth; /* 0 except for a zone within others */
  bool is_end;

  /*< private >*/
  CaptureTrace *trace;
  CaptureSpanFilter filter;
  CaptureSpanOrder order;
  GCancellable *cancellable;
  GArray *streams; /* CaptureStreamId */
  guint next_stream;
  CaptureStreamView view;
  CaptureIndexWalk walk;
  const CaptureSpans *block;
  uint32_t next_index;
  uint32_t end_index;
  bool is_in_blocks; /* false once it has reached the stream's open spans */
  bool is_nested;
  GPtrArray *stack; /* CaptureSpan by depth */
  CaptureNesting nesting;
} CaptureSpanIterator;

/* Copies @filter, and borrows @trace. */
CaptureSpanIterator capture_span_iterator_start (CaptureTrace *trace,
                                                 const CaptureSpanFilter *filter,
                                                 CaptureSpanOrder order,
                                                 GCancellable *cancellable);
void capture_span_iterator_clear (CaptureSpanIterator *self);

/* Returns false at the end, or at the first block boundary after cancellation. */
bool capture_span_iterator_next (CaptureSpanIterator *self);

/* Transfers ownership of the current span to the caller. Only for CAPTURE_ORDER_BY_END. */
CaptureSpan *capture_span_iterator_steal_span (CaptureSpanIterator *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureSpanIterator, capture_span_iterator_clear)
