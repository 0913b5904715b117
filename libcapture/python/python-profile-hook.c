/* The tracer's event source before Python 3.12: each thread's C profile function. After a stop it removes
 * itself, once the thread's open calls have returned. */
#include "python-tracer.h"

#include <frameobject.h>

#if PY_VERSION_HEX < 0x030c0000

/* What sys.getprofile() returns. Calling it as a profile function installs the C one on that thread. */
static PyObject *installer;

static PyCodeObject *
borrow_code (PyFrameObject *frame)
{
  PyCodeObject *code = PyFrame_GetCode (frame);

  Py_DECREF (code);
  return code;
}

/* Returns NULL if the callee or, for a C function, its caller is excluded. */
static inline PythonCallee *
find_callee (PythonTracerSettings *settings, PyCodeObject *code, PyObject *c_function)
{
  PythonCallee *callee = python_callee_find_for_code (code, settings);

  if (c_function == NULL)
    return callee;

  return python_callee_is_included (callee, settings)
             ? python_callee_find_for_c (c_function, ((PyCFunctionObject *) c_function)->m_ml, settings)
             : NULL;
}

static int
on_event (PyObject *unused, PyFrameObject *frame, int event, PyObject *argument)
{
  PythonTracerSettings *settings = python_tracer_get_settings ();
  PyObject *c_function = event != PyTrace_CALL && event != PyTrace_RETURN ? argument : NULL;
  PyCodeObject *code = borrow_code (frame);
  PythonCallId id = { code, frame };

  if (c_function != NULL && !PyCFunction_Check (c_function))
    return 0;
  if (c_function != NULL)
    id.function = ((PyCFunctionObject *) c_function)->m_ml;

  if (event == PyTrace_CALL || event == PyTrace_C_CALL)
    {
      const PythonCallee *callee = settings != NULL ? find_callee (settings, code, c_function) : NULL;

      if (callee != NULL)
        python_tracer_enter (settings, callee, id);
    }
  else if (!python_tracer_leave_innermost (id) &&
           (settings == NULL || find_callee (settings, code, c_function) != NULL))
    {
      python_tracer_leave_any (id);
    }

  if (settings == NULL && !python_tracer_has_open_calls_on_thread ())
    PyEval_SetProfile (NULL, NULL);
  return 0;
}

static PyObject *
install_hook (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  static const char *const event_names[] = {
    [PyTrace_CALL] = "call",         [PyTrace_RETURN] = "return",           [PyTrace_C_CALL] = "c_call",
    [PyTrace_C_RETURN] = "c_return", [PyTrace_C_EXCEPTION] = "c_exception",
  };

  if (PyVectorcall_NARGS (flags) != 3 || !PyFrame_Check (args[0]) || !PyUnicode_Check (args[1]))
    return PyErr_Format (PyExc_TypeError, "a profile function takes a frame, an event and an argument");

  PyEval_SetProfile (on_event, installer);
  for (int event = 0; event < (int) (sizeof event_names / sizeof *event_names); event++)
    if (event_names[event] != NULL && PyUnicode_CompareWithASCIIString (args[1], event_names[event]) == 0)
      on_event (NULL, (PyFrameObject *) args[0], event, args[2]);

  Py_RETURN_NONE;
}

/* Sets the profile function of threads that start later, unless the program has set its own. */
static bool
replace_threading_hook (PyObject *old_hook, PyObject *new_hook)
{
  PyObject *threading = PyImport_ImportModule ("threading");
  PyObject *hook = threading != NULL ? PyObject_GetAttrString (threading, "_profile_hook") : NULL;
  bool is_successful = hook != NULL && (hook != old_hook ||
                                        PyObject_SetAttrString (threading, "_profile_hook", new_hook) == 0);

  Py_XDECREF (hook);
  Py_XDECREF (threading);
  return is_successful;
}

bool
python_event_source_start (void)
{
  const PyThreadState *current = PyThreadState_Get ();

  if (current->c_profilefunc != NULL && current->c_profileobj != installer)
    {
      PyErr_SetString (PyExc_RuntimeError, "another profiler is active on this thread");
      return false;
    }

  if (installer == NULL && (installer = python_create_callable (Py_None, install_hook)) == NULL)
    return false;
  if (!replace_threading_hook (Py_None, installer))
    return false;

  for (PyThreadState *thread = PyInterpreterState_ThreadHead (current->interp); thread != NULL;
       thread = PyThreadState_Next (thread))
    if (thread->c_profilefunc == NULL && _PyEval_SetProfile (thread, on_event, installer) < 0)
      return false;

  return true;
}

bool
python_event_source_stop (void)
{
  return replace_threading_hook (installer, Py_None);
}

#endif
