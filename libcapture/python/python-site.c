/* Maps an event to its site. Getting the source location from Python costs more than the rest of a zone, so
 * an event's site is the location that first recorded it, cached by name in a lock-free, insert-only table.
 */
#include "python-private.h"

#include <frameobject.h>

#define N_BUCKETS 65536

/* Bounds the table for a program that generates names indefinitely. */
#define MAX_ENTRIES (4 * N_BUCKETS)

typedef struct Entry Entry;
struct Entry
{
  PythonEvent event;
  Py_hash_t hash;
  CaptureImplSite *site;
  Entry *next;
};

static Entry *buckets[N_BUCKETS];
static size_t n_entries;

/* A subclass could run any code when it is hashed or compared. */
PyObject *
python_copy_exact_text (PyObject *text, const char *parameter)
{
  if (PyUnicode_CheckExact (text))
    {
      Py_INCREF (text);
      return text;
    }
  if (PyUnicode_Check (text))
    return PyUnicode_FromObject (text);

  return PyErr_Format (PyExc_TypeError, "the %s must be a str, not %s", parameter, Py_TYPE (text)->tp_name);
}

bool
python_event_init_checked (PythonEvent *self, PyObject *name, PyObject *group)
{
  *self = (PythonEvent){ .name = python_copy_exact_text (name, "name") };
  if (self->name != NULL && group != NULL && (self->group = python_copy_exact_text (group, "group")) == NULL)
    Py_CLEAR (self->name);

  return self->name != NULL;
}

void
python_event_copy (PythonEvent *self, const PythonEvent *other, PyObject *code)
{
  *self =
      (PythonEvent){ other->name, other->group, PyCode_Check (code) ? code : NULL, false, other->attributes };
  Py_INCREF (self->name);
  Py_XINCREF (self->group);
  Py_XINCREF (self->code);
  Py_XINCREF (self->attributes);
}

PyObject *
python_event_describe (const PythonEvent *self)
{
  return PyTuple_Pack (3, self->name, self->group != NULL ? self->group : Py_None,
                       self->attributes != NULL ? self->attributes : Py_None);
}

PyObject *
python_encode (PyObject *text)
{
  return PyUnicode_AsEncodedString (text, "utf-8", "backslashreplace");
}

static bool
is_own_frame (PyFrameObject *frame)
{
  PyObject *globals = PyObject_GetAttrString ((PyObject *) frame, "f_globals");
  PyObject *package = globals != NULL ? python_get_dict_item (globals, "__package__") : NULL;
  bool is_own = package != NULL && PyUnicode_Check (package) &&
                PyUnicode_CompareWithASCIIString (package, "capture") == 0;

  Py_XDECREF (globals);
  Py_XDECREF (package);
  PyErr_Clear ();
  return is_own;
}

/* The innermost code outside this package, or NULL if Python was called straight from C. */
static PyCodeObject *
find_caller (int *line)
{
  PyFrameObject *frame = PyEval_GetFrame ();
  PyCodeObject *code;

  Py_XINCREF (frame);
  while (frame != NULL && is_own_frame (frame))
    Py_SETREF (frame, PyFrame_GetBack (frame));
  if (frame == NULL)
    return NULL;

  code = PyFrame_GetCode (frame);
  *line = PyFrame_GetLineNumber (frame);
  Py_DECREF (frame);
  return code;
}

static CaptureImplSite *
make_site (const PythonEvent *self, uint32_t kind)
{
  int line = self->code != NULL ? ((PyCodeObject *) self->code)->co_firstlineno : 0;
  PyCodeObject *caller = self->code == NULL ? find_caller (&line) : NULL;
  const PyCodeObject *code = self->code != NULL ? (PyCodeObject *) self->code : caller;
  PyObject *group = self->group != NULL ? python_encode (self->group) : NULL;
  PyObject *name = python_encode (self->name);
  PyObject *file = code != NULL ? python_encode (code->co_filename) : NULL;
  PyObject *function = code != NULL ? python_encode (code->co_name) : NULL;
  const CaptureImplSite model = { 0,
                                  kind,
                                  line > 0 ? (uint32_t) line : 0,
                                  python_get_bytes_text (group),
                                  "",
                                  python_get_bytes_text (file),
                                  self->is_function ? CAPTURE_IMPL_SAME_AS_NAME
                                                    : python_get_bytes_text (function) };
  CaptureImplSite *site = capture_impl_v1_name_site (&model, python_get_bytes_text (name), SIZE_MAX);

  Py_XDECREF (caller);
  Py_XDECREF (group);
  Py_XDECREF (name);
  Py_XDECREF (file);
  Py_XDECREF (function);
  PyErr_Clear ();
  return site;
}

/* A literal is always the same object, so most comparisons end at the addresses. Either may be NULL. */
static bool
is_same_text (PyObject *a, PyObject *b)
{
  return a == b || (a != NULL && b != NULL && PyUnicode_Compare (a, b) == 0);
}

/* Two threads may both insert one event, which is harmless. */
static void
insert_entry (Entry **bucket, const PythonEvent *event, Py_hash_t hash, CaptureImplSite *site)
{
  Entry *entry = __atomic_load_n (&n_entries, __ATOMIC_RELAXED) < MAX_ENTRIES ? malloc (sizeof *entry) : NULL;

  if (entry == NULL)
    return;

  __atomic_fetch_add (&n_entries, 1, __ATOMIC_RELAXED);
  *entry = (Entry){ .hash = hash, .site = site, .next = __atomic_load_n (bucket, __ATOMIC_RELAXED) };
  python_event_copy (&entry->event, &(PythonEvent){ event->name, event->group }, Py_None);
  while (!__atomic_compare_exchange_n (bucket, &entry->next, entry, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;
}

CaptureImplSite *
python_event_find_function_site (const PythonEvent *self, CaptureImplSite **cached)
{
  CaptureImplSite *site;

  if (!capture_impl_is_recording ())
    return NULL;

  python_thread_ensure_name ();
  site = __atomic_load_n (cached, __ATOMIC_ACQUIRE);
  if (site == NULL)
    {
      site = make_site (self, CAPTURE_IMPL_SITE_SCOPE);
      __atomic_store_n (cached, site, __ATOMIC_RELEASE);
    }

  return site;
}

CaptureImplSite *
python_event_look_up_site (const PythonEvent *self, uint32_t kind)
{
  CaptureImplSite *site;
  Entry **bucket;
  Py_hash_t hash;

  python_thread_ensure_name ();
  hash = PyUnicode_Type.tp_hash (self->name);
  bucket = &buckets[((size_t) hash + kind) % N_BUCKETS];
  for (const Entry *entry = __atomic_load_n (bucket, __ATOMIC_ACQUIRE); entry != NULL; entry = entry->next)
    if (entry->hash == hash && entry->site->kind == kind && is_same_text (entry->event.name, self->name) &&
        is_same_text (entry->event.group, self->group))
      return entry->site;

  site = make_site (self, kind);
  insert_entry (bucket, self, hash, site);
  return site;
}
