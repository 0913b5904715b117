#include "config.h"

#include "capture-time-parser.h"
#include "capture-keyword.h"

#include <glib/gi18n-lib.h>
#include <stdckdint.h>

#define DIGITS "0123456789"

static constexpr int64_t NS_PER_S = 1000000000;

/* A number, an optional exponent and an optional unit. Reports print a no-break space before the unit. */
#define TERM_PATTERN                                                                                         \
  "\\G[\\s\u00a0\u202f]*\\+?([0-9]+\\.?[0-9]*|\\.[0-9]+)(?:[eE]([-+]?[0-9]{1,2}))?[\\s\u00a0\u202f]*([A-Za-" \
  "z\u00b5\u03bc]*)\\s*"

/* Returns 0 if @name is not a unit. */
static int64_t
find_unit_ns (const char *name)
{
  static const struct
  {
    const char *names;
    int64_t ns;
  } units[] = {
    { "ns, nsec, nanosecond", 1 },
    { "us, \u00b5s, \u03bcs, usec, \u00b5sec, \u03bcsec, microsecond", 1000 },
    { "ms, msec, millisecond", 1000000 },
    { "s, sec, second", NS_PER_S },
    { "m, min, minute", 60 * NS_PER_S },
    { "h, hr, hour", 3600 * NS_PER_S },
    { "d, day", 86400 * NS_PER_S },
  };

  for (guint i = 0; i < G_N_ELEMENTS (units); i++)
    if (capture_keyword_find (name, units[i].names) != nullptr)
      return units[i].ns;

  return 0;
}

/* Adds @number × 10^@exponent × @unit_ns to @ns, exactly. Returns nullptr, or the reason for failure. */
static const char *
add_term (const char *number, int exponent, int64_t unit_ns, int64_t *ns)
{
  g_autoptr (GString) digits = g_string_new (number);
  gssize n_integer = (gssize) strspn (number, DIGITS) + exponent;
  int64_t fraction_ns = 0;
  int64_t integer_ns = 0;
  bool overflows = false;

  g_string_replace (digits, ".", "", 1);
  for (; n_integer < 0; n_integer++)
    g_string_prepend_c (digits, '0');
  while ((gssize) digits->len < n_integer)
    g_string_append_c (digits, '0');

  for (gssize i = (gssize) digits->len; i-- > n_integer; fraction_ns /= 10)
    {
      fraction_ns += (digits->str[i] - '0') * unit_ns;
      if (fraction_ns % 10 != 0)
        return _ ("it is not a whole number of nanoseconds");
    }

  for (gssize i = 0; i < n_integer && !overflows; i++)
    overflows = ckd_mul (&integer_ns, integer_ns, 10) ||
                ckd_add (&integer_ns, integer_ns, (digits->str[i] - '0') * unit_ns);

  return overflows || ckd_add (ns, *ns, integer_ns) || ckd_add (ns, *ns, fraction_ns) ? _ ("it is too large")
                                                                                      : nullptr;
}

const char *
capture_time_parse (const char *text, int64_t default_unit_ns, int64_t *ns)
{
  const char *syntax_error = _ ("expected a number and a unit (ns, us, ms, s, min or h), as in 1.5s");
  g_autoptr (GRegex) regex = g_regex_new (TERM_PATTERN, 0, 0, nullptr);
  g_autoptr (GMatchInfo) match = nullptr;
  int64_t previous_unit_ns = INT64_MAX;
  const char *reason = nullptr;
  int end = 0;

  if (!g_utf8_validate (text, -1, nullptr))
    return syntax_error;

  *ns = 0;
  for (g_regex_match (regex, text, 0, &match); g_match_info_matches (match);
       g_match_info_next (match, nullptr))
    {
      g_autofree char *number = g_match_info_fetch (match, 1);
      g_autofree char *exponent = g_match_info_fetch (match, 2);
      g_autofree char *unit = g_match_info_fetch (match, 3);
      bool is_first = end == 0;

      g_match_info_fetch_pos (match, 0, nullptr, &end);
      int64_t unit_ns =
          *unit == '\0' && is_first && text[end] == '\0' ? default_unit_ns : find_unit_ns (unit);
      if (unit_ns == 0 || unit_ns >= previous_unit_ns)
        return syntax_error;

      previous_unit_ns = unit_ns;
      if (reason == nullptr)
        reason = add_term (number, (int) g_ascii_strtoll (exponent, nullptr, 10), unit_ns, ns);
    }

  return end == 0 || text[end] != '\0' ? syntax_error : reason;
}
