/* Copies the ends of flows. An end whose other end is outside the range is kept, since a merge may supply
 * that. */
#include "capture-slice-private.h"

#include "query/capture-flow-ends.h"
#include "writer/capture-writer-flows.h"

static bool
copy_end (const CaptureFlowEnd *end, gpointer user_data)
{
  CaptureSlice *slice = user_data;
  CaptureFlowEnd copy = *end;

  copy.thread = capture_slice_map_thread (slice, end->thread);
  copy.time_ns = capture_slice_map_time (slice, end->time_ns);
  copy.span_start_ns = capture_slice_map_time (slice, end->span_start_ns);
  capture_writer_write_flow_end (slice->writer, copy,
                                 end->site != nullptr ? capture_slice_map_site (slice, end->site)
                                                      : CAPTURE_FLOW_NO_SITE);

  return slice->writer->error == nullptr;
}

void
capture_slice_copy_flows (CaptureSlice *slice, CaptureStreamId id)
{
  CaptureThread thread;

  if (!capture_catalog_get_thread (slice->range.trace->catalog, id.owner, &thread))
    return;

  /* The writer has the earlier ends of the process from another source. */
  int64_t after_ns = MAX (slice->range.from_ns, capture_slice_get_covered_time (slice, thread.process));

  if (after_ns < slice->range.to_ns)
    capture_trace_scan_flow_ends (slice->range.trace, id.owner,
                                  (CaptureInterval){ after_ns + 1, slice->range.to_ns }, copy_end, slice,
                                  slice->range.cancellable);
}
