/* The subcommand interface of prof-trace, with shared option parsing and diagnostics.
 *
 * Results go to stdout. Everything else goes to stderr, through the functions here. */
#pragma once

#include "capture-trace.h"

enum
{
  PV_EXIT_SUCCESS = 0,
  PV_EXIT_FAILURE = 1,
  PV_EXIT_USAGE = 2,
  PV_EXIT_REGRESSION = 3,
};

typedef struct _PvCommand PvCommand;
struct _PvCommand
{
  const char *name;
  const char *arguments; /* marked with N_(), as is the summary; nullptr if it takes none */
  const char *summary;
  bool runs_command; /* option parsing stops at the first operand, which starts another command */

  /* @argv starts with the subcommand's name. Returns the exit status. */
  int (*run) (const PvCommand *self, char **argv);
};

extern const PvCommand pv_command_list;
extern const PvCommand pv_command_record;
extern const PvCommand pv_command_snapshot;
extern const PvCommand pv_command_pack;
extern const PvCommand pv_command_merge;
extern const PvCommand pv_command_info;
extern const PvCommand pv_command_report;
extern const PvCommand pv_command_log;
extern const PvCommand pv_command_query;
extern const PvCommand pv_command_export;
extern const PvCommand pv_command_explain;
extern const PvCommand pv_command_diff;
extern const PvCommand pv_command_bookmarks;

/* Parses @argv into @options, which may be nullptr, and returns the operands. They and the option values
 * are never freed. Exits after --help or a usage error.
 *
 * Declare text options as G_OPTION_ARG_FILENAME: GLib rejects a G_OPTION_ARG_STRING that is not in the
 * locale's character set, and names in a trace are UTF-8 in every locale. */
GStrv pv_cli_parse_options (const PvCommand *command, const GOptionEntry *options, char **argv);

/* Prints one line on stderr. Control characters are escaped, so the arguments may be untrusted text. */
void pv_cli_print_diagnostic (const char *format, ...) G_GNUC_PRINTF (1, 2);
void pv_cli_print_warning (const char *warning);
void pv_cli_print_recording_summary (CaptureTrace *trace, const char *path);

/* Prints the first few warnings of each type, and the number omitted. @name identifies the trace, or is
 * nullptr. */
void pv_cli_print_warnings (CaptureTrace *trace, const char *name);

/* Prints @error and returns PV_EXIT_FAILURE. */
int pv_cli_report_error (const GError *error);

/* Exits without any cleanup, so call it before creating an output or starting a process. */
[[noreturn]] void pv_cli_exit_with_usage_error (const char *format, ...) G_GNUC_PRINTF (1, 2);

/* Replaces stdout by a stream that records why a write failed. Call before any output. */
void pv_cli_init_stdout (void);

/* Returns @status, or prints an error and returns PV_EXIT_FAILURE if any write to stdout has failed. */
int pv_cli_flush_stdout (int status);

/* Returns the one of @choices, such as "text, json", that @value means to capture_keyword_find(), or nullptr
 * if
 * @value is nullptr. Otherwise exits with a usage error that names @option. */
const char *pv_cli_parse_choice (const char *option, const char *value, const char *choices);

/* Points @fd at /dev/null, which closes its previous file. */
void pv_cli_redirect_to_null (int fd);

/* Opens the files and directories in @arguments as one trace. On failure, prints the error and
 * returns nullptr. */
CaptureTrace *pv_cli_open_trace (GStrv arguments);
