/* Writes the reports that CAPTURE_REPORTS lists, for a program that is exiting. */
#pragma once

/* @argv holds the arguments that follow the option in capture-exit-reports-impl.h. An entry that fails does
 * not prevent the others. Returns the exit status. */
int pv_exit_reports_run (char **argv);
