/* Runs Graphviz as a subprocess. Thread-safe; blocks until the subprocess exits.
 *
 * A @command is split by shell rules, without running a shell. nullptr means $CAPTURE_DOT, or else "dot". */
#pragma once

#include <gio/gio.h>
#include <stdio.h>

typedef void CaptureGraphvizWriteFunc (gconstpointer data, FILE *out);

bool capture_graphviz_is_installed (const char *command);

/* Runs @command with @type_flag, such as "-Tsvg", on the graph that @write produces, and returns its
 * stdout. Fails with CAPTURE_ERROR_COMMAND_MISSING or _FAILED. Cancellation kills the subprocess. */
GBytes *capture_graphviz_run (const char *command,
                              const char *type_flag,
                              CaptureGraphvizWriteFunc *write,
                              gconstpointer data,
                              GCancellable *cancellable,
                              GError **error);
