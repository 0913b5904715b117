/* Programs for test_tasks.py. The first argument selects one:
 *
 *   fibers        ucontext fibers on a thread pool, on a virtual clock; prints what a report must say
 *   script WORD…  runs the probes that the words name, on a virtual clock
 *   many N M      N tasks that are all live at once, and then M short ones
 *   stall         a task that is suspended in one zone and sleeps in another */
#include <capture.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define UNRECORDED __attribute__ ((no_instrument_function))

enum
{
  N_FIBERS = 64,
  N_WORKERS = 4,
  N_REQUESTS = 5,
  STACK_SIZE = 256 * 1024,
};

typedef struct
{
  ucontext_t context;
  ucontext_t *worker;
  uint64_t running_ns; /* in the runs that have ended */
  uint64_t resumed_ns;
  bool is_done;
} Fiber;

typedef struct
{
  uint64_t count;
  uint64_t wall_ns;
  uint64_t running_ns;
} Totals;

static uint64_t clock_ns;
static thread_local uint64_t thread_now_ns;
static Fiber fibers[N_FIBERS];
static Totals task_totals, request_totals, query_totals;

static pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;
static int queue[N_FIBERS];
static unsigned queue_head, queue_tail;

UNRECORDED __attribute__ ((noinline)) static uint64_t
read_clock (void)
{
  return thread_now_ns;
}

/* Not inlined, because a fiber changes threads. */
UNRECORDED __attribute__ ((noinline)) static uint64_t
advance_clock (void)
{
  return thread_now_ns = __atomic_add_fetch (&clock_ns, 1000, __ATOMIC_SEQ_CST);
}

UNRECORDED static Totals
read_totals (const Fiber *fiber)
{
  uint64_t now_ns = advance_clock ();

  return (Totals){ 1, now_ns, fiber->running_ns + now_ns - fiber->resumed_ns };
}

UNRECORDED static void
add_totals (Totals *sum, Totals from, Totals to)
{
  __atomic_fetch_add (&sum->count, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add (&sum->wall_ns, to.wall_ns - from.wall_ns, __ATOMIC_RELAXED);
  __atomic_fetch_add (&sum->running_ns, to.running_ns - from.running_ns, __ATOMIC_RELAXED);
}

__attribute__ ((noinline)) static void
yield (Fiber *fiber)
{
  swapcontext (&fiber->context, fiber->worker);
}

__attribute__ ((noinline)) static void
run_query (Fiber *fiber)
{
  Totals start = read_totals (fiber);

  CAPTURE_BEGIN ("query");
  yield (fiber);
  CAPTURE_WORK (10, 0);
  yield (fiber);
  add_totals (&query_totals, start, read_totals (fiber));
  CAPTURE_END ("query");
}

__attribute__ ((noinline)) static void
serve_request (Fiber *fiber)
{
  Totals start = read_totals (fiber);

  CAPTURE_SCOPE ("request");
  run_query (fiber);
  yield (fiber);
  CAPTURE_DATA ("request", fiber - fibers);
  CAPTURE_ATTRIBUTE ("fiber", fiber - fibers);
  run_query (fiber);
  add_totals (&request_totals, start, read_totals (fiber));
}

UNRECORDED static void
run_fiber (int index)
{
  for (int i = 0; i < N_REQUESTS; i++)
    serve_request (&fibers[index]);

  fibers[index].is_done = true;
  setcontext (fibers[index].worker);
}

/* Puts fiber @index at the back of the queue unless it is -1. Returns the first one, or -1. */
UNRECORDED static int
rotate_queue (int index)
{
  pthread_mutex_lock (&queue_mutex);
  if (index >= 0)
    queue[queue_tail++ % N_FIBERS] = index;
  index = queue_head != queue_tail ? queue[queue_head++ % N_FIBERS] : -1;
  pthread_mutex_unlock (&queue_mutex);

  return index;
}

static void *
run_worker (void *)
{
  ucontext_t context;

  advance_clock ();
  CAPTURE_SCOPE ("worker");
  for (int index = rotate_queue (-1); index >= 0;)
    {
      Fiber *fiber = &fibers[index];

      fiber->worker = &context;
      fiber->resumed_ns = advance_clock ();
      capture_task_enter ((uintptr_t) fiber);
      swapcontext (&context, &fiber->context);
      fiber->running_ns += advance_clock () - fiber->resumed_ns;
      capture_task_leave ();

      index = rotate_queue (fiber->is_done ? -1 : index);
      sched_yield ();
    }

  advance_clock ();
  return nullptr;
}

UNRECORDED static void
print_totals (const char *name, Totals totals)
{
  printf ("%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", name, totals.count, totals.wall_ns, totals.running_ns);
}

UNRECORDED static void
run_fibers (void)
{
  static char stacks[N_FIBERS][STACK_SIZE];
  pthread_t workers[N_WORKERS];

  capture_clock_override (read_clock, 1'000'000'000);
  for (int i = 0; i < N_FIBERS; i++)
    {
      getcontext (&fibers[i].context);
      fibers[i].context.uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
      makecontext (&fibers[i].context, (void (*) (void)) run_fiber, 1, i);
      queue[queue_tail++] = i;
    }

  advance_clock ();
  CAPTURE_MARK ("start");
  for (int i = 0; i < N_WORKERS; i++)
    pthread_create (&workers[i], nullptr, run_worker, nullptr);
  for (int i = 0; i < N_WORKERS; i++)
    pthread_join (workers[i], nullptr);

  for (int i = 0; i < N_FIBERS; i++)
    add_totals (&task_totals, (Totals){}, (Totals){ .running_ns = fibers[i].running_ns });
  print_totals ("task", task_totals);
  print_totals ("request", request_totals);
  print_totals ("query", query_totals);
}

/* A word is a time in microseconds, or an operation and its argument, as in "enter:1" or "begin:1:name". */
UNRECORDED static void
run_script (char **words)
{
  capture_clock_override (read_clock, 1'000'000'000);
  for (; *words != nullptr; words++)
    {
      const char *operation = strsep (words, ":");
      const char *argument = *words != nullptr ? strsep (words, ":") : "";
      uint64_t id = strtoull (argument, nullptr, 10);

      if (strcmp (operation, "enter") == 0)
        capture_task_enter_named (id, *words);
      else if (strcmp (operation, "leave") == 0)
        capture_task_leave ();
      else if (strcmp (operation, "begin") == 0)
        capture_task_begin (id, *words);
      else if (strcmp (operation, "end") == 0)
        capture_task_end (id);
      else if (strcmp (operation, "push") == 0)
        CAPTURE_BEGIN_DYNAMIC (argument);
      else if (strcmp (operation, "pop") == 0)
        CAPTURE_END_DYNAMIC (argument);
      else if (strcmp (operation, "snapshot") == 0)
        capture_snapshot (argument);
      else
        thread_now_ns = 1'000'000 + 1000 * strtoull (operation, nullptr, 10);
    }
}

UNRECORDED static void
start_request (uint64_t id)
{
  capture_task_begin (id, "connection");
  capture_task_enter (id);
  CAPTURE_BEGIN ("request");
  CAPTURE_BEGIN ("query");
  capture_task_leave ();
}

UNRECORDED static void
finish_request (uint64_t id)
{
  capture_task_enter (id);
  CAPTURE_END ("query");
  CAPTURE_END ("request");
  capture_task_end (id);
}

UNRECORDED static void *
finish_requests (void *count)
{
  for (uint64_t i = 0; i < *(const uint64_t *) count; i++)
    finish_request (i);

  return nullptr;
}

UNRECORDED static void
run_many (uint64_t n_live, uint64_t n_short)
{
  pthread_t thread;

  for (uint64_t i = 0; i < n_live; i++)
    start_request (i);
  pthread_create (&thread, nullptr, finish_requests, &n_live);
  pthread_join (thread, nullptr);

  for (uint64_t i = 0; i < n_short + 4; i++)
    {
      if (i < n_short)
        start_request (i);
      if (i >= 4)
        finish_request (i - 4);
    }
}

UNRECORDED static void
sleep_for (long duration_ms)
{
  nanosleep (&(struct timespec){ .tv_nsec = duration_ms * 1'000'000 }, nullptr);
}

UNRECORDED static void
run_stall (void)
{
  capture_task_enter (1);
  CAPTURE_BEGIN ("request");
  CAPTURE_BEGIN ("query");
  capture_task_leave ();
  sleep_for (60);
  capture_task_enter (1);
  CAPTURE_END ("query");
  CAPTURE_BEGIN ("write");
  sleep_for (40);
  CAPTURE_END ("write");
  CAPTURE_END ("request");
  capture_task_leave ();
}

UNRECORDED int
main (int argc, char **argv)
{
  const char *name = argc > 1 ? argv[1] : "";

  if (strcmp (name, "fibers") == 0)
    run_fibers ();
  else if (strcmp (name, "script") == 0)
    run_script (argv + 2);
  else if (strcmp (name, "many") == 0 && argc == 4)
    run_many (strtoull (argv[2], nullptr, 10), strtoull (argv[3], nullptr, 10));
  else if (strcmp (name, "stall") == 0)
    run_stall ();
  else
    return 2;

  return 0;
}
