/* Sorts the output of a CaptureSpanIterator in consecutive time windows. Each window is sized from the
 * previous one, and shrinks if it has too many transitions. Merging an iterator per stream instead would
 * pin a block for each thread, and could not order the starts of async spans. */
#include "capture-span-transitions.h"
#include "trace/capture-info.h"
#include "base/capture-progress-monitor.h"
#include "capture-span-iterator.h"

/* The target size of a window. It holds at most twice as many, unless they all have the same time. */
#define WINDOW_TRANSITIONS 131072

/* The order of transitions at equal times. */
typedef enum
{
  PHASE_ASYNC_ENDING, /* of async spans that began earlier */
  PHASE_ZONES,
  PHASE_ASYNC_STARTING,
} Phase;

typedef struct
{
  CaptureTransition transition;
  Phase phase;

  /* Zones are numbered in order of end. A stop has twice its zone's number plus one. A start has twice the
   * lowest number within its zone, which sorts it before all descendants. */
  uint64_t sequence;
  guint depth;
} Entry;

/* The zones of one depth that have ended before their parent. */
typedef struct
{
  guint depth;
  uint64_t lowest_number;
} Level;

typedef struct
{
  const CaptureFilteredStats *filtered;
  int64_t from_ns; /* both limits are inclusive */
  int64_t to_ns;
  GArray *entries;
  guint max_entries;
  GHashTable *levels; /* for each thread, its Level entries by ascending depth */
  uint64_t n_spans;
} Window;

static int
compare_entries (gconstpointer a, gconstpointer b)
{
  const Entry *first = a;
  const Entry *second = b;

  if (first->transition.time_ns != second->transition.time_ns)
    return CAPTURE_COMPARE (first->transition.time_ns, second->transition.time_ns);
  if (first->phase != second->phase)
    return CAPTURE_COMPARE (first->phase, second->phase);
  if (first->sequence != second->sequence)
    return CAPTURE_COMPARE (first->sequence, second->sequence);

  /* The sort is stable, which keeps a span's own start, data and stop in order. */
  return CAPTURE_COMPARE (first->depth, second->depth);
}

static void
shrink_window (Window *self)
{
  guint n_kept = WINDOW_TRANSITIONS;

  g_array_sort (self->entries, compare_entries);
  self->to_ns = g_array_index (self->entries, Entry, n_kept - 1).transition.time_ns;
  while (n_kept < self->entries->len &&
         g_array_index (self->entries, Entry, n_kept).transition.time_ns == self->to_ns)
    n_kept++;

  g_array_set_size (self->entries, n_kept);
  self->max_entries = 2 * n_kept;
}

static GArray *
get_levels (Window *self, guint thread)
{
  GArray *levels = g_hash_table_lookup (self->levels, GUINT_TO_POINTER (thread));

  if (levels == nullptr)
    {
      levels = g_array_new (false, false, sizeof (Level));
      g_hash_table_insert (self->levels, GUINT_TO_POINTER (thread), levels);
    }

  return levels;
}

/* Open zones follow all finished ones, so one contains every pending level that is deeper. If there is none,
 * it starts after them all. */
static uint64_t
find_lowest_in_open_zone (const GArray *levels, guint depth)
{
  guint low = 0;

  for (guint high = levels->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (levels, Level, middle).depth > depth)
        high = middle;
      else
        low = middle + 1;
    }

  return low < levels->len ? g_array_index (levels, Level, low).lowest_number : G_MAXINT64;
}

/* Returns the lowest number within the zone. */
static uint64_t
end_zone (GArray *levels, guint depth, uint64_t number)
{
  Level level = { depth, number };

  while (levels->len > 0 && g_array_index (levels, Level, levels->len - 1).depth > depth)
    {
      level.lowest_number = g_array_index (levels, Level, levels->len - 1).lowest_number;
      g_array_set_size (levels, levels->len - 1);
    }

  if (levels->len == 0 || g_array_index (levels, Level, levels->len - 1).depth < depth)
    g_array_append_val (levels, level);

  return level.lowest_number;
}

/* @prototype gives the event, and the order among transitions at equal times. */
static void
add_transition (Window *self,
                const Entry *prototype,
                CaptureTransitionKind kind,
                int64_t time_ns,
                CaptureValue value)
{
  Entry entry = *prototype;

  if (time_ns < self->from_ns || time_ns > self->to_ns)
    return;

  entry.transition = (CaptureTransition){ prototype->transition.event, time_ns, value, kind };
  g_array_append_val (self->entries, entry);
  if (self->entries->len >= self->max_entries)
    shrink_window (self);
}

static void
add_span (Window *self, const CaptureSpan *span, guint depth)
{
  const CaptureEvent *event = span->site->event;
  uint64_t number = self->n_spans++;
  Entry early = { { event }, PHASE_ASYNC_STARTING, number, depth };
  Entry late = { { event }, PHASE_ASYNC_ENDING, number, depth };

  if (capture_span_is_nested (span))
    {
      GArray *levels = get_levels (self, span->thread);

      early.phase = late.phase = PHASE_ZONES;
      early.sequence = 2 * ((span->flags & CAPTURE_SPAN_OPEN) ? find_lowest_in_open_zone (levels, depth)
                                                              : end_zone (levels, depth, number));
      late.sequence = 2 * number + 1;
    }
  else if (span->end_ns == span->start_ns)
    {
      late = early;
    }

  if ((span->flags & CAPTURE_SPAN_PLACEHOLDER) || !capture_filtered_stats_has_event (self->filtered, event) ||
      !capture_filtered_stats_has_thread (self->filtered, span->thread))
    return;

  add_transition (self, &early, CAPTURE_TRANSITION_START, span->start_ns, (CaptureValue){});
  for (guint i = 0; i < span->data->len; i++)
    {
      const CaptureDatum *datum = &g_array_index (span->data, CaptureDatum, i);

      add_transition (self, datum->time_ns == span->start_ns ? &early : &late, CAPTURE_TRANSITION_DATA,
                      datum->time_ns, datum->value);
    }
  if (!(span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST)))
    add_transition (self, &late, CAPTURE_TRANSITION_STOP, span->end_ns, (CaptureValue){});
}

/* Returns the width for WINDOW_TRANSITIONS, given that @width_ns held @n_transitions. */
static double
fit_width (double width_ns, uint64_t n_transitions)
{
  return MAX (1, width_ns * MIN (4, WINDOW_TRANSITIONS / ((double) n_transitions + 1)));
}

bool
capture_filtered_stats_foreach_transition (const CaptureFilteredStats *filtered,
                                           CaptureTransitionFunc func,
                                           gpointer user_data,
                                           GCancellable *cancellable,
                                           GError **error)
{
  const CaptureStats *stats = filtered->stats;
  g_autoptr (GArray) entries = g_array_new (false, false, sizeof (Entry));
  g_autoptr (GHashTable) levels =
      g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_array_unref);
  double width_ns = fit_width ((double) (stats->to_ns - stats->from_ns), 2 * filtered->n_spans);
  int64_t from_ns = filtered->options.from_ns < 0 ? 0 : stats->from_ns + 1;

  capture_progress_monitor_begin_stage (cancellable, nullptr, (uint64_t) (stats->to_ns - stats->from_ns));
  while (from_ns <= stats->to_ns)
    {
      int64_t to_ns = MIN (stats->to_ns, from_ns + (int64_t) MIN (width_ns, (double) stats->to_ns));
      Window window = { filtered, from_ns, to_ns, entries, 2 * WINDOW_TRANSITIONS, levels };
      CaptureSpanFilter filter = { capture_span_bounds_overlapping (from_ns, to_ns),
                                   CAPTURE_KINDS_WITH (is_span) };
      g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
          capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, cancellable);

      while (capture_span_iterator_next (&iterator))
        add_span (&window, iterator.span, iterator.depth);
      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return false;

      g_array_sort (entries, compare_entries);
      for (guint i = 0; i < entries->len; i++)
        if (!func (&g_array_index (entries, Entry, i).transition, user_data))
          return true;

      width_ns = fit_width ((double) (window.to_ns - from_ns + 1), entries->len);
      from_ns = window.to_ns + 1;
      capture_progress_monitor_set_done (cancellable, (uint64_t) (window.to_ns - stats->from_ns));
      g_array_set_size (entries, 0);
      g_hash_table_remove_all (levels);
    }

  return true;
}
