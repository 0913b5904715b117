/* The states of a thread, and the causes of its stalls.
 *
 * Both are stored as nested spans. A thread's CAPTURE_STREAM_THREAD_STATES has, from the outermost inwards:
 *
 *   1. a CAPTURE_EVENT_THREAD_STATE. A gap between two is time that was not observed, as is the
 *      unknown state, which occurs only around a garbage collection
 *   2. a CAPTURE_EVENT_STALL, if the cause was observed, or if a running thread was handling page faults
 *      or collecting garbage
 *   3. the zones that were open, unless the state is running and there is no stall
 *   4. the CAPTURE_EVENT_STACK_FRAME spans of the blocked stack, if it was observed
 *
 * Its CAPTURE_STREAM_SAMPLES has:
 *
 *   1. the zones that were open
 *   2. the CAPTURE_EVENT_STACK_FRAME spans, which last for as long as consecutive samples share them
 *   3. a CAPTURE_EVENT_SAMPLE for each sample, which ends at the sample's time
 *
 * The site of a frame has the file and line of its call, in the frame around it. The location in the
 * innermost frame is therefore the site of a CAPTURE_EVENT_SAMPLE, which also ends each blocked stack. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The values of these enumerations are stored. */
typedef enum : guint
{
  CAPTURE_THREAD_UNKNOWN,
  CAPTURE_THREAD_RUNNING,
  CAPTURE_THREAD_RUNNABLE,
  CAPTURE_THREAD_BLOCKED,
  CAPTURE_N_THREAD_STATES,
} CaptureThreadState;

typedef enum : guint
{
  CAPTURE_CAUSE_UNKNOWN,
  CAPTURE_CAUSE_CPU,
  CAPTURE_CAUSE_PAGE_FAULTS,
  CAPTURE_CAUSE_PREEMPTED,
  CAPTURE_CAUSE_LOCK,
  CAPTURE_CAUSE_WAIT,
  CAPTURE_CAUSE_IO,
  CAPTURE_CAUSE_SLEEP,
  CAPTURE_CAUSE_SUSPENDED, /* of a task, and never of a thread's stall */
  CAPTURE_CAUSE_QUEUEING,  /* of a critical path, likewise */
  CAPTURE_CAUSE_GIL,       /* Python's global interpreter lock */
  CAPTURE_CAUSE_GC,        /* a garbage collection, which the program reports */
  CAPTURE_N_CAUSE_KINDS,
} CaptureCauseKind;

/* Whether a stall of this @kind has a lock, and perhaps its owner. */
static inline bool
capture_cause_kind_is_lock (CaptureCauseKind kind)
{
  return kind == CAPTURE_CAUSE_LOCK || kind == CAPTURE_CAUSE_GIL;
}

/* A thread as the recording machine identifies it, so that it needs no mapping in a merge. */
typedef struct
{
  int64_t pid;
  int64_t tid; /* 0 if there is no such thread */
  const char *name;
} CaptureThreadRef;

/* What a thread was waiting for. Strings that were not observed are nullptr. */
typedef struct
{
  CaptureCauseKind kind;
  const char *syscall;
  const char *path;       /* of the file, or a description of the pipe or socket */
  uint64_t lock_address;  /* in the waiting process; 0 unless capture_cause_kind_is_lock() */
  const char *lock_type;  /* "mutex", "rwlock", "file" or "gil" */
  const char *lock_name;  /* of the variable that contains the lock */
  CaptureThreadRef owner; /* of the lock */
  CaptureThreadRef waker; /* the thread that ended the stall; observed only with privileges */
  guint generation;       /* of a garbage collection */
} CaptureStall;

/* A function in a stack, and the location that it was executing. */
typedef struct
{
  const char *function; /* demangled; "libfoo.so+0x1a2b0", with the function's start, if it has no symbol */
  const char *module;   /* the path of its executable or library, or a name in brackets: "[kernel]" */
  const char *build_id; /* "" if unknown, as are the files */
  const char *file;
  guint line;                /* 0 if unknown */
  const char *function_file; /* where the function is defined */
  guint function_line;
  uint64_t function_address; /* in its module; 0 if it is inlined */
} CaptureStackFrame;
