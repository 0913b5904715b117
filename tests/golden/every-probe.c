/* every-probe SCENARIO: makes every kind of record through the real library, for make.py. */
#define CAPTURE_GROUP "golden"
#include <capture-timer.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/capture-segment.h"

/* Keeps the build's paths out of the files. */
#line 16 "every-probe.c"

#define FREQUENCY 24000000
#define STEP_TICKS 1001

/* More than a chunk can hold during an overflow. */
#define N_NESTED 50
#define N_STARTS 28

static uint64_t now_ticks = 1000000;
static uint64_t step_ticks = STEP_TICKS;

static uint64_t
read_ticks (void)
{
  return now_ticks += step_ticks;
}

static void *
help (void *name)
{
  CAPTURE_SCOPE ("help");

  if (name != NULL)
    capture_set_thread_name (name);
  CAPTURE_STOP ("copy");
  CAPTURE_STOP_ID ("request", UINT64_MAX);
  CAPTURE_COUNTER ("depth", -0.1);

  return NULL;
}

static void
run_helper (char *name)
{
  pthread_t helper;

  if (pthread_create (&helper, NULL, help, name) != 0 || pthread_join (helper, NULL) != 0)
    abort ();
}

/* As libcapture-hooks would, but for a module that is on no machine. */
static void
call_function (void)
{
  static CaptureImplSite site = { 0,      CAPTURE_SITE_FUNCTION, 1, "/nonexistent/libgolden.so",
                                  "1a2b", "0123456789abcdef",    "" };
  const CaptureImplScope scope = capture_impl_enter (&site);

  capture_impl_leave (&scope);
}

static void
use_timer (void)
{
  CaptureTimer timer = CAPTURE_TIMER_INIT ("solve");

  capture_timer_start (&timer);
  capture_timer_pause (&timer);
  capture_timer_continue (&timer);
  capture_timer_pause (&timer);
  capture_timer_stop (&timer);
  capture_timer_start (&timer);
  capture_timer_cancel (&timer);
}

static void
make_mistakes (void)
{
  CAPTURE_BEGIN ("outer");
  CAPTURE_BEGIN ("never ended");
  CAPTURE_END ("outer");
  CAPTURE_END ("never begun");
  CAPTURE_STOP ("never started");
  CAPTURE_COUNTER ("depth", INFINITY);
}

static void
use_every_probe (void)
{
  CAPTURE_FUNCTION ();

  for (int i = 0; i < 2; i++)
    {
      CAPTURE_SCOPE_DYNAMIC (i == 0 ? "größe 名前" : "second");

      CAPTURE_BEGIN ("step");
      CAPTURE_WORK (1000, 64);
      CAPTURE_WORK (500, -1);
      CAPTURE_DATA ("step", -3);
      CAPTURE_START ("copy");
      CAPTURE_DATA ("copy", INT64_MAX - i);
      CAPTURE_START_ID ("request", UINT64_MAX);
      CAPTURE_DATA_ID ("request", UINT64_MAX, i);
      CAPTURE_COUNTER ("depth", 2.5 + i);
      CAPTURE_MARK ("checkpoint");
      CAPTURE_FRAME ("frame");
      CAPTURE_LOG ("disk", i == 0 ? "8 bytes%d" : "a longer line, number %d", i);
      CAPTURE_END ("step");
    }

  CAPTURE_FRAME_WITHIN ("frame", 16000000);
  run_helper ("helper");
  /* Long enough for a raw file's clock samples to start a new linear segment. */
  usleep (30000);
  run_helper (NULL);
  use_timer ();
  call_function ();
  make_mistakes ();
  CAPTURE_START ("unfinished");
}

/* Fills chunks with records that leave no span, and that are alike, so that the file compresses. */
static void
churn (int n_rounds)
{
  CAPTURE_IMPL_SITE (start, CAPTURE_IMPL_SITE_START_ID, "churn");
  CAPTURE_IMPL_SITE (cancel, CAPTURE_IMPL_SITE_CANCEL_ID, "churn");

  for (int i = 0; i < n_rounds; i++)
    {
      step_ticks = i % 100 == 0 ? STEP_TICKS : 0;
      capture_impl_emit_word (&start, 1);
      capture_impl_emit_word (&cancel, 1);
    }
  step_ticks = STEP_TICKS;
}

/* Leaves space only for short strings in the site table of the smallest buffer. */
static void
fill_site_table (void)
{
  static char long_text[8000];
  static CaptureImplSite sites[5];

  memset (long_text, 'x', sizeof long_text - 1);
  for (int i = 0; i < 5; i++)
    {
      sites[i] = (CaptureImplSite){
        0, i < 4 ? CAPTURE_IMPL_SITE_CANCEL_ID : CAPTURE_IMPL_SITE_SCOPE, 0, "", "filler", "", long_text
      };
      if (i < 4)
        capture_impl_emit_word (&sites[i], 1);
    }

  const CaptureImplScope scope = capture_impl_enter (&sites[4]);

  capture_impl_leave (&scope);
}

static void
overflow (void)
{
  if (fork () == 0)
    _exit (0);
  wait (NULL);

  fill_site_table ();
  for (int i = 0; i < N_NESTED; i++)
    CAPTURE_BEGIN ("nested");
  churn (8000);

  for (int i = 0; i < N_STARTS; i++)
    CAPTURE_START ("in the gap");
  CAPTURE_STOP ("in the gap");
  CAPTURE_MARK ("dropped");
  for (int i = 0; i < N_NESTED; i++)
    CAPTURE_END ("nested");
  CAPTURE_BEGIN ("dropped");
}

static void
fork_and_pause (void)
{
  pid_t child = fork ();

  if (child == 0)
    {
      CAPTURE_END ("main");
      CAPTURE_MARK ("in the child");
      run_helper ("helper of the child");
      exit (0);
    }
  waitpid (child, NULL, 0);

  capture_shutdown ();
  capture_init ();
  CAPTURE_MARK ("taken up again");
  capture_shutdown ();
}

static void
fly (void)
{
  CAPTURE_BEGIN ("long ago");
  churn (20000);
  CAPTURE_END ("long ago");
  use_every_probe ();
  if (capture_snapshot ("snapshot.raw") != 0)
    abort ();
}

static void
use_typed_values (void)
{
  static char long_text[4100];

  CAPTURE_SCOPE ("typed");
  CAPTURE_ATTRIBUTE ("integer", -5);
  CAPTURE_ATTRIBUTE ("unsigned", UINT64_MAX);
  CAPTURE_ATTRIBUTE ("real", 0.75);
  CAPTURE_ATTRIBUTE ("text", "größe");
  CAPTURE_ATTRIBUTE ("absent", (const char *) NULL);
  CAPTURE_DATA ("typed", 0.5);
  CAPTURE_FLOW_OUT (9);
  CAPTURE_START_ID ("job", 3);
  CAPTURE_ATTRIBUTE_ID ("job", 3, "integer", 4);
  CAPTURE_ATTRIBUTE_ID ("job", 3, "real", -2.5);
  CAPTURE_ATTRIBUTE_ID ("job", 3, "text", "8 bytes.");
  CAPTURE_DATA_ID ("job", 3, 1.5);
  CAPTURE_STOP_ID ("job", 3);
  CAPTURE_FLOW_IN (9);
  CAPTURE_LOG ("disk", "read %ld, %*x, %s and %.2f%%", -7L, 4, 255U, "a string", 0.125);
  CAPTURE_LOG ("disk", "%s", (char *) memset (long_text, 'x', sizeof long_text - 1));
}

/* Lets make.py access the segment. */
static void
synchronize (void)
{
  puts ("your turn");
  fflush (stdout);
  getchar ();
}

int
main (int argc, char **argv)
{
  const char *scenario = argc == 2 ? argv[1] : "";

  if (strcmp (scenario, "exit") != 0 && strcmp (scenario, "kill") != 0)
    capture_clock_override (read_ticks, FREQUENCY);
  capture_init ();
  synchronize ();

  CAPTURE_BEGIN ("main");
  (strcmp (scenario, "fly") == 0 ? fly : use_every_probe) ();
  use_typed_values ();
  if (strcmp (scenario, "overflow") == 0)
    overflow ();
  else if (strcmp (scenario, "fork") == 0)
    fork_and_pause ();
  else if (strcmp (scenario, "kill") == 0)
    raise (SIGKILL);

  synchronize ();
  return 0;
}
