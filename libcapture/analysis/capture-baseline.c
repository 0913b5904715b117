/* Computes the baseline of an event: the mean call tree of a few spans near its median duration. */
#include "capture-baseline-private.h"

#include "capture-task-analysis-private.h"
#include "trace/capture-info.h"
#include "format/capture-event-class.h"
#include "query/capture-tree.h"

#include <math.h>
#include <stdlib.h>

/* The baseline is the mean of the fifth of a sample that is nearest to the median. */
#define N_SAMPLED 120
#define BASELINE_DIVISOR 5

CaptureProfile
capture_profile_make (void)
{
  return (CaptureProfile){ g_array_set_size (g_array_new (false, true, sizeof (CaptureProfileNode)), 1) };
}

void
capture_profile_clear (CaptureProfile *self)
{
  g_clear_pointer (&self->nodes, g_array_unref);
  capture_map_clear (&self->children);
}

uint32_t
capture_profile_get_child (CaptureProfile *self, uint32_t parent, const CaptureEvent *event)
{
  CaptureProfileNode profile_node = { parent, event };
  uint32_t child = capture_map_find (&self->children, parent, event->id);

  if (child != 0)
    return child;

  capture_map_add (&self->children, parent, event->id, self->nodes->len);
  g_array_append_val (self->nodes, profile_node);

  return self->nodes->len - 1;
}

/* Returns the time of @top's children. Breadth first: the tree can be deeper than the stack. */
static double
add_descendants (CaptureProfile *self, const CaptureNode *top)
{
  typedef struct
  {
    const CaptureNode *node;
    uint32_t profile_node;
  } QueueEntry;

  g_autoptr (GArray) queue = g_array_new (false, false, sizeof (QueueEntry));
  double time_ns = 0;

  g_array_append_vals (queue, &(QueueEntry){ top, 0 }, 1);
  for (guint head = 0; head < queue->len; head++)
    {
      QueueEntry parent = g_array_index (queue, QueueEntry, head);

      for (guint i = 0; i < parent.node->n_children; i++)
        {
          const CaptureNode *node = parent.node->children[i];
          QueueEntry entry = { node, capture_profile_get_child (self, parent.profile_node, node->event) };
          CaptureProfileNode *profile_node = capture_profile_get_node (self, entry.profile_node);

          /* A zone that outlasts a frame is not counted among those that end in it. */
          profile_node->count += (double) MAX (node->figures.count + node->figures.n_unfinished, 1);
          profile_node->time_ns += (double) node->figures.time_ns;
          profile_node->self_ns += (double) node->figures.self_ns;
          time_ns += head == 0 ? (double) node->figures.time_ns : 0;
          g_array_append_val (queue, entry);
        }
    }

  return time_ns;
}

bool
capture_profile_add_span (CaptureProfile *self,
                          const CaptureSpan *span,
                          const CaptureStats *during,
                          GCancellable *cancellable,
                          GError **error)
{
  g_autoptr (GPtrArray) parents =
      capture_span_is_in_task (span)
          ? g_ptr_array_new ()
          : capture_trace_list_parents (capture_stats_get_trace (during), span, cancellable, error);
  const CaptureEventClass *event_class = capture_event_get_class (span->site->event);
  const CaptureNode *node = nullptr;
  double duration_ns = (double) capture_span_get_duration_ns (span);

  if (parents == nullptr)
    return false;

  if (!event_class->is_async && !(span->flags & CAPTURE_SPAN_DETACHED) && span->thread < during->n_threads)
    node = during->threads[span->thread]->root;
  for (guint i = parents->len; i > 0; i--)
    node = capture_node_find_child (node, ((const CaptureSpan *) parents->pdata[i - 1])->site->event);
  if (event_class->is_nested)
    node = capture_node_find_child (node, span->site->event);

  double called_ns = node != nullptr ? add_descendants (self, node) : 0;
  if (capture_span_is_in_task (span))
    called_ns = capture_profile_add_task_spans (self, capture_stats_get_trace (during), span, cancellable);
  CaptureProfileNode *root = capture_profile_get_node (self, 0);
  root->count++;
  root->time_ns += duration_ns;
  root->self_ns += duration_ns - called_ns - (node != nullptr ? (double) node->figures.lost_ns : 0);

  return true;
}

static int
compare_distances (gconstpointer a, gconstpointer b, gpointer median_ns)
{
  int64_t x = llabs (capture_span_get_duration_ns (*(CaptureSpan *const *) a) - *(int64_t *) median_ns);
  int64_t y = llabs (capture_span_get_duration_ns (*(CaptureSpan *const *) b) - *(int64_t *) median_ns);

  return x < y ? -1 : x > y;
}

static GPtrArray *
select_spans (CaptureStats *scope, const CaptureEvent *event, GCancellable *cancellable, GError **error)
{
  const CaptureEventStats *stats = capture_stats_find_event (scope, event->id);
  GPtrArray *spans = capture_stats_sample_spans (scope, event, N_SAMPLED, 0, cancellable, error);
  int64_t median_ns = stats != nullptr ? stats->figures.p50_ns : 0;

  if (spans == nullptr || spans->len == 0)
    return spans;

  g_ptr_array_sort_with_data (spans, compare_distances, &median_ns);

  /* Up to half of the spans may be outliers, so even the nearest on that side of the median can be far from
   * it. */
  guint n_kept = MAX (spans->len / BASELINE_DIVISOR, 1);
  while (n_kept > 1 &&
         llabs (capture_span_get_duration_ns (spans->pdata[n_kept - 1]) - median_ns) > median_ns / 2)
    n_kept--;
  g_ptr_array_set_size (spans, (int) n_kept);

  return spans;
}

CaptureBaseline *
capture_baseline_new (CaptureStats *scope,
                      const CaptureEvent *event,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (CaptureBaseline) self = g_atomic_rc_box_new0 (CaptureBaseline);
  g_autoptr (GPtrArray) spans = select_spans (scope, event, cancellable, error);
  CaptureInfo info = capture_trace_get_info (capture_stats_get_trace (scope));

  self->scope = capture_stats_ref (scope);
  self->profile = capture_profile_make ();
  self->causes = capture_typical_causes_new ();
  if (spans == nullptr)
    return nullptr;

  for (guint i = 0; i < spans->len; i++)
    {
      const CaptureSpan *span = spans->pdata[i];
      g_autoptr (CaptureStats) during = capture_trace_query_threads (
          capture_stats_get_trace (scope), &span->thread,
          !capture_event_get_class (event)->is_async && !capture_span_is_in_task (span), span->start_ns,
          span->end_ns, cancellable, error);

      if (during == nullptr || !capture_profile_add_span (&self->profile, span, during, cancellable, error))
        return nullptr;
      if (info.has_causes || capture_span_is_in_task (span))
        capture_typical_causes_add_span (self->causes, capture_stats_get_trace (scope), span, cancellable);
    }

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return nullptr;

  if (spans->len == 1 && capture_stats_find_event (scope, event->id)->figures.count == 1)
    self->single_span = g_ptr_array_steal_index (spans, 0);

  return g_steal_pointer (&self);
}

CaptureBaseline *
capture_baseline_ref (CaptureBaseline *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_baseline (gpointer data)
{
  CaptureBaseline *self = data;

  capture_profile_clear (&self->profile);
  capture_typical_causes_free (self->causes);
  g_clear_pointer (&self->single_span, capture_span_free);
  capture_stats_unref (self->scope);
}

void
capture_baseline_unref (CaptureBaseline *self)
{
  g_atomic_rc_box_release_full (self, clear_baseline);
}

int64_t
capture_baseline_get_duration_ns (const CaptureBaseline *self)
{
  const CaptureProfileNode *root = capture_profile_get_node (&self->profile, 0);

  return root->count > 0 ? llround (root->time_ns / root->count) : 0;
}
