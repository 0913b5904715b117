/* Queries of stack samples. They use the index, as the statistics of zones do, but run only on request. A
 * sample belongs to a range if from < its time <= to. All functions are thread-safe, also while the trace
 * grows, and may block on disk I/O. */
#pragma once

#include "capture-trace.h"
#include "format/capture-thread-state.h"

typedef struct
{
  const CaptureEvent *event; /* a CAPTURE_EVENT_STACK_FRAME */
  const char *module;        /* the path of its executable or library */
  uint64_t self_count;       /* the samples in which it is the innermost frame */
  uint64_t total_count;      /* those in which it occurs, counted once even if it recurses */
  int64_t self_ns;           /* the CPU time that those samples stand for */
  int64_t total_ns;
} CaptureSampledFunction;

/* Immutable, and owned by its CaptureStats. */
typedef struct
{
  uint64_t n_samples;
  int64_t time_ns;

  /* Each thread's tree, by thread id: the zones that were open, then the whole stack, and then a
   * CAPTURE_EVENT_SAMPLE for each source line, whose capture_stats_get_site() has the file and line. A node
   * has n_samples, n_self_samples, and the CPU time that they stand for as time_ns and self_ns. The samples
   * of a CAPTURE_EVENT_SAMPLE are also its parent's self samples. Children are by falling time_ns. */
  const CaptureNode *const *roots;
  guint n_threads;

  const CaptureSampledFunction *functions; /* by falling self_count, and then total_count */
  guint n_functions;
} CaptureSamples;

/* Returns the samples in the range and the selected threads of @self. They are computed on first use. Returns
 * nullptr if cancelled. */
const CaptureSamples *capture_stats_get_samples (const CaptureStats *self, GCancellable *cancellable);

/* Returns the CaptureSampledFunction entries of one @process, or of all if that is nullptr, in the same
 * order, and sets @n_samples to its number of samples. */
GArray *capture_samples_list_functions (const CaptureSamples *self,
                                        const CaptureProcess *process,
                                        uint64_t *n_samples);

typedef struct
{
  const char *file;
  guint line;
  uint64_t count; /* the samples whose innermost frame was executing this line */
} CaptureLineCount;

/* Returns a CaptureLineCount for each sampled line, sorted by file and line. @function and @file each
 * restrict the result unless they are nullptr. Samples without a source line are omitted. */
GArray *
capture_samples_count_lines (const CaptureSamples *self, const CaptureEvent *function, const char *file);

/* Returns the most frequent stack of @thread in the range, as an array of CaptureStackFrame, innermost first,
 * whose strings live as long as the trace. Stacks are equal if they have the same functions; the lines are
 * the most frequent ones. Sets @n_samples, unless it is nullptr, to the stack's count. The array is empty if
 * there is no sample, or if cancelled. */
GArray *capture_trace_find_frequent_stack (CaptureTrace *self,
                                           guint thread,
                                           int64_t from_ns,
                                           int64_t to_ns,
                                           uint64_t *n_samples,
                                           GCancellable *cancellable);

/* Returns how many outer frames of each complete stack the joined tree omits below @zone, which is a node in
 * the top-down tree of one thread. */
guint capture_node_count_omitted_frames (const CaptureNode *zone);

/* Whether the metrics of @node are estimated from samples. Only its n_samples, n_self_samples, time_ns and
 * self_ns are meaningful. */
static inline bool
capture_node_is_estimate (const CaptureNode *node)
{
  return node->event != nullptr && node->event->kind == CAPTURE_EVENT_STACK_FRAME;
}
