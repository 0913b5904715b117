/* Implements capture-diff-collector-private.h. */
#include "capture-diff-collector-private.h"

#include "format/capture-event-class.h"
#include "query/capture-stats.h"
#include "query/capture-thread-states.h"
#include "trace/capture-trace-warnings.h"
#include "trace/capture-weight.h"

/* A subrange with more than 1 / DENSE_SHARE of an event's spans is split in four, within the limits below. */
#define DENSE_SHARE 6
#define DENSE_COUNT 8
#define MAX_QUERIES 1024
#define MAX_SAMPLES (2U << 20)

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  guint number;
} Subrange;

/* The destination of one query's metrics. */
typedef struct
{
  CaptureDiffCollector *diff;
  CaptureSide side;
  const Subrange *subrange; /* nullptr for the whole */
} Pass;

typedef struct
{
  const CaptureNode *node;
  CaptureDiffRowPrivate *row;
} NodePair;

static guint
hash_event (gconstpointer key)
{
  const CaptureEvent *event = key;

  return g_str_hash (event->name) * 31 + g_str_hash (event->group);
}

static gboolean
events_match (gconstpointer a, gconstpointer b)
{
  const CaptureEvent *x = a;
  const CaptureEvent *y = b;

  return x->kind == y->kind && g_str_equal (x->name, y->name) && g_str_equal (x->group, y->group);
}

static void
free_row (gpointer data)
{
  CaptureDiffRowPrivate *row = data;

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    {
      capture_durations_clear (&row->series[side].durations);
      g_clear_pointer (&row->series[side].samples, g_array_unref);
    }

  g_clear_pointer (&row->public.children, g_ptr_array_unref);
  g_free (row->run_values);
  g_free (row);
}

static const CaptureEvent *
get_representative (const CaptureDiffCollector *self, const CaptureEvent *event)
{
  const CaptureEvent *representative = g_hash_table_lookup (self->representatives, event);

  return representative != nullptr ? representative : event;
}

static CaptureDiffRowPrivate *
add_row (CaptureDiffCollector *self, const CaptureEvent *event, GPtrArray *list)
{
  CaptureDiffRowPrivate *row = g_new0 (CaptureDiffRowPrivate, 1);

  row->public.event = get_representative (self, event);
  row->public.weighted_trace = self->weighted_trace;
  row->number = self->rows->len;
  g_ptr_array_add (self->rows, row);
  if (list != nullptr)
    g_ptr_array_add (list, row);

  if (self->run_series != nullptr)
    {
      g_array_set_size (self->run_series, self->rows->len);
      row->run_values = g_new (CaptureMeasureValues, self->setup.n_runs);
      for (guint run = 0; run < self->setup.n_runs; run++)
        capture_series_get_values (&(CaptureSeries){ 0 }, &self->setup, 1, row->run_values[run]);
    }

  return row;
}

CaptureDiffRowPrivate *
capture_diff_collector_find_row (const CaptureDiffCollector *self,
                                 const CaptureDiffRowPrivate *parent,
                                 const CaptureEvent *event)
{
  CaptureDiffRowPrivate *row = g_hash_table_lookup (self->rows_by_address, event);

  if (row == nullptr)
    row = g_hash_table_lookup (self->event_rows, get_representative (self, event));
  if (row == nullptr || parent == nullptr)
    return row;

  guint number = capture_map_find (&self->node_rows, parent->number, row->number);
  return number != 0 ? g_ptr_array_index (self->rows, number) : nullptr;
}

static CaptureDiffRowPrivate *
add_node_row (CaptureDiffCollector *self, CaptureDiffRowPrivate *parent, const CaptureEvent *event)
{
  CaptureDiffRowPrivate *row = add_row (self, event, self->public.nodes);

  row->event_row = capture_diff_collector_find_row (self, nullptr, event);
  row->parent = parent;
  row->public.parent = &parent->public;
  row->public.depth = parent->public.depth + 1;
  capture_map_add (&self->node_rows, parent->number, row->event_row->number, row->number);

  parent->has_children = true;
  if (parent->event_row != nullptr)
    parent->event_row->has_children = true;

  return row;
}

static void
add_to_sample (CaptureSeries *series,
               const Subrange *subrange,
               const CaptureDurations *part,
               const CaptureFigures *figures)
{
  double running_share = capture_figures_get_running_share (figures);
  CaptureSample empty = { subrange->from_ns, subrange->number };

  if (series->samples == nullptr)
    series->samples = g_array_new (false, false, sizeof (CaptureSample));
  if (series->samples->len == 0 ||
      g_array_index (series->samples, CaptureSample, series->samples->len - 1).from_ns != subrange->from_ns)
    g_array_append_val (series->samples, empty);

  CaptureSample *sample = &g_array_index (series->samples, CaptureSample, series->samples->len - 1);
  sample->self_ns += (double) figures->self_ns;
  sample->cpu_ns +=
      (double) part->total_ns *
      (isnan (running_share) ? capture_figures_get_running_share (&series->figures) : running_share);
  capture_sample_add_durations (sample, series, part);
}

static void
add_to_series (CaptureSeries *series, const CaptureFigures *figures, const CaptureDurations *durations)
{
  capture_durations_merge (&series->durations, durations);
  series->figures.self_ns += MIN (figures->self_ns, INT64_MAX - series->figures.self_ns);
  series->figures.time_ns += MIN (figures->time_ns, INT64_MAX - series->figures.time_ns);
  capture_figures_add_states (&series->figures, figures);
}

/* Returns the row, or null for an event that a growing trace gained after the query of the whole run. */
static CaptureDiffRowPrivate *
add_metrics (const Pass *pass,
             CaptureDiffRowPrivate *parent,
             const CaptureEvent *event,
             const CaptureFigures *figures,
             const CaptureDurations *durations)
{
  CaptureDiffRowPrivate *row = capture_diff_collector_find_row (pass->diff, parent, event);

  if (row == nullptr && pass->subrange != nullptr)
    return nullptr;
  if (row == nullptr && parent != nullptr)
    row = add_node_row (pass->diff, parent, event);
  else if (row == nullptr)
    g_hash_table_insert (pass->diff->event_rows, (gpointer) get_representative (pass->diff, event),
                         row = add_row (pass->diff, event, pass->diff->public.events));

  CaptureSeries *series = &row->series[pass->side];
  if (pass->subrange == nullptr)
    {
      row->public.events[pass->side] = event;
      if (parent == nullptr)
        g_hash_table_insert (pass->diff->rows_by_address, (gpointer) event, row);
      add_to_series (series, figures, durations);
      if (pass->diff->run_series != nullptr)
        add_to_series (&g_array_index (pass->diff->run_series, CaptureSeries, row->number), figures,
                       durations);
    }
  else if (series->durations.count > 1)
    {
      add_to_sample (series, pass->subrange, durations, figures);
    }

  return row;
}

static void
add_event_stats (const Pass *pass, const CaptureEventStats *stats)
{
  add_metrics (pass, nullptr, stats->event, &stats->figures,
               &((const CaptureEventStatsPrivate *) stats)->durations);
}

static void
add_stats (const Pass *pass, const CaptureStats *stats)
{
  g_autoptr (GArray) queue = g_array_new (false, false, sizeof (NodePair));

  for (guint i = 0; i < stats->n_events; i++)
    add_event_stats (pass, stats->events[i]);
  for (guint i = 0; i < stats->n_signals; i++)
    if (capture_event_get_class (stats->signals[i]->event)->has_duration)
      add_event_stats (pass, stats->signals[i]);

  for (guint i = 0; i < stats->n_threads; i++)
    g_array_append_vals (queue,
                         &(NodePair){ stats->threads[i]->root, g_ptr_array_index (pass->diff->rows, 0) }, 1);
  for (guint i = 0; i < stats->n_processes; i++)
    g_array_append_vals (queue, &(NodePair){ stats->task_roots[i], g_ptr_array_index (pass->diff->rows, 0) },
                         1);

  for (guint i = 0; i < queue->len; i++)
    {
      NodePair pair = g_array_index (queue, NodePair, i);

      for (guint j = 0; j < pair.node->n_children; j++)
        {
          const CaptureNode *node = pair.node->children[j];
          NodePair next = { node };

          /* The run of a task has no event row. In a corrupt file, a zone's site may have any kind. */
          if (node->event->kind == CAPTURE_EVENT_ZONE || node->event->kind == CAPTURE_EVENT_TASK)
            next.row = add_metrics (pass, pair.row, node->event, &node->figures,
                                    &((const CaptureNodePrivate *) node)->durations);
          if (next.row != nullptr)
            g_array_append_val (queue, next);
        }
    }
}

static bool
is_dense (const Pass *pass, const CaptureStats *stats)
{
  for (guint i = 0; i < stats->n_events; i++)
    {
      const CaptureDiffRowPrivate *row =
          capture_diff_collector_find_row (pass->diff, nullptr, stats->events[i]->event);
      uint64_t count = stats->events[i]->figures.count;

      if (row != nullptr && count >= DENSE_COUNT &&
          count > row->series[pass->side].figures.count / DENSE_SHARE)
        return true;
    }

  return false;
}

/* The parts have the number of @whole or, if @renumber, consecutive numbers from it. */
static void
split_subrange (GArray *subranges, Subrange whole, guint n_parts, bool renumber)
{
  int64_t length_ns = whole.to_ns - whole.from_ns;
  Subrange part = { .to_ns = whole.from_ns };

  for (guint i = 1; i <= n_parts; i++)
    {
      part.from_ns = part.to_ns;
      part.to_ns = whole.from_ns + length_ns / n_parts * i + length_ns % n_parts * i / n_parts;
      part.number = whole.number + (renumber ? i - 1 : 0);
      if (part.to_ns > part.from_ns)
        g_array_append_val (subranges, part);
    }
}

static int
compare_samples (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureSample *) a)->from_ns, ((const CaptureSample *) b)->from_ns);
}

/* @subranges is a queue, so that every dense subrange is split once before any is split twice. */
static bool
sample_subranges (Pass pass,
                  CaptureTrace *trace,
                  GArray *subranges,
                  GCancellable *cancellable,
                  GError **error)
{
  GPtrArray *rows = pass.diff->rows;
  guint max_queries = MIN (MAX_QUERIES, MAX_SAMPLES / MAX (rows->len, 1));

  for (guint i = 0; i < subranges->len; i++)
    {
      Subrange subrange = g_array_index (subranges, Subrange, i);
      g_autoptr (CaptureStats) stats =
          capture_trace_query_stats (trace, subrange.from_ns, subrange.to_ns, cancellable, error);

      if (stats == nullptr)
        return false;

      pass.subrange = &subrange;
      if (subranges->len + 4 <= max_queries && subrange.to_ns - subrange.from_ns > 1 &&
          is_dense (&pass, stats))
        split_subrange (subranges, subrange, 4, false);
      else
        add_stats (&pass, stats);
    }

  for (guint i = 0; i < rows->len; i++)
    {
      GArray *samples = ((CaptureDiffRowPrivate *) g_ptr_array_index (rows, i))->series[pass.side].samples;

      if (samples != nullptr)
        g_array_sort (samples, compare_samples);
    }

  return true;
}

static void
add_losses (CaptureSideSetup *side, CaptureTrace *trace, const Subrange *part)
{
  g_autoptr (GArray) losses = capture_trace_list_losses (trace, part->from_ns, part->to_ns);

  if (capture_trace_get_info (trace).is_statistics_only)
    side->n_lost += (double) capture_trace_get_info (trace).n_lost;
  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);

      side->n_lost += (double) loss->n_lost;
      if (loss->n_lost > 0)
        side->lost_ns += (double) (MIN (loss->to_ns, part->to_ns) - MAX (loss->from_ns, part->from_ns));
    }
}

/* Weights are expressed in the unit of the first trace that has no timeline. */
static double
get_unit_scale (const CaptureDiffCollector *self, CaptureTrace *trace)
{
  return self->weighted_trace == nullptr ? 1
                                         : (double) capture_trace_get_info (self->weighted_trace).unit_ns /
                                               (double) capture_trace_get_info (trace).unit_ns;
}

static void
store_run_values (CaptureDiffCollector *self, guint run, double scale)
{
  for (guint i = 0; i < self->rows->len; i++)
    {
      CaptureSeries *series = &g_array_index (self->run_series, CaptureSeries, i);

      capture_series_summarize (series);
      capture_series_get_values (series, &self->setup, scale,
                                 ((CaptureDiffRowPrivate *) self->rows->pdata[i])->run_values[run]);
      capture_durations_clear (&series->durations);
      *series = (CaptureSeries){ 0 };
    }
}

static void
summarize_side (CaptureDiffCollector *self, CaptureSide side)
{
  for (guint i = 0; i < self->rows->len; i++)
    capture_series_summarize (&((CaptureDiffRowPrivate *) self->rows->pdata[i])->series[side]);
}

bool
capture_diff_collector_add_run (CaptureDiffCollector *self,
                                CaptureSide side,
                                const CaptureDiffInput *input,
                                GCancellable *cancellable,
                                GError **error)
{
  g_autoptr (GArray) subranges = g_array_new (false, false, sizeof (Subrange));
  CaptureSideSetup *setup = &self->setup.sides[side];
  GPtrArray *const *runs = self->public.runs;
  int64_t end_ns = capture_trace_get_duration_ns (input->trace);
  int64_t from_ns = CLAMP (input->from_ns, -1, end_ns);
  int64_t to_ns = CLAMP (input->to_ns, from_ns, end_ns);
  Subrange parts[] = { { from_ns, to_ns }, { to_ns, to_ns } };
  Pass pass = { self, side };

  if (!capture_trace_check_range (input->trace, input->from_ns, input->to_ns, error))
    return false;

  CaptureStats *whole = capture_trace_query_stats (input->trace, input->is_outside ? -1 : from_ns,
                                                   input->is_outside ? end_ns : to_ns, cancellable, error);

  if (whole == nullptr)
    return false;

  g_ptr_array_add (runs[side], whole);
  if (input->is_outside)
    {
      parts[0] = (Subrange){ -1, from_ns };
      parts[1].to_ns = end_ns;
    }

  double length_ns = (double) (parts[0].to_ns - parts[0].from_ns + parts[1].to_ns - parts[1].from_ns);
  setup->length_ns += MAX (length_ns, 1);
  setup->scale = get_unit_scale (self, input->trace);
  for (Subrange *part = parts; part < parts + G_N_ELEMENTS (parts); part++)
    {
      double share = (double) (part->to_ns - part->from_ns) / length_ns;

      if (part->to_ns == part->from_ns)
        continue;

      g_autoptr (CaptureStats) stats =
          input->is_outside
              ? capture_trace_query_stats (input->trace, part->from_ns, part->to_ns, cancellable, error)
              : capture_stats_ref (whole);
      if (stats == nullptr)
        return false;

      add_stats (&pass, stats);
      add_losses (setup, input->trace, part);
      setup->n_spans += (double) stats->n_spans;
      part->number = subranges->len;
      split_subrange (subranges, *part, MAX ((guint) lround (share * CAPTURE_N_SUBRANGES), 1), true);
    }

  if (self->run_series != nullptr)
    store_run_values (self, runs[CAPTURE_BEFORE]->len + runs[CAPTURE_AFTER]->len - 1, setup->scale);
  if (runs[side]->len == setup->n_runs)
    summarize_side (self, side);
  if (self->run_series != nullptr || self->setup.is_weighted || !capture_trace_has_timeline (input->trace))
    return true;

  if (!sample_subranges (pass, input->trace, subranges, cancellable, error))
    return false;

  /* The subranges read blocks that the whole run did not need, and may have found corrupt ones. */
  g_strfreev ((GStrv) whole->warnings);
  whole->warnings = (const char *const *) capture_trace_list_warnings (input->trace);
  return true;
}

void
capture_diff_collector_init (CaptureDiffCollector *self, GHashTable *representatives)
{
  self->rows = g_ptr_array_new_with_free_func (free_row);
  self->representatives = representatives;
  self->event_rows = g_hash_table_new (hash_event, events_match);
  self->rows_by_address = g_hash_table_new (nullptr, nullptr);
  self->run_series =
      self->setup.n_runs > CAPTURE_N_SIDES ? g_array_new (false, true, sizeof (CaptureSeries)) : nullptr;
}

void
capture_diff_collector_add_root (CaptureDiffCollector *self)
{
  self->public.root = &add_row (self, nullptr, nullptr)->public;
}

void
capture_diff_collector_clear (CaptureDiffCollector *self)
{
  g_hash_table_unref (self->representatives);
  g_hash_table_unref (self->event_rows);
  g_ptr_array_unref (self->rows);
  capture_map_clear (&self->node_rows);
  g_hash_table_unref (self->rows_by_address);
  g_clear_pointer (&self->run_series, g_array_unref);
}
