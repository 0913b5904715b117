/* Writes the flows of a Perfetto trace.
 *
 * A flow id in a span's event connects any two spans, but has no time of its own. So only imported flows use
 * those. A recorded flow is a pair of legacy events, which keep its times and bind to the enclosing zones. */
#include "capture-export-flows-private.h"
#include "capture-export-perfetto-private.h"

#include "base/capture-math.h"

/* clang-format off */
enum { EVENT_LEGACY = 6 };
enum { LEGACY_PHASE = 2, LEGACY_ID = 6, LEGACY_BINDS_TO_ENCLOSING = 12 };
/* clang-format on */

/* Keeps the ids in span events apart from the small numbers that a reader may give to legacy flows. */
constexpr uint64_t FIRST_SPAN_FLOW_ID = UINT64_C (1) << 48;

static bool
is_span_flow (const CaptureFlow *flow)
{
  return flow->in.is_imported && flow->out.site != nullptr && flow->in.site != nullptr;
}

static int
compare_spans (gconstpointer a, gconstpointer b)
{
  const CapturePerfettoSpanFlow *x = a;
  const CapturePerfettoSpanFlow *y = b;

  if (x->span_start_ns != y->span_start_ns)
    return CAPTURE_COMPARE (x->span_start_ns, y->span_start_ns);

  return x->thread != y->thread ? CAPTURE_COMPARE (x->thread, y->thread)
                                : CAPTURE_COMPARE (x->event, y->event);
}

static void
collect_span_flow (const CaptureFlow *flow, uint64_t id, gpointer span_flows)
{
  const CaptureFlowEnd *ends[] = { &flow->out, &flow->in };

  for (guint i = 0; i < G_N_ELEMENTS (ends) && is_span_flow (flow); i++)
    g_array_append_vals (span_flows,
                         &(CapturePerfettoSpanFlow){ ends[i]->span_start_ns, ends[i]->thread,
                                                     ends[i]->site->event->id, FIRST_SPAN_FLOW_ID + id,
                                                     flow->out.time_ns, i == 1 },
                         1);
}

static bool
is_recorded_end (const CaptureFlowEnd *end, gpointer user_data)
{
  return !end->is_imported;
}

bool
capture_perfetto_collect_span_flows (CaptureExportIterator *iterator, GArray *span_flows, GError **error)
{
  bool has_imported_end = false;

  for (guint thread = 0; thread < iterator->stats->n_threads && !has_imported_end; thread++)
    has_imported_end =
        !capture_trace_scan_flow_ends (capture_stats_get_trace (iterator->stats), thread,
                                       CAPTURE_INTERVAL_ALL, is_recorded_end, nullptr, iterator->cancellable);

  if (has_imported_end && !capture_export_foreach_flow (iterator, collect_span_flow, span_flows, error))
    return false;

  g_array_sort (span_flows, compare_spans);
  return true;
}

/* Perfetto connects a flow's events in time order, so a flow whose target span began before the flow did is
 * attached to that span's end event. */
void
capture_perfetto_put_span_flows (CapturePerfettoWriter *writer, const CaptureClippedSpan *clipped, guint type)
{
  const CapturePerfettoSpanFlow *flows = (const CapturePerfettoSpanFlow *) (void *) writer->span_flows->data;
  CapturePerfettoSpanFlow key = { clipped->span->start_ns, clipped->span->thread, clipped->event->id };
  guint index = 0;

  for (guint end_index = writer->span_flows->len; index < end_index;)
    {
      guint middle = index + (end_index - index) / 2;

      if (compare_spans (&flows[middle], &key) < 0)
        index = middle + 1;
      else
        end_index = middle;
    }

  for (; index < writer->span_flows->len && compare_spans (&flows[index], &key) == 0; index++)
    {
      const CapturePerfettoSpanFlow *flow = &flows[index];
      bool is_at_end = flow->is_incoming && type != TYPE_INSTANT && !clipped->is_open_ended &&
                       clipped->start_ns < flow->out_ns;

      if (is_at_end == (type == TYPE_END))
        capture_proto_put_fixed64 (writer->bytes, flow->is_incoming ? EVENT_ENDING_FLOW : EVENT_FLOW,
                                   flow->id);
    }
}

static void
write_legacy_event (CapturePerfettoWriter *writer, const CaptureFlowEnd *end, uint64_t id)
{
  guint track = capture_perfetto_writer_ensure_thread_track (writer, end->thread);

  capture_perfetto_writer_open_packet (writer, 0);
  capture_proto_put_uint (writer->bytes, PACKET_TIMESTAMP, (uint64_t) end->time_ns);
  writer->message = capture_proto_open (writer->bytes, PACKET_EVENT);
  capture_proto_put_uint (writer->bytes, EVENT_TRACK, track);
  capture_proto_put_string (writer->bytes, EVENT_CATEGORY, "flow");
  capture_proto_put_string (writer->bytes, EVENT_NAME, "flow");

  size_t legacy = capture_proto_open (writer->bytes, EVENT_LEGACY);
  capture_proto_put_uint (writer->bytes, LEGACY_PHASE, end->direction == CAPTURE_FLOW_OUT ? 's' : 'f');
  capture_proto_put_uint (writer->bytes, LEGACY_ID, id);
  if (end->direction == CAPTURE_FLOW_IN)
    capture_proto_put_uint (writer->bytes, LEGACY_BINDS_TO_ENCLOSING, true);
  capture_proto_close (writer->bytes, legacy);
  capture_perfetto_writer_write_packet (writer);
}

static void
write_timed_flow (const CaptureFlow *flow, uint64_t id, gpointer user_data)
{
  CapturePerfettoWriter *writer = user_data;

  if (is_span_flow (flow))
    return;

  write_legacy_event (writer, &flow->out, id);
  write_legacy_event (writer, &flow->in, id);
}

bool
capture_perfetto_write_timed_flows (CapturePerfettoWriter *writer, GError **error)
{
  return capture_export_foreach_flow (writer->iterator, write_timed_flow, writer, error);
}
