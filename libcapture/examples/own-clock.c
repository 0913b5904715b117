/* A simulation that is profiled in simulated time. */
#include <capture.h>

static uint64_t simulated_ms;

static uint64_t
read_simulated_ms (void)
{
  return simulated_ms;
}

int
main (void)
{
  if (!capture_clock_override (read_simulated_ms, 1000))
    return 1;

  capture_init ();
  for (int i = 0; i < 60; i++)
    {
      CAPTURE_SCOPE ("step");

      simulated_ms += 250;
    }
  capture_shutdown ();

  return 0;
}
