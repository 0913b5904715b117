/* Divides a range of a thread's time by cause, and follows each lock to what its owner was doing.
 *
 * The functions are thread-safe, may block on disk I/O, and fail only if cancelled. They read O(log n) index
 * nodes for each cause. The strings in their results belong to the trace. */
#pragma once

#include "query/capture-thread-states.h"

typedef struct
{
  CaptureCauseKind kind;
  CaptureThreadState state; /* tells a blocked thread whose cause is unknown from one that was not observed */
  int64_t time_ns;
  int64_t typical_ns; /* the time of this cause in a typical span; 0 without a baseline */
  uint64_t count;     /* of page faults, or else of intervals */
  CaptureStall stall; /* zeroed if there is none */

  const CaptureEvent
      *zone;     /* the innermost zone for most of it, unless that is the span itself; or nullptr */
  GArray *stack; /* its most frequent stack: CaptureStackFrame, innermost first; never nullptr */

  /* For sampled time: the stack of the innermost function that has most of the samples, beyond those of a
   * typical span. Never nullptr. */
  GArray *hot_stack;
  uint64_t n_samples;
  double hot_share;           /* that function's fraction of the samples */
  bool is_hot_share_of_extra; /* of those beyond a typical span's, rather than of all */
  double kernel_share; /* of CPU time: what the samples do not cover, if that is significant; otherwise 0 */

  CaptureInterval longest; /* of its stalls, clipped to the range; zeroed if there is none */

  bool has_own_thread; /* it comes from a critical path, and @longest is on @thread */
  guint thread;

  /* For a lock. */
  guint owner_thread;   /* CaptureThread.id, or CAPTURE_NO_THREAD */
  GArray *owner_causes; /* the owner's CaptureCause entries during the longest waits, or nullptr */
  bool is_deadlock;     /* the owner is a thread that was waiting for this one, or this one itself */
} CaptureCause;

/* Returns the CaptureCause entries of @thread from @from_ns to @to_ns, by descending time_ns. They add up to
 * the length of the range. Free the result with g_array_unref(). */
GArray *capture_trace_list_causes (CaptureTrace *self,
                                   guint thread,
                                   int64_t from_ns,
                                   int64_t to_ns,
                                   GCancellable *cancellable,
                                   GError **error);

/* Whether any of the time has a state or a sample. @causes may be nullptr. */
bool capture_causes_are_observed (const GArray *causes);

/* Returns the cause that most exceeds its typical time, or nullptr if @causes is empty. */
const CaptureCause *capture_causes_find_main (const GArray *causes);

/* Whether @self is the program's own code, rather than a system library's or a language runtime's. */
bool capture_stack_frame_is_in_program (const CaptureStackFrame *self);

/* Returns the innermost such frame of @stack from @first_index on, preferring one with a symbol; or nullptr.
 */
const CaptureStackFrame *capture_stack_find_program_frame (const GArray *stack, guint first_index);
