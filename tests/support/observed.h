/* Helpers with which the C tests write thread states, stalls and stack samples.
 *
 * A stack is given as text, outermost frame first: "main work libz.so!deflate:120". A frame is
 * [MODULE!]FUNCTION[:LINE]. Its module is /usr/lib/MODULE, or /usr/bin/app by default. It is defined at
 * FUNCTION.c:1, and executes LINE of that file, which is 10 by default. A first word of "..." marks the stack
 * as truncated. Add a thread's zones before its states and samples. */
#pragma once

#include "support.h"

#include "format/capture-stream-class.h"
#include "writer/capture-writer-observed.h"

constexpr int64_t SUPPORT_SAMPLE_PERIOD_NS = 1'000'000;

/* The result lives until the process exits. @text may be nullptr, for an empty stack. */
CaptureStack support_parse_stack (const char *text);

void support_set_state (CaptureWriter *writer, guint thread, int64_t time_ns, CaptureThreadState state);

/* Blocks @thread from @from_ns, and makes it run from @to_ns. @stall and @stack may be nullptr. */
void support_add_stall (CaptureWriter *writer,
                        guint thread,
                        int64_t from_ns,
                        int64_t to_ns,
                        const CaptureStall *stall,
                        const char *stack);

/* Adds @n_samples, of which the first is taken one SUPPORT_SAMPLE_PERIOD_NS after @from_ns. */
void support_add_samples (CaptureWriter *writer,
                          guint thread,
                          int64_t from_ns,
                          guint n_samples,
                          const char *stack);

/* Returns a finished trace of 100 ms, written to @path unless that is nullptr. Process 0, "app", has pid 100.
 *
 *   ms       thread 0, "main", tid 100                            thread 1, "journal", tid 101, without
 * probes 0-10     running; 10 samples in "main setup"                  blocked, without a stall 10-90    zone
 * "request", with: 10-30     zone "parse": running; 15 samples in "main handle parse_json
 * libz.so!inflate:120", then 5 in "main handle parse_json:42" 30-70     blocked on the mutex "journal_lock"
 * of thread 1,   25-30 running; 5 samples in "journal_main" in "main handle libc.so.6!pthread_mutex_lock"
 * 30-70 blocked in fsync on /data/journal, 70-80     runnable in "journal_main libc.so.6!fsync" 80-90
 * running; 10 samples in "main handle reply"         70-100 blocked in a futex wait 90-100   blocked in
 * nanosleep */
CaptureTrace *support_create_observed_trace (const char *path);

/* Formats the spans of a nested stream in begin order, as "a 0..30(b 10..20) c 30..open". A sample is named
 * "@LINE". */
char *support_format_stream (CaptureTrace *trace, CaptureStreamKind kind, guint owner);
