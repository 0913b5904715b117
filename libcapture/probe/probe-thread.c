/* Manages each thread's state, from its first record or name until it exits, and the reentrancy guard. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#define N_PENDING_NAMES 256

/* Never written: its epoch of 0 sends every probe to the slow path. */
static CaptureImplThread no_thread;

PROBE_TLS CaptureImplThread *capture_impl_v1_thread = &no_thread;
static PROBE_TLS uint8_t guard_depth;

static bool has_exit_key;

/* The names of threads that have no state yet, since creating that takes system calls. Such a thread's value
 * for the exit key points into this array. */
static struct PendingName
{
  bool is_used;
  char text[CAPTURE_NAME_SIZE];
} pending_names[N_PENDING_NAMES];

static struct PendingName *
as_pending_name (void *key_value)
{
  return (uintptr_t) key_value - (uintptr_t) pending_names < sizeof pending_names ? key_value : NULL;
}

static struct PendingName *
find_pending_name (void)
{
  return __atomic_load_n (&has_exit_key, __ATOMIC_ACQUIRE)
             ? as_pending_name (capture_platform_get_exit_value ())
             : NULL;
}

static void
release_pending_name (struct PendingName *pending)
{
  if (pending != NULL)
    __atomic_store_n (&pending->is_used, false, __ATOMIC_RELEASE);
}

static bool
set_pending_name (const char *name)
{
  struct PendingName *pending = find_pending_name ();

  if (!__atomic_load_n (&has_exit_key, __ATOMIC_ACQUIRE))
    return false;

  for (size_t i = 0; i < N_PENDING_NAMES && pending == NULL; i++)
    if (!__atomic_exchange_n (&pending_names[i].is_used, true, __ATOMIC_ACQUIRE))
      pending = &pending_names[i];
  if (pending == NULL)
    return false;

  memset (pending->text, 0, sizeof pending->text);
  capture_probe_copy_text (pending->text, name, sizeof pending->text - 1);
  return capture_platform_set_exit_value (pending);
}

void
capture_probe_guard_enter (ProbeGuard *guard)
{
  capture_probe_sandbox_count_guard (1);
  capture_platform_block_interrupts (guard);
  PROBE_THREAD_LOCAL (guard_depth)++;
  capture_sanitizer_suspend ();
}

void
capture_probe_guard_leave (const ProbeGuard *guard)
{
  capture_sanitizer_resume ();
  PROBE_THREAD_LOCAL (guard_depth)--;
  capture_platform_restore_interrupts (guard);
  capture_probe_sandbox_count_guard (-1);
}

bool
capture_probe_is_guarded (void)
{
  return PROBE_THREAD_LOCAL (guard_depth) > 0;
}

uint64_t
capture_probe_call_unrecorded (uint64_t (*function) (void))
{
  uint64_t result;

  PROBE_THREAD_LOCAL (guard_depth)++;
  result = function ();
  PROBE_THREAD_LOCAL (guard_depth)--;

  return result;
}

ProbeThread *
capture_probe_thread_peek (void)
{
  return PROBE_THREAD_LOCAL (capture_impl_v1_thread) != &no_thread
             ? (ProbeThread *) PROBE_THREAD_LOCAL (capture_impl_v1_thread)
             : NULL;
}

void
capture_probe_thread_reset (void)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  struct PendingName *pending = find_pending_name ();

  if (pending != NULL)
    pending->text[0] = '\0';

  if (thread != NULL)
    {
      memset (thread, 0, offsetof (ProbeThread, deferred));
      if (thread->open.depth > 0)
        thread->open.depth = thread->open.n_too_deep = 0;
    }
}

/* A later destructor may still run probes. They recreate the state, and this is then called again. */
static void
on_thread_exit (void *key_value)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  ProbeGuard guard;

  release_pending_name (as_pending_name (key_value));
  if (thread == NULL)
    return;

  /* pthread_exit() may have been called by a handler that interrupted a probe. */
  thread->fast.busy = 0;
  if (thread->n_deferred > 0)
    capture_impl_v1_settle ();

  capture_probe_guard_enter (&guard);
  PROBE_THREAD_LOCAL (capture_impl_v1_thread) = &no_thread;
  capture_probe_chunk_close (thread);
  capture_probe_dead_threads_unregister (thread);
  capture_probe_scopes_free (thread);
  capture_probe_delay_free (thread);
  capture_probe_free (thread, sizeof *thread);
  capture_probe_guard_leave (&guard);
}

void
capture_probe_thread_create_exit_key (void)
{
  /* Made early, because setting one of the first 32 keys needs no malloc(). */
  __atomic_store_n (&has_exit_key, capture_platform_create_exit_key (on_thread_exit), __ATOMIC_RELEASE);
}

/* Otherwise a thread that outlives an unloaded library would call its destructor. */
void
capture_probe_thread_delete_exit_key (void)
{
  if (__atomic_exchange_n (&has_exit_key, false, __ATOMIC_ACQ_REL))
    capture_platform_delete_exit_key ();
}

ProbeThread *
capture_probe_thread_get (void)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  ProbeGuard guard;

  if (PROBE_THREAD_LOCAL (guard_depth) > 0)
    return NULL;
  if (thread != NULL)
    return thread;

  capture_probe_guard_enter (&guard);
  thread = capture_probe_thread_peek ();
  if (thread == NULL && (thread = capture_probe_allocate (sizeof *thread)) != NULL)
    {
      struct PendingName *pending = find_pending_name ();

      if (pending != NULL)
        memcpy (thread->name, pending->text, sizeof thread->name);
      release_pending_name (pending);
      if (__atomic_load_n (&has_exit_key, __ATOMIC_ACQUIRE))
        capture_platform_set_exit_value (thread);
      capture_probe_dead_threads_register (thread);
      PROBE_THREAD_LOCAL (capture_impl_v1_thread) = &thread->fast;
    }
  capture_probe_guard_leave (&guard);

  return thread;
}

void
capture_set_thread_name (const char *name)
{
  int saved_errno = errno;
  ProbeThread *thread = NULL;

  /* Checked twice, because a signal handler's probe may create the state in between. */
  if (name != NULL && (capture_probe_thread_peek () != NULL || !set_pending_name (name) ||
                       capture_probe_thread_peek () != NULL))
    thread = capture_probe_thread_get ();

  if (thread != NULL)
    {
      char *end = capture_probe_copy_text (thread->name, name, sizeof thread->name - 1);
      ProbeGuard guard;

      memset (end, 0, (size_t) (thread->name + sizeof thread->name - end));

      /* A handler's probe could unmap the chunk meanwhile. */
      capture_probe_guard_enter (&guard);
      if (thread->chunk != NULL)
        capture_probe_chunk_rename (thread);
      capture_probe_guard_leave (&guard);
    }

  errno = saved_errno;
}
