/* The filter and sort options that `report`, `export` and `explain` share, and the diagnostics on their
 * result. */
#pragma once

#include "export/capture-export.h"
#include "pv-cli.h"

/* As pv_cli_parse_options(), for @command_options and the shared options, which it stores in @options. With
 * @has_filters_only, those are just --from, --to and --thread. */
GStrv pv_report_arguments_parse (CaptureReportOptions *options,
                                 bool has_filters_only,
                                 const PvCommand *command,
                                 const GOptionEntry *command_options,
                                 char **argv);

/* Opens @files and queries the statistics for @format. On failure, prints the error and returns
 * nullptr. */
CaptureFilteredStats *
pv_report_arguments_query (const CaptureReportOptions *options, const CaptureExporter *format, GStrv files);

/* Prints why the report is empty, if it is, and the trace's warnings. */
void pv_report_print_diagnostics (const CaptureFilteredStats *filtered, const CaptureExporter *format);
