/* Allocates the library's private memory, with mmap() or, where a sandbox forbids that, from a reserve. It
 * maps little at a time, because RLIMIT_AS and mlockall() count address space whether or not it is used. */
#include "probe-private.h"

#include <errno.h>

/* The states of about 300 threads. */
#define RESERVE_SIZE ((size_t) 32 * 1024 * 1024)

#define SLAB_SIZE ((size_t) 256 * 1024)
#define ALIGNMENT 16

/* The start of a mapping from which memory is taken in order, and never returned. */
typedef struct
{
  _Alignas (ALIGNMENT) size_t size;
  size_t n_used;
} Arena;

static Arena *reserve;
static Arena *current_slab;

static Arena *
init_arena (Arena *self, size_t size)
{
  if (self != NULL)
    *self = (Arena){ size, sizeof *self };

  return self;
}

static void *
allocate_from_arena (Arena *self, size_t size)
{
  size_t offset;

  if (self == NULL)
    return NULL;

  size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  offset = __atomic_load_n (&self->n_used, __ATOMIC_RELAXED);
  do
    if (size > self->size - offset)
      return NULL;
  while (!__atomic_compare_exchange_n (&self->n_used, &offset, offset + size, true, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED));

  return (char *) self + offset;
}

void
capture_probe_memory_map_reserve (void)
{
  uint64_t budget = capture_probe_get_address_space_budget ();
  size_t size = budget < RESERVE_SIZE ? (size_t) budget : RESERVE_SIZE;

  if (__atomic_load_n (&reserve, __ATOMIC_ACQUIRE) == NULL)
    __atomic_store_n (&reserve, init_arena (capture_platform_map_private (size), size), __ATOMIC_RELEASE);
}

/* The reserve is not wiped by fork(), but a child that cannot map memory is never recorded. */
static void *
allocate (size_t size, bool wipes_on_fork)
{
  void *memory = capture_platform_map_private (size);

  if (memory == NULL)
    return allocate_from_arena (__atomic_load_n (&reserve, __ATOMIC_ACQUIRE), size);

  if (wipes_on_fork)
    capture_platform_wipe_on_fork (memory, size);
  return memory;
}

void *
capture_probe_allocate (size_t size)
{
  return allocate (size, true);
}

void *
capture_probe_allocate_inherited (size_t size)
{
  return allocate (size, false);
}

void
capture_probe_free (void *memory, size_t size)
{
  const Arena *arena = __atomic_load_n (&reserve, __ATOMIC_ACQUIRE);

  if ((arena == NULL || (uintptr_t) memory - (uintptr_t) arena >= arena->size) &&
      capture_probe_may_call (PROBE_CALLS_MAP))
    capture_platform_unmap (memory, size);
}

void *
capture_impl_v1_allocate (size_t size)
{
  Arena *slab = __atomic_load_n (&current_slab, __ATOMIC_ACQUIRE);
  void *memory = allocate_from_arena (slab, size);
  ProbeGuard guard;
  int saved_errno;

  if (memory != NULL)
    return memory;

  saved_errno = errno;
  capture_probe_guard_enter (&guard);
  if (size > SLAB_SIZE / 4)
    memory = allocate (size, false);
  else if ((slab = init_arena (allocate (SLAB_SIZE, false), SLAB_SIZE)) != NULL)
    {
      /* Of two threads that race, one abandons its slab. */
      memory = allocate_from_arena (slab, size);
      __atomic_store_n (&current_slab, slab, __ATOMIC_RELEASE);
    }
  capture_probe_guard_leave (&guard);
  errno = saved_errno;

  return memory;
}

void *
capture_probe_map_once (void **location, size_t size, void *(*map) (size_t size))
{
  void *current = __atomic_load_n (location, __ATOMIC_ACQUIRE);
  ProbeGuard guard;
  int saved_errno;
  void *created;

  if (current != NULL)
    return current;

  saved_errno = errno;
  capture_probe_guard_enter (&guard);
  created = map (size);
  if (created != NULL &&
      __atomic_compare_exchange_n (location, &current, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    current = created;
  else if (created != NULL)
    capture_probe_free (created, size);
  capture_probe_guard_leave (&guard);
  errno = saved_errno;

  return current;
}
