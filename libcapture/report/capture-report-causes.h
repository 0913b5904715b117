/* Writes thread states, causes and locks as parts of the text and JSON reports. Thread-safe. */
#pragma once

#include "capture-cause-description.h"
#include "capture-report.h"

/* `report --locks`, in each of its formats. */
CaptureWriteFunc capture_report_write_locks_text;
CaptureWriteFunc capture_report_write_locks_csv;
CaptureWriteFunc capture_report_write_locks_json;

/* Writes the table of the threads' states after an empty line, if any was observed. */
void capture_report_write_thread_states (const CaptureFilteredStats *filtered, FILE *out);

/* Adds "states" and "page_faults" for the @root of a call tree. */
void capture_report_add_json_states (CaptureJsonWriter *json, const CaptureNode *root);

/* Writes an indented table of the largest @causes. @has_typical adds their time in a typical span. */
void capture_report_write_causes (const GArray *causes, bool has_typical, FILE *out);

/* Writes the innermost frames of @stack, indented, one a line. */
void capture_report_write_stack (const GArray *stack, FILE *out);

/* Writes the stack of @cause and, for a lock, that of each owner along its chain. */
void capture_report_write_cause_stacks (const CaptureCause *cause, FILE *out);

/* Adds "summary" and "causes". */
void capture_report_add_json_causes (CaptureJsonWriter *json, const GArray *causes);
void capture_report_add_json_stack (CaptureJsonWriter *json, const GArray *stack);

/* Adds "pid", "tid" and "name" to the current object. */
void capture_report_add_json_thread_members (CaptureJsonWriter *json, const CaptureThreadRef *ref);

/* Adds the object "thread", or null if @stats has no such @thread. */
void capture_report_add_json_thread (CaptureJsonWriter *json, const CaptureStats *stats, guint thread);
