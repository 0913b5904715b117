/* Converts the members of a JSON object to named attributes, so that each exports as the same JSON value. */
#include "capture-named-attributes.h"

#include "base/capture-json-reader.h"
#include "base/capture-text.h"

/* Any decimal of this many digits survives conversion to a double and back. */
static constexpr size_t MAX_EXACT_DIGITS = 15;

static constexpr size_t MAX_STACK_COPY_SIZE = 1024;

/* Whether capture_value_format() is certain to reproduce @digits, a real without its sign. */
static bool
is_canonical_real (const char *digits, size_t size)
{
  const char *point = capture_json_skip_digits (digits);

  return size <= MAX_EXACT_DIGITS + 1 && *point == '.' &&
         capture_json_skip_digits (point + 1) == digits + size &&
         (digits[size - 1] != '0' || point + 2 == digits + size) && !g_str_has_prefix (digits, "0.0000");
}

/* @source is a NUL-terminated number in the grammar of RFC 8259. */
static CaptureValue
parse_number (const char *source, size_t size)
{
  size_t sign_size = *source == '-';
  const char *digits = source + sign_size;
  CaptureValue value = { CAPTURE_VALUE_REAL };

  if (capture_json_skip_digits (digits) == source + size)
    {
      uint64_t magnitude = 0;

      for (const char *at = digits; *at != '\0'; at++)
        magnitude = magnitude * 10 + (uint64_t) (*at - '0');

      /* 19 digits cannot overflow. The subtraction also rejects -0. */
      if (size - sign_size > 19 || magnitude - sign_size > INT64_MAX)
        return capture_value_from_json (source);

      return capture_value_from_integer ((int64_t) (sign_size != 0 ? 0 - magnitude : magnitude));
    }

  if (!capture_json_parse_double (source, size, &value.real) || !isfinite (value.real))
    return capture_value_from_json (source);

  value.text = is_canonical_real (digits, size - sign_size) ? nullptr : source;
  return value;
}

/* Returns the content of the string from @start to @end, terminated in place or decoded into @decoded, which
 * is allocated on demand. */
static const char *
decode_string (char *start, char *end, guint flags, GString **decoded)
{
  if ((flags & (CAPTURE_JSON_HAS_ESCAPES | CAPTURE_JSON_NEEDS_NORMALIZING)) == 0)
    {
      end[-1] = '\0';
      return start + 1;
    }

  g_autoptr (GString) raw = g_string_new (nullptr);
  capture_json_unescape (raw, start + 1, (size_t) (end - start) - 2);
  *decoded = g_string_new (nullptr);
  capture_text_append_as_utf8 (*decoded, raw->str, raw->len);

  return (*decoded)->str;
}

/* Appends the member at @at, and returns its end, or nullptr if it is malformed. Modifies the text. */
static char *
put_member (CaptureBuffer *attributes, char *at)
{
  g_autoptr (GString) decoded_key = nullptr;
  g_autoptr (GString) decoded_value = nullptr;
  CaptureJsonScan scan = {};
  CaptureAttribute attribute;
  char *end = *at == '"' ? (char *) capture_json_scan_string (&scan, at) : nullptr;

  if (end == nullptr || (scan.flags & CAPTURE_JSON_NONSTANDARD) != 0)
    return nullptr;

  attribute.key = decode_string (at, end, scan.flags, &decoded_key);
  at = (char *) capture_json_skip_whitespace (end);
  if (*at != ':')
    return nullptr;

  scan.flags = 0;
  at = (char *) capture_json_skip_whitespace (at + 1);
  end = (char *) capture_json_scan_value (&scan, at);
  if (end == nullptr)
    return nullptr;

  char separator = *end;
  *end = '\0';
  if ((scan.flags & CAPTURE_JSON_NONSTANDARD) != 0)
    {
      if (!g_str_equal (at, "NaN") && !g_str_equal (at + (*at == '-'), "Infinity"))
        return nullptr;
      attribute.value = capture_value_from_real (g_ascii_strtod (at, nullptr));
    }
  else if (*at == '"' && ((scan.flags & CAPTURE_JSON_HAS_ESCAPES) == 0 || strstr (at, "\\u0000") == nullptr))
    attribute.value = capture_value_from_string (decode_string (at, end, scan.flags, &decoded_value));
  else if (g_ascii_isdigit (at[*at == '-']))
    attribute.value = parse_number (at, (size_t) (end - at));
  else
    attribute.value = capture_value_from_json (at);

  capture_attributes_put_named (attributes, &attribute);
  *end = separator;

  return end;
}

static bool
put_members (CaptureBuffer *attributes, char *at, const char *end)
{
  at = (char *) capture_json_skip_whitespace (at);
  if (*at != '{')
    return false;

  at = (char *) capture_json_skip_whitespace (at + 1);
  for (bool has_member = *at != '}'; has_member;)
    {
      at = put_member (attributes, at);
      if (at == nullptr)
        return false;

      at = (char *) capture_json_skip_whitespace (at);
      has_member = *at == ',';
      if (has_member)
        at = (char *) capture_json_skip_whitespace (at + 1);
    }

  return *at == '}' && capture_json_skip_whitespace (at + 1) == end;
}

void
capture_attributes_put_json_members (CaptureBuffer *attributes, const char *json, size_t size)
{
  char stack_copy[MAX_STACK_COPY_SIZE + CAPTURE_INPUT_BUFFER_PADDING];
  g_autofree char *heap_copy =
      size > MAX_STACK_COPY_SIZE ? g_malloc (size + CAPTURE_INPUT_BUFFER_PADDING) : nullptr;
  char *copy = heap_copy != nullptr ? heap_copy : stack_copy;
  size_t old_size = attributes->size;

  if (size == 0)
    return;

  memcpy (copy, json, size);
  memset (copy + size, 0, CAPTURE_INPUT_BUFFER_PADDING);
  if (put_members (attributes, copy, copy + size))
    return;

  g_autofree char *text = g_utf8_make_valid (json, (gssize) size);
  attributes->size = old_size;
  capture_attributes_put_named (attributes, &(CaptureAttribute){ "args", capture_value_from_string (text) });
}
