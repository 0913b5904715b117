/* capture.Timer: the stopwatch of capture-timer.h. */
#include "python-arguments.h"

#include "capture-timer.h"

typedef struct
{
  PyObject ob_base;
  PythonEvent event;
  PyObject *clock;  /* NULL for CLOCK_MONOTONIC */
  int64_t clock_ns; /* its latest result. It may raise, so it is called before the CaptureTimer is */

  /* Unnamed, because its span gets its site from @event, which has the source location of the caller. */
  CaptureTimer timer;
} Timer;

/* The context manager of Timer.paused(). */
typedef struct
{
  PyObject ob_base;
  Timer *timer;
} Pause;

static PyTypeObject timer_type;
static PyTypeObject pause_type;

static int64_t
get_clock_ns (void *self)
{
  return ((const Timer *) self)->clock_ns;
}

static PyObject *
timer_new (PyTypeObject *type, PyObject *args, PyObject *keywords)
{
  static char *names[] = { "name", "group", "clock", NULL };
  PyObject *clock = Py_None;
  PyObject *group = NULL;
  PyObject *name = NULL;
  Timer *self;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "|O$OO:Timer", names, &name, &group, &clock))
    return NULL;
  if (clock != Py_None && !PyCallable_Check (clock))
    return PyErr_Format (PyExc_TypeError, "the clock must be callable, not %s", Py_TYPE (clock)->tp_name);

  Py_XINCREF (name);
  name = name != NULL ? name : PyUnicode_FromString ("");
  self = name != NULL ? (Timer *) type->tp_alloc (type, 0) : NULL;
  if (self != NULL && !python_event_init (&self->event, name, group))
    Py_CLEAR (self);
  Py_XDECREF (name);

  if (self != NULL && clock != Py_None)
    {
      Py_INCREF (clock);
      self->clock = clock;
      capture_timer_set_clock (&self->timer, get_clock_ns, self);
    }

  return (PyObject *) self;
}

static int
timer_traverse (PyObject *self, visitproc visit, void *arg)
{
  Py_VISIT (((Timer *) self)->clock);
  return 0;
}

static void
timer_dealloc (PyObject *object)
{
  Timer *self = (Timer *) object;

  PyObject_GC_UnTrack (object);
  capture_timer_cancel (&self->timer);
  python_event_clear (&self->event);
  Py_XDECREF (self->clock);
  Py_TYPE (object)->tp_free (object);
}

/* Returns false with an exception. */
static bool
parse_ns (PyObject *object, int64_t *ns)
{
  CaptureImplValue number;

  if (!python_parse_number (object, &number))
    return false;

  *ns = (int64_t) capture_impl_round_number (number);
  return true;
}

/* Returns false with an exception. */
static bool
update_clock (Timer *self)
{
  PyObject *result;
  int64_t now_ns;
  bool is_valid;

  if (self->clock == NULL)
    return true;

  result = PyObject_CallNoArgs (self->clock);
  is_valid = result != NULL && parse_ns (result, &now_ns);
  Py_XDECREF (result);
  if (!is_valid)
    return false;

  Py_BEGIN_CRITICAL_SECTION (self);
  self->clock_ns = now_ns;
  Py_END_CRITICAL_SECTION ();
  return true;
}

/* Returns a copy, which other threads do not modify. */
static CaptureTimer
read_timer (Timer *self)
{
  CaptureTimer timer;

  Py_BEGIN_CRITICAL_SECTION (self);
  timer = self->timer;
  Py_END_CRITICAL_SECTION ();

  return timer;
}

static PyObject *
apply_operation (Timer *self, void (*operation) (CaptureTimer *timer))
{
  Py_BEGIN_CRITICAL_SECTION (self);
  operation (&self->timer);
  Py_END_CRITICAL_SECTION ();

  Py_RETURN_NONE;
}

static PyObject *
timer_start (Timer *self, PyObject *unused)
{
  CaptureImplSite *site;

  if (!update_clock (self))
    return NULL;

  site = PyUnicode_GET_LENGTH (self->event.name) > 0
             ? python_event_find_site (&self->event, CAPTURE_IMPL_SITE_START_ID)
             : NULL;

  Py_BEGIN_CRITICAL_SECTION (self);
  capture_timer_cancel (&self->timer);
  if (site != NULL)
    capture_impl_span_start (&self->timer.span, site);
  capture_timer_start (&self->timer);
  Py_END_CRITICAL_SECTION ();

  Py_INCREF (self);
  return (PyObject *) self;
}

static PyObject *
timer_pause (Timer *self, PyObject *unused)
{
  return update_clock (self) ? apply_operation (self, capture_timer_pause) : NULL;
}

static PyObject *
timer_resume (Timer *self, PyObject *unused)
{
  return update_clock (self) ? apply_operation (self, capture_timer_continue) : NULL;
}

static PyObject *
timer_cancel (Timer *self, PyObject *unused)
{
  return apply_operation (self, capture_timer_cancel);
}

static PyObject *
timer_reset (Timer *self, PyObject *unused)
{
  return apply_operation (self, capture_timer_reset);
}

/* Returns the sample's nanoseconds, or -1 with an exception. */
static int64_t
finish_sample (Timer *self)
{
  int64_t sample_ns;

  if (!update_clock (self))
    return -1;

  Py_BEGIN_CRITICAL_SECTION (self);
  sample_ns = capture_timer_stop (&self->timer);
  Py_END_CRITICAL_SECTION ();

  return sample_ns;
}

static PyObject *
timer_stop (Timer *self, PyObject *unused)
{
  int64_t sample_ns = finish_sample (self);

  return sample_ns < 0 && PyErr_Occurred () ? NULL : PyLong_FromLongLong (sample_ns);
}

static PyObject *
timer_exit (Timer *self, PyObject *const *args, Py_ssize_t n_args)
{
  if (n_args > 0 && args[0] != Py_None)
    {
      CaptureImplSpan span = read_timer (self).span;

      python_mark_exception ((PythonTarget){ .span = &span }, args[0]);
    }

  if (finish_sample (self) < 0 && PyErr_Occurred ())
    return NULL;
  Py_RETURN_NONE;
}

static PyObject *
timer_attribute (Timer *self, PyObject *const *args, Py_ssize_t n_args)
{
  CaptureImplSpan span = read_timer (self).span;

  return python_set_attribute ((PythonTarget){ .span = &span }, args, n_args);
}

static PyObject *
timer_add_sample (Timer *self, PyObject *object)
{
  int64_t sample_ns;

  if (!parse_ns (object, &sample_ns))
    return NULL;

  Py_BEGIN_CRITICAL_SECTION (self);
  capture_timer_add_sample (&self->timer, sample_ns);
  Py_END_CRITICAL_SECTION ();

  Py_RETURN_NONE;
}

static bool
check_timer (PyObject *object)
{
  if (PyObject_TypeCheck (object, &timer_type))
    return true;

  PyErr_Format (PyExc_TypeError, "the argument must be a Timer, not %s", Py_TYPE (object)->tp_name);
  return false;
}

static PyObject *
merge_samples (Timer *self, const CaptureTimer *other)
{
  Py_BEGIN_CRITICAL_SECTION (self);
  capture_timer_merge (&self->timer, other);
  Py_END_CRITICAL_SECTION ();

  Py_RETURN_NONE;
}

static PyObject *
timer_merge (Timer *self, PyObject *object)
{
  CaptureTimer other;

  if (!check_timer (object))
    return NULL;

  other = read_timer ((Timer *) object);
  return merge_samples (self, &other);
}

/* Returns false with an exception. A running timer is copied as if it had been paused. */
static bool
read_current_timer (Timer *self, CaptureTimer *timer)
{
  if (read_timer (self).state == CAPTURE_TIMER_RUNNING && !update_clock (self))
    return false;

  Py_BEGIN_CRITICAL_SECTION (self);
  *timer = self->timer;
  if (timer->state == CAPTURE_TIMER_RUNNING)
    capture_impl_timer_end_lap (timer);
  Py_END_CRITICAL_SECTION ();

  timer->state = timer->state == CAPTURE_TIMER_RUNNING ? CAPTURE_TIMER_PAUSED : timer->state;
  return true;
}

static PyObject *
timer_summary (Timer *self, PyObject *const *args, Py_ssize_t n_args, PyObject *keywords)
{
  static const PythonSignature signature = { "summary(reference=None)", 0, 1, { "reference" } };
  PyObject *values[PYTHON_MAX_PARAMETERS];
  char text[CAPTURE_TIMER_TEXT_SIZE];
  CaptureTimer samples = read_timer (self);
  CaptureTimer reference = { 0 };
  CaptureImplValue name;
  CaptureTimer named;
  PyObject *storage;

  if (!python_parse_arguments (&signature, args, n_args, keywords, values) ||
      (values[0] != NULL && values[0] != Py_None &&
       (!check_timer (values[0]) || !read_current_timer ((Timer *) values[0], &reference))))
    return NULL;

  name = python_borrow_text (self->event.name, &storage);
  capture_impl_timer_init (&named, name.text, name.length, "", "", 0);
  Py_XDECREF (storage);
  capture_timer_merge (&named, &samples);
  capture_timer_format_summary (&named, &reference, text, sizeof text);
  return PyUnicode_DecodeUTF8 (text, (Py_ssize_t) strlen (text), "replace");
}

static PyObject *
timer_str (PyObject *self)
{
  return timer_summary ((Timer *) self, NULL, 0, NULL);
}

static PyObject *
timer_format_total (Timer *self, PyObject *unused)
{
  char text[CAPTURE_TIMER_TEXT_SIZE];
  CaptureTimer timer = read_timer (self);

  return PyUnicode_FromString (capture_timer_format_total (&timer, text, sizeof text));
}

static PyObject *
timer_get_new_arguments (Timer *self, PyObject *unused)
{
  PyObject *clock = self->clock != NULL ? self->clock : Py_None;

  return self->event.group != NULL
             ? Py_BuildValue ("(O){sOsO}", self->event.name, "clock", clock, "group", self->event.group)
             : Py_BuildValue ("(O){sO}", self->event.name, "clock", clock);
}

static PyObject *
timer_get_samples (Timer *self, PyObject *unused)
{
  CaptureTimer timer = read_timer (self);

  return Py_BuildValue ("KLLLdd", (unsigned long long) timer.figures.n_samples,
                        (long long) timer.figures.total_ns, (long long) timer.figures.min_ns,
                        (long long) timer.figures.max_ns, timer.mean_ns, timer.squared_deviations);
}

static PyObject *
timer_set_samples (Timer *self, PyObject *args)
{
  CaptureTimer timer = { 0 };
  unsigned long long n_samples;
  long long times_ns[3];

  if (!PyArg_ParseTuple (args, "(KLLLdd):__setstate__", &n_samples, &times_ns[0], &times_ns[1], &times_ns[2],
                         &timer.mean_ns, &timer.squared_deviations))
    return NULL;

  timer.figures = (CaptureTimerFigures){ n_samples, times_ns[0], times_ns[1], times_ns[2] };
  return merge_samples (self, &timer);
}

static PyObject *
timer_paused (Timer *self, PyObject *unused)
{
  Pause *pause = PyObject_New (Pause, &pause_type);

  if (pause != NULL)
    {
      Py_INCREF (self);
      pause->timer = self;
    }

  return (PyObject *) pause;
}

static PyObject *
timer_get_name (PyObject *self, void *unused)
{
  Py_INCREF (((Timer *) self)->event.name);
  return ((Timer *) self)->event.name;
}

static PyObject *
timer_get_state (PyObject *self, void *unused)
{
  static const char *const names[] = { [CAPTURE_TIMER_STOPPED] = "stopped",
                                       [CAPTURE_TIMER_RUNNING] = "running",
                                       [CAPTURE_TIMER_PAUSED] = "paused" };

  return PyUnicode_FromString (names[read_timer ((Timer *) self).state]);
}

#define DEFINE_GETTER(name, convert)                                                                         \
  static PyObject *timer_get_##name (PyObject *self, void *unused)                                           \
  {                                                                                                          \
    CaptureTimer timer;                                                                                      \
                                                                                                             \
    return read_current_timer ((Timer *) self, &timer) ? convert (capture_timer_get_##name (&timer)) : NULL; \
  }

DEFINE_GETTER (current_lap_ns, PyLong_FromLongLong)
DEFINE_GETTER (current_total_ns, PyLong_FromLongLong)
DEFINE_GETTER (elapsed_ns, PyLong_FromLongLong)
DEFINE_GETTER (cumulative_ns, PyLong_FromLongLong)
DEFINE_GETTER (n_samples, PyLong_FromUnsignedLongLong)
DEFINE_GETTER (total_ns, PyLong_FromLongLong)
DEFINE_GETTER (min_ns, PyLong_FromLongLong)
DEFINE_GETTER (max_ns, PyLong_FromLongLong)
DEFINE_GETTER (mean_ns, PyFloat_FromDouble)
DEFINE_GETTER (stddev_ns, PyFloat_FromDouble)
DEFINE_GETTER (variance, PyFloat_FromDouble)

static PyObject *
timer_get_accumulated_ns (PyObject *self, void *unused)
{
  CaptureTimer timer = read_timer ((Timer *) self);

  return PyLong_FromLongLong (capture_timer_get_accumulated_ns (&timer));
}

#define PROPERTY(name, text) { #name, timer_get_##name, NULL, text }

static PyGetSetDef timer_properties[] = {
  PROPERTY (name, "The name of the samples' async spans; empty if they are not recorded."),
  PROPERTY (state, "\"stopped\", \"running\" or \"paused\"."),
  PROPERTY (current_lap_ns, "The lap in progress, or else the last one."),
  PROPERTY (current_total_ns, "The sample in progress, or else the last one."),
  PROPERTY (elapsed_ns, "The sample in progress, or 0."),
  PROPERTY (cumulative_ns, "The finished samples and the one in progress."),
  PROPERTY (accumulated_ns, "The finished samples and the ended laps of the one in progress."),
  PROPERTY (n_samples, "The number of finished samples."),
  PROPERTY (total_ns, "The sum of the finished samples."),
  PROPERTY (min_ns, "The shortest sample, or 0."),
  PROPERTY (max_ns, "The longest sample, or 0."),
  PROPERTY (mean_ns, "The mean of the samples, or 0."),
  PROPERTY (stddev_ns, "The sample standard deviation, or 0."),
  PROPERTY (variance, "The sample variance in square nanoseconds, or 0."),
  { NULL },
};

#define METHOD(name, flags, parameters, text)                                                                \
  { #name, PYTHON_METHOD (timer_##name), flags, #name "($self, " parameters ")\n--\n\n" text }

static PyMethodDef timer_methods[] = {
  METHOD (start, METH_NOARGS, "/", "Begin a sample, discarding any in progress, and return the timer."),
  METHOD (pause, METH_NOARGS, "/", "End the lap."),
  METHOD (resume, METH_NOARGS, "/", "Begin another lap of the paused sample."),
  METHOD (paused, METH_NOARGS, "/", "Return a context manager that pauses and resumes."),
  METHOD (stop, METH_NOARGS, "/", "Finish the sample and return its nanoseconds, or 0 if there is none."),
  METHOD (cancel, METH_NOARGS, "/", "Discard the sample in progress."),
  METHOD (reset, METH_NOARGS, "/", "Discard every sample."),
  METHOD (add_sample, METH_O, "ns, /", "Count a sample that was measured elsewhere. It is not recorded."),
  METHOD (merge, METH_O, "other, /", "Add the finished samples of `other`."),
  METHOD (attribute, METH_FASTCALL, "key, value, /", "Set an attribute of the sample in progress."),
  METHOD (format_total, METH_NOARGS, "/", "Return total_ns as text, such as \"42.7 ms\"."),
  METHOD (summary,
          METH_FASTCALL | METH_KEYWORDS,
          "/, reference=None",
          "Return one line of statistics, with the share of the time in `reference`."),
  { "__enter__", PYTHON_METHOD (timer_start), METH_NOARGS, "__enter__($self, /)\n--\n\n" },
  { "__exit__", PYTHON_METHOD (timer_exit), METH_FASTCALL, "__exit__($self, /, *exception)\n--\n\n" },
  { "__getnewargs_ex__", PYTHON_METHOD (timer_get_new_arguments), METH_NOARGS },
  { "__getstate__", PYTHON_METHOD (timer_get_samples), METH_NOARGS },
  { "__setstate__", PYTHON_METHOD (timer_set_samples), METH_VARARGS },
  { NULL },
};

static PyTypeObject timer_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture.Timer",
  .tp_doc =
      "Timer(name='', *, group='', clock=None)\n--\n\n"
      "A stopwatch, which works whether or not the process is recorded. A `with` block is one sample.\n\n"
      "Each sample of a named timer is also an async span. `clock` returns nanoseconds.",
  .tp_basicsize = sizeof (Timer),
  .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
  .tp_new = timer_new,
  .tp_traverse = timer_traverse,
  .tp_dealloc = timer_dealloc,
  .tp_free = PyObject_GC_Del,
  .tp_str = timer_str,
  .tp_methods = timer_methods,
  .tp_getset = timer_properties,
};

static void
pause_dealloc (PyObject *self)
{
  Py_DECREF (((Pause *) self)->timer);
  PyObject_Free (self);
}

static PyObject *
pause_enter (Pause *self, PyObject *unused)
{
  return timer_pause (self->timer, NULL);
}

static PyObject *
pause_exit (Pause *self, PyObject *const *args, Py_ssize_t n_args)
{
  return timer_resume (self->timer, NULL);
}

static PyMethodDef pause_methods[] = {
  { "__enter__", PYTHON_METHOD (pause_enter), METH_NOARGS },
  { "__exit__", PYTHON_METHOD (pause_exit), METH_FASTCALL },
  { NULL },
};

static PyTypeObject pause_type = {
  .ob_base = { PyObject_HEAD_INIT (NULL) 0 },
  .tp_name = "capture._probes.Pause",
  .tp_basicsize = sizeof (Pause),
  .tp_flags = Py_TPFLAGS_DEFAULT,
  .tp_dealloc = pause_dealloc,
  .tp_methods = pause_methods,
};

bool
python_timer_add_type (PyObject *module)
{
  return PyModule_AddType (module, &timer_type) == 0 && PyType_Ready (&pause_type) == 0;
}
