/* The streaming JSON writer. It inserts separators and escapes strings; the caller balances the brackets.
 *
 * Every function that adds a value takes a @key: the member's name inside an object, and nullptr inside an
 * array, at the top level or after capture_json_add_key(). A @key is written without escaping.
 *
 * Output does not depend on the locale. Control and format characters are escaped, so it is also safe to
 * print on a terminal. A writer is not thread-safe. Memory is constant when writing to a file. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

typedef enum
{
  CAPTURE_JSON_DEFAULT = 0,
  CAPTURE_JSON_COMPACT = 1 << 0, /* no space after commas and colons */
  CAPTURE_JSON_IN_HTML = 1 << 1, /* escapes "<", so that a string cannot close the enclosing script element */
} CaptureJsonFlags;

typedef struct
{
  GString *text;          /* the output, or with @out the part that is not yet flushed */
  CaptureJsonFlags flags; /* may be changed between values */

  /*< private >*/
  FILE *out;
  bool needs_comma;
  bool needs_newline;
  guint indent;
} CaptureJsonWriter;

/* Buffers output for @out. Call capture_json_end_document() and then capture_json_writer_clear(). A failed
 * write sets
 * @out's error flag. */
CaptureJsonWriter capture_json_writer_for_file (FILE *out, CaptureJsonFlags flags);

/* Appends to @text, which the caller owns. @text may end inside an object or array, after its opening bracket
 * or after a value. The writer needs no clearing. */
CaptureJsonWriter capture_json_writer_for_string (GString *text, CaptureJsonFlags flags);

void capture_json_writer_clear (CaptureJsonWriter *self);

void capture_json_begin_object (CaptureJsonWriter *self, const char *key);
void capture_json_end_object (CaptureJsonWriter *self);
void capture_json_begin_array (CaptureJsonWriter *self, const char *key);
void capture_json_end_array (CaptureJsonWriter *self);

/* Closes the top-level object, and writes the buffered output and a newline. Only for a writer with a
 * file. */
void capture_json_end_document (CaptureJsonWriter *self);

/* Puts the next value or closing bracket on a new line, after @indent spaces. */
void capture_json_break_line (CaptureJsonWriter *self, guint indent);

/* Starts a member whose name needs escaping. */
void capture_json_add_key (CaptureJsonWriter *self, const char *name, size_t size);

void capture_json_add_null (CaptureJsonWriter *self, const char *key);
void capture_json_add_bool (CaptureJsonWriter *self, const char *key, bool value);
void capture_json_add_int (CaptureJsonWriter *self, const char *key, int64_t value);
void capture_json_add_uint (CaptureJsonWriter *self, const char *key, uint64_t value);

/* Adds @value / 1000 exactly, with three decimals. */
void capture_json_add_thousandths (CaptureJsonWriter *self, const char *key, int64_t value);

/* Both add the shortest text that parses back to @value, or null if it is not finite. The first always has a
 * decimal point or an exponent, so that readers see one type in a field. */
void capture_json_add_double (CaptureJsonWriter *self, const char *key, double value);
void capture_json_add_number (CaptureJsonWriter *self, const char *key, double value);

/* These add null unless @is_defined. */
void capture_json_add_optional_int (CaptureJsonWriter *self, const char *key, int64_t value, bool is_defined);
void
capture_json_add_optional_double (CaptureJsonWriter *self, const char *key, double value, bool is_defined);

/* Adds null if @text is nullptr. Bytes that are not valid UTF-8 are read as Latin-1. */
void capture_json_add_string (CaptureJsonWriter *self, const char *key, const char *text);
void capture_json_add_string_len (CaptureJsonWriter *self, const char *key, const char *text, size_t size);

/* Adds an array of the nullptr-terminated @texts. */
void capture_json_add_strv (CaptureJsonWriter *self, const char *key, char *const *texts);

/* Adds @json verbatim: one value, or without @key several comma-separated values or members. @size is -1 if
 * @json is NUL-terminated. */
void capture_json_add_raw (CaptureJsonWriter *self, const char *key, const char *json, gssize size);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureJsonWriter, capture_json_writer_clear)
