#include <capture-timer.h>
#include <unistd.h>

int
main (void)
{
  CaptureTimer all = CAPTURE_TIMER_INIT ("all");
  CaptureTimer solve = CAPTURE_TIMER_INIT ("solve");

  capture_timer_start (&all);
  for (int i = 0; i < 10; i++)
    {
      capture_timer_start (&solve);
      usleep (2000);
      capture_timer_pause (&solve);
      usleep (1000); /* not counted */
      capture_timer_continue (&solve);
      usleep (1000);
      capture_timer_stop (&solve);
    }
  capture_timer_stop (&all);

  capture_timer_print (&all, &all, stdout);
  capture_timer_print (&solve, &all, stdout);
}
