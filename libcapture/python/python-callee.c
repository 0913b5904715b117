/* Names the functions that the tracer sees, applies its patterns, and caches the result: in the code object,
 * or for a C function in a lock-free, insert-only table. */
#include "python-tracer.h"

#include <fnmatch.h>

#if PY_VERSION_HEX < 0x030c0000
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#endif

#define N_BUCKETS 4096

typedef struct Entry Entry;
struct Entry
{
  PythonCallee callee;
  const PyMethodDef *method;
  const char *name; /* only compared: a binding generator may reuse a freed PyMethodDef */
  Entry *next;
};

static Entry *buckets[N_BUCKETS];
static Py_ssize_t extra_index = -1;

/* Their calls would never end, since they replace the process or the hook. */
static const char *const untraceable_names[] = { "posix._exit", "posix.execv", "posix.execve",
                                                 "sys.setprofile" };

bool
python_callees_init (void)
{
  if (extra_index < 0)
    extra_index = PyUnstable_Eval_RequestCodeExtraIndex (free);
  if (extra_index < 0)
    PyErr_SetString (PyExc_RuntimeError, "other tools use all of the code objects' extra slots");

  return extra_index >= 0;
}

/* The texts of a function, which are bytes objects. Any but @name may be NULL. */
typedef struct
{
  PyObject *name;
  PyObject *module;
  PyObject *file;
  int line;
} Description;

/* Takes ownership of @text, which may be NULL or not a str. */
static PyObject *
take_as_bytes (PyObject *text)
{
  PyObject *bytes = text != NULL && PyUnicode_Check (text) ? python_encode (text) : NULL;

  Py_XDECREF (text);
  PyErr_Clear ();
  return bytes;
}

static bool
matches_any (char *const *patterns, const char *qualified_name, const Description *description)
{
  for (; *patterns != NULL; patterns++)
    {
      if (strchr (*patterns, '/') != NULL
              ? fnmatch (*patterns, python_get_bytes_text (description->file), 0) == 0
              : fnmatch (*patterns, qualified_name, 0) == 0 ||
                    fnmatch (*patterns, python_get_bytes_text (description->name), 0) == 0)
        return true;
    }

  return false;
}

static bool
is_excluded (const PythonTracerSettings *settings, const char *qualified_name, const Description *description)
{
  for (size_t i = 0; i < sizeof untraceable_names / sizeof *untraceable_names; i++)
    if (strcmp (qualified_name, untraceable_names[i]) == 0)
      return true;

  /* A C function is included along with its caller. */
  return matches_any (settings->exclude, qualified_name, description) ||
         (description->file != NULL && *settings->include != NULL &&
          !matches_any (settings->include, qualified_name, description));
}

/* As for @zone. multiprocessing imports the main module under the second name. */
static bool
is_module_implied (const char *module)
{
  return *module == '\0' || strcmp (module, "__main__") == 0 || strcmp (module, "__mp_main__") == 0 ||
         strcmp (module, "builtins") == 0;
}

/* Takes ownership of the texts of @description. */
static void
classify_callee (PythonCallee *self, const PythonTracerSettings *settings, Description description)
{
  const char *module = python_get_bytes_text (description.module);
  const char *name = python_get_bytes_text (description.name);
  PyObject *qualified =
      PyBytes_FromFormat ("%s.%s", strcmp (module, "__mp_main__") == 0 ? "__main__" : module, name);
  const char *qualified_name = python_get_bytes_text (qualified);
  bool is_included =
      *name != '\0' && qualified != NULL && !is_excluded (settings, qualified_name, &description);

  if (strcmp (qualified_name, "multiprocessing.process.BaseProcess._bootstrap") == 0 ||
      strcmp (qualified_name, "multiprocessing.process._bootstrap") == 0)
    self->starts_process = true;

  if (is_included)
    {
      const CaptureImplSite model = { .kind = CAPTURE_IMPL_SITE_SCOPE,
                                      .line = (uint32_t) description.line,
                                      .group = "",
                                      .name = "",
                                      .file = python_get_bytes_text (description.file),
                                      .function = CAPTURE_IMPL_SAME_AS_NAME };

      __atomic_store_n (
          &self->site,
          capture_impl_v1_name_site (&model, is_module_implied (module) ? name : qualified_name, SIZE_MAX),
          __ATOMIC_RELAXED);
    }
  __atomic_store_n (&self->verdict, settings->generation + !is_included, __ATOMIC_RELEASE);

  Py_XDECREF (qualified);
  Py_XDECREF (description.name);
  Py_XDECREF (description.module);
  Py_XDECREF (description.file);
  PyErr_Clear ();
}

static bool
is_classified (const PythonCallee *self, const PythonTracerSettings *settings)
{
  return __atomic_load_n (&self->verdict, __ATOMIC_ACQUIRE) - settings->generation <= 1;
}

static Description
describe_code (PyCodeObject *code)
{
  PyObject *globals = PyEval_GetGlobals ();
#if PY_VERSION_HEX >= 0x030b0000
  PyObject *name = code->co_qualname;
#else
  PyObject *name = code->co_name;
#endif
  Description description = { .line = code->co_firstlineno };

  description.module = take_as_bytes (globals != NULL ? python_get_dict_item (globals, "__name__") : NULL);
  description.name = python_encode (name);
  description.file = python_encode (code->co_filename);
  return description;
}

static PythonCallee *
get_extra (PyCodeObject *code)
{
  void *callee = NULL;

  PyUnstable_Code_GetExtra ((PyObject *) code, extra_index, &callee);
  return callee;
}

__attribute__ ((noinline)) static PythonCallee *
classify_code (PyCodeObject *code, const PythonTracerSettings *settings)
{
  PythonCallee *callee;

  Py_BEGIN_CRITICAL_SECTION (code);
  callee = get_extra (code);
  if (callee == NULL && (callee = calloc (1, sizeof *callee)) != NULL &&
      PyUnstable_Code_SetExtra ((PyObject *) code, extra_index, callee) < 0)
    {
      free (callee);
      callee = NULL;
      PyErr_Clear ();
    }
  Py_END_CRITICAL_SECTION ();

  if (callee != NULL)
    classify_callee (callee, settings, describe_code (code));

  return callee;
}

/* multiprocessing's entry point is always reported, so that the child gets its name. */
static PythonCallee *
filter_callee (PythonCallee *self, const PythonTracerSettings *settings)
{
  return python_callee_is_included (self, settings) || (self != NULL && self->starts_process) ? self : NULL;
}

PythonCallee *
python_callee_find_for_code (PyCodeObject *code, const PythonTracerSettings *settings)
{
  PythonCallee *callee = get_extra (code);

  if (CAPTURE_IMPL_UNLIKELY (callee == NULL || !is_classified (callee, settings)))
    callee = classify_code (code, settings);

  return filter_callee (callee, settings);
}

/* Returns the type that defines @function as a method, or NULL if it is not one. */
static PyTypeObject *
find_defining_type (PyCFunctionObject *function)
{
  PyObject *owner = function->m_self;
  PyObject *name;
  PyObject *descriptor;

  if (owner == NULL || PyModule_Check (owner))
    return NULL;

  name = PyUnicode_FromString (function->m_ml->ml_name);
  descriptor = name != NULL ? _PyType_Lookup (Py_TYPE (owner), name) : NULL;
  Py_XDECREF (name);

  if (descriptor != NULL && Py_TYPE (descriptor) == &PyMethodDescr_Type)
    return PyDescr_TYPE (descriptor);

  /* A class method. The owner of a binding generator's function is only its private record. */
  return PyType_Check (owner) ? (PyTypeObject *) owner : NULL;
}

static Description
describe_c_function (PyObject *callable, const PyMethodDef *method)
{
  PyTypeObject *type = PyCFunction_Check (callable) ? find_defining_type ((PyCFunctionObject *) callable)
                                                    : PyDescr_TYPE (callable);
  PyObject *module = type == NULL ? ((PyCFunctionObject *) callable)->m_module : NULL;

  if (type != NULL)
    return (Description){ PyBytes_FromFormat ("%s.%s", type->tp_name, method->ml_name) };

  Py_XINCREF (module);
  return (Description){ PyBytes_FromString (method->ml_name), take_as_bytes (module) };
}

static Entry *
insert_entry (Entry **bucket, const PyMethodDef *method)
{
  Entry *entry = malloc (sizeof *entry);

  if (entry == NULL)
    return NULL;

  *entry = (Entry){ .method = method,
                    .name = method->ml_name,
                    .next = __atomic_load_n (bucket, __ATOMIC_RELAXED) };
  while (!__atomic_compare_exchange_n (bucket, &entry->next, entry, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;

  return entry;
}

PythonCallee *
python_callee_find_for_c (PyObject *callable, const PyMethodDef *method, const PythonTracerSettings *settings)
{
  Entry **bucket = &buckets[(uintptr_t) method / sizeof *method % N_BUCKETS];
  Entry *entry = __atomic_load_n (bucket, __ATOMIC_ACQUIRE);

  while (entry != NULL && (entry->method != method || entry->name != method->ml_name))
    entry = entry->next;

  if (entry == NULL && (entry = insert_entry (bucket, method)) == NULL)
    return NULL;
  if (CAPTURE_IMPL_UNLIKELY (!is_classified (&entry->callee, settings)))
    classify_callee (&entry->callee, settings, describe_c_function (callable, method));

  return filter_callee (&entry->callee, settings);
}
