/* What an observer reports about a thread. Times are on CLOCK_MONOTONIC, and pids and tids are those of the
 * collector's namespace. */
#pragma once

#include "format/capture-diagnostic.h"
#include "writer/capture-writer-observed.h"

typedef enum
{
  /* Precedes a thread's other observations, and is repeated when its name or its process's name changes. */
  CAPTURE_OBSERVATION_THREAD,
  CAPTURE_OBSERVATION_STATE,
  CAPTURE_OBSERVATION_SAMPLE,
  CAPTURE_OBSERVATION_THREAD_EXIT,
  CAPTURE_OBSERVATION_PROCESS_EXIT, /* follows the exit of its last thread */
  CAPTURE_OBSERVATION_DIAGNOSTIC,   /* something is missing, and why; it has no time, pid or tid */
} CaptureObservationKind;

typedef struct
{
  CaptureObservationKind kind;
  int64_t time_ns;
  int pid;
  int tid;

  union
  {
    struct
    {
      const char *name; /* the names need not be UTF-8 */
      const char *process_name;
      int namespace_tid; /* as the thread's own gettid() returns it */
      bool follows_exec; /* the process has just started another program */
    } thread;

    CaptureStateChange state;

    struct
    {
      int64_t period_ns;
      CaptureStack stack;
    } sample;

    CaptureDiagnostic *diagnostic;
  };
} CaptureObservation;

/* @observation is valid only during the call, except that stack frames live as long as the observer. */
typedef void CaptureObservationFunc (const CaptureObservation *observation, gpointer user_data);
