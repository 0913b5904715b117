/* fake-counter week|step-back|reset|suspend SECONDS: makes the kernel trap each read of x86's counter, and
 * emulates the read. This tests the unmodified inline path with a week-long zone, with a counter that steps
 * back or is reset, and with one that runs on while the machine is suspended. */
#include <capture.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NS_PER_S UINT64_C (1000000000)
#define WEEK_NS (NS_PER_S * 7 * 24 * 3600)
#define TICKS_PER_NS 3

/* Except in "step-back" both clocks are simulated, and advance a little at each read. */
static bool is_simulated;
static volatile uint64_t now_ns = NS_PER_S;
static volatile int64_t offset_ticks;

static uint64_t
read_true_counter (void)
{
  uint64_t ticks;

  prctl (PR_SET_TSC, PR_TSC_ENABLE);
  ticks = __builtin_ia32_rdtsc ();
  prctl (PR_SET_TSC, PR_TSC_SIGSEGV);

  return ticks;
}

static void
on_trap (int number, siginfo_t *info, void *context)
{
  greg_t *registers = ((ucontext_t *) context)->uc_mcontext.gregs;
  uint64_t ticks = (is_simulated ? (now_ns += 10) * TICKS_PER_NS : read_true_counter ()) + offset_ticks;

  if (memcmp ((const void *) registers[REG_RIP], "\x0f\x31", 2) != 0) /* NOLINT(performance-no-int-to-ptr) */
    abort ();

  registers[REG_RAX] = (greg_t) (ticks & UINT32_MAX);
  registers[REG_RDX] = (greg_t) (ticks >> 32);
  registers[REG_RIP] += 2;
}

/* libc's own reads the counter too. */
int
clock_gettime (clockid_t clock_id, struct timespec *tp)
{
  if (!is_simulated)
    return (int) syscall (SYS_clock_gettime, clock_id, tp);

  now_ns += 10;
  *tp = (struct timespec){ (time_t) (now_ns / NS_PER_S), (long) (now_ns % NS_PER_S) };
  return 0;
}

static void
trap_counter (int argc, char **argv, char **environment)
{
  is_simulated = argc > 1 && strcmp (argv[1], "step-back") != 0;
  sigaction (SIGSEGV, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, NULL);
  if (prctl (PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
    _exit (77);
}

/* Before libcapture's constructor. */
__attribute__ ((used, section (".preinit_array"))) static void (*const early) (int,
                                                                               char **,
                                                                               char **) = trap_counter;

static void
simulate_week (void)
{
  for (int i = 0; i < 2; i++)
    {
      CAPTURE_SCOPE ("week");

      /* The counter drifts meanwhile, by 20 parts in a million. */
      now_ns += WEEK_NS;
      offset_ticks += WEEK_NS * TICKS_PER_NS / 50000;
      {
        CAPTURE_SCOPE ("millisecond");

        now_ns += 1000000;
      }
    }
}

/* Some steps are within the margin that a chunk's base leaves, and some go far past it. */
static void
step_back (void)
{
  CAPTURE_SCOPE ("outer");

  for (int i = 0; i < 2000; i++)
    {
      offset_ticks = 0;
      CAPTURE_START ("free");
      CAPTURE_SCOPE ("zone");
      offset_ticks = i % 2 == 0 ? -300000 : -30000000000;
      CAPTURE_STOP ("free");
    }
  offset_ticks = 0;
}

static void
make_millisecond_zones (void)
{
  for (int i = 0; i < 600; i++)
    {
      CAPTURE_SCOPE ("millisecond");

      now_ns += 1000000;
    }
}

static void
step_inside_zone (int64_t step_ns)
{
  CAPTURE_SCOPE ("outer");

  make_millisecond_zones ();
  offset_ticks += step_ns * TICKS_PER_NS;
  make_millisecond_zones ();
}

int
main (int argc, char **argv)
{
  if (!is_simulated)
    step_back ();
  else if (strcmp (argv[1], "reset") == 0)
    step_inside_zone (-(int64_t) now_ns);
  else if (argc > 2)
    step_inside_zone ((int64_t) (strtod (argv[2], NULL) * NS_PER_S));
  else
    simulate_week ();

  return 0;
}
