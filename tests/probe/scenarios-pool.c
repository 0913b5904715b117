/* Scenarios in which the collector, this program's parent, is stopped, is killed or reads corrupt data. */
#include "scenarios.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void
wait_for_polls (uint32_t n_iterations)
{
  uint32_t first = __atomic_load_n (&get_header ()->heartbeat, __ATOMIC_RELAXED);

  while (__atomic_load_n (&get_header ()->heartbeat, __ATOMIC_RELAXED) - first < n_iterations)
    usleep (1000);
}

static void
stop_collector (void)
{
  char path[64];
  char line[256] = "";

  wait_for_polls (2);
  CHECK (kill (getppid (), SIGSTOP) == 0);
  snprintf (path, sizeof path, "/proc/%d/stat", getppid ());

  while (strstr (line, ") T ") == NULL)
    {
      FILE *file = fopen (path, "r");

      CHECK (file != NULL && fgets (line, sizeof line, file) != NULL);
      fclose (file);
    }
}

static void
resume_collector (void)
{
  CHECK (kill (getppid (), SIGCONT) == 0);
  wait_for_polls (20);
}

static void
overflow_pool (void)
{
  CAPTURE_SCOPE ("outer");

  CAPTURE_BEGIN ("ends in the gap");
  CAPTURE_START ("stops in the gap");
  stop_collector ();
  make_zones (200000);
  CAPTURE_END ("ends in the gap");
  CAPTURE_STOP ("stops in the gap");

  for (int i = 0; i < 1000; i++)
    {
      CAPTURE_START ("within the gap");
      CAPTURE_STOP ("within the gap");
    }

  CAPTURE_BEGIN ("begins in the gap");
  resume_collector ();
  make_zones (7);
  CAPTURE_END ("begins in the gap");
}

static void
descend (int depth, void (*at_bottom) (void))
{
  CAPTURE_SCOPE ("deep");

  if (depth > 1)
    descend (depth - 1, at_bottom);
  else
    at_bottom ();
}

static void
fill_pool (void)
{
  stop_collector ();
  make_zones (200000);
}

/* More ends, and then more begins, than an overflowed chunk has slots for. */
static void
overflow_deeply (void)
{
  CAPTURE_SCOPE ("outer");

  descend (1000, fill_pool);
  descend (1000, resume_collector);
}

static void
overflow_with_starts (void)
{
  fill_pool ();
  for (int i = 0; i < 5000; i++)
    CAPTURE_START ("job");

  resume_collector ();
  for (int i = 0; i < 5000; i++)
    CAPTURE_STOP ("job");

  CAPTURE_START ("job");
  CAPTURE_STOP ("job");
}

static void *
make_some_zones (void *unused)
{
  CAPTURE_SCOPE ("late thread");

  make_zones (1000);
  return NULL;
}

static void
overflow_with_threads (void)
{
  fill_pool ();
  run_threads (100, make_some_zones);
  resume_collector ();
  make_zones (1);
  if (scenario_argument != NULL)
    wait_for_test ();
}

static void *
emit_signals (void *unused)
{
  for (int i = 1; i <= 1000; i++)
    {
      CAPTURE_SCOPE ("request");

      CAPTURE_COUNTER ("stale", i);
      CAPTURE_COUNTER ("refreshed", i);
      CAPTURE_MARK ("mark");
      CAPTURE_MARK ("mark");
      CAPTURE_FRAME ("frame");
      for (int j = 0; j < 3; j++)
        CAPTURE_LOG ("log", "line %d", j);
      for (int j = 0; j < 4; j++)
        CAPTURE_DATA ("request", j);
    }

  return NULL;
}

static void
overflow_with_signals (void)
{
  CAPTURE_COUNTER ("constant", 7);
  CAPTURE_COUNTER ("stale", 0);
  CAPTURE_FRAME ("frame");
  fill_pool ();
  emit_signals (NULL);

  resume_collector ();
  CAPTURE_COUNTER ("refreshed", -1);
  CAPTURE_FRAME ("frame");
  CAPTURE_FRAME ("frame");
}

/* Most of the threads get no chunk. */
static void
overflow_with_signal_threads (void)
{
  fill_pool ();
  run_threads (100, emit_signals);
  resume_collector ();
}

/* More counters than an overflowed chunk can list. */
static void
overflow_with_many_counters (void)
{
  static CaptureImplSite model = { 0, CAPTURE_IMPL_SITE_COUNTER, 1, "", "", "app.c", "main" };

  for (int value = 0; value < 2; value++)
    {
      for (int i = 0; i < 200; i++)
        {
          char name[16];

          snprintf (name, sizeof name, "counter %d", i);
          capture_impl_emit_real (capture_impl_v1_name_site (&model, name, sizeof name), value);
        }
      (value == 0 ? fill_pool : resume_collector) ();
    }
}

static void
overflow_until_exit (void)
{
  fill_pool ();
  puts ("exiting");
}

/* The collector finds the children while it has yet to read their forks. */
static void
fork_behind_backlog (void)
{
  stop_collector ();
  make_zones (500000);

  CAPTURE_SCOPE ("forks");
  for (int i = 0; i < 3; i++)
    {
      pid_t child = fork ();

      if (child == 0)
        {
          make_zones (5);
          _exit (0);
        }
      CHECK (waitpid (child, NULL, 0) == child);
    }
  CHECK (kill (getppid (), SIGCONT) == 0);
}

static void *
make_busy_zones (void *unused)
{
  make_zones (10000000);
  return NULL;
}

static void
run_busy_threads (void)
{
  run_threads (12, make_busy_zones);
}

static void
kill_collector (void)
{
  pid_t collector = getppid ();

  wait_for_polls (2);
  CHECK (kill (collector, SIGKILL) == 0);
  while (getppid () == collector)
    usleep (1000);

  /* The collector's last thread may release its lock after this process has a new parent. On 32-bit Arm the
   * library also checks the lock only after the heartbeat has stalled for 2 s. */
  for (int i = 0; i < 100 && capture_impl_v1_is_recording (); i++)
    {
      usleep (i > 0 ? 100000 : 0);
      make_zones (200000);
    }
  puts (capture_impl_v1_is_recording () ? "recording" : "idle");
}

static void
emit_each_record_kind (void)
{
  for (int i = 0; i < 3000; i++)
    {
      CAPTURE_SCOPE ("scope");
      CAPTURE_START ("free");
      CAPTURE_DATA ("free", i);
      CAPTURE_STOP ("free");
    }
}

static void
corrupt_segment (void)
{
  CaptureSegmentLayout layout = get_header ()->layout;
  unsigned char *memory = mremap (get_header (), 0, layout.size, MREMAP_MAYMOVE);
  uint64_t state = strtoull (scenario_argument, NULL, 10);

  CHECK (memory != MAP_FAILED);
  emit_each_record_kind ();
  wait_for_polls (3);

  for (int round = 0; round < 20; round++)
    {
      emit_each_record_kind ();

      /* Mostly the states, the sites and the chunks' headers, where a wrong byte does the most. */
      for (int i = 0; i < 300; i++)
        {
          uint64_t random = (state = state * 6364136223846793005U + 1442695040888963407U) >> 16;
          uint32_t chunk = (uint32_t) (random >> 20) % (layout.n_small + layout.n_large);
          uint64_t offsets[] = {
            layout.states_offset + chunk,
            layout.sites_offset + random % 512,
            capture_layout_get_chunk_offset (&layout, chunk) + random % 72,
            capture_layout_get_chunk_offset (&layout, chunk) + random % layout.small_size,
          };

          memory[offsets[i % 4]] = (unsigned char) (i % 8 == 0 ? (random >> 40) % 4 : random >> 40);
        }

      wait_for_polls (1);
    }
}

const Scenario pool_scenarios[] = {
  { "overflow", overflow_pool },
  { "overflow-deeply", overflow_deeply },
  { "overflow-with-starts", overflow_with_starts },
  { "overflow-with-threads", overflow_with_threads },
  { "overflow-with-signals", overflow_with_signals },
  { "overflow-with-signal-threads", overflow_with_signal_threads },
  { "overflow-with-many-counters", overflow_with_many_counters },
  { "overflow-until-exit", overflow_until_exit },
  { "fork-behind-backlog", fork_behind_backlog },
  { "busy-threads", run_busy_threads },
  { "kill-collector", kill_collector },
  { "scribble", corrupt_segment },
  { NULL, NULL },
};
