// Attributes of zones in tasks, for test_tasks.py. The argument selects a scenario.
#include <capture.hpp>
#include <csignal>
#include <cstdio>
#include <optional>
#include <string>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static void
run_migration ()
{
  std::optional<capture::Zone> zone;

  capture_task_enter (1);
  zone.emplace (capture::Name ("request"));
  capture_task_leave ();
  zone->attribute ("suspended", 1);
  std::thread ([&] { zone->attribute ("foreign", 2); }).join ();
  std::thread (
      [&]
        {
          capture_task_enter (1);
          zone->attribute ("resumed", "text");
          zone.reset ();
          capture_task_end (1);
        })
      .join ();
}

// Stays in the task until standard input ends.
static void
run_hang ()
{
  capture_task_enter (1);
  CAPTURE_ATTRIBUTE ("peer", 7);
  CAPTURE_SCOPE ("request");
  std::getchar ();
  CAPTURE_ATTRIBUTE ("user", "ana");
  std::getchar ();
}

// The task is suspended when the flight recorder's history starts.
static void
run_flight ()
{
  capture_task_enter (1);
  {
    CAPTURE_SCOPE ("request");
    capture_task_leave ();
    for (int i = 0; i < 100000; i++)
      CAPTURE_MARK ("filler");
    capture_task_enter (1);
    CAPTURE_ATTRIBUTE ("user", "ana");
  }
  capture_task_end (1);
  capture_snapshot ("out.pvtrace");
}

static void
serve_request (int id)
{
  capture_task_enter (id);
  {
    CAPTURE_SCOPE ("request");
    CAPTURE_FLOW_OUT (id);
    CAPTURE_ATTRIBUTE ("id", id);
    CAPTURE_ATTRIBUTE ("user", "ana");
    CAPTURE_DATA ("request", id + 0.75);
    CAPTURE_FLOW_IN (id);
  }
  capture_task_end (id);
}

// The enter is dropped while the collector is stopped, and the attribute is recorded after it has caught up.
static void
run_overflow ()
{
  CAPTURE_SCOPE ("loop");
  serve_request (1);
  kill (getppid (), SIGSTOP);
  for (int i = 0; i < 200000; i++)
    CAPTURE_MARK ("filler");
  capture_task_enter (2);
  kill (getppid (), SIGCONT);
  for (int i = 0; i < 300; i++)
    {
      usleep (1000);
      CAPTURE_ATTRIBUTE ("peer", 7);
    }
  capture_task_end (2);
}

// Serves 50 requests in signal handlers and 50 in a forked child, and then ends with SIGKILL.
static void
run_interruptions ()
{
  static volatile sig_atomic_t n_signals;
  const itimerval timer = { { 0, 200 }, { 0, 200 } };

  std::signal (SIGALRM,
               [] (int)
                 {
                   if (n_signals < 50)
                     {
                       n_signals = n_signals + 1;
                       serve_request (n_signals);
                     }
                 });
  setitimer (ITIMER_REAL, &timer, nullptr);
  while (n_signals < 50)
    {
      CAPTURE_SCOPE ("busy");
      CAPTURE_ATTRIBUTE ("state", "busy");
    }

  if (fork () != 0)
    wait (nullptr);
  else
    for (int id = 51; id <= 100; id++)
      serve_request (id);
  std::raise (SIGKILL);
}

int
main (int, char **argv)
{
  const std::string name = argv[1];

  if (name == "migration")
    run_migration ();
  else if (name == "hang")
    run_hang ();
  else if (name == "flight")
    run_flight ();
  else if (name == "overflow")
    run_overflow ();
  else
    run_interruptions ();
}
