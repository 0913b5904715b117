/* Host program behaviour that affects a library: threads, fork, exec, signals, plug-ins and descriptors. */
#include "scenarios.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int n_evaluations;

static int
count_evaluation (void)
{
  return ++n_evaluations;
}

static void
every_macro (void)
{
  CAPTURE_FUNCTION ();

  capture_set_thread_name ("first name");
  errno = EDOM;

  /* Enough to change chunks many times. */
  for (int i = 0; i < 30000; i++)
    {
      CAPTURE_SCOPE ("scope");
      CAPTURE_BEGIN ("begun");
      CAPTURE_START ("free");
      CAPTURE_DATA ("free", count_evaluation ());
      CAPTURE_DATA ("scope", i);
      CAPTURE_END ("begun");
      CAPTURE_STOP ("free");
    }

  capture_set_thread_name ("second name");
  CHECK (errno == EDOM);
  printf ("%d\n", n_evaluations);
}

static void
emit_single_mark (void)
{
  CAPTURE_MARK ("mark");
}

static void
print_footprint (void)
{
  DIR *tasks = opendir ("/proc/self/task");
  int n_entries = 0;

  make_zones (10);
  CHECK (tasks != NULL);
  while (readdir (tasks) != NULL)
    n_entries++;

  for (int number = 1; number < SIGSYS; number++)
    {
      struct sigaction action;

      CHECK (sigaction (number, NULL, &action) == 0);
      CHECK (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }

  printf ("%d %d\n", n_entries - 2, dirfd (tasks));
  closedir (tasks);
}

static long long
read_clock (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints a lower and an upper bound of the zone's duration. */
static void
time_sleep (void)
{
  long long before = read_clock ();
  long long least;

  CAPTURE_BEGIN ("timed");
  least = -read_clock ();
  usleep (600000);
  least += read_clock ();
  CAPTURE_END ("timed");

  printf ("%lld %lld\n", least, read_clock () - before);
}

static uint64_t now_ns;

static uint64_t
read_own_clock (void)
{
  return now_ns;
}

static void
skip_week (void)
{
  CHECK (capture_clock_override (read_own_clock, 1000000000));
  CAPTURE_SCOPE ("week");

  now_ns += UINT64_C (1000000000) * 7 * 24 * 3600;
  CAPTURE_BEGIN ("step back");
  now_ns -= 5;
  CAPTURE_END ("step back");
  now_ns += 5;
}

static sem_t jobs;

static void *
finish_jobs (void *unused)
{
  for (int i = 0; i < 50000; i++)
    {
      CAPTURE_SCOPE ("consume");

      CHECK (sem_wait (&jobs) == 0);
      CAPTURE_STOP ("job");
    }

  return NULL;
}

static void
pass_jobs_between_threads (void)
{
  pthread_t threads[2];

  sem_init (&jobs, 0, 0);
  for (int i = 0; i < 2; i++)
    CHECK (pthread_create (&threads[i], NULL, finish_jobs, NULL) == 0);

  for (int i = 0; i < 100000; i++)
    {
      CAPTURE_START ("job");
      CAPTURE_DATA ("job", i);
      sem_post (&jobs);
    }

  for (int i = 0; i < 2; i++)
    pthread_join (threads[i], NULL);
}

static pthread_barrier_t all_started;

static void *
wait_for_all (void *unused)
{
  CAPTURE_SCOPE ("crowd");

  pthread_barrier_wait (&all_started);
  return NULL;
}

static void *
record_one_zone (void *unused)
{
  make_zones (1);
  return NULL;
}

static void
run_many_threads (void)
{
  pthread_barrier_init (&all_started, NULL, 1000);
  run_threads (1000, wait_for_all);

  for (int i = 0; i < 2000; i++)
    run_threads (5, record_one_zone);
}

static void
destroy_value (void *unused)
{
  CAPTURE_SCOPE ("destructor");
}

static void *
leave_inside_zone (void *unused)
{
  pthread_key_t key;

  capture_set_thread_name ("leaver");
  CHECK (pthread_key_create (&key, destroy_value) == 0 && pthread_setspecific (key, &key) == 0);
  CAPTURE_BEGIN ("left open");
  pthread_exit (NULL);
}

static void
exit_thread (void)
{
  run_threads (1, leave_inside_zone);
}

static jmp_buf jump_target;

static void
jump_out (void)
{
  CAPTURE_SCOPE ("middle");
  CAPTURE_BEGIN ("inner");
  longjmp (jump_target, 1);
}

static void
long_jump (void)
{
  CAPTURE_BEGIN ("outer");
  if (setjmp (jump_target) == 0)
    jump_out ();
  CAPTURE_END ("outer");
  make_zones (1);
}

static void
fork_with (pid_t (*make_child) (void))
{
  pid_t child;
  int status;

  CAPTURE_BEGIN ("around");
  make_zones (10);
  child = make_child ();
  make_zones (child == 0 ? 70000 : 50000);
  if (child == 0)
    _exit (0);

  CHECK (waitpid (child, &status, 0) == child && status == 0);
  CAPTURE_END ("around");
}

static void
plain_fork (void)
{
  fork_with (fork);
}

static void
fork_without_handlers (void)
{
  fork_with (_Fork);
}

/* The child's first probe comes long after the collector has seen the parent go. */
static void
become_daemon (void)
{
  pid_t parent = getpid ();

  make_zones (1);
  if (fork () != 0)
    return;

  while (getppid () == parent)
    usleep (1000);
  usleep (1500000);
  make_zones (100);
}

static void
replace_self (void)
{
  make_zones (scenario_argument == NULL ? 3 : 4);
  if (scenario_argument == NULL)
    execl ("/proc/self/exe", "replaced", "exec", "again", NULL);
}

static volatile sig_atomic_t n_signals;
static sigjmp_buf signal_jump_target;

static void
on_alarm (int number)
{
  CAPTURE_SCOPE ("handler");

  n_signals++;
}

static void
on_alarm_jump (int number)
{
  n_signals++;
  siglongjmp (signal_jump_target, 1);
}

static void
set_alarms (void (*handler) (int), int interval_us)
{
  sigaction (SIGALRM, &(struct sigaction){ .sa_handler = handler }, NULL);
  setitimer (ITIMER_REAL, &(struct itimerval){ { 0, interval_us }, { 0, interval_us } }, NULL);
}

/* The loop is little but probes, so most signals land inside one. */
static void
raise_many_signals (void)
{
  long n_zones = 0;

  for (set_alarms (on_alarm, 100); n_signals < 1000 && n_zones < 10000000; n_zones += 1000)
    make_zones (1000);
  set_alarms (SIG_IGN, 0);

  printf ("%ld %d\n", n_zones, n_signals);
}

static void
jump_from_handler (void)
{
  CAPTURE_BEGIN ("outer");
  if (sigsetjmp (signal_jump_target, 1) == 0)
    set_alarms (on_alarm_jump, 200);
  while (n_signals < 100)
    make_zones (100);
  set_alarms (SIG_IGN, 0);
  CAPTURE_END ("outer");

  for (int i = 0; i < 5000; i++)
    {
      CAPTURE_SCOPE ("afterwards");
    }
}

static void
load_plug_ins (void)
{
  for (int i = 0; i < 2; i++)
    {
      char path[4096];
      void *library;
      void (*work) (void);

      snprintf (path, sizeof path, "%s/libplug-in-%c.so", scenario_argument, 'a' + i);
      library = dlopen (path, RTLD_NOW);
      CHECK (library != NULL);
      *(void **) &work = dlsym (library, "plug_in_work");
      work ();
      CHECK (dlclose (library) == 0);
    }
}

static void
close_all_descriptors (void)
{
  if (scenario_argument != NULL)
    wait_for_test ();
  make_zones (5);
  for (int fd = 3; fd < 1024; fd++)
    close (fd);

  /* Whatever number the library had is now another file's. */
  for (int i = 0; i < 100; i++)
    CHECK (open ("/dev/null", O_RDONLY) >= 0);
  make_zones (100000);
}

__attribute__ ((constructor (101))) static void
before_main (void)
{
  if (getenv ("SCENARIO_OUTSIDE_MAIN") != NULL)
    make_zones (1);
}

__attribute__ ((destructor)) static void
after_main (void)
{
  before_main ();
}

const Scenario host_scenarios[] = {
  { "every-macro", every_macro },
  { "mark-alone", emit_single_mark },
  { "footprint", print_footprint },
  { "timed", time_sleep },
  { "silent-week", skip_week },
  { "hand-over", pass_jobs_between_threads },
  { "many-threads", run_many_threads },
  { "exit-thread", exit_thread },
  { "longjmp", long_jump },
  { "fork", plain_fork },
  { "_Fork", fork_without_handlers },
  { "daemon", become_daemon },
  { "exec", replace_self },
  { "signals", raise_many_signals },
  { "jump-from-handler", jump_from_handler },
  { "plug-ins", load_plug_ins },
  { "close-everything", close_all_descriptors },
  { NULL, NULL },
};
