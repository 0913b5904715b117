/* Implements capture-export-flows-private.h. */
#include "capture-export-flows-private.h"

typedef struct
{
  CaptureExportIterator *iterator;
  CaptureExportedFlowFunc func;
  gpointer user_data;
  uint64_t n_flows;
} FlowExport;

static bool
is_exported (const CaptureExportIterator *iterator, const CaptureFlowEnd *end)
{
  return capture_export_iterator_has_thread (iterator, end->thread) &&
         (end->site == nullptr || capture_filtered_stats_has_event (iterator->filtered, end->site->event));
}

static bool
export_flow (const CaptureFlow *flow, gpointer user_data)
{
  FlowExport *self = user_data;

  if (is_exported (self->iterator, &flow->out) && is_exported (self->iterator, &flow->in))
    self->func (flow, ++self->n_flows, self->user_data);

  return !capture_export_iterator_is_stopped (self->iterator);
}

bool
capture_export_foreach_flow (CaptureExportIterator *iterator,
                             CaptureExportedFlowFunc func,
                             gpointer user_data,
                             GError **error)
{
  return capture_trace_foreach_flow (
      capture_stats_get_trace (iterator->stats), iterator->stats->from_ns, iterator->stats->to_ns,
      export_flow, &(FlowExport){ iterator, func, user_data }, iterator->cancellable, error);
}
