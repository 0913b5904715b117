/* Saves and restores the reducer's state. docs/formats.md specifies the layout, which has no links or hash
 * tables. Restoring adds each object as the reducer would, so those are consistent whatever the input. */
#include "capture-reducer-private.h"

#include <string.h>

#define MAX_TIME_NS (INT64_C (1) << 61)
#define N_BUCKETS (58 * 64)

/* Precedes the zones of a thread or task. */
typedef struct
{
  ReducerContextState state;
  uint32_t n_zones;
  uint32_t is_entered; /* a task: 1 if the preceding thread has entered it, and 2 if it is also running */
} StoredContext;

typedef struct
{
  uint32_t node;
  uint32_t bucket;
  uint64_t count;
} StoredBucket;

/* The number of elements in each list. */
typedef struct
{
  uint32_t n_nodes;
  uint32_t n_rows;
  uint32_t n_warnings;
  uint32_t n_buckets;
  uint32_t n_async_spans;
  uint32_t n_contexts;
} StoredCounts;

typedef struct
{
  const char *data;
  size_t size;
} Input;

/* The caller has reserved the space. */
static void
put_bytes (CaptureReducerArray *out, const void *data, size_t size)
{
  if (size > 0)
    memcpy ((char *) out->data + out->length, data, size);
  out->length += (uint32_t) size;
}

static void
put_spans (const CaptureReducer *self, CaptureReducerArray *out, const ReducerList *list)
{
  for (uint32_t span = list->oldest; span != 0; span = reducer_get_span (self, span)->newer)
    put_bytes (out, &reducer_get_span (self, span)->state, sizeof (ReducerSpanState));
}

static void
put_context (const CaptureReducer *self, CaptureReducerArray *out, const ReducerContext *context)
{
  StoredContext stored = { context->state, 0, (context->thread != 0) + (uint32_t) context->is_running };

  for (uint32_t span = context->zones.oldest; span != 0; span = reducer_get_span (self, span)->newer)
    stored.n_zones++;

  put_bytes (out, &stored, sizeof stored);
  put_spans (self, out, &context->zones);
}

/* A thread is followed by the tasks that it has entered, innermost first. */
static void
put_contexts (const CaptureReducer *self, CaptureReducerArray *out)
{
  for (uint32_t index = 1; index < self->contexts.length; index++)
    {
      const ReducerContext *context = reducer_get_context (self, index);

      if (context->state.flags == 0 || context->thread != 0)
        continue;

      put_context (self, out, context);
      for (uint32_t task = context->task; task != 0; task = reducer_get_context (self, task)->task)
        put_context (self, out, reducer_get_context (self, task));
    }
}

bool
capture_reducer_save (CaptureReducer *self, CaptureReducerArray *out)
{
  StoredCounts counts = { self->nodes.length,      self->rows.length,   self->n_warnings,
                          self->buckets.n_entries, self->n_async_spans, 0 };
  uint64_t max_size = (uint64_t) out->length + sizeof self->totals + sizeof counts + sizeof self->warnings +
                      (uint64_t) counts.n_nodes * sizeof (CaptureReducerNode) +
                      (uint64_t) counts.n_rows * sizeof (CaptureReducerRow) +
                      (uint64_t) counts.n_buckets * sizeof (StoredBucket) +
                      (uint64_t) self->spans.length * sizeof (ReducerSpanState) +
                      (uint64_t) self->contexts.length * sizeof (StoredContext);

  if (!capture_reducer_reserve (self, out, max_size < UINT32_MAX ? (size_t) max_size : UINT32_MAX))
    return false;

  for (uint32_t index = 1; index < self->contexts.length; index++)
    counts.n_contexts += reducer_get_context (self, index)->state.flags != 0;

  put_bytes (out, &self->totals, sizeof self->totals);
  put_bytes (out, &counts, sizeof counts);
  put_bytes (out, self->nodes.data, counts.n_nodes * sizeof (CaptureReducerNode));
  put_bytes (out, self->rows.data, counts.n_rows * sizeof (CaptureReducerRow));
  put_bytes (out, self->warnings, counts.n_warnings * sizeof (CaptureReducerWarning));

  for (uint32_t slot = 0; slot < self->buckets.n_slots; slot++)
    {
      const CaptureReducerEntry *entry = &self->buckets.entries[slot];

      if (entry->value != 0)
        put_bytes (out, &(StoredBucket){ (uint32_t) entry->domain, (uint32_t) entry->key, entry->value },
                   sizeof (StoredBucket));
    }

  for (uint32_t node = 0; node < counts.n_nodes && counts.n_async_spans > 0; node++)
    for (int kind = REDUCER_KEY_START_THREAD; kind <= REDUCER_KEY_START_ID; kind++)
      put_spans (self, out, &reducer_get_links (self, node)->open_spans[kind]);
  put_contexts (self, out);

  return true;
}

static bool
get_bytes (Input *in, void *data, size_t size)
{
  if (size > in->size)
    return false;

  memcpy (data, in->data, size);
  in->data += size;
  in->size -= size;
  return true;
}

static bool
is_time (int64_t time_ns)
{
  return time_ns >= CAPTURE_REDUCER_NO_TIME && time_ns <= MAX_TIME_NS;
}

static bool
is_node (const CaptureReducer *self, uint32_t node)
{
  return node >= CAPTURE_REDUCER_N_FIXED_NODES && node < self->nodes.length;
}

/* The sites of nodes are read first, so that each remains the first site of its event. */
static bool
restore_node (CaptureReducer *self, Input *in, uint32_t index)
{
  CaptureReducerNode node;

  if (!get_bytes (in, &node, sizeof node))
    return false;
  if (index < CAPTURE_REDUCER_N_FIXED_NODES)
    return true;

  if (node.parent >= index || !is_time (node.current_ns) || !is_time (node.pivot_ns) || node.min_ns < 0 ||
      node.min_ns > node.max_ns || !is_time (node.max_ns) || node.first_ns < 0 ||
      capture_reducer_add_node (self, node.parent, node.site) != index)
    return false;

  reducer_get_site (self, node.site & CAPTURE_REDUCER_SITE_MASK);
  *reducer_get_node (self, index) = node;
  return true;
}

static bool
restore_row (CaptureReducer *self, Input *in)
{
  CaptureReducerRow row;

  if (!get_bytes (in, &row, sizeof row) || !is_node (self, row.root) || !is_time (row.start_ns) ||
      !is_time (row.end_ns) ||
      !capture_reducer_reserve (self, &self->rows, (self->rows.length + 1) * sizeof row))
    return false;

  row.name[sizeof row.name - 1] = '\0';
  self->n_separate_rows += row.tid != 0;
  *reducer_get_row (self, self->rows.length++) = row;
  return true;
}

static bool
restore_bucket (CaptureReducer *self, Input *in)
{
  CaptureReducerEntry *entry;
  StoredBucket stored;

  if (!get_bytes (in, &stored, sizeof stored) || !is_node (self, stored.node) || stored.bucket >= N_BUCKETS ||
      stored.count == 0 || stored.count > MAX_TIME_NS ||
      (entry = capture_reducer_insert (self, &self->buckets, stored.bucket, stored.node)) == NULL)
    return false;

  entry->value = stored.count;
  return true;
}

/* Only a detached zone may lack a node. */
static bool
get_span (const CaptureReducer *self, Input *in, ReducerSpanState *span)
{
  return get_bytes (in, span, sizeof *span) &&
         (is_node (self, span->node) || (span->node == 0 && (span->flags & REDUCER_SPAN_IS_DETACHED))) &&
         is_time (span->start_ns) && is_time (span->pause_ns) && is_time (span->paused_ns);
}

static bool
restore_zone (CaptureReducer *self, Input *in, uint32_t context)
{
  uint32_t task_flags = REDUCER_SPAN_IS_DETACHED | REDUCER_SPAN_HAS_ENDED;
  ReducerSpanState span;
  uint32_t flags;
  uint32_t node;
  uint32_t zone;

  if (!get_span (self, in, &span) ||
      ((reducer_get_context (self, context)->state.flags & REDUCER_CONTEXT_IS_TASK) &&
       (span.flags & task_flags)))
    return false;

  flags = span.flags;
  node = span.node;
  span.flags &= ~(uint32_t) REDUCER_SPAN_IS_INDEXED;
  span.node = CAPTURE_REDUCER_ASYNC_ROOT;
  zone = capture_reducer_push_zone (self, context, &span);
  if (zone == 0)
    return false;

  reducer_get_span (self, zone)->state.node = node;
  return !(flags & REDUCER_SPAN_IS_INDEXED) || capture_reducer_index_span (self, zone);
}

/* @thread is the last thread, and @previous that or the last task that it has entered. */
static bool
restore_context (CaptureReducer *self, Input *in, uint32_t *thread, uint32_t *previous)
{
  StoredContext stored;
  ReducerContext *context;
  uint32_t index;
  bool is_task;

  if (!get_bytes (in, &stored, sizeof stored))
    return false;

  is_task = (stored.state.flags & REDUCER_CONTEXT_IS_TASK) != 0;
  if (is_task == ((stored.state.flags & REDUCER_CONTEXT_IS_THREAD) != 0) ||
      !is_node (self, stored.state.root) || stored.state.row >= self->rows.length ||
      !is_time (stored.state.start_ns) || !is_time (stored.state.last_ns) ||
      !is_time (stored.state.last_zone_ns) || !is_time (stored.state.suspended_ns) ||
      (stored.is_entered && (!is_task || *thread == 0)) ||
      (is_task && (stored.state.flags & REDUCER_CONTEXT_HAS_EXITED)) ||
      (index = capture_reducer_add_context (self, &stored.state)) == 0)
    return false;

  for (uint32_t i = 0; i < stored.n_zones; i++)
    if (!restore_zone (self, in, index))
      return false;

  context = reducer_get_context (self, index);
  if (stored.is_entered)
    {
      context->thread = *thread;
      context->is_running = stored.is_entered == 2 && *previous == *thread;
      reducer_get_context (self, *previous)->task = index;
    }
  if (!is_task)
    *thread = index;
  if (!is_task || stored.is_entered)
    *previous = index;

  return !(reducer_get_span (self, context->innermost)->state.flags & REDUCER_SPAN_HAS_ENDED);
}

bool
capture_reducer_restore (CaptureReducer *self, const void *data, size_t size)
{
  Input in = { data, size };
  uint32_t previous = 0;
  uint32_t thread = 0;
  StoredCounts counts;
  ReducerSpanState span = { 0 };
  bool is_valid;

  if (!get_bytes (&in, &self->totals, sizeof self->totals) || !get_bytes (&in, &counts, sizeof counts) ||
      counts.n_warnings > CAPTURE_REDUCER_MAX_WARNINGS)
    return false;

  is_valid = is_time (self->totals.pivot_ns) && is_time (self->totals.latest_ns);
  for (uint32_t i = 0; is_valid && i < counts.n_nodes; i++)
    is_valid = restore_node (self, &in, i);
  for (uint32_t i = 0; is_valid && i < counts.n_rows; i++)
    is_valid = restore_row (self, &in);

  is_valid = is_valid && get_bytes (&in, self->warnings, counts.n_warnings * sizeof *self->warnings);
  self->n_warnings = counts.n_warnings;

  for (uint32_t i = 0; is_valid && i < counts.n_buckets; i++)
    is_valid = restore_bucket (self, &in);
  for (uint32_t i = 0; is_valid && i < counts.n_async_spans; i++)
    {
      is_valid = get_span (self, &in, &span) && span.node != 0;
      span.flags &= REDUCER_SPAN_HAS_ID;
      is_valid = is_valid && capture_reducer_open_async_span (self, &span);
    }
  for (uint32_t i = 0; is_valid && i < counts.n_contexts; i++)
    is_valid = restore_context (self, &in, &thread, &previous);

  return is_valid;
}
