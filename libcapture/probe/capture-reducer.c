/* Decodes the reducer's records, merges those of several threads in time order, and tracks the threads. */
#include "capture-reducer-private.h"

#include <string.h>

#include "capture-span-impl.h"

#define NS_PER_SECOND UINT64_C (1000000000)
#define MAX_TIME_NS (INT64_C (1) << 60)

/* A position in the parts of one thread. */
typedef struct
{
  const CaptureReducerPart *part;
  uint64_t ticks; /* of the record that waits for the other threads */
  uint32_t thread;
  bool is_required;
} Cursor;

/* A custom clock is converted exactly, unless its frequency would overflow the product. */
static inline int64_t
convert_ticks (const CaptureReducer *self, uint64_t ticks)
{
  int64_t elapsed = (int64_t) (ticks - self->totals.pivot_ticks);
  uint64_t frequency = self->custom_frequency;
  double step_ns = (double) elapsed * self->totals.ns_per_tick;

  if (!(step_ns < 0x1p59 && step_ns > -0x1p59))
    return step_ns > 0 ? MAX_TIME_NS : 0;
  if (frequency == 0 || frequency > UINT64_MAX / NS_PER_SECOND || elapsed < 0)
    return reducer_get_later (self->totals.pivot_ns + (int64_t) step_ns, 0);

  return (int64_t) (((uint64_t) elapsed / frequency * NS_PER_SECOND +
                     (uint64_t) elapsed % frequency * NS_PER_SECOND / frequency) %
                    MAX_TIME_NS);
}

void
capture_reducer_set_rate (CaptureReducer *self, uint64_t ticks, uint64_t monotonic_ns, double ns_per_tick)
{
  self->totals.pivot_ns = convert_ticks (self, ticks);
  self->totals.pivot_ticks = ticks;
  self->totals.pivot_monotonic_ns = monotonic_ns;
  self->totals.ns_per_tick = ns_per_tick;
}

static bool
lacks_origin (const CaptureReducer *self)
{
  return self->custom_frequency != 0 && !(self->totals.flags & CAPTURE_REDUCER_HAS_ORIGIN);
}

/* Time 0 of a custom clock is the earliest chunk's base. */
static void
set_origin (CaptureReducer *self, const CaptureReducerPart *parts, uint32_t n_parts)
{
  for (const CaptureReducerPart *part = parts; part < parts + n_parts; part++)
    if (part->header.n_records > 0 &&
        (lacks_origin (self) || part->header.base_ticks < self->totals.pivot_ticks))
      {
        self->totals.flags |= CAPTURE_REDUCER_HAS_ORIGIN;
        self->totals.pivot_ticks = part->header.base_ticks;
        self->totals.pivot_ns = 0;
        self->totals.ns_per_tick = 1e9 / (double) self->custom_frequency;
      }
}

/* Returns the number of rows if memory is exhausted. */
static uint32_t
add_row (CaptureReducer *self, uint32_t tid, const char *name, int64_t start_ns)
{
  CaptureReducerRow row = { 0, tid, start_ns, CAPTURE_REDUCER_NO_TIME, 0, "" };

  if (!capture_reducer_reserve (self, &self->rows, (self->rows.length + 1) * sizeof row) ||
      (row.root = capture_reducer_add_node (self, 0, 0)) == 0)
    return self->rows.length;

  memcpy (row.name, name, strnlen (name, sizeof row.name - 1));
  *reducer_get_row (self, self->rows.length) = row;
  self->n_separate_rows += tid != 0;

  return self->rows.length++;
}

static uint32_t
find_merged_row (const CaptureReducer *self, const char *name)
{
  uint32_t index = self->n_separate_rows;

  while (index < self->rows.length &&
         strncmp (reducer_get_row (self, index)->name, name, CAPTURE_NAME_SIZE - 1) != 0)
    index++;

  return index;
}

static uint32_t
ensure_merged_row (CaptureReducer *self, const char *name, int64_t start_ns)
{
  uint32_t index = find_merged_row (self, name);

  if (index == self->rows.length && index - self->n_separate_rows >= CAPTURE_REDUCER_MAX_MERGED_NAMES)
    index = find_merged_row (self, name = CAPTURE_REDUCER_OTHER_THREADS_NAME);
  if (index == self->rows.length)
    return add_row (self, 0, name, start_ns);

  if (start_ns < reducer_get_row (self, index)->start_ns)
    reducer_get_row (self, index)->start_ns = start_ns;
  return index;
}

/* A thread's lifetime starts at its first record, so a thread with none is not added. */
static uint32_t
ensure_thread (CaptureReducer *self, const CaptureReducerPart *part)
{
  const CaptureChunk *chunk = &part->header;
  uint32_t index = (uint32_t) capture_reducer_find (&self->ids, chunk->thread,
                                                    reducer_make_domain (REDUCER_KEY_THREAD, 0));
  ReducerContextState state = { REDUCER_CONTEXT_IS_THREAD, .id = chunk->thread, .sequence = chunk->sequence };

  if (index != 0 || part->first != 0 || chunk->n_records == 0)
    return index;

  state.flags |= chunk->flags & CAPTURE_CHUNK_FORKED ? REDUCER_CONTEXT_IS_FORKED : 0U;
  state.start_ns = state.last_ns =
      convert_ticks (self, chunk->base_ticks + (part->records[0] >> CAPTURE_IMPL_TIME_SHIFT));
  state.row = self->rows.length < CAPTURE_REDUCER_MAX_SEPARATE_THREADS
                  ? add_row (self, chunk->tid != 0 ? chunk->tid : UINT32_MAX, chunk->name, state.start_ns)
                  : ensure_merged_row (self, chunk->name, state.start_ns);
  if (state.row == self->rows.length)
    return 0;

  state.root = reducer_get_row (self, state.row)->root;
  return capture_reducer_add_context (self, &state);
}

/* The finished zones of a merged thread stay under its earlier name. */
static void
update_name (CaptureReducer *self, uint32_t index, const CaptureChunk *chunk)
{
  ReducerContextState *thread = &reducer_get_context (self, index)->state;
  CaptureReducerRow *row = reducer_get_row (self, thread->row);
  uint32_t new_row;

  if (!(chunk->flags & CAPTURE_CHUNK_SYSTEM_NAME))
    thread->flags |= REDUCER_CONTEXT_HAS_CUSTOM_NAME;
  else if (thread->flags & REDUCER_CONTEXT_HAS_CUSTOM_NAME)
    return;

  if (row->tid != 0)
    {
      memcpy (row->name, chunk->name, sizeof row->name - 1);
    }
  else if (strncmp (row->name, chunk->name, sizeof row->name - 1) != 0 &&
           (new_row = ensure_merged_row (self, chunk->name, thread->start_ns)) < self->rows.length)
    {
      thread->row = new_row;
      capture_reducer_set_root (self, index, reducer_get_row (self, new_row)->root);
    }
}

static void
end_thread (CaptureReducer *self, uint32_t index, uint64_t ticks)
{
  ReducerContext *thread = reducer_get_context (self, index);

  thread->state.flags |= REDUCER_CONTEXT_HAS_EXITED;
  thread->state.last_ns = reducer_get_later (thread->state.last_ns, convert_ticks (self, ticks));
  while (thread->task != 0)
    capture_reducer_leave_task (self, index, thread->state.last_ns);
}

static bool
is_task_kind (uint32_t kind)
{
  return kind >= CAPTURE_SITE_TASK_ENTER && kind <= CAPTURE_SITE_TASK_END;
}

static bool
is_async_kind (uint32_t kind)
{
  return kind >= CAPTURE_IMPL_SITE_START && kind <= CAPTURE_IMPL_SITE_CANCEL_ID &&
         kind != CAPTURE_IMPL_SITE_DATA && kind != CAPTURE_IMPL_SITE_DATA_ID;
}

static bool
depends_on_other_threads (const CaptureReducer *self,
                          const ReducerHit *hit,
                          const uint64_t *payload,
                          uint32_t n_words)
{
  if (hit->kind == CAPTURE_IMPL_SITE_SCOPE && hit->site != 0 && n_words >= CAPTURE_SCOPE_END_TICKS)
    return self->n_tasks > 0 ||
           (payload[CAPTURE_SCOPE_END_THREAD] != 0 &&
            payload[CAPTURE_SCOPE_END_THREAD] != reducer_get_context (self, hit->thread)->state.id);

  return is_async_kind (hit->kind) || is_task_kind (hit->kind) || hit->kind == CAPTURE_IMPL_SITE_COUNTER ||
         hit->kind == CAPTURE_IMPL_SITE_FRAME;
}

/* Adds any record but a plain begin or end. Attributes, DATA and flows have no statistics. */
static void
add_other_record (CaptureReducer *self, const ReducerHit *hit, const uint64_t *payload, uint32_t n_words)
{
  uint64_t word = n_words > 0 ? payload[0] : 0;

  if (hit->site == 0)
    {
      if (n_words >= 2 && word == CAPTURE_CONTROL_UNNAMED && payload[1] < CAPTURE_N_DROPPED_KINDS)
        self->totals.n_dropped[payload[1]]++;
    }
  else if (hit->kind == CAPTURE_IMPL_SITE_SCOPE && n_words >= CAPTURE_SCOPE_END_TICKS)
    {
      int64_t earlier_ns = n_words > CAPTURE_SCOPE_END_TICKS
                               ? convert_ticks (self, payload[CAPTURE_SCOPE_END_TICKS])
                               : hit->time_ns;

      capture_reducer_end_scope (self, hit, payload, n_words,
                                 earlier_ns < hit->time_ns ? earlier_ns : hit->time_ns);
    }
  else if (hit->kind == CAPTURE_IMPL_SITE_WORK && n_words >= 2)
    capture_reducer_add_work (self, hit, payload, n_words);
  else if (is_async_kind (hit->kind))
    capture_reducer_add_async_record (self, hit, word);
  else if (is_task_kind (hit->kind))
    capture_reducer_add_task_record (self, hit, word);
  else if ((hit->kind >= CAPTURE_IMPL_SITE_COUNTER && hit->kind <= CAPTURE_IMPL_SITE_LOG) ||
           hit->kind == CAPTURE_IMPL_SITE_LOG_FORMAT)
    capture_reducer_add_signal (self, hit, word);
  else if (hit->kind == CAPTURE_IMPL_SITE_PROCESS_NAME)
    self->totals.process_name_site = hit->site;
}

/* Reduces the records of the cursor's part from @index on. Stops at the first one that depends on other
 * threads and whose ticks are not below @end_ticks, sets the cursor's ticks, and returns its index. */
static uint32_t
reduce_records (CaptureReducer *self, Cursor *cursor, uint32_t index, uint64_t end_ticks)
{
  const CaptureReducerPart *part = cursor->part;
  uint32_t n_records = part->header.n_records;
  int64_t last_ns = reducer_get_context (self, cursor->thread)->state.last_ns;

  while (index < n_records)
    {
      const uint64_t *words = part->records + (index - part->first);
      uint32_t record_kind = (uint32_t) words[0] & CAPTURE_RECORD_KIND_MASK;
      uint64_t ticks = part->header.base_ticks + (words[0] >> CAPTURE_IMPL_TIME_SHIFT);
      uint32_t site_id = capture_record_get_site (words[0]);
      ReducerSite site = reducer_get_site (self, site_id);
      ReducerHit hit = { cursor->thread, site_id, site.event, site.kind,
                         reducer_get_later (last_ns, convert_ticks (self, ticks)) };
      bool has_payload = record_kind == CAPTURE_RECORD_PAYLOAD;
      uint32_t n_words = has_payload && index + 1 < n_records ? (uint32_t) words[1] : 0;

      if (record_kind == CAPTURE_RECORD_DROP_COUNT ||
          (has_payload && (uint64_t) index + 2 + n_words > n_records))
        return n_records;

      if (has_payload || site.kind > CAPTURE_IMPL_SITE_END)
        {
          const uint64_t *payload = has_payload ? words + 2 : words;

          if (ticks >= end_ticks && depends_on_other_threads (self, &hit, payload, n_words))
            {
              cursor->ticks = ticks;
              break;
            }
          add_other_record (self, &hit, payload, n_words);
        }
      else if (capture_record_closes_zone (site.kind, record_kind))
        capture_reducer_end_zone (self, &hit);
      else
        capture_reducer_begin_zone (self, &hit, ticks);

      reducer_get_context (self, cursor->thread)->state.last_ns = last_ns = hit.time_ns;
      index += has_payload ? 2 + n_words : 1;
    }

  self->totals.latest_ns = reducer_get_later (self->totals.latest_ns, last_ns);
  return index;
}

/* Returns whether the cursor stopped at a record that waits for other threads. */
static bool
advance_cursor (CaptureReducer *self, Cursor *cursor, uint64_t end_ticks)
{
  for (; cursor->part != NULL; cursor->part = cursor->part->next)
    {
      const CaptureReducerPart *part = cursor->part;
      const CaptureChunk *chunk = &part->header;
      ReducerContextState *thread;
      uint32_t index;

      if (cursor->thread == 0 && (cursor->thread = ensure_thread (self, part)) == 0)
        continue;

      thread = &reducer_get_context (self, cursor->thread)->state;
      if (chunk->sequence != thread->sequence || thread->n_reduced < part->first ||
          thread->n_reduced > chunk->n_records)
        continue;

      if (chunk->n_records > 0)
        update_name (self, cursor->thread, chunk);
      if (chunk->flags & CAPTURE_CHUNK_CLOCK_STEPPED_BACK)
        self->totals.flags |= CAPTURE_REDUCER_CLOCK_STEPPED_BACK;
      index = reduce_records (self, cursor, thread->n_reduced, end_ticks);

      thread = &reducer_get_context (self, cursor->thread)->state;
      thread->n_reduced = index;
      if (index < chunk->n_records)
        return true;
      if (!part->is_final)
        continue;

      thread->sequence++;
      thread->n_reduced = 0;
      if (chunk->flags & CAPTURE_CHUNK_THREAD_EXITED)
        end_thread (self, cursor->thread, chunk->end_ticks);
    }

  return false;
}

bool
capture_reducer_try_add_part (CaptureReducer *self, const CaptureReducerPart *part)
{
  return !lacks_origin (self) && !advance_cursor (self, &(Cursor){ .part = part }, 0);
}

/* At equal times, the thread that the program numbered first goes first. */
static bool
precedes (const Cursor *a, const Cursor *b)
{
  return a->ticks != b->ticks ? a->ticks < b->ticks : a->part->header.thread < b->part->header.thread;
}

static void
sift_down (Cursor *heap, uint32_t n_cursors, uint32_t index)
{
  const Cursor cursor = heap[index];

  for (uint32_t child; (child = 2 * index + 1) < n_cursors; index = child)
    {
      child += child + 1 < n_cursors && precedes (&heap[child + 1], &heap[child]);
      if (!precedes (&heap[child], &cursor))
        break;
      heap[index] = heap[child];
    }

  heap[index] = cursor;
}

/* Returns the ticks below which the first cursor need not wait. They are above those of its next record. */
static uint64_t
get_end_ticks (const Cursor *heap, uint32_t n_cursors, uint64_t until_ticks)
{
  uint64_t end_ticks = heap[0].is_required ? UINT64_MAX : until_ticks;

  for (uint32_t child = 1; child < n_cursors && child < 3; child++)
    end_ticks = heap[child].ticks < end_ticks ? heap[child].ticks : end_ticks;

  return end_ticks > heap[0].ticks ? end_ticks : heap[0].ticks + 1;
}

void
capture_reducer_add_parts (CaptureReducer *self,
                           const CaptureReducerPart *parts,
                           uint32_t n_parts,
                           uint32_t n_required,
                           uint64_t until_ticks)
{
  uint32_t n_required_cursors = 0;
  uint32_t n_cursors = 0;
  Cursor *heap;

  if (lacks_origin (self))
    set_origin (self, parts, n_parts);
  if (!capture_reducer_reserve (self, &self->heap, n_parts * sizeof *heap))
    {
      for (uint32_t i = 0; i < n_required; i++)
        advance_cursor (self, &(Cursor){ .part = &parts[i] }, UINT64_MAX);
      return;
    }

  heap = self->heap.data;
  for (uint32_t i = 0; i < n_parts; i++)
    {
      heap[n_cursors] = (Cursor){ .part = &parts[i], .is_required = i < n_required };
      if (advance_cursor (self, &heap[n_cursors], 0))
        n_required_cursors += heap[n_cursors++].is_required;
    }

  for (uint32_t i = n_cursors / 2; i-- > 0;)
    sift_down (heap, n_cursors, i);

  while (n_cursors > 0 && heap[0].ticks < UINT64_MAX &&
         (n_required_cursors > 0 || heap[0].ticks <= until_ticks))
    {
      if (!advance_cursor (self, &heap[0], get_end_ticks (heap, n_cursors, until_ticks)))
        {
          n_required_cursors -= heap[0].is_required;
          heap[0] = heap[--n_cursors];
        }
      sift_down (heap, n_cursors, 0);
    }
}

static void
remove_thread (CaptureReducer *self, uint32_t index, int64_t process_end_ns)
{
  const ReducerContextState *thread = &reducer_get_context (self, index)->state;
  CaptureReducerRow *row = reducer_get_row (self, thread->row);
  bool has_exited = (thread->flags & REDUCER_CONTEXT_HAS_EXITED) != 0;
  int64_t end_ns = has_exited ? thread->last_ns : reducer_get_later (process_end_ns, thread->last_ns);

  row->lifetime_ns += (uint64_t) reducer_get_later (end_ns - thread->start_ns, 0);
  if (has_exited && row->tid != 0)
    row->end_ns = end_ns;

  capture_reducer_abandon_zones (self, index, end_ns, reducer_get_later (process_end_ns, end_ns));
  capture_reducer_remove_context (self, index);
}

void
capture_reducer_remove_exited_threads (CaptureReducer *self)
{
  for (uint32_t index = 1; index < self->contexts.length; index++)
    {
      const ReducerContext *thread = reducer_get_context (self, index);

      if ((thread->state.flags & REDUCER_CONTEXT_HAS_EXITED) && thread->task == 0 &&
          reducer_get_row (self, thread->state.row)->tid == 0)
        remove_thread (self, index, self->totals.latest_ns);
    }
}

void
capture_reducer_finish (CaptureReducer *self,
                        int64_t end_ns,
                        void (*add_open_zone) (uint32_t row, uint32_t node, void *user_data),
                        void *user_data)
{
  capture_reducer_finish_async_spans (self, end_ns);
  capture_reducer_finish_tasks (self, end_ns);

  for (uint32_t index = 1; index < self->contexts.length; index++)
    {
      const ReducerContext *thread = reducer_get_context (self, index);

      if (!(thread->state.flags & REDUCER_CONTEXT_IS_THREAD))
        continue;

      for (uint32_t zone = thread->zones.oldest;
           zone != 0 && reducer_get_row (self, thread->state.row)->tid != 0;
           zone = reducer_get_span (self, zone)->newer)
        if (!(reducer_get_span (self, zone)->state.flags &
              (REDUCER_SPAN_IS_DETACHED | REDUCER_SPAN_HAS_ENDED)))
          add_open_zone (thread->state.row, reducer_get_span (self, zone)->state.node, user_data);
      remove_thread (self, index, end_ns);
    }
}
