/* A uniform sample that decodes a bounded number of blocks. Visits are distributed down the index in
 * proportion to each node's estimated number of matches, and a block yields the same number of spans for each
 * visit.
 *
 * This descent is separate from CaptureIndexWalk because it needs the weights of all siblings, across all
 * streams, before it enters any of them. */
#include "capture-span-search.h"

#include "capture-span-filter.h"
#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

#include <math.h>

#define MAX_VISITS 128

typedef struct
{
  const CaptureSpanFilter *filter;
  CaptureStore *store;
  GCancellable *cancellable;
  bool selects_all;
  guint spans_per_visit;
  GRand *random; /* with a fixed seed; a regular stride could alias with a period of the program */
  GPtrArray *spans;
} Sampler;

typedef struct
{
  const CaptureEventSetStream *stream;
  CaptureIndexNode index_node;
  double weight;
} WeightedNode;

static GArray *
list_matches (const CaptureSpanFilter *filter, const CaptureSpans *spans)
{
  GArray *indexes = g_array_set_size (g_array_new (false, false, sizeof (uint32_t)), spans->n_finished);
  uint32_t *restrict matches = (uint32_t *) (void *) indexes->data;
  const CaptureSpanFilter copy = *filter; /* stays in registers */
  guint n_matches = 0;

  for (uint32_t i = 0; i < spans->n_finished; i++)
    if (capture_span_filter_matches (&copy, spans, i, 0))
      matches[n_matches++] = i;

  return g_array_set_size (indexes, n_matches);
}

static void
sample_block (Sampler *self, const CaptureIndexNode *block, const CaptureSpans *spans, guint n_visits)
{
  g_autoptr (GArray) indexes = list_matches (self->filter, spans);
  uint64_t n_selected =
      self->selects_all ? indexes->len : MIN (indexes->len, n_visits * self->spans_per_visit);

  for (uint64_t i = 0; i < n_selected; i++)
    {
      int match = g_rand_int_range (self->random, (int) (i * indexes->len / n_selected),
                                    (int) ((i + 1) * indexes->len / n_selected));
      uint32_t index = g_array_index (indexes, uint32_t, match);
      CaptureSpan *span = capture_span_new ();

      capture_spans_get_span (spans, index, 0, span);
      span->serial = capture_block_get_span_serial (block, index);
      g_ptr_array_add (self->spans, span);
    }
}

/* For a top-level node, which has no parent whose clusters could estimate it. */
static double
compute_weight (const Sampler *self, const CaptureEventSetStream *stream, const CaptureIndexNode *index_node)
{
  g_auto (CaptureNodeContent) content = capture_store_load (self->store, stream->id.kind, index_node, true);
  g_autoptr (GArray) indexes =
      content.spans != nullptr ? list_matches (self->filter, content.spans) : nullptr;
  g_autoptr (GArray) clusters =
      capture_event_set_load_clusters (self->filter->events, stream, content.summary);

  if (content.summary != nullptr)
    return capture_span_filter_estimate_bounds (self->filter, clusters, &index_node->extent).n_spans;

  return indexes != nullptr ? indexes->len : 0;
}

static void
add_weighted_nodes (const Sampler *self,
                    const CaptureEventSetStream *stream,
                    const CaptureSummary *summary,
                    const GArray *index_nodes,
                    GArray *nodes)
{
  g_autoptr (GArray) clusters = capture_event_set_load_clusters (self->filter->events, stream, summary);

  for (guint i = 0; i < index_nodes->len && !g_cancellable_is_cancelled (self->cancellable); i++)
    {
      WeightedNode node = { stream, g_array_index (index_nodes, CaptureIndexNode, i) };

      node.weight =
          capture_span_filter_estimate_bounds (self->filter, clusters, &node.index_node.extent).n_spans;
      if (summary == nullptr && node.weight > 0)
        node.weight = compute_weight (self, stream, &node.index_node);
      if (node.weight > 0)
        g_array_append_val (nodes, node);
    }
}

static void
distribute_visits (Sampler *self, const GArray *nodes, guint n_visits)
{
  double phase = g_rand_double (self->random);
  double total = 0;
  double cumulative = 0;
  guint n_assigned = 0;

  for (guint i = 0; i < nodes->len; i++)
    total += g_array_index (nodes, WeightedNode, i).weight;

  for (guint i = 0; i < nodes->len && !g_cancellable_is_cancelled (self->cancellable); i++)
    {
      const WeightedNode *node = &g_array_index (nodes, WeightedNode, i);
      g_autoptr (GArray) children = nullptr;
      g_auto (CaptureNodeContent) content = { 0 };

      cumulative += node->weight;
      guint share = (guint) fmin (floor (cumulative / total * n_visits + phase), n_visits) - n_assigned;
      n_assigned += share;
      if (share == 0 && !self->selects_all)
        continue;

      content = capture_store_load (self->store, node->stream->id.kind, &node->index_node, true);
      if (content.spans != nullptr)
        sample_block (self, &node->index_node, content.spans, share);
      if (content.summary == nullptr)
        continue;

      children = g_array_new (false, false, sizeof (WeightedNode));
      add_weighted_nodes (self, node->stream, content.summary, content.summary->index_nodes, children);
      distribute_visits (self, children, share);
    }
}

static void
add_uniform_sample (const CaptureSpanFilter *filter,
                    uint64_t n_matches,
                    guint n_uniform,
                    GPtrArray *spans,
                    GCancellable *cancellable)
{
  const CaptureEventSet *events = filter->events;
  g_autoptr (GArray) nodes = g_array_new (false, false, sizeof (WeightedNode));
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  guint spans_per_visit = (n_uniform - 1) / MAX_VISITS + 1;
  Sampler sampler = {
    filter, events->trace->store, cancellable, n_matches <= n_uniform, spans_per_visit, random, spans
  };

  for (guint i = 0; i < events->streams->len; i++)
    {
      const CaptureEventSetStream *stream = &g_array_index (events->streams, CaptureEventSetStream, i);
      g_auto (CaptureStreamView) view = capture_index_get_view (events->trace->index, stream->id);

      add_weighted_nodes (&sampler, stream, nullptr, view.index_nodes, nodes);
    }

  distribute_visits (&sampler, nodes, n_uniform / spans_per_visit);
}

static int
compare_ends (gconstpointer a, gconstpointer b)
{
  const CaptureSpan *x = *(const CaptureSpan *const *) a;
  const CaptureSpan *y = *(const CaptureSpan *const *) b;

  if (x->end_ns != y->end_ns)
    return x->end_ns < y->end_ns ? -1 : 1;

  return x->serial < y->serial ? -1 : x->serial > y->serial;
}

GPtrArray *
capture_stats_sample_spans (CaptureStats *stats,
                            const CaptureEvent *event,
                            guint n_uniform,
                            guint n_slowest,
                            GCancellable *cancellable,
                            GError **error)
{
  const CaptureEventStats *event_stats = capture_stats_find_event (stats, event->id);
  uint64_t count = event_stats != nullptr ? event_stats->figures.count : 0;
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_event (stats, event->id, nullptr);
  CaptureSpanFilter filter = capture_span_filter_for_stats (stats, events);
  g_autoptr (GPtrArray) all = capture_stats_list_spans (
      stats, event, nullptr, CAPTURE_TOWARDS_FASTER, count > n_uniform ? n_slowest : 0, cancellable, error);

  if (all == nullptr)
    return nullptr;

  if (n_uniform > 0 && count > 0)
    add_uniform_sample (&filter, count, n_uniform, all, cancellable);

  g_ptr_array_sort (all, compare_ends);
  for (guint i = all->len; i > 1; i--)
    if (compare_ends (&all->pdata[i - 2], &all->pdata[i - 1]) == 0)
      g_ptr_array_remove_index (all, i - 1);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&all);
}
