/* Internal interfaces of the capture._trace module. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <capture-trace.h>
#include <stdbool.h>

/* python-worker.c */

/* It runs on another thread, and must not use Python. */
typedef void (*PythonOperation) (void *data, GCancellable *cancellable, GError **error);

/* Runs @operation with the GIL released. If a signal handler raises, as for Ctrl+C, cancels it and waits for
 * it. Returns false with that exception, or with capture.Error if the operation fails. */
bool python_run_operation (PythonOperation operation, void *data);

/* Keeps a forked child from inheriting a lock of GLib's that an operation holds. */
void python_worker_install_fork_handlers (void);

/* python-results.c */

extern PyMethodDef python_result_functions[];

/* An "O&" converter from a capsule to a borrowed CaptureTrace. */
int python_parse_trace (PyObject *capsule, void *trace);

/* python-query.c */

/* Returns a list with a name and a list of values for each column. */
PyObject *python_query_trace (PyObject *module, PyObject *args);
