/* Sets the attributes of zones and async spans, including the one for an exception. */
#include "python-arguments.h"

static PyObject *exception_key;

bool
python_attribute_init_module (void)
{
  exception_key = PyUnicode_InternFromString ("exception");
  return exception_key != NULL;
}

bool
python_event_parse_keywords (PythonEvent *self, PyObject *const *values, PyObject *keywords)
{
  Py_ssize_t n_keywords = PyTuple_GET_SIZE (keywords);
  Py_ssize_t group_index = -1;
  Py_ssize_t n_items = 0;
  bool is_valid = true;

  for (Py_ssize_t i = 0; i < n_keywords; i++)
    if (python_is_keyword (PyTuple_GET_ITEM (keywords, i), "group"))
      group_index = i;

  if (group_index >= 0)
    is_valid = (self->group = python_copy_exact_text (values[group_index], "group")) != NULL;
  if (is_valid && n_keywords > (group_index >= 0))
    is_valid = (self->attributes = PyTuple_New (2 * (n_keywords - (group_index >= 0)))) != NULL;

  for (Py_ssize_t i = 0; is_valid && i < n_keywords; i++)
    if (i != group_index)
      {
        PyObject *key = python_copy_exact_text (PyTuple_GET_ITEM (keywords, i), "key");
        PyObject *value = key != NULL ? python_convert_value (values[i]) : NULL;

        PyTuple_SET_ITEM (self->attributes, n_items++, key);
        PyTuple_SET_ITEM (self->attributes, n_items++, value);
        is_valid = value != NULL;
      }

  if (!is_valid)
    python_event_clear (self);
  return is_valid;
}

static void
emit_span_attribute (const CaptureImplSpan *span, PyObject *key, CaptureImplValue value)
{
  PyObject *storage;
  CaptureImplValue text = python_borrow_text (key, &storage);

  capture_impl_span_set_attribute (span, text.text, text.length, value);
  Py_XDECREF (storage);
}

static void
emit_zone_attribute (const PythonScope *scope, PyObject *key, CaptureImplValue value)
{
  CaptureImplSite *site = python_event_find_site (
      &(PythonEvent){ key }, capture_impl_get_attribute_kind (CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER, value));

  if (site != NULL && scope == NULL)
    capture_impl_emit_attribute (site, site, site, value);
  else if (site != NULL && scope->scope.id.thread_id != 0)
    capture_impl_emit_scope_attribute (site, scope->scope, value);
}

static bool
is_recorded (PythonTarget target)
{
  if (target.span != NULL)
    return capture_impl_is_recording_active (&target.span->recording);

  return target.scope != NULL ? capture_impl_is_recording_active (&target.scope->recording)
                              : capture_impl_is_recording ();
}

/* @key is an exact str, and @plain_value is from python_convert_value(). */
static void
emit_attribute (PythonTarget target, PyObject *key, PyObject *plain_value)
{
  PyObject *storage;
  CaptureImplValue value = python_borrow_value (plain_value, &storage);

  if (target.span != NULL)
    emit_span_attribute (target.span, key, value);
  else
    emit_zone_attribute (target.scope, key, value);
  Py_XDECREF (storage);
}

void
python_emit_attributes (PythonTarget target, PyObject *attributes)
{
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE (attributes) && is_recorded (target); i += 2)
    emit_attribute (target, PyTuple_GET_ITEM (attributes, i), PyTuple_GET_ITEM (attributes, i + 1));
}

PyObject *
python_set_attribute (PythonTarget target, PyObject *const *args, Py_ssize_t n_args)
{
  PyObject *key;
  PyObject *value;

  if (n_args != 2)
    return PyErr_Format (PyExc_TypeError, "attribute(key, value, /) got %zd positional arguments", n_args);

  key = python_copy_exact_text (args[0], "key");
  value = key != NULL ? python_convert_value (args[1]) : NULL;
  if (value != NULL && is_recorded (target))
    emit_attribute (target, key, value);

  Py_XDECREF (key);
  if (value == NULL)
    return NULL;

  Py_DECREF (value);
  Py_RETURN_NONE;
}

static bool
is_failure (PyObject *type)
{
  return PyExceptionClass_Check (type) && !PyErr_GivenExceptionMatches (type, PyExc_StopIteration) &&
         !PyErr_GivenExceptionMatches (type, PyExc_StopAsyncIteration) &&
         !PyErr_GivenExceptionMatches (type, PyExc_GeneratorExit);
}

void
python_mark_exception (PythonTarget target, PyObject *type)
{
  PyObject *name;

  if (!is_recorded (target) || !is_failure (type))
    return;

  name = python_get_type_name ((PyTypeObject *) type);
  if (name != NULL)
    emit_attribute (target, exception_key, name);
  Py_XDECREF (name);
  PyErr_Clear ();
}

void
python_mark_raised_exception (PythonTarget target)
{
  PyObject *type;
  PyObject *value;
  PyObject *traceback;

  PyErr_Fetch (&type, &value, &traceback);
  if (type != NULL)
    python_mark_exception (target, type);
  PyErr_Restore (type, value, traceback);
}
