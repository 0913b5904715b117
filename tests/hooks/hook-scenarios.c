/* hook-scenarios SCENARIO [ARG…]: edge cases for the hooks, which test_hooks.py checks. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture.h"

#define N_THREADS 4

static volatile sig_atomic_t n_signals;
static jmp_buf jump_target;

static void
leaf (void)
{
}

static void
branch (void)
{
  leaf ();
}

static void *
work (void *unused)
{
  for (int i = 0; i < 1000; i++)
    branch ();
  return NULL;
}

static void
run_threads (void)
{
  pthread_t threads[N_THREADS];

  for (int i = 0; i < N_THREADS; i++)
    pthread_create (&threads[i], NULL, work, NULL);
  for (int i = 0; i < N_THREADS; i++)
    pthread_join (threads[i], NULL);
}

static void
on_alarm (int number)
{
  n_signals++;
}

static void
run_signals (void)
{
  struct itimerval often = { { 0, 100 }, { 0, 100 } };
  long n_leaves = 0;

  signal (SIGALRM, on_alarm);
  setitimer (ITIMER_REAL, &often, NULL);
  for (; n_signals < 200; n_leaves++)
    leaf ();
  signal (SIGALRM, SIG_IGN);
  printf ("%d %ld\n", (int) n_signals, n_leaves);
}

static void
run_fork (void)
{
  pid_t child;

  branch ();
  child = fork ();
  branch ();
  if (child > 0)
    waitpid (child, NULL, 0);
}

static void
jump (void)
{
  longjmp (jump_target, 1);
}

static void
run_jump (void)
{
  if (setjmp (jump_target) == 0)
    jump ();
}

static void
run_plug_ins (char **paths)
{
  for (; *paths != NULL; paths++)
    {
      void *plug_in = dlopen (*paths, RTLD_NOW);
      void (*run) (void) = (void (*) (void)) dlsym (plug_in, "run");

      if (run == NULL)
        abort ();
      run ();
      printf ("%p\n", (void *) run);
      dlclose (plug_in);
    }
}

/* Counts the records of this thread's chunk that one call of branch() takes. */
__attribute__ ((no_instrument_function)) static long
measure_branch (void)
{
  const uint32_t *n_records = capture_impl_v1_thread->n_records;
  long before = n_records != NULL ? (long) *n_records : 0;

  branch ();
  return n_records != NULL ? (long) *n_records - before : 0;
}

static void
serve (void)
{
  printf ("%d\n", (int) getpid ());
  for (int c; fflush (stdout) == 0 && (c = getchar ()) != EOF;)
    if (c == '\n')
      printf ("%ld\n", measure_branch ());
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose these names */
void __cyg_profile_func_enter (void *function, void *caller);
void __cyg_profile_func_exit (void *function, void *caller);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Each byte passes for a function: so many real ones would take minutes to compile. */
static void
run_many (void)
{
  static char functions[310000];

  for (size_t i = 0; i < sizeof functions; i++)
    {
      __cyg_profile_func_enter (&functions[i], NULL);
      __cyg_profile_func_exit (&functions[i], NULL);
    }
}

int
main (int argc, char **argv)
{
  const char *scenario = argc > 1 ? argv[1] : "";

  errno = EDOM;
  leaf ();
  if (errno != EDOM)
    abort ();

  if (strcmp (scenario, "threads") == 0)
    run_threads ();
  else if (strcmp (scenario, "signals") == 0)
    run_signals ();
  else if (strcmp (scenario, "fork") == 0)
    run_fork ();
  else if (strcmp (scenario, "jump") == 0)
    run_jump ();
  else if (strcmp (scenario, "plug-ins") == 0)
    run_plug_ins (argv + 2);
  else if (strcmp (scenario, "many") == 0)
    run_many ();
  else if (strcmp (scenario, "serve") == 0)
    serve ();
  else if (strcmp (scenario, "killed") == 0)
    raise (SIGKILL);

  CAPTURE_SCOPE ("by hand");
  leaf ();
}
