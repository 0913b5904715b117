/* Gives threads and multiprocessing's children their Python names. The kernel has only the interpreter's name
 * for each of them. */
#include "python-private.h"

/* The epoch pointer of the process in which this thread was named: a forked child starts with no names. */
static __thread const uint32_t *named_process;

/* A traced thread makes a few dozen calls before threading registers it. One that C started never is. */
#define MAX_ATTEMPTS 200
static __thread unsigned n_attempts;

static bool
set_name (PyObject *name)
{
  PyObject *bytes = python_encode (name);

  if (bytes == NULL)
    return false;

  capture_set_thread_name (PyBytes_AS_STRING (bytes));
  Py_DECREF (bytes);
  return true;
}

/* Returns a global variable of a module, or NULL if that has not been imported. */
static PyObject *
get_global (const char *module_name, const char *name)
{
  PyObject *module = python_get_dict_item (PyImport_GetModuleDict (), module_name);
  PyObject *value = module != NULL && PyModule_Check (module)
                        ? python_get_dict_item (PyModule_GetDict (module), name)
                        : NULL;

  Py_XDECREF (module);
  return value;
}

/* Returns the name of a Thread or a Process as bytes, or NULL. The public property would run Python code. */
static PyObject *
get_name (PyObject *object)
{
  PyObject *name = object != NULL ? PyObject_GetAttrString (object, "_name") : NULL;
  PyObject *bytes = name != NULL && PyUnicode_Check (name) ? python_encode (name) : NULL;

  Py_XDECREF (name);
  PyErr_Clear ();
  return bytes;
}

void
python_process_set_name (PyObject *process)
{
  static const CaptureImplSite model = { 0, CAPTURE_IMPL_SITE_PROCESS_NAME, 0, "", "", "", "" };
  PyObject *name = get_name (process);

  if (name != NULL)
    capture_impl_hit (capture_impl_v1_name_site (&model, PyBytes_AS_STRING (name), SIZE_MAX));
  Py_XDECREF (name);
}

static void
name_process_if_child (void)
{
  PyObject *parent = get_global ("multiprocessing.process", "_parent_process");
  PyObject *process = get_global ("multiprocessing.process", "_current_process");

  if (parent != NULL && parent != Py_None && process != NULL)
    python_process_set_name (process);
  Py_XDECREF (parent);
  Py_XDECREF (process);
}

/* threading.current_thread() would register a thread that C started, and rename it "Dummy-1". */
static PyObject *
find_thread_name (void)
{
  PyObject *threads = get_global ("threading", "_active");
  PyObject *thread =
      threads != NULL ? PyObject_CallMethod (threads, "get", "k", PyThread_get_thread_ident ()) : NULL;
  PyObject *name = get_name (thread);

  Py_XDECREF (threads);
  Py_XDECREF (thread);
  return name;
}

bool
python_thread_ensure_name (void)
{
  const uint32_t *active_epoch = capture_impl_get_recording ().active_epoch;
  PyObject *name;

  if (named_process == active_epoch)
    return true;

  name = find_thread_name ();
  if (name == NULL && ++n_attempts < MAX_ATTEMPTS)
    return false;

  if (name != NULL)
    capture_set_thread_name (PyBytes_AS_STRING (name));
  Py_XDECREF (name);

  named_process = active_epoch;
  name_process_if_child ();
  return true;
}

PyObject *
python_set_thread_name (PyObject *module, PyObject *name)
{
  if (!PyUnicode_Check (name))
    return PyErr_Format (PyExc_TypeError, "the name must be a str, not %s", Py_TYPE (name)->tp_name);

  /* Initialises the library in a forked child. */
  capture_impl_is_recording ();
  if (!set_name (name))
    return NULL;

  named_process = capture_impl_get_recording ().active_epoch;
  name_process_if_child ();
  Py_RETURN_NONE;
}
