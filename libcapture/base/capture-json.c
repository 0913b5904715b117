#include "capture-json.h"

#include "capture-digits.h"
#include "capture-text.h"

#include <math.h>
#include <string.h>

constexpr size_t FLUSH_THRESHOLD = 131072;

CaptureJsonWriter
capture_json_writer_for_file (FILE *out, CaptureJsonFlags flags)
{
  return (CaptureJsonWriter){ .text = g_string_sized_new (2 * FLUSH_THRESHOLD), .flags = flags, .out = out };
}

CaptureJsonWriter
capture_json_writer_for_string (GString *text, CaptureJsonFlags flags)
{
  char last = text->len > 0 ? text->str[text->len - 1] : '[';

  return (CaptureJsonWriter){ .text = text, .flags = flags, .needs_comma = last != '[' && last != '{' };
}

void
capture_json_writer_clear (CaptureJsonWriter *self)
{
  if (self->out != nullptr)
    g_string_free (self->text, true);
}

/* An export appends about ten short pieces for each span, and g_string_append_len() is a call with overlap
 * checks. */
static inline void
append_bytes (CaptureJsonWriter *self, const char *bytes, size_t size)
{
  GString *text = self->text;

  if (G_UNLIKELY (size >= text->allocated_len - text->len))
    {
      g_string_append_len (text, bytes, (gssize) size);
      return;
    }

  memcpy (text->str + text->len, bytes, size);
  text->len += size;
  text->str[text->len] = '\0';
}

static void
flush_buffer (CaptureJsonWriter *self)
{
  fwrite (self->text->str, 1, self->text->len, self->out);
  g_string_truncate (self->text, 0);
}

static void
append_newline (CaptureJsonWriter *self)
{
  g_string_append_c (self->text, '\n');
  for (guint i = 0; i < self->indent; i++)
    g_string_append_c (self->text, ' ');
  self->needs_newline = false;
}

static inline void
append_separator (CaptureJsonWriter *self, char separator)
{
  g_string_append_c (self->text, separator);
  if (!(self->flags & CAPTURE_JSON_COMPACT) && !self->needs_newline)
    g_string_append_c (self->text, ' ');
}

static void
begin_value (CaptureJsonWriter *self, const char *key)
{
  GString *text = self->text;
  size_t key_size = key != nullptr ? strlen (key) : 0;
  size_t max_size = sizeof ", \n\"\": " + self->indent + key_size;
  bool has_spaces = !(self->flags & CAPTURE_JSON_COMPACT);

  if (text->len >= FLUSH_THRESHOLD && self->out != nullptr)
    flush_buffer (self);
  if (G_UNLIKELY (max_size >= text->allocated_len - text->len))
    {
      size_t size = text->len;

      g_string_truncate (g_string_set_size (text, size + max_size), size);
    }

  char *out = text->str + text->len;
  if (self->needs_comma)
    *out++ = ',';
  if (self->needs_newline)
    {
      *out++ = '\n';
      for (guint i = 0; i < self->indent; i++)
        *out++ = ' ';
    }
  else if (self->needs_comma && has_spaces)
    *out++ = ' ';

  if (key != nullptr)
    {
      *out++ = '"';
      out = mempcpy (out, key, key_size);
      *out++ = '"';
      *out++ = ':';
      if (has_spaces)
        *out++ = ' ';
    }

  *out = '\0';
  text->len = (size_t) (out - text->str);
  self->needs_newline = false;
  self->needs_comma = true;
}

static void
begin_container (CaptureJsonWriter *self, const char *key, char bracket)
{
  begin_value (self, key);
  g_string_append_c (self->text, bracket);
  self->needs_comma = false;
}

static void
end_container (CaptureJsonWriter *self, char bracket)
{
  if (self->needs_newline)
    append_newline (self);
  g_string_append_c (self->text, bracket);
  self->needs_comma = true;
}

void
capture_json_begin_object (CaptureJsonWriter *self, const char *key)
{
  begin_container (self, key, '{');
}

void
capture_json_end_object (CaptureJsonWriter *self)
{
  end_container (self, '}');
}

void
capture_json_begin_array (CaptureJsonWriter *self, const char *key)
{
  begin_container (self, key, '[');
}

void
capture_json_end_array (CaptureJsonWriter *self)
{
  end_container (self, ']');
}

void
capture_json_end_document (CaptureJsonWriter *self)
{
  end_container (self, '}');
  flush_buffer (self);

  /* A large write bypasses the stream's buffer. This byte stays in it, so that the caller's fflush() repeats
   * a failure and sets errno. */
  fputc ('\n', self->out);
}

void
capture_json_break_line (CaptureJsonWriter *self, guint indent)
{
  self->needs_newline = true;
  self->indent = indent;
}

void
capture_json_add_raw (CaptureJsonWriter *self, const char *key, const char *json, gssize size)
{
  begin_value (self, key);
  append_bytes (self, json, size >= 0 ? (size_t) size : strlen (json));
}

void
capture_json_add_null (CaptureJsonWriter *self, const char *key)
{
  capture_json_add_raw (self, key, "null", -1);
}

void
capture_json_add_bool (CaptureJsonWriter *self, const char *key, bool value)
{
  capture_json_add_raw (self, key, value ? "true" : "false", -1);
}

static inline void
add_decimal (CaptureJsonWriter *self,
             const char *key,
             bool is_negative,
             uint64_t magnitude,
             bool is_in_thousandths)
{
  char digits[sizeof "-18446744073709551.615"];
  char *end = digits + sizeof digits;
  char *start = is_in_thousandths ? capture_format_thousandths_before (end, magnitude)
                                  : capture_format_digits_before (end, magnitude);

  if (is_negative)
    *--start = '-';

  capture_json_add_raw (self, key, start, end - start);
}

void
capture_json_add_uint (CaptureJsonWriter *self, const char *key, uint64_t value)
{
  add_decimal (self, key, false, value, false);
}

void
capture_json_add_int (CaptureJsonWriter *self, const char *key, int64_t value)
{
  add_decimal (self, key, value < 0, value < 0 ? -(uint64_t) value : (uint64_t) value, false);
}

void
capture_json_add_thousandths (CaptureJsonWriter *self, const char *key, int64_t value)
{
  add_decimal (self, key, value < 0, value < 0 ? -(uint64_t) value : (uint64_t) value, true);
}

void
capture_json_add_number (CaptureJsonWriter *self, const char *key, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  capture_json_add_raw (self, key, isfinite (value) ? capture_text_format_double (text, value) : "null", -1);
}

void
capture_json_add_double (CaptureJsonWriter *self, const char *key, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE] = "null";

  if (isfinite (value) && strpbrk (capture_text_format_double (text, value), ".e") == nullptr)
    g_strlcat (text, ".0", sizeof text);
  capture_json_add_raw (self, key, text, -1);
}

void
capture_json_add_optional_int (CaptureJsonWriter *self, const char *key, int64_t value, bool is_defined)
{
  if (is_defined)
    capture_json_add_int (self, key, value);
  else
    capture_json_add_null (self, key);
}

void
capture_json_add_optional_double (CaptureJsonWriter *self, const char *key, double value, bool is_defined)
{
  capture_json_add_double (self, key, is_defined ? value : NAN);
}

/* More than JSON requires: a terminal interprets these characters. */
static bool
needs_escape (gunichar c)
{
  GUnicodeType type = g_unichar_type (c);

  return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
         type == G_UNICODE_PARAGRAPH_SEPARATOR || (type == G_UNICODE_FORMAT && c <= 0xffff);
}

/* Appends the first character of the @size bytes at @text, and returns the number of bytes consumed. */
static size_t
append_special_char (CaptureJsonWriter *self, const char *text, size_t size)
{
  gunichar c = g_utf8_get_char_validated (text, (gssize) size);
  bool is_valid = g_unichar_validate (c);

  if (!is_valid)
    c = (uint8_t) *text;

  if (c == '"' || c == '\\')
    append_bytes (self, (char[]){ '\\', (char) c }, 2);
  else if (c == '<' ? (self->flags & CAPTURE_JSON_IN_HTML) != 0 : needs_escape (c))
    g_string_append_printf (self->text, "\\u%04x", c);
  else
    g_string_append_unichar (self->text, c);

  return is_valid ? (size_t) (g_utf8_next_char (text) - text) : 1;
}

static inline bool
is_plain_ascii (char c)
{
  return (uint8_t) c >= ' ' && (uint8_t) c <= '~' && c != '"' && c != '\\' && c != '<';
}

void
capture_json_add_string_len (CaptureJsonWriter *self, const char *key, const char *text, size_t size)
{
  begin_value (self, key);
  g_string_append_c (self->text, '"');
  for (size_t offset = 0; offset < size;)
    {
      size_t start = offset;

      while (offset < size && is_plain_ascii (text[offset]))
        offset++;
      append_bytes (self, text + start, offset - start);
      if (offset < size)
        offset += append_special_char (self, text + offset, size - offset);
    }
  g_string_append_c (self->text, '"');
}

void
capture_json_add_string (CaptureJsonWriter *self, const char *key, const char *text)
{
  if (text != nullptr)
    capture_json_add_string_len (self, key, text, strlen (text));
  else
    capture_json_add_null (self, key);
}

void
capture_json_add_key (CaptureJsonWriter *self, const char *name, size_t size)
{
  capture_json_add_string_len (self, nullptr, name, size);
  append_separator (self, ':');
  self->needs_comma = false;
}

void
capture_json_add_strv (CaptureJsonWriter *self, const char *key, char *const *texts)
{
  capture_json_begin_array (self, key);
  for (; *texts != nullptr; texts++)
    capture_json_add_string (self, nullptr, *texts);
  capture_json_end_array (self);
}
