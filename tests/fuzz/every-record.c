/* Emits a few records of every kind, for the seeds of the raw file and segment targets. Given a path, it does
 * so in a child process, whose chunk then begins with a list of open zones, and saves a snapshot to that
 * path. */
#include <capture.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *
run_worker (void *unused)
{
  CAPTURE_SCOPE ("help");

  capture_set_thread_name ("helper");
  CAPTURE_STOP ("copy");
  CAPTURE_STOP_ID ("request", 7);

  return NULL;
}

int
main (int argc, char **argv)
{
  pthread_t helper;
  int status;

  CAPTURE_BEGIN ("open");
  if (argc > 1 && fork () != 0)
    return wait (&status) < 0 || status != 0;

  for (int i = 0; i < 20; i++)
    {
      CAPTURE_SCOPE ("canary");
    }

  for (int i = 0; i < 2; i++)
    {
      CAPTURE_BEGIN ("step");
      CAPTURE_WORK (1000, 64);
      CAPTURE_DATA ("step", -3);
      CAPTURE_START ("copy");
      CAPTURE_DATA ("copy", 4096);
      CAPTURE_START_ID ("request", 7);
      CAPTURE_DATA_ID ("request", 7, 1);
      CAPTURE_COUNTER ("depth", 2.5);
      CAPTURE_MARK ("mark");
      CAPTURE_FRAME ("frame");
      CAPTURE_LOG ("log", "line %d", i);
      CAPTURE_END ("step");
    }

  return pthread_create (&helper, NULL, run_worker, NULL) || pthread_join (helper, NULL) ||
         (argc > 1 && capture_snapshot (argv[1]) != 0);
}
