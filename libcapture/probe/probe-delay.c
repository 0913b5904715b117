/* Scopes that are recorded only if they last for a minimum duration, or have another record inside them.
 *
 * Their begins wait on a per-thread stack, and the thread's limit is 0 meanwhile. Any other probe therefore
 * takes the slow path, which writes them first. Each must end on its own thread. */
#include "probe-private.h"

#include "capture-span-impl.h"

#define MAX_DELAYED 1024

void
capture_probe_delay_flush (ProbeThread *thread, uint32_t epoch)
{
  ProbeDelay *delay = &thread->delay;

  for (uint32_t i = 0; i < delay->n_scopes && delay->epoch == epoch; i++)
    capture_probe_scopes_write_begin (thread, epoch, delay->scopes[i].site, delay->scopes[i].start_ticks);

  delay->n_scopes = 0;
}

void
capture_probe_delay_free (ProbeThread *thread)
{
  if (thread->delay.scopes != NULL)
    capture_probe_free (thread->delay.scopes, MAX_DELAYED * sizeof (ProbeDelayedScope));
}

/* The slow path has emptied the stack. */
static void
prepare_stack (ProbeThread *thread, uint32_t epoch, ProbeRecord *unused)
{
  ProbeGuard guard;

  thread->delay.epoch = epoch;
  if (thread->delay.scopes != NULL)
    return;

  capture_probe_guard_enter (&guard);
  thread->delay.scopes = capture_probe_allocate (MAX_DELAYED * sizeof (ProbeDelayedScope));
  capture_probe_guard_leave (&guard);
}

static bool
can_delay (const ProbeThread *thread, uint32_t epoch)
{
  return thread != NULL && thread->fast.busy == 0 && thread->delay.scopes != NULL &&
         thread->delay.epoch == epoch && thread->delay.n_scopes < MAX_DELAYED;
}

static void
mark_busy (ProbeThread *thread)
{
  thread->fast.busy = capture_impl_get_stack_pointer ();
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
}

static void
clear_busy (ProbeThread *thread)
{
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  thread->fast.busy = 0;
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  if (thread->n_deferred > 0)
    capture_impl_v1_settle ();
}

CaptureImplScopeId
capture_impl_v1_enter_delayed (CaptureImplSite *site)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  uint64_t ticks;

  if (!can_delay (thread, capture_impl_read_active_epoch ()))
    {
      uint32_t epoch = capture_probe_emit (&(ProbeRecord){ NULL }, prepare_stack);

      thread = capture_probe_thread_peek ();
      if (!can_delay (thread, epoch))
        return capture_impl_v1_enter (site, 0);
    }

  mark_busy (thread);
  ticks = capture_probe_clock_read ();
  thread->delay.scopes[thread->delay.n_scopes++] = (ProbeDelayedScope){ site, ticks };
  thread->fast.limit = 0;
  clear_busy (thread);

  /* The thread may have no number until its first record. */
  return (CaptureImplScopeId){ (uint64_t) capture_probe_segment.generation << 32 | UINT32_MAX, ticks };
}

static bool
discard_if_short (ProbeThread *thread, const CaptureImplScope *scope, uint64_t min_ticks)
{
  ProbeDelay *delay = &thread->delay;
  bool is_short;

  mark_busy (thread);
  is_short = delay->n_scopes > 0 && delay->scopes[delay->n_scopes - 1].site == scope->site &&
             delay->scopes[delay->n_scopes - 1].start_ticks == scope->id.start_ticks &&
             capture_probe_clock_read () - scope->id.start_ticks < min_ticks;
  delay->n_scopes -= is_short;
  clear_busy (thread);

  return is_short;
}

void
capture_impl_v1_leave_delayed (const CaptureImplScope *scope, uint64_t min_ticks)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  uint64_t thread_id = scope->id.thread_id;

  if (thread != NULL && thread->fast.busy == 0 && thread_id >> 32 == capture_probe_segment.generation)
    {
      if (discard_if_short (thread, scope, min_ticks))
        return;

      if (thread->delay.n_scopes > 0)
        capture_impl_v1_settle ();
      thread_id = thread->scopes.thread_id;
    }

  if (thread_id != 0)
    capture_impl_v1_leave (scope->site, thread_id, scope->id.start_ticks);
}
