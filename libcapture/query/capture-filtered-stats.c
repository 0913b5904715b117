#include "config.h"

#include "capture-filtered-stats.h"
#include "trace/capture-weight.h"
#include "capture-process-filter.h"
#include "capture-tree-walk.h"
#include "trace/capture-info.h"
#include "capture-processes.h"
#include "base/capture-text.h"
#include "capture-span-iterator.h"
#include "capture-stats.h"
#include "format/capture-event-class.h"
#include "format/capture-event-name.h"
#include "base/capture-io.h"

#include <glib/gi18n-lib.h>

static bool
matches_thread (const CaptureThread *thread, const char *name_or_tid)
{
  gint64 tid;

  return g_str_equal (thread->name, name_or_tid) ||
         (g_ascii_string_to_signed (name_or_tid, 10, G_MININT64, G_MAXINT64, &tid, nullptr) &&
          tid == thread->tid);
}

/* @match is case-folded, or nullptr for all. */
static bool
matches_event (const CaptureEvent *event, const char *match)
{
  return match == nullptr || capture_text_contains (event->name, match) ||
         capture_text_contains (event->group, match);
}

static void
add_matches (CaptureFilteredStats *self,
             const CaptureEventStats *const *events,
             guint n_events,
             GArray *matches)
{
  g_autofree char *match = self->options.match != nullptr ? capture_text_fold (self->options.match) : nullptr;

  for (guint i = 0; i < n_events; i++)
    {
      const CaptureEvent *event = events[i]->event;

      if (matches_event (event, match))
        {
          g_array_append_vals (matches, events[i], 1);
          if (capture_event_stats_get_async (events[i]) != nullptr)
            g_array_append_vals (self->async_events, capture_event_stats_get_async (events[i]), 1);
          g_hash_table_add (self->shown, (gpointer) event);
        }
    }
}

static void
add_matching_functions (CaptureFilteredStats *self)
{
  const CaptureSamples *samples = capture_stats_get_samples (self->stats, nullptr);
  g_autofree char *match = self->options.match != nullptr ? capture_text_fold (self->options.match) : nullptr;

  for (guint i = 0; i < samples->n_functions; i++)
    if (matches_event (samples->functions[i].event, match))
      g_hash_table_add (self->shown, (gpointer) samples->functions[i].event);
}

static void
add_matching_nodes (CaptureFilteredStats *self, const CaptureNode *root)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);

  while (capture_tree_walk_next (&walk))
    if (!walk.leaving && self->tree->is_bottom_up && walk.depth > 1)
      {
        if (g_hash_table_contains (self->nodes, walk.node->parent))
          g_hash_table_add (self->nodes, (gpointer) walk.node);
      }
    else if (!walk.leaving && capture_filtered_stats_has_event (self, walk.node->event))
      for (const CaptureNode *node = walk.node; node != nullptr; node = node->parent)
        if (!g_hash_table_add (self->nodes, (gpointer) node))
          break;
}

static void
add_hot_path (CaptureFilteredStats *self, const CaptureNode *root)
{
  for (const CaptureNode *node = root; node != nullptr;
       node = capture_tree_follow_hot_path (self->tree, node))
    g_hash_table_add (self->nodes, (gpointer) node);
}

/* Removes the nodes that are too deep or too light. With @adds_others, the set gets all other nodes. */
static void
apply_node_limits (CaptureFilteredStats *self, const CaptureNode *root, bool adds_others)
{
  const CaptureReportOptions *options = &self->options;
  double min_ns = options->min_share / 100 * (double) root->figures.time_ns;
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);

  if (adds_others)
    g_hash_table_add (self->nodes, (gpointer) root);

  while (capture_tree_walk_next (&walk))
    if ((options->max_depth > 0 && walk.depth > (guint) options->max_depth) ||
        (double) capture_tree_get_weight (self->tree, walk.node) < min_ns)
      g_hash_table_remove (self->nodes, walk.node);
    else if (adds_others)
      g_hash_table_add (self->nodes, (gpointer) walk.node);
}

static bool
has_node_limits (const CaptureReportOptions *options)
{
  return options->max_depth > 0 || options->min_share > 0;
}

static GPtrArray *
find_sampled_functions_by_name (const CaptureSamples *samples, const char *name)
{
  g_autoptr (GPtrArray) functions = g_ptr_array_new ();

  for (guint i = 0; i < samples->n_functions; i++)
    g_ptr_array_add (functions, (gpointer) samples->functions[i].event);

  return capture_events_find_by_name (functions, name);
}

static GPtrArray *
find_zones_by_name (const CaptureStats *stats, const char *name)
{
  g_autoptr (GPtrArray) zones = g_ptr_array_new ();

  for (guint i = 0; i < stats->n_events; i++)
    if (capture_event_get_class (stats->events[i]->event)->is_nested ||
        stats->events[i]->event->kind == CAPTURE_EVENT_TASK)
      g_ptr_array_add (zones, (gpointer) stats->events[i]->event);

  return capture_events_find_by_name (zones, name);
}

static bool
build_tree (CaptureFilteredStats *self, GCancellable *cancellable, GError **error)
{
  const CaptureReportOptions *options = &self->options;
  g_autoptr (GPtrArray) focus =
      options->focus != nullptr ? find_zones_by_name (self->stats, options->focus) : g_ptr_array_new ();

  if (options->samples && capture_stats_get_samples (self->stats, cancellable) == nullptr)
    return !g_cancellable_set_error_if_cancelled (cancellable, error);
  if (options->samples)
    add_matching_functions (self);
  if (options->samples && options->focus != nullptr && focus->len == 0)
    g_ptr_array_extend_and_steal (
        focus,
        find_sampled_functions_by_name (capture_stats_get_samples (self->stats, nullptr), options->focus));

  if (!capture_events_check_unambiguous (focus, options->focus, error))
    return false;

  if (options->focus != nullptr && focus->len == 0)
    return capture_set_failed_error (
        error, _ ("No zone named “%s” occurs in the selected range. “--format=table” lists the events."),
        options->focus);

  self->tree = capture_tree_new (self->stats,
                                 &(CaptureTreeShape){ options->merge_threads, options->bottom_up,
                                                      (const CaptureEvent *const *) focus->pdata, focus->len,
                                                      .per_process = options->per_process,
                                                      .with_samples = options->samples },
                                 cancellable);
  if (self->tree != nullptr && !options->hot_path)
    capture_tree_expand (self->tree, cancellable);

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

/* Selects the nodes of a tree, and returns whether any are shown. */
static bool
select_nodes (CaptureFilteredStats *self, const CaptureNode *root)
{
  if (self->options.hot_path)
    add_hot_path (self, root);
  else if (self->options.match != nullptr)
    add_matching_nodes (self, root);
  if (has_node_limits (&self->options))
    apply_node_limits (self, root, !self->options.hot_path && self->options.match == nullptr);

  return self->nodes == nullptr || g_hash_table_contains (self->nodes, root);
}

static void
add_tasks (CaptureFilteredStats *self, guint index)
{
  const CaptureThreadStats *tasks = self->tree->tasks[index];

  self->tasks = tasks->root->n_children > 0 && select_nodes (self, tasks->root) ? tasks : nullptr;
}

/* The runs of tasks are in the threads' trees, but not among the events. */
static void
add_matching_runs (CaptureFilteredStats *self)
{
  const GPtrArray *by_id = ((const CaptureStatsPrivate *) self->stats)->event_stats;
  g_autofree char *match = self->options.match != nullptr ? capture_text_fold (self->options.match) : nullptr;

  for (guint i = 0; i < by_id->len; i++)
    {
      const CaptureEventStats *stats = by_id->pdata[i];

      if (stats != nullptr && stats->event->kind == CAPTURE_EVENT_TASK_RUN &&
          matches_event (stats->event, match))
        g_hash_table_add (self->shown, (gpointer) stats->event);
    }
}

static void
add_thread (CaptureFilteredStats *self, guint index)
{
  const CaptureThreadStats *thread = self->tree->threads[index];

  if (thread->thread != nullptr
          ? !capture_filtered_stats_has_thread (self, index)
          : self->tree->is_per_process && !capture_filtered_stats_has_process (self, index))
    return;

  if (select_nodes (self, thread->root))
    g_ptr_array_add (self->threads, (gpointer) thread);
}

/* A merged tree has no thread. */
static int
compare_threads (gconstpointer a, gconstpointer b)
{
  const CaptureThread *x = (*(const CaptureThreadStats *const *) a)->thread;
  const CaptureThread *y = (*(const CaptureThreadStats *const *) b)->thread;

  return x != nullptr && y != nullptr ? capture_compare_probe_orders (x->probe_order, y->probe_order) : 0;
}

static void
check_frame_budget (CaptureFilteredStats *self, const CaptureSpan *span, const CaptureEventStats *frame)
{
  double budget_ns = span->value > 0 || frame == nullptr ? span->value : (double) frame->figures.budget_ns;

  if (frame != nullptr && budget_ns > 0 && (double) (span->end_ns - span->start_ns) > budget_ns)
    g_hash_table_insert (
        self->n_over_budget, (gpointer) frame->event,
        GSIZE_TO_POINTER (capture_filtered_stats_count_over_budget (self, frame->event) + 1));
}

static void
count_frame (CaptureFilteredStats *self, const CaptureSpan *span)
{
  const CaptureStats *stats = self->stats;
  guint event = span->site->event->id;

  if (span->end_ns <= self->options.from_ns || !capture_filtered_stats_has_thread (self, span->thread))
    return;

  check_frame_budget (self, span, capture_stats_find_event (stats, event));
  if (span->thread >= stats->n_threads)
    return;

  guint process = stats->threads[span->thread]->thread->process;
  CaptureFilteredStats *part = g_hash_table_lookup (self->parts_by_process, GUINT_TO_POINTER (process));
  if (part != nullptr)
    check_frame_budget (
        part, span,
        capture_process_stats_find_event (&capture_stats_get_per_process (stats)[process], event));
}

static bool
count_frames (CaptureFilteredStats *self, CaptureTrace *trace, GCancellable *cancellable, GError **error)
{
  CaptureSpanFilter filter = { capture_span_bounds_ending_in (self->stats->from_ns, self->stats->to_ns),
                               CAPTURE_KINDS_WITH (has_budget),
                               .excluded_flags = CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, cancellable);
  bool has_frames = false;

  for (guint i = 0; i < self->signals->len; i++)
    has_frames |=
        capture_event_get_class (g_array_index (self->signals, CaptureEventStats, i).event)->has_budget;

  while (has_frames && capture_span_iterator_next (&iterator))
    count_frame (self, iterator.span);

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

static CaptureStats *
query_threads (CaptureFilteredStats *self,
               const CaptureStats *empty,
               GCancellable *cancellable,
               GError **error)
{
  const CaptureReportOptions *options = &self->options;
  g_autoptr (GArray) ids = g_array_new (false, false, sizeof (guint));

  for (guint i = 0; i < empty->n_threads; i++)
    {
      const CaptureThread *thread = empty->threads[i]->thread;

      if (matches_thread (thread, options->thread) &&
          (self->processes == nullptr || self->processes[thread->process]))
        g_array_append_val (ids, i);
    }

  if (ids->len == 0)
    {
      capture_set_failed_error (
          error, _ ("No thread has the name or tid “%s”. “prof-trace info” lists the threads."),
          options->thread);
      return nullptr;
    }

  return capture_trace_query_threads (capture_stats_get_trace (empty), &g_array_index (ids, guint, 0),
                                      ids->len, options->from_ns, options->to_ns, cancellable, error);
}

static CaptureStats *
query_selected (CaptureFilteredStats *self, CaptureTrace *trace, GCancellable *cancellable, GError **error)
{
  const CaptureReportOptions *options = &self->options;
  g_autoptr (GArray) ids = g_array_new (false, false, sizeof (guint));

  /* Statistics list every process and thread whatever the range, and an empty range is the cheapest. */
  g_autoptr (CaptureStats) empty = capture_trace_query_stats (trace, 0, 0, cancellable, error);

  if (empty == nullptr ||
      ((options->process != nullptr || options->ranks != nullptr) &&
       (self->processes = capture_process_filter_select (empty, options, error)) == nullptr))
    return nullptr;

  for (guint i = 0; self->processes != nullptr && i < empty->n_processes; i++)
    if (self->processes[i])
      g_array_append_val (ids, i);

  CaptureStats *stats =
      options->thread != nullptr
          ? query_threads (self, empty, cancellable, error)
          : capture_trace_query_processes (trace, &g_array_index (ids, guint, 0), ids->len, options->from_ns,
                                           options->to_ns, cancellable, error);

  /* A growing trace may have gained processes between the two queries. */
  if (stats != nullptr && self->processes != nullptr)
    {
      self->processes = g_renew (bool, self->processes, stats->n_processes);
      for (guint i = empty->n_processes; i < stats->n_processes; i++)
        self->processes[i] = false;
    }

  return stats;
}

static void
init_lists (CaptureFilteredStats *self)
{
  self->threads = g_ptr_array_new ();
  self->events = g_array_new (false, false, sizeof (CaptureEventStats));
  self->signals = g_array_new (false, false, sizeof (CaptureEventStats));
  self->async_events = g_array_new (false, false, sizeof (CaptureEventStats));
  self->n_over_budget = g_hash_table_new (nullptr, nullptr);
}

/* Frees what a per-process part owns. It borrows its other fields from its parent. */
static void
free_lists (gpointer data)
{
  CaptureFilteredStats *self = data;

  g_hash_table_unref (self->n_over_budget);
  g_array_unref (self->signals);
  g_array_unref (self->async_events);
  g_array_unref (self->events);
  g_ptr_array_unref (self->threads);
  g_free (self);
}

static void
count_spans (CaptureFilteredStats *self)
{
  self->n_spans = self->n_unfinished = 0;
  for (guint i = 0; i < self->events->len; i++)
    {
      const CaptureFigures *figures = &g_array_index (self->events, CaptureEventStats, i).figures;

      self->n_spans += figures->count;
      self->n_unfinished += figures->n_unfinished;
    }
}

static void
add_part (CaptureFilteredStats *self, const CaptureProcessStats *own)
{
  CaptureFilteredStats *part = g_memdup2 (self, sizeof *self);

  init_lists (part);
  part->parts = nullptr;
  part->process = own->process;
  part->n_processes = 1;

  add_matches (part, own->events, own->n_events, part->events);
  add_matches (part, own->signals, own->n_signals, part->signals);
  count_spans (part);
  for (guint i = 0; i < (self->tree->is_per_process ? 1 : own->n_threads); i++)
    add_thread (part, self->tree->is_per_process ? own->process->id : own->threads[i]->thread->id);

  g_ptr_array_sort (part->threads, compare_threads);
  add_tasks (part, own->process->id);

  if (part->events->len + part->signals->len == 0 && capture_filtered_stats_count_samples (part) == 0)
    {
      free_lists (part);
      return;
    }

  g_ptr_array_add (self->parts, part);
  g_hash_table_insert (self->parts_by_process, GUINT_TO_POINTER (own->process->id), part);
}

static void
add_processes (CaptureFilteredStats *self)
{
  g_autoptr (GArray) order = capture_stats_order_processes (self->stats);

  /* The other processes count only if the options select no primary one. */
  for (int pass = 0; pass < 2 && self->n_processes == 0; pass++)
    for (guint i = 0; i < self->stats->n_processes; i++)
      if (capture_filtered_stats_has_process (self, i) &&
          (pass > 0 || capture_stats_is_primary_process (self->stats, self->stats->processes[i])))
        self->process = self->n_processes++ == 0 ? self->stats->processes[i] : nullptr;

  if (!self->options.per_process)
    return;

  self->parts = g_ptr_array_new_with_free_func (free_lists);
  for (guint i = 0; i < order->len; i++)
    if (capture_filtered_stats_has_process (self, g_array_index (order, guint, i)))
      add_part (self, &capture_stats_get_per_process (self->stats)[g_array_index (order, guint, i)]);
}

CaptureFilteredStats *
capture_filtered_stats_query (CaptureTrace *trace,
                              const CaptureReportOptions *options,
                              GCancellable *cancellable,
                              GError **error)
{
  g_autoptr (CaptureFilteredStats) self = g_new0 (CaptureFilteredStats, 1);

  init_lists (self);
  self->options = *options;
  self->nodes = options->match != nullptr || options->hot_path || has_node_limits (options)
                    ? g_hash_table_new (nullptr, nullptr)
                    : nullptr;
  self->shown = g_hash_table_new (nullptr, nullptr);
  self->parts_by_process = g_hash_table_new (nullptr, nullptr);
  if (!capture_trace_check_range (trace, options->from_ns, options->to_ns, error) ||
      (options->samples && capture_trace_get_info (trace).is_statistics_only &&
       !capture_trace_require_timeline (trace, "--samples", error)))
    return nullptr;

  self->stats = capture_report_options_has_owner_filter (options)
                    ? query_selected (self, trace, cancellable, error)
                    : capture_trace_query_stats (trace, options->from_ns, options->to_ns, cancellable, error);
  if (self->stats == nullptr)
    return nullptr;

  add_matches (self, self->stats->events, self->stats->n_events, self->events);
  add_matches (self, self->stats->signals, self->stats->n_signals, self->signals);
  add_matching_runs (self);
  if (!build_tree (self, cancellable, error))
    return nullptr;

  for (guint i = 0; i < self->tree->n_threads; i++)
    add_thread (self, i);
  g_ptr_array_sort (self->threads, compare_threads);
  if (!options->per_process)
    add_tasks (self, 0);
  count_spans (self);
  add_processes (self);

  return count_frames (self, trace, cancellable, error) ? g_steal_pointer (&self) : nullptr;
}

void
capture_filtered_stats_free (CaptureFilteredStats *self)
{
  g_clear_pointer (&self->parts, g_ptr_array_unref);
  g_hash_table_unref (self->parts_by_process);
  g_hash_table_unref (self->shown);
  g_clear_pointer (&self->nodes, g_hash_table_unref);
  g_clear_pointer (&self->tree, capture_tree_unref);
  g_clear_pointer (&self->stats, capture_stats_unref);
  g_free (self->processes);
  free_lists (self);
}

bool
capture_filtered_stats_has_process (const CaptureFilteredStats *self, guint process_id)
{
  return self->processes == nullptr || (process_id < self->stats->n_processes && self->processes[process_id]);
}

bool
capture_filtered_stats_has_event (const CaptureFilteredStats *self, const CaptureEvent *event)
{
  return g_hash_table_contains (self->shown, event);
}

bool
capture_filtered_stats_has_thread (const CaptureFilteredStats *self, guint thread_id)
{
  const CaptureThread *thread =
      thread_id < self->stats->n_threads ? self->stats->threads[thread_id]->thread : nullptr;

  if (thread == nullptr)
    return !capture_report_options_has_owner_filter (&self->options);

  return capture_filtered_stats_has_process (self, thread->process) &&
         (self->options.thread == nullptr || matches_thread (thread, self->options.thread));
}

uint64_t
capture_filtered_stats_count_samples (const CaptureFilteredStats *self)
{
  const CaptureSamples *samples =
      self->tree->has_samples ? capture_stats_get_samples (self->stats, nullptr) : nullptr;

  if (samples == nullptr || self->process == nullptr)
    return samples != nullptr ? samples->n_samples : 0;

  const CaptureProcessStats *part = &capture_stats_get_per_process (self->stats)[self->process->id];
  uint64_t n_samples = 0;
  for (guint i = 0; i < part->n_threads; i++)
    n_samples += samples->roots[part->threads[i]->thread->id]->figures.n_samples;

  return n_samples;
}

uint64_t
capture_filtered_stats_count_over_budget (const CaptureFilteredStats *self, const CaptureEvent *frame)
{
  return GPOINTER_TO_SIZE (g_hash_table_lookup (self->n_over_budget, frame));
}

bool
capture_filtered_stats_is_empty (const CaptureFilteredStats *self)
{
  return g_hash_table_size (self->shown) == 0;
}
