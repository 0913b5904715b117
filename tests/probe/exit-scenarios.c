/* Ends in the way that its argument names, inside the zone "open", for test_exit_reports.py. */
#include <capture.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "seccomp-filter.h"

#define EXIT_STATUS 7
#define LONG_LINE_SIZE 65536

static void
on_child_signal (int number)
{
  (void) !write (STDOUT_FILENO, "SIGCHLD\n", 8);
}

static void
on_fork (void)
{
  (void) !write (STDOUT_FILENO, "fork\n", 5);
}

static void
exit_from_handler (int number)
{
  _exit (EXIT_STATUS);
}

static void
run_children (void)
{
  if (fork () == 0)
    {
      CAPTURE_LOG ("lines", "child");
      _exit (0);
    }
  wait (NULL);

  /* This child has no probe, and so no trace. */
  if (fork () == 0)
    exit (0);
  wait (NULL);
}

static void
log_long_line (void)
{
  static char line[LONG_LINE_SIZE + 1];

  for (size_t i = 0; i < LONG_LINE_SIZE; i++)
    line[i] = (char) ('a' + i % 26);
  CAPTURE_LOG ("long", "%s", line);
}

/* Runs probes during the exit, and receives any SIGCHLD that the exiting thread has blocked. */
static void *
emit_marks (void *data)
{
  for (;;)
    {
      CAPTURE_MARK ("tick");
      usleep (1000);
    }

  return NULL;
}

static void
forbid_new_processes (void)
{
  Filter filter;

  build_filter (&filter, (const int[]){ SYS_clone, SYS_execve, -1 }, ACTION_KILL, ACTION_ALLOW);
  if (prctl (PR_SET_SECCOMP, 2L, &filter.program, 0L, 0L) != 0)
    abort ();
}

int
main (int argc, char **argv)
{
  const char *scenario = argc > 1 ? argv[1] : "";
  pthread_t thread;

  CAPTURE_BEGIN ("open");
  CAPTURE_START ("step");
  CAPTURE_LOG ("lines", "parent");
  CAPTURE_STOP ("step");

  if (strcmp (scenario, "children") == 0)
    run_children ();
  else if (strcmp (scenario, "long-line") == 0)
    log_long_line ();
  else if (strcmp (scenario, "thread") == 0)
    pthread_create (&thread, NULL, emit_marks, NULL);
  else if (strcmp (scenario, "chdir") == 0 && (chdir ("/") != 0 || unsetenv ("CAPTURE_REPORTS") != 0))
    abort ();

  signal (SIGCHLD, strcmp (scenario, "ignore-sigchld") == 0 ? SIG_IGN : on_child_signal);
  pthread_atfork (on_fork, NULL, NULL);

  if (strcmp (scenario, "handler") == 0)
    {
      signal (SIGUSR1, exit_from_handler);
      raise (SIGUSR1);
    }
  else if (strcmp (scenario, "seccomp") == 0)
    {
      forbid_new_processes ();
      _exit (EXIT_STATUS);
    }

  printf ("done\n");
  return EXIT_STATUS;
}
