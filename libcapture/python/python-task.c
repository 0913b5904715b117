/* Records the steps of asyncio's tasks, their names, and the flows from a parent to its children and back.
 *
 * A task's id is its address. It begins at its first recorded step, when it has the name that create_task()
 * gives it; the time since its creation is a flow's. */
#include "python-task.h"

#include <pthread.h>

#define N_BUCKETS 65536

/* Flow ids are a task's address times one of these, so that they are unlike a program's own. */
#define START_FLOW UINT64_C (0x9e3779b97f4a7c15)
#define END_FLOW UINT64_C (0xc2b2ae3d27d4eb4f)

#define SITE(kind, name) { 0, CAPTURE_IMPL_SITE_##kind, 0, "", name, "", "" }

/* Only the thread that creates or runs a task uses its entry, apart from @next and @finished_child. An entry
 * is freed when its task finishes in a recording, and is otherwise reused along with the address. */
struct _PythonTask
{
  const PyObject *object;
  PythonTask *next;
  CaptureImplRecording recording; /* in which the other fields are valid */
  bool was_created;               /* in that recording */
  bool needs_name_attribute;
  const PyObject *parent;         /* the task that created it. Only compared */
  const PyObject *finished_child; /* the last one since its latest step. Only compared */
  PyObject *name;                 /* as asyncio has it */
  PyObject *event_name;           /* bytes; NULL until its first step */
  PyObject *parent_name;
  PythonTaskStack stack;
};

bool python_has_tasks;

/* By value, since greenlets move the C stack. */
static _Thread_local PythonStep step;
static _Thread_local bool has_missed_step;

static PythonTask *buckets[N_BUCKETS];
static bool is_table_locked;

static CaptureImplSite flow_out_site = SITE (FLOW_OUT, "");
static CaptureImplSite flow_in_site = SITE (FLOW_IN, "");
static CaptureImplSite name_site = SITE (ATTRIBUTE_TEXT, "task");
static CaptureImplSite parent_site = SITE (ATTRIBUTE_TEXT, "parent_task");

/* It is held only around pointer operations, so never across a release of the GIL or a stop-the-world. */
static void
lock_table (void)
{
  while (__atomic_test_and_set (&is_table_locked, __ATOMIC_ACQUIRE))
    sched_yield ();
}

static void
unlock_table (void)
{
  __atomic_clear (&is_table_locked, __ATOMIC_RELEASE);
}

/* Returns the link to the entry of @object, or the NULL that ends its bucket. */
static PythonTask **
find_link (const PyObject *object)
{
  PythonTask **link = &buckets[((uintptr_t) object * START_FLOW >> 32) % N_BUCKETS];

  while (*link != NULL && (*link)->object != object)
    link = &(*link)->next;

  return link;
}

static void
reset_task (PythonTask *self)
{
  Py_CLEAR (self->name);
  Py_CLEAR (self->event_name);
  Py_CLEAR (self->parent_name);
  self->recording = capture_impl_get_recording ();
  self->was_created = false;
  self->parent = NULL;
  self->stack.depth = self->stack.n_ended = 0;
  __atomic_store_n (&self->finished_child, NULL, __ATOMIC_RELAXED);
}

/* Returns NULL if there is no memory. */
static PythonTask *
ensure_task (const PyObject *object)
{
  PythonTask **link;
  PythonTask *task;

  lock_table ();
  link = find_link (object);
  if (*link == NULL && (*link = calloc (1, sizeof (PythonTask))) != NULL)
    (*link)->object = object;
  task = *link;
  unlock_table ();

  if (task != NULL && !capture_impl_is_recording_active (&task->recording))
    reset_task (task);
  return task;
}

static void
remove_task (PythonTask *self)
{
  PythonTask *parent;

  lock_table ();
  *find_link (self->object) = self->next;
  parent = self->parent != NULL ? *find_link (self->parent) : NULL;
  if (parent != NULL)
    __atomic_store_n (&parent->finished_child, self->object, __ATOMIC_RELAXED);
  unlock_table ();

  reset_task (self);
  free (self->stack.zones);
  free (self);
}

static void
record_flow (CaptureImplSite *site, const PyObject *object, uint64_t multiplier)
{
  capture_impl_emit_word (site, (uintptr_t) object * multiplier);
}

/* @text may be NULL. */
static void
record_attribute (CaptureImplSite *site, PyObject *text)
{
  PyObject *bytes = text != NULL ? python_encode (text) : NULL;

  if (bytes != NULL)
    capture_impl_emit_attribute (site, site, site,
                                 capture_impl_make_text (PyBytes_AS_STRING (bytes), SIZE_MAX));
  Py_XDECREF (bytes);
  PyErr_Clear ();
}

/* Whether @name is one that asyncio gives, such as Task-123. */
static bool
is_default_name (const char *name)
{
  return strncmp (name, "Task-", 5) == 0 && name[5] != '\0' && name[5 + strspn (name + 5, "0123456789")] == 0;
}

/* Returns the name of the module that runs the native @coroutine, or NULL if @zone would omit it. */
static PyObject *
get_module_name (PyObject *coroutine)
{
  PyObject *frame = PyObject_GetAttrString (coroutine, "cr_frame");
  PyObject *globals = frame != NULL && frame != Py_None ? PyObject_GetAttrString (frame, "f_globals") : NULL;
  PyObject *name = globals != NULL ? python_get_dict_item (globals, "__name__") : NULL;
  const char *text = name != NULL && PyUnicode_CheckExact (name) ? PyUnicode_AsUTF8 (name) : NULL;

  /* The last is that of a decorator's wrapper. */
  if (text == NULL || strcmp (text, "__main__") == 0 || strcmp (text, "__mp_main__") == 0 ||
      strncmp (text, "capture.", 8) == 0)
    Py_CLEAR (name);

  Py_XDECREF (frame);
  Py_XDECREF (globals);
  PyErr_Clear ();
  return name;
}

/* Cython's coroutines have a getter in C. Those of other types may run Python code. */
static bool
has_native_name (const PyTypeObject *type)
{
  for (const PyGetSetDef *entry = type->tp_getset; entry != NULL && entry->name != NULL; entry++)
    if (strcmp (entry->name, "__qualname__") == 0)
      return type->tp_getattro == PyObject_GenericGetAttr;

  return false;
}

/* Returns bytes, or NULL with an exception. */
static PyObject *
name_coroutine (PyObject *coroutine)
{
  PyObject *module, *function, *name, *bytes;

  if (coroutine == NULL || !has_native_name (Py_TYPE (coroutine)))
    return PyBytes_FromString (coroutine != NULL ? Py_TYPE (coroutine)->tp_name : "task");

  module = PyCoro_CheckExact (coroutine) ? get_module_name (coroutine) : NULL;
  function = PyObject_GetAttrString (coroutine, "__qualname__");
  name = function != NULL ? PyUnicode_FromFormat ("%V%s%S", module, "", module != NULL ? "." : "", function)
                          : NULL;
  bytes = name != NULL ? python_encode (name) : NULL;

  Py_XDECREF (module);
  Py_XDECREF (function);
  Py_XDECREF (name);
  return bytes;
}

/* The arguments are as for python_step_begin(). Returns whether the name has changed. */
static bool
update_names (PythonTask *self, PyObject *object, PyObject *coroutine, PyObject *eager_name)
{
  PyObject *name = coroutine == NULL ? python_asyncio_get_name (object) : eager_name;
  PyObject *event_name;

  if (coroutine != NULL)
    Py_XINCREF (name);
  if (name != NULL && !PyUnicode_CheckExact (name))
    Py_SETREF (name, PyUnicode_Check (name) ? PyUnicode_FromObject (name) : NULL);
  if (self->event_name != NULL && name == self->name)
    {
      Py_XDECREF (name);
      return false;
    }

  event_name = name != NULL ? python_encode (name) : NULL;
  if (event_name == NULL || is_default_name (PyBytes_AS_STRING (event_name)))
    {
      PyObject *own_coroutine = coroutine == NULL ? python_asyncio_get_coroutine (object) : NULL;

      PyErr_Clear ();
      Py_XSETREF (event_name, name_coroutine (coroutine != NULL ? coroutine : own_coroutine));
      Py_XDECREF (own_coroutine);
    }

  Py_XSETREF (self->name, name);
  Py_XSETREF (self->event_name, event_name);
  PyErr_Clear ();
  return true;
}

/* Whether @object is suspended in a function of asyncio that only waits for other tasks. */
static bool
is_joining_children (PyObject *object)
{
  static const char *const names[] = { "TaskGroup.__aexit__", "TaskGroup._aexit", "wait_for", "_wait" };
  PyObject *coroutine = python_asyncio_get_coroutine (object);
  PyObject *inner, *module, *name;
  bool is_joining = false;

  while (coroutine != NULL && PyCoro_CheckExact (coroutine) &&
         (inner = PyObject_GetAttrString (coroutine, "cr_await")) != NULL)
    {
      if (PyCoro_CheckExact (inner))
        {
          Py_SETREF (coroutine, inner);
          continue;
        }

      module = get_module_name (coroutine);
      name = PyObject_GetAttrString (coroutine, "__qualname__");
      for (size_t i = 0; module != NULL && name != NULL && i < sizeof names / sizeof *names; i++)
        is_joining |= strncmp (PyUnicode_AsUTF8 (module), "asyncio.", 8) == 0 &&
                      PyUnicode_CompareWithASCIIString (name, names[i]) == 0;

      Py_XDECREF (module);
      Py_XDECREF (name);
      Py_DECREF (inner);
      break;
    }

  Py_XDECREF (coroutine);
  PyErr_Clear ();
  return is_joining;
}

/* Records the flows from the tasks whose ends completed @awaited. */
static void
record_joins (PyObject *object, PyObject *awaited, const PyObject *finished_child)
{
  PyObject *children = python_asyncio_get_gathered (awaited);

  if (python_asyncio_is_finished_task (awaited))
    record_flow (&flow_in_site, awaited, END_FLOW);
  else if (children == NULL && finished_child != NULL && is_joining_children (object))
    record_flow (&flow_in_site, finished_child, END_FLOW);

  for (Py_ssize_t i = 0; children != NULL && i < PyList_GET_SIZE (children); i++)
    if (python_asyncio_is_finished_task (PyList_GET_ITEM (children, i)))
      record_flow (&flow_in_site, PyList_GET_ITEM (children, i), END_FLOW);

  Py_XDECREF (children);
}

/* Enters the task of the thread's step. The arguments are as for python_step_begin(). */
static void
enter_task (PyObject *awaited, PyObject *coroutine, PyObject *name)
{
  PyObject *object = step.object;
  PythonTask *task = capture_impl_is_recording () ? ensure_task (object) : NULL;
  const PyObject *finished_child;
  bool is_first, is_renamed;

  if (task == NULL)
    return;

  /* An allocation may run a finalizer, whose probes must not enter the task too. */
  step.object = NULL;
  python_thread_ensure_name ();
  is_first = task->event_name == NULL;
  is_renamed = update_names (task, object, coroutine, name);
  step = (PythonStep){ object, task, task->recording };

  if (is_first)
    capture_task_begin ((uintptr_t) object, python_get_bytes_text (task->event_name));
  capture_task_enter_named ((uintptr_t) object, python_get_bytes_text (task->event_name));

  /* An attribute belongs to the task only outside its zones. */
  task->needs_name_attribute |= is_renamed;
  if (task->needs_name_attribute && task->name != NULL && task->stack.depth == 0)
    {
      record_attribute (&name_site, task->name);
      task->needs_name_attribute = false;
    }
  if (is_first && task->was_created)
    {
      record_attribute (&parent_site, task->parent_name);
      record_flow (&flow_in_site, object, START_FLOW);
    }

  finished_child = __atomic_exchange_n (&task->finished_child, NULL, __ATOMIC_RELAXED);
  if (awaited != NULL)
    record_joins (object, awaited, finished_child);
}

PythonTaskStack *
python_step_find_stack (bool may_enter)
{
  if (step.object == NULL)
    return NULL;
  if (may_enter && !capture_impl_is_recording_active (&step.recording))
    enter_task (NULL, NULL, NULL);

  return capture_impl_is_recording_active (&step.recording) ? &step.task->stack : NULL;
}

void
python_task_record_creation (PyObject *object)
{
  PythonTask *task = capture_impl_is_recording () ? ensure_task (object) : NULL;

  if (task == NULL)
    return;

  reset_task (task);
  task->was_created = true;
  if (python_step_find_stack (true) != NULL)
    {
      task->parent = step.object;
      task->parent_name = step.task->name;
      Py_XINCREF (task->parent_name);
    }

  record_flow (&flow_out_site, object, START_FLOW);
}

PythonStep
python_step_begin (PyObject *object, PyObject *awaited, PyObject *coroutine, PyObject *name)
{
  PythonStep outer = step;

  if (!__atomic_load_n (&python_has_tasks, __ATOMIC_RELAXED))
    __atomic_store_n (&python_has_tasks, true, __ATOMIC_RELAXED);

  step = (PythonStep){ object };
  if (capture_impl_read_active_epoch () == 0)
    return outer;

  if (has_missed_step && coroutine == NULL)
    {
      has_missed_step = false;
      python_scope_detach_coroutine_zones ();
    }

  enter_task (awaited, coroutine, name);
  return outer;
}

static void
leave_task (PyObject *object, PythonTask *task)
{
  PyObject *type, *value, *traceback;

  PyErr_Fetch (&type, &value, &traceback);
  if (python_asyncio_is_finished_task (object))
    {
      /* An eager task gets its name after its first step, perhaps inside a zone. */
      PyObject *name = task->needs_name_attribute ? python_asyncio_get_name (object) : NULL;

      record_attribute (&name_site, name);
      Py_XDECREF (name);
      record_flow (&flow_out_site, object, END_FLOW);
      capture_task_end ((uintptr_t) object);
      remove_task (task);
    }
  else
    {
      capture_task_leave ();
    }

  PyErr_Restore (type, value, traceback);
}

void
python_step_end (PyObject *object, const PythonStep *outer)
{
  PythonStep ended = step;

  /* After a fork, or if greenlets interleave steps, @outer may have ended. */
  step = ended.object == object ? *outer : (PythonStep){ NULL };
  if (ended.task == NULL)
    return;

  if (ended.object == object && capture_impl_is_recording_active (&ended.recording))
    leave_task (object, ended.task);
  python_task_stack_flush_resumptions ();
}

PyObject *
python_is_in_task (PyObject *module, PyObject *unused)
{
  return PyBool_FromLong (step.object != NULL);
}

void
python_step_mark_missed (void)
{
  has_missed_step = true;
}

/* A child has no running event loop. */
static void
reset_in_child (void)
{
  step = (PythonStep){ NULL };
  unlock_table ();
}

void
python_tasks_init (void)
{
  pthread_atfork (NULL, NULL, reset_in_child);
}
