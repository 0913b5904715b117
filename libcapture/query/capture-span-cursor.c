/* A priority queue holds index nodes, each under the first key that a span in it could have. Expanding the
 * head replaces a summary by its children. A block's matches either stay in the queue as a sorted list, or,
 * when only the first few are requested, compete for a place in the results. */
#include "capture-span-cursor.h"

#include "format/capture-span-attributes.h"
#include "trace/capture-trace-internal.h"

/* The block of the open spans, which sorts after every real one. */
constexpr int64_t OPEN_BLOCK = INT64_MAX;

/* The part of a key that differs within a block, in order of start. */
typedef struct
{
  int64_t start_ns;
  uint32_t depth;
  uint32_t index;
} Match;

typedef struct
{
  CaptureSpanKey key;
  const CaptureEventSetStream *stream;
  CaptureIndexNode node;
  CaptureInterval interval; /* bounds the starts or the durations of its matches, according to the order */
  bool is_refined;          /* @interval is from the summary's own content, and not only its parent's */

  GArray *matches; /* of a scanned block: the remaining Match entries, the next one last */
  CaptureSpans *spans;
  int64_t open_end_ns;
} Entry;

typedef struct
{
  CaptureSpanKey key;
  CaptureSpan *span;
} Result;

struct _CaptureSpanCursor
{
  CaptureSpanFilter filter;
  CaptureCursorOrder order;
  CaptureSeekDirection direction;
  CaptureSpanKey from;
  GCancellable *cancellable;
  GSequence *queue; /* Entry */
  CaptureSpan *span;

  guint max_results;          /* 0 when stepping */
  GSequence *results;         /* Result, in order */
  const CaptureSpanKey *last; /* the key of the last result, once there are @max_results */
};

inline int
capture_span_key_compare (const CaptureSpanKey *a, const CaptureSpanKey *b)
{
  if (a->start_ns != b->start_ns)
    return CAPTURE_COMPARE (a->start_ns, b->start_ns);
  if (a->stream != b->stream)
    return CAPTURE_COMPARE (a->stream, b->stream);
  if (a->depth != b->depth)
    return CAPTURE_COMPARE (a->depth, b->depth);

  return a->block != b->block ? CAPTURE_COMPARE (a->block, b->block) : CAPTURE_COMPARE (a->index, b->index);
}

CaptureSpanKey
capture_span_key_at (int64_t time_ns, CaptureSeekDirection direction)
{
  return (CaptureSpanKey){ time_ns, direction == CAPTURE_SEEK_FORWARD ? INT64_MIN : INT64_MAX };
}

CaptureSpanKey
capture_span_key_past (const CaptureSpanKey *key, CaptureSeekDirection direction)
{
  CaptureSpanKey past = *key;

  past.index += direction;
  return past;
}

/* Negative if the cursor reaches @a first. Each order leaves the fields that it does not use zero. */
static inline int
compare_keys (const CaptureSpanCursor *self, const CaptureSpanKey *a, const CaptureSpanKey *b)
{
  if (a->duration_ns != b->duration_ns)
    return self->direction * CAPTURE_COMPARE (b->duration_ns, a->duration_ns);

  return self->direction *
         (a->end_ns != b->end_ns ? CAPTURE_COMPARE (a->end_ns, b->end_ns) : capture_span_key_compare (a, b));
}

static int
compare_results (gconstpointer a, gconstpointer b, gpointer cursor)
{
  return compare_keys (cursor, &((const Result *) a)->key, &((const Result *) b)->key);
}

static int
compare_entries (gconstpointer a, gconstpointer b, gpointer cursor)
{
  const CaptureSpanCursor *self = cursor;
  const Entry *x = a;
  const Entry *y = b;

  if (self->order == CAPTURE_CURSOR_UNORDERED && x->node.height != y->node.height)
    return CAPTURE_COMPARE (x->node.height, y->node.height);
  if (self->order == CAPTURE_CURSOR_UNORDERED && x->is_refined != y->is_refined)
    return y->is_refined - x->is_refined;

  return compare_keys (self, &x->key, &y->key);
}

/* In reverse order. */
static int
compare_matches (gconstpointer a, gconstpointer b, gpointer cursor)
{
  const Match *x = a;
  const Match *y = b;

  return capture_span_key_compare (&(CaptureSpanKey){ y->start_ns, .depth = y->depth, .index = y->index },
                                   &(CaptureSpanKey){ x->start_ns, .depth = x->depth, .index = x->index }) *
         ((const CaptureSpanCursor *) cursor)->direction;
}

static void
free_entry (gpointer data)
{
  Entry *entry = data;

  g_clear_pointer (&entry->matches, g_array_unref);
  g_clear_pointer (&entry->spans, capture_spans_unref);
  g_free (entry);
}

static void
free_result (gpointer data)
{
  g_clear_pointer (&((Result *) data)->span, capture_span_free);
  g_free (data);
}

static inline CaptureSpanKey
get_match_key (const Entry *block, Match match)
{
  return (CaptureSpanKey){ match.start_ns, (int64_t) block->stream->id.kind << 32 | block->stream->id.owner,
                           match.depth, (int64_t) block->node.offset, match.index };
}

static inline Match
get_match (const CaptureSpans *spans, uint32_t index)
{
  return (Match){ spans->spans[index].start_ns, capture_spans_get_call_path (spans, index)->depth, index };
}

static CaptureSpanKey
get_next_key (const Entry *block)
{
  return get_match_key (block, g_array_index (block->matches, Match, block->matches->len - 1));
}

/* Queues the matches among the first @n_spans of @block. Returns their entry, or null if there are none. */
static Entry *
enqueue_matches (CaptureSpanCursor *self, const Entry *block, const CaptureSpans *spans, uint32_t n_spans)
{
  g_autoptr (GArray) matches = g_array_new (false, false, sizeof (Match));
  bool is_sorted = true;

  /* Scan against the direction, so that a stream of log lines needs no sort. */
  for (uint32_t n = 0; n < n_spans; n++)
    {
      Match match = get_match (spans, self->direction == CAPTURE_SEEK_FORWARD ? n_spans - 1 - n : n);
      CaptureSpanKey key = get_match_key (block, match);

      if (!capture_span_filter_matches (&self->filter, spans, match.index, block->open_end_ns) ||
          compare_keys (self, &key, &self->from) < 0)
        continue;

      is_sorted &= matches->len == 0 ||
                   compare_matches (&g_array_index (matches, Match, matches->len - 1), &match, self) < 0;
      g_array_append_val (matches, match);
    }

  if (matches->len == 0)
    return nullptr;
  if (!is_sorted)
    g_array_sort_with_data (matches, compare_matches, self);

  Entry *entry = g_memdup2 (block, sizeof *block);
  entry->matches = g_steal_pointer (&matches);
  entry->key = get_next_key (entry);
  g_sequence_insert_sorted (self->queue, entry, compare_entries, self);

  return entry;
}

static void
add_result (CaptureSpanCursor *self, const Entry *block, const CaptureSpans *spans, CaptureSpanKey key)
{
  Result result = { key, capture_span_new () };

  capture_spans_get_span (spans, (uint32_t) key.index, block->open_end_ns, result.span);
  if (self->order != CAPTURE_CURSOR_BY_START && key.block != OPEN_BLOCK)
    result.span->serial = capture_block_get_span_serial (&block->node, (uint32_t) key.index);

  if (self->last != nullptr)
    g_sequence_remove (g_sequence_iter_prev (g_sequence_get_end_iter (self->results)));
  g_sequence_insert_sorted (self->results, g_memdup2 (&result, sizeof result), compare_results, self);
  if ((guint) g_sequence_get_length (self->results) == self->max_results)
    self->last =
        &((Result *) g_sequence_get (g_sequence_iter_prev (g_sequence_get_end_iter (self->results))))->key;
}

/* Scans in the cursor's direction, so that few results are replaced. */
static void
collect_results (CaptureSpanCursor *self, const Entry *block, const CaptureSpans *spans, uint32_t n_spans)
{
  const CaptureSpanFilter filter = self->filter;
  const uint32_t step = (uint32_t) self->direction;

  for (uint32_t i = self->direction == CAPTURE_SEEK_FORWARD ? 0 : n_spans - 1; i < n_spans; i += step)
    {
      if (!capture_span_filter_matches (&filter, spans, i, block->open_end_ns))
        continue;

      CaptureSpanKey key = get_match_key (block, get_match (spans, i));
      if (self->order != CAPTURE_CURSOR_BY_START)
        {
          key.stream = key.depth = 0;
          key.end_ns = capture_spans_get_end (spans, i, block->open_end_ns);
          key.duration_ns = key.end_ns - key.start_ns - capture_spans_get_metrics (spans, i)->paused_ns;
        }

      if ((self->last == nullptr || compare_keys (self, &key, self->last) < 0) &&
          compare_keys (self, &key, &self->from) >= 0)
        add_result (self, block, spans, key);
    }
}

static CaptureInterval
intersect_intervals (CaptureInterval a, CaptureInterval b)
{
  return (CaptureInterval){ MAX (a.min_ns, b.min_ns), MIN (a.max_ns, b.max_ns) };
}

/* Extends @self to cover @other, unless that is empty. */
static void
extend_interval (CaptureInterval *self, CaptureInterval other)
{
  if (other.min_ns <= other.max_ns)
    *self = (CaptureInterval){ MIN (self->min_ns, other.min_ns), MAX (self->max_ns, other.max_ns) };
}

static void
enqueue_node (CaptureSpanCursor *self, Entry entry)
{
  const CaptureExtent *extent = &entry.node.extent;
  CaptureInterval interval = entry.interval;

  if (interval.min_ns > interval.max_ns)
    return;

  if (self->order == CAPTURE_CURSOR_BY_START)
    entry.key = capture_span_key_at (
        self->direction == CAPTURE_SEEK_FORWARD ? interval.min_ns : interval.max_ns, self->direction);
  else if (self->direction == CAPTURE_SEEK_FORWARD)
    entry.key = (CaptureSpanKey){ INT64_MIN, .duration_ns = interval.max_ns, .end_ns = extent->from_ns };
  else
    entry.key = (CaptureSpanKey){ INT64_MAX, .duration_ns = interval.min_ns, .end_ns = extent->to_ns };

  g_sequence_insert_sorted (self->queue, g_memdup2 (&entry, sizeof entry), compare_entries, self);
}

/* @hull covers the matches of the node's parent, from their starts to their ends. */
static CaptureInterval
bound_starts (const CaptureSpanCursor *self, CaptureInterval hull, const CaptureExtent *extent)
{
  if (extent->from_ns > hull.max_ns)
    return CAPTURE_INTERVAL_EMPTY;

  return intersect_intervals (intersect_intervals (hull, self->filter.bounds.start),
                              (CaptureInterval){ extent->first_ns, extent->to_ns });
}

static CaptureInterval
bound_durations (const CaptureSpanCursor *self,
                 CaptureInterval durations,
                 const GArray *clusters,
                 const CaptureExtent *extent)
{
  const CaptureSpanKey *from = &self->from;

  durations.max_ns = MIN (durations.max_ns,
                          capture_span_filter_estimate_bounds (&self->filter, clusters, extent).longest_ns);

  /* With a coarse clock most durations tie. The ties on the other side of the key in time precede it. */
  if (self->direction == CAPTURE_SEEK_FORWARD)
    durations.max_ns = MIN (durations.max_ns, from->duration_ns - (extent->to_ns < from->end_ns));
  else
    durations.min_ns = MAX (durations.min_ns, from->duration_ns + (extent->from_ns > from->end_ns));

  return durations;
}

static void
enqueue_children (CaptureSpanCursor *self, const Entry *parent, const GArray *clusters, const GArray *nodes)
{
  for (guint i = 0; i < nodes->len; i++)
    {
      Entry child = { .stream = parent->stream, .node = g_array_index (nodes, CaptureIndexNode, i) };

      if (!capture_span_bounds_may_match (&self->filter.bounds, &child.node.extent))
        continue;

      child.interval = self->order == CAPTURE_CURSOR_BY_START
                           ? bound_starts (self, parent->interval, &child.node.extent)
                           : bound_durations (self, parent->interval, clusters, &child.node.extent);
      enqueue_node (self, child);
    }
}

/* Extends @result by the part of @limits that a non-empty histogram bucket covers. */
static void
add_bucket (guint bucket, CaptureInterval limits, CaptureInterval *result)
{
  CaptureInterval durations = { capture_durations_get_bucket_start (bucket),
                                capture_durations_get_bucket_start (bucket + 1) - 1 };

  extend_interval (result, intersect_intervals (durations, limits));
}

/* Returns the interval of @entry according to its aggregate, which costs more than the clusters, but covers
 * every span and bounds every duration. It says nothing about the starts except whether there are any. */
static CaptureInterval
bound_by_aggregate (const CaptureSpanCursor *self, const Entry *entry, const CaptureSummary *summary)
{
  g_auto (CaptureAggregate) aggregate = {};
  CaptureInterval result = CAPTURE_INTERVAL_EMPTY;

  capture_aggregate_init (&aggregate);
  capture_store_add_to_aggregate (self->filter.events->trace->store, entry->stream->id.kind, summary,
                                  &aggregate);

  for (const CaptureAggregateNode *node = aggregate.nodes + 1; node < aggregate.nodes + aggregate.n_nodes;
       node++)
    {
      const CaptureDurations *durations = &node->durations;
      CaptureInterval limits =
          intersect_intervals (entry->interval, (CaptureInterval){ durations->min_ns, durations->max_ns });

      if (!capture_event_set_contains (self->filter.events, node->event) || node->first_ns == INT64_MAX)
        continue;
      if (self->order == CAPTURE_CURSOR_BY_START)
        return CAPTURE_INTERVAL_ALL;

      if (aggregate.has_only_totals && durations->count > 0)
        extend_interval (&result, limits);
      for (guint i = 0; i < durations->n_samples; i++)
        add_bucket (durations->samples[i], limits, &result);
      for (guint i = 0; i < durations->n_buckets; i++)
        if (durations->counts[i] > 0)
          add_bucket (durations->first_bucket + i, limits, &result);
    }

  return result;
}

/* Returns an interval that covers the clusters in which a matching span may start. */
static CaptureInterval
compute_hull (const CaptureSpanCursor *self, const GArray *clusters)
{
  CaptureInterval hull = CAPTURE_INTERVAL_EMPTY;

  for (guint i = 0; i < clusters->len; i++)
    {
      const CaptureBar *bar = &g_array_index (clusters, CaptureSpanCluster, i).bar;

      if (bar->end_ns >= self->filter.bounds.start.min_ns &&
          bar->start_ns <= self->filter.bounds.start.max_ns)
        extend_interval (&hull, (CaptureInterval){ bar->start_ns, bar->end_ns });
    }

  return hull;
}

static void
expand_summary (CaptureSpanCursor *self, Entry entry, const CaptureSummary *summary)
{
  g_autoptr (GArray) clusters = capture_event_set_load_clusters (self->filter.events, entry.stream, summary);

  if (self->order == CAPTURE_CURSOR_BY_START)
    entry.interval =
        clusters != nullptr ? compute_hull (self, clusters) : bound_by_aggregate (self, &entry, summary);
  if (self->order == CAPTURE_CURSOR_BY_START || entry.is_refined)
    {
      enqueue_children (self, &entry, clusters, summary->index_nodes);
      return;
    }

  int64_t longest_ns =
      capture_span_filter_estimate_bounds (&self->filter, clusters, &entry.node.extent).longest_ns;
  if (longest_ns < entry.interval.min_ns)
    return;

  /* Clusters bound only the longest span. */
  if (self->direction == CAPTURE_SEEK_FORWARD && longest_ns <= entry.interval.max_ns && clusters != nullptr)
    entry.interval.max_ns = longest_ns;
  else
    entry.interval = bound_by_aggregate (self, &entry, summary);

  entry.is_refined = true;
  enqueue_node (self, entry);
}

static CaptureNodeContent
load_entry (const CaptureSpanCursor *self, const Entry *entry)
{
  return capture_store_load (self->filter.events->trace->store, entry->stream->id.kind, &entry->node, true);
}

/* A block is released until its first match is due, or a cursor over many threads would pin a block of each.
 */
static void
expand_head (CaptureSpanCursor *self)
{
  GSequenceIter *head = g_sequence_get_begin_iter (self->queue);
  Entry entry = *(const Entry *) g_sequence_get (head);
  g_auto (CaptureNodeContent) content = load_entry (self, &entry);

  g_sequence_remove (head);
  if (content.summary != nullptr)
    expand_summary (self, entry, content.summary);
  else if (content.spans != nullptr && self->max_results > 0)
    collect_results (self, &entry, content.spans, content.spans->n_finished);
  else if (content.spans != nullptr)
    enqueue_matches (self, &entry, content.spans, content.spans->n_finished);
}

static void
add_stream (CaptureSpanCursor *self, const CaptureEventSetStream *stream)
{
  g_auto (CaptureStreamView) view = capture_index_get_view (self->filter.events->trace->index, stream->id);
  Entry root = { .stream = stream, .node.offset = OPEN_BLOCK, .open_end_ns = view.end_ns };
  Entry *open;

  if (view.open != nullptr && self->max_results > 0)
    collect_results (self, &root, view.open, view.open->n_spans);
  else if (view.open != nullptr &&
           (open = enqueue_matches (self, &root, view.open, view.open->n_spans)) != nullptr)
    open->spans = g_steal_pointer (&view.open);

  root.interval = self->order == CAPTURE_CURSOR_BY_START
                      ? CAPTURE_INTERVAL_ALL
                      : intersect_intervals (self->filter.bounds.duration, (CaptureInterval){ 0, INT64_MAX });
  enqueue_children (self, &root, nullptr, view.index_nodes);
}

static CaptureSpanCursor *
new_cursor (const CaptureSpanFilter *filter,
            CaptureCursorOrder order,
            CaptureSeekDirection direction,
            const CaptureSpanKey *from,
            guint max_results,
            GCancellable *cancellable)
{
  CaptureSpanCursor *self = g_new (CaptureSpanCursor, 1);
  bool is_forward = direction == CAPTURE_SEEK_FORWARD;
  CaptureSpanKey first = capture_span_key_at (is_forward ? INT64_MIN : INT64_MAX, direction);
  CaptureInterval *starts = &self->filter.bounds.start;

  if (order != CAPTURE_CURSOR_BY_START)
    first.duration_ns = is_forward ? INT64_MAX : -1;

  *self = (CaptureSpanCursor){ *filter,
                               order,
                               direction,
                               from != nullptr ? *from : first,
                               cancellable,
                               g_sequence_new (free_entry),
                               capture_span_new (),
                               max_results,
                               g_sequence_new (free_result) };
  if (order == CAPTURE_CURSOR_BY_START && is_forward)
    starts->min_ns = MAX (starts->min_ns, self->from.start_ns);
  else if (order == CAPTURE_CURSOR_BY_START)
    starts->max_ns = MIN (starts->max_ns, self->from.start_ns);

  for (guint i = 0; i < filter->events->streams->len; i++)
    add_stream (self, &g_array_index (filter->events->streams, CaptureEventSetStream, i));

  return self;
}

CaptureSpanCursor *
capture_span_cursor_new (CaptureEventSet *events,
                         const CaptureSpanKey *from,
                         int64_t last_ns,
                         CaptureSeekDirection direction,
                         GCancellable *cancellable)
{
  CaptureSpanFilter filter = { CAPTURE_SPAN_BOUNDS_ALL, .events = events };

  filter.bounds.start = direction == CAPTURE_SEEK_FORWARD ? (CaptureInterval){ INT64_MIN, last_ns }
                                                          : (CaptureInterval){ last_ns, INT64_MAX };
  return new_cursor (&filter, CAPTURE_CURSOR_BY_START, direction, from, 0, cancellable);
}

void
capture_span_cursor_free (CaptureSpanCursor *self)
{
  g_sequence_free (self->queue);
  g_sequence_free (self->results);
  capture_span_free (self->span);
  g_free (self);
}

/* Returns null if the queue is empty, or if cancelled. */
static Entry *
peek_head (const CaptureSpanCursor *self)
{
  return g_sequence_is_empty (self->queue) || g_cancellable_is_cancelled (self->cancellable)
             ? nullptr
             : g_sequence_get (g_sequence_get_begin_iter (self->queue));
}

/* Reads the next match of the head @entry into self->span. Returns false if its block is no longer readable.
 */
static bool
pop_match (CaptureSpanCursor *self, Entry *entry, CaptureSpanKey *key)
{
  GSequenceIter *head = g_sequence_get_begin_iter (self->queue);
  GSequenceIter *second = g_sequence_iter_next (head);

  if (entry->spans == nullptr)
    entry->spans = load_entry (self, entry).spans;

  bool is_readable = entry->spans != nullptr && entry->key.index < entry->spans->n_spans;
  if (is_readable)
    {
      *key = entry->key;
      capture_spans_get_span (entry->spans, (uint32_t) key->index, entry->open_end_ns, self->span);
      g_array_set_size (entry->matches, entry->matches->len - 1);
    }

  if (!is_readable || entry->matches->len == 0)
    {
      g_sequence_remove (head);
      return is_readable;
    }

  entry->key = get_next_key (entry);
  if (!g_sequence_iter_is_end (second) && compare_entries (entry, g_sequence_get (second), self) > 0)
    g_sequence_sort_changed (head, compare_entries, self);

  return true;
}

const CaptureSpan *
capture_span_cursor_next (CaptureSpanCursor *self, CaptureSpanKey *key)
{
  for (Entry *head; (head = peek_head (self)) != nullptr;)
    if (head->matches == nullptr)
      expand_head (self);
    else if (pop_match (self, head, key))
      return self->span;

  return nullptr;
}

GPtrArray *
capture_span_filter_list_first (const CaptureSpanFilter *filter,
                                CaptureCursorOrder order,
                                CaptureSeekDirection direction,
                                CaptureSpanKey *key,
                                guint max_count,
                                GCancellable *cancellable)
{
  GPtrArray *spans = capture_span_array_new ();

  if (max_count == 0)
    return spans;

  g_autoptr (CaptureSpanCursor) self = new_cursor (filter, order, direction, key, max_count, cancellable);
  for (const Entry *head; (head = peek_head (self)) != nullptr; expand_head (self))
    if (self->last != nullptr &&
        (order == CAPTURE_CURSOR_UNORDERED || compare_keys (self, &head->key, self->last) >= 0))
      break;

  for (GSequenceIter *iter = g_sequence_get_begin_iter (self->results); !g_sequence_iter_is_end (iter);
       iter = g_sequence_iter_next (iter))
    {
      Result *result = g_sequence_get (iter);

      g_ptr_array_add (spans, g_steal_pointer (&result->span));
      if (key != nullptr)
        *key = result->key;
    }

  return spans;
}

CaptureSpan *
capture_event_set_find (CaptureEventSet *self,
                        CaptureSpanKey *key,
                        CaptureSeekDirection direction,
                        GCancellable *cancellable)
{
  g_autoptr (GPtrArray) spans =
      capture_span_filter_list_first (&(CaptureSpanFilter){ CAPTURE_SPAN_BOUNDS_ALL, .events = self },
                                      CAPTURE_CURSOR_BY_START, direction, key, 1, cancellable);

  return spans->len > 0 && !g_cancellable_is_cancelled (cancellable) ? g_ptr_array_steal_index (spans, 0)
                                                                     : nullptr;
}
