/* Finds a thread's most frequent stack. The index gives its functions and its innermost line. The lines of
 * its calls are in the sites of its frames, which only blocks have, so a few of those are read too. */
#include "capture-samples.h"

#include "capture-range-query.h"
#include "format/capture-observed-event.h"

constexpr guint MAX_BLOCKS_READ = 16;

/* A stack of functions, or one followed by a CAPTURE_EVENT_SAMPLE. Entry 0 is the empty stack. */
typedef struct
{
  uint32_t parent;
  bool is_line;
  uint64_t n_samples; /* that have exactly this stack */
  int64_t first_ns;
} Path;

typedef struct
{
  CaptureRangeQuery range;
  CaptureStreamView stream;
  GArray *paths;
  CaptureMap children;
} Search;

static bool
is_in_stack (const CaptureEvent *event)
{
  return event->kind == CAPTURE_EVENT_STACK_FRAME || event->kind == CAPTURE_EVENT_SAMPLE;
}

static Path *
get_path (const Search *self, uint32_t index)
{
  return &g_array_index (self->paths, Path, index);
}

/* Sums the samples by stack, whatever their zones. */
static void
count_paths (Search *self)
{
  g_auto (CaptureAggregate) aggregate = {};

  capture_aggregate_init (&aggregate);
  capture_range_query_aggregate_finished (&self->range, &self->stream, &aggregate);

  g_autofree uint32_t *indices = g_new0 (uint32_t, aggregate.n_nodes);
  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    {
      const CaptureAggregateNode *node = &aggregate.nodes[i];
      const CaptureEvent *event = capture_catalog_get_event (self->range.trace->catalog, node->event);
      uint32_t parent = indices[node->parent];

      if (!is_in_stack (event))
        continue;

      indices[i] = capture_map_find (&self->children, parent, event->id);
      if (indices[i] == 0)
        {
          indices[i] = self->paths->len;
          g_array_append_vals (self->paths,
                               &(Path){ parent, event->kind == CAPTURE_EVENT_SAMPLE, 0, INT64_MAX }, 1);
          capture_map_add (&self->children, parent, event->id, indices[i]);
        }

      Path *path = get_path (self, indices[i]);
      if (path->is_line)
        {
          path->n_samples += node->durations.count;
          path->first_ns = MIN (path->first_ns, node->first_ns);
          get_path (self, parent)->n_samples += node->durations.count;
        }
    }
}

/* Returns the most frequent line of the most frequent stack, or 0. */
static uint32_t
select_line (const Search *self)
{
  uint32_t best = 0;

  for (uint32_t i = 1; i < self->paths->len; i++)
    {
      const Path *path = get_path (self, i);
      const Path *other = get_path (self, best);

      if (path->is_line && path->parent != 0 && path->n_samples > 0 &&
          (best == 0 || (path->parent == other->parent ? path->n_samples > other->n_samples
                                                       : get_path (self, path->parent)->n_samples >
                                                             get_path (self, other->parent)->n_samples)))
        best = i;
    }

  return best;
}

/* Returns the call path of @spans that has the most samples of the path @line, and sets their @count. */
static uint32_t
select_call_path (const Search *self, const CaptureSpans *spans, uint32_t line, uint32_t *count)
{
  constexpr uint32_t NO_PATH = G_MAXUINT32;
  g_autofree uint32_t *indices = g_new0 (uint32_t, spans->n_call_paths);
  g_autofree uint32_t *counts = g_new0 (uint32_t, spans->n_call_paths);
  uint32_t best = 0;

  for (uint32_t i = 1; i < spans->n_call_paths; i++)
    if (is_in_stack (spans->call_paths[i].site->event))
      {
        uint32_t index = capture_map_find (&self->children, indices[spans->call_paths[i].parent],
                                           spans->call_paths[i].event);

        indices[i] = index != 0 ? index : NO_PATH;
      }

  for (const CaptureDecodedSpan *span = spans->spans; span < spans->spans + spans->n_finished; span++)
    if (indices[span->call_path] == line && span->end_ns > self->range.from_ns &&
        span->end_ns <= self->range.to_ns && ++counts[span->call_path] > counts[best])
      best = span->call_path;

  *count = counts[best];
  return best;
}

static void
list_frames (const Search *self, const CaptureSpans *spans, uint32_t call_path, GArray *frames)
{
  g_array_set_size (frames, 0);
  for (const CaptureCallPath *inner = &spans->call_paths[call_path];
       inner->parent != 0 && is_in_stack (spans->call_paths[inner->parent].site->event);
       inner = &spans->call_paths[inner->parent])
    {
      CaptureStackFrame frame = capture_catalog_get_stack_frame (
          self->range.trace->catalog, spans->call_paths[inner->parent].site->event, inner->site);

      g_array_append_val (frames, frame);
    }
}

static void
read_frames (const Search *self, uint32_t line, GArray *frames)
{
  int64_t from_ns = MAX (self->range.from_ns + 1, get_path (self, line)->first_ns);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &self->stream, capture_span_bounds_ending_in (from_ns, self->range.to_ns), self->range.cancellable);
  uint32_t max_count = 0;

  for (guint n_blocks = 0; n_blocks < MAX_BLOCKS_READ && capture_index_walk_next_block (&walk); n_blocks++)
    {
      uint32_t count;
      uint32_t call_path = select_call_path (self, walk.content.spans, line, &count);

      if (count > max_count)
        list_frames (self, walk.content.spans, call_path, frames);
      max_count = MAX (max_count, count);
    }
}

GArray *
capture_trace_find_frequent_stack (CaptureTrace *self,
                                   guint thread,
                                   int64_t from_ns,
                                   int64_t to_ns,
                                   uint64_t *n_samples,
                                   GCancellable *cancellable)
{
  g_autoptr (GArray) paths = g_array_set_size (g_array_new (false, true, sizeof (Path)), 1);
  Search search = { { self, cancellable, CLAMP (from_ns, -1, CAPTURE_MAX_TIME_NS), to_ns },
                    capture_index_get_view (self->index, (CaptureStreamId){ CAPTURE_STREAM_SAMPLES, thread }),
                    paths };
  GArray *frames = g_array_new (false, false, sizeof (CaptureStackFrame));

  count_paths (&search);
  uint32_t line = select_line (&search);
  if (line != 0)
    read_frames (&search, line, frames);
  if (n_samples != nullptr)
    *n_samples = frames->len > 0 ? get_path (&search, get_path (&search, line)->parent)->n_samples : 0;

  capture_map_clear (&search.children);
  capture_stream_view_clear (&search.stream);
  return frames;
}
