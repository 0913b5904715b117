/* Stands for a service on another machine: it handles 100 requests a second, and logs each tenth.
 *
 *   service [N]      runs for N requests, or until it is killed
 *
 *   prof-viewer --ssh HOST --attach service
 *   docker exec CONTAINER prof-trace record -o - --attach service | prof-viewer -
 */
#define CAPTURE_GROUP "service"

#include <capture.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void
take_us (long us)
{
  nanosleep (&(struct timespec){ .tv_nsec = us * 1000 }, NULL);
}

static void
query (void)
{
  CAPTURE_SCOPE ("query");

  take_us (1500);
}

static void
handle (long number)
{
  CAPTURE_SCOPE ("request");

  query ();
  query ();
  if (number % 10 == 0)
    {
      printf ("handled %ld requests\n", number);
      fflush (stdout);
    }
}

int
main (int argc, char **argv)
{
  long n_requests = argc > 1 ? strtol (argv[1], NULL, 10) : 0;

  for (long number = 1; n_requests == 0 || number <= n_requests; number++)
    {
      handle (number);
      take_us (7000);
    }

  return 0;
}
