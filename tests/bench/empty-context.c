/* The baseline of python-probes.py: a context manager in C that does nothing. */
#include <Python.h>

static PyObject *
enter_context (PyObject *self, PyObject *unused)
{
  Py_INCREF (self);
  return self;
}

static PyObject *
exit_context (PyObject *self, PyObject *const *args, Py_ssize_t n_args)
{
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
  { "__enter__", enter_context, METH_NOARGS },
  { "__exit__", (PyCFunction) (void (*) (void)) exit_context, METH_FASTCALL },
  { NULL },
};

static PyTypeObject context_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "empty_context.Context",
  .tp_basicsize = sizeof (PyObject),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_methods = methods,
};

static PyObject *
create_context (PyObject *module, PyObject *name)
{
  return PyObject_New (PyObject, &context_type);
}

static PyMethodDef functions[] = { { "create_context", create_context, METH_O }, { NULL } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "empty_context", NULL, -1, functions };

PyMODINIT_FUNC PyInit_empty_context (void);

PyMODINIT_FUNC
PyInit_empty_context (void)
{
  PyObject *module = PyType_Ready (&context_type) == 0 ? PyModule_Create (&definition) : NULL;

#ifdef Py_GIL_DISABLED
  if (module != NULL)
    PyUnstable_Module_SetGIL (module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
