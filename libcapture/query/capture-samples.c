/* Builds each thread's tree of samples from the aggregate of its stream, and sums it by function and by line.
 * Only the CAPTURE_EVENT_SAMPLE spans are counted: the spans around them merely give their paths. */
#include "capture-samples-private.h"

#include "base/capture-parallel.h"
#include "capture-tree-walk.h"
#include "format/capture-observed-event.h"

/* With fewer spans in the range, one thread is as fast as several. */
constexpr uint64_t MIN_PARALLEL_SPANS = 100'000;

typedef struct
{
  CaptureSamplesPrivate *out;
  CaptureRangeQuery range;
  CaptureStreamView *streams; /* by thread id; zeroed unless the thread is selected */
} Builder;

/* Returns the index in the tree of each node of @aggregate that leads to a sample, and otherwise 0. */
static uint32_t *
number_nodes (const CaptureAggregate *aggregate, const CaptureEvent *const *events, uint32_t *n_nodes)
{
  uint32_t *numbers = g_new0 (uint32_t, aggregate->n_nodes);

  for (uint32_t i = aggregate->n_nodes - 1; i > 0; i--)
    {
      numbers[i] |= events[i]->kind == CAPTURE_EVENT_SAMPLE && aggregate->nodes[i].durations.count > 0;
      numbers[aggregate->nodes[i].parent] |= numbers[i];
    }

  *n_nodes = 0;
  for (uint32_t i = 0; i < aggregate->n_nodes; i++)
    if (i == 0 || numbers[i] != 0)
      numbers[i] = (*n_nodes)++;

  return numbers;
}

static void
add_to_parent (const CaptureNode *node)
{
  CaptureFigures *parent = &((CaptureNode *) node->parent)->figures;

  parent->n_samples += node->figures.n_samples;
  parent->time_ns = capture_add_saturated (parent->time_ns, node->figures.time_ns);
  parent->first_ns = MIN (parent->first_ns, node->figures.first_ns);
  if (node->event->kind == CAPTURE_EVENT_SAMPLE)
    {
      parent->n_self_samples += node->figures.n_self_samples;
      parent->self_ns = capture_add_saturated (parent->self_ns, node->figures.self_ns);
    }
}

static void
build_tree (guint thread, guint worker, gpointer user_data)
{
  const Builder *self = user_data;
  CaptureSampleTree *tree = &self->out->trees[thread];
  g_auto (CaptureAggregate) aggregate = {};

  capture_aggregate_init (&aggregate);
  if (self->streams[thread].index_nodes != nullptr)
    capture_range_query_aggregate_finished (&self->range, &self->streams[thread], &aggregate);
  capture_stream_view_clear (&self->streams[thread]);

  g_autofree const CaptureEvent **events = g_new0 (const CaptureEvent *, aggregate.n_nodes);
  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    events[i] = capture_catalog_get_event (self->range.trace->catalog, aggregate.nodes[i].event);

  g_autofree uint32_t *numbers = number_nodes (&aggregate, events, &tree->n_nodes);
  tree->nodes = g_new0 (CaptureNode, tree->n_nodes);
  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    {
      const CaptureAggregateNode *source = &aggregate.nodes[i];
      CaptureNode *node = &tree->nodes[numbers[i]];

      if (numbers[i] == 0)
        continue;

      *node =
          (CaptureNode){ events[i], &tree->nodes[numbers[source->parent]], .figures.first_ns = INT64_MAX };
      if (events[i]->kind != CAPTURE_EVENT_SAMPLE)
        continue;

      node->figures.n_samples = node->figures.n_self_samples = source->durations.count;
      node->figures.time_ns = node->figures.self_ns = (int64_t) MIN (source->durations.total_ns, INT64_MAX);
      node->figures.first_ns = source->first_ns;
    }

  for (uint32_t i = tree->n_nodes - 1; i > 0; i--)
    add_to_parent (&tree->nodes[i]);
  tree->children = capture_nodes_link_children (tree->nodes, tree->n_nodes, sizeof (CaptureNode));
}

static int
compare_functions (gconstpointer a, gconstpointer b)
{
  const CaptureSampledFunction *x = a;
  const CaptureSampledFunction *y = b;

  if (x->self_count != y->self_count)
    return CAPTURE_COMPARE (y->self_count, x->self_count);
  if (x->total_count != y->total_count)
    return CAPTURE_COMPARE (y->total_count, x->total_count);

  return CAPTURE_COMPARE (x->event->id, y->event->id);
}

typedef struct
{
  CaptureCatalog *catalog;
  GArray *functions;
  GArray *n_open;     /* guint, parallel to @functions: its frames on the current path */
  CaptureMap numbers; /* from an event to its index in @functions plus 1 */
} FunctionSums;

static guint
find_function (FunctionSums *self, const CaptureEvent *event)
{
  guint number = capture_map_find (&self->numbers, 0, event->id);

  if (number == 0)
    {
      CaptureSampledFunction function = {
        event, capture_catalog_get_stack_frame (self->catalog, event, nullptr).module
      };

      number = g_array_append_val (self->functions, function)->len;
      g_array_set_size (self->n_open, number);
      capture_map_add (&self->numbers, 0, event->id, number);
    }

  return number - 1;
}

static void
add_functions (FunctionSums *self, const CaptureNode *root)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);

  while (capture_tree_walk_next (&walk))
    {
      if (!capture_node_is_estimate (walk.node))
        continue;

      guint index = find_function (self, walk.node->event);
      CaptureSampledFunction *function = &g_array_index (self->functions, CaptureSampledFunction, index);
      guint *n_open = &g_array_index (self->n_open, guint, index);
      const CaptureFigures *figures = &walk.node->figures;

      if (walk.leaving)
        {
          (*n_open)--;
          continue;
        }

      function->self_count += figures->n_self_samples;
      function->self_ns = capture_add_saturated (function->self_ns, figures->self_ns);
      if ((*n_open)++ == 0)
        {
          function->total_count += figures->n_samples;
          function->total_ns = capture_add_saturated (function->total_ns, figures->time_ns);
        }
    }
}

GArray *
capture_samples_list_functions (const CaptureSamples *self,
                                const CaptureProcess *process,
                                uint64_t *n_samples)
{
  const CaptureStats *stats = ((const CaptureSamplesPrivate *) self)->stats;
  g_autoptr (GArray) n_open = g_array_new (false, true, sizeof (guint));
  FunctionSums sums = { capture_stats_get_trace (stats)->catalog,
                        g_array_new (false, false, sizeof (CaptureSampledFunction)), n_open };

  *n_samples = 0;
  for (guint i = 0; i < self->n_threads; i++)
    if (process == nullptr || stats->threads[i]->thread->process == process->id)
      {
        add_functions (&sums, self->roots[i]);
        *n_samples += self->roots[i]->figures.n_samples;
      }

  capture_map_clear (&sums.numbers);
  g_array_sort (sums.functions, compare_functions);
  return sums.functions;
}

static CaptureSamples *
query_samples (const CaptureStatsPrivate *stats, GCancellable *cancellable)
{
  const guint n_threads = stats->public.n_threads;
  CaptureSamplesPrivate *out = g_new0 (CaptureSamplesPrivate, 1);
  const CaptureNode **roots = g_new (const CaptureNode *, n_threads);
  g_autofree CaptureStreamView *streams = g_new0 (CaptureStreamView, n_threads);
  Builder builder = { out, stats->range, streams };
  uint64_t n_spans = 0;

  builder.range.cancellable = cancellable;
  for (guint i = 0; i < n_threads; i++)
    {
      if (stats->selected_threads != nullptr && !stats->selected_threads[i])
        continue;

      streams[i] =
          capture_index_get_view (stats->trace->index, (CaptureStreamId){ CAPTURE_STREAM_SAMPLES, i });
      for (guint j = 0; j < streams[i].index_nodes->len; j++)
        n_spans += g_array_index (streams[i].index_nodes, CaptureIndexNode, j).extent.n_spans;
    }

  out->public = (CaptureSamples){ .roots = roots, .n_threads = n_threads };
  out->stats = &stats->public;
  out->trees = g_new0 (CaptureSampleTree, n_threads);
  capture_parallel_for (n_threads, n_spans >= MIN_PARALLEL_SPANS ? n_threads : 1, build_tree, &builder);
  for (guint i = 0; i < n_threads; i++)
    {
      roots[i] = out->trees[i].nodes;
      out->public.time_ns = capture_add_saturated (out->public.time_ns, roots[i]->figures.time_ns);
    }

  out->functions = capture_samples_list_functions (&out->public, nullptr, &out->public.n_samples);
  out->public.functions = (const CaptureSampledFunction *) (void *) out->functions->data;
  out->public.n_functions = out->functions->len;
  return &out->public;
}

void
capture_samples_free (CaptureSamples *self)
{
  CaptureSamplesPrivate *samples = (CaptureSamplesPrivate *) self;

  for (guint i = 0; i < self->n_threads; i++)
    {
      g_free (samples->trees[i].nodes);
      g_free (samples->trees[i].children);
    }

  g_free (samples->trees);
  g_free ((gpointer) self->roots);
  g_array_unref (samples->functions);
  g_free (samples);
}

/* Not g_once_init_enter(): a query that is cancelled must leave the result to a later one. */
const CaptureSamples *
capture_stats_get_samples (const CaptureStats *self, GCancellable *cancellable)
{
  CaptureStatsPrivate *stats = (CaptureStatsPrivate *) self;

  if (g_atomic_pointer_get (&stats->samples) == nullptr)
    {
      CaptureSamples *samples = query_samples (stats, cancellable);

      if (g_cancellable_is_cancelled (cancellable) ||
          !g_atomic_pointer_compare_and_exchange (&stats->samples, nullptr, samples))
        capture_samples_free (samples);
    }

  return g_atomic_pointer_get (&stats->samples);
}

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  const CaptureLineCount *x = a;
  const CaptureLineCount *y = b;

  return x->file != y->file ? strcmp (x->file, y->file) : CAPTURE_COMPARE (x->line, y->line);
}

GArray *
capture_samples_count_lines (const CaptureSamples *self, const CaptureEvent *function, const char *file)
{
  const CaptureSamplesPrivate *samples = (const CaptureSamplesPrivate *) self;
  GArray *lines = g_array_new (false, false, sizeof (CaptureLineCount));
  g_auto (CaptureMap) numbers = {};

  for (const CaptureSampleTree *tree = samples->trees; tree < samples->trees + self->n_threads; tree++)
    for (const CaptureNode *node = tree->nodes + 1; node < tree->nodes + tree->n_nodes; node++)
      {
        if (node->event->kind != CAPTURE_EVENT_SAMPLE ||
            (function != nullptr && node->parent->event != function))
          continue;

        guint number = capture_map_find (&numbers, 0, node->event->id);
        if (number == 0)
          {
            const CaptureSite *site = capture_stats_get_site (samples->stats, node->event);

            if (site == nullptr || site->line == 0 || (file != nullptr && !g_str_equal (site->file, file)))
              continue;

            number = g_array_append_vals (lines, &(CaptureLineCount){ site->file, site->line }, 1)->len;
            capture_map_add (&numbers, 0, node->event->id, number);
          }

        g_array_index (lines, CaptureLineCount, number - 1).count += node->figures.n_self_samples;
      }

  g_array_sort (lines, compare_lines);
  return lines;
}
