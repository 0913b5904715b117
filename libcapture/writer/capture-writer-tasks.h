/* Writes tasks. While a thread is in a task, the zones that are added to the thread nest in the task instead.
 *
 * Begins, enters and ends must be in time order across each process's threads. A @site is of kind
 * CAPTURE_EVENT_TASK and names the task, unless it is CAPTURE_UNNAMED_TASK. */
#pragma once

#include "capture-writer.h"

constexpr guint CAPTURE_UNNAMED_TASK = G_MAXUINT;

/* Starts a suspended task, and ends any other with @id. If @thread is running that one, only renames it. */
void capture_writer_begin_task (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);

/* An unknown @id starts a task, which ends at its last leave unless it is ended. A task that the thread is in
 * is suspended until the matching leave. If some thread is in the task with @id, it leaves that first. */
void capture_writer_enter_task (CaptureWriter *self, guint thread, guint site, int64_t time_ns, uint64_t id);

/* If the thread's first task record is a leave, its open zones are of an unknown task, and are detached. */
void capture_writer_leave_task (CaptureWriter *self, guint thread, int64_t time_ns);
void capture_writer_leave_all_tasks (CaptureWriter *self, guint thread, int64_t time_ns);

/* Also ends the task's open zones. An unknown @id is ignored. */
void capture_writer_end_task (CaptureWriter *self, guint thread, int64_t time_ns, uint64_t id);

/* capture_writer_end_scope() for a scope that is in a task, or that ends while its thread is in one. Returns
 * false for any other. */
bool capture_writer_end_task_scope (CaptureWriter *self,
                                    guint thread,
                                    guint site,
                                    int64_t time_ns,
                                    CaptureScopeId id);

/* Whether the scope @id is open in the task that @thread is in, or in one that was suspended inside it. */
bool capture_writer_has_task_scope (CaptureWriter *self, guint thread, guint site, CaptureScopeId id);

bool capture_writer_is_in_task (CaptureWriter *self, guint thread);

/* Declares that the zones now open in the task that @thread is in began earlier, so that they are untimed. */
void capture_writer_mark_task_inherited (CaptureWriter *self, guint thread);

/* Call these around the zones that remain of an overflow in which @thread may have dropped task records. Any
 * task may have run then, so the spans that were open in tasks are untimed and count as lost. They do nothing
 * in a process without tasks. */
void capture_writer_begin_task_loss (CaptureWriter *self, guint thread, int64_t from_ns, int64_t to_ns);
void capture_writer_end_task_loss (CaptureWriter *self, guint thread, int64_t to_ns);
