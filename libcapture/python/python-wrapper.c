/* The result of a decorator: a transparent proxy of a callable, with a zone or an async span for each call.
 * It adds no Python frame, so tracebacks and a warning's stacklevel are unchanged. */
#include "python-private.h"

typedef struct
{
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject *wrapped; /* supplies the attributes and the binding */
  PyObject *callee;  /* @wrapped, or a function that has the probes itself */
  PyObject *model;   /* a Zone or a Span */
  PyObject *dict;
  PyObject *weak_references;
} Wrapper;

static PyTypeObject wrapper_type;
static PyTypeObject function_wrapper_type;

static PyObject *
wrapper_call (PyObject *object, PyObject *const *args, size_t flags, PyObject *keywords)
{
  const Wrapper *self = (Wrapper *) object;

  if (self->callee != self->wrapped)
    return PyObject_Vectorcall (self->callee, args, flags, keywords);

  return PyObject_TypeCheck (self->model, &python_zone_type)
             ? python_zone_run (self->model, self->callee, args, flags, keywords)
             : python_span_run (self->model, self->callee, args, flags, keywords);
}

static PyObject *
create_wrapper (PyObject *wrapped, PyObject *callee, PyObject *model)
{
  PyTypeObject *type = PyFunction_Check (wrapped) ? &function_wrapper_type : &wrapper_type;
  Wrapper *self = (Wrapper *) type->tp_alloc (type, 0);

  if (self == NULL)
    return NULL;

  Py_INCREF (wrapped);
  Py_INCREF (callee);
  Py_INCREF (model);
  self->vectorcall = wrapper_call;
  self->wrapped = wrapped;
  self->callee = callee;
  self->model = model;
  return (PyObject *) self;
}

static PyObject *
wrapper_new (PyTypeObject *type, PyObject *args, PyObject *keywords)
{
  PyObject *wrapped;
  PyObject *callee;
  PyObject *model;

  if (!PyArg_ParseTuple (args, "OOO:Wrapper", &wrapped, &callee, &model))
    return NULL;
  if (!PyObject_TypeCheck (model, &python_zone_type) && !PyObject_TypeCheck (model, &python_span_type))
    return PyErr_Format (PyExc_TypeError, "the model must be a Zone or a Span, not %s",
                         Py_TYPE (model)->tp_name);

  return create_wrapper (wrapped, callee, model);
}

/* There is no tp_clear: a cycle through the immutable fields also passes through a mutable object. */
static int
wrapper_traverse (PyObject *object, visitproc visit, void *arg)
{
  const Wrapper *self = (Wrapper *) object;

  Py_VISIT (self->wrapped);
  Py_VISIT (self->callee);
  Py_VISIT (self->model);
  Py_VISIT (self->dict);
  return 0;
}

static void
wrapper_dealloc (PyObject *object)
{
  Wrapper *self = (Wrapper *) object;

  PyObject_GC_UnTrack (object);
  PyObject_ClearWeakRefs (object);
  Py_DECREF (self->wrapped);
  Py_DECREF (self->callee);
  Py_DECREF (self->model);
  Py_XDECREF (self->dict);
  PyObject_GC_Del (object);
}

static PyObject *
wrapper_get_attribute (PyObject *object, PyObject *name)
{
  PyObject *value = PyObject_GenericGetAttr (object, name);

  if (value != NULL || !PyErr_ExceptionMatches (PyExc_AttributeError))
    return value;

  PyErr_Clear ();
  return PyObject_GetAttr (((Wrapper *) object)->wrapped, name);
}

/* A callable object reads its own state, so it gets the assignment. Metadata such as __name__ does not. */
static int
wrapper_set_attribute (PyObject *object, PyObject *name, PyObject *value)
{
  PyObject *wrapped = ((Wrapper *) object)->wrapped;
  bool is_special = PyUnicode_GET_LENGTH (name) > 2 && PyUnicode_READ_CHAR (name, 0) == '_' &&
                    PyUnicode_READ_CHAR (name, 1) == '_';

  return is_special || PyCFunction_Check (wrapped) || PyMethod_Check (wrapped)
             ? PyObject_GenericSetAttr (object, name, value)
             : PyObject_SetAttr (wrapped, name, value);
}

static PyObject *
function_wrapper_bind (PyObject *self, PyObject *instance, PyObject *type)
{
  if (instance != NULL && instance != Py_None)
    return PyMethod_New (self, instance);

  Py_INCREF (self);
  return self;
}

/* Binds as the wrapped object does: an lru_cache becomes a method, and a callable object does not. */
static PyObject *
wrapper_bind (PyObject *object, PyObject *instance, PyObject *type)
{
  const Wrapper *self = (Wrapper *) object;
  descrgetfunc bind = Py_TYPE (self->wrapped)->tp_descr_get;
  PyObject *bound;

  if (bind == NULL)
    return function_wrapper_bind (object, NULL, type);

  bound = bind (self->wrapped, instance, type);
  if (bound == self->wrapped)
    Py_SETREF (bound, function_wrapper_bind (object, NULL, type));
  else if (bound != NULL && PyMethod_Check (bound) && PyMethod_GET_FUNCTION (bound) == self->wrapped)
    Py_SETREF (bound, PyMethod_New (object, PyMethod_GET_SELF (bound)));
  else if (bound != NULL && PyCallable_Check (bound))
    Py_SETREF (bound, python_call_decorator ("wrap", bound, self->model));

  return bound;
}

static PyObject *
wrapper_repr (PyObject *self)
{
  return PyObject_Repr (((Wrapper *) self)->wrapped);
}

static PyObject *
wrapper_reduce (Wrapper *self, PyObject *unused)
{
  return python_call_decorator ("reduce_wrapper", (PyObject *) self, self->model);
}

/* isinstance() consults this, and so inspect.isfunction() does. */
static PyObject *
wrapper_get_class (PyObject *self, void *unused)
{
  return PyObject_GetAttrString (((Wrapper *) self)->wrapped, "__class__");
}

static PyMethodDef wrapper_methods[] = {
  { "__reduce__", PYTHON_METHOD (wrapper_reduce), METH_NOARGS },
  { NULL },
};

static PyGetSetDef wrapper_properties[] = {
  { "__class__", wrapper_get_class },
  { "__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict },
  { NULL },
};

#define WRAPPER_SLOTS                                                                                        \
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 }, .tp_basicsize = sizeof (Wrapper),                              \
  .tp_dealloc = wrapper_dealloc, .tp_traverse = wrapper_traverse,                                            \
  .tp_vectorcall_offset = offsetof (Wrapper, vectorcall), .tp_call = PyVectorcall_Call,                      \
  .tp_dictoffset = offsetof (Wrapper, dict), .tp_weaklistoffset = offsetof (Wrapper, weak_references),       \
  .tp_getattro = wrapper_get_attribute

#define WRAPPER_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL)

static PyTypeObject wrapper_type = {
  WRAPPER_SLOTS,
  .tp_name = "capture._probes.Wrapper",
  .tp_flags = WRAPPER_FLAGS,
  .tp_new = wrapper_new,
  .tp_repr = wrapper_repr,
  .tp_setattro = wrapper_set_attribute,
  .tp_descr_get = wrapper_bind,
  .tp_methods = wrapper_methods,
  .tp_getset = wrapper_properties,
};

/* With this flag, the interpreter calls it as a method without binding it first. */
static PyTypeObject function_wrapper_type = {
  WRAPPER_SLOTS,
  .tp_name = "capture._probes.FunctionWrapper",
  .tp_flags = WRAPPER_FLAGS | Py_TPFLAGS_METHOD_DESCRIPTOR,
  .tp_base = &wrapper_type,
  .tp_setattro = PyObject_GenericSetAttr,
  .tp_descr_get = function_wrapper_bind,
};

bool
python_wrapper_add_types (PyObject *module)
{
  return PyModule_AddType (module, &wrapper_type) == 0 && PyType_Ready (&function_wrapper_type) == 0;
}

PyObject *
python_call_decorator (const char *helper, PyObject *first, PyObject *second)
{
  PyObject *module = PyImport_ImportModule ("capture._decorate");
  PyObject *result = module != NULL ? PyObject_CallMethod (module, helper, "OO", first, second) : NULL;

  Py_XDECREF (module);
  return result;
}

PyObject *
python_decorate (PyObject *model, PyObject *args, PyObject *keywords)
{
  static char *names[] = { "", NULL };
  PyObject *function;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "O:decorator", names, &function))
    return NULL;

  return python_call_decorator ("decorate", function, model);
}

bool
python_is_decoratable (PyObject *object)
{
  return !PyUnicode_Check (object) && (PyCallable_Check (object) || Py_TYPE (object)->tp_descr_get != NULL);
}

PyObject *
python_decorate_with_own_name (PyObject *create_model, PyObject *const *args, PyObject *keywords)
{
  PyObject *module = PyImport_ImportModule ("capture._decorate");
  PyObject *create =
      module != NULL ? PyObject_CallMethod (module, "create_decorator", "O", create_model) : NULL;
  PyObject *result = create != NULL ? PyObject_Vectorcall (create, args, 1, keywords) : NULL;

  Py_XDECREF (module);
  Py_XDECREF (create);
  return result;
}
