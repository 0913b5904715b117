/* Interprets the events in the streams that capture-thread-state.h describes. All functions are thread-safe,
 * and the strings that they return live as long as the catalog. */
#pragma once

#include "capture-catalog.h"
#include "capture-thread-state.h"

/* The outermost frame of a stack whose real outermost frames are missing. */
#define CAPTURE_TRUNCATED_FRAME_NAME "[truncated]"

/* These return stable, untranslated names, such as "runnable" and "page_faults". */
const char *capture_thread_state_get_name (CaptureThreadState state);
const char *capture_cause_kind_get_name (CaptureCauseKind kind);

/* Returns CAPTURE_THREAD_UNKNOWN unless @event is a CAPTURE_EVENT_THREAD_STATE that this version knows. */
CaptureThreadState capture_event_get_thread_state (const CaptureEvent *event);

/* Returns nullptr unless the event is a CAPTURE_EVENT_STALL whose definition is intact. */
const CaptureStall *capture_catalog_get_stall (CaptureCatalog *self, guint event_id);

/* Whether it defines a stall of @kind, and a thread state other than the unknown one. */
bool capture_catalog_has_stall_kind (CaptureCatalog *self, CaptureCauseKind kind);
bool capture_catalog_has_known_state (CaptureCatalog *self);

/* Appends the entry that defines @stall as the meaning of an event. */
void capture_catalog_encode_stall (CaptureBuffer *out, guint event_id, const CaptureStall *stall);

/* Describes the function of a CAPTURE_EVENT_STACK_FRAME. Its file and line are those of @location, which is
 * the site of the frame or sample directly inside it, or nullptr. */
CaptureStackFrame capture_catalog_get_stack_frame (CaptureCatalog *self,
                                                   const CaptureEvent *event,
                                                   const CaptureSite *location);
