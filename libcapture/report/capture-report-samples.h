/* The parts of the reports that list sampled functions. They follow the filters of their statistics. */
#pragma once

#include "capture-report.h"

/* Writes a table of at most @max_rows functions after an empty line, if the options include samples and there
 * are any. */
void capture_report_write_sampled_functions (const CaptureFilteredStats *filtered, guint max_rows, FILE *out);

/* Adds the member "samples" of the JSON report, if the trace has samples. */
bool capture_report_add_samples_json (const CaptureFilteredStats *filtered,
                                      CaptureJsonWriter *json,
                                      GCancellable *cancellable,
                                      GError **error);
