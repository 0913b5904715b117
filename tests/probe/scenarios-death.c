/* A program that terminates at a time that its test chooses, while two threads run probes. */
#include "scenarios.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* Less than the buffer's capacity, so that nothing is lost even if the collector is starved. */
#define MAX_RECORDS 400000

/* In the file "progress", a cache line apart: how many records each thread is sure to have made. */
static volatile uint64_t *progress;

static void *
work (void *name)
{
  volatile uint64_t *n_records = &progress[strcmp (name, "first") == 0 ? 0 : 8];

  capture_set_thread_name (name);
  CAPTURE_FUNCTION ();

  for (++*n_records; *n_records < MAX_RECORDS; ++*n_records)
    {
      CAPTURE_SCOPE ("outer");
      ++*n_records;
      CAPTURE_BEGIN ("inner");
      ++*n_records;
      CAPTURE_END ("inner");
      ++*n_records;
    }

  while (pause () < 0)
    continue;

  return NULL;
}

static void
on_timer (int number)
{
  if (strcmp (scenario_argument, "abort") == 0)
    abort ();
  if (strcmp (scenario_argument, "_exit") == 0)
    _exit (3);

  *(volatile char *) mmap (NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

/* Reads its lifetime in microseconds from standard input. */
static void
die_after_delay (void)
{
  struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
                            .sigev_signo = strcmp (scenario_argument, "SIGKILL") == 0 ? SIGKILL : SIGALRM };
  struct itimerspec life = { 0 };
  pthread_t second;
  timer_t timer;

  progress = mmap (NULL, 128, PROT_READ | PROT_WRITE, MAP_SHARED, open ("progress", O_RDWR), 0);
  CHECK (progress != MAP_FAILED && timer_create (CLOCK_MONOTONIC, &event, &timer) == 0);
  setrlimit (RLIMIT_CORE, &(struct rlimit){ 0 });
  signal (SIGSEGV, SIG_DFL);
  sigaction (SIGALRM, &(struct sigaction){ .sa_handler = on_timer }, NULL);

  life.it_value.tv_nsec = wait_for_test () * 1000;
  CHECK (timer_settime (timer, 0, &life, NULL) == 0);
  CHECK (pthread_create (&second, NULL, work, "second") == 0);
  work ("first");
}

static void
recurse_to_level (int level)
{
  char name[16];

  snprintf (name, sizeof name, level < 30 ? "%d" : "again", level);
  CAPTURE_SCOPE_DYNAMIC (name);

  if (level == 529)
    _exit (0);
  if (level < 529)
    recurse_to_level (level + 1);
}

static void
exit_in_deep_recursion (void)
{
  recurse_to_level (0);
}

const Scenario death_scenarios[] = {
  { "die", die_after_delay },
  { "stay-deep", exit_in_deep_recursion },
  { NULL, NULL },
};
