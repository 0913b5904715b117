/* scenarios NAME [ARGUMENT]: runs one scenario. Also has the helpers that the scenarios share. */
#include "scenarios.h"

#include <pthread.h>
#include <string.h>

const char *scenario_argument;

CaptureSegmentHeader *
get_header (void)
{
  return (CaptureSegmentHeader *) ((const char *) capture_impl_v1_gate -
                                   offsetof (CaptureSegmentHeader, active_epoch));
}

long
wait_for_test (void)
{
  char line[32];

  puts ("ready");
  CHECK (fgets (line, sizeof line, stdin) != NULL);
  return strtol (line, NULL, 10);
}

void
make_zones (long n_zones)
{
  for (long i = 0; i < n_zones; i++)
    {
      CAPTURE_SCOPE ("zone");
    }
}

void
run_threads (int n_threads, void *(*run) (void *) )
{
  pthread_t *threads = calloc ((size_t) n_threads, sizeof *threads);
  pthread_attr_t attributes;

  CHECK (threads != NULL && pthread_attr_init (&attributes) == 0);
  pthread_attr_setstacksize (&attributes, 262144);

  for (int i = 0; i < n_threads; i++)
    CHECK (pthread_create (&threads[i], &attributes, run, NULL) == 0);
  for (int i = 0; i < n_threads; i++)
    CHECK (pthread_join (threads[i], NULL) == 0);

  free (threads);
}

int
main (int argc, char **argv)
{
  const Scenario *const lists[] = { death_scenarios, host_scenarios,    limit_scenarios,
                                    pool_scenarios,  process_scenarios, sandbox_scenarios };

  CHECK (argc >= 2);
  scenario_argument = argv[2];
  setvbuf (stdout, NULL, _IOLBF, 0);

  for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
    for (const Scenario *scenario = lists[i]; scenario->name != NULL; scenario++)
      if (strcmp (scenario->name, argv[1]) == 0)
        {
          scenario->run ();
          return 0;
        }

  return 2;
}
