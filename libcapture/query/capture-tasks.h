/* Queries on single tasks. A task, and each zone in it, is a span of its process's async stream, whose site
 * is a call path: see CaptureSite.parent. The program's id identifies a task within its process while it
 * lives. A thread has a span of kind CAPTURE_EVENT_TASK_RUN, with that task_id, for each interval in which it
 * ran a task.
 *
 * The functions are thread-safe. Those that take a trace may block on disk I/O, and return a partial result
 * if cancelled. */
#pragma once

#include "format/capture-task-attributes.h"

/* Whether @span is a task, or a zone in one. */
static inline bool
capture_span_is_in_task (const CaptureSpan *span)
{
  return capture_site_is_in_task (span->site);
}

/* For a span in a task: its time on any thread. */
static inline int64_t
capture_span_get_running_ns (const CaptureSpan *span)
{
  return span->end_ns - span->start_ns - span->suspended_ns;
}

/* An interval in which a thread ran a task. */
typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  guint thread; /* CaptureThread.id */
} CaptureRun;

/* Returns the non-empty CaptureRun entries of @span, in time order; for a span that is in no task, one on its
 * thread. If the span has more suspensions than it lists, omits the runs before the first listed one. */
GArray *capture_span_list_runs (const CaptureSpan *span);

/* Calls @func with the site, length and suspended time of each descendant of @span, which is in a task. */
typedef void (*CaptureTaskSpanFunc) (const CaptureSite *site,
                                     int64_t length_ns,
                                     int64_t suspended_ns,
                                     gpointer user_data);
void capture_trace_foreach_task_span (CaptureTrace *self,
                                      const CaptureSpan *span,
                                      CaptureTaskSpanFunc func,
                                      gpointer user_data,
                                      GCancellable *cancellable);

/* Returns the longest descendant that is of @event, or nullptr. */
CaptureSpan *capture_trace_find_longest_task_span (CaptureTrace *self,
                                                   const CaptureSpan *span,
                                                   const CaptureEvent *event,
                                                   GCancellable *cancellable);

/* Returns the ancestors of @span, which is in a task, from its parent up to the task's own span. */
GPtrArray *
capture_trace_list_task_parents (CaptureTrace *self, const CaptureSpan *span, GCancellable *cancellable);

/* Returns the innermost span of the task that @thread was running at @time_ns, or nullptr if it ran none. */
CaptureSpan *
capture_trace_find_task_span (CaptureTrace *self, guint thread, int64_t time_ns, GCancellable *cancellable);

/* Formats the task_id of @span: in hexadecimal if it is large enough to be an address. */
char *capture_describe_task_id (const CaptureSpan *span);
