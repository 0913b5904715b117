/* Implements capture-thread-states.h. */
#include "capture-thread-states.h"

#include "capture-span-cursor.h"
#include "capture-stats.h"

CaptureStateTotals
capture_node_get_state_totals (const CaptureNode *root)
{
  const CaptureFigures *figures = &root->figures;
  int64_t observed_ns = capture_add_saturated (
      capture_add_saturated (figures->running_ns, figures->runnable_ns), figures->blocked_ns);

  return (CaptureStateTotals){
    .time_ns = {
      [CAPTURE_THREAD_UNKNOWN] = MAX (figures->time_ns - observed_ns, 0),
      [CAPTURE_THREAD_RUNNING] = figures->running_ns,
      [CAPTURE_THREAD_RUNNABLE] = figures->runnable_ns,
      [CAPTURE_THREAD_BLOCKED] = figures->blocked_ns,
    },
    .n_page_faults = ((const CaptureNodePrivate *) root)->n_page_faults,
  };
}

void
capture_figures_add_states (CaptureFigures *self, const CaptureFigures *other)
{
  self->running_ns = capture_add_saturated (self->running_ns, other->running_ns);
  self->runnable_ns = capture_add_saturated (self->runnable_ns, other->runnable_ns);
  self->blocked_ns = capture_add_saturated (self->blocked_ns, other->blocked_ns);
  self->suspended_ns = capture_add_saturated (self->suspended_ns, other->suspended_ns);
}

guint
capture_trace_find_thread (CaptureTrace *self,
                           const CaptureThreadRef *ref,
                           guint observer_thread,
                           int64_t time_ns)
{
  CaptureProcess observer_process;
  CaptureProcess process;
  CaptureThread thread;

  if (ref->tid == 0 || !capture_catalog_get_thread (self->catalog, observer_thread, &thread) ||
      !capture_catalog_get_process (self->catalog, thread.process, &observer_process))
    return CAPTURE_NO_THREAD;

  /* A merge of several runs may have the same pid twice on one host, so the observer's process is preferred.
   */
  guint found = CAPTURE_NO_THREAD;
  for (guint id = 0; capture_catalog_get_thread (self->catalog, id, &thread); id++)
    if (thread.tid == ref->tid && thread.start_ns <= time_ns && thread.end_ns >= time_ns &&
        capture_catalog_get_process (self->catalog, thread.process, &process) && process.pid == ref->pid &&
        g_str_equal (process.host, observer_process.host) &&
        (found == CAPTURE_NO_THREAD || process.id == observer_process.id))
      found = id;

  return found;
}

static int
compare_lengths (gconstpointer a, gconstpointer b)
{
  const CaptureInterval *x = a;
  const CaptureInterval *y = b;

  return CAPTURE_COMPARE (y->max_ns - y->min_ns, x->max_ns - x->min_ns);
}

GArray *
capture_trace_list_longest_stalls (CaptureTrace *self,
                                   guint thread,
                                   const GArray *events,
                                   CaptureInterval range,
                                   guint max_count,
                                   GCancellable *cancellable)
{
  GArray *intervals = g_array_new (false, false, sizeof (CaptureInterval));

  if (events->len == 0 || range.min_ns >= range.max_ns)
    return intervals;

  g_autoptr (CaptureEventSet) set = capture_event_set_new_for_stream (
      self, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, thread }, events);
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (range.min_ns + 1, range.max_ns - 1),
                               .events = set };

  /* Clipping may shorten the two spans at the boundaries. */
  g_autoptr (GPtrArray) spans = capture_span_filter_list_first (
      &filter, CAPTURE_CURSOR_BY_DURATION, CAPTURE_SEEK_FORWARD, nullptr, max_count + 2, cancellable);

  for (guint i = 0; i < spans->len; i++)
    {
      const CaptureSpan *span = spans->pdata[i];
      CaptureInterval interval = { MAX (span->start_ns, range.min_ns), MIN (span->end_ns, range.max_ns) };

      g_array_append_val (intervals, interval);
    }

  g_array_sort (intervals, compare_lengths);
  return g_array_set_size (intervals, MIN (intervals->len, max_count));
}
