/* Records asyncio's tasks as tasks of libcapture. A step is one interval in which the event loop runs a task.
 * Nothing here raises an exception or runs Python code, unless it says so. */
#pragma once

#include "python-private.h"

/* A call is identified by its code object or PyMethodDef, and by the Python frame that runs or calls it. */
typedef struct
{
  const void *function;
  const void *frame;
} PythonCallId;

/* An open zone of a task. */
typedef struct
{
  CaptureImplScope scope;
  uint64_t min_ticks; /* not 0 if its begin was delayed */
  PythonCallId id;    /* zeroed unless it is a call */
  bool has_ended;     /* and waits for the zones inside it to end */
} PythonTaskZone;

typedef struct
{
  PythonTaskZone *zones; /* the outermost first */
  uint32_t depth;
  uint32_t capacity;
  uint32_t n_ended;
} PythonTaskStack;

/* @min_ticks is not 0 if the begin of @scope was delayed. */
static inline void
python_scope_record_end (const CaptureImplScope *scope, uint64_t min_ticks)
{
  if (min_ticks != 0)
    capture_impl_v1_leave_delayed (scope, min_ticks);
  else
    capture_impl_leave (scope);
}

/* python-asyncio.c */

/* Intercepts the steps of tasks, now or when asyncio is imported. Returns false with an exception. */
bool python_asyncio_init (void);

/* These take a task, and return a new reference or NULL. */
PyObject *python_asyncio_get_name (PyObject *task);
PyObject *python_asyncio_get_coroutine (PyObject *task);

/* Whether @object is a task that has finished. */
bool python_asyncio_is_finished_task (PyObject *object);

/* Returns the list of futures that @future waits for if gather() made it, or else NULL. */
PyObject *python_asyncio_get_gathered (PyObject *future);

/* python-task.c */

typedef struct _PythonTask PythonTask;

typedef struct
{
  PyObject *object;               /* NULL outside a step. Borrowed */
  PythonTask *task;               /* NULL unless the step has been recorded */
  CaptureImplRecording recording; /* that has its enter */
} PythonStep;

/* Whether any thread has begun a step. It spares other programs the look-up of thread-local storage. */
extern bool python_has_tasks;

void python_tasks_init (void);

/* Call it before @object is initialized. */
void python_task_record_creation (PyObject *object);

/* Returns the step around this one, to be passed to the end. @awaited is the future that woke the task.
 * @coroutine and @name are those of an eager task, which is not initialized yet. All three may be NULL. */
PythonStep python_step_begin (PyObject *object, PyObject *awaited, PyObject *coroutine, PyObject *name);

/* It keeps a pending exception. */
void python_step_end (PyObject *object, const PythonStep *outer);

/* Says that the thread is in a step whose begin and end are not intercepted. */
void python_step_mark_missed (void);

/* Implements _is_in_task(). */
PyObject *python_is_in_task (PyObject *module, PyObject *unused);

PythonTaskStack *python_step_find_stack (bool may_enter);

/* Returns the open zones of the running task, or NULL outside one or without a recording. With @may_enter, a
 * step that began before the recording is recorded from now on. */
static inline PythonTaskStack *
python_task_get_stack (bool may_enter)
{
  return __atomic_load_n (&python_has_tasks, __ATOMIC_RELAXED) ? python_step_find_stack (may_enter) : NULL;
}

/* python-task-stack.c */

void python_task_stack_push (PythonTaskStack *self, const PythonTaskZone *zone);

/* Ends @scope, now or after the zones inside it. Returns false, and does nothing, unless it is in @self. */
bool python_task_stack_end_zone (PythonTaskStack *self, const CaptureImplScope *scope);

/* If the zone of the call @id is still open from before a suspension, continues and returns it. Otherwise
 * returns NULL. */
const PythonTaskZone *python_task_stack_resume_call (PythonTaskStack *self, PythonCallId id);

/* Records an empty zone for each call that the thread has resumed that way, so that it is counted. */
void python_task_stack_flush_resumptions (void);

/* python_task_stack_end_zone() in the running task, if there is one. */
static inline bool
python_task_end_zone (const CaptureImplScope *scope)
{
  PythonTaskStack *stack = python_task_get_stack (false);

  return stack != NULL && python_task_stack_end_zone (stack, scope);
}
