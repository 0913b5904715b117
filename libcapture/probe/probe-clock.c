/* The clock for record timestamps: the CPU counter, CLOCK_MONOTONIC, or the program's custom clock. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#define NS_PER_S UINT64_C (1000000000)

/* Each clock sample is accurate to about 20 ns, so this interval gives the rate to 0.004 %. */
#define MEASURING_NS 1000000
#define MAX_MEASURING_READS 1000000

/* A custom clock's steps back up to this size are clamped, since compensating for each would add drift. */
#define MAX_JITTER_NS 1000

enum
{
  OVERRIDE_ALLOWED,
  OVERRIDE_CHANGING,
  OVERRIDE_LOCKED,
};

/* A forked child keeps all of these. */
static uint32_t built_in_kind;
static _Alignas (8) uint64_t built_in_frequency;
static uint32_t override_state;
static uint64_t (*custom_read) (void);
static _Alignas (8) uint64_t custom_frequency;

/* The latest guarded sample's ticks, and the ticks at time 0 of CLOCK_MONOTONIC on a line through it. */
static _Alignas (8) uint64_t guarded_ticks;
static _Alignas (8) uint64_t guarded_intercept;
static bool is_counter_reset;

/* For the custom clock: the first and the latest time of any thread, and the sum of its steps back. */
static _Alignas (8) uint64_t first_custom_ticks;
static _Alignas (8) uint64_t latest_custom_ticks;
static _Alignas (8) uint64_t custom_offset;

static CaptureClockKind
select_clock (void)
{
  CaptureClockKind counter = CAPTURE_CLOCK_COUNTER;

  if (capture_probe_settings_requests_monotonic_clock ())
    return CAPTURE_CLOCK_MONOTONIC;
  if (counter == CAPTURE_CLOCK_X86_TSC && !capture_platform_is_tsc_reliable ())
    return CAPTURE_CLOCK_MONOTONIC;

  return counter;
}

CaptureClockKind
capture_probe_clock_get_built_in (void)
{
  uint32_t kind = __atomic_load_n (&built_in_kind, __ATOMIC_RELAXED);

  if (kind == CAPTURE_CLOCK_UNDECIDED)
    {
      int saved_errno = errno;
      ProbeGuard guard;

      capture_probe_guard_enter (&guard);
      __atomic_compare_exchange_n (&built_in_kind, &kind, select_clock (), false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED);
      kind = __atomic_load_n (&built_in_kind, __ATOMIC_RELAXED);
      capture_probe_guard_leave (&guard);
      errno = saved_errno;
    }

  return kind;
}

static uint64_t
convert_to_ticks (uint64_t duration_ns)
{
  return (uint64_t) ((double) duration_ns * (double) __atomic_load_n (&built_in_frequency, __ATOMIC_RELAXED) /
                     NS_PER_S);
}

static uint64_t
read_built_in (void)
{
#if CAPTURE_IMPL_HAS_COUNTER
  if (capture_probe_clock_get_built_in () != CAPTURE_CLOCK_MONOTONIC)
    {
      uint64_t earlier_ticks = __atomic_load_n (&guarded_ticks, __ATOMIC_ACQUIRE);
      uint64_t ticks = capture_impl_read_counter ();

      if (ticks + PROBE_COUNTER_RESET_TICKS < earlier_ticks)
        __atomic_store_n (&is_counter_reset, true, __ATOMIC_RELAXED);
      if (!__atomic_load_n (&is_counter_reset, __ATOMIC_RELAXED))
        return ticks;

      return __atomic_load_n (&guarded_intercept, __ATOMIC_RELAXED) +
             convert_to_ticks (capture_platform_read_monotonic_ns ());
    }
#endif

  return capture_platform_read_monotonic_ns ();
}

void
capture_probe_clock_guard_against_reset (CaptureClockSample sample)
{
  if (__atomic_load_n (&is_counter_reset, __ATOMIC_RELAXED))
    return;

  __atomic_store_n (&guarded_intercept, sample.ticks - convert_to_ticks (sample.monotonic_ns),
                    __ATOMIC_RELAXED);
  __atomic_store_n (&guarded_ticks, sample.ticks, __ATOMIC_RELEASE);
}

bool
capture_probe_clock_is_counter (void)
{
  CaptureClockKind kind = capture_probe_clock_get_kind ();

  return kind != CAPTURE_CLOCK_MONOTONIC && kind != CAPTURE_CLOCK_PROGRAM &&
         !__atomic_load_n (&is_counter_reset, __ATOMIC_RELAXED);
}

/* Returns the most precise of four attempts, because any one may be interrupted. */
CaptureClockSample
capture_probe_clock_take_sample (void)
{
  uint64_t min_ns = UINT64_MAX;
  CaptureClockSample best = { 0 };

  for (int i = 0; i < 4; i++)
    {
      uint64_t before_ns = capture_platform_read_monotonic_ns ();
      uint64_t ticks = read_built_in ();
      uint64_t spread_ns = capture_platform_read_monotonic_ns () - before_ns;

      if (spread_ns < min_ns)
        {
          best = (CaptureClockSample){ ticks, before_ns + spread_ns / 2 };
          min_ns = spread_ns;
        }
    }

  return best;
}

static uint64_t
measure_frequency (void)
{
  CaptureClockSample from = capture_probe_clock_take_sample ();
  CaptureClockSample to;

  /* Spins, because an idle process makes no system call. */
  for (int i = 0;
       i < MAX_MEASURING_READS && capture_platform_read_monotonic_ns () < from.monotonic_ns + MEASURING_NS;
       i++)
    continue;
  to = capture_probe_clock_take_sample ();

  /* A preloaded library may have frozen the clock. */
  if (to.monotonic_ns <= from.monotonic_ns)
    return NS_PER_S;

  return (uint64_t) ((double) (to.ticks - from.ticks) * NS_PER_S /
                     (double) (to.monotonic_ns - from.monotonic_ns));
}

uint64_t
capture_probe_clock_get_built_in_frequency (void)
{
  uint64_t unknown = 0;

  if (capture_probe_clock_get_built_in () == CAPTURE_CLOCK_MONOTONIC)
    return NS_PER_S;

  if (__atomic_load_n (&built_in_frequency, __ATOMIC_RELAXED) == 0)
    __atomic_compare_exchange_n (&built_in_frequency, &unknown,
                                 capture_probe_call_unrecorded (measure_frequency), false, __ATOMIC_RELAXED,
                                 __ATOMIC_RELAXED);

  return __atomic_load_n (&built_in_frequency, __ATOMIC_RELAXED);
}

/* Waits for another thread's change to complete. Returns false if the clock can no longer be overridden. */
static bool
set_override_state (uint32_t to)
{
  uint32_t seen = OVERRIDE_ALLOWED;

  while (!__atomic_compare_exchange_n (&override_state, &seen, to, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
    {
      if (seen == OVERRIDE_LOCKED)
        return false;

      capture_platform_sleep_us (10);
      seen = OVERRIDE_ALLOWED;
    }

  return true;
}

static void
store_maximum (uint64_t *location, uint64_t value)
{
  uint64_t seen = __atomic_load_n (location, __ATOMIC_RELAXED);

  while (seen < value &&
         !__atomic_compare_exchange_n (location, &seen, value, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;
}

/* If the clock steps back, time continues from its latest value, for every thread. Only a thread's own
 * readings prove a step, because the clock may be per thread, as CPU time is. */
static uint64_t
read_custom_clock (void)
{
  ProbeThread *thread = capture_probe_thread_peek ();
  uint64_t max_jitter_ticks = capture_probe_clock_get_custom_frequency () / (NS_PER_S / MAX_JITTER_NS);

  /* Loaded before the reading, which a monotonic clock then cannot put behind them. */
  uint64_t previous_ticks = thread != NULL ? thread->custom_ticks : 0;
  uint64_t first_ticks = __atomic_load_n (&first_custom_ticks, __ATOMIC_ACQUIRE);
  uint64_t offset = __atomic_load_n (&custom_offset, __ATOMIC_ACQUIRE);

  /* Plus 1, because a chunk takes a time of 0 to mean none. */
  uint64_t reading = capture_probe_call_unrecorded (custom_read) + 1;

  if (thread == NULL)
    return reading + offset;

  if (offset < thread->custom_offset)
    offset = thread->custom_offset;

  if (reading + offset < previous_ticks && previous_ticks - (reading + offset) <= max_jitter_ticks)
    return previous_ticks;

  if (reading + offset < previous_ticks)
    {
      offset = __atomic_load_n (&latest_custom_ticks, __ATOMIC_RELAXED) - reading;
      store_maximum (&custom_offset, offset);
      thread->has_clock_stepped_back = true;
    }
  else if (reading + offset < first_ticks)
    offset = first_ticks - reading; /* a trace has no time before its first record */
  else if (first_ticks == 0)
    __atomic_compare_exchange_n (&first_custom_ticks, &first_ticks, reading, false, __ATOMIC_RELEASE,
                                 __ATOMIC_RELAXED);

  store_maximum (&latest_custom_ticks, reading + offset);
  thread->custom_offset = offset;
  return thread->custom_ticks = reading + offset;
}

uint64_t
capture_probe_clock_read (void)
{
  if (__atomic_load_n (&override_state, __ATOMIC_ACQUIRE) != OVERRIDE_LOCKED)
    set_override_state (OVERRIDE_LOCKED);

  return custom_read != NULL ? read_custom_clock () : read_built_in ();
}

CaptureClockKind
capture_probe_clock_get_kind (void)
{
  return __atomic_load_n (&custom_read, __ATOMIC_RELAXED) != NULL ? CAPTURE_CLOCK_PROGRAM
                                                                  : capture_probe_clock_get_built_in ();
}

uint64_t
capture_probe_clock_get_custom_frequency (void)
{
  return __atomic_load_n (&custom_frequency, __ATOMIC_RELAXED);
}

uint64_t
capture_clock_get_ticks (void)
{
  uint64_t (*read_ticks) (void) = __atomic_load_n (&custom_read, __ATOMIC_ACQUIRE);

  return read_ticks != NULL ? read_ticks () : read_built_in ();
}

uint64_t
capture_clock_get_frequency (void)
{
  uint64_t frequency = capture_probe_clock_get_custom_frequency ();

  return frequency != 0 ? frequency : capture_probe_clock_get_built_in_frequency ();
}

int
capture_clock_override (uint64_t (*read_ticks) (void), uint64_t frequency)
{
  ProbeGuard guard;
  bool is_accepted;

  /* A probe in a signal handler would deadlock on the change that it interrupted. */
  capture_probe_guard_enter (&guard);
  is_accepted = frequency != 0 && set_override_state (OVERRIDE_CHANGING);
  if (is_accepted)
    {
      __atomic_store_n (&custom_frequency, frequency, __ATOMIC_RELAXED);
      __atomic_store_n (&custom_read, read_ticks, __ATOMIC_RELEASE);
      __atomic_store_n (&override_state, OVERRIDE_ALLOWED, __ATOMIC_RELEASE);
    }
  capture_probe_guard_leave (&guard);

  return is_accepted;
}
