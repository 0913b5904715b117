/* capture.zone() and its Zone. */
#include "python-arguments.h"

/* One `with` statement that is inside a Zone. */
typedef struct
{
  PythonScope scope;
  const void *frame;
  const void *generator;
} Entry;

typedef struct
{
  PyObject ob_base;
  PythonEvent event;
  CaptureImplSite *function_site;

  /* Recursion, threads and tasks may all be inside one object. */
  Entry *entries; /* in the order of their begins */
  size_t n_entries;
  size_t capacity;
  Entry first_entry; /* the initial storage */

  /* The `with` statements that began while there was neither a recording nor an entry. They need no entry. */
  size_t n_idle_entries;
} Zone;

/* Most zones live for one `with`, so the one that was freed last is kept for the next. */
static Zone *free_zone;

/* Takes over @event. */
static inline PyObject *
zone_new (PythonEvent *event)
{
  Zone *self = free_zone;

  if (self != NULL)
    {
      free_zone = NULL;
      PyObject_Init ((PyObject *) self, &python_zone_type);
    }
  else
    {
      self = PyObject_New (Zone, &python_zone_type);
    }

  if (self == NULL)
    {
      python_event_clear (event);
      return NULL;
    }

  self->event = *event;
  self->function_site = NULL;
  self->entries = &self->first_entry;
  self->n_entries = 0;
  self->capacity = 1;
  self->n_idle_entries = 0;
  return (PyObject *) self;
}

static void
zone_dealloc (PyObject *object)
{
  Zone *self = (Zone *) object;

  python_event_clear (&self->event);
  if (self->entries != &self->first_entry)
    PyMem_Free (self->entries);
  if (PYTHON_HAS_FREE_LISTS && free_zone == NULL)
    free_zone = self;
  else
    PyObject_Free (object);
}

static bool
grow_entries (Zone *self)
{
  Entry *entries = PyMem_New (Entry, 2 * self->capacity);

  if (entries == NULL)
    return false;

  memcpy (entries, self->entries, self->n_entries * sizeof *entries);
  if (self->entries != &self->first_entry)
    PyMem_Free (self->entries);
  self->entries = entries;
  self->capacity *= 2;

  return true;
}

static inline CaptureImplSite *
find_site (Zone *self)
{
  return self->event.is_function ? python_event_find_function_site (&self->event, &self->function_site)
                                 : python_event_find_site (&self->event, CAPTURE_IMPL_SITE_SCOPE);
}

static void
emit_own_attributes (const Zone *self, const PythonScope *scope)
{
  if (self->event.attributes != NULL)
    python_emit_attributes ((PythonTarget){ scope }, self->event.attributes);
}

__attribute__ ((noinline)) static bool
add_entry (Zone *self)
{
  /* First, because it can run Python code, and so other threads. */
  CaptureImplSite *site = find_site (self);
  const PyThreadState *thread = PyThreadState_Get ();
  Entry *entry = NULL;
  PythonScope scope;

  Py_BEGIN_CRITICAL_SECTION (self);
  if (self->n_entries < self->capacity || grow_entries (self))
    {
      entry = &self->entries[self->n_entries++];
      entry->frame = python_get_frame (thread);
      entry->generator = thread->exc_info;
      python_scope_enter (&entry->scope, site, thread);
      if (self->event.attributes != NULL)
        scope = entry->scope;
    }
  Py_END_CRITICAL_SECTION ();

  if (entry != NULL)
    emit_own_attributes (self, &scope);
  return entry != NULL;
}

static inline PyObject *
zone_enter (Zone *self, PyObject *unused)
{
  bool is_idle = capture_impl_read_active_epoch () == 0;

  if (is_idle)
    {
      Py_BEGIN_CRITICAL_SECTION (self);
      is_idle = self->n_entries == 0;
      self->n_idle_entries += is_idle;
      Py_END_CRITICAL_SECTION ();
    }

  if (!is_idle && !add_entry (self))
    return PyErr_NoMemory ();

  Py_INCREF (self);
  return (PyObject *) self;
}

/* Returns the latest entry of the running function, or else of its generator or thread. Failing that, the
 * block began idle if any did, which gives NULL, or else it is the latest of all. */
static Entry *
find_entry (const Zone *self)
{
  const PyThreadState *thread;
  Entry *best = NULL;

  if (self->n_entries == 0)
    return NULL;
  if (self->n_entries == 1 && self->n_idle_entries == 0)
    return self->entries;

  thread = PyThreadState_Get ();
  for (size_t i = self->n_entries; i-- > 0;)
    {
      Entry *entry = &self->entries[i];

      if (entry->generator == thread->exc_info && entry->frame == python_get_frame (thread))
        return entry;
      if (entry->generator == thread->exc_info && best == NULL)
        best = entry;
    }

  return best != NULL || self->n_idle_entries > 0 ? best : &self->entries[self->n_entries - 1];
}

/* Returns a copy of the running block's scope, or zeros if it is not recorded. */
static PythonScope
read_scope (Zone *self)
{
  PythonScope scope = { 0 };
  const Entry *entry;

  Py_BEGIN_CRITICAL_SECTION (self);
  entry = find_entry (self);
  if (entry != NULL)
    scope = entry->scope;
  Py_END_CRITICAL_SECTION ();

  return scope;
}

/* Returns false if the running block has no entry. */
__attribute__ ((noinline)) static bool
remove_entry (Zone *self)
{
  Entry *entry = find_entry (self);
  const Entry *last;

  if (entry == NULL)
    return false;

  last = &self->entries[--self->n_entries];
  python_scope_leave (&entry->scope);
  if (entry != last)
    memmove (entry, entry + 1, (size_t) (last - entry) * sizeof *entry);
  return true;
}

__attribute__ ((noinline)) static void
mark_exception (Zone *self, PyObject *type)
{
  PythonScope scope = read_scope (self);

  python_mark_exception ((PythonTarget){ &scope }, type);
}

static inline PyObject *
zone_exit (Zone *self, PyObject *const *args, Py_ssize_t n_args)
{
  if (n_args > 0 && args[0] != Py_None)
    mark_exception (self, args[0]);

  Py_BEGIN_CRITICAL_SECTION (self);
  if ((self->n_entries == 0 || !remove_entry (self)) && self->n_idle_entries > 0)
    self->n_idle_entries--;
  Py_END_CRITICAL_SECTION ();

  Py_RETURN_NONE;
}

/* @generator is the one that @function resumes, or NULL. */
static inline PyObject *
run_in_zone (Zone *self,
             const void *generator,
             PyObject *function,
             PyObject *const *args,
             size_t flags,
             PyObject *keywords)
{
  PythonScope scope;
  PyObject *result;

  if (capture_impl_read_active_epoch () == 0)
    return PyObject_Vectorcall (function, args, flags, keywords);

  python_scope_resume (&scope, find_site (self), PyThreadState_Get (), generator);
  emit_own_attributes (self, &scope);
  result = PyObject_Vectorcall (function, args, flags, keywords);
  if (result == NULL)
    python_mark_raised_exception ((PythonTarget){ &scope });
  python_scope_leave (&scope);

  return result;
}

PyObject *
python_zone_run (PyObject *model, PyObject *function, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return run_in_zone ((Zone *) model, NULL, function, args, flags, keywords);
}

static PyObject *
zone_run (PyObject *self, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  if (n_args < 1)
    return PyErr_Format (PyExc_TypeError, "_run() needs a function");

  return run_in_zone ((Zone *) self, PyCFunction_Check (args[0]) ? PyCFunction_GET_SELF (args[0]) : NULL,
                      args[0], args + 1, (size_t) n_args - 1, keywords);
}

static PyObject *
zone_copy (Zone *self, PyObject *args)
{
  PythonEvent event;
  PyObject *code;
  int is_function;

  if (!PyArg_ParseTuple (args, "Op:_copy", &code, &is_function))
    return NULL;

  python_event_copy (&event, &self->event, code);
  event.is_function = is_function && event.code != NULL;
  return zone_new (&event);
}

static PyObject *
zone_clone (Zone *self, PyObject *unused)
{
  PythonEvent event;
  Zone *clone;

  /* This fills the cache that the clone inherits. */
  find_site (self);
  python_event_copy (&event, &self->event, self->event.code != NULL ? self->event.code : Py_None);
  event.is_function = self->event.is_function;
  clone = (Zone *) zone_new (&event);
  if (clone != NULL)
    clone->function_site = __atomic_load_n (&self->function_site, __ATOMIC_ACQUIRE);

  return (PyObject *) clone;
}

static PyObject *
zone_describe (Zone *self, PyObject *unused)
{
  return python_event_describe (&self->event);
}

PyObject *
python_zone_add_data (const PythonEvent *event, const PythonScope *scope, PyObject *value)
{
  CaptureImplValue number;
  CaptureImplSite *site;

  if (!python_parse_number (value, &number))
    return NULL;
  if (!capture_impl_is_recording_active (&scope->recording))
    Py_RETURN_NONE;

  site = python_event_find_site (event, number.type == CAPTURE_IMPL_TYPE_REAL ? CAPTURE_IMPL_SITE_DATA_REAL
                                                                              : CAPTURE_IMPL_SITE_DATA);
  if (site != NULL)
    capture_impl_v1_emit_words (site, (const uint64_t[]){ number.word, scope->scope.id.start_ticks }, 2);

  Py_RETURN_NONE;
}

static PyObject *
zone_data (Zone *self, PyObject *value)
{
  PythonScope scope = read_scope (self);

  return python_zone_add_data (&self->event, &scope, value);
}

static PyObject *
zone_attribute (Zone *self, PyObject *const *args, Py_ssize_t n_args)
{
  PythonScope scope = read_scope (self);

  return python_set_attribute ((PythonTarget){ &scope }, args, n_args);
}

static PyObject *
decorate_with_own_name (PyObject *module, PyObject *const *args, PyObject *keywords)
{
  PyObject *create_model = PyObject_GetAttrString (module, "zone");
  PyObject *result =
      create_model != NULL ? python_decorate_with_own_name (create_model, args, keywords) : NULL;

  Py_XDECREF (create_model);
  return result;
}

PyObject *
python_zone (PyObject *module, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  PythonEvent event;

  if (n_args != 1)
    return PyErr_Format (PyExc_TypeError, "zone() takes one positional argument: a name or a function");
  if (!PyUnicode_CheckExact (args[0]) && python_is_decoratable (args[0]))
    return decorate_with_own_name (module, args, keywords);

  return python_parse_event (&event, args[0], args + 1, keywords) ? zone_new (&event) : NULL;
}

static PyMethodDef zone_methods[] = {
  { "__enter__", PYTHON_METHOD (zone_enter), METH_NOARGS, "__enter__($self, /)\n--\n\n" },
  { "__exit__", PYTHON_METHOD (zone_exit), METH_FASTCALL, "__exit__($self, /, *exception)\n--\n\n" },
  { "data", PYTHON_METHOD (zone_data), METH_O,
    "data($self, value, /)\n--\n\nPut a number on the open zone." },
  { "attribute", PYTHON_METHOD (zone_attribute), METH_FASTCALL,
    "attribute($self, key, value, /)\n--\n\nSet an attribute of the open zone." },
  { "_clone", PYTHON_METHOD (zone_clone), METH_NOARGS,
    "_clone($self, /)\n--\n\nThe same event, with no open block." },
  { "_describe", PYTHON_METHOD (zone_describe), METH_NOARGS,
    "_describe($self, /)\n--\n\nThe name, the group, and the attributes' alternating keys and values." },
  { "_run", PYTHON_METHOD (zone_run), METH_FASTCALL | METH_KEYWORDS,
    "_run($self, function, /, *args, **kwargs)\n--\n\nCall the function inside the zone." },
  { "_copy", PYTHON_METHOD (zone_copy), METH_VARARGS,
    "_copy($self, code, is_function, /)\n--\n\nThe same event, placed where the code object is." },
  { NULL },
};

PyTypeObject python_zone_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture.Zone",
  .tp_doc = "What zone() returns: a context manager, and a decorator.",
  .tp_basicsize = sizeof (Zone),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_dealloc = zone_dealloc,
  .tp_call = python_decorate,
  .tp_methods = zone_methods,
};

static PyObject *
call_enter (PyObject *bound, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return zone_enter ((Zone *) ((PythonBound *) bound)->self, NULL);
}

static PyObject *
call_exit (PyObject *bound, PyObject *const *args, size_t flags, PyObject *keywords)
{
  return zone_exit ((Zone *) ((PythonBound *) bound)->self, args, PyVectorcall_NARGS (flags));
}

bool
python_zone_add_type (PyObject *module)
{
  return PyModule_AddType (module, &python_zone_type) == 0 &&
         python_install_fast_method (&python_zone_type, "__enter__", call_enter) &&
         python_install_fast_method (&python_zone_type, "__exit__", call_exit);
}
