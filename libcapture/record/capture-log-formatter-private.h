/* Formats a log line from the raw arguments that a program recorded, with the result that printf() would have
 * had there. probe/capture-log-format.h has the payload's layout. Both inputs are untrusted. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CaptureLogFormatter CaptureLogFormatter;

/* Returns nullptr if a program would not have recorded raw arguments for @format. */
CaptureLogFormatter *capture_log_formatter_new (const char *format);
void capture_log_formatter_free (CaptureLogFormatter *self);

/* Replaces the content of @line, and pads it with NULs to a multiple of 8 bytes. Returns false if @words do
 * not match the format. They may be in shared memory. */
bool capture_log_formatter_format_line (const CaptureLogFormatter *self,
                                        const uint64_t *words,
                                        uint32_t n_words,
                                        GString *line);
