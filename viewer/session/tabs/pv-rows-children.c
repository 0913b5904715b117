/* Lists the children of a row that pass the filter. */
#include "config.h"

#include "pv-rows-private.h"

#include <math.h>

#include "query/capture-stats.h"
#include "query/capture-tree-walk.h"

#include "format/capture-event-class.h"
#include "session/core/pv-processes.h"
#include "session/core/pv-selection.h"

/* No thread or event has this id. */
#define ASYNC_HEADING_ID (G_MAXUINT - 1)
#define LOST_TIME_ID (ASYNC_HEADING_ID - 1)
#define FIRST_TASKS_ID (1U << 31)

constexpr guint MAX_VALUE_ROWS = 100;

typedef struct
{
  PvRowBuilder *builder;
  const PvRow *parent;
  GArray *rows;
} ValueList;

static bool
matches_filter (PvRowBuilder *self, const CaptureEvent *event)
{
  return self->matcher == nullptr || capture_text_matcher_matches_event (self->matcher, event);
}

static void
find_match_ancestors (PvRowBuilder *self, const CaptureNode *root)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);

  /* In a bottom-up tree the filter applies to the top-level events, and not to their callers. */
  while (capture_tree_walk_next (&walk))
    if (walk.leaving && (walk.depth == 1 || !self->out->tree->is_bottom_up) &&
        (matches_filter (self, walk.node->event) || g_hash_table_contains (self->match_ancestors, walk.node)))
      g_hash_table_add (self->match_ancestors, (gpointer) walk.node->parent);
}

static void
group_async_spans (PvRowBuilder *self)
{
  const CaptureStats *stats = self->out->stats;

  for (guint i = 0; i < stats->n_events; i++)
    {
      const CaptureEvent *event = stats->events[i]->event;
      const CaptureEventStats *async = capture_event_stats_get_async (stats->events[i]);

      if (async == nullptr || !matches_filter (self, event))
        continue;

      if (!g_hash_table_contains (self->groups, event->group))
        g_hash_table_insert (self->groups, (gpointer) event->group, g_ptr_array_new ());
      g_ptr_array_add (g_hash_table_lookup (self->groups, event->group), (gpointer) async);
    }
}

void
pv_row_builder_prepare (PvRowBuilder *self, GCancellable *cancellable)
{
  const PvRowsRequest *request = self->request;
  CaptureTree *tree = self->out->tree;

  self->match_ancestors = g_hash_table_new (nullptr, nullptr);
  self->groups = g_hash_table_new_full (g_str_hash, g_str_equal, nullptr, (GDestroyNotify) g_ptr_array_unref);

  if (request->filter != nullptr && *request->filter != '\0')
    {
      self->matcher = capture_text_matcher_new ();
      capture_text_matcher_set_text (self->matcher, request->filter);
    }

  if (tree == nullptr && request->shape.with_samples)
    self->samples = capture_stats_get_samples (request->stats, cancellable);
  self->out->has_samples =
      tree != nullptr ? tree->has_samples : self->samples != nullptr && self->samples->n_samples > 0;
  if (tree == nullptr)
    return;

  if (request->opens_all)
    capture_tree_expand (tree, cancellable);
  for (guint i = 0; self->matcher != nullptr && i < tree->n_threads; i++)
    find_match_ancestors (self, tree->threads[i]->root);
  for (guint i = 0; self->matcher != nullptr && i < tree->n_tasks; i++)
    find_match_ancestors (self, tree->tasks[i]->root);
  if (request->shape.n_focus == 0 && !tree->is_per_process)
    group_async_spans (self);
}

bool
pv_row_builder_is_per_process (const PvRowBuilder *self)
{
  return self->out->tree != nullptr ? self->out->tree->is_per_process : self->request->shape.per_process;
}

void
pv_row_builder_clear (PvRowBuilder *self)
{
  g_clear_pointer (&self->matcher, capture_text_matcher_free);
  g_clear_pointer (&self->match_ancestors, g_hash_table_unref);
  g_clear_pointer (&self->groups, g_hash_table_unref);
  g_clear_pointer (&self->previous_positions, g_hash_table_unref);
}

static PvRow
make_row (const PvRowBuilder *self, const PvRow *parent, PvRowKind kind, guint id)
{
  return (PvRow){ .key = pv_hash_child_key (parent->key, id),
                  .kind = kind,
                  .thread = parent->thread,
                  .process = parent->process,
                  .share = NAN,
                  .has_children = kind != PV_ROW_EVENT,
                  .is_in_tasks = parent->is_in_tasks || kind == PV_ROW_TASKS,
                  .leads_to_match = kind != PV_ROW_EVENT && self->matcher != nullptr,
                  .is_unfiltered = self->matcher == nullptr };
}

static void
add_event (PvRowBuilder *self, const PvRow *parent, const CaptureEventStats *event, GArray *rows)
{
  const CaptureStats *stats = self->out->stats;
  PvRow row = make_row (self, parent, PV_ROW_EVENT, event->event->id);

  row.event = event->event;
  row.figures = &event->figures;
  row.is_match = self->matcher != nullptr && self->out->tree != nullptr;
  row.has_children = self->out->groups != nullptr &&
                     capture_attribute_groups_has_values (self->out->groups, row.event, row.process);
  if (stats->to_ns > stats->from_ns)
    row.share = (double) event->figures.time_ns / (double) (stats->to_ns - stats->from_ns);

  g_array_append_val (rows, row);
}

static bool
add_value (const CaptureValueRow *value, gpointer user_data)
{
  const ValueList *list = user_data;
  CaptureValueRow *copy = g_memdup2 (value, sizeof *value);
  PvRow row = make_row (list->builder, list->parent, PV_ROW_VALUE, value->kind);

  if (value->kind == CAPTURE_VALUE_ROW_VALUE)
    row.key = pv_hash_child_key (pv_hash_child_key (row.key, value->value.type),
                                 capture_value_hash (&value->value));
  row.event = value->event;
  row.value = copy;
  row.figures = &copy->figures;
  row.has_children = row.leads_to_match = false;

  g_ptr_array_add (list->builder->out->memory, copy);
  g_array_append_val (list->rows, row);
  return true;
}

static void
add_values (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  PvColumn column = self->request->sort_column;
  bool is_text = pv_column_is_text (column);
  CaptureValueOrder order = {
    .is_by_value = is_text,
    .metric =
        PV_COLUMN_BIT (column) & PV_SPAN_COLUMNS ? column - PV_COLUMN_FIRST_METRIC : CAPTURE_METRIC_TOTAL,
    .is_reversed = is_text == self->request->is_descending,
    .max_values = MAX_VALUE_ROWS,
  };

  capture_attribute_groups_foreach_row (self->out->groups, parent->event, parent->process, &order, add_value,
                                        &(ValueList){ self, parent, rows });
}

static void
add_lost_time (PvRowBuilder *self, const PvRow *parent, int64_t lost_ns, int64_t whole_ns, GArray *rows)
{
  PvRow row = make_row (self, parent, PV_ROW_LOST_TIME, LOST_TIME_ID);

  row.lost_ns = lost_ns;
  row.share = whole_ns > 0 ? (double) lost_ns / (double) whole_ns : NAN;
  row.has_children = row.leads_to_match = false;
  if (lost_ns > 0)
    g_array_append_val (rows, row);
}

/* Without spans a share is of the samples, since a share of its lifetime says little about an idle thread. */
static double
get_share (const CaptureTree *tree, const CaptureNode *root, const CaptureNode *node)
{
  const CaptureFigures *figures = &node->figures;

  if (tree->has_samples && tree->stats->n_events == 0)
    return (double) (tree->is_bottom_up ? figures->n_self_samples : figures->n_samples) /
           (double) MAX (root->figures.n_samples, 1);

  return root->figures.time_ns > 0
             ? (double) capture_tree_get_weight (tree, node) / (double) root->figures.time_ns
             : NAN;
}

static void
add_calls (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  CaptureTree *tree = self->out->tree;
  guint index = parent->process != nullptr        ? parent->process->id
                : parent->thread != PV_ANY_THREAD ? parent->thread
                                                  : 0;
  const CaptureNode *root = (parent->is_in_tasks ? tree->tasks : tree->threads)[index]->root;
  int64_t whole_ns = root->figures.time_ns;
  bool is_unfiltered = parent->is_unfiltered || (parent->is_match && !parent->leads_to_match);

  capture_tree_expand_node (tree, parent->node);
  for (guint i = 0; i < parent->node->n_children; i++)
    {
      const CaptureNode *node = parent->node->children[i];
      PvRow row = make_row (self, parent, PV_ROW_EVENT, node->event->id);

      row.event = node->event;
      row.node = node;
      row.figures = &node->figures;
      row.is_estimate = tree->is_bottom_up && parent->event != nullptr ? parent->is_estimate != 0
                                                                       : capture_node_is_estimate (node);
      row.share = get_share (tree, root, node);
      row.has_children = node->n_children > 0 || capture_tree_can_expand_node (tree, node) ||
                         capture_tree_get_lost_ns (tree, node) > 0;
      row.is_match = self->matcher != nullptr && matches_filter (self, node->event);
      row.leads_to_match = self->matcher != nullptr && g_hash_table_contains (self->match_ancestors, node);
      row.is_unfiltered = is_unfiltered;

      if (is_unfiltered || row.is_match || row.leads_to_match)
        g_array_append_val (rows, row);
    }

  if (is_unfiltered)
    add_lost_time (self, parent, capture_tree_get_lost_ns (tree, parent->node), whole_ns, rows);
}

/* Adds the async spans of @parent's process, and returns whether there are any. @rows may be nullptr. */
static bool
add_process_async_spans (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  const CaptureProcessStats *process_stats =
      &capture_stats_get_per_process (self->out->stats)[parent->process->id];
  bool has_any = false;

  for (guint i = 0; i < process_stats->n_events && self->request->shape.n_focus == 0; i++)
    if (capture_event_stats_get_async (process_stats->events[i]) != nullptr &&
        matches_filter (self, process_stats->events[i]->event))
      {
        has_any = true;
        if (rows != nullptr)
          add_event (self, parent, capture_event_stats_get_async (process_stats->events[i]), rows);
      }

  return has_any;
}

static void
add_async_heading (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  PvRow heading = make_row (self, parent, PV_ROW_ASYNC_HEADING, ASYNC_HEADING_ID);

  g_array_append_val (rows, heading);
}

static void
add_threads (PvRowBuilder *self, const PvRow *top, GArray *rows)
{
  const CaptureTree *tree = self->out->tree;

  for (guint i = 0; i < tree->n_threads; i++)
    {
      PvRow row = make_row (self, top, PV_ROW_THREAD, i);

      row.node = tree->threads[i]->root;
      row.figures = &row.node->figures;
      row.thread = tree->threads[i]->thread != nullptr ? i : PV_ANY_THREAD;
      row.process = tree->is_per_process ? tree->stats->processes[i] : nullptr;
      if ((row.node->n_children > 0 &&
           (self->matcher == nullptr || g_hash_table_contains (self->match_ancestors, row.node))) ||
          (row.process != nullptr && add_process_async_spans (self, &row, nullptr)))
        g_array_append_val (rows, row);
    }

  for (guint i = 0; i < tree->n_tasks; i++)
    {
      PvRow row = make_row (self, top, PV_ROW_TASKS, FIRST_TASKS_ID + i);

      row.node = tree->tasks[i]->root;
      row.figures = &row.node->figures;
      row.process = self->request->shape.per_process ? tree->stats->processes[i] : nullptr;
      if (row.node->n_children > 0 &&
          (self->matcher == nullptr || g_hash_table_contains (self->match_ancestors, row.node)))
        g_array_append_val (rows, row);
    }

  if (g_hash_table_size (self->groups) > 0)
    add_async_heading (self, top, rows);
}

static void
add_timed_events (PvRowBuilder *self,
                  const PvRow *top,
                  const CaptureEventStats *const *events,
                  guint n_events,
                  GArray *rows)
{
  for (guint i = 0; i < n_events; i++)
    if (capture_event_get_class (events[i]->event)->has_duration && matches_filter (self, events[i]->event))
      add_event (self, top, events[i], rows);
}

/* Adds the sampled functions of @parent's process, or of all processes. */
static void
add_functions (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  uint64_t n_samples;

  if (self->samples == nullptr)
    return;

  g_autoptr (GArray) functions = capture_samples_list_functions (self->samples, parent->process, &n_samples);
  CaptureEventStats *all = g_new0 (CaptureEventStats, functions->len);
  g_ptr_array_add (self->out->memory, all);
  for (guint i = 0; i < functions->len; i++)
    {
      const CaptureSampledFunction *function = &g_array_index (functions, CaptureSampledFunction, i);

      if (!matches_filter (self, function->event))
        continue;

      all[i] = (CaptureEventStats){ function->event,
                                    { .time_ns = function->total_ns,
                                      .self_ns = function->self_ns,
                                      .n_samples = function->total_count,
                                      .n_self_samples = function->self_count } };
      add_event (self, parent, &all[i], rows);

      PvRow *row = &g_array_index (rows, PvRow, rows->len - 1);
      row->is_estimate = true;
      row->share = (double) function->self_count / (double) MAX (n_samples, 1);
    }
}

static void
add_all_events (PvRowBuilder *self, const PvRow *top, GArray *rows)
{
  const CaptureStats *stats = self->out->stats;

  add_timed_events (self, top, stats->events, stats->n_events, rows);
  add_timed_events (self, top, stats->signals, stats->n_signals, rows);
  add_functions (self, top, rows);
  if (self->matcher == nullptr)
    add_lost_time (self, top, stats->lost_ns, stats->to_ns - stats->from_ns, rows);
}

static void
add_process_events (PvRowBuilder *self, const PvRow *top, GArray *rows)
{
  g_autoptr (GArray) order = capture_stats_order_processes (self->out->stats);

  for (guint i = 0; i < order->len; i++)
    {
      const CaptureProcessStats *process_stats =
          &capture_stats_get_per_process (self->out->stats)[g_array_index (order, guint, i)];
      PvRow parent = { pv_hash_child_key (top->key, process_stats->process->id), .thread = PV_ANY_THREAD,
                       .process = process_stats->process };

      add_timed_events (self, &parent, process_stats->events, process_stats->n_events, rows);
      add_timed_events (self, &parent, process_stats->signals, process_stats->n_signals, rows);
      add_functions (self, &parent, rows);
    }

  if (self->matcher == nullptr)
    add_lost_time (self, top, self->out->stats->lost_ns, 0, rows);
}

static void
add_imbalances (PvRowBuilder *self, const PvRow *top, GArray *rows)
{
  const GArray *all = self->out->imbalance->rows;

  for (guint i = 0; i < all->len; i++)
    {
      const CaptureImbalanceRow *imbalance = &g_array_index (all, CaptureImbalanceRow, i);

      if (!matches_filter (self, imbalance->event))
        continue;

      add_event (self, top, capture_stats_find_event (self->out->stats, imbalance->event->id), rows);
      PvRow *row = &g_array_index (rows, PvRow, rows->len - 1);
      row->imbalance = imbalance;
      row->process = imbalance->straggler != nullptr ? imbalance->straggler->process : nullptr;
    }
}

static void
add_async_groups (PvRowBuilder *self, const PvRow *heading, GArray *rows)
{
  GHashTableIter iter;
  gpointer group;

  g_hash_table_iter_init (&iter, self->groups);
  while (g_hash_table_iter_next (&iter, &group, nullptr))
    {
      PvRow row = make_row (self, heading, PV_ROW_ASYNC_GROUP, g_quark_from_string (group));

      row.group = group;
      g_array_append_val (rows, row);
    }
}

/* Each shape has distinct keys, and so its own expansion state. */
static gsize
get_top_key (const CaptureTreeShape *shape)
{
  gsize key = pv_hash_child_key (0, (shape->merge_threads ? 1 : 0) + (shape->bottom_up ? 2 : 0) +
                                        (shape->focus_is_path ? 4 : 0) + (shape->per_process ? 8 : 0));

  for (guint i = 0; i < shape->n_focus; i++)
    key = pv_hash_child_key (~key, shape->focus[i]->id);

  return key;
}

void
pv_row_builder_add_children (PvRowBuilder *self, const PvRow *parent, GArray *rows)
{
  if (parent == nullptr)
    {
      PvRow top = { get_top_key (&self->request->shape), .thread = PV_ANY_THREAD };

      if (self->out->tree != nullptr)
        add_threads (self, &top, rows);
      else if (self->out->imbalance != nullptr)
        add_imbalances (self, &top, rows);
      else
        (pv_row_builder_is_per_process (self) ? add_process_events : add_all_events) (self, &top, rows);
    }
  else if (self->out->groups != nullptr)
    {
      add_values (self, parent, rows);
    }
  else if (parent->node != nullptr)
    {
      add_calls (self, parent, rows);
      if (parent->kind == PV_ROW_THREAD && parent->process != nullptr &&
          add_process_async_spans (self, parent, nullptr))
        add_async_heading (self, parent, rows);
    }
  else if (parent->process != nullptr)
    {
      add_process_async_spans (self, parent, rows);
    }
  else if (parent->kind == PV_ROW_ASYNC_HEADING)
    {
      add_async_groups (self, parent, rows);
    }
  else if (parent->kind == PV_ROW_ASYNC_GROUP)
    {
      const GPtrArray *events = g_hash_table_lookup (self->groups, parent->group);

      for (guint i = 0; i < events->len; i++)
        add_event (self, parent, events->pdata[i], rows);
    }
}
