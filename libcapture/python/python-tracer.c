/* The tracer's settings, and each thread's stack of open calls. */
#include "python-tracer.h"

#include <frameobject.h>
#include <pthread.h>

#define INITIAL_CAPACITY 64

/* How long an attached tracer waits for its recording to start. */
#define ATTACH_TIMEOUT_S 30

typedef struct
{
  PythonCallId id;
  CaptureImplScope scope; /* has no thread id if it is not recorded */
  uint64_t min_ticks;     /* not 0 if its begin was delayed */
} Call;

typedef struct
{
  size_t depth;
  size_t capacity;
  uint32_t session;              /* its calls are stale unless this is the current one */
  const uint32_t *named_process; /* the epoch pointer of the process in which its thread was named */
  Call calls[];
} Stack;

PythonTracerSettings *python_tracer_settings;

static _Thread_local Stack *thread_stack __attribute__ ((tls_model ("initial-exec")));
static pthread_key_t stack_key;
static uint32_t session;
static size_t n_threads_in_calls;

/* While it is set, calls are ignored if the interpreter itself has called the import system. */
static bool is_starting_up;

static Stack *
get_stack (void)
{
  Stack *stack = thread_stack;

  return stack != NULL && stack->session == __atomic_load_n (&session, __ATOMIC_RELAXED) ? stack : NULL;
}

static void
free_stack (void *stack)
{
  if (python_tracer_has_open_calls_on_thread ())
    __atomic_fetch_sub (&n_threads_in_calls, 1, __ATOMIC_RELAXED);

  thread_stack = NULL;
  free (stack);
}

/* Returns the thread's stack with room for a call, or NULL if there is no memory. */
__attribute__ ((noinline)) static Stack *
prepare_stack (void)
{
  size_t depth = get_stack () != NULL ? thread_stack->depth : 0;
  size_t capacity = depth > 0 ? 2 * depth : INITIAL_CAPACITY;
  Stack *stack = realloc (thread_stack, sizeof *stack + capacity * sizeof (Call));

  if (stack == NULL)
    return NULL;

  *stack = (Stack){ depth, capacity, __atomic_load_n (&session, __ATOMIC_RELAXED) };
  pthread_setspecific (stack_key, stack);
  thread_stack = stack;
  return stack;
}

static bool
stop_tracer (void)
{
  __atomic_store_n (&python_tracer_settings, NULL, __ATOMIC_RELEASE);

  /* Without a recording, the open calls need no ends. */
  if (!capture_impl_is_recording ())
    {
      __atomic_fetch_add (&session, 1, __ATOMIC_RELAXED);
      __atomic_store_n (&n_threads_in_calls, 0, __ATOMIC_RELAXED);
    }

  return python_event_source_stop ();
}

/* Stops an attached tracer when its recording has ended, even if the collector was killed. */
static bool
stop_if_detached (PythonTracerSettings *settings)
{
  if (capture_impl_is_recording ())
    {
      if (!__atomic_load_n (&settings->has_recorded, __ATOMIC_RELAXED))
        __atomic_store_n (&settings->has_recorded, true, __ATOMIC_RELAXED);
      return false;
    }

  if (!__atomic_load_n (&settings->has_recorded, __ATOMIC_RELAXED) &&
      time (NULL) < settings->attach_deadline_s)
    return false;

  if (!stop_tracer ())
    PyErr_Clear ();
  return true;
}

static PyCodeObject *
get_outermost_code (void)
{
  PyFrameObject *frame = PyEval_GetFrame ();
  PyCodeObject *code = NULL;

  for (Py_XINCREF (frame); frame != NULL;)
    {
      code = PyFrame_GetCode (frame);
      Py_DECREF (code);
      Py_SETREF (frame, PyFrame_GetBack (frame));
    }

  return code;
}

static bool
is_import_system (const PyCodeObject *code)
{
  static const char *const files[] = { "<frozen importlib._bootstrap>",
                                       "<frozen importlib._bootstrap_external>", "<frozen zipimport>" };

  for (size_t i = 0; code != NULL && i < sizeof files / sizeof *files; i++)
    if (PyUnicode_CompareWithASCIIString (code->co_filename, files[i]) == 0)
      return true;

  return false;
}

static bool
has_program_started (void)
{
  if (!__atomic_load_n (&is_starting_up, __ATOMIC_RELAXED))
    return true;
  if (is_import_system (get_outermost_code ()))
    return false;

  __atomic_store_n (&is_starting_up, false, __ATOMIC_RELAXED);
  return true;
}

static void
name_multiprocessing_child (void)
{
  PyFrameObject *frame = PyEval_GetFrame ();
  PyObject *locals = frame != NULL ? PyObject_GetAttrString ((PyObject *) frame, "f_locals") : NULL;
  PyObject *process = locals != NULL ? PyMapping_GetItemString (locals, "self") : NULL;

  if (process != NULL)
    python_process_set_name (process);
  Py_XDECREF (process);
  Py_XDECREF (locals);
  PyErr_Clear ();
}

/* Handles the rare cases, and returns whether to trace the call. */
__attribute__ ((noinline)) static bool
check_special_call (PythonTracerSettings *settings, const PythonCallee *callee)
{
  if (callee->starts_process)
    name_multiprocessing_child ();

  return python_callee_is_included (callee, settings) && has_program_started () &&
         (settings->attach_deadline_s == 0 || !stop_if_detached (settings));
}

static inline void
begin_zone (Call *call, uint32_t epoch)
{
  call->scope.id = call->min_ticks == 0 ? capture_impl_push_scope (call->scope.site, epoch, 0)
                                        : capture_impl_v1_enter_delayed (call->scope.site);
}

static void
begin_zone_in_task (Call *call, uint32_t epoch, PythonTaskStack *task_stack)
{
  const PythonTaskZone *resumed = python_task_stack_resume_call (task_stack, call->id);

  if (resumed != NULL)
    {
      call->scope = resumed->scope;
      return;
    }

  begin_zone (call, epoch);
  python_task_stack_push (task_stack, &(PythonTaskZone){ call->scope, call->min_ticks, call->id });
}

void
python_tracer_enter (PythonTracerSettings *settings, const PythonCallee *callee, PythonCallId id)
{
  PythonTaskStack *task_stack;
  Stack *stack;
  uint32_t epoch;
  Call *call;

  if (CAPTURE_IMPL_UNLIKELY (callee->starts_process || settings->attach_deadline_s != 0 ||
                             __atomic_load_n (&is_starting_up, __ATOMIC_RELAXED)) &&
      !check_special_call (settings, callee))
    return;

  stack = get_stack ();
  if (CAPTURE_IMPL_UNLIKELY (stack == NULL || stack->depth == stack->capacity) &&
      (stack = prepare_stack ()) == NULL)
    return;

  if (stack->depth == 0)
    __atomic_fetch_add (&n_threads_in_calls, 1, __ATOMIC_RELAXED);

  call = &stack->calls[stack->depth++];
  call->id = id;
  call->scope.id.thread_id = 0;
  epoch = capture_impl_read_active_epoch ();
  if (epoch == 0 || stack->depth > settings->max_depth)
    return;

  call->scope.site = callee->site;
  call->min_ticks = settings->min_ticks;
  task_stack = python_task_get_stack (true);
  if (task_stack != NULL)
    begin_zone_in_task (call, epoch, task_stack);
  else
    begin_zone (call, epoch);

  if (CAPTURE_IMPL_UNLIKELY (stack->named_process != capture_impl_get_recording ().active_epoch) &&
      python_thread_ensure_name ())
    stack->named_process = capture_impl_get_recording ().active_epoch;
}

static inline void
end_call (Stack *stack, const Call *call)
{
  if (call->scope.id.thread_id != 0 && !python_task_end_zone (&call->scope))
    python_scope_record_end (&call->scope, call->min_ticks);

  if (--stack->depth == 0)
    __atomic_fetch_sub (&n_threads_in_calls, 1, __ATOMIC_RELAXED);
}

static bool
is_same_call (const Call *call, PythonCallId id)
{
  return call->id.function == id.function && call->id.frame == id.frame;
}

bool
python_tracer_leave_innermost (PythonCallId id)
{
  Stack *stack = get_stack ();

  if (stack == NULL || stack->depth == 0 || !is_same_call (&stack->calls[stack->depth - 1], id))
    return false;

  end_call (stack, &stack->calls[stack->depth - 1]);
  return true;
}

void
python_tracer_leave_any (PythonCallId id)
{
  Stack *stack = get_stack ();

  for (size_t i = stack != NULL ? stack->depth : 0; i-- > 0;)
    if (is_same_call (&stack->calls[i], id))
      {
        end_call (stack, &stack->calls[i]);
        memmove (&stack->calls[i], &stack->calls[i + 1], (stack->depth - i) * sizeof (Call));
        return;
      }
}

bool
python_tracer_has_open_calls_on_thread (void)
{
  const Stack *stack = get_stack ();

  return stack != NULL && stack->depth > 0;
}

bool
python_tracer_has_open_calls (void)
{
  return __atomic_load_n (&n_threads_in_calls, __ATOMIC_RELAXED) > 0;
}

/* An "O&" converter from a tuple of bytes, which it keeps alive for ever, to a NULL-terminated array. */
static int
parse_patterns (PyObject *tuple, void *result)
{
  char **patterns = calloc ((size_t) PyTuple_Size (tuple) + 1, sizeof *patterns);

  if (patterns == NULL && !PyErr_Occurred ())
    PyErr_NoMemory ();
  for (Py_ssize_t i = 0; !PyErr_Occurred () && i < PyTuple_GET_SIZE (tuple); i++)
    PyBytes_AsStringAndSize (PyTuple_GET_ITEM (tuple, i), &patterns[i], NULL);

  if (PyErr_Occurred ())
    {
      free ((void *) patterns);
      return 0;
    }

  Py_INCREF (tuple);
  *(char ***) result = patterns;
  return 1;
}

static void
create_stack_key (void)
{
  pthread_key_create (&stack_key, free_stack);
}

static PyObject *
start_tracing (PyObject *module, PyObject *args)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static uintptr_t generation;
  PythonTracerSettings settings = { 0 };
  PythonTracerSettings *copy;
  Py_ssize_t max_depth;
  double min_duration_s;
  int waits_for_program;
  int is_attached;

  pthread_once (&once, create_stack_key);
  if (!PyArg_ParseTuple (args, "O&O&ndpp:_start_tracing", parse_patterns, &settings.include, parse_patterns,
                         &settings.exclude, &max_depth, &min_duration_s, &waits_for_program, &is_attached) ||
      !python_callees_init ())
    return NULL;

  settings.generation = generation += 2;
  settings.has_inherited_calls = python_tracer_has_open_calls ();
  settings.max_depth = (size_t) max_depth;
  settings.attach_deadline_s = is_attached ? time (NULL) + ATTACH_TIMEOUT_S : 0;
  if (min_duration_s > 0)
    settings.min_ticks = (uint64_t) (min_duration_s * (double) capture_clock_get_frequency ()) + 1;

  copy = malloc (sizeof *copy);
  if (copy == NULL)
    return PyErr_NoMemory ();

  *copy = settings;
  __atomic_store_n (&is_starting_up, waits_for_program != 0, __ATOMIC_RELAXED);
  __atomic_store_n (&python_tracer_settings, copy, __ATOMIC_RELEASE);
  if (python_event_source_start ())
    Py_RETURN_NONE;

  __atomic_store_n (&python_tracer_settings, NULL, __ATOMIC_RELEASE);
  return NULL;
}

static PyObject *
stop_tracing (PyObject *module, PyObject *unused)
{
  if (python_tracer_get_settings () != NULL && !stop_tracer ())
    return NULL;

  Py_RETURN_NONE;
}

/* capture._tracer serializes their calls. */
PyMethodDef python_tracer_functions[] = {
  { "_start_tracing", start_tracing, METH_VARARGS,
    "_start_tracing(include, exclude, max_depth, min_duration_s, waits_for_program, is_attached, /)\n--\n\n"
    "Start the call tracer, or replace its settings." },
  { "_stop_tracing", stop_tracing, METH_NOARGS, "_stop_tracing()\n--\n\n" },
  { NULL },
};
