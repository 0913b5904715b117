/* The capture._trace module, which reads traces. It is separate from the probes because it needs GLib. */
#include "python-results.h"

static PyModuleDef definition = {
  .m_base = PyModuleDef_HEAD_INIT,
  .m_name = "capture._trace",
  .m_size = -1,
  .m_methods = python_result_functions,
};

PyMODINIT_FUNC PyInit__trace (void);

PyMODINIT_FUNC
PyInit__trace (void)
{
  PyObject *module = PyModule_Create (&definition);

  python_worker_install_fork_handlers ();
#ifdef Py_GIL_DISABLED
  if (module != NULL)
    PyUnstable_Module_SetGIL (module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
