/* Faster binding of __enter__ and __exit__. Each `with` binds both, and Python's bound methods, which are
 * allocated and tracked by the garbage collector, would be a third of a zone's cost. From
 * Python 3.14 on, `with` does not bind ordinary methods, which are then the faster. */
#include "python-private.h"

#define MAX_FREE_OBJECTS 32

/* A descriptor that replaces @method in the type's dict. */
typedef struct
{
  PyObject ob_base;
  PyObject *method;
  PyTypeObject *owner;
  vectorcallfunc call;
} Binder;

static PythonBound *free_list[MAX_FREE_OBJECTS];
static size_t n_free_objects;

static void
bound_dealloc (PyObject *object)
{
  Py_DECREF (((PythonBound *) object)->self);
  if (PYTHON_HAS_FREE_LISTS && n_free_objects < MAX_FREE_OBJECTS)
    free_list[n_free_objects++] = (PythonBound *) object;
  else
    PyObject_Free (object);
}

static PyTypeObject bound_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture._probes.Bound",
  .tp_basicsize = sizeof (PythonBound),
  .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
  .tp_dealloc = bound_dealloc,
  .tp_vectorcall_offset = offsetof (PythonBound, call),
  .tp_call = PyVectorcall_Call,
};

static inline PyObject *
create_bound (PyObject *self, vectorcallfunc call)
{
  PythonBound *bound =
      n_free_objects > 0
          ? (PythonBound *) PyObject_Init ((PyObject *) free_list[--n_free_objects], &bound_type)
          : PyObject_New (PythonBound, &bound_type);

  if (bound == NULL)
    return NULL;

  Py_INCREF (self);
  bound->self = self;
  bound->call = call;
  return (PyObject *) bound;
}

PyObject *
python_create_callable (PyObject *self, vectorcallfunc call)
{
  return PyType_Ready (&bound_type) == 0 ? create_bound (self, call) : NULL;
}

static PyObject *
binder_get (PyObject *object, PyObject *instance, PyObject *type)
{
  const Binder *self = (Binder *) object;

  if (instance == NULL || Py_TYPE (instance) != self->owner)
    return Py_TYPE (self->method)->tp_descr_get (self->method, instance, type);

  return create_bound (instance, self->call);
}

static PyTypeObject binder_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture._probes.Binder",
  .tp_basicsize = sizeof (Binder),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_descr_get = binder_get,
};

bool
python_install_fast_method (PyTypeObject *type, const char *name, vectorcallfunc call)
{
  PyObject *method;
  Binder *binder;
  int status;

  if (PY_VERSION_HEX >= 0x030e0000)
    return true;
  if (PyType_Ready (&bound_type) < 0 || PyType_Ready (&binder_type) < 0)
    return false;

  method = PyObject_GetAttrString ((PyObject *) type, name);
  binder = method != NULL ? PyObject_New (Binder, &binder_type) : NULL;
  if (binder == NULL)
    {
      Py_XDECREF (method);
      return false;
    }

  binder->method = method;
  binder->owner = type;
  binder->call = call;
  status = PyDict_SetItemString (type->tp_dict, name, (PyObject *) binder);
  PyType_Modified (type);
  Py_DECREF (binder);

  return status == 0;
}
