/* Reclaims the state and the chunk of threads that exited without releasing them.
 *
 * libc calls free() after a thread's last destructor, so this happens to every thread of a program whose
 * free() has a probe. Each thread state is registered here, and each registration checks a few others. The
 * registry also lets a thread search the scope stacks of the others. */
#include "probe-private.h"

#include <string.h>

#define N_SLOTS 16384

/* More than 1, so that dead threads never greatly outnumber live ones. */
#define N_CHECKS 2

#define N_SPINS 10000

/* Where an unknown filter may forbid the check, this many states may accumulate first. */
#define MAX_UNCHECKED_SLOTS 256

#define OWNER_CHANGING UINT64_MAX

typedef struct
{
  uint64_t owner; /* a serial number (tids are reused), then the tid; 0 if the slot is free */
  ProbeThread *thread;
} Slot;

typedef struct
{
  uint32_t n_used; /* slots from this index on have never been used */
  uint32_t next_check;
  uint32_t serial;
  _Alignas (8) Slot slots[N_SLOTS];
} Registry;

static void *registry;

static bool
lock_slot (Slot *slot, uint64_t owner)
{
  return __atomic_compare_exchange_n (&slot->owner, &owner, OWNER_CHANGING, false, __ATOMIC_ACQUIRE,
                                      __ATOMIC_RELAXED);
}

static void
reclaim_if_dead (Slot *slot)
{
  uint64_t owner = __atomic_load_n (&slot->owner, __ATOMIC_RELAXED);

  if (owner == 0 || owner == OWNER_CHANGING ||
      !capture_platform_thread_has_exited (capture_probe_segment.pid, (uint32_t) owner) ||
      !lock_slot (slot, owner))
    return;

  capture_probe_chunk_close_for_dead_thread (slot->thread);
  capture_probe_scopes_free (slot->thread);
  capture_probe_delay_free (slot->thread);
  capture_probe_free (slot->thread, sizeof *slot->thread);
  __atomic_store_n (&slot->owner, 0, __ATOMIC_RELEASE);
}

void
capture_probe_dead_threads_register (ProbeThread *thread)
{
  uint32_t n_used;
  Registry *self;

  /* A child of vfork() has a tid of its own, but makes the state for a thread of its parent's. */
  if ((capture_probe_may_call (PROBE_CALLS_PROCESS) &&
       capture_platform_get_pid () != capture_probe_segment.pid) ||
      (self = capture_probe_map_once (&registry, sizeof *self, capture_probe_allocate)) == NULL)
    return;

  n_used = __atomic_load_n (&self->n_used, __ATOMIC_RELAXED);
  if (n_used > MAX_UNCHECKED_SLOTS || capture_probe_may_call (PROBE_CALLS_OPTIONAL))
    for (uint32_t i = 0; i < N_CHECKS && i < n_used; i++)
      reclaim_if_dead (&self->slots[__atomic_fetch_add (&self->next_check, 1, __ATOMIC_RELAXED) % n_used]);

  for (uint32_t i = 0; i < N_SLOTS && thread->slot_plus_1 == 0; i++)
    if (__atomic_load_n (&self->slots[i].owner, __ATOMIC_RELAXED) == 0 && lock_slot (&self->slots[i], 0))
      {
        uint64_t serial = __atomic_fetch_add (&self->serial, 1, __ATOMIC_RELAXED);

        thread->slot_plus_1 = i + 1;
        self->slots[i].thread = thread;
        __atomic_store_n (&self->slots[i].owner, serial << 32 | capture_platform_get_tid (),
                          __ATOMIC_RELEASE);
      }

  while (n_used < thread->slot_plus_1 &&
         !__atomic_compare_exchange_n (&self->n_used, &n_used, thread->slot_plus_1, true, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED))
    continue;
}

/* Returns the owner of the slot, which is then locked, or 0 if it is free. A holder has its signals blocked,
 * and waits for nothing. */
static uint64_t
wait_for_slot (Slot *slot)
{
  for (unsigned n_attempts = 1;; n_attempts++)
    {
      uint64_t owner = __atomic_load_n (&slot->owner, __ATOMIC_RELAXED);

      if (owner == 0 || (owner != OWNER_CHANGING && lock_slot (slot, owner)))
        return owner;
      if (n_attempts <= N_SPINS)
        continue;
      if (capture_platform_are_other_threads_terminated ())
        return 0;
      capture_platform_sleep_us (10);
    }
}

uint64_t
capture_probe_threads_lock (const ProbeThread *thread)
{
  Registry *self = __atomic_load_n (&registry, __ATOMIC_ACQUIRE);

  return thread->slot_plus_1 != 0 ? wait_for_slot (&self->slots[thread->slot_plus_1 - 1]) : 0;
}

void
capture_probe_threads_unlock (const ProbeThread *thread, uint64_t owner)
{
  Registry *self = __atomic_load_n (&registry, __ATOMIC_ACQUIRE);

  if (thread->slot_plus_1 != 0)
    __atomic_store_n (&self->slots[thread->slot_plus_1 - 1].owner, owner, __ATOMIC_RELEASE);
}

void
capture_probe_dead_threads_unregister (const ProbeThread *thread)
{
  capture_probe_threads_lock (thread);
  capture_probe_threads_unlock (thread, 0);
}

bool
capture_probe_threads_visit (const ProbeThread *self,
                             bool (*visit) (ProbeThread *thread, void *data),
                             void *data)
{
  Registry *all = __atomic_load_n (&registry, __ATOMIC_ACQUIRE);
  uint32_t n_used = all != NULL ? __atomic_load_n (&all->n_used, __ATOMIC_RELAXED) : 0;
  bool is_done = false;

  for (uint32_t i = 0; i < n_used && !is_done; i++)
    {
      uint64_t owner = i + 1 != self->slot_plus_1 ? wait_for_slot (&all->slots[i]) : 0;

      if (owner == 0)
        continue;

      is_done = visit (all->slots[i].thread, data);
      __atomic_store_n (&all->slots[i].owner, owner, __ATOMIC_RELEASE);
    }

  return is_done;
}

void
capture_probe_dead_threads_reset (void)
{
  Registry *self = registry;

  if (self != NULL && self->n_used > 0)
    memset (self, 0, offsetof (Registry, slots) + self->n_used * sizeof (Slot));
}
