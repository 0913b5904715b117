/* Reads and validates the options of a report. */
#pragma once

#include "capture-export.h"

/* Sets the fields that @dictionary names; see capture_trace_report_with_options(). They borrow its strings.
 */
bool capture_report_options_parse (CaptureReportOptions *self, GVariant *dictionary, GError **error);

/* Fails if the format does not support one of @options. */
bool capture_exporter_check_options (const CaptureExporter *self,
                                     const CaptureReportOptions *options,
                                     GError **error);
