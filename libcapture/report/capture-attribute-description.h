/* Formats attributes and DATA values as text, for the window, the web page and the command line. Results are
 * printable plain text on one line, never markup, and the caller frees them. Thread-safe. */
#pragma once

#include "analysis/capture-attribute-findings.h"

/* Returns @text in printable form, cut to @max_length characters and an ellipsis if it is longer. */
char *capture_describe_truncated_text (const char *text, guint max_length);

/* Shows the type: 1, 1.0, "1", true. Text is truncated at @max_length characters. */
char *capture_describe_value (const CaptureValue *value, guint max_length);

/* Returns a line such as `user = "ana"` for each of the first @max_count attributes, and then one that counts
 * the others. */
GStrv capture_describe_span_attributes (const CaptureSpan *span, guint max_count);

/* The first @max_count DATA values. "" if the span has none. */
char *capture_describe_span_data (const CaptureSpan *span, guint max_count);

/* `"ana"`, "(980 other values)" or "(not set)" */
char *capture_describe_value_row (const CaptureValueRow *row);

/* `9 of the 10 slowest have user = "ana", against 4 % of all` */
char *capture_describe_attribute_finding (const CaptureAttributeFinding *finding);
