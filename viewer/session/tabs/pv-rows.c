/* Traverses the tree depth-first, and decides for each row whether it is expanded. */
#include "config.h"

#include "pv-rows-private.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/capture-text.h"
#include "query/capture-block-scan.h"
#include "query/capture-tree-walk.h"
#include "query/capture-thread-states.h"
#include "report/capture-attribute-description.h"
#include "trace/capture-weight.h"

#include "format/capture-event-class.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-processes.h"
#include "session/core/pv-selection.h"

#define MAX_AUTO_EXPANDED_ROWS 40

/* A sampled function with less of its thread's time is not expanded automatically, since its few samples
 * would add a row for each frame. */
#define MIN_AUTO_EXPANDED_SHARE 0.05

/* The hot path ends before a sampled function that has less of the path's samples. */
#define MIN_HOT_PATH_SHARE 0.1

typedef struct
{
  PvRowBuilder builder;
  GHashTable *busiest;                  /* keys of the rows that are expanded automatically */
  const CaptureNode *reveal_node;       /* the call to reveal */
  const CaptureProcess *reveal_process; /* its process, if rows are per process */
  GHashTable *reveal_ancestors;         /* its ancestors */
  const CaptureNode *hot_node;          /* the next step of the hot path */
  uint64_t hot_sample_count;            /* of the row at which the hot path starts */
} Traversal;

static bool
lookup_fold (const PvRowsRequest *request, gsize key, bool *is_open)
{
  gpointer value = nullptr;
  bool is_known = request->folds != nullptr &&
                  g_hash_table_lookup_extended (request->folds, GSIZE_TO_POINTER (key), nullptr, &value);

  *is_open = value != nullptr;
  return is_known;
}

/* Returns the priority for expanding @row automatically. Below 0 it stays collapsed. At INFINITY it expands
 * regardless of the row count. */
static double
get_expand_priority (const Traversal *self, const PvRow *row)
{
  bool is_open;

  if (!row->has_children)
    return -1;
  if (lookup_fold (self->builder.request, row->key, &is_open))
    return is_open ? INFINITY : -1;
  if (row->event == nullptr)
    return DBL_MAX;

  if (self->builder.out->tree->is_bottom_up || (row->is_estimate && !(row->share >= MIN_AUTO_EXPANDED_SHARE)))
    return -1;

  return (double) row->figures->time_ns;
}

static void
choose_busiest (Traversal *self)
{
  g_autoptr (GArray) closed = g_array_new (false, false, sizeof (PvRow));

  pv_row_builder_add_children (&self->builder, nullptr, closed);
  while (closed->len > 0)
    {
      guint n_rows = closed->len + g_hash_table_size (self->busiest);
      double best_priority = -1;
      guint best = 0;

      for (guint i = 0; i < closed->len; i++)
        if (get_expand_priority (self, &g_array_index (closed, PvRow, i)) > best_priority)
          best_priority = get_expand_priority (self, &g_array_index (closed, PvRow, best = i));

      if (best_priority < 0 || (n_rows >= MAX_AUTO_EXPANDED_ROWS && isfinite (best_priority)))
        return;

      PvRow row = g_array_index (closed, PvRow, best);
      g_array_remove_index (closed, best);
      g_hash_table_add (self->busiest, GSIZE_TO_POINTER (row.key));
      pv_row_builder_add_children (&self->builder, &row, closed);
    }
}

static const CaptureNode *
find_busiest_call (const CaptureTree *tree, const CaptureNode *root, const CaptureEvent *event)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);
  const CaptureNode *best = nullptr;

  /* A bottom-up tree has each event's own row at the top. */
  while (capture_tree_walk_next (&walk))
    if (walk.node->event == event && (walk.depth == 1 || !tree->is_bottom_up) &&
        (best == nullptr || walk.node->figures.time_ns > best->figures.time_ns))
      best = walk.node;

  return best;
}

/* Returns the process of reveal_thread if the event ran there, or else the one with the most time in the
 * event. */
static const CaptureProcess *
choose_reveal_process (const PvRowsRequest *request)
{
  const CaptureStats *stats = request->stats;
  const CaptureProcess *best = pv_process_get_for_thread (stats, request->reveal_thread);
  int64_t best_ns = -1;

  if (best != nullptr && pv_process_find_event (stats, best, request->reveal) != nullptr)
    return best;

  for (guint i = 0; i < stats->n_processes; i++)
    {
      const CaptureEventStats *process_stats =
          pv_process_find_event (stats, stats->processes[i], request->reveal);

      if (process_stats != nullptr && process_stats->figures.time_ns > best_ns)
        {
          best = stats->processes[i];
          best_ns = process_stats->figures.time_ns;
        }
    }

  return best_ns >= 0 ? best : nullptr;
}

static void
choose_reveal_node (Traversal *self)
{
  const PvRowsRequest *request = self->builder.request;
  const CaptureTree *tree = self->builder.out->tree;
  guint preferred_index = self->reveal_process != nullptr ? self->reveal_process->id : request->reveal_thread;

  for (guint i = 0; i < tree->n_threads + tree->n_tasks; i++)
    {
      const CaptureThreadStats *owner =
          i < tree->n_threads ? tree->threads[i] : tree->tasks[i - tree->n_threads];
      const CaptureNode *call = find_busiest_call (tree, owner->root, request->reveal);

      if (call == nullptr)
        continue;
      if (self->reveal_node == nullptr || i == preferred_index ||
          call->figures.time_ns > self->reveal_node->figures.time_ns)
        self->reveal_node = call;
      if (i == preferred_index)
        break;
    }

  for (const CaptureNode *node = self->reveal_node; node != nullptr && node->parent != nullptr;
       node = node->parent)
    g_hash_table_add (self->reveal_ancestors, (gpointer) node->parent);
}

/* Returns whether @row must be expanded. */
static bool
follow_reveal (Traversal *self, const PvRow *row)
{
  const CaptureEvent *event = self->builder.request->reveal;

  if (row->kind == PV_ROW_LOST_TIME || row->kind == PV_ROW_VALUE ||
      (pv_row_builder_is_per_process (&self->builder) && row->process != self->reveal_process))
    return false;

  if (row->event == event && row->node == self->reveal_node)
    self->builder.out->target = row->key;
  if (row->kind == PV_ROW_THREAD && row->process != nullptr && capture_event_get_class (event)->is_async)
    return true;
  if (row->node != nullptr)
    return g_hash_table_contains (self->reveal_ancestors, row->node);

  return capture_event_get_class (event)->is_async &&
         (row->kind == PV_ROW_ASYNC_HEADING || g_strcmp0 (row->group, event->group) == 0);
}

static const CaptureNode *
find_busiest_root (const CaptureTree *tree)
{
  const CaptureNode *best = nullptr;

  for (guint i = 0; i < tree->n_threads + tree->n_tasks; i++)
    {
      const CaptureNode *root =
          (i < tree->n_threads ? tree->threads[i] : tree->tasks[i - tree->n_threads])->root;

      if (root->n_children > 0 && (best == nullptr || capture_tree_get_weight (tree, root->children[0]) >
                                                          capture_tree_get_weight (tree, best->children[0])))
        best = root;
    }

  return best;
}

static bool
follow_hot_path (Traversal *self, const PvRow *row)
{
  if (row->node == nullptr ||
      (row->node != self->hot_node && row->key != self->builder.request->hot_path_key))
    return false;

  self->builder.out->target = row->key;
  self->hot_sample_count = MAX (self->hot_sample_count, row->figures->n_samples);
  self->hot_node = capture_tree_follow_hot_path (self->builder.out->tree, row->node);
  if (self->hot_node != nullptr && row->is_estimate && !self->builder.out->tree->is_bottom_up &&
      (double) self->hot_node->figures.n_samples < MIN_HOT_PATH_SHARE * (double) self->hot_sample_count)
    self->hot_node = nullptr;

  return self->hot_node != nullptr;
}

static bool
decide_open (Traversal *self, const PvRow *row)
{
  const PvRowsRequest *request = self->builder.request;
  bool is_open = request->opens_busiest && g_hash_table_contains (self->busiest, GSIZE_TO_POINTER (row->key));

  is_open |= request->reveal != nullptr && follow_reveal (self, row);
  is_open |= request->opens_hot_path && follow_hot_path (self, row);
  if (is_open)
    {
      g_array_append_val (self->builder.out->opened, row->key);
      return true;
    }

  if (!row->has_children || lookup_fold (request, row->key, &is_open))
    return is_open && row->has_children;

  return row->leads_to_match || self->builder.out->groups != nullptr ||
         (request->opens_all &&
          (row->node == nullptr || !capture_tree_can_expand_node (self->builder.out->tree, row->node)));
}

/* Pushes in reverse order, since @pending is a stack. */
static void
push_children (Traversal *self, guint position, GArray *scratch, GArray *pending)
{
  const PvRow *parent = pv_rows_get (self->builder.out, position);

  g_array_set_size (scratch, 0);
  pv_row_builder_add_children (&self->builder, parent, scratch);
  /* An event's values are sorted before they are limited in number. */
  if (parent == nullptr || self->builder.out->groups == nullptr)
    pv_row_builder_sort (&self->builder, scratch);

  for (guint i = scratch->len; i-- > 0;)
    {
      PvRow *child = &g_array_index (scratch, PvRow, i);

      child->parent = position;
      child->depth = parent != nullptr ? parent->depth + 1 : 0;
      g_array_append_vals (pending, child, 1);
    }
}

static void
traverse_tree (PvRows *out, const PvRowsRequest *request, GCancellable *cancellable)
{
  g_autoptr (GHashTable) busiest = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) reveal_ancestors = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GArray) scratch = g_array_new (false, false, sizeof (PvRow));
  g_autoptr (GArray) pending = g_array_new (false, false, sizeof (PvRow));
  Traversal self = { { request, out }, busiest, .reveal_ancestors = reveal_ancestors };

  pv_row_builder_prepare (&self.builder, cancellable);
  if (out->tree != nullptr && request->opens_busiest)
    choose_busiest (&self);
  if (request->reveal != nullptr && pv_row_builder_is_per_process (&self.builder))
    self.reveal_process = choose_reveal_process (request);
  if (out->tree != nullptr && request->reveal != nullptr)
    choose_reveal_node (&self);
  if (out->tree != nullptr && request->opens_hot_path && request->hot_path_key == 0)
    self.hot_node = find_busiest_root (out->tree);

  push_children (&self, PV_NO_ROW, scratch, pending);
  while (pending->len > 0 && !g_cancellable_is_cancelled (cancellable))
    {
      PvRow row = g_array_index (pending, PvRow, pending->len - 1);

      g_array_set_size (pending, pending->len - 1);
      row.is_open = decide_open (&self, &row);
      out->max_depth = MAX (out->max_depth, row.depth);
      g_array_append_val (out->rows, row);
      if (row.is_open)
        push_children (&self, out->rows->len - 1, scratch, pending);
    }

  pv_row_builder_clear (&self.builder);
}

static guint
find_empty_columns (const CaptureStats *stats)
{
  guint empty = PV_COLUMN_BIT (PV_COLUMN_GROUP) | PV_COLUMN_BIT (PV_COLUMN_FLOP_RATE) |
                PV_COLUMN_BIT (PV_COLUMN_BYTE_RATE) | PV_STATE_COLUMNS |
                PV_COLUMN_BIT (PV_COLUMN_TASK_RUNNING);

  for (guint i = 0; i < stats->n_events; i++)
    {
      if (*stats->events[i]->event->group != '\0')
        empty &= ~PV_COLUMN_BIT (PV_COLUMN_GROUP);
      if (stats->events[i]->figures.flops > 0)
        empty &= ~PV_COLUMN_BIT (PV_COLUMN_FLOP_RATE);
      if (stats->events[i]->figures.bytes > 0)
        empty &= ~PV_COLUMN_BIT (PV_COLUMN_BYTE_RATE);
      if (capture_figures_has_states (&stats->events[i]->figures))
        empty &= ~PV_STATE_COLUMNS;
      if (stats->events[i]->figures.suspended_ns > 0)
        empty &= ~PV_COLUMN_BIT (PV_COLUMN_TASK_RUNNING);
    }

  return capture_trace_has_counts (capture_stats_get_trace (stats)) ? empty : empty | ~PV_WEIGHT_COLUMNS;
}

static void
update_sample_columns (PvRows *self)
{
  if (!self->has_samples)
    {
      self->empty_columns |= PV_SAMPLE_COLUMNS;
      return;
    }

  self->empty_columns &= ~PV_COLUMN_BIT (PV_COLUMN_GROUP);
  if (self->stats->n_events == 0 && self->stats->n_signals == 0)
    self->empty_columns |= PV_SPAN_COLUMNS;
}

static CaptureAttributeGroups *
query_groups (const PvRowsRequest *request, GCancellable *cancellable)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_spans (request->stats);

  return capture_attribute_groups_new (request->stats, events, request->group_key, request->shape.per_process,
                                       cancellable);
}

PvRows *
pv_rows_new (const PvRowsRequest *request, GCancellable *cancellable)
{
  g_autoptr (PvRows) self = g_atomic_rc_box_new0 (PvRows);

  self->stats = capture_stats_ref (request->stats);
  self->rows = g_array_new (false, false, sizeof (PvRow));
  self->memory = g_ptr_array_new_with_free_func (g_free);
  self->opened = g_array_new (false, false, sizeof (gsize));
  self->empty_columns = find_empty_columns (request->stats);
  if (request->is_flat && capture_trace_has_estimated_paths (capture_stats_get_trace (request->stats)))
    self->empty_columns &= ~PV_COLUMN_BIT (PV_COLUMN_COUNT);
  if (!request->is_flat || !request->shape.per_process)
    self->empty_columns |= PV_COLUMN_BIT (PV_COLUMN_PROCESS);

  if (request->imbalance != nullptr)
    self->imbalance = capture_imbalance_ref (request->imbalance);
  else if (request->is_imbalance)
    self->imbalance = capture_imbalance_new (request->stats, nullptr, cancellable, nullptr);

  if (request->groups != nullptr)
    self->groups = capture_attribute_groups_ref (request->groups);
  else if (request->group_key != nullptr)
    self->groups = query_groups (request, cancellable);

  if (request->tree != nullptr)
    self->tree = capture_tree_ref (request->tree);
  else if (!request->is_flat)
    self->tree = capture_tree_new (request->stats, &request->shape, cancellable);

  if (request->is_flat || self->tree != nullptr)
    traverse_tree (self, request, cancellable);
  update_sample_columns (self);

  return g_cancellable_is_cancelled (cancellable) ? nullptr : g_steal_pointer (&self);
}

PvRows *
pv_rows_ref (PvRows *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_rows (gpointer data)
{
  PvRows *self = data;

  g_array_unref (self->opened);
  g_ptr_array_unref (self->memory);
  g_array_unref (self->rows);
  g_clear_pointer (&self->imbalance, capture_imbalance_unref);
  g_clear_pointer (&self->groups, capture_attribute_groups_unref);
  g_clear_pointer (&self->tree, capture_tree_unref);
  capture_stats_unref (self->stats);
}

void
pv_rows_unref (PvRows *self)
{
  g_atomic_rc_box_release_full (self, clear_rows);
}

const PvRow *
pv_rows_get (const PvRows *self, guint position)
{
  return self != nullptr && position < self->rows->len ? &g_array_index (self->rows, PvRow, position)
                                                       : nullptr;
}

guint
pv_rows_find (const PvRows *self, gsize key)
{
  for (guint i = 0; key != 0 && i < self->rows->len; i++)
    if (g_array_index (self->rows, PvRow, i).key == key)
      return i;

  return PV_NO_ROW;
}

static double
get_imbalance_value (const CaptureImbalanceRow *row, PvColumn column)
{
  const CaptureRankDistribution *time = &row->time;

  switch (column)
    {
    case PV_COLUMN_RANK_MIN:
      return (double) time->min_ns;
    case PV_COLUMN_RANK_MEAN:
      return time->mean_ns;
    case PV_COLUMN_RANK_MAX:
      return (double) time->max_ns;
    case PV_COLUMN_RANK_RATIO:
      return time->mean_ns > 0 ? (double) time->max_ns / time->mean_ns : NAN;
    case PV_COLUMN_RANK_EXCESS:
      return row->is_wait ? NAN : (double) time->max_ns - time->mean_ns;
    default:
      return NAN;
    }
}

double
pv_rows_get_value (const PvRows *self, const PvRow *row, PvColumn column)
{
  if (row->imbalance != nullptr)
    return get_imbalance_value (row->imbalance, column);
  if (row->kind == PV_ROW_LOST_TIME)
    return column == PV_COLUMN_TIME ? (double) row->lost_ns : column == PV_COLUMN_SHARE ? row->share : NAN;
  if (row->kind == PV_ROW_VALUE && !(PV_COLUMN_BIT (column) & PV_SPAN_COLUMNS))
    return NAN;
  if (row->is_estimate && (PV_COLUMN_BIT (column) & (PV_SPAN_COLUMNS | PV_STATE_COLUMNS)))
    return NAN;
  if (row->is_in_tasks && (PV_COLUMN_BIT (column) & PV_SAMPLE_COLUMNS))
    return NAN;
  if (row->is_in_tasks && column == PV_COLUMN_TASK_RUNNING)
    return (double) (row->figures->time_ns - row->figures->suspended_ns);
  if (row->event == nullptr && row->figures != nullptr && column == PV_COLUMN_SAMPLES)
    return (double) row->figures->n_samples;
  if (row->event == nullptr)
    return row->figures != nullptr && column == PV_COLUMN_TIME ? (double) row->figures->time_ns : NAN;

  return column == PV_COLUMN_SHARE ? row->share
                                   : pv_column_get_value (column, row->event, row->figures, self->stats);
}

static char *
format_name (const PvRows *self, const PvRow *row)
{
  if (row->kind == PV_ROW_VALUE)
    return capture_describe_value_row (row->value);
  if (row->event != nullptr)
    return capture_text_make_printable (row->event->name);
  if (row->kind == PV_ROW_LOST_TIME)
    return g_strdup (_ ("Lost time"));
  if (row->kind == PV_ROW_ASYNC_GROUP)
    return pv_describe_group (row->group);
  if (row->kind == PV_ROW_ASYNC_HEADING)
    return g_strdup (_ ("Async spans"));

  if (row->kind == PV_ROW_TASKS && row->process == nullptr)
    return g_strdup (_ ("Tasks"));
  if (row->kind == PV_ROW_TASKS)
    {
      g_autofree char *process = pv_process_describe (self->stats, row->process);

      /* Translators: a process. */
      return g_strdup_printf (_ ("Tasks of %s"), process);
    }

  if (row->process != nullptr)
    return pv_process_describe (self->stats, row->process);

  return row->thread != PV_ANY_THREAD ? pv_describe_thread (self->stats, row->thread)
                                      : g_strdup (_ ("All threads"));
}

static char *
format_text_cell (const PvRows *self, const PvRow *row, PvColumn column)
{
  if (column == PV_COLUMN_GROUP && row->event != nullptr)
    return capture_text_make_printable (row->event->group);
  if (column == PV_COLUMN_PROCESS && row->process != nullptr)
    return pv_process_describe (self->stats, row->process);
  if (column == PV_COLUMN_STRAGGLER && row->imbalance != nullptr && row->imbalance->straggler != nullptr)
    return capture_imbalance_format_rank_name (self->imbalance, row->imbalance->straggler);
  if (column == PV_COLUMN_NOTE && row->imbalance != nullptr)
    return capture_imbalance_describe_row (self->imbalance, row->imbalance);

  return g_strdup ("");
}

char *
pv_rows_format (const PvRows *self, const PvRow *row, PvColumn column)
{
  double value = pv_rows_get_value (self, row, column);

  if (column == PV_COLUMN_NAME)
    return format_name (self, row);
  if ((row->event == nullptr || row->kind == PV_ROW_VALUE) && isnan (value))
    return g_strdup ("");
  if (row->is_estimate && isnan (value) && !pv_column_is_text (column))
    return g_strdup ("");

  if (row->is_estimate && (column == PV_COLUMN_TIME || column == PV_COLUMN_SELF))
    {
      g_autofree char *duration = capture_text_format_duration (value);

      return value > 0 ? g_strconcat ("~", duration, nullptr) : g_strdup ("–");
    }

  if ((column == PV_COLUMN_TIME || column == PV_COLUMN_SELF) && !isnan (value))
    return capture_trace_format_weight (capture_stats_get_trace (self->stats), value);

  if (column == PV_COLUMN_RANK_RATIO && !isnan (value))
    return capture_imbalance_format_ratio (&row->imbalance->time);

  return pv_column_is_text (column) ? format_text_cell (self, row, column) : pv_column_format (column, value);
}
