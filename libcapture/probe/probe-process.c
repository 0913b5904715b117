/* Initialises the library: at load time, at a probe that runs earlier, or at a forked child's first probe. A
 * child that only calls exec() does no initialisation. */
#include "probe-private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum
{
  STEP_PENDING,
  STEP_RUNNING,
  STEP_DONE,
  STEP_FAILED,
};

/* In a page that fork() wipes, so that a child notices even when no fork handler ran. */
typedef struct
{
  uint32_t start;
  uint32_t map_segment;
} Steps;

static const uint32_t epoch_pending = UINT32_MAX;
static const uint32_t epoch_idle = 0;

const uint32_t *capture_impl_v1_gate = &epoch_pending;
ProbeSegment capture_probe_segment = { .fd = -1 };

static void *steps;

/* The number in the calling thread's CAPTURE_CONTROL_FORK, for the duration of fork(). */
static PROBE_TLS uint32_t fork_number;

/* Set in a child that is not yet initialised. A grandchild inherits it, as when a daemon forks twice. */
static uint64_t fork_token;

static void
set_epoch_pointer (const uint32_t *active_epoch)
{
  __atomic_store_n (&capture_impl_v1_gate, active_epoch, __ATOMIC_RELEASE);
}

static void
close_inherited_fd (void)
{
  if (capture_probe_segment_has_fd (&capture_probe_segment))
    capture_platform_close (capture_probe_segment.fd);
  capture_probe_segment.fd = -1;
  capture_probe_output_reset ();
}

static uint64_t
make_fork_token (void)
{
  return (uint64_t) capture_probe_segment.pid << 32 | PROBE_THREAD_LOCAL (fork_number);
}

/* Only the collector knows which zones are open, so a control record makes it save them for the child. */
static void
before_fork (void)
{
  static uint32_t n_forks;
  ProbeThread *thread = capture_probe_thread_peek ();
  uint32_t epoch = thread != NULL ? thread->chunk_epoch : 0;

  if (epoch == 0 || epoch != capture_impl_read_active_epoch () || capture_probe_output_owns_epoch (epoch))
    return;

  PROBE_THREAD_LOCAL (fork_number) = __atomic_add_fetch (&n_forks, 1, __ATOMIC_RELAXED);
  capture_impl_emit_pair (&capture_probe_control_site, CAPTURE_CONTROL_FORK, make_fork_token ());

  if (probe_has_flight_recorder () && (thread = capture_probe_thread_get ()) != NULL)
    {
      ProbeGuard guard;

      capture_probe_guard_enter (&guard);
      capture_probe_flight_prepare_fork (thread, PROBE_THREAD_LOCAL (fork_number));
      capture_probe_guard_leave (&guard);
    }
}

static void
after_fork_in_parent (void)
{
  if (PROBE_THREAD_LOCAL (fork_number) != 0 && probe_has_flight_recorder ())
    capture_probe_flight_complete_fork (PROBE_THREAD_LOCAL (fork_number), false);
  PROBE_THREAD_LOCAL (fork_number) = 0;
}

static void
after_fork_in_child (void)
{
  int saved_errno = errno;
  Steps *own = steps;

  capture_probe_sandbox_reset_guards ();

  /* An earlier handler's probe may have started the child already. */
  if (capture_probe_segment.header != NULL && own != NULL &&
      (own->start == STEP_PENDING || capture_probe_segment.pid != capture_platform_get_pid ()))
    {
      if (PROBE_THREAD_LOCAL (fork_number) != 0)
        fork_token = make_fork_token ();
      if (probe_has_flight_recorder ())
        capture_probe_flight_complete_fork (PROBE_THREAD_LOCAL (fork_number), true);
      set_epoch_pointer (&epoch_pending);
      capture_probe_thread_reset ();
      capture_probe_dead_threads_reset ();
      if (capture_probe_may_call (PROBE_CALLS_OPTIONAL) || capture_probe_output_is_started ())
        close_inherited_fd ();
      memset (own, 0, sizeof *own);
    }

  PROBE_THREAD_LOCAL (fork_number) = 0;
  errno = saved_errno;
}

/* Sites keep their tags through fork(), so a child's table must begin as a copy of its parent's. */
static bool
create_segment (ProbeSegment *segment, const ProbeSegment *parent)
{
  if (!capture_probe_may_call (PROBE_CALLS_START))
    return false;

  segment->pid = capture_platform_get_pid ();
  if (!capture_probe_segment_create (segment))
    return false;

  if (parent->memory != NULL &&
      (!capture_probe_segment_map (segment) || !capture_probe_sites_inherit (segment, parent)))
    {
      capture_probe_segment_unmap (segment);
      capture_platform_unmap (segment->header, CAPTURE_SEGMENT_HEADER_SIZE);
      capture_platform_close (segment->fd);
      return false;
    }

  capture_probe_segment_unmap (parent);
  capture_probe_flight_unmap (parent);
  return true;
}

static bool
start_library (void)
{
  /* Not on the stack, because a forked child may start in a signal handler. */
  static ProbeSegment segment;
  const char *output = capture_platform_getenv ("CAPTURE_OUTPUT");
  bool has_output = output != NULL && *output != '\0';
  const ProbeSegment *parent = &capture_probe_segment;
  bool is_launched;

  /* The flight recorder's size is inherited, because the program may have cleared its environment. */
  segment = (ProbeSegment){ .generation = parent->generation + 1, .flight.size = parent->flight.size };

  close_inherited_fd ();
  if (capture_probe_settings_is_disabled ())
    return false;

  /* The choice reads a file, which a later chroot or sandbox may prevent. */
  capture_probe_clock_get_built_in ();
  if (capture_probe_reports_init () && !has_output)
    {
      output = capture_probe_reports_get_default_output ();
      has_output = true;
    }
  if (!create_segment (&segment, parent))
    {
      int failure = errno;

      if (has_output)
        capture_probe_print_warning ("cannot record to ", output, "", failure);
      capture_probe_session_report_failure (failure, !has_output);
      return false;
    }

  /* An attached collector does not take over a descendant that is to record itself. */
  segment.header->fork_token = fork_token;
  fork_token = 0;
  is_launched = capture_probe_session_register (&segment, !has_output);

  if (has_output && is_launched)
    {
      if (parent->generation == 0)
        capture_probe_print_warning ("not recording to ", output, ", since a collector launched this process",
                                     0);
    }
  else if (has_output)
    capture_probe_output_start (&segment, output);

  /* An output file already holds the whole history. */
  if (segment.flight.size > 0 && segment.header->output_fd == 0 && !is_launched)
    capture_probe_flight_start (&segment);

  if (parent->generation > 0)
    segment.fork_epoch = __atomic_load_n (&segment.header->active_epoch, __ATOMIC_RELAXED);

  /* If published earlier, a collector could mistake a flight recorder for an idle process and deactivate
   * it. */
  if (!is_launched)
    capture_probe_segment_publish (&segment);

  /* The parent's header stays mapped: another thread may be about to read active_epoch in it. */
  capture_probe_segment = segment;
  set_epoch_pointer (&segment.header->active_epoch);

  return true;
}

static bool
map_segment (void)
{
  if (capture_probe_segment.memory != NULL || capture_probe_segment_map (&capture_probe_segment))
    return true;

  __atomic_store_n (&capture_probe_segment.header->failure, (uint32_t) errno, __ATOMIC_RELAXED);
  return false;
}

/* Runs @step once in this process. A concurrent caller waits for its few system calls to complete. */
static bool
run_once (uint32_t *state, bool (*step) (void))
{
  uint32_t seen = __atomic_load_n (state, __ATOMIC_ACQUIRE);
  ProbeGuard guard;

  if (seen == STEP_DONE)
    return true;
  if (capture_probe_is_guarded ())
    return false;

  capture_probe_guard_enter (&guard);
  seen = STEP_PENDING;
  if (__atomic_compare_exchange_n (state, &seen, STEP_RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
    __atomic_store_n (state, step () ? STEP_DONE : STEP_FAILED, __ATOMIC_RELEASE);

  /* Sleeping, unlike yielding, lets the other thread run even if this one has real-time priority. */
  while ((seen = __atomic_load_n (state, __ATOMIC_ACQUIRE)) == STEP_RUNNING)
    capture_platform_sleep_us (10);

  if (seen == STEP_FAILED)
    set_epoch_pointer (&epoch_idle);
  capture_probe_guard_leave (&guard);

  return seen == STEP_DONE;
}

static Steps *
get_steps (void)
{
  Steps *own = __atomic_load_n (&steps, __ATOMIC_ACQUIRE);

  if (own != NULL || capture_probe_is_guarded ())
    return own;

  capture_probe_sandbox_check_inherited ();
  own = capture_probe_map_once (&steps, sizeof *own, capture_probe_allocate);
  if (own == NULL)
    set_epoch_pointer (&epoch_idle);

  return own;
}

uint32_t
capture_probe_get_epoch (void)
{
  Steps *own = get_steps ();
  uint32_t epoch;

  if (own == NULL || !run_once (&own->start, start_library))
    return 0;

  epoch = __atomic_load_n (&capture_probe_segment.header->active_epoch, __ATOMIC_ACQUIRE);
  return epoch != 0 && run_once (&own->map_segment, map_segment) ? epoch : 0;
}

bool
capture_probe_ensure_mapped (void)
{
  Steps *own = get_steps ();

  return own != NULL && run_once (&own->start, start_library) && run_once (&own->map_segment, map_segment);
}

void
capture_probe_disable (void)
{
  Steps *own = get_steps ();

  if (own != NULL && __atomic_exchange_n (&own->start, STEP_FAILED, __ATOMIC_ACQ_REL) == STEP_DONE)
    capture_probe_session_notify_parent (EPERM);
  set_epoch_pointer (&epoch_idle);

  /* The end of an open scope checks only the thread's state. */
  capture_probe_thread_reset ();
}

/* 101 is the earliest priority open to programs; it matters when the library is linked statically. */
__attribute__ ((constructor (101))) static void
on_load (void)
{
  int saved_errno = errno;

  if (!capture_platform_init_module ())
    return;

  capture_probe_thread_create_exit_key ();
  capture_probe_get_epoch ();
  capture_probe_exit_redirect_calls ();
  if (!capture_platform_init_wrappers () && !capture_probe_output_is_started ())
    {
      capture_probe_segment_test_duplication (&capture_probe_segment);
      capture_probe_sandbox_assume_unknown_filter ();
    }
  capture_platform_set_fork_handlers (before_fork, after_fork_in_parent, after_fork_in_child);
  errno = saved_errno;
}

/* A plug-in that contains the static library may be loaded and unloaded repeatedly. This cannot be
 * distinguished from exit(), when other threads may still run probes, so the memory stays mapped. */
__attribute__ ((destructor (101))) static void
on_unload (void)
{
  int saved_errno = errno;

  if (!capture_platform_can_be_unloaded ())
    return;

  capture_probe_thread_delete_exit_key ();
  if (capture_probe_segment_has_fd (&capture_probe_segment))
    capture_platform_close (capture_probe_segment.fd);
  errno = saved_errno;
}
