#include "capture-value.h"

#include <inttypes.h>
#include <math.h>

#include "base/capture-json-reader.h"
#include "base/capture-text.h"

const char *
capture_value_format (const CaptureValue *self, char buffer[G_ASCII_DTOSTR_BUF_SIZE])
{
  if (self->text != nullptr)
    return self->text;

  if (self->type == CAPTURE_VALUE_INTEGER)
    g_snprintf (buffer, G_ASCII_DTOSTR_BUF_SIZE, "%" PRId64, self->integer);
  else if (!isfinite (self->real))
    return isnan (self->real) ? "NaN" : self->real > 0 ? "Infinity" : "-Infinity";
  else if (strpbrk (capture_text_format_double (buffer, self->real), ".e") == nullptr)
    g_strlcat (buffer, ".0", G_ASCII_DTOSTR_BUF_SIZE);

  return buffer;
}

char *
capture_value_describe (const CaptureValue *self)
{
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  return self->type == CAPTURE_VALUE_INTEGER ? capture_text_format_integer (self->integer)
                                             : g_strdup (capture_value_format (self, buffer));
}

/* The parser copies its input, so the commonest values bypass it. */
static bool
is_valid_json (const char *source)
{
  return g_str_equal (source, "true") || g_str_equal (source, "false") || g_str_equal (source, "null") ||
         capture_json_is_valid (source);
}

void
capture_json_add_value (CaptureJsonWriter *json, const char *key, const CaptureValue *value)
{
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  if (value->type == CAPTURE_VALUE_INTEGER)
    capture_json_add_int (json, key, value->integer);
  else if (value->text == nullptr && isfinite (value->real))
    capture_json_add_double (json, key, value->real);
  else if (value->type == CAPTURE_VALUE_STRING || value->text == nullptr || !is_valid_json (value->text))
    capture_json_add_string (json, key, capture_value_format (value, buffer));
  else if ((json->flags & CAPTURE_JSON_IN_HTML) != 0)
    {
      /* In valid JSON, "<" occurs only within strings. */
      g_autoptr (GString) escaped = g_string_new (value->text);

      g_string_replace (escaped, "<", "\\u003c", 0);
      capture_json_add_raw (json, key, escaped->str, (gssize) escaped->len);
    }
  else
    capture_json_add_raw (json, key, value->text, -1);
}

void
capture_json_add_attributes (CaptureJsonWriter *json, const GArray *attributes)
{
  for (guint i = 0; attributes != nullptr && i < attributes->len; i++)
    {
      const CaptureAttribute *attribute = &g_array_index (attributes, CaptureAttribute, i);

      capture_json_add_key (json, attribute->key, strlen (attribute->key));
      capture_json_add_value (json, nullptr, &attribute->value);
    }
}

char *
capture_attributes_to_json (const GArray *attributes)
{
  if (attributes == nullptr || attributes->len == 0)
    return nullptr;

  GString *text = g_string_new (nullptr);
  CaptureJsonWriter json = capture_json_writer_for_string (text, CAPTURE_JSON_COMPACT);

  capture_json_begin_object (&json, nullptr);
  capture_json_add_attributes (&json, attributes);
  capture_json_end_object (&json);

  return g_string_free (text, false);
}

const CaptureValue *
capture_attributes_find (const GArray *attributes, const char *key)
{
  for (guint i = attributes != nullptr ? attributes->len : 0; i-- > 0;)
    if (g_str_equal (g_array_index (attributes, CaptureAttribute, i).key, key))
      return &g_array_index (attributes, CaptureAttribute, i).value;

  return nullptr;
}
