/* Intercepts the steps of asyncio's tasks, on any event loop.
 *
 * asyncio has no hook for them, and a task factory or a wrapped coroutine would be visible to the program.
 * But _asyncio.Task runs its coroutine from only three C functions: that of the callback which it schedules,
 * that of the callback which it adds to an awaited future, and its initializer if it is eager. Their pointers
 * are replaced, which adds no Python frame and no object. Whatever is not found is left alone. */
#include "python-task.h"

/* The start of TaskStepMethWrapper, and of Python 3.9's TaskWakeupMethWrapper. */
typedef struct
{
  PyObject ob_base;
  PyObject *task;
} StepCallback;

typedef enum
{
  TASK_DONE,
  TASK_GET_NAME,
  TASK_GET_CORO,
  TASK_WAITER,
  TASK_INIT,
  FUTURE_CALLBACKS,
  N_DESCRIPTORS,
} DescriptorId;

/* Those of the C types, since a subclass may override them in Python. */
static PyObject *descriptors[N_DESCRIPTORS];
static PyTypeObject *task_type;
static PyTypeObject *future_type;
static bool is_installed;

static initproc original_init;
static ternaryfunc original_step;
static ternaryfunc original_wakeup_call; /* before Python 3.10 */
static PyCFunction original_wakeup;

static PyObject *
call_method (DescriptorId id, PyObject *task)
{
  PyObject *result = PyObject_CallOneArg (descriptors[id], task);

  if (result == NULL)
    PyErr_Clear ();
  return result;
}

static PyObject *
get_property (DescriptorId id, PyObject *object)
{
  PyObject *result = Py_TYPE (descriptors[id])->tp_descr_get (descriptors[id], object, NULL);

  if (result == NULL)
    PyErr_Clear ();
  return result;
}

PyObject *
python_asyncio_get_name (PyObject *task)
{
  return call_method (TASK_GET_NAME, task);
}

PyObject *
python_asyncio_get_coroutine (PyObject *task)
{
  return call_method (TASK_GET_CORO, task);
}

/* A subinterpreter shares the C functions, but has its own types. */
static bool
is_task (PyObject *object)
{
  return object != NULL && PyObject_TypeCheck (object, task_type);
}

bool
python_asyncio_is_finished_task (PyObject *object)
{
  PyObject *result = is_task (object) ? call_method (TASK_DONE, object) : NULL;

  Py_XDECREF (result);
  return result == Py_True;
}

PyObject *
python_asyncio_get_gathered (PyObject *future)
{
  PyObject *children = strcmp (Py_TYPE (future)->tp_name, "_GatheringFuture") == 0
                           ? PyObject_GetAttrString (future, "_children")
                           : NULL;

  if (children != NULL && !PyList_CheckExact (children))
    Py_CLEAR (children);
  PyErr_Clear ();
  return children;
}

static PyObject *
run_wakeup (PyObject *task, PyObject *future)
{
  PyCFunction wakeup = __atomic_load_n (&original_wakeup, __ATOMIC_ACQUIRE);
  PythonStep outer;
  PyObject *result;

  if (!is_task (task))
    return wakeup (task, future);

  outer = python_step_begin (task, future, NULL, NULL);
  result = wakeup (task, future);
  python_step_end (task, &outer);
  return result;
}

static void
intercept_if_wakeup (PyObject *callback, PyObject *task)
{
  PyMethodDef *method = PyCFunction_Check (callback) && PyCFunction_GET_SELF (callback) == task
                            ? ((PyCFunctionObject *) callback)->m_ml
                            : NULL;
  PyCFunction expected = NULL;

  if (method != NULL && method->ml_flags == METH_O && strcmp (method->ml_name, "task_wakeup") == 0 &&
      __atomic_compare_exchange_n (&original_wakeup, &expected, method->ml_meth, false, __ATOMIC_RELEASE,
                                   __ATOMIC_RELAXED))
    __atomic_store_n (&method->ml_meth, run_wakeup, __ATOMIC_RELEASE);
}

/* All wake-up callbacks share one PyMethodDef, which is reachable only from a task that awaits a future. */
static void
find_wakeup (PyObject *task)
{
  PyObject *future, *callbacks;

  if (__atomic_load_n (&original_wakeup, __ATOMIC_RELAXED) != NULL || original_wakeup_call != NULL ||
      PyErr_Occurred () || !is_task (task))
    return;

  future = get_property (TASK_WAITER, task);
  callbacks = future != NULL && PyObject_TypeCheck (future, future_type)
                  ? get_property (FUTURE_CALLBACKS, future)
                  : NULL;
  for (Py_ssize_t i = 0; callbacks != NULL && PyList_Check (callbacks) && i < PyList_GET_SIZE (callbacks);
       i++)
    {
      PyObject *entry = PyList_GET_ITEM (callbacks, i);

      if (PyTuple_Check (entry) && PyTuple_GET_SIZE (entry) > 0)
        intercept_if_wakeup (PyTuple_GET_ITEM (entry, 0), task);
    }

  Py_XDECREF (future);
  Py_XDECREF (callbacks);
}

static PyObject *
run_callback (ternaryfunc call, PyObject *callback, PyObject *args, PyObject *keywords)
{
  PyObject *task = ((StepCallback *) callback)->task;
  PythonStep outer;
  PyObject *result;

  if (!is_task (task))
    return call (callback, args, keywords);

  outer =
      python_step_begin (task, PyTuple_GET_SIZE (args) > 0 ? PyTuple_GET_ITEM (args, 0) : NULL, NULL, NULL);
  result = call (callback, args, keywords);
  python_step_end (task, &outer);
  find_wakeup (task);
  return result;
}

static PyObject *
run_step (PyObject *callback, PyObject *args, PyObject *keywords)
{
  return run_callback (original_step, callback, args, keywords);
}

static PyObject *
run_wakeup_call (PyObject *callback, PyObject *args, PyObject *keywords)
{
  return run_callback (original_wakeup_call, callback, args, keywords);
}

static int
run_eager_init (PyObject *task, PyObject *args, PyObject *keywords)
{
  PyObject *name = python_get_dict_item (keywords, "name");
  PythonStep outer = python_step_begin (task, NULL, PyTuple_GET_ITEM (args, 0), name);
  int status;

  Py_XDECREF (name);
  status = original_init (task, args, keywords);
  python_step_end (task, &outer);
  find_wakeup (task);
  return status;
}

static int
run_init (PyObject *task, PyObject *args, PyObject *keywords)
{
  bool may_be_eager = PY_VERSION_HEX >= 0x030c0000 && keywords != NULL && PyTuple_GET_SIZE (args) > 0;
  PyObject *eager_start = may_be_eager ? python_get_dict_item (keywords, "eager_start") : NULL;

  Py_XDECREF (eager_start);
  python_task_record_creation (task);
  return eager_start == Py_True ? run_eager_init (task, args, keywords)
                                : original_init (task, args, keywords);
}

static PyObject *
list_subclasses (PyTypeObject *type)
{
  return PyObject_CallMethod ((PyObject *) &PyType_Type, "__subclasses__", "O", type);
}

/* Existing subclasses have copies of the slot. */
static void
replace_initializer (PyTypeObject *type)
{
  PyObject *subclasses = list_subclasses (type);

  if (type->tp_init == original_init)
    type->tp_init = run_init;
  for (Py_ssize_t i = 0; subclasses != NULL && i < PyList_GET_SIZE (subclasses); i++)
    replace_initializer ((PyTypeObject *) PyList_GET_ITEM (subclasses, i));

  Py_XDECREF (subclasses);
  PyErr_Clear ();
}

static void
replace_call (PyObject *types, const char *name, ternaryfunc *original, ternaryfunc replacement)
{
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE (types) && *original == NULL; i++)
    {
      PyTypeObject *type = (PyTypeObject *) PyList_GET_ITEM (types, i);
      const char *type_name = type->tp_name + (strncmp (type->tp_name, "_asyncio.", 9) == 0 ? 9 : 0);

      if (strcmp (type_name, name) == 0 && type->tp_call != NULL && type->tp_vectorcall_offset == 0 &&
          !PyType_HasFeature (type, Py_TPFLAGS_BASETYPE) &&
          type->tp_basicsize >= (Py_ssize_t) sizeof (StepCallback))
        {
          *original = type->tp_call;
          __atomic_store_n (&type->tp_call, replacement, __ATOMIC_RELEASE);
        }
    }
}

static bool
find_descriptors (void)
{
  static const char *const names[N_DESCRIPTORS] = { "done",        "get_name", "get_coro",
                                                    "_fut_waiter", "__init__", "_callbacks" };

  for (int id = 0; id < N_DESCRIPTORS; id++)
    {
      descriptors[id] =
          PyObject_GetAttrString ((PyObject *) (id == FUTURE_CALLBACKS ? future_type : task_type), names[id]);
      if (descriptors[id] == NULL || Py_TYPE (descriptors[id])->tp_descr_get == NULL)
        return false;
    }

  return Py_IS_TYPE (descriptors[TASK_INIT], &PyWrapperDescr_Type);
}

static void
replace_functions (void)
{
  PyObject *types = list_subclasses (&PyBaseObject_Type);
  initproc replacement = run_init;

  if (types == NULL)
    return;

  replace_call (types, "TaskStepMethWrapper", &original_step, run_step);
  replace_call (types, "TaskWakeupMethWrapper", &original_wakeup_call, run_wakeup_call);
  Py_DECREF (types);
  if (original_step == NULL)
    return;

  /* super().__init__() and later subclasses use the descriptor's pointer. */
  original_init = task_type->tp_init;
  memcpy ((void *) &((PyWrapperDescrObject *) descriptors[TASK_INIT])->d_wrapped, (void *) &replacement,
          sizeof replacement);
  replace_initializer (task_type);
}

static PyObject *
get_module (const char *name)
{
  PyObject *module = python_get_dict_item (PyImport_GetModuleDict (), name);

  if (module != NULL && !PyModule_Check (module))
    Py_CLEAR (module);
  return module;
}

/* Does nothing until _asyncio has been imported. */
static void
install_hooks (void)
{
  PyObject *module = !__atomic_load_n (&is_installed, __ATOMIC_RELAXED) ? get_module ("_asyncio") : NULL;
  PyObject *type = module != NULL ? python_get_dict_item (PyModule_GetDict (module), "Task") : NULL;

  if (type != NULL && PyType_Check (type) && !__atomic_exchange_n (&is_installed, true, __ATOMIC_RELAXED))
    {
      Py_INCREF (type);
      task_type = (PyTypeObject *) type;
      future_type = task_type->tp_base;
      if (find_descriptors ())
        replace_functions ();
    }

  Py_XDECREF (module);
  Py_XDECREF (type);
  PyErr_Clear ();
}

/* For a module that is imported while the thread's event loop runs. It runs Python code. */
static void
adopt_running_tasks (void)
{
  PyObject *module = original_step != NULL ? get_module ("asyncio") : NULL;
  PyObject *tasks = module != NULL ? PyObject_CallMethod (module, "all_tasks", NULL) : NULL;
  PyObject *list = tasks != NULL ? PySequence_List (tasks) : NULL;

  if (list != NULL)
    python_step_mark_missed ();
  for (Py_ssize_t i = 0; list != NULL && i < PyList_GET_SIZE (list); i++)
    find_wakeup (PyList_GET_ITEM (list, i));

  Py_XDECREF (module);
  Py_XDECREF (tasks);
  Py_XDECREF (list);
  PyErr_Clear ();
}

/* asyncio imports more of its modules after _asyncio. */
static PyObject *
find_spec (PyObject *self, PyObject *args, PyObject *keywords)
{
  install_hooks ();
  Py_RETURN_NONE;
}

static PyMethodDef watcher_methods[] = {
  { "find_spec", PYTHON_METHOD (find_spec), METH_VARARGS | METH_KEYWORDS,
    "find_spec($self, /, name, path=None, target=None)\n--\n\n" },
  { NULL },
};

static PyTypeObject watcher_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture._probes.ImportWatcher",
  .tp_doc = "An entry of sys.meta_path that finds no module, but notices when asyncio is imported.",
  .tp_basicsize = sizeof (PyObject),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_methods = watcher_methods,
};

/* Importing asyncio here would take longer than starting the interpreter. */
bool
python_asyncio_init (void)
{
  PyObject *finders = PySys_GetObject ("meta_path");
  PyObject *watcher;
  bool is_successful;

  python_tasks_init ();
  install_hooks ();
  adopt_running_tasks ();
  if (is_installed || finders == NULL || !PyList_Check (finders))
    return true;

  watcher = PyType_Ready (&watcher_type) == 0 ? PyObject_New (PyObject, &watcher_type) : NULL;
  is_successful = watcher != NULL && PyList_Insert (finders, 0, watcher) == 0;
  Py_XDECREF (watcher);
  return is_successful;
}
