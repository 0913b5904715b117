/* The report writers and their shared formatting functions. To add a format, write its file, declare it
 * here and add a row to capture-exporter-registry.c.
 *
 * The writers only read their statistics, so they are thread-safe. The caller frees every non-const
 * string. */
#pragma once

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "query/capture-filtered-stats.h"
#include "trace/capture-info.h"
#include "trace/capture-span-counts.h"
#include "base/capture-json.h"

#include <stdio.h>

/* A failed write may be left in @out's error flag, for the caller to report. */
typedef bool
CaptureWriteFunc (const CaptureFilteredStats *filtered, FILE *out, GCancellable *cancellable, GError **error);
typedef bool CaptureWritePathFunc (const CaptureFilteredStats *filtered,
                                   const char *directory,
                                   GCancellable *cancellable,
                                   GError **error);

/* @type is "png", "svg" or "pdf". */
typedef bool CaptureWriteImageFunc (const CaptureFilteredStats *filtered,
                                    const char *type,
                                    FILE *out,
                                    GCancellable *cancellable,
                                    GError **error);

CaptureWriteFunc capture_report_write_tree;
CaptureWriteFunc capture_report_write_table;
CaptureWriteFunc capture_report_write_timers;
CaptureWriteFunc capture_report_write_csv;
CaptureWriteFunc capture_report_write_json;
CaptureWriteFunc capture_report_write_imbalance;
CaptureWriteFunc capture_report_write_html;
CaptureWriteFunc capture_report_write_dot;
CaptureWriteFunc capture_report_write_dot_threads;
CaptureWriteImageFunc capture_report_write_timeline_image;
CaptureWriteImageFunc capture_report_write_graph_image;
CaptureWriteFunc capture_report_write_data_log;
CaptureWritePathFunc capture_report_write_trace;
CaptureWritePathFunc capture_report_write_logs;

/* Adds the member "imbalance" of the JSON report. */
bool capture_report_add_imbalance_json (const CaptureFilteredStats *filtered,
                                        CaptureJsonWriter *json,
                                        GCancellable *cancellable,
                                        GError **error);

/* Both write an object with the "group" and "name" of @event. The first leaves it open for further members;
 * the second adds null if @event is nullptr. */
void capture_report_begin_json_event (CaptureJsonWriter *json, const char *key, const CaptureEvent *event);

/* Adds "weight" and "weight_unit_ns" if the trace has no timeline. */
void capture_report_add_json_weight (CaptureJsonWriter *json, CaptureInfo info);
void capture_report_add_json_event (CaptureJsonWriter *json, const char *key, const CaptureEvent *event);

/* Adds the totals, the warnings and the processes, which the JSON reports start with. */
void capture_report_add_json_summary (CaptureJsonWriter *json, const CaptureFilteredStats *filtered);

/* Adds the total, minimum and maximum. @has_distribution adds the mean, the standard deviation and the
 * percentiles. */
void capture_report_add_json_durations (CaptureJsonWriter *json,
                                        const CaptureFigures *metrics,
                                        bool has_distribution);

/* Calls @write for the statistics of each process, with an empty line between them. */
bool capture_report_write_per_process (const CaptureFilteredStats *filtered,
                                       CaptureWriteFunc *write,
                                       FILE *out,
                                       GCancellable *cancellable,
                                       GError **error);

/* Sections of the text reports. The last two start with an empty line if they write anything. */
void capture_report_write_heading (const CaptureFilteredStats *filtered, FILE *out);
void capture_report_write_signals (const CaptureFilteredStats *filtered, FILE *out);
void capture_report_write_open_warning (const CaptureFilteredStats *filtered, FILE *out);

/* Writes "Open zones by thread", if the range includes the trace's end and zones are open there. */
void capture_report_write_open_zones (const CaptureFilteredStats *filtered, FILE *out);

/* "shop (pid 100), 100 ms: 14 spans, none lost", printable. */
char *capture_report_format_heading (const CaptureFilteredStats *filtered);

/* "7,683 spans, 2 unfinished, none lost". Lost spans are always mentioned. */
char *capture_report_describe_spans (const CaptureStats *stats, uint64_t n_spans, uint64_t n_unfinished);
char *capture_report_describe_span_counts (const CaptureSpanCounts *counts);

/* "2 still open" */
char *capture_report_describe_open (uint64_t n_unfinished);

/* "main (tid 100)", with the process if there are several. Not escaped for a terminal. */
char *capture_report_format_thread_name (const CaptureStats *stats, const CaptureThread *thread);

/* Writes a line in which control characters are escaped. */
G_GNUC_PRINTF (2, 3) void capture_report_write_line (FILE *out, const char *format, ...);

/* Writes @text as a quoted cell that spreadsheets do not evaluate as a formula. */
void capture_report_write_csv_text (FILE *out, const char *text);

/* Write a comma and then the number, or only the comma unless @is_defined. */
void capture_report_add_csv_count (FILE *out, uint64_t count, bool is_defined);
void capture_report_add_csv_double (FILE *out, double value, bool is_defined);

/* Writes the cells from count to p99_ns, each after a comma. Only the count unless @has_duration. */
void capture_report_add_csv_durations (FILE *out, const CaptureFigures *metrics, bool has_duration);

/* Writes the four leading cells of a per-process row, each before a comma. */
void capture_report_write_csv_process (FILE *out, const CaptureProcess *process);

/* Indents @name for a tree row at @depth. Very deep rows get their depth as a number instead. */
char *capture_report_indent_name (guint depth, const char *name);

/* Escapes @text for use in a file name, so that it cannot traverse directories. The mapping is injective. */
char *capture_report_escape_file_name (const char *text);
