/* Hit testing: finds the span, or the idle range between two spans, at a time in a row. */
#include "format/capture-span-attributes.h"
#include "capture-lane-traversal-private.h"

typedef struct
{
  CaptureLaneTraversal traversal;
  CaptureSpans *spans; /* the block of the longest span so far */
  uint32_t index;
  CaptureBar best;
  CaptureBar bound; /* the cluster with the longest span that is known to be in the range */
} Picker;

static bool
cannot_contain_longest (CaptureLaneTraversal *traversal, const CaptureSpanCluster *cluster, guint height)
{
  const Picker *self = (const Picker *) traversal;

  return cluster->bar.longest_ns < self->bound.longest_ns || cluster->bar.longest_ns <= self->best.longest_ns;
}

static bool
has_longest_in_range (CaptureLaneTraversal *traversal, const CaptureSpanCluster *cluster, guint height)
{
  return capture_lane_traversal_overlaps (traversal, cluster->bar.longest_start_ns,
                                          cluster->bar.longest_start_ns + cluster->bar.longest_ns);
}

static bool
has_lower_summaries (CaptureLaneTraversal *traversal,
                     const CaptureIndexNode *index_node,
                     const CaptureSummary *summary)
{
  return summary->height > 1;
}

static void
raise_bound (CaptureLaneTraversal *traversal, guint row, const CaptureSpanCluster *cluster)
{
  Picker *self = (Picker *) traversal;

  if (has_longest_in_range (traversal, cluster, 0) && cluster->bar.longest_ns > self->bound.longest_ns)
    self->bound = cluster->bar;
}

static void
ignore_cluster (CaptureLaneTraversal *traversal, guint row, const CaptureSpanCluster *cluster)
{
}

static void
update_longest (CaptureLaneTraversal *traversal,
                guint row,
                const CaptureBar *bar,
                const CaptureSpans *spans,
                uint32_t index)
{
  Picker *self = (Picker *) traversal;

  if (bar->longest_ns <= self->best.longest_ns)
    return;

  g_clear_pointer (&self->spans, capture_spans_unref);
  self->spans = g_atomic_rc_box_acquire ((gpointer) spans);
  self->index = index;
  self->best = *bar;
}

CaptureSpan *
capture_lanes_pick (CaptureLanes *self,
                    CaptureRow row,
                    int64_t from_ns,
                    int64_t to_ns,
                    GCancellable *cancellable,
                    GError **error)
{
  Picker picker = { .traversal = { from_ns, to_ns, has_longest_in_range, raise_bound, update_longest,
                                   has_lower_summaries },
                    .best.longest_ns = -1,
                    .bound.longest_ns = -1 };
  bool is_done = capture_lanes_traverse (self, &row, 1, &picker.traversal, cancellable, error);
  int64_t bound_ns = MIN (picker.bound.longest_start_ns + picker.bound.longest_ns, to_ns);
  CaptureSpan *span;

  /* The summaries have given a lower bound on the longest span. Load that span, and then any that might be
   * longer. */
  picker.traversal =
      (CaptureLaneTraversal){ bound_ns, bound_ns, cannot_contain_longest, ignore_cluster, update_longest };
  if (is_done && picker.bound.longest_ns > picker.best.longest_ns)
    is_done = capture_lanes_traverse (self, &row, 1, &picker.traversal, cancellable, error);

  picker.traversal.from_ns = from_ns;
  picker.traversal.to_ns = to_ns;
  picker.bound.longest_ns = -1;
  is_done = is_done && capture_lanes_traverse (self, &row, 1, &picker.traversal, cancellable, error);

  g_autoptr (CaptureSpans) spans = picker.spans;
  if (!is_done || spans == nullptr)
    return nullptr;

  span = capture_span_new ();
  capture_spans_get_span (spans, picker.index, picker.best.end_ns, span);

  return span;
}

/* The traversal's range is the idle range, and narrows as spans are found. */
typedef struct
{
  CaptureLaneTraversal traversal;
  int64_t at_ns;
} IdleFinder;

static bool
excludes_idle_time (CaptureLaneTraversal *traversal, const CaptureSpanCluster *cluster, guint height)
{
  int64_t at_ns = ((const IdleFinder *) traversal)->at_ns;

  return cluster->bar.end_ns <= at_ns || cluster->bar.start_ns > at_ns;
}

static void
narrow_to_span (CaptureLaneTraversal *traversal,
                guint row,
                const CaptureBar *bar,
                const CaptureSpans *spans,
                uint32_t index)
{
  int64_t at_ns = ((const IdleFinder *) traversal)->at_ns;

  if (bar->end_ns <= at_ns)
    traversal->from_ns = MAX (traversal->from_ns, bar->end_ns);
  else if (bar->start_ns > at_ns)
    traversal->to_ns = MIN (traversal->to_ns, bar->start_ns);
}

static void
narrow_to_cluster (CaptureLaneTraversal *traversal, guint row, const CaptureSpanCluster *cluster)
{
  narrow_to_span (traversal, row, &cluster->bar, nullptr, 0);
}

bool
capture_lanes_find_idle (CaptureLanes *self,
                         CaptureRow row,
                         int64_t at_ns,
                         int64_t *from_ns,
                         int64_t *to_ns,
                         GCancellable *cancellable,
                         GError **error)
{
  IdleFinder finder = {
    { CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, excludes_idle_time, narrow_to_cluster, narrow_to_span }, at_ns
  };

  if (!capture_lanes_traverse (self, &row, 1, &finder.traversal, cancellable, error))
    return false;

  *from_ns = finder.traversal.from_ns;
  *to_ns = finder.traversal.to_ns;
  return true;
}
