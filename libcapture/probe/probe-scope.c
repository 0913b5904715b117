/* The slow paths of scopes, and each thread's stack of open scopes.
 *
 * The stack mirrors the collector's, so the end of its innermost entry needs only a plain record. Any other
 * end is recorded with the scope's id. The stack may therefore keep entries of scopes that have ended
 * elsewhere: they only send the scopes around them to the slow path, and are evicted when the stack is full.
 */
#include "probe-drop-path.h"

#include <string.h>

/* A thread id of scopes that are not on the stack, such as those whose records are deferred. */
#define UNLISTED UINT64_MAX

/* Twice the writer's maximum depth. */
#define MAX_ENTRIES 131072

#define N_ORPHANS 4096

typedef struct
{
  ProbeRecord hit;
  CaptureImplScopeId id;
  uintptr_t frame;
  uint32_t flags; /* of a function's exit */
} ScopeProbe;

/* A hooked function in a suspended fiber, whose thread has exited. */
typedef struct
{
  CaptureImplOpenScope entry; /* its tag is stored last, and cleared to claim it */
  _Alignas (8) uint64_t thread_id;
  uint32_t epoch;
} Orphan;

/* A ring of N_ORPHANS, or NULL. */
static void *orphans;
static uint32_t n_orphans;

static void
unmap_entries (ProbeScopeStack *stack)
{
  if (stack->mapped_size > 0)
    capture_probe_free (stack->entries, stack->mapped_size);
}

static void
add_orphan (const ProbeScopeStack *stack, const CaptureImplOpenScope *entry)
{
  Orphan *ring = capture_probe_map_once (&orphans, N_ORPHANS * sizeof *ring, capture_probe_allocate);
  Orphan *orphan;

  if (ring == NULL)
    return;

  orphan = &ring[__atomic_fetch_add (&n_orphans, 1, __ATOMIC_RELAXED) % N_ORPHANS];
  __atomic_store_n (&orphan->entry.tag, 0, __ATOMIC_SEQ_CST);
  *orphan = (Orphan){ { entry->start_ticks, entry->frame }, stack->thread_id, stack->epoch };
  __atomic_store_n (&orphan->entry.tag, entry->tag, __ATOMIC_RELEASE);
}

void
capture_probe_scopes_free (ProbeThread *thread)
{
  ProbeScopeStack *stack = &thread->scopes;

  for (const CaptureImplOpenScope *entry = thread->fast.innermost_scope; entry != stack->entries; entry--)
    if (entry->frame != 0 && capture_probe_site_find (entry->tag)->kind == CAPTURE_SITE_FUNCTION)
      add_orphan (stack, entry);

  unmap_entries (stack);
}

void
capture_probe_scopes_join_epoch (ProbeThread *thread, uint32_t epoch, uint32_t number)
{
  ProbeScopeStack *stack = &thread->scopes;

  if (stack->epoch == epoch)
    return;

  if (stack->entries == NULL)
    {
      stack->entries = thread->initial_scopes;
      thread->fast.last_scope = stack->entries + PROBE_N_INITIAL_SCOPES - 1;
    }

  stack->has_evicted = false;
  stack->n_tasks = 0;
  stack->thread_id = thread->fast.id = (uint64_t) capture_probe_segment.generation << 32 | number;
  thread->fast.innermost_scope = stack->entries;
  __atomic_store_n (&stack->epoch, epoch, __ATOMIC_RELEASE);
}

/* Removes the entries of ended scopes. If the stack is still more than half full, doubles its capacity, or
 * else evicts its older half. */
static void
ensure_capacity (ProbeThread *thread)
{
  ProbeScopeStack *stack = &thread->scopes;
  size_t capacity = (size_t) (thread->fast.last_scope - stack->entries) + 1;
  CaptureImplOpenScope *entries = stack->entries;
  CaptureImplOpenScope *larger = NULL;
  size_t depth = 0;
  ProbeGuard guard;
  uint64_t owner;

  capture_probe_guard_enter (&guard);
  owner = capture_probe_threads_lock (thread);

  for (size_t i = 1; i < capacity; i++)
    if (entries[i].tag != 0)
      entries[++depth] = entries[i];

  if (depth > capacity / 2 && capacity < MAX_ENTRIES)
    larger = capture_probe_allocate (2 * capacity * sizeof *entries);

  if (larger != NULL)
    {
      memcpy (larger, entries, (depth + 1) * sizeof *entries);
      unmap_entries (stack);
      stack->entries = larger;
      stack->mapped_size = 2 * capacity * sizeof *entries;
      thread->fast.last_scope = larger + 2 * capacity - 1;
    }
  else if (depth > capacity / 2)
    {
      memmove (entries + 1, entries + 1 + depth - capacity / 2, capacity / 2 * sizeof *entries);
      depth = capacity / 2;
      stack->has_evicted = true;
    }

  thread->fast.innermost_scope = stack->entries + depth;
  capture_probe_threads_unlock (thread, owner);
  capture_probe_guard_leave (&guard);
}

static void
write_begin (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  ScopeProbe *probe = (ScopeProbe *) hit;
  const CaptureImplSite *site = hit->site;
  uint32_t tag;

  capture_probe_chunk_write (thread, epoch, hit);
  tag = __atomic_load_n (&site->tag, __ATOMIC_RELAXED);
  if (tag == 0 || hit->site != site || thread->scopes.epoch != epoch)
    return;

  if (thread->fast.innermost_scope == thread->fast.last_scope)
    ensure_capacity (thread);
  thread->fast.innermost_scope[1] = (CaptureImplOpenScope){ hit->ticks, probe->frame, tag };
  thread->fast.innermost_scope++;
  probe->id.thread_id = thread->scopes.thread_id;
}

void
capture_probe_scopes_write_begin (ProbeThread *thread, uint32_t epoch, CaptureImplSite *site, uint64_t ticks)
{
  write_begin (thread, epoch, &(ScopeProbe){ { site, CAPTURE_IMPL_RECORD_HIT, ticks } }.hit);
}

/* Not inlined, so that the drop path needs no stack frame for the probe. */
__attribute__ ((noinline)) static CaptureImplScopeId
emit_begin (CaptureImplSite *site, uintptr_t frame)
{
  ScopeProbe probe = { { site, CAPTURE_IMPL_RECORD_HIT }, { UNLISTED }, frame };

  if (capture_probe_emit (&probe.hit, write_begin) == 0)
    probe.id.thread_id = 0;
  probe.id.start_ticks = probe.hit.ticks;

  return probe.id;
}

CaptureImplScopeId
capture_impl_v1_enter (CaptureImplSite *site, uintptr_t frame)
{
  ProbeThread *thread = probe_drop_get_thread ();

  if (thread != NULL)
    {
      uint32_t tag = __atomic_load_n (&site->tag, __ATOMIC_ACQUIRE);
      uint64_t ticks = 0;

      if (probe_drop_enter (thread) &&
          CAPTURE_IMPL_LIKELY (thread->fast.innermost_scope != thread->fast.last_scope) &&
          probe_drop_begin (thread, tag, &ticks))
        {
          thread->fast.innermost_scope[1] = (CaptureImplOpenScope){ ticks, frame, tag };
          thread->fast.innermost_scope++;
          probe_drop_leave (thread);
          return (CaptureImplScopeId){ thread->scopes.thread_id, ticks };
        }
      probe_drop_leave (thread);
    }

  return emit_begin (site, frame);
}

static void
pop_ended_entries (ProbeThread *thread)
{
  while (thread->fast.innermost_scope != thread->scopes.entries && thread->fast.innermost_scope->tag == 0)
    thread->fast.innermost_scope--;
}

static void
write_end_with_id (ProbeThread *thread,
                   uint32_t epoch,
                   ProbeRecord hit,
                   CaptureImplScopeId id,
                   uint64_t end_ticks)
{
  const uint64_t words[] = { id.start_ticks, (uint32_t) id.thread_id, end_ticks };

  if (id.thread_id != thread->scopes.thread_id && probe_has_flight_recorder ())
    capture_probe_flight_mark_migrating (__atomic_load_n (&hit.site->tag, __ATOMIC_RELAXED));

  hit.record_kind = CAPTURE_RECORD_PAYLOAD;
  hit.words = words;
  hit.n_words = end_ticks != hit.ticks ? CAPTURE_SCOPE_END_N_WORDS : CAPTURE_SCOPE_END_TICKS;
  capture_probe_chunk_write (thread, epoch, &hit);
}

void
capture_probe_scopes_end_entry (ProbeThread *thread,
                                CaptureImplOpenScope *entry,
                                uint64_t now_ticks,
                                uint64_t end_ticks)
{
  /* The real site may be in a plug-in that has been unloaded. */
  CaptureImplSite site = { entry->tag, CAPTURE_IMPL_SITE_SCOPE };
  ProbeRecord hit = { &site, CAPTURE_IMPL_RECORD_LEAVE, now_ticks };

  if (entry != thread->fast.innermost_scope)
    pop_ended_entries (thread);

  bool is_plain = entry == thread->fast.innermost_scope && end_ticks == now_ticks;

  if (is_plain)
    capture_probe_chunk_write (thread, thread->scopes.epoch, &hit);
  else
    write_end_with_id (thread, thread->scopes.epoch, hit,
                       (CaptureImplScopeId){ thread->scopes.thread_id, entry->start_ticks }, end_ticks);

  /* An overflow has dropped this end, so the collector would apply the next plain one to this scope. */
  if (!is_plain && thread->chunk != NULL && entry->start_ticks < thread->chunk->overflow_ticks)
    {
      entry->frame = 0;
      return;
    }

  entry->tag = 0;
  pop_ended_entries (thread);
}

static void
leave_entry (ProbeThread *thread, CaptureImplOpenScope *entry, uint64_t ticks)
{
  if (entry != thread->fast.innermost_scope && thread->scopes.n_uncertain > 0)
    capture_probe_end_uncertain_scopes (thread, entry, ticks);
  capture_probe_scopes_end_entry (thread, entry, ticks, ticks);
}

static CaptureImplOpenScope *
find_by_id (const ProbeThread *thread, uint32_t tag, uint64_t start_ticks)
{
  CaptureImplOpenScope *entry = thread->fast.innermost_scope;

  for (int i = 0; i < PROBE_MAX_SEARCH_DEPTH && entry != thread->scopes.entries; i++, entry--)
    if (entry->start_ticks == start_ticks && entry->tag == tag)
      return entry;

  return NULL;
}

static void
write_end (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  CaptureImplScopeId id = ((const ScopeProbe *) hit)->id;
  CaptureImplOpenScope *entry =
      thread->scopes.epoch == epoch && id.thread_id == thread->scopes.thread_id
          ? find_by_id (thread, __atomic_load_n (&hit->site->tag, __ATOMIC_RELAXED), id.start_ticks)
          : NULL;

  /* An unlisted scope, like one that began before fork(), is paired by its name. */
  if (entry != NULL)
    leave_entry (thread, entry, hit->ticks);
  else if (id.thread_id >> 32 != capture_probe_segment.generation)
    capture_probe_chunk_write (thread, epoch, hit);
  else
    write_end_with_id (thread, epoch, *hit, id, hit->ticks);
}

__attribute__ ((noinline)) static void
emit_end (CaptureImplSite *site, uint64_t thread_id, uint64_t start_ticks)
{
  ScopeProbe probe = { { site, CAPTURE_IMPL_RECORD_LEAVE }, { thread_id, start_ticks } };

  capture_probe_emit (&probe.hit, write_end);
}

void
capture_impl_v1_leave (CaptureImplSite *site, uint64_t thread_id, uint64_t start_ticks)
{
  ProbeThread *thread = probe_drop_get_thread ();

  if (thread == NULL || thread_id != thread->scopes.thread_id ||
      !probe_drop_scope_end (thread, site, start_ticks))
    emit_end (site, thread_id, start_ticks);
}

/* The search for the entry of a function that is exiting. */
typedef struct
{
  ScopeProbe *probe;
  uint32_t epoch;
  uintptr_t distance; /* between the frames of the exit and of the best entry */
} FrameSearch;

/* Returns UINTPTR_MAX if @entry, which another thread may be changing, cannot be the one sought. */
static uintptr_t
get_frame_distance (const ScopeProbe *probe, const CaptureImplOpenScope *entry)
{
  uint32_t tag = __atomic_load_n (&entry->tag, __ATOMIC_ACQUIRE);
  uintptr_t frame = __atomic_load_n (&entry->frame, __ATOMIC_RELAXED);

  if (tag != __atomic_load_n (&probe->hit.site->tag, __ATOMIC_RELAXED) || tag == 0 || frame == 0)
    return UINTPTR_MAX;
  if (frame < probe->frame)
    return probe->frame - frame;

  return (probe->flags & CAPTURE_EXIT_IS_TAIL_CALL) != 0 ? UINTPTR_MAX : frame - probe->frame;
}

static CaptureImplOpenScope *
find_by_frame (const ProbeThread *thread, FrameSearch *search)
{
  CaptureImplOpenScope *best = NULL;

  search->distance = UINTPTR_MAX;
  if (__atomic_load_n (&thread->scopes.epoch, __ATOMIC_ACQUIRE) != search->epoch)
    return NULL;

  for (CaptureImplOpenScope *entry = __atomic_load_n (&thread->fast.innermost_scope, __ATOMIC_RELAXED);
       entry != thread->scopes.entries && search->distance >= CAPTURE_MAX_FRAME_DISTANCE; entry--)
    {
      uintptr_t distance = get_frame_distance (search->probe, entry);

      if (distance < search->distance)
        {
          best = entry;
          search->distance = distance;
        }
    }

  return best;
}

static bool
take_orphan (const FrameSearch *search)
{
  Orphan *ring = __atomic_load_n (&orphans, __ATOMIC_ACQUIRE);
  uint32_t n_added = __atomic_load_n (&n_orphans, __ATOMIC_RELAXED);
  uint32_t tag = __atomic_load_n (&search->probe->hit.site->tag, __ATOMIC_RELAXED);

  for (uint32_t i = 0; ring != NULL && i < n_added && i < N_ORPHANS; i++)
    if (get_frame_distance (search->probe, &ring[i].entry) < CAPTURE_MAX_FRAME_DISTANCE &&
        ring[i].epoch == search->epoch)
      {
        search->probe->id = (CaptureImplScopeId){ ring[i].thread_id, ring[i].entry.start_ticks };
        return __atomic_exchange_n (&ring[i].entry.tag, 0, __ATOMIC_ACQ_REL) == tag;
      }

  return false;
}

/* The entry stays on its stack, where it prevents a plain end until the collector has read this one. */
static bool
take_from_other_thread (ProbeThread *thread, void *data)
{
  FrameSearch *search = data;
  CaptureImplOpenScope *entry = find_by_frame (thread, search);

  if (search->distance >= CAPTURE_MAX_FRAME_DISTANCE)
    return false;

  search->probe->id = (CaptureImplScopeId){ thread->scopes.thread_id, entry->start_ticks };
  __atomic_store_n (&entry->frame, 0, __ATOMIC_RELAXED);
  return true;
}

static bool
find_on_other_threads (const ProbeThread *thread, FrameSearch *search)
{
  ProbeGuard guard;
  bool is_found;

  if (__atomic_load_n (&capture_probe_segment.header->n_threads, __ATOMIC_RELAXED) ==
          (thread->scopes.epoch != 0) ||
      (search->distance != UINTPTR_MAX && capture_probe_is_on_thread_stack (thread, search->probe->frame)))
    return false;

  capture_probe_guard_enter (&guard);
  is_found = capture_probe_threads_visit (thread, take_from_other_thread, search) || take_orphan (search);
  capture_probe_guard_leave (&guard);

  return is_found;
}

static void
write_exit (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  ScopeProbe *probe = (ScopeProbe *) hit;
  FrameSearch search = { probe, epoch };
  CaptureImplOpenScope *entry = find_by_frame (thread, &search);

  /* The collector has the functions that a task had open when it was last left. */
  if (search.distance >= CAPTURE_MAX_FRAME_DISTANCE && thread->scopes.epoch == epoch &&
      thread->scopes.n_tasks > 0 && (entry == NULL || probe_scope_precedes_task (thread, entry)))
    {
      capture_probe_chunk_write (thread, epoch, hit);
      return;
    }

  /* A distant entry is either another fiber's, or that of a function with a large frame. */
  if (search.distance >= CAPTURE_MAX_FRAME_DISTANCE && find_on_other_threads (thread, &search))
    write_end_with_id (thread, epoch, *hit, probe->id, hit->ticks);
  else if (entry != NULL)
    leave_entry (thread, entry, hit->ticks);
  else if ((probe->flags & CAPTURE_EXIT_MAY_BE_UNLISTED) != 0 &&
           (thread->scopes.has_evicted || epoch == capture_probe_segment.fork_epoch ||
            __atomic_load_n (&hit->site->tag, __ATOMIC_RELAXED) == 0))
    capture_probe_chunk_write (thread, epoch, hit);
}

void
capture_impl_v1_leave_frame (CaptureImplSite *site, uintptr_t frame, uint32_t flags)
{
  ProbeThread *thread = probe_drop_get_thread ();
  const CaptureImplOpenScope *innermost = thread != NULL ? thread->fast.innermost_scope : NULL;

  if (innermost == NULL || frame - innermost->frame >= CAPTURE_MAX_FRAME_DISTANCE ||
      !probe_drop_scope_end (thread, site, innermost->start_ticks))
    capture_probe_emit (
        &(ScopeProbe){ { site, CAPTURE_IMPL_RECORD_LEAVE }, .frame = frame, .flags = flags }.hit, write_exit);
}
