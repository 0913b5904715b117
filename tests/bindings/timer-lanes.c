/* Runs a named timer on command: each line of standard input is an order, and is answered with "ok".
 * It speaks as tests/fixtures/scripted-target.c does. At the end it prints the timer's samples. */
#define CAPTURE_GROUP "watch"
#include <capture-timer.h>
#include <sys/wait.h>
#include <unistd.h>

static CaptureTimer timer = CAPTURE_TIMER_INIT ("solve");

static void
stop_in_child (void)
{
  pid_t child = fork ();

  if (child == 0)
    {
      capture_timer_stop (&timer);
      capture_timer_start (&timer);
      capture_timer_stop (&timer);
      _exit (0);
    }
  waitpid (child, NULL, 0);
}

static void
run_command (const char *command)
{
  CaptureTimer other;

  capture_timer_init (&other, strcmp (command, "namesake") == 0 ? "solve" : NULL);
  if (strcmp (command, "start") == 0)
    capture_timer_start (&timer);
  else if (strcmp (command, "pause") == 0)
    capture_timer_pause (&timer);
  else if (strcmp (command, "continue") == 0)
    capture_timer_continue (&timer);
  else if (strcmp (command, "stop") == 0)
    capture_timer_stop (&timer);
  else if (strcmp (command, "reset") == 0)
    capture_timer_reset (&timer);
  else if (strcmp (command, "nap") == 0)
    usleep (20000);
  else if (strcmp (command, "fork") == 0)
    stop_in_child ();
  else
    {
      capture_timer_start (&other);
      capture_timer_stop (&other);
    }
}

int
main (void)
{
  char command[64];

  setvbuf (stdout, NULL, _IOLBF, 0);
  printf ("%d\n", getpid ());
  while (scanf ("%63s", command) == 1)
    {
      run_command (command);
      puts ("ok");
    }

  printf ("%.0f\n", (double) capture_timer_get_n_samples (&timer));
  return 0;
}
