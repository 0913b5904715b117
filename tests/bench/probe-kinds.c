/* probe-kinds c|c++ KIND regular|irregular N_EVENTS: the program that probe-kinds.py measures. It alternates
 * between bare counter reads and events of one kind. It prints the thread's CPU nanoseconds for two reads and
 * for an event in each round, and then those of the whole process. */
#include "probe-kinds.h"
#include "bench-workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N_BASELINE_READS 50000

uint64_t kinds_multiplier;
unsigned kinds_shift;
char kinds_names[KINDS_N_NAMES][KINDS_NAME_SIZE];

static const char *
get_name (uint64_t index, uint32_t n_names)
{
  return kinds_names[(uint32_t) kinds_get_value (index) % n_names];
}

/* clang-format off */
KINDS_DEFINE (run_zone, CAPTURE_SCOPE ("zone"))
KINDS_DEFINE (run_data, CAPTURE_SCOPE ("zone"); CAPTURE_DATA ("zone", kinds_get_value (i)))
KINDS_DEFINE (run_work, CAPTURE_SCOPE ("zone"); CAPTURE_WORK (kinds_get_value (i), 64))
KINDS_DEFINE (run_integer, CAPTURE_SCOPE ("zone"); CAPTURE_ATTRIBUTE ("key", kinds_get_value (i)))
KINDS_DEFINE (run_real, CAPTURE_SCOPE ("zone"); CAPTURE_ATTRIBUTE ("key", (double) kinds_get_value (i) / 4))
KINDS_DEFINE (run_text, CAPTURE_SCOPE ("zone"); CAPTURE_ATTRIBUTE ("key", get_name (i, 1000)))
KINDS_DEFINE (run_counter, CAPTURE_COUNTER ("counter", kinds_get_value (i)))
KINDS_DEFINE (run_mark, CAPTURE_MARK ("mark"))
KINDS_DEFINE (run_frame, CAPTURE_FRAME ("frame"))
KINDS_DEFINE (run_start, CAPTURE_START ("span"); CAPTURE_STOP ("span"))
KINDS_DEFINE (run_span, CAPTURE_START_ID ("span", kinds_get_id (i)); CAPTURE_STOP_ID ("span", kinds_get_id (i)))
KINDS_DEFINE (run_open_spans,
              CAPTURE_START_ID ("span", kinds_get_id (i));
              if (i >= KINDS_N_OPEN_SPANS) CAPTURE_STOP_ID ("span", kinds_get_id (i - KINDS_N_OPEN_SPANS)))
KINDS_DEFINE (run_span_attribute,
              CAPTURE_START_ID ("span", kinds_get_id (i));
              CAPTURE_ATTRIBUTE_ID ("span", kinds_get_id (i), "key", kinds_get_value (i));
              CAPTURE_STOP_ID ("span", kinds_get_id (i)))
KINDS_DEFINE (run_task, capture_task_enter (i % 64); capture_task_leave ())
KINDS_DEFINE (run_live_tasks,
              capture_task_enter (i);
              CAPTURE_BEGIN ("request");
              capture_task_leave ();
              if (i >= KINDS_N_OPEN_SPANS)
                {
                  capture_task_enter (i - KINDS_N_OPEN_SPANS);
                  CAPTURE_END ("request");
                  capture_task_end (i - KINDS_N_OPEN_SPANS);
                })
KINDS_DEFINE (run_flow, CAPTURE_FLOW_OUT (kinds_get_id (i)); CAPTURE_FLOW_IN (kinds_get_id (i)))
KINDS_DEFINE (run_log, CAPTURE_LOG ("log", "read %" PRId64 " bytes from slot %d", kinds_get_value (i), (int) (i % 64)))
KINDS_DEFINE (run_few_names, CAPTURE_SCOPE_DYNAMIC (get_name (i, 10)))
KINDS_DEFINE (run_many_names, CAPTURE_SCOPE_DYNAMIC (get_name (i, KINDS_N_NAMES)))

const KindsWorkload kinds_c_workloads[] = {
  { "zone", run_zone }, { "data", run_data }, { "work", run_work }, { "integer", run_integer },
  { "real", run_real }, { "text", run_text }, { "counter", run_counter }, { "mark", run_mark },
  { "frame", run_frame }, { "start", run_start }, { "span", run_span }, { "open-spans", run_open_spans },
  { "span-attribute", run_span_attribute }, { "flow", run_flow }, { "log", run_log },
  { "few-names", run_few_names }, { "many-names", run_many_names }, { "task", run_task },
  { "live-tasks", run_live_tasks }, { NULL, NULL },
};
/* clang-format on */

static void
run_reads (uint64_t first, uint64_t end)
{
#pragma GCC unroll 4
  for (uint64_t i = first; i < end; i++)
    {
      uint64_t ticks = bench_read_counter ();

      __asm__ __volatile__ ("" : : "r"(ticks));
      ticks = bench_read_counter ();
      __asm__ __volatile__ ("" : : "r"(ticks));
    }
}

static double
measure_cpu_ns (void (*run) (uint64_t, uint64_t), uint64_t first, uint64_t n_events)
{
  int64_t start_ns = bench_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);

  run (first, first + n_events);
  return (double) (bench_read_clock_ns (CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double) n_events;
}

int
main (int argc, char **argv)
{
  uint64_t n_events = argc == 5 ? strtoull (argv[4], NULL, 10) / BENCH_N_ROUNDS : 0;
  const KindsWorkload *workload;

  if (n_events == 0)
    return 2;

  workload = strcmp (argv[1], "c") == 0 ? kinds_c_workloads : kinds_cpp_workloads;
  while (workload->name != NULL && strcmp (workload->name, argv[2]) != 0)
    workload++;
  if (workload->name == NULL)
    return 2;

  if (strcmp (argv[3], "irregular") == 0)
    {
      kinds_multiplier = UINT64_C (0xd1342543de82ef96);
      kinds_shift = 44;
    }
  for (int i = 0; i < (strcmp (workload->name, "many-names") == 0 ? KINDS_N_NAMES : 1000); i++)
    snprintf (kinds_names[i], KINDS_NAME_SIZE, "shaders/pass-%d.spv", i);

  for (uint64_t round = 0; round < BENCH_N_ROUNDS; round++)
    {
      double reads_ns = measure_cpu_ns (run_reads, 0, N_BASELINE_READS);

      printf ("%f %f\n", reads_ns, measure_cpu_ns (workload->run, round * n_events, n_events));
    }

  printf ("%" PRId64 "\n", bench_read_clock_ns (CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}
