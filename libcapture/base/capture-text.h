/* Formats numbers and names for display, and converts and matches text. Unless noted, numbers follow the
 * user's locale and are not for machine-readable output. Free returned strings with g_free(). Thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Three significant digits in a suitable unit: "180 ns", "1.31 µs", "42.7 s", "2.50 min", "1.20 h". */
char *capture_text_format_duration (double ns);

/* "7,683" (with the locale's grouping) below a million, then "3.27 M" and "1.00 G". */
char *capture_text_format_count (uint64_t count);

/* Three significant digits with an SI prefix before @unit: "212 MB/s", "7.40 GFLOP". */
char *capture_text_format_si (double value, const char *unit);

/* All digits, with the locale's grouping. */
char *capture_text_format_integer (int64_t value);

/* Returns @text on one line, safe for a terminal: control characters, bidirectional controls and invalid
 * UTF-8 are escaped as \n, \x1b or \u202e. */
char *capture_text_make_printable (const char *text);

/* Returns the number of terminal columns that the printable @text takes. */
guint capture_text_get_display_width (const char *text);

/* The first case-folds and normalizes @text. The second returns whether the folded @text contains
 * @folded_part. */
char *capture_text_fold (const char *text);
bool capture_text_contains (const char *text, const char *folded_part);

/* Formats @value for machine-read output, in every locale, with as few digits as round-trip. Returns @text.
 */
char *capture_text_format_double (char text[G_ASCII_DTOSTR_BUF_SIZE], double value);

/* Appends @text as UTF-8. Bytes that are not valid UTF-8 are decoded as Latin-1, and NUL becomes U+FFFD. */
void capture_text_append_as_utf8 (GString *out, const char *text, size_t size);
