#include "capture-json-reader.h"

/* The parser's states. */
enum
{
  EXPECTS_VALUE,
  EXPECTS_ITEM, /* an array's value, an object's key, or the closing bracket */
  EXPECTS_COMMA,
  EXPECTS_COLON,
  EXPECTS_NOTHING, /* after a syntax error */
};

/* Returns a buffer that is followed, in the same allocation, by a padded copy of @text. */
static CaptureInputBuffer *
new_input_buffer (const char *text)
{
  size_t size = strlen (text);
  CaptureInputBuffer *input = g_malloc (sizeof *input + size + CAPTURE_INPUT_BUFFER_PADDING);
  char *copy = (char *) (input + 1);

  memset (mempcpy (copy, text, size), 0, CAPTURE_INPUT_BUFFER_PADDING);
  *input = (CaptureInputBuffer){ copy, copy + size, .is_last = true };
  return input;
}

void
capture_json_reader_init (CaptureJsonReader *self, CaptureJsonSource source)
{
  *self = (CaptureJsonReader){ .source = source, .expects = EXPECTS_VALUE };
}

void
capture_json_reader_init_text (CaptureJsonReader *self, const char *text)
{
  capture_json_reader_init (self, (CaptureJsonSource){ .input = new_input_buffer (text) });
}

void
capture_json_reader_clear (CaptureJsonReader *self)
{
  if (self->unescaped != nullptr)
    g_string_free (g_steal_pointer (&self->unescaped), true);
  if (self->source.read_more == nullptr)
    g_clear_pointer (&self->source.input, g_free);
}

static CaptureJsonToken
report_syntax_error (CaptureJsonReader *self, const char *at, CaptureJsonError error_code, GError **error)
{
  self->at = at;
  self->expects = EXPECTS_NOTHING;
  self->is_truncated = at >= self->source.input->end;
  self->is_malformed = error_code != CAPTURE_JSON_ERROR_DEPTH;
  if (self->source.set_error != nullptr)
    self->source.set_error (self->source.user_data,
                            &(CaptureJsonScan){ .error_code = error_code, .error_at = at }, error);

  return CAPTURE_JSON_FAILED;
}

bool
capture_json_reader_peek (CaptureJsonReader *self, char *next, GError **error)
{
  CaptureInputBuffer *input = self->source.input;

  for (;;)
    {
      input->at = capture_json_skip_whitespace (input->at);
      *next = *input->at;

      if (*next == ':' && self->expects == EXPECTS_COLON)
        self->expects = EXPECTS_VALUE;
      else if (*next == ',' && self->depth > 0 &&
               (self->expects == EXPECTS_COMMA || self->expects == EXPECTS_ITEM))
        self->expects = EXPECTS_ITEM;
      else if (input->at < input->end || input->is_last)
        return true;
      else if (self->source.read_more (self->source.user_data, error))
        continue;
      else
        return false;

      input->at++;
    }
}

/* Skips a string of any length without buffering it. */
static CaptureJsonToken
skip_string (CaptureJsonReader *self, GError **error)
{
  CaptureInputBuffer *input = self->source.input;
  CaptureJsonScan scan = { 0 };
  const char *end;

  input->at++;
  while ((end = capture_json_scan_rest_of_string (&scan, input->at)) == nullptr)
    {
      const char *backslashes = input->end;

      if (scan.error_at < input->end || input->is_last)
        return report_syntax_error (self, scan.error_at, scan.error_code, error);

      /* An odd trailing backslash escapes a byte that has not been read yet. */
      while (backslashes > input->at && backslashes[-1] == '\\')
        backslashes--;
      input->at = input->end - (input->end - backslashes) % 2;
      if (!self->source.read_more (self->source.user_data, error))
        return CAPTURE_JSON_FAILED;
    }

  self->at = self->text = input->at = end;
  self->size = 0;

  return CAPTURE_JSON_STRING;
}

static CaptureJsonToken
read_scalar (CaptureJsonReader *self, GError **error)
{
  CaptureInputBuffer *input = self->source.input;
  bool is_string = *input->at == '"';
  CaptureJsonScan scan = { 0 };
  const char *end;

  for (;;)
    {
      end =
          is_string ? capture_json_scan_string (&scan, input->at) : capture_json_scan_atom (&scan, input->at);
      if ((end != nullptr ? end : scan.error_at) < input->end || input->is_last)
        break;
      if (!self->source.read_more (self->source.user_data, error))
        return CAPTURE_JSON_FAILED;
    }

  if (end == nullptr)
    return report_syntax_error (self, scan.error_at, scan.error_code, error);

  self->at = input->at;
  self->text = self->at + (is_string ? 1 : 0);
  self->size = (size_t) (end - self->text) - (is_string ? 1 : 0);
  input->at = end;

  if (scan.flags & CAPTURE_JSON_HAS_ESCAPES)
    {
      if (self->unescaped == nullptr)
        self->unescaped = g_string_new (nullptr);
      capture_json_unescape (g_string_truncate (self->unescaped, 0), self->text, self->size);
      self->text = self->unescaped->str;
      self->size = self->unescaped->len;
    }

  if (is_string)
    return CAPTURE_JSON_STRING;

  return g_ascii_isdigit (end[-1]) ? CAPTURE_JSON_NUMBER : CAPTURE_JSON_LITERAL;
}

static CaptureJsonToken
read_value (CaptureJsonReader *self, char next, bool skips_strings, GError **error)
{
  self->expects = EXPECTS_COMMA;
  if (next == '"' && skips_strings)
    return skip_string (self, error);
  if (next != '{' && next != '[')
    return read_scalar (self, error);
  if (self->depth == CAPTURE_JSON_MAX_DEPTH)
    return report_syntax_error (self, self->at, CAPTURE_JSON_ERROR_DEPTH, error);

  self->closers[self->depth++] = next == '{' ? '}' : ']';
  self->expects = EXPECTS_ITEM;
  self->source.input->at++;

  return next == '{' ? CAPTURE_JSON_OBJECT : CAPTURE_JSON_ARRAY;
}

static CaptureJsonToken
read_token (CaptureJsonReader *self, bool skips_strings, GError **error)
{
  char closer = (char) (self->depth > 0 ? self->closers[self->depth - 1] : 0);
  char next;

  if (self->depth == 0 && self->expects == EXPECTS_COMMA)
    return CAPTURE_JSON_DONE;
  if (self->expects == EXPECTS_NOTHING || !capture_json_reader_peek (self, &next, error))
    return CAPTURE_JSON_FAILED;

  self->at = self->text = self->source.input->at;
  self->size = 0;

  if (next == closer && (self->expects == EXPECTS_COMMA || self->expects == EXPECTS_ITEM))
    {
      self->depth--;
      self->expects = EXPECTS_COMMA;
      self->source.input->at++;
      return CAPTURE_JSON_CLOSE;
    }

  if (self->expects == EXPECTS_COMMA)
    return report_syntax_error (self, self->at, CAPTURE_JSON_ERROR_COMMA, error);
  if (self->expects == EXPECTS_COLON)
    return report_syntax_error (self, self->at, CAPTURE_JSON_ERROR_COLON, error);
  if (self->expects == EXPECTS_VALUE || closer == ']')
    return read_value (self, next, skips_strings, error);
  if (next != '"')
    return report_syntax_error (self, self->at, CAPTURE_JSON_ERROR_KEY, error);

  self->expects = EXPECTS_COLON;
  return read_scalar (self, error) != CAPTURE_JSON_FAILED ? CAPTURE_JSON_KEY : CAPTURE_JSON_FAILED;
}

CaptureJsonToken
capture_json_reader_next (CaptureJsonReader *self, GError **error)
{
  return read_token (self, false, error);
}

static bool
skip_to_depth (CaptureJsonReader *self, guint depth, GError **error)
{
  do
    if (read_token (self, true, error) == CAPTURE_JSON_FAILED)
      return false;
  while (self->depth > depth);

  return true;
}

bool
capture_json_reader_skip_value (CaptureJsonReader *self, GError **error)
{
  return skip_to_depth (self, self->depth, error);
}

bool
capture_json_reader_skip_container (CaptureJsonReader *self, GError **error)
{
  g_return_val_if_fail (self->depth > 0, false);

  return skip_to_depth (self, self->depth - 1, error);
}

bool
capture_json_reader_read_source (CaptureJsonReader *self)
{
  const char *start = self->at;
  bool is_complete = (*start != '{' && *start != '[') || capture_json_reader_skip_container (self, nullptr);

  self->at = self->text = start;
  self->size = (size_t) ((is_complete ? self->source.input->at : self->source.input->end) - start);
  return is_complete;
}

bool
capture_json_reader_text_equals (const CaptureJsonReader *self, const char *expected)
{
  return self->size == strlen (expected) && memcmp (self->text, expected, self->size) == 0;
}

char *
capture_json_reader_dup_text (const CaptureJsonReader *self)
{
  return g_utf8_make_valid (self->text, (gssize) self->size);
}

bool
capture_json_is_valid (const char *text)
{
  g_autofree CaptureInputBuffer *input = new_input_buffer (text);
  CaptureJsonScan scan = {};
  const char *end = capture_json_scan_value (&scan, capture_json_skip_whitespace (input->at));

  return end != nullptr && capture_json_skip_whitespace (end) == input->end &&
         (scan.flags & CAPTURE_JSON_NONSTANDARD) == 0;
}
