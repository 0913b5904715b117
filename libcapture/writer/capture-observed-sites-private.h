/* Interns thread states, stalls and stack frames as the events and sites of a writer. */
#pragma once

#include "capture-writer-internal.h"
#include "capture-writer-observed.h"

/* The innermost frames of a deeper stack are kept, and it is marked as truncated. */
constexpr guint CAPTURE_MAX_STACK_FRAMES = 4096;

CaptureObservedSites *capture_observed_sites_new (void);
void capture_observed_sites_free (CaptureObservedSites *self);

guint capture_writer_intern_thread_state (CaptureWriter *self, CaptureThreadState state);

/* Returns the site of @stall. The number of distinct stalls is bounded: as it grows, new ones lose first
 * their waker and socket, then their path and lock, and finally all but their kind and system call. */
guint capture_writer_intern_stall (CaptureWriter *self, const CaptureStall *stall);

/* Appends to @sites the site of each frame, outermost first, and then that of a CAPTURE_EVENT_SAMPLE. */
void capture_writer_intern_stack (CaptureWriter *self, const CaptureStack *stack, GArray *sites);
