/* Divides the time of each node of a thread's call tree by thread state.
 *
 * The state stream has the zones that were open while the thread was runnable or blocked, but not while it
 * was running. So a node's running time is what remains after those two, and after its time in the gaps
 * between states, which is read from the zone stream. */
#include "capture-stream-tree-private.h"
#include "format/capture-event-class.h"

#include "format/capture-observed-event.h"

/* Each gap costs a query of the zone stream. The time of further gaps is subtracted from every node. */
constexpr guint MAX_GAPS = 512;

typedef int64_t StateTimes[CAPTURE_N_THREAD_STATES];

typedef struct
{
  CaptureStreamTree *tree;
  CaptureRangeQuery range; /* within the thread's lifetime */
  CaptureMap children;     /* from a node's index and an event id to the child's index */
  StateTimes *self_ns;     /* by node index */
  StateTimes total_ns;
  int64_t covered_until_ns; /* the end of the last state that the search for gaps has passed */
  guint n_gaps;
} Builder;

static uint32_t
get_parent_index (const CaptureStreamTree *tree, uint32_t index)
{
  return (uint32_t) ((const CaptureNodePrivate *) tree->nodes[index].public.parent - tree->nodes);
}

/* The placeholder of a detached zone may have no node, or have been merged into an ancestor. */
static uint32_t
find_node (const Builder *self, uint32_t parent, uint32_t event)
{
  uint32_t child = capture_map_find (&self->children, parent, event);

  for (uint32_t i = parent; child == 0 && i != 0; i = get_parent_index (self->tree, i))
    if (self->tree->nodes[i].public.event->id == event)
      child = i;

  return child != 0 ? child : parent;
}

/* Adds the zones of @aggregate to the state around them, which is unknown if there is none. Returns the
 * number of page faults. */
static uint64_t
add_aggregate (Builder *self, const CaptureAggregate *aggregate)
{
  g_autofree CaptureThreadState *states = g_new0 (CaptureThreadState, aggregate->n_nodes);
  g_autofree uint32_t *targets = g_new0 (uint32_t, aggregate->n_nodes);
  uint64_t n_page_faults = 0;

  for (uint32_t i = 1; i < aggregate->n_nodes; i++)
    {
      const CaptureAggregateNode *node = &aggregate->nodes[i];
      const CaptureEvent *event = capture_catalog_get_event (self->range.trace->catalog, node->event);
      int64_t time_ns = MIN (capture_aggregate_node_get_time (node), self->tree->lifetime_ns);

      states[i] = node->parent == 0 ? capture_event_get_thread_state (event) : states[node->parent];
      targets[i] = targets[node->parent];
      if (node->parent == 0 && states[i] != CAPTURE_THREAD_UNKNOWN)
        self->total_ns[states[i]] = capture_add_saturated (self->total_ns[states[i]], time_ns);
      if (event->kind == CAPTURE_EVENT_STALL)
        n_page_faults += node->flops;
      if (capture_event_get_class (event)->stream_kind != CAPTURE_STREAM_ZONES || time_ns == 0)
        continue;

      targets[i] = find_node (self, targets[node->parent], node->event);
      self->self_ns[targets[i]][states[i]] += time_ns;
      self->self_ns[targets[node->parent]][states[i]] -= time_ns;
    }

  return n_page_faults;
}

/* Notes that there are states from @start_ns to @end_ns, and adds the gap before them. */
static void
add_covered_interval (Builder *self, int64_t start_ns, int64_t end_ns)
{
  CaptureRangeQuery gap = { self->range.trace, self->range.cancellable, self->covered_until_ns,
                            MIN (start_ns, self->range.to_ns) };
  g_auto (CaptureAggregate) aggregate = {};

  self->covered_until_ns = MAX (self->covered_until_ns, end_ns);
  if (gap.from_ns >= gap.to_ns || self->n_gaps >= MAX_GAPS)
    return;

  capture_aggregate_init (&aggregate);
  capture_range_query_aggregate (&gap, &self->tree->stream, self->tree->end_ns, &aggregate);
  capture_aggregate_resolve_placeholders (&aggregate);
  add_aggregate (self, &aggregate);
  self->total_ns[CAPTURE_THREAD_UNKNOWN] += gap.to_ns - gap.from_ns;
  self->n_gaps++;
}

static void
add_covered_spans (Builder *self, const CaptureSpans *spans, uint32_t n_spans)
{
  for (uint32_t i = 0; i < n_spans; i++)
    if (capture_spans_get_call_path (spans, i)->depth == 0)
      add_covered_interval (self, spans->spans[i].start_ns,
                            capture_spans_get_end (spans, i, self->tree->end_ns));
}

/* Returns false, with no effect, if a cluster of the summary's states hides a gap. */
static bool
add_covered_clusters (Builder *self, const CaptureSummary *summary)
{
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  g_autoptr (CaptureClusterTable) table =
      capture_store_load_cluster_table (self->range.trace->store, summary, true);

  if (table == nullptr || !capture_cluster_table_find (table, capture_get_depth_row_key (0), clusters))
    return false;

  const CaptureSpanCluster *entries = (const CaptureSpanCluster *) (void *) clusters->data;
  for (guint i = 0; i < clusters->len; i++)
    if (entries[i].bar.busy_ns < entries[i].bar.end_ns - entries[i].bar.start_ns)
      return false;

  for (guint i = 0; i < clusters->len; i++)
    add_covered_interval (self, entries[i].bar.start_ns, entries[i].bar.end_ns);

  return true;
}

static void
add_gaps (Builder *self, const CaptureStreamView *states)
{
  const CaptureRangeQuery *range = &self->range;
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      states, capture_span_bounds_overlapping (range->from_ns, range->to_ns), range->cancellable);

  self->covered_until_ns = range->from_ns;
  while (self->n_gaps < MAX_GAPS && capture_index_walk_next_node (&walk))
    {
      capture_index_walk_load (&walk);
      if (walk.content.spans != nullptr)
        add_covered_spans (self, walk.content.spans, walk.content.spans->n_finished);
      else if (walk.content.summary != nullptr && add_covered_clusters (self, walk.content.summary))
        capture_index_walk_skip_children (&walk);
    }

  if (states->open != nullptr)
    add_covered_spans (self, states->open, states->open->n_spans);
  add_covered_interval (self, range->to_ns, range->to_ns);
}

/* Sets the figures of the zones. Polled states have approximate times, and a placeholder has no time, so what
 * exceeds a node's own time moves to its parent. */
static void
set_zone_times (Builder *self, int64_t unlocated_ns)
{
  static const CaptureThreadState states[] = { CAPTURE_THREAD_UNKNOWN, CAPTURE_THREAD_BLOCKED,
                                               CAPTURE_THREAD_RUNNABLE };
  const CaptureStreamTree *tree = self->tree;
  g_autofree StateTimes *inclusive_ns = g_new0 (StateTimes, tree->n_nodes);

  for (uint32_t i = tree->n_nodes - 1; i > 0; i--)
    {
      CaptureFigures *figures = &tree->nodes[i].public.figures;
      uint32_t parent = get_parent_index (tree, i);
      int64_t remaining_self_ns = capture_add_saturated (figures->self_ns, figures->lost_ns);
      int64_t remaining_ns = figures->time_ns;

      for (const CaptureThreadState *state = states; state < states + G_N_ELEMENTS (states); state++)
        {
          int64_t self_ns = CLAMP (self->self_ns[i][*state], 0, remaining_self_ns);
          int64_t time_ns = MIN (capture_add_saturated (inclusive_ns[i][*state], self_ns), remaining_ns);

          self->self_ns[parent][*state] += self->self_ns[i][*state] - self_ns;
          inclusive_ns[i][*state] = time_ns;
          inclusive_ns[parent][*state] = capture_add_saturated (inclusive_ns[parent][*state], time_ns);
          remaining_self_ns -= self_ns;
          remaining_ns -= time_ns;
        }

      figures->blocked_ns = inclusive_ns[i][CAPTURE_THREAD_BLOCKED];
      figures->runnable_ns = inclusive_ns[i][CAPTURE_THREAD_RUNNABLE];
      figures->running_ns = MAX (remaining_ns - unlocated_ns, 0);
    }
}

void
capture_stream_tree_add_states (CaptureStreamTree *self, const CaptureRangeQuery *range)
{
  g_auto (CaptureStreamView) states = capture_index_get_view (
      range->trace->index, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, self->stream.id.owner });
  g_autofree StateTimes *self_ns = g_new0 (StateTimes, self->n_nodes);
  g_auto (CaptureAggregate) aggregate = {};
  Builder builder = { self, *range, .self_ns = self_ns };
  CaptureFigures *root = &self->nodes->public.figures;

  builder.range.to_ns = MIN (range->to_ns, self->end_ns);
  builder.range.from_ns = builder.range.to_ns - self->lifetime_ns - self->gap_ns;
  for (uint32_t i = 1; i < self->n_nodes; i++)
    capture_map_add (&builder.children, get_parent_index (self, i), self->nodes[i].public.event->id, i);

  capture_aggregate_init (&aggregate);
  capture_range_query_aggregate (&builder.range, &states, self->end_ns, &aggregate);
  self->nodes->n_page_faults = add_aggregate (&builder, &aggregate);

  int64_t unknown_ns = self->lifetime_ns;
  unknown_ns -= root->running_ns = MIN (builder.total_ns[CAPTURE_THREAD_RUNNING], unknown_ns);
  unknown_ns -= root->runnable_ns = MIN (builder.total_ns[CAPTURE_THREAD_RUNNABLE], unknown_ns);
  unknown_ns -= root->blocked_ns = MIN (builder.total_ns[CAPTURE_THREAD_BLOCKED], unknown_ns);

  if (self->n_nodes > 1 && unknown_ns < self->lifetime_ns)
    {
      if (unknown_ns > 0)
        add_gaps (&builder, &states);
      set_zone_times (&builder, MAX (unknown_ns - builder.total_ns[CAPTURE_THREAD_UNKNOWN], 0));
    }

  capture_map_clear (&builder.children);
}
