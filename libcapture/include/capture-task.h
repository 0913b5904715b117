/* Tasks: fibers, coroutines and other work that is suspended and resumed. Include capture.h instead.
 *
 * The zones that a thread begins between capture_task_enter() and capture_task_leave() nest in that task.
 * They stay open while it is suspended, and it may resume on any thread. Those two calls are enough; begin
 * and end add a name, and an exact lifetime. Like the probes, all of them keep errno and never block. */
#ifndef CAPTURE_TASK_H
#define CAPTURE_TASK_H

#if CAPTURE_IMPL_ENABLED
/* The calling thread runs the task @task_id, which is any number that no other live task of the process has.
 * If the thread is in a task already, that one is suspended until the matching leave. */
CAPTURE_IMPL_API void capture_task_enter (uint64_t task_id) CAPTURE_IMPL_NOTHROW;
CAPTURE_IMPL_API void capture_task_leave (void) CAPTURE_IMPL_NOTHROW;

/* Starts a task, which is suspended until it is entered, and ends any earlier one with @task_id. On the task
 * that the thread is running, it only sets the name. @name is copied, and may be NULL. Tasks of one name
 * share their statistics, so it should say what kind of task this is rather than which. */
CAPTURE_IMPL_API void capture_task_begin (uint64_t task_id, const char *name) CAPTURE_IMPL_NOTHROW;

/* Ends the task and any zones that are open in it, so that @task_id may be reused. A running task is left. */
CAPTURE_IMPL_API void capture_task_end (uint64_t task_id) CAPTURE_IMPL_NOTHROW;

/* capture_task_enter() that also sets the name, which a recording that starts after the task then has too. */
CAPTURE_IMPL_API void capture_task_enter_named (uint64_t task_id, const char *name) CAPTURE_IMPL_NOTHROW;
#else
#define capture_task_enter(task_id) CAPTURE_IMPL_UNUSED (task_id)
#define capture_task_leave() ((void) 0)
#define capture_task_begin(task_id, name) CAPTURE_IMPL_UNUSED_BOTH (task_id, name)
#define capture_task_end(task_id) CAPTURE_IMPL_UNUSED (task_id)
#define capture_task_enter_named(task_id, name) CAPTURE_IMPL_UNUSED_BOTH (task_id, name)
#endif

#endif /* CAPTURE_TASK_H */
