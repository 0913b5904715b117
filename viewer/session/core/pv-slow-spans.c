#include "config.h"

#include "pv-slow-spans.h"

#include "format/capture-event-class.h"

/* A span is marked if it reaches all three thresholds: a multiple of its event's 99th percentile, a multiple
 * of the mean slowness of the other bars in its row, and a fraction of the row's highest slowness. */
#define MIN_EVENT_SLOWNESS 2
#define MIN_ROW_SLOWNESS 4
#define MIN_SHARE_OF_SLOWEST 0.5

/* A span this wide is visible without a marker. In a dense row of its own colour, it must be wide enough for
 * a label. */
#define MAX_WIDTH_PX 5
#define MAX_WIDTH_IN_DENSE_ROW_PX 30

/* The mean number of spans per bar from which a row is dense. */
#define DENSE_SPANS_PER_BAR 4

#define MAX_FOUND 16

typedef struct
{
  const CaptureStats *whole_stats;
  double max_ns;
  const CaptureEventStats *lane; /* of the last bar */
} Scorer;

static double
get_slowness (Scorer *self, const CaptureBar *bar)
{
  const CaptureEventStats *lane = self->lane;

  if ((bar->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST)) || (double) bar->longest_ns >= self->max_ns)
    return 0;

  if (lane == nullptr || lane->event->id != bar->event)
    lane = self->lane = capture_stats_find_event (self->whole_stats, bar->event);
  if (lane == nullptr || capture_event_get_class (lane->event)->is_signal || lane->figures.count == 0)
    return 0;

  /* A pause makes a span longer than its duration, which a suspension does not. */
  if ((bar->flags & CAPTURE_SPAN_PAUSED) && lane->figures.suspended_ns == 0)
    return 0;

  return (double) bar->longest_ns / (double) MAX (lane->figures.p99_ns, 1);
}

static void
insert_ranked (GArray *found, const PvSlowSpan *span)
{
  guint index = found->len;

  while (index > 0 && g_array_index (found, PvSlowSpan, index - 1).slowness < span->slowness)
    index--;

  g_array_insert_vals (found, index, span, 1);
  g_array_set_size (found, MIN (found->len, MAX_FOUND));
}

static bool
is_dense (const GArray *bars)
{
  uint64_t n_spans = 0;

  for (guint i = 0; i < bars->len; i++)
    n_spans += g_array_index (bars, CaptureBar, i).n_spans;

  return n_spans >= (uint64_t) DENSE_SPANS_PER_BAR * bars->len;
}

void
pv_slow_spans_collect (GArray *found,
                       const CaptureStats *whole_stats,
                       CaptureRow row,
                       const GArray *bars,
                       double pixel_ns)
{
  Scorer scorer = { whole_stats, pixel_ns * (is_dense (bars) ? MAX_WIDTH_IN_DENSE_ROW_PX : MAX_WIDTH_PX) };
  double top = 0;
  double sum = 0;
  guint n_scored = 0;

  for (guint i = 0; i < bars->len; i++)
    {
      double slowness = get_slowness (&scorer, &g_array_index (bars, CaptureBar, i));

      top = MAX (top, slowness);
      sum += slowness;
      n_scored += slowness > 0;
    }

  double threshold = MAX (MIN_EVENT_SLOWNESS, top * MIN_SHARE_OF_SLOWEST);
  if (n_scored > 1)
    threshold = MAX (threshold, MIN_ROW_SLOWNESS * (sum - top) / (n_scored - 1));

  for (guint i = 0; top >= threshold && i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      PvSlowSpan span = { row, bar->event, get_slowness (&scorer, bar), bar->longest_start_ns,
                          bar->longest_start_ns + bar->longest_ns };

      if (span.slowness >= threshold)
        insert_ranked (found, &span);
    }
}
