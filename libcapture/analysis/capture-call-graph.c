#include "capture-call-graph.h"
#include "query/capture-tree-walk.h"

#include <math.h>

typedef struct
{
  CaptureCalls calls;
  guint n_entered; /* the number of times that it is on the current path */
} Entry;

static guint
hash_calls (gconstpointer key)
{
  const CaptureCalls *calls = key;

  return calls->event->id + (calls->caller != nullptr ? (calls->caller->id + 1) * 2654435761U : 0);
}

static gboolean
equal_calls (gconstpointer a, gconstpointer b)
{
  const CaptureCalls *first = a;
  const CaptureCalls *second = b;

  return first->event == second->event && first->caller == second->caller;
}

CaptureCallGraph *
capture_call_graph_new (void)
{
  CaptureCallGraph *self = g_new (CaptureCallGraph, 1);

  self->vertices = g_ptr_array_new ();
  self->edges = g_ptr_array_new ();
  self->index = g_hash_table_new_full (hash_calls, equal_calls, g_free, nullptr);

  return self;
}

void
capture_call_graph_free (CaptureCallGraph *self)
{
  g_ptr_array_unref (self->vertices);
  g_ptr_array_unref (self->edges);
  g_hash_table_unref (self->index);
  g_free (self);
}

static Entry *
get_entry (CaptureCallGraph *self, const CaptureEvent *caller, const CaptureEvent *event)
{
  CaptureCalls key = { caller, event };
  Entry *entry = g_hash_table_lookup (self->index, &key);

  if (entry == nullptr)
    {
      entry = g_new0 (Entry, 1);
      entry->calls = key;
      g_hash_table_add (self->index, entry);
      g_ptr_array_add (caller != nullptr ? self->edges : self->vertices, entry);
    }

  return entry;
}

static void
add_node (Entry *entry, const CaptureFigures *node, bool is_recursive, bool is_shown)
{
  CaptureCalls *sum = &entry->calls;

  if (entry->n_entered++ == 0)
    sum->n_samples += node->n_samples;

  if (node->count > 1)
    sum->squared_deviations += node->stddev_ns * node->stddev_ns * (double) (node->count - 1);

  /* Pooled variance: the deviations add, plus a term for the difference between the means. */
  if (node->count > 0 && sum->count > 0)
    {
      double difference = node->mean_ns - capture_calls_get_mean_ns (sum);

      sum->squared_deviations += difference * difference * (double) sum->count * (double) node->count /
                                 (double) (sum->count + node->count);
    }

  sum->count += node->count;
  sum->n_unfinished += node->n_unfinished;
  sum->total_ns += node->total_ns;
  sum->time_ns += is_recursive ? 0 : MIN (node->time_ns, INT64_MAX - sum->time_ns);
  sum->self_ns += node->self_ns;
  sum->is_recursive |= is_recursive;
  sum->is_shown |= is_shown;
}

void
capture_call_graph_add_tree (CaptureCallGraph *self, const CaptureNode *root, GHashTable *shown)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);

  while (capture_tree_walk_next (&walk))
    {
      const CaptureNode *node = walk.node;
      Entry *vertex = get_entry (self, nullptr, node->event);
      Entry *edge = node->parent != root ? get_entry (self, node->parent->event, node->event) : nullptr;
      bool is_recursive = vertex->n_entered > 0;
      bool is_shown = shown == nullptr || g_hash_table_contains (shown, node);

      if (walk.leaving)
        {
          vertex->n_entered--;
          if (edge != nullptr)
            edge->n_entered--;
          continue;
        }

      add_node (vertex, &node->figures, is_recursive, is_shown);
      if (edge != nullptr)
        add_node (edge, &node->figures, is_recursive, is_shown);
    }
}

double
capture_calls_get_mean_ns (const CaptureCalls *self)
{
  return self->count > 0 ? (double) self->total_ns / (double) self->count : NAN;
}

double
capture_calls_get_stddev_ns (const CaptureCalls *self)
{
  return self->count > 1 ? sqrt (self->squared_deviations / (double) (self->count - 1)) : NAN;
}
