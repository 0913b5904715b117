/* Opens and owns the perf events of observed threads. A thread has a set of events on each CPU, which its
 * future threads and children inherit. One thread at a time. */
#pragma once

#include "capture-observer.h"
#include "capture-perf-rings-private.h"

typedef struct _CapturePerfEvents CapturePerfEvents;

constexpr guint CAPTURE_PERF_FAULT_COUNT_PERIOD = 32;

typedef enum
{
  CAPTURE_PERF_SAMPLE_STACK,
  CAPTURE_PERF_SAMPLE_FAULT_ENTRY,
  CAPTURE_PERF_SAMPLE_FAULT_COMPLETION,
  CAPTURE_PERF_SAMPLE_FAULT_COUNT, /* after each CAPTURE_PERF_FAULT_COUNT_PERIOD faults */
  CAPTURE_PERF_SAMPLE_WAKING,
} CapturePerfSampleKind;

/* Its pointers refer to the record. */
typedef struct
{
  CapturePerfSampleKind kind;
  int pid;
  int tid;
  int woken_tid; /* for CAPTURE_PERF_SAMPLE_WAKING, where @tid is the waker, or 0 */

  /* The rest is for CAPTURE_PERF_SAMPLE_STACK. */
  uint64_t event_id;
  const uint64_t *kernel_addresses; /* innermost first, with PERF_CONTEXT_ markers */
  size_t n_kernel_addresses;
  uint64_t pc;
  const uint64_t *registers; /* of user mode; nullptr unless it has the collector's ABI */
  const void *stack;
  size_t stack_size;
} CapturePerfSample;

/* The calling thread must outlive the result. Returns nullptr and sets errno if perf events are unavailable.
 */
CapturePerfEvents *capture_perf_events_new (const CaptureObserverOptions *options);
void capture_perf_events_free (CapturePerfEvents *self);

CapturePerfRings *capture_perf_events_get_rings (CapturePerfEvents *self);

typedef enum
{
  CAPTURE_PERF_SET_NONE,
  CAPTURE_PERF_SET_MINIMAL, /* no page faults, notifications or wakers */
  CAPTURE_PERF_SET_FULL,
} CapturePerfSet;

/* Returns the largest set of events for which @n_threads more threads have descriptors. */
CapturePerfSet capture_perf_events_choose_set (CapturePerfEvents *self, guint n_threads);

/* These return 0, or an errno value and open nothing. The second opens events on the calling thread that stay
 * disabled, except in a child from its exec() on. */
int capture_perf_events_open_thread (CapturePerfEvents *self, int tid, CapturePerfSet set);
int capture_perf_events_open_for_exec (CapturePerfEvents *self, CapturePerfSet set);

/* Enables or disables the entries and completions of faults, in all threads. */
void capture_perf_events_set_fault_timing (CapturePerfEvents *self, bool is_enabled);

/* Events are indexed in the order of their opening. */
guint capture_perf_events_get_count (CapturePerfEvents *self);
void capture_perf_events_close_from (CapturePerfEvents *self, guint first_index);

void capture_perf_events_decode_sample (CapturePerfEvents *self,
                                        const struct perf_event_header *record,
                                        CapturePerfSample *sample);

/* Explains the errno value @error, and how to avoid it. @pid is the process for which events could not be
 * opened, or 0 if capture_perf_events_new() failed. */
CaptureDiagnostic *capture_perf_explain_error (int error, int pid);
