/* The demo's main thread: it makes up requests at a steady rate and gathers them into batches. */
#define CAPTURE_GROUP "server"

#include "pipeline.h"
#include "support.h"

#include <capture.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_A_SECOND 1000000000
#define MEAN_INTERVAL_NS 11000000
#define REQUESTS_A_POSTER 150
#define BATCHES_A_STATUS 60

/* Batches are answered 33 ms apart on average. One with a poster in it takes longer than this. */
#define BATCH_BUDGET_NS 50000000

static pthread_mutex_t depth_mutex = PTHREAD_MUTEX_INITIALIZER;
static int depth;

static int64_t
now_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (int64_t) now.tv_sec * NS_A_SECOND + now.tv_nsec;
}

static void
sleep_ns (long ns)
{
  struct timespec rest = { 0, ns };

  while (nanosleep (&rest, &rest) != 0 && errno == EINTR)
    ;
}

/* The counter is set under the lock, so that two threads' values are recorded in their true order. */
static void
change_depth (int change)
{
  pthread_mutex_lock (&depth_mutex);
  depth += change;
  CAPTURE_COUNTER ("queue depth", depth);
  pthread_mutex_unlock (&depth_mutex);
}

/* Runs on the device's thread. Its id pairs each request with the start on the main thread. */
static void
respond (Batch *batch)
{
  static uint64_t n_batches;

  for (int i = 0; i < BATCH_SIZE; i++)
    CAPTURE_STOP_ID ("request", batch->requests[i].id);

  change_depth (-BATCH_SIZE);
  CAPTURE_FRAME_WITHIN ("batch", BATCH_BUDGET_NS);

  if (n_batches++ % BATCHES_A_STATUS == 0)
    {
      printf ("%" PRIu64 " requests served; picture %08" PRIx32 " has label %u\n", n_batches * BATCH_SIZE,
              batch->requests[0].checksum, batch->requests[0].label);
      fflush (stdout);
      CAPTURE_MARK ("status printed");
    }

  sem_destroy (&batch->prepared);
  free (batch);
}

static void
serve (double seconds)
{
  int64_t start_ns = now_ns ();
  uint64_t random = 3;
  uint64_t n_requests = 0;

  do
    {
      Batch *batch = allocate (1, sizeof *batch);

      sem_init (&batch->prepared, 0, 0);
      for (Request *request = batch->requests; request < batch->requests + BATCH_SIZE; request++)
        {
          bool is_poster = ++n_requests % REQUESTS_A_POSTER == REQUESTS_A_POSTER / 3;

          sleep_ns (MEAN_INTERVAL_NS * 3 / 4 + (long) random_below (&random, MEAN_INTERVAL_NS / 2));
          request->id = n_requests;
          request->batch = batch;
          request->picture = is_poster ? POSTER : random_below (&random, N_PHOTOS);

          CAPTURE_START_ID ("request", request->id);
          CAPTURE_DATA_ID ("request", request->id, request->picture);
          CAPTURE_ATTRIBUTE_ID ("request", request->id, "type", is_poster ? "poster" : "photo");
          CAPTURE_ATTRIBUTE_ID ("request", request->id, "slot", request - batch->requests);
          change_depth (1);
          if (is_poster)
            CAPTURE_LOG ("notes", "request %" PRIu64 " is for a poster, which will be slow", request->id);
        }

      device_submit (batch);
      input_submit (batch);
    }
  while ((double) (now_ns () - start_ns) < seconds * NS_A_SECOND);
}

static bool
parse_seconds (const char *text, double *seconds)
{
  char *end;

  *seconds = strtod (text, &end);
  return *end == '\0' && *seconds > 0;
}

int
main (int argc, char **argv)
{
  double seconds = INFINITY;

  if (argc != 1 && !(argc == 3 && strcmp (argv[1], "--seconds") == 0 && parse_seconds (argv[2], &seconds)))
    {
      fputs ("Usage: pipeline-demo [--seconds N]\n", stderr);
      return 2;
    }

  capture_set_thread_name ("main");
  input_start ();
  device_start (respond);

  serve (seconds);

  input_finish ();
  device_finish ();
  return EXIT_SUCCESS;
}
