#include "config.h"

#include "capture-text.h"

#include "capture-digits.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>
#include <math.h>

static char *
format_three_digits (double value, const char *unit)
{
  double size = fabs (value);
  int n_decimals = size < 9.995 ? 2 : size < 99.95 ? 1 : 0;

  return g_strdup_printf ("%.*f %s", n_decimals, value, unit);
}

char *
capture_text_format_duration (double ns)
{
  static const struct
  {
    double ns;
    double below; /* values that round to this use the next unit */
    const char *name;
  } units[] = {
    { 1e3, 999.5, NC_ ("unit of time", "µs") },      { 1e6, 999.5, NC_ ("unit of time", "ms") },
    { 1e9, 119.5, NC_ ("unit of time", "s") },       { 60e9, 119.5, NC_ ("unit of time", "min") },
    { 3600e9, INFINITY, NC_ ("unit of time", "h") },
  };
  guint i = 0;

  if (fabs (ns) < 999.5)
    return g_strdup_printf ("%.0f %s", ns, C_ ("unit of time", "ns"));

  while (i + 1 < G_N_ELEMENTS (units) && fabs (ns) / units[i].ns >= units[i].below)
    i++;

  return format_three_digits (ns / units[i].ns,
                              g_dpgettext2 (GETTEXT_PACKAGE, "unit of time", units[i].name));
}

char *
capture_text_format_count (uint64_t count)
{
  if (count < 1000000)
    return capture_text_format_integer ((int64_t) count);
  if (count < 999500000)
    return format_three_digits ((double) count / 1e6, C_ ("millions", "M"));

  return format_three_digits ((double) count / 1e9, C_ ("billions", "G"));
}

char *
capture_text_format_si (double value, const char *unit)
{
  static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
  guint i = 0;

  for (; i + 1 < G_N_ELEMENTS (prefixes) && fabs (value) >= 999.5; i++)
    value /= 1000;

  g_autofree char *prefixed = g_strconcat (prefixes[i], unit, nullptr);
  return i == 0 && value == round (value) ? g_strdup_printf ("%.0f %s", value, unit)
                                          : format_three_digits (value, prefixed);
}

char *
capture_text_format_integer (int64_t value)
{
  return g_strdup_printf ("%'" PRId64, value);
}

static bool
is_bidi_control (gunichar c)
{
  return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *
capture_text_make_printable (const char *text)
{
  size_t plain_size = 0;

  while (g_ascii_isprint (text[plain_size]))
    plain_size++;
  if (text[plain_size] == '\0')
    return g_memdup2 (text, plain_size + 1);

  GString *out = g_string_new (nullptr);
  while (*text != '\0')
    {
      gunichar c = g_utf8_get_char_validated (text, -1);

      if (c == (gunichar) -1 || c == (gunichar) -2)
        {
          g_string_append_printf (out, "\\x%02x", (guchar) *text++);
          continue;
        }

      if (c == '\n')
        g_string_append (out, "\\n");
      else if (c == '\t')
        g_string_append (out, "\\t");
      else if (c < 0x80 && g_unichar_iscntrl (c))
        g_string_append_printf (out, "\\x%02x", c);
      else if (g_unichar_iscntrl (c) || is_bidi_control (c))
        g_string_append_printf (out, "\\u%04x", c);
      else
        g_string_append_unichar (out, c);

      text = g_utf8_next_char (text);
    }

  return g_string_free (out, false);
}

char *
capture_text_fold (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  g_autofree char *folded = g_utf8_casefold (valid, -1);

  return g_utf8_normalize (folded, -1, G_NORMALIZE_ALL_COMPOSE);
}

bool
capture_text_contains (const char *text, const char *folded_part)
{
  /* Full Unicode case folding is slow, and a log may have millions of lines. */
  g_autofree char *folded = g_str_is_ascii (text) ? g_ascii_strdown (text, -1) : capture_text_fold (text);

  return strstr (folded, folded_part) != nullptr;
}

char *
capture_text_format_double (char text[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
  /* Most counters are integers. */
  if (!signbit (value) && value < 1e15 && value == (double) (int64_t) value)
    {
      char *end = text + G_ASCII_DTOSTR_BUF_SIZE - 1;
      const char *start = capture_format_digits_before (end, (uint64_t) value);

      *end = '\0';
      return memmove (text, start, (size_t) (end + 1 - start));
    }

  if (g_ascii_strtod (g_ascii_formatd (text, G_ASCII_DTOSTR_BUF_SIZE, "%.15g", value), nullptr) != value)
    g_ascii_dtostr (text, G_ASCII_DTOSTR_BUF_SIZE, value);

  return text;
}

void
capture_text_append_as_utf8 (GString *out, const char *text, size_t size)
{
  const char *stop;

  while (size > 0 && !g_utf8_validate_len (text, size, &stop))
    {
      g_string_append_len (out, text, stop - text);
      g_string_append_unichar (out, *stop != '\0' ? (uint8_t) *stop : 0xfffd);
      size -= (size_t) (stop + 1 - text);
      text = stop + 1;
    }

  g_string_append_len (out, text, (gssize) size);
}

guint
capture_text_get_display_width (const char *text)
{
  guint width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    {
      gunichar c = g_utf8_get_char (text);

      width += g_unichar_iszerowidth (c) ? 0 : g_unichar_iswide (c) ? 2 : 1;
    }

  return width;
}
