/* Ends the scopes that a longjmp() or an exception leaves without running their cleanup.
 *
 * Those are the scopes whose frames are below the jump's target on the same stack. A longjmp() to another
 * stack switches fibers, and leaves nothing. A scope in the target frame itself, as of an inlined function,
 * is uncertain: it is known to have been left only when its site is entered again or a scope around it ends.
 * It then ends at the time of the jump, and later jumps to the same code end it immediately. Only the writer
 * knows whether a manual zone encloses the scope, so the jump is also recorded for it. */
#include "probe-private.h"

#include <errno.h>

/* How far below a known frame the scopes of the same stack are searched for. */
#define MAX_STACK_SIZE ((uintptr_t) 64 * 1024 * 1024)

typedef struct
{
  ProbeRecord hit;
  ProbeAddressRange frames;         /* that the jump leaves; they end at its target */
  ProbeAddressRange handler_frames; /* the alternate signal stack, if it leaves that too */
  uintptr_t landing;
  uint32_t flags;
} Jump;

static bool
contains_address (ProbeAddressRange range, uintptr_t address)
{
  return address >= range.start && address < range.end;
}

bool
capture_probe_is_on_thread_stack (const ProbeThread *thread, uintptr_t address)
{
  return contains_address (capture_platform_get_thread_stack (thread->tid), address);
}

void
capture_probe_publish_thread_stack (ProbeThread *thread)
{
  ProbeAddressRange stack = capture_platform_get_thread_stack (thread->tid);

  thread->fast.stack_start = stack.start;
  thread->fast.stack_size = stack.end - stack.start;
}

static uintptr_t
get_frame (const CaptureImplOpenScope *entry)
{
  return __atomic_load_n (&entry->frame, __ATOMIC_RELAXED) & ~(uintptr_t) CAPTURE_IMPL_FRAME_HAS_CLEANUP;
}

/* Whether @entry is of an open scope that the jump would not end by itself. */
static bool
needs_end (const Jump *jump, const CaptureImplOpenScope *entry)
{
  return entry->tag != 0 && ((jump->flags & CAPTURE_JUMP_IS_EXCEPTION) == 0 ||
                             (entry->frame & CAPTURE_IMPL_FRAME_HAS_CLEANUP) == 0);
}

/* Returns the entry below the oldest that @jump may affect. */
static const CaptureImplOpenScope *
find_last_unaffected (const ProbeThread *thread, const Jump *jump)
{
  ProbeAddressRange frames = { jump->frames.start, jump->frames.end + 1 };
  const CaptureImplOpenScope *last = thread->fast.innermost_scope;

  for (const CaptureImplOpenScope *entry = last;
       entry != thread->scopes.entries && last - entry < PROBE_MAX_SEARCH_DEPTH; entry--)
    if (needs_end (jump, entry) && (contains_address (frames, get_frame (entry)) ||
                                    contains_address (jump->handler_frames, get_frame (entry))))
      last = entry - 1;

  return last;
}

/* For a jump whose source is unknown: starts its frames at the lowest address that is known to be on the
 * stack of its target. */
static void
extend_to_stack_bottom (const ProbeThread *thread, Jump *jump)
{
  ProbeAddressRange own = capture_platform_get_thread_stack (thread->tid);
  uintptr_t target_frame = jump->frames.end;
  uintptr_t bottom = contains_address (own, target_frame) ? own.start : target_frame;

  jump->frames.start = bottom > MAX_STACK_SIZE ? bottom - MAX_STACK_SIZE : 0;
  for (const CaptureImplOpenScope *entry = find_last_unaffected (thread, jump) + 1;
       entry <= thread->fast.innermost_scope; entry++)
    if (entry->tag != 0 && bottom - get_frame (entry) <= PROBE_MAX_FRAME_GAP)
      bottom = get_frame (entry);

  jump->frames.start = bottom;
}

static bool
is_one_stack (const ProbeThread *thread, ProbeAddressRange frames)
{
  ProbeAddressRange own = capture_platform_get_thread_stack (thread->tid);
  uintptr_t goal = contains_address (own, frames.end) ? own.start : frames.end;
  const CaptureImplOpenScope *last = thread->fast.innermost_scope;
  uintptr_t reached = frames.start;

  for (const CaptureImplOpenScope *entry = last;
       entry != thread->scopes.entries && last - entry < PROBE_MAX_SEARCH_DEPTH &&
       reached + PROBE_MAX_FRAME_GAP < goal;
       entry--)
    if (get_frame (entry) - reached <= PROBE_MAX_FRAME_GAP)
      {
        reached = get_frame (entry);
        last = entry;
      }

  return frames.start < frames.end && reached + PROBE_MAX_FRAME_GAP >= goal;
}

/* Sets the ranges of @jump. Returns false if it switches to another stack. */
static bool
find_unwound_frames (const ProbeThread *thread, Jump *jump, uintptr_t target_frame)
{
  jump->frames = (ProbeAddressRange){ capture_impl_get_stack_pointer (), target_frame };
  if ((jump->flags & CAPTURE_JUMP_IS_EXCEPTION) == 0)
    {
      if (is_one_stack (thread, jump->frames))
        return true;
      if ((jump->flags & CAPTURE_JUMP_MAY_LEAVE_HANDLER) == 0 ||
          capture_platform_get_signal_stack (&jump->handler_frames) != 1)
        return false;
    }

  extend_to_stack_bottom (thread, jump);
  return true;
}

static ProbeUncertainScope *
find_uncertain (ProbeScopeStack *stack, const CaptureImplOpenScope *entry)
{
  for (uint32_t i = 0; i < PROBE_N_UNCERTAIN_SCOPES && i < stack->n_uncertain; i++)
    if (stack->uncertain[i].tag == entry->tag && stack->uncertain[i].start_ticks == entry->start_ticks)
      return &stack->uncertain[i];

  return NULL;
}

static void
write_uncertain (ProbeThread *thread, const CaptureImplOpenScope *entry, uint64_t jump_ticks)
{
  CaptureImplSite site = { entry->tag, CAPTURE_IMPL_SITE_SCOPE };
  const uint64_t words[CAPTURE_SCOPE_END_N_WORDS] = { entry->start_ticks, 0, jump_ticks };
  ProbeRecord hit = { &site, CAPTURE_RECORD_PAYLOAD, jump_ticks };

  hit.words = words;
  hit.n_words = CAPTURE_SCOPE_END_N_WORDS;
  capture_probe_chunk_write (thread, thread->scopes.epoch, &hit);
}

static void
add_uncertain (ProbeThread *thread, const CaptureImplOpenScope *entry, const Jump *jump)
{
  ProbeScopeStack *stack = &thread->scopes;
  ProbeUncertainScope *scope = find_uncertain (stack, entry);

  if (scope != NULL)
    {
      scope->n_jumps += scope->landing != jump->landing;
      return;
    }

  stack->uncertain[stack->n_uncertain++ % PROBE_N_UNCERTAIN_SCOPES] =
      (ProbeUncertainScope){ entry->start_ticks, jump->hit.ticks, jump->landing, entry->tag, 1 };

  /* A fiber's scope can outlive a manual zone of its scheduler, so the end of that zone proves nothing. */
  if (capture_probe_is_on_thread_stack (thread, get_frame (entry)))
    write_uncertain (thread, entry, jump->hit.ticks);
}

static bool
is_known_unwound (const ProbeScopeStack *stack, uint32_t tag, uintptr_t landing)
{
  for (uint32_t i = 0; i < PROBE_N_UNCERTAIN_SCOPES && i < stack->n_unwound; i++)
    if (stack->unwound[i].tag == tag && stack->unwound[i].landing == landing)
      return true;

  return false;
}

/* @entry is known to have been left. */
static void
end_if_uncertain (ProbeThread *thread, CaptureImplOpenScope *entry, uint64_t now_ticks)
{
  ProbeScopeStack *stack = &thread->scopes;
  const ProbeUncertainScope *scope = find_uncertain (stack, entry);

  if (scope == NULL)
    return;

  if (scope->n_jumps == 1 && !is_known_unwound (stack, scope->tag, scope->landing))
    stack->unwound[stack->n_unwound++ % PROBE_N_UNCERTAIN_SCOPES] = *scope;
  capture_probe_scopes_end_entry (thread, entry, now_ticks, scope->jump_ticks);
}

void
capture_probe_end_uncertain_scopes (ProbeThread *thread,
                                    const CaptureImplOpenScope *outer,
                                    uint64_t now_ticks)
{
  ProbeAddressRange own = capture_platform_get_thread_stack (thread->tid);
  uintptr_t frame = get_frame (outer);
  ProbeAddressRange callees = { contains_address (own, frame) ? own.start : frame - PROBE_MAX_FRAME_GAP,
                                frame + 1 };

  for (CaptureImplOpenScope *entry = thread->fast.innermost_scope; entry > outer; entry--)
    if (entry->tag != 0 && contains_address (callees, get_frame (entry)))
      end_if_uncertain (thread, entry, now_ticks);
}

static bool
was_entered_again (const ProbeThread *thread, const CaptureImplOpenScope *entry)
{
  for (const CaptureImplOpenScope *later = entry + 1; later <= thread->fast.innermost_scope; later++)
    if (later->tag == entry->tag && later->frame == entry->frame)
      return true;

  return false;
}

static void
write_ends (ProbeThread *thread, uint32_t epoch, ProbeRecord *hit)
{
  const Jump *jump = (const Jump *) hit;
  ProbeScopeStack *stack = &thread->scopes;
  const CaptureImplOpenScope *last_unaffected = find_last_unaffected (thread, jump);

  if (stack->epoch != epoch)
    return;

  for (CaptureImplOpenScope *entry = thread->fast.innermost_scope; entry > last_unaffected; entry--)
    if (needs_end (jump, entry) && get_frame (entry) == jump->frames.end && was_entered_again (thread, entry))
      end_if_uncertain (thread, entry, hit->ticks);

  for (CaptureImplOpenScope *entry = thread->fast.innermost_scope; entry > last_unaffected; entry--)
    {
      uintptr_t frame = get_frame (entry);

      if (!needs_end (jump, entry))
        continue;

      if (contains_address (jump->frames, frame) || contains_address (jump->handler_frames, frame) ||
          (frame == jump->frames.end && is_known_unwound (stack, entry->tag, jump->landing)))
        capture_probe_scopes_end_entry (thread, entry, hit->ticks, hit->ticks);
      else if (frame == jump->frames.end)
        add_uncertain (thread, entry, jump);
    }
}

void
capture_impl_v1_unwind (uintptr_t target_frame, uintptr_t landing, uint32_t flags)
{
  uint32_t epoch = capture_impl_read_active_epoch ();
  ProbeThread *thread = epoch != 0 ? capture_probe_thread_peek () : NULL;
  Jump jump = { .landing = landing, .flags = flags };
  int saved_errno = errno;

  if (thread == NULL || thread->scopes.epoch != epoch || capture_probe_is_guarded ())
    return;

  if (find_unwound_frames (thread, &jump, target_frame))
    {
      if (contains_address (jump.frames, thread->fast.busy))
        capture_probe_abandon_probe (thread);
      capture_probe_emit (&jump.hit, write_ends);
    }

  errno = saved_errno;
}
