/* Writes a critical path as a part of `explain`. These write nothing if @path is null. Thread-safe. */
#pragma once

#include "capture-critical-path-description.h"
#include "capture-report.h"

/* Writes the summary, and an indented table of the longest segments. */
void capture_report_write_critical_path (CaptureTrace *trace, const GArray *path, FILE *out);

/* Adds "critical_path". */
void capture_report_add_json_critical_path (CaptureJsonWriter *json,
                                            const CaptureStats *stats,
                                            const GArray *path);
