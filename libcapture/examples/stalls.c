/* A thumbnail server with two faults, to practise on. One request in 10,000 waits for a cache that another
 * thread is compacting, and one image has so many tiles that scaling it takes far longer than the others.
 *
 *   prof-trace record -o stalls.pvtrace -- stalls
 *   prof-trace explain stalls.pvtrace request --count 4
 *
 * With --simulate, work moves a clock of the program's own, so every run gives the same trace. */
#define CAPTURE_GROUP "thumbnails"
#include <capture.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define N_REQUESTS 30000
#define REQUESTS_PER_COMPACTION 10000
#define PANORAMA 21234

static bool is_simulated;
static atomic_uint_least64_t simulated_ns;
static sem_t cache_is_full;
static sem_t cache_is_ready;

static uint64_t
read_simulated_ns (void)
{
  return simulated_ns;
}

/* From 0 to 99, the middle most often. */
static unsigned
draw_random (void)
{
  static _Thread_local uint32_t state = 1;

  state = state * 1664525U + 1013904223U;
  return ((state >> 8) % 100 + (state >> 20) % 100) / 2;
}

/* Takes @us, give or take a quarter. */
static void
work (uint64_t us)
{
  uint64_t ns = us * (750 + 5 * draw_random ());
  uint64_t end = capture_clock_get_ticks () + ns * (capture_clock_get_frequency () / 1000) / 1000000;

  if (is_simulated)
    simulated_ns += ns;
  while (!is_simulated && capture_clock_get_ticks () < end)
    ;
}

static void *
tidy_cache (void *unused)
{
  capture_set_thread_name ("janitor");
  for (int i = 0; i < N_REQUESTS / REQUESTS_PER_COMPACTION; i++)
    {
      CAPTURE_BEGIN ("sleep");
      sem_post (&cache_is_ready);
      sem_wait (&cache_is_full);
      CAPTURE_END ("sleep");

      CAPTURE_BEGIN ("compact cache");
      work (25000);
      CAPTURE_END ("compact cache");
    }

  sem_post (&cache_is_ready);
  return unused;
}

static void
read_cache (int number)
{
  CAPTURE_SCOPE ("read cache");

  if (number % REQUESTS_PER_COMPACTION == REQUESTS_PER_COMPACTION / 2)
    {
      sem_post (&cache_is_full);
      sem_wait (&cache_is_ready);
    }
  work (6);
}

static void
load_image (int number)
{
  CAPTURE_SCOPE ("load image");

  read_cache (number);
  work (8);
}

static void
filter_rows (void)
{
  CAPTURE_SCOPE ("filter rows");

  work (5);
}

static void
scale_tile (void)
{
  CAPTURE_SCOPE ("scale tile");

  filter_rows ();
  work (1);
}

static void
serve (int number)
{
  CAPTURE_SCOPE ("request");
  unsigned n_tiles = number == PANORAMA ? 2000 : 2 + draw_random () / 20;

  CAPTURE_DATA ("request", n_tiles);
  load_image (number);
  for (unsigned i = 0; i < n_tiles; i++)
    scale_tile ();
  work (4);
}

int
main (int argc, char **argv)
{
  pthread_t janitor;

  is_simulated = argc > 1 && strcmp (argv[1], "--simulate") == 0;
  if (is_simulated && !capture_clock_override (read_simulated_ns, 1000000000))
    return 1;

  sem_init (&cache_is_full, 0, 0);
  sem_init (&cache_is_ready, 0, 0);
  if (pthread_create (&janitor, NULL, tidy_cache, NULL) != 0)
    return 1;
  sem_wait (&cache_is_ready);

  CAPTURE_BEGIN ("serve");
  for (int number = 0; number < N_REQUESTS; number++)
    serve (number);
  CAPTURE_END ("serve");

  return pthread_join (janitor, NULL);
}
