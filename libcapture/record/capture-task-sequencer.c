/* Implements capture-task-sequencer-private.h: a merge of the threads' queues, with a binary heap. */
#include "capture-task-sequencer-private.h"

#include "capture.h"

/* Records of one chunk, or a call. */
typedef struct
{
  GList link;
  CaptureOrderedCall call; /* its func is nullptr for records */
  CaptureThreadContext context;
  uint32_t n_decoded;
  uint32_t n_words;
  uint64_t words[];
} Item;

typedef struct
{
  guint thread;
  int64_t blocked_ns; /* the time of its first record */
  int64_t last_ns;    /* of the last record decoded */
  GQueue items;       /* never empty */
} Queue;

struct _CaptureTaskSequencer
{
  CaptureRecordDecoder *decoder;
  CaptureDecodeFunc decode;
  CaptureWriter *writer;
  GHashTable *queues; /* by thread */
  GPtrArray *heap;    /* the same queues; a heap by blocked_ns during a flush */
  size_t n_words;
};

static void
free_queue (gpointer data)
{
  Queue *queue = data;

  while (queue->items.length > 0)
    g_free (g_queue_pop_head_link (&queue->items)->data);
  g_free (queue);
}

CaptureTaskSequencer *
capture_task_sequencer_new (CaptureRecordDecoder *decoder, CaptureDecodeFunc decode, CaptureWriter *writer)
{
  CaptureTaskSequencer *self = g_new (CaptureTaskSequencer, 1);

  *self = (CaptureTaskSequencer){ decoder, decode, writer,
                                  g_hash_table_new_full (nullptr, nullptr, nullptr, free_queue),
                                  g_ptr_array_new () };
  return self;
}

void
capture_task_sequencer_free (CaptureTaskSequencer *self)
{
  g_hash_table_unref (self->queues);
  g_ptr_array_unref (self->heap);
  g_free (self);
}

static Queue *
find_queue (const CaptureTaskSequencer *self, guint thread)
{
  return self->heap->len > 0 ? g_hash_table_lookup (self->queues, GUINT_TO_POINTER (thread)) : nullptr;
}

static Item *
append_item (Queue *queue, uint32_t n_words)
{
  Item *item = g_malloc (sizeof *item + n_words * sizeof (uint64_t));

  *item = (Item){ .link.data = item, .n_words = n_words };
  g_queue_push_tail_link (&queue->items, &item->link);
  return item;
}

/* Returns the latest time of the item's records, in ticks since its base. */
static uint64_t
find_latest_ticks (const Item *item)
{
  uint64_t ticks = 0;

  for (uint64_t i = 0; i < item->n_words; i++)
    {
      uint32_t kind = (uint32_t) item->words[i] & CAPTURE_RECORD_KIND_MASK;

      if (kind != CAPTURE_RECORD_DROP_COUNT)
        ticks = MAX (ticks, item->words[i] >> CAPTURE_IMPL_TIME_SHIFT);
      if (kind == CAPTURE_RECORD_PAYLOAD && i + 1 < item->n_words)
        i += 1 + (uint64_t) (uint32_t) item->words[i + 1];
    }

  return ticks;
}

void
capture_task_sequencer_add_records (CaptureTaskSequencer *self,
                                    CaptureThreadContext *context,
                                    const uint64_t *words,
                                    uint32_t n_words)
{
  Queue *queue = find_queue (self, context->thread);
  int64_t blocked_ns = 0;
  uint32_t n_decoded =
      queue == nullptr ? self->decode (self->decoder, context, words, n_words, CAPTURE_TIME_MIN, &blocked_ns)
                       : 0;

  if (n_decoded == n_words)
    return;

  if (queue == nullptr)
    {
      queue = g_memdup2 (&(Queue){ context->thread, blocked_ns }, sizeof *queue);
      g_hash_table_insert (self->queues, GUINT_TO_POINTER (queue->thread), queue);
      g_ptr_array_add (self->heap, queue);
    }

  Item *item = append_item (queue, n_words - n_decoded);
  item->context = *context;
  memcpy (item->words, words + n_decoded, item->n_words * sizeof *words);
  self->n_words += item->n_words;

  int64_t latest_ns =
      capture_record_decoder_convert_ticks (self->decoder, context->base_ticks + find_latest_ticks (item));
  context->last_ns = MAX (context->last_ns, latest_ns);
}

void
capture_task_sequencer_add_call (CaptureTaskSequencer *self, const CaptureOrderedCall *call)
{
  Queue *queue = find_queue (self, call->thread);

  if (queue != nullptr)
    append_item (queue, 0)->call = *call;
  else
    call->func (self->writer, call);
}

/* Returns false if the queue is empty afterwards. */
static bool
drain_queue (CaptureTaskSequencer *self, Queue *queue, int64_t until_ns)
{
  while (queue->items.length > 0)
    {
      Item *item = g_queue_peek_head (&queue->items);

      if (item->call.func != nullptr)
        {
          item->call.func (self->writer, &item->call);
        }
      else
        {
          item->context.last_ns = MAX (item->context.last_ns, queue->last_ns);
          item->n_decoded += self->decode (self->decoder, &item->context, item->words + item->n_decoded,
                                           item->n_words - item->n_decoded, until_ns, &queue->blocked_ns);
          queue->last_ns = item->context.last_ns;
          if (item->n_decoded < item->n_words)
            return true;
        }

      self->n_words -= item->n_words;
      g_free (g_queue_pop_head_link (&queue->items)->data);
    }

  return false;
}

static int64_t
get_blocked_time (const GPtrArray *heap, guint index)
{
  return index < heap->len ? ((const Queue *) heap->pdata[index])->blocked_ns : CAPTURE_TIME_MAX;
}

static void
sift_down (GPtrArray *heap, guint index)
{
  for (guint child; (child = 2 * index + 1) < heap->len; index = child)
    {
      Queue *queue = heap->pdata[index];

      child += get_blocked_time (heap, child + 1) < get_blocked_time (heap, child);
      if (queue->blocked_ns <= get_blocked_time (heap, child))
        return;

      heap->pdata[index] = heap->pdata[child];
      heap->pdata[child] = queue;
    }
}

void
capture_task_sequencer_flush_until (CaptureTaskSequencer *self, int64_t time_ns)
{
  GPtrArray *heap = self->heap;

  for (guint i = heap->len / 2; i-- > 0;)
    sift_down (heap, i);

  while (get_blocked_time (heap, 0) < time_ns)
    {
      Queue *queue = heap->pdata[0];
      int64_t next_ns = MIN (get_blocked_time (heap, 1), get_blocked_time (heap, 2));

      if (!drain_queue (self, queue, next_ns < time_ns ? next_ns + 1 : time_ns))
        {
          g_ptr_array_remove_index_fast (heap, 0);
          g_hash_table_remove (self->queues, GUINT_TO_POINTER (queue->thread));
        }
      sift_down (heap, 0);
    }
}

size_t
capture_task_sequencer_count_words (const CaptureTaskSequencer *self)
{
  return self->n_words;
}
