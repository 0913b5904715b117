/* Finds what the other threads were doing during a span, and compares it with their baseline. */
#include "capture-baseline-private.h"

#include "trace/capture-info.h"
#include "format/capture-event-class.h"
#include "format/capture-task-attributes.h"

/* A fraction of the span's length. A thread's largest activity is listed even if it is below this. */
#define MIN_SHARE 0.2

/* Maps each CaptureEvent, or nullptr for no zone, to its self time in the tree. */
static GHashTable *
sum_self_times (const CaptureNode *root)
{
  GHashTable *times = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();

  g_ptr_array_add (nodes, (gpointer) root);
  for (guint head = 0; head < nodes->len; head++)
    {
      const CaptureNode *node = nodes->pdata[head];

      if (!g_hash_table_contains (times, node->event))
        g_hash_table_insert (times, (gpointer) node->event, g_new0 (int64_t, 1));
      *(int64_t *) g_hash_table_lookup (times, node->event) += node->figures.self_ns;

      for (guint i = 0; i < node->n_children; i++)
        g_ptr_array_add (nodes, (gpointer) node->children[i]);
    }

  return times;
}

static void
add_thread (GArray *activities,
            const CaptureThreadStats *during,
            const CaptureNode *baseline,
            int64_t length_ns)
{
  g_autoptr (GHashTable) times = sum_self_times (during->root);
  g_autoptr (GHashTable) baseline_times = baseline != nullptr ? sum_self_times (baseline) : nullptr;
  int64_t threshold_ns = 0;
  GHashTableIter iter;
  gpointer event;
  int64_t *time_ns;

  g_hash_table_iter_init (&iter, times);
  while (g_hash_table_iter_next (&iter, nullptr, (gpointer *) &time_ns))
    threshold_ns = MAX (threshold_ns, MIN (*time_ns, (int64_t) (MIN_SHARE * (double) length_ns)));

  g_hash_table_iter_init (&iter, times);
  while (g_hash_table_iter_next (&iter, &event, (gpointer *) &time_ns))
    {
      const int64_t *baseline_ns =
          baseline_times != nullptr ? g_hash_table_lookup (baseline_times, event) : nullptr;
      CaptureActivity activity = { during->thread->id, event, *time_ns,
                                   MIN ((double) *time_ns / (double) length_ns, 1) };

      if (baseline_ns != nullptr && baseline->figures.time_ns > 0)
        activity.usual_share = MIN ((double) *baseline_ns / (double) baseline->figures.time_ns, 1);
      if (*time_ns > 0 && *time_ns >= threshold_ns)
        g_array_append_val (activities, activity);
    }
}

static int
compare_activities (gconstpointer a, gconstpointer b)
{
  const CaptureActivity *x = a;
  const CaptureActivity *y = b;
  double difference = (y->share - y->usual_share) - (x->share - x->usual_share);

  if (difference != 0)
    return difference < 0 ? -1 : 1;
  if (x->thread != y->thread)
    return x->thread < y->thread ? -1 : 1;
  if (x->event == nullptr || y->event == nullptr)
    return (x->event == nullptr) - (y->event == nullptr);

  return x->event->id < y->event->id ? -1 : x->event->id > y->event->id;
}

GArray *
capture_list_concurrent_activities (const CaptureStats *during,
                                    const CaptureStats *scope,
                                    const CaptureSpan *span,
                                    bool is_explained)
{
  GArray *activities = g_array_new (false, false, sizeof (CaptureActivity));
  int64_t length_ns = span->end_ns - span->start_ns;
  bool is_mostly_running = capture_site_is_in_task (span->site) && span->suspended_ns < length_ns / 2;

  /* An async span belongs to no thread, so the thread that started it is included. A thread without probes is
   * in no zone at any time. */
  for (guint i = 0; i < during->n_threads && length_ns > 0; i++)
    if ((i != span->thread || capture_event_get_class (span->site->event)->is_async ||
         (span->flags & CAPTURE_SPAN_DETACHED)) &&
        !(i == span->thread && is_mostly_running) && during->threads[i]->thread->probe_order != 0 &&
        during->threads[i]->root->figures.time_ns > 0)
      add_thread (activities, during->threads[i], i < scope->n_threads ? scope->threads[i]->root : nullptr,
                  length_ns);

  for (guint i = activities->len; is_explained && i-- > 0;)
    {
      const CaptureActivity *activity = &g_array_index (activities, CaptureActivity, i);

      if (activity->event == nullptr || activity->share - activity->usual_share < MIN_SHARE)
        g_array_remove_index_fast (activities, i);
    }

  g_array_sort (activities, compare_activities);
  return activities;
}

CaptureSpan *
capture_trace_find_activity (CaptureTrace *self,
                             const CaptureActivity *activity,
                             const CaptureSpan *span,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autoptr (CaptureStats) during = capture_trace_query_threads (self, &activity->thread, 1, span->start_ns,
                                                                 span->end_ns, cancellable, error);

  if (during == nullptr || activity->event == nullptr ||
      capture_stats_find_event (during, activity->event->id) == nullptr)
    return nullptr;

  /* With one thread, the first row has its outermost zones. A zone that only touches a boundary is excluded.
   */
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (during);
  return capture_lanes_pick (lanes, (CaptureRow){ activity->event->id, 0 }, span->start_ns + 1,
                             MAX (span->end_ns - 1, span->start_ns + 1), cancellable, error);
}
