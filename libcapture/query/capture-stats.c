/* Builds each stream's call tree for a range, in parallel, and sums the metrics of each event. */
#include "capture-stats.h"

#include <stdlib.h>

#include "trace/capture-gaps.h"
#include "base/capture-interval-set.h"
#include "base/capture-parallel.h"
#include "capture-samples-private.h"
#include "capture-thread-states.h"
#include "format/capture-call-totals.h"
#include "format/capture-event-class.h"

/* Fewer spans are aggregated in about the time that it takes to start a thread. */
#define MIN_PARALLEL_SPANS 100000

typedef struct
{
  CaptureEventStats *stats;
  CaptureDurations *durations;
  CaptureValues values;
  guint last_use; /* its last index in the uses, plus 1 */
} EventSum;

typedef struct
{
  CaptureStatsPrivate *out;
  CaptureRangeQuery range;
  GArray *sums;                   /* EventSum, by event id */
  const bool *selected_threads;   /* by thread id; nullptr for all */
  const bool *selected_processes; /* by process id, for async spans and signals; nullptr for all */
  bool has_states;
  bool is_statistics_only;
  const GArray *gaps;
} Builder;

#define NEW(builder, type, n) ((type *) track_allocation ((builder), g_new0 (type, MAX ((n), 1))))

static gpointer
track_allocation (Builder *self, gpointer memory)
{
  g_ptr_array_add (self->out->memory, memory);
  return memory;
}

static EventSum *
get_sum (Builder *self, const CaptureEvent *event)
{
  g_array_set_size (self->sums, MAX (self->sums->len, event->id + 1));
  EventSum *sum = &g_array_index (self->sums, EventSum, event->id);
  if (sum->stats == nullptr)
    {
      CaptureEventStatsPrivate *stats = NEW (self, CaptureEventStatsPrivate, 1);

      g_ptr_array_add (self->out->summed, stats);
      sum->durations = &stats->durations;
      sum->stats = &stats->public;
      sum->stats->event = event;
      sum->stats->figures.first_ns = INT64_MAX;
    }

  return sum;
}

static void
add_use (Builder *self, EventSum *sum, const CaptureEventUse *use)
{
  GArray *uses = self->out->uses;
  CaptureEventUse *last =
      sum->last_use > 0 ? &g_array_index (uses, CaptureEventUse, sum->last_use - 1) : nullptr;

  if (last == nullptr || last->stream.kind != use->stream.kind || last->stream.owner != use->stream.owner)
    {
      g_array_append_vals (uses, use, 1);
      sum->last_use = uses->len;
      return;
    }

  last->n_levels = MAX (last->n_levels, use->n_levels);
  last->first_ns = MIN (last->first_ns, use->first_ns);
}

static void
add_node (CaptureEventStatsPrivate *stats, const CaptureNodePrivate *node)
{
  const CaptureFigures *own = &node->public.figures;
  CaptureFigures *figures = &stats->public.figures;

  capture_durations_merge (&stats->durations, &node->durations);
  figures->time_ns = capture_add_saturated (figures->time_ns, node->event_ns);
  figures->self_ns = capture_add_saturated (figures->self_ns, own->self_ns);
  figures->lost_ns = capture_add_saturated (figures->lost_ns, own->lost_ns);
  figures->n_unfinished += own->n_unfinished;
  figures->flops += own->flops;
  figures->bytes += own->bytes;
  figures->first_ns = MIN (figures->first_ns, own->first_ns);

  /* Like its time, a node's states count for its event only as far as it is not recursion. */
  if (node->event_ns == own->time_ns)
    {
      capture_figures_add_states (figures, own);
    }
  else if (node->event_ns > 0)
    {
      double share = (double) node->event_ns / (double) own->time_ns;

      capture_figures_add_states (
          figures, &(CaptureFigures){ .running_ns = (int64_t) (share * (double) own->running_ns),
                                      .runnable_ns = (int64_t) (share * (double) own->runnable_ns),
                                      .blocked_ns = (int64_t) (share * (double) own->blocked_ns) });
    }
}

static EventSum *
add_to_event (Builder *self, const CaptureStreamTree *tree, const CaptureNodePrivate *node)
{
  const CaptureEvent *event = node->public.event;
  EventSum *sum = get_sum (self, event);
  CaptureEventStatsPrivate *stats = (CaptureEventStatsPrivate *) sum->stats;

  add_node (stats, node);
  if (node->values != nullptr)
    capture_values_merge (&sum->values, node->values);

  if (capture_event_get_class (event)->is_nested &&
      !capture_stream_get_class (tree->stream.id.kind)->is_nested && node->public.parent->event == nullptr)
    {
      if (stats->detached == nullptr)
        {
          stats->detached = NEW (self, CaptureEventStatsPrivate, 1);
          stats->detached->public = (CaptureEventStats){ .event = event, .figures.first_ns = INT64_MAX };
        }
      add_node (stats->detached, node);
    }

  return sum;
}

static void
compute_duration_metrics (const EventSum *sum)
{
  CaptureEventStatsPrivate *detached = ((CaptureEventStatsPrivate *) sum->stats)->detached;

  capture_durations_compute_metrics (sum->durations, &sum->stats->figures);
  if (detached != nullptr)
    {
      capture_durations_compute_metrics (&detached->durations, &detached->public.figures);
      capture_durations_clear (&detached->durations);

      /* A zone under a placeholder of its own event counts as recursion, which would leave it only self time.
       */
      sum->stats->figures.time_ns = MAX (sum->stats->figures.time_ns, sum->stats->figures.self_ns);
    }
}

const CaptureEventStats *
capture_event_stats_get_async (const CaptureEventStats *self)
{
  const CaptureEventStatsPrivate *detached = ((const CaptureEventStatsPrivate *) self)->detached;

  if (capture_event_get_class (self->event)->is_async)
    return self->event->kind != CAPTURE_EVENT_TASK ? self : nullptr;

  return detached != nullptr ? &detached->public : nullptr;
}

static int
compare_events (const void *a, const void *b)
{
  const CaptureEventStats *x = *(const CaptureEventStats *const *) a;
  const CaptureEventStats *y = *(const CaptureEventStats *const *) b;

  return capture_compare_by_first_start (&x->figures, x->event, &y->figures, y->event);
}

/* The tree stays empty unless it @is_selected. */
static CaptureStreamTree *
add_tree (Builder *self, CaptureStreamId stream, bool is_selected)
{
  CaptureStreamTree tree = { .stream.id = stream };

  if (is_selected && self->is_statistics_only)
    {
      capture_stream_statistics_init (&tree.stored);
      if (self->range.from_ns < self->range.to_ns)
        capture_stream_statistics_load (&tree.stored, self->range.trace->catalog, stream);
    }
  else if (is_selected)
    {
      tree.stream = capture_index_get_view (self->range.trace->index, stream);
    }
  g_array_append_val (self->out->trees, tree);

  return &g_array_index (self->out->trees, CaptureStreamTree, self->out->trees->len - 1);
}

static void
list_stored_open_zones (Builder *self, const GArray *events, CaptureThreadStats *stats)
{
  const CaptureEvent **open = NEW (self, const CaptureEvent *, events->len);

  stats->open = open;
  for (; stats->n_open < events->len; stats->n_open++)
    open[stats->n_open] =
        capture_catalog_get_event (self->range.trace->catalog, g_array_index (events, guint, stats->n_open));
}

static CaptureThreadStats *
add_thread (Builder *self, guint id)
{
  const CaptureRangeQuery *range = &self->range;
  CaptureStreamTree *tree = add_tree (self, (CaptureStreamId){ CAPTURE_STREAM_ZONES, id },
                                      self->selected_threads == nullptr || self->selected_threads[id]);
  const CaptureSpans *spans = tree->stream.open;
  guint n_open = spans != nullptr ? spans->n_spans : 0;
  const CaptureEvent **open = NEW (self, const CaptureEvent *, n_open);
  CaptureThreadStats *stats = NEW (self, CaptureThreadStats, 1);
  CaptureThread *thread = NEW (self, CaptureThread, 1);

  capture_catalog_get_thread (range->trace->catalog, id, thread);
  tree->end_ns = thread->end_ns = MAX (MIN (thread->end_ns, self->out->public.duration_ns), thread->start_ns);

  int64_t from_ns = MAX (thread->start_ns, range->from_ns);
  int64_t to_ns = MIN (thread->end_ns, range->to_ns);
  tree->gap_ns = capture_gaps_measure_overlap (self->gaps, from_ns, to_ns);
  tree->lifetime_ns = MAX (to_ns - from_ns, 0) - tree->gap_ns;

  stats->thread = thread;
  stats->open = open;
  for (guint i = 0; i < n_open; i++)
    if (capture_range_query_includes_open (range, &spans->spans[i], thread->end_ns))
      open[stats->n_open++] = capture_spans_get_call_path (spans, i)->site->event;

  if (tree->stored.open_events != nullptr)
    {
      tree->lifetime_ns = tree->stored.lifetime_ns;
      list_stored_open_zones (self, tree->stored.open_events, stats);
    }

  return stats;
}

static const CaptureProcess *
add_process (Builder *self, guint id)
{
  CaptureProcess *process = NEW (self, CaptureProcess, 1);
  bool is_selected = self->selected_processes == nullptr || self->selected_processes[id];

  add_tree (self, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, id }, is_selected);
  CaptureStreamTree *signals = add_tree (self, (CaptureStreamId){ CAPTURE_STREAM_SIGNALS, id }, is_selected);
  capture_catalog_get_process (self->range.trace->catalog, id, process);
  signals[-1].end_ns = signals->end_ns = process->end_ns =
      MIN (process->end_ns, self->out->public.duration_ns);

  return process;
}

static void
compute_signal_metrics (const EventSum *sum, CaptureFigures *figures)
{
  const CaptureValues *values = &sum->values;
  double mean = figures->time_ns > 0 ? values->area / (double) figures->time_ns : values->last;

  if (capture_event_get_class (sum->stats->event)->has_budget)
    figures->budget_ns = values->count > 0 ? (int64_t) CLAMP (values->max, 0, (double) CAPTURE_MAX_TIME_NS)
                                           : figures->p50_ns + figures->p50_ns / 2;
  if (!capture_event_get_class (sum->stats->event)->has_value)
    return;

  *figures = (CaptureFigures){
    .count = values->count,
    .time_ns = figures->time_ns,
    .first_ns = figures->first_ns,
    .min_value = values->min,
    .max_value = values->max,
    /* Values near DBL_MAX overflow the area. */
    .mean_value =
        isfinite (mean) ? CLAMP (mean, values->min, values->max) : values->min / 2 + values->max / 2,
    .last_value = values->last,
  };
}

/* Replaces the figures of estimated spans, apart from their self time, which is exact. */
static void
apply_call_total (const GArray *totals, CaptureEventStats *stats)
{
  guint id = stats->event->id;
  CaptureCallTotal total =
      id < totals->len ? g_array_index (totals, CaptureCallTotal, id) : (CaptureCallTotal){};
  CaptureFigures *figures = &stats->figures;

  figures->count = total.count;
  if (total.count > 0 || total.time_ns > 0)
    figures->time_ns = total.time_ns;
  figures->total_ns = figures->time_ns;
}

/* Completes the sums that were created since index @first of the summed events, and sets the events and
 * signals of @lists. Leaves the sums empty again, in time proportional to those events and not the trace's.
 */
static void
finish_sums (Builder *self, guint first, CaptureProcessStats *lists)
{
  g_autoptr (GArray) call_totals =
      capture_catalog_list_call_totals (capture_stats_get_trace (&self->out->public)->catalog);
  const GPtrArray *summed = self->out->summed;
  const CaptureEventStats **events = NEW (self, const CaptureEventStats *, summed->len - first);
  const CaptureEventStats **signals = NEW (self, const CaptureEventStats *, summed->len - first);

  for (guint i = first; i < summed->len; i++)
    {
      CaptureEventStats *stats = summed->pdata[i];
      EventSum *sum = &g_array_index (self->sums, EventSum, stats->event->id);

      compute_duration_metrics (sum);
      compute_signal_metrics (sum, &stats->figures);
      if (call_totals != nullptr)
        apply_call_total (call_totals, stats);
      *sum = (EventSum){ 0 };

      if (capture_event_get_class (stats->event)->is_span)
        events[lists->n_events++] = stats;
      else if (capture_event_get_class (stats->event)->is_signal)
        signals[lists->n_signals++] = stats;
    }

  qsort (events, lists->n_events, sizeof (const CaptureEventStats *), compare_events);
  qsort (signals, lists->n_signals, sizeof (const CaptureEventStats *), compare_events);
  lists->events = events;
  lists->signals = signals;
}

static void
list_events (Builder *self)
{
  CaptureStats *stats = &self->out->public;
  CaptureProcessStats all = {};

  for (guint id = 0; id < self->sums->len; id++)
    g_ptr_array_add (self->out->event_stats, g_array_index (self->sums, EventSum, id).stats);

  finish_sums (self, 0, &all);
  stats->events = all.events;
  stats->n_events = all.n_events;
  stats->signals = all.signals;
  stats->n_signals = all.n_signals;
  for (guint i = 0; i < all.n_events; i++)
    {
      stats->n_spans += all.events[i]->figures.count;
      stats->n_unfinished += all.events[i]->figures.n_unfinished;
    }
}

static void
build_tree (guint item, guint worker, gpointer user_data)
{
  const Builder *self = user_data;
  CaptureStreamTree *tree = &g_array_index (self->out->trees, CaptureStreamTree, item);

  capture_stream_tree_build (tree, &self->range);
  if (self->has_states && tree->stream.id.kind == CAPTURE_STREAM_ZONES &&
      tree->stream.index_nodes != nullptr && tree->lifetime_ns > 0)
    capture_stream_tree_add_states (tree, &self->range);
  capture_stream_view_clear (&tree->stream);
}

static CaptureStreamTree *
get_signals_tree (Builder *self, guint process)
{
  return &g_array_index (self->out->trees, CaptureStreamTree, self->out->public.n_threads + 2 * process + 1);
}

static void
distribute_losses (Builder *self)
{
  const CaptureStats *stats = &self->out->public;
  g_autoptr (GArray) losses = capture_trace_list_losses (self->range.trace, CAPTURE_TIME_MIN, stats->to_ns);
  int64_t unlisted_until_ns = 0;

  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      int64_t values_until_ns = loss->records.by_kind[CAPTURE_LOST_COUNTER_VALUES] > 0 ? loss->to_ns : 0;

      if (loss->thread >= stats->n_threads)
        {
          unlisted_until_ns = MAX (unlisted_until_ns, values_until_ns);
          continue;
        }

      const CaptureThread *thread = stats->threads[loss->thread]->thread;
      if (thread->process < stats->n_processes)
        {
          CaptureStreamLosses *signals = &get_signals_tree (self, thread->process)->losses;

          signals->values_until_ns = MAX (signals->values_until_ns, values_until_ns);
        }

      if (capture_loss_has_spans (loss))
        capture_interval_set_add (
            &g_array_index (self->out->trees, CaptureStreamTree, loss->thread).losses.intervals,
            MAX (loss->from_ns, MAX (stats->from_ns, thread->start_ns)),
            MIN (loss->to_ns, MIN (stats->to_ns, thread->end_ns)));
    }

  for (guint i = 0; i < stats->n_processes; i++)
    get_signals_tree (self, i)->losses.unlisted_until_ns = unlisted_until_ns;
}

static int
compare_processes (const void *a, const void *b)
{
  const CaptureProcess *x = *(const CaptureProcess *const *) a;
  const CaptureProcess *y = *(const CaptureProcess *const *) b;
  int order = capture_compare_probe_orders (x->probe_order, y->probe_order);

  return order != 0 ? order : CAPTURE_COMPARE (x->id, y->id);
}

static void
order_processes (Builder *self)
{
  CaptureStatsPrivate *out = self->out;
  const CaptureProcess *const *processes = out->public.processes;
  guint n_processes = out->public.n_processes;

  out->ordered_processes = NEW (self, const CaptureProcess *, n_processes);
  out->process_positions = NEW (self, guint, n_processes);
  memcpy (out->ordered_processes, processes, n_processes * sizeof (const CaptureProcess *));
  qsort (out->ordered_processes, n_processes, sizeof (const CaptureProcess *), compare_processes);

  for (guint i = 0; i < n_processes; i++)
    {
      out->process_positions[out->ordered_processes[i]->id] = i;
      out->has_several_hosts |= !g_str_equal (processes[i]->host, processes[0]->host);
      out->n_probed_processes += processes[i]->probe_order != 0;
    }
}

/* The async stream of a process has the tasks' trees among its childless nodes. */
static const CaptureNode *
make_task_root (Builder *self, guint process)
{
  const CaptureNode *all = &get_signals_tree (self, process)[-1].nodes->public;
  const CaptureNode **tasks = NEW (self, const CaptureNode *, all->n_children);
  CaptureNode *root = &NEW (self, CaptureNodePrivate, 1)->public;

  root->children = tasks;
  for (guint i = 0; i < all->n_children; i++)
    if (all->children[i]->event->kind == CAPTURE_EVENT_TASK)
      {
        CaptureNode *task = (CaptureNode *) all->children[i];

        task->parent = root;
        tasks[root->n_children++] = task;
        root->figures.time_ns = capture_add_saturated (root->figures.time_ns, task->figures.time_ns);
        capture_figures_add_states (&root->figures, &task->figures);
      }

  return root;
}

static void
add_streams (Builder *self, const CaptureTotals *totals)
{
  const CaptureProcess **processes = NEW (self, const CaptureProcess *, totals->n_processes);
  CaptureThreadStats **threads = NEW (self, CaptureThreadStats *, totals->n_threads);
  bool is_large = capture_index_get_extent (self->range.trace->index).n_spans >= MIN_PARALLEL_SPANS;
  CaptureStats *stats = &self->out->public;
  GArray *trees = self->out->trees;

  stats->threads = (const CaptureThreadStats **) threads;
  stats->processes = processes;
  for (; stats->n_threads < totals->n_threads; stats->n_threads++)
    threads[stats->n_threads] = add_thread (self, stats->n_threads);
  for (; stats->n_processes < totals->n_processes; stats->n_processes++)
    processes[stats->n_processes] = add_process (self, stats->n_processes);

  order_processes (self);
  self->has_states = capture_index_has_stream_kind (self->range.trace->index, CAPTURE_STREAM_THREAD_STATES);
  distribute_losses (self);
  capture_parallel_for (trees->len, is_large ? totals->n_threads : 1, build_tree, self);

  const CaptureNode **task_roots = NEW (self, const CaptureNode *, totals->n_processes);
  for (guint i = 0; i < totals->n_processes; i++)
    task_roots[i] = make_task_root (self, i);
  stats->task_roots = task_roots;

  for (guint i = 0; i < trees->len; i++)
    {
      const CaptureStreamTree *tree = &g_array_index (trees, CaptureStreamTree, i);

      if (i < totals->n_threads)
        threads[i]->root = &tree->nodes->public;
      for (uint32_t j = 0; j < tree->n_nodes; j++)
        stats->lost_ns = capture_add_saturated (stats->lost_ns, tree->nodes[j].public.figures.lost_ns);
      for (const CaptureNodePrivate *node = tree->nodes + 1; node < tree->nodes + tree->n_nodes; node++)
        add_use (self, add_to_event (self, tree, node),
                 &(CaptureEventUse){ node->public.event->id, tree->stream.id, node->n_levels,
                                     node->public.figures.first_ns, tree->end_ns });
    }
}

static CaptureStats *
query_selected (CaptureTrace *self,
                CaptureTotals totals,
                const bool *selected_threads,
                const bool *selected_processes,
                int64_t from_ns,
                int64_t to_ns,
                GCancellable *cancellable,
                GError **error)
{
  int64_t duration_ns = totals.progress.end_ns;
  CaptureStatsPrivate *out = g_atomic_rc_box_new0 (CaptureStatsPrivate);
  g_autoptr (CaptureStats) stats = &out->public;
  g_autoptr (GArray) sums = g_array_new (false, true, sizeof (EventSum));
  g_autoptr (GArray) gaps = capture_trace_list_gaps (self, from_ns, to_ns);
  Builder builder = { out, { self, cancellable }, sums, selected_threads, selected_processes, .gaps = gaps };

  builder.range.from_ns = CLAMP (from_ns, -1, duration_ns);
  builder.range.to_ns = CLAMP (to_ns, builder.range.from_ns, duration_ns);

  /* Statistics cannot be divided by time, so a range that is not empty becomes the whole recording. */
  builder.is_statistics_only = totals.is_statistics_only;
  if (totals.is_statistics_only && builder.range.from_ns < builder.range.to_ns)
    builder.range = (CaptureRangeQuery){ self, cancellable, -1, duration_ns };

  out->trace = capture_trace_ref (self);
  out->range = (CaptureRangeQuery){ self, nullptr, builder.range.from_ns, builder.range.to_ns };
  out->selected_threads = g_memdup2 (selected_threads, totals.n_threads * sizeof (bool));
  out->memory = g_ptr_array_new_with_free_func (g_free);
  out->trees = g_array_new (false, false, sizeof (CaptureStreamTree));
  g_array_set_clear_func (out->trees, (GDestroyNotify) capture_stream_tree_clear);
  out->event_stats = g_ptr_array_new ();
  out->summed = g_ptr_array_new ();
  out->uses = g_array_new (false, false, sizeof (CaptureEventUse));

  stats->from_ns = MAX (builder.range.from_ns, 0);
  stats->to_ns = MAX (builder.range.to_ns, 0);
  stats->duration_ns = duration_ns;
  stats->n_lost = totals.n_lost;
  stats->n_lost_records = capture_lost_records_sum (&totals.lost_records);
  out->lost_records = totals.lost_records;
  stats->n_unmatched_ends = totals.progress.n_unmatched_ends;

  add_streams (&builder, &totals);
  list_events (&builder);

  /* Last, because the query itself may have found corrupt blocks. */
  stats->warnings = (const char *const *) capture_trace_list_warnings (self);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&stats);
}

CaptureStats *
capture_trace_query_stats (CaptureTrace *self,
                           int64_t from_ns,
                           int64_t to_ns,
                           GCancellable *cancellable,
                           GError **error)
{
  return query_selected (self, capture_catalog_get_totals (self->catalog), nullptr, nullptr, from_ns, to_ns,
                         cancellable, error);
}

CaptureStats *
capture_trace_query_threads (CaptureTrace *self,
                             const guint *thread_ids,
                             guint n_threads,
                             int64_t from_ns,
                             int64_t to_ns,
                             GCancellable *cancellable,
                             GError **error)
{
  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  g_autofree bool *selected_threads = g_new0 (bool, totals.n_threads + 1);
  g_autofree bool *none = g_new0 (bool, totals.n_processes + 1);

  for (guint i = 0; i < n_threads; i++)
    selected_threads[MIN (thread_ids[i], totals.n_threads)] = true;

  return query_selected (self, totals, selected_threads, none, from_ns, to_ns, cancellable, error);
}

CaptureStats *
capture_trace_query_processes (CaptureTrace *self,
                               const guint *process_ids,
                               guint n_processes,
                               int64_t from_ns,
                               int64_t to_ns,
                               GCancellable *cancellable,
                               GError **error)
{
  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  g_autofree bool *threads = g_new0 (bool, totals.n_threads + 1);
  g_autofree bool *processes = g_new0 (bool, totals.n_processes + 1);

  for (guint i = 0; i < n_processes; i++)
    processes[MIN (process_ids[i], totals.n_processes)] = true;

  for (guint i = 0; i < totals.n_threads; i++)
    {
      CaptureThread thread;

      capture_catalog_get_thread (self->catalog, i, &thread);
      threads[i] = processes[thread.process];
    }

  return query_selected (self, totals, threads, processes, from_ns, to_ns, cancellable, error);
}

static int
compare_ids (const void *a, const void *b)
{
  guint x = (*(const CaptureEventStats *const *) a)->event->id;
  guint y = (*(const CaptureEventStats *const *) b)->event->id;

  return (x > y) - (x < y);
}

static void
add_whole_tree (Builder *self, guint index)
{
  const CaptureStreamTree *tree = &g_array_index (self->out->trees, CaptureStreamTree, index);

  for (uint32_t i = 1; i < tree->n_nodes; i++)
    add_to_event (self, tree, &tree->nodes[i]);
}

static void
sum_process (Builder *self, CaptureProcessStats *part)
{
  guint first = self->out->summed->len;
  const CaptureEventStats **by_id;

  for (guint i = 0; i < part->n_threads; i++)
    add_whole_tree (self, part->threads[i]->thread->id);
  for (guint i = 0; i < 2; i++)
    add_whole_tree (self, self->out->public.n_threads + 2 * part->process->id + i);

  finish_sums (self, first, part);
  part->by_id = by_id = NEW (self, const CaptureEventStats *, part->n_events + part->n_signals);
  memcpy (by_id, part->events, part->n_events * sizeof (const CaptureEventStats *));
  memcpy (by_id + part->n_events, part->signals, part->n_signals * sizeof (const CaptureEventStats *));
  qsort (by_id, part->n_events + part->n_signals, sizeof (const CaptureEventStats *), compare_ids);
}

static CaptureProcessStats *
sum_processes (CaptureStatsPrivate *out)
{
  const CaptureStats *stats = &out->public;
  g_autoptr (GArray) sums = g_array_new (false, true, sizeof (EventSum));
  Builder builder = { .out = out, .sums = sums };
  CaptureProcessStats *parts = NEW (&builder, CaptureProcessStats, stats->n_processes);
  const CaptureThreadStats **threads = NEW (&builder, const CaptureThreadStats *, stats->n_threads);
  g_autofree guint *next = g_new0 (guint, stats->n_processes + 1);
  guint n_assigned = 0;

  for (guint i = 0; i < stats->n_threads; i++)
    parts[stats->threads[i]->thread->process].n_threads++;
  for (guint i = 0; i < stats->n_processes; n_assigned += parts[i++].n_threads)
    {
      parts[i].process = stats->processes[i];
      parts[i].threads = threads + n_assigned;
      next[i] = n_assigned;
    }
  for (guint i = 0; i < stats->n_threads; i++)
    threads[next[stats->threads[i]->thread->process]++] = stats->threads[i];

  for (guint i = 0; i < stats->n_processes; i++)
    sum_process (&builder, &parts[i]);

  return parts;
}

const CaptureProcessStats *
capture_stats_get_per_process (const CaptureStats *self)
{
  CaptureStatsPrivate *stats = (CaptureStatsPrivate *) self;

  if (g_once_init_enter (&stats->per_process))
    g_once_init_leave (&stats->per_process, sum_processes (stats));

  return stats->per_process;
}

CaptureStats *
capture_stats_ref (CaptureStats *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_stats (gpointer data)
{
  CaptureStatsPrivate *self = data;

  for (guint i = 0; i < self->summed->len; i++)
    capture_durations_clear (&((CaptureEventStatsPrivate *) self->summed->pdata[i])->durations);

  g_strfreev ((GStrv) self->public.warnings);
  g_array_unref (self->trees);
  g_ptr_array_unref (self->memory);
  g_ptr_array_unref (self->event_stats);
  g_ptr_array_unref (self->summed);
  g_array_unref (self->uses);
  g_free (self->selected_threads);
  g_clear_pointer (&self->samples, capture_samples_free);
  capture_trace_unref (self->trace);
}

void
capture_stats_unref (CaptureStats *self)
{
  g_atomic_rc_box_release_full (self, clear_stats);
}

const CaptureEventStats *
capture_stats_find_event (const CaptureStats *self, guint event_id)
{
  const GPtrArray *by_id = ((const CaptureStatsPrivate *) self)->event_stats;

  return event_id < by_id->len ? g_ptr_array_index (by_id, event_id) : nullptr;
}

const CaptureLostRecords *
capture_stats_get_lost_records (const CaptureStats *self)
{
  return &((const CaptureStatsPrivate *) self)->lost_records;
}

CaptureTrace *
capture_stats_get_trace (const CaptureStats *self)
{
  return ((const CaptureStatsPrivate *) self)->trace;
}

const CaptureSite *
capture_stats_get_site (const CaptureStats *self, const CaptureEvent *event)
{
  return capture_catalog_get_first_site (capture_stats_get_trace (self)->catalog, event->id);
}
