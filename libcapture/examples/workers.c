/* Forks four workers, each of which does a hundred jobs. */
#include <capture.h>
#include <sys/wait.h>
#include <unistd.h>

static void
work (int worker)
{
  for (int i = 0; i < 100; i++)
    {
      CAPTURE_SCOPE ("job");
      usleep (200 * (1 + (unsigned int) worker));
    }
}

int
main (void)
{
  CAPTURE_SCOPE ("serve");

  for (int worker = 0; worker < 4; worker++)
    if (fork () == 0)
      {
        work (worker);
        _exit (0);
      }

  CAPTURE_BEGIN ("wait for workers");
  while (wait (NULL) > 0)
    continue;
  CAPTURE_END ("wait for workers");
}
