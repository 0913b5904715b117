/* Keeps begins and starts, with their args, until their ends are found, and then queues them as spans. The
 * memory for args is bounded. Not thread-safe. */
#pragma once

#include "capture-event-assembler-private.h"

typedef struct
{
  int64_t time_ns;
  uint64_t order;
  guint thread;
  guint name;
  char *args; /* or nullptr */
  size_t args_size;
  bool follows_stop; /* of a start: an unmatched stop with the same time precedes it */
  int64_t cut_ns;    /* of a begin that outlasts its parent: the time and order of the parent's end */
  uint64_t cut_order;
} CaptureImportEdge;

/* Accounts for the edges that are being kept. Initialize @assembler, and the rest with zeros. */
typedef struct
{
  CaptureEventAssembler *assembler;
  size_t args_size;
  guint n_edges;
} CaptureEdgePool;

/* Copies @record. Pass the result to one of the two functions below. */
CaptureImportEdge
capture_edge_pool_add (CaptureEdgePool *self, const CaptureSortRecord *record, int64_t time_ns);
void capture_edge_pool_remove (CaptureEdgePool *self, const CaptureImportEdge *edge);

/* Removes @begin, and queues @span with its time, order, thread, name and args, followed by @end_args. */
void capture_edge_pool_queue_span (CaptureEdgePool *self,
                                   const CaptureImportEdge *begin,
                                   CaptureSortRecord span,
                                   CaptureStringView end_args);

#define CAPTURE_NO_ARGS ((CaptureStringView) { nullptr, 0 })

static inline CaptureStringView
capture_sort_record_get_args (const CaptureSortRecord *record)
{
  return (CaptureStringView) { capture_sort_record_get_text (record), record->text_size };
}

/* Removes and returns an element of an array of CaptureImportEdge. */
static inline CaptureImportEdge
capture_edge_array_take (GArray *edges, guint index)
{
  CaptureImportEdge edge = g_array_index (edges, CaptureImportEdge, index);

  g_array_remove_index (edges, index);
  return edge;
}
