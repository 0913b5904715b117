#include "capture-json-scan.h"

#include "capture-text.h"
#include "capture-json.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define NONSTANDARD_FLAGS (CAPTURE_JSON_NONSTANDARD | CAPTURE_JSON_NEEDS_NORMALIZING)

/* Returns the character for a backslash followed by @letter, or 0. */
static char
read_short_escape (char letter)
{
  static const char letters[] = "\"\\/bfnrt";
  const char *found = memchr (letters, letter, sizeof letters - 1);

  return (char) (found != nullptr ? "\"\\/\b\f\n\r\t"[found - letters] : 0);
}

/* The value of a \u and its four digits, or -1. */
static int
read_code_unit (const char *at, const char *end)
{
  int unit = 0;

  if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
    return -1;

  for (guint i = 2; i < 6; i++)
    {
      if (!g_ascii_isxdigit (at[i]))
        return -1;
      unit = unit * 16 + g_ascii_xdigit_value (at[i]);
    }

  return unit;
}

const char *
capture_json_scan_rest_of_string (CaptureJsonScan *scan, const char *at)
{
  for (; *at != '"'; at = capture_json_skip_plain_text (at))
    {
      if (*at == '\0' || *at == '\n' || *at == '\r')
        return capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_STRING);

      if (*at == '\\')
        scan->flags |= CAPTURE_JSON_HAS_ESCAPES;

      if (*at == '\\' && read_short_escape (at[1]) != 0)
        at += 2;
      else
        {
          bool is_standard = (int8_t) *at < 0 || read_code_unit (at, at + strlen ("\\u0000")) >= 0;

          scan->flags |= is_standard ? CAPTURE_JSON_NEEDS_NORMALIZING : NONSTANDARD_FLAGS;
          do
            at++;
          while ((int8_t) *at < 0);
        }
    }

  return at + 1;
}

static const char *
scan_literal (CaptureJsonScan *scan, const char *at)
{
  /* The last four are what Python and printf() write for a number that is not finite. */
  static const char *const words[] = { "true", "false", "null", "NaN", "Infinity", "nan", "inf" };
  size_t longest = 0;

  for (guint i = 0; i < G_N_ELEMENTS (words); i++)
    {
      size_t n = 0;

      while (words[i][n] != '\0' && words[i][n] == at[n])
        n++;
      if (words[i][n] == '\0')
        {
          scan->flags |= i >= 3 ? NONSTANDARD_FLAGS : 0;
          return at + n;
        }
      longest = MAX (longest, n);
    }

  return capture_json_set_error (scan, at[longest] == '\0' ? at + longest : at, CAPTURE_JSON_ERROR_VALUE);
}

static const char *
scan_digits (CaptureJsonScan *scan, const char *at)
{
  const char *end = capture_json_skip_digits (at);

  return end > at ? end : capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_NUMBER);
}

const char *
capture_json_scan_any_atom (CaptureJsonScan *scan, const char *at)
{
  if (*at == '-')
    {
      at++;
      if (!g_ascii_isdigit (*at))
        scan->flags |= NONSTANDARD_FLAGS;
    }
  if (!g_ascii_isdigit (*at))
    return scan_literal (scan, at);

  if (*at == '0' && g_ascii_isdigit (at[1]))
    scan->flags |= NONSTANDARD_FLAGS;
  at = capture_json_skip_digits (at);
  if (*at == '.')
    at = scan_digits (scan, at + 1);
  if (at != nullptr && (*at == 'e' || *at == 'E'))
    at = scan_digits (scan, at + 1 + (at[1] == '+' || at[1] == '-'));

  return at;
}

static inline const char *
skip_whitespace (CaptureJsonScan *scan, const char *at)
{
  if (G_LIKELY (!capture_json_is_whitespace (*at)))
    return at;

  scan->flags |= CAPTURE_JSON_HAS_WHITESPACE;
  return capture_json_skip_whitespace (at + 1);
}

/* Returns the start of the key's value. */
static inline const char *
scan_key (CaptureJsonScan *scan, const char *at)
{
  if (*at != '"')
    return capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_KEY);

  at = capture_json_scan_string (scan, at);
  if (at == nullptr)
    return nullptr;

  at = skip_whitespace (scan, at);
  return *at == ':' ? skip_whitespace (scan, at + 1)
                    : capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_COLON);
}

/* From the end of a value to the start of the next, or to the closing bracket. */
static inline const char *
scan_comma (CaptureJsonScan *scan, const char *at, char closer)
{
  at = skip_whitespace (scan, at);
  if (*at != ',')
    return *at == closer ? at : capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_COMMA);

  at = skip_whitespace (scan, at + 1);
  if (*at == closer)
    scan->flags |= NONSTANDARD_FLAGS;

  return at;
}

const char *
capture_json_scan_value (CaptureJsonScan *scan, const char *at)
{
  char closers[CAPTURE_JSON_MAX_DEPTH];
  guint depth = 0;

  for (;;)
    {
      if (*at == '{' || *at == '[')
        {
          if (depth == CAPTURE_JSON_MAX_DEPTH)
            return capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_DEPTH);
          closers[depth++] = *at == '{' ? '}' : ']';
          at = skip_whitespace (scan, at + 1);
        }
      else
        {
          at = *at == '"' ? capture_json_scan_string (scan, at) : capture_json_scan_atom (scan, at);
          if (at == nullptr || depth == 0)
            return at;
          at = scan_comma (scan, at, closers[depth - 1]);
        }

      while (at != nullptr && *at == closers[depth - 1])
        {
          if (--depth == 0)
            return at + 1;
          at = scan_comma (scan, at + 1, closers[depth - 1]);
        }

      if (at != nullptr && closers[depth - 1] == '}')
        at = scan_key (scan, at);
      if (at == nullptr)
        return nullptr;
    }
}

/* Returns the length of the escape in bytes. */
static size_t
append_escape (GString *out, const char *at, const char *end)
{
  char character = (char) (end - at >= 2 ? read_short_escape (at[1]) : 0);
  int unit = read_code_unit (at, end);
  int low = unit >= 0xd800 && unit < 0xdc00 ? read_code_unit (at + 6, end) : -1;

  if (low >= 0xdc00 && low < 0xe000)
    {
      g_string_append_unichar (out, (gunichar) (0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00)));
      return 12;
    }
  if (unit >= 0)
    {
      g_string_append_unichar (out, g_unichar_validate ((gunichar) unit) ? (gunichar) unit
                                                                         : REPLACEMENT_CHARACTER);
      return 6;
    }

  g_string_append_c (out, (char) (character != 0 ? character : '\\'));
  return character != 0 ? 2 : 1;
}

void
capture_json_unescape (GString *out, const char *text, size_t size)
{
  const char *end = text + size;
  const char *escape;

  while ((escape = memchr (text, '\\', (size_t) (end - text))) != nullptr)
    {
      g_string_append_len (out, text, escape - text);
      text = escape + append_escape (out, escape, end);
    }

  g_string_append_len (out, text, end - text);
}

static void
append_quoted (GString *out, const char *text, size_t size)
{
  g_autoptr (GString) raw = g_string_sized_new (size);
  g_autoptr (GString) valid = g_string_sized_new (size);

  capture_json_unescape (raw, text, size);
  capture_text_append_as_utf8 (valid, raw->str, raw->len);

  capture_json_add_string (&(CaptureJsonWriter){ .text = out }, nullptr, valid->str);
}

void
capture_json_normalize (GString *out, const char *text, size_t size)
{
  const char *end = text + size;

  for (const char *at = text; at < end; at = capture_json_skip_whitespace (at))
    {
      CaptureJsonScan scan = { 0 };
      const char *start = at;
      size_t n_quotes = *at == '"';

      switch (*at)
        {
        case '}':
        case ']':
          if (out->str[out->len - 1] == ',')
            out->len--;
          G_GNUC_FALLTHROUGH;
        case '{':
        case '[':
        case ',':
        case ':':
          g_string_append_c (out, *at++);
          break;

        default:
          at = *at == '"' ? capture_json_scan_string (&scan, at) : capture_json_scan_atom (&scan, at);
          if (scan.flags & CAPTURE_JSON_NEEDS_NORMALIZING)
            append_quoted (out, start + n_quotes, (size_t) (at - start) - 2 * n_quotes);
          else
            g_string_append_len (out, start, at - start);
        }
    }
}
