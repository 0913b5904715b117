/* The entry points of the slow path. They make probes reentrant: when a signal handler interrupts a probe,
 * the handler's records are deferred in the thread's state until that probe completes. */
#include "probe-drop-path.h"

#include <errno.h>

/* Less than any kernel's signal frame, and more than the frames between a probe and this file. */
#define SIGNAL_FRAME_BYTES 512

/* Slots of the deferred queue that are reserved for ends. */
#define N_DEFERRED_ENDS 128

/* Whether the probe that marked the thread busy will never resume, because a handler called longjmp(). A
 * handler that is still running is deeper in the stack than that probe, or on an alternate stack, and
 * normally has its own signal blocked. */
static bool
probe_was_abandoned (const ProbeThread *thread)
{
  ProbeAddressRange stack;

  if (capture_impl_get_stack_pointer () + SIGNAL_FRAME_BYTES > thread->fast.busy)
    return capture_platform_get_signal_stack (&stack) == 0;

  return thread->n_deferred >= PROBE_N_DEFERRED - N_DEFERRED_ENDS && capture_platform_blocks_no_signal ();
}

static void
count_dropped_record (const ProbeRecord *hit)
{
  CaptureSegmentHeader *header = capture_probe_segment.header;

  __atomic_fetch_add (probe_opens_span (hit->site->kind, hit->record_kind)
                          ? &header->n_lost
                          : &header->n_dropped[probe_get_dropped_kind (hit->site->kind)],
                      1, __ATOMIC_RELAXED);
}

/* For a probe whose thread has no state: either there is no memory, or it runs under a guard. The latter is a
 * libc function that the library has called and the program has replaced, unless guards cannot block signals.
 */
static bool
is_loss (const ProbeRecord *hit)
{
  return hit->site != NULL && !capture_record_closes_zone (hit->site->kind, hit->record_kind) &&
         (!capture_probe_is_guarded () || !capture_probe_may_call (PROBE_CALLS_SIGNAL_MASK));
}

static void
defer_record (ProbeThread *thread, const ProbeRecord *hit)
{
  bool closes = capture_record_closes_zone (hit->site->kind, hit->record_kind);
  uint32_t capacity = closes || hit->site->kind == CAPTURE_IMPL_SITE_STOP
                          ? PROBE_N_DEFERRED
                          : PROBE_N_DEFERRED - N_DEFERRED_ENDS;
  uint32_t n_words = hit->n_words + probe_count_text_words (hit->text_length);
  ProbeGuard guard;

  /* Handlers can nest. */
  capture_probe_guard_enter (&guard);

  if (closes && thread->n_skipped_open > 0)
    thread->n_skipped_open--;
  else if (thread->n_deferred < capacity && n_words <= PROBE_N_DEFERRED - thread->n_deferred_words)
    {
      uint64_t *words = thread->deferred_words + thread->n_deferred_words;

      for (uint32_t i = 0; i < hit->n_words; i++)
        words[i] = hit->words[i];
      probe_store_text (words + hit->n_words, hit->text, hit->text_length);
      thread->n_deferred_words += n_words;
      thread->deferred[thread->n_deferred] = *hit;
      thread->deferred[thread->n_deferred].text = (const char *) (words + hit->n_words);
      thread->deferred[thread->n_deferred++].words = words;
    }
  else
    {
      thread->n_skipped_open += capture_record_opens_zone (hit->site->kind, hit->record_kind);
      count_dropped_record (hit);
    }

  /* Makes the inline path call capture_impl_v1_settle(). */
  thread->fast.limit = 0;
  capture_probe_guard_leave (&guard);
}

void
capture_probe_abandon_probe (ProbeThread *thread)
{
  uint64_t ticks = capture_probe_clock_read ();
  uint32_t n_ends = 0;

  thread->n_skipped_open = 0;
  for (uint32_t i = thread->n_deferred; i-- > 0;)
    {
      const ProbeRecord *hit = &thread->deferred[i];

      if (hit->record_kind == CAPTURE_IMPL_RECORD_LEAVE)
        n_ends++;
      else if (hit->record_kind != CAPTURE_IMPL_RECORD_HIT || !capture_site_is_scope (hit->site->kind))
        continue;
      else if (n_ends > 0)
        n_ends--;
      else
        defer_record (thread, &(ProbeRecord){ hit->site, CAPTURE_IMPL_RECORD_LEAVE, ticks });
    }

  thread->fast.busy = 0;
}

static uint32_t
count_deferred (const ProbeThread *thread)
{
  __atomic_signal_fence (__ATOMIC_SEQ_CST);
  return __atomic_load_n (&thread->n_deferred, __ATOMIC_RELAXED);
}

static void
write_deferred (ProbeThread *thread, uint32_t epoch)
{
  ProbeGuard guard;

  capture_probe_guard_enter (&guard);
  for (uint32_t i = 0; i < thread->n_deferred; i++)
    capture_probe_chunk_write (thread, epoch, &thread->deferred[i]);
  thread->n_deferred = 0;
  thread->n_deferred_words = 0;
  thread->n_skipped_open = 0;
  capture_probe_guard_leave (&guard);
}

/* Writes the deferred records, and then calls @write unless it is NULL. */
static void
write_in_order (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit, ProbeWriteFunc write)
{
  do
    {
      thread->fast.busy = capture_impl_get_stack_pointer ();
      if (thread->delay.n_scopes > 0)
        capture_probe_delay_flush (thread, epoch);
      if (count_deferred (thread) > 0)
        write_deferred (thread, epoch);
      if (write != NULL)
        write (thread, epoch, hit);
      write = NULL;

      thread->fast.limit = capture_probe_chunk_get_limit (thread);
      if (thread->fast.limit == 0)
        capture_probe_overflow_prepare_drop_path (thread);
      else if (thread->n_applied == 0)
        capture_probe_flight_create_mirror (thread);
      if (count_deferred (thread) > 0)
        thread->fast.limit = 0;
      __atomic_signal_fence (__ATOMIC_SEQ_CST);
      thread->fast.busy = 0;
    }
  while (count_deferred (thread) > 0);
}

uint32_t
capture_probe_emit (ProbeRecord *hit, ProbeWriteFunc write)
{
  int saved_errno = errno;
  uint32_t epoch = capture_probe_get_epoch ();
  ProbeThread *thread = epoch != 0 ? capture_probe_thread_get () : NULL;

  if (thread != NULL)
    {
      hit->ticks = capture_probe_clock_read ();
      if (thread->fast.busy == 0 || probe_was_abandoned (thread))
        write_in_order (thread, epoch, hit, write);
      else if (hit->site != NULL)
        defer_record (thread, hit);
    }
  else if (epoch != 0 && is_loss (hit))
    count_dropped_record (hit);

  errno = saved_errno;
  return thread != NULL ? epoch : 0;
}

/* Not inlined, so that the drop path needs no stack frame for the record. */
__attribute__ ((noinline)) static uint32_t
emit_record (CaptureImplSite *site, uint32_t record_kind)
{
  return capture_probe_emit (&(ProbeRecord){ site, record_kind }, capture_probe_chunk_write);
}

uint32_t
capture_impl_v1_emit (CaptureImplSite *site, uint32_t record_kind)
{
  ProbeThread *thread = probe_drop_get_thread ();

  if (thread != NULL)
    {
      uint64_t ticks = 0;
      bool is_dropped =
          probe_drop_enter (thread) &&
          (capture_record_closes_zone (site->kind, record_kind)
               ? probe_drop_end (thread)
               : capture_record_opens_zone (site->kind, record_kind) &&
                     probe_drop_begin (thread, __atomic_load_n (&site->tag, __ATOMIC_ACQUIRE), &ticks));

      probe_drop_leave (thread);
      if (CAPTURE_IMPL_LIKELY (is_dropped))
        return thread->chunk_epoch;
    }

  /* Code that was built with the headers of 1.0 does not list its scopes. A site's first hit comes here. */
  if (capture_site_is_scope (site->kind))
    capture_probe_flight_disable_mirrors ();

  return emit_record (site, record_kind);
}

void
capture_impl_v1_settle (void)
{
  capture_probe_emit (&(ProbeRecord){ NULL }, NULL);
}

int
capture_impl_v1_is_recording (void)
{
  int saved_errno = errno;
  uint32_t epoch = capture_probe_get_epoch ();

  errno = saved_errno;
  return epoch != 0;
}
