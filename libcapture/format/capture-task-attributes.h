/* Encodes and decodes what a span has because it belongs to a task: the task's id, and the suspensions
 * between its start and its end. */
#pragma once

#include "capture-spans.h"

/* Zones nest at most this deep in a task. */
constexpr guint CAPTURE_MAX_TASK_DEPTH = 1024;

/* Whether the spans of @site are tasks, or zones in tasks. */
static inline bool
capture_site_is_in_task (const CaptureSite *site)
{
  return site->parent != nullptr || site->event->kind == CAPTURE_EVENT_TASK;
}

/* Returns the site of the task's own span, for a @site that is in a task. O(depth). */
static inline const CaptureSite *
capture_site_get_task_site (const CaptureSite *site)
{
  while (site->parent != nullptr)
    site = site->parent;

  return site;
}

void capture_attributes_put_task (CaptureBuffer *attributes, uint64_t task_id);

/* Appends the suspensions of a span that starts at @start_ns, in time order. A to_ns of CAPTURE_TIME_MAX
 * means the span's end. @unlisted_ns is the total of earlier suspensions, whose times were not kept. */
void capture_attributes_put_suspensions (CaptureBuffer *attributes,
                                         int64_t start_ns,
                                         int64_t unlisted_ns,
                                         const CaptureSuspension *suspensions,
                                         guint n_suspensions);

/* Returns the task_id of the span at @index, or 0 if it has none. */
uint64_t capture_spans_get_task_id (const CaptureSpans *self, uint32_t index);

/* Returns how long the span at @index, which ends at @end_ns, was suspended before @time_ns. Unlisted
 * suspensions are prorated. */
int64_t capture_spans_get_suspended_before (const CaptureSpans *self,
                                            uint32_t index,
                                            int64_t end_ns,
                                            int64_t time_ns);

/* Appends a CapturePause for each listed suspension that is at least @min_ns long. */
void capture_spans_list_suspensions (const CaptureSpans *self,
                                     uint32_t index,
                                     int64_t end_ns,
                                     int64_t min_ns,
                                     GArray *pauses);

/* Sets the suspensions and suspended_ns of @span from the @fields of an attribute. */
void capture_span_decode_suspensions (CaptureSpan *span, CaptureCursor fields);
