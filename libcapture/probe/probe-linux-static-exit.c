/* Interposes execve() and _exit() in libcapture.a, because a fully static program has no calls that
 * probe-linux-exit.c could redirect. There, libc's other exec and exit functions call these two. */
#include "probe-private.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A static program need not contain these. */
#pragma weak dlsym
#pragma weak dlerror

/* Weak, so that a program's own definition takes precedence. */
#define WRAPPER __attribute__ ((visibility ("default"), weak))

/* NULL in a static program. */
static int (*next_execve) (const char *path, char *const argv[], char *const envp[]);
static void (*next_exit) (int status);

/* dlsym() is not async-signal-safe, and the wrappers must be. */
__attribute__ ((constructor (101))) static void
on_load (void)
{
  int saved_errno = errno;

  if (dlsym == NULL)
    return;

  *(void **) &next_execve = dlsym (RTLD_NEXT, "execve");
  *(void **) &next_exit = dlsym (RTLD_NEXT, "_exit");
  if (next_exit == NULL && dlerror != NULL)
    dlerror ();
  errno = saved_errno;
}

static int
wrap_execve (const char *path, char *const argv[], char *const envp[])
{
  bool has_begun_exit = capture_probe_output_begin_exit ();
  int result =
      next_execve != NULL ? next_execve (path, argv, envp) : (int) syscall (SYS_execve, path, argv, envp);

  if (has_begun_exit)
    capture_probe_output_cancel_exit ();
  return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-redundant-declaration): libc chose these names */
WRAPPER int execve (const char *path, char *const argv[], char *const envp[])
    __attribute__ ((alias ("wrap_execve")));

/* The name by which glibc calls it. */
WRAPPER int __execve (const char *path, char *const argv[], char *const envp[])
    __attribute__ ((alias ("wrap_execve")));

WRAPPER void
_exit (int status)
{
  capture_probe_exit_prepare ();
  if (next_exit != NULL)
    next_exit (status);

  /* A seccomp filter may reject the first call. */
  syscall (SYS_exit_group, status);
  for (;;)
    syscall (SYS_exit, status);
}

WRAPPER void
_Exit (int status)
{
  _exit (status);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-redundant-declaration) */
