/* Finds where the qualified name starts: after the last separator that precedes the parameter list. */
#include "capture-signature.h"

#include <string.h>

/* Returns the character after the bracket that closes the one at @text, or the end of the text. */
static const char *
skip_brackets (const char *text)
{
  const char closer = *text == '(' ? ')' : '>';
  guint n_parentheses = 0;
  guint n_angles = 0;

  for (; *text != '\0'; text++)
    {
      n_parentheses += (*text == '(') - (*text == ')' && n_parentheses > 0);

      /* Within parentheses these may be operators. */
      if (n_parentheses == 0)
        n_angles += (*text == '<') - (*text == '>' && n_angles > 0);
      if (*text == closer && n_parentheses == 0 && n_angles == 0)
        return text + 1;
    }

  return text;
}

static bool
is_identifier_char (char c)
{
  return g_ascii_isalnum (c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

static bool
is_word (const char *from, const char *to, const char *word)
{
  return (size_t) (to - from) == strlen (word) && g_str_has_prefix (from, word);
}

/* Returns null if there is no parameter list. Sets @is_in_declarator if the return type continues after it,
 * as in "void (*get(int))(char)". */
static const char *
find_name (const char *signature, bool *is_in_declarator)
{
  const char *name = signature;

  for (const char *c = signature; *c != '\0';)
    {
      const char *word = c;

      while (is_identifier_char (*c))
        c++;

      if (is_word (word, c, "operator"))
        return name;

      if (is_word (word, c, "decltype") && c[*c == ' '] == '(')
        c = skip_brackets (c + (*c == ' '));
      else if (*c == '<' || g_str_has_prefix (c, "(anonymous ") || g_str_has_prefix (c, "(unnamed ") ||
               g_str_has_prefix (c, "(lambda"))
        c = skip_brackets (c);
      else if (*c == '(' && c > name)
        return name;
      else if (*c != '\0')
        {
          *is_in_declarator |= *c == '(';
          if (strchr (" *&(", *c) != nullptr)
            name = c + 1;
          c++;
        }
    }

  return nullptr;
}

char *
capture_signature_get_name (const char *signature)
{
  bool is_in_declarator = false;
  const char *name = find_name (signature, &is_in_declarator);
  const char *end = name;
  const char *bindings;

  if (name == nullptr)
    return g_strdup (signature);

  /* As in C, and as the function hooks name it. */
  if (g_str_has_prefix (name, "main(") && *skip_brackets (name + strlen ("main")) == '\0')
    return g_strdup ("main");
  if (!is_in_declarator)
    return g_strdup (name);

  while (*end != '\0' && *end != ')')
    end = *end == '(' ? skip_brackets (end) : end + 1;
  bindings = strstr (end, " [");

  return g_strdup_printf ("%.*s%s", (int) (end - name), name, bindings != nullptr ? bindings : "");
}
