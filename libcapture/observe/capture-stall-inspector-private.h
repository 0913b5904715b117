/* Finds out why a thread of another process is blocked, from /proc and the process's memory. It does not stop
 * the thread, and makes no call that could wait for the process's files. One thread at a time. */
#pragma once

#include "capture-observation.h"
#include "capture-stall-reading-private.h"

typedef struct _CaptureStallInspector CaptureStallInspector;

typedef enum
{
  CAPTURE_INSPECTION_BLOCKED,     /* the reading is valid */
  CAPTURE_INSPECTION_NOT_BLOCKED, /* the thread is running or runnable, or ran during the inspection */
  CAPTURE_INSPECTION_FAILED,      /* the thread has exited, or nothing about it is readable */
} CaptureInspectionResult;

CaptureStallInspector *capture_stall_inspector_new (void);
void capture_stall_inspector_free (CaptureStallInspector *self);

/* Inspects thread @tid of process @pid, whose mappings are in @space. Takes tens of microseconds, except when
 * a module is first used. The reading describes one instant during the call. A lock may change owners during
 * a stall, so repeat the inspection of a CAPTURE_CAUSE_LOCK at growing intervals. */
CaptureInspectionResult capture_stall_inspector_inspect (CaptureStallInspector *self,
                                                         int pid,
                                                         int tid,
                                                         CaptureAddressSpace *space,
                                                         CaptureStallReading *reading);

/* A cheaper alternative for the routine waits of idle workers, which reads one file. Returns true if the
 * thread is in the same call, at the same stack address, as in the last wait or sleep that was inspected.
 * @reading then has only the kind and the system call. It does not notice that a thread is stopped. */
bool capture_stall_inspector_recognize_wait (CaptureStallInspector *self,
                                             int pid,
                                             int tid,
                                             CaptureStallReading *reading);

/* These release cached descriptors. Call the first when a thread exits or is renamed, and the second when a
 * process exits or calls exec(). Unknown ids are ignored. */
void capture_stall_inspector_forget_thread (CaptureStallInspector *self, int pid, int tid);
void capture_stall_inspector_forget_process (CaptureStallInspector *self, int pid);

/* Returns a diagnostic about missing access, which the caller then owns, or nullptr. Each is returned once.
 */
CaptureDiagnostic *capture_stall_inspector_take_diagnostic (CaptureStallInspector *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureStallInspector, capture_stall_inspector_free)
