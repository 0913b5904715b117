/* Pairs each process's starts with its stops, with no search through the open spans. */
#include "capture-writer-internal.h"

#include "base/capture-id-table.h"
#include "capture-slot-allocator-private.h"
#include "capture-writer-prefetch.h"
#include "format/capture-event-class.h"
#include "format/capture-span-attributes.h"

/* Bounds the collector's memory if a loop has a start and no stop. */
#define MAX_OPEN (1U << 20)

#define NOT_PAUSED (-1)

/* A full block lists at most this many open spans, and a flush lists them all. Under a high load most spans
 * then end before they are listed, and are written only once. */
static constexpr guint MAX_LISTED_PER_FULL_BLOCK = 256;

/* A reused PendingSpan keeps an attribute buffer of up to this capacity. */
static constexpr size_t MAX_REUSED_ATTRIBUTES_CAPACITY = 256;

typedef struct _PendingSpan PendingSpan;
struct _PendingSpan
{
  CaptureIdLink key;     /* its id if it has one, or else its thread */
  PendingSpan *previous; /* with the same key; also links the free list */
  PendingSpan *next;
  CaptureLink by_age;
  CaptureLink unlisted;
  CaptureAsyncSpan span;
  uint64_t n_dropped; /* if not 0, a placeholder for this many dropped starts, which is never written */
  bool is_listed;     /* an earlier block lists it as open */
  bool has_id;        /* only a stop with that id ends it */
  int64_t pause_ns;   /* the start of its current pause, or NOT_PAUSED */
  int64_t resume_ns;  /* the end of its last pause */
  int64_t paused_ns;  /* in all the pauses that have ended */
  int64_t unlisted_paused_ns; /* in pauses that exceeded the size limit of its attributes */
};

#define GET_PENDING(link, member)                                                                            \
  ((PendingSpan *) (void *) ((char *) (link) - offsetof (PendingSpan, member)))

typedef struct
{
  CaptureLink by_age;
  CaptureIdTable latest; /* the latest PendingSpan of each key */
} PendingSet;

/* The open spans of one event. */
typedef struct _CaptureAsyncEvent
{
  CaptureWriterProcess *process;
  CaptureAsyncWriter *async_writer;
  PendingSet without_ids;
  PendingSet with_ids;
  CaptureSlotAllocator slots;
  bool is_nested;
  int64_t row_ends_ns[CAPTURE_LANE_MAX_ROWS]; /* of the last span in each of the first slots */

  /* Stops that matched no open span. Their starts may still arrive, from a thread that had to delay them. */
  uint64_t n_unmatched_stops;
  int64_t last_unmatched_stop_ns;

  int64_t lost_id_times_ns[CAPTURE_N_LOST_ID_RECORDS]; /* of the last dropped record of each kind, or 0 */
} EventState;

struct _CaptureAsyncWriter
{
  GPtrArray *event_states;
  CaptureMap event_numbers; /* from an event id to its index in event_states plus 1 */
  CaptureLink unlisted;
  PendingSpan *free_list;
  guint n_open;
  uint64_t n_detached;
  CaptureAsyncEncoder encoder;
};

/* The context of one start, stop or datum. */
typedef struct
{
  CaptureWriter *writer;
  CaptureWriterProcess *process;
  EventState *event_state;
  guint thread;
  guint site;
  int64_t time_ns;
} Operation;

static void
free_pending (PendingSpan *pending)
{
  capture_buffer_clear (&pending->span.attributes);
  g_free (pending);
}

static void
init_list (CaptureLink *list)
{
  *list = (CaptureLink){ list, list };
}

static inline void
append_link (CaptureLink *list, CaptureLink *link)
{
  *link = (CaptureLink){ list->previous, list };
  list->previous->next = link;
  list->previous = link;
}

static inline void
remove_link (const CaptureLink *link)
{
  link->previous->next = link->next;
  link->next->previous = link->previous;
}

static void
clear_pending_set (PendingSet *set)
{
  for (CaptureLink *link = set->by_age.next; link != &set->by_age;)
    {
      PendingSpan *pending = GET_PENDING (link, by_age);

      link = link->next;
      free_pending (pending);
    }

  capture_id_table_clear (&set->latest);
}

static void
free_event_state (gpointer data)
{
  EventState *event_state = data;

  clear_pending_set (&event_state->without_ids);
  clear_pending_set (&event_state->with_ids);
  capture_slot_allocator_clear (&event_state->slots);
  g_free (event_state);
}

static void
release_buffers (CaptureAsyncWriter *self)
{
  for (PendingSpan *pending; (pending = self->free_list) != nullptr;)
    {
      self->free_list = pending->previous;
      free_pending (pending);
    }

  capture_async_encoder_clear (&self->encoder);
}

void
capture_async_writer_free (CaptureAsyncWriter *self)
{
  g_ptr_array_unref (self->event_states);
  capture_map_clear (&self->event_numbers);
  release_buffers (self);
  g_free (self);
}

static inline EventState *
find_event_state (const CaptureAsyncWriter *self, guint event)
{
  uint32_t number = self != nullptr ? capture_map_find (&self->event_numbers, 0, event) : 0;

  return number != 0 ? g_ptr_array_index (self->event_states, number - 1) : nullptr;
}

static EventState *
add_event_state (CaptureWriterProcess *process, const CaptureWriterSite *site)
{
  EventState *event_state = g_new0 (EventState, 1);

  if (process->async_writer == nullptr)
    {
      process->async_writer = g_new0 (CaptureAsyncWriter, 1);
      process->async_writer->event_states = g_ptr_array_new_with_free_func (free_event_state);
      init_list (&process->async_writer->unlisted);
    }

  event_state->process = process;
  event_state->async_writer = process->async_writer;
  event_state->is_nested = capture_event_kind_get_class (site->kind)->is_nested;
  init_list (&event_state->without_ids.by_age);
  init_list (&event_state->with_ids.by_age);
  g_ptr_array_add (process->async_writer->event_states, event_state);
  capture_map_add (&process->async_writer->event_numbers, 0, site->event,
                   process->async_writer->event_states->len);

  return event_state;
}

G_GNUC_NO_INLINE static void
cache_event_state (CaptureWriter *self, CaptureWriterSite *site, guint process_id)
{
  CaptureWriterProcess *process = g_ptr_array_index (self->processes, process_id);
  EventState *event_state = find_event_state (process->async_writer, site->event);

  site->async_process = process_id;
  site->async_event = event_state != nullptr ? event_state : add_event_state (process, site);
}

G_ALWAYS_INLINE static inline Operation
begin_operation (CaptureWriter *self, guint thread, guint site_id, int64_t time_ns)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureWriterSite *site = capture_writer_get_site (self, site_id);

  if (G_UNLIKELY (site->async_event == nullptr || site->async_process != zones->thread.process))
    cache_event_state (self, site, zones->thread.process);

  EventState *event_state = site->async_event;
  return (Operation){ self,        event_state->process,
                      event_state, thread,
                      site_id,     capture_writer_extend_lifetime (self, zones, time_ns) };
}

/* A detached zone is opened long after its start, so a slot that is free now may not have been then. */
static guint
acquire_slot_since (EventState *event_state, int64_t start_ns)
{
  guint skipped[CAPTURE_LANE_MAX_ROWS];
  guint n_skipped = 0;
  guint slot;

  while ((slot = capture_slot_allocator_acquire (&event_state->slots)) < CAPTURE_LANE_MAX_ROWS &&
         event_state->row_ends_ns[slot] > start_ns)
    skipped[n_skipped++] = slot;
  while (n_skipped > 0)
    capture_slot_allocator_release (&event_state->slots, skipped[--n_skipped]);

  return slot;
}

static inline PendingSpan *
find_by_id (const Operation *operation, uint64_t id)
{
  return (PendingSpan *) capture_id_table_find (&operation->event_state->with_ids.latest, id);
}

const CaptureIdTable *
capture_writer_get_span_id_table (CaptureWriter *self, guint site)
{
  const EventState *event_state = capture_writer_get_site (self, site)->async_event;

  return event_state != nullptr ? &event_state->with_ids.latest : nullptr;
}

/* A start may outlive its thread, whose id a later thread may have. */
static inline uint64_t
get_thread_key (const Operation *operation)
{
  return (uint64_t) capture_writer_get_thread_zones (operation->writer, operation->thread)->generation << 32 |
         operation->thread;
}

static inline PendingSpan *
find_latest (const Operation *operation)
{
  return (PendingSpan *) capture_id_table_find (&operation->event_state->without_ids.latest,
                                                get_thread_key (operation));
}

static PendingSpan *
find_to_stop (const Operation *operation)
{
  CaptureLink *by_age = &operation->event_state->without_ids.by_age;
  PendingSpan *latest = find_latest (operation);

  return latest != nullptr || by_age->next == by_age ? latest : GET_PENDING (by_age->next, by_age);
}

G_ALWAYS_INLINE static inline PendingSpan *
new_pending (const Operation *operation, bool has_id, uint64_t key, uint64_t n_dropped)
{
  CaptureAsyncWriter *async_writer = operation->event_state->async_writer;
  EventState *event_state = operation->event_state;
  PendingSet *set = has_id ? &event_state->with_ids : &event_state->without_ids;
  PendingSpan *pending =
      async_writer->free_list != nullptr ? async_writer->free_list : g_new0 (PendingSpan, 1);

  async_writer->free_list = pending->previous;
  async_writer->n_open++;

  pending->key.id = key;
  pending->span.site = operation->site;
  pending->span.thread = operation->thread;
  pending->span.start_ns = pending->resume_ns = operation->time_ns;
  pending->n_dropped = n_dropped;
  pending->is_listed = false;
  pending->has_id = has_id;
  pending->pause_ns = NOT_PAUSED;
  pending->paused_ns = pending->unlisted_paused_ns = 0;

  append_link (&set->by_age, &pending->by_age);
  pending->next = nullptr;
  pending->previous = (PendingSpan *) capture_id_table_insert (&set->latest, &pending->key);
  if (pending->previous != nullptr)
    pending->previous->next = pending;

  if (n_dropped == 0)
    {
      pending->span.slot = event_state->is_nested ? acquire_slot_since (event_state, operation->time_ns)
                                                  : capture_slot_allocator_acquire (&event_state->slots);
      append_link (&async_writer->unlisted, &pending->unlisted);
    }

  return pending;
}

static void
add_pending (const Operation *operation, uint64_t n_dropped)
{
  new_pending (operation, false, get_thread_key (operation), n_dropped);
}

G_ALWAYS_INLINE static inline void
unlink_pending (PendingSet *set, PendingSpan *pending)
{
  remove_link (&pending->by_age);
  if (pending->previous != nullptr)
    pending->previous->next = pending->next;

  if (pending->next != nullptr)
    pending->next->previous = pending->previous;
  else if (pending->previous != nullptr)
    capture_id_table_insert (&set->latest, &pending->previous->key);
  else
    capture_id_table_remove (&set->latest, pending->key.id);
}

G_ALWAYS_INLINE static inline void
remove_pending (const Operation *operation, PendingSpan *pending)
{
  CaptureAsyncWriter *async_writer = operation->event_state->async_writer;
  EventState *event_state = operation->event_state;

  unlink_pending (pending->has_id ? &event_state->with_ids : &event_state->without_ids, pending);
  async_writer->n_open--;

  if (pending->is_listed)
    capture_async_encoder_add_closed (&async_writer->encoder, &pending->span);
  else if (pending->n_dropped == 0)
    remove_link (&pending->unlisted);
  if (pending->n_dropped == 0)
    capture_slot_allocator_release (&event_state->slots, pending->span.slot);

  pending->span.attributes.size = 0;
  if (pending->span.attributes.capacity > MAX_REUSED_ATTRIBUTES_CAPACITY)
    capture_buffer_clear (&pending->span.attributes);
  pending->previous = async_writer->free_list;
  async_writer->free_list = pending;
}

/* Writes a block that lists up to @max_listed of the oldest unlisted spans as open. */
static void
write_block (CaptureWriter *self, CaptureWriterProcess *process, guint max_listed)
{
  CaptureAsyncWriter *async_writer = process->async_writer;
  CaptureLink *unlisted = &async_writer->unlisted;

  for (guint n_listed = 0; n_listed < max_listed && unlisted->next != unlisted; n_listed++)
    {
      PendingSpan *pending = GET_PENDING (unlisted->next, unlisted);

      remove_link (&pending->unlisted);
      pending->is_listed = true;
      capture_async_encoder_add_opened (&async_writer->encoder, &pending->span);
    }

  capture_writer_write_async_block (self, &async_writer->encoder,
                                    (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, process->definition.id });
}

static void
end_pause (PendingSpan *pending, int64_t time_ns)
{
  if (pending->pause_ns == NOT_PAUSED)
    return;

  pending->resume_ns = MAX (time_ns, pending->pause_ns);
  pending->paused_ns += pending->resume_ns - pending->pause_ns;
  if (pending->span.attributes.size < CAPTURE_MAX_ATTRIBUTES_SIZE)
    capture_attributes_put_pause (&pending->span.attributes, pending->pause_ns - pending->span.start_ns,
                                  pending->resume_ns - pending->pause_ns);
  else
    pending->unlisted_paused_ns += pending->resume_ns - pending->pause_ns;
  pending->pause_ns = NOT_PAUSED;
}

G_ALWAYS_INLINE static inline void
finish_pending (const Operation *operation, PendingSpan *pending)
{
  CaptureAsyncEncoder *encoder = &operation->event_state->async_writer->encoder;

  if (pending->pause_ns != NOT_PAUSED)
    end_pause (pending, operation->time_ns);
  if (pending->unlisted_paused_ns > 0)
    capture_attributes_put_unlisted_pauses (&pending->span.attributes, pending->unlisted_paused_ns);

  if (pending->span.slot < CAPTURE_LANE_MAX_ROWS)
    operation->event_state->row_ends_ns[pending->span.slot] = operation->time_ns;

  capture_async_encoder_add (encoder, &pending->span, MAX (operation->time_ns, pending->resume_ns),
                             operation->thread);
  remove_pending (operation, pending);
  if (capture_async_encoder_is_full (encoder))
    write_block (operation->writer, operation->process, MAX_LISTED_PER_FULL_BLOCK);
}

static void
warn (const Operation *operation, CaptureWarningKind kind)
{
  operation->writer->progress.n_unmatched_ends += kind == CAPTURE_WARNING_STOP_UNMATCHED;
  capture_writer_warn (operation->writer, kind, operation->thread, operation->site, operation->site,
                       operation->time_ns);
}

/* At the limit of open spans, counts the start as lost and returns false. */
static inline bool
check_capacity (const Operation *operation)
{
  if (operation->event_state->async_writer->n_open < MAX_OPEN)
    return true;

  capture_writer_count_lost (operation->writer, operation->time_ns, 1);
  warn (operation, CAPTURE_WARNING_TOO_MANY_OPEN);
  return false;
}

static void
add_datum (const Operation *operation, PendingSpan *pending, CaptureValue value)
{
  if (pending == nullptr || pending->n_dropped > 0)
    warn (operation, CAPTURE_WARNING_DATA_UNMATCHED);
  else
    capture_writer_put_datum (operation->writer, &pending->span.attributes, operation->thread,
                              operation->site, pending->span.start_ns, operation->time_ns, value);
}

/* Returns how many of @count starts match stops that have already been seen. */
static uint64_t
consume_unmatched_stops (const Operation *operation, uint64_t count)
{
  uint64_t n_taken = operation->time_ns < operation->event_state->last_unmatched_stop_ns
                         ? MIN (count, operation->event_state->n_unmatched_stops)
                         : 0;

  operation->event_state->n_unmatched_stops -= n_taken;
  return n_taken;
}

static void
add_dropped (const Operation *operation, uint64_t count)
{
  PendingSpan *latest = find_latest (operation);

  if (latest != nullptr && latest->n_dropped > 0)
    latest->n_dropped += count;
  else if (count > 0)
    add_pending (operation, count);
}

/* Stops up to @count of the dropped starts that @pending represents, and returns the number stopped. */
static uint64_t
stop_dropped (const Operation *operation, PendingSpan *pending, uint64_t count)
{
  uint64_t n_dropped = pending->n_dropped;

  if (count < n_dropped)
    pending->n_dropped -= count;
  else
    remove_pending (operation, pending);

  return MIN (count, n_dropped);
}

void
capture_writer_start_span (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  Operation operation = begin_operation (self, thread, site, time_ns);

  if (consume_unmatched_stops (&operation, 1) > 0)
    capture_writer_count_lost (self, operation.time_ns, 1);
  else if (check_capacity (&operation))
    add_pending (&operation, 0);
  else
    add_dropped (&operation, 1);
}

void
capture_writer_stop_span (CaptureWriter *self, guint thread, guint site, int64_t time_ns)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_to_stop (&operation);

  if (pending != nullptr && pending->n_dropped == 0)
    {
      finish_pending (&operation, pending);
      return;
    }

  warn (&operation, CAPTURE_WARNING_STOP_UNMATCHED);
  if (pending != nullptr)
    stop_dropped (&operation, pending, 1);
  else
    {
      operation.event_state->n_unmatched_stops++;
      operation.event_state->last_unmatched_stop_ns = operation.time_ns;
    }
}

G_ALWAYS_INLINE static inline PendingSpan *
add_pending_with_id (const Operation *operation, uint64_t id)
{
  return new_pending (operation, true, id, 0);
}

static bool
may_lack_record (const EventState *event_state, const PendingSpan *pending, CaptureLostIdRecord record)
{
  return pending->span.start_ns < event_state->lost_id_times_ns[record];
}

static void
discard_as_lost (const Operation *operation, PendingSpan *pending)
{
  capture_writer_count_lost (operation->writer, operation->time_ns, 1);
  remove_pending (operation, pending);
}

void
capture_writer_add_lost_id_record (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   CaptureLostIdRecord record)
{
  const CaptureWriterProcess *process =
      g_ptr_array_index (self->processes, capture_writer_get_thread_zones (self, thread)->thread.process);
  const CaptureAsyncWriter *async_writer = process->async_writer;
  EventState *event_state;

  if (site != CAPTURE_ANY_SITE)
    {
      event_state = find_event_state (async_writer, capture_writer_get_site (self, site)->event);
      if (event_state != nullptr)
        event_state->lost_id_times_ns[record] = time_ns;
      return;
    }

  /* The spans of a nested event are detached zones, which have no _ID records. */
  for (guint i = 0; async_writer != nullptr && i < async_writer->event_states->len; i++)
    {
      event_state = g_ptr_array_index (async_writer->event_states, i);
      if (!event_state->is_nested)
        event_state->lost_id_times_ns[record] = time_ns;
    }
}

void
capture_writer_start_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  bool has_lost_ends = operation.event_state->lost_id_times_ns[CAPTURE_LOST_ID_END] > 0;
  PendingSpan *previous = has_lost_ends ? find_by_id (&operation, id) : nullptr;

  if (previous != nullptr && may_lack_record (operation.event_state, previous, CAPTURE_LOST_ID_END))
    discard_as_lost (&operation, previous);
  if (check_capacity (&operation))
    add_pending_with_id (&operation, id);
}

uint64_t
capture_writer_start_detached_span (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t start_ns,
                                    CaptureBuffer *attributes)
{
  Operation operation = begin_operation (self, thread, site, start_ns);
  PendingSpan *pending;

  if (!check_capacity (&operation))
    return 0;

  pending = add_pending_with_id (&operation, ++operation.process->async_writer->n_detached);
  if (attributes != nullptr)
    {
      capture_buffer_clear (&pending->span.attributes);
      pending->span.attributes = *attributes;
      *attributes = (CaptureBuffer){ 0 };
    }

  return pending->key.id;
}

void
capture_writer_stop_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  /* If both an end and a start were dropped, this may be the stop of a later span that reused the id. */
  if (pending == nullptr)
    warn (&operation, CAPTURE_WARNING_STOP_UNMATCHED);
  else if (may_lack_record (operation.event_state, pending, CAPTURE_LOST_ID_PAUSE) ||
           (may_lack_record (operation.event_state, pending, CAPTURE_LOST_ID_END) &&
            may_lack_record (operation.event_state, pending, CAPTURE_LOST_ID_START)))
    discard_as_lost (&operation, pending);
  else
    finish_pending (&operation, pending);
}

/* Pause, resume and cancel add no diagnostic if there is no such span: its stop will. */
void
capture_writer_pause_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  if (pending != nullptr && pending->pause_ns == NOT_PAUSED)
    pending->pause_ns = MAX (operation.time_ns, pending->resume_ns);
}

void
capture_writer_resume_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  if (pending != nullptr)
    end_pause (pending, operation.time_ns);
}

void
capture_writer_cancel_span_id (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  if (pending != nullptr)
    remove_pending (&operation, pending);
}

void
capture_writer_set_span_id_attribute (CaptureWriter *self,
                                      guint thread,
                                      guint site,
                                      int64_t time_ns,
                                      uint64_t id,
                                      const CaptureAttribute *attribute)
{
  capture_writer_put_attribute (self, capture_writer_find_span_attributes (self, thread, site, time_ns, id),
                                thread, site, time_ns, attribute);
}

CaptureBuffer *
capture_writer_find_span_attributes (CaptureWriter *self,
                                     guint thread,
                                     guint site,
                                     int64_t time_ns,
                                     uint64_t id)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  return pending != nullptr ? &pending->span.attributes : nullptr;
}

void
capture_writer_add_datum_id (CaptureWriter *self,
                             guint thread,
                             guint site,
                             int64_t time_ns,
                             uint64_t id,
                             CaptureValue value)
{
  Operation operation = begin_operation (self, thread, site, time_ns);

  add_datum (&operation, find_by_id (&operation, id), value);
}

void
capture_writer_add_span_work (CaptureWriter *self,
                              guint thread,
                              guint site,
                              int64_t time_ns,
                              uint64_t id,
                              uint64_t flops,
                              uint64_t bytes)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  if (pending != nullptr)
    capture_attributes_put_work (&pending->span.attributes, flops, bytes);
}

void
capture_writer_annotate_span_id (CaptureWriter *self,
                                 guint thread,
                                 guint site,
                                 int64_t time_ns,
                                 uint64_t id,
                                 const CaptureAnnotation *annotation)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending = find_by_id (&operation, id);

  if (pending != nullptr)
    capture_writer_put_annotation (self, &pending->span.attributes, pending->span.start_ns, annotation);
}

void
capture_writer_add_lost_starts (CaptureWriter *self,
                                guint thread,
                                guint site,
                                int64_t time_ns,
                                uint64_t count)
{
  Operation operation = begin_operation (self, thread, site, time_ns);

  add_dropped (&operation, count - consume_unmatched_stops (&operation, count));
}

void
capture_writer_add_lost_stops (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t count)
{
  Operation operation = begin_operation (self, thread, site, time_ns);
  PendingSpan *pending;

  while (count > 0 && (pending = find_to_stop (&operation)) != nullptr)
    {
      if (pending->n_dropped > 0)
        {
          count -= stop_dropped (&operation, pending, count);
          continue;
        }

      discard_as_lost (&operation, pending);
      count--;
    }

  if (count > 0)
    {
      operation.event_state->n_unmatched_stops += count;
      operation.event_state->last_unmatched_stop_ns = operation.time_ns;
    }
}

void
capture_writer_add_async_data (CaptureWriter *self,
                               guint thread,
                               guint site,
                               int64_t time_ns,
                               CaptureValue value)
{
  Operation operation = begin_operation (self, thread, site, time_ns);

  add_datum (&operation, find_to_stop (&operation), value);
}

static void
list_open_spans (const PendingSet *set, GArray *spans)
{
  for (CaptureLink *link = set->by_age.next; link != &set->by_age; link = link->next)
    {
      const PendingSpan *pending = GET_PENDING (link, by_age);
      CaptureOpenSpan span = { pending->span.thread, pending->span.start_ns, pending->paused_ns,
                               pending->pause_ns != NOT_PAUSED ? pending->pause_ns : CAPTURE_TIME_MAX };

      if (pending->n_dropped == 0)
        g_array_append_val (spans, span);
    }
}

void
capture_writer_list_open_async_spans (const CaptureWriterProcess *process, guint event, GArray *spans)
{
  const EventState *event_state = find_event_state (process->async_writer, event);

  if (event_state == nullptr)
    return;

  list_open_spans (&event_state->without_ids, spans);
  list_open_spans (&event_state->with_ids, spans);
}

/* Attributes are written when a span finishes. This writes those of the spans that never do. */
static void
update_attributes (CaptureAsyncWriter *async_writer, const PendingSet *set, int64_t end_ns)
{
  for (CaptureLink *link = set->by_age.next; link != &set->by_age; link = link->next)
    {
      PendingSpan *pending = GET_PENDING (link, by_age);

      end_pause (pending, end_ns);
      if (pending->is_listed && pending->span.attributes.size > 0)
        capture_async_encoder_add_opened (&async_writer->encoder, &pending->span);
    }
}

/* Discards the spans that have not stopped since an end was dropped. Those that share an id must be removed
 * latest first. */
static void
discard_spans_without_end (CaptureWriter *self, CaptureWriterProcess *process, EventState *event_state)
{
  Operation operation = { self, process, event_state,
                          .time_ns = event_state->lost_id_times_ns[CAPTURE_LOST_ID_END] };

  for (CaptureLink *link = event_state->with_ids.by_age.previous; link != &event_state->with_ids.by_age;)
    {
      PendingSpan *pending = GET_PENDING (link, by_age);

      link = link->previous;
      if (may_lack_record (event_state, pending, CAPTURE_LOST_ID_END) && pending->next == nullptr)
        discard_as_lost (&operation, pending);
    }
}

void
capture_writer_flush_async_spans (CaptureWriter *self, CaptureWriterProcess *process, bool is_last)
{
  int64_t end_ns =
      process->definition.end_ns != CAPTURE_NO_END ? process->definition.end_ns : self->progress.end_ns;
  CaptureAsyncWriter *async_writer = process->async_writer;

  if (async_writer == nullptr)
    return;

  for (guint i = 0; is_last && i < async_writer->event_states->len; i++)
    {
      EventState *event_state = g_ptr_array_index (async_writer->event_states, i);

      discard_spans_without_end (self, process, event_state);
      update_attributes (async_writer, &event_state->without_ids, end_ns);
      update_attributes (async_writer, &event_state->with_ids, end_ns);
    }

  write_block (self, process, G_MAXUINT);

  /* Release the buffers of ended processes: a server may fork for each request. */
  if (process->definition.end_ns != CAPTURE_NO_END)
    release_buffers (async_writer);
}
