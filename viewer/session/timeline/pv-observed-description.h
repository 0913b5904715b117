/* The text for states, stalls and sampled frames, in tooltips and for screen readers. Results are translated
 * plain text, and the caller frees them. Thread-safe. */
#pragma once

#include "session/core/pv-lanes.h"

/* Returns a short static name, such as "Lock". CAPTURE_STATE_ROW_ALL stands for time that was not observed.
 */
const char *pv_state_row_get_label (CaptureStateRow row);

/* Returns a longer one, such as "Blocked on a lock". */
const char *pv_state_row_get_title (CaptureStateRow row);

/* Returns the row whose name and colour @event has, which is a state or a stall. */
CaptureStateRow pv_trace_classify_state (CaptureTrace *trace, const CaptureEvent *event);

/* "Blocked on a lock   38.0 ms", or "deflate   ≈ 12.0 ms" */
char *pv_describe_observed_title (CaptureTrace *trace, const CaptureSpan *span);

/* Returns the top of a stall's blocked stack, or a frame's sample count. Returns nullptr for any other span.
 * May block on disk I/O. */
char *pv_describe_observed_stack (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable);

/* Appends the lines below the title. @stack_details is the result of pv_describe_observed_stack(), or
 * nullptr. */
void pv_append_observed_details (GString *text,
                                 const CaptureStats *stats,
                                 const CaptureSpan *span,
                                 const char *stack_details);

/* "1,204 samples" */
char *pv_describe_sample_count (uint64_t n_samples);

/* "CPU 43 %": the share of @thread's life in the range of @stats. */
char *pv_describe_thread_cpu (const CaptureStats *stats, guint thread);

/* "running 4.30 s, runnable 12.0 ms, blocked 5.69 s" */
char *pv_describe_thread_states (const CaptureStats *stats, guint thread);
