/* The capture._probes module. It links the shared libcapture, so its zones nest with those of C code. */
#include "python-task.h"

#include "config.h"

static PyObject *
is_recording (PyObject *module, PyObject *unused)
{
  return PyBool_FromLong (capture_impl_is_recording ());
}

static PyObject *
save_snapshot (PyObject *module, PyObject *path)
{
  PyObject *bytes = NULL;
  PyThreadState *state;
  int failure;

  if (!PyUnicode_FSConverter (path, &bytes))
    return NULL;

  state = PyEval_SaveThread ();
  failure = capture_snapshot (PyBytes_AS_STRING (bytes)) != 0 ? errno : 0;
  PyEval_RestoreThread (state);
  Py_DECREF (bytes);

  errno = failure;
  if (failure != 0)
    return PyErr_SetFromErrnoWithFilenameObject (PyExc_OSError, path);
  Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
  { "snapshot", save_snapshot, METH_O,
    "snapshot(path, /)\n--\n\nSave the flight recorder's history. Raise OSError, with ENOTSUP if "
    "CAPTURE_FLIGHT is not "
    "set." },
  { "zone", PYTHON_METHOD (python_zone), METH_FASTCALL | METH_KEYWORDS,
    "zone(name, /, *, group='', **attributes)\n--\n\n"
    "A zone, for a `with` block or as a decorator. Given a function, decorate it under its own name.\n\n"
    "The block may contain an await or a yield, and its duration includes the suspension.\n"
    "A decorated generator, or a coroutine outside asyncio, gets a zone for each interval in which it "
    "runs." },
  { "set_thread_name", python_set_thread_name, METH_O,
    "set_thread_name(name, /)\n--\n\nName the calling thread in recordings, in place of its threading "
    "name." },
  { "_is_in_task", python_is_in_task, METH_NOARGS,
    "_is_in_task()\n--\n\nWhether the thread is running an asyncio task." },
  { "is_recording", is_recording, METH_NOARGS,
    "is_recording()\n--\n\nWhether anyone is recording this process just now." },
  { NULL },
};

static PyModuleDef definition = {
  .m_base = PyModuleDef_HEAD_INIT,
  .m_name = "capture._probes",
  .m_size = -1,
  .m_methods = functions,
};

PyMODINIT_FUNC PyInit__probes (void);

PyMODINIT_FUNC
PyInit__probes (void)
{
  PyObject *module = PyModule_Create (&definition);

  if (module != NULL && (PyModule_AddFunctions (module, python_signal_functions) < 0 ||
                         PyModule_AddFunctions (module, python_tracer_functions) < 0 ||
                         !python_zone_add_type (module) || !python_span_add_type (module) ||
                         !python_timer_add_type (module) || !python_wrapper_add_types (module) ||
                         !python_attribute_init_module () || PyType_Ready (&python_awaitable_type) < 0 ||
                         PyModule_AddStringConstant (module, "__version__", PACKAGE_VERSION) < 0))
    Py_CLEAR (module);
  if (module != NULL && (!python_asyncio_init () || !python_gc_init ()))
    Py_CLEAR (module);

#ifdef Py_GIL_DISABLED
  if (module != NULL)
    PyUnstable_Module_SetGIL (module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
