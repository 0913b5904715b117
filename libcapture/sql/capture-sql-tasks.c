/* The relations between the spans of a task. They are in the async stream of its process, each after its
 * children, and the spans of one task at one depth do not overlap. So a block's spans are indexed by task,
 * depth and end, and a relative is found by a binary search in each block that may hold it. */
#include "capture-sql-relations-private.h"

typedef struct
{
  uint64_t task_id;
  guint depth;
  uint32_t index;
  int64_t end_ns;
} TaskEntry;

static int
compare_entries (gconstpointer a, gconstpointer b)
{
  const TaskEntry *x = a;
  const TaskEntry *y = b;

  if (x->task_id != y->task_id)
    return CAPTURE_COMPARE (x->task_id, y->task_id);
  if (x->depth != y->depth)
    return CAPTURE_COMPARE (x->depth, y->depth);

  return x->end_ns != y->end_ns ? CAPTURE_COMPARE (x->end_ns, y->end_ns)
                                : CAPTURE_COMPARE (x->index, y->index);
}

static TaskEntry
make_entry (CaptureSqlSpan span)
{
  const CaptureDecodedSpan *decoded = capture_sql_span_get_decoded (span);

  return (TaskEntry){ capture_spans_get_task_id (span.block->spans, span.index),
                      capture_sql_span_get_call_path (span)->site->depth, span.index,
                      decoded->flags & CAPTURE_SPAN_OPEN ? INT64_MAX : decoded->end_ns };
}

/* Returns the position in the block's index of the first entry at or after @key. */
static guint
seek_entry (CaptureSqlBlock *block, const TaskEntry *key)
{
  guint low = 0;

  if (block->task_index == nullptr)
    {
      block->task_index = g_array_new (false, false, sizeof (TaskEntry));
      for (CaptureSqlSpan span = { block, 0 }; span.index < block->n_rows; span.index++)
        if (capture_sql_span_is_in_task (span))
          g_array_append_vals (block->task_index, (TaskEntry[]){ make_entry (span) }, 1);
      g_array_sort (block->task_index, compare_entries);
    }

  for (guint high = block->task_index->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (compare_entries (&g_array_index (block->task_index, TaskEntry, middle), key) < 0)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

/* Returns the entry at @position if it has the task and the depth of @key, or else nullptr. */
static const TaskEntry *
get_sibling_entry (const CaptureSqlBlock *block, guint position, const TaskEntry *key)
{
  const TaskEntry *entry =
      position < block->task_index->len ? &g_array_index (block->task_index, TaskEntry, position) : nullptr;

  return entry != nullptr && entry->task_id == key->task_id && entry->depth == key->depth ? entry : nullptr;
}

int64_t
capture_sql_task_span_get_parent_id (CaptureSqlSpan self)
{
  CaptureSqlStream *stream = self.block->location.stream;
  int64_t start_ns = capture_sql_span_get_decoded (self)->start_ns;
  TaskEntry key = make_entry (self);
  CaptureSpanBounds bounds = capture_span_bounds_overlapping (key.end_ns, start_ns);

  if (key.depth-- == 0)
    return 0;

  for (uint32_t ordinal = self.block->location.ordinal; ordinal <= stream->n_blocks; ordinal++)
    {
      ordinal = capture_sql_stream_find_block (stream, ordinal, &bounds);

      g_autoptr (CaptureSqlBlock) block = capture_sql_stream_load_block (stream, ordinal);
      key.index = ordinal == self.block->location.ordinal && ordinal < stream->n_blocks ? self.index : 0;

      const TaskEntry *entry =
          block != nullptr ? get_sibling_entry (block, seek_entry (block, &key), &key) : nullptr;
      if (entry != nullptr && block->spans->spans[entry->index].start_ns <= start_ns)
        return capture_sql_span_get_id ((CaptureSqlSpan){ block, entry->index });
    }

  return 0;
}

int64_t
capture_sql_task_span_sum_children (CaptureSqlSpan self)
{
  CaptureSqlStream *stream = self.block->location.stream;
  int64_t start_ns = capture_sql_span_get_decoded (self)->start_ns;
  TaskEntry own = make_entry (self);
  TaskEntry key = { own.task_id, own.depth + 1, 0, start_ns };
  CaptureSpanBounds bounds = capture_span_bounds_ending_in (start_ns, own.end_ns);
  int64_t total_ns = 0;

  for (uint32_t ordinal = 0;
       ordinal <= self.block->location.ordinal && !g_cancellable_is_cancelled (stream->snapshot->cancellable);
       ordinal++)
    {
      ordinal = capture_sql_stream_find_block (stream, ordinal, &bounds);

      g_autoptr (CaptureSqlBlock) block =
          ordinal <= self.block->location.ordinal ? capture_sql_stream_load_block (stream, ordinal) : nullptr;
      if (block == nullptr)
        continue;

      const TaskEntry *entry;
      for (guint position = seek_entry (block, &key);
           (entry = get_sibling_entry (block, position, &key)) != nullptr && entry->end_ns <= own.end_ns;
           position++)
        {
          CaptureSqlSpan child = { block, entry->index };
          int64_t child_start_ns = capture_sql_span_get_decoded (child)->start_ns;

          if (child_start_ns >= start_ns)
            total_ns = capture_add_saturated (total_ns, capture_sql_span_get_end (child) - child_start_ns);
        }
    }

  return total_ns;
}
