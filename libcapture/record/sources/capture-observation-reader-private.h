/* Passes an observer's observations to the trace, in step with the records of the same processes' probes.
 *
 * Call order: new; attach or launch the observer; poll repeatedly; stop; finish; free. Not thread-safe. */
#pragma once

#include "observe/capture-observer.h"
#include "record/capture-clock-private.h"
#include "record/capture-thread-registry-private.h"

typedef struct _CaptureObservationReader CaptureObservationReader;

/* Returns nullptr if @options request nothing. */
CaptureObservationReader *capture_observation_reader_new (const CaptureObserverOptions *options,
                                                          bool is_launch,
                                                          CaptureClock *clock,
                                                          CaptureWriter *writer);
void capture_observation_reader_free (CaptureObservationReader *self);

CaptureObserver *capture_observation_reader_get_observer (CaptureObservationReader *self);
CaptureThreadRegistry *capture_observation_reader_get_registry (CaptureObservationReader *self);

/* All records of probes before @watermark_ns must have been written. Returns a time before which all
 * observations have been. */
int64_t capture_observation_reader_poll (CaptureObservationReader *self, int64_t watermark_ns);

void capture_observation_reader_stop (CaptureObservationReader *self);

/* Writes the remaining observations up to @end_ns, the end of the trace. */
void capture_observation_reader_finish (CaptureObservationReader *self, int64_t end_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureObservationReader, capture_observation_reader_free)
