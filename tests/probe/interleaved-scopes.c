/* Interleaves scopes with fibers, or leaves them by longjmp(), and prints the bounds of each one's duration
 * as "NAME MIN_NS MAX_NS". Built with the function hooks and CAPTURE_LEVEL=0, it has zones of the same names.
 *
 * Usage: interleaved-scopes SCENARIO N_THREADS. It starts when its standard input is closed. */
#include <capture.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define UNRECORDED __attribute__ ((no_instrument_function))
#define NOT_INLINED __attribute__ ((noinline))

#define N_FIBERS 150
#define N_JUMPS 20
#define MAX_THREADS 4
#define STACK_SIZE 65536

typedef struct
{
  int64_t before_ns;
  int64_t start_ns;
  int64_t end_ns;
} Bounds;

typedef struct
{
  ucontext_t context;
  ucontext_t *scheduler;
  unsigned seed;
  bool is_claimed;
  bool is_done;
} Fiber;

static Fiber fibers[N_FIBERS];
static char stacks[N_FIBERS][STACK_SIZE];
static int n_done;
static sigjmp_buf jump_target;

UNRECORDED static int64_t
read_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C (1000000000) + now.tv_nsec;
}

UNRECORDED static void
spin_for (int64_t duration_ns)
{
  for (int64_t end_ns = read_ns () + duration_ns; read_ns () < end_ns;)
    continue;
}

UNRECORDED static void
print_bounds (const char *name, const volatile Bounds *bounds)
{
  int64_t max_ns = read_ns () - bounds->before_ns;

  printf ("%s %lld %lld\n", name, (long long) (bounds->end_ns - bounds->start_ns), (long long) max_ns);
}

/* Defines a function with a zone, and a call_ function that prints its bounds. */
#define DEFINE_ZONE(name, body)                                                                              \
  NOT_INLINED static void name (Fiber *fiber, Bounds *bounds)                                                \
  {                                                                                                          \
    CAPTURE_FUNCTION ();                                                                                     \
    bounds->start_ns = read_ns ();                                                                           \
    body;                                                                                                    \
    bounds->end_ns = read_ns ();                                                                             \
  }                                                                                                          \
  UNRECORDED static void call_##name (Fiber *fiber)                                                          \
  {                                                                                                          \
    Bounds bounds = { read_ns () };                                                                          \
    name (fiber, &bounds);                                                                                   \
    print_bounds (#name, &bounds);                                                                           \
  }

UNRECORDED static void
yield_randomly (Fiber *fiber)
{
  for (int n_yields = rand_r (&fiber->seed) % 3; n_yields > 0; n_yields--)
    swapcontext (&fiber->context, fiber->scheduler);
}

DEFINE_ZONE (compute, spin_for (20000))
DEFINE_ZONE (query, (yield_randomly (fiber), call_compute (fiber)))
DEFINE_ZONE (request, (call_query (fiber), yield_randomly (fiber), call_query (fiber)))
DEFINE_ZONE (resume, swapcontext (fiber->scheduler, &fiber->context))

UNRECORDED static void
run_fiber (int index)
{
  Fiber *fiber = &fibers[index];

  call_request (fiber);
  call_request (fiber);
  fiber->is_done = true;
  __atomic_fetch_add (&n_done, 1, __ATOMIC_RELAXED);
  setcontext (fiber->scheduler);
}

UNRECORDED static void
resume_fibers (unsigned seed)
{
  ucontext_t scheduler;

  while (__atomic_load_n (&n_done, __ATOMIC_RELAXED) < N_FIBERS)
    {
      Fiber *fiber = &fibers[rand_r (&seed) % N_FIBERS];

      if (__atomic_exchange_n (&fiber->is_claimed, true, __ATOMIC_ACQUIRE))
        continue;

      /* Only some resumptions have a zone around them, so that scopes also accumulate on the thread. */
      fiber->scheduler = &scheduler;
      if (rand_r (&seed) % 8 == 0)
        call_resume (fiber);
      else
        swapcontext (&scheduler, &fiber->context);
      __atomic_store_n (&fiber->is_claimed, fiber->is_done, __ATOMIC_RELEASE);
      sched_yield ();
    }
}

DEFINE_ZONE (schedule, resume_fibers (fiber->seed))

UNRECORDED static void *
run_scheduler (void *settings)
{
  call_schedule (settings);
  return NULL;
}

UNRECORDED static void
create_fibers (void)
{
  for (volatile int i = 0; i < N_FIBERS; i++)
    {
      getcontext (&fibers[i].context);
      fibers[i].context.uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
      fibers[i].seed = (unsigned) i;
      makecontext (&fibers[i].context, (void (*) (void)) run_fiber, 1, i);
    }
}

UNRECORDED static void
run_fibers (int n_threads)
{
  static Fiber settings[MAX_THREADS] = { { .seed = 1 }, { .seed = 2 }, { .seed = 3 }, { .seed = 4 } };
  pthread_t threads[MAX_THREADS];

  create_fibers ();
  for (int i = 1; i < n_threads; i++)
    pthread_create (&threads[i], NULL, run_scheduler, &settings[i]);
  run_scheduler (&settings[0]);
  for (int i = 1; i < n_threads; i++)
    pthread_join (threads[i], NULL);
}

UNRECORDED static void *
resume_once (void *fiber)
{
  ucontext_t scheduler;

  ((Fiber *) fiber)->scheduler = &scheduler;
  call_resume (fiber);
  return NULL;
}

/* Each resumption has its own thread, which then exits. */
UNRECORDED static void
relay_fiber (void)
{
  pthread_t thread;

  create_fibers ();
  while (!fibers[0].is_done)
    {
      pthread_create (&thread, NULL, resume_once, &fibers[0]);
      pthread_join (thread, NULL);
    }
}

static volatile Bounds jump_bounds;
static void (*volatile jump) (int signal_number);

UNRECORDED static void
jump_to_target (int signal_number)
{
  siglongjmp (jump_target, 1);
}

UNRECORDED static void
jump_from_handler (int signal_number)
{
  sigaltstack (&(stack_t){ .ss_sp = stacks[0], .ss_size = STACK_SIZE }, NULL);
  sigaction (signal_number, &(struct sigaction){ .sa_handler = jump_to_target, .sa_flags = SA_ONSTACK },
             NULL);
  raise (signal_number);
}

NOT_INLINED static void
fail (void)
{
  CAPTURE_FUNCTION ();

  jump_bounds.start_ns = read_ns ();
  spin_for (20000);
  jump_bounds.end_ns = read_ns ();
  jump (SIGUSR1);
}

NOT_INLINED static void
parse (void)
{
  CAPTURE_FUNCTION ();

  fail ();
}

/* Its scope is in the frame that the jump returns to. */
__attribute__ ((always_inline)) static inline void
parse_inline (void)
{
  CAPTURE_FUNCTION ();

  fail ();
}

NOT_INLINED static void
recover (bool is_inline)
{
  CAPTURE_FUNCTION ();

  for (volatile int i = 0; i < N_JUMPS; i++)
    {
      jump_bounds.before_ns = read_ns ();
      if (sigsetjmp (jump_target, 1) == 0)
        is_inline ? parse_inline () : parse ();
      print_bounds ("fail", &jump_bounds);
      print_bounds (is_inline ? "parse_inline" : "parse", &jump_bounds);

      /* The scopes must not last until the next probe. */
      spin_for (300000);
      call_compute (NULL);
    }
}

UNRECORDED int
main (int argc, char **argv)
{
  const char *snapshot_path = getenv ("SNAPSHOT_PATH");

  while (getchar () != EOF)
    continue;

  jump = strcmp (argv[1], "handler") == 0 ? jump_from_handler : jump_to_target;
  if (strcmp (argv[1], "fibers") == 0)
    run_fibers ((int) strtol (argv[2], NULL, 10));
  else if (strcmp (argv[1], "relay") == 0)
    relay_fiber ();
  else
    recover (strcmp (argv[1], "inline") == 0);

  return snapshot_path != NULL && capture_snapshot (snapshot_path) != 0;
}
