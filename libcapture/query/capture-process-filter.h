/* Selects processes by the name, pid and ranks in a report's options. Thread-safe. */
#pragma once

#include "capture-report-options.h"

/* Whether @text is a list of ranks, such as "0,4-7". */
bool capture_process_filter_is_rank_list (const char *text);

/* Returns an array indexed by process id; free it with g_free(). Fails if @options selects no process. */
bool *capture_process_filter_select (const CaptureStats *stats,
                                     const CaptureReportOptions *options,
                                     GError **error);
