/* A pull parser for JSON, from a string or from a stream of any size in bounded memory.
 *
 * It accepts common deviations from RFC 8259: extra commas, control characters and unknown escapes in
 * strings, leading zeros, NaN and Infinity. Text that is passed on to other programs must pass
 * capture_json_is_valid(). Call an init function, then capture_json_reader_next() repeatedly, then clear. Not
 * thread-safe. */
#pragma once

#include "capture-json-scan.h"

/* A stream. Both callbacks get @user_data. */
typedef struct
{
  CaptureInputBuffer *input;
  /* Adds at least one byte to @input, or sets its is_last. May move the bytes. */
  bool (*read_more) (gpointer user_data, GError **error);
  /* Sets @error for the syntax error in @scan. */
  void (*set_error) (gpointer user_data, const CaptureJsonScan *scan, GError **error);
  gpointer user_data;
} CaptureJsonSource;

typedef enum
{
  CAPTURE_JSON_FAILED, /* a read error or a syntax error. After the latter, so is every further token */
  CAPTURE_JSON_DONE,   /* the outermost value has ended */
  CAPTURE_JSON_OBJECT,
  CAPTURE_JSON_ARRAY,
  CAPTURE_JSON_CLOSE, /* of the innermost object or array */
  CAPTURE_JSON_KEY,
  CAPTURE_JSON_STRING,
  CAPTURE_JSON_NUMBER,
  CAPTURE_JSON_LITERAL, /* true, false, null, NaN or Infinity */
} CaptureJsonToken;

typedef struct
{
  /* These describe the last token, and are valid until the next. After the first syntax error in a reader
   * of text, @text is the NUL-terminated input from the start of the token that failed. */
  const char *at; /* its start in the input buffer */
  const char
      *text; /* not NUL-terminated. For a key or a string: unquoted and unescaped, but maybe not UTF-8 */
  size_t size;
  guint depth;       /* the number of objects and arrays that are open after it */
  bool is_malformed; /* it failed because of the text at @at, and not for a limit or a read error */
  bool is_truncated; /* @at is the end of the input */

  /*< private >*/
  CaptureJsonSource source;
  GString *unescaped; /* nullptr until it is needed */
  int expects;
  char closers[CAPTURE_JSON_MAX_DEPTH];
} CaptureJsonReader;

void capture_json_reader_init (CaptureJsonReader *self, CaptureJsonSource source);

/* Reads a copy of @text. Such a reader never sets a GError, so pass nullptr for each. */
void capture_json_reader_init_text (CaptureJsonReader *self, const char *text);
void capture_json_reader_clear (CaptureJsonReader *self);

CaptureJsonToken capture_json_reader_next (CaptureJsonReader *self, GError **error);

/* Advances the input to the next token, and sets @next to its first byte, or to 0 at the end of the input. */
bool capture_json_reader_peek (CaptureJsonReader *self, char *next, GError **error);

/* Skips the next value, of any size. Call it after a key. */
bool capture_json_reader_skip_value (CaptureJsonReader *self, GError **error);

/* Skips the rest of the innermost object or array, including its closing bracket. */
bool capture_json_reader_skip_container (CaptureJsonReader *self, GError **error);

/* Only for a reader of text. Call it after the first token of a value. It skips the rest of the value, and
 * sets the reader's text to the value's source. If the value is malformed, it returns false, and the text is
 * all of the remaining input. */
bool capture_json_reader_read_source (CaptureJsonReader *self);

/* Whether the last token's text is @expected. */
bool capture_json_reader_text_equals (const CaptureJsonReader *self, const char *expected);

/* Returns the last token's text, with U+FFFD in place of NUL and of invalid UTF-8. */
char *capture_json_reader_dup_text (const CaptureJsonReader *self);

/* Whether @text is exactly one value in the grammar of RFC 8259, with optional whitespace around it, nested
 * at most CAPTURE_JSON_MAX_DEPTH levels. It does not check the UTF-8 encoding. */
bool capture_json_is_valid (const char *text);

/* These parse @text in any locale, and return false unless all of it is one number. The first returns the
 * number times 10 to the @power, exactly rounded to the nearest integer, and fails if its magnitude exceeds
 * 2^62. */
bool capture_json_parse_fixed (const char *text, size_t size, int power, int64_t *value);
bool capture_json_parse_double (const char *text, size_t size, double *value);

/* The same for a number that is already parsed: @digits, below 10^19, times 10 to the @power, or divided by
 * 10 to the @n_decimals, which is at most 19. The quotient is exactly rounded if @digits is below 2^53. */
bool capture_json_scale_digits (uint64_t digits, int power, int64_t *value);
double capture_json_divide_digits (uint64_t digits, guint n_decimals);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureJsonReader, capture_json_reader_clear)
