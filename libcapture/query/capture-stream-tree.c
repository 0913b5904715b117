#include "capture-stream-tree-private.h"

#include <stdlib.h>

static int
compare_nodes (const void *a, const void *b)
{
  const CaptureNode *x = *(const CaptureNode *const *) a;
  const CaptureNode *y = *(const CaptureNode *const *) b;

  if (x->figures.time_ns != y->figures.time_ns)
    return x->figures.time_ns > y->figures.time_ns ? -1 : 1;

  return capture_compare_by_first_start (&x->figures, x->event, &y->figures, y->event);
}

static CaptureNode *
get_strided_node (CaptureNode *nodes, uint32_t index, size_t stride)
{
  return (CaptureNode *) (void *) ((char *) nodes + index * stride);
}

const CaptureNode **
capture_nodes_link_children (CaptureNode *nodes, uint32_t n_nodes, size_t stride)
{
  const CaptureNode **children = g_new (const CaptureNode *, n_nodes);
  uint32_t n_assigned = 0;

  for (uint32_t i = 0; i < n_nodes; i++)
    get_strided_node (nodes, i, stride)->n_children = 0;
  for (uint32_t i = 1; i < n_nodes; i++)
    ((CaptureNode *) get_strided_node (nodes, i, stride)->parent)->n_children++;

  for (uint32_t i = 0; i < n_nodes; i++)
    {
      CaptureNode *node = get_strided_node (nodes, i, stride);
      CaptureNode *parent = (CaptureNode *) node->parent;

      node->children = children + n_assigned;
      n_assigned += node->n_children;
      node->n_children = 0;
      if (i > 0)
        children[parent->children - children + parent->n_children++] = node;
    }

  for (uint32_t i = 0; i < n_nodes; i++)
    {
      const CaptureNode *node = get_strided_node (nodes, i, stride);

      if (node->n_children > 1)
        qsort (children + (node->children - children), node->n_children, sizeof (const CaptureNode *),
               compare_nodes);
    }

  return children;
}

/* An aggregate has a node for every call path in the blocks that it read. Numbers those that occur in the
 * range, and their ancestors, from 1; the others get 0. */
static uint32_t *
number_nodes (CaptureAggregate *aggregate, uint32_t *n_nodes)
{
  uint32_t *numbers = g_new0 (uint32_t, aggregate->n_nodes);

  for (uint32_t i = aggregate->n_nodes - 1; i > 0; i--)
    {
      CaptureAggregateNode *parent = &aggregate->nodes[aggregate->nodes[i].parent];

      parent->first_ns = MIN (parent->first_ns, aggregate->nodes[i].first_ns);
    }

  *n_nodes = 1;
  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    if (aggregate->nodes[i].first_ns != INT64_MAX)
      numbers[i] = (*n_nodes)++;

  return numbers;
}

/* The children are subtracted from self_ns and lost_ns later. */
static void
set_times (CaptureFigures *figures, int64_t time_ns, int64_t lost_ns)
{
  figures->time_ns = time_ns;
  figures->lost_ns = MIN (lost_ns, time_ns);
  figures->self_ns = time_ns - figures->lost_ns;
}

/* Moves the durations and values out of @source. */
static void
fill_node (CaptureNodePrivate *node, CaptureNode *parent, CaptureAggregateNode *source)
{
  CaptureFigures *figures = &node->public.figures;
  int64_t time_ns = capture_aggregate_node_get_time (source);

  node->durations = source->durations;
  node->values = g_steal_pointer (&source->values);
  node->n_levels = source->n_levels;
  source->durations = (CaptureDurations){ 0 };

  capture_durations_compute_metrics (&node->durations, figures);
  set_times (figures, time_ns, source->lost_ns);
  node->event_ns = MAX (figures->time_ns - (int64_t) MIN (source->excess_ns, INT64_MAX), 0);
  figures->n_unfinished = source->n_unfinished;
  figures->flops = source->flops;
  figures->bytes = source->bytes;
  figures->suspended_ns = CLAMP ((int64_t) source->suspended_ns, 0, time_ns);
  figures->first_ns = source->first_ns;

  node->public.parent = parent;
  parent->figures.self_ns = MAX (parent->figures.self_ns - figures->self_ns, 0);
  parent->figures.lost_ns = MAX (parent->figures.lost_ns - figures->lost_ns, 0);
}

/* The level of a zone in a task is the task's row, so recursion shows only in the tree. */
static void
mark_task_recursion (CaptureNodePrivate *node)
{
  for (const CaptureNode *ancestor = node->public.parent; ancestor != nullptr; ancestor = ancestor->parent)
    if (ancestor->event == node->public.event)
      {
        node->event_ns = 0;
        return;
      }
}

void
capture_stream_tree_build (CaptureStreamTree *self, const CaptureRangeQuery *range)
{
  g_auto (CaptureAggregate) aggregate = { 0 };

  aggregate = self->stored.aggregate;
  self->stored.aggregate = (CaptureAggregate){};
  if (aggregate.nodes == nullptr)
    capture_aggregate_init (&aggregate);
  if (self->stream.index_nodes != nullptr)
    {
      capture_range_query_aggregate (range, &self->stream, self->end_ns, &aggregate);
      capture_stream_losses_apply (&self->losses, range, &self->stream, self->end_ns, &aggregate);
    }
  if (capture_stream_get_class (self->stream.id.kind)->is_nested)
    capture_aggregate_resolve_placeholders (&aggregate);

  g_autofree uint32_t *numbers = number_nodes (&aggregate, &self->n_nodes);
  g_autofree uint32_t *depths = g_new0 (uint32_t, aggregate.n_nodes);
  self->nodes = g_new0 (CaptureNodePrivate, self->n_nodes);
  set_times (&self->nodes->public.figures, self->lifetime_ns, aggregate.nodes[0].lost_ns);

  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    {
      CaptureAggregateNode *source = &aggregate.nodes[i];
      CaptureNodePrivate *node = &self->nodes[numbers[i]];

      if (numbers[i] == 0)
        continue;

      node->public.event = capture_catalog_get_event (range->trace->catalog, source->event);
      fill_node (node, &self->nodes[numbers[source->parent]].public, source);
      if (!capture_stream_get_class (self->stream.id.kind)->is_nested)
        mark_task_recursion (node);
      depths[i] = depths[source->parent] + 1;
      self->n_depths = MAX (self->n_depths, depths[i]);
    }

  self->children = capture_nodes_link_children (&self->nodes->public, self->n_nodes, sizeof *self->nodes);
}

void
capture_stream_tree_clear (CaptureStreamTree *self)
{
  for (uint32_t i = 0; i < self->n_nodes; i++)
    {
      capture_durations_clear (&self->nodes[i].durations);
      g_free (self->nodes[i].values);
    }

  capture_stream_view_clear (&self->stream);
  capture_stream_losses_clear (&self->losses);
  capture_stream_statistics_clear (&self->stored);
  g_free (self->nodes);
  g_free (self->children);
}
