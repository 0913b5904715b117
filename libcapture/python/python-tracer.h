/* The call tracer: a zone for each Python and C call. An event source, which is sys.monitoring or else the
 * profile hook, classifies each callee and reports its calls and returns. Nothing here raises an exception or
 * runs Python code while the program is being traced. */
#pragma once

#include "python-task.h"

/* Immutable apart from @has_recorded, and never freed, since other threads may still be using it. */
typedef struct
{
  uintptr_t generation; /* even, and not 0 */
  char **include;       /* NULL-terminated globs; of paths if they have a slash, or else of names */
  char **exclude;
  size_t max_depth;
  uint64_t min_ticks;
  time_t attach_deadline_s; /* not 0 if tracing stops with the recording, or at this time without one */
  bool has_recorded;
  bool has_inherited_calls; /* calls that began under earlier settings were open at the start */
} PythonTracerSettings;

/* A Python function or a C function. */
typedef struct
{
  CaptureImplSite *site; /* NULL until it is first included */
  uintptr_t verdict;     /* the generation of the settings that classified it, plus 1 if they exclude it */
  bool starts_process;   /* it is the first function of a multiprocessing child */
} PythonCallee;

/* python-callee.c */

bool python_callees_init (void);

static inline bool
python_callee_is_included (const PythonCallee *self, const PythonTracerSettings *settings)
{
  return self != NULL && __atomic_load_n (&self->verdict, __ATOMIC_RELAXED) == settings->generation;
}

/* These return NULL if the callee is excluded, unless it starts a process. @code must be that of the running
 * frame. */
PythonCallee *python_callee_find_for_code (PyCodeObject *code, const PythonTracerSettings *settings);
PythonCallee *python_callee_find_for_c (PyObject *callable,
                                        const PyMethodDef *method,
                                        const PythonTracerSettings *settings);

/* python-tracer.c */

/* NULL while the tracer is stopped. */
extern PythonTracerSettings *python_tracer_settings;

static inline PythonTracerSettings *
python_tracer_get_settings (void)
{
  return __atomic_load_n (&python_tracer_settings, __ATOMIC_ACQUIRE);
}

void python_tracer_enter (PythonTracerSettings *settings, const PythonCallee *callee, PythonCallId id);

/* The first returns false unless @id is the thread's innermost open call. The second searches all of them,
 * since greenlets return in any order. */
bool python_tracer_leave_innermost (PythonCallId id);
void python_tracer_leave_any (PythonCallId id);

/* After a stop, the calls that are still open need their returns. */
bool python_tracer_has_open_calls_on_thread (void);
bool python_tracer_has_open_calls (void);

/* python-monitoring.c or python-profile-hook.c. These return false with an exception. */
bool python_event_source_start (void);
bool python_event_source_stop (void);
