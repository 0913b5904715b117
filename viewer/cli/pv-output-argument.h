/* Validates the value of -o, and decides what happens to a file that exists there.
 *
 * An earlier trace is kept as FILE.old. Any other non-empty file is replaced by a trace only with --force.
 * The checks exit on failure, so call them before creating an output or starting a process. */
#pragma once

#include <glib/gi18n.h>

/* The GOptionEntry of --force. @target is a gboolean. */
#define PV_FORCE_OPTION(target)                                                                              \
  { "force",  0,                                                                                             \
    0,        G_OPTION_ARG_NONE,                                                                             \
    (target), N_ ("Write the output even if its path is, or is named like, another kind of file") }

/* For a subcommand that always writes a trace: checks that @path is given, is not a terminal, and does not
 * have the suffix of another format. */
void pv_output_argument_check_trace_name (const char *path, bool force);

/* For an output other than a trace, which replaces an earlier one of any format: checks that @path is not a
 * program, source code or a block device. */
void pv_output_argument_check_report_path (const char *path);

/* The same check, which returns its result. */
bool pv_output_argument_may_be_report (const char *path);

/* Checks that the file at @path may be replaced, and sets the backup policy. @inputs may be nullptr; none of
 * them is lost to a backup. */
void pv_output_argument_protect_file (const char *path, bool may_replace_other_file, GStrv inputs);

/* Whether @path is the same regular file as one of @inputs, which may be nullptr. */
bool pv_output_argument_is_input (const char *path, GStrv inputs);

/* Returns the name that reports of the trace at @path get: "run" for "traces/run.pvtrace". */
char *pv_output_argument_get_stem (const char *path);
