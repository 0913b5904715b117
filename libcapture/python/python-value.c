/* Converts objects to plain values: None, bool, and exact int, float and str, which are immutable and refer
 * to nothing. An application's __str__() and __repr__() are never called: they may be slow, or run a query.
 */
#include "python-private.h"

static bool
is_plain_value (PyObject *object)
{
  return PyLong_CheckExact (object) || PyUnicode_CheckExact (object) || PyFloat_CheckExact (object) ||
         PyBool_Check (object) || object == Py_None;
}

static bool
is_in_list (PyObject *text, const char *const *list)
{
  for (; text != NULL && PyUnicode_Check (text) && *list != NULL; list++)
    if (PyUnicode_CompareWithASCIIString (text, *list) == 0)
      return true;

  return false;
}

/* Returns a new reference, or NULL without an exception. */
static PyObject *
get_heap_type_module (PyTypeObject *type)
{
  return PyType_HasFeature (type, Py_TPFLAGS_HEAPTYPE) ? python_get_dict_item (type->tp_dict, "__module__")
                                                       : NULL;
}

PyObject *
python_get_type_name (PyTypeObject *type)
{
  static const char *const implicit_modules[] = { "builtins", "__main__", "__mp_main__", NULL };
  PyObject *module = get_heap_type_module (type);
  PyObject *name;

  if (module == NULL)
    name = PyUnicode_FromString (type->tp_name);
  else if (!PyUnicode_Check (module) || is_in_list (module, implicit_modules))
    name = PyUnicode_FromObject (((PyHeapTypeObject *) type)->ht_qualname);
  else
    name = PyUnicode_FromFormat ("%U.%U", module, ((PyHeapTypeObject *) type)->ht_qualname);

  Py_XDECREF (module);
  return name;
}

/* Whether str() is known to be cheap and free of side effects. */
static bool
has_standard_text (PyTypeObject *type)
{
  static const char *const modules[] = { "uuid", "pathlib", "pathlib._local", "ipaddress", NULL };
  PyObject *module = get_heap_type_module (type);
  bool is_listed = is_in_list (module, modules);

  Py_XDECREF (module);
  return is_listed || type == &PyComplex_Type || strncmp (type->tp_name, "datetime.", 9) == 0;
}

static bool
is_enum_member (PyObject *object)
{
  const char *name = Py_TYPE (Py_TYPE (object))->tp_name;

  return strcmp (name, "EnumType") == 0 || strcmp (name, "EnumMeta") == 0;
}

static bool
has_length (const PyTypeObject *type)
{
  return (type->tp_as_sequence != NULL && type->tp_as_sequence->sq_length != NULL) ||
         (type->tp_as_mapping != NULL && type->tp_as_mapping->mp_length != NULL);
}

static PyObject *
convert_integer (PyObject *object)
{
  PyObject *integer = PyNumber_Index (object);

  /* Before Python 3.10, that may be an instance of a subclass. */
  if (integer != NULL)
    Py_SETREF (integer, PyLong_Type.tp_as_number->nb_int (integer));
  return integer;
}

/* NumPy's scalars are buffers with no dimensions. Only the format distinguishes its booleans, and its complex
 * numbers, whose conversion to float would print a warning. */
static PyObject *
convert_buffer (PyObject *object)
{
  Py_buffer view;
  char code;

  if (PyObject_GetBuffer (object, &view, PyBUF_RECORDS_RO) < 0)
    return NULL;

  code = view.ndim == 0 && view.format != NULL ? view.format[strspn (view.format, "@=<>!")] : '\0';
  PyBuffer_Release (&view);

  if (code == '\0')
    return NULL;
  if (code == '?')
    return PyObject_CallOneArg ((PyObject *) &PyBool_Type, object);
  if (strchr ("bBhHiIlLqQnN", code) != NULL)
    return convert_integer (object);
  return strchr ("efdg", code) != NULL ? PyNumber_Float (object) : NULL;
}

/* Returns NULL, with or without an exception, if @object has no plain value. */
static PyObject *
convert_object (PyObject *object)
{
  PyTypeObject *type = Py_TYPE (object);

  if (PyUnicode_Check (object))
    return PyUnicode_FromObject (object);
  if (PyFloat_Check (object))
    return PyFloat_FromDouble (PyFloat_AS_DOUBLE (object));
  if (PyLong_Check (object))
    return convert_integer (object);
  if (PyBytes_Check (object))
    return PyUnicode_DecodeUTF8 (PyBytes_AS_STRING (object),
                                 Py_MIN (PyBytes_GET_SIZE (object), CAPTURE_IMPL_MAX_TEXT),
                                 "backslashreplace");
  if (PyObject_CheckBuffer (object))
    return convert_buffer (object);
  if (has_standard_text (type))
    return PyObject_Str (object);
  if (is_enum_member (object))
    return PyObject_GetAttrString (object, "_name_");

  /* Converting a tensor would wait for its device. */
  if (type->tp_as_number == NULL || has_length (type))
    return NULL;
  if (type->tp_as_number->nb_index != NULL)
    return convert_integer (object);
  return type->tp_as_number->nb_float != NULL ? PyNumber_Float (object) : NULL;
}

PyObject *
python_convert_value (PyObject *object)
{
  PyObject *value;

  if (is_plain_value (object))
    {
      Py_INCREF (object);
      return object;
    }

  value = convert_object (object);
  if (value != NULL && is_plain_value (value))
    return value;

  Py_XDECREF (value);
  if (PyErr_Occurred () && !PyErr_ExceptionMatches (PyExc_Exception))
    return NULL;

  PyErr_Clear ();
  value = python_get_type_name (Py_TYPE (object));
  if (value != NULL)
    Py_SETREF (value, PyUnicode_FromFormat ("<%U>", value));
  return value;
}

CaptureImplValue
python_borrow_text (PyObject *text, PyObject **storage)
{
  *storage = NULL;
  if (PyUnicode_IS_COMPACT_ASCII (text))
    return capture_impl_make_text (PyUnicode_DATA (text), (size_t) PyUnicode_GET_LENGTH (text));

  *storage = python_encode (text);
  if (*storage == NULL)
    PyErr_Clear ();
  return capture_impl_make_text (python_get_bytes_text (*storage), SIZE_MAX);
}

static CaptureImplValue
mark_as_json (CaptureImplValue text)
{
  text.flags = CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_JSON);
  return text;
}

/* Python limits decimal conversion, which takes quadratic time, to 4,300 digits. */
static CaptureImplValue
borrow_long_integer (PyObject *integer, PyObject **storage)
{
  PyObject *digits = PyNumber_ToBase (integer, 10);
  bool is_decimal = digits != NULL && PyUnicode_GET_LENGTH (digits) <= CAPTURE_IMPL_MAX_TEXT;
  CaptureImplValue value;

  if (!is_decimal)
    {
      PyErr_Clear ();
      Py_XSETREF (digits, PyNumber_ToBase (integer, 16));
      PyErr_Clear ();
    }

  *storage = digits;
  value = capture_impl_make_text (digits != NULL ? PyUnicode_DATA (digits) : NULL, SIZE_MAX);
  return is_decimal ? mark_as_json (value) : value;
}

CaptureImplValue
python_borrow_value (PyObject *value, PyObject **storage)
{
  *storage = NULL;
  if (PyLong_CheckExact (value))
    {
      int overflow;
      long long integer = PyLong_AsLongLongAndOverflow (value, &overflow);

      return overflow == 0 ? capture_impl_make_integer ((uint64_t) integer, false)
                           : borrow_long_integer (value, storage);
    }

  if (PyFloat_CheckExact (value))
    return capture_impl_make_real (PyFloat_AS_DOUBLE (value));
  if (PyUnicode_CheckExact (value))
    return python_borrow_text (value, storage);
  if (value == Py_None)
    return capture_impl_make_text (NULL, 0);
  return mark_as_json (capture_impl_make_text (value == Py_True ? "true" : "false", SIZE_MAX));
}

bool
python_parse_number (PyObject *object, CaptureImplValue *number)
{
  if (PyLong_Check (object) || (!PyFloat_Check (object) && PyIndex_Check (object)))
    *number = capture_impl_make_integer ((uint64_t) PyLong_AsLongLong (object), false);
  else
    *number = capture_impl_make_real (PyFloat_AsDouble (object));

  return !PyErr_Occurred ();
}
