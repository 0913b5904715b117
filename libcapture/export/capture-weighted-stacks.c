#include "capture-weighted-stacks-private.h"

#include "capture-lost-zones-private.h"
#include "query/capture-samples.h"
#include "query/capture-tree-walk.h"
#include "trace/capture-info.h"
#include "base/capture-progress-monitor.h"

#include <inttypes.h>

/* pprof numbers a function with its event's id plus 1, which must not be 0. */
static const CaptureNode lost_time_node = { &capture_lost_time_event };

static void
add_lost_time (GPtrArray *nodes, int64_t lost_ns, CaptureWeightedStackFunc func, gpointer user_data)
{
  if (lost_ns == 0)
    return;

  g_ptr_array_add (nodes, (gpointer) &lost_time_node);
  func (&(CaptureWeightedStack){ (const CaptureNode *const *) nodes->pdata, nodes->len, 0, lost_ns },
        user_data);
}

static int64_t
get_weight_ns (const CaptureFilteredStats *filtered, const CaptureNode *node)
{
  int64_t weight_ns = node->figures.self_ns;

  for (guint i = 0; i < node->n_children; i++)
    {
      const CaptureNode *child = node->children[i];

      /* The self time of a zone includes its sampled functions. */
      if (capture_node_is_estimate (child) && !capture_node_is_estimate (node))
        weight_ns -= child->figures.time_ns;
      if (filtered->nodes != nullptr && !g_hash_table_contains (filtered->nodes, child))
        weight_ns += child->figures.time_ns;
    }

  return MAX (weight_ns, 0);
}

void
capture_weighted_stacks_foreach (const CaptureFilteredStats *filtered,
                                 const CaptureThreadStats *thread,
                                 CaptureWeightedStackFunc func,
                                 gpointer user_data,
                                 FILE *out,
                                 GCancellable *cancellable)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (thread->root, filtered->nodes);
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();

  if (filtered->nodes == nullptr)
    add_lost_time (nodes, thread->root->figures.lost_ns, func, user_data);

  while (capture_tree_walk_next (&walk) && !ferror (out) && !g_cancellable_is_cancelled (cancellable))
    if (!walk.leaving)
      {
        g_ptr_array_set_size (nodes, (int) walk.depth - 1);
        g_ptr_array_add (nodes, (gpointer) walk.node);
        func (&(CaptureWeightedStack){ (const CaptureNode *const *) nodes->pdata, nodes->len,
                                       walk.node->figures.count, get_weight_ns (filtered, walk.node) },
              user_data);
        add_lost_time (nodes, walk.node->figures.lost_ns, func, user_data);
        capture_progress_monitor_add_done (cancellable, walk.node->figures.count);
      }
}

char *
capture_weighted_stacks_format_weight (const CaptureFilteredStats *filtered,
                                       int64_t weight_ns,
                                       char text[G_ASCII_DTOSTR_BUF_SIZE])
{
  int64_t unit_ns = MAX (capture_trace_get_info (capture_stats_get_trace (filtered->stats)).unit_ns, 1);

  if (weight_ns % unit_ns == 0)
    {
      snprintf (text, G_ASCII_DTOSTR_BUF_SIZE, "%" PRId64, weight_ns / unit_ns);
      return text;
    }

  /* Readers of folded stacks accept no exponent. */
  size_t size =
      strlen (g_ascii_formatd (text, G_ASCII_DTOSTR_BUF_SIZE, "%.9f", (double) weight_ns / (double) unit_ns));
  while (text[size - 1] == '0' && text[size - 2] != '.')
    text[--size] = '\0';
  return text;
}
