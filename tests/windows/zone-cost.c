/* zone-cost N_ZONES: for bench-windows.py. Prints, for each round, the elapsed nanoseconds of two counter
 * reads and of an empty zone. */
#include <capture-timer.h>

#include <stdlib.h>

#define N_ROUNDS 15

int
main (int argc, char **argv)
{
  const int n_zones = argc > 1 ? (int) strtol (argv[1], NULL, 10) : 1;

  for (int round = 0; round < N_ROUNDS; round++)
    {
      CaptureTimer timer = CAPTURE_TIMER_INIT ("");
      int64_t reads_ns;

      capture_timer_start (&timer);
      for (int i = 0; i < n_zones; i++)
        {
          volatile uint64_t ticks = capture_impl_read_counter ();

          ticks = capture_impl_read_counter ();
          (void) ticks;
        }
      reads_ns = capture_timer_stop (&timer);

      capture_timer_start (&timer);
      for (int i = 0; i < n_zones; i++)
        {
          CAPTURE_SCOPE ("zone");
        }
      printf ("%f %f\n", (double) reads_ns / n_zones, (double) capture_timer_stop (&timer) / n_zones);
    }

  return 0;
}
