/* Prints a CaptureLog as text or JSON, in constant memory. A failed write sets @out's error flag and stops
 * the output. */
#pragma once

#include <stdio.h>

#include "query/capture-log.h"

/* Returns the stable name of @kind: "log", "mark" or "warning". */
const char *capture_log_get_kind_name (CaptureLogKind kind);

/* Return printable text for display: the channel of a log line or else the entry's kind, and the message
 * on one line. */
char *capture_log_describe_channel (const CaptureLogEntry *entry);
char *capture_log_describe_text (const CaptureLogEntry *entry);

/* @trace_stats supplies the thread names. Returns the number of entries printed. */
uint64_t capture_log_print (CaptureLog *log,
                            const CaptureStats *trace_stats,
                            bool is_json,
                            FILE *out,
                            GCancellable *cancellable);
