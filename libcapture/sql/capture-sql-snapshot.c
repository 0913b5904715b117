#include "capture-sql-snapshot-private.h"

#include "trace/capture-trace-internal.h"

/* Holds the blocks of a scan's ancestors and of a join's inner loop, with their derived arrays. */
constexpr size_t BLOCK_CACHE_SIZE = 12U << 20;

/* The cache key of a block of open spans has this bit, which no file offset has. */
constexpr uint64_t OPEN_KEY_BIT = 1ULL << 62;

CaptureSqlSnapshot *
capture_sql_snapshot_new (CaptureTrace *trace)
{
  CaptureSqlSnapshot *self = g_new0 (CaptureSqlSnapshot, 1);

  self->trace = capture_trace_ref (trace);
  self->catalog = trace->catalog;
  self->threads = g_array_new (false, true, sizeof (CaptureSqlThread));
  self->blocks = capture_cache_new (BLOCK_CACHE_SIZE, capture_sql_block_unref);
  self->locations = g_hash_table_new_full (g_int64_hash, g_int64_equal, nullptr, g_free);

  return self;
}

void
capture_sql_snapshot_free (CaptureSqlSnapshot *self)
{
  capture_cache_free (self->blocks);
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    g_clear_pointer (&self->streams[kind], g_ptr_array_unref);
  g_array_unref (self->threads);
  g_hash_table_unref (self->locations);
  capture_trace_unref (self->trace);
  g_free (self);
}

static CaptureSqlStream *
create_stream (CaptureSqlSnapshot *snapshot, CaptureStreamId id)
{
  const CaptureStreamClass *stream_class = capture_stream_get_class (id.kind);
  CaptureSqlStream *self = g_new0 (CaptureSqlStream, 1);
  CaptureOwner owner;

  self->snapshot = snapshot;
  self->view = capture_index_get_view (snapshot->trace->index, id);
  self->is_nested = stream_class->is_nested;
  self->process = capture_catalog_get_owner (snapshot->catalog, stream_class->owner_kind, id.owner, &owner)
                      ? owner.process
                      : CAPTURE_NO_PROCESS;
  for (guint i = 0; i < self->view.index_nodes->len; i++)
    self->n_blocks += g_array_index (self->view.index_nodes, CaptureIndexNode, i).n_blocks;

  return self;
}

static void
free_stream (gpointer data)
{
  CaptureSqlStream *self = data;

  capture_stream_view_clear (&self->view);
  g_clear_pointer (&self->losses, g_array_unref);
  g_clear_pointer (&self->deep_events, g_array_unref);
  g_free (self);
}

const GPtrArray *
capture_sql_snapshot_get_streams (CaptureSqlSnapshot *self, CaptureStreamKind kind)
{
  if (self->streams[kind] != nullptr)
    return self->streams[kind];

  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  guint n_owners = capture_totals_count_owners (&totals, capture_stream_get_class (kind)->owner_kind);

  self->streams[kind] = g_ptr_array_new_full (n_owners, free_stream);
  for (guint owner = 0; owner < n_owners && !g_cancellable_is_cancelled (self->cancellable); owner++)
    g_ptr_array_add (self->streams[kind], create_stream (self, (CaptureStreamId){ kind, owner }));

  return self->streams[kind];
}

CaptureSqlStream *
capture_sql_snapshot_get_stream (CaptureSqlSnapshot *self, CaptureStreamId id)
{
  const GPtrArray *streams = capture_sql_snapshot_get_streams (self, id.kind);

  return id.owner < streams->len ? streams->pdata[id.owner] : nullptr;
}

const CaptureSqlThread *
capture_sql_snapshot_get_thread (CaptureSqlSnapshot *self, guint id)
{
  CaptureThread thread;
  CaptureProcess process;

  if (id < self->threads->len && g_array_index (self->threads, CaptureSqlThread, id).is_loaded)
    return &g_array_index (self->threads, CaptureSqlThread, id);
  if (!capture_catalog_get_thread (self->catalog, id, &thread) ||
      !capture_catalog_get_process (self->catalog, thread.process, &process))
    return nullptr;

  g_array_set_size (self->threads, MAX (self->threads->len, id + 1));
  g_array_index (self->threads, CaptureSqlThread, id) = (CaptureSqlThread){ process.pid, thread.tid, true };
  return &g_array_index (self->threads, CaptureSqlThread, id);
}

static void
clear_block (gpointer data)
{
  CaptureSqlBlock *self = data;

  capture_spans_unref (self->spans);
  g_free (self->parents);
  g_free (self->depths);
  g_free (self->child_ns);
  g_clear_pointer (&self->task_index, g_array_unref);
  g_clear_pointer (&self->detached_index, g_array_unref);
}

void
capture_sql_block_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_block);
}

/* Only a block that is loaded for the second time enters the trace's cache, so that a scan neither evicts the
 * blocks of other queries nor grows to the size of that cache. */
static CaptureSpans *
load_spans (const CaptureSqlNode *location)
{
  const CaptureStreamView *view = &location->stream->view;
  GHashTable *locations = location->stream->snapshot->locations;

  if (capture_sql_node_is_open (location))
    return view->open != nullptr ? g_atomic_rc_box_acquire (view->open) : nullptr;

  bool is_reloaded = g_hash_table_contains (locations, &location->node.offset);
  if (!is_reloaded)
    {
      CaptureSqlNode *copy = g_memdup2 (location, sizeof *location);

      g_hash_table_insert (locations, &copy->node.offset, copy);
    }

  return capture_store_load (view->store, view->id.kind, &location->node, is_reloaded).spans;
}

CaptureSqlBlock *
capture_sql_node_load_block (const CaptureSqlNode *self)
{
  CaptureCache *cache = self->stream->snapshot->blocks;
  CaptureSqlBlock *block = capture_cache_find (cache, self->node.offset);

  /* A corrupt index may list one block in two places. */
  if (block != nullptr && block->location.stream == self->stream && block->location.ordinal == self->ordinal)
    return block;
  if (block != nullptr)
    {
      capture_sql_block_unref (block);
      return nullptr;
    }

  CaptureSpans *spans = load_spans (self);
  if (spans == nullptr)
    return nullptr;

  block = g_atomic_rc_box_new0 (CaptureSqlBlock);
  block->location = *self;
  block->spans = spans;
  block->n_rows = capture_sql_node_is_open (self) ? spans->n_spans : spans->n_finished;
  capture_cache_add (cache, self->node.offset, block, sizeof *block + capture_spans_get_size (spans));

  return block;
}

CaptureSummary *
capture_sql_node_load_summary (const CaptureSqlNode *self)
{
  return capture_store_load (self->stream->view.store, self->stream->view.id.kind, &self->node, true).summary;
}

CaptureSqlNode
capture_sql_stream_get_open_node (CaptureSqlStream *self)
{
  CaptureIndexNode node = {
    .extent = { 0, INT64_MAX, INT64_MAX },
    .offset = OPEN_KEY_BIT | (uint64_t) self->view.id.kind << 32 | self->view.id.owner,
    .n_blocks = 1,
  };

  return (CaptureSqlNode){ self, node, self->n_blocks };
}

/* Returns false if a summary above the block is corrupt. */
static bool
locate_block (CaptureSqlStream *self, uint32_t ordinal, CaptureSqlNode *location)
{
  g_autoptr (CaptureSummary) summary = nullptr;

  *location = (CaptureSqlNode){ self };
  for (const GArray *nodes = self->view.index_nodes;; nodes = summary->index_nodes)
    {
      guint i = 0;

      for (; i < nodes->len; location->ordinal += location->node.n_blocks, i++)
        {
          location->node = g_array_index (nodes, CaptureIndexNode, i);
          if (ordinal - location->ordinal < location->node.n_blocks)
            break;
        }

      if (i == nodes->len || location->node.height == 0)
        return i < nodes->len;

      g_clear_pointer (&summary, capture_summary_unref);
      summary = capture_sql_node_load_summary (location);
      if (summary == nullptr)
        return false;
    }
}

CaptureSqlBlock *
capture_sql_stream_load_block (CaptureSqlStream *self, uint32_t ordinal)
{
  CaptureSqlNode location = capture_sql_stream_get_open_node (self);

  return ordinal == self->n_blocks || locate_block (self, ordinal, &location)
             ? capture_sql_node_load_block (&location)
             : nullptr;
}

/* The blocks of a stream are in order of offset. */
static bool
search_offset (CaptureSqlStream *self, uint64_t offset, CaptureSqlNode *location)
{
  for (uint32_t low = 0, high = self->n_blocks; low < high;)
    {
      uint32_t middle = low + (high - low) / 2;

      if (!locate_block (self, middle, location))
        return false;
      if (location->node.offset == offset)
        return true;

      if (location->node.offset < offset)
        low = middle + 1;
      else
        high = middle;
    }

  return false;
}

CaptureSqlBlock *
capture_sql_snapshot_load_block_at (CaptureSqlSnapshot *self, uint64_t offset)
{
  const CaptureSqlNode *known = g_hash_table_lookup (self->locations, &offset);

  if (known != nullptr)
    return capture_sql_node_load_block (known);

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    {
      const GPtrArray *streams = capture_sql_snapshot_get_streams (self, kind);
      CaptureSqlNode location;

      for (guint i = 0; i < streams->len; i++)
        if (search_offset (streams->pdata[i], offset, &location))
          return capture_sql_node_load_block (&location);
    }

  return nullptr;
}

static uint32_t
search_nodes (CaptureSqlNode child,
              const GArray *nodes,
              uint32_t min_ordinal,
              const CaptureSpanBounds *bounds)
{
  for (guint i = 0; i < nodes->len; child.ordinal += child.node.n_blocks, i++)
    {
      child.node = g_array_index (nodes, CaptureIndexNode, i);
      if (child.ordinal + child.node.n_blocks <= min_ordinal ||
          !capture_span_bounds_may_match (bounds, &child.node.extent))
        continue;
      if (child.node.height == 0)
        return child.ordinal;

      g_autoptr (CaptureSummary) summary = capture_sql_node_load_summary (&child);
      uint32_t ordinal = summary != nullptr ? search_nodes (child, summary->index_nodes, min_ordinal, bounds)
                                            : child.stream->n_blocks;
      if (ordinal < child.stream->n_blocks)
        return ordinal;
    }

  return child.stream->n_blocks;
}

uint32_t
capture_sql_stream_find_block (CaptureSqlStream *self, uint32_t min_ordinal, const CaptureSpanBounds *bounds)
{
  return search_nodes ((CaptureSqlNode){ self }, self->view.index_nodes, min_ordinal, bounds);
}
