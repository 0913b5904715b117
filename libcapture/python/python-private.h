/* Internal interfaces of the capture._probes module. All of it runs with an attached thread state, but in a
 * free-threaded interpreter that excludes no other thread: an object's mutable fields need a critical
 * section, and other shared state is atomic or thread-local.
 *
 * Arguments are validated whether or not a recording is active, and code that runs only while recording never
 * raises, so a program behaves the same either way. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

#include "capture-span-impl.h"

#if PY_VERSION_HEX < 0x030d0000
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* Whether the GIL protects the lists of freed objects. */
#ifdef Py_GIL_DISABLED
#define PYTHON_HAS_FREE_LISTS false
#else
#define PYTHON_HAS_FREE_LISTS true
#endif

/* For a method table, which holds functions of several types under one. */
#define PYTHON_METHOD(function) ((PyCFunction) (void (*) (void)) (function))

/* Identifies an event. It owns its references. */
typedef struct
{
  PyObject *name;
  PyObject *group;      /* NULL for none */
  PyObject *code;       /* of a decorated function; NULL to use the caller's source location */
  bool is_function;     /* it is named after @code, and distinct from other functions of that name */
  PyObject *attributes; /* a tuple of alternating keys and plain values, or NULL */
} PythonEvent;

/* Only identifies the running function. PyEval_GetFrame() would allocate a frame object. */
static inline const void *
python_get_frame (const PyThreadState *thread)
{
#if PY_VERSION_HEX >= 0x030d0000
  return thread->current_frame;
#elif PY_VERSION_HEX >= 0x030b0000
  return thread->cframe->current_frame;
#else
  return thread->frame;
#endif
}

/* Returns a new reference, or NULL without an exception. It runs no Python code, even for a subclass. */
static inline PyObject *
python_get_dict_item (PyObject *dict, const char *key)
{
  PyObject *item = NULL;

#if PY_VERSION_HEX >= 0x030d0000
  if (PyDict_GetItemStringRef (dict, key, &item) < 0)
    PyErr_Clear ();
#else
  item = PyDict_GetItemString (dict, key);
  Py_XINCREF (item);
#endif
  return item;
}

static inline const char *
python_get_bytes_text (PyObject *bytes)
{
  return bytes != NULL ? PyBytes_AS_STRING (bytes) : "";
}

/* python-site.c */

/* Returns an exact str, or NULL with a TypeError that names @parameter. */
PyObject *python_copy_exact_text (PyObject *text, const char *parameter);

bool python_event_init_checked (PythonEvent *self, PyObject *name, PyObject *group);

/* Returns false, with a TypeError, unless @name is a str and @group is one or NULL. */
static inline bool
python_event_init (PythonEvent *self, PyObject *name, PyObject *group)
{
  if (!PyUnicode_CheckExact (name) || group != NULL)
    return python_event_init_checked (self, name, group);

  Py_INCREF (name);
  *self = (PythonEvent) { name };
  return true;
}

static inline void
python_event_clear (PythonEvent *self)
{
  Py_CLEAR (self->name);
  Py_CLEAR (self->group);
  Py_CLEAR (self->code);
  Py_CLEAR (self->attributes);
}

void python_event_copy (PythonEvent *self, const PythonEvent *other, PyObject *code);

/* Returns a tuple of the name, the group or None, and the attributes or None. */
PyObject *python_event_describe (const PythonEvent *self);

CaptureImplSite *python_event_look_up_site (const PythonEvent *self, uint32_t kind);

/* The event's site of this @kind, or NULL if nobody is recording. It lasts as long as the process. */
static inline CaptureImplSite *
python_event_find_site (const PythonEvent *self, uint32_t kind)
{
  return capture_impl_is_recording () ? python_event_look_up_site (self, kind) : NULL;
}

/* The same for the zone of a function, which the table by name cannot hold. @cached starts as NULL. */
CaptureImplSite *python_event_find_function_site (const PythonEvent *self, CaptureImplSite **cached);

/* UTF-8, with lone surrogates spelled out. Returns a bytes object, or NULL with an exception. */
PyObject *python_encode (PyObject *text);

/* python-thread.c */

/* Gives the calling thread its Python name, once in each process. Returns false if a new thread has none yet.
 * It runs no Python code. */
bool python_thread_ensure_name (void);

/* Names this process in the recording after a multiprocessing.Process. */
void python_process_set_name (PyObject *process);
PyObject *python_set_thread_name (PyObject *module, PyObject *name);

/* python-bind.c */

typedef struct
{
  PyObject ob_base;
  vectorcallfunc call;
  PyObject *self;
} PythonBound;

/* Returns a PythonBound of @self that runs @call, or NULL with an exception. */
PyObject *python_create_callable (PyObject *self, vectorcallfunc call);

/* Makes the method @name of an instance a PythonBound that runs @call. The garbage collector does not see it,
 * so instances must hold nothing that could lead back to it. */
bool python_install_fast_method (PyTypeObject *type, const char *name, vectorcallfunc call);

/* python-scope.c */

typedef struct
{
  CaptureImplScope scope;
  CaptureImplRecording recording; /* that has its begin */
  bool is_suspendable;
} PythonScope;

/* @site is NULL if nobody is recording. @thread is the current one. */
void python_scope_enter (PythonScope *self, CaptureImplSite *site, const PyThreadState *thread);

/* The same for one interval in which @generator runs, or for a block if that is NULL. In an asyncio task it
 * continues the previous interval's zone, if a zone inside that is still open. */
void python_scope_resume (PythonScope *self,
                          CaptureImplSite *site,
                          const PyThreadState *thread,
                          const void *generator);
void python_scope_leave (const PythonScope *self);

/* Takes the zones that began in coroutines, outside any recorded task, off the thread's stack. */
void python_scope_detach_coroutine_zones (void);

/* python-gc.c. Returns false with an exception. */
bool python_gc_init (void);

/* python-value.c */

/* Returns the plain value that represents @object. Fails only with an exception such as KeyboardInterrupt. */
PyObject *python_convert_value (PyObject *object);

/* These never fail. The result is valid while the argument and @storage, a new reference or NULL, live. */
CaptureImplValue python_borrow_value (PyObject *plain_value, PyObject **storage);
CaptureImplValue python_borrow_text (PyObject *text, PyObject **storage);

/* Accepts a 64-bit integer or a real. Returns false with an exception. */
bool python_parse_number (PyObject *object, CaptureImplValue *number);

/* The qualified name, with the module unless that is implicit. It runs no Python code. */
PyObject *python_get_type_name (PyTypeObject *type);

/* python-attribute.c */

/* The owner of an attribute. With neither field, it is the thread's innermost zone. */
typedef struct
{
  const PythonScope *scope;
  const CaptureImplSpan *span;
} PythonTarget;

bool python_attribute_init_module (void);

/* Sets the group and the attributes from keyword arguments. On failure, clears @self. */
bool python_event_parse_keywords (PythonEvent *self, PyObject *const *values, PyObject *keywords);

/* @attributes are those of a PythonEvent. */
void python_emit_attributes (PythonTarget target, PyObject *attributes);

/* Implements attribute(key, value). */
PyObject *python_set_attribute (PythonTarget target, PyObject *const *args, Py_ssize_t n_args);

/* Sets the attribute "exception" to the name of @type, unless that only ends an iteration. */
void python_mark_exception (PythonTarget target, PyObject *type);

/* The same for the exception that is being raised, which it preserves. */
void python_mark_raised_exception (PythonTarget target);

/* python-zone.c */
extern PyTypeObject python_zone_type;
bool python_zone_add_type (PyObject *module);
PyObject *python_zone (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords);

/* PyObject_Vectorcall() inside a zone like @model. */
PyObject *python_zone_run (PyObject *model,
                           PyObject *function,
                           PyObject *const *args,
                           size_t flags,
                           PyObject *keywords);

/* Implements data(value). @event is that of @scope. */
PyObject *python_zone_add_data (const PythonEvent *event, const PythonScope *scope, PyObject *value);

/* python-span.c */
extern PyTypeObject python_span_type;
bool python_span_add_type (PyObject *module);

/* PyObject_Vectorcall() inside a span like @model. */
PyObject *python_span_run (PyObject *model,
                           PyObject *function,
                           PyObject *const *args,
                           size_t flags,
                           PyObject *keywords);

/* python-awaitable.c */
extern PyTypeObject python_awaitable_type;

/* Takes over @result, which must not be a tuple. If it is NULL, returns NULL. */
PyObject *python_create_awaitable (PyObject *result);

/* python-timer.c */
bool python_timer_add_type (PyObject *module);

/* python-wrapper.c */
bool python_wrapper_add_types (PyObject *module);

/* Calls @helper of capture._decorate, which is imported only by programs that decorate. */
PyObject *python_call_decorator (const char *helper, PyObject *first, PyObject *second);

/* The tp_call of a Zone and a Span. */
PyObject *python_decorate (PyObject *model, PyObject *args, PyObject *keywords);

/* Whether @object, given instead of a name, is a callable or a descriptor. */
bool python_is_decoratable (PyObject *object);

/* Decorates the first of @args with the result of @create_model for its name and @keywords. */
PyObject *python_decorate_with_own_name (PyObject *create_model, PyObject *const *args, PyObject *keywords);

/* python-signals.c */
extern PyMethodDef python_signal_functions[];

/* python-tracer.c */
extern PyMethodDef python_tracer_functions[];
