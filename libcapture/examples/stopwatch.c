/* For users of a stopwatch whose laps and totals include the sample in progress. It needs no recording. */
#include <capture-timer.h>
#include <unistd.h>

static void
print_duration (const char *label, int64_t duration_ns)
{
  char text[CAPTURE_TIMER_TEXT_SIZE];

  printf ("%-20s %s\n", label, capture_timer_format_ns (text, sizeof text, (double) duration_ns));
}

int
main (void)
{
  CaptureTimer step = CAPTURE_TIMER_INIT ("step");

  for (int i = 0; i < 3; i++)
    {
      capture_timer_start (&step);
      usleep (2000);
      capture_timer_stop (&step);
    }

  capture_timer_start (&step);
  usleep (1000);
  capture_timer_pause (&step);
  print_duration ("total", capture_timer_get_accumulated_ns (&step));

  capture_timer_continue (&step);
  usleep (1000);
  print_duration ("current lap", capture_timer_get_elapsed_ns (&step));
  print_duration ("current total", capture_timer_get_cumulative_ns (&step));
  capture_timer_stop (&step);

  capture_timer_print (&step, &step, stdout);
}
