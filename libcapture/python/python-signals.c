/* The probes that are a single call: attribute, data, work, counter, mark, frame, log and the ends of a flow.
 */
#include "python-arguments.h"

/* Sets @site, to NULL if nobody is recording. Returns false if the name or the group is not text. */
static inline bool
find_site (PyObject *name, PyObject *group, uint32_t kind, CaptureImplSite **site)
{
  PythonEvent event;

  if (PyUnicode_CheckExact (name) && (group == NULL || PyUnicode_CheckExact (group)))
    {
      *site = python_event_find_site (&(PythonEvent){ name, group }, kind);
      return true;
    }

  if (!python_event_init (&event, name, group))
    return false;

  *site = python_event_find_site (&event, kind);
  python_event_clear (&event);
  return true;
}

static PyObject *
probe_attribute (PyObject *module, PyObject *const *args, Py_ssize_t n_args)
{
  return python_set_attribute ((PythonTarget){ NULL }, args, n_args);
}

static PyObject *
probe_data (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = {
    "data(name, value, /, *, group='')", 2, 2, { NULL, NULL, "group" }
  };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  CaptureImplValue number;
  CaptureImplSite *site;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values) ||
      !python_parse_number (values[1], &number) ||
      !find_site (values[0], values[2],
                  number.type == CAPTURE_IMPL_TYPE_REAL ? CAPTURE_IMPL_SITE_DATA_REAL
                                                        : CAPTURE_IMPL_SITE_DATA,
                  &site))
    return NULL;

  if (site != NULL)
    capture_impl_emit_data (site, site, number);
  Py_RETURN_NONE;
}

/* @object may be NULL, for 0, or a float, since amounts are often written as 2e9 or n ** 3 / 3. */
static bool
parse_amount (PyObject *object, uint64_t *amount)
{
  long long value = 0;

  if (object != NULL && PyLong_CheckExact (object))
    value = PyLong_AsLongLong (object);
  else if (object != NULL)
    {
      PyObject *integer = PyFloat_Check (object) ? PyNumber_Long (object) : PyNumber_Index (object);

      value = integer != NULL ? PyLong_AsLongLong (integer) : -1;
      Py_XDECREF (integer);
    }

  if (value < 0 && !PyErr_Occurred ())
    PyErr_Format (PyExc_ValueError, "the amount must not be negative, but is %R", object);

  *amount = (uint64_t) value;
  return value >= 0;
}

static PyObject *
probe_work (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = { "work(flops=0, bytes=0)", 0, 2, { "flops", "bytes" } };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  uint64_t flops;
  uint64_t bytes;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values) ||
      !parse_amount (values[0], &flops) || !parse_amount (values[1], &bytes))
    return NULL;

  CAPTURE_WORK (flops, bytes);
  Py_RETURN_NONE;
}

static PyObject *
probe_counter (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = {
    "counter(name, value, /, *, group='')", 2, 2, { NULL, NULL, "group" }
  };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  CaptureImplSite *site;
  double value;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values))
    return NULL;

  /* The general conversion would allocate a float. */
  value = PyLong_CheckExact (values[1]) ? PyLong_AsDouble (values[1]) : PyFloat_AsDouble (values[1]);
  if ((value == -1 && PyErr_Occurred ()) ||
      !find_site (values[0], values[2], CAPTURE_IMPL_SITE_COUNTER, &site))
    return NULL;

  if (site != NULL)
    capture_impl_emit_real (site, value);
  Py_RETURN_NONE;
}

static PyObject *
probe_mark (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = { "mark(name, /, *, group='')", 1, 1, { NULL, "group" } };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  CaptureImplSite *site;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values) ||
      !find_site (values[0], values[1], CAPTURE_IMPL_SITE_MARK, &site))
    return NULL;

  if (site != NULL)
    capture_impl_hit (site);
  Py_RETURN_NONE;
}

static PyObject *
probe_frame (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = {
    "frame(name, /, *, budget_ns=0, group='')", 1, 1, { NULL, "budget_ns", "group" }
  };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  CaptureImplSite *site;
  uint64_t budget_ns;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values) ||
      !parse_amount (values[1], &budget_ns) ||
      !find_site (values[0], values[2], CAPTURE_IMPL_SITE_FRAME, &site))
    return NULL;

  if (site != NULL && budget_ns != 0)
    capture_impl_emit_word (site, budget_ns);
  else if (site != NULL)
    capture_impl_hit (site);
  Py_RETURN_NONE;
}

/* As in the logging module, a lone dict gives values by name. */
static PyObject *
format_line (PyObject *message, PyObject *const *values, Py_ssize_t n_values)
{
  PyObject *tuple;
  PyObject *line;

  if (n_values == 1 && PyDict_Check (values[0]))
    return PyUnicode_Format (message, values[0]);

  tuple = PyTuple_New (n_values);
  if (tuple == NULL)
    return NULL;

  for (Py_ssize_t i = 0; i < n_values; i++)
    {
      Py_INCREF (values[i]);
      PyTuple_SET_ITEM (tuple, i, values[i]);
    }

  line = PyUnicode_Format (message, tuple);
  Py_DECREF (tuple);
  return line;
}

/* If formatting fails, the message is logged unformatted. Only exceptions such as KeyboardInterrupt
 * propagate. */
static bool
emit_line (CaptureImplSite *site, PyObject *message, PyObject *const *values, Py_ssize_t n_values)
{
  PyObject *line = n_values > 0 ? format_line (message, values, n_values) : NULL;
  CaptureImplValue text;
  PyObject *storage;

  if (n_values > 0 && line == NULL)
    {
      if (!PyErr_ExceptionMatches (PyExc_Exception))
        return false;
      PyErr_Clear ();
    }

  text = python_borrow_text (line != NULL ? line : message, &storage);
  capture_impl_v1_emit_text (site, text.text, text.length);
  Py_XDECREF (storage);
  Py_XDECREF (line);
  return true;
}

static PyObject *
probe_log (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = {
    "log(channel, message, /, *values, group='')", 0, 0, { "group" }
  };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  CaptureImplSite *site;

  if (n_args < 2)
    return PyErr_Format (PyExc_TypeError, "%s got %zd positional arguments", signature.text, n_args);
  if (!PyUnicode_Check (args[1]))
    return PyErr_Format (PyExc_TypeError, "the message must be a str, not %s", Py_TYPE (args[1])->tp_name);

  if (!python_parse_arguments (&signature, args + n_args, 0, keywords, values) ||
      !find_site (args[0], values[0], CAPTURE_IMPL_SITE_LOG, &site) ||
      (site != NULL && !emit_line (site, args[1], args + 2, n_args - 2)))
    return NULL;

  Py_RETURN_NONE;
}

/* FNV-1a. Python's hash of a str differs between processes. */
static uint64_t
hash_text (PyObject *text)
{
  uint64_t hash = UINT64_C (0xcbf29ce484222325);

  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH (text); i++)
    hash = (hash ^ PyUnicode_READ_CHAR (text, i)) * UINT64_C (0x100000001b3);

  return hash;
}

/* An integer is reduced modulo 2^64, so that -1 and 2^64 - 1 are the same id, as they are in C. */
static bool
parse_flow_id (PyObject *object, uint64_t *id)
{
  if (PyUnicode_Check (object))
    *id = hash_text (object);
  else if (PyIndex_Check (object))
    *id = PyLong_AsUnsignedLongLongMask (object);
  else
    PyErr_Format (PyExc_TypeError, "the id must be an int or a str, not %s", Py_TYPE (object)->tp_name);

  return !PyErr_Occurred ();
}

static PyObject *
probe_flow_out (PyObject *module, PyObject *object)
{
  uint64_t id = 0;

  if (!parse_flow_id (object, &id))
    return NULL;

  CAPTURE_FLOW_OUT (id);
  Py_RETURN_NONE;
}

static PyObject *
probe_flow_in (PyObject *module, PyObject *object)
{
  uint64_t id = 0;

  if (!parse_flow_id (object, &id))
    return NULL;

  CAPTURE_FLOW_IN (id);
  Py_RETURN_NONE;
}

#define WITH_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)
#define PROBE(name, flags, signature, text)                                                                  \
  { #name, PYTHON_METHOD (probe_##name), flags, #name signature "\n--\n\n" text }

PyMethodDef python_signal_functions[] = {
  PROBE (attribute, METH_FASTCALL, "(key, value, /)", "Set an attribute of this thread's innermost zone."),
  PROBE (data,
         WITH_KEYWORDS,
         "(name, value, /, *, group='')",
         "Put a number on this thread's innermost zone of that name."),
  PROBE (work, WITH_KEYWORDS, "(flops=0, bytes=0)", "Add to the work done by this thread's innermost zone."),
  PROBE (counter,
         WITH_KEYWORDS,
         "(name, value, /, *, group='')",
         "Record a number, which holds until its next value."),
  PROBE (mark, WITH_KEYWORDS, "(name, /, *, group='')", "Record an instant event."),
  PROBE (frame,
         WITH_KEYWORDS,
         "(name, /, *, budget_ns=0, group='')",
         "End one frame of this name, and begin the next."),
  PROBE (log,
         WITH_KEYWORDS,
         "(channel, message, /, *values, group='')",
         "Record a line on a channel. With values it is message % values, formatted only while recording."),
  PROBE (flow_out, METH_O, "(id, /)", "Start the flow `id`, an int or a str, in the innermost zone."),
  PROBE (flow_in, METH_O, "(id, /)", "End the flow `id`, an int or a str, in the innermost zone."),
  { NULL },
};
