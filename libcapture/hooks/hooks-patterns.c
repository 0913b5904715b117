/* Evaluates CAPTURE_FUNCTIONS inside the program, without a demangler or debugging information. A function
 * for which the result is uncertain is recorded, and capture-function-sites.c in the collector decides. */
#include "hooks-private.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PATTERNS_LENGTH 8191

typedef enum
{
  MATCH_NO,
  MATCH_MAYBE,
  MATCH_YES,
} MatchResult;

typedef struct
{
  const char *start;
  size_t length;
  bool is_prefix; /* the rest of the text is unknown */
} Text;

typedef struct
{
  char text[256];
  size_t length;
} Prefix;

/* Threads that race here store the same bytes. */
const char *
capture_hooks_get_patterns (void)
{
  static char patterns[MAX_PATTERNS_LENGTH + 1];
  static bool are_read;

  if (!__atomic_load_n (&are_read, __ATOMIC_ACQUIRE))
    {
      const char *text = secure_getenv (CAPTURE_FUNCTIONS_VARIABLE);

      for (size_t i = 0; text != NULL && text[i] != '\0' && i < MAX_PATTERNS_LENGTH; i++)
        __atomic_store_n (&patterns[i], text[i], __ATOMIC_RELAXED);
      __atomic_store_n (&are_read, true, __ATOMIC_RELEASE);
    }

  return patterns;
}

/* By the time of an attach, the program may have cleared or overwritten its environment. */
__attribute__ ((constructor)) static void
on_load (void)
{
  capture_hooks_get_patterns ();
}

static bool
matches_whole (Text pattern, Text text)
{
  size_t after_star = 0;
  size_t star_end = 0;
  size_t p = 0;

  for (size_t t = 0; t < text.length;)
    if (p < pattern.length && pattern.start[p] == '*')
      {
        after_star = ++p;
        star_end = t;
      }
    else if (p < pattern.length && (pattern.start[p] == '?' || pattern.start[p] == text.start[t]))
      {
        p++;
        t++;
      }
    else if (after_star > 0)
      {
        p = after_star;
        t = ++star_end;
      }
    else
      return false;

  while (p < pattern.length && pattern.start[p] == '*')
    p++;
  return p == pattern.length;
}

static MatchResult
match_text (Text pattern, Text text)
{
  /* A "?" is one character, which past ASCII is not one byte. */
  for (size_t i = 0; i < text.length; i++)
    if ((unsigned char) text.start[i] >= 0x80)
      text = (Text){ text.start, i, true };

  if (!text.is_prefix)
    return matches_whole (pattern, text) ? MATCH_YES : MATCH_NO;
  if (pattern.length > 0 && pattern.start[pattern.length - 1] == '*' && matches_whole (pattern, text))
    return MATCH_YES;

  for (size_t i = 0; i < text.length && (i == pattern.length || pattern.start[i] != '*'); i++)
    if (i == pattern.length || (pattern.start[i] != '?' && pattern.start[i] != text.start[i]))
      return MATCH_NO;
  return MATCH_MAYBE;
}

static MatchResult
combine_results (MatchResult a, MatchResult b)
{
  return a > b ? a : b;
}

static bool
take_prefix (Text *pattern, const char *prefix)
{
  size_t length = strlen (prefix);

  if (pattern->length < length || memcmp (pattern->start, prefix, length) != 0 ||
      pattern->start[length] == ':')
    return false;

  pattern->start += length;
  pattern->length -= length;
  return true;
}

/* Whether @pattern could be a short name of the C++ function @symbol, which then contains the pattern's first
 * identifier, unless the mangling abbreviates that. */
static bool
may_be_short_name (Text pattern, const char *symbol)
{
  static const char *const abbreviated[] = { "operator", "allocator", "basic_",  "string",
                                             "istream",  "ostream",   "iostream" };
  size_t length = 0;

  if (symbol == NULL || strncmp (symbol, "_Z", 2) != 0 ||
      memchr (pattern.start, '*', pattern.length) != NULL ||
      memchr (pattern.start, '?', pattern.length) != NULL)
    return false;

  if (pattern.length > 0 && *pattern.start == '~')
    pattern = (Text){ pattern.start + 1, pattern.length - 1, false };
  while (length < pattern.length && strchr (":<([{ ", pattern.start[length]) == NULL)
    length++;

  for (size_t i = 0; i < sizeof abbreviated / sizeof *abbreviated; i++)
    if (strncmp (pattern.start, abbreviated[i], strlen (abbreviated[i])) == 0)
      return true;

  return memmem (symbol, strlen (symbol), pattern.start, length) != NULL;
}

static MatchResult
match_pattern (Text pattern, Text name, const char *symbol, const char *path)
{
  const char *slash = strrchr (path, '/');
  const char *base = slash != NULL ? slash + 1 : path;

  if (take_prefix (&pattern, "file:"))
    return MATCH_MAYBE;
  if (take_prefix (&pattern, "module:"))
    return combine_results (match_text (pattern, (Text){ path, strlen (path), false }),
                            match_text (pattern, (Text){ base, strlen (base), false }));

  return combine_results (match_text (pattern, name),
                          may_be_short_name (pattern, symbol) ? MATCH_MAYBE : MATCH_NO);
}

static bool
append_text (Prefix *prefix, const char *text, size_t length)
{
  if (length > sizeof prefix->text - prefix->length || strnlen (text, length) < length)
    return false;

  memcpy (prefix->text + prefix->length, text, length);
  prefix->length += length;
  return true;
}

/* Computes a prefix of the demangled name: its namespaces and classes, up to the first template or operator.
 * @c points after the "_Z". */
static void
parse_mangled_prefix (const char *c, Prefix *prefix)
{
  bool is_nested;

  c += strspn (c, "Z");
  is_nested = *c == 'N';
  if (is_nested)
    c += 1 + strspn (c + 1, "rVKRO");

  if (c[0] == 'S' && c[1] != '\0' && strchr ("tabsiod", c[1]) != NULL)
    {
      append_text (prefix, "std::", 5);
      if (c[1] != 't')
        return;
      c += 2;
    }

  for (size_t length = 0;; length = 0)
    {
      for (c += *c == 'L'; *c >= '0' && *c <= '9' && length <= sizeof prefix->text; c++)
        length = length * 10 + (size_t) (*c - '0');
      if (length == 0 || strncmp (c, "_GLOBAL_", 8) == 0 || !append_text (prefix, c, length))
        return;

      c += length;
      if (!is_nested || strchr ("EIB", *c) != NULL || !append_text (prefix, "::", 2))
        return;
    }
}

static Text
trim_whitespace (Text text)
{
  static const char spaces[] = " \t\n\f\r";

  while (text.length > 0 && strchr (spaces, text.start[text.length - 1]) != NULL)
    text.length--;
  for (; text.length > 0 && strchr (spaces, *text.start) != NULL; text.length--)
    text.start++;

  return text;
}

bool
capture_hooks_patterns_exclude_symbol (const char *symbol, const char *path)
{
  Prefix prefix = { .length = 0 };
  Text name = { prefix.text, 0, true };
  bool has_includes = false;
  MatchResult is_included = MATCH_NO;

  if (symbol != NULL && strncmp (symbol, "_Z", 2) == 0)
    {
      parse_mangled_prefix (symbol + 2, &prefix);
      name.length = prefix.length;
    }
  else if (symbol != NULL && strcspn (symbol, ".@") > 0)
    name = (Text){ symbol, strcspn (symbol, ".@"), false };

  for (const char *c = capture_hooks_get_patterns (); *c != '\0'; c += *c == ',')
    {
      size_t length = strcspn (c, ",");
      Text pattern = trim_whitespace ((Text){ c, length, false });

      c += length;
      if (pattern.length > 0 && *pattern.start != '-')
        {
          has_includes = true;
          is_included = combine_results (is_included, match_pattern (pattern, name, symbol, path));
        }
      else if (pattern.length > 0 && match_pattern ((Text){ pattern.start + 1, pattern.length - 1, false },
                                                    name, symbol, path) == MATCH_YES)
        return true;
    }

  return has_includes && is_included == MATCH_NO;
}
