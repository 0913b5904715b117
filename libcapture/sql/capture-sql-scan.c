#include "capture-sql-scan-private.h"

#include "capture-sql-relations-private.h"

/* An index node that may hold rows, or with @index a row. */
typedef struct
{
  CaptureSqlNode location;
  int64_t key; /* higher comes first; for a node, an upper bound on the keys of its rows */
  uint32_t index;
} Entry;

struct _CaptureSqlScan
{
  CaptureSqlSnapshot *snapshot;
  const CaptureSqlTable *table;
  CaptureSqlFilter filter;
  CaptureSqlOrder order;

  GPtrArray *streams; /* those that the filter admits */
  GArray *pending;    /* Entry: a stack of nodes, or with an order a heap */
  guint next_stream;

  CaptureSqlBlock *block;
  uint32_t next_index;
  uint32_t end_index;
  CaptureSqlRow row;
  uint32_t n_parts;

  GArray *page; /* Entry: the rows to return, the next one last */
  guint page_size;
  bool is_last_page;
  GHashTable *returned; /* the ids of the rows of earlier pages */
};

CaptureSqlScan *
capture_sql_scan_new (CaptureSqlSnapshot *snapshot, const CaptureSqlTable *table)
{
  CaptureSqlScan *self = g_new0 (CaptureSqlScan, 1);

  self->snapshot = snapshot;
  self->table = table;
  self->streams = g_ptr_array_new ();
  self->pending = g_array_new (false, false, sizeof (Entry));
  self->page = g_array_new (false, false, sizeof (Entry));

  return self;
}

static void
clear_scan (CaptureSqlScan *self)
{
  capture_sql_filter_clear (&self->filter);
  g_clear_pointer (&self->block, capture_sql_block_unref);
  g_clear_pointer (&self->returned, g_hash_table_unref);
}

void
capture_sql_scan_free (CaptureSqlScan *self)
{
  clear_scan (self);
  capture_sql_row_clear (&self->row);
  g_ptr_array_unref (self->streams);
  g_array_unref (self->pending);
  g_array_unref (self->page);
  g_free (self);
}

CaptureSqlFilter *
capture_sql_scan_reset (CaptureSqlScan *self)
{
  clear_scan (self);
  self->filter = capture_sql_filter_for_table (self->snapshot, self->table);
  g_ptr_array_set_size (self->streams, 0);
  g_array_set_size (self->pending, 0);
  g_array_set_size (self->page, 0);
  self->next_stream = self->next_index = self->end_index = self->n_parts = 0;

  /* The streams are viewed before a filter lists the events, so that it knows every event that they have. */
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    if (self->table->stream_kinds & 1U << kind)
      capture_sql_snapshot_get_streams (self->snapshot, kind);

  return &self->filter;
}

/* A binary heap has the entry with the highest key first if @sign is 1, and the lowest if it is -1. */
static void
push_heap (GArray *heap, Entry entry, int sign)
{
  guint i = heap->len;
  Entry *entries = (Entry *) (void *) g_array_set_size (heap, i + 1)->data;

  for (; i > 0 && CAPTURE_COMPARE (entry.key, entries[(i - 1) / 2].key) == sign; i = (i - 1) / 2)
    entries[i] = entries[(i - 1) / 2];
  entries[i] = entry;
}

static Entry
pop_heap (GArray *heap, int sign)
{
  Entry *entries = (Entry *) (void *) heap->data;
  guint length = heap->len - 1;
  Entry first = entries[0];
  guint i = 0;

  for (guint child = 1; child < length; i = child, child = 2 * i + 1)
    {
      child += child + 1 < length && CAPTURE_COMPARE (entries[child + 1].key, entries[child].key) == sign;
      if (CAPTURE_COMPARE (entries[child].key, entries[length].key) != sign)
        break;
      entries[i] = entries[child];
    }

  entries[i] = entries[length];
  g_array_set_size (heap, length);
  return first;
}

static Entry
pop_stack (GArray *stack)
{
  Entry last = g_array_index (stack, Entry, stack->len - 1);

  g_array_set_size (stack, stack->len - 1);
  return last;
}

static void
add_pending (CaptureSqlScan *self, CaptureSqlNode location, int64_t longest_ns)
{
  const CaptureExtent *extent = &location.node.extent;
  const CaptureInterval *starts = &self->filter.spans.bounds.start;
  Entry entry = { location, self->order == CAPTURE_SQL_LONGEST_FIRST ? longest_ns
                            : self->order == CAPTURE_SQL_EARLIEST_FIRST
                                ? -MAX (extent->first_ns, starts->min_ns)
                                : MIN (extent->to_ns, starts->max_ns) };

  if (self->order == CAPTURE_SQL_UNORDERED)
    g_array_append_val (self->pending, entry);
  else
    push_heap (self->pending, entry, 1);
}

/* Adds those of @nodes that may hold rows. They precede the block at @next_ordinal, and none of their rows is
 * longer than @longest_ns. @clusters are those of their parent, or nullptr. */
static void
add_children (CaptureSqlScan *self,
              CaptureSqlStream *stream,
              const GArray *nodes,
              uint32_t next_ordinal,
              const GArray *clusters,
              int64_t longest_ns)
{
  const CaptureSpanFilter *filter = &self->filter.spans;
  CaptureSqlNode child = { stream, .ordinal = next_ordinal };

  for (guint i = nodes->len; i > 0; i--)
    {
      const CaptureExtent *extent = &child.node.extent;

      child.node = g_array_index (nodes, CaptureIndexNode, i - 1);
      child.ordinal -= child.node.n_blocks;
      if (!capture_span_bounds_may_match (&filter->bounds, extent))
        continue;

      /* Untimed zones are not in n_spans. */
      int64_t bound_ns = clusters != nullptr && extent->n_spans > 0
                             ? capture_span_filter_estimate_bounds (filter, clusters, extent).longest_ns
                             : extent->to_ns - extent->first_ns;
      if (bound_ns >= MAX (filter->bounds.duration.min_ns, 0))
        add_pending (self, child, MIN (bound_ns, longest_ns));
    }
}

static void
add_stream (CaptureSqlScan *self, CaptureSqlStream *stream)
{
  if (stream->view.open != nullptr && stream->view.open->n_spans > 0 &&
      !(self->filter.spans.excluded_flags & CAPTURE_SPAN_OPEN))
    add_pending (self, capture_sql_stream_get_open_node (stream), -1);

  add_children (self, stream, stream->view.index_nodes, stream->n_blocks, nullptr, INT64_MAX);
}

/* Returns the ids of the events that have spans at a level for which summaries have no cluster row. */
static GArray *
list_deep_events (CaptureSqlStream *stream)
{
  GArray *events = g_array_new (false, false, sizeof (uint32_t));
  g_auto (CaptureAggregate) aggregate = {};

  capture_aggregate_init (&aggregate);
  for (guint i = 0; i < stream->view.index_nodes->len; i++)
    {
      CaptureSqlNode root = { stream, g_array_index (stream->view.index_nodes, CaptureIndexNode, i) };
      g_autoptr (CaptureSummary) summary =
          root.node.height > 0 ? capture_sql_node_load_summary (&root) : nullptr;

      if (summary != nullptr)
        capture_store_add_to_aggregate (stream->view.store, stream->view.id.kind, summary, &aggregate);
    }

  for (uint32_t i = 1; i < aggregate.n_nodes; i++)
    if (aggregate.nodes[i].n_levels > CAPTURE_LANE_MAX_ROWS)
      g_array_append_val (events, aggregate.nodes[i].event);

  return events;
}

static bool
has_cluster_rows (CaptureSqlStream *stream, const CaptureEventSet *events)
{
  if (stream->deep_events == nullptr)
    stream->deep_events = list_deep_events (stream);

  for (guint i = 0; i < stream->deep_events->len; i++)
    if (capture_event_set_contains (events, g_array_index (stream->deep_events, uint32_t, i)))
      return false;

  return true;
}

/* Returns the duration of the longest span of @events in @summary, or -1 if it has none. */
static int64_t
find_longest_in_aggregate (const CaptureSqlStream *stream,
                           const CaptureSummary *summary,
                           const CaptureEventSet *events)
{
  g_auto (CaptureAggregate) aggregate = {};
  int64_t longest_ns = -1;

  capture_aggregate_init (&aggregate);
  capture_store_add_to_aggregate (stream->view.store, stream->view.id.kind, summary, &aggregate);
  for (const CaptureAggregateNode *node = aggregate.nodes + 1; node < aggregate.nodes + aggregate.n_nodes;
       node++)
    if (node->first_ns != INT64_MAX && capture_event_set_contains (events, node->event))
      longest_ns = MAX (longest_ns, node->durations.count > 0 ? node->durations.max_ns : 0);

  return longest_ns;
}

/* Whether the details of a summary are likely to save more than they cost to decode. */
static bool
needs_details (const CaptureSqlScan *self, const CaptureSqlNode *location, const CaptureSummary *summary)
{
  const CaptureSpanBounds *bounds = &self->filter.spans.bounds;
  guint n_candidates = 0;

  if (capture_stream_get_class (location->stream->view.id.kind)->is_observed ||
      (self->filter.events == nullptr && bounds->duration.min_ns <= 0 &&
       self->order != CAPTURE_SQL_LONGEST_FIRST && location->stream->view.id.kind != CAPTURE_STREAM_SIGNALS))
    return false;

  for (guint i = 0; i < summary->index_nodes->len; i++)
    n_candidates += capture_span_bounds_may_match (
        bounds, &g_array_index (summary->index_nodes, CaptureIndexNode, i).extent);

  return n_candidates > 2 || n_candidates == summary->index_nodes->len;
}

static void
expand_summary (CaptureSqlScan *self, const Entry *entry)
{
  CaptureSqlStream *stream = entry->location.stream;
  g_autoptr (CaptureSummary) summary = capture_sql_node_load_summary (&entry->location);
  g_autoptr (GArray) clusters = nullptr;
  int64_t longest_ns = self->order == CAPTURE_SQL_LONGEST_FIRST ? entry->key : INT64_MAX;

  if (summary == nullptr)
    return;

  if (needs_details (self, &entry->location, summary))
    {
      CaptureEventSet *events = capture_sql_filter_get_events (&self->filter);
      CaptureEventSetStream rows = { stream->view.id, 0, CAPTURE_FIRST_DEPTH_ROW_KEY - 1 };

      if (has_cluster_rows (stream, events))
        clusters = capture_event_set_load_clusters (events, &rows, summary);
      if (clusters == nullptr)
        {
          int64_t aggregate_ns = find_longest_in_aggregate (stream, summary, events);

          if (aggregate_ns < MAX (self->filter.spans.bounds.duration.min_ns, 0))
            return;
          longest_ns = MIN (longest_ns, aggregate_ns);
        }
    }

  add_children (self, stream, summary->index_nodes, entry->location.ordinal + entry->location.node.n_blocks,
                clusters, longest_ns);
}

/* Loads the block of @location, and selects the range of its spans whose ends the filter admits. */
static void
enter_block (CaptureSqlScan *self, const CaptureSqlNode *location)
{
  const CaptureSpanBounds *bounds = &self->filter.spans.bounds;

  g_clear_pointer (&self->block, capture_sql_block_unref);
  self->block = capture_sql_node_load_block (location);
  self->next_index = 0;
  self->end_index = self->block != nullptr ? self->block->n_rows : 0;
  if (self->block == nullptr || !location->stream->is_nested || capture_sql_node_is_open (location))
    return;

  const CaptureSpans *spans = self->block->spans;
  int64_t min_end_ns = MAX (MAX (bounds->start.min_ns, bounds->end.min_ns), 0);
  self->next_index = (uint32_t) (capture_spans_seek_end (spans, min_end_ns - 1) - spans->spans);
  self->end_index = (uint32_t) (capture_spans_seek_end (spans, bounds->end.max_ns) - spans->spans);
}

static inline bool
is_admitted (const CaptureSqlScan *self, uint32_t index)
{
  const CaptureSqlFilter *filter = &self->filter;
  const CaptureSpans *spans = self->block->spans;

  return capture_span_filter_matches (&filter->spans, spans, index,
                                      self->block->location.stream->view.end_ns) &&
         (!self->block->location.stream->is_nested ||
          capture_interval_contains (filter->depth, capture_spans_get_call_path (spans, index)->depth)) &&
         (!filter->has_thread_constraint || self->block->location.stream->is_nested ||
          capture_sql_filter_admits_thread (filter, spans->spans[index].thread));
}

/* Returns the index of the next row in the current block, or CAPTURE_SQL_NO_INDEX. */
static inline uint32_t
find_in_block (CaptureSqlScan *self)
{
  for (uint32_t i = self->next_index; i < self->end_index;)
    {
      CaptureSqlBlock *block = self->block;

      if (is_admitted (self, i))
        {
          self->next_index = i + 1;
          return i;
        }

      /* Of the zones that end later than this one, only its ancestors can start earlier. */
      if (block->spans->spans[i].start_ns <= self->filter.spans.bounds.start.max_ns ||
          !block->location.stream->is_nested || i >= block->spans->n_finished)
        i++;
      else if (capture_spans_get_call_path (block->spans, i)->depth > 0)
        i = MAX (capture_sql_block_get_parents (block)[i], i + 1);
      else
        break;
    }

  self->next_index = self->end_index;
  return CAPTURE_SQL_NO_INDEX;
}

static uint32_t
find_unordered (CaptureSqlScan *self)
{
  uint32_t index;

  while ((index = find_in_block (self)) == CAPTURE_SQL_NO_INDEX)
    {
      while (self->pending->len == 0 && self->next_stream < self->streams->len)
        add_stream (self, self->streams->pdata[self->next_stream++]);
      if (self->pending->len == 0 || g_cancellable_is_cancelled (self->snapshot->cancellable))
        break;

      Entry entry = pop_stack (self->pending);
      if (entry.location.node.height > 0)
        expand_summary (self, &entry);
      else
        enter_block (self, &entry.location);
    }

  return index;
}

static int64_t
get_row_key (CaptureSqlScan *self, uint32_t index)
{
  const CaptureDecodedSpan *span = &self->block->spans->spans[index];

  if (self->order != CAPTURE_SQL_LONGEST_FIRST)
    return self->order == CAPTURE_SQL_EARLIEST_FIRST ? -span->start_ns : span->start_ns;

  /* NULL sorts below every number. */
  return span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST)
             ? -1
             : span->end_ns - span->start_ns -
                   capture_spans_get_metrics (self->block->spans, index)->paused_ns;
}

static bool
improves_page (const CaptureSqlScan *self, int64_t key)
{
  return self->page->len < self->page_size || key > g_array_index (self->page, Entry, 0).key;
}

static void
collect_block (CaptureSqlScan *self, const CaptureSqlNode *location)
{
  enter_block (self, location);
  for (uint32_t index; (index = find_in_block (self)) != CAPTURE_SQL_NO_INDEX;)
    {
      int64_t key = get_row_key (self, index);

      if (!improves_page (self, key) ||
          (g_hash_table_size (self->returned) > 0 &&
           g_hash_table_contains (self->returned, &(int64_t){ capture_sql_span_get_id (
                                                      (CaptureSqlSpan){ self->block, index }) })))
        continue;

      if (self->page->len == self->page_size)
        pop_heap (self->page, -1);
      push_heap (self->page, (Entry){ *location, key, index }, -1);
    }
}

/* Rows with equal keys stay in the order of the file, so that each block is loaded once for them. */
static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const Entry *x = a;
  const Entry *y = b;

  if (x->key != y->key)
    return CAPTURE_COMPARE (x->key, y->key);

  return x->location.node.offset != y->location.node.offset
             ? CAPTURE_COMPARE (y->location.node.offset, x->location.node.offset)
             : CAPTURE_COMPARE (y->index, x->index);
}

static void
fill_page (CaptureSqlScan *self)
{
  g_array_set_size (self->pending, 0);
  for (guint i = 0; i < self->streams->len; i++)
    add_stream (self, self->streams->pdata[i]);

  while (self->pending->len > 0 && !g_cancellable_is_cancelled (self->snapshot->cancellable))
    {
      Entry entry = pop_heap (self->pending, 1);

      if (!improves_page (self, entry.key))
        break;
      if (entry.location.node.height > 0)
        expand_summary (self, &entry);
      else
        collect_block (self, &entry.location);
    }

  g_array_sort (self->page, compare_rows);
  self->is_last_page = self->page->len < self->page_size;
  self->page_size = MIN (self->page_size, G_MAXUINT / 8) * 8;
}

static uint32_t
find_ordered (CaptureSqlScan *self)
{
  while (!g_cancellable_is_cancelled (self->snapshot->cancellable))
    {
      if (self->page->len == 0 && !self->is_last_page)
        fill_page (self);
      if (self->page->len == 0)
        break;

      Entry entry = pop_stack (self->page);
      g_clear_pointer (&self->block, capture_sql_block_unref);
      self->block = capture_sql_node_load_block (&entry.location);
      if (self->block == nullptr || entry.index >= self->block->n_rows)
        continue;

      int64_t id = capture_sql_span_get_id ((CaptureSqlSpan){ self->block, entry.index });
      g_hash_table_add (self->returned, g_memdup2 (&id, sizeof id));
      return entry.index;
    }

  return CAPTURE_SQL_NO_INDEX;
}

static void
select_stream (CaptureSqlScan *self, CaptureSqlStream *stream)
{
  const CaptureSqlFilter *filter = &self->filter;

  if (stream != nullptr && (self->table->stream_kinds & 1U << stream->view.id.kind) != 0 &&
      (!filter->has_thread_constraint || !stream->is_nested ||
       capture_sql_filter_admits_thread (filter, stream->view.id.owner)))
    g_ptr_array_add (self->streams, stream);
}

static void
select_all_streams (CaptureSqlScan *self)
{
  const CaptureInterval *threads = &self->filter.thread_id;

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    if (self->table->stream_kinds & 1U << kind)
      {
        const GPtrArray *streams = capture_sql_snapshot_get_streams (self->snapshot, kind);
        CaptureInterval owners = { 0, (int64_t) streams->len - 1 };

        if (capture_stream_get_class (kind)->owner_kind == CAPTURE_OWNER_THREAD)
          capture_interval_intersect (&owners, *threads);
        for (int64_t owner = owners.min_ns; owner <= owners.max_ns; owner++)
          select_stream (self, streams->pdata[owner]);
      }
}

static void
select_span (CaptureSqlScan *self, int64_t id)
{
  CaptureSqlSpan span = capture_sql_snapshot_find_span (self->snapshot, id);

  self->block = span.block;
  if (span.block != nullptr &&
      (self->table->stream_kinds & 1U << span.block->location.stream->view.id.kind) != 0)
    {
      self->next_index = span.index;
      self->end_index = span.index + 1;
    }
}

/* The descendants of a zone start within it. They are in its own stream, unless they are detached. */
static void
select_descendants (CaptureSqlScan *self, int64_t id)
{
  CaptureSqlFilter *filter = &self->filter;
  g_auto (CaptureSqlSpan) span = capture_sql_snapshot_find_span (self->snapshot, id);
  g_auto (CaptureSqlSpan) placeholder = {};

  if (span.block == nullptr)
    return;

  bool is_in_task = capture_sql_span_is_in_task (span);
  if (!is_in_task && (capture_sql_span_get_decoded (span)->flags & CAPTURE_SPAN_DETACHED))
    placeholder = capture_sql_span_find_counterpart (span);

  CaptureSqlSpan zone = placeholder.block != nullptr ? placeholder : span;
  if (!is_in_task && !zone.block->location.stream->is_nested)
    return;

  CaptureSqlStream *stream = zone.block->location.stream;
  const CaptureDecodedSpan *decoded = capture_sql_span_get_decoded (zone);
  capture_interval_intersect (&filter->spans.bounds.start,
                              (CaptureInterval){ decoded->start_ns, decoded->flags & CAPTURE_SPAN_OPEN
                                                                        ? INT64_MAX
                                                                        : decoded->end_ns });
  capture_interval_intersect (
      &filter->depth, (CaptureInterval){ capture_sql_span_get_call_path (zone)->depth + 1, INT64_MAX });
  select_stream (self, stream);
  if (stream->view.id.kind == CAPTURE_STREAM_ZONES)
    select_stream (self,
                   capture_sql_snapshot_get_stream (
                       self->snapshot, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, stream->process }));
}

void
capture_sql_scan_start (CaptureSqlScan *self, CaptureSqlOrder order, guint page_size)
{
  const CaptureSqlFilter *filter = &self->filter;
  const CaptureSpanBounds *bounds = &filter->spans.bounds;

  self->order = CAPTURE_SQL_UNORDERED;
  if (filter->id.min_ns > filter->id.max_ns || filter->ancestor_id.min_ns > filter->ancestor_id.max_ns ||
      bounds->start.min_ns > bounds->start.max_ns || bounds->end.min_ns > bounds->end.max_ns ||
      bounds->duration.min_ns > bounds->duration.max_ns)
    return;

  if (filter->id.min_ns == filter->id.max_ns)
    {
      select_span (self, filter->id.min_ns);
      return;
    }

  if (filter->ancestor_id.min_ns == filter->ancestor_id.max_ns)
    select_descendants (self, filter->ancestor_id.min_ns);
  else
    select_all_streams (self);

  self->order = order;
  self->page_size = MAX (page_size, 1);
  self->is_last_page = false;
  if (order != CAPTURE_SQL_UNORDERED)
    self->returned = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
}

CaptureSqlRow *
capture_sql_scan_read_row (CaptureSqlScan *self)
{
  if (++self->row.part < self->n_parts)
    return &self->row;

  do
    {
      uint32_t index = self->order == CAPTURE_SQL_UNORDERED ? find_unordered (self) : find_ordered (self);

      if (index == CAPTURE_SQL_NO_INDEX)
        return nullptr;

      capture_sql_row_set_span (&self->row, (CaptureSqlSpan){ self->block, index });
      self->n_parts = self->table->parts == CAPTURE_PARTS_NONE
                          ? 1
                          : capture_sql_row_count_parts (&self->row, self->table->parts);
    }
  while (self->n_parts == 0);

  return &self->row;
}
