/* See capture-edge-pool-private.h. */
#include "capture-edge-pool-private.h"

/* The size limit for the args of all edges in a pool. */
#define MAX_ARGS_SIZE ((size_t) 64 * 1024 * 1024)

CaptureImportEdge
capture_edge_pool_add (CaptureEdgePool *self, const CaptureSortRecord *record, int64_t time_ns)
{
  CaptureImportEdge edge = { time_ns, record->order, record->thread, record->name };

  if (self->args_size + record->text_size > MAX_ARGS_SIZE)
    capture_event_assembler_warn (self->assembler, CAPTURE_DIAGNOSTIC_IMPORT_OPEN_ARGS_TOO_LARGE,
                                  record->name);
  else if (record->text_size > 0)
    {
      edge.args = g_memdup2 (capture_sort_record_get_text (record), record->text_size);
      edge.args_size = record->text_size;
    }

  self->args_size += edge.args_size;
  self->n_edges++;
  return edge;
}

void
capture_edge_pool_remove (CaptureEdgePool *self, const CaptureImportEdge *edge)
{
  self->args_size -= edge->args_size;
  self->n_edges--;
  g_free (edge->args);
}

static bool
has_members (CaptureStringView object)
{
  return object.size > strlen ("{}") && object.bytes[0] == '{' && object.bytes[object.size - 1] == '}';
}

void
capture_edge_pool_queue_span (CaptureEdgePool *self,
                              const CaptureImportEdge *begin,
                              CaptureSortRecord span,
                              CaptureStringView end_args)
{
  CaptureStringView args = { begin->args, begin->args_size };
  g_autofree char *joined = nullptr;

  if (has_members (end_args) && has_members (args))
    {
      joined = g_malloc (args.size + end_args.size - 1);
      memcpy (joined, args.bytes, args.size - 1);
      memcpy (joined + args.size - 1, end_args.bytes, end_args.size);
      joined[args.size - 1] = ',';
      args = (CaptureStringView){ joined, args.size + end_args.size - 1 };
    }
  else if (has_members (end_args))
    args = end_args;

  span.major = begin->time_ns;
  span.order = begin->order;
  span.thread = begin->thread;
  span.name = begin->name;
  span.text_size = (uint32_t) args.size;
  capture_external_sort_add (self->assembler->sort_queues[CAPTURE_QUEUE_EVENTS], &span, args.bytes);
  capture_edge_pool_remove (self, begin);
}
