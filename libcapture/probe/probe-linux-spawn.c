/* Implements capture_platform_run_program() so that the profiled program cannot observe the child.
 *
 * execve() resets a process's exit signal to SIGCHLD. The child is therefore started by a supervisor process
 * that has no exit signal and never calls execve(), which hides both from the program's SIGCHLD handler and
 * from its wait(). Both share the caller's memory while it is suspended, so that a large address space is not
 * copied. They run no fork handler, and call no function that the program could have replaced. */
#include "probe-linux-private.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "capture-path-buffer.h"

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"
#define STACK_SIZE ((size_t) 64 * 1024)
#define KERNEL_SIGSET_SIZE (_NSIG / 8)

/* Without close_range(), the descriptors above this are inherited. */
#define MAX_CLOSED_FD 4096

#if PROBE_HAS_WRAPPERS
#define CALL_KERNEL(number, ...)                                                                             \
  capture_linux_call_kernel (number, (const long[PROBE_N_SYSCALL_ARGUMENTS]){ __VA_ARGS__ })
#else
#define CALL_KERNEL syscall
#endif

/* Sanitizers intercept clone(), and assume that it copies the memory. */
#ifdef __GLIBC__
/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc chose this name */
extern int __clone (int (*function) (void *), void *stack, int flags, void *argument, ...);
#define CLONE __clone
#else
#define CLONE clone
#endif

/* For code on a stack that a sanitizer does not know. */
#define NO_SANITIZER __attribute__ ((no_sanitize ("address", "thread")))

/* The start of one mapping, which continues with the environment's array. */
typedef struct
{
  _Alignas (64) char supervisor_stack[STACK_SIZE];
  char child_stack[STACK_SIZE];
  char path[PROBE_PATH_MAX];
  const char *const *argv;
  int failure; /* the errno of a clone() or an execve() */
  const char *environment[];
} Launch;

static bool
find_program (const char *name, char *path)
{
  const char *directories = strchr (name, '/') != NULL ? "" : capture_platform_getenv ("PATH");

  for (const char *next = directories != NULL ? directories : DEFAULT_SEARCH_PATH;; next++)
    {
      CapturePathBuffer buffer = { path, PROBE_PATH_MAX };
      size_t length = strcspn (next, ":");
      ProbeFileStatus status;

      capture_path_buffer_append_bytes (&buffer, next, length);
      capture_path_buffer_append (&buffer, length > 0 ? "/" : "");
      capture_path_buffer_append (&buffer, name);
      if (buffer.length < PROBE_PATH_MAX && capture_platform_stat_path (path, true, &status) &&
          status.type == PROBE_TYPE_REGULAR && (status.mode & 0111) != 0)
        return true;

      next += length;
      if (*next == '\0')
        break;
    }

  errno = ENOENT;
  return false;
}

static bool
is_entry_of (const char *entry, const char *const *variables)
{
  for (; *variables != NULL; variables++)
    if (strncmp (entry, *variables, strlen (*variables)) == 0 && entry[strlen (*variables)] == '=')
      return true;

  return false;
}

NO_SANITIZER static int
run_child (void *data)
{
  static const uint64_t no_signals[2];
  Launch *launch = data;

  CALL_KERNEL (SYS_rt_sigprocmask, SIG_SETMASK, (long) no_signals, 0, KERNEL_SIGSET_SIZE);
  CALL_KERNEL (SYS_execve, (long) launch->path, (long) launch->argv, (long) launch->environment);
  launch->failure = errno;
  return 127;
}

/* Leaves only standard error, and the null device as the other standard streams. */
NO_SANITIZER static void
reset_descriptors (void)
{
  long fd;

#ifdef SYS_close_range
  if (CALL_KERNEL (SYS_close_range, STDERR_FILENO + 1, INT32_MAX, 0) != 0)
#endif
    for (fd = STDERR_FILENO + 1; fd <= MAX_CLOSED_FD; fd++)
      CALL_KERNEL (SYS_close, fd);

  CALL_KERNEL (SYS_close, STDIN_FILENO);
  CALL_KERNEL (SYS_close, STDOUT_FILENO);
  do
    fd = CALL_KERNEL (SYS_openat, AT_FDCWD, (long) "/dev/null", O_RDWR);
  while (fd >= 0 && fd <= STDERR_FILENO);
  CALL_KERNEL (SYS_close, fd);
}

NO_SANITIZER static int
run_supervisor (void *data)
{
  static const uint64_t all_signals[2] = { UINT64_MAX, UINT64_MAX };
  static const uint64_t default_action[8];
  Launch *launch = data;
  long pid;

  /* The program's handlers must not run in the child, and an ignored SIGCHLD would break its wait(). */
  CALL_KERNEL (SYS_rt_sigprocmask, SIG_SETMASK, (long) all_signals, 0, KERNEL_SIGSET_SIZE);
  for (int number = 1; number < _NSIG; number++)
    CALL_KERNEL (SYS_rt_sigaction, number, (long) default_action, 0, KERNEL_SIGSET_SIZE);
  reset_descriptors ();

  pid = CLONE (run_child, launch->child_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
  if (pid < 0)
    launch->failure = errno;
  else
    CALL_KERNEL (SYS_wait4, pid, 0, __WALL, 0);

  return 0;
}

/* Without the wait, an exiting program would not have received these signals: the expiry of its alarm() would
 * change its exit status. A module that is being unloaded leaves them pending. */
static void
discard_new_signals (const sigset_t *pending_before)
{
  sigset_t signals;

  if (capture_platform_can_be_unloaded ())
    return;

  sigpending (&signals);
  for (int number = 1; number < _NSIG; number++)
    if (sigismember (pending_before, number) == 1)
      sigdelset (&signals, number);

  while (sigtimedwait (&signals, NULL, &(struct timespec){ 0 }) > 0)
    continue;
}

static void
supervise (Launch *launch)
{
  sigset_t pending;
  long pid;

  sigpending (&pending);
  pid = CLONE (run_supervisor, launch->supervisor_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
  if (pid < 0)
    launch->failure = errno;
  else
    CALL_KERNEL (SYS_wait4, pid, 0, __WALL, 0);

  discard_new_signals (&pending);
}

bool
capture_platform_run_program (const char *const *argv, const char *const *unset_variables)
{
  char **entries = environ;
  size_t n_entries = 0;
  Launch *launch;
  size_t size;
  int failure = ENOENT;

  if (!capture_probe_may_call (PROBE_CALLS_SPAWN))
    return false;

  while (entries != NULL && entries[n_entries] != NULL)
    n_entries++;

  size = sizeof *launch + (n_entries + 1) * sizeof *launch->environment;
  launch = capture_platform_map_private (size);
  if (launch == NULL)
    return false;

  launch->argv = argv;
  for (size_t i = 0, n_kept = 0; i < n_entries && entries[i] != NULL; i++)
    if (!is_entry_of (entries[i], unset_variables))
      launch->environment[n_kept++] = entries[i];

  if (find_program (argv[0], launch->path))
    {
      supervise (launch);
      failure = launch->failure;
    }

  capture_platform_unmap (launch, size);
  errno = failure;
  return failure == 0;
}
