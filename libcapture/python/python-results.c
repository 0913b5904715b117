/* Opens a trace, which Python holds in a capsule, and writes its reports. */
#include "python-results.h"

#include <unistd.h>

#define CAPSULE_NAME "capture._trace.Trace"

typedef struct
{
  CaptureTrace *trace;
  const char **paths;
  const char *path;
  const char *detail; /* the mark, format or name that the operation takes */
  GVariant *options;
  char *text;
} Request;

static void
free_trace (PyObject *capsule)
{
  /* A forked child has the memory, but not the threads that freeing would wait for. */
  if (GPOINTER_TO_INT (PyCapsule_GetContext (capsule)) == getpid ())
    capture_trace_unref (PyCapsule_GetPointer (capsule, CAPSULE_NAME));
}

int
python_parse_trace (PyObject *capsule, void *trace)
{
  *(CaptureTrace **) trace = PyCapsule_GetPointer (capsule, CAPSULE_NAME);
  return *(CaptureTrace **) trace != NULL;
}

static void
open_paths (void *data, GCancellable *cancellable, GError **error)
{
  Request *request = data;

  request->trace = capture_trace_open_all (request->paths, request->detail, cancellable, error);
}

static PyObject *
open_trace (PyObject *module, PyObject *args)
{
  g_autofree const char **paths = NULL;
  Request request = { 0 };
  PyObject *capsule = NULL;
  PyObject *tuple;

  if (!PyArg_ParseTuple (args, "O!z:open", &PyTuple_Type, &tuple, &request.detail))
    return NULL;

  request.paths = paths = g_new0 (const char *, (gsize) PyTuple_GET_SIZE (tuple) + 1);
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE (tuple); i++)
    if (!PyArg_Parse (PyTuple_GET_ITEM (tuple, i), "y", &paths[i]))
      return NULL;

  if (python_run_operation (open_paths, &request))
    capsule = PyCapsule_New (request.trace, CAPSULE_NAME, free_trace);

  if (capsule != NULL)
    PyCapsule_SetContext (capsule, GINT_TO_POINTER (getpid ()));
  else
    g_clear_pointer (&request.trace, capture_trace_unref);

  return capsule;
}

/* Returns a floating reference, or NULL with an exception. */
static GVariant *
convert_option (PyObject *value)
{
  long long integer;
  const char *text;

  if (PyBool_Check (value))
    return g_variant_new_boolean (value == Py_True);
  if (PyFloat_Check (value))
    return g_variant_new_double (PyFloat_AS_DOUBLE (value));
  if (PyUnicode_Check (value))
    return PyArg_Parse (value, "s", &text) ? g_variant_new_string (text) : NULL;

  return PyArg_Parse (value, "L", &integer) ? g_variant_new_int64 (integer) : NULL;
}

/* Returns a full reference, or NULL with an exception. */
static GVariant *
convert_options (PyObject *dict)
{
  g_auto (GVariantBuilder) builder = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);
  Py_ssize_t position = 0;
  PyObject *value;
  PyObject *key;

  while (PyDict_Next (dict, &position, &key, &value))
    {
      const char *name;
      GVariant *option = PyArg_Parse (key, "s", &name) ? convert_option (value) : NULL;

      if (option == NULL)
        return NULL;
      g_variant_builder_add (&builder, "{sv}", name, option);
    }

  return g_variant_ref_sink (g_variant_builder_end (&builder));
}

static void
format_report (void *data, GCancellable *cancellable, GError **error)
{
  Request *request = data;

  request->text = capture_trace_report_with_options (request->trace, request->detail, request->options,
                                                     cancellable, error);
}

static PyObject *
report_trace (PyObject *module, PyObject *args)
{
  g_autoptr (GVariant) options = NULL;
  Request request = { 0 };
  PyObject *text = NULL;
  PyObject *dict;

  if (!PyArg_ParseTuple (args, "O&sO!:report", python_parse_trace, &request.trace, &request.detail,
                         &PyDict_Type, &dict))
    return NULL;

  request.options = options = convert_options (dict);
  if (options != NULL && python_run_operation (format_report, &request))
    text = PyUnicode_DecodeUTF8 (request.text, (Py_ssize_t) strlen (request.text), "replace");

  g_free (request.text);
  return text;
}

/* @args are a capsule, a path as bytes, and optionally a str or None. */
static PyObject *
run_write_operation (PyObject *args, PythonOperation operation)
{
  Request request = { 0 };

  if (!PyArg_ParseTuple (args, "O&y|z", python_parse_trace, &request.trace, &request.path, &request.detail) ||
      !python_run_operation (operation, &request))
    return NULL;

  Py_RETURN_NONE;
}

static void
write_trace (void *data, GCancellable *cancellable, GError **error)
{
  const Request *request = data;

  capture_trace_save (request->trace, request->path, cancellable, error);
}

static void
write_report (void *data, GCancellable *cancellable, GError **error)
{
  const Request *request = data;

  capture_trace_export (request->trace, request->detail, request->path, cancellable, error);
}

static void
write_all_reports (void *data, GCancellable *cancellable, GError **error)
{
  const Request *request = data;

  capture_trace_export_all (request->trace, request->path, request->detail, cancellable, error);
}

static PyObject *
save_trace (PyObject *module, PyObject *args)
{
  return run_write_operation (args, write_trace);
}

static PyObject *
export_trace (PyObject *module, PyObject *args)
{
  return run_write_operation (args, write_report);
}

static PyObject *
export_all_reports (PyObject *module, PyObject *args)
{
  return run_write_operation (args, write_all_reports);
}

PyMethodDef python_result_functions[] = {
  { "open_trace", open_trace, METH_VARARGS },
  { "query_trace", python_query_trace, METH_VARARGS },
  { "report_trace", report_trace, METH_VARARGS },
  { "save_trace", save_trace, METH_VARARGS },
  { "export_trace", export_trace, METH_VARARGS },
  { "export_all_reports", export_all_reports, METH_VARARGS },
  { NULL },
};
