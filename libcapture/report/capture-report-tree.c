/* The tree report: each thread's call tree, then the tasks' trees, then the async spans by group. */
#include "config.h"

#include "capture-table-cells.h"
#include "capture-report-samples.h"
#include "query/capture-samples.h"
#include "capture-report-causes.h"
#include "query/capture-tree-walk.h"
#include "trace/capture-weight.h"

#include <glib/gi18n-lib.h>

/* Deeper rows print their depth as a number; otherwise a runaway recursion would print gigabytes of
 * spaces. */
#define MAX_INDENTED_DEPTH 24

/* In a shorter range, times are printed in nanosecond rather than microsecond precision. */
#define SHORT_RANGE_NS 10000000

/* A real program has thousands of sampled call paths, most of them hit once or twice. */
constexpr double DEFAULT_MIN_SAMPLED_SHARE = 0.005;
constexpr guint MAX_SAMPLED_FUNCTIONS = 20;

char *
capture_report_indent_name (guint depth, const char *name)
{
  if (depth <= MAX_INDENTED_DEPTH)
    return g_strdup_printf ("%*s%s", (int) depth * 2, "", name);

  return g_strdup_printf ("%*s[%u] %s", MAX_INDENTED_DEPTH * 2, "", depth, name);
}

static void
add_row (CaptureTable *table, guint depth, const char *name)
{
  capture_table_add_row (table);
  capture_table_take (table, CAPTURE_COLUMN_NAME, capture_report_indent_name (depth, name));
}

static void
add_heading (CaptureTable *table, const char *text)
{
  capture_table_add_row (table);
  add_row (table, 0, text);
}

static void
set_seconds (CaptureTable *table, const CaptureStats *stats, int64_t ns, bool is_estimate)
{
  int n_decimals = stats->to_ns - stats->from_ns < SHORT_RANGE_NS ? 9 : 6;
  CaptureTrace *trace = capture_stats_get_trace (stats);

  if (!capture_trace_weight_is_time (trace))
    capture_table_take (table, CAPTURE_COLUMN_WEIGHT, capture_trace_format_weight (trace, (double) ns));
  else
    capture_table_take (table, CAPTURE_COLUMN_SECONDS,
                        g_strdup_printf ("%s%.*f", is_estimate ? "~" : "", n_decimals, (double) ns / 1e9));
}

static void
set_time (CaptureTable *table, const CaptureStats *stats, int64_t ns, int64_t total_ns)
{
  set_seconds (table, stats, ns, false);
  if (total_ns > 0)
    capture_table_take (table, CAPTURE_COLUMN_SHARE,
                        g_strdup_printf (_ ("%.1f %%"), 100 * (double) ns / (double) total_ns));
  else
    capture_table_set (table, CAPTURE_COLUMN_SHARE, _ ("n/a"));
}

static void
set_metrics (CaptureTable *table, const CaptureFilteredStats *filtered, const CaptureFigures *metrics)
{
  bool has_spans = metrics->count > 0;

  if (!capture_trace_has_counts (capture_stats_get_trace (filtered->stats)))
    return;

  capture_cell_set_count (table, CAPTURE_COLUMN_COUNT, metrics->count);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MIN, (double) metrics->min_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_AVG, metrics->mean_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_MAX, (double) metrics->max_ns, has_spans);
  capture_cell_set_open (table, metrics);
  if (!filtered->options.percentiles)
    return;

  capture_cell_set_duration (table, CAPTURE_COLUMN_P50, (double) metrics->p50_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_P90, (double) metrics->p90_ns, has_spans);
  capture_cell_set_duration (table, CAPTURE_COLUMN_P99, (double) metrics->p99_ns, has_spans);
}

static void
set_samples (CaptureTable *table, uint64_t n_samples)
{
  if (n_samples > 0)
    capture_cell_set_count (table, CAPTURE_COLUMN_SAMPLES, n_samples);
}

static bool
is_depth_limit (const CaptureFilteredStats *filtered, guint depth)
{
  return filtered->options.max_depth > 0 && depth >= (guint) filtered->options.max_depth;
}

static bool
has_child_zones (const CaptureNode *node)
{
  for (guint i = 0; i < node->n_children; i++)
    if (!capture_node_is_estimate (node->children[i]))
      return true;

  return false;
}

/* Adds a row for a zone's time outside its child zones, unless it is below 0.1 % of the thread's time. */
static void
add_self (CaptureTable *table,
          const CaptureFilteredStats *filtered,
          const CaptureNode *node,
          guint depth,
          int64_t total_ns)
{
  int64_t self_ns = node->figures.self_ns;

  if ((!has_child_zones (node) && node->figures.lost_ns == 0) || self_ns == 0 ||
      (double) self_ns * 1000 < (double) total_ns ||
      (double) self_ns * 100 < filtered->options.min_share * (double) total_ns ||
      is_depth_limit (filtered, depth))
    return;

  add_row (table, depth + 1, _ ("Self"));
  set_time (table, filtered->stats, self_ns, total_ns);
  capture_cell_set_rates (table, &node->figures);
}

static void
add_lost_time (CaptureTable *table,
               const CaptureStats *stats,
               const CaptureNode *node,
               guint depth,
               int64_t total_ns)
{
  if (node->figures.lost_ns == 0)
    return;

  add_row (table, depth + 1, _ ("Lost time"));
  set_time (table, stats, node->figures.lost_ns, total_ns);
}

static uint64_t
get_sample_count (const CaptureFilteredStats *filtered, const CaptureNode *node)
{
  return filtered->tree->is_bottom_up ? node->figures.n_self_samples : node->figures.n_samples;
}

/* If this holds for a node, it holds for its descendants. */
static bool
is_rarely_sampled (const CaptureFilteredStats *filtered, const CaptureNode *root, const CaptureNode *node)
{
  return !filtered->options.has_min_share && filtered->options.match == nullptr &&
         !filtered->options.hot_path &&
         (double) get_sample_count (filtered, node) <
             DEFAULT_MIN_SAMPLED_SHARE * (double) root->figures.n_samples;
}

static void
add_node (CaptureTable *table,
          const CaptureFilteredStats *filtered,
          const CaptureNode *node,
          guint depth,
          int64_t total_ns,
          bool is_estimate)
{
  int64_t weight_ns = capture_tree_get_weight (filtered->tree, node);

  add_row (table, depth, node->event->name);
  capture_table_set (table, CAPTURE_COLUMN_GROUP, node->event->group);
  set_time (table, filtered->stats, weight_ns, total_ns);
  set_samples (table, get_sample_count (filtered, node));
  if (is_estimate)
    set_seconds (table, filtered->stats, weight_ns, true);
  else
    set_metrics (table, filtered, &node->figures);
  if (!has_child_zones (node) || filtered->tree->is_bottom_up)
    capture_cell_set_rates (table, &node->figures);
  if (capture_tree_can_expand_node (filtered->tree, node))
    capture_table_set (table, CAPTURE_COLUMN_NOTE, _ ("callers omitted"));
}

static void
add_thread (CaptureTable *table, const CaptureFilteredStats *filtered, const CaptureThreadStats *thread)
{
  const CaptureStats *stats = filtered->stats;
  int64_t lifetime_ns = thread->root->figures.time_ns;
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (thread->root, filtered->nodes);
  g_autofree char *name = thread->thread != nullptr
                              ? capture_report_format_thread_name (stats, thread->thread)
                              : g_strdup (thread == filtered->tasks ? _ ("Tasks") : _ ("All threads"));
  bool is_bottom_up = filtered->tree->is_bottom_up;
  bool is_estimate = false;

  if (thread->root->n_children == 0 &&
      (lifetime_ns == 0 || (thread->thread != nullptr && thread->thread->probe_order == 0)))
    return;

  add_heading (table, name);
  set_seconds (table, stats, lifetime_ns, false);
  set_samples (table, thread->root->figures.n_samples);

  while (capture_tree_walk_next (&walk))
    {
      const CaptureNode *node = walk.node;

      if (walk.leaving)
        {
          if (!is_bottom_up && !is_depth_limit (filtered, walk.depth))
            {
              add_lost_time (table, stats, node, walk.depth, lifetime_ns);
              add_self (table, filtered, node, walk.depth, lifetime_ns);
            }
          continue;
        }

      /* Every row of a bottom-up branch has the metrics of the one at its top. */
      if (!is_bottom_up || walk.depth == 1)
        is_estimate = capture_node_is_estimate (node);
      if (!is_estimate || !is_rarely_sampled (filtered, thread->root, node))
        add_node (table, filtered, node, walk.depth, lifetime_ns, is_estimate);
      if (thread == filtered->tasks && !is_bottom_up)
        capture_cell_set_duration (table, CAPTURE_COLUMN_RUNNING,
                                   (double) (node->figures.time_ns - node->figures.suspended_ns), true);
    }

  add_lost_time (table, stats, thread->root, 0, lifetime_ns);
  if (!is_bottom_up)
    add_self (table, filtered, thread->root, 0, lifetime_ns);
}

static int
compare_async_events (gconstpointer a, gconstpointer b)
{
  const CaptureEventStats *first = a;
  const CaptureEventStats *second = b;
  int by_group = strcmp (first->event->group, second->event->group);

  if (by_group != 0)
    return by_group;

  return (first->figures.time_ns < second->figures.time_ns) -
         (first->figures.time_ns > second->figures.time_ns);
}

static void
add_async_spans (CaptureTable *table, const CaptureFilteredStats *filtered)
{
  g_autoptr (GArray) events = g_array_copy (filtered->async_events);
  const char *group = nullptr;

  g_array_sort (events, compare_async_events);
  for (guint i = 0; i < events->len; i++)
    {
      const CaptureEventStats *stats = &g_array_index (events, CaptureEventStats, i);
      const CaptureEvent *event = stats->event;
      bool has_group = *event->group != '\0';

      if (group == nullptr)
        add_heading (table, _ (capture_event_kind_get_class (CAPTURE_EVENT_FREE)->title));
      if (has_group && g_strcmp0 (group, event->group) != 0)
        add_row (table, 1, event->group);
      group = event->group;

      add_row (table, has_group ? 2 : 1, event->name);
      set_time (table, filtered->stats, stats->figures.time_ns,
                filtered->stats->to_ns - filtered->stats->from_ns);
      set_metrics (table, filtered, &stats->figures);
    }
}

/* A thread that does nothing but run tasks has no events. */
static bool
has_task_runs (const CaptureFilteredStats *filtered)
{
  for (guint i = 0; i < filtered->threads->len; i++)
    {
      const CaptureNode *root = ((const CaptureThreadStats *) filtered->threads->pdata[i])->root;

      if (root->n_children > 0 && root->children[0]->event->kind == CAPTURE_EVENT_TASK_RUN)
        return true;
    }

  return false;
}

bool
capture_report_write_tree (const CaptureFilteredStats *filtered,
                           FILE *out,
                           GCancellable *cancellable,
                           GError **error)
{
  g_autoptr (CaptureTable) table = capture_table_new (capture_report_columns, CAPTURE_N_COLUMNS);

  if (filtered->parts != nullptr)
    return capture_report_write_per_process (filtered, capture_report_write_tree, out, cancellable, error);

  capture_report_write_heading (filtered, out);
  if (filtered->events->len > 0 || has_task_runs (filtered) ||
      (filtered->tree->has_samples && filtered->threads->len > 0))
    {
      for (guint i = 0; i < filtered->threads->len; i++)
        add_thread (table, filtered, filtered->threads->pdata[i]);
      if (filtered->tasks != nullptr)
        add_thread (table, filtered, filtered->tasks);
      if (filtered->options.focus == nullptr && !filtered->options.hot_path)
        add_async_spans (table, filtered);

      fputc ('\n', out);
      capture_table_write (table, out);
      if (filtered->tree->has_samples)
        fputs (_ ("~ marks CPU time that is estimated from stack samples.\n"), out);
    }

  capture_report_write_sampled_functions (filtered, MAX_SAMPLED_FUNCTIONS, out);
  capture_report_write_thread_states (filtered, out);
  capture_report_write_signals (filtered, out);
  capture_report_write_open_zones (filtered, out);
  capture_report_write_open_warning (filtered, out);
  return true;
}
