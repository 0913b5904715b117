/* A fuzz target is one file, fuzz-NAME.c, that defines these two functions, and its name in meson.build.
 * Whatever trace it reads is then put through every query and report. */
#pragma once

#include "capture-trace.h"

/* An event in the first seed has this name. A test changes it there, and expects to read the change: a target
 * whose checksums or compression stop that would fuzz little else. */
#define FUZZ_CANARY "canary"

/* Appends GBytes: small, valid inputs that have spans, made by our own code where it writes the format. */
void fuzz_make_seeds (GPtrArray *seeds);

/* Returns nullptr if the reader refuses the input. */
CaptureTrace *fuzz_read (const uint8_t *data, size_t size);

/* fuzz-support.c */

/* A sealed memfd with this content. */
int fuzz_make_file (const void *data, size_t size);

/* As capture_trace_open() does, so that the content tells the format. */
CaptureTrace *fuzz_open (const void *data, size_t size);

/* fuzz-queries.c: fails an assertion if the trace gives an answer that no trace should. Any other @number
 * than FUZZ_EVERYTHING picks one lane and one report, which is many times as quick. */
#define FUZZ_EVERYTHING G_MAXUINT
void fuzz_check_queries (CaptureTrace *trace, guint number);

/* For a trace that our writer has just made of the input: however bad that was, no block may be. Returns
 * @trace. */
CaptureTrace *fuzz_check_written (CaptureTrace *trace);

/* With @only_from_reader, it counts corruption in the trace's own blocks, and not in the imported input. */
guint fuzz_count_corruption_warnings (CaptureTrace *trace, bool only_from_reader);
