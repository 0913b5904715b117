/* Programs that reach and exceed each limit. Each ends with a zone that must be recorded correctly. */
#include "scenarios.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

static long
get_number (void)
{
  return strtol (scenario_argument, NULL, 10);
}

static void
record_final_zone (void)
{
  CAPTURE_SCOPE ("afterwards");
}

static void
use_long_name (void)
{
  capture_set_thread_name (scenario_argument);
  {
    CAPTURE_SCOPE_DYNAMIC (scenario_argument);

    make_zones (1);
  }
  record_final_zone ();
}

static void
nest_zones (void)
{
  for (long i = 0; i < get_number (); i++)
    CAPTURE_BEGIN ("deep");
  for (long i = 0; i < get_number (); i++)
    CAPTURE_END ("deep");
  record_final_zone ();
}

/* The sites outside the loop are first reached before the site table is full, except those named late. */
static void
create_many_names (void)
{
  record_final_zone ();
  {
    CAPTURE_SCOPE ("outer");

    CAPTURE_BEGIN ("its end is named late, at more length than the table can have left");
    for (long i = 0; i < get_number (); i++)
      {
        char name[32];

        snprintf (name, sizeof name, "name %ld", i);
        CAPTURE_SCOPE_DYNAMIC (name);
        make_zones (1);
      }
    CAPTURE_END ("its end is named late, at more length than the table can have left");

    CAPTURE_START ("a free span that is named late, at more length than the table can have left");
    CAPTURE_STOP ("a free span that is named late, at more length than the table can have left");
    make_zones (5);
  }
  record_final_zone ();
}

static void
open_many_spans (void)
{
  for (long i = get_number (); i > 0; i--)
    CAPTURE_START ("open");
  for (long i = get_number (); i > 0; i--)
    CAPTURE_STOP ("open");
  record_final_zone ();
}

static void
attach_many_values (void)
{
  CAPTURE_BEGIN ("laden");
  for (long i = get_number (); i > 0; i--)
    CAPTURE_DATA ("laden", INT64_MAX);
  CAPTURE_END ("laden");
  record_final_zone ();
}

static void
cause_many_warnings (void)
{
  for (long i = get_number (); i > 0; i--)
    {
      const CaptureImplSite model = { 0, CAPTURE_IMPL_SITE_END, (uint32_t) i, "", "", "file", "" };

      capture_impl_hit (capture_impl_v1_name_site (&model, "stray", SIZE_MAX));
    }
  record_final_zone ();
}

static pthread_barrier_t all_started;

static void *
run_concurrent_thread (void *unused)
{
  CAPTURE_SCOPE ("crowd");

  pthread_barrier_wait (&all_started);
  make_zones (2);
  pthread_barrier_wait (&all_started);
  return NULL;
}

static void
run_concurrent_threads (void)
{
  record_final_zone ();
  pthread_barrier_init (&all_started, NULL, (unsigned) get_number ());
  run_threads ((int) get_number (), run_concurrent_thread);
  record_final_zone ();
}

static void
on_signal (int number)
{
  make_zones (get_number ());
}

static void
emit_signals_on_signal (int number)
{
  for (long i = 0; i < get_number (); i++)
    {
      CAPTURE_MARK ("mark");
      CAPTURE_COUNTER ("counter", i);
    }
}

/* Marks the thread busy as a probe does, so that @handler always interrupts one. */
static void
interrupt_probe (void (*handler) (int number))
{
  record_final_zone ();
  sigaction (SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
  capture_impl_v1_thread->busy = capture_impl_get_stack_pointer ();
  raise (SIGUSR1);
  capture_impl_v1_thread->busy = 0;
  capture_impl_v1_settle ();
  record_final_zone ();
}

static void
interrupt_probe_with_zones (void)
{
  interrupt_probe (on_signal);
}

static void
interrupt_probe_with_signals (void)
{
  interrupt_probe (emit_signals_on_signal);
}

const Scenario limit_scenarios[] = {
  { "long-name", use_long_name },
  { "deep", nest_zones },
  { "many-names", create_many_names },
  { "many-open", open_many_spans },
  { "much-data", attach_many_values },
  { "many-warnings", cause_many_warnings },
  { "crowd", run_concurrent_threads },
  { "busy-handler", interrupt_probe_with_zones },
  { "busy-handler-signals", interrupt_probe_with_signals },
  { NULL, NULL },
};
