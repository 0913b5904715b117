/* Flattens call trees into weighted stacks, for export formats without a timeline. */
#pragma once

#include "query/capture-filtered-stats.h"

#include <stdio.h>

/* Stands for the thread of the tasks' trees. */
#define CAPTURE_TASKS_ROOT_NAME "[tasks]"

typedef struct
{
  const CaptureNode *const *nodes; /* the outermost first */
  guint n_nodes;
  uint64_t n_calls;

  /* The innermost node's self time, with that of any children that the filter hides, so that the weights
   * under a node add up to its time. It may be 0. */
  int64_t weight_ns;
} CaptureWeightedStack;

typedef void (*CaptureWeightedStackFunc) (const CaptureWeightedStack *stack, gpointer user_data);

/* Calls @func for each node of @thread's tree, in preorder. A node's lost time is a further child, with
 * the event "[lost time]". Stops on cancellation or when @out has an error. */
void capture_weighted_stacks_foreach (const CaptureFilteredStats *filtered,
                                      const CaptureThreadStats *thread,
                                      CaptureWeightedStackFunc func,
                                      gpointer user_data,
                                      FILE *out,
                                      GCancellable *cancellable);

/* Formats @weight_ns into @text in the trace's unit: nanoseconds, or possibly fractional samples or bytes.
 * Returns @text. */
char *capture_weighted_stacks_format_weight (const CaptureFilteredStats *filtered,
                                             int64_t weight_ns,
                                             char text[G_ASCII_DTOSTR_BUF_SIZE]);
