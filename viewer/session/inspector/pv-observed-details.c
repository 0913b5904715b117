#include "config.h"

#include "pv-observed-details.h"

#include "format/capture-observed-event.h"
#include "query/capture-tree-walk.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

static int
compare_calls (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const PvCallCount *) b)->count, ((const PvCallCount *) a)->count);
}

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureLineCount *) b)->count, ((const CaptureLineCount *) a)->count);
}

/* Returns the event to which the samples of @node count, or nullptr. */
typedef const CaptureEvent *CallClassifier (const CaptureNode *node, const CaptureEvent *function);

static const CaptureEvent *
get_caller (const CaptureNode *node, const CaptureEvent *function)
{
  return node->event == function ? node->parent->event : nullptr;
}

static const CaptureEvent *
get_callee (const CaptureNode *node, const CaptureEvent *function)
{
  return node->parent->event == function && capture_node_is_estimate (node) ? node->event : nullptr;
}

/* Returns the PvCallCount entries by descending count. A sample counts once for each event, even in a
 * recursion. */
static GArray *
count_calls (const CaptureSamples *samples, const CaptureEvent *function, CallClassifier *classify)
{
  g_autoptr (GHashTable) indices = g_hash_table_new (nullptr, nullptr);    /* event to 1-based index */
  g_autoptr (GHashTable) open_calls = g_hash_table_new (nullptr, nullptr); /* event to its outermost node */
  GArray *calls = g_array_new (false, false, sizeof (PvCallCount));

  for (guint i = 0; i < samples->n_threads; i++)
    {
      g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (samples->roots[i], nullptr);

      while (capture_tree_walk_next (&walk))
        {
          gpointer event = (gpointer) classify (walk.node, function);

          if (event == nullptr || event == function)
            continue;
          if (walk.leaving && g_hash_table_lookup (open_calls, event) == walk.node)
            g_hash_table_remove (open_calls, event);
          if (walk.leaving || g_hash_table_contains (open_calls, event))
            continue;

          guint index = GPOINTER_TO_UINT (g_hash_table_lookup (indices, event));
          if (index == 0)
            index = g_array_append_vals (calls, &(PvCallCount){ event }, 1)->len;
          g_hash_table_insert (indices, event, GUINT_TO_POINTER (index));
          g_hash_table_insert (open_calls, event, (gpointer) walk.node);
          g_array_index (calls, PvCallCount, index - 1).count += walk.node->figures.n_samples;
        }
    }

  g_array_sort (calls, compare_calls);
  return calls;
}

CaptureSite
pv_trace_get_function_site (CaptureTrace *trace, const CaptureEvent *event)
{
  CaptureStackFrame frame = capture_catalog_get_stack_frame (trace->catalog, event, nullptr);

  return (CaptureSite){ event, frame.function_file, frame.function, frame.function_line };
}

static void
set_function (PvObservedDetails *self,
              CaptureStats *scope,
              const CaptureEvent *event,
              GCancellable *cancellable)
{
  const CaptureSamples *samples = capture_stats_get_samples (scope, cancellable);

  if (samples == nullptr)
    return;

  self->n_samples = samples->n_samples;
  for (guint i = 0; i < samples->n_functions; i++)
    if (samples->functions[i].event == event)
      self->function = samples->functions[i];

  self->callers = count_calls (samples, event, get_caller);
  self->callees = count_calls (samples, event, get_callee);
  self->lines = capture_samples_count_lines (samples, event, nullptr);
  g_array_sort (self->lines, compare_lines);

  self->source = pv_trace_get_function_site (capture_stats_get_trace (scope), event);
  if (self->lines->len > 0)
    {
      self->source.file = g_array_index (self->lines, CaptureLineCount, 0).file;
      self->source.line = g_array_index (self->lines, CaptureLineCount, 0).line;
    }
}

static void
set_span (PvObservedDetails *self, CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable)
{
  self->causes =
      capture_trace_list_causes (trace, span->thread, span->start_ns, span->end_ns, cancellable, nullptr);
  if (self->causes == nullptr || self->causes->len == 0)
    return;

  const CaptureStackFrame *frame =
      capture_stack_find_program_frame (g_array_index (self->causes, CaptureCause, 0).stack, 0);
  if (frame != nullptr)
    self->source = (CaptureSite){ nullptr, frame->file, frame->function, frame->line };
}

static void
set_thread (PvObservedDetails *self, CaptureStats *scope, guint id, GCancellable *cancellable)
{
  const CaptureThread *thread = scope->threads[id]->thread;

  self->causes =
      capture_trace_list_causes (capture_stats_get_trace (scope), id, MAX (scope->from_ns, thread->start_ns),
                                 MIN (scope->to_ns, thread->end_ns), cancellable, nullptr);
}

PvObservedDetails *
pv_observed_details_new (CaptureStats *scope,
                         const CaptureEvent *event,
                         guint thread,
                         const CaptureSpan *span,
                         GCancellable *cancellable)
{
  PvObservedDetails *self = g_new0 (PvObservedDetails, 1);

  if (event != nullptr && event->kind == CAPTURE_EVENT_STACK_FRAME)
    set_function (self, scope, event, cancellable);
  else if (span != nullptr)
    set_span (self, capture_stats_get_trace (scope), span, cancellable);
  else if (event == nullptr && thread < scope->n_threads)
    set_thread (self, scope, thread, cancellable);

  return self;
}

void
pv_observed_details_free (PvObservedDetails *self)
{
  g_clear_pointer (&self->causes, g_array_unref);
  g_clear_pointer (&self->callers, g_array_unref);
  g_clear_pointer (&self->callees, g_array_unref);
  g_clear_pointer (&self->lines, g_array_unref);
  g_free (self);
}
