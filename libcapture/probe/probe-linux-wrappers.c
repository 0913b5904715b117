/* Interposes prctl() and syscall(), to see a seccomp filter before it is installed, and mlockall(), to
 * exclude the segment from its limit. Where libc precedes the library in the symbol search order, the calls
 * of the modules that are already loaded are redirected instead. */
#include "probe-linux-private.h"

#if PROBE_HAS_WRAPPERS
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A static program need not contain these. */
#pragma weak dlsym
#pragma weak dlerror

/* A variadic wrapper reads more arguments than its caller may have passed, as libc's function does. */
#define VARIADIC __attribute__ ((no_sanitize_address))

/* Weak, so that a program's own definition takes precedence in a static link. */
#define EXPORT(wrapper) __attribute__ ((visibility ("default"), weak, alias (#wrapper)))

#define N_ARGUMENTS PROBE_N_SYSCALL_ARGUMENTS

/* BPF_MAXINSNS. */
#define MAX_FILTER_LENGTH 4096

/* No page is smaller, and no signal set of the kernel has another size. */
#define MIN_PAGE_SIZE 4096
#define KERNEL_SIGSET_SIZE 8

/* The second argument of prctl (PR_SET_SECCOMP). The first argument of seccomp() is less by 1. */
enum
{
  MODE_STRICT = 1,
  MODE_FILTER = 2,
};

static struct
{
  int (*prctl) (int option, ...);
  long (*syscall) (long number, ...);
  int (*mlockall) (int flags);
} next;

long
capture_linux_call_kernel (long number, const long *arguments)
{
#ifdef __x86_64__
  register long r10 __asm__ ("r10") = arguments[3];
  register long r8 __asm__ ("r8") = arguments[4];
  register long r9 __asm__ ("r9") = arguments[5];
  long result = number;

  __asm__ __volatile__ ("syscall"
                        : "+a"(result)
                        : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                        : "rcx", "r11", "memory");
#else
  register long x0 __asm__ ("x0") = arguments[0];
  register long x1 __asm__ ("x1") = arguments[1];
  register long x2 __asm__ ("x2") = arguments[2];
  register long x3 __asm__ ("x3") = arguments[3];
  register long x4 __asm__ ("x4") = arguments[4];
  register long x5 __asm__ ("x5") = arguments[5];
  register long x8 __asm__ ("x8") = number;
  long result;

  __asm__ __volatile__ ("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
  result = x0;
#endif

  if ((unsigned long) result < -4095UL)
    return result;

  errno = (int) -result;
  return -1;
}

static long
call_next (long number, const long *a, bool is_prctl)
{
  if (is_prctl && next.prctl != NULL)
    return next.prctl ((int) a[0], a[1], a[2], a[3], a[4]);

  return next.syscall != NULL ? next.syscall (number, a[0], a[1], a[2], a[3], a[4], a[5])
                              : capture_linux_call_kernel (number, a);
}

/* rt_sigprocmask() reads its set before it rejects an invalid operation. Returns EINVAL if @address is
 * readable, and EFAULT if not. */
static int
probe_address (uintptr_t address)
{
  const long arguments[N_ARGUMENTS] = { -1, (long) address, 0, KERNEL_SIGSET_SIZE };

  return capture_linux_call_kernel (SYS_rt_sigprocmask, arguments) < 0 ? errno : 0;
}

static bool
is_readable (const void *memory, size_t size)
{
  uintptr_t start = (uintptr_t) memory;

  if (start < MIN_PAGE_SIZE || start + size < start)
    return false;

  for (uintptr_t page = start / MIN_PAGE_SIZE; page <= (start + size - 1) / MIN_PAGE_SIZE; page++)
    if (probe_address (page * MIN_PAGE_SIZE) != EINVAL)
      return false;

  return true;
}

/* Returns false if the kernel will reject @filter, which may be any address. */
static bool
evaluate_filter (const void *filter, ProbeRestrictions *restrictions)
{
  ProbeFilter copy;

  if (filter == NULL)
    return false;

  /* An earlier filter may leave no safe way to read this one. */
  if (!capture_probe_may_call (PROBE_CALLS_SIGNAL_MASK) || probe_address (1) != EFAULT)
    {
      *restrictions = (ProbeRestrictions){ .fatal_calls = UINT32_MAX };
      return true;
    }

  if (!is_readable (filter, sizeof copy))
    return false;

  memcpy (&copy, filter, sizeof copy);
  if (copy.length == 0 || copy.length > MAX_FILTER_LENGTH ||
      !is_readable (copy.instructions, copy.length * sizeof *copy.instructions))
    return false;

  *restrictions = capture_linux_evaluate_filter (&copy);
  return true;
}

/* Returns whether the call installs a filter. Programs test for kernel support with invalid arguments. */
static bool
find_restrictions (long number, const long *arguments, ProbeRestrictions *restrictions)
{
  const void *filter = (const void *) arguments[2]; /* NOLINT(performance-no-int-to-ptr) */
  long mode = 0;
  int saved_errno;
  bool is_valid;

  if (number == SYS_prctl && (int) arguments[0] == PR_SET_SECCOMP)
    mode = arguments[1];
  else if (number == SYS_seccomp && ((int) arguments[0] != 0 || ((int) arguments[1] == 0 && filter == NULL)))
    mode = (long) (unsigned) arguments[0] + 1;

  if (mode == MODE_STRICT)
    *restrictions = (ProbeRestrictions){ .fatal_calls = UINT32_MAX, .forbids_clock = true };
  if (mode != MODE_FILTER)
    return mode == MODE_STRICT;

  saved_errno = errno;
  is_valid = evaluate_filter (filter, restrictions);
  errno = saved_errno;

  return is_valid;
}

static long
forward_call (long number, const long *arguments, bool is_prctl)
{
  ProbeRestrictions restrictions;
  uint32_t newly_forbidden;
  long result;

  if (!find_restrictions (number, arguments, &restrictions))
    return call_next (number, arguments, is_prctl);

  newly_forbidden = capture_probe_sandbox_enter (restrictions);
  result = call_next (number, arguments, is_prctl);
  if (result < 0)
    capture_probe_sandbox_cancel (newly_forbidden);

  return result;
}

VARIADIC static int
wrap_prctl (int option, ...)
{
  long arguments[N_ARGUMENTS] = { option };
  va_list list;

  va_start (list, option);
  for (int i = 1; i < N_ARGUMENTS - 1; i++)
    arguments[i] = va_arg (list, long);
  va_end (list);

  return (int) forward_call (SYS_prctl, arguments, true);
}

VARIADIC static long
wrap_syscall (long number, ...)
{
  long arguments[N_ARGUMENTS];
  va_list list;

  va_start (list, number);
  for (int i = 0; i < N_ARGUMENTS; i++)
    arguments[i] = va_arg (list, long);
  va_end (list);

  return forward_call (number, arguments, false);
}

static int
wrap_mlockall (int flags)
{
  int saved_errno = errno;
  ProbeGuard guard;
  bool is_locked;

  capture_linux_avoid_locked_memory ();
  if ((next.mlockall != NULL ? next.mlockall (flags) : syscall (SYS_mlockall, flags)) == 0)
    return 0;
  if (errno != ENOMEM || capture_probe_segment.memory == NULL ||
      !capture_probe_may_call (PROBE_CALLS_READ_FILES | PROBE_CALLS_DESCRIPTORS | PROBE_CALLS_GET_LIMITS))
    return -1;

  capture_probe_guard_enter (&guard);
  is_locked = capture_linux_lock_all_but_segment (flags);
  capture_probe_guard_leave (&guard);

  errno = is_locked ? saved_errno : ENOMEM;
  return is_locked ? 0 : -1;
}

/* NOLINTBEGIN(readability-redundant-declaration): these are definitions */
int prctl (int option, ...) EXPORT (wrap_prctl);
long syscall (long sysno, ...) EXPORT (wrap_syscall);
int mlockall (int flags) EXPORT (wrap_mlockall);
/* NOLINTEND(readability-redundant-declaration) */

static void *
find_symbol (void *handle, const char *name)
{
  void *address = dlsym != NULL ? dlsym (handle, name) : NULL;

  if (address == NULL && dlerror != NULL)
    dlerror ();

  return address;
}

static void
find_next_functions (void *handle)
{
  *(void **) &next.prctl = find_symbol (handle, "prctl");
  *(void **) &next.syscall = find_symbol (handle, "syscall");
  *(void **) &next.mlockall = find_symbol (handle, "mlockall");
}

bool
capture_platform_init_wrappers (void)
{
  const ProbeRedirection redirections[] = {
    { "prctl", NULL, (ProbeFunction) wrap_prctl },
    { "syscall", NULL, (ProbeFunction) wrap_syscall },
    { "mlockall", NULL, (ProbeFunction) wrap_mlockall },
  };
  void *first = find_symbol (RTLD_DEFAULT, "prctl");
  void *following = first != NULL ? find_symbol (RTLD_NEXT, "prctl") : NULL;

  /* A static program has no dynamic symbols. */
  if (first == NULL)
    return true;

  if (following != NULL && following != first)
    {
      find_next_functions (RTLD_NEXT);
      return true;
    }
  if (capture_platform_can_be_unloaded ())
    return false;

  if (first != (void *) wrap_prctl)
    find_next_functions (RTLD_DEFAULT);
  capture_linux_redirect_calls (redirections, sizeof redirections / sizeof *redirections);

  /* Only dlopen() puts libc after the library too. Its callers, such as interpreters, load further modules.
   */
  return following == NULL;
}
#else
bool
capture_platform_init_wrappers (void)
{
  return false;
}
#endif
