/* Implements the thread and signal parts of probe-platform.h for Linux. */
#include "probe-linux-private.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No other mapping is this near to the top of the main thread's stack. Another thread's stack starts below
 * its thread-local storage, and is rarely smaller than the second size. */
#define MAIN_STACK_SIZE ((uintptr_t) 64 * 1024 * 1024)
#define MIN_THREAD_STACK_SIZE ((uintptr_t) 256 * 1024)

static pthread_key_t exit_key;

uint32_t
capture_platform_get_tid (void)
{
  pid_t tid = capture_probe_may_call (PROBE_CALLS_PROCESS) ? gettid () : -1;
  clockid_t clock = -1;

  if (tid > 0)
    return (uint32_t) tid;

  /* libc computes this from the tid that it has cached, in a way that the kernel's ABI fixes. */
  pthread_getcpuclockid (pthread_self (), &clock);
  return ~(uint32_t) clock >> 3;
}

bool
capture_platform_get_thread_name (char *name)
{
  return capture_probe_may_call (PROBE_CALLS_THREAD_NAME | PROBE_CALLS_OPTIONAL) &&
         prctl (PR_GET_NAME, name) == 0;
}

bool
capture_platform_thread_has_exited (pid_t pid, uint32_t tid)
{
  return capture_probe_may_call (PROBE_CALLS_PROCESS) && syscall (SYS_tgkill, pid, (pid_t) tid, 0) != 0 &&
         errno == ESRCH;
}

/* exit() leaves them running. */
bool
capture_platform_are_other_threads_terminated (void)
{
  return false;
}

int
capture_platform_disable_cancellation (void)
{
  int state;

  pthread_setcancelstate (PTHREAD_CANCEL_DISABLE, &state);
  return state;
}

void
capture_platform_restore_cancellation (int state)
{
  pthread_setcancelstate (state, NULL);
}

void
capture_platform_block_interrupts (ProbeInterruptState *state)
{
  int saved_errno = errno;
  sigset_t all;

  /* A blocked SIGSYS or SIGSEGV would kill a program that relies on handling it. */
  sigfillset (&all);
  sigdelset (&all, SIGSYS);
  sigdelset (&all, SIGSEGV);
  sigdelset (&all, SIGBUS);
  state->has_blocked_signals = capture_probe_may_call (PROBE_CALLS_SIGNAL_MASK) &&
                               pthread_sigmask (SIG_BLOCK, &all, &state->signals) == 0;
  errno = saved_errno;
  state->cancel_state = capture_platform_disable_cancellation ();
}

void
capture_platform_restore_interrupts (const ProbeInterruptState *state)
{
  capture_platform_restore_cancellation (state->cancel_state);
  if (state->has_blocked_signals)
    pthread_sigmask (SIG_SETMASK, &state->signals, NULL);
}

bool
capture_platform_blocks_no_signal (void)
{
  sigset_t blocked;

  return capture_probe_may_call (PROBE_CALLS_SIGNAL_MASK) &&
         pthread_sigmask (SIG_BLOCK, NULL, &blocked) == 0 && sigisemptyset (&blocked);
}

int
capture_platform_get_signal_stack (ProbeAddressRange *stack)
{
  stack_t native;

  if (!capture_probe_may_call (PROBE_CALLS_PROCESS) || sigaltstack (NULL, &native) != 0)
    return -1;
  if ((native.ss_flags & SS_ONSTACK) == 0)
    return 0;

  *stack = (ProbeAddressRange){ (uintptr_t) native.ss_sp, (uintptr_t) native.ss_sp + native.ss_size };
  return 1;
}

ProbeAddressRange
capture_platform_get_thread_stack (uint32_t tid)
{
  bool is_main = (pid_t) tid == capture_probe_segment.pid;
  uintptr_t top = is_main ? getauxval (AT_RANDOM) : (uintptr_t) &capture_impl_v1_thread;

  return (ProbeAddressRange){ top - (is_main ? MAIN_STACK_SIZE : MIN_THREAD_STACK_SIZE), top };
}

bool
capture_platform_create_exit_key (void (*destructor) (void *value))
{
  return pthread_key_create (&exit_key, destructor) == 0;
}

void
capture_platform_delete_exit_key (void)
{
  pthread_key_delete (exit_key);
}

void *
capture_platform_get_exit_value (void)
{
  return pthread_getspecific (exit_key);
}

bool
capture_platform_set_exit_value (void *value)
{
  return pthread_setspecific (exit_key, value) == 0;
}
