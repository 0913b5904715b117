/* An awaitable that has its result already, for __aenter__() and __aexit__(). */
#include "python-private.h"

typedef struct
{
  PyObject ob_base;
  PyObject *result;
} Awaitable;

static void
awaitable_dealloc (PyObject *self)
{
  Py_DECREF (((Awaitable *) self)->result);
  PyObject_Free (self);
}

/* An iterator that ends without an exception gives None. */
static PyObject *
awaitable_next (PyObject *self)
{
  if (((Awaitable *) self)->result != Py_None)
    PyErr_SetObject (PyExc_StopIteration, ((Awaitable *) self)->result);
  return NULL;
}

static PyAsyncMethods async_methods = { .am_await = PyObject_SelfIter };

PyTypeObject python_awaitable_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture._probes.Awaitable",
  .tp_basicsize = sizeof (Awaitable),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_dealloc = awaitable_dealloc,
  .tp_as_async = &async_methods,
  .tp_iter = PyObject_SelfIter,
  .tp_iternext = awaitable_next,
};

PyObject *
python_create_awaitable (PyObject *result)
{
  Awaitable *self = result != NULL ? PyObject_New (Awaitable, &python_awaitable_type) : NULL;

  if (self != NULL)
    self->result = result;
  else
    Py_XDECREF (result);
  return (PyObject *) self;
}
