/* Gives a process or thread one definition in the trace, whether its probes or the observer reach it first.
 *
 * A process has a definition for each instrumented program that it executes, because each has its own
 * segment. Observations must not be ahead of the probes' records: a probe may then claim a definition that
 * the observer made, and the observer always finds those that earlier probes made. Each call is O(1). Not
 * thread-safe. */
#pragma once

#include "observe/capture-observation.h"

typedef struct _CaptureThreadRegistry CaptureThreadRegistry;

CaptureThreadRegistry *capture_thread_registry_new (CaptureWriter *writer);
void capture_thread_registry_free (CaptureThreadRegistry *self);

/* For the reader of a segment. These return the writer's ids. @tid is in the process's own namespace. */
guint capture_thread_registry_add_probed_process (CaptureThreadRegistry *self, int pid, const char *name);
guint capture_thread_registry_add_probed_thread (CaptureThreadRegistry *self,
                                                 int pid,
                                                 guint process,
                                                 int tid,
                                                 int64_t start_ns);

/* Whether any thread has run a probe. */
bool capture_thread_registry_has_probed_thread (CaptureThreadRegistry *self);

/* Notes that a program has replaced its clock. */
void capture_thread_registry_mark_custom_clock (CaptureThreadRegistry *self);
bool capture_thread_registry_has_custom_clock (CaptureThreadRegistry *self);

/* Writes @observation, whose time in the trace is @time_ns. */
void capture_thread_registry_add_observation (CaptureThreadRegistry *self,
                                              const CaptureObservation *observation,
                                              int64_t time_ns);

/* Ends the present state of every observed thread. */
void capture_thread_registry_end_states (CaptureThreadRegistry *self, int64_t time_ns);
