/* The selection that all views share. Properties are notified only when they change. Main thread only.
 *
 * "event": the CaptureEvent, or nullptr. "span": one CaptureSpan of that event, or nullptr. "has-range":
 * whether a time range is selected, independently of the other two; it is also notified when the range
 * moves. */
#pragma once

#include "query/capture-lanes.h"

#define PV_TYPE_SELECTION (pv_selection_get_type ())
G_DECLARE_FINAL_TYPE (PvSelection, pv_selection, PV, SELECTION, GObject)

/* A thread id that matches every thread. */
#define PV_ANY_THREAD G_MAXUINT

PvSelection *pv_selection_new (void);

const CaptureEvent *pv_selection_get_event (PvSelection *self);

/* Returns the CaptureThread.id on which the event was selected, or PV_ANY_THREAD. */
guint pv_selection_get_thread (PvSelection *self);

/* Notifies "event" if @event or @thread changed. Deselects a span of another event or thread. */
void pv_selection_set (PvSelection *self, const CaptureEvent *event, guint thread);

/* Valid until "span" is notified. */
const CaptureSpan *pv_selection_get_span (PvSelection *self);

/* Copies @span, and also selects its event and thread. nullptr deselects only the span. */
void pv_selection_set_span (PvSelection *self, const CaptureSpan *span);

/* false if no range is selected. Either pointer may be nullptr. */
bool pv_selection_get_range (PvSelection *self, int64_t *from_ns, int64_t *to_ns);

/* The ends may be in either order. An empty range clears the selection. */
void pv_selection_set_range (PvSelection *self, int64_t from_ns, int64_t to_ns);
void pv_selection_clear_range (PvSelection *self);

/* Free the copy with capture_span_free(). */
CaptureSpan *pv_span_copy (const CaptureSpan *span);

/* Whether @a and @b are the same span, which may have grown if it was open. Returns false if either is
 * nullptr. */
bool pv_span_is_same (const CaptureSpan *a, const CaptureSpan *b);
