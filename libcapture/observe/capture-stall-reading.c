/* Decides from a blocked stack which lock, if any, a futex belongs to. */
#include "config.h"

#include "capture-lock-gil-private.h"

#include <string.h>

/* A locking function is at most this many frames from the system call. */
static constexpr guint MAX_LOCK_DEPTH = 6;

#define LAYOUT(name) (1U << CAPTURE_LOCK_LAYOUT_##name)

typedef struct
{
  const char *substring; /* of the function's name, which may have prefixes such as "__GI___" */
  const char *lock_type;
  guint layouts;
  bool needs_owner; /* the function also waits on futexes that are not locks */
} LockFunction;

/* A stripped glibc still has these names, since it exports them. The last rows are Rust's and GLib's. */
static const LockFunction lock_functions[] = {
  { "pthread_mutex_lock", "mutex", LAYOUT (MUTEX) },
  { "pthread_mutex_cond_lock", "mutex", LAYOUT (MUTEX) },
  { "pthread_mutex_timedlock", "mutex", LAYOUT (MUTEX) | LAYOUT (TIMED_MUTEX) },
  { "pthread_mutex_clocklock", "mutex", LAYOUT (MUTEX) | LAYOUT (TIMED_MUTEX) },
  { "pthread_cond_", "mutex", LAYOUT (MUTEX), .needs_owner = true },
  { "lll_lock_wait_private", "mutex", LAYOUT (INTERNAL) },
  { "pthread_rwlock_rdlock", "rwlock", LAYOUT (RWLOCK_READER) },
  { "pthread_rwlock_timedrdlock", "rwlock", LAYOUT (RWLOCK_READER) },
  { "pthread_rwlock_clockrdlock", "rwlock", LAYOUT (RWLOCK_READER) },
  { "pthread_rwlock_wrlock", "rwlock", LAYOUT (RWLOCK_WRITER) },
  { "pthread_rwlock_timedwrlock", "rwlock", LAYOUT (RWLOCK_WRITER) },
  { "pthread_rwlock_clockwrlock", "rwlock", LAYOUT (RWLOCK_WRITER) },
  { "Mutex::lock_contended", "mutex", 0 },
  { "RwLock::read_contended", "rwlock", 0 },
  { "RwLock::write_contended", "rwlock", 0 },
  { "g_mutex_lock", "mutex", 0 },
};

/* Robust and timed mutexes are locked by tail calls of functions that glibc does not export. */
static const LockFunction unnamed_libc_function = { "", "mutex", LAYOUT (MUTEX) | LAYOUT (TIMED_MUTEX),
                                                    true };
static const LockFunction kernel_pi_function = { "", "mutex", LAYOUT (PI_FUTEX), false };

static bool
is_same_thread (const CaptureThreadRef *a, const CaptureThreadRef *b)
{
  return a->pid == b->pid && a->tid == b->tid;
}

bool
capture_stall_reading_has_same_cause (const CaptureStallReading *a, const CaptureStallReading *b)
{
  if (a->stall.kind != b->stall.kind || g_strcmp0 (a->stall.syscall, b->stall.syscall) != 0 ||
      g_strcmp0 (a->stall.path, b->stall.path) != 0 || !is_same_thread (&a->stall.owner, &b->stall.owner) ||
      a->futex_address != b->futex_address || a->n_candidates != b->n_candidates ||
      !is_same_thread (&a->gil.owner, &b->gil.owner))
    return false;

  for (guint i = 0; i < a->n_candidates; i++)
    if (!is_same_thread (&a->candidates[i].owner, &b->candidates[i].owner))
      return false;

  return true;
}

/* Whether glibc made the futex call for itself, and not on behalf of a caller of syscall(). */
static bool
is_libc_futex_call (CaptureSymbolizer *symbolizer, CaptureLocation location)
{
  g_autoptr (GPtrArray) frames = g_ptr_array_new ();

  if (g_strcmp0 (capture_symbolizer_find_function (symbolizer, location), "syscall") == 0)
    return false;

  capture_symbolizer_append_frames (symbolizer, &location, 1, frames);

  const CaptureStackFrame *frame = frames->pdata[0];
  const char *slash = strrchr (frame->module, '/');

  return slash != nullptr && (g_str_has_prefix (slash, "/libc.so") || g_str_has_prefix (slash, "/libc-2.") ||
                              g_str_has_prefix (slash, "/libpthread"));
}

static const LockFunction *
find_lock_function (const CaptureStallReading *self, CaptureSymbolizer *symbolizer)
{
  if (self->n_candidates > 0 && self->candidates[0].layout == CAPTURE_LOCK_LAYOUT_PI_FUTEX)
    return &kernel_pi_function;

  for (guint depth = 0; depth < MIN (self->stack.n_locations, MAX_LOCK_DEPTH); depth++)
    {
      const char *name = capture_symbolizer_find_function (symbolizer, self->stack.locations[depth]);

      for (size_t i = 0; name != nullptr && i < G_N_ELEMENTS (lock_functions); i++)
        if (strstr (name, lock_functions[i].substring) != nullptr)
          return &lock_functions[i];
    }

  if (self->n_candidates > 0 && self->stack.n_locations > 0 &&
      is_libc_futex_call (symbolizer, self->stack.locations[0]))
    return &unnamed_libc_function;

  return nullptr;
}

CaptureStall
capture_stall_reading_resolve (const CaptureStallReading *self, CaptureSymbolizer *symbolizer)
{
  CaptureStall stall = self->stall;
  const CaptureLockCandidate *lock = nullptr;

  if (self->futex_address == 0)
    return stall;

  if (capture_stall_reading_is_gil (self, symbolizer))
    return (CaptureStall){ .kind = CAPTURE_CAUSE_GIL,
                           .syscall = stall.syscall,
                           .lock_address = self->gil.address,
                           .lock_type = "gil",
                           .lock_name = "GIL",
                           .owner = self->gil.owner,
                           .waker = stall.waker };

  const LockFunction *function = find_lock_function (self, symbolizer);

  for (guint i = 0; function != nullptr && i < self->n_candidates; i++)
    if ((function->layouts & 1U << self->candidates[i].layout) != 0)
      lock = &self->candidates[i];

  if (function == nullptr || (function->needs_owner && (lock == nullptr || lock->owner.tid == 0)))
    {
      stall.kind = CAPTURE_CAUSE_WAIT;
      return stall;
    }

  stall.kind = CAPTURE_CAUSE_LOCK;
  stall.lock_type = function->lock_type;
  stall.lock_address = self->futex_address;
  if (lock != nullptr)
    {
      stall.lock_address = lock->address;
      stall.lock_name = capture_symbolizer_find_variable (symbolizer, lock->variable);
      stall.owner = lock->owner;
    }

  return stall;
}
