/* capture.Span: an async span, as a context manager, a decorator, or an object to start and stop. In an
 * asyncio task, a block or a call is a zone of that task instead, and so has a parent. */
#include "python-arguments.h"
#include "python-task.h"

/* One execution. At most one of the two is recorded. */
typedef struct
{
  CaptureImplSpan span;
  PythonScope scope;
} Execution;

typedef struct
{
  PyObject ob_base;
  PythonEvent event;
  Execution execution;
  bool is_open;
} Span;

/* Takes over @event. */
static PyObject *
create_span (PyTypeObject *type, PythonEvent *event)
{
  Span *self = type == &python_span_type ? PyObject_New (Span, type) : (Span *) type->tp_alloc (type, 0);

  if (self == NULL)
    {
      python_event_clear (event);
      return NULL;
    }

  self->event = *event;
  self->execution.span.recording.epoch = self->execution.scope.recording.epoch = 0;
  self->is_open = false;
  return (PyObject *) self;
}

static PyObject *
span_vectorcall (PyObject *type, PyObject *const *args, size_t flags, PyObject *keywords)
{
  PythonEvent event;

  if (PyVectorcall_NARGS (flags) != 1)
    return PyErr_Format (PyExc_TypeError, "span() takes one positional argument: a name or a function");
  if (!PyUnicode_CheckExact (args[0]) && python_is_decoratable (args[0]))
    return python_decorate_with_own_name (type, args, keywords);

  return python_parse_event (&event, args[0], args + 1, keywords)
             ? create_span ((PyTypeObject *) type, &event)
             : NULL;
}

/* For subclasses, which do not inherit tp_vectorcall. */
static PyObject *
span_new (PyTypeObject *type, PyObject *args, PyObject *keywords)
{
  PyObject *model = PyVectorcall_Call ((PyObject *) &python_span_type, args, keywords);
  PythonEvent event;

  if (model == NULL || !Py_IS_TYPE (model, &python_span_type))
    return model;

  python_event_copy (&event, &((Span *) model)->event, Py_None);
  Py_DECREF (model);
  return create_span (type, &event);
}

static void
span_dealloc (PyObject *self)
{
  python_event_clear (&((Span *) self)->event);
  Py_TYPE (self)->tp_free (self);
}

static bool
is_zone (const Execution *execution)
{
  return execution->scope.recording.epoch != 0;
}

static PythonTarget
get_target (const Execution *execution)
{
  return is_zone (execution) ? (PythonTarget){ &execution->scope }
                             : (PythonTarget){ .span = &execution->span };
}

/* Does nothing if nobody is recording. */
static void
begin_execution (Execution *execution, const PythonEvent *event, bool is_block)
{
  bool is_in_task =
      is_block && capture_impl_read_active_epoch () != 0 && python_task_get_stack (true) != NULL;
  CaptureImplSite *site =
      python_event_find_site (event, is_in_task ? CAPTURE_IMPL_SITE_SCOPE : CAPTURE_IMPL_SITE_START_ID);

  if (site == NULL)
    return;

  if (is_in_task)
    python_scope_enter (&execution->scope, site, PyThreadState_Get ());
  else
    capture_impl_span_start (&execution->span, site);
  if (event->attributes != NULL)
    python_emit_attributes (get_target (execution), event->attributes);
}

/* @kind is STOP_ID or CANCEL_ID. A zone cannot be discarded, so it is marked. */
static void
end_execution (Execution *execution, uint32_t kind)
{
  if (is_zone (execution))
    {
      PyObject *attributes =
          kind == CAPTURE_IMPL_SITE_CANCEL_ID ? Py_BuildValue ("sO", "cancelled", Py_True) : NULL;

      if (attributes != NULL)
        python_emit_attributes (get_target (execution), attributes);
      Py_XDECREF (attributes);
      python_scope_leave (&execution->scope);
      execution->scope.recording.epoch = 0;
    }

  capture_impl_span_emit (&execution->span, kind, 0);
}

PyObject *
python_span_run (PyObject *model, PyObject *function, PyObject *const *args, size_t flags, PyObject *keywords)
{
  Execution execution = { 0 };
  PyObject *result;

  begin_execution (&execution, &((Span *) model)->event, true);
  result = PyObject_Vectorcall (function, args, flags, keywords);
  if (result == NULL)
    python_mark_raised_exception (get_target (&execution));
  end_execution (&execution, CAPTURE_IMPL_SITE_STOP_ID);

  return result;
}

static PyObject *
begin_span (Span *self, bool is_block)
{
  bool was_open;

  Py_BEGIN_CRITICAL_SECTION (self);
  was_open = self->is_open;
  self->is_open = true;
  if (!was_open && capture_impl_read_active_epoch () != 0)
    {
      Execution execution = { 0 };

      begin_execution (&execution, &self->event, is_block);
      self->execution = execution;
    }
  Py_END_CRITICAL_SECTION ();

  if (was_open)
    return PyErr_Format (PyExc_RuntimeError, "the span %R is open already; call span() again for each use",
                         self->event.name);

  Py_INCREF (self);
  return (PyObject *) self;
}

static PyObject *
span_start (Span *self, PyObject *unused)
{
  return begin_span (self, false);
}

static PyObject *
span_enter (Span *self, PyObject *unused)
{
  return begin_span (self, true);
}

/* Returns a copy, which other threads do not modify. */
static Execution
read_execution (Span *self)
{
  Execution execution;

  Py_BEGIN_CRITICAL_SECTION (self);
  execution = self->execution;
  Py_END_CRITICAL_SECTION ();

  return execution;
}

static PyObject *
end_span (Span *self, uint32_t kind)
{
  Py_BEGIN_CRITICAL_SECTION (self);
  end_execution (&self->execution, kind);
  self->is_open = false;
  Py_END_CRITICAL_SECTION ();

  Py_RETURN_NONE;
}

static PyObject *
span_stop (Span *self, PyObject *unused)
{
  return end_span (self, CAPTURE_IMPL_SITE_STOP_ID);
}

static PyObject *
span_cancel (Span *self, PyObject *unused)
{
  return end_span (self, CAPTURE_IMPL_SITE_CANCEL_ID);
}

static PyObject *
span_exit (Span *self, PyObject *const *args, Py_ssize_t n_args)
{
  if (n_args > 0 && args[0] != Py_None)
    {
      Execution execution = read_execution (self);

      python_mark_exception (get_target (&execution), args[0]);
    }

  return span_stop (self, NULL);
}

static PyObject *
span_async_enter (Span *self, PyObject *unused)
{
  return python_create_awaitable (span_enter (self, NULL));
}

static PyObject *
span_async_exit (Span *self, PyObject *const *args, Py_ssize_t n_args)
{
  return python_create_awaitable (span_exit (self, args, n_args));
}

static PyObject *
span_data (Span *self, PyObject *value)
{
  Execution execution = read_execution (self);
  CaptureImplValue number;

  if (is_zone (&execution))
    return python_zone_add_data (&self->event, &execution.scope, value);
  if (!python_parse_number (value, &number))
    return NULL;

  capture_impl_span_emit (&execution.span,
                          number.type == CAPTURE_IMPL_TYPE_REAL ? CAPTURE_IMPL_SITE_DATA_ID_REAL
                                                                : CAPTURE_IMPL_SITE_DATA_ID,
                          (int64_t) number.word);
  Py_RETURN_NONE;
}

static PyObject *
span_attribute (Span *self, PyObject *const *args, Py_ssize_t n_args)
{
  Execution execution = read_execution (self);

  return python_set_attribute (get_target (&execution), args, n_args);
}

static PyObject *
span_copy (Span *self, PyObject *code)
{
  PythonEvent event;

  python_event_copy (&event, &self->event, code);
  return create_span (Py_TYPE (self), &event);
}

static PyObject *
span_describe (Span *self, PyObject *unused)
{
  return python_event_describe (&self->event);
}

static PyMethodDef span_methods[] = {
  { "start", PYTHON_METHOD (span_start), METH_NOARGS,
    "start($self, /)\n--\n\nBegin the span, and return it." },
  { "stop", PYTHON_METHOD (span_stop), METH_NOARGS,
    "stop($self, /)\n--\n\nEnd the span, from any thread or task." },
  { "cancel", PYTHON_METHOD (span_cancel), METH_NOARGS,
    "cancel($self, /)\n--\n\nEnd the span, and leave it out of the recording." },
  { "data", PYTHON_METHOD (span_data), METH_O,
    "data($self, value, /)\n--\n\nPut a number on the open span." },
  { "attribute", PYTHON_METHOD (span_attribute), METH_FASTCALL,
    "attribute($self, key, value, /)\n--\n\nSet an attribute of the open span." },
  { "__enter__", PYTHON_METHOD (span_enter), METH_NOARGS, "__enter__($self, /)\n--\n\n" },
  { "__exit__", PYTHON_METHOD (span_exit), METH_FASTCALL, "__exit__($self, /, *exception)\n--\n\n" },
  { "__aenter__", PYTHON_METHOD (span_async_enter), METH_NOARGS, "__aenter__($self, /)\n--\n\n" },
  { "__aexit__", PYTHON_METHOD (span_async_exit), METH_FASTCALL, "__aexit__($self, /, *exception)\n--\n\n" },
  { "_copy", PYTHON_METHOD (span_copy), METH_O,
    "_copy($self, code, /)\n--\n\nA new span of the same event, placed where the code object is." },
  { "_describe", PYTHON_METHOD (span_describe), METH_NOARGS,
    "_describe($self, /)\n--\n\nThe name, the group, and the attributes' alternating keys and values." },
  { NULL },
};

PyTypeObject python_span_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture.Span",
  .tp_doc = "Span(name, /, *, group='', **attributes)\n--\n\n"
            "An async span: it may overlap others, hold an await, and end on another thread.\n\n"
            "Use it in `with` or `async with`, as a decorator, or through start() and stop().",
  .tp_basicsize = sizeof (Span),
  .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
  .tp_new = span_new,
  .tp_vectorcall = span_vectorcall,
  .tp_dealloc = span_dealloc,
  .tp_call = python_decorate,
  .tp_methods = span_methods,
};

static PyObject *
call_enter (PyObject *bound, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return span_enter ((Span *) ((PythonBound *) bound)->self, NULL);
}

static PyObject *
call_exit (PyObject *bound, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return span_exit ((Span *) ((PythonBound *) bound)->self, args, PyVectorcall_NARGS (flags));
}

bool
python_span_add_type (PyObject *module)
{
  return PyModule_AddType (module, &python_span_type) == 0 &&
         python_install_fast_method (&python_span_type, "__enter__", call_enter) &&
         python_install_fast_method (&python_span_type, "__exit__", call_exit);
}
