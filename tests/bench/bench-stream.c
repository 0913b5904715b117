/* bench-stream SPANS_PER_SECOND: makes zones at a steady rate, in bursts a millisecond apart, until its
 * parent has gone. */
#include <capture.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench-workload.h"

#define BURST_NS 1000000
#define SPANS_PER_REQUEST 10

static void
serve_request (void)
{
  CAPTURE_SCOPE ("request");

  for (int i = 0; i < (SPANS_PER_REQUEST - 1) / 3; i++)
    {
      CAPTURE_SCOPE ("step");

      {
        CAPTURE_SCOPE ("read");
      }
      {
        CAPTURE_SCOPE ("write");
      }
    }
}

int
main (int argc, char **argv)
{
  long n_requests = argc == 2 ? strtol (argv[1], NULL, 10) / (1000000000 / BURST_NS) / SPANS_PER_REQUEST : 0;
  pid_t parent = getppid ();

  if (n_requests <= 0)
    return 2;

  for (int64_t next_ns = bench_read_clock_ns (CLOCK_MONOTONIC); getppid () == parent; next_ns += BURST_NS)
    {
      clock_nanosleep (CLOCK_MONOTONIC, TIMER_ABSTIME,
                       &(struct timespec){ next_ns / 1000000000, next_ns % 1000000000 }, NULL);
      for (long i = 0; i < n_requests; i++)
        serve_request ();
    }

  return 0;
}
