/* Implements capture-writer-observed.h. Each state or sample is a path of sites, and is written as the ends
 * and begins that turn the stream's open spans into that path. */
#include "capture-observed-sites-private.h"
#include "capture-zone-replay-private.h"

/* After this many state changes of a thread, its intervals are multiples of STATE_RESOLUTION_NS. The low byte
 * of each time delta, which would be noise, then compresses to almost nothing. */
constexpr uint64_t N_EXACT_STATE_CHANGES = 1024;
constexpr int64_t STATE_RESOLUTION_NS = 256;

/* A thread that runs zones in a polled or page-faulting interval may run millions. After this many changes in
 * one interval, a zone is copied only if it is innermost for MIN_COPIED_ZONE_NS. */
constexpr guint N_EXACT_ZONE_CHANGES = 256;
constexpr int64_t MIN_COPIED_ZONE_NS = 10'000;

constexpr guint MAX_COPIED_ZONES = CAPTURE_MAX_DEPTH - CAPTURE_MAX_STACK_FRAMES - 4;

/* A thread that has this many and no state yet is taken to be unobserved. */
constexpr guint MAX_PENDING_COLLECTIONS = 65536;

/* The start or the stop of a garbage collection. */
typedef struct
{
  int64_t time_ns;
  int generation;
} CollectionChange;

struct _CaptureObservedThread
{
  guint id;
  bool is_listed;     /* in the writer's active_observed_threads */
  bool has_new_state; /* since the last flush */
  bool has_new_sample;
  bool has_ended; /* after its last state */

  /* States and samples are in order only among themselves, so each has a position in the zone stream. */
  CaptureZoneReplay state_replay;
  CaptureZoneReplay sample_replay;

  CaptureThreadState state;
  int64_t state_ns; /* the time up to which the state's zones are copied, not rounded */
  uint64_t n_state_changes;
  bool has_zones;      /* the state is stored with its zones */
  guint zone_level;    /* the number of spans around those zones */
  GArray *stack_sites; /* of the blocked stack */

  GQueue collection_changes; /* those that the states have not reached yet */
  int generation;            /* at state_ns, or CAPTURE_NO_COLLECTION */
  bool can_collect;          /* the state is running or unknown, and has no stall of its own */
};

void
capture_observed_thread_free (gpointer data)
{
  CaptureObservedThread *self = data;

  if (self == nullptr)
    return;

  capture_zone_replay_clear (&self->state_replay);
  capture_zone_replay_clear (&self->sample_replay);
  g_array_unref (self->stack_sites);
  g_queue_clear_full (&self->collection_changes, g_free);
  g_free (self);
}

static CaptureObservedThread *
activate_thread (CaptureWriter *self, guint id)
{
  GPtrArray *threads = self->observed_threads;

  if (id >= threads->len)
    g_ptr_array_set_size (threads, (int) id + 1);
  if (threads->pdata[id] == nullptr)
    {
      CaptureObservedThread thread = { .id = id,
                                       .stack_sites = g_array_new (false, false, sizeof (guint)),
                                       .generation = CAPTURE_NO_COLLECTION,
                                       .can_collect = true };

      threads->pdata[id] = g_memdup2 (&thread, sizeof thread);
    }

  CaptureObservedThread *thread = threads->pdata[id];
  if (!thread->is_listed)
    g_ptr_array_add (self->active_observed_threads, thread);
  thread->is_listed = true;
  thread->has_ended = false;

  return thread;
}

static CaptureZoneWriter *
ensure_stream (CaptureWriter *self, const CaptureObservedThread *thread, CaptureStreamKind kind)
{
  return capture_writer_ensure_zones (self, (CaptureStreamId){ kind, thread->id });
}

static void
pop_to_level (CaptureWriter *self, CaptureZoneWriter *stream, guint level, int64_t time_ns)
{
  while (stream->depth > level)
    capture_writer_pop_zone (self, stream, CAPTURE_OPCODE_END, time_ns);
}

/* Returns how many of @sites are open in @stream, from @level inwards. */
static guint
count_open_sites (const CaptureZoneWriter *stream, guint level, const guint *sites, guint n_sites)
{
  guint n_open = 0;

  while (n_open < n_sites && level + n_open < stream->depth &&
         stream->stack[level + n_open].site == sites[n_open])
    n_open++;

  return n_open;
}

/* Makes the zones of @replay, followed by @frame_sites, the spans of @stream from @level inwards. */
static void
set_open_spans (CaptureWriter *self,
                CaptureZoneWriter *stream,
                guint level,
                const CaptureZoneReplay *replay,
                const guint *frame_sites,
                guint n_frames,
                int64_t time_ns)
{
  guint n_zones = MIN (replay->depth, MAX_COPIED_ZONES);
  guint n_kept = count_open_sites (stream, level, replay->sites, n_zones);

  if (n_kept == n_zones)
    n_kept += count_open_sites (stream, level + n_zones, frame_sites, n_frames);

  pop_to_level (self, stream, level + n_kept, time_ns);
  for (guint i = n_kept; i < n_zones + n_frames; i++)
    capture_writer_push_zone (self, stream, i < n_zones ? replay->sites[i] : frame_sites[i - n_zones],
                              time_ns);
}

static void
set_state_zones (CaptureWriter *self, CaptureObservedThread *thread, int64_t time_ns)
{
  set_open_spans (self, ensure_stream (self, thread, CAPTURE_STREAM_THREAD_STATES), thread->zone_level,
                  &thread->state_replay, (const guint *) (void *) thread->stack_sites->data,
                  thread->stack_sites->len, time_ns);
}

/* Copies the zone changes within the current state, before @to_ns. A thread that is off the CPU makes none,
 * but polled times are approximate, and page faults happen while it runs. */
static void
copy_zone_changes (CaptureWriter *self, CaptureObservedThread *thread, int64_t to_ns)
{
  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread->id);
  CaptureZoneWriter *stream = ensure_stream (self, thread, CAPTURE_STREAM_THREAD_STATES);
  CaptureZoneReplay *replay = &thread->state_replay;

  if (!thread->has_zones || zones->last_ns <= thread->state_ns)
    return;

  int64_t next_ns = capture_zone_replay_seek (replay, self, zones, thread->state_ns);
  for (guint n_changes = 0; next_ns < to_ns; n_changes += n_changes < N_EXACT_ZONE_CHANGES)
    {
      int64_t time_ns = next_ns;

      next_ns = capture_zone_replay_seek (replay, self, zones, time_ns);
      if (n_changes < N_EXACT_ZONE_CHANGES || MIN (next_ns, to_ns) - time_ns >= MIN_COPIED_ZONE_NS)
        set_state_zones (self, thread, time_ns);
      else
        pop_to_level (self, stream,
                      thread->zone_level +
                          count_open_sites (stream, thread->zone_level, replay->sites, replay->depth),
                      time_ns);
    }

  thread->state_ns = MAX (thread->state_ns, to_ns - 1);
}

/* Rounds the start of an interval that has zones up, and its end down, so that it stays inside them. */
static int64_t
round_state_time (const CaptureObservedThread *thread, int64_t time_ns, bool will_have_zones)
{
  int64_t excess_ns = time_ns % STATE_RESOLUTION_NS;

  if (thread->n_state_changes < N_EXACT_STATE_CHANGES || excess_ns == 0)
    return time_ns;

  return time_ns - excess_ns + (will_have_zones && !thread->has_zones ? STATE_RESOLUTION_NS : 0);
}

static void
push_stall (CaptureWriter *self, CaptureZoneWriter *stream, const CaptureStateChange *change, int64_t time_ns)
{
  static const CaptureStall page_faults = { .kind = CAPTURE_CAUSE_PAGE_FAULTS };

  capture_writer_push_zone (
      self, stream,
      capture_writer_intern_stall (self, change->stall != nullptr ? change->stall : &page_faults), time_ns);
  if (change->n_page_faults > 0)
    capture_writer_ensure_attributes (self, &stream->stack[stream->depth - 1])->flops = change->n_page_faults;
}

static void
write_state (CaptureWriter *self,
             CaptureObservedThread *thread,
             int64_t time_ns,
             const CaptureStateChange *change)
{
  guint thread_id = thread->id;
  CaptureZoneWriter *stream = ensure_stream (self, thread, CAPTURE_STREAM_THREAD_STATES);
  bool is_known = change->state != CAPTURE_THREAD_UNKNOWN;
  bool has_stall = change->stall != nullptr || change->n_page_faults > 0;
  bool has_zones = has_stall || (is_known && change->state != CAPTURE_THREAD_RUNNING);

  if (!is_known && !has_stall && thread->state == CAPTURE_THREAD_UNKNOWN && !thread->has_zones)
    return;

  time_ns = CLAMP (time_ns, thread->state_ns, CAPTURE_MAX_TIME_NS);
  copy_zone_changes (self, thread, time_ns);

  int64_t rounded_ns = MAX (round_state_time (thread, time_ns, has_zones), stream->last_ns);
  capture_writer_extend_thread (self, thread_id, rounded_ns);
  pop_to_level (self, stream, change->state == thread->state && (is_known || has_stall) ? 1 : 0, rounded_ns);
  if ((is_known || has_stall) && stream->depth == 0)
    capture_writer_push_zone (self, stream, capture_writer_intern_thread_state (self, change->state),
                              rounded_ns);
  if (has_stall)
    push_stall (self, stream, change, rounded_ns);

  thread->state = change->state;
  thread->state_ns = time_ns;
  thread->n_state_changes++;
  thread->has_new_state = true;
  thread->has_zones = has_zones;
  thread->zone_level = stream->depth;
  g_array_set_size (thread->stack_sites, 0);
  if (!has_zones)
    return;

  if (change->stack.n_frames > 0)
    capture_writer_intern_stack (self, &change->stack, thread->stack_sites);
  capture_zone_replay_seek (&thread->state_replay, self, capture_writer_get_thread_zones (self, thread_id),
                            time_ns);
  set_state_zones (self, thread, rounded_ns);
}

/* Writes @state, with the thread's garbage collection if it is in one. */
static void
write_collecting_state (CaptureWriter *self,
                        CaptureObservedThread *thread,
                        int64_t time_ns,
                        CaptureThreadState state)
{
  CaptureStall stall = { .kind = CAPTURE_CAUSE_GC, .generation = (guint) thread->generation };

  write_state (
      self, thread, time_ns,
      &(CaptureStateChange){ state, thread->generation != CAPTURE_NO_COLLECTION ? &stall : nullptr });
}

static void
write_collections (CaptureWriter *self, CaptureObservedThread *thread, int64_t to_ns)
{
  const CollectionChange *next;

  while ((next = g_queue_peek_head (&thread->collection_changes)) != nullptr && next->time_ns <= to_ns)
    {
      g_autofree CollectionChange *change = g_queue_pop_head (&thread->collection_changes);
      bool has_changed = change->generation != thread->generation;

      thread->generation = change->generation;
      if (has_changed && thread->can_collect)
        write_collecting_state (self, thread, change->time_ns, thread->state);
    }
}

/* Writes the collections for which no state is to be expected. */
static void
write_unobserved_collections (CaptureWriter *self, CaptureObservedThread *thread, bool is_last)
{
  if (is_last || !self->expects_thread_states ||
      (thread->state == CAPTURE_THREAD_UNKNOWN &&
       thread->collection_changes.length > MAX_PENDING_COLLECTIONS))
    write_collections (self, thread, CAPTURE_TIME_MAX);
}

void
capture_writer_set_thread_state (CaptureWriter *self,
                                 guint thread_id,
                                 int64_t time_ns,
                                 const CaptureStateChange *change)
{
  g_return_if_fail (change->state < CAPTURE_N_THREAD_STATES);

  CaptureObservedThread *thread = activate_thread (self, thread_id);

  write_collections (self, thread, time_ns);
  thread->can_collect =
      change->state == CAPTURE_THREAD_UNKNOWN ||
      (change->state == CAPTURE_THREAD_RUNNING && change->stall == nullptr && change->n_page_faults == 0);
  if (thread->can_collect)
    write_collecting_state (self, thread, time_ns, change->state);
  else
    write_state (self, thread, time_ns, change);
}

void
capture_writer_expect_thread_states (CaptureWriter *self)
{
  self->expects_thread_states = true;
}

void
capture_writer_set_collection (CaptureWriter *self, guint thread_id, int64_t time_ns, int generation)
{
  CollectionChange change = { time_ns, generation };

  if (generation != CAPTURE_NO_COLLECTION ||
      (thread_id < self->observed_threads->len && self->observed_threads->pdata[thread_id] != nullptr))
    g_queue_push_tail (&activate_thread (self, thread_id)->collection_changes,
                       g_memdup2 (&change, sizeof change));
}

void
capture_writer_add_sample (CaptureWriter *self,
                           guint thread_id,
                           int64_t time_ns,
                           int64_t period_ns,
                           const CaptureStack *stack)
{
  CaptureObservedThread *thread = activate_thread (self, thread_id);
  const CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread_id);
  CaptureZoneWriter *stream = ensure_stream (self, thread, CAPTURE_STREAM_SAMPLES);
  GArray *sites = self->sample_sites;

  time_ns = CLAMP (time_ns, stream->last_ns, CAPTURE_MAX_TIME_NS);
  period_ns = CLAMP (period_ns, 0, CAPTURE_MAX_TIME_NS);
  capture_writer_extend_thread (self, thread_id, time_ns);
  thread->has_new_sample = true;

  /* Frames continue across the jitter of the sampling timer, but not across a missing sample. */
  int64_t start_ns = MAX (time_ns - period_ns, zones->thread.start_ns);
  if (start_ns - stream->last_ns > period_ns / 2)
    pop_to_level (self, stream, 0, stream->last_ns);

  g_array_set_size (sites, 0);
  capture_writer_intern_stack (self, stack, sites);

  /* As in a range, a zone's start is exclusive and its end inclusive. */
  capture_zone_replay_seek (&thread->sample_replay, self, zones, time_ns - 1);
  set_open_spans (self, stream, 0, &thread->sample_replay, (const guint *) (void *) sites->data,
                  sites->len - 1, stream->depth > 0 ? stream->last_ns : start_ns);
  capture_writer_push_zone (self, stream, g_array_index (sites, guint, sites->len - 1), start_ns);
  capture_writer_pop_zone (self, stream, CAPTURE_OPCODE_END, time_ns);
}

static void
release_stream (CaptureWriter *self, CaptureZoneWriter *stream, CaptureZoneReplay *replay)
{
  capture_writer_release_zones (self, stream, false);
  capture_zone_replay_clear (replay);
}

static void
release_states (CaptureWriter *self, CaptureObservedThread *thread)
{
  release_stream (self, ensure_stream (self, thread, CAPTURE_STREAM_THREAD_STATES), &thread->state_replay);
}

/* An open frame would appear to last until the end of the thread. */
static void
release_samples (CaptureWriter *self, CaptureObservedThread *thread)
{
  CaptureZoneWriter *stream = ensure_stream (self, thread, CAPTURE_STREAM_SAMPLES);

  pop_to_level (self, stream, 0, stream->last_ns);
  release_stream (self, stream, &thread->sample_replay);
}

void
capture_writer_release_observed_thread (CaptureWriter *self, guint thread_id)
{
  CaptureObservedThread *thread =
      thread_id < self->observed_threads->len ? self->observed_threads->pdata[thread_id] : nullptr;

  if (thread == nullptr)
    return;

  write_unobserved_collections (self, thread, false);
  release_states (self, thread);
  release_samples (self, thread);
  thread->has_ended = thread->state == CAPTURE_THREAD_UNKNOWN && thread->n_state_changes > 0 &&
                      thread->collection_changes.length == 0;
}

static void
free_stream (CaptureWriter *self, CaptureStreamKind kind, guint thread_id)
{
  g_clear_pointer (&self->zone_writers[kind]->pdata[thread_id], capture_zone_writer_free);
}

void
capture_writer_free_ended_observed_threads (CaptureWriter *self)
{
  GPtrArray *active = self->active_observed_threads;

  for (guint i = active->len; i-- > 0;)
    {
      const CaptureObservedThread *thread = active->pdata[i];

      if (!thread->has_ended)
        continue;

      free_stream (self, CAPTURE_STREAM_THREAD_STATES, thread->id);
      free_stream (self, CAPTURE_STREAM_SAMPLES, thread->id);
      g_clear_pointer (&self->observed_threads->pdata[thread->id], capture_observed_thread_free);
      g_ptr_array_remove_index_fast (active, i);
    }
}

void
capture_writer_release_observed_process (CaptureWriter *self, guint process)
{
  for (guint i = 0; i < self->active_observed_threads->len; i++)
    {
      const CaptureObservedThread *thread = self->active_observed_threads->pdata[i];

      if (capture_writer_get_thread_zones (self, thread->id)->thread.process == process)
        capture_writer_release_observed_thread (self, thread->id);
    }
}

void
capture_writer_flush_observed_threads (CaptureWriter *self, bool is_last)
{
  GPtrArray *active = self->active_observed_threads;
  guint n_active = 0;

  for (guint id = 0; is_last && id < self->observed_threads->len; id++)
    if (self->observed_threads->pdata[id] != nullptr)
      {
        write_unobserved_collections (self, activate_thread (self, id), true);
        copy_zone_changes (self, activate_thread (self, id), CAPTURE_MAX_TIME_NS + 1);
      }

  for (guint i = 0; i < active->len; i++)
    {
      CaptureObservedThread *thread = active->pdata[i];

      write_unobserved_collections (self, thread, is_last);
      if (is_last || !thread->has_new_state)
        release_states (self, thread);
      if (is_last || !thread->has_new_sample)
        release_samples (self, thread);

      thread->is_listed = thread->has_new_state || thread->has_new_sample;
      thread->has_new_state = thread->has_new_sample = false;
      if (thread->is_listed)
        active->pdata[n_active++] = thread;
    }

  g_ptr_array_set_size (active, (int) n_active);
}
