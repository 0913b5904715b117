/* prof-trace list: prints the processes of this or a remote host that can be recorded. */
#include "config.h"

#include "record/capture-process-list-json.h"
#include "base/capture-table.h"
#include "base/capture-text.h"
#include "pv-cli-remote.h"

#include <glib/gi18n.h>

enum
{
  COLUMN_PID,
  COLUMN_NAME,
  COLUMN_STATE,
  COLUMN_PROBES,
  COLUMN_CPU,
  COLUMN_COMMAND,
  N_COLUMNS
};

static const CaptureColumn columns[N_COLUMNS] = {
  [COLUMN_PID] = { N_ ("PID"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_NAME] = { N_ ("Name"), CAPTURE_ALIGN_LEFT },
  [COLUMN_STATE] = { N_ ("State"), CAPTURE_ALIGN_LEFT },
  [COLUMN_PROBES] = { N_ ("Instrumented"), CAPTURE_ALIGN_LEFT },
  [COLUMN_CPU] = { N_ ("CPU"), CAPTURE_ALIGN_RIGHT },
  [COLUMN_COMMAND] = { N_ ("Command"), CAPTURE_ALIGN_LEFT },
};

static void
print_table (const GPtrArray *processes, bool has_all)
{
  g_autoptr (CaptureTable) table = capture_table_new (columns, N_COLUMNS);

  if (processes->len == 0 && !has_all)
    pv_cli_print_diagnostic (
        _ ("No instrumented process is running for this user. “--all” lists the others."));

  for (guint i = 0; i < processes->len; i++)
    {
      const CaptureProcessInfo *process = processes->pdata[i];

      capture_table_add_row (table);
      capture_table_take (table, COLUMN_PID, g_strdup_printf ("%d", process->pid));
      capture_table_set (table, COLUMN_NAME, process->name);
      capture_table_set (table, COLUMN_STATE,
                         process->is_recorded ? C_ ("process", "recording") : C_ ("process", "available"));
      capture_table_set (table, COLUMN_COMMAND, process->command);
      if (has_all)
        {
          capture_table_set (table, COLUMN_PROBES, process->is_instrumented ? _ ("yes") : _ ("no"));
          capture_table_take (table, COLUMN_CPU, g_strdup_printf (_ ("%.0f %%"), process->cpu_percent));
        }
    }

  capture_table_write (table, stdout);
}

static void
print_sandboxed_processes (void)
{
  g_auto (GStrv) messages = capture_discovery_describe_sandboxed_processes ();

  for (guint i = 0; messages[i] != nullptr; i++)
    pv_cli_print_diagnostic ("%s", messages[i]);
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *format = nullptr;
  gboolean has_all = false;
  PvRemote remote = { 0 };
  const GOptionEntry options[] = {
    { "all", 0, 0, G_OPTION_ARG_NONE, &has_all, N_ ("Also list the processes that are not instrumented") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format, N_ ("text (the default) or json"), N_ ("FORMAT") },
    { "ssh", 0, 0, G_OPTION_ARG_FILENAME, &remote.host, N_ ("List the processes of a remote host"),
      N_ ("HOST") },
    { "remote-prof-trace", 0, 0, G_OPTION_ARG_FILENAME, &remote.prof_trace,
      N_ ("Path of prof-trace on the remote host"), N_ ("PATH") },
    { nullptr },
  };
  GStrv arguments = pv_cli_parse_options (self, options, argv);

  if (arguments[0] != nullptr)
    pv_cli_exit_with_usage_error (_ ("Unexpected argument “%s”."), arguments[0]);
  format = pv_cli_parse_choice ("--format", format, "text, json");
  pv_remote_validate_options (&remote);

  g_autoptr (GPtrArray) processes = remote.host != nullptr ? pv_remote_list_processes (&remote, has_all)
                                                           : capture_discovery_list_processes (has_all);
  if (processes == nullptr)
    return PV_EXIT_FAILURE;

  if (g_strcmp0 (format, "json") == 0)
    capture_process_list_json_write (stdout, processes);
  else
    print_table (processes, has_all);

  if (remote.host == nullptr && g_strcmp0 (format, "json") != 0)
    print_sandboxed_processes ();

  return PV_EXIT_SUCCESS;
}

const PvCommand pv_command_list = {
  .name = "list",
  .summary = N_ ("List the processes that can be attached to"),
  .run = run_command,
};
