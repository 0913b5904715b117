/* Scenarios of programs that restrict themselves: by seccomp filters, resource limits and dropped privileges.
 */
#include "scenarios.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "seccomp-filter.h"

#define NOBODY 65534
#define MIB (1024UL * 1024)

static int to_thread[2];
static int from_thread[2];

static bool
has_argument (const char *word)
{
  return scenario_argument != NULL && strstr (scenario_argument, word) != NULL;
}

static void
read_byte (int fd)
{
  char byte;

  CHECK (read (fd, &byte, 1) == 1);
}

/* Never returns, because ending a thread takes system calls. */
static void *
record_on_request (void *unused)
{
  for (;;)
    {
      CHECK (write (from_thread[1], "", 1) == 1);
      read_byte (to_thread[0]);
      capture_set_thread_name ("worker");
      CAPTURE_SCOPE_DYNAMIC ("dynamic");
      make_zones (20000);
    }

  return NULL;
}

/* Through libc's own prctl(), which the library cannot observe. */
static void
install_hidden_filter (void)
{
  int (*libc_prctl) (int option, ...);
  Filter filter;
  Dl_info libc;

  CHECK (dladdr (dlsym (RTLD_NEXT, "getppid"), &libc) != 0);
  *(void **) &libc_prctl = dlsym (dlopen (libc.dli_fname, RTLD_NOW | RTLD_NOLOAD), "prctl");
  build_filter (&filter, (const int[]){ MINIMAL_CALLS, -1 }, ACTION_ALLOW, ACTION_KILL);
  CHECK (libc_prctl (PR_SET_SECCOMP, 2L, &filter.program) == 0);
}

static void
enter_sandbox (void)
{
  if (has_argument ("hidden"))
    install_hidden_filter ();
  else if (has_argument ("essential"))
    install_filter ((const int[]){ ESSENTIAL_CALLS, -1 }, ACTION_ALLOW, ACTION_KILL);
  else if (has_argument ("harmless"))
    install_filter ((const int[]){ SYS_ptrace, SYS_mount, -1 }, ACTION_KILL, ACTION_ALLOW);
  else
    install_filter ((const int[]){ MINIMAL_CALLS, -1 }, ACTION_ALLOW,
                    has_argument ("errno") ? ACTION_EPERM : ACTION_KILL);
}

/* The second thread reaches its first probe inside the sandbox. */
static void
record_in_sandbox (void)
{
  pthread_t thread;

  CHECK (pipe (to_thread) == 0 && pipe (from_thread) == 0);
  CHECK (pthread_create (&thread, NULL, record_on_request, NULL) == 0);
  read_byte (from_thread[0]);
  pthread_setname_np (pthread_self (), "renamed");

  enter_sandbox ();
  if (has_argument ("wait"))
    {
      CHECK (write (STDOUT_FILENO, "ready\n", 6) == 6);
      read_byte (STDIN_FILENO);
    }

  if (has_argument ("hidden"))
    capture_set_thread_name ("main");
  CHECK (capture_clock_get_ticks () > 0 && capture_clock_get_frequency () > 0);
  make_zones (100000);
  CHECK (write (to_thread[1], "", 1) == 1);
  read_byte (from_thread[0]);
}

static void
enter_strict_mode (void)
{
  make_zones (10);
  {
    CAPTURE_SCOPE ("open");

    CHECK (prctl (PR_SET_SECCOMP, 1L, 0L, 0L, 0L) == 0);
  }
  make_zones (100000);
  syscall (SYS_exit, 0L);
}

/* The child calls @restrict_child, unless that is NULL, before its first probe. */
static void
run_child (void (*restrict_child) (void))
{
  pid_t child = fork ();
  int status;

  if (child == 0)
    {
      if (restrict_child != NULL)
        restrict_child ();
      make_zones (20000);
      _exit (0);
    }

  CHECK (waitpid (child, &status, 0) == child && status == 0);
}

static void
sandbox_child (void)
{
  make_zones (1);
  run_child (enter_sandbox);
}

static void
fork_in_sandbox (void)
{
  make_zones (1);
  install_filter ((const int[]){ has_argument ("socket") ? SYS_socket : SYS_memfd_create, -1 }, ACTION_KILL,
                  ACTION_ALLOW);
  run_child (NULL);
}

static void
drop_privileges (void)
{
  if (has_argument ("chroot"))
    CHECK (chroot (".") == 0 && chdir ("/") == 0 && clearenv () == 0);
  CHECK (setgid (NOBODY) == 0 && setuid (NOBODY) == 0);
}

static void
run_unprivileged_workers (void)
{
  if (has_argument ("wait"))
    wait_for_test ();

  make_zones (1);
  for (int i = 0; i < 3; i++)
    run_child (drop_privileges);
}

/* Uses all but 40 MB of a limit of 400 MB, which with the argument "late" it sets itself. */
static void
fill_address_space (void)
{
  void *volatile memory;

  CAPTURE_SCOPE_DYNAMIC ("dynamic");
  if (has_argument ("late"))
    CHECK (setrlimit (RLIMIT_AS, &(struct rlimit){ 400 * MIB, 400 * MIB }) == 0);
  make_zones (200000);
  memory = malloc (360 * MIB);
  CHECK (memory != NULL);
  free (memory);
}

static long
read_status_kb (const char *key)
{
  FILE *file = fopen ("/proc/self/status", "r");
  char line[256];
  long size_kb = -1;

  CHECK (file != NULL);
  while (fgets (line, sizeof line, file) != NULL)
    if (strncmp (line, key, strlen (key)) == 0)
      size_kb = strtol (line + strlen (key), NULL, 10);
  fclose (file);

  return size_kb;
}

/* Prints whether mlockall() succeeds with 2 MB to spare, whether it then locks the program's memory, and
 * whether it succeeds with too low a limit. */
static void
lock_memory_within_limit (void)
{
  long size_kb = read_status_kb ("VmSize:");
  struct rlimit limit;

  CHECK (getrlimit (RLIMIT_MEMLOCK, &limit) == 0);
  if (geteuid () == 0)
    drop_privileges ();

  CAPTURE_SCOPE_DYNAMIC ("dynamic");
  make_zones (1000000);

  limit.rlim_cur = (rlim_t) size_kb * 1024 + 2 * MIB;
  CHECK (setrlimit (RLIMIT_MEMLOCK, &limit) == 0);
  printf ("%d\n", mlockall (MCL_CURRENT | MCL_FUTURE) == 0);
  printf ("%d\n", read_status_kb ("VmLck:") > size_kb - 1024);
  make_zones (1000000);

  limit.rlim_cur = MIB / 4;
  CHECK (munlockall () == 0 && setrlimit (RLIMIT_MEMLOCK, &limit) == 0);
  printf ("%d\n", mlockall (MCL_CURRENT) == 0);
}

const Scenario sandbox_scenarios[] = {
  { "sandbox", record_in_sandbox },
  { "strict-mode", enter_strict_mode },
  { "sandbox-child", sandbox_child },
  { "fork-in-sandbox", fork_in_sandbox },
  { "unprivileged-workers", run_unprivileged_workers },
  { "fill-address-space", fill_address_space },
  { "lock-within-limit", lock_memory_within_limit },
  { NULL, NULL },
};
