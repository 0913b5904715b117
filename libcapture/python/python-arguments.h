/* Parses the arguments of METH_FASTCALL functions. Python's public parser needs a tuple and a dict, which
 * cost several times as much as a probe. */
#pragma once

#include "python-private.h"

#define PYTHON_MAX_PARAMETERS 3

typedef struct
{
  const char *text; /* for errors, such as "mark(name, /, *, group='')" */
  Py_ssize_t n_required;
  Py_ssize_t n_positional;
  const char *keywords[PYTHON_MAX_PARAMETERS]; /* by parameter; NULL if that is positional only */
} PythonSignature;

static inline Py_ssize_t
python_count_keywords (PyObject *keywords)
{
  return keywords != NULL ? PyTuple_GET_SIZE (keywords) : 0;
}

static inline bool
python_is_keyword (PyObject *text, const char *keyword)
{
  return keyword != NULL && PyUnicode_IS_ASCII (text) &&
         (size_t) PyUnicode_GET_LENGTH (text) == strlen (keyword) &&
         memcmp (PyUnicode_DATA (text), keyword, strlen (keyword)) == 0;
}

/* Sets @values to borrowed references, or to NULL for omitted arguments. Returns false with a TypeError.
 * Inlining specializes it for a constant @signature. */
static inline __attribute__ ((always_inline)) bool
python_parse_arguments (const PythonSignature *signature,
                        PyObject *const *args,
                        Py_ssize_t n_args,
                        PyObject *keywords,
                        PyObject *values[PYTHON_MAX_PARAMETERS])
{
  for (Py_ssize_t i = 0; i < PYTHON_MAX_PARAMETERS; i++)
    values[i] = i < n_args ? args[i] : NULL;

  if (n_args < signature->n_required || n_args > signature->n_positional)
    {
      PyErr_Format (PyExc_TypeError, "%s got %zd positional arguments", signature->text, n_args);
      return false;
    }

  for (Py_ssize_t i = 0; i < python_count_keywords (keywords); i++)
    {
      PyObject *keyword = PyTuple_GET_ITEM (keywords, i);
      Py_ssize_t index = n_args;

      while (index < PYTHON_MAX_PARAMETERS && !python_is_keyword (keyword, signature->keywords[index]))
        index++;
      if (index >= PYTHON_MAX_PARAMETERS)
        {
          PyErr_Format (PyExc_TypeError, "%s got an unexpected keyword argument %R", signature->text,
                        keyword);
          return false;
        }
      values[index] = args[n_args + i];
    }

  return true;
}

/* Parses the arguments of zone() and span(): a name, a group, and attributes. Returns false with an
 * exception. */
static inline bool
python_parse_event (PythonEvent *event, PyObject *name, PyObject *const *values, PyObject *keywords)
{
  return python_event_init (event, name, NULL) &&
         (keywords == NULL || python_event_parse_keywords (event, values, keywords));
}
