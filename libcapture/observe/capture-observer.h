/* Observes processes from outside, on threads of its own: their thread states, the causes of their stalls,
 * and their stacks. It runs no code in them and sends them no signal. It uses perf events where they are
 * allowed, and otherwise polls /proc. It never fails: what it cannot observe is reported as a diagnostic.
 *
 * Call order: new; attach or launch; read repeatedly; stop; read; free. One thread at a time. */
#pragma once

#include "capture-observation.h"

typedef struct _CaptureObserver CaptureObserver;

typedef struct
{
  guint sample_rate_hz; /* 0 for no stack samples */
  bool has_thread_states;
} CaptureObserverOptions;

static inline bool
capture_observer_options_request_any (const CaptureObserverOptions *self)
{
  return self->sample_rate_hz > 0 || self->has_thread_states;
}

CaptureObserver *capture_observer_new (const CaptureObserverOptions *options);
void capture_observer_free (CaptureObserver *self);

/* Observes @pid from now on, with its present and future threads and its future descendants. Does nothing if
 * it is observed already, or has exited. */
void capture_observer_attach (CaptureObserver *self, int pid);

/* Calls @spawn, which starts a process and returns its pid, or 0 on failure. That process is observed from
 * its exec() on, with its descendants. @spawn runs on a new thread, while the caller waits. */
void capture_observer_launch (CaptureObserver *self, int (*spawn) (gpointer user_data), gpointer user_data);

/* Passes to @func the available observations up to @until_ns, and removes them. A thread's states are in time
 * order, and so are its samples. Returns a time before which everything has been passed. Does not block.
 *
 * One state may arrive later than that: a runnable state that began with a wake-up is noticed only when it
 * ends. */
int64_t capture_observer_read (CaptureObserver *self,
                               int64_t until_ns,
                               CaptureObservationFunc *func,
                               gpointer user_data);

/* Stops observing, and waits until all remaining observations are available. */
void capture_observer_stop (CaptureObserver *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureObserver, capture_observer_free)
