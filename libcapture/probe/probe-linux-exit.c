/* Completes the output file when a self-recording process ends voluntarily.
 *
 * exit() runs a destructor, but _exit() and the exec functions run nothing, so the program's calls to them
 * are redirected here. A call that is missed ends the process as a kill does: the sidecar remains, and the
 * trace ends at its last record. The wrappers are async-signal-safe, and do nothing after vfork(). */
#include "probe-linux-private.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum
{
  CALL_EXIT,
  CALL_ISO_EXIT,
  CALL_QUICK_EXIT,
  CALL_EXECV,
  CALL_EXECVP,
  CALL_EXECVE,
  CALL_EXECVPE,
  CALL_FEXECVE,
  CALL_EXECL,
  CALL_EXECLP,
  CALL_EXECLE,
  N_CALLS,
} Call;

typedef void (*ExitFunction) (int status);
typedef int (*ExecFunction) (const char *file, char *const argv[]);
typedef int (*ExecWithEnvironmentFunction) (const char *file, char *const argv[], char *const envp[]);
typedef int (*ExecDescriptorFunction) (int fd, char *const argv[], char *const envp[]);

/* The wrappers call the originals through this table, since a direct call could be redirected too. */
static ProbeRedirection redirections[N_CALLS];

void
capture_probe_exit_prepare (void)
{
  if (capture_probe_output_begin_exit ())
    capture_probe_reports_write ();
  capture_probe_session_await_verification ();
}

static void
call_exit (Call call, int status)
{
  capture_probe_exit_prepare ();
  ((ExitFunction) redirections[call].original) (status);
}

/* An exec function returns only if it fails. */
static int
call_exec (Call call, int fd, const char *file, char *const argv[], char *const envp[])
{
  ProbeFunction original = redirections[call].original;
  bool has_begun_exit = capture_probe_output_begin_exit ();
  int result;

  if (call == CALL_FEXECVE)
    result = ((ExecDescriptorFunction) original) (fd, argv, envp);
  else if (call == CALL_EXECVE || call == CALL_EXECVPE)
    result = ((ExecWithEnvironmentFunction) original) (file, argv, envp);
  else
    result = ((ExecFunction) original) (file, argv);

  if (has_begun_exit)
    capture_probe_output_cancel_exit ();
  return result;
}

static size_t
count_arguments (const char *first, va_list rest)
{
  size_t n_arguments = 0;
  va_list copy;

  va_copy (copy, rest);
  for (const char *argument = first; argument != NULL; argument = va_arg (copy, const char *))
    n_arguments++;
  va_end (copy);

  return n_arguments;
}

static int
call_exec_with_list (Call call, const char *file, const char *first, va_list rest)
{
  size_t n_arguments = count_arguments (first, rest);
  char **argv = __builtin_alloca ((n_arguments + 1) * sizeof *argv);

  argv[0] = (char *) first;
  for (size_t i = 1; i <= n_arguments; i++)
    argv[i] = va_arg (rest, char *);

  return call_exec (call, -1, file, argv, call == CALL_EXECVE ? va_arg (rest, char **) : NULL);
}

static void
wrap_exit (int status)
{
  call_exit (CALL_EXIT, status);
}

static void
wrap_iso_exit (int status)
{
  call_exit (CALL_ISO_EXIT, status);
}

static void
wrap_quick_exit (int status)
{
  call_exit (CALL_QUICK_EXIT, status);
}

static int
wrap_execv (const char *file, char *const argv[])
{
  return call_exec (CALL_EXECV, -1, file, argv, NULL);
}

static int
wrap_execvp (const char *file, char *const argv[])
{
  return call_exec (CALL_EXECVP, -1, file, argv, NULL);
}

static int
wrap_execve (const char *file, char *const argv[], char *const envp[])
{
  return call_exec (CALL_EXECVE, -1, file, argv, envp);
}

static int
wrap_execvpe (const char *file, char *const argv[], char *const envp[])
{
  return call_exec (CALL_EXECVPE, -1, file, argv, envp);
}

static int
wrap_fexecve (int fd, char *const argv[], char *const envp[])
{
  return call_exec (CALL_FEXECVE, fd, NULL, argv, envp);
}

#define DEFINE_LIST_WRAPPER(name, call)                                                                      \
  static int name (const char *file, const char *first, ...)                                                 \
  {                                                                                                          \
    va_list rest;                                                                                            \
    int result;                                                                                              \
                                                                                                             \
    va_start (rest, first);                                                                                  \
    result = call_exec_with_list (call, file, first, rest);                                                  \
    va_end (rest);                                                                                           \
                                                                                                             \
    return result;                                                                                           \
  }

DEFINE_LIST_WRAPPER (wrap_execl, CALL_EXECV)
DEFINE_LIST_WRAPPER (wrap_execlp, CALL_EXECVP)
DEFINE_LIST_WRAPPER (wrap_execle, CALL_EXECVE)

#define REDIRECT(name, wrapper) { #name, (ProbeFunction) (name), (ProbeFunction) (wrapper) }

static ProbeRedirection redirections[N_CALLS] = {
  [CALL_EXIT] = REDIRECT (_exit, wrap_exit),
  [CALL_ISO_EXIT] = REDIRECT (_Exit, wrap_iso_exit),
  [CALL_QUICK_EXIT] = REDIRECT (quick_exit, wrap_quick_exit),
  [CALL_EXECV] = REDIRECT (execv, wrap_execv),
  [CALL_EXECVP] = REDIRECT (execvp, wrap_execvp),
  [CALL_EXECVE] = REDIRECT (execve, wrap_execve),
  [CALL_EXECVPE] = REDIRECT (execvpe, wrap_execvpe),
  [CALL_FEXECVE] = REDIRECT (fexecve, wrap_fexecve),
  [CALL_EXECL] = REDIRECT (execl, wrap_execl),
  [CALL_EXECLP] = REDIRECT (execlp, wrap_execlp),
  [CALL_EXECLE] = REDIRECT (execle, wrap_execle),
};

/* A wrapper in a module that is unloaded could still be running, or be referenced by a saved pointer. */
void
capture_probe_exit_redirect_calls (void)
{
  if ((capture_probe_output_is_started () || capture_probe_session_needs_verification ()) &&
      !capture_platform_can_be_unloaded ())
    capture_linux_redirect_calls (redirections, N_CALLS);
}

/* Also runs when a plug-in that contains the static library is unloaded. */
__attribute__ ((destructor (101))) static void
on_process_exit (void)
{
  capture_probe_exit_prepare ();
}
