/* The entry point of prof-trace: dispatches to a subcommand. */
#include "config.h"

#include "pv-cli.h"
#include "pv-exit-reports.h"
#include "pv-profiler-agent.h"
#include "pv-remote-agent.h"
#include "capture-exit-reports-impl.h"
#include "remote/capture-remote-protocol.h"
#include "base/capture-locale.h"

#include <glib/gi18n.h>
#include <stdio.h>

static const PvCommand *const commands[] = {
  &pv_command_list,    &pv_command_record, &pv_command_snapshot,  &pv_command_pack,  &pv_command_merge,
  &pv_command_info,    &pv_command_report, &pv_command_log,       &pv_command_query, &pv_command_export,
  &pv_command_explain, &pv_command_diff,   &pv_command_bookmarks,
};

static void
print_help (FILE *out)
{
  fputs (_ ("Usage: prof-trace SUBCOMMAND [OPTION…] [ARG…]\n"
            "\n"
            "Record programs, with or without libcapture’s probes, and report on their traces.\n"
            "\n"),
         out);

  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    fprintf (out, "  %-9s  %s\n", commands[i]->name, _ (commands[i]->summary));

  fprintf (out, "\n  %-9s  %s\n", "--help", _ ("Show this help, or a subcommand's help if it follows one"));
  fprintf (out, "  %-9s  %s\n", "--version", _ ("Show the version"));
}

static int
dispatch_command (char **argv)
{
  if (argv[0] == nullptr)
    {
      print_help (stderr);
      return PV_EXIT_USAGE;
    }

  if (g_str_equal (argv[0], "--help") || g_str_equal (argv[0], "-h"))
    {
      print_help (stdout);
      return PV_EXIT_SUCCESS;
    }

  if (g_str_equal (argv[0], "--version"))
    {
      puts ("prof-trace " PACKAGE_VERSION);
      return PV_EXIT_SUCCESS;
    }

  if (g_str_equal (argv[0], CAPTURE_REMOTE_AGENT_OPTION))
    return pv_remote_agent_run (dispatch_command);
  if (g_str_equal (argv[0], CAPTURE_EXIT_REPORTS_OPTION))
    return pv_exit_reports_run (argv + 1);

  if (g_str_equal (argv[0], PV_PROFILER_AGENT_OPTION) && argv[1] != nullptr)
    return pv_profiler_agent_run (argv[1]);

  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_str_equal (argv[0], commands[i]->name))
      return commands[i]->run (commands[i], argv);

  pv_cli_exit_with_usage_error (_ ("Unknown subcommand “%s”."), argv[0]);
}

int
main (int argc, char **argv)
{
  capture_locale_init_program ();
  pv_cli_init_stdout ();

  return pv_cli_flush_stdout (dispatch_command (argv + MIN (argc, 1)));
}
