/* Formats times, threads, processes and statistics for the window. Results are translated plain text, never
 * markup, and the caller frees them. Thread-safe. */
#pragma once

#include "query/capture-overview.h"

#define PV_FIELD_SEPARATOR " · "

/* Appends @separator unless @text is empty, and then the formatted field. */
void pv_append_field (GString *text, const char *separator, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* Reduces @n to a count with the same plural form that fits the long of ngettext(). Plural rules depend only
 * on the last digits of a large number. */
gulong pv_reduce_plural_count (uint64_t n);

/* Formats a counter value. An integer of at most @n_digits digits is printed in full, since most counters are
 * counts. */
char *pv_describe_value (double value, int n_digits);

/* Formats the start of a range of @length_ns, to 1% of that length and at least to the millisecond. */
char *pv_describe_start_time (int64_t time_ns, int64_t length_ns);

/* Formats a time with enough digits to resolve @resolution_ns: "31.272 s", and from two minutes on "2:05.4"
 * or "1:00:00". */
char *pv_describe_time (int64_t time_ns, int64_t resolution_ns);

/* "pid 4182, rank 2, device 0", without the unknown parts. @pid may be 0, and @process nullptr. */
char *pv_describe_process (int64_t pid, const CaptureProcess *process);

/* "solver, pid 4182, rank 2" */
char *pv_describe_process_name (const CaptureProcess *process);

/* The thread's name, or its id if it has none. */
char *pv_describe_thread_name (const CaptureThread *thread);

/* "busy 26.5 s, 62 %" */
char *pv_describe_thread_load (const CaptureStats *stats, guint thread);

/* "from 31.200 s to 31.380 s" */
char *pv_describe_range (int64_t from_ns, int64_t to_ns);

/* The thread's name, with its process if the trace has several. */
char *pv_describe_thread (const CaptureStats *stats, guint thread);

/* The heading of a group of events. @group may be empty. */
char *pv_describe_group (const char *group);

/* "0 … 14, now 3" */
char *pv_describe_counter (const CaptureFigures *metrics);

/* "decode: min 3.10 ms, avg 5.72 ms, max 31.4 ms, count 7,683" */
char *pv_describe_lane (const CaptureEventStats *lane);

/* "42.7 s · 318 M spans · none lost", followed by the counts of unmatched ends and, unless @live, of
 * unfinished spans. */
char *pv_describe_trace (const CaptureStats *stats, bool live);

/* "decode: 31.4 ms at 31.272 s" */
char *pv_describe_spike (const CaptureColumn *spike, const CaptureStats *stats);
