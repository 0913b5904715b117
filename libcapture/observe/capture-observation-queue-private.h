/* Carries observations from the observer's polling thread, through a thread that symbolizes their stacks, to
 * the reader. Neither end ever waits for the symbolizer. There is one producer and one reader at a time.
 *
 * The strings in an observation are not copied, and must outlive the queue. */
#pragma once

#include "capture-observation.h"
#include "capture-stall-reading-private.h"

typedef struct _CaptureObservationQueue CaptureObservationQueue;

CaptureObservationQueue *capture_observation_queue_new (size_t max_size_bytes);
void capture_observation_queue_free (CaptureObservationQueue *self);

/* Whether the unread observations exceed the size limit. The producer then omits what it can. */
bool capture_observation_queue_is_full (CaptureObservationQueue *self);

/* Copies @observation, and takes ownership of its diagnostic. The stall of a state is taken from @reading,
 * and the stack of a state or a sample from @stack. Either may be nullptr. */
void capture_observation_queue_push (CaptureObservationQueue *self,
                                     const CaptureObservation *observation,
                                     const CaptureStallReading *reading,
                                     const CaptureUnwindResult *stack);

/* Passes what was pushed to the symbolizer. Everything before @watermark_ns has been pushed. */
void capture_observation_queue_flush (CaptureObservationQueue *self, int64_t watermark_ns);

/* Flushes for the last time, and waits until everything can be read. */
void capture_observation_queue_close (CaptureObservationQueue *self);

/* Implements capture_observer_read(). */
int64_t capture_observation_queue_read (CaptureObservationQueue *self,
                                        int64_t until_ns,
                                        CaptureObservationFunc *func,
                                        gpointer user_data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureObservationQueue, capture_observation_queue_free)
