/* Implements capture-stored-ranges.h. */
#include "capture-stored-ranges.h"

#include "base/capture-math.h"
#include "capture-slice-private.h"
#include "format/capture-event-class.h"

/* Several times the error between two files' clocks. */
static constexpr int64_t MIN_GAP_NS = 1'000'000;

/* Each range costs a merge one block for each stream. */
static constexpr guint MAX_RANGES = 1024;

/* Appends @range, and joins it with the last entries that are less than @min_gap_ns from it. */
static void
append_range (GArray *ranges, CaptureMergeRange range, int64_t min_gap_ns)
{
  while (ranges->len > 0)
    {
      CaptureMergeRange last = g_array_index (ranges, CaptureMergeRange, ranges->len - 1);

      if (range.from_ns - last.to_ns >= min_gap_ns || last.from_ns - range.to_ns >= min_gap_ns)
        break;

      range = (CaptureMergeRange){ MIN (range.from_ns, last.from_ns), MAX (range.to_ns, last.to_ns) };
      g_array_set_size (ranges, ranges->len - 1);
    }

  g_array_append_val (ranges, range);
}

/* A range stops 1 ns before the spans that the trigger ended with it. They are then still open, and another
 * file can supply their true ends. */
static void
add_stream (GArray *ranges, CaptureTrace *trace, CaptureStreamId id, GCancellable *cancellable)
{
  g_auto (CaptureStreamView) view = capture_index_get_view (trace->index, id);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (&view, CAPTURE_SPAN_BOUNDS_ALL, cancellable);

  walk.caches_blocks = false;
  while (capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      {
        const CaptureDecodedSpan *span = &walk.content.spans->spans[i];
        const CaptureEvent *event = capture_spans_get_call_path (walk.content.spans, i)->site->event;
        bool may_be_clipped =
            ((span->flags & CAPTURE_SPAN_END_LOST) || capture_event_get_class (event)->has_value) &&
            span->end_ns > span->start_ns;

        append_range (ranges, (CaptureMergeRange){ span->start_ns - 1, span->end_ns - may_be_clipped },
                      MIN_GAP_NS);
      }

  for (uint32_t i = 0; view.open != nullptr && i < view.open->n_spans; i++)
    append_range (ranges, (CaptureMergeRange){ view.open->spans[i].start_ns - 1, view.end_ns }, MIN_GAP_NS);
}

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureMergeRange *) a)->from_ns, ((const CaptureMergeRange *) b)->from_ns);
}

GArray *
capture_trace_list_stored_ranges (CaptureTrace *self, GCancellable *cancellable)
{
  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  int64_t duration_ns = capture_trace_get_duration_ns (self);
  g_autoptr (GArray) losses = capture_trace_list_losses (self, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
  g_autoptr (GArray) unsorted = g_array_new (false, false, sizeof (CaptureMergeRange));
  GArray *ranges = g_array_new (false, false, sizeof (CaptureMergeRange));

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    for (guint owner = 0;
         owner < capture_totals_count_owners (&totals, capture_stream_get_class (kind)->owner_kind); owner++)
      add_stream (unsorted, self, (CaptureStreamId){ kind, owner }, cancellable);
  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);

      append_range (unsorted, (CaptureMergeRange){ loss->from_ns - 1, loss->to_ns }, MIN_GAP_NS);
    }
  append_range (unsorted, (CaptureMergeRange){ duration_ns - 1, duration_ns }, MIN_GAP_NS);

  g_array_sort (unsorted, compare_starts);
  for (int64_t min_gap_ns = MIN_GAP_NS; ranges->len == 0 || ranges->len > MAX_RANGES; min_gap_ns *= 2)
    {
      g_array_set_size (ranges, 0);
      for (guint i = 0; i < unsorted->len; i++)
        append_range (ranges, g_array_index (unsorted, CaptureMergeRange, i), min_gap_ns);
    }

  return ranges;
}
