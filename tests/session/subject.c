/* An instrumented program for the viewer to launch or attach to.
 *
 *   subject once STATUS   three frames of two steps; prints its directory and two variables; exits
 *   subject serve         frames without end; after SIGUSR1 each step has a "detail", and a "late" follows
 *   subject chat          frames without end, each with a numbered log line
 *   subject idle          passes no probe
 *   subject talk          frames without end, each with 64 KB of output; aborts if it cannot write that
 *   subject stuck         four spans; then three threads wait, two of them within zones
 *
 * All but the first print "ready", and end by themselves after some minutes in case their test was killed. */
#include <capture.h>

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_S 300

static volatile sig_atomic_t has_extra_zones;

static void
enable_extra_zones (int signal_number)
{
  has_extra_zones = 1;
}

static void
run_frame (void)
{
  CAPTURE_SCOPE ("frame");

  for (int i = 0; i < 2; i++)
    {
      CAPTURE_SCOPE ("step");

      usleep (5000);
      if (has_extra_zones)
        {
          CAPTURE_SCOPE ("detail");
        }
    }

  if (has_extra_zones)
    {
      CAPTURE_SCOPE ("late");

      usleep (40000);
    }
}

static void
run_logging_frame (void)
{
  static int n_lines;

  run_frame ();
  CAPTURE_LOG ("chat", "line %d", ++n_lines);
}

static void
print_variable (const char *name)
{
  const char *value = getenv (name);

  printf ("%s=%s\n", name, value != nullptr ? value : "(unset)");
}

static int
run_once (int status)
{
  char directory[4096];

  for (int i = 0; i < 3; i++)
    run_frame ();

  printf ("folder=%s\n", getcwd (directory, sizeof directory));
  print_variable ("GREETING");
  print_variable ("GSK_RENDERER");
  fputs ("\033[31m<b>on stderr</b>\033[0m\n", stderr);

  return status;
}

static void
run_printing_frame (void)
{
  static char text[32768];

  run_frame ();
  if (write (STDOUT_FILENO, text, sizeof text) != sizeof text ||
      write (STDERR_FILENO, text, sizeof text) != sizeof text)
    abort ();
}

static sem_t is_waiting;

static void *
run_waiting_thread (void *name)
{
  capture_set_thread_name (name);
  CAPTURE_BEGIN ("wait");
  if (strcmp (name, "rested") == 0)
    CAPTURE_END ("wait");

  sem_post (&is_waiting);
  sleep (TIMEOUT_S);
  return nullptr;
}

static void
block_in_zones (void)
{
  static char *const names[] = { "worker", "rested" };
  pthread_t thread;

  sem_init (&is_waiting, 0, 0);
  CAPTURE_BEGIN ("load");
  run_frame ();
  CAPTURE_BEGIN ("parse <b>");

  for (int i = 0; i < 2; i++)
    if (pthread_create (&thread, nullptr, run_waiting_thread, names[i]) == 0)
      sem_wait (&is_waiting);
}

int
main (int argc, char **argv)
{
  capture_set_thread_name ("main");

  if (argc == 3 && strcmp (argv[1], "once") == 0)
    return run_once ((int) strtol (argv[2], nullptr, 10));
  if (argc != 2)
    return 2;

  alarm (TIMEOUT_S);
  signal (SIGUSR1, enable_extra_zones);
  if (strcmp (argv[1], "stuck") == 0)
    block_in_zones ();
  puts ("ready");
  fflush (stdout);

  for (;;)
    if (strcmp (argv[1], "serve") == 0)
      run_frame ();
    else if (strcmp (argv[1], "chat") == 0)
      run_logging_frame ();
    else if (strcmp (argv[1], "talk") == 0)
      run_printing_frame ();
    else
      pause ();
}
