/* The hooks that -finstrument-functions calls on entry to and exit from every function. */
#include "hooks-private.h"

#include <dlfcn.h>
#include <link.h>

/* The active epoch until libcapture is initialised, and again after fork(). */
#define EPOCH_PENDING UINT32_MAX

typedef struct
{
  uint32_t epoch; /* the counts are of this recording */
  uint32_t depth; /* entries minus exits; at 0, no function was inherited by fork() */

  /* Active calls from our libraries to a libc function that the program has replaced. Recording those, or
   * their callees, could recurse infinitely. */
  uint32_t n_own_calls;

  /* Equal to @epoch while that is a real recording and @n_own_calls is 0; otherwise 0. */
  uint32_t fast_path_epoch;
} Thread;

typedef struct
{
  uintptr_t start;
  uintptr_t size;
} Range;

static __thread Thread thread __attribute__ ((tls_model ("initial-exec")));
static Range own_code[2];
static bool knows_own_code;

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose these names */
HOOKS_API void __cyg_profile_func_enter (void *function, void *caller);
HOOKS_API void __cyg_profile_func_exit (void *function, void *caller);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Threads that race here store the same values. */
__attribute__ ((noinline)) static void
find_own_code (void)
{
  void *const members[] = { (void *) find_own_code, (void *) capture_impl_v1_emit };
  struct dl_find_object object;

  /* Where libcapture is linked into the executable, its calls cannot be distinguished from the program's. */
  for (size_t i = 0; i < 2; i++)
    if (_dl_find_object (members[i], &object) == 0 && *object.dlfo_link_map->l_name != '\0')
      own_code[i] = (Range){ (uintptr_t) object.dlfo_map_start,
                             (uintptr_t) object.dlfo_map_end - (uintptr_t) object.dlfo_map_start };

  __atomic_store_n (&knows_own_code, true, __ATOMIC_RELEASE);
}

static inline bool
is_in_own_ranges (const void *address)
{
  return (uintptr_t) address - own_code[0].start < own_code[0].size ||
         (uintptr_t) address - own_code[1].start < own_code[1].size;
}

static inline bool
is_own_code (const void *address)
{
  if (CAPTURE_IMPL_UNLIKELY (!__atomic_load_n (&knows_own_code, __ATOMIC_ACQUIRE)))
    find_own_code ();

  return is_in_own_ranges (address);
}

static inline void
join_epoch (uint32_t epoch)
{
  if (CAPTURE_IMPL_UNLIKELY (thread.epoch != epoch) && epoch != EPOCH_PENDING)
    thread = (Thread){ .epoch = epoch };
}

/* Initialises libcapture, and returns the epoch or 0. A forked child that is recorded from its start has its
 * parent's epoch, and so records the exits of the functions that it inherited. */
static uint32_t
ensure_started (void)
{
  uint32_t epoch = capture_impl_v1_is_recording () ? capture_impl_read_active_epoch () : 0;

  if (epoch == EPOCH_PENDING)
    return 0;

  join_epoch (epoch);
  return epoch;
}

/* A stale read costs only a record that the collector drops. */
static inline bool
is_muted (const CaptureImplSite *site, const uint32_t *active_epoch)
{
  const uint8_t *muted =
      (const uint8_t *) active_epoch - offsetof (CaptureSegmentHeader, active_epoch) + CAPTURE_MUTED_OFFSET;

  return CAPTURE_IMPL_LIKELY (site->line < CAPTURE_MAX_MUTED) &&
         (__atomic_load_n (&muted[site->line / 8], __ATOMIC_RELAXED) >> site->line % 8 & 1) != 0;
}

static inline bool
is_recorded (const CaptureImplSite *site, const uint32_t *active_epoch)
{
  return CAPTURE_IMPL_LIKELY (site->kind != 0) && CAPTURE_IMPL_LIKELY (!is_muted (site, active_epoch));
}

/* Returns NULL if the function is not recorded. */
static CaptureImplSite *
ensure_site (void *function, uint32_t epoch)
{
  const uint32_t *active_epoch = __atomic_load_n (&capture_impl_v1_gate, __ATOMIC_RELAXED);
  CaptureImplSite *site = hooks_find_site ((uintptr_t) function);

  /* The pointer is into a segment header only while it points to a real epoch. */
  if (CAPTURE_IMPL_UNLIKELY (__atomic_load_n (active_epoch, __ATOMIC_RELAXED) != epoch))
    return NULL;

  if (CAPTURE_IMPL_UNLIKELY (site == NULL))
    site = capture_hooks_add_site (function);
  return is_recorded (site, active_epoch) ? site : NULL;
}

/* These two slow paths are not inlined, so that the fast path saves no registers. */
__attribute__ ((noinline)) static void
enter_function (void *function, void *caller, uint32_t epoch, uintptr_t frame)
{
  CaptureImplSite *site;

  join_epoch (epoch);
  if (CAPTURE_IMPL_UNLIKELY (is_own_code (caller)))
    {
      thread.fast_path_epoch = 0;
      thread.n_own_calls++;
    }
  if (CAPTURE_IMPL_UNLIKELY (thread.n_own_calls > 0))
    return;

  if (CAPTURE_IMPL_UNLIKELY (epoch == EPOCH_PENDING) && (epoch = ensure_started ()) == 0)
    return;

  thread.fast_path_epoch = epoch;
  thread.depth++;
  site = ensure_site (function, epoch);
  if (site != NULL)
    capture_impl_push_scope (site, epoch, frame);
}

__attribute__ ((noinline)) static void
leave_function (void *function, void *caller, uint32_t epoch, uintptr_t frame, const void *return_address)
{
  uint32_t flags = return_address == caller ? CAPTURE_EXIT_IS_TAIL_CALL : 0;
  CaptureImplSite *site;

  join_epoch (epoch);
  if (CAPTURE_IMPL_UNLIKELY (epoch == EPOCH_PENDING) && thread.n_own_calls == 0 && thread.depth > 0)
    epoch = ensure_started ();

  if (CAPTURE_IMPL_UNLIKELY (thread.n_own_calls > 0))
    {
      thread.n_own_calls -= is_own_code (caller);
      return;
    }

  if (epoch == 0 || epoch == EPOCH_PENDING || (thread.depth == 0 && is_own_code (caller)))
    return;

  if (thread.depth > 0)
    {
      thread.depth--;
      flags |= CAPTURE_EXIT_MAY_BE_UNLISTED;
    }

  site = ensure_site (function, epoch);
  if (site != NULL)
    capture_impl_v1_leave_frame (site, frame, flags);
}

/* The inline path of an exit. Returns false unless the function is the thread's innermost scope. */
__attribute__ ((always_inline)) static inline bool
try_pop_scope (const CaptureImplSite *site, uint32_t epoch, uintptr_t frame)
{
#if CAPTURE_IMPL_HAS_INLINE_PATH
  CaptureImplThread *state = capture_impl_get_thread ();
  uint32_t tag = __atomic_load_n (&site->tag, __ATOMIC_RELAXED);

  if (CAPTURE_IMPL_LIKELY (state->epoch == epoch) && CAPTURE_IMPL_LIKELY (state->busy == 0))
    {
      uint64_t ticks = capture_impl_begin_write (state, capture_impl_get_stack_pointer ());
      CaptureImplOpenScope *innermost = state->innermost_scope;

      if (CAPTURE_IMPL_LIKELY (innermost->tag == tag) &&
          CAPTURE_IMPL_LIKELY (frame - innermost->frame < CAPTURE_MAX_FRAME_DISTANCE) &&
          CAPTURE_IMPL_LIKELY (capture_impl_append_record (state, ticks, tag + CAPTURE_IMPL_RECORD_LEAVE)))
        {
          state->innermost_scope = innermost - 1;
          thread.depth--;
          capture_impl_end_write (state);
          return true;
        }
      state->busy = 0;
    }
#endif
  return false;
}

void
__cyg_profile_func_enter (void *function, void *caller)
{
  const uint32_t *active_epoch = __atomic_load_n (&capture_impl_v1_gate, __ATOMIC_RELAXED);
  uint32_t epoch = __atomic_load_n (active_epoch, __ATOMIC_RELAXED);
  CaptureImplSite *site;

  if (CAPTURE_IMPL_LIKELY (epoch == 0))
    return;

  if (CAPTURE_IMPL_UNLIKELY (thread.fast_path_epoch != epoch) ||
      CAPTURE_IMPL_UNLIKELY (is_in_own_ranges (caller)) ||
      CAPTURE_IMPL_UNLIKELY ((site = hooks_find_site ((uintptr_t) function)) == NULL))
    {
      enter_function (function, caller, epoch, capture_get_caller_frame ());
      return;
    }

  thread.depth++;
  if (is_recorded (site, active_epoch))
    capture_impl_push_scope (site, epoch, capture_get_caller_frame ());
}

void
__cyg_profile_func_exit (void *function, void *caller)
{
  const uint32_t *active_epoch = __atomic_load_n (&capture_impl_v1_gate, __ATOMIC_RELAXED);
  uint32_t epoch = __atomic_load_n (active_epoch, __ATOMIC_RELAXED);
  CaptureImplSite *site;

  if (CAPTURE_IMPL_LIKELY (epoch == 0))
    return;

  if (CAPTURE_IMPL_LIKELY (thread.fast_path_epoch == epoch) && CAPTURE_IMPL_LIKELY (thread.depth > 0) &&
      CAPTURE_IMPL_LIKELY ((site = hooks_find_site ((uintptr_t) function)) != NULL))
    {
      if (!is_recorded (site, active_epoch))
        {
          thread.depth--;
          return;
        }
      if (CAPTURE_IMPL_LIKELY (try_pop_scope (site, epoch, capture_get_caller_frame ())))
        return;
    }

  leave_function (function, caller, epoch, capture_get_caller_frame (), __builtin_return_address (0));
}
