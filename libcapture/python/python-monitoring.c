/* The tracer's event source from Python 3.12 on: sys.monitoring. A callback returns DISABLE for excluded
 * code, whose instruction then runs at full speed. */
#include "python-tracer.h"

#if PY_VERSION_HEX >= 0x030c0000

#define NO_TOOL (-1)

/* Unassigned ids come first, so that the program can still use cProfile. */
static const int tool_ids[] = { 4, 3, 2 };

static int tool_id = NO_TOOL;
static PyObject *disable_sentinel;
static bool has_disabled_events;

static PyObject *
disable_event (void)
{
  __atomic_store_n (&has_disabled_events, true, __ATOMIC_RELAXED);
  return Py_NewRef (disable_sentinel);
}

static PyObject *
handle_event_after_stop (void)
{
  return python_tracer_has_open_calls () ? Py_NewRef (Py_None) : disable_event ();
}

static PythonCallId
identify_call (const void *function)
{
  return (PythonCallId){ function, python_get_frame (PyThreadState_Get ()) };
}

/* These two return false if the code is excluded, or the tracer has stopped. */
static inline bool
enter_code (PyObject *code)
{
  PythonTracerSettings *settings = python_tracer_get_settings ();
  PythonCallee *callee =
      settings != NULL ? python_callee_find_for_code ((PyCodeObject *) code, settings) : NULL;

  if (callee != NULL)
    python_tracer_enter (settings, callee, identify_call (code));
  return callee != NULL;
}

static inline bool
leave_code (PyObject *code)
{
  PythonCallId id = identify_call (code);
  PythonTracerSettings *settings;

  if (python_tracer_leave_innermost (id))
    return true;

  settings = python_tracer_get_settings ();
  if (settings != NULL && python_callee_find_for_code ((PyCodeObject *) code, settings) == NULL)
    return false;

  python_tracer_leave_any (id);
  return settings != NULL;
}

/* A call that began under earlier settings may be open in code that is now excluded, so only the first
 * settings disable returns while calls are open. */
static PyObject *
skip_return (void)
{
  const PythonTracerSettings *settings = python_tracer_get_settings ();

  return settings != NULL && !settings->has_inherited_calls ? disable_event () : handle_event_after_stop ();
}

/* Each callback's arguments start with the code object and an offset. */
static PyObject *
on_start (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return enter_code (args[0]) ? Py_NewRef (Py_None) : disable_event ();
}

static PyObject *
on_return (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return leave_code (args[0]) ? Py_NewRef (Py_None) : skip_return ();
}

/* The events of exceptions cannot be disabled. */
static PyObject *
on_throw (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  enter_code (args[0]);
  Py_RETURN_NONE;
}

static PyObject *
on_unwind (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  leave_code (args[0]);
  Py_RETURN_NONE;
}

/* Returns NULL unless @callable is a C function or method, as cProfile defines them. */
static inline const PyMethodDef *
get_method (PyObject **callable)
{
  if (PyMethod_Check (*callable))
    *callable = PyMethod_GET_FUNCTION (*callable);

  if (Py_IS_TYPE (*callable, &PyMethodDescr_Type))
    return ((PyMethodDescrObject *) *callable)->d_method;

  return Py_IS_TYPE (*callable, &PyCFunction_Type) || Py_IS_TYPE (*callable, &PyCMethod_Type)
             ? ((PyCFunctionObject *) *callable)->m_ml
             : NULL;
}

/* Disabling a call also disables its return. */
static PyObject *
on_call (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  PythonTracerSettings *settings = python_tracer_get_settings ();
  PyObject *callable = args[2];
  const PyMethodDef *method;
  const PythonCallee *callee;

  if (settings == NULL ||
      !python_callee_is_included (python_callee_find_for_code ((PyCodeObject *) args[0], settings), settings))
    return skip_return ();

  method = get_method (&callable);
  callee = method != NULL ? python_callee_find_for_c (callable, method, settings) : NULL;
  if (callee != NULL)
    python_tracer_enter (settings, callee, identify_call (method));

  Py_RETURN_NONE;
}

static PyObject *
on_c_return (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  PyObject *callable = args[2];
  const PyMethodDef *method = get_method (&callable);

  if (method != NULL && !python_tracer_leave_innermost (identify_call (method)))
    {
      const PythonTracerSettings *settings = python_tracer_get_settings ();

      if (settings == NULL || python_callee_find_for_c (callable, method, settings) != NULL)
        python_tracer_leave_any (identify_call (method));
    }

  Py_RETURN_NONE;
}

typedef enum
{
  WHILE_TRACING = 1 << 0,
  AFTER_STOP_LOCALLY = 1 << 1, /* in the code that was running at the stop */
  AFTER_STOP = 1 << 2,
} Phase;

static const struct
{
  const char *name;
  vectorcallfunc callback;
  Phase phases; /* the two of C returns are implied by CALL */
} events[] = {
  { "PY_START", on_start, WHILE_TRACING },
  { "PY_RESUME", on_start, WHILE_TRACING },
  { "PY_THROW", on_throw, WHILE_TRACING },
  { "PY_RETURN", on_return, WHILE_TRACING | AFTER_STOP_LOCALLY },
  { "PY_YIELD", on_return, WHILE_TRACING | AFTER_STOP_LOCALLY },
  { "PY_UNWIND", on_unwind, WHILE_TRACING | AFTER_STOP },
  { "CALL", on_call, WHILE_TRACING | AFTER_STOP_LOCALLY },
  { "C_RETURN", on_c_return },
  { "C_RAISE", on_c_return },
};

#define N_EVENTS (sizeof events / sizeof *events)

static PyObject *monitoring;
static long event_bits[N_EVENTS];

/* Releases @result, and returns whether the call that gave it succeeded. */
static bool
check_result (PyObject *result)
{
  Py_XDECREF (result);
  return result != NULL;
}

static long
get_event_mask (Phase phase)
{
  long mask = 0;

  for (size_t i = 0; i < N_EVENTS; i++)
    mask |= (events[i].phases & phase) != 0 ? event_bits[i] : 0;

  return mask;
}

static bool
register_callback (PyObject *event_numbers, int id, size_t index)
{
  PyObject *number = PyObject_GetAttrString (event_numbers, events[index].name);
  PyObject *callback = number != NULL ? python_create_callable (Py_None, events[index].callback) : NULL;
  bool is_registered = callback != NULL && check_result (PyObject_CallMethod (monitoring, "register_callback",
                                                                              "iOO", id, number, callback));

  if (is_registered)
    event_bits[index] = PyLong_AsLong (number);

  Py_XDECREF (number);
  Py_XDECREF (callback);
  return is_registered;
}

/* The id is kept after a stop, for the returns of open calls. */
static bool
claim_tool_id (void)
{
  PyObject *event_numbers;
  int id = NO_TOOL;

  monitoring = Py_XNewRef (PySys_GetObject ("monitoring"));
  for (size_t i = 0; monitoring != NULL && id == NO_TOOL && i < sizeof tool_ids / sizeof *tool_ids; i++)
    {
      if (check_result (PyObject_CallMethod (monitoring, "use_tool_id", "is", tool_ids[i], "prof-viewer")))
        id = tool_ids[i];
      PyErr_Clear ();
    }

  if (id == NO_TOOL)
    {
      PyErr_SetString (PyExc_RuntimeError, "other tools use the sys.monitoring tool ids 2, 3 and 4");
      return false;
    }

  disable_sentinel = PyObject_GetAttrString (monitoring, "DISABLE");
  event_numbers = disable_sentinel != NULL ? PyObject_GetAttrString (monitoring, "events") : NULL;
  for (size_t i = 0; event_numbers != NULL && i < N_EVENTS; i++)
    if (!register_callback (event_numbers, id, i))
      Py_CLEAR (event_numbers);

  tool_id = event_numbers != NULL ? id : NO_TOOL;
  return check_result (event_numbers);
}

static bool
set_global_events (long mask)
{
  return check_result (PyObject_CallMethod (monitoring, "set_events", "il", tool_id, mask));
}

bool
python_event_source_start (void)
{
  if (tool_id == NO_TOOL && !claim_tool_id ())
    return false;

  if (__atomic_exchange_n (&has_disabled_events, false, __ATOMIC_RELAXED) &&
      !check_result (PyObject_CallMethod (monitoring, "restart_events", NULL)))
    return false;

  return set_global_events (get_event_mask (WHILE_TRACING));
}

static bool
monitor_stack (PyFrameObject *innermost)
{
  PyFrameObject *frame = (PyFrameObject *) Py_NewRef (innermost);

  while (frame != NULL &&
         check_result (PyObject_CallMethod (monitoring, "set_local_events", "iNl", tool_id,
                                            PyFrame_GetCode (frame), get_event_mask (AFTER_STOP_LOCALLY))))
    Py_SETREF (frame, PyFrame_GetBack (frame));

  Py_XDECREF (frame);
  return frame == NULL;
}

static bool
monitor_running_code (void)
{
  PyObject *list_frames = PySys_GetObject ("_current_frames");
  PyObject *frames = list_frames != NULL ? PyObject_CallNoArgs (list_frames) : NULL;
  Py_ssize_t position = 0;
  PyObject *frame;

  while (frames != NULL && PyDict_Next (frames, &position, NULL, &frame))
    if (!monitor_stack ((PyFrameObject *) frame))
      Py_CLEAR (frames);

  return check_result (frames);
}

bool
python_event_source_stop (void)
{
  if (!python_tracer_has_open_calls ())
    return set_global_events (0);

  return monitor_running_code () && set_global_events (get_event_mask (AFTER_STOP));
}

#endif
