/* Records garbage collections, through an entry of gc.callbacks that has no Python frame. */
#include "python-private.h"

static CaptureImplSite start_site = { 0, CAPTURE_IMPL_SITE_GC_START, 0, "", "", "", "" };
static CaptureImplSite stop_site = { 0, CAPTURE_IMPL_SITE_GC_STOP, 0, "", "", "", "" };

/* The arguments are the phase, and a dict with the generation. */
static PyObject *
on_collection (PyObject *self, PyObject *const *args, size_t flags, PyObject *keywords)
{
  PyObject *generation;

  /* A collection alone must not add its thread or process to the recording. */
  if (capture_impl_read_active_epoch () == 0 || capture_impl_v1_thread->id == 0 ||
      PyVectorcall_NARGS (flags) != 2 || !PyUnicode_Check (args[0]) || !PyDict_Check (args[1]))
    Py_RETURN_NONE;

  if (PyUnicode_CompareWithASCIIString (args[0], "start") != 0)
    {
      capture_impl_hit (&stop_site);
      Py_RETURN_NONE;
    }

  generation = python_get_dict_item (args[1], "generation");
  if (generation != NULL && PyLong_CheckExact (generation))
    capture_impl_emit_word (&start_site, PyLong_AsUnsignedLongMask (generation));
  Py_XDECREF (generation);
  Py_RETURN_NONE;
}

bool
python_gc_init (void)
{
  PyObject *module = PyImport_ImportModule ("gc");
  PyObject *callbacks = module != NULL ? PyObject_GetAttrString (module, "callbacks") : NULL;
  PyObject *callback = callbacks != NULL ? python_create_callable (Py_None, on_collection) : NULL;
  bool is_successful = callback != NULL && PyList_Append (callbacks, callback) == 0;

  Py_XDECREF (module);
  Py_XDECREF (callbacks);
  Py_XDECREF (callback);
  return is_successful;
}
