/* Attributes a span's extra time to the events that it called.
 *
 * A node's time, minus the baseline for as many calls, is its own extra time, plus the same quantity for
 * each child, plus the baseline cost of the child's extra calls. Expanding this from the root shows that
 * the contributions sum to the total. */
#include "capture-baseline-private.h"

#include "query/capture-tasks.h"
#include "trace/capture-info.h"
#include "base/capture-math.h"

#include <math.h>

#define N_DETAILED_PARTS 8

/* The sum of one event's nodes. The baseline metrics are sums over all baseline spans. */
typedef struct
{
  CaptureContribution part;
  double longer_ns;
  double more_often_ns;
  double typical_self_ns;
  double best_ns;
  uint32_t best_node;
} Sum;

typedef struct
{
  const CaptureProfile *baseline;
  CaptureProfile *actual; /* its first nodes are those of the baseline, in the same order */
  GArray *sums;           /* entry 0 is the span's own */
  CaptureMap sum_numbers;
} Comparison;

static Sum *
get_sum (Comparison *self, const CaptureEvent *event)
{
  Sum sum = { .part.event = event, .best_ns = -INFINITY };
  uint32_t number = event != nullptr ? capture_map_find (&self->sum_numbers, 0, event->id) : 0;

  if (event != nullptr && number == 0)
    {
      number = self->sums->len;
      capture_map_add (&self->sum_numbers, 0, event->id, number);
      g_array_append_val (self->sums, sum);
    }

  return &g_array_index (self->sums, Sum, number);
}

static void
compare_node (Comparison *self, uint32_t index)
{
  const CaptureProfileNode *actual = capture_profile_get_node (self->actual, index);
  const CaptureProfileNode *baseline =
      index < self->baseline->nodes->len ? capture_profile_get_node (self->baseline, index) : nullptr;
  Sum *sum = get_sum (self, actual->event);
  double more_often_ns;
  double longer_ns;

  if (baseline != nullptr && baseline->count > 0)
    {
      double n_expected = capture_profile_get_node (self->actual, actual->parent)->count * baseline->count /
                          capture_profile_get_node (self->baseline, actual->parent)->count;

      more_often_ns = (actual->count - n_expected) * baseline->time_ns / baseline->count;
      longer_ns = actual->self_ns - actual->count * baseline->self_ns / baseline->count;
      sum->part.typical_count += baseline->count;
      sum->typical_self_ns += baseline->self_ns;
    }
  else
    {
      /* The baseline lacks this call path, but the event's other calls may give the cost of one. */
      more_often_ns = sum->part.typical_count > 0
                          ? actual->count * sum->typical_self_ns / sum->part.typical_count
                          : actual->self_ns * (index > 0);
      longer_ns = actual->self_ns - more_often_ns;
    }

  sum->part.count += (uint64_t) actual->count;
  sum->part.self_ns += llround (actual->self_ns);
  sum->longer_ns += longer_ns;
  sum->more_often_ns += more_often_ns;
  if (longer_ns + more_often_ns > sum->best_ns)
    {
      sum->best_ns = longer_ns + more_often_ns;
      sum->best_node = index;
    }
}

static CaptureEffect
find_effect (const CaptureContribution *part)
{
  if (part->event != nullptr && part->typical_count == 0)
    return CAPTURE_EFFECT_UNUSUAL;
  if (part->extra_ns < 0)
    return part->more_often_ns < part->longer_ns ? CAPTURE_EFFECT_LESS_OFTEN : CAPTURE_EFFECT_SHORTER;

  return part->more_often_ns > part->longer_ns ? CAPTURE_EFFECT_MORE_OFTEN : CAPTURE_EFFECT_LONGER;
}

/* The span's own part comes last, and absorbs the rounding errors. */
static void
round_parts (Comparison *self, int64_t extra_ns)
{
  double n_typical = MAX (capture_profile_get_node (self->baseline, 0)->count, 1);

  for (guint i = self->sums->len; i-- > 0;)
    {
      Sum *sum = &g_array_index (self->sums, Sum, i);
      CaptureContribution *part = &sum->part;

      part->more_often_ns = llround (sum->more_often_ns);
      part->longer_ns = i > 0 ? llround (sum->longer_ns) : extra_ns;
      part->extra_ns = part->longer_ns + part->more_often_ns;
      part->typical_count /= n_typical;
      part->typical_self_ns = llround (sum->typical_self_ns / n_typical);
      part->effect = find_effect (part);
      extra_ns -= part->extra_ns;
    }
}

static int
compare_sums (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const Sum *) b)->part.extra_ns, ((const Sum *) a)->part.extra_ns);
}

static GPtrArray *
list_path (const CaptureProfile *profile, uint32_t node)
{
  GPtrArray *path = g_ptr_array_new ();
  uint32_t first = capture_profile_get_node (profile, node)->parent;
  guint depth = 0;

  for (uint32_t ancestor = first; ancestor != 0;
       ancestor = capture_profile_get_node (profile, ancestor)->parent)
    depth++;

  g_ptr_array_set_size (path, (int) depth);
  for (uint32_t ancestor = first; ancestor != 0;
       ancestor = capture_profile_get_node (profile, ancestor)->parent)
    path->pdata[--depth] = (gpointer) capture_profile_get_node (profile, ancestor)->event;

  return path;
}

static bool
find_longest (CaptureContribution *part,
              const CaptureSpan *span,
              CaptureStats *within,
              GCancellable *cancellable,
              GError **error)
{
  CaptureSpan limit = *span;

  if (capture_span_is_in_task (span))
    {
      part->longest = capture_trace_find_longest_task_span (capture_stats_get_trace (within), span,
                                                            part->event, cancellable);
      return !g_cancellable_set_error_if_cancelled (cancellable, error);
    }

  /* The span itself ends in the range too, and a zone around it may: start after those. A zone of another
   * event may be just as long and still lie within. */
  if (part->event != span->site->event)
    limit = (CaptureSpan){
      .site = span->site, .start_ns = span->start_ns - 1, .end_ns = span->end_ns, .serial = UINT64_MAX
    };
  g_autoptr (GPtrArray) spans =
      capture_stats_list_spans (within, part->event, &limit, CAPTURE_TOWARDS_FASTER, 1, cancellable, error);

  if (spans != nullptr && spans->len > 0)
    part->longest = g_ptr_array_steal_index (spans, 0);

  return spans != nullptr;
}

static void
clear_part (gpointer data)
{
  CaptureContribution *part = data;

  g_clear_pointer (&part->path, g_ptr_array_unref);
  g_clear_pointer (&part->longest, capture_span_free);
}

static bool
add_parts (CaptureExplanation *self,
           const CaptureBaseline *baseline,
           const CaptureSpan *span,
           GCancellable *cancellable,
           GError **error)
{
  g_autoptr (CaptureStats) within =
      capture_trace_query_threads (capture_stats_get_trace (baseline->scope), &span->thread, 1,
                                   span->start_ns, span->end_ns, cancellable, error);
  g_auto (CaptureProfile) actual = capture_profile_make ();
  g_autoptr (GArray) sums = g_array_set_size (g_array_new (false, true, sizeof (Sum)), 1);
  Comparison comparison = { &baseline->profile, &actual, sums };

  for (uint32_t i = 1; i < baseline->profile.nodes->len; i++)
    {
      const CaptureProfileNode *node = capture_profile_get_node (&baseline->profile, i);

      capture_profile_get_child (&actual, node->parent, node->event);
    }

  if (within == nullptr || !capture_profile_add_span (&actual, span, within, cancellable, error))
    return false;

  for (uint32_t i = 0; i < actual.nodes->len; i++)
    compare_node (&comparison, i);
  capture_map_clear (&comparison.sum_numbers);
  round_parts (&comparison, self->extra_ns);
  g_array_sort (sums, compare_sums);

  for (guint i = 0; i < sums->len; i++)
    {
      Sum *sum = &g_array_index (sums, Sum, i);

      if (i < N_DETAILED_PARTS && sum->part.event != nullptr && sum->part.extra_ns > 0)
        {
          if (!find_longest (&sum->part, span, within, cancellable, error))
            return false;
          sum->part.path = list_path (&actual, sum->best_node);
        }
      g_array_append_val (self->parts, sum->part);
    }

  return true;
}

CaptureExplanation *
capture_baseline_explain (const CaptureBaseline *self,
                          const CaptureSpan *span,
                          GCancellable *cancellable,
                          GError **error)
{
  bool is_single_span = self->single_span != nullptr && self->single_span->thread == span->thread &&
                        self->single_span->start_ns == span->start_ns &&
                        self->single_span->end_ns == span->end_ns;
  g_auto (CaptureProfile) empty = capture_profile_make ();
  CaptureBaseline baseline = { self->scope, is_single_span ? empty : self->profile };
  g_autoptr (CaptureExplanation) result = g_new0 (CaptureExplanation, 1);
  g_autoptr (CaptureStats) during = capture_trace_query_stats (
      capture_stats_get_trace (self->scope), span->start_ns, span->end_ns, cancellable, error);

  result->duration_ns = capture_span_get_duration_ns (span);
  result->has_typical = capture_profile_get_node (&baseline.profile, 0)->count > 0;
  result->typical_ns = capture_baseline_get_duration_ns (&baseline);
  result->extra_ns = result->duration_ns - result->typical_ns;
  result->parts = g_array_new (false, false, sizeof (CaptureContribution));
  g_array_set_clear_func (result->parts, clear_part);
  if (during == nullptr || !add_parts (result, &baseline, span, cancellable, error))
    return nullptr;

  CaptureInfo info = capture_trace_get_info (capture_stats_get_trace (self->scope));
  if (info.has_causes || capture_span_is_in_task (span))
    result->causes =
        capture_trace_list_span_causes (capture_stats_get_trace (self->scope), span,
                                        result->has_typical ? self->causes : nullptr, cancellable);

  result->critical_path = capture_trace_find_critical_path (capture_stats_get_trace (self->scope), span,
                                                            result->causes, cancellable);

  const CaptureCause *cause = result->causes != nullptr ? capture_causes_find_main (result->causes) : nullptr;
  result->meanwhile = capture_list_concurrent_activities (
      during, self->scope, span, cause != nullptr && cause->state != CAPTURE_THREAD_UNKNOWN);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&result);
}

void
capture_explanation_free (CaptureExplanation *self)
{
  g_array_unref (self->parts);
  g_clear_pointer (&self->meanwhile, g_array_unref);
  g_clear_pointer (&self->causes, g_array_unref);
  g_clear_pointer (&self->critical_path, g_array_unref);
  g_free (self);
}
