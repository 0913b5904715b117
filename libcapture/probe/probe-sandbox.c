/* Tracks which system calls the program's sandbox forbids. Just before a sandbox takes effect, this acquires
 * all that recording needs from those calls. A filter may apply to one thread, but is assumed to apply to
 * all.
 */
#include "probe-private.h"

#include <errno.h>

/* The wait for other threads' system calls is bounded, because a debugger may have stopped a thread. */
#define MAX_WAITS 10000

static uint32_t forbidden_calls;

/* Threads that are under a guard, and so may be about to make a call that they found to be permitted. */
static uint32_t n_active_guards;

bool
capture_probe_may_call (uint32_t calls)
{
  if ((__atomic_load_n (&forbidden_calls, __ATOMIC_SEQ_CST) & calls) == 0)
    return true;

  errno = EPERM;
  return false;
}

int
capture_impl_v1_may_read_files (void)
{
  return capture_probe_may_call (PROBE_CALLS_READ_FILES | PROBE_CALLS_DESCRIPTORS | PROBE_CALLS_MAP);
}

void
capture_probe_sandbox_count_guard (int change)
{
  __atomic_fetch_add (&n_active_guards, (uint32_t) change, __ATOMIC_SEQ_CST);
}

void
capture_probe_sandbox_reset_guards (void)
{
  n_active_guards = 0;
}

void
capture_probe_sandbox_assume_unknown_filter (void)
{
  __atomic_fetch_or (&forbidden_calls, PROBE_CALLS_OPTIONAL, __ATOMIC_SEQ_CST);
}

static bool
is_variable_set (const char *name)
{
  const char *value = capture_platform_getenv (name);

  return value != NULL && *value != '\0';
}

/* Not capture_probe_print_warning(), which makes more system calls. */
static void
warn_of_unknown_filter (void)
{
  static const char line[] =
      "libcapture: not recording, since the process has inherited a seccomp filter that may "
      "kill it for that; if the filter is harmless, set CAPTURE_TRUST_SECCOMP=1\n";

  if (is_variable_set ("CAPTURE_OUTPUT") || is_variable_set ("CAPTURE_SESSION") ||
      is_variable_set ("CAPTURE_FLIGHT") || capture_probe_settings_get_reports () != NULL)
    capture_platform_print_line_unguarded (line, sizeof line - 1);
}

/* Returns the classes to forbid. */
static uint64_t
find_inherited_restrictions (void)
{
  ProbeSandboxKind kind;
  ProbeGuard guard;
  uint32_t calls;

  kind = capture_probe_settings_trusts_filter () ? PROBE_SANDBOX_PERMISSIVE
                                                 : capture_platform_inspect_sandbox ();
  if (kind == PROBE_SANDBOX_PERMISSIVE)
    return 0;
  if (capture_probe_settings_is_disabled ())
    return UINT32_MAX;
  if (kind == PROBE_SANDBOX_UNKNOWN)
    {
      warn_of_unknown_filter ();
      return UINT32_MAX;
    }

  capture_probe_guard_enter (&guard);
  calls = capture_platform_test_calls ();
  capture_probe_guard_leave (&guard);

  return calls;
}

void
capture_probe_sandbox_check_inherited (void)
{
  static bool is_checked;
  int saved_errno;
  int cancel_state;

  if (__atomic_load_n (&is_checked, __ATOMIC_ACQUIRE) || capture_probe_is_guarded ())
    return;

  saved_errno = errno;
  cancel_state = capture_platform_disable_cancellation ();
  __atomic_fetch_or (&forbidden_calls, (uint32_t) capture_probe_call_unrecorded (find_inherited_restrictions),
                     __ATOMIC_SEQ_CST);
  __atomic_store_n (&is_checked, true, __ATOMIC_RELEASE);
  capture_platform_restore_cancellation (cancel_state);
  errno = saved_errno;
}

static void
acquire_resources (ProbeRestrictions restrictions)
{
  uint32_t unusable_calls = restrictions.fatal_calls | restrictions.failing_calls;

  /* A forked child starts at its first probe, which would be too late. */
  if ((unusable_calls & (PROBE_CALLS_START | PROBE_CALLS_REGISTER)) != 0)
    capture_probe_get_epoch ();

  if ((restrictions.fatal_calls & PROBE_CALLS_OUTPUT) != 0)
    capture_probe_output_stop_for_sandbox ();

  if (restrictions.forbids_clock)
    capture_probe_disable ();
  else if ((unusable_calls & (PROBE_CALLS_MAP | PROBE_CALLS_REMAP)) != 0 && capture_probe_ensure_mapped ())
    {
      capture_probe_segment_commit_all (&capture_probe_segment);
      if ((unusable_calls & PROBE_CALLS_MAP) != 0)
        capture_probe_memory_map_reserve ();
    }
}

uint32_t
capture_probe_sandbox_enter (ProbeRestrictions restrictions)
{
  int saved_errno = errno;
  uint32_t calls = restrictions.fatal_calls | PROBE_CALLS_SPAWN;
  int cancel_state;
  bool may_sleep;

  capture_probe_sandbox_check_inherited ();
  may_sleep = capture_probe_may_call (PROBE_CALLS_PROCESS);
  acquire_resources (restrictions);
  calls &= ~__atomic_fetch_or (&forbidden_calls, calls, __ATOMIC_SEQ_CST);

  /* Sleeping is a cancellation point, and prctl() is not. */
  cancel_state = capture_platform_disable_cancellation ();
  for (int i = 0; calls != 0 && may_sleep && i < MAX_WAITS; i++)
    if (__atomic_load_n (&n_active_guards, __ATOMIC_SEQ_CST) != 0)
      capture_platform_sleep_unchecked_us (100);
    else
      break;
  capture_platform_restore_cancellation (cancel_state);

  errno = saved_errno;
  return calls;
}

void
capture_probe_sandbox_cancel (uint32_t calls)
{
  __atomic_fetch_and (&forbidden_calls, ~calls, __ATOMIC_SEQ_CST);
}
