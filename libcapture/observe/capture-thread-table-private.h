/* The processes and threads that an observer knows. Its sources, the perf events and the /proc poller, report
 * to it, and it appends the resulting observations to the observer's queue. Use it only on the observer's
 * polling thread. Calls about an unknown pid or tid are ignored.
 *
 * Times may be in the past, but not before the watermark that the source last returned. */
#pragma once

#include "capture-stall-inspector-private.h"

typedef struct _CaptureObservationQueue CaptureObservationQueue;
typedef struct _CaptureThreadTable CaptureThreadTable;

/* Free @queue first, because its observations refer to the table's strings and to @binaries. */
CaptureThreadTable *capture_thread_table_new (CaptureObservationQueue *queue, CaptureBinaryCache *binaries);
void capture_thread_table_free (CaptureThreadTable *self);

/* Adds thread @tid, and its process if that is new. Renames a thread that is known, if @name differs. The
 * name of the main thread is also that of the process. If @name is nullptr, it is read from /proc. */
void capture_thread_table_add_thread (CaptureThreadTable *self,
                                      int64_t time_ns,
                                      int pid,
                                      int tid,
                                      const char *name);

/* Adds thread @tid, which @parent_tid has just created. It inherits the name, and a new process the mappings.
 */
void capture_thread_table_fork_thread (CaptureThreadTable *self,
                                       int64_t time_ns,
                                       int pid,
                                       int tid,
                                       int parent_tid);

/* The thread has exited. Its process exits with its last thread. */
void capture_thread_table_remove_thread (CaptureThreadTable *self, int64_t time_ns, int tid);

/* Process @pid has called exec(): empties its address space, and names its main thread @name, or as /proc
 * does if that is nullptr. The caller removes its other threads afterwards. */
void
capture_thread_table_reset_process (CaptureThreadTable *self, int64_t time_ns, int pid, const char *name);

bool capture_thread_table_has_process (CaptureThreadTable *self, int pid);

/* Returns the mappings of @pid, or nullptr if it is unknown. They are empty until the source adds to them. */
CaptureAddressSpace *capture_thread_table_get_address_space (CaptureThreadTable *self, int pid);

/* The table tells the inspector about exits, renames and exec(), and forwards its diagnostics. */
CaptureStallInspector *capture_thread_table_get_inspector (CaptureThreadTable *self);

/* Thread @tid is in @state from @time_ns on. @reading is copied, and may be nullptr. A time before that of
 * the thread's previous state is raised to it. The table ends the last state when the observer stops. */
void capture_thread_table_set_state (CaptureThreadTable *self,
                                     int tid,
                                     int64_t time_ns,
                                     CaptureThreadState state,
                                     const CaptureStallReading *reading);

void capture_thread_table_add_sample (CaptureThreadTable *self,
                                      int tid,
                                      int64_t time_ns,
                                      int64_t period_ns,
                                      const CaptureUnwindResult *stack);

/* Describes any thread, observed or not. Its name lives as long as the table, and is nullptr if unknown. */
CaptureThreadRef capture_thread_table_describe_thread (CaptureThreadTable *self, int pid, int tid);

/* Makes the observations so far readable. Everything before @watermark_ns has been reported. */
void capture_thread_table_flush (CaptureThreadTable *self, int64_t watermark_ns);

/* Ends the state of every remaining thread, reports what was dropped, and closes the queue. */
void capture_thread_table_finish (CaptureThreadTable *self, int64_t time_ns);

/* Takes ownership of @diagnostic. */
void capture_thread_table_add_diagnostic (CaptureThreadTable *self, CaptureDiagnostic *diagnostic);
