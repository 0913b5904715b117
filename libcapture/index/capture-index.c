#include "config.h"

#include "capture-index.h"

#include <glib/gi18n-lib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "format/capture-open-set.h"
#include "format/capture-remap.h"
#include "base/capture-progress-monitor.h"
#include "capture-summarise-private.h"
#include "format/capture-zone-block.h"

/* A range query decodes up to this many spans at each edge of each stream. A larger value makes the index
 * smaller. */
#define SPANS_PER_SUMMARY (256 * 1024)

/* A mostly idle live thread writes a small block at each flush. */
#define BLOCKS_PER_SUMMARY 64
#define SUMMARIES_PER_SUMMARY 8

/* Fewer spans than this decode about as fast as their summary would. */
#define MIN_SPANS_TO_SUMMARISE 2048

#define MAX_HEIGHT 32
#define MAX_WORKERS 8

typedef struct
{
  CaptureStreamId id;
  const CaptureStreamClass *stream_class;
  GArray *index_nodes;         /* in write order, so their heights never increase */
  CaptureIndexNode last_block; /* holds the open zones of a nested stream */
  CaptureOpenSet *open_set;    /* the open spans of a stream of async blocks; otherwise null */
  CaptureSpans *open;          /* derived from one of those two on first use */
  bool is_queued;
  bool is_linked; /* its nodes are a source's; its open_set, if any, stays empty */
} Stream;

struct _CaptureIndex
{
  CaptureStore *store;
  CaptureCatalog *catalog;

  /* Not a GThreadPool, which would reuse these low-priority threads for other work. */
  GPtrArray *workers;

  GMutex mutex;
  GCond has_work;
  GCond idle;
  GQueue queue; /* streams that have nodes to summarise */
  bool is_stopping;
  GPtrArray *streams[CAPTURE_N_STREAM_KINDS]; /* Stream or nullptr, by owner */
  CaptureExtent extent;
  uint64_t n_summarised; /* spans that a summary covers */
  guint n_queued;        /* streams in the queue or in progress */
  bool is_finalizing;
  bool discards_blocks;    /* implies a single thread, and no caching */
  bool summaries_disabled; /* after a write error, or because it discards blocks */
};

/* Adjacent index nodes of a stream. */
typedef struct
{
  guint first;
  guint n_index_nodes;
} Group;

static void
free_stream (gpointer data)
{
  Stream *stream = data;

  if (stream == nullptr)
    return;

  g_array_unref (stream->index_nodes);
  g_clear_pointer (&stream->open_set, capture_open_set_free);
  g_clear_pointer (&stream->open, capture_spans_unref);
  g_free (stream);
}

CaptureIndex *
capture_index_new (CaptureStore *store, CaptureCatalog *catalog)
{
  CaptureIndex *self = g_new0 (CaptureIndex, 1);

  self->store = store;
  self->catalog = catalog;
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_work);
  g_cond_init (&self->idle);
  self->workers = g_ptr_array_new ();
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    self->streams[kind] = g_ptr_array_new_with_free_func (free_stream);

  return self;
}

static void
stop_workers (CaptureIndex *self)
{
  g_mutex_lock (&self->mutex);
  self->is_stopping = true;
  g_cond_broadcast (&self->has_work);
  g_mutex_unlock (&self->mutex);

  while (self->workers->len > 0)
    g_thread_join (g_ptr_array_steal_index_fast (self->workers, 0));
}

void
capture_index_free (CaptureIndex *self)
{
  stop_workers (self);
  g_ptr_array_unref (self->workers);
  g_queue_clear (&self->queue);
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    g_ptr_array_unref (self->streams[kind]);

  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->has_work);
  g_cond_clear (&self->idle);
  g_free (self);
}

/* Returns the next group to summarise, which is empty if there is none. */
static Group
find_group (const CaptureIndex *self, const Stream *stream)
{
  const CaptureIndexNode *index_nodes = (const CaptureIndexNode *) (void *) stream->index_nodes->data;
  guint n_index_nodes = stream->index_nodes->len;
  uint64_t n_spans = 0;
  Group group = { 0 };

  if (self->summaries_disabled || self->is_stopping || stream->is_linked)
    return group;

  for (guint i = 0; i < n_index_nodes; i++)
    {
      if (index_nodes[i].height != index_nodes[group.first].height)
        group = (Group){ .first = i };
      group.n_index_nodes++;

      n_spans += index_nodes[i].height == 0 ? index_nodes[i].extent.n_spans : 0;
      if (index_nodes[i].height > 0
              ? group.n_index_nodes == SUMMARIES_PER_SUMMARY
              : group.n_index_nodes == BLOCKS_PER_SUMMARY || n_spans >= SPANS_PER_SUMMARY)
        return group;
    }

  if (!self->is_finalizing || n_index_nodes == 0)
    return (Group){ 0 };
  if (index_nodes[n_index_nodes - 1].height == 0)
    return n_spans >= MIN_SPANS_TO_SUMMARISE || n_index_nodes > 2 ? group : (Group){ 0 };

  /* A single root summary makes whole-trace statistics cost the same at any trace length. */
  return (Group){ .n_index_nodes = n_index_nodes > 1 ? n_index_nodes : 0 };
}

/* Call with the mutex held. It is released during the work. */
static void
summarise_group (CaptureIndex *self, Stream *stream, Group group)
{
  g_autofree CaptureIndexNode *index_nodes =
      g_memdup2 (&g_array_index (stream->index_nodes, CaptureIndexNode, group.first),
                 group.n_index_nodes * sizeof *index_nodes);
  CaptureIndexNode summary;

  /* The group's position is stable meanwhile: other threads only append, and a stream has at most one
   * worker. */
  g_mutex_unlock (&self->mutex);
  bool is_stored =
      capture_summarise_nodes (self->store, stream->id.kind, index_nodes, group.n_index_nodes, &summary);
  g_mutex_lock (&self->mutex);

  self->summaries_disabled |= !is_stored;
  if (is_stored)
    {
      if (summary.height == 1 && stream->stream_class->is_counted)
        self->n_summarised += summary.extent.n_spans;
      g_array_index (stream->index_nodes, CaptureIndexNode, group.first) = summary;
      g_array_remove_range (stream->index_nodes, group.first + 1, group.n_index_nodes - 1);
    }
}

/* Call with the mutex held. Streams are served round-robin, so that all of a live trace stays fast to
 * query. */
static void
process_next_stream (CaptureIndex *self)
{
  Stream *stream = g_queue_pop_head (&self->queue);
  Group group = find_group (self, stream);

  if (group.n_index_nodes > 0)
    {
      summarise_group (self, stream, group);
      g_queue_push_tail (&self->queue, stream);
      return;
    }

  stream->is_queued = false;
  if (--self->n_queued == 0)
    g_cond_broadcast (&self->idle);
}

static gpointer
run_worker (gpointer data)
{
  CaptureIndex *self = data;

  /* Indexing is less urgent than the profiled program and the collector. On Linux the priority is per
   * thread. */
  setpriority (PRIO_PROCESS, (id_t) gettid (), MIN (getpriority (PRIO_PROCESS, (id_t) gettid ()) + 10, 19));

  g_mutex_lock (&self->mutex);
  while (!self->is_stopping)
    if (self->queue.length > 0)
      process_next_stream (self);
    else
      g_cond_wait (&self->has_work, &self->mutex);
  g_mutex_unlock (&self->mutex);

  return nullptr;
}

static void
queue_if_due (CaptureIndex *self, Stream *stream)
{
  if (stream == nullptr || stream->is_queued || find_group (self, stream).n_index_nodes == 0)
    return;

  stream->is_queued = true;
  self->n_queued++;
  g_queue_push_tail (&self->queue, stream);
  g_cond_signal (&self->has_work);

  if (self->workers->len >= MIN (self->n_queued, MAX_WORKERS) ||
      self->workers->len >= g_get_num_processors ())
    return;

  GThread *worker = g_thread_try_new ("capture-index", run_worker, self, nullptr);
  if (worker != nullptr)
    g_ptr_array_add (self->workers, worker);
}

static Stream *
find_stream (CaptureIndex *self, CaptureStreamId id)
{
  GPtrArray *streams = self->streams[id.kind];

  return id.owner < streams->len ? g_ptr_array_index (streams, id.owner) : nullptr;
}

/* Returns null if the owner is undefined. */
static Stream *
ensure_stream (CaptureIndex *self, CaptureStreamId id)
{
  Stream *stream = find_stream (self, id);
  GPtrArray *streams = self->streams[id.kind];
  const CaptureStreamClass *stream_class = capture_stream_get_class (id.kind);

  if (stream != nullptr)
    return stream;

  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  if (id.owner >= capture_totals_count_owners (&totals, stream_class->owner_kind))
    return nullptr;

  stream = g_new0 (Stream, 1);
  stream->id = id;
  stream->stream_class = stream_class;
  stream->index_nodes = g_array_new (false, false, sizeof (CaptureIndexNode));
  stream->open_set =
      stream_class->encoding == CAPTURE_ENCODING_ASYNC_BLOCK ? capture_open_set_new () : nullptr;

  g_ptr_array_set_size (streams, (int) MAX (streams->len, id.owner + 1));
  streams->pdata[id.owner] = stream;

  return stream;
}

static void
count_node (CaptureIndex *self, const Stream *stream, const CaptureIndexNode *index_node)
{
  self->extent.to_ns = MAX (self->extent.to_ns, index_node->extent.to_ns);
  self->extent.n_spans += stream->stream_class->is_counted ? index_node->extent.n_spans : 0;
}

bool
capture_index_add_block (CaptureIndex *self,
                         CaptureStreamKind kind,
                         const CaptureBuffer *block,
                         uint64_t offset)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  CaptureCursor head = capture_block_get_payload (block);
  CaptureStreamId id = { kind, capture_get_at_most (&head, G_MAXUINT) };
  CaptureIndexNode index_node = { capture_get_extent (&head), offset, (uint32_t) block->size, 0, 1 };
  Stream *stream = head.bad ? nullptr : ensure_stream (self, id);

  if (stream == nullptr ||
      (stream->open_set != nullptr &&
       !capture_open_set_apply_block (stream->open_set, capture_block_get_payload (block),
                                      capture_block_get_kind (block) != stream->stream_class->block_kind)))
    return false;

  g_clear_pointer (&stream->open, capture_spans_unref);
  g_array_append_val (stream->index_nodes, index_node);
  stream->last_block = index_node;
  count_node (self, stream, &index_node);
  queue_if_due (self, stream);

  return true;
}

void
capture_index_link_stream (CaptureIndex *self,
                           CaptureStreamId id,
                           CaptureIndex *source,
                           CaptureStreamId source_id,
                           guint source_number)
{
  g_autoptr (GMutexLocker) source_locker = g_mutex_locker_new (&source->mutex);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  const Stream *source_stream = find_stream (source, source_id);
  Stream *stream = source_stream != nullptr ? ensure_stream (self, id) : nullptr;

  if (stream == nullptr)
    return;

  stream->is_linked = true;
  stream->last_block = source_stream->last_block;
  capture_store_remap_node (self->store, source_number, &stream->last_block);
  for (guint i = 0; i < source_stream->index_nodes->len; i++)
    {
      CaptureIndexNode index_node = g_array_index (source_stream->index_nodes, CaptureIndexNode, i);

      capture_store_remap_node (self->store, source_number, &index_node);
      g_array_append_val (stream->index_nodes, index_node);
      count_node (self, stream, &index_node);
    }

  if (source_stream->open_set == nullptr)
    return;

  stream->open = capture_open_set_to_spans (source_stream->open_set, source->catalog);
  if (stream->open != nullptr &&
      !capture_remap_apply_to_spans (capture_store_get_remap (self->store, source_number), stream->open))
    g_clear_pointer (&stream->open, capture_spans_unref);
}

bool
capture_index_finalize (CaptureIndex *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  self->is_finalizing = true;
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    for (guint owner = 0; owner < self->streams[kind]->len; owner++)
      queue_if_due (self, g_ptr_array_index (self->streams[kind], owner));

  capture_progress_monitor_begin_stage (cancellable, _ ("Building the index"), self->extent.n_spans);
  while (self->n_queued > 0)
    {
      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return false;

      capture_progress_monitor_set_done (cancellable, self->n_summarised);
      if (self->workers->len == 0)
        process_next_stream (self);
      else
        g_cond_wait_until (&self->idle, &self->mutex, g_get_monotonic_time () + 20 * G_TIME_SPAN_MILLISECOND);
    }

  g_clear_pointer (&locker, g_mutex_locker_free);
  stop_workers (self);

  return true;
}

CaptureExtent
capture_index_get_extent (CaptureIndex *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->extent;
}

bool
capture_index_has_stream_kind (CaptureIndex *self, CaptureStreamKind kind)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  return self->streams[kind]->len > 0;
}

bool
capture_index_find_block_after (CaptureIndex *self,
                                CaptureStreamId id,
                                int64_t time_ns,
                                CaptureIndexNode *block)
{
  g_autoptr (GArray) nodes = g_array_new (false, false, sizeof (CaptureIndexNode));

  g_mutex_lock (&self->mutex);
  const Stream *stream = find_stream (self, id);
  guint first = stream != nullptr ? stream->index_nodes->len : 0;
  while (first > 0 && g_array_index (stream->index_nodes, CaptureIndexNode, first - 1).extent.to_ns > time_ns)
    first--;
  if (stream != nullptr && first < stream->index_nodes->len)
    g_array_append_val (nodes, g_array_index (stream->index_nodes, CaptureIndexNode, first));
  g_mutex_unlock (&self->mutex);

  g_auto (CaptureIndexWalk) walk = capture_index_walk_start (
      self->store, id.kind, nodes, capture_span_bounds_ending_in (time_ns + 1, INT64_MAX), nullptr);
  while (capture_index_walk_next_node (&walk))
    {
      *block = *walk.node;
      if (block->height == 0)
        return true;
      capture_index_walk_load (&walk);
    }

  return false;
}

static CaptureSpans *
load_open_zones (CaptureIndex *self, Stream *stream, const CaptureIndexNode *last_block)
{
  g_auto (CaptureNodeContent) content =
      capture_store_load (self->store, stream->id.kind, last_block, !self->discards_blocks);
  CaptureSpans *open =
      content.spans != nullptr ? capture_zone_block_copy_open (content.spans) : capture_spans_new (0);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (stream->open == nullptr && stream->last_block.offset == last_block->offset)
    stream->open = g_atomic_rc_box_acquire (open);

  return open;
}

CaptureStreamView
capture_index_get_view (CaptureIndex *self, CaptureStreamId id)
{
  CaptureOwner owner;
  /* Read end_ns first, so that a span that is open in the view was still open at that time. */
  bool has_owner = capture_catalog_get_owner (self->catalog, capture_stream_get_class (id.kind)->owner_kind,
                                              id.owner, &owner);
  CaptureStreamView view = { .id = id, .end_ns = has_owner ? owner.end_ns : 0, .store = self->store };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  Stream *stream = find_stream (self, id);

  view.index_nodes = stream != nullptr ? g_array_copy (stream->index_nodes)
                                       : g_array_new (false, false, sizeof (CaptureIndexNode));
  if (stream == nullptr || (view.index_nodes->len == 0 && stream->last_block.size == 0) ||
      stream->stream_class->encoding == CAPTURE_ENCODING_FLOW_BLOCK)
    return view;

  if (stream->open == nullptr && stream->open_set != nullptr)
    stream->open = capture_open_set_to_spans (stream->open_set, self->catalog);
  if (stream->open != nullptr)
    {
      view.open = g_atomic_rc_box_acquire (stream->open);
      return view;
    }

  CaptureIndexNode last_block = stream->last_block;
  g_clear_pointer (&locker, g_mutex_locker_free);
  view.open = load_open_zones (self, stream, &last_block);

  return view;
}

uint64_t
capture_index_discard_before (CaptureIndex *self, int64_t before_ns)
{
  uint64_t offset = UINT64_MAX;

  self->summaries_disabled = self->discards_blocks = true;
  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    for (guint owner = 0; owner < self->streams[kind]->len; owner++)
      {
        Stream *stream = g_ptr_array_index (self->streams[kind], owner);
        guint n_old = 0;

        if (stream == nullptr || stream->index_nodes->len == 0)
          continue;

        while (n_old < stream->index_nodes->len &&
               g_array_index (stream->index_nodes, CaptureIndexNode, n_old).extent.to_ns < before_ns)
          n_old++;

        /* The open zones come from the last block, so load them before it is discarded. */
        if (n_old == stream->index_nodes->len && stream->open == nullptr && stream->open_set == nullptr)
          capture_spans_unref (load_open_zones (self, stream, &stream->last_block));
        if (n_old < stream->index_nodes->len)
          offset = MIN (offset, g_array_index (stream->index_nodes, CaptureIndexNode, n_old).offset);
        g_array_remove_range (stream->index_nodes, 0, n_old);
      }

  return offset;
}

uint32_t
capture_index_count_open (CaptureIndex *self, CaptureStreamId id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  const Stream *stream = find_stream (self, id);
  g_auto (CaptureNodeContent) content = { 0 };

  if (stream == nullptr || stream->index_nodes->len == 0)
    return 0;
  if (stream->is_linked && stream->open != nullptr)
    return stream->open->n_spans;
  if (stream->open_set != nullptr)
    return capture_open_set_get_size (stream->open_set);

  CaptureIndexNode last_block = stream->last_block;
  g_clear_pointer (&locker, g_mutex_locker_free);
  content = capture_store_load (self->store, id.kind, &last_block, false);

  return content.spans != nullptr ? content.spans->n_spans - content.spans->n_finished : 0;
}

void
capture_stream_view_clear (CaptureStreamView *self)
{
  g_clear_pointer (&self->index_nodes, g_array_unref);
  g_clear_pointer (&self->open, capture_spans_unref);
}

static void
dump_stream (const Stream *stream, CaptureBuffer *out)
{
  capture_put_uint (out, stream->id.kind);
  capture_put_uint (out, stream->id.owner);
  capture_put_index_nodes (out, (const CaptureIndexNode *) (void *) stream->index_nodes->data,
                           stream->index_nodes->len);
  capture_put_uint (out, stream->last_block.offset);
  capture_put_uint (out, stream->last_block.size);
  if (stream->open_set != nullptr)
    capture_open_set_dump (stream->open_set, out);
  else
    capture_put_uint (out, 0);
}

void
capture_index_dump (CaptureIndex *self, CaptureBuffer *out)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  for (guint kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    for (guint owner = 0; owner < self->streams[kind]->len; owner++)
      if (g_ptr_array_index (self->streams[kind], owner) != nullptr)
        dump_stream (g_ptr_array_index (self->streams[kind], owner), out);
}

bool
capture_index_restore (CaptureIndex *self, CaptureCursor in, uint64_t max_blocks)
{
  uint64_t n_blocks = 0;

  while (capture_cursor_get_remaining (&in) > 0)
    {
      CaptureStreamId id = { .kind = capture_get_at_most (&in, CAPTURE_N_STREAM_KINDS - 1) };
      Stream *stream;

      id.owner = capture_get_at_most (&in, G_MAXUINT);
      if (find_stream (self, id) != nullptr || (stream = ensure_stream (self, id)) == nullptr)
        return false;

      capture_get_index_nodes (&in, stream->index_nodes, MAX_HEIGHT);
      stream->last_block.offset = capture_get_uint (&in);
      stream->last_block.size = capture_get_at_most (&in, CAPTURE_MAX_BLOCK_SIZE);
      CaptureCursor opened = capture_get_bytes (&in);
      if (stream->open_set != nullptr && !capture_open_set_add (stream->open_set, opened))
        return false;

      for (guint i = 0; i < stream->index_nodes->len; i++)
        {
          count_node (self, stream, &g_array_index (stream->index_nodes, CaptureIndexNode, i));
          n_blocks += g_array_index (stream->index_nodes, CaptureIndexNode, i).n_blocks;
        }
    }

  return !in.bad && n_blocks <= max_blocks;
}
