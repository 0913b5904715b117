/* Scenarios for the process's state: its threads, its children, its memory and its recording. */
#include "scenarios.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *
record_one_zone (void *unused)
{
  make_zones (1);
  return NULL;
}

static void
run_few_threads (void)
{
  run_threads (20, record_one_zone);
}

static void
wait_until_read (long n_threads)
{
  while ((long) __atomic_load_n (&get_header ()->n_released, __ATOMIC_RELAXED) < n_threads)
    usleep (1000);
}

/* Limits its lead over the collector, which may be slow on a loaded machine. Pauses twice for
 * measurements. */
static void
run_short_lived_threads (void)
{
  long n_threads = strtol (scenario_argument, NULL, 10);

  for (long n = 20; n <= n_threads; n += 20)
    {
      run_few_threads ();
      wait_until_read (n - 2000);
      if (n == 20000 || n == n_threads)
        {
          wait_until_read (n);
          wait_for_test ();
        }
    }
}

static void *
leave_open (void *unused)
{
  CAPTURE_BEGIN ("left open");
  make_zones (1);
  return NULL;
}

/* In a pid namespace of its own, where it may choose the next id. */
static void
reuse_tid (void)
{
  for (int i = 0; i < 50; i++)
    {
      int fd = open ("/proc/sys/kernel/ns_last_pid", O_WRONLY);

      /* A thread's id is freed a little after it can be joined. */
      while (access ("/proc/self/task/5000", F_OK) == 0)
        usleep (100);

      CHECK (fd >= 0 && write (fd, "4999", 4) == 4 && close (fd) == 0);
      run_threads (1, leave_open);
    }
}

/* What C++ compiles a thread_local object's destructor to; musl lacks it.
 * NOLINTBEGIN: the ABI chose these names */
__attribute__ ((weak)) int __cxa_thread_atexit_impl (void (*destroy) (void *), void *object, void *module);
extern void *__dso_handle;
/* NOLINTEND */

static void
destroy_object (void *unused)
{
  CAPTURE_SCOPE ("thread_local");
}

static pthread_key_t repeating_key;

/* Asks to be called again, for as long as libc will. */
static void
destroy_repeatedly (void *value)
{
  CAPTURE_SCOPE ("key");

  pthread_setspecific (repeating_key, value);
}

static void *
set_destructors (void *unused)
{
  pthread_key_t key;

  /* libstdc++ has the same fallback. */
  if (__cxa_thread_atexit_impl != NULL)
    CHECK (__cxa_thread_atexit_impl (destroy_object, NULL, &__dso_handle) == 0);
  else
    CHECK (pthread_key_create (&key, destroy_object) == 0 && pthread_setspecific (key, &key) == 0);
  CHECK (pthread_setspecific (repeating_key, &repeating_key) == 0);
  return NULL;
}

static void
thread_destructors (void)
{
  CHECK (pthread_key_create (&repeating_key, destroy_repeatedly) == 0);
  for (int i = 0; i < 10; i++)
    run_threads (1, set_destructors);
}

static void
wait_for_child (pid_t child)
{
  int status;

  CHECK (waitpid (child, &status, 0) == child && status == 0);
}

static pid_t
fork_in_zones (void)
{
  CAPTURE_SCOPE ("scope");
  pid_t child;

  CAPTURE_BEGIN ("begun");
  child = fork ();
  make_zones (child == 0 ? 3 : 2);
  if (child == 0 && scenario_argument != NULL)
    {
      CAPTURE_BEGIN ("last");
      _exit (0);
    }
  CAPTURE_END ("begun");

  return child;
}

/* The zones before the fork leave the collector well behind. With an argument the child dies in a zone. */
static void
leave_inherited (void)
{
  CAPTURE_SCOPE ("outer");
  pid_t child;

  make_zones (300000);
  child = fork_in_zones ();
  if (child != 0)
    wait_for_child (child);
  else
    make_zones (1);
}

static void *
keep_forking (void *unused)
{
  for (int i = 0; i < 10; i++)
    {
      CAPTURE_SCOPE ("parent");
      pid_t child = fork ();

      make_zones (2000);
      if (child == 0)
        _exit (0);
      wait_for_child (child);
    }

  return NULL;
}

static void
fork_from_threads (void)
{
  run_threads (4, keep_forking);
}

static void
spawn_child (void)
{
  CAPTURE_SCOPE ("parent");
  char *const argv[] = { "spawned", "few-lives", NULL };
  pid_t child;

  CHECK (posix_spawn (&child, "/proc/self/exe", NULL, NULL, argv, environ) == 0);
  make_zones (1000);
  wait_for_child (child);
}

static long
count_resident_kb (void)
{
  FILE *file = fopen ("/proc/self/statm", "r");
  char line[256];

  CHECK (file != NULL && fgets (line, sizeof line, file) != NULL);
  fclose (file);

  return strtol (strchr (line, ' '), NULL, 10) * (getpagesize () / 1024);
}

static void
use_names (void)
{
  CAPTURE_SCOPE_DYNAMIC (scenario_argument);

  make_zones (1000);
}

/* Prints by how many kilobytes it has grown, or -1 if it may not lock its memory. */
static void
lock_memory (void)
{
  long before_kb = count_resident_kb ();

  if (strcmp (scenario_argument, "late") == 0)
    use_names ();
  if (mlockall (MCL_CURRENT | MCL_FUTURE) != 0)
    {
      puts ("-1");
      return;
    }

  if (strcmp (scenario_argument, "attached") == 0)
    wait_for_test ();
  use_names ();
  printf ("%ld\n", count_resident_kb () - before_kb);
}

static void
pause_in_zones (void)
{
  CAPTURE_SCOPE ("spans the pause");

  capture_init ();
  {
    CAPTURE_SCOPE ("ends in the pause");

    capture_shutdown ();
  }
  capture_init ();
  make_zones (1);

  CAPTURE_BEGIN ("by hand");
  make_zones (2);
  capture_shutdown ();
  CAPTURE_END ("by hand");
  make_zones (100);
  capture_init ();
  make_zones (4);
}

static void
show_privilege (void)
{
  make_zones (1);
  printf ("%lu %d\n", getauxval (AT_SECURE), capture_impl_v1_is_recording ());
}

const Scenario process_scenarios[] = {
  { "few-lives", run_few_threads },
  { "short-lives", run_short_lived_threads },
  { "reuse-tid", reuse_tid },
  { "thread-destructors", thread_destructors },
  { "leave-inherited", leave_inherited },
  { "fork-from-threads", fork_from_threads },
  { "spawn", spawn_child },
  { "mlockall", lock_memory },
  { "pause", pause_in_zones },
  { "privilege", show_privilege },
  { NULL, NULL },
};
