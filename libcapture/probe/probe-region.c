/* Maps the parts of the segment as they are used, so that the program's address space grows only with the
 * collector's backlog.
 *
 * A mapping cannot grow in place, so each view of a region is a new mapping that reaches twice as far as the
 * previous one. Earlier views stay mapped, and all are coherent, because the memory is shared. */
#include "probe-private.h"

#include <errno.h>

/* The library's share of a limited address space is 1/BUDGET_DIVISOR, but at least MIN_BUDGET. */
#define BUDGET_DIVISOR 32
#define MIN_BUDGET (UINT64_C (1024) * 1024)

/* A range of offsets in the segment, whose start is page-aligned. */
typedef struct
{
  uint64_t start;
  size_t size;
} FileRange;

uint64_t
capture_probe_get_address_space_budget (void)
{
  uint64_t limit = capture_platform_get_address_space_limit ();

  if (limit == UINT64_MAX)
    return UINT64_MAX;

  return limit / BUDGET_DIVISOR > MIN_BUDGET ? limit / BUDGET_DIVISOR : MIN_BUDGET;
}

/* Returns the offset in the region at which view @index ends. */
static size_t
get_view_end (const ProbeRegion *self, unsigned index)
{
  uint64_t end = index == 0 ? 1 : (uint64_t) PROBE_FIRST_VIEW_SIZE << (index - 1);

  return end < self->size || index == 0 ? (size_t) end : self->size;
}

/* A view starts within the previous one, from which it can be duplicated without a descriptor. */
static FileRange
get_view_range (const ProbeRegion *self, unsigned index)
{
  uint64_t start =
      self->offset + (index == 0 || self->is_contiguous ? 0 : get_view_end (self, index - 1) - 1);

  start -= start % capture_platform_get_page_size ();
  return (FileRange){ start, (size_t) (self->offset + get_view_end (self, index) - start) };
}

/* Returns the address of @file_offset in a view whose address for the region's start is @base. */
static void *
get_address (const ProbeRegion *self, uintptr_t base, uint64_t file_offset)
{
  return (void *) (base + (uintptr_t) (file_offset - self->offset)); /* NOLINT(performance-no-int-to-ptr) */
}

static uintptr_t
get_base (const ProbeRegion *self, const void *memory, FileRange range)
{
  return (uintptr_t) memory + (uintptr_t) (self->offset - range.start);
}

bool
capture_probe_region_init (ProbeRegion *self, int fd, uint64_t offset, uint64_t size, bool is_contiguous)
{
  FileRange range;
  void *memory;

  *self = (ProbeRegion){ .offset = offset, .size = (size_t) size, .is_contiguous = is_contiguous };
  range = get_view_range (self, 0);
  memory = capture_platform_map_file (fd, range.start, range.size);
  if (memory == NULL)
    return false;

  self->views[0] = get_base (self, memory, range);
  return true;
}

void
capture_probe_region_unmap (const ProbeRegion *self)
{
  for (unsigned i = 0; i < PROBE_MAX_VIEWS && self->views[i] != 0; i++)
    {
      FileRange range = get_view_range (self, i);

      capture_platform_unmap (get_address (self, self->views[i], range.start), range.size);
    }
}

/* The program may have lowered RLIMIT_AS since the segment was sized. */
static bool
exceeds_budget (const ProbeSegment *segment, size_t n_bytes)
{
  return !segment->has_explicit_size && n_bytes > MIN_BUDGET &&
         capture_probe_may_call (PROBE_CALLS_OPTIONAL) && n_bytes > capture_probe_get_address_space_budget ();
}

static bool
ensure_view (ProbeRegion *self, const ProbeSegment *segment, unsigned index)
{
  FileRange range = get_view_range (self, index);
  uintptr_t previous = __atomic_load_n (&self->views[index - 1], __ATOMIC_ACQUIRE);
  uintptr_t absent = 0;
  void *memory;

  if (__atomic_load_n (&self->views[index], __ATOMIC_ACQUIRE) != 0)
    return true;
  if (exceeds_budget (segment, get_view_end (self, index)))
    return false;

  memory = capture_probe_segment_map_range (segment, get_address (self, previous, range.start), range.start,
                                            range.size);
  if (memory != NULL &&
      !__atomic_compare_exchange_n (&self->views[index], &absent, get_base (self, memory, range), false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    capture_probe_free (memory, range.size);

  return memory != NULL;
}

bool
capture_probe_region_commit (ProbeRegion *self, const ProbeSegment *segment, size_t n_bytes)
{
  size_t n_committed = __atomic_load_n (&self->n_committed, __ATOMIC_ACQUIRE);
  unsigned index = 0;
  ProbeGuard guard;
  int saved_errno;
  size_t end;

  if (n_bytes <= n_committed || n_bytes > self->size)
    return n_bytes <= n_committed;

  saved_errno = errno;
  capture_probe_guard_enter (&guard);
  while (index < probe_get_view_index (n_bytes - 1) && ensure_view (self, segment, index + 1))
    index++;
  capture_probe_guard_leave (&guard);
  errno = saved_errno;

  end = index > 0 ? get_view_end (self, index) : 0;
  while (n_committed < end && !__atomic_compare_exchange_n (&self->n_committed, &n_committed, end, true,
                                                            __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;

  return n_bytes <= end;
}
