/* Runs a long task on a worker thread, and shows a progress line if standard error is a terminal. Main
 * thread only. */
#pragma once

#include <gio/gio.h>

/* Runs on the worker thread. @progress is a progress monitor. It must not write to standard
 * error, and it reports a failure by setting @error. */
typedef void (*PvTaskFunc) (gpointer user_data, GCancellable *progress, GError **error);

/* Blocks until @func returns, erases the progress line, prints any error and returns the exit status.
 *
 * @output is the path that the task writes, "-" for standard output, or nullptr if it only reads. With an
 * output, SIGINT, SIGTERM and SIGHUP cancel the task, so that it can remove its partial output. */
int pv_cli_run_task (PvTaskFunc func, gpointer user_data, const char *output);

/* For a task that prints its results on standard output. Signals, including SIGPIPE, keep their default
 * actions. */
int pv_cli_run_printing_task (PvTaskFunc func, gpointer user_data);
